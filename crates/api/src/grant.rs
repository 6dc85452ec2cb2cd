use chrono::{DateTime, Utc};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// When temporary access ends.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubeletaccess.io",
    version = "v1alpha1",
    kind = "KubeletAccessGrant",
    plural = "kubeletaccessgrants",
    category = "kubelet-access",
    status = "KubeletAccessGrantStatus",
    derive = "Default",
    derive = "PartialEq",
    doc = "Owns the ClusterRoleBinding of its name, which `kubelet-access grant` has made. The operator deletes it when it expires, and Kubernetes then deletes the binding.",
    printcolumn(name = "Expires", type_ = "string", json_path = ".spec.expires"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct KubeletAccessGrantSpec {
    /// When the access ends, such as "2027-03-01T00:00:00Z".
    pub expires: DateTime<Utc>,
}

/// What the operator has done about the grant.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeletAccessGrantStatus {
    /// When the operator last tried to end the grant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending_at: Option<DateTime<Utc>>,
}
