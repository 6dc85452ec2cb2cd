//! Decides when to narrow a role, and when to undo that.
//!
//! The engine says which step is next, [`Facts`] what must be read before it, and [`decide`] whether to
//! take it now.

mod facts;
#[cfg(test)]
mod model;
mod timing;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kubelet_access_api::{
    BlockerCode, KubeletAccessPolicySpec, NarrowingMode, Phase, RoleRef, Route,
};
use kubelet_access_engine::{
    Assessment, Assessor, Detail, Index, Step, StepKind, condition, text::mention,
};
use tokio::time::Instant;

use self::{
    facts::{CONFIGURATION_AGE, Facts, Read, not_enabled},
    timing::{Decision, Memory, RECHECK, Restraint, Situation, decide, may_go_unreported},
};
use super::now::Now;
use crate::{
    client::failure::Failure,
    write::narrowing::{
        edits::{Edit, Effect, RoleWritten},
        questions::{Answer, Question},
    },
};

pub(crate) struct Narrower {
    memory: Memory,
    facts: Facts,
}

/// The circumstances of one look at a role.
#[derive(Clone, Copy)]
pub(crate) struct Occasion {
    /// When the look began. It may have waited for answers since.
    pub began: Instant,
    pub now: Now,
    /// Whether the pods of some new holder have yet to come.
    pub awaits_pods: bool,
}

/// An assessment, with its step held back unless it is to be taken now.
#[derive(Default)]
pub(crate) struct Prepared {
    pub assessment: Assessment,
    pub look_again: Option<Instant>,
    /// A read that failed. The report can be written all the same.
    pub failure: Option<Failure>,
}

impl Prepared {
    fn look_again_by(&mut self, due: Instant) {
        self.look_again = self.look_again.into_iter().chain([due]).min();
    }
}

/// Reading them may make `allowUnverified` needless, so it is the cure to try first.
fn point_to_config_maps(assessment: &mut Assessment) {
    let advice = assessment.evaluation.iter_mut().flat_map(|it| &mut it.status.recommendation);
    for blocker in advice.flat_map(|it| &mut it.blockers) {
        if blocker.code == BlockerCode::Unverified {
            blocker.message += " But first try the chart's narrowing.enabled, without which the \
                operator cannot read ConfigMaps.";
        }
    }
}

fn nonce() -> Result<String, Failure> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Failure::new("get random bytes", error))?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}

impl Narrower {
    pub(crate) fn new(per_minute: usize) -> Self {
        Self { memory: Memory::new(per_minute), facts: Facts::default() }
    }

    /// Takes in the answer to a question that was `asked` at that time.
    pub(crate) fn learn(&mut self, index: &mut Index, answer: Answer, asked: Instant) {
        self.facts.learn(index, answer, asked);
    }

    /// A question that is due although no work needs it.
    pub(crate) fn routine_question(&self, now: Instant) -> Option<Question> {
        self.facts.is_restraint_due(now).then_some(Question::Restraint)
    }

    pub(crate) fn has_receipts(&self) -> bool {
        self.facts.has_receipts()
    }

    pub(crate) fn forget_unused(&mut self, index: &mut Index, now: Instant) {
        self.facts.forget_unused_configuration(index, now);
    }

    /// Whether the operator may edit roles, if the policy asks it to. The error is a question that must
    /// be answered first.
    pub(crate) fn condition(
        &self,
        policy: &KubeletAccessPolicySpec,
        narrows_at_admission: bool,
        began: Instant,
        now: Now,
    ) -> Result<Read<Option<Condition>>, Question> {
        let narrows =
            policy.narrowing.as_ref().is_some_and(|it| it.mode == Some(NarrowingMode::Apply));
        // It takes a mark on the role for either to count at admission.
        let lifts = narrows_at_admission && (policy.suspend || !policy.exceptions.is_empty());
        if !narrows && !lifts {
            return Ok(Ok(None));
        }
        let kind = "Narrowing";
        Ok(self.facts.restraint(began)?.map(|has_restraint| {
            Some(match self.facts.blocker(has_restraint, false) {
                Some(blocker) => condition(kind, false, blocker.code, blocker.message, now.time),
                None => condition(kind, true, "Enabled", "The operator may edit roles", now.time),
            })
        }))
    }

    /// Assesses a role, and decides on its step. The error is a question that must be answered first.
    pub(crate) fn prepare(
        &mut self,
        assessor: &mut Assessor<'_>,
        role: &RoleRef,
        Occasion { began, now, awaits_pods }: Occasion,
    ) -> Result<Prepared, Question> {
        let receipts = self.facts.receipts(began)?;
        // Right before a change, nothing will do that was read for an earlier look.
        let is_ripe = self.memory.ripe_at(&role.name, now.instant) <= now.instant;
        let at_most = |age| if is_ripe { Duration::ZERO } else { age };
        let assessment = assessor.assess(role, Detail::Stored);
        // That may be the operator itself, whom its restraint stops.
        let reachers = assessment.evaluation.iter().flat_map(|it| &it.status.reached_by);
        if reachers.flat_map(|it| &it.chain).any(|link| link.route == Route::GrantRole) {
            _ = self.facts.restraint(began)?;
        }
        let mut prepared = Prepared { assessment, ..Default::default() };
        let Assessment { config_maps, resource_kinds, .. } = &prepared.assessment;
        if !config_maps.is_empty() || !resource_kinds.is_empty() {
            self.check_configuration(&mut prepared, began, now, at_most(CONFIGURATION_AGE))?;
        }
        if let Some(time) = prepared.assessment.look_again {
            prepared.look_again_by(now.instant_of(time));
        }
        // A Role may bear a ClusterRole's name, and never has a step.
        if role.namespace.is_some() {
            return Ok(prepared);
        }
        self.note_holders(&role.name, &prepared.assessment, now.instant);
        let Some(step) = prepared.assessment.step.take() else {
            self.memory.note_readiness(&role.name, false, now.instant);
            return Ok(prepared);
        };

        let restraint = match prepared.failure.take() {
            Some(failure) => Err(failure),
            None => self.restraint(&role.name, &step, began, at_most(RECHECK))?,
        };
        let situation = Situation {
            role: &role.name,
            kind: step.kind,
            due: now.instant_of(step.due),
            evicts_new_holders: step.evicts_new_holders,
            restraint: restraint.clone().unwrap_or(Restraint::Unknown),
            has_receipts: receipts.is_ok(),
            awaits_pods,
        };
        prepared.failure = restraint.err().or(receipts.err());
        let decision = decide(&self.memory, &situation, now.instant);
        let is_ready = matches!(decision, Decision::Take | Decision::Settle(_));
        self.memory.note_readiness(&role.name, is_ready && step.kind.is_a_change(), now.instant);
        match decision {
            Decision::Take => prepared.assessment.step = Some(step),
            Decision::Settle(due) | Decision::Wait(due) => prepared.look_again_by(due),
            Decision::Refuse(blocker) => {
                if let Some(evaluation) = &mut prepared.assessment.evaluation {
                    evaluation.refuse(blocker);
                }
                prepared.look_again_by(now.instant + RECHECK);
            }
        }
        Ok(prepared)
    }

    /// What to write to a role and its receipts, given the `step` that [`Self::prepare`] has just let
    /// through. The outcome must go to [`Self::note_written`].
    pub(crate) fn edit(
        &mut self,
        index: &Index,
        role: &RoleRef,
        step: Option<Step>,
        is_reported: bool,
    ) -> Result<Option<Edit>, Failure> {
        if role.namespace.is_some() {
            return Ok(None);
        }
        let mut step = step.filter(|step| is_reported || may_go_unreported(step.kind));
        let mut receipt = None;
        if let Some(step) = &mut step {
            receipt = index.sign(&role.name, step, &nonce()?);
            self.memory.changes_under_way += usize::from(step.kind.is_a_change());
        }
        let outdated = index.outdated_receipts(&role.name);
        Ok((step.is_some() || !outdated.is_empty()).then_some(Edit { step, receipt, outdated }))
    }

    /// Returns whether to look at the role again soon, even if the watch shows nothing.
    pub(crate) fn note_written(
        &mut self,
        index: &mut Index,
        RoleWritten { role, step, receipts, amendment }: RoleWritten,
        now: Instant,
    ) -> Result<bool, Failure> {
        let name = &role.name;
        let is_strangers = !index.has_receipt_for(name);
        receipts.into_iter().for_each(|receipt| index.update_receipt(receipt));
        let Some((kind, result)) = step else { return amendment.map(|()| false) };
        self.memory.changes_under_way -= usize::from(kind.is_a_change());
        match result {
            Ok(Effect::Written) if kind.is_a_change() => self.memory.note_change(name, kind, now),
            Ok(Effect::NewHolder) => self.memory.note_new_holder(name),
            Ok(Effect::Written | Effect::Outdated) => {}
            // Anyone can write a record that the restraint will not let the operator tidy up.
            Err(failure) if is_strangers && !kind.is_a_change() && failure.is_refusal() => {
                tracing::warn!(role = mention(name), "{failure}");
                return amendment.map(|()| false);
            }
            Err(failure) => return Err(failure),
        }
        amendment.map(|()| true)
    }

    fn check_configuration(
        &self,
        prepared: &mut Prepared,
        began: Instant,
        now: Now,
        max_age: Duration,
    ) -> Result<(), Question> {
        // The right to read it comes with narrowing.
        let read = match self.facts.restraint(began)? {
            Ok(true) => self.facts.configuration(&prepared.assessment, began, max_age)?,
            Ok(false) if prepared.assessment.config_maps.is_empty() => return Ok(()),
            Ok(false) => {
                point_to_config_maps(&mut prepared.assessment);
                Ok(())
            }
            Err(failure) => Err(failure),
        };
        prepared.look_again_by(now.instant + CONFIGURATION_AGE);
        prepared.failure = read.err();
        Ok(())
    }

    /// `max_age` is that of the rehearsal.
    fn restraint(
        &self,
        role: &str,
        &Step { kind, relies_on_admission, .. }: &Step,
        began: Instant,
        max_age: Duration,
    ) -> Result<Read<Restraint>, Question> {
        if kind == StepKind::Undo {
            return Ok(Ok(Restraint::Unknown));
        }
        let blocker = match self.facts.restraint(began)? {
            Ok(true) if kind.is_a_change() => self
                .facts
                .rehearsal(role, began, max_age)?
                .map(|()| self.facts.blocker(true, relies_on_admission)),
            installed => installed.map(|is_installed| (!is_installed).then(not_enabled)),
        };
        Ok(blocker.map(|blocker| blocker.map_or(Restraint::InForce, Restraint::Lacking)))
    }

    fn note_holders(&mut self, role: &str, assessment: &Assessment, now: Instant) {
        let narrowing = assessment.evaluation.as_ref().and_then(|it| it.status.narrowing.as_ref());
        match narrowing.filter(|narrowing| narrowing.phase == Phase::Probation) {
            Some(probation) if probation.new_holder_count > 0 => self.memory.note_new_holder(role),
            Some(_) => self.memory.note_no_new_holder(role, fastrand::f64(), now),
            None => self.memory.note_no_probation(role),
        }
    }
}
