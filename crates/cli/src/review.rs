//! The reports on a survey, ready to be shown in any form.

use std::{
    borrow::Cow,
    cell::RefCell,
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use chrono::Utc;
use kubelet_access_api::{
    Access, Action, Blocker, BlockerCode, Compliance, Finding, FindingCode, Holder,
    KubeletAccessReport, RoleKind, Severity, Subresource,
};
use kubelet_access_engine::{
    Assessor, Detail, Evaluation, Index, Kind, Remedy,
    text::{count, printable},
};
use kubelet_access_manifests::Origin;
use kubelet_access_repository::{
    gap::{self, Gap},
    keys::{cluster_key, key_of},
    provenance::concerns_the_paths,
};

use crate::{
    gaps,
    outcome::Outcome,
    survey::{Input, Survey},
};

/// In a fleet, it names the context that a report is from.
pub(crate) const CONTEXT_ANNOTATION: &str = "kubeletaccess.io/context";

/// What stands for the context of a report that holds in every environment without one of its own.
pub(crate) const SHARED: &str = "(shared)";

pub(crate) struct Review<'a> {
    /// Worst first.
    pub reports: Vec<Report<'a>>,
    pub survey: &'a Survey,
}

#[derive(Clone)]
pub(crate) struct Report<'a> {
    /// It is [`Detail::Brief`]. The longest lists are worked out when the report is printed, so that
    /// only one report has them in memory.
    pub evaluation: Evaluation,
    assessor: Rc<RefCell<Assessor<'a>>>,
    pub input: &'a Input,
    /// The context to name, in a fleet.
    pub cluster: Option<&'a str>,
    /// Whether the baseline has all of its violation. `None` without a baseline.
    pub is_known: Option<bool>,
    /// Those that stand in the way of editing the role.
    pub gaps: Vec<&'a Gap>,
}

/// A place in a file that a report is about.
pub(crate) struct Mark<'a> {
    pub origin: &'a Origin,
    pub field: String,
}

/// Worst first, and [`Detail::Brief`].
pub(crate) fn evaluate(index: &Index) -> Vec<Evaluation> {
    evaluate_with(&mut Assessor::new(index, Utc::now()), index)
}

fn evaluate_with(assessor: &mut Assessor<'_>, index: &Index) -> Vec<Evaluation> {
    let evaluate = |role| assessor.assess(&role, Detail::Brief).evaluation;
    let mut all: Vec<_> = index.roles().filter_map(evaluate).collect();
    all.sort_by_key(rank);
    all
}

/// Names each of the reports on one role after the alternative that the role or its bindings lie in. Where
/// they lie in none, most environments have the same report, and it is kept once.
fn name_environments(reports: Vec<Report<'_>>) -> Vec<Report<'_>> {
    let (mut alike, mut kept) = (Vec::<Vec<Report<'_>>>::new(), Vec::<Report<'_>>::new());
    for report in reports {
        let is_twin = |it: &Report<'_>| it.evaluation == report.evaluation;
        let Some(home) = report.home() else {
            match alike.iter_mut().find(|group| is_twin(&group[0])) {
                Some(group) => group.push(report),
                None => alike.push(vec![report]),
            }
            continue;
        };
        // Environments that differ further in share what lies further out.
        match kept.iter().find(|it| it.cluster == Some(home)) {
            Some(first) if is_twin(first) => {}
            Some(_) => kept.push(report),
            None => kept.push(Report { cluster: Some(home), ..report }),
        }
    }
    if let Some(most) = alike.iter_mut().max_by_key(|group| group.len()).filter(|it| it.len() > 1) {
        most.truncate(1);
        most[0].cluster = Some(SHARED);
    }
    alike.into_iter().flatten().chain(kept).collect()
}

/// A file is the source that GitOps applies, and often meant for clusters that are not known yet. To act on
/// a report is to rely on configuration, whatever a policy asks of the operator.
pub(crate) fn stops_a_person(blocker: &Blocker) -> bool {
    use BlockerCode::{KubeletVersionUnknown, ManagedElsewhere, NoEvidence};
    !matches!(blocker.code, ManagedElsewhere | KubeletVersionUnknown | NoEvidence)
}

fn rank(evaluation: &Evaluation) -> impl Ord + use<> {
    (evaluation.status.compliance, Reverse(evaluation.status.severity))
}

impl<'a> Review<'a> {
    pub(crate) fn of(survey: &'a Survey, keep: impl Fn(&Report<'a>) -> bool) -> Self {
        let now = Utc::now();
        let reports = survey.inputs.iter().flat_map(|input| {
            let cluster = input.context.as_deref().filter(|_| survey.is_fleet);
            let assessor = Rc::new(RefCell::new(Assessor::new(&input.index, now)));
            let evaluations = evaluate_with(&mut assessor.borrow_mut(), &input.index);
            evaluations.into_iter().map(move |evaluation| Report {
                evaluation,
                assessor: assessor.clone(),
                input,
                cluster,
                is_known: None,
                gaps: Vec::new(),
            })
        });
        let mut reports: Vec<_> = reports.filter(keep).collect();
        reports.iter_mut().for_each(|report| report.heed_gaps(survey));
        if survey.is_fleet && survey.inputs.iter().all(|input| input.provenances.is_some()) {
            reports.sort_by(|a, b| a.evaluation.role.cmp(&b.evaluation.role));
            let by_role = reports.chunk_by(|a, b| a.evaluation.role == b.evaluation.role);
            reports = by_role.flat_map(|it| name_environments(it.to_vec())).collect();
        }
        reports.sort_by_key(|report| rank(&report.evaluation));
        Self { reports, survey }
    }

    /// Those that no baseline knows.
    pub(crate) fn violations(&self) -> impl Iterator<Item = &Report<'a>> {
        self.reports.iter().filter(|it| it.violates() && it.is_known != Some(true))
    }

    /// Those that a short format spells out: the violations, then the roles whose holders lack a grant.
    pub(crate) fn detailed(&self) -> impl Iterator<Item = &Report<'a>> {
        let broken = self.reports.iter().filter(|it| !it.violates() && it.misses_a_grant());
        self.violations().chain(broken)
    }

    pub(crate) fn outcome(&self, fail_on: Severity) -> Outcome {
        let fails = self.violations().any(|it| it.evaluation.status.severity >= fail_on);
        self.survey.outcome(fails)
    }

    /// For one context of a fleet, or for all.
    pub(crate) fn totals(&self, context: Option<&str>) -> BTreeMap<Action, usize> {
        let mut totals = BTreeMap::new();
        let violations = self.violations().filter(|it| context.is_none() || it.cluster == context);
        violations.filter_map(Report::action).for_each(|it| *totals.entry(it).or_default() += 1);
        totals
    }

    /// One line for each context of a fleet of clusters. They hold users' text.
    pub(crate) fn summaries(&self) -> Vec<String> {
        self.survey.lines_by_context(|context| {
            let is_there = |it: &&Report<'_>| it.cluster == Some(context);
            let (violations, roles) =
                (self.violations().filter(is_there), self.reports.iter().filter(is_there));
            format!(
                "{} in {}.",
                count(violations.count(), "violation"),
                count(roles.count(), "role")
            )
        })
    }

    /// `None` if there is nothing to do.
    pub(crate) fn totals_in_words(&self) -> Option<String> {
        let totals = Vec::from_iter(
            self.totals(None).into_iter().map(|(action, total)| format!("{total} {action}")),
        );
        (!totals.is_empty()).then(|| format!("To do: {}.", totals.join(", ")))
    }

    /// The way on, and the summary.
    pub(crate) fn ending(&self) -> String {
        let totals =
            self.totals_in_words().map(|it| format!("{it} `kubelet-access plan` has the steps.\n"));
        let contexts =
            String::from_iter(self.summaries().iter().map(|it| format!("{}\n", printable(it))));
        contexts + &totals.unwrap_or_default() + &self.summary() + &gaps::lines(&self.survey.gaps)
    }

    pub(crate) fn summary(&self) -> String {
        let found = self.violations().count();
        let known = self.reports.iter().filter(|it| it.is_known == Some(true)).count();
        let noun = if known > 0 { "new violation" } else { "violation" };
        let (violations, roles) = (count(found, noun), count(self.reports.len(), "role"));
        let verdict = match found {
            _ if !self.survey.gaps.is_empty() => {
                let gaps = count(self.survey.gaps.len(), "gap");
                format!("Incomplete: {violations} in what could be read, and {gaps}.")
            }
            _ if self.reports.is_empty() => "No role grants kubelet access.".into(),
            0 => format!("No {noun}s in {roles}."),
            _ => format!("{violations} in {roles}."),
        };
        match known {
            0 => verdict,
            _ => format!("{verdict} The baseline accepts {}.", count(known, "violation")),
        }
    }
}

impl<'a> Report<'a> {
    /// The same report with nothing left out.
    pub(crate) fn whole(&self) -> Self {
        let assessment = self.assessor.borrow_mut().assess(&self.evaluation.role, Detail::Whole);
        let mut evaluation = assessment.evaluation.unwrap_or_else(|| self.evaluation.clone());
        gap::withhold_edits(&mut evaluation, &self.gaps);
        Self { evaluation, assessor: self.assessor.clone(), gaps: self.gaps.clone(), ..*self }
    }

    fn heed_gaps(&mut self, survey: &'a Survey) {
        if !self.action().is_some_and(gap::edits_the_role) {
            return;
        }
        let all = survey.gaps.iter().chain(&survey.further_gaps).filter(|gap| self.input.has(gap));
        let (role, provenances) = (&self.evaluation.role, self.input.provenances.as_ref());
        self.gaps = gap::reaching(all, role, &mut self.assessor.borrow_mut(), provenances);
        gap::withhold_edits(&mut self.evaluation, &self.gaps);
    }

    pub(crate) fn with_every_workload(&self) -> Cow<'_, Self> {
        let is_cut = |it: &Holder| it.workload_count != it.workloads.len() as i64;
        match self.evaluation.status.subjects.iter().any(is_cut) {
            true => Cow::Owned(self.whole()),
            false => Cow::Borrowed(self),
        }
    }

    pub(crate) fn violates(&self) -> bool {
        self.evaluation.status.compliance == Compliance::Violation
    }

    pub(crate) fn violators(&self) -> impl Iterator<Item = &Holder> {
        self.evaluation.status.subjects.iter().filter(|holder| !holder.violates.is_empty())
    }

    /// The entries of `access` that somebody holds against policy.
    pub(crate) fn offending_access(&self) -> impl Iterator<Item = &Access> {
        let violated: BTreeSet<Subresource> =
            self.violators().flat_map(|holder| &holder.violates).copied().collect();
        self.evaluation.status.access.iter().filter(move |it| violated.contains(&it.subresource))
    }

    /// A stock role that the files neither define, bind nor feed is not their business.
    pub(crate) fn is_of_concern(&self) -> bool {
        let Evaluation { role, status, .. } = &self.evaluation;
        let Some(provenances) = &self.input.provenances else { return true };
        let is_untouched = !provenances.contains_key(&key_of(role))
            && role.kind == RoleKind::ClusterRole
            && status.compliance == Compliance::System
            && status.subjects.is_empty();
        !is_untouched && concerns_the_paths(provenances, &self.evaluation)
    }

    /// The finding to lead with, if the role deserves the reader's attention.
    pub(crate) fn headline(&self) -> Option<&Finding> {
        let status = &self.evaluation.status;
        let is_inactive = status.compliance == Compliance::Inactive;
        self.notable_findings().next().or(status.findings.first().filter(|_| is_inactive))
    }

    /// All the findings of a violation. Otherwise those that show a mistake: a holder that lacks a grant,
    /// or a grant that gives nothing.
    pub(crate) fn notable_findings(&self) -> impl Iterator<Item = &Finding> {
        let findings = &self.evaluation.status.findings;
        let is_vain = |it: &&Finding| {
            matches!(it.code, FindingCode::GrantInVain | FindingCode::RoleBindingInVain)
        };
        let shown =
            findings.iter().filter(|it| self.violates() || it.code == FindingCode::MissingGrant);
        shown.chain(findings.iter().find(is_vain).filter(|_| !self.violates()))
    }

    pub(crate) fn misses_a_grant(&self) -> bool {
        self.evaluation.status.findings.iter().any(|it| it.code == FindingCode::MissingGrant)
    }

    pub(crate) fn caveats(&self) -> impl Iterator<Item = &String> {
        self.evaluation.status.recommendation.iter().flat_map(|it| &it.caveats)
    }

    /// "ClusterRole agent", and its cluster where there are several.
    pub(crate) fn title(&self) -> String {
        let role = &self.evaluation.role;
        match self.cluster {
            None | Some(SHARED) => role.to_string(),
            Some(environment) if self.input.provenances.is_some() => {
                format!("{role} in {environment}")
            }
            Some(context) => format!("{role} in context {context}"),
        }
    }

    /// The one alternative that the role and its bindings lie in, or else the whole environment. `None` if
    /// every environment has them.
    fn home(&self) -> Option<&'a str> {
        let bindings = self.evaluation.status.subjects.iter().flat_map(|holder| &holder.bindings);
        let keys = bindings.map(|it| cluster_key(Kind::ClusterRoleBinding, &it.name));
        let keys = keys.chain([key_of(&self.evaluation.role)]);
        let mut homes = BTreeSet::from_iter(keys.filter_map(|key| self.input.homes.get(&key)));
        let first = homes.pop_first()?;
        if homes.is_empty() { Some(first) } else { self.cluster }
    }

    /// The verdict in a few words.
    pub(crate) fn gist(&self) -> &str {
        if !self.violates() && self.misses_a_grant() {
            return "A holder lacks a grant that it needs";
        }
        self.evaluation.status.conditions.first().map_or("", |condition| &condition.message)
    }

    pub(crate) fn remedy(&self, action: Action, api_groups: Option<&[String]>) -> Remedy {
        self.assessor.borrow_mut().remedy(&self.evaluation.role, action, api_groups)
    }

    pub(crate) fn action(&self) -> Option<Action> {
        self.evaluation.status.recommendation.as_ref()?.action
    }

    /// The blockers that would stand in a person's way too, and not only in the operator's.
    pub(crate) fn obstacles(&self) -> impl Iterator<Item = &Blocker> {
        let all = self.evaluation.status.recommendation.iter().flat_map(|it| &it.blockers);
        all.filter(|it| stops_a_person(it))
    }

    pub(crate) fn advice(&self) -> Option<&str> {
        let recommendation = self.evaluation.status.recommendation.as_ref()?;
        Some(&*recommendation.advice).filter(|advice| !advice.is_empty())
    }

    /// The obstacles that the advice does not state. A file is the source, whoever applies it.
    pub(crate) fn blockers(&self) -> impl Iterator<Item = &Blocker> {
        let all = self.evaluation.status.recommendation.iter().flat_map(|it| &it.blockers);
        all.filter(|it| !self.advice().is_some_and(|advice| advice.contains(&it.message))).filter(
            |it| it.code != BlockerCode::ManagedElsewhere || self.input.provenances.is_none(),
        )
    }

    pub(crate) fn origin(&self, kind: Kind, name: &str) -> Option<&'a Origin> {
        self.input.provenances.as_ref()?.get(&cluster_key(kind, name)).map(|it| &it.origin)
    }

    /// The entries that make the grant. Failing those, the bindings to a stock role, or the name
    /// of the role. A cluster has none.
    pub(crate) fn marks(&self) -> Vec<Mark<'a>> {
        let Evaluation { role, status, .. } = &self.evaluation;
        let access: Vec<_> = match self.violates() {
            true => self.offending_access().collect(),
            false => status.access.iter().collect(),
        };
        let mut marks: Vec<_> = access.into_iter().filter_map(|it| self.mark_of(it)).collect();
        if marks.is_empty() {
            let bindings = self.violators().flat_map(|holder| &holder.bindings);
            let origins = bindings.filter_map(|it| self.origin(Kind::ClusterRoleBinding, &it.name));
            marks.extend(origins.map(|origin| Mark { origin, field: "roleRef.name".into() }));
        }
        if marks.is_empty() {
            let origin = self
                .input
                .provenances
                .as_ref()
                .and_then(|all| all.get(&key_of(role)))
                .map(|it| &it.origin);
            marks.extend(origin.map(|origin| Mark { origin, field: "metadata.name".into() }));
        }
        let mut seen = BTreeSet::new();
        marks.retain(|it| seen.insert((it.origin.file(), it.origin.position(&it.field))));
        marks
    }

    fn mark_of(&self, access: &Access) -> Option<Mark<'a>> {
        let role = access.source_role.as_ref().unwrap_or(&self.evaluation.role.name);
        let origin = self.origin(Kind::ClusterRole, role)?;
        let rule = usize::try_from(access.rule.index).ok()?;
        let mut stated = origin.object()["rules"][rule]["resources"].as_array()?.iter();
        let entry = stated.position(|it| access.rule.resources.iter().any(|name| it == name))?;
        Some(Mark { origin, field: format!("rules[{rule}].resources[{entry}]") })
    }

    pub(crate) fn resource(&self) -> KubeletAccessReport {
        let mut report = self.whole().evaluation.into_report();
        if let Some(cluster) = self.cluster {
            let annotations = report.metadata.annotations.get_or_insert_default();
            annotations.insert(CONTEXT_ANNOTATION.into(), cluster.into());
        }
        report
    }
}

impl Mark<'_> {
    /// `FILE:LINE`.
    pub(crate) fn place(&self) -> String {
        format!("{}:{}", self.origin.file(), self.origin.position(&self.field).line)
    }
}
