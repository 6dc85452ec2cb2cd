use std::fmt;

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use crate::{
    Compliance, ControlCheck, NarrowingStatus, Purpose, Reacher, Recommendation, RoleRef, Severity,
    Subject, SubjectKind, Subresource, write_reference,
};

/// The label that repeats a report's `status.compliance`.
pub const COMPLIANCE_LABEL: &str = "kubeletaccess.io/compliance";
/// The label that repeats a report's `status.severity`.
pub const SEVERITY_LABEL: &str = "kubeletaccess.io/severity";

/// What the report is about.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubeletaccess.io",
    version = "v1alpha1",
    kind = "KubeletAccessReport",
    shortname = "kar",
    category = "kubelet-access",
    status = "KubeletAccessReportStatus",
    derive = "Default",
    derive = "PartialEq",
    doc = "Says who can reach the kubelet through one role. The operator writes it and undoes edits.",
    selectable = ".spec.role.name",
    selectable = ".status.compliance",
    selectable = ".status.severity",
    selectable = ".status.canExec",
    printcolumn(name = "Role", type_ = "string", json_path = ".spec.role.name"),
    printcolumn(name = "Verdict", type_ = "string", json_path = ".status.compliance"),
    printcolumn(name = "Exec", type_ = "boolean", json_path = ".status.canExec"),
    printcolumn(name = "Holders", type_ = "integer", json_path = ".status.subjectCount"),
    printcolumn(name = "Severity", type_ = "string", json_path = ".status.severity"),
    printcolumn(name = "Action", type_ = "string", json_path = ".status.recommendation.action"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Narrowing",
        type_ = "string",
        json_path = ".status.narrowing.phase",
        priority = "1"
    ),
    printcolumn(name = "Kind", type_ = "string", json_path = ".spec.role.kind", priority = "1"),
    printcolumn(
        name = "Summary",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Compliant\")].message",
        priority = "1"
    )
)]
pub struct KubeletAccessReportSpec {
    /// The role that grants kubelet access, or names it in vain.
    pub role: RoleRef,
}

/// What the role grants, to whom, and what policy makes of it. Stored lists are capped, worst
/// first, beside their true counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubeletAccessReportStatus {
    /// Violation: somebody holds access that policy does not allow. Excepted: every such holder
    /// has a live exception or is stock. System: a stock role with its stock subjects. Inactive:
    /// it would violate, or names access in vain, but grants nobody anything. Compliant: it
    /// grants only what is allowed.
    pub compliance: Compliance,
    /// The severity of the worst finding.
    pub severity: Severity,
    /// Whether the rules allow exec through the kubelet, held by anyone or not.
    pub can_exec: bool,

    /// What the rules grant: one entry for each subresource and rule.
    #[serde(default)]
    pub access: Vec<Access>,
    /// The true length of access.
    pub access_count: i64,

    /// Who holds the access cluster-wide, directly or through an aggregate.
    #[serde(default)]
    pub subjects: Vec<Holder>,
    /// The true length of subjects.
    pub subject_count: i64,
    /// How many of the subjects violate policy.
    pub violator_count: i64,
    /// Opaque. Lets the operator tell a new violator from a known one after a restart.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub violator_digest: String,

    /// Who holds no exec, and can become a holder or get the role. Nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reached_by: Vec<Reacher>,
    /// The true length of reachedBy.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub reached_by_count: i64,

    /// What is worth knowing about the role.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// The true length of findings.
    pub finding_count: i64,

    /// How to end a violation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recommendation: Option<Recommendation>,
    /// Where narrowing stands, if a policy asks for it or the role has been narrowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrowing: Option<NarrowingStatus>,

    /// The policies that select the role.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
    /// The true length of policies.
    pub policy_count: i64,

    /// Compliant is false while the verdict is Violation.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// One subresource, granted by one rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    /// The subresource of nodes.
    pub subresource: Subresource,
    /// The granted verbs that the kubelet serves on it.
    pub verbs: Vec<String>,
    /// The nodes that the grant is limited to. Absent for every node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    /// The true length of resourceNames.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub resource_name_count: i64,
    /// Whether policy allows anyone to hold it.
    pub allowed: bool,
    /// The entries of the rule that make the grant.
    pub rule: MatchedRule,
    /// The ClusterRole that the rule is aggregated from. Edit that one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_role: Option<String>,
}

/// The entries of an RBAC rule that grant one subresource.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MatchedRule {
    /// The position of the rule, from 0, in the source role if there is one.
    pub index: i64,
    /// The API groups that match.
    pub api_groups: Vec<String>,
    /// The resources that match.
    pub resources: Vec<String>,
    /// The verbs that match.
    pub verbs: Vec<String>,
}

/// A subject that holds the role.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// User, Group or ServiceAccount. A User named system:serviceaccount:NS:NAME is shown as that
    /// ServiceAccount.
    pub kind: SubjectKind,
    /// The namespace of a ServiceAccount.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the subject.
    pub name: String,
    /// The verdict on this holder: Violation, Excepted, System or Compliant.
    pub compliance: Compliance,
    /// What it holds that nothing allows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub violates: Vec<Subresource>,
    /// The exceptions that excuse it, as POLICY/EXCEPTION.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<String>,
    /// What those exceptions say. A stored report has the first two, and shortens a long justification.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
    /// The distribution in which it is a stock holder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stock: Option<String>,
    /// For a holder of nodes/proxy against policy, what it uses the kubelet for: MetricsScraper,
    /// HealthChecker, PodLister, LogShipper, NeedsExec or Unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Purpose>,
    /// How a violating or excepted holder fares under each control. A stored report has this for
    /// its first ten holders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub controls: Vec<ControlCheck>,
    /// The known agents among its workloads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<String>,
    /// The ClusterRoleBindings that name it.
    pub bindings: Vec<BindingRef>,
    /// The true length of bindings.
    pub binding_count: i64,
    /// What runs as it, or as a ServiceAccount in the group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<WorkloadRef>,
    /// The true length of workloads.
    pub workload_count: i64,
}

impl Holder {
    /// The holder's kind, namespace and name, in the form that an exception lists.
    pub fn subject(&self) -> Subject {
        Subject { kind: self.kind, namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

/// Why a holder may keep its access, as an exception states it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    /// The exception, as POLICY/EXCEPTION.
    pub exception: String,
    /// The subresources that it covers.
    pub subresources: Vec<Subresource>,
    /// Why the access is needed.
    pub justification: String,
    /// Who answers for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Where it was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
    /// When the exception lapses. Absent for never.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<DateTime<Utc>>,
}

/// A ClusterRoleBinding through which the subject holds the role.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BindingRef {
    /// The name of the ClusterRoleBinding.
    pub name: String,
    /// The aggregate that it binds, where that is not the report's role.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aggregate: Option<String>,
}

/// A workload whose pods run as the holder, or as a ServiceAccount in its group.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct WorkloadRef {
    /// The kind of the topmost controller, or Pod where there is none.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name. Pods with a generated name and no controller are listed once, as PREFIX*.
    pub name: String,
}

impl fmt::Display for WorkloadRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_reference(f, &self.kind, Some(&self.namespace), &self.name)
    }
}

/// One thing that is worth knowing about the role or its holders.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// A stable name for the kind of finding.
    pub code: FindingCode,
    /// How urgent it is here. Access that is excepted, stock or held by nobody rates low.
    pub severity: Severity,
    /// What was found, in plain words. The wording may change.
    pub message: String,
}

/// A stable name for a kind of finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema, Display, VariantArray)]
pub enum FindingCode {
    /// The role grants get on nodes/proxy, which runs commands in any container.
    #[default]
    ExecViaGet,
    /// The role grants create on nodes/proxy, which runs commands in any container.
    ExecViaCreate,
    /// The role grants only update, patch or delete on nodes/proxy, which give no exec.
    ProxyWithoutExec,
    /// A holder stands for many callers, such as all ServiceAccounts, all nodes or anonymous users.
    BroadGroup,
    /// The role grants nodes/checkpoint, which exposes a container's memory.
    CheckpointAccess,
    /// The role grants nodes/log, which exposes the node's log folder.
    LogAccess,
    /// The role grants a subresource outside a policy's allow list.
    AccessNotAllowed,
    /// The access comes from a wildcard among the rule's resources.
    WildcardAccess,
    /// A stock role grants more than it does as shipped.
    StockRoleWidened,
    /// An exception would excuse a violating holder, but it has expired.
    ExceptionExpired,
    /// An exception would excuse a violating holder, but it falls short of exceptionRules or the holder
    /// does not pass a control.
    ExceptionVoid,
    /// A holder runs a Kyverno release that sends its token to other servers.
    TokenLeak,
    /// A holder is a namespace's default ServiceAccount, which pods get unless they name another.
    DefaultServiceAccount,
    /// A binding names a ServiceAccount that does not exist. Whoever creates it gets the access.
    HolderMissing,
    /// A subject that lacks exec could become a holder.
    IndirectAccess,
    /// A holder lacks a grant that its configuration needs, or was denied within the last hour.
    MissingGrant,
    /// A rule looks like kubelet access but gives none, as with nodes/logs.
    GrantInVain,
    /// A RoleBinding binds the role, but only a ClusterRoleBinding gives kubelet access.
    RoleBindingInVain,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}
