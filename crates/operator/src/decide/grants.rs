//! Ends temporary access when its time is up.

use std::{collections::BTreeMap, time::Duration};

use kubelet_access_engine::{Key, Kind};
use tokio::time::Instant;

use super::now::Now;
use crate::{
    client::{
        failure::{Failure, backoff},
        undecoded::Watched,
    },
    watch::view::View,
    write::{Request, grants::GrantEnd},
};

/// How long Kubernetes has to delete a binding before its holder is reported as a violator.
const COLLECTION: Duration = Duration::from_secs(5);
/// A finalizer can keep a deleted grant in the view.
const REPEAT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Grants {
    expired: BTreeMap<String, Ending>,
    awaits_collection: bool,
}

struct Ending {
    since: Instant,
    /// `None` while a request is under way.
    due: Option<Instant>,
    failures: u32,
}

impl Grants {
    /// The requests that are due. They rest on the watch of grants alone, so no other can hold them up.
    pub(crate) fn keep(&mut self, view: &View, now: Now) -> Vec<Request> {
        let is_recent = |ending: &Ending| now.instant - ending.since < COLLECTION;
        self.expired.retain(|name, ending| view.grants.contains_key(name) || is_recent(ending));
        let mut requests = Vec::new();
        for (name, stored) in &view.grants {
            if stored.expires > now.time || !view.is_current_on(Watched::Grants) {
                continue;
            }
            let fresh = Ending { since: now.instant, due: Some(now.instant), failures: 0 };
            let ending = self.expired.entry(name.clone()).or_insert(fresh);
            if ending.due.take_if(|due| *due <= now.instant).is_some() {
                let end = GrantEnd { name: name.clone(), stored: stored.clone(), now: now.time };
                requests.push(Request::EndGrant(end.into()));
            }
        }
        self.awaits_collection = self.expired.iter().any(|(name, ending)| {
            let kind = Kind::ClusterRoleBinding;
            is_recent(ending)
                && view.index.contains(&Key { kind, namespace: String::new(), name: name.clone() })
        });
        requests
    }

    /// Whether a binding is about to go. A report written now would call its holder a violator.
    pub(crate) fn awaits_collection(&self) -> bool {
        self.awaits_collection
    }

    pub(crate) fn note_ended(&mut self, name: &str, result: Result<(), Failure>, now: Instant) {
        let Some(ending) = self.expired.get_mut(name) else { return };
        ending.due = Some(match result {
            Ok(()) => now + REPEAT,
            Err(failure) => {
                tracing::error!(grant = name, "{}", failure.with_cure());
                ending.failures += 1;
                now + backoff(ending.failures)
            }
        });
    }
}
