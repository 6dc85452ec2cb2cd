//! Replacing `nodes/proxy`: what to put in its place, whether that is safe, and how to undo it.

pub(crate) mod agents;
mod blockers;
mod edit;
mod needs;
mod observation;
mod owner;
mod plan;
mod probation;
mod progress;
mod record;

pub use edit::{MANAGER, Restoration, release_rules, restore};
pub(crate) use needs::Needs;
pub(crate) use plan::Plan;
pub use progress::{MOST_ROUNDS, ROUND_MEMORY, Step, StepKind};
pub(crate) use record::Stewardship;
