//! Reports as a compiler would put them.

use std::collections::BTreeSet;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use kubelet_access_api::{Finding, FindingCode, Holder};
use kubelet_access_engine::{
    Kind,
    text::{list, printable},
};
use kubelet_access_manifests::Position;

use super::words;
use crate::{
    fix, gaps, outcome,
    review::{Mark, Report, Review},
};

/// Wide enough for any excerpt, which is short already.
const WIDTH: usize = 4096;

pub(super) fn blocks(review: &Review<'_>) -> impl Iterator<Item = String> {
    let fresh = review.reports.iter().filter(|report| report.is_known != Some(true));
    let mut explained = BTreeSet::new();
    let diagnostics = fresh.filter_map(move |report| {
        let headline = report.headline()?;
        let others = report.notable_findings().filter(|it| *it != headline);
        let is_new = |it: &&Finding| {
            explained.insert((it.code, (!is_general(it)).then(|| it.message.clone())))
        };
        let mut remarks =
            Vec::from_iter([headline].into_iter().chain(others).filter(is_new).map(finding));
        remarks
            .extend(report.violators().take(words::FEW).map(|it| holder(report, it, words::FEW)));
        remarks.extend(words::further_violators(report).map(|line| Remark::new("who", [line])));
        Some(diagnostic(report, remarks))
    });
    diagnostics.chain([review.ending()])
}

/// Whether it explains a kind of access, and says nothing of its own about the role.
fn is_general(finding: &Finding) -> bool {
    use FindingCode::*;
    matches!(
        finding.code,
        ExecViaGet
            | ExecViaCreate
            | ProxyWithoutExec
            | CheckpointAccess
            | LogAccess
            | WildcardAccess
    )
}

/// All that is known of each role, whatever its verdict.
pub(crate) fn explanation(review: &Review<'_>) -> String {
    let blocks = review.reports.iter().map(|report| {
        let report = &*report.with_every_workload();
        let status = &report.evaluation.status;
        let policies = match &status.policies[..] {
            [] => "no policy selects it, so all but proxy and checkpoint is allowed".into(),
            names => format!("under policy {}", list(names, usize::MAX)),
        };
        let verdict = format!("{} ({}): {policies}", status.compliance, status.severity);
        let mut remarks = vec![Remark::new("verdict", [verdict])];
        if !status.access.is_empty() {
            remarks.push(Remark::new("grants", status.access.iter().map(words::access)));
        }
        remarks.extend(status.findings.iter().map(finding));
        remarks.extend(status.subjects.iter().map(|it| holder(report, it, usize::MAX)));
        let narrowing = status.narrowing.iter().map(|it| format!("{}: {}", it.phase, it.message));
        remarks.extend(narrowing.map(|line| Remark::new("narrowing", [line])));
        diagnostic(report, remarks)
    });
    let gaps = &review.survey.gaps;
    let incomplete = (!gaps.is_empty()).then(|| review.summary() + &gaps::lines(gaps));
    Vec::from_iter(blocks.chain(incomplete)).join("\n\n") + "\n"
}

struct Remark {
    label: &'static str,
    text: String,
}

impl Remark {
    fn new(label: &'static str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let lines = lines.into_iter().map(|line| printable(line.as_ref()).into_owned());
        Self { label, text: Vec::from_iter(lines).join("\n") }
    }
}

fn finding(finding: &Finding) -> Remark {
    Remark::new("why", [&finding.message])
}

/// It names the `most` of its bindings and of its workloads.
fn holder(report: &Report<'_>, holder: &Holder, most: usize) -> Remark {
    let mut lines = vec![format!("{} {}", holder.subject(), words::standing(holder))];
    lines.extend(holder.reasons.iter().map(words::reason));
    lines.extend(holder.bindings.iter().take(most).map(|binding| {
        let origin = report.origin(Kind::ClusterRoleBinding, &binding.name);
        let mark = origin.map(|origin| Mark { origin, field: "metadata.name".into() });
        let place = mark.map(|it| format!(" ({})", it.place())).unwrap_or_default();
        format!("by {}{place}", words::binding(binding))
    }));
    lines.extend(holder.workloads.iter().take(most).map(|workload| format!("in {workload}")));
    lines.extend(words::further_parts(holder, most));
    Remark::new("who", lines)
}

fn advice(report: &Report<'_>) -> Vec<Remark> {
    let mut remarks = Vec::from_iter(report.advice().map(|it| Remark::new("help", [it])));
    remarks.extend(report.blockers().map(|it| Remark::new("note", [words::blocker(report, it)])));
    remarks.extend(report.caveats().map(|it| Remark::new("note", [it])));
    let can_be_fixed = report.input.provenances.is_some() && report.gaps.is_empty();
    let command = can_be_fixed.then(|| fix::command(&report.evaluation)).flatten();
    let is_verified =
        report.evaluation.status.recommendation.as_ref().is_some_and(|it| it.verified);
    let when = if is_verified { "" } else { "Once you have checked, " };
    remarks.extend(
        command.map(|it| Remark::new("help", [format!("{when}`{it}` makes this change.")])),
    );
    remarks
}

fn diagnostic(report: &Report<'_>, remarks: Vec<Remark>) -> String {
    let headline = report.headline();
    let level = match headline {
        _ if report.violates() => Level::ERROR,
        Some(_) => Level::WARNING,
        None => Level::NOTE,
    };
    let title = format!("{}: {}", report.title(), report.gist());
    let mut title = level.primary_title(printable(&title).into_owned());
    if let Some(finding) = headline {
        title = title.id(finding.code.to_string());
    }
    let remarks = remarks.into_iter().chain(advice(report));
    let group = Group::with_title(title)
        .elements(report.marks().iter().flat_map(excerpt))
        .elements(remarks.map(|it| Level::NOTE.with_name(it.label).message(it.text)));
    let renderer = if outcome::has_colour() { Renderer::styled() } else { Renderer::plain() };
    renderer.term_width(WIDTH).render(&[group])
}

fn excerpt(Mark { origin, field }: &Mark<'_>) -> Vec<Element<'static>> {
    let excerpt = origin.excerpt(field);
    let [before, field, after] = [excerpt.before, excerpt.field, excerpt.after]
        .map(|part| Vec::from_iter(part.split('\t').map(printable)).join("\t"));
    let (path, Position { line, column }) =
        (printable(origin.file()).into_owned(), excerpt.position);
    let snippet = Snippet::source(format!("{before}{field}{after}"))
        .line_start(line)
        .annotation(AnnotationKind::Primary.span(before.len()..before.len() + field.len()));
    if before.chars().count() + 1 == column {
        return vec![snippet.path(path).into()];
    }
    // The line was cut short, so the snippet would give a wrong column.
    vec![Origin::path(path).line(line).char_column(column).into(), snippet.into()]
}
