//! `plan`: what to do about each violation, easiest first.

mod in_cluster;
mod in_files;
mod outsiders;
mod shell;
mod sources;
mod steps;
mod upgrades;

use std::collections::BTreeMap;

use clap::ValueEnum;
use kubelet_access_api::{Action, Basis, Recommendation, RoleRef, Severity};
use kubelet_access_engine::{
    Change, Remark, Remedy,
    text::{list, printable},
};
use kubelet_access_repository::{gap::GapKind, owner::Owner};
use serde::Serialize;
use serde_json::json;

use self::{
    in_cluster::Cluster,
    steps::{Step, Subject},
};
use crate::{
    escape, gaps, input,
    outcome::{Error, Outcome, print},
    output::blocker_message,
    review::{Report, Review},
    survey::Question,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How to print the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    input: input::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Totals, then each role with its steps
    Text,
    /// `totals`, `items`, `gaps`, and in `narrowed` the roles whose source has yet to follow
    Json,
    /// The same as YAML
    Yaml,
}

#[derive(Serialize)]
struct Item<'a> {
    role: RoleRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    action: Action,
    severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Owner>,
    why: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    assumes: Option<String>,
    steps: Vec<Step>,
    #[serde(skip)]
    title: String,
}

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    let mut survey = args.input.load(Question::WhatToChange)?;
    let clusters = Cluster::consult_all(&mut survey.inputs);
    let failures =
        clusters.iter().flatten().filter_map(|it| Some((&it.target, it.reports_failure.as_ref()?)));
    for (target, failure) in failures {
        let gap =
            survey.gap_in(target, GapKind::Forbidden, "the kind KubeletAccessReport", failure);
        gaps::say(std::slice::from_ref(&gap));
        survey.gaps.push(gap);
    }
    let mut review = Review::of(&survey, Report::is_of_concern);
    let cluster_of = |report: &Report<'_>| {
        survey
            .inputs
            .iter()
            .zip(&clusters)
            .find(|(it, _)| std::ptr::eq(*it, report.input))?
            .1
            .as_ref()
    };
    for report in &mut review.reports {
        cluster_of(report).into_iter().for_each(|cluster| cluster.amend(&mut report.evaluation));
    }
    let moving = review.violations().filter(|it| it.action() == Some(Action::Reconfigure));
    let moving = Vec::from_iter(moving.map(|it| (it, it.remedy(Action::Reconfigure, None))));
    let mut items = Vec::from_iter(
        review.violations().filter_map(|it| item(&args.input, it, cluster_of(it), &moving)),
    );
    items.sort_by_key(|it| (it.action, it.steps.len()));
    let totals = |context: Option<&str>| {
        BTreeMap::from_iter(
            review.totals(context).into_iter().map(|(action, total)| (action.to_string(), total)),
        )
    };
    let narrowed =
        Vec::from_iter(survey.inputs.iter().flat_map(|it| sources::items(it, survey.is_fleet)));
    let plan = || {
        let mut plan = json!({"totals": totals(None), "items": items, "narrowed": narrowed, "gaps": survey.gaps});
        let contexts = survey.by_context(|context| totals(Some(context)));
        if !contexts.is_empty() {
            plan["contexts"] = json!(contexts);
        }
        plan
    };
    print(&match args.output {
        Format::Json => escape::json(&plan()),
        Format::Yaml => escape::yaml(&plan())?,
        Format::Text => {
            let head = [review.summary()]
                .into_iter()
                .chain(review.totals_in_words())
                .collect::<Vec<_>>()
                .join(" ");
            let head = review
                .summaries()
                .iter()
                .fold(head, |head, line| format!("{head}\n{}", printable(line)));
            let head = head + &gaps::lines(&survey.gaps);
            let mut parts = Vec::from_iter([head].into_iter().chain(items.iter().map(text)));
            parts.extend(
                (!narrowed.is_empty())
                    .then(|| "Narrowed in the cluster, but not in the source:".into()),
            );
            parts.extend(narrowed.iter().map(text));
            parts.join("\n\n") + "\n"
        }
    })?;
    Ok(review.outcome(Severity::Info))
}

fn item<'a, 'r>(
    args: &input::Args,
    report: &'a Report<'r>,
    cluster: Option<&Cluster>,
    moving: &[(&Report<'r>, Remedy)],
) -> Option<Item<'a>> {
    let (role, status) = (&report.evaluation.role, &report.evaluation.status);
    let recommendation = status.recommendation.as_ref()?;
    let action = recommendation.action?;
    let remedy_for =
        |action| report.remedy(action, cluster.and_then(|it| it.api_groups.as_deref()));
    let owner = cluster.map_or_else(|| in_files::owner(report), |it| it.owner(report));
    let remedy = remedy_for(if action == Action::Except { Action::ExpandWildcard } else { action });
    let is_peer = |(other, theirs): &&(&Report<'_>, Remedy)| {
        let shares =
            theirs.edits.iter().any(|it| it.change == Change::Reroute && remedy.edits.contains(it));
        shares && std::ptr::eq(other.input, report.input) && other.evaluation.role != *role
    };
    let peers = moving.iter().filter(is_peer).map(|(other, theirs)| (*other, theirs)).collect();
    let subject = Subject {
        peers,
        args,
        report,
        recommendation,
        action,
        remedy,
        unbinding: remedy_for(Action::Unbind),
        owner,
    };
    let steps = match cluster {
        Some(cluster) => subject.steps(cluster),
        None => subject.steps(&in_files::Files),
    };
    let why = why(&subject, recommendation);
    Some(Item {
        role: role.clone(),
        context: report.cluster,
        action,
        severity: status.severity,
        assumes: subject.assumption(),
        owner: subject.owner,
        why,
        steps,
        title: report.title(),
    })
}

fn why(
    Subject { report, action, remedy, .. }: &Subject<'_, '_>,
    recommendation: &Recommendation,
) -> String {
    let holders = list(report.violators().map(|it| it.subject()), 3);
    let needs = match list(
        recommendation.grant.iter().flatten().map(|it| format!("nodes/{it}")),
        usize::MAX,
    ) {
        none if none.is_empty() => "is of no use".into(),
        some => format!("can give way to {some}"),
    };
    let source = match recommendation.basis {
        Basis::KnownAgent => "Configuration shows",
        Basis::AuditEvidence => "The audit log shows",
        _ => "A policy or the operator's report says",
    };
    // For an exception, the remedy is the expansion that is not advised.
    let remarks = remedy.remarks.iter();
    let remarks =
        remarks.filter(|it| *action != Action::Except || matches!(it, Remark::CanGrantItself(_)));
    let mut sentences = match action {
        Action::Narrow => vec![format!("{source} that, for {holders}, nodes/proxy {needs}.")],
        Action::Reconfigure if !remedy.detours.is_empty() => vec![format!(
            "Kubelets are scraped through the API server, where only nodes/proxy works. It is held by {holders}."
        )],
        Action::Unbind => Vec::new(),
        Action::ExpandWildcard => vec![format!(
            "A wildcard gives kubelet access to {holders}. No use of nodes/proxy is known, but check that there is none."
        )],
        Action::Split => vec![format!(
            "{holders} cannot all be served by narrowing this role, but what some of them need is known."
        )],
        _ => Vec::from_iter(report.obstacles().map(|it| blocker_message(report, it))),
    };
    sentences.extend(remarks.map(ToString::to_string));
    if sentences.is_empty() { recommendation.advice.clone() } else { sentences.join(" ") }
}

fn text(item: &Item<'_>) -> String {
    let mut lines = vec![format!("{}: {}", item.action, item.title)];
    lines.extend(item.owner.iter().map(|owner| format!("  Owner: {owner}")));
    lines.push(format!("  Why: {}", item.why));
    lines.extend(item.assumes.iter().map(|assumption| format!("  Assumes: {assumption}")));
    for (position, Step { text, command }) in item.steps.iter().enumerate() {
        lines.push(format!("  {}. {text}", position + 1));
        lines.extend(command.iter().map(|command| format!("       {command}")));
    }
    Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n")
}
