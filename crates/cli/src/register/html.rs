//! The register as one page, to read or to print. `maud` escapes all that is put into it.

use kubelet_access_engine::text::printable;
use maud::{Markup, html};

use super::{
    model::{Cluster, Register},
    tables::{Table, time},
};
use crate::output::html::document;

/// On a screen, a table shows so many rows until the reader asks for more.
const FIRST_ROWS: usize = 100;
/// These columns stand under the one before them, so that a row fits on a sheet of paper.
const MINOR: [&str; 5] = ["Workloads", "Binding", "Only on", "Ticket", "Roles"];
/// These hold one of a few words, which gets its own colour.
const COLOURED: [&str; 2] = ["Standing", "State"];

pub(super) fn page(register: &Register) -> String {
    let body = html! {
        header {
            p.kind { "Kubelet exec register" }
            h1 #answer { (register.answer()) }
            @if let Some(news) = register.news() { p #news { (printable(&news)) } }
            p.faint { (printable(&register.provenance())) }
            p.faint {
                "Exec means running any command in any container of a node. A holder is " b.stock { "stock" }
                " if the platform installs it, " b.excepted { "excepted" } " if a policy gives its reason, and otherwise a "
                b.violation { "violation" } "."
            }
            @for gap in &register.gaps { p.gap { b { "Not read: " } (printable(gap)) } }
            @for cure in &register.cures { p.faint { (printable(cure)) } }
        }
        main {
            (chart(&register.clusters))
            div.filters {
                input #search type="search" aria-label="Filter the tables" placeholder="Filter by any word";
                select #standing aria-label="Standing" {
                    option value="" { "Every standing" }
                    @for standing in ["violation", "excepted", "stock"] { option { (standing) } }
                }
            }
            @for it in register.tables() { (table(&it)) }
        }
    };
    document("Kubelet exec register", include_str!("page.css"), &body, include_str!("page.js")).0
        + "\n"
}

fn chart(clusters: &[Cluster]) -> Markup {
    let most =
        clusters.iter().flat_map(|it| it.totals).map(|it| it.holders).max().unwrap_or(0).max(1);
    let mut worst_first = Vec::from_iter(clusters);
    worst_first
        .sort_by_key(|it| it.totals.map(|it| std::cmp::Reverse((it.violations, it.holders))));
    html! {
        h2 { "By cluster" }
        dl.chart {
            @for Cluster { name, totals, complete, evidence } in worst_first {
                dt { (printable(name)) }
                @if let Some(totals) = totals {
                    dd.bar aria-hidden="true" {
                        @for (class, number) in [("violation", totals.violations), ("excepted", totals.excepted), ("stock", totals.stock)] {
                            @if number > 0 { span.(class) style={"width:" (format!("{:.2}", 100.0 * number as f64 / most as f64)) "%"} {} }
                        }
                    }
                    dd {
                        b.violation[totals.violations > 0] { (totals.violations) " with no reason" }
                        ", " (totals.excepted) " excepted, " (totals.stock) " stock"
                        @if !complete { ", " b.excepted { "read in part" } }
                        @if let Some([first, last]) = evidence { small { "Evidence from " (time(*first)) " to " (time(*last)) } }
                    }
                } @else {
                    dd.bar.unread aria-hidden="true" {}
                    dd { b.excepted { "not read" } }
                }
            }
        }
    }
}

fn table(Table { title, columns, rows }: &Table) -> Markup {
    let positions = Vec::from_iter(0..columns.len());
    let groups = Vec::from_iter(positions.chunk_by(|_, next| MINOR.contains(&columns[*next])));
    html! {
        section data-first-rows=(FIRST_ROWS) {
            h2 { (title) " " output { (rows.len()) } }
            table {
                thead { tr {
                    @for group in &groups { th scope="col" data-label=(columns[group[0]]) { button type="button" { (columns[group[0]]) } } }
                } }
                tbody {
                    @for (position, row) in rows.iter().enumerate() {
                        tr.further[position >= FIRST_ROWS] {
                            @for group in &groups {
                                @let (column, text) = (columns[group[0]], &row[group[0]]);
                                td data-label=(column) class=[COLOURED.contains(&column).then_some(text)] {
                                    (printable(text))
                                    @for at in group[1..].iter().filter(|at| !row[**at].is_empty()) {
                                        small { " " (columns[*at]) ": " (printable(&row[*at])) }
                                    }
                                }
                            }
                        }
                    }
                }
            }
            button.more type="button" hidden {}
        }
    }
}
