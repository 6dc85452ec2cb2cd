//! Writes the status of a policy, and the Events that go with it.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Api, Resource};
use kubelet_access_api::{KubeletAccessPolicy, KubeletAccessPolicyStatus};

use crate::{
    client::{
        cluster::{Cluster, post_params},
        events::Notice,
        failure::Failure,
        undecoded::{Raw, Watched},
    },
    watch::stored::{StoredPolicy, version},
};

pub(crate) struct StatusWrite {
    pub name: String,
    pub stored: StoredPolicy,
    pub notices: Vec<Notice>,
    pub status: KubeletAccessPolicyStatus,
}

impl StatusWrite {
    pub(super) async fn run(self, cluster: &Cluster) -> Result<StoredPolicy, Failure> {
        let Self { name, stored, notices, status } = self;
        let mut policy = KubeletAccessPolicy::new(&name, Default::default());
        policy.metadata.resource_version = Some(stored.version.to_string());
        let reference = ObjectReference {
            uid: stored.uid.clone(),
            resource_version: policy.metadata.resource_version.clone(),
            ..policy.object_ref(&())
        };
        for notice in notices {
            // The status says the same, so a lost Event must not hold it up.
            if let Err(failure) = cluster.announce(&notice, reference.clone(), None).await {
                tracing::error!("{}", failure.with_cure());
            }
        }
        policy.status = Some(status.clone());
        // The answer holds the spec, which may be the very thing that cannot be decoded.
        let api = Api::<Raw>::all_with(cluster.client.clone(), &Watched::POLICIES.resource());
        let params = post_params();
        let request = api.replace_subresource("status", &name, &params, &policy);
        let written = cluster.write("kubeletaccesspolicies/status", request).await?;
        let version = version(written.metadata.resource_version.as_deref());
        Ok(StoredPolicy { version, status, ..stored })
    }
}
