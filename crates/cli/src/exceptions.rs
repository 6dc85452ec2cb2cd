//! Drafts the exceptions for holders whose role cannot be narrowed.

use std::{collections::BTreeSet, time::Duration};

use chrono::{SubsecRound, Utc};

use kubelet_access_api::{
    Action, Exception, ExceptionField, KubeletAccessPolicy, KubeletAccessPolicySpec, RoleRef,
};
use kubelet_access_engine::{
    Key, Kind, digest, report_name,
    text::{clip, count, printable},
};
use kubelet_access_repository::keys::cluster_key;

use crate::{
    escape,
    outcome::{self, Error},
    review::{Report, Review},
};

/// As many as the API server takes in one policy.
const PER_POLICY: usize = 256;
/// How long a drafted exception lasts, if `exceptionRules` ask for an expiry and allow as much.
const USUAL_TERM: Duration = Duration::from_hours(90 * 24);
/// This leaves room for an ending within the 253 bytes of a name.
const LONGEST_STEM: usize = 200;
const PREFACE: &str = "# A draft. It is refused until every justification has been written.\n";

/// One policy for each cluster that needs any.
pub(crate) fn draft(review: &Review<'_>, role: Option<&str>) -> Result<String, Error> {
    let (stuck, rest): (Vec<_>, Vec<_>) = review
        .violations()
        .filter(|it| role.is_none_or(|name| it.evaluation.role.name == name))
        .partition(|it| role.is_some() || is_stuck(it));
    if !rest.is_empty() {
        let roles = count(rest.len(), "role");
        outcome::note(format_args!("left out {roles} that may do without an exception: see plan"));
    }
    let mut documents = Vec::new();
    for cluster in stuck.iter().map(|report| report.cluster).collect::<BTreeSet<_>>() {
        let reports = Vec::from_iter(stuck.iter().copied().filter(|it| it.cluster == cluster));
        let is_of_files = review.survey.inputs.iter().any(|input| input.provenances.is_some());
        let noun = if is_of_files { "" } else { "context " };
        let heading = cluster.map(|it| format!("# For {noun}{}.\n", printable(it)));
        let all = exceptions(reports.iter().copied());
        for (exceptions, name) in all.chunks(PER_POLICY).zip(policy_names(&reports, role)) {
            let spec =
                KubeletAccessPolicySpec { exceptions: exceptions.into(), ..Default::default() };
            let policy = KubeletAccessPolicy::new(&name, spec);
            let heading = heading.as_deref().unwrap_or_default();
            documents.push(format!("{PREFACE}{heading}{}", escape::yaml(&policy)?));
        }
    }
    if documents.is_empty() && review.survey.gaps.is_empty() {
        outcome::note("no holder needs an exception");
    }
    Ok(documents.join("---\n"))
}

/// Names for the policies that except the violators of these reports. A draft for other holders gets other
/// names, and none is taken in the reports' cluster, so that no draft replaces a policy.
pub(crate) fn policy_names<'a, 'r>(
    reports: &'a [&'a Report<'r>],
    role: Option<&str>,
) -> impl Iterator<Item = String> + use<'a, 'r> {
    let holdings = reports.iter().flat_map(|report| {
        let role = &report.evaluation.role;
        report.violators().map(move |it| format!("{role} {} {:?}", it.subject(), it.violates))
    });
    let start = role.map_or("exceptions".into(), |name| {
        let slug = report_name(&RoleRef::cluster_role(name));
        format!("exception-{}", slug[..slug.len().min(LONGEST_STEM)].trim_end_matches(['-', '.']))
    });
    let stem = format!("{start}-{:08x}", digest(holdings) as u32);
    numbered(stem)
        .filter(|name| reports.iter().all(|it| !it.input.index.contains(&policy_key(name))))
}

fn policy_key(name: &str) -> Key {
    cluster_key(Kind::KubeletAccessPolicy, name)
}

/// `a`, `a-2`, `a-3` and so on.
fn numbered(stem: String) -> impl Iterator<Item = String> {
    (1..).map(move |number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") })
}

/// An aggregate is never stuck by itself: the exception for its source covers it.
fn is_stuck(report: &Report<'_>) -> bool {
    let mut recommendation = report.evaluation.status.recommendation.iter();
    recommendation.any(|it| it.source_roles.is_empty() && it.action == Some(Action::Except))
}

fn exceptions<'r, 'a: 'r>(reports: impl Iterator<Item = &'r Report<'a>>) -> Vec<Exception> {
    let (mut exceptions, mut taken) = (Vec::new(), BTreeSet::new());
    for report in reports {
        let rules =
            Vec::from_iter(report.input.index.exception_rules(&report.evaluation.role.name));
        let needs = |field| rules.iter().any(|it| it.need.contains(&field));
        let limit = rules.iter().filter_map(|it| it.expire_within).map(Duration::from).min();
        let term = limit
            .or(needs(ExceptionField::Expires).then_some(USUAL_TERM))
            .map(|it| it.min(USUAL_TERM));
        for holder in report.violators() {
            let mut names = numbered(clip(&holder.name, LONGEST_STEM).into());
            exceptions.push(Exception {
                name: names.find(|name| taken.insert(name.clone())).unwrap_or_default(),
                roles: vec![report.evaluation.role.name.clone()],
                subjects: vec![holder.subject()],
                subresources: holder.violates.clone(),
                owner: needs(ExceptionField::Owner).then(String::new),
                ticket: needs(ExceptionField::Ticket).then(String::new),
                expires: term.map(|it| (Utc::now() + it).trunc_subsecs(0)),
                ..Default::default()
            });
        }
    }
    exceptions
}
