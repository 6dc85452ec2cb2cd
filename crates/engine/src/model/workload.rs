//! What runs as a ServiceAccount.

use std::sync::Arc;

use kubelet_access_agents::Pod;

use super::{
    decode::{Invalid, Metadata, parse},
    kind::Kind,
    names::chart_label,
    pod::{Health, Template, Tokens},
};

/// A pod, or a controller with a pod template.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Workload {
    pub service_account: Arc<str>,
    pub pod: Arc<Pod>,
    pub runs_an_agent: bool,
    /// The Helm chart that made a controller of agents.
    pub chart: Option<Box<str>>,
    pub tokens: Tokens,
    /// For a pod that has started and is not being deleted.
    pub health: Option<Health>,
    /// A failed pod runs nothing, but tells against a narrowing.
    pub has_failed: bool,
    /// The kind and name that stand for it in reports, unless that object has a parent too.
    pub parent: Option<Arc<(String, String)>>,
}

impl Workload {
    /// Keeps no copy of what `sibling` has too, which for the pods of one controller is nearly all.
    pub(crate) fn share_with(&mut self, sibling: &Self) {
        fn share<T: Clone + PartialEq>(own: &mut T, theirs: &T) {
            if own == theirs {
                own.clone_from(theirs);
            }
        }
        share(&mut self.service_account, &sibling.service_account);
        share(&mut self.pod, &sibling.pod);
        share(&mut self.parent, &sibling.parent);
    }

    pub(crate) fn decode(
        kind: Kind,
        json: &str,
        metadata: Metadata,
    ) -> Result<Option<Self>, Invalid> {
        let Template { spec, status } = parse(json)?;
        let is_leaving = metadata.deletion_timestamp.is_some();
        let has_failed = status.phase == "Failed";
        let is_over = status.phase == "Succeeded" || has_failed && status.reason.is_some();
        let is_old_revision = kind == Kind::ReplicaSet && spec.replicas == Some(0.into());
        let created = metadata.creation_timestamp.as_str().and_then(|time| time.parse().ok());
        let chart = chart_label(&metadata.labels).map(Into::into);
        let parent = parent(kind, metadata);
        // A static pod's mirror is owned by its Node, and has no token.
        let is_mirror = parent.as_ref().is_some_and(|(kind, _)| kind == "Node");
        if is_old_revision || is_mirror || is_over {
            return Ok(None);
        }
        let spec = spec.of_pod();
        let pod = spec.pod();
        let runs_an_agent = pod.runs_an_agent();
        Ok(Some(Self {
            service_account: spec.account().into(),
            pod: pod.into(),
            runs_an_agent,
            chart: chart.filter(|_| runs_an_agent && kind != Kind::Pod),
            tokens: spec.tokens(),
            health: status.health(created).filter(|_| kind == Kind::Pod && !is_leaving),
            has_failed,
            parent: parent.map(Arc::new),
        }))
    }
}

fn parent(kind: Kind, metadata: Metadata) -> Option<(String, String)> {
    let Some(owner) = metadata.owner_references.into_iter().find(|owner| owner.controller) else {
        let prefix = metadata.generate_name;
        return (!prefix.is_empty()).then(|| (kind.to_string(), format!("{prefix}*")));
    };
    // A Deployment names its ReplicaSets after itself and this label, which spares watching them.
    let deployment = (metadata.labels.get("pod-template-hash"))
        .filter(|_| owner.kind == "ReplicaSet")
        .and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
    Some(match deployment {
        Some(name) => (Kind::Deployment.to_string(), name.into()),
        None => (owner.kind, owner.name),
    })
}
