//! A plan in the words and fields of a report.

use std::collections::BTreeSet;

use kubelet_access_api::{BlockerCode, Recommendation, RuleText, Subresource};

use super::{
    edit::json_patch,
    plan::{Plan, added_resources, editable_rules, proxy_sources},
};
use crate::{
    model::{rule::Rule, text::list},
    verdict::{case::Case, words::resources},
};

/// For a role that violates.
pub(crate) fn recommendation(case: &Case<'_>, plan: &Plan<'_>) -> Recommendation {
    let mut others = case.violated();
    others.remove(&Subresource::Proxy);
    let chart_values: BTreeSet<_> = plan.needs.values().flat_map(|it| &it.chart_values).collect();
    let sources = proxy_sources(case);
    let is_editable = !plan.needs.is_empty() && sources.is_empty() && !plan.forbids_editing();

    let mut advice = Vec::new();
    if !sources.is_empty() && !plan.needs.is_empty() {
        advice.push(format!("Edit the source role {}: its report says how.", list(&sources, 3)));
    } else if is_editable {
        advice.push(change_in_words(plan));
    } else if let Some(blocker) = plan.blockers.first() {
        advice.push(blocker.message.clone());
    }
    if !chart_values.is_empty() {
        advice.push(format!("In its chart, set {}.", list(&chart_values, 4)));
    }
    if !others.is_empty() && (is_editable || plan.needs.is_empty()) {
        advice.push(format!("Remove {}, or allow it in a policy.", resources(others)));
    }

    let change = plan.grant.as_ref().filter(|_| is_editable);
    Recommendation {
        advice: advice.join(" "),
        grant: plan.grant.as_ref().map(|grant| grant.iter().copied().collect()),
        basis: plan.basis(),
        verified: !plan.needs.is_empty() && plan.is_verified(),
        remove: change.map(|_| texts(&plan.removal.removed)).unwrap_or_default(),
        add: change.map(|_| texts(&plan.added)).unwrap_or_default(),
        patch: change.map(|_| json_patch(editable_rules(case), &plan.added).to_string()),
        chart_values: chart_values.into_iter().map(|value| (*value).into()).collect(),
        source_roles: sources.into_iter().map(Into::into).collect(),
        blockers: plan.blockers.clone(),
    }
}

fn change_in_words(plan: &Plan<'_>) -> String {
    let change = match (&plan.grant, added_resources(&plan.added)) {
        (None, _) => {
            "find out what the holders call, and grant that in place of nodes/proxy".into()
        }
        (Some(_), None) => "remove nodes/proxy".into(),
        (Some(_), Some(added)) => format!("replace nodes/proxy with {added}"),
    };
    match plan.blockers.iter().any(|blocker| blocker.code == BlockerCode::ProxyNeeded) {
        true => "Keep nodes/proxy while a holder depends on it: change the holder first, or add an exception.".into(),
        false => format!("{}{}.", change[..1].to_uppercase(), &change[1..]),
    }
}

fn texts(rules: &[Rule]) -> Vec<RuleText> {
    let text = |Rule { api_groups, resources, resource_names, verbs, .. }| RuleText {
        api_groups,
        resources,
        resource_names,
        verbs,
    };
    rules.iter().cloned().map(text).collect()
}
