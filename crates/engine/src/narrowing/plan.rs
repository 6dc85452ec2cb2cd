//! What to put in the place of a role's `nodes/proxy`.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use kubelet_access_api::{
    Basis, Blocker, BlockerCode, Narrowing, NarrowingMode, Recommendation, RuleText, Subject,
    Subresource,
};

use super::{
    Needs,
    edit::{Removal, json_patch, remove_proxy, replacement},
};
use crate::{
    evaluate::{Case, resources},
    policy::{self, Policy},
    rule::Rule,
    text::list,
};

const DEFAULT_OBSERVATION: TimeDelta = TimeDelta::days(7);
const DEFAULT_PROBATION: TimeDelta = TimeDelta::hours(1);

/// What the policies ask for a role, all taken together.
pub(super) struct Wishes {
    /// `None` if no policy asks for narrowing.
    pub mode: Option<NarrowingMode>,
    pub grant: Option<BTreeSet<Subresource>>,
    pub allowed: BTreeSet<Subresource>,
    pub allow_unverified: bool,
    pub observe_for: TimeDelta,
    pub probation: TimeDelta,
    pub is_suspended: bool,
}

pub(crate) struct Plan<'a> {
    pub(super) wishes: Wishes,
    /// Whether the grant is to be learnt from the audit feed.
    pub(super) learns: bool,
    /// For each holder of `nodes/proxy` against policy.
    pub needs: BTreeMap<&'a Subject, Needs>,
    pub(super) grant: Option<BTreeSet<Subresource>>,
    pub(super) removal: Removal,
    pub(super) added: Vec<Rule>,
    pub(super) blockers: Vec<Blocker>,
}

impl Plan<'_> {
    pub(crate) fn declared(&self) -> Option<&BTreeSet<Subresource>> {
        self.wishes.grant.as_ref()
    }

    pub(super) fn is_verified(&self) -> bool {
        let refutes =
            |it: &Blocker| matches!(it.code, BlockerCode::ProxyNeeded | BlockerCode::GrantTooSmall);
        self.needs.values().all(|needs| needs.doubts.is_empty())
            && !self.blockers.iter().any(refutes)
    }

    fn basis(&self) -> Basis {
        match &self.wishes.grant {
            Some(_) => Basis::Declared,
            None if self.learns => Basis::AuditEvidence,
            None => self.needs.values().map(Needs::basis).min().unwrap_or_default(),
        }
    }
}

impl<'a> Case<'a> {
    /// An aggregate is narrowed by editing its sources, so its policies speak for them too.
    pub(super) fn is_narrowed_under(&self, policy: &Policy) -> bool {
        let roles = &self.index.cluster_roles;
        let mut fed = roles.downstream(&self.reference.name).into_iter();
        fed.any(|name| roles.get(name).is_some_and(|it| policy.selects(name, &it.labels)))
    }

    fn wishes(&self) -> Wishes {
        let policies = self.index.policies.values();
        let policies: Vec<_> = policies.filter(|it| self.is_narrowed_under(it)).collect();
        let asked = || policies.iter().filter_map(|policy| policy.spec.narrowing.as_ref());
        let grants: Vec<_> = asked().filter_map(|narrowing| narrowing.grant.as_ref()).collect();
        let longest = |window: fn(&Narrowing) -> Option<kube::core::Duration>, default| {
            let stated =
                asked().map(|it| window(it).and_then(|it| TimeDelta::from_std(it.into()).ok()));
            stated.map(|window| window.unwrap_or(default)).max().unwrap_or(default)
        };
        Wishes {
            mode: asked().map(|narrowing| narrowing.mode.unwrap_or_default()).max(),
            grant: (!grants.is_empty()).then(|| grants.into_iter().flatten().copied().collect()),
            allowed: policy::allowed(policies.iter().copied()),
            allow_unverified: asked().any(|narrowing| narrowing.allow_unverified),
            observe_for: longest(|it| it.observe_for, DEFAULT_OBSERVATION),
            probation: longest(|it| it.probation, DEFAULT_PROBATION),
            is_suspended: policies.iter().any(|policy| policy.spec.suspend),
        }
    }

    pub(crate) fn plan(&self) -> Plan<'a> {
        let wishes = self.wishes();
        let violators =
            self.standings.iter().filter(|(_, it)| it.violates.contains(&Subresource::Proxy));
        let needs: BTreeMap<_, _> = violators
            .map(|(it, _)| (*it, self.index.needs_of(it, wishes.observe_for, self.now)))
            .collect();
        // These two expose more than the agent had, so only a policy may name them.
        let is_modest =
            |it: &Subresource| !matches!(it, Subresource::Log | Subresource::Checkpoint);
        let is_known = |it: &Needs| it.basis() > Basis::Nothing || !it.subresources.is_empty();
        let suggested = needs.values().any(is_known).then(|| {
            needs
                .values()
                .flat_map(|needs| &needs.subresources)
                .copied()
                .filter(is_modest)
                .collect()
        });
        let learns =
            wishes.mode.is_some() && wishes.grant.is_none() && self.index.evidence.is_some();
        let learnt = learns.then(|| {
            needs
                .values()
                .flat_map(|it| &it.observed)
                .flatten()
                .copied()
                .filter(is_modest)
                .collect()
        });
        let grant = wishes.grant.clone().or(learnt).or(suggested);
        let rules = self.editable_rules();
        let added = grant.as_ref().map(|grant| replacement(rules, grant)).unwrap_or_default();
        let mut plan = Plan {
            wishes,
            learns,
            needs,
            grant,
            removal: remove_proxy(rules),
            added,
            blockers: Vec::new(),
        };
        if !plan.needs.is_empty() {
            plan.blockers = self.blockers(&plan);
        }
        plan
    }

    fn editable_rules(&self) -> &[Rule] {
        self.role.stewardship.as_ref().map(|role| &*role.rules).unwrap_or_default()
    }

    /// The roles that an aggregate's `nodes/proxy` is written in.
    pub(super) fn proxy_sources(&self) -> BTreeSet<&str> {
        let proxy = self.grants.iter().filter(|it| it.grant.subresource == Subresource::Proxy);
        proxy.map(|traced| traced.origin).filter(|origin| *origin != self.reference.name).collect()
    }

    /// For a role that violates.
    pub(crate) fn recommendation(&self, plan: &Plan<'_>) -> Recommendation {
        let mut others = self.violated();
        others.remove(&Subresource::Proxy);
        let chart_values: BTreeSet<_> =
            plan.needs.values().flat_map(|it| &it.chart_values).collect();
        let sources = self.proxy_sources();
        let has = |code| plan.blockers.iter().any(|blocker| blocker.code == code);
        let is_editable = !plan.needs.is_empty()
            && sources.is_empty()
            && ![BlockerCode::StockRole, BlockerCode::WildcardRule, BlockerCode::NotEditable]
                .into_iter()
                .any(has);

        let mut advice = Vec::new();
        if !sources.is_empty() && !plan.needs.is_empty() {
            advice
                .push(format!("Edit the source role {}: its report says how.", list(&sources, 3)));
        } else if is_editable {
            advice.push(change_in_words(plan));
        } else if let Some(blocker) = plan.blockers.first() {
            advice.push(blocker.message.clone());
        }
        if !chart_values.is_empty() {
            advice.push(format!("In its chart, set {}.", list(&chart_values, 4)));
        }
        if !others.is_empty() && (is_editable || plan.needs.is_empty()) {
            advice.push(format!("Remove {}, or allow it in a policy.", resources(others)));
        }

        let change = plan.grant.as_ref().filter(|_| is_editable);
        Recommendation {
            advice: advice.join(" "),
            grant: plan.grant.as_ref().map(|grant| grant.iter().copied().collect()),
            basis: plan.basis(),
            verified: !plan.needs.is_empty() && plan.is_verified(),
            remove: change.map(|_| texts(&plan.removal.removed)).unwrap_or_default(),
            add: change.map(|_| texts(&plan.added)).unwrap_or_default(),
            patch: change.map(|_| json_patch(self.editable_rules(), &plan.added).to_string()),
            chart_values: chart_values.into_iter().map(|value| (*value).into()).collect(),
            source_roles: sources.into_iter().map(Into::into).collect(),
            blockers: plan.blockers.clone(),
        }
    }
}

fn change_in_words(plan: &Plan<'_>) -> String {
    let change = match (&plan.grant, added_resources(&plan.added)) {
        (None, _) => {
            "find out what the holders call, and grant that in place of nodes/proxy".into()
        }
        (Some(_), None) => "remove nodes/proxy".into(),
        (Some(_), Some(added)) => format!("replace nodes/proxy with {added}"),
    };
    match plan.blockers.iter().any(|blocker| blocker.code == BlockerCode::ProxyNeeded) {
        true => "Keep nodes/proxy while a holder depends on it: change the holder first, or add an exception.".into(),
        false => format!("{}{}.", change[..1].to_uppercase(), &change[1..]),
    }
}

/// "nodes/pods and nodes/stats".
pub(super) fn added_resources(added: &[Rule]) -> Option<String> {
    let resources: BTreeSet<_> = added.iter().flat_map(|rule| &rule.resources).collect();
    (!resources.is_empty()).then(|| list(resources, 9))
}

fn texts(rules: &[Rule]) -> Vec<RuleText> {
    let text = |Rule { api_groups, resources, resource_names, verbs, .. }| RuleText {
        api_groups,
        resources,
        resource_names,
        verbs,
    };
    rules.iter().cloned().map(text).collect()
}
