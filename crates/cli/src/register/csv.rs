//! The holders as RFC 4180 has it, with no cell that a spreadsheet would run.

use std::collections::BTreeSet;

use kubelet_access_engine::{rfc3339, text::printable};

use super::{
    model::{Indirect, Register, Row, Time},
    tables::{bindings, joined, one_line},
};

/// Users' sheets refer to these, so more may only be added at the end.
const HEADER: [&str; 17] = [
    "cluster",
    "subject",
    "workloads",
    "role",
    "binding",
    "nodes",
    "standing",
    "reason",
    "exception",
    "owner",
    "ticket",
    "expires",
    "controls",
    "lastUse",
    "change",
    "generatedAt",
    "madeFrom",
];

pub(super) fn csv(register: &Register) -> String {
    let stamp = |time: Option<Time>| time.map(rfc3339).unwrap_or_default();
    let made = [stamp(Some(register.generated_at)), joined(&register.made_from)];
    let holder = |row: &Row, standing: &str, change: &str| {
        line(&[
            &row.cluster,
            &row.subject.to_string(),
            &joined(&row.workloads),
            &row.role,
            &bindings(row),
            &joined(&row.nodes),
            standing,
            &one_line(row.reason.as_ref()),
            &one_line(row.exception.as_ref()),
            &one_line(row.owner.as_ref()),
            &one_line(row.ticket.as_ref()),
            &stamp(row.expires),
            &joined(row.controls.iter().map(|it| format!("{}: {}", it.control, it.result))),
            &stamp(row.last_use),
            change,
            &made[0],
            &made[1],
        ])
    };
    let changes = register.changes.iter();
    let gained = BTreeSet::from_iter(
        changes.clone().flat_map(|it| &it.gained).map(|it| (&it.cluster, &it.subject)),
    );
    let mut text = line(&HEADER);
    text.extend(register.holders.iter().map(|row| {
        let change = if gained.contains(&(&row.cluster, &row.subject)) { "gained" } else { "" };
        holder(row, &row.standing.to_string(), change)
    }));
    text.extend(changes.clone().flat_map(|it| &it.lost).map(|row| holder(row, "", "lost")));
    let regaining = BTreeSet::from_iter(
        changes.flat_map(|it| &it.can_regain).map(|it| (&it.cluster, &it.subject)),
    );
    text.extend(register.indirect.iter().map(
        |Indirect { cluster, subject, role, how, .. }| {
            let name = subject.to_string();
            line(&HEADER.map(|column| match column {
                "cluster" => cluster,
                "subject" => &name,
                "role" => role,
                "standing" => "indirect",
                "reason" => how,
                "change" if regaining.contains(&(cluster, subject)) => "can regain",
                "generatedAt" => &made[0],
                "madeFrom" => &made[1],
                _ => "",
            }))
        },
    ));
    // A sheet has no other place for what could not be read.
    text.extend(register.gaps.iter().map(|gap| {
        line(&HEADER.map(|column| match column {
            "standing" => "unknown",
            "reason" => gap,
            "generatedAt" => &made[0],
            "madeFrom" => &made[1],
            _ => "",
        }))
    }));
    // Excel needs the mark to read UTF-8, and other readers stumble over it.
    if text.is_ascii() { text } else { format!("\u{feff}{text}") }
}

fn line(cells: &[&str; HEADER.len()]) -> String {
    Vec::from_iter(cells.iter().map(|it| cell(it))).join(",") + "\r\n"
}

/// Every cell is quoted, since some spreadsheets also split at semicolons.
fn cell(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}
