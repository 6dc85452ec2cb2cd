//! The parts of a report that say what to do, and what has been done.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{Subject, Subresource};

/// How to end a violation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Recommendation {
    /// The first thing to do: Narrow the role, Reconfigure a holder, ExpandWildcard, Split the role, Unbind a
    /// holder, Except it, or Investigate what it needs. `kubelet-access plan` has the steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// What to do, in plain words. The wording may change.
    pub advice: String,
    /// The subresources that replace nodes/proxy. Absent where nothing says which.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<Vec<Subresource>>,
    /// What grant rests on: Declared in a policy, AuditEvidence, a KnownAgent's configuration,
    /// its Image alone, or Nothing.
    pub basis: Basis,
    /// Whether configuration or audit evidence shows that grant is enough for every holder.
    pub verified: bool,
    /// The parts of rules that go.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<RuleText>,
    /// The rules that come.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub add: Vec<RuleText>,
    /// The exact change as a JSON patch, for kustomize or kubectl. A stored report omits one that
    /// is over 8 KiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// The values of the role's Helm chart that narrow it, or end a holder's need for nodes/proxy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chart_values: Vec<String>,
    /// What to know about the holders before the change, although it does not block that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// For an aggregate, the roles to edit in its place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source_roles: Vec<String>,
    /// What keeps the change from being made, and the way forward.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
}

/// How a holder loses exec: Narrow, Reconfigure, ExpandWildcard, Split, Unbind, Except or Investigate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[allow(missing_docs, reason = "with comments on its variants, the CRD would reject null")]
pub enum Action {
    Narrow,
    Reconfigure,
    ExpandWildcard,
    Split,
    Unbind,
    Except,
    #[default]
    Investigate,
}

/// What a recommended grant rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
pub enum Basis {
    /// Nothing shows what the holders need.
    #[default]
    Nothing,
    /// The container image alone. That is enough to suggest a change, but not to apply it.
    Image,
    /// A known agent whose whole configuration was read, or a program that a policy describes.
    KnownAgent,
    /// The calls that the audit log shows the holders making.
    AuditEvidence,
    /// The grant was declared, as in a policy's narrowing.grant.
    Declared,
}

/// An RBAC rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleText {
    /// Its API groups.
    pub api_groups: Vec<String>,
    /// Its resources.
    pub resources: Vec<String>,
    /// The nodes that it is limited to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    /// Its verbs.
    pub verbs: Vec<String>,
}

/// A reason why the role is not narrowed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Blocker {
    /// A stable name for the kind of obstacle.
    pub code: BlockerCode,
    /// The obstacle and the way forward. The wording may change.
    pub message: String,
}

/// A stable name for a reason why a role is not narrowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, VariantArray)]
pub enum BlockerCode {
    /// The role belongs to Kubernetes or a known distribution, and is never edited.
    StockRole,
    /// The access comes from a wildcard, and RBAC cannot take nodes/proxy out of one.
    WildcardRule,
    /// The rule is written in an aggregate, or its size or text cannot be recorded for an undo.
    NotEditable,
    /// The role also has a stock or excepted holder, which may keep nodes/proxy.
    SharedWithException,
    /// A holder depends on nodes/proxy, or may need it in order to grant it to others.
    ProxyNeeded,
    /// The grant includes checkpoint, or a subresource that policy does not allow.
    GrantNotAllowed,
    /// A holder needs a subresource that neither the grant nor the role gives it.
    GrantTooSmall,
    /// The grant includes pods, healthz or configz, and a kubelet is older than 1.33 or has that feature off.
    KubeletTooOld,
    /// The grant includes pods, healthz or configz, and not every kubelet's version is known.
    KubeletVersionUnknown,
    /// Argo CD, Flux or a controller manages the role, and would undo the edit.
    ManagedElsewhere,
    /// Nothing shows that the grant is enough for every holder.
    #[default]
    Unverified,
    /// No policy declares a grant, and there is no audit feed to learn one from.
    NoEvidence,
    /// nodes/proxy came back after each of several narrowings.
    KeepsComingBack,
    /// The operator may not edit roles, or an admission policy that the edit depends on is missing.
    NotEnabled,
    /// The admission policy that limits the operator's edits did not stop a forbidden one.
    Unrestrained,
    /// A policy that may select the role is invalid, and may have been meant to protect it.
    PolicyInvalid,
}

/// For a holder of nodes/proxy against policy, what it uses the kubelet for: MetricsScraper,
/// HealthChecker, PodLister, LogShipper, NeedsExec or Unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[allow(missing_docs, reason = "with comments on its variants, the CRD would reject null")]
pub enum Purpose {
    #[default]
    Unknown,
    HealthChecker,
    PodLister,
    MetricsScraper,
    LogShipper,
    NeedsExec,
}

/// Where the narrowing of a role stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NarrowingStatus {
    /// DryRun, Refused, Suspended or Pending before the role is touched. Observing while it has
    /// both grants. Probation, then Narrowed, once nodes/proxy is gone. Restored or Stopped while
    /// narrowing is paused for it. Unproven if no receipt bears out a record that says Narrowed.
    pub phase: Phase,
    /// What that means here.
    pub message: String,
    /// When the role was written to enter this phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<DateTime<Utc>>,
    /// When the next step is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step_at: Option<DateTime<Utc>>,
    /// The change rests on allowUnverified: nothing showed that the grant is enough.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unverified: bool,
    /// The role is narrowed, but its chart or manifest still asks for nodes/proxy, as far as the role shows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub source_asks_for_proxy: bool,
    /// In that case, the Helm release, HelmRelease, Kustomization or Application, if the role names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The operator undid or stopped the narrowing by itself.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub automatic: bool,
    /// No receipt shows that the operator wrote the role's record, so it may be forged.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unproven: bool,
    /// A holder failed during probation, and the operator did not undo the narrowing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undo_withheld: bool,
    /// The subjects that would get nodes/proxy from an undo or from the role's source, although they did
    /// not lose it. While there is one, the operator undoes nothing. A stored report lists at most 10.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new_holders: Vec<Subject>,
    /// How many of those there are.
    #[serde(skip_serializing_if = "is_zero")]
    pub new_holder_count: i64,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}

/// How far the narrowing of a role has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, VariantArray)]
pub enum Phase {
    /// Nothing blocks the narrowing, but no policy sets the mode Apply.
    #[default]
    DryRun,
    /// Something blocks the narrowing. The recommendation lists the blockers.
    Refused,
    /// The role would be narrowed, but a policy that selects it is suspended.
    Suspended,
    /// The operator is about to edit the role, or is waiting for audit evidence.
    Pending,
    /// The role has both nodes/proxy and its replacement, until nodes/proxy is shown to be unused.
    Observing,
    /// nodes/proxy has been removed, and the operator watches for a holder that starts failing.
    Probation,
    /// Probation is over, so the operator no longer undoes the narrowing.
    Narrowed,
    /// The narrowing was undone, by the operator or on request, and is paused for this role.
    Restored,
    /// The operator has given up on this role, because nodes/proxy kept coming back.
    Stopped,
    /// The role's record says that it was narrowed, but no receipt shows that the operator wrote it.
    Unproven,
}
