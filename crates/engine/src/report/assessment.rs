//! From a role to its verdict and its report.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use kubelet_access_agents::ResourceKind;
use kubelet_access_api::{
    Access, Action, Blocker, COMPLIANCE_LABEL, Compliance, Holder, KubeletAccessReport,
    KubeletAccessReportSpec, KubeletAccessReportStatus, MatchedRule, NarrowingStatus, Phase,
    RoleRef, SEVERITY_LABEL, Subject,
};

use super::{
    holders::{HolderList, Roster, full_name, worst_first},
    stored::Detail,
    violators::Violators,
};
use crate::{
    index::{Index, aggregation::Traced, topic::Topic},
    model::{
        names::report_name,
        object::Key,
        rule::{is_core_group, resource_matches},
        text::list,
        time::condition,
    },
    narrowing::{
        aftermath::add_new_needs,
        progress::progress,
        step::{Progress, Step},
    },
    remedy::{
        blockers::{Obstacle, obstacles},
        model::Remedy,
        needs::NeedsFinder,
        plan::Plan,
        recommendation::recommendation,
        remedies::remedy,
    },
    verdict::{
        case::Case,
        findings::findings,
        missing_grants::MissingGrants,
        programs::Sources,
        reach::{Reachers, Routes},
        words::{count, resources},
    },
};

/// All that the engine has to say about one role. With [`Detail::Whole`], no list in it is capped.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// The role that it is about.
    pub role: RoleRef,
    /// The status of the role's report.
    pub status: KubeletAccessReportStatus,
    /// Who violates policy, in a form that a later evaluation can be compared with.
    pub violators: Violators,
    /// The exceptions that excuse any holder, as `POLICY/EXCEPTION`.
    pub exceptions: BTreeSet<String>,
    /// Those that would excuse a violator, had they not expired or been made void.
    pub lapsed_exceptions: BTreeSet<String>,
    messages_for_files: BTreeMap<Blocker, String>,
}

/// A role's report, and what is to be done about it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    /// `None` if the role neither grants kubelet access nor names any.
    pub evaluation: Option<Evaluation>,
    /// The next write to the role.
    pub step: Option<Step>,
    /// When time alone will change it, apart from `step` coming due.
    pub look_again: Option<DateTime<Utc>>,
    /// The ConfigMaps that it depends on, read or not.
    pub config_maps: BTreeSet<Key>,
    /// The same for custom resources, which are read a whole kind at a time.
    pub resource_kinds: BTreeSet<ResourceKind>,
    /// What else it depends on, sorted.
    pub topics: Vec<Topic>,
}

/// Assesses roles at one moment, and does only once the work that several of them share.
pub struct Assessor<'a> {
    index: &'a Index,
    now: DateTime<Utc>,
    routes: Routes<'a>,
    needs: NeedsFinder<'a>,
    holders: HolderList<'a>,
}

impl<'a> Assessor<'a> {
    /// It borrows the index, so what it has worked out cannot go stale.
    pub fn new(index: &'a Index, now: DateTime<Utc>) -> Self {
        let (routes, needs) = (Routes::new(index), NeedsFinder::new(index, now));
        Self { index, now, routes, needs, holders: HolderList::new(&index.workloads) }
    }

    /// The report on a role, and the next step of its narrowing.
    pub fn assess(&mut self, role: &RoleRef, detail: Detail) -> Assessment {
        let Some(case) = &Case::of(self.index, role, self.now) else {
            return Assessment::default();
        };
        let (mut plan, messages_for_files) = self.plan(case);
        let Progress { status: narrowing, step, look_again } = progress(case, &mut plan);
        let mut missing = MissingGrants::of(case, &self.needs.programs);
        add_new_needs(case, &self.needs, &mut missing);
        let has_report = !case.role.rules.is_empty()
            || case.role.is_on_probation()
            || case.role.editable.as_ref().is_some_and(|it| it.is_lifted)
            || narrowing.as_ref().is_some_and(|it| it.unproven || it.new_holder_count > 0)
            || !missing.messages.is_empty();
        let evaluation = has_report.then(|| {
            let reachers = case.reachers(&mut self.routes, detail.most_reachers());
            let subjects = self.holders.of(case, &plan, detail);
            let violators = Violators::new(case.violated(), case.violators());
            let status = KubeletAccessReportStatus {
                narrowing,
                violator_digest: violators.to_string(),
                ..status(case, &plan, subjects, reachers, &missing)
            };
            let exceptions =
                case.standings.values().flat_map(|it| &it.excused_by).map(full_name).collect();
            let lapsed_exceptions =
                case.standings.values().flat_map(|it| &it.lapsed).map(full_name).collect();
            Evaluation {
                role: role.clone(),
                status,
                violators,
                exceptions,
                lapsed_exceptions,
                messages_for_files,
            }
        });
        let mut sources = missing.sources;
        plan.needs.values().for_each(|needs| sources.add(&needs.sources));
        let Sources { config_maps, resource_kinds } = sources;
        Assessment {
            evaluation,
            step,
            look_again,
            topics: case.topics.take(),
            config_maps,
            resource_kinds,
        }
    }

    /// The edits that `action` takes for a role that violates. To spell out `apiGroups: ["*"]` it needs the
    /// `api_groups` of a cluster.
    pub fn remedy(
        &mut self,
        role: &RoleRef,
        action: Action,
        api_groups: Option<&[String]>,
    ) -> Remedy {
        let Some(case) = &Case::of(self.index, role, self.now) else { return Remedy::default() };
        remedy(case, &self.plan(case).0, action, api_groups)
    }

    /// With its blockers, and their messages for files.
    fn plan(&mut self, case: &Case<'a>) -> (Plan<'a>, BTreeMap<Blocker, String>) {
        let mut plan = Plan::of(case, &mut self.needs);
        let mut messages_for_files = BTreeMap::new();
        for Obstacle { blocker, for_files } in obstacles(case, &plan) {
            messages_for_files.extend(for_files.map(|message| (blocker.clone(), message)));
            plan.blockers.push(blocker);
        }
        (plan, messages_for_files)
    }

    /// The violators of a role for whom `is_wanted` holds, however few of them its report lists.
    pub fn roster(&self, role: &RoleRef, is_wanted: impl Fn(&Subject) -> bool) -> Roster {
        let case = Case::of(self.index, role, self.now);
        case.map(|case| Roster::of(&case, is_wanted)).unwrap_or_default()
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

fn status(
    case: &Case<'_>,
    plan: &Plan<'_>,
    subjects: Vec<Holder>,
    reachers: Reachers,
    missing: &MissingGrants,
) -> KubeletAccessReportStatus {
    let compliance = case.compliance();
    let findings = findings(case, compliance, &reachers.listed, missing);
    let access = access(case);
    let summary = summary(case, compliance);
    let is_compliant = compliance != Compliance::Violation;
    KubeletAccessReportStatus {
        compliance,
        severity: findings.iter().map(|finding| finding.severity).max().unwrap_or_default(),
        can_exec: case.can_exec(),
        access_count: count(access.len()),
        access,
        subject_count: count(case.standings.len()),
        violator_count: count(case.violators().count()),
        subjects,
        reached_by_count: count(reachers.count),
        reached_by: reachers.listed,
        finding_count: count(findings.len()),
        findings,
        recommendation: (!is_compliant).then(|| recommendation(case, plan)),
        policy_count: count(case.policies.len()),
        policies: case.policies.iter().map(|(name, _)| (*name).into()).collect(),
        conditions: vec![condition("Compliant", is_compliant, compliance, summary, case.now)],
        ..Default::default()
    }
}

fn summary(case: &Case<'_>, compliance: Compliance) -> String {
    match compliance {
        Compliance::Violation => {
            let violators = worst_first(case).into_iter().filter(|(_, it)| !it.violates.is_empty());
            format!(
                "{} held against policy by {}",
                resources(case.violated()),
                list(violators.map(|(subject, _)| subject), 2)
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
