//! The register for a terminal, and as Markdown.

use kubelet_access_engine::text::printable;

use super::{model::Register, tables::Table};
use crate::output::{grid, markdown};

fn all_tables(register: &Register) -> impl Iterator<Item = Table> {
    let says_more =
        register.clusters.len() > 1 || register.clusters.iter().any(|it| it.evidence.is_some());
    says_more.then(|| register.cluster_table()).into_iter().chain(register.tables())
}

fn sentences(register: &Register) -> Vec<String> {
    let gaps = register.gaps.iter().map(|gap| format!("Not read: {gap}"));
    [register.answer()]
        .into_iter()
        .chain(register.news())
        .chain([register.provenance()])
        .chain(gaps)
        .chain(register.cures.iter().cloned())
        .collect()
}

pub(super) fn text(register: &Register) -> String {
    let head =
        Vec::from_iter(sentences(register).iter().map(|it| printable(it).into_owned())).join("\n");
    let tables = all_tables(register).map(|Table { title, columns, rows }| {
        let rows =
            rows.iter().map(|row| row.iter().map(|cell| printable(cell).into_owned()).collect());
        format!("{title}\n{}", grid(columns.iter().map(|it| it.to_uppercase()).collect(), rows))
    });
    Vec::from_iter([head].into_iter().chain(tables)).join("\n\n") + "\n"
}

pub(super) fn markdown(register: &Register) -> String {
    let mut blocks = vec!["# Kubelet exec register".to_owned()];
    blocks.extend(sentences(register).iter().map(markdown::escape));
    for Table { title, columns, rows } in all_tables(register) {
        let rows = rows.iter().map(|row| row.iter().map(markdown::escape).collect());
        blocks.extend([format!("## {title}"), markdown::grid(&columns, rows)]);
    }
    blocks.join("\n\n") + "\n"
}
