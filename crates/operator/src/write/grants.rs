//! Ends temporary access, by deleting the grant that owns its binding.

use chrono::{DateTime, Utc};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api, Resource,
    api::{DeleteParams, Patch, Preconditions},
};
use kubelet_access_api::{KubeletAccessGrant, KubeletAccessGrantStatus};
use kubelet_access_engine::rfc3339;
use serde_json::json;

use crate::{
    client::{
        cluster::{Cluster, patch_params},
        events::Notice,
        failure::Failure,
        undecoded::{Raw, Watched},
    },
    telemetry::labels::Reason,
    watch::stored::StoredGrant,
};

pub(crate) struct GrantEnd {
    pub name: String,
    pub stored: StoredGrant,
    pub now: DateTime<Utc>,
}

impl GrantEnd {
    pub(super) async fn run(self, cluster: &Cluster) -> Result<(), Failure> {
        match self.delete(cluster).await {
            Ok(()) => {}
            Err(failure) if failure.is_not_found() => return Ok(()),
            Err(failure) => return Err(failure),
        }
        let Self { name, stored, .. } = self;
        let note = format!(
            "The temporary access that expired at {} is over: Kubernetes now deletes ClusterRoleBinding \
             {name}. KubeletAccessPolicy {name} stays as its record.",
            rfc3339(stored.expires)
        );
        let grant = KubeletAccessGrant::new(&name, Default::default());
        let regarding = ObjectReference { uid: stored.uid, ..grant.object_ref(&()) };
        cluster.announce(&Notice::new(Reason::GrantEnded, note, ""), regarding, None).await
    }

    async fn delete(&self, cluster: &Cluster) -> Result<(), Failure> {
        let api = Api::<Raw>::all_with(cluster.client.clone(), &Watched::Grants.resource());
        // The API server stamps this write with its own time. The chart's admission policy lets the
        // operator delete only a grant whose stamp is past its expiry.
        let status = KubeletAccessGrantStatus { ending_at: Some(self.now) };
        let (params, patch) = (patch_params(), Patch::Merge(json!({"status": status})));
        let stamp = api.patch_status(&self.name, &params, &patch);
        cluster.write("kubeletaccessgrants/status", stamp).await?;
        let same_grant = Preconditions { uid: self.stored.uid.clone(), resource_version: None };
        let params = DeleteParams::background().preconditions(same_grant);
        cluster.write("kubeletaccessgrants", api.delete(&self.name, &params)).await.map(drop)
    }
}
