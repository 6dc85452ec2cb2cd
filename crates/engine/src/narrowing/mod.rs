//! The course of one narrowing: from observation through probation, to its end or its undoing.

pub(crate) mod aftermath;
pub(crate) mod gains;
mod health;
mod lift;
mod observation;
mod probation;
pub(crate) mod progress;
pub(crate) mod signing;
pub(crate) mod step;
