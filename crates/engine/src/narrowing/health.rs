//! Whether the holders of a narrowed role are doing worse than before.
//!
//! The times in a pod's status come from its node, whose clock may be off. So a crash counts because
//! it was not there before, and a wait runs from when the operator saw the change.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};
use kubelet_access_api::{Subject, Subresource, WorkloadRef};

use crate::{
    index::Index,
    model::{
        names::digest, object::Key, pod::Health, record::Details, subject::Accounts, text::mention,
    },
};

type Time = DateTime<Utc>;

/// A pod that crashed this recently was not healthy, even if it is up just now.
const RECENT_CRASH: TimeDelta = TimeDelta::minutes(10);
/// How far behind a node's clock may be for its crashes to be noticed.
const MOST_CLOCK_LAG: TimeDelta = TimeDelta::hours(1);
/// How long a pod may be unready before that counts.
const GRACE: TimeDelta = TimeDelta::seconds(10);
/// How long a new pod has to become ready.
const START_UP: TimeDelta = TimeDelta::minutes(3);
/// A pod whose Ready condition dates from so soon after its start has never been ready.
const FIRST_STATUS: TimeDelta = TimeDelta::seconds(1);
/// The most pods or crashes that a record lists.
const MOST_MARKS: usize = 200;

/// A holder that fails, or will count as failing unless it recovers in time.
pub(super) struct Failing {
    pub from: Time,
    pub what: String,
}

/// The holders of a role, which by now may grant them nothing, and their pods.
pub(super) struct HolderHealth<'a> {
    index: &'a Index,
    subjects: BTreeSet<&'a Subject>,
    /// Those that have started.
    pods: Vec<(&'a Key, WorkloadRef, &'a Health)>,
    now: Time,
}

fn mark(name: &impl ToString) -> String {
    format!("{:x}", digest([name.to_string()]))
}

fn crash_mark(pod: &Key, at: Time) -> String {
    mark(&format_args!("{pod} {}", at.timestamp()))
}

impl<'a> HolderHealth<'a> {
    pub(super) fn of(index: &'a Index, role: &str, now: Time) -> Self {
        // A new holder lost nothing, and could fail on purpose to discredit the narrowing.
        let subjects = index.rightful_holders(role);
        let accounts: BTreeSet<_> = subjects.iter().copied().filter_map(Accounts::of).collect();
        let pods = (accounts.iter().flat_map(|accounts| index.workloads.running_as(accounts)))
            .filter_map(|(key, it)| Some((key, index.workloads.top(key, it), it.health.as_ref()?)))
            .collect();
        Self { index, subjects, pods, now }
    }

    /// Marks for the pods that are failing now, and for the workloads that have no healthy pod. Past
    /// [`MOST_MARKS`] failing pods, their whole workloads are marked in their place.
    pub(super) fn already_failing(&self) -> Vec<String> {
        let mut pods = BTreeSet::new();
        let mut workloads = BTreeMap::<_, (bool, bool)>::new();
        for (key, workload, health) in &self.pods {
            let fails = health.unready_since.is_some()
                || health.last_crash.is_some_and(|crash| self.now - crash < RECENT_CRASH);
            pods.extend(fails.then(|| mark(key)));
            let (any_fails, all_fail) = workloads.entry(mark(workload)).or_insert((false, true));
            (*any_fails, *all_fail) = (*any_fails || fails, *all_fail && fails);
        }
        let lists_pods = pods.len() <= MOST_MARKS;
        let workloads =
            workloads.into_iter().filter(|(_, (any, all))| if lists_pods { *all } else { *any });
        let pods = pods.into_iter().filter(|_| lists_pods);
        workloads.map(|(mark, _)| mark).take(MOST_MARKS).chain(pods).collect()
    }

    /// Marks for the crashes that could later be taken for new ones. `None` if there are too many.
    pub(super) fn earlier_crashes(&self, since: Time) -> Option<Vec<String>> {
        let crashes = self.pods.iter().filter_map(|(key, _, health)| {
            let at = health.last_crash.filter(|at| *at > since - MOST_CLOCK_LAG)?;
            Some(crash_mark(key, at))
        });
        Some(crashes.collect::<Vec<_>>()).filter(|crashes| crashes.len() <= MOST_MARKS)
    }

    /// The earliest sign of failure that began between the narrowing and `until`.
    pub(super) fn failing(&self, details: &Details, until: Time) -> Option<Failing> {
        let was_failing = |mark: String| details.already_failing.contains(&mark);
        let signs = self.pods.iter().filter_map(|(key, workload, health)| {
            if was_failing(mark(key)) || was_failing(mark(workload)) {
                return None;
            }
            let crash = health.last_crash.filter(|at| is_new_crash(details, key, *at));
            let crash = crash.map(|at| (at, TimeDelta::zero(), "crashed"));
            let unready = (health.unready_since)
                .map(|at| (at, patience(health, at, details.since), "is not ready"));
            let (stamp, wait, how) = crash.or(unready)?;
            let noticed = self.index.workloads.noticed(key).unwrap_or(stamp.min(self.now));
            // If the operator was away, a stamp from the future leaves open when it happened.
            let is_undated = noticed > until && stamp > noticed;
            // A pod that turned unready just before the end still gets its answer.
            (is_undated || stamp.min(noticed) + wait <= until + GRACE).then(|| Failing {
                from: noticed + wait,
                what: format!("a pod of {} {how}", mention(workload)),
            })
        });
        signs.chain(self.denied(details.since)).min_by_key(|failing| failing.from)
    }

    /// A denial of something that `nodes/proxy` used to open. One that may be an exec is no reason
    /// to open it again.
    fn denied(&self, since: Time) -> Option<Failing> {
        let evidence = self.index.evidence.as_ref()?;
        let mut denials = self.subjects.iter().flat_map(|it| evidence.denials(it, since));
        let (caller, subresource) =
            denials.find(|(_, it)| *it == Subresource::Proxy || it.falls_back_to_proxy())?;
        let what = format!("{} was denied nodes/{subresource}", mention(caller));
        Some(Failing { from: since, what })
    }
}

fn is_new_crash(Details { since, earlier_crashes, .. }: &Details, pod: &Key, at: Time) -> bool {
    match earlier_crashes {
        Some(earlier) => at > *since - MOST_CLOCK_LAG && !earlier.contains(&crash_mark(pod, at)),
        None => at > *since,
    }
}

/// How long a pod that turned unready `at` that time may stay so.
fn patience(health: &Health, at: Time, narrowed: Time) -> TimeDelta {
    let age = at - health.started;
    let is_new = age.abs() <= FIRST_STATUS || health.created > Some(narrowed);
    if is_new { (START_UP - age).clamp(GRACE, START_UP) } else { GRACE }
}
