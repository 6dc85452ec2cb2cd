//! How a probation ends: by the clock, or by an undo.

use chrono::{DateTime, Utc};
use kubelet_access_api::{NarrowingStatus, Phase};

use super::{
    Step, StepKind, Stewardship,
    health::HolderHealth,
    progress::{Progress, status},
    receipt::Proof,
    record::{Details, Pause, Record, Stage},
};
use crate::{evaluate::Case, text::list, time::rfc3339};

/// So many new holders are named in a message.
const MOST_NAMED: usize = 5;

impl Case<'_> {
    /// `done` says what the narrowing changed.
    pub(super) fn on_probation(&self, role: &Stewardship, record: &Record, done: &str) -> Progress {
        let (name, details) = (&self.reference.name, &record.details);
        let until = details.until.unwrap_or(details.since);
        let proof = self.index.receipts.proof(name, role);
        let gains = self.index.gains(name);
        let obstacle = if proof.is_lacking() {
            Some("the operator has no receipt for its record, which may be forged".into())
        } else if let Some(doubt) = gains.doubt {
            Some(doubt.into())
        } else if !gains.new.is_empty() {
            let who = list(&gains.new, MOST_NAMED);
            Some(format!("that would give nodes/proxy to {who}, who did not have it before"))
        } else {
            None
        };
        let failing = HolderHealth::of(self.index, name, self.now).failing(details, until);
        let has_failed = failing.as_ref().filter(|failing| failing.from <= self.now);

        let end = rfc3339(until);
        let outlook = match (&obstacle, has_failed) {
            (None, _) => format!("Until {end}, a holder that starts failing undoes that."),
            (Some(obstacle), None) => format!(
                "Probation lasts until {end}, but a failing holder would not undo it: {obstacle}."
            ),
            (Some(obstacle), Some(failing)) => format!(
                "Now {}, but the narrowing is not undone: {obstacle}. \
                 `kubelet-access restore --dry-run` lists who would gain.",
                failing.what
            ),
        };
        let status = NarrowingStatus {
            next_step_at: Some(until),
            unproven: proof.is_lacking(),
            undo_withheld: obstacle.is_some() && has_failed.is_some(),
            new_holder_count: crate::evaluate::count(gains.new.len()),
            new_holders: gains.new,
            ..status(Phase::Probation, format!("{done} {outlook}"))
        };

        let look_again = failing.as_ref().map(|it| it.from).filter(|from| *from > self.now);
        let step = match failing {
            Some(failing) if proof == Proof::Proven && obstacle.is_none() => {
                let patch = role.pause(Pause::Failing(failing.what), self.now);
                Step { due: failing.from, ..self.step(StepKind::Undo, patch) }
            }
            _ => {
                let due = look_again.map_or(until, |from| from.max(until));
                self.end_probation(role, record, status.undo_withheld, due)
            }
        };
        Progress { status: Some(status), step: Some(step), look_again }
    }

    fn end_probation(
        &self,
        role: &Stewardship,
        record: &Record,
        undo_withheld: bool,
        due: DateTime<Utc>,
    ) -> Step {
        let details = Details {
            until: None,
            ailing: Vec::new(),
            earlier_crashes: None,
            undo_withheld,
            ..record.details.clone()
        };
        let ended = Record { stage: Some(Stage::Narrowed), details, ..record.clone() };
        Step { due, ..self.step(StepKind::EndProbation, role.patch(None, Some(&ended))) }
    }
}
