//! What a watch tells the view. Each object is reduced before it is sent.

use kube::api::ObjectMeta;
use kubelet_access_engine::{Invalid, Key, Object};
use serde_json::value::RawValue;

use super::stored::{StoredPolicy, StoredReport};
use crate::client::{
    failure::Failure,
    undecoded::{Raw, Watched, decode},
};

pub(crate) enum Update {
    /// A list of everything begins.
    Listing,
    /// It is complete, and whatever it did not hold is gone.
    Listed,
    /// The pods of the oldest so many requests have been sent.
    PodsSent(usize),
    Failed(Failure),
    Input(Result<Object, (Key, Invalid)>),
    Policy(Object, Box<StoredPolicy>),
    Report(String, Box<StoredReport>),
    Deleted(Box<ObjectMeta>),
}

pub(super) fn reduce(watched: Watched, json: &RawValue) -> Update {
    let Watched::Input(kind) = watched else {
        let raw = Raw::new(json.to_owned());
        let stored = Box::new(StoredReport::read(&raw));
        return Update::Report(raw.metadata.name.unwrap_or_default(), stored);
    };
    let object = decode(kind, json.get());
    if watched != Watched::POLICIES {
        return Update::Input(object);
    }
    let invalid = object.as_ref().err().map(|(_, invalid)| invalid);
    let stored = Box::new(StoredPolicy::read(&Raw::new(json.to_owned()), invalid));
    let stand_in = |(key, _): (Key, _)| Object::invalid_policy(&key.name, json.get());
    Update::Policy(object.unwrap_or_else(stand_in), stored)
}
