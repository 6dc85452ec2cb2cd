//! Phrases that several forms share. They hold users' text, which each form must escape.

use kubelet_access_api::{Access, BindingRef, Blocker, Holder, Reason, RoleKind};
use kubelet_access_engine::{
    rfc3339,
    text::{count, list, mention},
};

use crate::review::Report;

/// The bare name of a ClusterRole, and the kind too for a Role.
pub(super) fn role_name(report: &Report<'_>) -> String {
    let role = &report.evaluation.role;
    if role.kind == RoleKind::ClusterRole { mention(&role.name) } else { mention(role) }
}

pub(super) fn verdict(report: &Report<'_>) -> String {
    let known = if report.is_known == Some(true) { " (baseline)" } else { "" };
    format!("{}{known}", report.evaluation.status.compliance)
}

pub(super) fn binding(binding: &BindingRef) -> String {
    let through = binding.aggregate.as_ref().map(|it| format!(", through {it}"));
    format!("ClusterRoleBinding {}{}", binding.name, through.unwrap_or_default())
}

pub(crate) fn blocker(report: &Report<'_>, blocker: &Blocker) -> String {
    let is_from_files = report.input.provenances.is_some();
    if is_from_files { report.evaluation.message_for_files(blocker) } else { &blocker.message }
        .into()
}

/// How a holder stands, to follow its name.
pub(super) fn standing(holder: &Holder) -> String {
    match &holder.stock {
        _ if !holder.violates.is_empty() => format!("holds {}", list(&holder.violates, usize::MAX)),
        _ if !holder.exceptions.is_empty() => {
            format!("is excepted by {}", list(&holder.exceptions, usize::MAX))
        }
        Some(distribution) => format!("is a stock holder in {distribution}"),
        None => "holds only what is allowed".into(),
    }
}

/// What an exception says, to follow [`standing`].
pub(super) fn reason(Reason { justification, owner, ticket, expires, .. }: &Reason) -> String {
    let expiry = expires.map_or("never expires".into(), |it| format!("expires {}", rfc3339(it)));
    let facts = [
        owner.as_ref().map(|it| format!("owner {it}")),
        ticket.as_ref().map(|it| format!("ticket {it}")),
        Some(expiry),
    ];
    let justification = Vec::from_iter(justification.split_whitespace()).join(" ");
    format!("because: {justification} ({})", Vec::from_iter(facts.into_iter().flatten()).join(", "))
}

pub(super) fn access(access: &Access) -> String {
    let Access { subresource, verbs, resource_names, rule, .. } = access;
    let nodes = match resource_names.is_empty() {
        true => String::new(),
        false => format!(" of {}", list(resource_names, usize::MAX)),
    };
    let source = access.source_role.as_ref().map(|it| format!(" of {it}")).unwrap_or_default();
    let allowed = if access.allowed { "allowed" } else { "not allowed" };
    let verbs = list(verbs, usize::MAX);
    format!("{verbs} on nodes/{subresource}{nodes}, by rules[{}]{source}: {allowed}", rule.index)
}

/// So many of a role's holders, and of each holder's bindings and workloads, are named in text for people.
pub(super) const FEW: usize = 5;

pub(super) fn further_violators(report: &Report<'_>) -> Option<String> {
    let rest = report.violators().skip(FEW).count();
    (rest > 0)
        .then(|| format!("and {}. `kubelet-access explain` lists all", count(rest, "more holder")))
}

/// How many bindings and workloads a holder has beyond the first `named` of each.
pub(super) fn further_parts(holder: &Holder, named: usize) -> Option<String> {
    let workloads = usize::try_from(holder.workload_count).unwrap_or_default();
    let rests = [
        (holder.bindings.len().saturating_sub(named), "more binding"),
        (workloads.saturating_sub(holder.workloads.len().min(named)), "more workload"),
    ];
    let parts =
        rests.into_iter().filter(|(rest, _)| *rest > 0).map(|(rest, noun)| count(rest, noun));
    let parts = Vec::from_iter(parts);
    (!parts.is_empty()).then(|| format!("and {}", parts.join(" and ")))
}
