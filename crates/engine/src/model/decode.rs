//! Reads JSON as the API server does, and says where it is wrong.

use std::collections::BTreeMap;

pub(crate) use kubelet_access_agents::{nullable, string_map, strings};
use serde::{Deserialize, de::DeserializeOwned};

/// Why an object cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct Invalid {
    /// The place within the object, such as `rules[2].verbs`.
    pub field: String,
    /// What is wrong with that field, such as `is missing`.
    pub cause: String,
}

impl Invalid {
    pub(crate) fn new(field: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { field: field.into(), cause: cause.into() }
    }
}

pub(crate) fn require(holds: bool, field: impl ToString, cause: &str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(field.to_string(), cause)) }
}

pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Invalid> {
    // Tracking the path is slow, so it is only done once there is an error to explain.
    serde_json::from_str(json).or_else(|_| {
        let deserializer = &mut serde_json::Deserializer::from_str(json);
        serde_path_to_error::deserialize(deserializer).map_err(|error| {
            let message = error.inner().to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            Invalid::new(error.path().to_string(), cause)
        })
    })
}

pub(crate) type Labels = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    #[serde(deserialize_with = "nullable")]
    pub name: String,
    #[serde(deserialize_with = "nullable")]
    pub generate_name: String,
    #[serde(deserialize_with = "nullable")]
    pub namespace: String,
    #[serde(deserialize_with = "nullable")]
    pub resource_version: String,
    /// Not a time, since a manifest may hold anything here.
    pub creation_timestamp: serde_json::Value,
    pub deletion_timestamp: Option<serde::de::IgnoredAny>,
    #[serde(deserialize_with = "string_map")]
    pub labels: Labels,
    #[serde(deserialize_with = "nullable")]
    pub owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Owner {
    pub kind: String,
    pub name: String,
    #[serde(deserialize_with = "nullable")]
    pub controller: bool,
}
