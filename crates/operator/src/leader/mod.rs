//! The election, and the loop in which the leader works through its queue.

mod backlog;
mod debounce;
pub(crate) mod election;
mod looks;
pub(crate) mod main_loop;
mod queue;
mod statuses;
mod term;
