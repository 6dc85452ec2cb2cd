//! Everything that the leader writes: reports, policy status, roles and guards.

pub(crate) mod guards;
pub(crate) mod narrowing;
pub(crate) mod policies;
pub(crate) mod reports;
pub(crate) mod transitions;
