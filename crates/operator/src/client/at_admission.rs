//! Whether the chart's MutatingAdmissionPolicy does anything.
//!
//! An API server without the feature gate stores the policy and ignores it, so only a request can tell.

use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, GroupVersionKind, Patch},
};
use kubelet_access_engine::MANAGER;
use serde_json::json;

use super::{
    cluster::{attempt, fetch, patch_params},
    failure::Failure,
    undecoded::Raw,
};

pub(crate) const POLICY: &str = "kubelet-access-narrowing";
/// The policy changes this label in the operator's dry runs.
pub(crate) const TEST_LABEL: &str = "kubeletaccess.io/restraint-test";
const ACTION: &str = "check narrowing at admission";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AtAdmission {
    NotInstalled,
    InForce,
    Ignored,
}

/// The dry run is on the operator's Lease, which it may write whichever features are on.
pub(crate) async fn check_at_admission(client: &Client) -> Result<AtAdmission, Failure> {
    if !is_installed(client).await? {
        return Ok(AtAdmission::NotInstalled);
    }
    let api = Api::<Lease>::default_namespaced(client.clone());
    let patch = Patch::Merge(json!({"metadata": {"labels": {TEST_LABEL: "dry-run"}}}));
    let lease = attempt(ACTION, api.patch(MANAGER, &patch_params().dry_run(), &patch)).await?;
    let is_marked = lease.labels().get(TEST_LABEL).is_some_and(|value| value == "at-admission");
    Ok(if is_marked { AtAdmission::InForce } else { AtAdmission::Ignored })
}

async fn is_installed(client: &Client) -> Result<bool, Failure> {
    for version in ["v1", "v1beta1"] {
        let kind = GroupVersionKind::gvk(
            "admissionregistration.k8s.io",
            version,
            "MutatingAdmissionPolicy",
        );
        let api = Api::<Raw>::all_with(client.clone(), &ApiResource::from_gvk(&kind));
        if fetch(ACTION, api.get(POLICY)).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
