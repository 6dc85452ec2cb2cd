use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::{CustomResource, core::Duration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{Subject, Subresource};

/// What the selected roles may grant, and who is excepted. Every field is optional.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubeletaccess.io",
    version = "v1alpha1",
    kind = "KubeletAccessPolicy",
    plural = "kubeletaccesspolicies",
    shortname = "kap",
    category = "kubelet-access",
    status = "KubeletAccessPolicyStatus",
    derive = "Default",
    derive = "PartialEq",
    doc = "Says which kubelet access roles may grant. Every policy that selects a role applies to it.",
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(name = "Violations", type_ = "integer", json_path = ".status.counts.violation"),
    printcolumn(name = "Excepted", type_ = "integer", json_path = ".status.counts.excepted"),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.narrowing) || !has(self.narrowing.grant) || has(self.roles)",
    "message": "narrowing.grant needs roles: one replacement does not fit every role",
}]))]
pub struct KubeletAccessPolicySpec {
    /// The roles that this policy applies to. Omit it to select every role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<RoleSelector>,

    /// The subresources that anyone may hold. The lists of all policies that select a role
    /// intersect. Where none states one, all but proxy and checkpoint are allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [{
        "rule": "!('proxy' in self)",
        "message": "proxy means exec and cannot be allowed to everyone: add an exception for its holder",
    }]))]
    pub allow: Option<Vec<Subresource>>,

    /// Holders that may keep access which is not allowed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 256),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
    )]
    pub exceptions: Vec<Exception>,

    /// What every policy's exceptions for the selected roles must state. One that falls short is void.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception_rules: Option<ExceptionRules>,

    /// What happens to an RBAC change that adds access which is not allowed: Allow (the default),
    /// Warn or Deny. The strictest of all policies holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admission: Option<Admission>,

    /// Replaces nodes/proxy in the selected roles. Omit it to flag only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub narrowing: Option<Narrowing>,

    /// What programs of your own call on the kubelet, for the holders of the selected roles. A
    /// description vouches for its images: it counts as their configuration, fully understood.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub programs: Vec<Program>,

    /// Stops changes to the selected roles. Reporting goes on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

/// Selects roles. With both fields, both must match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.names) || has(self.selector)",
    "message": "give names or a selector, or omit roles to select every role",
}]))]
pub struct RoleSelector {
    /// Role names, in which * stands for any text and ? for one character.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256), inner(length(min = 1)))]
    pub names: Option<Vec<String>>,

    /// Selects roles by their labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",
        "message": "the selector is empty: omit roles to select every role",
    }]))]
    pub selector: Option<LabelSelector>,
}

/// Lets the named subjects hold the named subresources through the named roles, and nothing more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Exception {
    /// Unique within the policy. Reports and Events refer to it.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,

    /// Exact names of ClusterRoles: the role that is bound, or a source that feeds it through
    /// aggregation.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1)))]
    pub roles: Vec<String>,

    /// The subjects, as their bindings name them. A group does not stand for its members.
    #[schemars(length(min = 1, max = 256), extend("x-kubernetes-validations" = [{
        "rule": "self.all(s, (s.kind == 'ServiceAccount') == has(s.__namespace__))",
        "message": "a ServiceAccount needs a namespace, and a User or Group has none",
    }]))]
    pub subjects: Vec<Subject>,

    /// The subresources that they may hold. A wildcard role grants both proxy and checkpoint.
    #[schemars(length(min = 1, max = 16))]
    pub subresources: Vec<Subresource>,

    /// Why the access is needed, for whoever reviews it next.
    #[schemars(length(min = 1, max = 2048), extend("x-kubernetes-validations" = [{
        "rule": "self.trim() != ''",
        "message": "say why the access is needed",
    }]))]
    pub justification: String,

    /// When the exception lapses, such as "2027-03-01T00:00:00Z". Omit it for never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<DateTime<Utc>>,

    /// Who answers for the access, such as a team.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub owner: Option<String>,

    /// Where it was asked for and approved, such as OPS-142.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub ticket: Option<String>,

    /// Controls that the holder must pass. The exception is void while one fails or cannot be
    /// checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub require: Vec<Control>,

    /// All the kubelet paths that the holder may call through the API server.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 1024), pattern(r"^/")))]
    pub paths: Vec<String>,

    /// The namespaces in whose pods the holder is expected to exec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(min = 1, max = 63)))]
    pub target_namespaces: Vec<String>,
}

/// What exceptions must state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ExceptionRules {
    /// The fields that an exception must have. The lists of all policies unite.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub need: Vec<ExceptionField>,

    /// An exception is void if it never expires, or for as long as its expiry is further away than this,
    /// such as 2160h. The shortest of all policies holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [{
        "rule": "!self.matches('[dwy]') && duration(self) > duration('0s')",
        "message": "give a duration above zero in hours or less, such as 2160h",
    }]))]
    pub expire_within: Option<Duration>,
}

/// An optional field of an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ExceptionField {
    /// Who answers for the access.
    Owner,
    /// Where it was approved.
    Ticket,
    /// When it lapses.
    Expires,
}

/// A program that is not built in, or whose calls cannot be read from its configuration.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// What reports call it.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,

    /// How its images' repositories end, in whole segments and with no tag, such as team/agent.
    #[schemars(length(min = 1, max = 16), inner(length(max = 255), pattern(r"^[^@\s]*[^/:@\s]$")))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.all(image, !image.matches(':[^/]*$'))",
        "message": "give each repository without a tag",
    }]))]
    pub images: Vec<String>,

    /// The subresources that it uses when it dials kubelets directly, which may be none. List proxy
    /// if it goes through the API server, or calls a path that only proxy opens.
    #[schemars(length(max = 16))]
    pub needs: Vec<Subresource>,
}

/// A compensating control.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, Display, VariantArray)]
pub enum Control {
    /// The ServiceAccount has no other powerful permission, such as reading Secrets.
    NoOtherGrants,
    /// The ServiceAccount has no known token Secret, and mounts no token that lasts over an hour.
    ShortLivedTokens,
    /// The grant is limited to certain nodes by resourceNames.
    NodeScoped,
    /// The audit feed is live, and shows both direct calls and calls through the API server.
    Audited,
}

/// What happens to an RBAC change that adds access which is not allowed: Allow (the default),
/// Warn or Deny. The strictest of all policies holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[allow(missing_docs, reason = "with comments on its variants, the CRD would reject null")]
pub enum Admission {
    #[default]
    Allow,
    Warn,
    Deny,
}

/// How nodes/proxy is replaced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Narrowing {
    /// DryRun (the default) shows the change in the report. Apply makes it, and beats DryRun in
    /// another policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<NarrowingMode>,

    /// The subresources that replace nodes/proxy. The lists of all policies unite. An empty list
    /// removes nodes/proxy and adds nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [{
        "rule": "!('proxy' in self)",
        "message": "proxy cannot replace itself",
    }]))]
    pub grant: Option<Vec<Subresource>>,

    /// Applies grant although nothing shows that it is enough.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_unverified: bool,

    /// Also narrows roles that Flux or Argo CD manage. It needs the chart's narrowing.atAdmission, and
    /// Argo CD needs server-side diff.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_git_ops: bool,

    /// With no grant, takes a fully understood configuration as proof enough, and does not wait for
    /// audit evidence.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub use_configuration: bool,

    /// How long nodes/proxy must go unused before audit evidence removes it, such as 168h (the
    /// default). The longest of all policies holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [window_rule()]))]
    pub observe_for: Option<Duration>,

    /// How long after a narrowing a failing holder undoes it, such as 1h (the default). Kubelets
    /// cache an allowed request for 5 minutes, so a shorter time may see nothing. The longest of
    /// all policies holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [window_rule()]))]
    pub probation: Option<Duration>,
}

fn window_rule() -> serde_json::Value {
    serde_json::json!({
        // Days are the likely mistake, and would get the parser's error in place of this message.
        "rule": "!self.matches('[dwy]') && duration(self) >= duration('0s') && duration(self) <= duration('8760h')",
        "message": "give a duration of at most 8760h, such as 30m or 168h",
    })
}

/// DryRun (the default) shows the change in the report. Apply makes it, and beats DryRun in
/// another policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[allow(missing_docs, reason = "with comments on its variants, the CRD would reject null")]
pub enum NarrowingMode {
    #[default]
    DryRun,
    Apply,
}

/// What the operator made of the policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeletAccessPolicyStatus {
    /// The generation of the policy that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready is true once the reports reflect this generation. Stalled is true while the policy
    /// cannot be used.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// The reports on the roles that this policy selects, by verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,

    /// The exceptions that have lapsed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expired_exceptions: Vec<String>,

    /// The exceptions that lapse within seven days.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expiring_exceptions: Vec<String>,

    /// The exceptions that have not lapsed and excuse nobody.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unused_exceptions: Vec<String>,
}

/// The number of selected roles that have each verdict.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    /// Roles through which somebody holds access that is not allowed.
    pub violation: i64,
    /// Roles whose every such holder is excepted or stock.
    pub excepted: i64,
    /// Roles that grant nobody anything.
    pub inactive: i64,
    /// Roles that grant only what is allowed.
    pub compliant: i64,
    /// Stock roles with their stock subjects.
    pub system: i64,
}
