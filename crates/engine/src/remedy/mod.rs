//! Replacing `nodes/proxy`: what to put in its place, whether that is safe, and how to undo it.

pub(crate) mod action;
pub(crate) mod aftermath;
pub(crate) mod blockers;
pub(crate) mod edit;
pub(crate) mod gains;
pub(crate) mod health;
mod lift;
mod memory;
pub(crate) mod model;
pub(crate) mod needs;
pub(crate) mod observation;
pub(crate) mod patch;
pub(crate) mod plan;
pub(crate) mod probation;
pub(crate) mod progress;
pub(crate) mod recommendation;
pub(crate) mod remedies;
pub(crate) mod settings;
pub(crate) mod signing;
pub(crate) mod split;
pub(crate) mod step;
pub(crate) mod wildcard;
