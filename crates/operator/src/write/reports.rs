//! Brings one stored report in line with its evaluation.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{
    Api,
    api::{DeleteParams, Patch, Preconditions},
};
use kubelet_access_api::{KubeletAccessReport, KubeletAccessReportStatus, RoleRef};
use kubelet_access_engine::{Evaluation, cap_for_storage};
use serde_json::json;

use crate::{
    client::{
        cluster::{Cluster, patch_params, post_params},
        events::Notice,
        failure::Failure,
    },
    watch::{
        announced::{Announced, Caution, Milestone},
        stored::{StoredReport, digest_of},
    },
};

const RESOURCE: &str = "kubeletaccessreports";

/// A condition keeps its time for as long as it keeps its status.
pub(crate) fn keep_transition_times(conditions: &mut [Condition], stored: &[Condition]) {
    for condition in conditions {
        let same =
            |it: &&Condition| (&it.type_, &it.status) == (&condition.type_, &condition.status);
        if let Some(stored) = stored.iter().find(same) {
            condition.last_transition_time = stored.last_transition_time.clone();
        }
    }
}

/// The writes for one report. After [`ReportSync::run`] its fields say how far they got.
pub(crate) struct ReportSync {
    pub name: String,
    pub stored: Option<StoredReport>,
    pub announced: Announced,
}

impl ReportSync {
    pub(crate) async fn run(
        &mut self,
        cluster: &Cluster,
        evaluation: Option<Evaluation>,
    ) -> Result<(), Failure> {
        let api = Api::<KubeletAccessReport>::all(cluster.client.clone());
        let role =
            evaluation.as_ref().map(|it| &it.role).or(self.stored.as_ref().map(|it| &it.role));
        let Some(role) = role.cloned() else { return Ok(()) };
        let on_violators =
            Notice::on_violators(&role, &self.announced.violators, evaluation.as_ref());
        let on_narrowing = evaluation
            .as_ref()
            .and_then(|it| Notice::on_narrowing(self.announced.narrowing.as_ref(), it));
        let milestone = evaluation.as_ref().and_then(|it| Milestone::of(&it.status));
        let on_caution =
            evaluation.as_ref().and_then(|it| Notice::on_caution(self.announced.caution, it));
        let caution = evaluation.as_ref().and_then(|it| Caution::of(&it.status));
        let violators = evaluation.as_ref().map(|it| it.violators.clone()).unwrap_or_default();
        let desired = evaluation.map(Evaluation::into_report);

        if let Some(desired) = &desired {
            self.write_head(cluster, &api, desired).await?;
        }
        // The Event goes before the status that records it, but its failure holds nothing up.
        let announce = async |notice: Option<Notice>| match (notice, &self.stored) {
            (Some(notice), Some(stored)) => {
                cluster.announce(&notice, stored.reference(&self.name), Some(&role)).await
            }
            _ => Ok(()),
        };
        let announcement =
            (announce(on_narrowing).await.map(|()| self.announced.narrowing = milestone))
                .and(announce(on_caution).await.map(|()| self.announced.caution = caution))
                .and(announce(on_violators).await.map(|()| self.announced.violators = violators));
        match desired.and_then(|report| report.status) {
            Some(status) => self.write_status(cluster, &api, status).await?,
            None => self.delete(cluster, &api).await?,
        }
        announcement
    }

    /// Labels and spec. Labels and annotations that others have added are left alone.
    async fn write_head(
        &mut self,
        cluster: &Cluster,
        api: &Api<KubeletAccessReport>,
        desired: &KubeletAccessReport,
    ) -> Result<(), Failure> {
        let head_digest = StoredReport::of(desired).head_digest;
        let written = match &self.stored {
            Some(stored) if stored.head_digest == head_digest => return Ok(()),
            Some(stored) => {
                let RoleRef { kind, namespace, name } = &desired.spec.role;
                let patch = Patch::Merge(json!({
                    "metadata": {
                        "resourceVersion": stored.version.to_string(),
                        "labels": desired.metadata.labels,
                    },
                    "spec": {"role": {"kind": kind, "namespace": namespace, "name": name}},
                }));
                cluster.write(RESOURCE, api.patch(&self.name, &patch_params(), &patch)).await?
            }
            None => {
                let head = KubeletAccessReport { status: None, ..desired.clone() };
                cluster.write(RESOURCE, api.create(&post_params(), &head)).await?
            }
        };
        self.stored = Some(StoredReport { head_digest, ..StoredReport::of(&written) });
        Ok(())
    }

    async fn write_status(
        &mut self,
        cluster: &Cluster,
        api: &Api<KubeletAccessReport>,
        mut status: KubeletAccessReportStatus,
    ) -> Result<(), Failure> {
        let Some(stored) = &mut self.stored else { return Ok(()) };
        cap_for_storage(&mut status);
        keep_transition_times(&mut status.conditions, &stored.conditions);
        status.violator_digest = self.announced.violators.to_string();
        let status_digest = digest_of(&status);
        if stored.status_digest == status_digest {
            return Ok(());
        }
        let mut report = KubeletAccessReport::new(&self.name, Default::default());
        report.metadata.resource_version = Some(stored.version.to_string());
        report.status = Some(status);
        let written = cluster
            .write(RESOURCE, api.replace_status(&self.name, &post_params(), &report))
            .await?;
        // What was sent is remembered, so a CRD that prunes a field cannot cause a write loop.
        *stored = StoredReport { status_digest, ..StoredReport::of(&written) };
        Ok(())
    }

    async fn delete(
        &mut self,
        cluster: &Cluster,
        api: &Api<KubeletAccessReport>,
    ) -> Result<(), Failure> {
        let uid = self.stored.as_ref().and_then(|stored| stored.uid.clone());
        let params =
            DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
        match cluster.write(RESOURCE, api.delete(&self.name, &params)).await {
            Err(failure) if !failure.is_not_found() => return Err(failure),
            _ => self.stored = None,
        }
        Ok(())
    }
}
