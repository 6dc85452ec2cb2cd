//! Which changes to a report are news, and how to word them.

use kubelet_access_api::{Compliance, Phase, RoleRef, Subresource};
use kubelet_access_engine::{
    Assessor, Evaluation, Roster, Violators,
    text::{list, mention},
};

use crate::{
    client::events::Notice,
    telemetry::labels::Reason,
    watch::announced::{Caution, Milestone, MissingGrants, missing_grants},
};

impl Notice {
    pub(crate) fn on_narrowing(known: Option<&Milestone>, evaluation: &Evaluation) -> Option<Self> {
        let reached = Milestone::of(&evaluation.status).filter(|it| Some(it) != known)?;
        let narrowing = evaluation.status.narrowing.as_ref()?;
        let (reason, headline) = match reached.phase {
            Phase::Refused => (Reason::NarrowingRefused, "is not narrowed"),
            Phase::Observing => (Reason::ObservationStarted, "is being observed"),
            Phase::Probation if !narrowing.unproven => (Reason::RoleNarrowed, "is narrowed"),
            Phase::Narrowed if known?.phase != Phase::Probation => return None,
            Phase::Narrowed if narrowing.undo_withheld => {
                (Reason::ProbationEnded, "has left probation")
            }
            Phase::Narrowed => (Reason::ProbationEnded, "has passed probation"),
            Phase::Restored => (Reason::RoleRestored, "is restored"),
            Phase::Stopped => (Reason::NarrowingStopped, "is no longer narrowed"),
            _ => return None,
        };
        let note = format!("{} {headline}: {}", mention(&evaluation.role), narrowing.message);
        let notice = Self::new(reason, note, reached.occasion());
        let is_warning = notice.is_warning || narrowing.automatic || narrowing.undo_withheld;
        Some(Self { is_warning, ..notice })
    }

    pub(crate) fn on_caution(known: Option<Caution>, evaluation: &Evaluation) -> Option<Self> {
        let caution = Caution::of(&evaluation.status).filter(|it| Some(*it) != known)?;
        let narrowing = evaluation.status.narrowing.as_ref()?;
        let headline = match caution.reason {
            Reason::UndoWithheld => "is not restored",
            Reason::BoundWhileNarrowed => "has been bound while it is narrowed",
            _ => "has a record that the operator may not have written",
        };
        let note = format!("{} {headline}: {}", mention(&evaluation.role), narrowing.message);
        Some(Self::new(caution.reason, note, format!("{:x}", caution.occasion)))
    }

    pub(crate) fn on_missing_grants(
        known: &MissingGrants,
        evaluation: &Evaluation,
    ) -> Option<Self> {
        let mut new = missing_grants(&evaluation.status).filter(|message| !known.contains(message));
        let first = new.next()?;
        let more = Some(new.count())
            .filter(|more| *more > 0)
            .map(|more| format!(" Its report has {more} more."));
        let note = format!(
            "A holder of {} lacks a grant: {first}{}",
            mention(&evaluation.role),
            more.unwrap_or_default()
        );
        Some(Self::new(Reason::MissingGrant, note, format!("{:x}", MissingGrants::digest(first))))
    }

    /// What to say when the `known` violators of a role become those of `evaluation`.
    pub(crate) fn on_violators(
        role: &RoleRef,
        known: &Violators,
        evaluation: Option<&Evaluation>,
        assessor: &Assessor<'_>,
    ) -> Option<Self> {
        let (reference, role) = (role, mention(role));
        let status = evaluation.map(|evaluation| &evaluation.status);
        let Some(status) = status.filter(|status| status.compliance == Compliance::Violation)
        else {
            let note = match status {
                Some(status) => {
                    format!("{role} no longer violates policy: it is {}.", status.compliance)
                }
                None => format!("{role} is gone, or no longer grants kubelet access."),
            };
            let reason = Reason::ViolationResolved;
            return (!known.is_empty()).then(|| Self::new(reason, note, ""));
        };
        let growth = known.growth(&evaluation?.violators);
        let gives = |roster: Roster, verb: &str| {
            let advice = roster.advice.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
            format!("{role} {verb} {} {}.{advice}", roster.names, what(&roster, status.can_exec))
        };
        let all = || assessor.roster(reference, |_| true);
        let note = if known.is_empty() {
            gives(all(), "gives")
        } else if growth.has_newcomers() {
            gives(assessor.roster(reference, |it| growth.is_newcomer(it)), "now also gives")
        } else if !growth.subresources.is_empty() {
            gives(all(), "has widened, and now gives")
        } else if growth.unidentified {
            let count = status.violator_count;
            format!("The {count} violators of {role} changed while no operator was running.")
        } else {
            return None;
        };
        Some(Self::new(Reason::ViolationFound, note, &status.violator_digest))
    }
}

fn what(roster: &Roster, can_exec: bool) -> String {
    let names = roster.violates.iter().map(|subresource| match subresource {
        Subresource::Proxy if can_exec => "exec through nodes/proxy".into(),
        other => format!("nodes/{other}"),
    });
    list(names, usize::MAX)
}
