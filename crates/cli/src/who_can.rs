//! `who-can`: the subjects that may do one thing on a kubelet.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use clap::ValueEnum;
use kubelet_access_api::{BindingRef, Compliance, Reacher, Subject, Subresource, WorkloadRef};
use kubelet_access_engine::{
    describe,
    text::{count, list, mention, printable},
};
use kubelet_access_repository::gap::Gap;
use serde::Serialize;
use serde_json::json;

use crate::{
    escape, gaps,
    holdings::{Action, Holding, Nearest},
    input,
    outcome::{self, Error, Outcome, print},
    output::columns,
    review::{Report, Review},
    survey::Question,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// exec, or a subresource of nodes: proxy, checkpoint, log, pods, configz, metrics, stats,
    /// healthz or statusz
    #[arg(value_parser = Action::parse)]
    action: Action,

    /// Also list who can become one of those subjects, and how. For exec and proxy
    #[arg(long)]
    indirect: bool,

    /// How to print the subjects
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    #[command(flatten)]
    input: input::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// One row for each subject and role
    Table,
    /// An object with the list `subjects`
    Json,
    /// The same as YAML
    Yaml,
}

/// One subject, and one role that lets it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    subject: Subject,
    role: &'a str,
    compliance: Compliance,
    /// Empty for every node.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    resource_names: BTreeSet<&'a String>,
    bindings: &'a [BindingRef],
    workloads: &'a [WorkloadRef],
}

/// One subject that can come to hold a role.
#[derive(Serialize)]
struct IndirectRow<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    role: String,
    #[serde(flatten)]
    reacher: Reacher,
}

impl Action {
    fn is_proxy(self) -> bool {
        matches!(self, Self::Exec | Self::Use(Subresource::Proxy))
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        match text {
            "exec" => Ok(Self::Exec),
            _ => (text.strip_prefix("nodes/").unwrap_or(text).parse().map(Self::Use))
                .map_err(|_| "give exec, or a subresource such as proxy, log or metrics"),
        }
    }

    fn in_words(self) -> String {
        match self {
            Self::Exec => "exec through the kubelet".into(),
            Self::Use(subresource) => format!("use nodes/{subresource}"),
        }
    }
}

pub(crate) fn main(args: Args) -> Result<Outcome, Error> {
    if args.indirect && !args.action.is_proxy() {
        return Err("--indirect traces the ways to exec: use it with `exec` or `proxy`".into());
    }
    let survey =
        args.input.load(if args.indirect { Question::WhoCanBecome } else { Question::WhoHolds })?;
    let mut review = Review::of(&survey, |_| true);
    for report in &mut review.reports {
        if let Cow::Owned(mut whole) = report.with_every_workload() {
            whole.evaluation.status.reached_by = Vec::new();
            *report = whole;
        }
    }
    let rows = rows(&review, args.action);
    let indirect = args.indirect.then(|| indirect_rows(&review));
    let mut answer = json!({"subjects": rows, "gaps": survey.gaps});
    if let Some(indirect) = &indirect {
        answer["indirect"] = json!(indirect);
    }
    let all = subjects(&rows);
    let total = |context: &str| all.iter().filter(|(it, _)| *it == Some(context)).count();
    let contexts = survey.by_context(total);
    if !contexts.is_empty() {
        answer["contexts"] = json!(contexts);
    }
    print(&match args.output {
        Format::Table => {
            let lines = survey.lines_by_context(|context| count(total(context), "subject") + ".");
            table(&rows, args.action, &survey.gaps)
                + &String::from_iter(lines.iter().map(|it| format!("{}\n", printable(it))))
                + &indirect.as_deref().map(chains).unwrap_or_default()
        }
        Format::Json => escape::json(&answer),
        Format::Yaml => escape::yaml(&answer)?,
    })?;
    if !args.action.is_proxy() {
        let others =
            subjects(&self::rows(&review, Action::Exec)).difference(&subjects(&rows)).count();
        if others > 0 {
            outcome::note(format_args!(
                "{} more can reach the same endpoint with nodes/proxy: see `who-can exec`",
                count(others, "subject")
            ));
        }
    }
    Ok(survey.outcome(rows.iter().any(|row| row.compliance == Compliance::Violation)))
}

fn rows<'a>(review: &'a Review<'_>, action: Action) -> Vec<Row<'a>> {
    let mut rows: Vec<_> = review.reports.iter().flat_map(|it| rows_of(it, action)).collect();
    rows.sort_by_cached_key(|row| (row.context, row.compliance, row.subject.clone(), row.role));
    rows
}

fn rows_of<'a>(report: &'a Report<'_>, action: Action) -> impl Iterator<Item = Row<'a>> {
    action.holdings(&report.evaluation.status).into_iter().map(
        |Holding { holder, compliance, nodes }| Row {
            context: report.cluster,
            subject: holder.subject(),
            role: &report.evaluation.role.name,
            compliance,
            resource_names: nodes,
            bindings: &holder.bindings,
            workloads: &holder.workloads,
        },
    )
}

/// Each subject once, with its shortest chain.
fn indirect_rows<'a>(review: &'a Review<'_>) -> Vec<IndirectRow<'a>> {
    let mut by_context = BTreeMap::<_, Nearest>::new();
    for report in &review.reports {
        let nearest = by_context.entry(report.cluster).or_default();
        for reacher in report.whole().evaluation.status.reached_by {
            nearest.add(report.evaluation.role.name.clone(), reacher);
        }
    }
    let rows = by_context.into_iter().flat_map(|(context, nearest)| {
        nearest.into_routes().map(move |(role, reacher)| IndirectRow { context, role, reacher })
    });
    rows.collect()
}

fn chains(rows: &[IndirectRow<'_>]) -> String {
    let lines = rows.iter().map(|row| {
        let context = row.context.map(|it| format!("{}: ", mention(it))).unwrap_or_default();
        format!("  {context}{}\n", describe(&row.reacher))
    });
    format!(
        "\n{} more can get this access:\n{}",
        count(rows.len(), "subject"),
        lines.collect::<String>()
    )
}

fn subjects<'a>(rows: &[Row<'a>]) -> BTreeSet<(Option<&'a str>, Subject)> {
    rows.iter().map(|row| (row.context, row.subject.clone())).collect()
}

fn table(rows: &[Row<'_>], action: Action, gaps: &[Gap]) -> String {
    let (found, action) = (count(subjects(rows).len(), "subject"), action.in_words());
    let summary = match gaps.is_empty() {
        false => {
            format!(
                "Incomplete: {found} can {action} in what could be read.{}\n",
                gaps::lines(gaps)
            )
        }
        true if rows.is_empty() => format!("Nobody can {action}.\n"),
        true => format!("{found} can {action}.\n"),
    };
    let cells = rows.iter().map(|row| {
        let nodes = &row.resource_names;
        let cells = [
            mention(&row.subject),
            mention(row.role),
            if nodes.is_empty() { "all".into() } else { list(nodes, 3) },
            row.compliance.to_string(),
            list(row.workloads, 3),
        ];
        (row.context, cells)
    });
    match rows.is_empty() {
        true => summary,
        false => {
            columns(["SUBJECT", "ROLE", "NODES", "VERDICT", "WORKLOADS"], cells) + "\n\n" + &summary
        }
    }
}
