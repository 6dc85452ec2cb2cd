//! The Events that the operator raises.

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api,
    api::{ObjectMeta, PostParams},
};
use kubelet_access_api::RoleRef;
use kubelet_access_engine::{Kind, MANAGER, digest, is_subdomain, text::clip};

use super::{
    cluster::{Cluster, attempt},
    failure::Failure,
};
use crate::telemetry::labels::Reason;

const MAX_NOTE_BYTES: usize = 1024;

/// A transition that is worth an Event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Notice {
    pub reason: Reason,
    pub is_warning: bool,
    pub note: String,
    /// Tells this transition from others of the same object, the same way after a restart.
    pub occasion: String,
}

impl Notice {
    pub(crate) fn new(reason: Reason, note: String, occasion: impl Into<String>) -> Self {
        use Reason::{
            GrantEnded, ObservationStarted, ProbationEnded, RoleNarrowed, RoleRestored,
            ViolationResolved,
        };
        let is_warning = !matches!(
            reason,
            ViolationResolved
                | ObservationStarted
                | RoleNarrowed
                | ProbationEnded
                | RoleRestored
                | GrantEnded
        );
        Self { reason, is_warning, note, occasion: occasion.into() }
    }
}

/// An Event that any replica may raise, leader or not.
pub(crate) struct Alert {
    pub notice: Notice,
    pub regarding: ObjectReference,
    pub role: Option<RoleRef>,
}

impl Cluster {
    /// The operator's namespace, for an Event that is about no report and no policy.
    pub(crate) fn namespace_reference(&self) -> ObjectReference {
        core_reference("Namespace", self.client.default_namespace().into())
    }

    pub(crate) async fn announce(
        &self,
        notice: &Notice,
        regarding: ObjectReference,
        role: Option<&RoleRef>,
    ) -> Result<(), Failure> {
        self.check_lead("write events")?;
        self.announce_alone(notice, regarding, role).await
    }

    /// Creates the Event as leader or not, unless it exists. Its name follows from the transition and from the
    /// version of the object that does not show it yet, so a crash in between cannot repeat it.
    pub(crate) async fn announce_alone(
        &self,
        notice: &Notice,
        regarding: ObjectReference,
        role: Option<&RoleRef>,
    ) -> Result<(), Failure> {
        let Notice { reason, is_warning, note, occasion } = notice;
        let [name, uid, version] = [&regarding.name, &regarding.uid, &regarding.resource_version]
            .map(|field| field.as_deref().unwrap_or_default());
        let suffix = digest([uid, version, reason.into(), occasion]);
        let stem = Some(name).filter(|name| name.len() <= 200 && is_subdomain(name));
        let name = format!("{}.{suffix:016x}", stem.unwrap_or(MANAGER));
        let event = Event {
            metadata: ObjectMeta { name: Some(name), ..Default::default() },
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(if *is_warning { "Warning" } else { "Normal" }.into()),
            reason: Some(reason.to_string()),
            action: Some("Reconcile".into()),
            note: Some(clip(note, MAX_NOTE_BYTES).into()),
            regarding: Some(regarding),
            related: role.map(|role| ObjectReference {
                api_version: Some(Kind::ClusterRole.api_version().into()),
                kind: Some(role.kind.to_string()),
                namespace: role.namespace.clone(),
                name: Some(clip(&role.name, 4096).into()),
                ..Default::default()
            }),
            reporting_controller: Some("kubeletaccess.io/operator".into()),
            reporting_instance: Some(self.identity.clone()),
            ..Default::default()
        };
        // Events about cluster-scoped objects live there.
        let api = Api::<Event>::namespaced(self.client.clone(), "default");
        let result = attempt("write events", api.create(&PostParams::default(), &event)).await;
        self.metrics.count_write("events", result.is_ok());
        // Somebody may have taken the name to hide the Event, so the metric and the log still tell.
        if let Some(failure) = result.err().filter(|failure| !failure.is_conflict()) {
            return Err(failure);
        }
        self.metrics.count_event(*reason, role);
        if *is_warning {
            tracing::warn!(%reason, "{note}");
        } else {
            tracing::info!(%reason, "{note}");
        }
        Ok(())
    }
}

pub(crate) fn core_reference(kind: &str, name: String) -> ObjectReference {
    let (api_version, kind) = (Some("v1".into()), Some(kind.into()));
    ObjectReference { api_version, kind, name: Some(name), ..Default::default() }
}
