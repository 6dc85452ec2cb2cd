//! Keeps KubeletAccessReports in step with a cluster.
//!
//! Watches feed one view. One loop evaluates what changed in it, and writes what differs.
//!
//! Each folder imports only from those before it: `telemetry`, `client`, `watch`, `audit`, `write`,
//! `leader`, `commands`.

mod audit;
mod client;
mod commands;
mod leader;
mod settings;
mod telemetry;
mod watch;
mod write;

use std::{io, sync::Arc};

use kube::Client;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
    task::{JoinSet, spawn_blocking},
};

use crate::{
    audit::{
        intake::{Intake, QUEUED_FINDINGS},
        ledger::Ledger,
        receiver::Receiver,
        store::keep_stored,
    },
    client::{cluster::Cluster, undecoded::Watched},
    leader::{election::Elector, reconciler::Reconciler},
    telemetry::{
        health::{self, Health},
        metrics::Metrics,
    },
    watch::follow::follow,
};
pub use crate::{
    commands::{
        restore::{RestoreOptions, RestoreOutcome, restore, restore_with},
        snapshot::Snapshot,
    },
    settings::Settings,
};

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
        tasks.spawn(follow(cluster.clone(), watched, updates.clone(), requests));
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
    // Evaluation can take seconds. On a thread of its own, it holds up neither probes nor the Lease.
    let (stop, stopped) = oneshot::channel::<()>();
    let work = reconciler.run(inbox, found, async { _ = stopped.await });
    let mut reconciling = spawn_blocking(|| Handle::current().block_on(work));
    let ended = || Err(io::Error::other("a task of the operator has ended"));
    let outcome = tokio::select! {
        () = shutdown => Ok(()),
        // Without one of its watches the view would go on seeming current.
        _ = tasks.join_next() => ended(),
        _ = &mut reconciling => ended(),
    };
    drop(stop);
    if !reconciling.is_finished() {
        _ = reconciling.await;
    }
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
