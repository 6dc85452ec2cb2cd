//! The admission policies that stop new grants.
//!
//! CEL cannot look anything up and has no clock, so what it needs to know is written into the
//! policy as data, and the operator rewrites that when it changes. The logic is in `rbac.yaml`.

mod tables;

use std::ops::Range;

use chrono::{DateTime, Utc};
use kubelet_access_api::{Admission, KubeletAccessPolicySpec};
use serde_json::{Value, json};

use self::tables::Tables;
use crate::{
    cel::{literal, record_variables},
    index::Index,
};

/// An API server's time to compile a literal grows with the square of its length, so a longer table
/// is the sum of several variables.
const CHUNK_BYTES: usize = 2000;
const RBAC: &str = "rbac.authorization.k8s.io";

/// One ValidatingAdmissionPolicy. The chart has a binding of the same name for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
#[non_exhaustive]
pub enum Guard {
    Warn,
    Deny,
    /// Holds excepted subjects to their `paths`.
    Paths,
}

impl Guard {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warn => "kubelet-access-warn",
            Self::Deny => "kubelet-access-deny",
            Self::Paths => "kubelet-access-paths",
        }
    }

    pub fn is_asked_for_by(self, policy: &KubeletAccessPolicySpec) -> bool {
        match self {
            Self::Warn => policy.admission == Some(Admission::Warn),
            Self::Deny => policy.admission == Some(Admission::Deny),
            Self::Paths => policy.exceptions.iter().any(|exception| !exception.paths.is_empty()),
        }
    }
}

impl Index {
    pub fn asks_for(&self, guard: Guard) -> bool {
        self.policies.values().any(|policy| guard.is_asked_for_by(&policy.spec))
    }

    /// The guard's `spec`, with every default filled in as the API server would store it. It lets
    /// the users in `exempt` do anything.
    pub fn guard(&self, guard: Guard, exempt: &[String], now: DateTime<Utc>) -> Value {
        let (mut spec, rule) = match guard {
            Guard::Warn => (self.rbac_guard(Admission::Warn, now), rbac_rule()),
            Guard::Deny => (self.rbac_guard(Admission::Deny, now), rbac_rule()),
            Guard::Paths => (self.paths_guard(now), rule("", &["nodes/proxy"], &["CONNECT"])),
        };
        // Blocking the API server's own reconciliation would keep it from starting.
        let exempt: Vec<_> =
            exempt.iter().map(String::as_str).chain(["system:apiserver"]).collect();
        let condition = format!("!(request.userInfo.username in {})", literal(&json!(exempt)));
        if let Some(conditions) = spec["matchConditions"].as_array_mut() {
            conditions.push(json!({"name": "not-exempt", "expression": condition}));
        }
        spec["failurePolicy"] = "Fail".into();
        spec["matchConstraints"] = json!({
            "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}, "resourceRules": [rule],
        });
        spec
    }

    fn rbac_guard(&self, level: Admission, now: DateTime<Utc>) -> Value {
        let selects = include_str!("selects.cel").trim().replace('\n', " ");
        let logic = record_variables() + &include_str!("rbac.yaml").replace("$SELECTS", &selects);
        // Both files are part of the source, and the cluster tests fail if they do not parse.
        let logic: Vec<Value> = serde_saphyr::from_str(&logic).unwrap_or_default();
        let tables = Tables::new(self, level, now).all().into_iter();
        let variables: Vec<_> =
            tables.flat_map(|(name, table)| variables(name, table)).chain(logic).collect();
        json!({
            "matchConditions": [{
                "name": "not-aggregation",
                // What the controller copies has been judged at its source, label or selector.
                "expression": "!(has(object.aggregationRule) && request.userInfo.username in \
                    ['system:kube-controller-manager', 'system:serviceaccount:kube-system:clusterrole-aggregation-controller'])",
            }],
            "variables": variables,
            "validations": [
                {
                    "expression": "size(variables.refused) == 0",
                    "messageExpression": "variables.message",
                    "message": "This adds kubelet access that policy does not allow, and nodes/proxy means exec. \
                        Use a fine-grained subresource, or add an exception with a justification.",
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

    /// A caller that any exception lets roam is not held to the paths of another.
    fn paths_guard(&self, now: DateTime<Utc>) -> Value {
        let table = Tables::new(self, Admission::Deny, now).paths();
        let logic = [
            json!({"name": "own", "expression": "variables.limits.filter(limit, \
                ('User ' + request.userInfo.username) in limit.subjects || \
                request.userInfo.?groups.orValue([]).exists(group, ('Group ' + group) in limit.subjects))"}),
            json!({"name": "path", "expression": "[object.?path.orValue('')].map(p, p.startsWith('/') ? p : '/' + p)[0]"}),
        ];
        json!({
            "matchConditions": [],
            "variables": variables("limits", table).into_iter().chain(logic).collect::<Vec<_>>(),
            "validations": [{
                "expression": "size(variables.own) == 0 || \
                    variables.own.exists(limit, size(limit.paths) == 0 || variables.path in limit.paths)",
                "messageExpression": "'Through nodes/proxy, its exception lets ' + request.userInfo.username + \
                    ' call only ' + variables.own.map(limit, limit.paths.join(', ')).join(', ') + '.'",
                "message": "The caller's exception does not list this path.",
                "reason": "Forbidden",
            }],
        })
    }
}

fn rbac_rule() -> Value {
    rule(RBAC, &["clusterroles", "clusterrolebindings"], &["CREATE", "UPDATE"])
}

fn rule(group: &str, resources: &[&str], operations: &[&str]) -> Value {
    json!({"apiGroups": [group], "apiVersions": ["v1"], "resources": resources, "operations": operations, "scope": "*"})
}

/// A list becomes `NAME`. A map becomes `NAME`, a list of maps of which one may hold a key.
fn variables(name: &str, table: Value) -> Vec<Value> {
    let (items, open, close): (Vec<_>, _, _) = match &table {
        Value::Array(items) => {
            (items.iter().map(|it| format!("dyn({})", literal(it))).collect(), "[", "]")
        }
        Value::Object(entries) => {
            let entry =
                |(key, value): (&String, _)| format!("{}: dyn({})", json!(key), literal(value));
            (entries.iter().map(entry).collect(), "[{", "}]")
        }
        scalar => return vec![json!({"name": name, "expression": literal(scalar)})],
    };
    let mut chunks = vec![String::new()];
    for item in items {
        match chunks.last_mut() {
            Some(chunk) if chunk.len() + item.len() <= CHUNK_BYTES => *chunk += &(item + ","),
            _ => chunks.push(item + ","),
        }
    }
    let whole = json!({"name": name, "expression": sum(name, 0..chunks.len())});
    let parts = chunks.into_iter().enumerate().map(|(index, chunk)| {
        json!({"name": format!("{name}{index}"), "expression": format!("dyn({open}{}{close})", chunk.trim_end_matches(','))})
    });
    parts.chain([whole]).collect()
}

/// Balanced, since CEL limits how deep an expression may nest.
fn sum(name: &str, parts: Range<usize>) -> String {
    let middle = parts.start.midpoint(parts.end);
    match parts.len() {
        ..=1 => format!("variables.{name}{middle}"),
        _ => format!("({} + {})", sum(name, parts.start..middle), sum(name, middle..parts.end)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_table_becomes_short_expressions_that_hold_each_row_once_and_in_order() {
        for rows in [0, 1, 200, 20_000] {
            let table: Value = (0..rows).map(|row| format!("row-{row}")).collect();
            let all = variables("t", table.clone());
            let text = |variable: &Value| variable["expression"].as_str().unwrap().to_owned();
            let (whole, parts) = all.split_last().unwrap();
            assert!(parts.iter().all(|part| text(part).len() < CHUNK_BYTES + 10));

            let terms = text(whole).replace(['(', ')'], "");
            let names =
                parts.iter().map(|it| format!("variables.{}", it["name"].as_str().unwrap()));
            assert!(terms.split(" + ").eq(names));
            let joined: String = parts.iter().map(text).collect();
            assert_eq!(joined.split('"').skip(1).step_by(2).collect::<Value>(), table);
        }
    }
}
