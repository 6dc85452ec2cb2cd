//! The reports that wait for their turn: in a burst, after a failure, or for a deadline.

use std::{collections::BTreeMap, time::Duration};

use kubelet_access_api::RoleRef;
use kubelet_access_engine::report_name;
use tokio::time::Instant;

use super::{
    debounce::Debounce,
    queue::{Queue, Queued},
};
use crate::client::failure::{Failure, backoff};

/// How long trouble may last before policies stop being Ready.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Backlog {
    pub queue: Queue,
    pub debounce: Debounce,
    failing: BTreeMap<String, Trouble>,
}

struct Trouble {
    failure: Failure,
    since: Instant,
    attempts: u32,
}

impl Backlog {
    pub(super) fn new(now: Instant) -> Self {
        Self { queue: Queue::default(), debounce: Debounce::new(now), failing: BTreeMap::new() }
    }

    pub(super) fn push_role(&mut self, role: RoleRef, due: Instant) {
        self.queue.push(report_name(&role), Some(role), due);
    }

    /// When the next report may be looked at, unless more changes come.
    pub(super) fn next_release(&self) -> Option<Instant> {
        self.queue.next_due().map(|due| self.debounce.release(due))
    }

    pub(super) fn pop_released(&mut self, now: Instant) -> Option<Queued> {
        if self.next_release()? <= now { self.queue.pop() } else { None }
    }

    pub(super) fn note_success(&mut self, report: &str) {
        self.failing.remove(report);
    }

    pub(super) fn retry(
        &mut self,
        report: String,
        role: Option<RoleRef>,
        failure: Failure,
        now: Instant,
    ) {
        let (since, attempts) =
            self.failing.get(&report).map_or((now, 1), |it| (it.since, it.attempts + 1));
        // Losing a race once is routine: the watch is about to show who won.
        if attempts > 1 || !failure.is_conflict() {
            tracing::error!(report, "{}", failure.with_cure());
        }
        self.queue.push(report.clone(), role, now + backoff(attempts));
        self.failing.insert(report, Trouble { failure, since, attempts });
    }

    pub(super) fn lasting_failure(&self, now: Instant) -> Option<&Failure> {
        self.failing.values().find(|it| now - it.since > PATIENCE).map(|it| &it.failure)
    }
}
