//! Makes the register from what was read.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use kubelet_access_api::{Compliance, Subresource};
use kubelet_access_engine::{Assessor, Detail, Evaluation, Index, describe};
use serde_json::json;

use super::model::{
    Cluster, Exception, Indirect, Narrowed, Register, Row, Standing, State, Time, Totals,
};
use crate::{
    gaps,
    holdings::{Action, Holding, Nearest},
    input,
    survey::{Input, Survey},
};

/// A register is read at longer intervals than Events are.
const ABOUT_TO_LAPSE: TimeDelta = TimeDelta::days(30);

pub(super) fn register(args: &input::Args, survey: &Survey, now: Time) -> Register {
    let gaps = survey.gaps.iter().map(ToString::to_string);
    let mut register = Register {
        generated_at: now,
        generator: concat!("kubelet-access ", env!("CARGO_PKG_VERSION")).into(),
        made_from: args.sources(survey),
        gaps: gaps.chain(survey.unseen.iter().cloned()).collect(),
        gap_details: survey.gaps.iter().map(|gap| json!(gap)).collect(),
        cures: gaps::cures(&survey.gaps),
        totals: Totals::default(),
        clusters: Vec::new(),
        holders: Vec::new(),
        indirect: Vec::new(),
        narrowed: Vec::new(),
        exceptions: Vec::new(),
        changes: None,
    };
    survey.inputs.iter().for_each(|input| register.add(input, survey.has_read_whole(input)));
    let unread = |name: &String| Cluster {
        name: name.clone(),
        totals: None,
        complete: false,
        evidence: None,
    };
    register.clusters.extend(survey.unread.iter().map(unread));
    register.clusters.sort_by(|a, b| a.name.cmp(&b.name));
    register.holders.sort_by_cached_key(|it| {
        (it.standing, it.cluster.clone(), it.subject.clone(), it.role.clone())
    });
    register.exceptions.sort_by_key(|it| it.state);
    register.totals = Totals::of(&register.holders);
    register
}

impl Register {
    fn add(&mut self, input: &Input, is_whole: bool) {
        let (cluster, index) = (&input.name(), &input.index);
        let mut assessor = Assessor::new(index, chrono::Utc::now());
        let (mut used, mut lapsed, first_row) =
            (BTreeSet::new(), BTreeSet::new(), self.holders.len());
        let mut nearest = Nearest::default();
        for evaluation in
            index.roles().filter_map(|role| assessor.assess(&role, Detail::Whole).evaluation)
        {
            let Evaluation { role, status, exceptions, lapsed_exceptions, .. } = evaluation;
            let holdings = Action::Exec.holdings(&status).into_iter();
            self.holders.extend(holdings.map(|it| row(cluster, &role.name, it, index)));
            status
                .reached_by
                .into_iter()
                .for_each(|reacher| nearest.add(role.name.clone(), reacher));
            used.extend(exceptions);
            lapsed.extend(lapsed_exceptions);
        }
        self.indirect.extend(nearest.into_routes().map(|(role, reacher)| Indirect {
            cluster: cluster.clone(),
            how: describe(&reacher),
            subject: reacher.subject,
            chain: reacher.chain,
            role,
        }));
        self.clusters.push(Cluster {
            name: cluster.clone(),
            totals: Some(Totals::of(&self.holders[first_row..])),
            complete: is_whole,
            evidence: index
                .evidence()
                .and_then(|it| it.usage.coverage().events)
                .map(|it| [it.first, it.last]),
        });
        self.narrowed.extend(index.narrowed_roles().map(|(role, narrowed)| Narrowed {
            cluster: cluster.clone(),
            role: role.name,
            since: narrowed.since,
            on_probation: narrowed.is_on_probation,
            unproven: narrowed.is_unproven,
            grant: narrowed.grant.into_iter().collect(),
            source_asks_for_proxy: narrowed.source_asks_for_proxy,
        }));
        let now = self.generated_at;
        for (policy, spec) in index.policies() {
            self.exceptions.extend(spec.exceptions.iter().cloned().map(|it| {
                let name = format!("{policy}/{}", it.name);
                let state = match it.expires {
                    Some(expires) if expires <= now => State::Lapsed,
                    _ if lapsed.contains(&name) => State::Void,
                    _ if !used.contains(&name) => State::Unused,
                    Some(expires) if expires <= now + ABOUT_TO_LAPSE => State::Expiring,
                    _ => State::Live,
                };
                Exception {
                    cluster: cluster.clone(),
                    name,
                    state,
                    roles: it.roles,
                    subjects: it.subjects,
                    justification: it.justification,
                    owner: it.owner,
                    ticket: it.ticket,
                    expires: it.expires,
                }
            }));
        }
    }
}

fn row(
    cluster: &str,
    role: &str,
    Holding { holder, compliance, nodes }: Holding<'_>,
    index: &Index,
) -> Row {
    let violates = compliance == Compliance::Violation;
    let reasons = holder
        .reasons
        .iter()
        .filter(|it| !violates && it.subresources.contains(&Subresource::Proxy));
    let excuse = reasons.max_by_key(|it| it.expires.unwrap_or(Time::MAX_UTC)).cloned();
    let (standing, reason) = match &excuse {
        _ if violates => (Standing::Violation, None),
        Some(excuse) => (Standing::Excepted, Some(excuse.justification.clone())),
        None => (
            Standing::Stock,
            holder.stock.as_ref().map(|it| format!("Installed by the platform ({it})")),
        ),
    };
    let subject = holder.subject();
    Row {
        cluster: cluster.into(),
        last_use: index.evidence().and_then(|it| it.usage.last_proxy_use(&subject)),
        subject,
        workloads: holder.workloads.clone(),
        role: role.into(),
        bindings: holder.bindings.clone(),
        nodes: nodes.into_iter().cloned().collect(),
        standing,
        reason,
        owner: excuse.as_ref().and_then(|it| it.owner.clone()),
        ticket: excuse.as_ref().and_then(|it| it.ticket.clone()),
        expires: excuse.as_ref().and_then(|it| it.expires),
        exception: excuse.map(|it| it.exception),
        controls: holder.controls.clone(),
    }
}
