//! Which changes to a report are news, and how to word them.

use chrono::{DateTime, Utc};
use kubelet_access_api::{
    BlockerCode, Compliance, Holder, KubeletAccessReportStatus, NarrowingStatus, Phase, RoleRef,
    Subresource,
};
use kubelet_access_engine::{
    Evaluation, Violators, digest,
    text::{list, mention},
};
use strum::VariantArray;

use crate::events::{Notice, Reason};

/// What Events have told about a role.
#[derive(Clone, Debug, Default)]
pub(crate) struct Announced {
    pub violators: Violators,
    pub narrowing: Option<Milestone>,
    pub caution: Option<Caution>,
}

/// Why a narrowing that is in probation cannot count on an undo.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Caution {
    reason: Reason,
    /// A digest of the narrowing's time and new holders, so that each new holder is named.
    occasion: u64,
}

impl Caution {
    pub(crate) fn of(status: &KubeletAccessReportStatus) -> Option<Self> {
        let narrowing = status.narrowing.as_ref().filter(|it| it.phase == Phase::Probation)?;
        let reason = match narrowing {
            NarrowingStatus { undo_withheld: true, .. } => Reason::UndoWithheld,
            NarrowingStatus { unproven: true, .. } => Reason::RecordUnproven,
            _ => return None,
        };
        // A stored report has only the first few, and shortens long names.
        let first = narrowing.new_holders.iter().take(5).map(mention);
        let since = narrowing.since.map(|since| since.to_rfc3339());
        let count = narrowing.new_holder_count.to_string();
        Some(Self { reason, occasion: digest(first.chain(since).chain([count])) })
    }
}

/// As much of a narrowing's state as makes a transition.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Milestone {
    phase: Phase,
    since: Option<DateTime<Utc>>,
    obstacle: Option<BlockerCode>,
}

impl Milestone {
    pub(crate) fn of(status: &KubeletAccessReportStatus) -> Option<Self> {
        let narrowing = status.narrowing.as_ref()?;
        let blocker = status.recommendation.as_ref().and_then(|it| it.blockers.first());
        let obstacle = blocker.filter(|_| narrowing.phase == Phase::Refused).map(|it| it.code);
        Some(Self { phase: narrowing.phase, since: narrowing.since, obstacle })
    }
}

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
        let notice = Self::new(reason, note, format!("{reached:?}"));
        let is_warning = notice.is_warning || narrowing.automatic || narrowing.undo_withheld;
        Some(Self { is_warning, ..notice })
    }

    pub(crate) fn on_caution(known: Option<Caution>, evaluation: &Evaluation) -> Option<Self> {
        let caution = Caution::of(&evaluation.status).filter(|it| Some(*it) != known)?;
        let narrowing = evaluation.status.narrowing.as_ref()?;
        let headline = match caution.reason {
            Reason::UndoWithheld => "is not restored",
            _ => "has a record that the operator may not have written",
        };
        let note = format!("{} {headline}: {}", mention(&evaluation.role), narrowing.message);
        Some(Self::new(caution.reason, note, format!("{:x}", caution.occasion)))
    }

    /// What to say when the `known` violators of a role become those of `evaluation`.
    pub(crate) fn on_violators(
        role: &RoleRef,
        known: &Violators,
        evaluation: Option<&Evaluation>,
    ) -> Option<Self> {
        let role = mention(role);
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
        let arrivals = known.arrivals(&status.subjects);
        let all: Vec<_> = status.subjects.iter().filter(|it| !it.violates.is_empty()).collect();
        let gives = |holders: &[&Holder], verb: &str| {
            format!("{role} {verb} {} {}.", who(holders), what(holders, status.can_exec))
        };
        let note = if known.is_empty() {
            gives(&all, "gives")
        } else if !arrivals.holders.is_empty() {
            gives(&arrivals.holders, "now also gives")
        } else if !arrivals.subresources.is_empty() {
            gives(&all, "has widened, and now gives")
        } else if arrivals.unidentified {
            format!("The {} violators of {role} changed while no operator was running.", all.len())
        } else {
            return None;
        };
        Some(Self::new(Reason::ViolationFound, note, &status.violator_digest))
    }
}

fn who(holders: &[&Holder]) -> String {
    match holders {
        [only] => {
            let bindings = list(only.bindings.iter().map(|binding| &binding.name), 1);
            format!("{} (ClusterRoleBinding {bindings})", mention(only.subject()))
        }
        many => list(many.iter().map(|holder| holder.subject()), 10),
    }
}

fn what(holders: &[&Holder], can_exec: bool) -> String {
    let held = |it: &&Subresource| holders.iter().any(|holder| holder.violates.contains(it));
    let names = Subresource::VARIANTS.iter().filter(held).map(|subresource| match subresource {
        Subresource::Proxy if can_exec => "exec through nodes/proxy".into(),
        other => format!("nodes/{other}"),
    });
    list(names, usize::MAX)
}
