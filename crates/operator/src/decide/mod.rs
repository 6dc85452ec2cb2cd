//! Decides what to write. Nothing here makes a request or waits: each write leaves as data.

pub(crate) mod checks;
pub(crate) mod grants;
pub(crate) mod guards;
pub(crate) mod narrowing;
pub(crate) mod now;
pub(crate) mod openreports;
pub(crate) mod policies;
pub(crate) mod reports;
mod transitions;
