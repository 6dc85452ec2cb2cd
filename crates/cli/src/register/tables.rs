//! The register as sentences and tables, which each format lays out. They hold users' text unescaped.

use std::fmt::Display;

use kubelet_access_api::{BindingRef, CheckResult};
use kubelet_access_engine::text::{count, list};

use super::model::{
    Changes, Cluster, Exception, Indirect, Narrowed, Register, Row, Standing, State, Time, Totals,
};

/// So many of a holder's workloads or nodes are named.
const MOST_NAMED: usize = 3;

pub(super) struct Table {
    pub title: String,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A column that says nothing is left out.
    fn new<const N: usize>(
        title: impl Into<String>,
        columns: [&'static str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> Self {
        let rows = Vec::from_iter(rows);
        let is_used: [bool; N] =
            std::array::from_fn(|at| rows.iter().any(|row| !row[at].is_empty()));
        fn used<T>(cells: impl IntoIterator<Item = T>, is_used: &[bool]) -> Vec<T> {
            cells
                .into_iter()
                .zip(is_used)
                .filter(|(_, is_used)| **is_used)
                .map(|(cell, _)| cell)
                .collect()
        }
        let rows = rows.into_iter().map(|row| used(row, &is_used)).collect();
        Self { title: title.into(), columns: used(columns, &is_used), rows }
    }
}

pub(super) fn time(time: Time) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}

pub(super) fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(", ")
}

pub(super) fn bindings(row: &Row) -> String {
    joined(row.bindings.iter().map(|BindingRef { name, aggregate }| match aggregate {
        Some(aggregate) => format!("{name} (through {aggregate})"),
        None => name.clone(),
    }))
}

/// A justification may span lines.
pub(super) fn one_line(text: Option<&String>) -> String {
    text.map(|it| Vec::from_iter(it.split_whitespace()).join(" ")).unwrap_or_default()
}

impl Register {
    pub(super) fn answer(&self) -> String {
        let Totals { holders, violations, .. } = self.totals;
        let read = self.clusters.iter().filter(|it| it.totals.is_some()).count();
        let place = if self.clusters.len() > 1 {
            format!(" in {}", count(read, "cluster"))
        } else {
            String::new()
        };
        let verb = if holders == 1 { "holds" } else { "hold" };
        let found = format!("{} {verb} exec{place}.", count(holders, "subject"));
        let reasons = match violations {
            0 if holders == 0 => String::new(),
            0 if !self.is_complete() => " Those have a reason.".into(),
            0 => " Each has a reason.".into(),
            1 => " 1 of them has no reason.".into(),
            _ => format!(" {violations} of them have no reason."),
        };
        let others = match self.indirect.len() {
            0 => String::new(),
            number => format!(" {number} more can get it."),
        };
        match self.is_complete() {
            true => found + &reasons + &others,
            false => format!("Incomplete: in what could be read, {found}{reasons}{others}"),
        }
    }

    /// When and from what it was made.
    pub(super) fn provenance(&self) -> String {
        format!(
            "Made {} by {} from {}.",
            time(self.generated_at),
            self.generator,
            joined(&self.made_from)
        )
    }

    /// `None` without an earlier register.
    pub(super) fn news(&self) -> Option<String> {
        let Changes { since, gained, lost, can_regain, new_exceptions, not_compared } =
            self.changes.as_ref()?;
        let caveat = match &not_compared[..] {
            [] => String::new(),
            names => format!(" Not compared, or only in part: {}.", joined(names)),
        };
        let regaining = match can_regain.len() {
            0 => String::new(),
            number => format!(" {number} can regain the exec that was taken away."),
        };
        Some(format!(
            "Since {}: {} gained exec, {} lost it, and {}.{regaining}{caveat}",
            time(*since),
            count(Totals::of(gained).holders, "subject"),
            Totals::of(lost).holders,
            match new_exceptions.len() {
                1 => "1 exception is new".into(),
                number => format!("{number} exceptions are new"),
            },
        ))
    }

    pub(super) fn cluster_table(&self) -> Table {
        let rows = self.clusters.iter().map(|Cluster { name, totals, complete, evidence }| {
            let figure =
                |of: fn(Totals) -> usize| totals.map(|it| of(it).to_string()).unwrap_or_default();
            let gap = match (totals, complete) {
                (None, _) => "not read",
                (_, false) => "read in part",
                _ => "",
            };
            [
                name.clone(),
                figure(|it| it.holders),
                figure(|it| it.violations),
                figure(|it| it.excepted),
                figure(|it| it.stock),
                evidence
                    .map(|[first, last]| format!("{} to {}", time(first), time(last)))
                    .unwrap_or_default(),
                gap.into(),
            ]
        });
        Table::new(
            "Clusters",
            ["Cluster", "Holders", "No reason", "Excepted", "Stock", "Audit evidence", "Note"],
            rows,
        )
    }

    /// All but the clusters, and none that is empty.
    pub(super) fn tables(&self) -> Vec<Table> {
        let mut tables = Vec::new();
        if let Some(Changes { gained, lost, can_regain, new_exceptions, .. }) = &self.changes {
            tables.extend([
                self.holder_table("Gained exec", gained),
                self.holder_table("Lost exec", lost),
                self.indirect_table("Can regain exec", can_regain),
                self.exception_table("New exceptions", new_exceptions.iter()),
            ]);
        }
        let unsound = self.exceptions.iter().filter(|it| it.state != State::Live);
        tables.extend([
            self.holder_table("Holders of exec", &self.holders),
            self.indirect_table("Can get exec", &self.indirect),
            self.exception_table("Exceptions to review", unsound),
            self.narrowed_table(),
        ]);
        tables.retain(|table| !table.rows.is_empty());
        tables
    }

    /// Empty where there is only one.
    fn cluster_cell(&self, name: &str) -> String {
        if self.clusters.len() > 1 { name.into() } else { String::new() }
    }

    fn holder_table(&self, title: &str, rows: &[Row]) -> Table {
        let has_evidence =
            |name| self.clusters.iter().any(|it| it.name == name && it.evidence.is_some());
        let cells = rows.iter().map(|row| {
            let passed = joined(
                row.controls
                    .iter()
                    .filter(|it| it.result == CheckResult::Pass)
                    .map(|it| it.control),
            );
            let otherwise =
                |applies: bool, word: &str| if applies { word.into() } else { String::new() };
            [
                self.cluster_cell(&row.cluster),
                row.subject.to_string(),
                list(&row.workloads, MOST_NAMED),
                row.role.clone(),
                bindings(row),
                list(&row.nodes, MOST_NAMED),
                row.standing.to_string(),
                one_line(row.owner.as_ref()),
                one_line(row.ticket.as_ref()),
                row.expires.map_or(otherwise(row.standing == Standing::Excepted, "never"), time),
                if passed.is_empty() {
                    otherwise(!row.controls.is_empty(), "none")
                } else {
                    passed
                },
                row.last_use.map_or(otherwise(has_evidence(&*row.cluster), "not seen"), time),
                if row.reason.is_some() { one_line(row.reason.as_ref()) } else { "(none)".into() },
            ]
        });
        let columns = [
            "Cluster",
            "Subject",
            "Workloads",
            "Role",
            "Binding",
            "Only on",
            "Standing",
            "Owner",
            "Ticket",
            "Expires",
            "Controls passed",
            "Last use",
            "Reason",
        ];
        Table::new(title, columns, cells)
    }

    fn indirect_table(&self, title: &str, rows: &[Indirect]) -> Table {
        let cells = rows.iter().map(|Indirect { cluster, subject, role, how, .. }| {
            [self.cluster_cell(cluster), subject.to_string(), role.clone(), how.clone()]
        });
        Table::new(title, ["Cluster", "Subject", "Role", "How"], cells)
    }

    fn exception_table<'a>(
        &self,
        title: &str,
        exceptions: impl Iterator<Item = &'a Exception>,
    ) -> Table {
        let cells = exceptions.map(|it| {
            [
                self.cluster_cell(&it.cluster),
                it.name.clone(),
                it.state.to_string(),
                list(&it.subjects, MOST_NAMED),
                list(&it.roles, MOST_NAMED),
                one_line(it.owner.as_ref()),
                one_line(it.ticket.as_ref()),
                it.expires.map_or("never".into(), time),
                one_line(Some(&it.justification)),
            ]
        });
        Table::new(
            title,
            [
                "Cluster",
                "Exception",
                "State",
                "Subjects",
                "Roles",
                "Owner",
                "Ticket",
                "Expires",
                "Reason",
            ],
            cells,
        )
    }

    fn narrowed_table(&self) -> Table {
        let cells = self.narrowed.iter().map(
            |Narrowed {
                 cluster,
                 role,
                 since,
                 on_probation,
                 unproven,
                 grant,
                 source_asks_for_proxy,
             }| {
                let notes = [
                    (unproven, "no receipt proves this record"),
                    (on_probation, "in probation"),
                    (source_asks_for_proxy, "its source still asks for nodes/proxy"),
                ];
                [
                    self.cluster_cell(cluster),
                    role.clone(),
                    time(*since),
                    if grant.is_empty() {
                        "nothing".into()
                    } else {
                        joined(grant.iter().map(|it| format!("nodes/{it}")))
                    },
                    joined(notes.iter().filter(|(holds, _)| **holds).map(|(_, note)| note)),
                ]
            },
        );
        Table::new("Narrowed roles", ["Cluster", "Role", "Narrowed", "Added", "Note"], cells)
    }
}
