//! Decides which events count, and sees to it that each counts once.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use kubelet_access_api::Subject;

use crate::{Call, Endpoint, Event, Route, Span, Usage, coverage::widen, event::Meaning};

/// The usual common names of `--kubelet-client-certificate`. Its group would not do as a mark:
/// administrators are in `system:masters` too.
const API_SERVER_USERS: [&str; 5] = [
    "kube-apiserver-kubelet-client",
    // Talos and k0s.
    "apiserver-kubelet-client",
    "kube-apiserver",
    "system:kube-apiserver",
    "system:apiserver",
];
const GENERATION: usize = 1 << 14;

/// Whether the API server calls kubelets as `subject`, by the usual names or one of `others`.
pub fn is_api_server(subject: &Subject, others: &[String]) -> bool {
    others
        .iter()
        .map(String::as_str)
        .chain(API_SERVER_USERS)
        .any(|name| Subject::of_username(name) == *subject)
}

/// Turns events into calls, and records them in a [`Usage`].
#[derive(Debug)]
pub struct Observer {
    api_server_users: Vec<String>,
    scrapes: Recent,
    /// Kept apart, as a shell's last stage may come hours and many scrapes after its first.
    shells: Recent,
}

impl Observer {
    /// `api_server_users` are further names under which the API server calls kubelets.
    pub fn new(api_server_users: &[String]) -> Self {
        Self {
            api_server_users: api_server_users.into(),
            scrapes: Recent::default(),
            shells: Recent::default(),
        }
    }

    /// Records the event, and returns its call unless that was returned lately: as another stage of
    /// the same request, or in a batch that was sent twice.
    pub fn observe(&mut self, event: Event, usage: &mut Usage) -> Option<Call> {
        let (now, coverage) = (Some(Span::at(event.time)), &mut usage.coverage);
        widen(&mut coverage.events, now);
        widen(&mut coverage.without_reads, now.filter(|_| event.omits_reads));
        let call = match event.meaning {
            Meaning::Call(call) => *call,
            Meaning::CoarseReview { .. } => {
                widen(&mut coverage.coarse_reviews, now);
                return None;
            }
            Meaning::UntrustedReview => {
                widen(&mut coverage.untrusted_reviews, now);
                return None;
            }
            Meaning::Unrelated => return None,
        };
        if call.route == Route::Direct {
            widen(&mut coverage.detailed_reviews, now);
            // The API server has checked and logged its own caller.
            if is_api_server(&call.subject, &self.api_server_users) {
                return None;
            }
        }
        usage.add(&call);
        let is_shell = call.endpoint.is_some_and(Endpoint::enters_a_pod);
        let recent = if is_shell { &mut self.shells } else { &mut self.scrapes };
        recent.insert(&call).then_some(call)
    }
}

/// Remembers at least the last [`GENERATION`] calls. It goes by the whole call, since a client that
/// repeats an audit ID must not hide behind it.
#[derive(Debug, Default)]
struct Recent {
    hasher: RandomState,
    young: HashSet<u64>,
    old: HashSet<u64>,
}

impl Recent {
    fn insert(&mut self, call: &Call) -> bool {
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        let hash = self.hasher.hash_one(call);
        !self.old.contains(&hash) && self.young.insert(hash)
    }
}
