//! Keeps KubeletAccessReports in step with a cluster.
//!
//! Watches feed one view. One loop evaluates what changed in it, and writes what differs.

mod audit;
mod cluster;
mod events;
mod guards;
mod health;
mod leader;
mod metrics;
mod narrowing;
mod notices;
mod pace;
mod pages;
mod policies;
mod queue;
mod raw;
mod reconciler;
mod reports;
mod restore;
mod roles;
mod snapshot;
mod term;
mod view;
mod watch;

use std::{io, path::PathBuf, sync::Arc};

use kube::Client;
use tokio::{sync::mpsc, task::JoinSet};

use crate::{
    audit::{Intake, Ledger, QUEUED_FINDINGS, Receiver, keep_stored},
    cluster::Cluster,
    health::Health,
    leader::Elector,
    metrics::Metrics,
    raw::Watched,
    reconciler::Reconciler,
};
pub use crate::{
    restore::{RestoreOptions, RestoreOutcome, restore, restore_with},
    snapshot::Snapshot,
};

/// How the operator runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Where to serve metrics and health, as `HOST:PORT` or `:PORT`. Without one it is the loopback
    /// address, on port 8080 if that is free.
    pub listen: Option<String>,
    /// The most roles to narrow in any one minute.
    pub narrowings_per_minute: usize,
    /// A folder with `tls.crt`, `tls.key` and `token`. With one, audit events are received.
    pub audit_credentials: Option<PathBuf>,
    /// Where to receive them.
    pub audit_listen: String,
    /// The names under which the API server calls kubelets, beside the usual ones.
    pub api_server_users: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: None,
            narrowings_per_minute: 10,
            audit_credentials: None,
            audit_listen: ":8443".into(),
            api_server_users: Vec::new(),
        }
    }
}

/// Runs until `shutdown` completes. Trouble with the cluster is logged and retried, so the only
/// errors are an address or audit credentials that cannot be used, and a fault of its own.
pub async fn run(
    client: Client,
    settings: Settings,
    shutdown: impl Future<Output = ()>,
) -> io::Result<()> {
    let listener = health::listen(settings.listen.as_deref()).await?;
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "kubelet-access".into());
    let identity = format!("{host:.100}_{:08x}", fastrand::u32(..));
    let (namespace, address) = (client.default_namespace(), listener.local_addr()?);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), identity, namespace, %address, "starting");

    let (health, metrics) = (Arc::new(Health::default()), Arc::new(Metrics::new()));
    let (elector, leadership) = Elector::new(client.clone(), identity.clone(), health.clone());
    let cluster = Cluster { client, identity, leadership, metrics: metrics.clone() };

    let mut tasks = JoinSet::new();
    tasks.spawn(health::serve(listener, health.clone(), metrics));
    tasks.spawn(elector.clone().campaign());
    let (updates, inbox) = mpsc::channel(256);
    let (pod_requests, requested_pods) = mpsc::unbounded_channel();
    let mut requested_pods = Some(requested_pods);
    for watched in Watched::all() {
        let requests = requested_pods.take_if(|_| watched == Watched::PODS);
        tasks.spawn(watch::follow(cluster.clone(), watched, updates.clone(), requests));
    }

    let (findings, found) = mpsc::channel(QUEUED_FINDINGS);
    let mut ledger = None;
    if let Some(credentials) = &settings.audit_credentials {
        let metrics = &cluster.metrics;
        let ledger =
            ledger.insert(Arc::new(Ledger::new(&settings.api_server_users, metrics.clone())));
        let intake = Intake::new(ledger.clone(), findings.clone());
        let receiver = Receiver::new(credentials, intake, metrics.clone())?;
        tasks.spawn(receiver.serve(health::listen(Some(&settings.audit_listen)).await?));
        tasks.spawn(keep_stored(cluster.clone(), ledger.clone(), findings));
    }

    let reconciler = Reconciler::new(cluster.clone(), settings, health, pod_requests);
    // Without one of its watches the view would go on seeming current.
    let outcome = tokio::select! {
        () = reconciler.run(inbox, found, shutdown) => Ok(()),
        _ = tasks.join_next() => Err(io::Error::other("a task of the operator has ended")),
    };
    tasks.shutdown().await;
    if let Some(ledger) = ledger
        && let Err(failure) = ledger.exchange(&cluster, true).await
    {
        tracing::warn!("{failure}");
    }
    elector.resign().await;
    tracing::info!("stopped");
    outcome
}
