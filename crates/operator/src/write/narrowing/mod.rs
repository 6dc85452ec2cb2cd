//! Narrows roles and undoes that: reads what a step depends on, decides, and writes.
//!
//! The engine says which step is next, [`decide`] whether to take it now, and [`Requests`] is the
//! only way to the cluster. The time is an argument throughout.

mod config_maps;
mod decide;
#[cfg(test)]
mod model;
pub(crate) mod requests;
mod restraint;
pub(crate) mod write;

use std::time::Duration;

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kubelet_access_api::{BlockerCode, KubeletAccessPolicySpec, NarrowingMode, Phase, RoleRef};
use kubelet_access_engine::{Assessment, Index, StepKind, condition};
use tokio::time::Instant;

use self::{
    config_maps::ConfigMaps,
    decide::{Decision, Memory, RECHECK, Restraint, Situation, decide},
    requests::Requests,
    restraint::{RestraintCheck, not_enabled},
};
use crate::client::failure::Failure;

/// One moment by both clocks. Records hold the time of day, and waits must survive its being set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub time: DateTime<Utc>,
    pub instant: Instant,
}

impl Now {
    pub(crate) fn read() -> Self {
        Self { time: Utc::now(), instant: Instant::now() }
    }

    /// A time that has passed is now.
    fn instant_of(self, time: DateTime<Utc>) -> Instant {
        self.instant + (time - self.time).to_std().unwrap_or_default()
    }
}

pub(crate) struct Narrower {
    memory: Memory,
    restraint: RestraintCheck,
    config_maps: ConfigMaps,
    receipts: Receipts,
}

/// Only the leader writes receipts, so it reads them once.
enum Receipts {
    Unread,
    Unreadable(Failure, Instant),
    InIndex,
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

impl Narrower {
    pub(crate) fn new(per_minute: usize) -> Self {
        Self {
            memory: Memory::new(per_minute),
            restraint: RestraintCheck::default(),
            config_maps: ConfigMaps::default(),
            receipts: Receipts::Unread,
        }
    }

    /// Whether the operator may edit roles, if the policy asks it to.
    pub(crate) async fn condition(
        &mut self,
        api: &impl Requests,
        policy: &KubeletAccessPolicySpec,
        now: Now,
    ) -> Result<Option<Condition>, Failure> {
        if policy.narrowing.as_ref().is_none_or(|it| it.mode != Some(NarrowingMode::Apply)) {
            return Ok(None);
        }
        let kind = "Narrowing";
        Ok(Some(match self.restraint.blocker(api, now.instant).await? {
            Some(blocker) => condition(kind, false, blocker.code, blocker.message, now.time),
            None => condition(kind, true, "Enabled", "The operator may edit roles", now.time),
        }))
    }

    /// `awaits_pods` says whether the pods of some new holder have yet to come.
    pub(crate) async fn prepare(
        &mut self,
        api: &impl Requests,
        index: &mut Index,
        role: &RoleRef,
        awaits_pods: bool,
        now: Now,
    ) -> Prepared {
        let receipts = self.read_receipts(api, index, now.instant).await;
        let is_ripe = self.memory.ripe_at(&role.name, now.instant) <= now.instant;
        let mut prepared =
            Prepared { assessment: index.assess(role, now.time), ..Default::default() };
        if !prepared.assessment.config_maps.is_empty() {
            prepared.look_again_by(now.instant + config_maps::MAX_AGE);
            let assessment = &mut prepared.assessment;
            prepared.failure =
                self.assess_configured(api, index, role, assessment, is_ripe, now).await.err();
        }
        if let Some(time) = prepared.assessment.look_again {
            prepared.look_again_by(now.instant_of(time));
        }
        // A Role may bear a ClusterRole's name, and never has a step.
        if role.namespace.is_some() {
            return prepared;
        }
        self.note_holders(&role.name, &prepared.assessment, now.instant);
        let Some(step) = prepared.assessment.step.take() else {
            self.memory.note_readiness(&role.name, false, now.instant);
            return prepared;
        };

        let restraint = match prepared.failure.take() {
            Some(failure) => Err(failure),
            None => self.read_restraint(api, &role.name, step.kind, is_ripe, now.instant).await,
        };
        let situation = Situation {
            role: &role.name,
            kind: step.kind,
            due: now.instant_of(step.due),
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
        prepared
    }

    async fn read_receipts(
        &mut self,
        api: &impl Requests,
        index: &mut Index,
        now: Instant,
    ) -> Result<(), Failure> {
        match &self.receipts {
            Receipts::InIndex => return Ok(()),
            Receipts::Unreadable(failure, at) if now - *at < RECHECK => return Err(failure.clone()),
            Receipts::Unread | Receipts::Unreadable(..) => {}
        }
        let receipts = api.receipts().await;
        self.receipts = match &receipts {
            Ok(_) => Receipts::InIndex,
            Err(failure) => Receipts::Unreadable(failure.clone(), now),
        };
        receipts.map(|receipts| index.set_receipts(receipts))
    }

    /// Reads the ConfigMaps that `assessment` depends on, and makes it again if they are new.
    async fn assess_configured(
        &mut self,
        api: &impl Requests,
        index: &mut Index,
        role: &RoleRef,
        assessment: &mut Assessment,
        is_ripe: bool,
        now: Now,
    ) -> Result<(), Failure> {
        // The right to read them comes with narrowing.
        let may_read = self.restraint.is_installed(api, now.instant).await?;
        let mut has_changed = self.config_maps.forget_unused(index, now.instant);
        if may_read {
            let max_age = if is_ripe { Duration::ZERO } else { config_maps::MAX_AGE };
            let wanted = &assessment.config_maps;
            has_changed |=
                self.config_maps.refresh(api, index, wanted, max_age, now.instant).await?;
        }
        if has_changed {
            *assessment = index.assess(role, now.time);
        }
        if !may_read {
            point_to_config_maps(assessment);
        }
        Ok(())
    }

    async fn read_restraint(
        &mut self,
        api: &impl Requests,
        role: &str,
        kind: StepKind,
        is_ripe: bool,
        now: Instant,
    ) -> Result<Restraint, Failure> {
        let blocker = match kind {
            StepKind::Undo => return Ok(Restraint::Unknown),
            _ if kind.is_a_change() => {
                self.restraint.rehearse(api, role, is_ripe, now).await?;
                self.restraint.blocker(api, now).await?
            }
            _ => (!self.restraint.is_installed(api, now).await?).then(not_enabled),
        };
        Ok(blocker.map_or(Restraint::InForce, Restraint::Lacking))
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
