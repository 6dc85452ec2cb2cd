//! The guard on roles and bindings: its tables, a stand-in for the rows that do not fit, and its logic.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use kubelet_access_api::{Admission, Subresource};
use serde_json::{Value, json};

use super::{
    Draft,
    cel::{literal, record_variables},
    fit::{Fitted, Variables, shares},
    tables::{Source, Tables, served},
};
use crate::{
    index::Index,
    model::policy::{self, Policy},
};

/// The room for the labels and the names of the roles that were left out.
const LABEL_BYTES: usize = 200 << 10;
const NAME_BYTES: usize = 30 << 10;

pub(super) fn draft(index: &Index, level: Admission, now: DateTime<Utc>) -> Draft {
    let tables = Tables::new(index, level, now);
    let (policies, exceptions) = (tables.policies(), tables.exceptions());
    let (excused, holders) = (tables.excused(), tables.holders_of_named_roles());
    let (aggregates, sources, bound) = (tables.aggregates(), tables.sources(), tables.bound());
    let share = shares([
        policies.wanted_bytes(),
        exceptions.wanted_bytes(),
        excused.wanted_bytes(),
        holders.wanted_bytes(),
        aggregates.wanted_bytes(),
        sources.wanted_bytes(),
        bound.wanted_bytes(),
    ]);
    let (policies, exceptions) = (policies.fit(share[0]), exceptions.fit(share[1]));
    let (excused, holders) = (excused.fit(share[2]), holders.fit(share[3]));
    let (aggregates, sources) = (aggregates.fit(share[4]), sources.fit(share[5]));
    let bound = bound.fit(share[6]);

    let mut variables = Variables::default();
    variables.push("level", (level as u8).to_string());
    variables.list("served", served().map(|row| literal(&row)));
    variables.rows("policies", &policies, Some(policy_for_every_role(&policies)));
    // Whatever is missing from these three excuses nobody.
    variables.rows("exceptions", &exceptions, None);
    variables.lookup("excused", &excused);
    variables.lookup("holder", &holders);
    variables.rows("aggregates", &aggregates, Some(aggregate_of_everything(&aggregates)));
    variables.rows("sources", &sources, None);
    let unlisted: Vec<_> = sources.left_out.iter().map(|row| &row.about).collect();
    variables.list("unlistedSources", unlisted_source(&unlisted).map(|row| literal(&row)));
    variables.prefixes("label", labels_of(&unlisted).iter().map(String::as_str), LABEL_BYTES);
    variables.lookup("bound", &bound);
    let unlisted_roles = bound.left_out.iter().filter_map(|row| row.key.as_deref());
    variables.prefixes("bound", unlisted_roles, NAME_BYTES);
    variables.0.extend(logic());

    let by_name = [&exceptions, &excused, &holders, &bound].into_iter();
    let roles = (by_name.flat_map(|table| &table.left_out).flat_map(|row| &row.about).copied())
        .chain(aggregates.left_out.iter().map(|row| row.about.0))
        .chain(unlisted.iter().map(|source| source.name));
    let roles = BTreeSet::from_iter(roles).into_iter().map(|name| format!("ClusterRole {name}"));
    let policies = policies.left_out.iter().map(|row| format!("policy {}", row.about.0));
    Draft { spec: spec(variables), left_out: policies.chain(roles).collect() }
}

fn logic() -> Vec<Value> {
    let selects = include_str!("selects.cel").trim().replace('\n', " ");
    let logic = record_variables() + &include_str!("rbac.yaml").replace("$SELECTS", &selects);
    // Both files are part of the source, and the cluster tests fail if they do not parse.
    serde_saphyr::from_str(&logic).unwrap_or_default()
}

fn spec(variables: Variables) -> Value {
    json!({
        "matchConditions": [{
            "name": "not-aggregation",
            // What the controller copies has been judged at its source, label or selector.
            "expression": "!(has(object.aggregationRule) && request.userInfo.username in \
                ['system:kube-controller-manager', 'system:serviceaccount:kube-system:clusterrole-aggregation-controller'])",
        }],
        "variables": variables.0,
        "validations": [
            {
                "expression": "size(variables.refused) == 0",
                "messageExpression": "variables.message",
                "message": "This adds kubelet access that policy does not allow, and nodes/proxy means exec. \
                    Use a fine-grained subresource, or add an exception with a justification.",
                "reason": "Forbidden",
            },
            {
                "expression": "!variables.bindsUnlisted",
                "message": "The guard has no room to list this role, which may grant kubelet access that policy \
                    does not allow, so it admits no new subject. The policy's condition GuardInexact says more.",
                "reason": "Forbidden",
            },
            {
                "expression": "!variables.forgesRecord",
                "message": "Only the kubelet-access operator may write the record of a narrowing.",
                "reason": "Forbidden",
            },
        ],
    })
}

/// As strict as the policies that were left out are together, and with none of their exceptions.
fn policy_for_every_role(policies: &Fitted<'_, (&str, &Policy)>) -> Value {
    let left_out = || policies.left_out.iter().map(|row| row.about.1);
    let mut allow = policy::allowed(left_out());
    allow.remove(&Subresource::Checkpoint);
    let level = left_out().filter_map(|policy| policy.spec.admission).max().unwrap_or_default();
    json!({"name": "?", "names": [], "selector": {}, "level": level as u8, "states": true, "allow": allow})
}

/// It has no name, selects every role, and has a holder whom nothing excuses.
fn aggregate_of_everything(aggregates: &Fitted<'_, (&str, BTreeSet<Subresource>)>) -> Value {
    let forbidden: BTreeSet<_> = aggregates.left_out.iter().flat_map(|row| &row.about.1).collect();
    json!({"name": "", "selectors": [{}], "forbidden": forbidden, "holders": [[]], "names": []})
}

/// One source that grants all that the unlisted ones do, on every node.
fn unlisted_source(unlisted: &[&Source<'_>]) -> Option<Value> {
    let granted: BTreeSet<_> = unlisted.iter().flat_map(|source| &source.granted).collect();
    let forbidden: BTreeSet<_> = unlisted.iter().flat_map(|source| &source.forbidden).collect();
    (!unlisted.is_empty())
        .then(|| json!({"subs": granted, "unscoped": granted, "forbidden": forbidden, "names": []}))
}

/// Each label of the sources, as `KEY` and as `KEY=VALUE`.
fn labels_of(sources: &[&Source<'_>]) -> BTreeSet<String> {
    let labels = sources.iter().flat_map(|source| source.labels);
    labels.flat_map(|(key, value)| [key.clone(), format!("{key}={value}")]).collect()
}
