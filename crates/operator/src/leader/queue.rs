//! The reports that are to be looked at, and when.

use std::collections::{BTreeMap, BTreeSet};

use kubelet_access_api::RoleRef;
use tokio::time::Instant;

/// Each report stands in it once, at the earliest time that was asked for.
#[derive(Default)]
pub(crate) struct Queue {
    by_report: BTreeMap<String, (Instant, Option<RoleRef>)>,
    by_time: BTreeSet<(Instant, String)>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Queued {
    pub report: String,
    pub role: Option<RoleRef>,
    pub due: Instant,
}

impl Queue {
    /// `role` is unknown for a report that was found in the cluster.
    pub(crate) fn push(&mut self, report: String, role: Option<RoleRef>, due: Instant) {
        let (earlier, known_role) = self.by_report.remove(&report).unwrap_or((due, None));
        self.by_time.remove(&(earlier, report.clone()));
        self.by_time.insert((due.min(earlier), report.clone()));
        self.by_report.insert(report, (due.min(earlier), role.or(known_role)));
    }

    pub(crate) fn next_due(&self) -> Option<Instant> {
        self.by_time.first().map(|(due, _)| *due)
    }

    pub(crate) fn pop(&mut self) -> Option<Queued> {
        let (due, report) = self.by_time.pop_first()?;
        let (_, role) = self.by_report.remove(&report)?;
        Some(Queued { report, role, due })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_report_comes_up_once_at_its_earliest_time_with_its_role() {
        let (now, role) = (Instant::now(), RoleRef::cluster_role("a"));
        let later = now + Duration::from_secs(1);
        let mut queue = Queue::default();
        queue.push("a".into(), Some(role.clone()), later);
        queue.push("b".into(), None, later);
        queue.push("a".into(), None, now);
        queue.push("a".into(), None, later);
        assert_eq!(queue.next_due(), Some(now));
        assert_eq!(queue.pop(), Some(Queued { report: "a".into(), role: Some(role), due: now }));
        assert_eq!(queue.pop(), Some(Queued { report: "b".into(), role: None, due: later }));
        assert_eq!(queue.next_due(), None);
    }
}
