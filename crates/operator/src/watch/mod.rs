//! Follows the cluster, and knows whether the view of it is current.

pub(crate) mod announced;
pub(crate) mod follow;
mod gate;
pub(crate) mod pods;
pub(crate) mod stored;
pub(crate) mod update;
pub(crate) mod view;
