//! What is worth saying about a role.

use std::{cell::LazyCell, cmp::Reverse, collections::BTreeSet};

use kubelet_access_api::{
    CheckResult, Compliance, ControlCheck, Finding, FindingCode, Reacher, RoleKind, Severity,
    Subresource,
};

use super::{
    case::Case, exception_rules::breach, missing_grants::MissingGrants, reach::describe,
    words::resources,
};
use crate::{
    index::aggregation::Traced,
    model::{
        kind::Kind,
        policy::has_expired,
        rule::resource_matches,
        subject::breadth,
        text::{list, mention},
        time::rfc3339,
    },
};

/// The report lists them all by itself.
const MOST_REACHERS: usize = 5;

fn finding(code: FindingCode, severity: Severity, message: impl Into<String>) -> Finding {
    Finding { code, severity, message: message.into() }
}

/// The most that can be said of a set of grants: "every node", or the nodes that they name.
fn reach<'a>(grants: impl Iterator<Item = &'a Traced<'a>>) -> Option<String> {
    let grants: Vec<_> = grants.map(|traced| &traced.grant).collect();
    let nodes: BTreeSet<_> = grants.iter().flat_map(|grant| &grant.nodes).collect();
    match grants.iter().any(|grant| grant.nodes.is_empty()) {
        true => Some("every node".into()),
        false => (!nodes.is_empty()).then(|| format!("node {}", list(nodes, 3))),
    }
}

/// Worst first.
pub(crate) fn findings(
    case: &Case<'_>,
    compliance: Compliance,
    reachers: &[Reacher],
    missing: &MissingGrants,
) -> Vec<Finding> {
    let mut findings = on_proxy(case);
    findings.extend(on_other_subresources(case));
    findings.extend(on_wildcards(case));
    findings.extend(on_broad_groups(case));
    findings.extend(on_widened_stock_role(case));
    findings.extend(on_lapsed_exceptions(case));
    findings.extend(on_holders(case));
    findings.extend(
        missing.messages.iter().map(|it| finding(FindingCode::MissingGrant, Severity::Medium, it)),
    );
    let indirect = reachers.iter().take(MOST_REACHERS).map(describe);
    findings.extend(indirect.map(|it| finding(FindingCode::IndirectAccess, Severity::Medium, it)));
    findings.extend(on_vain_grants(case));
    findings.extend(on_role_bindings(case));
    let ceiling = match compliance {
        Compliance::System => Severity::Info,
        Compliance::Inactive => Severity::Low,
        _ => Severity::Critical,
    };
    findings.iter_mut().for_each(|finding| finding.severity = finding.severity.min(ceiling));
    findings.sort_by_key(|finding| (Reverse(finding.severity), finding.code));
    findings
}

/// `severity` if somebody holds the subresource against policy, else low.
fn if_violated(case: &Case<'_>, subresource: Subresource, severity: Severity) -> Severity {
    if case.violated().contains(&subresource) { severity } else { Severity::Low }
}

fn reach_of(case: &Case<'_>, subresource: Subresource) -> Option<String> {
    reach(case.grants.iter().filter(|traced| traced.grant.subresource == subresource))
}

fn on_proxy(case: &Case<'_>) -> Vec<Finding> {
    let via = |verb| reach(case.grants.iter().filter(|traced| traced.grant.execs_via(verb)));
    let severity = if_violated(case, Subresource::Proxy, Severity::Critical);
    let mut findings = Vec::new();
    findings.extend(via("get").map(|nodes| {
        let message = format!(
            "get on nodes/proxy runs commands in any container on {nodes}, \
             because the kubelet's exec handshake is a GET."
        );
        finding(FindingCode::ExecViaGet, severity, message)
    }));
    findings.extend(via("create").map(|nodes| {
        let message = format!("create on nodes/proxy runs commands in any container on {nodes}.");
        finding(FindingCode::ExecViaCreate, severity, message)
    }));
    if let (true, Some(nodes)) = (findings.is_empty(), reach_of(case, Subresource::Proxy)) {
        let message = format!(
            "update, patch or delete on nodes/proxy cannot exec, but reads the kubelet's \
             configuration and sends such requests to any port on {nodes}."
        );
        findings.push(finding(
            FindingCode::ProxyWithoutExec,
            severity.min(Severity::Medium),
            message,
        ));
    }
    findings
}

fn on_other_subresources(case: &Case<'_>) -> Vec<Finding> {
    use Subresource::{Checkpoint, Log, Proxy};
    let mut findings = Vec::new();
    findings.extend(reach_of(case, Checkpoint).map(|nodes| {
        let message = format!(
            "nodes/checkpoint writes the memory of any container on {nodes}, \
             secrets included, to the node's disk."
        );
        let severity = if_violated(case, Checkpoint, Severity::High);
        finding(FindingCode::CheckpointAccess, severity, message)
    }));
    findings.extend(reach_of(case, Log).map(|nodes| {
        let message = format!(
            "nodes/log reads the whole log folder of {nodes}: \
             the system's logs, and those of every pod in every namespace."
        );
        finding(FindingCode::LogAccess, if_violated(case, Log, Severity::High), message)
    }));
    let mut rest = &case.granted() - &case.allowed;
    rest.retain(|subresource| ![Proxy, Checkpoint].contains(subresource));
    if let Some(severity) = rest.iter().map(|it| if_violated(case, *it, Severity::Medium)).max() {
        let stating = case.policies.iter().filter(|(_, policy)| {
            policy.spec.allow.as_ref().is_some_and(|it| !rest.iter().all(|r| it.contains(r)))
        });
        let policies = list(stating.map(|(name, _)| name), 3);
        let message = format!("Policy {policies} does not allow {}.", resources(rest));
        findings.push(finding(FindingCode::AccessNotAllowed, severity, message));
    }
    findings
}

fn on_wildcards(case: &Case<'_>) -> Option<Finding> {
    let unnamed: Vec<_> =
        case.grants.iter().filter(|it| !it.rule.names(it.grant.subresource)).collect();
    let subresources: BTreeSet<_> = unnamed.iter().map(|it| it.grant.subresource).collect();
    let severity = subresources.iter().map(|it| if_violated(case, *it, Severity::Medium)).max()?;
    let wildcards: BTreeSet<_> = (unnamed.iter())
        .flat_map(|it| {
            it.rule.resources.iter().filter(|r| resource_matches(r, it.grant.subresource))
        })
        .map(|resource| format!("\"{resource}\""))
        .collect();
    let reached = match subresources.len() {
        ..=3 => resources(subresources),
        all => format!("{all} kubelet subresources"),
    };
    let message =
        format!("The wildcard {} reaches {reached} without saying so.", list(wildcards, 3));
    Some(finding(FindingCode::WildcardAccess, severity, message))
}

fn on_broad_groups(case: &Case<'_>) -> impl Iterator<Item = Finding> {
    case.standings.iter().filter_map(|(subject, standing)| {
        let breadth = breadth(subject)?;
        let severity = match (standing.compliance(), breadth.is_public) {
            (Compliance::Violation, true) => Severity::Critical,
            (Compliance::Violation, false) | (_, true) => Severity::High,
            (_, false) => Severity::Medium,
        };
        let message = format!("{} holds it, which is {}.", mention(subject), breadth.members);
        Some(finding(FindingCode::BroadGroup, severity, message))
    })
}

fn on_widened_stock_role(case: &Case<'_>) -> Option<Finding> {
    let stock = case.stock()?;
    let added: Vec<_> = case.granted().into_iter().filter(|it| !stock.grants(*it)).collect();
    let severity = added.iter().map(|it| if_violated(case, *it, Severity::High)).max()?;
    let message = format!("The stock role of this name does not grant {}.", resources(added));
    Some(finding(FindingCode::StockRoleWidened, severity, message))
}

fn on_lapsed_exceptions(case: &Case<'_>) -> Vec<Finding> {
    let (roles, role) = (&case.index.cluster_roles, &case.reference.name);
    let relatives = LazyCell::new(|| &roles.upstream(role) | &roles.downstream(role));
    let mut unique = BTreeSet::new();
    for (subject, standing) in &case.standings {
        for (policy, exception) in &standing.lapsed {
            let name = mention(format_args!("{policy}/{}", exception.name));
            if let Some(expired) = exception.expires.filter(|_| has_expired(exception, case.now)) {
                unique.insert((
                    FindingCode::ExceptionExpired,
                    format!("Exception {name} expired at {}.", rfc3339(expired)),
                ));
                continue;
            }
            let mut named = exception.roles.iter().filter(|role| relatives.contains(role.as_str()));
            if let Some(breach) =
                named.find_map(|role| breach(case.index, role, exception, case.now))
            {
                unique.insert((
                    FindingCode::ExceptionVoid,
                    format!("Exception {name} is void, as {breach}."),
                ));
                continue;
            }
            let mut checks = exception.require.iter().map(|it| case.check(*it, subject, standing));
            unique.extend(checks.find(|check| check.result != CheckResult::Pass).map(|check| {
                let (who, ControlCheck { control, message, .. }) = (mention(subject), check);
                (
                    FindingCode::ExceptionVoid,
                    format!(
                        "Exception {name} is void for {who}, as it requires {control}. {message}"
                    ),
                )
            }));
        }
    }
    unique.into_iter().map(|(code, message)| finding(code, Severity::Medium, message)).collect()
}

fn on_holders(case: &Case<'_>) -> impl Iterator<Item = Finding> {
    let weighty = case.standings.iter().filter(|(_, it)| it.exceeds_policy());
    let flags = weighty.flat_map(|(subject, _)| case.controls.flags(subject, &case.topics));
    flags.map(|(code, severity, message)| finding(code, severity, message))
}

fn on_vain_grants(case: &Case<'_>) -> Vec<Finding> {
    let granted = case.granted();
    let reasons = case.role.rules.iter().flat_map(|(_, rule)| match case.reference.kind {
        RoleKind::ClusterRole => rule.vain_reasons(|subresource| granted.contains(&subresource)),
        RoleKind::Role => (rule.named_resources().map(mention))
            .map(|name| format!("{name} grants nothing in a Role: nodes have no namespace"))
            .collect(),
    });
    let unique: BTreeSet<_> = reasons.collect();
    (unique.into_iter())
        .map(|reason| finding(FindingCode::GrantInVain, Severity::Low, reason + "."))
        .collect()
}

/// A RoleBinding to a wildcard role is how namespaces get their admins, and is no mistake.
fn on_role_bindings(case: &Case<'_>) -> Option<Finding> {
    if !case.grants.iter().any(|traced| traced.rule.names(traced.grant.subresource)) {
        return None;
    }
    let bindings = case.index.bindings.to(&case.reference.name, Kind::RoleBinding);
    let names = list(bindings.map(|(key, _)| format!("{}/{}", key.namespace, key.name)), 3);
    let message =
        format!("RoleBinding {names} gives no kubelet access: only a ClusterRoleBinding can.");
    (!names.is_empty()).then(|| finding(FindingCode::RoleBindingInVain, Severity::Low, message))
}
