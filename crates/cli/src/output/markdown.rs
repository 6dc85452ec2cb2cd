//! Reports as a comment on a pull request.

use std::fmt::Display;

use kubelet_access_engine::text::printable;

use super::words;
use crate::{
    gaps,
    review::{Mark, Report, Review},
};

pub(super) fn blocks(review: &Review<'_>) -> impl Iterator<Item = String> {
    let mut blocks = vec!["## Kubelet access".into(), review.summary()];
    blocks.extend(Some(bullets(review.summaries().iter().map(escape))).filter(|it| !it.is_empty()));
    let survey = review.survey;
    blocks.extend(gaps::summary(&survey.gaps).iter().map(escape));
    let gaps = Vec::from_iter(survey.gaps.iter().map(ToString::to_string));
    for (heading, lines) in [("Gaps", &gaps), ("Not visible", &survey.unseen)] {
        if !lines.is_empty() {
            blocks.extend([format!("**{heading}**"), bullets(lines.iter().map(code))]);
        }
    }
    blocks.extend((!review.reports.is_empty()).then(|| table(review)));
    blocks.into_iter().chain(review.detailed().flat_map(|it| details(&it.with_every_workload())))
}

fn table(review: &Review<'_>) -> String {
    let context = review.survey.is_fleet.then_some("Context");
    let header = context.into_iter().chain(["Role", "Verdict", "Exec", "Holders", "Severity"]);
    let rows = review.reports.iter().map(|report| {
        let status = &report.evaluation.status;
        let cells = [
            code(words::role_name(report)),
            words::verdict(report),
            if status.can_exec { "yes" } else { "no" }.into(),
            status.subject_count.to_string(),
            status.severity.to_string(),
        ];
        report.cluster.map(code).into_iter().chain(cells).collect()
    });
    grid(&Vec::from_iter(header), rows)
}

/// The cells must have been escaped.
pub(crate) fn grid(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let head = [header.join(" | "), vec!["---"; header.len()].join(" | ")];
    let lines = head.into_iter().chain(rows.map(|row| row.join(" | ")));
    Vec::from_iter(lines.map(|line| format!("| {line} |"))).join("\n")
}

fn details(report: &Report<'_>) -> Vec<String> {
    let places = Vec::from_iter(report.marks().iter().map(Mark::place).map(code));
    let findings = report.notable_findings();
    let findings = findings.map(|it| format!("**{}**: {}", it.code, escape(&it.message)));
    let holders = report.violators().map(|holder| {
        let bindings =
            holder.bindings.iter().map(|it| format!(", by {}", code(words::binding(it))));
        let workloads = holder.workloads.iter().map(|it| format!(", in {}", code(it)));
        let ways: String = bindings.chain(workloads).collect();
        format!("{} {}{ways}", code(holder.subject()), escape(words::standing(holder)))
    });
    let blockers = report
        .blockers()
        .map(|it| format!("**{}**: {}", it.code, escape(words::blocker(report, it))));
    let mut blocks = vec![
        format!("### {}", escape(report.title())),
        places.join(", "),
        bullets(findings.chain(holders)),
        report.advice().map(|it| format!("**What to do:** {}", escape(it))).unwrap_or_default(),
        bullets(blockers.chain(report.caveats().map(escape))),
    ];
    blocks.retain(|block| !block.is_empty());
    blocks
}

fn bullets(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items.map(|item| format!("- {item}"))).join("\n")
}

/// Not backticks, within which nothing can be escaped.
fn code(text: impl Display) -> String {
    format!("<code>{}</code>", escape(text))
}

/// Forges find mentions and addresses even in escaped text, so an empty comment splits those.
pub(crate) fn escape(text: impl Display) -> String {
    let mut escaped = String::new();
    for character in printable(&text.to_string()).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' | '#' => escaped.extend([&character.to_string(), "<!---->"]),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped.replace("://", ":<!---->//").replace("www.", "www<!---->.")
}
