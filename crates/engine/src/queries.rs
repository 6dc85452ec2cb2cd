//! What an [`Index`] answers. Each method only hands over to the folder that does the work.

use chrono::{DateTime, Utc};
use kubelet_access_api::{Exception, ExceptionRules, KubeletAccessReceipt, RoleRef};
use kubelet_access_audit::Call;

use crate::{
    guard::{Guard, GuardPolicy},
    index::{
        Index,
        offline::{BOOTSTRAP_ROLES, as_applied},
        receipts::{OutdatedReceipt, Proof},
    },
    model::{node::FineGrained, object::Object},
    narrowing::{aftermath::NarrowedRole, gains::Gains, signing::sign, step::Step},
    report::{
        assessment::{Assessment, Assessor, Evaluation},
        stored::Detail,
    },
    verdict::{
        alarm::{Alarm, alarm},
        case::Case,
        exception_rules::rules_around,
        lapses::unbinding_advice,
    },
};

impl Index {
    /// The index of a stock cluster to which `objects` have been applied in order, once the
    /// aggregation controller has caught up.
    pub fn from_manifests(objects: impl IntoIterator<Item = Object>) -> Self {
        as_applied(objects)
    }

    /// Whether every cluster has a ClusterRole of this name, as far as kubelet access goes.
    pub fn assumes_role(name: &str) -> bool {
        BOOTSTRAP_ROLES.iter().any(|role| role.key.name == name)
    }

    /// Whether it is known of every kubelet whether it asks about `nodes/pods`, `nodes/healthz` and
    /// `nodes/configz`.
    pub fn knows_the_kubelets(&self) -> bool {
        !matches!(self.nodes.fine_grained(), FineGrained::Unknown)
    }

    /// The report on a role, or `None` if it neither grants kubelet access nor names any.
    pub fn evaluate(&self, role: &RoleRef, now: DateTime<Utc>) -> Option<Evaluation> {
        self.assess(role, now).evaluation
    }

    /// The report on a role, and the next step of its narrowing. For many roles, an [`Assessor`] is
    /// quicker.
    pub fn assess(&self, role: &RoleRef, now: DateTime<Utc>) -> Assessment {
        Assessor::new(self, now).assess(role, Detail::Whole)
    }

    /// What to make of a call, with a role that gives its caller exec. `may_be_fallback` is
    /// [`Usage::may_be_fallback`](kubelet_access_audit::Usage::may_be_fallback).
    pub fn alarm(
        &self,
        call: &Call,
        may_be_fallback: bool,
        now: DateTime<Utc>,
    ) -> Option<(Alarm, Option<RoleRef>)> {
        alarm(self, call, may_be_fallback, now)
    }

    /// Whether any policy asks for the guard.
    pub fn asks_for(&self, guard: Guard) -> bool {
        self.policies.values().any(|policy| guard.is_asked_for_by(&policy.spec))
    }

    /// The guard as it is to be stored. It lets the users in `exempt` do anything.
    pub fn guard_policy(&self, guard: Guard, exempt: &[String], now: DateTime<Utc>) -> GuardPolicy {
        GuardPolicy::new(self, guard, exempt, now)
    }

    /// Who would gain from undoing the narrowing of a ClusterRole.
    pub fn gains(&self, name: &str) -> Gains {
        Gains::of(self, name)
    }

    /// The roles that are narrowed now. One that is left with no kubelet access may have no report.
    pub fn narrowed_roles(&self) -> impl Iterator<Item = (RoleRef, NarrowedRole)> {
        let names = self.cluster_roles.iter().map(|(name, _)| name);
        names.filter_map(|name| Some((RoleRef::cluster_role(name), NarrowedRole::of(self, name)?)))
    }

    /// The `exceptionRules` that bind the exceptions for a ClusterRole.
    pub fn exception_rules(&self, role: &str) -> impl Iterator<Item = &ExceptionRules> {
        rules_around(self, role).flat_map(|(_, policy)| &policy.spec.exception_rules)
    }

    /// A sentence that names the bindings which an expired exception has left against policy, if any.
    pub fn unbinding_advice(&self, exception: &Exception, now: DateTime<Utc>) -> Option<String> {
        let cases = exception
            .roles
            .iter()
            .filter_map(|role| Case::of(self, &RoleRef::cluster_role(role), now));
        unbinding_advice(&Vec::from_iter(cases), |it| it == exception)
    }

    /// Whether a receipt shows that the operator wrote the record on this ClusterRole.
    pub fn has_receipt_for(&self, name: &str) -> bool {
        self.editable(name).is_some_and(|it| self.receipts.proof(name, it) == Proof::Proven)
    }

    /// Returns the receipt to store before `step` is taken, if it needs one.
    ///
    /// `nonce` must be unpredictable. It goes into the step's record, so that nobody else can write
    /// that record if the step fails.
    pub fn sign(&self, name: &str, step: &mut Step, nonce: &str) -> Option<KubeletAccessReceipt> {
        sign(self, name, self.editable(name)?, step, nonce)
    }

    /// The receipts for this ClusterRole that no longer match its record or its holders.
    pub fn outdated_receipts(&self, name: &str) -> Vec<OutdatedReceipt> {
        let role = self.editable(name);
        let memory = role.map(|role| self.holder_memory(name, role)).unwrap_or_default();
        self.receipts.outdated(name, role, &memory)
    }
}
