//! The audit feed: receiving it, keeping what it shows, and raising the alarm.

pub(crate) mod alerts;
pub(crate) mod intake;
pub(crate) mod ledger;
pub(crate) mod receiver;
pub(crate) mod store;

use kubelet_access_audit::Call;
use kubelet_access_engine::Evidence;

use crate::telemetry::labels::Loss;

/// What the audit tasks tell the main loop.
pub(crate) enum Finding {
    Evidence(Box<Evidence>),
    /// A use of `nodes/proxy`, and whether it may be a mere fallback.
    Call(Box<Call>, bool),
    Loss(Loss),
}
