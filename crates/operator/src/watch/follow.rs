//! Follows one kind of object, and reduces each as it arrives.

use std::{collections::BTreeSet, convert::Infallible, pin::pin, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Client,
    api::{WatchEvent, WatchParams},
};
use kubelet_access_engine::Accounts;
use tokio::{
    sync::mpsc::{Sender, UnboundedReceiver},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::update::{Update, reduce};
use crate::client::{
    cluster::{Cluster, attempt_within},
    failure::{Failure, backoff},
    pages::{PAGE_TIMEOUT, Pages},
    undecoded::{Raw, Watched},
};

/// With the backoff between them, these take about five seconds.
const ROUTINE_FAILURES: u32 = 5;
const WATCH_SECONDS: u32 = 60;
/// A connection that has died in silence is noticed when its watch fails to end on time.
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const LEAST_WATCH: Duration = Duration::from_secs(1);
/// Past this many new holders, one list of all pods is cheaper than a list for each.
const MOST_SEPARATE_LISTS: usize = 16;

/// Asks for the pods of ServiceAccounts that have become holders.
pub(crate) type PodRequest = BTreeSet<Accounts>;

/// Sends updates for ever. After any error it lists afresh: kube's watcher resumes by itself but gives
/// no sign of having caught up, and nothing may be written from a view that might be stale.
pub(crate) async fn follow(
    cluster: Cluster,
    watched: Watched,
    updates: Sender<(Watched, Update)>,
    pod_requests: Option<UnboundedReceiver<PodRequest>>,
) {
    let mut follower = Follower { client: cluster.client, watched, updates, pod_requests };
    // The first request comes once RBAC is known, and with it whose pods to keep.
    if let Some(requests) = &mut follower.pod_requests {
        requests.recv().await;
        follower.send(Update::PodsSent(1)).await;
    }
    let mut failures = 0;
    loop {
        let started = Instant::now();
        let Err(failure) = follower.list_and_watch().await;
        failures = if started.elapsed() > 2 * PAGE_TIMEOUT { 1 } else { failures + 1 };
        if failure.is_routine() && failures <= ROUTINE_FAILURES {
            tracing::debug!("{failure}");
        } else {
            tracing::error!("{}", failure.with_cure());
        }
        cluster.metrics.count_watch_failure(watched.resource().plural);
        follower.send(Update::Failed(failure)).await;
        sleep(backoff(failures)).await;
    }
}

struct Follower {
    client: Client,
    watched: Watched,
    updates: Sender<(Watched, Update)>,
    pod_requests: Option<UnboundedReceiver<PodRequest>>,
}

impl Follower {
    async fn send(&self, update: Update) {
        // The receiver only goes away at shutdown.
        _ = self.updates.send((self.watched, update)).await;
    }

    async fn list_and_watch(&mut self) -> Result<Infallible, Failure> {
        self.send(Update::Listing).await;
        let mut version = self.send_all(Pages::of(&self.client, self.watched)).await?;
        self.send(Update::Listed).await;
        loop {
            let started = Instant::now();
            self.watch(&mut version).await?;
            // Something in between may end every watch at once.
            sleep_until(started + LEAST_WATCH).await;
        }
    }

    /// Returns the version of the list.
    async fn send_all(&self, mut pages: Pages) -> Result<String, Failure> {
        while let Some(page) = pages.next().await? {
            for object in page {
                self.send(reduce(self.watched, object)).await;
            }
        }
        Ok(pages.version)
    }

    /// Keeps `version` at the latest event, until the watch ends.
    async fn watch(&mut self, version: &mut String) -> Result<(), Failure> {
        let resource = self.watched.resource();
        let action = format!("watch {}", resource.plural);
        let api = Api::<Raw>::all_with(self.client.clone(), &resource);
        let params = WatchParams::default().timeout(WATCH_SECONDS);
        let mut events = pin!(attempt_within(SILENCE, &action, api.watch(&params, version)).await?);
        loop {
            let event = tokio::select! {
                event = timeout(SILENCE, events.next()) => event,
                Some(requests) = next_requests(&mut self.pod_requests) => {
                    self.answer(requests).await?;
                    continue;
                }
            };
            // The next watch shows whether a silent one has missed anything.
            let Ok(Some(event)) = event else { return Ok(()) };
            let (raw, is_deleted) = match event.map_err(|error| Failure::of(&action, &error))? {
                WatchEvent::Added(raw) | WatchEvent::Modified(raw) => (raw, false),
                WatchEvent::Deleted(raw) => (raw, true),
                WatchEvent::Bookmark(bookmark) => {
                    *version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => {
                    return Err(Failure::of(&action, &kube::Error::Api(status)));
                }
            };
            let Some(latest) = &raw.metadata.resource_version else {
                return Err(Failure::new(&action, "an event has no resourceVersion"));
            };
            version.clone_from(latest);
            self.send(match is_deleted {
                true => Update::Deleted(Box::new(raw.metadata)),
                false => reduce(self.watched, &raw.json),
            })
            .await;
        }
    }

    /// A failure is sent first, so that the view never seems both current and complete.
    async fn answer(&self, requests: Vec<PodRequest>) -> Result<(), Failure> {
        let count = requests.len();
        let sent = self.send_pods(requests.into_iter().flatten().collect()).await;
        if let Err(failure) = &sent {
            self.send(Update::Failed(failure.clone())).await;
        }
        self.send(Update::PodsSent(count)).await;
        sent
    }

    /// The watch waits meanwhile. It may then replay events older than this list, but every newer
    /// one follows them, so the view ends up right.
    async fn send_pods(&self, mut holders: BTreeSet<Accounts>) -> Result<(), Failure> {
        if holders.len() > MOST_SEPARATE_LISTS || holders.contains(&Accounts::All) {
            holders = BTreeSet::from([Accounts::All]);
        }
        for accounts in &holders {
            self.send_all(Pages::of_pods(&self.client, accounts)).await?;
        }
        Ok(())
    }
}

async fn next_requests(
    requests: &mut Option<UnboundedReceiver<PodRequest>>,
) -> Option<Vec<PodRequest>> {
    let mut batch = Vec::new();
    (requests.as_mut()?.recv_many(&mut batch, usize::MAX).await > 0).then_some(batch)
}
