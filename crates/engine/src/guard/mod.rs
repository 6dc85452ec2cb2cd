//! The admission policies that stop new grants.
//!
//! CEL cannot look anything up and has no clock, so what it needs to know is written into the
//! policy as data, and the operator rewrites that when it changes. The logic is in `rbac.yaml`.

pub mod cel;
mod excuses;
mod fit;
mod paths;
mod rbac;
mod tables;

use chrono::{DateTime, Utc};
use kubelet_access_api::{Admission, KubeletAccessPolicySpec};
use serde_json::{Value, json};

use self::cel::literal;
use crate::{index::Index, model::text::list};

const RBAC: &str = "rbac.authorization.k8s.io";

/// A guard as it is to be stored.
#[derive(Clone, Debug, PartialEq)]
pub struct GuardPolicy {
    /// With every default filled in, as the API server would store it.
    pub spec: Value,
    /// The roles and policies that did not fit into it whole, in words. For them it may refuse what
    /// policy allows.
    pub inexact_for: Option<String>,
}

/// What differs from one guard to the next.
struct Draft {
    spec: Value,
    /// The roles and policies with a row that did not fit, as a message names them.
    left_out: Vec<String>,
}

/// One ValidatingAdmissionPolicy. The chart has a binding of the same name for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub enum Guard {
    /// Warns about new grants, on the roles whose strictest policy has `admission: Warn`.
    Warn,
    /// Rejects new grants, on the roles whose strictest policy has `admission: Deny`.
    Deny,
    /// Holds excepted subjects to their `paths`.
    Paths,
}

impl Guard {
    /// The name of the policy, and of its binding.
    pub fn name(self) -> &'static str {
        match self {
            Self::Warn => "kubelet-access-warn",
            Self::Deny => "kubelet-access-deny",
            Self::Paths => "kubelet-access-paths",
        }
    }

    /// Whether the operator must keep this guard because of `policy`.
    pub fn is_asked_for_by(self, policy: &KubeletAccessPolicySpec) -> bool {
        match self {
            Self::Warn => policy.admission == Some(Admission::Warn),
            Self::Deny => policy.admission == Some(Admission::Deny),
            Self::Paths => policy.exceptions.iter().any(|exception| !exception.paths.is_empty()),
        }
    }
}

impl GuardPolicy {
    pub(crate) fn new(index: &Index, guard: Guard, exempt: &[String], now: DateTime<Utc>) -> Self {
        let (Draft { mut spec, left_out }, rule) = match guard {
            Guard::Warn => (rbac::draft(index, Admission::Warn, now), rbac_rule()),
            Guard::Deny => (rbac::draft(index, Admission::Deny, now), rbac_rule()),
            Guard::Paths => (paths::draft(index, now), rule("", &["nodes/proxy"], &["CONNECT"])),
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
        Self { spec, inexact_for: (!left_out.is_empty()).then(|| list(left_out, 3)) }
    }
}

fn rbac_rule() -> Value {
    rule(RBAC, &["clusterroles", "clusterrolebindings"], &["CREATE", "UPDATE"])
}

fn rule(group: &str, resources: &[&str], operations: &[&str]) -> Value {
    json!({"apiGroups": [group], "apiVersions": ["v1"], "resources": resources, "operations": operations, "scope": "*"})
}
