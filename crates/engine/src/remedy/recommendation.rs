//! A plan in the words and fields of a report.

use std::collections::BTreeSet;

use kubelet_access_agents::ChartValue;
use kubelet_access_api::{Action, BlockerCode, Recommendation, RuleText, Subresource};
use serde_json::json;

use super::{
    action,
    patch::{additions, removals},
    plan::{Plan, added_resources, editable_rules, proxy_sources},
};
use crate::{
    model::{names::chart_label, rule::Rule, text::list},
    verdict::{case::Case, lapses::unbinding_advice, words::resources},
};

/// For a role that violates.
pub(crate) fn recommendation(case: &Case<'_>, plan: &Plan<'_>) -> Recommendation {
    let mut others = case.violated();
    others.remove(&Subresource::Proxy);
    let chart_values = chart_values(case, plan);
    let caveats =
        BTreeSet::from_iter(plan.needs.values().flat_map(|it| &it.caveats).map(String::as_str));
    let caveats =
        Vec::from_iter(caveats.into_iter().chain(chart_values.iter().filter_map(|it| it.note)));
    let chart_values = BTreeSet::from_iter(chart_values.iter().map(|it| it.value));
    let sources = proxy_sources(case);
    let is_editable = plan.has_violators() && sources.is_empty() && !plan.forbids_editing();

    let mut advice = Vec::new();
    if !sources.is_empty() && plan.has_violators() {
        advice.push(format!("Edit the source role {}: its report says how.", list(&sources, 3)));
    } else if is_editable {
        advice.push(change_in_words(plan));
    } else if let Some(blocker) = plan.blockers.first() {
        advice.push(blocker.message.clone());
    }
    if !plan.new_holders.is_empty() {
        advice.push(format!(
            "Unbind {}, who got exec by being bound while the role was narrowed.",
            list(&plan.new_holders, 3)
        ));
    }
    if !chart_values.is_empty() {
        let values = list(&chart_values, 4);
        advice.push(match plan.is_verified() {
            true => format!("In its chart, set {values}."),
            false => format!("Its chart has a way, once you have checked that it fits: {values}."),
        });
    }
    if !others.is_empty() && (is_editable || !plan.has_violators()) {
        advice.push(format!("Remove {}, or allow it in a policy.", resources(others)));
    }

    let action = action::of_role(case, plan);
    if let Some(unbinding) = unbinding_advice([case], |_| true) {
        let is_all =
            case.violators().all(|it| action::has_lapsed(case, it)) && action == Action::Unbind;
        advice.splice(..if is_all { advice.len() } else { 0 }, [unbinding]);
    }

    let change = plan.grant.as_ref().filter(|_| is_editable);
    Recommendation {
        action: Some(action),
        advice: advice.join(" "),
        grant: plan.grant.as_ref().map(|grant| grant.iter().copied().collect()),
        basis: plan.basis(),
        verified: plan.has_violators() && plan.is_verified(),
        remove: change.map(|_| texts(&plan.removal.removed)).unwrap_or_default(),
        add: change.map(|_| texts(&plan.added)).unwrap_or_default(),
        patch: change.map(|_| {
            json!([removals(editable_rules(case)), additions(&plan.added)].concat()).to_string()
        }),
        chart_values: chart_values.into_iter().map(Into::into).collect(),
        caveats: caveats.into_iter().map(|caveat| format!("{caveat}.")).collect(),
        source_roles: sources.into_iter().map(Into::into).collect(),
        blockers: plan.blockers.clone(),
    }
}

/// The values of the chart that the role comes from. One that narrows the role is left out where that would
/// break a holder.
fn chart_values<'a>(case: &Case<'_>, plan: &'a Plan<'_>) -> BTreeSet<&'a ChartValue> {
    use BlockerCode::{KubeletTooOld, ProxyNeeded, SharedWithException};
    let would_break = plan
        .blockers
        .iter()
        .any(|it| matches!(it.code, ProxyNeeded | KubeletTooOld | SharedWithException));
    let values = plan.needs.values().flat_map(|needs| {
        needs.chart_values.iter().filter(|value| match chart_label(&case.role.labels) {
            Some(label) => value.is_for(label),
            None => needs.charts.iter().any(|label| value.is_for(label)),
        })
    });
    values.filter(|value| value.ends_need || !would_break).collect()
}

fn change_in_words(plan: &Plan<'_>) -> String {
    const CHECK: &str = "First find out what the holders call. No fine-grained grant serves a call \
                         through the API server (/api/v1/nodes/NAME/proxy/…).";
    let has = |code| plan.blockers.iter().any(|blocker| blocker.code == code);
    if has(BlockerCode::ProxyNeeded) {
        return "Keep nodes/proxy while a holder depends on it: change the holder first, or add an exception.".into();
    }
    match (&plan.grant, added_resources(&plan.added), plan.is_verified()) {
        (None, ..) => format!(
            "{CHECK} If they call kubelets directly, grant those subresources in place of nodes/proxy."
        ),
        (_, None, true) => "Remove nodes/proxy.".into(),
        (_, Some(added), true) => format!("Replace nodes/proxy with {added}."),
        (_, None, false) => format!(
            "{CHECK} If the rest of the role serves all their calls, nodes/proxy can be removed."
        ),
        (_, Some(added), false) => format!(
            "{CHECK} If they call kubelets directly and need no more, {added} can take the place of nodes/proxy."
        ),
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
