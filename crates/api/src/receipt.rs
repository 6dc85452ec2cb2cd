use chrono::{DateTime, Utc};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Subresource;

/// Which narrowing records on one ClusterRole the operator wrote.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubeletaccess.io",
    version = "v1alpha1",
    kind = "KubeletAccessReceipt",
    plural = "kubeletaccessreceipts",
    derive = "Default",
    derive = "PartialEq",
    doc = "The operator's proof that it wrote the narrowing record on a ClusterRole, whose UID is its name. Let nobody else write one.",
    printcolumn(name = "Role", type_ = "string", json_path = ".spec.role"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeletAccessReceiptSpec {
    /// The name of the ClusterRole.
    pub role: String,
    /// The role's resourceVersion just before the operator's latest write to it.
    pub role_version: String,
    /// SHA-256 digests of the record that is on the role, and of any that is about to be written.
    pub digests: Vec<String>,
    /// The latest observation of the role, for when an upgrade brings nodes/proxy back.
    pub observation: Option<Observation>,
    /// Digests of the subjects that lost nodes/proxy in the latest narrowing. Anybody else who is bound
    /// while the role is narrowed is a new holder.
    pub former_holders: Option<Vec<String>>,
    /// Whether the role had a new holder when the operator last looked.
    pub has_new_holders: bool,
}

/// What the audit feed was watched for, and what it showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Observation {
    /// When it began.
    pub since: DateTime<Utc>,
    /// A digest of the holders.
    pub holders: String,
    /// What they were given in place of nodes/proxy.
    pub grant: Vec<Subresource>,
    /// A digest of the holders, their images and observeFor, once grant has been shown to be enough.
    pub proven_for: String,
}
