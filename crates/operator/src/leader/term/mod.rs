//! The work of a leader: changes and outcomes go in, and requests for the writer come out.

#[cfg(test)]
mod tests;

use std::time::Duration;

use kubelet_access_engine::Changes;
use tokio::time::Instant;

use super::{
    backlog::{Backlog, PATIENCE},
    looks::Looks,
    statuses::{Sources, Statuses},
};
use crate::{
    client::undecoded::Watched,
    decide::{checks::Checks, grants::Grants, guards::Guards, narrowing::Narrower, now::Now},
    settings::Settings,
    telemetry::metrics::Metrics,
    watch::view::View,
    write::{Outcome, Request},
};

/// How long a controller gets to follow up on a change before its half-way state is reported.
const SETTLE: Duration = Duration::from_secs(2);

/// What a leader knows beyond the view. Another replica may have led since, so it is never reused.
pub(super) struct Term {
    pub number: u64,
    backlog: Backlog,
    looks: Looks,
    guards: Guards,
    grants: Grants,
    checks: Checks,
    statuses: Statuses,
    /// Reports that were due by then must be written before a policy is called Ready.
    policies_changed: Instant,
    stale_since: Option<Instant>,
}

impl Term {
    /// Every role and every stored report is due.
    pub(super) fn new(number: u64, settings: &Settings, view: &View, now: Instant) -> Self {
        let mut backlog = Backlog::new(now);
        view.index.roles().for_each(|role| backlog.push_role(role, now));
        view.reports.keys().for_each(|report| backlog.queue.push(report.clone(), None, now));
        Self {
            number,
            backlog,
            looks: Looks::new(Narrower::new(settings.narrowings_per_minute)),
            guards: Guards::default(),
            grants: Grants::default(),
            checks: Checks::default(),
            statuses: Statuses::new(now),
            policies_changed: now,
            stale_since: None,
        }
    }

    /// Queues the reports that `changes` touch, and those that the view has seen disturbed.
    pub(super) fn queue_changes(&mut self, changes: Changes, view: &mut View, now: Instant) {
        if changes != Changes::default() {
            self.guards.note_change(changes.policies);
        }
        if changes.policies {
            self.hold_statuses(now);
        }
        let Changes { roles, mut settling, topics, .. } = changes;
        if !topics.is_empty() {
            let consulting = self.looks.reported().values().filter(|reported| {
                topics.iter().any(|topic| reported.topics.binary_search(topic).is_ok())
            });
            settling.extend(consulting.map(|reported| reported.role.clone()));
        }
        let edits = std::mem::take(&mut view.rbac_edits);
        if !roles.is_empty() || !settling.is_empty() {
            self.backlog.debounce.count(edits, now);
        }
        roles.into_iter().for_each(|role| self.backlog.push_role(role, now));
        settling.into_iter().for_each(|role| self.backlog.push_role(role, now + SETTLE));
        for report in std::mem::take(&mut view.disturbed_reports) {
            self.looks.note_disturbance(report, &mut self.backlog, now);
        }
        self.looks.narrower.forget_unused(&mut view.index, now);
    }

    /// Changes that the view has shown must have been queued first.
    pub(super) fn note_outcome(&mut self, outcome: Outcome, view: &mut View, now: Instant) {
        match outcome {
            Outcome::Report(written) => self.looks.note_report(*written, view, now),
            Outcome::Role(report, written) => {
                self.looks.note_role(report, *written, view, &mut self.backlog, now);
            }
            Outcome::Answer(answer) => self.looks.note_answer(answer, view),
            Outcome::PolicyStatus(name, written) => {
                self.statuses.note_written(&name, *written, view)
            }
            Outcome::GuardRead(guard, read) => self.guards.note_read(guard, *read, now),
            Outcome::GuardWritten(guard, written) => self.guards.note_written(guard, *written, now),
            Outcome::GrantEnded(name, result) => self.grants.note_ended(&name, result, now),
            Outcome::Enforcement(answer) => self.checks.note_enforcement(answer, now),
            Outcome::AtAdmission(read) => self.checks.note_at_admission(read, &mut view.index, now),
            Outcome::OpenReportsRead(read) => self.looks.openreports.note_read(*read, now),
            Outcome::OpenReportWritten(shard, written) => {
                self.looks.openreports.note_written(shard, *written, now);
            }
        }
    }

    /// The requests that are due. From a stale view, there are none but statuses that say so, and the
    /// end of grants.
    pub(super) fn work(&mut self, view: &View, metrics: &Metrics, now: Now) -> Vec<Request> {
        let mut requests = self.grants.keep(view, now);
        if !view.is_current() {
            self.looks.note_staleness(now.instant);
            let since = *self.stale_since.get_or_insert(now.instant);
            let is_stuck = view.failure().is_some() && now.instant > since + PATIENCE;
            let may_write = is_stuck && view.is_current_on(Watched::POLICIES);
            requests.extend(self.keep_statuses(may_write, view, metrics, now));
            return requests;
        }
        if self.stale_since.take().is_some() {
            self.checks.note_staleness();
            self.hold_statuses(now.instant);
        }
        if self.looks.openreports.set_enabled(view.has_openreports_role, now.instant) {
            for reported in self.looks.reported().values() {
                self.backlog.push_role(reported.role.clone(), now.instant);
            }
        }
        if self.may_open_looks() {
            self.looks.open_batch(&mut self.backlog, now.instant);
        }
        requests.extend(self.guards.keep(&view.index, now));
        requests.extend(self.checks.keep(&view.index, self.policies_changed, now.instant));
        metrics.set_faults(self.checks.faults());
        requests.extend(self.looks.work(view, &mut self.backlog, now));
        let routine = self.looks.narrower.routine_question(now.instant);
        requests.extend(routine.and_then(|question| self.looks.ask(question, now.instant)));
        metrics.set_guards(&self.guards.guard_states(&view.index));
        let unwritten =
            self.backlog.queue.next_due().into_iter().chain(self.looks.oldest_due()).min();
        requests.extend(self.looks.openreports.keep(unwritten, now));
        let may_write = unwritten.is_none_or(|due| due > self.policies_changed)
            // No status may call a guard in force before it is.
            && self.guards.are_settled(self.policies_changed, now.instant)
            && self.checks.are_settled(self.policies_changed);
        requests.extend(self.keep_statuses(may_write, view, metrics, now));
        requests
    }

    /// When there is more to do, even if nothing happens.
    pub(super) fn next_due(&self) -> Option<Instant> {
        if self.may_open_looks() { self.backlog.next_release() } else { None }
    }

    /// Enforcing a new policy comes first, and a large guard needs the API server's time.
    fn may_open_looks(&self) -> bool {
        self.stale_since.is_none()
            && self.looks.has_room()
            && !self.grants.awaits_collection()
            && !self.guards.are_catching_up(self.policies_changed)
    }

    /// Keeps policies from being called Ready until all that is due by `now` has been written.
    fn hold_statuses(&mut self, now: Instant) {
        (self.policies_changed, self.statuses.due) = (now, now);
    }

    fn keep_statuses(
        &mut self,
        may_write: bool,
        view: &View,
        metrics: &Metrics,
        now: Now,
    ) -> Vec<Request> {
        let failure = self
            .backlog
            .lasting_failure(now.instant)
            .or(self.guards.failure(&view.index, self.policies_changed));
        let sources = Sources {
            view,
            looks: &self.looks,
            guards: &self.guards,
            checks: &self.checks,
            failure,
            now,
        };
        let round = if may_write { self.statuses.round(sources) } else { Ok(Vec::new()) };
        self.statuses.end_round(sources, metrics);
        round.unwrap_or_else(|question| Vec::from_iter(self.looks.ask(question, now.instant)))
    }
}
