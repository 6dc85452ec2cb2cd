//! Replacing `nodes/proxy`: what to put in its place, whether that is safe, and how to undo it.

pub(crate) mod agents;
mod blockers;
mod claims;
mod edit;
mod gains;
mod health;
mod needs;
mod observation;
mod owner;
mod plan;
mod probation;
mod progress;
mod receipt;
mod record;

pub use claims::{MANAGER, release_rules, release_rules_in};
pub use edit::{Restoration, restore};
pub use gains::Gains;
pub(crate) use needs::Needs;
pub(crate) use plan::Plan;
pub(crate) use progress::Progress;
pub use progress::{MOST_ROUNDS, ROUND_MEMORY, Step, StepKind};
pub use receipt::OutdatedReceipt;
pub(crate) use receipt::Receipts;
pub(crate) use record::Stewardship;
