use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
}
