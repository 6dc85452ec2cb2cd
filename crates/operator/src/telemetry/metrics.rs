//! Prometheus metrics. Every label but `role` takes its values from a fixed set.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};
use kubelet_access_api::{Compliance, KubeletAccessPolicyStatus, Phase, RoleRef, Severity};
use kubelet_access_engine::Alarm;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, info::Info},
    registry::{Metric, Registry},
};
use strum::VariantArray;

use super::{
    labels::{Fault, GuardState, Loss, Reason},
    roles::{RecentRoles, role_label},
};

type Labelled<M> = Family<Vec<(&'static str, String)>, M>;

/// What a report is counted by.
#[derive(Clone, Copy)]
pub(crate) struct ReportLabels {
    pub compliance: Compliance,
    pub severity: Severity,
    pub phase: Option<Phase>,
    pub misses_a_grant: bool,
}

pub(crate) struct PolicyFigures<'a> {
    pub is_valid: bool,
    pub status: &'a KubeletAccessPolicyStatus,
}

pub(crate) struct Metrics {
    registry: Registry,
    /// Without it the label `role` is empty, which Prometheus takes for no label at all.
    names_roles: bool,
    reports: Labelled<Gauge>,
    narrowings: Labelled<Gauge>,
    missing_grants: Labelled<Gauge>,
    role_missing_grants: Labelled<Gauge>,
    policies: Labelled<Gauge>,
    exceptions: Labelled<Gauge>,
    guards: Labelled<Gauge>,
    faults: Labelled<Gauge>,
    next_expiry: Gauge,
    leader: Gauge,
    view_stale: Gauge,
    events: Labelled<Counter>,
    role_events: RecentRoles,
    writes: Labelled<Counter>,
    watch_failures: Labelled<Counter>,
    exec_calls: Labelled<Counter>,
    role_execs: RecentRoles,
    audit_requests: Labelled<Counter>,
    audit_losses: Labelled<Counter>,
    /// Has no series unless the audit feed is on.
    audit_heard: Labelled<Gauge>,
    audit_delay: Labelled<Gauge>,
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn register_roles(
    registry: &mut Registry,
    name: &str,
    label: &'static str,
    help: &str,
) -> RecentRoles {
    let metric = RecentRoles::by(label);
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub(crate) fn new(names_roles: bool) -> Self {
        let mut registry = Registry::with_prefix("kubelet_access");
        let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        registry.register("build", "The running release", version);
        let r = &mut registry;
        let metrics = Self {
            reports: register(r, "reports", "Reports by verdict and severity, from the leader"),
            narrowings: register(r, "narrowings", "Reports by phase of narrowing, from the leader"),
            missing_grants: register(
                r,
                "missing_grants",
                "Reports with a holder that lacks a grant, from the leader",
            ),
            role_missing_grants: register(
                r,
                "role_missing_grants",
                "The same reports by role, from the leader",
            ),
            policies: register(r, "policies", "Policies by state, from the leader"),
            exceptions: register(r, "exceptions", "Exceptions that need a look, from the leader"),
            guards: register(
                r,
                "guards",
                "Admission guards that policies ask for, from the leader",
            ),
            faults: register(
                r,
                "api_server_faults",
                "What the API server should do and does not, from the leader",
            ),
            next_expiry: register(
                r,
                "next_exception_expiry_timestamp_seconds",
                "When the next exception lapses, or 0",
            ),
            leader: register(r, "leader", "Whether this replica writes"),
            view_stale: register(r, "view_stale", "Whether its view of the cluster is behind"),
            events: register(r, "events", "Events raised"),
            role_events: register_roles(
                r,
                "role_event_timestamp_seconds",
                "reason",
                "When a role last had an Event that raises an alert",
            ),
            writes: register(r, "writes", "Writes to the API server, the Lease aside"),
            watch_failures: register(r, "watch_failures", "Lists and watches that failed"),
            exec_calls: register(r, "exec_calls", "Calls through nodes/proxy that may be an exec"),
            role_execs: register_roles(
                r,
                "role_exec_timestamp_seconds",
                "alarm",
                "When a role was last used for a call that raises an alert",
            ),
            audit_requests: register(r, "audit_requests", "Batches sent to the audit receiver"),
            audit_losses: register(r, "audit_losses", "Audit events or batches that were lost"),
            audit_heard: register(
                r,
                "audit_last_event_timestamp_seconds",
                "The time of the latest audit event",
            ),
            audit_delay: register(
                r,
                "audit_allowed_delay_seconds",
                "How long the events of a late audit feed may take to arrive",
            ),
            registry,
            names_roles,
        };
        // A counter must exist at 0 for `increase()` to see its first step.
        for reason in Reason::VARIANTS {
            drop(metrics.events.get_or_create(&vec![("reason", reason.to_string())]));
        }
        for alarm in Alarm::VARIANTS {
            drop(metrics.exec_calls.get_or_create(&vec![("alarm", alarm.to_string())]));
        }
        for loss in Loss::VARIANTS {
            drop(metrics.audit_losses.get_or_create(&vec![("cause", loss.to_string())]));
        }
        metrics
    }

    fn nameable<'a>(&self, role: Option<&'a RoleRef>) -> Option<&'a RoleRef> {
        role.filter(|_| self.names_roles)
    }

    pub(crate) fn count_audit_loss(&self, loss: Loss) {
        self.audit_losses.get_or_create(&vec![("cause", loss.to_string())]).inc();
    }

    pub(crate) fn count_exec(&self, alarm: Alarm, role: Option<&RoleRef>) {
        if matches!(alarm, Alarm::Exec | Alarm::PossibleExec | Alarm::BeyondException) {
            self.role_execs.note(alarm, self.nameable(role), Utc::now());
        }
        self.exec_calls.get_or_create(&vec![("alarm", alarm.to_string())]).inc();
    }

    pub(crate) fn count_audit_request(&self, code: u16) {
        self.audit_requests.get_or_create(&vec![("code", code.to_string())]).inc();
    }

    pub(crate) fn set_audit_feed(&self, heard: Option<DateTime<Utc>>, allowed_delay: TimeDelta) {
        self.audit_heard.get_or_create(&Vec::new()).set(heard.map_or(0, |time| time.timestamp()));
        self.audit_delay.get_or_create(&Vec::new()).set(allowed_delay.num_seconds());
    }

    pub(crate) fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }

    pub(crate) fn count_event(&self, reason: Reason, role: Option<&RoleRef>) {
        if reason.alerts_by_role() {
            self.role_events.note(reason, self.nameable(role), Utc::now());
        }
        self.events.get_or_create(&vec![("reason", reason.to_string())]).inc();
    }

    pub(crate) fn count_write(&self, resource: &'static str, succeeded: bool) {
        let result = if succeeded { "ok" } else { "failed" };
        self.writes
            .get_or_create(&vec![("resource", resource.into()), ("result", result.into())])
            .inc();
    }

    pub(crate) fn count_watch_failure(&self, resource: String) {
        self.watch_failures.get_or_create(&vec![("resource", resource)]).inc();
    }

    pub(crate) fn set_state(&self, is_leader: bool, is_stale: bool) {
        self.leader.set(is_leader.into());
        self.view_stale.set(is_stale.into());
    }

    pub(crate) fn set_guards(&self, guard_states: &[GuardState]) {
        for guard_state in GuardState::VARIANTS {
            let count = guard_states.iter().filter(|it| *it == guard_state).count();
            self.guards.get_or_create(&vec![("state", guard_state.to_string())]).set(count as i64);
        }
    }

    pub(crate) fn set_faults(&self, present: &BTreeSet<Fault>) {
        for fault in Fault::VARIANTS {
            let labels = vec![("reason", fault.reason().to_string())];
            self.faults.get_or_create(&labels).set(present.contains(fault).into());
        }
    }

    pub(crate) fn set_roles_missing_grants<'a>(&self, roles: impl Iterator<Item = &'a RoleRef>) {
        self.role_missing_grants.clear();
        for (named, role) in roles.enumerate() {
            let label = self.nameable(Some(role)).map(|role| role_label(role, named));
            self.role_missing_grants
                .get_or_create(&vec![("role", label.unwrap_or_default())])
                .inc();
        }
    }

    pub(crate) fn set_summary<'a>(
        &self,
        reports: impl Iterator<Item = ReportLabels> + Clone,
        policies: impl Iterator<Item = PolicyFigures<'a>> + Clone,
        next_expiry: Option<DateTime<Utc>>,
    ) {
        let mut counts = BTreeMap::<_, i64>::new();
        reports
            .clone()
            .for_each(|it| *counts.entry((it.compliance, it.severity)).or_default() += 1);
        let lacking = reports.clone().filter(|report| report.misses_a_grant).count();
        self.missing_grants.get_or_create(&Vec::new()).set(lacking as i64);
        for phase in Phase::VARIANTS {
            let count = reports.clone().filter(|report| report.phase == Some(*phase)).count();
            self.narrowings.get_or_create(&vec![("phase", phase.to_string())]).set(count as i64);
        }
        for compliance in Compliance::VARIANTS {
            for severity in Severity::VARIANTS {
                let labels = vec![
                    ("compliance", compliance.to_string()),
                    ("severity", severity.to_string()),
                ];
                let count = counts.get(&(*compliance, *severity)).copied().unwrap_or_default();
                self.reports.get_or_create(&labels).set(count);
            }
        }
        let set =
            |family: &Labelled<Gauge>, state: &str, measure: fn(PolicyFigures<'_>) -> usize| {
                let total: usize = policies.clone().map(measure).sum();
                family.get_or_create(&vec![("state", state.into())]).set(total as i64);
            };
        set(&self.policies, "valid", |it| it.is_valid.into());
        set(&self.policies, "invalid", |it| (!it.is_valid).into());
        set(&self.exceptions, "expired", |it| it.status.expired_exceptions.len());
        set(&self.exceptions, "expiring", |it| it.status.expiring_exceptions.len());
        set(&self.exceptions, "unused", |it| it.status.unused_exceptions.len());
        self.next_expiry.set(next_expiry.map_or(0, |time| time.timestamp()));
    }

    /// Only the leader exports the summary, so that a sum over the replicas counts nothing twice.
    pub(crate) fn clear_summary(&self) {
        [
            &self.reports,
            &self.narrowings,
            &self.missing_grants,
            &self.role_missing_grants,
            &self.policies,
            &self.exceptions,
            &self.guards,
            &self.faults,
        ]
        .into_iter()
        .for_each(Family::clear);
        self.next_expiry.set(0);
    }
}
