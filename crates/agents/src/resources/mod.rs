//! Custom resources: those that make pods, those that give a scraper jobs, and strangers.

mod feeders;
pub(crate) mod kind;
pub(crate) mod makers;
pub(crate) mod selection;
mod strangers;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use self::{kind::ResourceKind, makers::Made, strangers::Named};
use crate::{
    pod::Pod,
    scrape::job::Job,
    text::document::{Document, Malformed},
};

/// An object of a kind that Kubernetes does not have, reduced to what it says about kubelet calls.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    /// Its kind, as it is written.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    known_kind: Option<ResourceKind>,
    /// The ServiceAccounts that something may run as because of it.
    named: Named,
    pub(crate) body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Maker(Result<Made, Malformed>),
    Feeder(Feeder),
    Stranger,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Feeder {
    pub labels: BTreeMap<String, String>,
    pub class: Option<String>,
    pub token_secrets: BTreeSet<String>,
    pub jobs: Result<Vec<Job>, Malformed>,
}

impl Resource {
    /// Reduces a whole object. `None` if its kind is unknown and it names no ServiceAccount. One that states
    /// no namespace gets `namespace`.
    pub fn decode(object: &Value, namespace: &str) -> Option<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (kind, metadata, spec) = (text(&object["kind"]), &object["metadata"], &object["spec"]);
        let group = object["apiVersion"].as_str().and_then(|it| Some(it.split_once('/')?.0));
        let known_kind = kind.parse().ok().filter(|it: &ResourceKind| group == Some(it.group()));
        let stated = metadata["namespace"].as_str().filter(|it| !it.is_empty());
        let (name, namespace) = (text(&metadata["name"]), stated.unwrap_or(namespace).to_owned());
        let mut named = Named::default();
        let body = match known_kind {
            Some(kind) if kind.makes_pods() => {
                named.accounts.insert(makers::account(kind, &name, spec));
                named.namespaces.insert(namespace.clone());
                Body::Maker(makers::made(kind, &name, &namespace, spec))
            }
            Some(kind) => {
                let labels = metadata["labels"].as_object().into_iter().flatten();
                Body::Feeder(Feeder {
                    labels: labels.map(|(key, value)| (key.clone(), text(value))).collect(),
                    class: spec.at("scrapeClass").text().map(Into::into),
                    token_secrets: feeders::token_secrets(spec),
                    jobs: feeders::jobs(kind, spec),
                })
            }
            None => {
                named = Some(Named::in_object(object)).filter(|it| !it.accounts.is_empty())?;
                // It may be cluster-scoped, and then act in any namespace.
                named.namespaces.retain(|_| stated.is_some());
                Body::Stranger
            }
        };
        Some(Self { kind, namespace, name, known_kind, named, body })
    }

    /// `None` for a kind that is not understood.
    pub fn known_kind(&self) -> Option<ResourceKind> {
        self.known_kind
    }

    /// The names of the ServiceAccounts that something may run as because of it.
    pub fn accounts(&self) -> impl Iterator<Item = &str> {
        self.named.accounts.iter().map(String::as_str)
    }

    /// Whether those accounts may be the ones in this namespace.
    pub fn acts_in(&self, namespace: &str) -> bool {
        self.named.namespaces.is_empty() || self.named.namespaces.contains(namespace)
    }

    /// The Secrets in its namespace whose tokens its jobs send, whichever scraper runs them.
    pub fn token_secrets(&self) -> impl Iterator<Item = &String> {
        let feeder = if let Body::Feeder(feeder) = &self.body { Some(feeder) } else { None };
        feeder.into_iter().flat_map(|feeder| &feeder.token_secrets)
    }

    /// The pod that an operator makes from it.
    pub fn pod(&self) -> Option<&Pod> {
        match &self.body {
            Body::Maker(Ok(made)) => Some(&made.pod),
            _ => None,
        }
    }
}
