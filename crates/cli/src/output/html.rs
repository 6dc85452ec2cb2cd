//! Reports as one page that needs no other file. `maud` escapes all that is put into it.

use std::io::{self, Write};

use kubelet_access_api::Compliance;
use kubelet_access_engine::text::printable;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{drawing, words};
use crate::{
    gaps,
    review::{Report, Review},
};

const NOTHING_EXTERNAL: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
const VERDICTS: [Compliance; 5] = {
    use Compliance::{Compliant, Excepted, Inactive, System, Violation};
    [Violation, Excepted, Inactive, Compliant, System]
};

/// Stands in for the sections until they are written. Users' text is escaped, so it cannot hold this.
const SECTIONS: &str = "<!--sections-->";

/// A page that loads nothing else. `style` adds to that of every page.
pub(crate) fn document(title: &str, style: &str, body: &Markup, script: &str) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(NOTHING_EXTERNAL);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("base.css"))) (PreEscaped(style)) }
            }
            body { (body) script { (PreEscaped(script)) } }
        }
    }
}

pub(super) fn write(out: &mut dyn Write, review: &Review<'_>) -> io::Result<()> {
    let body = html! { (summary(review)) (table(review)) (PreEscaped(SECTIONS)) };
    let page = document("Kubelet access", include_str!("page.css"), &body, include_str!("page.js"));
    let (before, after) = page.0.split_once(SECTIONS).unwrap_or_default();
    write!(out, "{before}")?;
    for (index, report) in review.reports.iter().enumerate() {
        write!(out, "{}", details(index, &report.with_every_workload()).0)?;
    }
    writeln!(out, "{after}")
}

fn summary(review: &Review<'_>) -> Markup {
    let having = |verdict| {
        review.reports.iter().filter(|it| it.evaluation.status.compliance == verdict).count()
    };
    let survey = review.survey;
    html! {
        h1 { "Kubelet access" }
        p #summary { (review.summary()) }
        @for line in review.summaries() { div { (printable(&line)) } }
        @for line in gaps::summary(&survey.gaps) { p { (printable(&line)) } }
        @for gap in &survey.gaps { p.gap { b { "Gap: " } (printable(&gap.to_string())) } }
        @for unseen in &survey.unseen { p.gap { b { "Not visible: " } (printable(unseen)) } }
        ul.counts {
            @for verdict in VERDICTS { li { b.(verdict) { (having(verdict)) } " " (verdict) } }
        }
    }
}

fn table(review: &Review<'_>) -> Markup {
    html! {
        div.filters {
            input #search type="search" aria-label="Filter"
                placeholder="Filter by role, subject, workload or endpoint";
            select #verdict aria-label="Verdict" {
                option value="" { "Every verdict" }
                @for verdict in VERDICTS { option { (verdict) } }
            }
            output #shown {}
        }
        table {
            thead { tr {
                @if review.survey.is_fleet { th { "Context" } }
                @for heading in ["Role", "Verdict", "Exec", "Holders", "Severity"] { th { (heading) } }
            } }
            tbody {
                @for (index, report) in review.reports.iter().enumerate() {
                    @let status = &report.evaluation.status;
                    tr data-section={"role-" (index)} data-verdict=(status.compliance) {
                        @if let Some(cluster) = report.cluster { td { (printable(cluster)) } }
                        td { a href={"#role-" (index)} { (words::role_name(report)) } }
                        td.(status.compliance) { (words::verdict(report)) }
                        td { @if status.can_exec { "yes" } @else { "no" } }
                        td { (status.subject_count) }
                        td { (status.severity) }
                    }
                }
            }
        }
    }
}

fn details(index: usize, report: &Report<'_>) -> Markup {
    let status = &report.evaluation.status;
    html! {
        section id={"role-" (index)} {
            h2 { (printable(&report.title())) }
            @for mark in report.marks() { code { (printable(&mark.place())) } " " }
            (drawing::draw(report))
            @if let Some(advice) = report.advice() { p.advice { (printable(advice)) } }
            ul {
                @for caveat in report.caveats() { li { (printable(caveat)) } }
                @for it in &status.findings { li { b { (it.code) } " " (printable(&it.message)) } }
                @for it in report.blockers() {
                    li { b { (it.code) } " " (printable(&words::blocker(report, it))) }
                }
            }
            details {
                summary { "Every grant and holder" }
                ul {
                    @for access in &status.access { li { (printable(&words::access(access))) } }
                    @for holder in &status.subjects {
                        li {
                            (printable(&format!("{} {}", holder.subject(), words::standing(holder))))
                            @for it in &holder.reasons { ", " (printable(&words::reason(it))) }
                            @for it in &holder.bindings { ", by " (printable(&words::binding(it))) }
                            @for it in &holder.workloads { ", in " (printable(&it.to_string())) }
                        }
                    }
                }
            }
        }
    }
}
