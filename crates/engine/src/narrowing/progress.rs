//! Where a narrowing stands, and the write that takes it further.
//!
//! All state is on the role, so whoever reads the role next carries on from any crash.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use kubelet_access_api::{Blocker, BlockerCode, NarrowingMode, NarrowingStatus, Phase};
use serde_json::{Value, json};

use super::{
    Plan, Stewardship,
    gains::FormerHolders,
    health::HolderHealth,
    plan::added_resources,
    record::{Details, Pause, Record, STAGE, Stage},
};
use crate::{
    evaluate::Case,
    rule::Rule,
    text::{list, mention},
};

/// After so many narrowings that were each reverted within [`ROUND_MEMORY`], the operator gives up.
pub const MOST_ROUNDS: u32 = 3;
pub const ROUND_MEMORY: TimeDelta = TimeDelta::days(1);

/// A write to a role.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    pub kind: StepKind,
    /// Not before this time.
    pub due: DateTime<Utc>,
    /// A merge patch that applies only to the version that was evaluated. It is `null` for
    /// [`StepKind::ReleaseRules`], which needs the whole role.
    pub patch: Value,
    /// What the user loses by this step, and must be told.
    pub warning: Option<String>,
}

/// Where a narrowing stands, and what comes next.
#[derive(Default)]
pub(crate) struct Progress {
    pub status: Option<NarrowingStatus>,
    pub step: Option<Step>,
    /// When time alone will change either, apart from the step coming due.
    pub look_again: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum StepKind {
    /// Adds what the holders were seen to need, and keeps `nodes/proxy`.
    Observe,
    Narrow,
    ReleaseRules,
    EndProbation,
    Undo,
    DropRecord,
}

impl StepKind {
    /// Whether it changes what the holders have, other than by giving it back.
    pub fn is_a_change(self) -> bool {
        matches!(self, Self::Observe | Self::Narrow)
    }
}

pub(super) fn status(phase: Phase, message: impl Into<String>) -> NarrowingStatus {
    NarrowingStatus { phase, message: message.into(), ..Default::default() }
}

impl Case<'_> {
    /// May add a blocker to `plan` that only matters once a policy asks for narrowing.
    pub(crate) fn progress(&self, plan: &mut Plan<'_>) -> Progress {
        let role = self.role.stewardship.as_deref();
        let mut progress = match role.and_then(|it| Some((it, it.fitting_record()?, it.stage()?))) {
            Some((role, record, stage)) if stage != Stage::Observing => {
                self.after_the_edit(role, record, stage)
            }
            _ => {
                let (status, step) = self.before_the_edit(plan);
                Progress { status, step, look_again: None }
            }
        };
        progress.step.take_if(|_| plan.wishes.is_suspended);
        // Housekeeping may fail again and again, and must not keep a probation from its end.
        let probation_ends = (progress.step.as_ref())
            .filter(|step| matches!(step.kind, StepKind::Undo | StepKind::EndProbation))
            .map(|step| step.due);
        if probation_ends.is_none_or(|due| due > self.now)
            && let Some(chore) = role.and_then(|role| self.housekeeping(role, plan))
        {
            progress.step = Some(chore);
            progress.look_again = progress.look_again.into_iter().chain(probation_ends).min();
        }
        progress
    }

    pub(super) fn step(&self, kind: StepKind, patch: Value) -> Step {
        Step { kind, due: self.now, patch, warning: None }
    }

    pub(super) fn rounds(&self, role: &Stewardship) -> u32 {
        let details = role.record.as_ref().map(|record| &record.details);
        details.filter(|it| self.now - it.since < ROUND_MEMORY).map_or(0, |it| it.rounds)
    }

    fn housekeeping(&self, role: &Stewardship, plan: &Plan<'_>) -> Option<Step> {
        let record = role.record.as_ref()?;
        if role.holds_rules {
            return Some(self.step(StepKind::ReleaseRules, Value::Null));
        }
        if role.fitting_record().is_some() || plan.wishes.is_suspended {
            return None;
        }
        let patch = if !role.rules.iter().any(Rule::names_proxy) {
            role.patch(None, None)
        } else if self.rounds(role) >= MOST_ROUNDS {
            role.pause(Pause::KeptComingBack, self.now)
        } else {
            let Details { since, rounds, .. } = record.details;
            let details = Details { since, rounds, ..Default::default() };
            role.patch(None, Some(&Record { details, ..Default::default() }))
        };
        Some(Step { warning: lost_undo(role, record), ..self.step(StepKind::DropRecord, patch) })
    }

    fn before_the_edit(&self, plan: &mut Plan<'_>) -> (Option<NarrowingStatus>, Option<Step>) {
        let is_asked = !plan.needs.is_empty() && self.proxy_sources().is_empty();
        let Some(mode) = plan.wishes.mode.filter(|_| is_asked) else { return (None, None) };
        if !plan.learns
            && plan.wishes.grant.is_none()
            && plan.blockers.iter().all(|it| it.code > BlockerCode::NotEditable)
        {
            let message = "There is no narrowing.grant, and no audit feed to learn one from. Declare it, or install the chart with audit.enabled=true.".into();
            plan.blockers.push(Blocker { code: BlockerCode::NoEvidence, message });
        }
        let mut invalid = self.index.invalid_policies.iter();
        if let Some((name, _)) = invalid.find(|(_, reach)| self.is_narrowed_under(reach)) {
            let message = format!(
                "KubeletAccessPolicy {} is invalid, and may be meant to except this role or suspend it. Mend or delete that policy.",
                mention(name)
            );
            plan.blockers.push(Blocker { code: BlockerCode::PolicyInvalid, message });
        }
        if plan.learns
            && mode == NarrowingMode::Apply
            && !plan.wishes.is_suspended
            && let Some(role) = self.role.stewardship.as_deref()
        {
            let (status, step) = self.observe(role, plan);
            return (Some(status), step);
        }
        let change = change_in_words(&plan.added);
        let unverified = !plan.learns && !plan.is_verified();
        let caveat = caveat(unverified);
        let (phase, message) = match (plan.blockers.first(), mode) {
            (Some(blocker), _) => return (Some(status(Phase::Refused, &blocker.message)), None),
            (None, NarrowingMode::DryRun) => {
                (Phase::DryRun, format!("With mode Apply, nodes/proxy would be {change}.{caveat}"))
            }
            (None, _) if plan.wishes.is_suspended => {
                (Phase::Suspended, "A policy that selects the role is suspended.".into())
            }
            (None, _) => (Phase::Pending, format!("nodes/proxy is about to be {change}.{caveat}")),
        };
        let role = self.role.stewardship.as_deref().filter(|_| phase == Phase::Pending);
        (
            Some(NarrowingStatus { unverified, ..status(phase, message) }),
            role.map(|it| self.narrow(it, plan)),
        )
    }

    pub(super) fn narrow(&self, role: &Stewardship, plan: &Plan<'_>) -> Step {
        let since = self.now.trunc_subsecs(0);
        let observed =
            role.fitting_record().filter(|record| record.stage == Some(Stage::Observing));
        let holders = HolderHealth::of(self.index, &self.reference.name, self.now);
        let record = Record {
            stage: Some(Stage::Probation),
            removed: plan.removal.removed.clone(),
            added: observed
                .iter()
                .flat_map(|record| &record.added)
                .chain(&plan.added)
                .cloned()
                .collect(),
            details: Details {
                since,
                until: Some((self.now + plan.wishes.probation).trunc_subsecs(0)),
                rounds: observed.map_or(self.rounds(role) + 1, |record| record.details.rounds),
                unverified: !plan.learns && !plan.is_verified(),
                places: plan.removal.places.clone(),
                ailing: holders.ailing(),
                earlier_crashes: holders.earlier_crashes(since),
                former_holders: Some(FormerHolders::of(&holders.subjects)),
                role_uid: role.uid.clone(),
                ..Default::default()
            },
        };
        let rules = [&plan.removal.rest[..], &plan.added].concat();
        self.step(StepKind::Narrow, role.patch(Some(rules), Some(&record)))
    }

    fn after_the_edit(&self, role: &Stewardship, record: &Record, stage: Stage) -> Progress {
        let Details { since, unverified, ref pause, undo_withheld, .. } = record.details;
        let since = Some(since).filter(|since| *since != DateTime::UNIX_EPOCH);
        let done =
            format!("nodes/proxy was {}.{}", change_in_words(&record.added), caveat(unverified));
        let resume =
            format!("Narrowing is paused until the annotation {STAGE} is removed from the role.");
        let (phase, message) = match (stage, pause) {
            (Stage::Probation, _) => {
                let mut progress = self.on_probation(role, record, &done);
                progress.status =
                    progress.status.map(|status| NarrowingStatus { since, unverified, ..status });
                return progress;
            }
            (Stage::Observing | Stage::Narrowed, _) if undo_withheld => (
                Phase::Narrowed,
                format!(
                    "{done} A holder failed during probation, and the operator could not undo that \
                     safely. `kubelet-access restore --dry-run` lists who would gain."
                ),
            ),
            (Stage::Observing | Stage::Narrowed, _) => {
                (Phase::Narrowed, format!("{done} `kubelet-access restore` undoes that."))
            }
            (Stage::Paused, Some(Pause::Failing(what))) => (
                Phase::Restored,
                format!("nodes/proxy was put back, because {}. {resume}", mention(what)),
            ),
            (Stage::Paused, Some(Pause::KeptComingBack)) => (
                Phase::Stopped,
                format!(
                    "nodes/proxy came back after each of {MOST_ROUNDS} narrowings. Change it in the role's source. {resume}"
                ),
            ),
            (Stage::Paused, _) => {
                (Phase::Restored, format!("nodes/proxy was kept or put back on request. {resume}"))
            }
        };
        let status = NarrowingStatus {
            since,
            unverified,
            undo_withheld,
            automatic: matches!(pause, Some(Pause::Failing(_) | Pause::KeptComingBack)),
            ..status(phase, message)
        };
        Progress { status: Some(status), ..Default::default() }
    }
}

/// What dropping `record` makes impossible to give back, unless the role has all of it again.
fn lost_undo(role: &Stewardship, record: &Record) -> Option<String> {
    let is_back = |removed: &Rule| {
        role.rules.iter().any(|rule| rule.names_proxy() && rule.covers_scope_of(removed))
    };
    let lost: Vec<_> =
        record.removed.iter().filter(|it| !is_back(it)).map(|it| json!(it)).collect();
    (!lost.is_empty()).then(|| {
        format!(
            "has changed so much since it was narrowed that its record is dropped. Neither \
             probation nor `kubelet-access restore` can put back {}.",
            list(lost, 3)
        )
    })
}

fn change_in_words(added: &[Rule]) -> String {
    added_resources(added).map_or("removed".into(), |added| format!("replaced with {added}"))
}

fn caveat(is_unverified: bool) -> &'static str {
    if is_unverified {
        " Nothing shows that this is enough: it rests on allowUnverified."
    } else {
        ""
    }
}
