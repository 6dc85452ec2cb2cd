//! How a probation ends: by the clock, or by an undo.

use chrono::{DateTime, Utc};
use kubelet_access_api::{NarrowingStatus, Phase};

use super::{
    gains::Gains,
    health::HolderHealth,
    step::{Progress, Step, StepKind, status},
};
use crate::{
    index::receipts::Proof,
    model::{
        record::{Details, EditableRole, Pause, Record, Stage},
        text::list,
        time::rfc3339,
    },
    verdict::{case::Case, words::count},
};

/// So many new holders are named in a message.
pub(super) const MOST_NAMED: usize = 5;

/// `done` says what the narrowing changed.
pub(super) fn on_probation(
    case: &Case<'_>,
    role: &EditableRole,
    record: &Record,
    done: &str,
) -> Progress {
    let (name, details) = (&case.reference.name, &record.details);
    let until = end_of_probation(case, details);
    let proof = case.index.receipts.proof(name, role);
    let gains = Gains::of(case.index, name);
    let obstacle = if let Some(doubt) = gains.doubt {
        Some(doubt.to_string())
    } else if !gains.new.is_empty() {
        let who = list(&gains.new, MOST_NAMED);
        Some(format!("that would give nodes/proxy to {who}, who did not have it before"))
    } else {
        None
    };
    // Once the source has stopped asking for nodes/proxy, an undo has nothing to give back.
    let can_help = !record.removed().is_empty();
    let failing =
        HolderHealth::of(case.index, name, case.now).failing(details, until).filter(|_| can_help);
    let has_failed = failing.as_ref().filter(|failing| failing.from <= case.now);

    let end = rfc3339(until);
    let outlook = match (&obstacle, has_failed) {
        _ if !can_help => format!("Probation lasts until {end}."),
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
        new_holder_count: count(gains.new.len()),
        new_holders: gains.new,
        ..status(Phase::Probation, format!("{done} {outlook}"))
    };

    let look_again = failing.as_ref().map(|it| it.from).filter(|from| *from > case.now);
    let step = match failing {
        Some(failing) if proof == Proof::Proven && obstacle.is_none() => {
            let patch = role.pause(Pause::Failing(failing.what), case.now);
            Step::new(StepKind::Undo, patch, failing.from)
        }
        _ => {
            let due = look_again.map_or(until, |from| from.max(until));
            end_probation(role, record, status.undo_withheld, due)
        }
    };
    Progress { status: Some(status), step: Some(step), look_again }
}

/// A late feed may bring a denial from the last moments of probation only after its end.
fn end_of_probation(case: &Case<'_>, details: &Details) -> DateTime<Utc> {
    let Some(until) = details.until.filter(|until| *until > details.since) else {
        return details.since;
    };
    let evidence = case.index.evidence.as_ref();
    evidence.and_then(|it| until.checked_add_signed(it.allowed_delay())).unwrap_or(until)
}

fn end_probation(
    role: &EditableRole,
    record: &Record,
    undo_withheld: bool,
    due: DateTime<Utc>,
) -> Step {
    let details = Details {
        until: None,
        already_failing: Vec::new(),
        earlier_crashes: None,
        undo_withheld,
        ..record.details.clone()
    };
    let ended = Record { stage: Some(Stage::Narrowed), details, ..record.clone() };
    Step::new(StepKind::EndProbation, role.patch(None, Some(&ended)), due)
}
