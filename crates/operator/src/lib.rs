//! Keeps KubeletAccessReports in step with a cluster.
//!
//! Watches feed one view. One loop evaluates what changed in it, and decides what to write. One writer
//! carries that out.
//!
//! Each folder imports only from those before it: `openreports`, `telemetry`, `client`, `watch`,
//! `audit`, `write`, `decide`, `leader`, `commands`.

mod audit;
mod client;
mod commands;
mod decide;
mod leader;
mod openreports;
mod settings;
mod telemetry;
mod watch;
mod write;

use std::{io, sync::Arc, thread};

use kube::Client;
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use crate::{
    audit::{
        intake::{Intake, QUEUED_FINDINGS},
        ledger::Ledger,
        receiver::Receiver,
        store::keep_stored,
    },
    client::{cluster::Cluster, undecoded::Watched},
    leader::{
        election::Elector,
        main_loop::{Inboxes, MainLoop},
    },
    telemetry::{
        health::{self, Health},
        metrics::Metrics,
    },
    watch::{follow::Follower, pods::PodRequests},
};
pub use crate::{
    client::retries::with_retries,
    commands::{
        restore::{RestoreOptions, RestoreOutcome, restore},
        snapshot::Snapshot,
    },
    openreports::ClusterReportList,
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

    let (health, metrics) =
        (Arc::new(Health::default()), Arc::new(Metrics::new(settings.names_roles_in_metrics)));
    let (elector, leadership) = Elector::new(client.clone(), identity.clone(), health.clone());
    let cluster = Cluster { client, identity, leadership, term: None, metrics: metrics.clone() };

    let mut tasks = JoinSet::new();
    tasks.spawn(health::serve(listener, health.clone(), metrics));
    tasks.spawn(elector.clone().campaign());
    let (update_sender, updates) = mpsc::channel(256);
    let (pod_requests, requested_pods) = mpsc::unbounded_channel();
    let mut requested_pods = Some(requested_pods);
    for watched in Watched::all() {
        let requests = PodRequests(requested_pods.take_if(|_| watched == Watched::PODS));
        tasks.spawn(Follower::new(cluster.clone(), watched, update_sender.clone(), requests).run());
    }

    let (finding_sender, findings) = mpsc::channel(QUEUED_FINDINGS);
    let mut ledger = None;
    if let Some(credentials) = &settings.audit_credentials {
        let metrics = &cluster.metrics;
        let ledger =
            ledger.insert(Arc::new(Ledger::new(&settings.api_server_users, metrics.clone())));
        let intake = Intake::new(ledger.clone(), finding_sender.clone());
        let receiver = Receiver::new(credentials, intake, metrics.clone())?;
        tasks.spawn(receiver.serve(health::listen(Some(&settings.audit_listen)).await?));
        tasks.spawn(keep_stored(cluster.clone(), ledger.clone(), finding_sender));
    }

    let (request_sender, requests) = mpsc::unbounded_channel();
    let (outcome_sender, outcomes) = mpsc::unbounded_channel();
    let mut writer = JoinSet::new();
    writer.spawn(write::run(cluster.clone(), requests, outcome_sender));

    let main_loop = MainLoop::new(cluster.clone(), settings, health, request_sender, pod_requests);
    let inboxes = Inboxes { updates, findings, outcomes };
    let (stop, stopped) = oneshot::channel::<()>();
    // Evaluation can take seconds. On a thread of its own, it holds up neither probes nor the Lease.
    let (is_running, mut has_ended) = mpsc::channel::<()>(1);
    let runtime = Handle::current();
    thread::Builder::new().name("main-loop".into()).spawn(move || {
        let _dropped_at_the_end = is_running;
        runtime.block_on(main_loop.run(inboxes, async { _ = stopped.await }));
    })?;
    let ended = || Err(io::Error::other("a task of the operator has ended"));
    let outcome = tokio::select! {
        () = shutdown => Ok(()),
        // Without one of its watches the view would go on seeming current.
        _ = tasks.join_next() => ended(),
        _ = writer.join_next() => ended(),
        _ = has_ended.recv() => ended(),
    };
    drop(stop);
    // The writer ends after the main loop. It finishes its writes while the Lease is still held.
    writer.join_next().await;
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
