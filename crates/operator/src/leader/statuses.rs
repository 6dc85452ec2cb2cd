//! The status of every policy, written in rounds.

use std::time::Duration;

use kubelet_access_api::{KubeletAccessPolicySpec, KubeletAccessPolicyStatus};
use kubelet_access_engine::condition;
use tokio::time::Instant;

use super::looks::Looks;
use crate::{
    client::failure::{Failure, backoff},
    decide::{
        checks::Checks,
        guards::Guards,
        now::Now,
        policies::{invalid_status, status_write, summarize},
    },
    telemetry::metrics::{Metrics, PolicyFigures},
    watch::{stored::StoredPolicy, view::View},
    write::{Request, narrowing::questions::Question},
};

/// So that a burst of changes does not become a burst of status writes.
const INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Statuses {
    pub due: Instant,
    /// When a round began that is waiting for an answer.
    began: Option<Instant>,
    /// The writes of the last round that have no outcome yet. `None` once it is over.
    pending: Option<usize>,
    has_failed: bool,
    failed_rounds: u32,
}

/// What a status is made from.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub view: &'a View,
    pub looks: &'a Looks,
    pub guards: &'a Guards,
    pub checks: &'a Checks,
    /// A write to a report or a role that has kept failing, or what keeps a guard behind the policies.
    pub failure: Option<&'a Failure>,
    pub now: Now,
}

impl Statuses {
    pub(super) fn new(now: Instant) -> Self {
        Self { due: now, began: None, pending: None, has_failed: false, failed_rounds: 0 }
    }

    /// The writes of a new round, if one is due. The error is a question to answer first.
    pub(super) fn round(&mut self, sources: Sources<'_>) -> Result<Vec<Request>, Question> {
        let Sources { view, now, .. } = sources;
        if self.pending.is_some() || now.instant < self.due {
            return Ok(Vec::new());
        }
        let began = *self.began.get_or_insert(now.instant);
        let mut statuses = Vec::new();
        for (name, stored) in &view.policies {
            let status = match view.index.policy(name) {
                Some(spec) => sources.status(name, spec, stored, began)?,
                None => Ok(invalid_status(stored, now.time)),
            };
            statuses.push((
                name,
                status.map(|status| status_write(name, stored, status, &view.index, now.time)),
            ));
        }
        let mut requests = Vec::new();
        for (name, write) in statuses {
            match write {
                Ok(write) => requests.extend(write.map(|it| Request::PolicyStatus(it.into()))),
                Err(failure) => self.fail(name, &failure),
            }
        }
        (self.began, self.pending, self.due) = (None, Some(requests.len()), now.instant + INTERVAL);
        Ok(requests)
    }

    pub(super) fn note_written(
        &mut self,
        name: &str,
        written: Result<StoredPolicy, Failure>,
        view: &mut View,
    ) {
        self.pending = self.pending.map(|count| count.saturating_sub(1));
        match written {
            Ok(written) => view.note_policy(name, written),
            Err(failure) => self.fail(name, &failure),
        }
    }

    /// Ends a round whose writes are all done, and exports what the statuses say.
    pub(super) fn end_round(
        &mut self,
        Sources { view, looks, now, .. }: Sources<'_>,
        metrics: &Metrics,
    ) {
        if self.pending.take_if(|count| *count == 0).is_none() {
            return;
        }
        if std::mem::take(&mut self.has_failed) {
            self.failed_rounds += 1;
            self.due = self.due.max(now.instant + backoff(self.failed_rounds));
        } else {
            self.failed_rounds = 0;
        }
        let reports = looks.reported().values().flat_map(|it| &it.contribution).map(|it| it.labels);
        let policies = (view.policies.values())
            .map(|it| PolicyFigures { is_valid: it.invalid.is_none(), status: &it.status });
        metrics.set_summary(reports, policies, view.index.next_expiry(now.time));
        let lacking = looks.reported().values().filter(|reported| {
            reported.contribution.as_ref().is_some_and(|it| it.labels.misses_a_grant)
        });
        metrics.set_roles_missing_grants(lacking.map(|reported| &reported.role));
    }

    fn fail(&mut self, policy: &str, failure: &Failure) {
        self.has_failed = true;
        if !failure.is_conflict() && !failure.is_not_found() {
            tracing::error!(policy, "{}", failure.with_cure());
        }
    }
}

impl Sources<'_> {
    /// From a stale view, it only says that the view is stale.
    fn status(
        self,
        name: &str,
        spec: &KubeletAccessPolicySpec,
        stored: &StoredPolicy,
        began: Instant,
    ) -> Result<Result<KubeletAccessPolicyStatus, Failure>, Question> {
        let Self { view, looks, guards, checks, failure, now } = self;
        let mut status = stored.status.clone();
        if view.is_current() {
            let narrowing =
                match looks.narrower.condition(spec, checks.narrows_at_admission(), began, now)? {
                    Ok(condition) => condition,
                    Err(failure) => return Ok(Err(failure)),
                };
            let reports = looks.reported().values().flat_map(|it| &it.contribution);
            status = summarize(name, spec, reports, now.time);
            status.conditions.extend(guards.condition(spec, now.time));
            status.conditions.extend(guards.inexact_condition(spec, now.time));
            status.conditions.extend(narrowing);
            status.conditions.extend(checks.condition(now.time));
        }
        let trouble = (view.staleness().map(|why| ("ViewStale", why)))
            .or(checks.obstacle())
            .or(failure.map(|failure| ("WritesFailing", failure.with_cure())));
        if let Some((reason, message)) = trouble {
            status.conditions.retain(|it| it.type_ != "Ready" && it.type_ != "Stalled");
            status.conditions.insert(0, condition("Ready", false, reason, message, now.time));
        }
        Ok(Ok(status))
    }
}
