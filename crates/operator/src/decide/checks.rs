//! Whether the API server does what reports and policies take for granted: that it enforces RBAC, and
//! runs the chart's MutatingAdmissionPolicy. No watch shows either.

use std::{collections::BTreeSet, time::Duration};

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kubelet_access_engine::{Index, condition};
use tokio::time::Instant;

use crate::{
    client::{
        at_admission::{AtAdmission, POLICY},
        enforcement::has_stock_roles,
        events::Notice,
        failure::Failure,
    },
    telemetry::labels::Fault,
    write::Request,
};

/// The answer changes only when an API server restarts, which mostly breaks the watches too.
const ENFORCEMENT_AGE: Duration = Duration::from_secs(300);
const AT_ADMISSION_AGE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(5);
/// How long an API server may take to load an admission policy that is new.
const LOADING: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Checks {
    enforcement: Schedule,
    allows_anyone: bool,
    admission: Schedule,
    /// `None` until it has been read.
    at_admission: Option<AtAdmission>,
    /// Since when the admission policy has seemed to be ignored, while that may yet pass.
    doubted_since: Option<Instant>,
    faults: BTreeSet<Fault>,
}

#[derive(Default)]
struct Schedule {
    /// When the request that is under way was made.
    busy_since: Option<Instant>,
    /// When the last request that has an outcome was made.
    answered: Option<Instant>,
    due: Option<Instant>,
}

impl Schedule {
    /// Whether to ask now. An answer to a request from before `since` will not do.
    fn asks(&mut self, since: Option<Instant>, now: Instant) -> bool {
        let is_due = self.answered < since || self.due.is_none_or(|due| due <= now);
        let asks = is_due && self.busy_since.is_none();
        self.busy_since = self.busy_since.or(asks.then_some(now));
        asks
    }

    fn note<T>(&mut self, outcome: Result<T, Failure>, age: Duration, now: Instant) -> Option<T> {
        self.answered = self.busy_since.take();
        self.due = Some(now + if outcome.is_ok() { age } else { RETRY });
        outcome.inspect_err(|failure| tracing::error!("{}", failure.with_cure())).ok()
    }
}

impl Checks {
    /// The requests that are due, and an Event for each fault that is new. The view must be current.
    pub(crate) fn keep(
        &mut self,
        index: &Index,
        policies_changed: Instant,
        now: Instant,
    ) -> Vec<Request> {
        let mut requests = Vec::new();
        requests.extend(self.enforcement.asks(None, now).then_some(Request::CheckEnforcement));
        requests.extend(
            self.admission.asks(Some(policies_changed), now).then_some(Request::CheckAtAdmission),
        );
        let found = [
            (Fault::RbacNotEnforced, self.allows_anyone || !has_stock_roles(index)),
            (Fault::AtAdmissionIgnored, self.at_admission == Some(AtAdmission::Ignored)),
        ];
        for (fault, is_present) in found {
            if !is_present {
                self.faults.remove(&fault);
            } else if self.faults.insert(fault) {
                requests.push(Request::Fault(Notice::new(fault.reason(), in_words(fault), "")));
            }
        }
        requests
    }

    /// The API server may have been restarted with other flags.
    pub(crate) fn note_staleness(&mut self) {
        (self.enforcement.answered, self.enforcement.due) = (None, None);
    }

    pub(crate) fn note_enforcement(&mut self, allows_anyone: Result<bool, Failure>, now: Instant) {
        if let Some(answer) = self.enforcement.note(allows_anyone, ENFORCEMENT_AGE, now) {
            self.allows_anyone = answer;
        }
    }

    pub(crate) fn note_at_admission(
        &mut self,
        read: Result<AtAdmission, Failure>,
        index: &mut Index,
        now: Instant,
    ) {
        let doubted_since = self.doubted_since.take().unwrap_or(now);
        let Some(state) = self.admission.note(read, AT_ADMISSION_AGE, now) else { return };
        let is_news = self.at_admission != Some(state);
        if is_news && state == AtAdmission::Ignored && now - doubted_since < LOADING {
            (self.doubted_since, self.admission.due) =
                (Some(doubted_since), Some(now + LOADING / 5));
            return;
        }
        self.at_admission = Some(state);
        index.set_narrows_at_admission(state == AtAdmission::InForce);
        // Roles may have to be marked now, and no status may be written before the index has said so.
        self.admission.answered.take_if(|_| is_news && state == AtAdmission::InForce);
    }

    /// Whether both checks have an outcome, and that of admission is no older than `policies_changed`.
    pub(crate) fn are_settled(&self, policies_changed: Instant) -> bool {
        self.enforcement.answered.is_some()
            && self.admission.answered >= Some(policies_changed)
            && self.doubted_since.is_none()
    }

    pub(crate) fn narrows_at_admission(&self) -> bool {
        self.at_admission == Some(AtAdmission::InForce)
    }

    pub(crate) fn faults(&self) -> &BTreeSet<Fault> {
        &self.faults
    }

    /// Why no policy is Ready, as a reason and a message.
    pub(crate) fn obstacle(&self) -> Option<(&'static str, String)> {
        let fault = *self.faults.get(&Fault::RbacNotEnforced)?;
        Some((fault.reason().into(), in_words(fault)))
    }

    /// Present while the chart's admission policy is installed.
    pub(crate) fn condition(&self, now: DateTime<Utc>) -> Option<Condition> {
        let (kind, fault) = ("NarrowingAtAdmission", Fault::AtAdmissionIgnored);
        match self.at_admission? {
            AtAdmission::NotInstalled => None,
            AtAdmission::InForce => {
                Some(condition(kind, true, "InForce", "Narrowing at admission is in force", now))
            }
            AtAdmission::Ignored => {
                Some(condition(kind, false, fault.reason(), in_words(fault), now))
            }
        }
    }
}

fn in_words(fault: Fault) -> String {
    match fault {
        Fault::RbacNotEnforced => "This cluster does not enforce RBAC, so reports do not show who has exec: anyone who \
            can log in may have it. Start the API server with --authorization-mode=Node,RBAC (on MicroK8s: \
            `microk8s enable rbac`)."
            .into(),
        Fault::AtAdmissionIgnored => format!(
            "The API server ignores MutatingAdmissionPolicy {POLICY}, so an upgrade brings nodes/proxy back to a \
             narrowed role. Start it with --feature-gates=MutatingAdmissionPolicy=true, or put the policy's \
             binding back with `helm upgrade`."
        ),
    }
}
