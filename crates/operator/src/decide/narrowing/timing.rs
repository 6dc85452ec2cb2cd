//! Whether a step that the engine calls for may be taken now. No requests, and no clock.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use kubelet_access_api::{Blocker, BlockerCode};
use kubelet_access_engine::{MOST_ROUNDS, ROUND_MEMORY, StepKind};
use tokio::time::Instant;

/// A role waits this long once it could be narrowed. A chart creates its workloads after its RBAC.
pub(super) const SETTLE: Duration = Duration::from_secs(5);
pub(super) const RECHECK: Duration = Duration::from_secs(5);
const AWAIT_PODS: Duration = Duration::from_millis(200);
const MINUTE: Duration = Duration::from_secs(60);

/// What is known of the chart's restraint on the operator's writes.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Restraint {
    InForce,
    Lacking(Blocker),
    /// It was not read, or something else that the step depends on was not.
    Unknown,
}

/// A step, and what was read for it.
#[derive(Clone, Debug)]
pub(super) struct Situation<'a> {
    pub role: &'a str,
    pub kind: StepKind,
    pub due: Instant,
    /// See [`kubelet_access_engine::Step::evicts_new_holders`].
    pub evicts_new_holders: bool,
    pub restraint: Restraint,
    pub has_receipts: bool,
    /// The pods of some new holder have been asked for, and have not come yet.
    pub awaits_pods: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Decision {
    Take,
    /// Nothing is in the way of a change but time.
    Settle(Instant),
    Wait(Instant),
    Refuse(Blocker),
}

/// What a leader remembers of its own work.
pub(super) struct Memory {
    per_minute: usize,
    /// Each has taken a slot, though it may yet fail.
    pub changes_under_way: usize,
    ready_since: BTreeMap<String, Instant>,
    changes: VecDeque<Change>,
    contests: BTreeMap<String, Contest>,
}

struct Change {
    role: String,
    kind: StepKind,
    at: Instant,
}

/// A role in probation that has had new holders.
#[derive(Default)]
struct Contest {
    times: u32,
    /// `None` while it has one.
    quiet_at: Option<Instant>,
}

pub(super) fn decide(memory: &Memory, situation: &Situation<'_>, now: Instant) -> Decision {
    let Situation { role, kind, due, evicts_new_holders, ref restraint, has_receipts, awaits_pods } =
        *situation;
    let at = |due| if due <= now { Decision::Take } else { Decision::Wait(due) };
    let later = Decision::Wait(due.max(now + RECHECK));
    // Those pods might show a reason not to narrow, or not to end a probation.
    let pods_due = if awaits_pods { now + AWAIT_PODS } else { now };
    match restraint {
        // The API server applies the restraint anyway, and a workload is down meanwhile.
        _ if kind == StepKind::Undo && has_receipts => match memory.contests.get(role) {
            Some(contest) => contest.quiet_at.map_or(later, |quiet_at| at(due.max(quiet_at))),
            None => at(due),
        },
        _ if kind.is_a_change()
            && !evicts_new_holders
            && memory.rounds(role, now) >= MOST_ROUNDS as usize =>
        {
            Decision::Refuse(keeps_coming_back())
        }
        Restraint::Lacking(blocker) if kind.is_a_change() => Decision::Refuse(blocker.clone()),
        Restraint::Lacking(_) | Restraint::Unknown => later,
        Restraint::InForce if !has_receipts => later,
        Restraint::InForce if kind.is_a_change() => match memory.ripe_at(role, now).max(pods_due) {
            ripe_at if ripe_at <= now => Decision::Take,
            ripe_at => Decision::Settle(ripe_at),
        },
        Restraint::InForce => at(due.max(pods_due)),
    }
}

/// No role is edited unless its report and Event can tell of that, but nothing holds up an undo.
pub(super) fn may_go_unreported(kind: StepKind) -> bool {
    kind == StepKind::Undo
}

/// Rounds are counted on the role. This is for a reverter that wipes the count too.
fn keeps_coming_back() -> Blocker {
    let message = format!(
        "nodes/proxy came back after each of {MOST_ROUNDS} narrowings today. Change it in the role's source."
    );
    Blocker { code: BlockerCode::KeepsComingBack, message }
}

fn is_remembered(change: &Change, now: Instant) -> bool {
    (now - change.at).as_secs_f64() < ROUND_MEMORY.as_seconds_f64()
}

impl Memory {
    pub(super) fn new(per_minute: usize) -> Self {
        Self {
            per_minute,
            changes_under_way: 0,
            ready_since: BTreeMap::new(),
            changes: VecDeque::new(),
            contests: BTreeMap::new(),
        }
    }

    fn rounds(&self, role: &str, now: Instant) -> usize {
        let recent = self.changes.iter().filter(|change| is_remembered(change, now));
        recent.filter(|change| change.role == role && change.kind == StepKind::Narrow).count()
    }

    /// When the limit on changes a minute next leaves room for one.
    fn next_slot(&self, now: Instant) -> Instant {
        match self.per_minute.checked_sub(1 + self.changes_under_way) {
            Some(others) => self.changes.iter().nth_back(others).map_or(now, |it| it.at + MINUTE),
            None => now + RECHECK,
        }
    }

    /// When the role may be changed, if nothing comes in the way.
    pub(super) fn ripe_at(&self, role: &str, now: Instant) -> Instant {
        let ready_since = self.ready_since.get(role).copied().unwrap_or(now);
        (ready_since + SETTLE).max(self.next_slot(now))
    }

    /// `is_ready` says whether a change to the role waits for nothing but time.
    pub(super) fn note_readiness(&mut self, role: &str, is_ready: bool, now: Instant) {
        if is_ready {
            self.ready_since.entry(role.into()).or_insert(now);
        } else {
            self.ready_since.remove(role);
        }
    }

    pub(super) fn note_change(&mut self, role: &str, kind: StepKind, now: Instant) {
        self.ready_since.remove(role);
        self.changes.retain(|change| is_remembered(change, now));
        self.changes.push_back(Change { role: role.into(), kind, at: now });
    }

    pub(super) fn note_new_holder(&mut self, role: &str) {
        let contest = self.contests.entry(role.into()).or_default();
        if contest.quiet_at.take().is_some() || contest.times == 0 {
            contest.times += 1;
        }
    }

    /// A binding can be made between the last look at them and the undo. So that nobody can aim for
    /// that moment again and again, the wait doubles each time, and `chance` (0 to 1) stretches it.
    pub(super) fn note_no_new_holder(&mut self, role: &str, chance: f64, now: Instant) {
        if let Some(Contest { times, quiet_at }) = self.contests.get_mut(role) {
            let wait = SETTLE * (1 << times.saturating_sub(1).min(20));
            quiet_at.get_or_insert(now + wait.mul_f64(1.0 + chance));
        }
    }

    pub(super) fn note_no_probation(&mut self, role: &str) {
        self.contests.remove(role);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn due_now(kind: StepKind, now: Instant) -> Situation<'static> {
        let restraint = Restraint::InForce;
        Situation {
            role: "r",
            kind,
            due: now,
            evicts_new_holders: false,
            restraint,
            has_receipts: true,
            awaits_pods: false,
        }
    }

    #[test]
    fn only_an_undo_goes_ahead_whatever_could_not_be_read() {
        use StepKind::{DropRecord, EndProbation, Narrow, Observe, ReleaseRules, Undo};
        let (start, mut memory) = (Instant::now(), Memory::new(10));
        memory.note_readiness("r", true, start);
        let now = start + SETTLE;
        for kind in [Observe, Narrow, ReleaseRules, EndProbation, Undo, DropRecord] {
            let clear = due_now(kind, now);
            let is_taken = |situation| decide(&memory, &situation, now) == Decision::Take;
            assert!(is_taken(clear.clone()), "{kind}");
            assert!(!is_taken(Situation { has_receipts: false, ..clear.clone() }), "{kind}");
            for troubled in [
                Situation { restraint: Restraint::Unknown, ..clear.clone() },
                Situation { restraint: Restraint::Lacking(Blocker::default()), ..clear.clone() },
                Situation { awaits_pods: true, ..clear.clone() },
            ] {
                assert_eq!(is_taken(troubled.clone()), kind == Undo, "{troubled:?}");
            }
        }
    }

    #[test]
    fn a_change_waits_to_settle_and_for_its_slot() {
        let (start, mut memory) = (Instant::now(), Memory::new(1));
        let at = |memory: &Memory, now| decide(memory, &due_now(StepKind::Narrow, now), now);
        assert_eq!(at(&memory, start), Decision::Settle(start + SETTLE));
        memory.note_readiness("r", true, start);
        assert_eq!(at(&memory, start + SETTLE), Decision::Take);
        memory.changes_under_way = 1;
        assert_eq!(at(&memory, start + SETTLE), Decision::Settle(start + SETTLE + RECHECK));
        memory.changes_under_way = 0;
        memory.note_change("other", StepKind::Observe, start);
        assert_eq!(at(&memory, start + SETTLE), Decision::Settle(start + MINUTE));
        assert_eq!(at(&memory, start + MINUTE), Decision::Take);
        memory.note_readiness("r", false, start + MINUTE);
        assert_eq!(at(&memory, start + MINUTE), Decision::Settle(start + MINUTE + SETTLE));
    }

    #[test]
    fn keeps_coming_back_lapses_by_the_clock_alone() {
        let (start, mut memory) = (Instant::now(), Memory::new(10));
        (0..MOST_ROUNDS).for_each(|_| memory.note_change("r", StepKind::Narrow, start));
        let at = |now| decide(&memory, &due_now(StepKind::Narrow, now), now);
        let day = ROUND_MEMORY.to_std().unwrap();
        assert_eq!(at(start + day - MINUTE), Decision::Refuse(keeps_coming_back()));
        assert_eq!(at(start + day), Decision::Settle(start + day + SETTLE));
    }

    #[test]
    fn an_undo_waits_twice_as_long_after_each_new_holder() {
        let (now, mut memory) = (Instant::now(), Memory::new(10));
        let undo = due_now(StepKind::Undo, now);
        for (chance, seconds) in [(0.0, 5), (0.0, 10), (0.5, 30)] {
            memory.note_new_holder("r");
            memory.note_new_holder("r");
            assert_eq!(decide(&memory, &undo, now), Decision::Wait(now + RECHECK));
            memory.note_no_new_holder("r", chance, now);
            memory.note_no_new_holder("r", 1.0, now + MINUTE);
            let quiet_at = now + Duration::from_secs(seconds);
            assert_eq!(decide(&memory, &undo, now), Decision::Wait(quiet_at));
            assert_eq!(decide(&memory, &undo, quiet_at), Decision::Take);
        }
        memory.note_no_probation("r");
        assert_eq!(decide(&memory, &undo, now), Decision::Take);
    }
}
