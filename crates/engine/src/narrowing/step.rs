//! One write to a role, and the write that narrows it.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use kubelet_access_api::{NarrowingStatus, Observation, Phase};
use serde_json::Value;

use super::health::HolderHealth;
use crate::{
    model::{
        former_holders::FormerHolders,
        record::{Details, EditableRole, Record, Stage},
        rule::Rule,
    },
    remedy::plan::Plan,
    verdict::case::Case,
};

/// After so many narrowings that were each reverted within [`ROUND_MEMORY`], the operator gives up.
pub const MOST_ROUNDS: u32 = 3;
/// How long a narrowing counts toward [`MOST_ROUNDS`].
pub const ROUND_MEMORY: TimeDelta = TimeDelta::days(1);

/// A write to a role.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// What the write does to the role.
    pub kind: StepKind,
    /// Not before this time.
    pub due: DateTime<Utc>,
    /// A merge patch that applies only to the version that was evaluated. It is `null` for
    /// [`StepKind::ReleaseRules`], which needs the whole role.
    pub patch: Value,
    /// What the user loses by this step, and must be told.
    pub warning: Option<String>,
    /// Flux or Argo CD would undo it, unless narrowing at admission is in force.
    pub relies_on_admission: bool,
    /// It takes exec from a subject that was bound while the role was narrowed, so no count of rounds
    /// stops it.
    pub evicts_new_holders: bool,
    /// For the role's receipt to remember.
    pub(super) observation: Option<Observation>,
}

/// Where a narrowing stands, and what comes next.
#[derive(Default)]
pub(crate) struct Progress {
    pub status: Option<NarrowingStatus>,
    pub step: Option<Step>,
    /// When time alone will change either, apart from the step coming due.
    pub look_again: Option<DateTime<Utc>>,
}

/// What a [`Step`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum StepKind {
    /// Adds what the holders were seen to need, and keeps `nodes/proxy`.
    Observe,
    /// Replaces `nodes/proxy` with the grant, writes the record, and starts probation.
    Narrow,
    /// Gives up ownership of the rules in `managedFields`, so that server-side apply keeps working.
    ReleaseRules,
    /// Marks the record as `Narrowed`, after which the operator no longer undoes the narrowing.
    EndProbation,
    /// Restores the role and pauses narrowing, because a holder failed during probation.
    Undo,
    /// Discards a record that no longer matches the role. It leaves the rules as they are.
    DropRecord,
    /// Marks the role so that narrowing at admission lets its updates through.
    Lift,
    /// Removes that mark.
    EndLift,
}

impl Step {
    pub(super) fn change(
        kind: StepKind,
        role: &EditableRole,
        rules: Vec<Rule>,
        record: &Record,
        now: DateTime<Utc>,
    ) -> Self {
        let relies_on_admission = role.managers.git_ops.is_some();
        Self { relies_on_admission, ..Self::new(kind, role.patch(Some(rules), Some(record)), now) }
    }

    pub(super) fn new(kind: StepKind, patch: Value, due: DateTime<Utc>) -> Self {
        Self {
            kind,
            due,
            patch,
            warning: None,
            relies_on_admission: false,
            evicts_new_holders: false,
            observation: None,
        }
    }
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

/// How often in a row the role has been narrowed lately.
pub(super) fn rounds(role: &EditableRole, now: DateTime<Utc>) -> u32 {
    let details = role.record.as_ref().map(|record| &record.details);
    details.filter(|it| now - it.since < ROUND_MEMORY).map_or(0, |it| it.rounds)
}

pub(super) fn narrow(case: &Case<'_>, role: &EditableRole, plan: &Plan<'_>) -> Step {
    let since = case.now.trunc_subsecs(0);
    let observed = role.fitting_record().filter(|record| record.stage == Some(Stage::Observing));
    let holders = HolderHealth::of(case.index, &case.reference.name, case.now);
    let record = Record {
        stage: Some(Stage::Probation),
        removed: plan.removal.removed.clone(),
        added: observed
            .iter()
            .flat_map(|record| record.added())
            .chain(&plan.added)
            .cloned()
            .collect(),
        details: Details {
            since,
            until: Some((case.now + plan.settings.probation).trunc_subsecs(0)),
            rounds: observed.map_or(rounds(role, case.now) + 1, |record| record.details.rounds),
            unverified: plan.rests_on_a_guess(),
            places: plan.removal.places.clone(),
            already_failing: holders.already_failing(),
            earlier_crashes: holders.earlier_crashes(since),
            former_holders: Some(FormerHolders::of(
                &case.index.rightful_holders(&case.reference.name),
            )),
            role_uid: role.uid.clone(),
            ..Default::default()
        },
        ..Default::default()
    };
    let rules = [&plan.removal.rest[..], &plan.added].concat();
    let evicts_new_holders = !plan.new_holders.is_empty();
    Step { evicts_new_holders, ..Step::change(StepKind::Narrow, role, rules, &record, case.now) }
}
