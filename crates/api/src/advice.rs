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
    /// The values that narrow the role in the holder's own Helm chart.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub chart_values: Vec<String>,
    /// For an aggregate, the roles to edit in its place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source_roles: Vec<String>,
    /// What keeps the change from being made, and the way forward.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[non_exhaustive]
pub enum Basis {
    #[default]
    Nothing,
    Image,
    KnownAgent,
    AuditEvidence,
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

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Blocker {
    /// A stable name for the kind of obstacle.
    pub code: BlockerCode,
    /// The obstacle and the way forward. The wording may change.
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, VariantArray)]
#[non_exhaustive]
pub enum BlockerCode {
    StockRole,
    WildcardRule,
    NotEditable,
    SharedWithException,
    ProxyNeeded,
    GrantNotAllowed,
    GrantTooSmall,
    KubeletTooOld,
    KubeletVersionUnknown,
    ManagedElsewhere,
    #[default]
    Unverified,
    NoEvidence,
    KeepsComingBack,
    NotEnabled,
    Unrestrained,
    PolicyInvalid,
}

/// What a holder uses the kubelet for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[non_exhaustive]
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
    /// narrowing is paused for it.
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
    /// The operator undid or stopped the narrowing by itself.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub automatic: bool,
    /// In probation: nothing shows that the operator wrote the role's record, so it will not undo it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unproven: bool,
    /// A holder failed during probation, and the operator did not undo the narrowing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undo_withheld: bool,
    /// In probation: the subjects that an undo would give nodes/proxy although they did not lose it.
    /// While there is one, the operator undoes nothing. A stored report lists at most 10.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new_holders: Vec<Subject>,
    /// How many of those there are.
    #[serde(skip_serializing_if = "is_zero")]
    pub new_holder_count: i64,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, VariantArray)]
#[non_exhaustive]
pub enum Phase {
    #[default]
    DryRun,
    Refused,
    Suspended,
    Pending,
    Observing,
    Probation,
    Narrowed,
    Restored,
    Stopped,
}
