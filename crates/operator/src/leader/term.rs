//! The work of a leader: reports, steps on roles, and the status of policies.

use std::{collections::BTreeMap, time::Duration};

use chrono::Utc;
use futures::future::join_all;
use kubelet_access_api::RoleRef;
use kubelet_access_engine::{Assessment, Changes, Topic, condition, report_name};
use tokio::time::Instant;

use super::{debounce::Debounce, queue::Queue};
use crate::{
    client::{
        cluster::Cluster,
        failure::{Failure, backoff},
    },
    settings::Settings,
    telemetry::metrics::PolicyFigures,
    watch::{announced::Announced, stored::StoredReport, view::View},
    write::{
        guards::Guards,
        narrowing::{Narrower, Now, Prepared, requests::ApiServer, write::FollowUp},
        policies::{self, Contribution},
        reports::ReportSync,
    },
};

/// Reports written at once.
const BATCH: usize = 16;
/// A batch also ends at so many holders, since each is in memory until its report is written.
const BATCH_HOLDERS: usize = 1000;
/// How long a controller gets to follow up on a change before its half-way state is reported.
const SETTLE: Duration = Duration::from_secs(2);
/// How long trouble may last before policies stop being Ready.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// So that a burst of changes does not become a burst of status writes.
const STATUS_INTERVAL: Duration = Duration::from_millis(500);

/// What a leader knows beyond the view. Another replica may have led since, so it is never reused.
pub(crate) struct Term {
    pub number: u64,
    queue: Queue,
    debounce: Debounce,
    narrower: Narrower,
    guards: Guards,
    reported: BTreeMap<String, Reported>,
    failing: BTreeMap<String, Trouble>,
    /// Reports that were due by then must be written before a policy is called Ready.
    policies_changed: Instant,
    statuses_due: Instant,
    guards_due: Instant,
    status_failures: u32,
}

struct Reported {
    role: RoleRef,
    contribution: Contribution,
    topics: Vec<Topic>,
    /// Kept apart from the stored report, so that editing or deleting that repeats no Event.
    announced: Announced,
}

struct Trouble {
    failure: Failure,
    since: Instant,
    attempts: u32,
}

impl Term {
    pub(crate) fn new(number: u64, settings: &Settings, now: Instant) -> Self {
        Self {
            number,
            queue: Queue::default(),
            debounce: Debounce::new(now),
            narrower: Narrower::new(settings.narrowings_per_minute),
            guards: Guards::default(),
            reported: BTreeMap::new(),
            failing: BTreeMap::new(),
            policies_changed: now,
            statuses_due: now,
            guards_due: now,
            status_failures: 0,
        }
    }

    pub(crate) fn queue_role(&mut self, role: RoleRef, due: Instant) {
        self.queue.push(report_name(&role), Some(role), due);
    }

    pub(crate) fn queue_report(&mut self, report: String, due: Instant) {
        let role = self.reported.get(&report).map(|reported| reported.role.clone());
        self.queue.push(report, role, due);
    }

    /// `edits` is the number of writes to RBAC that are behind `changes`.
    pub(crate) fn queue_changes(&mut self, changes: Changes, edits: u32, now: Instant) {
        if changes != Changes::default() {
            self.guards.note_change();
        }
        let mut touches_a_report = !changes.roles.is_empty() || !changes.settling.is_empty();
        if changes.policies {
            self.hold_statuses(now);
        }
        changes.roles.into_iter().for_each(|role| self.queue_role(role, now));
        changes.settling.into_iter().for_each(|role| self.queue_role(role, now + SETTLE));
        for (name, Reported { role, topics, .. }) in
            self.reported.iter().filter(|_| !changes.topics.is_empty())
        {
            if changes.topics.iter().any(|topic| topics.binary_search(topic).is_ok()) {
                self.queue.push(name.clone(), Some(role.clone()), now + SETTLE);
                touches_a_report = true;
            }
        }
        if touches_a_report {
            self.debounce.count(edits, now);
        }
    }

    /// Keeps policies from being called Ready until all that is due by `now` has been written.
    pub(crate) fn hold_statuses(&mut self, now: Instant) {
        (self.policies_changed, self.statuses_due) = (now, now);
    }

    /// Does one batch of work on a current view, and says when the next is due.
    pub(crate) async fn work(&mut self, cluster: &Cluster, view: &mut View) -> Option<Instant> {
        self.reconcile_batch(cluster, view).await;
        if self.queue.next_due().is_none_or(|due| due > self.policies_changed) {
            self.write_statuses(cluster, view).await;
        } else if self.guards_due <= Instant::now() {
            // A status must wait for the reports, but enforcing a policy need not.
            self.keep_guards(cluster, view).await;
        }
        self.next_release()
    }

    async fn keep_guards(&mut self, cluster: &Cluster, view: &View) {
        self.guards.keep(cluster, &view.index).await;
        cluster.metrics.set_guards(&self.guards.guard_states(&view.index));
        self.guards_due = Instant::now() + STATUS_INTERVAL;
    }

    fn next_release(&self) -> Option<Instant> {
        self.queue.next_due().map(|due| self.debounce.release(due))
    }

    async fn reconcile_batch(&mut self, cluster: &Cluster, view: &mut View) {
        let now = Instant::now();
        let (mut writes, mut holders) = (Vec::new(), 0);
        while writes.len() < BATCH
            && holders < BATCH_HOLDERS
            && self.next_release().is_some_and(|at| at <= now)
            && let Some((name, role)) = self.queue.pop()
        {
            let Prepared { assessment, failure, .. } =
                self.prepare(cluster, view, role.as_ref()).await;
            let Assessment { evaluation, step, topics, .. } = assessment;
            holders += evaluation.as_ref().map_or(0, |it| it.status.subjects.len());
            let stored = view.reports.get(&name).cloned();
            let announced = (self.reported.remove(&name).map(|reported| reported.announced))
                .or_else(|| stored.as_ref().map(StoredReport::announced))
                .unwrap_or_default();
            let contribution = evaluation.as_ref().map(|it| (Contribution::of(&it.status), topics));
            let mut sync = ReportSync { name, stored, announced };
            writes.push(async move {
                let result = sync.run(cluster, evaluation).await.and(failure.map_or(Ok(()), Err));
                (sync, role, contribution, step, result)
            });
        }
        for (sync, role, contribution, step, mut result) in join_all(writes).await {
            let ReportSync { name, stored, announced } = sync;
            match stored {
                Some(stored) => view.reports.insert(name.clone(), stored),
                None => view.reports.remove(&name),
            };
            if let Some((role, (contribution, topics))) = role.clone().zip(contribution) {
                self.reported
                    .insert(name.clone(), Reported { role, contribution, topics, announced });
            }
            if let Some(role) = &role {
                let api = ApiServer { cluster, reports: &view.reports };
                let (index, is_reported) = (&mut view.index, result.is_ok());
                match self
                    .narrower
                    .write(&api, index, role, step, is_reported, Instant::now())
                    .await
                {
                    Ok(FollowUp::Soon) => self.queue_role(role.clone(), now + PATIENCE),
                    Ok(FollowUp::OnChange) => {}
                    Err(failure) => result = Err(failure),
                }
            }
            match result {
                Ok(()) => _ = self.failing.remove(&name),
                Err(failure) => self.retry(name, role, failure),
            }
        }
    }

    async fn prepare(
        &mut self,
        cluster: &Cluster,
        view: &mut View,
        role: Option<&RoleRef>,
    ) -> Prepared {
        let Some(role) = role else { return Prepared::default() };
        let api = ApiServer { cluster, reports: &view.reports };
        let awaits_pods = view.pending_pod_requests > 0;
        let prepared =
            self.narrower.prepare(&api, &mut view.index, role, awaits_pods, Now::read()).await;
        prepared.look_again.into_iter().for_each(|due| self.queue_role(role.clone(), due));
        prepared
    }

    fn retry(&mut self, report: String, role: Option<RoleRef>, failure: Failure) {
        let now = Instant::now();
        let (since, attempts) =
            self.failing.get(&report).map_or((now, 1), |it| (it.since, it.attempts + 1));
        // Losing a race once is routine: the watch is about to show who won.
        if attempts > 1 || !failure.is_conflict() {
            tracing::error!(report, "{}", failure.with_cure());
        }
        self.queue.push(report.clone(), role, now + backoff(attempts));
        self.failing.insert(report, Trouble { failure, since, attempts });
    }

    pub(crate) async fn write_statuses(&mut self, cluster: &Cluster, view: &mut View) {
        if Instant::now() < self.statuses_due {
            return;
        }
        let now = Utc::now();
        let lasting = self.failing.values().find(|trouble| trouble.since.elapsed() > PATIENCE);
        let trouble = (view.staleness().map(|why| ("ViewStale", why)))
            .or(lasting.map(|trouble| ("WritesFailing", trouble.failure.with_cure())));
        let is_current = view.is_current();
        if is_current {
            self.keep_guards(cluster, view).await;
        }
        // No status may call a guard in force before it is.
        if self.guards.are_loading() {
            return;
        }
        let mut has_failed = false;
        let api = ApiServer { cluster, reports: &view.reports };
        for (name, stored) in &mut view.policies {
            let write = async {
                let Some(spec) = view.index.policy(name) else {
                    return policies::write_status(
                        cluster,
                        name,
                        stored,
                        policies::invalid_status(stored, now),
                    )
                    .await;
                };
                let mut status = stored.status.clone();
                if is_current {
                    let reports = self.reported.values().map(|reported| &reported.contribution);
                    status = policies::summarize(name, spec, reports, now);
                    status.conditions.extend(self.guards.condition(spec, now));
                    status.conditions.extend(self.guards.inexact_condition(spec, now));
                    let narrowing = self.narrower.condition(&api, spec, Now::read()).await?;
                    status.conditions.extend(narrowing);
                }
                if let Some((reason, message)) = &trouble {
                    status.conditions.retain(|it| it.type_ != "Ready" && it.type_ != "Stalled");
                    status.conditions.insert(0, condition("Ready", false, reason, message, now));
                }
                policies::write_status(cluster, name, stored, status).await
            };
            if let Err(failure) = write.await {
                has_failed = true;
                if !failure.is_conflict() && !failure.is_not_found() {
                    tracing::error!(policy = name, "{}", failure.with_cure());
                }
            }
        }
        self.status_failures = if has_failed { self.status_failures + 1 } else { 0 };
        self.statuses_due = Instant::now() + backoff(self.status_failures).max(STATUS_INTERVAL);
        let reports = self.reported.values().map(|reported| reported.contribution.labels);
        let policies = (view.policies.values())
            .map(|it| PolicyFigures { is_valid: it.invalid.is_none(), status: &it.status });
        cluster.metrics.set_summary(reports, policies, view.index.next_expiry(now));
    }
}
