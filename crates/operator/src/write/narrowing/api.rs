//! All that narrowing asks of the API server. The model test stands in for it.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, ResourceExt,
    api::{ObjectMeta, Patch},
};
use kubelet_access_api::{KubeletAccessReceipt, RoleRef};
use kubelet_access_engine::{Index, Key, Object, ResourceKind};
use serde_json::{Value, json};

use crate::client::{
    at_admission::TEST_LABEL,
    cluster::{Cluster, patch_params},
    events::Notice,
    failure::Failure,
    lists::{read_cluster_rbac, read_receipts},
    resources::{Listed, read_resources},
    restraint::{Installed, RESTRAINT, read_restraint},
    roles::RoleApi,
    undecoded::config_map,
};

const RECEIPTS: &str = "kubeletaccessreceipts";

/// What became of a forbidden edit, sent as a dry run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rehearsal {
    Restrained {
        /// The chart's MutatingAdmissionPolicy has marked the request, and the refusal says so.
        narrows_at_admission: bool,
    },
    /// RBAC refused it, so the operator may not edit roles at all.
    Forbidden,
    Admitted,
}

pub(crate) trait NarrowingApi {
    async fn restraint(&self) -> Result<Option<Installed>, Failure>;
    async fn rehearse_forbidden_edit(&self, role: &str) -> Result<Rehearsal, Failure>;
    async fn config_map(&self, key: &Key) -> Result<Option<Object>, Failure>;
    async fn resources(&self, kinds: &[ResourceKind]) -> Vec<Listed>;
    async fn receipts(&self) -> Result<Vec<KubeletAccessReceipt>, Failure>;
    /// The ClusterRoles and their bindings as they are now, not as the watches have shown them.
    async fn current_rbac(&self) -> Result<Index, Failure>;
    /// The role's UID and version as they are now.
    async fn current_role(&self, role: &str) -> Result<Option<ObjectMeta>, Failure>;
    async fn store_receipt(&self, receipt: &KubeletAccessReceipt) -> Result<(), Failure>;
    /// As `store_receipt`, but one that has gone with its role stays gone.
    async fn amend_receipt(&self, receipt: &KubeletAccessReceipt) -> Result<(), Failure>;
    async fn patch_role(&self, role: &str, patch: &Value) -> Result<(), Failure>;
    async fn release_rules(&self, role: &str) -> Result<(), Failure>;
    async fn announce(
        &self,
        role: &RoleRef,
        report: &ObjectReference,
        notice: &Notice,
    ) -> Result<(), Failure>;
}

pub(crate) struct ApiServer<'a>(pub &'a Cluster);

impl ApiServer<'_> {
    fn role(&self, name: &str) -> RoleApi {
        RoleApi::new(&self.0.client, name)
    }

    async fn patch_receipt(&self, name: &str, patch: Patch<Value>) -> Result<(), Failure> {
        let api = Api::<KubeletAccessReceipt>::all(self.0.client.clone());
        let is_apply = matches!(patch, Patch::Apply(_));
        let params = if is_apply { patch_params().force() } else { patch_params() };
        let written = self.0.write(RECEIPTS, api.patch(name, &params, &patch)).await;
        written.map(drop).map_err(Failure::about_a_crd)
    }
}

impl NarrowingApi for ApiServer<'_> {
    async fn restraint(&self) -> Result<Option<Installed>, Failure> {
        read_restraint(&self.0.client).await
    }

    async fn rehearse_forbidden_edit(&self, role: &str) -> Result<Rehearsal, Failure> {
        let edit = json!({"metadata": {"labels": {TEST_LABEL: "dry-run"}}});
        match self.role(role).rehearse(&edit).await {
            Ok(_) => Ok(Rehearsal::Admitted),
            Err(failure) if failure.is_refused_by(RESTRAINT) => Ok(Rehearsal::Restrained {
                narrows_at_admission: failure.to_string().ends_with("(at-admission)"),
            }),
            Err(failure) if failure.is_forbidden() => Ok(Rehearsal::Forbidden),
            Err(failure) => Err(failure),
        }
    }

    async fn config_map(&self, key: &Key) -> Result<Option<Object>, Failure> {
        config_map(&self.0.client, key).await
    }

    async fn resources(&self, kinds: &[ResourceKind]) -> Vec<Listed> {
        read_resources(&self.0.client, kinds).await
    }

    async fn receipts(&self) -> Result<Vec<KubeletAccessReceipt>, Failure> {
        read_receipts(&self.0.client).await
    }

    async fn current_rbac(&self) -> Result<Index, Failure> {
        read_cluster_rbac(&self.0.client).await
    }

    async fn current_role(&self, role: &str) -> Result<Option<ObjectMeta>, Failure> {
        Ok(self.role(role).get().await?.map(|role| role.metadata))
    }

    async fn store_receipt(&self, receipt: &KubeletAccessReceipt) -> Result<(), Failure> {
        self.patch_receipt(&receipt.name_any(), Patch::Apply(json!(receipt))).await
    }

    async fn amend_receipt(&self, receipt: &KubeletAccessReceipt) -> Result<(), Failure> {
        let patch = Patch::Merge(json!({"spec": receipt.spec}));
        match self.patch_receipt(&receipt.name_any(), patch).await {
            Err(failure) if failure.is_not_found() => Ok(()),
            result => result,
        }
    }

    async fn patch_role(&self, role: &str, patch: &Value) -> Result<(), Failure> {
        self.0.write("clusterroles", self.role(role).patch(patch)).await.map(drop)
    }

    async fn release_rules(&self, role: &str) -> Result<(), Failure> {
        let api = self.role(role);
        let Some(patch) = api.release_patch().await? else { return Ok(()) };
        self.0.write("clusterroles", api.patch(&patch)).await.map(drop)
    }

    async fn announce(
        &self,
        role: &RoleRef,
        report: &ObjectReference,
        notice: &Notice,
    ) -> Result<(), Failure> {
        self.0.announce(notice, report.clone(), Some(role)).await
    }
}
