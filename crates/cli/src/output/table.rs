//! Reports as a table for a terminal.

use comfy_table::{Table, presets};
use kubelet_access_api::Holder;
use kubelet_access_engine::text::{mention, printable};

use super::words;
use crate::review::{Report, Review};

pub(super) fn blocks(review: &Review<'_>) -> impl Iterator<Item = String> {
    let overview = (!review.reports.is_empty()).then(|| overview(review));
    let details = review.detailed().map(details);
    overview.into_iter().chain(details).chain([review.ending()])
}

/// Columns as kubectl prints them. Rows that name a context get a first column for it.
pub(crate) fn columns<'a, const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = (Option<&'a str>, [String; N])>,
) -> String {
    let mut rows = rows.peekable();
    let context = rows.peek().and_then(|(context, _)| context.and(Some("CONTEXT")));
    let rows = rows.map(|(context, cells)| context.map(mention).into_iter().chain(cells).collect());
    grid(context.into_iter().chain(header).map(Into::into).collect(), rows)
}

pub(crate) fn grid(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt()
}

fn overview(review: &Review<'_>) -> String {
    let rows = review.reports.iter().map(|report| {
        let status = &report.evaluation.status;
        let cells = [
            words::role_name(report),
            words::verdict(report),
            status.can_exec.to_string(),
            status.subject_count.to_string(),
            status.severity.to_string(),
        ];
        (report.cluster, cells)
    });
    columns(["ROLE", "VERDICT", "EXEC", "HOLDERS", "SEVERITY"], rows)
}

fn details(report: &Report<'_>) -> String {
    let mut lines = vec![report.title()];
    lines.extend(report.notable_findings().map(|it| format!("  {}: {}", it.code, it.message)));
    lines.extend(report.violators().take(words::FEW).flat_map(holder_lines));
    lines.extend(words::further_violators(report).map(|line| format!("  {line}")));
    lines.extend(report.advice().map(|advice| format!("  Advice: {advice}")));
    lines.extend(report.blockers().map(|it| format!("    {}: {}", it.code, it.message)));
    lines.extend(report.caveats().map(|caveat| format!("    Note: {caveat}")));
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn holder_lines(holder: &Holder) -> Vec<String> {
    let mut lines = vec![format!("  {} {}", holder.subject(), words::standing(holder))];
    lines.extend(
        holder.bindings.iter().take(words::FEW).map(|it| format!("    by {}", words::binding(it))),
    );
    lines.extend(
        holder.workloads.iter().take(words::FEW).map(|workload| format!("    in {workload}")),
    );
    lines.extend(words::further_parts(holder, words::FEW).map(|line| format!("    {line}")));
    lines
}
