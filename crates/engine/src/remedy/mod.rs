//! Replacing `nodes/proxy`: what to put in its place, and whether that is safe.

pub(crate) mod action;
pub(crate) mod blockers;
pub(crate) mod edit;
pub(crate) mod memory;
pub(crate) mod model;
pub(crate) mod needs;
pub(crate) mod patch;
pub(crate) mod plan;
pub(crate) mod recommendation;
pub(crate) mod remark;
pub(crate) mod remedies;
pub(crate) mod settings;
pub(crate) mod split;
pub(crate) mod wildcard;
