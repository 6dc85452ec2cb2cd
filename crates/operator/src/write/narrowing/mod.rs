//! The requests that narrowing makes: questions that a step depends on, and writes to a role.

pub(crate) mod api;
pub(crate) mod edits;
pub(crate) mod questions;
