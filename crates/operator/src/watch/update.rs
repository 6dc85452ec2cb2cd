//! What a watch tells the view. Each object is reduced before it is sent.

use kube::api::ObjectMeta;
use kubelet_access_engine::{Invalid, Key, Object};
use serde_json::value::RawValue;
use tokio::sync::mpsc::Sender;

use super::stored::{StoredGrant, StoredPolicy, StoredReport};
use crate::client::{
    failure::Failure,
    undecoded::{Raw, Watched, decode},
};

pub(crate) enum Update {
    /// A list of everything begins.
    Listing,
    /// It is complete, and whatever it did not hold is gone.
    Listed,
    /// A watch that had failed has sent every event that it missed.
    CaughtUp,
    /// The pods of the oldest so many requests have been sent.
    PodsSent(usize),
    Failed(Failure),
    Input(Result<Object, (Key, Invalid)>),
    Policy(Object, Box<StoredPolicy>),
    Report(String, Box<StoredReport>),
    Grant(String, StoredGrant),
    Deleted(Box<ObjectMeta>),
}

impl Update {
    pub(crate) fn of(watched: Watched, json: &RawValue) -> Self {
        let kind = match watched {
            Watched::Input(kind) => kind,
            Watched::Reports => {
                let raw = Raw::new(json.to_owned());
                let stored = Box::new(StoredReport::read(&raw));
                return Self::Report(raw.metadata.name.unwrap_or_default(), stored);
            }
            Watched::Grants => {
                let raw = Raw::new(json.to_owned());
                let stored = StoredGrant::read(&raw);
                return Self::Grant(raw.metadata.name.unwrap_or_default(), stored);
            }
        };
        let object = decode(kind, json.get());
        if watched != Watched::POLICIES {
            return Self::Input(object);
        }
        let invalid = object.as_ref().err().map(|(_, invalid)| invalid);
        let stored = Box::new(StoredPolicy::read(&Raw::new(json.to_owned()), invalid));
        let stand_in = |(key, _): (Key, _)| Object::invalid_policy(&key.name, json.get());
        Self::Policy(object.unwrap_or_else(stand_in), stored)
    }
}

/// The way from one watch to the main loop.
pub(super) struct Updates {
    pub watched: Watched,
    pub sender: Sender<(Watched, Update)>,
}

impl Updates {
    pub(super) async fn send(&self, update: Update) {
        // The receiver only goes away at shutdown.
        _ = self.sender.send((self.watched, update)).await;
    }
}
