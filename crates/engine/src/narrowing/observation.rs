//! Narrowing on proof: grant what was seen, watch, and remove `nodes/proxy` once it has gone unused.

use std::collections::BTreeSet;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use kubelet_access_api::{NarrowingStatus, Observation, Phase};

use super::step::{Step, StepKind, narrow, rounds, status};
use crate::{
    model::{
        record::{Details, EditableRole, Record, Stage},
        text::mention,
    },
    remedy::{
        memory::{holders_digest, interrupted_since, proof_digest},
        plan::{Plan, added_resources},
    },
    verdict::case::Case,
};

/// The feed trails the clock, so an observation that is due may have to wait for more evidence.
const AWAIT_EVIDENCE: TimeDelta = TimeDelta::seconds(3);

/// When to look at a role under observation again, even if its holders do nothing new.
pub(super) fn next_look(case: &Case<'_>, status: &NarrowingStatus) -> Option<DateTime<Utc>> {
    // The end of an outage touches every report.
    let is_live = case.index.feed_outage(case.now).is_none();
    is_live.then(|| status.next_step_at.unwrap_or(case.now).max(case.now + AWAIT_EVIDENCE))
}

pub(super) fn observe(
    case: &Case<'_>,
    role: &EditableRole,
    plan: &Plan<'_>,
) -> (NarrowingStatus, Option<Step>) {
    let record = role.fitting_record().filter(|record| record.stage == Some(Stage::Observing));
    let since = record.map(|record| record.details.since);
    let waiting = |message: String| {
        let phase = if record.is_some() { Phase::Observing } else { Phase::Pending };
        NarrowingStatus { since, ..status(phase, message) }
    };
    if let Some(blocker) = plan.blockers.first() {
        return (NarrowingStatus { since, ..status(Phase::Refused, &blocker.message) }, None);
    }
    let outage = case.index.feed_outage(case.now);
    let Some(evidence) = case.index.evidence.as_ref().filter(|_| outage.is_none()) else {
        return (waiting(format!("No time counts, as {}.", outage.unwrap_or_default())), None);
    };

    let holders = holders_digest(&plan.needs);
    if plan.is_remembered {
        let message = "nodes/proxy is about to go again: its holders were shown not to use it.";
        return (waiting(message.into()), Some(narrow(case, role, plan)));
    }
    // Without a receipt, nothing shows when the watch began.
    let is_own = !case.index.receipts.proof(&case.reference.name, role).is_lacking();
    let current =
        record.filter(|it| is_own && it.details.holders == holders && plan.added.is_empty());
    let Some((added, details)) = current.map(|record| (record.added(), &record.details)) else {
        let message = "The holders are about to get what they were seen to need, and be watched.";
        return (waiting(message.into()), Some(start_watching(case, role, record, plan, holders)));
    };

    let uses = plan.needs.keys().filter_map(|holder| evidence.usage.last_proxy_use(holder));
    let start = details.since.max(evidence.blind_until());
    let quiet_since = uses.fold(start, Ord::max) + TimeDelta::milliseconds(1);
    let left = plan.settings.method.observe_for - evidence.watched_since(quiet_since);
    let doubt = plan.needs.keys().find_map(|holder| {
        let seen = evidence.usage.needs(holder, Some(quiet_since));
        (seen.needs_proxy != Some(false)).then(|| format!("{}: {}", mention(holder), seen.reason))
    });
    let granted =
        added_resources(added).map(|it| format!("The holders have {it} too. ")).unwrap_or_default();
    if left > TimeDelta::zero() {
        let message = format!(
            "{granted}nodes/proxy goes once the audit feed has shown no use of it for observeFor."
        );
        let end = evidence.complete_until().map(|until| until.max(quiet_since) + left);
        let due = end.map(|end| (end + evidence.allowed_delay()).trunc_subsecs(0));
        return (NarrowingStatus { next_step_at: due, ..waiting(message) }, None);
    }
    match doubt {
        Some(doubt) => {
            (waiting(format!("{granted}The evidence does not yet clear {doubt}.")), None)
        }
        None => {
            let proven_for = proof_digest(&plan.needs, plan.settings.method.observe_for);
            let granted_now = added.iter().flat_map(|rule| rule.grants()).map(|it| it.subresource);
            let grant =
                BTreeSet::from_iter(plan.grant.iter().flatten().copied().chain(granted_now));
            let observation = Some(Observation {
                since: details.since,
                holders,
                grant: Vec::from_iter(grant),
                proven_for,
            });
            let message = format!("{granted}nodes/proxy has gone unused, and is about to go.");
            (waiting(message), Some(Step { observation, ..narrow(case, role, plan) }))
        }
    }
}

/// A new holder or a new need starts the watch afresh. An upgrade that wiped the added rules does not.
fn start_watching(
    case: &Case<'_>,
    role: &EditableRole,
    earlier: Option<&Record>,
    plan: &Plan<'_>,
    holders: String,
) -> Step {
    let grant = Vec::from_iter(plan.grant.iter().flatten().copied());
    let resumed = interrupted_since(case, &holders, &grant).filter(|_| earlier.is_none());
    let since = resumed.unwrap_or(case.now.trunc_subsecs(0));
    let observation =
        Some(Observation { since, holders: holders.clone(), grant, ..Default::default() });
    let record = Record {
        stage: Some(Stage::Observing),
        added: earlier.iter().flat_map(|it| it.added()).chain(&plan.added).cloned().collect(),
        details: Details {
            since,
            rounds: earlier.map_or(rounds(role, case.now) + 1, |it| it.details.rounds),
            holders,
            ..Default::default()
        },
        ..Default::default()
    };
    let rules = [&role.rules[..], &plan.added].concat();
    Step { observation, ..Step::change(StepKind::Observe, role, rules, &record, case.now) }
}
