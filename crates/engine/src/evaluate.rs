//! From a role to its verdict and its report.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use chrono::{DateTime, Utc};
use kubelet_access_api::{
    Access, BindingRef, Blocker, COMPLIANCE_LABEL, Compliance, Control, ControlCheck, Holder,
    KubeletAccessReport, KubeletAccessReportSpec, KubeletAccessReportStatus, MatchedRule,
    NarrowingStatus, Phase, Reacher, RoleKind, RoleRef, SEVERITY_LABEL, Subject, Subresource,
};

use strum::VariantArray;

use crate::{
    aggregation::Traced,
    exposure::{Topic, Topics},
    holders::Standing,
    index::Index,
    names::report_name,
    narrowing::{Plan, Progress, Step},
    object::{Key, Kind},
    policy::{self, Policy},
    rbac::Role,
    rule::{is_core_group, resource_matches},
    stock::StockRole,
    subject::{Accounts, breadth},
    text::list,
    time::condition,
    violators::Violators,
};

/// All that the engine has to say about one role. No list in it is capped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    pub role: RoleRef,
    pub status: KubeletAccessReportStatus,
    pub violators: Violators,
}

/// A role's report, and what is to be done about it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Assessment {
    pub evaluation: Option<Evaluation>,
    pub step: Option<Step>,
    /// When time alone will change it, apart from `step` coming due.
    pub look_again: Option<DateTime<Utc>>,
    /// The ConfigMaps that its recommendation depends on, read or not.
    pub config_maps: BTreeSet<Key>,
    /// What else it depends on, sorted.
    pub topics: Vec<Topic>,
}

impl Evaluation {
    /// Refuses a narrowing that is due, for a reason that only its caller can know.
    pub fn refuse(&mut self, blocker: Blocker) {
        let message = blocker.message.clone();
        self.status.narrowing =
            Some(NarrowingStatus { phase: Phase::Refused, message, ..Default::default() });
        self.status.recommendation.get_or_insert_default().blockers.push(blocker);
    }

    pub fn into_report(self) -> KubeletAccessReport {
        let name = report_name(&self.role);
        let mut report =
            KubeletAccessReport::new(&name, KubeletAccessReportSpec { role: self.role });
        report.metadata.labels = Some(BTreeMap::from([
            (COMPLIANCE_LABEL.into(), self.status.compliance.to_string()),
            (SEVERITY_LABEL.into(), self.status.severity.to_string()),
        ]));
        report.status = Some(self.status);
        report
    }
}

/// The facts about one role, from which its verdict and findings follow.
pub(crate) struct Case<'a> {
    pub index: &'a Index,
    pub reference: &'a RoleRef,
    pub role: &'a Role,
    pub policies: Vec<(&'a str, &'a Policy)>,
    pub allowed: BTreeSet<Subresource>,
    pub grants: Vec<Traced<'a>>,
    pub standings: BTreeMap<&'a Subject, Standing<'a>>,
    pub now: DateTime<Utc>,
    pub topics: Topics,
}

impl Index {
    /// The report on a role, or `None` if it neither grants kubelet access nor names any.
    pub fn evaluate(&self, role: &RoleRef, now: DateTime<Utc>) -> Option<Evaluation> {
        self.assess(role, now).evaluation
    }

    pub fn assess(&self, role: &RoleRef, now: DateTime<Utc>) -> Assessment {
        let Some(case) = self.case(role, now) else { return Assessment::default() };
        let mut plan = case.plan();
        let Progress { status: narrowing, step, look_again } = case.progress(&mut plan);
        let has_report = !case.role.rules.is_empty() || case.role.is_on_probation();
        Assessment {
            evaluation: has_report.then(|| case.evaluation(&plan, narrowing)),
            step,
            look_again,
            topics: case.topics.take(),
            config_maps: plan.needs.into_values().flat_map(|needs| needs.config_maps).collect(),
        }
    }

    pub(crate) fn case<'a>(
        &'a self,
        reference: &'a RoleRef,
        now: DateTime<Utc>,
    ) -> Option<Case<'a>> {
        let name = &reference.name;
        let (role, grants) = match reference.kind {
            RoleKind::ClusterRole => {
                (self.cluster_roles.get(name)?, self.cluster_roles.trace(name))
            }
            RoleKind::Role => {
                let namespace = reference.namespace.clone()?;
                let key = Key { kind: Kind::Role, namespace, name: name.clone() };
                (self.namespaced_roles.get(&key)?, Vec::new())
            }
        };
        if !role.is_notable() {
            return None;
        }
        let policies: Vec<_> = (self.policies.iter().map(|(name, policy)| (&**name, policy)))
            .filter(|(_, policy)| policy.selects(name, &role.labels))
            .collect();
        let allowed = policy::allowed(policies.iter().map(|(_, policy)| *policy));
        let topics = Topics::default();
        let standings = self.standings(name, &grants, &allowed, now, &topics);
        Some(Case {
            index: self,
            reference,
            role,
            policies,
            allowed,
            grants,
            standings,
            now,
            topics,
        })
    }
}

impl Case<'_> {
    pub(crate) fn granted(&self) -> BTreeSet<Subresource> {
        self.grants.iter().map(|traced| traced.grant.subresource).collect()
    }

    pub(crate) fn violated(&self) -> BTreeSet<Subresource> {
        self.standings.values().flat_map(|standing| &standing.violates).copied().collect()
    }

    /// The entry for this role, if it has a stock name and something beside the name bears it out.
    pub(crate) fn stock(&self) -> Option<&'static StockRole> {
        let has_stock_holder = self.standings.values().any(|standing| {
            standing.stock.is_some() && standing.bindings.iter().any(|(_, via)| via.is_none())
        });
        let name = &self.reference.name;
        StockRole::named(name)
            .filter(|stock| !self.grants.is_empty() && (has_stock_holder || stock.upstream))
    }

    pub(crate) fn compliance(&self) -> Compliance {
        let worst = self.standings.values().map(Standing::compliance).min();
        let granted = self.granted();
        let is_stock = self.stock().is_some_and(|stock| granted.iter().all(|it| stock.grants(*it)));
        match worst {
            Some(worst @ (Compliance::Violation | Compliance::Excepted)) => worst,
            Some(Compliance::System) | None if is_stock => Compliance::System,
            _ if !granted.is_empty() && granted.is_subset(&self.allowed) => Compliance::Compliant,
            _ if self.role.rules.is_empty() => Compliance::Compliant,
            Some(_) => Compliance::Excepted,
            None => Compliance::Inactive,
        }
    }

    fn evaluation(&self, plan: &Plan<'_>, narrowing: Option<NarrowingStatus>) -> Evaluation {
        let compliance = self.compliance();
        let reached_by = self.reachers();
        let findings = self.findings(compliance, &reached_by);
        let access = self.access();
        let subjects = self.holders(plan);
        let violators = Violators::of(&subjects);
        let summary = self.summary(compliance, &subjects);
        let is_compliant = compliance != Compliance::Violation;
        let status = KubeletAccessReportStatus {
            compliance,
            severity: findings.iter().map(|finding| finding.severity).max().unwrap_or_default(),
            can_exec: self.can_exec(),
            access_count: count(access.len()),
            access,
            subject_count: count(subjects.len()),
            violator_count: count(subjects.iter().filter(|it| !it.violates.is_empty()).count()),
            violator_digest: violators.to_string(),
            subjects,
            reached_by_count: count(reached_by.len()),
            reached_by,
            finding_count: count(findings.len()),
            findings,
            recommendation: (!is_compliant).then(|| self.recommendation(plan)),
            narrowing,
            policy_count: count(self.policies.len()),
            policies: self.policies.iter().map(|(name, _)| (*name).into()).collect(),
            conditions: vec![condition("Compliant", is_compliant, compliance, summary, self.now)],
        };
        Evaluation { role: self.reference.clone(), status, violators }
    }

    fn can_exec(&self) -> bool {
        self.grants.iter().any(|traced| traced.grant.can_exec())
    }

    fn reachers(&self) -> Vec<Reacher> {
        let holders: Vec<_> = self.standings.keys().copied().filter(|_| self.can_exec()).collect();
        self.index.reachers(&self.reference.name, &holders, &self.topics)
    }

    pub(crate) fn check(
        &self,
        control: Control,
        subject: &Subject,
        standing: &Standing<'_>,
    ) -> ControlCheck {
        self.index.check(control, subject, !standing.is_unscoped, self.now, &self.topics)
    }

    fn summary(&self, compliance: Compliance, holders: &[Holder]) -> String {
        match compliance {
            Compliance::Violation => {
                let violators = holders.iter().filter(|holder| !holder.violates.is_empty());
                format!(
                    "{} held against policy by {}",
                    resources(self.violated()),
                    list(violators.map(Holder::subject), 2)
                )
            }
            Compliance::Excepted => "Every holder is excepted or stock".into(),
            Compliance::Inactive => "Grants nobody anything".into(),
            Compliance::Compliant => "Grants only what is allowed".into(),
            Compliance::System => "A stock role with its stock subjects".into(),
        }
    }

    fn access(&self) -> Vec<Access> {
        fn matching(stated: &[String], matches: impl Fn(&str) -> bool) -> Vec<String> {
            let unique: BTreeSet<_> = stated.iter().filter(|entry| matches(entry)).collect();
            unique.into_iter().cloned().collect()
        }
        let entry = |Traced { origin, index, rule, grant }: &Traced<'_>| Access {
            subresource: grant.subresource,
            verbs: grant.verbs.iter().map(|verb| (*verb).into()).collect(),
            resource_names: grant.nodes.iter().map(|node| (*node).into()).collect(),
            resource_name_count: count(grant.nodes.len()),
            allowed: self.allowed.contains(&grant.subresource),
            rule: MatchedRule {
                index: count(*index),
                api_groups: matching(&rule.api_groups, is_core_group),
                resources: matching(&rule.resources, |it| resource_matches(it, grant.subresource)),
                verbs: matching(&rule.verbs, |verb| verb == "*" || grant.verbs.contains(&verb)),
            },
            source_role: (*origin != self.reference.name).then(|| (*origin).into()),
        };
        let mut access: Vec<_> = self.grants.iter().map(entry).collect();
        access.sort_by_key(|entry| entry.allowed);
        access
    }

    fn holders(&self, plan: &Plan<'_>) -> Vec<Holder> {
        let mut standings: Vec<_> = self.standings.iter().collect();
        standings.sort_by_cached_key(|(subject, standing)| {
            let reach = breadth(subject).map(|breadth| breadth.is_public);
            (standing.compliance(), standing.violates.first().copied(), Reverse(reach))
        });
        let holder = |(subject, standing): (&&Subject, &Standing<'_>)| {
            let workloads = Accounts::of(subject).map(|it| self.index.workloads.tops(&it));
            let workloads = Vec::from_iter(workloads.unwrap_or_default());
            let needs = plan.needs.get(*subject);
            let mut bindings: Vec<_> = (standing.bindings.iter())
                .map(|&(name, via)| BindingRef {
                    name: name.into(),
                    aggregate: via.map(Into::into),
                })
                .collect();
            bindings.sort();
            Holder {
                kind: subject.kind,
                namespace: subject.namespace.clone(),
                name: subject.name.clone(),
                compliance: standing.compliance(),
                violates: standing.violates.iter().copied().collect(),
                exceptions: (standing.excused_by.iter())
                    .map(|(policy, exception)| format!("{policy}/{}", exception.name))
                    .collect(),
                stock: standing.stock.map(Into::into),
                controls: (Control::VARIANTS
                    .iter()
                    .filter(|_| standing.compliance() <= Compliance::Excepted))
                .map(|control| self.check(*control, subject, standing))
                .collect(),
                purpose: needs.map(|needs| needs.purpose(plan.declared())),
                agents: needs.iter().flat_map(|it| &it.agents).map(|it| (*it).into()).collect(),
                binding_count: count(bindings.len()),
                bindings,
                workload_count: count(workloads.len()),
                workloads,
            }
        };
        standings.into_iter().map(holder).collect()
    }
}

/// "nodes/proxy and nodes/log".
pub(crate) fn resources(subresources: impl IntoIterator<Item = Subresource>) -> String {
    list(subresources.into_iter().map(|subresource| format!("nodes/{subresource}")), usize::MAX)
}

pub(crate) fn count(length: usize) -> i64 {
    length.try_into().unwrap_or(i64::MAX)
}
