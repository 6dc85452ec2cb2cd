//! The election, and the loop in which the leader works through its queue.

pub(crate) mod debounce;
pub(crate) mod election;
pub(crate) mod queue;
pub(crate) mod reconciler;
pub(crate) mod term;
