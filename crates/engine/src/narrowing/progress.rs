//! Where a narrowing stands, and the write that takes it further.
//!
//! All state is on the role, so whoever reads the role next carries on from any crash.

use chrono::DateTime;
use kubelet_access_api::{Blocker, BlockerCode, NarrowingMode, NarrowingStatus, Phase};
use serde_json::{Value, json};

use super::{
    aftermath::NarrowedRole,
    gains::Gains,
    lift::lift,
    observation::{next_look, observe},
    probation::{MOST_NAMED, on_probation},
    step::{MOST_ROUNDS, Progress, Step, StepKind, narrow, rounds, status},
};
use crate::{
    index::receipts::Proof,
    model::{
        record::{Details, EditableRole, Pause, Record, STAGE, Stage},
        rule::Rule,
        text::{list, mention},
        time::duration,
    },
    remedy::{
        plan::{Plan, added_resources, proxy_sources},
        settings::is_narrowed_under,
    },
    verdict::{case::Case, words::count},
};

/// May add a blocker to `plan` that only matters once a policy asks for narrowing.
pub(crate) fn progress(case: &Case<'_>, plan: &mut Plan<'_>) -> Progress {
    let role = case.role.editable.as_deref();
    let mut progress = match role.and_then(|it| Some((it, it.fitting_record()?, it.stage()?))) {
        Some((role, record, stage)) if stage != Stage::Observing => {
            after_the_edit(case, role, record, stage)
        }
        _ => {
            let (status, step) = before_the_edit(case, plan);
            let observing = status.as_ref().filter(|it| it.phase == Phase::Observing);
            let look_again = observing.and_then(|status| next_look(case, status));
            Progress { status, step, look_again }
        }
    };
    if let Some((status, role)) = progress.status.as_mut().zip(role) {
        add_outlook(case, role, status);
    }
    progress.step.take_if(|_| plan.settings.is_suspended);
    // Housekeeping may fail again and again, and must not keep a probation from its end.
    let probation_ends = (progress.step.as_ref())
        .filter(|step| matches!(step.kind, StepKind::Undo | StepKind::EndProbation))
        .map(|step| step.due);
    if probation_ends.is_none_or(|due| due > case.now)
        && let Some(chore) = role.and_then(|role| housekeeping(case, role, plan))
    {
        progress.step = Some(chore);
        progress.look_again = progress.look_again.into_iter().chain(probation_ends).min();
    }
    progress
}

/// Says what the next deployment of a narrowed role's source would do.
fn add_outlook(case: &Case<'_>, role: &EditableRole, status: &mut NarrowingStatus) {
    let narrowed = NarrowedRole::of(case.index, &case.reference.name);
    if let Some(source) = narrowed.filter(|it| it.source_asks_for_proxy) {
        let new_holders = case.new_holders();
        if !new_holders.is_empty() && !source.is_unproven {
            // It comes first, because an Event's note is cut short.
            status.message = format!(
                "Unbind {}, who did not have nodes/proxy and would get it from the role's source. {}",
                list(&new_holders, MOST_NAMED),
                status.message
            );
            status.new_holder_count = count(new_holders.len());
            status.new_holders = new_holders.into_iter().cloned().collect();
        }
        status.message +=
            &format!(" {} `kubelet-access plan` has the change to make there.", source.outlook());
        (status.source_asks_for_proxy, status.source) =
            (true, source.owner.map(|it| it.to_string()));
    }
    if role.is_lifted && role.narrowing_record().is_some() {
        status.message +=
            " Narrowing at admission is lifted: an update that asks for nodes/proxy gets it.";
    }
}

fn housekeeping(case: &Case<'_>, role: &EditableRole, plan: &Plan<'_>) -> Option<Step> {
    let record = role.record.as_ref()?;
    if let Some(step) = lift(case, role, plan.settings.is_suspended) {
        return Some(step);
    }
    if role.holds_rules {
        return Some(Step::new(StepKind::ReleaseRules, Value::Null, case.now));
    }
    if role.fitting_record().is_some() || plan.settings.is_suspended {
        return None;
    }
    let patch = if !role.names_proxy() {
        role.patch(None, None)
    } else if rounds(role, case.now) >= MOST_ROUNDS && plan.new_holders.is_empty() {
        role.pause(Pause::KeptComingBack, case.now)
    } else {
        let Details { since, rounds, .. } = record.details;
        let details = Details { since, rounds, ..Default::default() };
        role.patch(None, Some(&Record { details, ..Default::default() }))
    };
    Some(Step {
        warning: lost_undo(role, record),
        ..Step::new(StepKind::DropRecord, patch, case.now)
    })
}

fn before_the_edit(
    case: &Case<'_>,
    plan: &mut Plan<'_>,
) -> (Option<NarrowingStatus>, Option<Step>) {
    let is_asked = plan.has_violators() && proxy_sources(case).is_empty();
    let Some(mode) = plan.settings.mode.filter(|_| is_asked) else { return (None, None) };
    let has_a_source = plan.learns
        || plan.needs.is_empty()
        || plan.settings.grant.is_some()
        || plan.settings.use_configuration;
    if !has_a_source && !plan.forbids_editing() {
        let cure = match plan.is_verified() {
            true => {
                "The holders' configuration shows what is enough: set narrowing.useConfiguration to rely on that."
            }
            false => "Declare it, or install the chart with audit.enabled=true.",
        };
        let message =
            format!("There is no narrowing.grant, and no audit feed to learn one from. {cure}");
        plan.blockers.push(Blocker { code: BlockerCode::NoEvidence, message });
    }
    let mut invalid = case.index.invalid_policies.iter();
    if let Some((name, _)) = invalid.find(|(_, reach)| is_narrowed_under(case, reach)) {
        let message = format!(
            "KubeletAccessPolicy {} is invalid, and may be meant to except this role or suspend it. Mend or delete that policy.",
            mention(name)
        );
        plan.blockers.push(Blocker { code: BlockerCode::PolicyInvalid, message });
    }
    if plan.learns
        && mode == NarrowingMode::Apply
        && !plan.settings.is_suspended
        && let Some(role) = case.role.editable.as_deref()
    {
        let (status, step) = observe(case, role, plan);
        return (Some(status), step);
    }
    let change = change_in_words(&plan.added);
    let unverified = plan.rests_on_a_guess();
    let caveat = caveat(unverified);
    let (phase, message) = match (plan.blockers.first(), mode) {
        (Some(blocker), _) => return (Some(status(Phase::Refused, &blocker.message)), None),
        (None, NarrowingMode::DryRun) => (
            Phase::DryRun,
            format!(
                "With mode Apply, nodes/proxy would be {change}. {}{caveat}",
                wait_in_words(case, plan)
            ),
        ),
        (None, _) if plan.settings.is_suspended => {
            (Phase::Suspended, "A policy that selects the role is suspended.".into())
        }
        (None, _) => (Phase::Pending, format!("nodes/proxy is about to be {change}.{caveat}")),
    };
    let role = case.role.editable.as_deref().filter(|_| phase == Phase::Pending);
    (
        Some(NarrowingStatus { unverified, ..status(phase, message) }),
        role.map(|it| narrow(case, it, plan)),
    )
}

/// How long the mode Apply would take.
fn wait_in_words(case: &Case<'_>, plan: &Plan<'_>) -> String {
    let (observe_for, probation) =
        (duration(plan.settings.method.observe_for), duration(plan.settings.probation));
    let wait = match case.index.feed_outage(case.now) {
        Some(outage) if plan.learns => {
            format!("That would wait until the feed is live ({outage}), and then for {observe_for}")
        }
        _ if plan.learns && !plan.is_remembered => {
            format!("That would wait until the audit feed has shown no use of it for {observe_for}")
        }
        _ => "That would happen within seconds".into(),
    };
    format!("{wait}, with {probation} of probation to follow.")
}

fn after_the_edit(case: &Case<'_>, role: &EditableRole, record: &Record, stage: Stage) -> Progress {
    let Details { since, unverified, ref pause, undo_withheld, .. } = record.details;
    let since = Some(since).filter(|since| *since != DateTime::UNIX_EPOCH);
    let proof = case.index.receipts.proof(&case.reference.name, role);
    let change = change_in_words(&record.added);
    let done = match proof {
        Proof::Proven => format!("nodes/proxy was {change}.{}", caveat(unverified)),
        Proof::Unknown => format!(
            "The role's record, which was not checked against a receipt, says that nodes/proxy was {change}."
        ),
        Proof::Missing | Proof::Contradicted => {
            format!("The role's record is unproven. It says that nodes/proxy was {change}.")
        }
    };
    let resume =
        format!("Narrowing is paused until the annotation {STAGE} is removed from the role.");
    let (phase, message) = match (stage, pause) {
        (Stage::Probation, _) => {
            let mut progress = on_probation(case, role, record, &done);
            progress.status =
                progress.status.map(|status| NarrowingStatus { since, unverified, ..status });
            return progress;
        }
        (Stage::Narrowed, _) if proof.is_lacking() => {
            let status = NarrowingStatus { since, undo_withheld, ..unproven(case, &done) };
            return Progress { status: Some(status), ..Default::default() };
        }
        (Stage::Narrowed, _) if record.removed().is_empty() => {
            (Phase::Narrowed, format!("{done} The role's source no longer asks for it."))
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

fn unproven(case: &Case<'_>, claim: &str) -> NarrowingStatus {
    let message = format!(
        "{claim} No receipt shows that the operator wrote it: it is forged, or older than the receipts. \
         Find out who wrote it. `kubelet-access restore --dry-run` lists who would get exec from an undo."
    );
    let new_holders = Gains::of(case.index, &case.reference.name).new;
    NarrowingStatus {
        unproven: true,
        new_holder_count: count(new_holders.len()),
        new_holders,
        ..status(Phase::Unproven, message)
    }
}

/// What dropping `record` makes impossible to give back, unless the role has all of it again.
fn lost_undo(role: &EditableRole, record: &Record) -> Option<String> {
    let is_back = |removed: &Rule| {
        role.rules.iter().any(|rule| rule.names_proxy() && rule.covers_scope_of(removed))
    };
    let lost: Vec<_> =
        record.removed().iter().filter(|it| !is_back(it)).map(|it| json!(it)).collect();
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
