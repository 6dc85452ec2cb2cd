//! Elects one writer among the replicas, with a Lease.
//!
//! No two clocks are compared. A candidate takes over once it has itself seen the Lease unchanged
//! for its duration, and a leader stops writing well before that, whether or not it can reach the
//! API server. The crates at hand keep claiming the lead while their requests fail.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Api, Client, api::Patch};
use kubelet_access_engine::MANAGER;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    client::{
        cluster::{attempt_within, patch_params, post_params},
        failure::{Failure, backoff},
        leadership::Leadership,
    },
    telemetry::health::Health,
};

const LEASE_SECONDS: u16 = 15;
/// How long after a renewal began its leader may still write.
const WRITE_WINDOW: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(crate) struct Elector {
    api: Api<Lease>,
    action: String,
    identity: String,
    leadership: Leadership,
    health: Arc<Health>,
    /// The Lease as last seen, and since when it has been so.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Elector {
    pub(crate) fn new(client: Client, identity: String, health: Arc<Health>) -> (Self, Leadership) {
        let action = format!("hold the Lease {}/{MANAGER}", client.default_namespace());
        let leadership = Leadership::default();
        let api = Api::default_namespaced(client);
        (
            Self { api, action, identity, leadership: leadership.clone(), health, seen: None },
            leadership,
        )
    }

    pub(crate) async fn campaign(mut self) {
        let (mut failures, mut led) = (0, false);
        loop {
            let failure = self.try_to_lead().await.err().filter(|failure| !failure.is_conflict());
            let trouble = failure.as_ref().map(Failure::with_cure);
            failures =
                trouble.as_ref().inspect(|it| tracing::error!("{it}")).map_or(0, |_| failures + 1);
            self.health.set_lease(trouble);
            match (std::mem::replace(&mut led, self.leadership.is_held()), led) {
                (false, true) => tracing::info!("became the leader"),
                (true, false) => tracing::warn!("lost the lead, and stopped writing"),
                _ => {}
            }
            sleep(backoff(failures).clamp(INTERVAL, WRITE_WINDOW)).await;
        }
    }

    async fn request<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Failure> {
        attempt_within(REQUEST_TIMEOUT, &self.action, request).await
    }

    async fn try_to_lead(&mut self) -> Result<(), Failure> {
        let mut lease = match self.request(self.api.get_opt(MANAGER)).await? {
            Some(lease) => lease,
            // Unlike a plain create, an apply can be limited by RBAC to this one name.
            None => {
                let empty = Patch::Apply(
                    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": MANAGER}}),
                );
                self.request(self.api.patch(MANAGER, &patch_params(), &empty)).await?
            }
        };
        let spec = lease.spec.take().unwrap_or_default();
        let unchanged = self.seen.take().filter(|(seen, _)| *seen == spec);
        let since = self.seen.insert(unchanged.unwrap_or((spec.clone(), Instant::now()))).1;
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let is_ours = holder == self.identity;
        if !is_ours {
            self.leadership.set(None);
            if !holder.is_empty() && since.elapsed().as_secs() < LEASE_SECONDS.into() {
                return Ok(());
            }
        }
        let now = MicroTime(Timestamp::now());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            acquire_time: spec.acquire_time.filter(|_| is_ours).or(Some(now.clone())),
            renew_time: Some(now),
            lease_transitions: Some(
                spec.lease_transitions.unwrap_or(0).saturating_add((!is_ours).into()),
            ),
            ..Default::default()
        });
        let began = Instant::now();
        self.request(self.api.replace(MANAGER, &post_params(), &lease)).await?;
        self.leadership.set(Some(began + WRITE_WINDOW));
        Ok(())
    }

    /// Frees the Lease, so that the next replica need not wait for it to run out.
    pub(crate) async fn resign(self) {
        if !self.leadership.is_held() {
            return;
        }
        self.leadership.set(None);
        let release = async {
            let mut lease = self.api.get(MANAGER).await?;
            let spec = lease.spec.get_or_insert_default();
            if spec.holder_identity.take().is_some_and(|holder| holder == self.identity) {
                self.api.replace(MANAGER, &post_params(), &lease).await?;
            }
            Ok(())
        };
        if let Err(failure) = attempt_within(REQUEST_TIMEOUT, "release the Lease", release).await {
            tracing::warn!("{failure}");
        }
    }
}
