//! The audit feed: receiving it, keeping what it shows, and raising the alarm.

mod alerts;
mod intake;
mod ledger;
mod receiver;
mod store;

use kubelet_access_audit::Call;
use kubelet_access_engine::Evidence;

pub(crate) use self::{
    alerts::Alerts,
    intake::{Intake, QUEUED_FINDINGS},
    ledger::{Ledger, Loss},
    receiver::Receiver,
    store::keep_stored,
};

/// What the audit tasks tell the main loop.
pub(crate) enum Finding {
    Evidence(Box<Evidence>),
    /// A use of `nodes/proxy`, and whether it may be a mere fallback.
    Call(Box<Call>, bool),
    Loss(Loss),
}
