//! From a role to its verdict and its report.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use chrono::{DateTime, Utc};
use kubelet_access_api::{
    Access, BindingRef, Blocker, COMPLIANCE_LABEL, Compliance, Control, Holder,
    KubeletAccessReport, KubeletAccessReportSpec, KubeletAccessReportStatus, MatchedRule,
    NarrowingStatus, Phase, RoleRef, SEVERITY_LABEL, Subject,
};
use strum::VariantArray;

use super::violators::Violators;
use crate::{
    index::{aggregation::Traced, topic::Topic},
    model::{
        names::report_name,
        object::Key,
        rule::{is_core_group, resource_matches},
        subject::{Accounts, breadth},
        text::list,
        time::condition,
    },
    remedy::{
        blockers::{Obstacle, obstacles},
        plan::Plan,
        progress::progress,
        recommendation::recommendation,
        step::{Progress, Step},
    },
    verdict::{
        case::Case,
        findings::findings,
        standings::Standing,
        words::{count, resources},
    },
};

/// All that the engine has to say about one role. No list in it is capped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    pub role: RoleRef,
    pub status: KubeletAccessReportStatus,
    pub violators: Violators,
    messages_for_files: BTreeMap<Blocker, String>,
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

impl Assessment {
    pub(crate) fn of(case: &Case<'_>) -> Self {
        let mut plan = Plan::of(case);
        let mut messages_for_files = BTreeMap::new();
        for Obstacle { blocker, for_files } in obstacles(case, &plan) {
            messages_for_files.extend(for_files.map(|message| (blocker.clone(), message)));
            plan.blockers.push(blocker);
        }
        let Progress { status: narrowing, step, look_again } = progress(case, &mut plan);
        let has_report = !case.role.rules.is_empty() || case.role.is_on_probation();
        Self {
            evaluation: has_report.then(|| evaluation(case, &plan, narrowing, messages_for_files)),
            step,
            look_again,
            topics: case.topics.take(),
            config_maps: plan.needs.into_values().flat_map(|needs| needs.config_maps).collect(),
        }
    }
}

impl Evaluation {
    /// The message of one of its blockers for somebody who edits files, and so has the flags of `fix`
    /// in place of a policy's fields.
    pub fn message_for_files<'a>(&'a self, blocker: &'a Blocker) -> &'a str {
        self.messages_for_files.get(blocker).unwrap_or(&blocker.message)
    }

    /// Refuses a narrowing that is due, for a reason that only its caller can know.
    pub fn refuse(&mut self, blocker: Blocker) {
        let message = blocker.message.clone();
        self.status.narrowing =
            Some(NarrowingStatus { phase: Phase::Refused, message, ..Default::default() });
        self.status.recommendation.get_or_insert_default().blockers.push(blocker);
    }

    /// The report, with its name and labels.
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

fn evaluation(
    case: &Case<'_>,
    plan: &Plan<'_>,
    narrowing: Option<NarrowingStatus>,
    messages_for_files: BTreeMap<Blocker, String>,
) -> Evaluation {
    let compliance = case.compliance();
    let reached_by = case.reachers();
    let findings = findings(case, compliance, &reached_by);
    let access = access(case);
    let subjects = holders(case, plan);
    let violators = Violators::of(&subjects);
    let summary = summary(case, compliance, &subjects);
    let is_compliant = compliance != Compliance::Violation;
    let status = KubeletAccessReportStatus {
        compliance,
        severity: findings.iter().map(|finding| finding.severity).max().unwrap_or_default(),
        can_exec: case.can_exec(),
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
        recommendation: (!is_compliant).then(|| recommendation(case, plan)),
        narrowing,
        policy_count: count(case.policies.len()),
        policies: case.policies.iter().map(|(name, _)| (*name).into()).collect(),
        conditions: vec![condition("Compliant", is_compliant, compliance, summary, case.now)],
    };
    Evaluation { role: case.reference.clone(), status, violators, messages_for_files }
}

fn summary(case: &Case<'_>, compliance: Compliance, holders: &[Holder]) -> String {
    match compliance {
        Compliance::Violation => {
            let violators = holders.iter().filter(|holder| !holder.violates.is_empty());
            format!(
                "{} held against policy by {}",
                resources(case.violated()),
                list(violators.map(Holder::subject), 2)
            )
        }
        Compliance::Excepted => "Every holder is excepted or stock".into(),
        Compliance::Inactive => "Grants nobody anything".into(),
        Compliance::Compliant => "Grants only what is allowed".into(),
        Compliance::System => "A stock role with its stock subjects".into(),
    }
}

fn access(case: &Case<'_>) -> Vec<Access> {
    fn matching(stated: &[String], matches: impl Fn(&str) -> bool) -> Vec<String> {
        let unique: BTreeSet<_> = stated.iter().filter(|entry| matches(entry)).collect();
        unique.into_iter().cloned().collect()
    }
    let entry = |Traced { origin, index, rule, grant }: &Traced<'_>| Access {
        subresource: grant.subresource,
        verbs: grant.verbs.iter().map(|verb| (*verb).into()).collect(),
        resource_names: grant.nodes.iter().map(|node| (*node).into()).collect(),
        resource_name_count: count(grant.nodes.len()),
        allowed: case.allowed.contains(&grant.subresource),
        rule: MatchedRule {
            index: count(*index),
            api_groups: matching(&rule.api_groups, is_core_group),
            resources: matching(&rule.resources, |it| resource_matches(it, grant.subresource)),
            verbs: matching(&rule.verbs, |verb| verb == "*" || grant.verbs.contains(&verb)),
        },
        source_role: (*origin != case.reference.name).then(|| (*origin).into()),
    };
    let mut access: Vec<_> = case.grants.iter().map(entry).collect();
    access.sort_by_key(|entry| entry.allowed);
    access
}

fn holders(case: &Case<'_>, plan: &Plan<'_>) -> Vec<Holder> {
    let mut standings: Vec<_> = case.standings.iter().collect();
    standings.sort_by_cached_key(|(subject, standing)| {
        let reach = breadth(subject).map(|breadth| breadth.is_public);
        (standing.compliance(), standing.violates.first().copied(), Reverse(reach))
    });
    let holder = |(subject, standing): (&&Subject, &Standing<'_>)| {
        let workloads = Accounts::of(subject).map(|it| case.index.workloads.tops(&it));
        let workloads = Vec::from_iter(workloads.unwrap_or_default());
        let needs = plan.needs.get(*subject);
        let mut bindings: Vec<_> = (standing.bindings.iter())
            .map(|&(name, via)| BindingRef { name: name.into(), aggregate: via.map(Into::into) })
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
            controls: (Control::VARIANTS.iter().filter(|_| standing.exceeds_policy()))
                .map(|control| case.check(*control, subject, standing))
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
