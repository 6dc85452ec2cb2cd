//! Narrowing on proof: grant what was seen, watch, and remove `nodes/proxy` once it has gone unused.

use chrono::{SubsecRound, TimeDelta};
use kubelet_access_api::{NarrowingStatus, Phase};

use super::{
    Plan, Step, StepKind, Stewardship,
    plan::added_resources,
    progress::status,
    record::{Details, Record, Stage},
};
use crate::{evaluate::Case, names::digest, text::mention};

impl Case<'_> {
    pub(super) fn observe(
        &self,
        role: &Stewardship,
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
        let outage = self.index.feed_outage(self.now);
        let Some(evidence) = self.index.evidence.as_ref().filter(|_| outage.is_none()) else {
            return (waiting(format!("No time counts, as {}.", outage.unwrap_or_default())), None);
        };

        let holders = format!("{:x}", digest(plan.needs.keys().map(ToString::to_string)));
        // Without a receipt, nothing shows when the watch began.
        let is_own = !self.index.receipts.proof(&self.reference.name, role).is_lacking();
        let current =
            record.filter(|it| is_own && it.details.holders == holders && plan.added.is_empty());
        let Some(Record { added, details, .. }) = current else {
            let message =
                "The holders are about to get what they were seen to need, and be watched.";
            return (
                waiting(message.into()),
                Some(self.start_watching(role, record, plan, holders)),
            );
        };

        let uses = plan.needs.keys().filter_map(|holder| evidence.usage.last_proxy_use(holder));
        let start = details.since.max(evidence.blind_until());
        let quiet_since = uses.fold(start, Ord::max) + TimeDelta::milliseconds(1);
        let left = plan.wishes.observe_for - evidence.watched_since(quiet_since);
        let doubt = plan.needs.keys().find_map(|holder| {
            let seen = evidence.usage.needs(holder, Some(quiet_since));
            (seen.needs_proxy != Some(false))
                .then(|| format!("{}: {}", mention(holder), seen.reason))
        });
        let granted = added_resources(added)
            .map(|it| format!("The holders have {it} too. "))
            .unwrap_or_default();
        if left > TimeDelta::zero() {
            let message = format!(
                "{granted}nodes/proxy goes once the audit feed has shown no use of it for observeFor."
            );
            let due =
                evidence.last_heard().map(|heard| (heard.max(quiet_since) + left).trunc_subsecs(0));
            return (NarrowingStatus { next_step_at: due, ..waiting(message) }, None);
        }
        match doubt {
            Some(doubt) => {
                (waiting(format!("{granted}The evidence does not yet clear {doubt}.")), None)
            }
            None => (
                waiting(format!("{granted}nodes/proxy has gone unused, and is about to go.")),
                Some(self.narrow(role, plan)),
            ),
        }
    }

    /// A new holder or a new need starts the watch afresh.
    fn start_watching(
        &self,
        role: &Stewardship,
        earlier: Option<&Record>,
        plan: &Plan<'_>,
        holders: String,
    ) -> Step {
        let record = Record {
            stage: Some(Stage::Observing),
            removed: Vec::new(),
            added: earlier.iter().flat_map(|it| &it.added).chain(&plan.added).cloned().collect(),
            details: Details {
                since: self.now.trunc_subsecs(0),
                rounds: earlier.map_or(self.rounds(role) + 1, |it| it.details.rounds),
                holders,
                ..Default::default()
            },
        };
        let rules = [&role.rules[..], &plan.added].concat();
        self.step(StepKind::Observe, role.patch(Some(rules), Some(&record)))
    }
}
