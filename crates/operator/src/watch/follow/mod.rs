//! Follows one kind of object with kube's watcher, and knows when that is behind the cluster.
//!
//! After an error the watcher resumes where it left off. The follower then asks the API server for
//! the latest resource version, and calls the watch current once it has come that far.

#[cfg(test)]
mod tests;

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use kube::{
    Api,
    api::ListParams,
    runtime::watcher::{self, Event, watcher},
};
use tokio::{
    sync::mpsc::Sender,
    time::{Instant, sleep, sleep_until},
};

use super::{
    gate::{WatchRequest, gate},
    pods::{PodRequests, send_pods},
    stored::version,
    update::{Update, Updates},
};
use crate::client::{
    cluster::{Cluster, attempt},
    failure::{Failure, backoff},
    pages::PAGE_TIMEOUT,
    undecoded::{Raw, Watched},
};

/// With the backoff between them, these take about five seconds.
const ROUTINE_FAILURES: u32 = 5;
/// Failures that are further apart than this do not add to the backoff.
const FAILURE_MEMORY: Duration = Duration::from_secs(120);
/// The watcher gives up on a connection that has been silent for five seconds more.
const WATCH_SECONDS: u32 = 60;
/// An API server sends a bookmark two seconds before a watch ends, so no shorter watch gets one.
const CATCH_UP_SECONDS: u32 = 3;
/// A proxy may end every watch at once, and the watcher would reconnect as fast as it can.
const LEAST_WATCH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// No list has begun to arrive.
    Starting,
    Listing,
    Current,
    /// The watch has failed. `resumed_from` is where it was last resumed, unless it has caught up since.
    Broken {
        resumed_from: Option<u128>,
    },
    CatchingUp {
        resumed_from: u128,
        target: u128,
    },
}

impl State {
    fn awaits_a_list(self) -> bool {
        matches!(self, Self::Starting | Self::Listing)
    }
}

/// Why a watcher is dropped, so that a new one lists everything.
enum Restart {
    /// The API server has no streaming lists, or did not finish one.
    WithPages,
    After(Failure),
}

pub(crate) struct Follower {
    cluster: Cluster,
    watched: Watched,
    updates: Updates,
    pod_requests: PodRequests,
    state: State,
    uses_streaming: bool,
    last_watch: Option<Instant>,
    failures: u32,
    last_failure: Instant,
}

impl Follower {
    pub(crate) fn new(
        cluster: Cluster,
        watched: Watched,
        sender: Sender<(Watched, Update)>,
        pod_requests: PodRequests,
    ) -> Self {
        Self {
            cluster,
            watched,
            updates: Updates { watched, sender },
            pod_requests,
            state: State::Starting,
            uses_streaming: true,
            last_watch: None,
            failures: 0,
            last_failure: Instant::now(),
        }
    }

    /// Sends updates for ever.
    pub(crate) async fn run(mut self) {
        // The first request comes once RBAC is known, and with it whose pods to keep.
        if self.watched == Watched::PODS {
            let requests = self.pod_requests.next().await;
            self.updates.send(Update::PodsSent(requests.len())).await;
        }
        loop {
            let restart = self.list_and_watch().await;
            // The next API server may be a newer one.
            self.uses_streaming |= !self.state.awaits_a_list();
            match restart {
                Restart::WithPages => self.uses_streaming = false,
                Restart::After(failure) => self.report(failure).await,
            }
        }
    }

    async fn list_and_watch(&mut self) -> Restart {
        (self.state, self.last_watch) = (State::Starting, None);
        let resource = self.watched.resource();
        let (client, mut requests) = gate(&self.cluster.client, &resource.plural);
        let mut config = watcher::Config::default().timeout(WATCH_SECONDS);
        config = match self.uses_streaming {
            true => config.streaming_lists(),
            false => config.page_size(self.watched.page_size()),
        };
        let api = Api::<Raw>::all_with(client, &resource);
        let mut events = pin!(watcher(api, config));
        loop {
            let result = tokio::select! {
                Some(event) = events.next() => match event {
                    Ok(event) => self.on_event(event).await,
                    Err(error) => self.on_error(error).await,
                },
                Some(request) = requests.recv() => self.on_request(request).await,
                wanted = self.pod_requests.next(), if self.state == State::Current => {
                    send_pods(&self.cluster.client, &self.updates, wanted).await.map_err(Restart::After)
                }
                // The watcher would wait for a list for ever.
                () = sleep(PAGE_TIMEOUT), if self.state.awaits_a_list() => Err(match self.state {
                    State::Listing if self.uses_streaming => Restart::WithPages,
                    _ => Restart::After(Failure::timed_out(&self.action(), PAGE_TIMEOUT)),
                }),
            };
            if let Err(restart) = result {
                return restart;
            }
        }
    }

    async fn on_event(&mut self, event: Event<Raw>) -> Result<(), Restart> {
        let mut reached = 0;
        let update = match event {
            // The watcher starts over in silence when a streaming list is cut off.
            Event::Init if self.state == State::Listing => return Err(Restart::WithPages),
            Event::Init => {
                self.state = State::Listing;
                Update::Listing
            }
            Event::InitApply(raw) => Update::of(self.watched, &raw.json),
            Event::InitDone => {
                self.state = State::Current;
                Update::Listed
            }
            Event::Apply(raw) => {
                reached = version(raw.metadata.resource_version.as_deref());
                Update::of(self.watched, &raw.json)
            }
            Event::Delete(raw) => {
                reached = version(raw.metadata.resource_version.as_deref());
                Update::Deleted(Box::new(raw.metadata))
            }
        };
        self.updates.send(update).await;
        self.note_progress(reached).await;
        Ok(())
    }

    async fn on_error(&mut self, error: watcher::Error) -> Result<(), Restart> {
        use watcher::Error::*;
        // The watcher skips a line that is no event. kube reads most such lines as an empty status.
        let skips_a_line =
            matches!(error, WatchFailed(kube::Error::Api(_) | kube::Error::SerdeError(_)));
        let loses_its_place = skips_a_line || matches!(error, NoResourceVersion);
        let failure = match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
                Failure::of(&self.action(), &error)
            }
            WatchError(status) => Failure::of(&self.action(), &kube::Error::Api(status)),
            NoResourceVersion => Failure::new(&self.action(), "there is no resourceVersion"),
        };
        let failure = if self.watched.is_custom() { failure.about_a_crd() } else { failure };
        let resumed_from = match self.state {
            State::Starting | State::Listing if self.uses_streaming && failure.is_unsupported() => {
                tracing::debug!("listing in pages: {failure}");
                return Err(Restart::WithPages);
            }
            State::Starting | State::Listing => return Err(Restart::After(failure)),
            _ if loses_its_place || failure.is_expired() || failure.is_not_found() => {
                return Err(Restart::After(failure));
            }
            State::Current => None,
            State::Broken { resumed_from } => resumed_from,
            State::CatchingUp { resumed_from, .. } => Some(resumed_from),
        };
        self.state = State::Broken { resumed_from };
        self.report(failure).await;
        Ok(())
    }

    async fn on_request(
        &mut self,
        WatchRequest { from, answer }: WatchRequest,
    ) -> Result<(), Restart> {
        self.note_progress(from).await;
        if let Some(last_watch) = self.last_watch {
            sleep_until(last_watch + LEAST_WATCH).await;
        }
        let target = match self.state {
            State::Starting | State::Listing | State::Current => None,
            State::CatchingUp { resumed_from, .. } if resumed_from == from => {
                return Err(self.give_up("the API server sends no bookmarks"));
            }
            State::CatchingUp { target, .. } => Some(target),
            State::Broken { resumed_from } => match self.latest_version().await {
                Err(failure) => {
                    // It comes back as the watcher's next error.
                    _ = answer.send(Err(failure));
                    return Ok(());
                }
                Ok(_) if resumed_from == Some(from) => return Err(self.give_up("it fails again")),
                Ok(latest) if latest < from.max(1) => {
                    return Err(self.give_up("the cluster has gone back to an older version"));
                }
                Ok(latest) => Some(latest),
            },
        };
        if let Some(target) = target {
            self.state = State::CatchingUp { resumed_from: from, target };
        }
        self.last_watch = Some(Instant::now());
        _ = answer.send(Ok(if target.is_some() { CATCH_UP_SECONDS } else { WATCH_SECONDS }));
        Ok(())
    }

    /// Every event up to the version `reached` has been sent.
    async fn note_progress(&mut self, reached: u128) {
        if matches!(self.state, State::CatchingUp { target, .. } if target <= reached) {
            tracing::debug!("resumed the watch on {}", self.watched.resource().plural);
            self.state = State::Current;
            self.updates.send(Update::CaughtUp).await;
        }
    }

    async fn latest_version(&self) -> Result<u128, Failure> {
        let api = Api::<Raw>::all_with(self.cluster.client.clone(), &self.watched.resource());
        let list = attempt(&self.action(), api.list(&ListParams::default().limit(1))).await?;
        Ok(version(list.metadata.resource_version.as_deref()))
    }

    fn give_up(&self, why: &str) -> Restart {
        let action = format!("resume the watch on {}", self.watched.resource().plural);
        Restart::After(Failure::expired(&action, why))
    }

    fn action(&self) -> String {
        let verb = if self.state.awaits_a_list() { "list" } else { "watch" };
        format!("{verb} {}", self.watched.resource().plural)
    }

    /// Makes the view stale, and waits before the next attempt.
    async fn report(&mut self, failure: Failure) {
        let is_repeat = self.last_failure.elapsed() < FAILURE_MEMORY;
        self.failures = if is_repeat { self.failures + 1 } else { 1 };
        self.last_failure = Instant::now();
        if failure.is_routine() && self.failures <= ROUTINE_FAILURES {
            tracing::debug!("{failure}");
        } else {
            tracing::error!("{}", failure.with_cure());
        }
        self.cluster.metrics.count_watch_failure(self.watched.resource().plural);
        self.updates.send(Update::Failed(failure)).await;
        sleep(backoff(self.failures)).await;
    }
}
