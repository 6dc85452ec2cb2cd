//! Sees what a container would see, and keeps what a reader finds there.

mod commands;
pub(crate) mod configuration;
pub(crate) mod environment;
pub(crate) mod files;
pub(crate) mod invocation;
pub(crate) mod request;
mod startup;

use std::collections::BTreeMap;

use crate::{
    facts::Facts,
    pod::{
        data::Data,
        setup::{Setup, Source},
    },
    text::{
        document::Malformed,
        holes::{Holes, has_hole},
    },
};

/// For all the files, substitutions and relabelling of one container.
const MOST_MIB: usize = 8;
const LONGEST_NAME: usize = 64;

/// The objects that hold configuration.
pub trait Objects {
    /// `None` if it was not read.
    fn config_map(&self, namespace: &str, name: &str) -> Option<&Data>;
    /// `None` if it was not read.
    fn secret(&self, namespace: &str, name: &str) -> Option<&Data>;
}

pub(crate) struct Loader<'a> {
    setup: &'a Setup,
    namespace: &'a str,
    objects: &'a dyn Objects,
    working_dir: String,
    variables: BTreeMap<String, String>,
    /// For each `envFrom` that was not read, its prefix and a hole.
    unread_environments: Vec<(String, String)>,
    pub holes: Holes,
    bytes_left: usize,
    pub facts: Facts,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(setup: &'a Setup, namespace: &'a str, objects: &'a dyn Objects) -> Self {
        let mut loader = Self {
            setup,
            namespace,
            objects,
            working_dir: setup.working_dir.clone(),
            variables: BTreeMap::new(),
            unread_environments: Vec::new(),
            holes: Holes::default(),
            bytes_left: MOST_MIB << 20,
            facts: Facts::default(),
        };
        loader.load_environment();
        loader
    }

    pub(crate) fn doubt(&mut self, why: impl Into<String>) {
        self.facts.doubts.insert(why.into());
    }

    /// For a `value` with a hole, or one that makes no sense.
    pub(crate) fn doubt_value(&mut self, what: &str, value: &str) {
        self.doubt(match has_hole(value) {
            true => format!("takes {what} from {}", self.holes.source(value)),
            false => format!("has a value for {what} that is not understood"),
        });
    }

    pub(crate) fn doubt_component(&mut self, noun: &str, name: &str, place: &str) {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
        let name =
            if name.len() <= LONGEST_NAME && name.chars().all(is_plain) { name } else { "…" };
        let name = self.quote(name);
        self.doubt(format!("has the {noun} {name} in {place}, whose calls are not known"));
    }

    /// A name from the configuration as a report may show it: not at all, if it may come from a Secret.
    pub(crate) fn quote(&self, name: &str) -> String {
        let secrets = self.setup.sources().filter(|source| matches!(source, Source::Secret(_)));
        let values = secrets.filter_map(|source| self.entries(source)).flat_map(BTreeMap::values);
        let without_scheme = name.rsplit("://").next().unwrap_or(name);
        let mut parts = without_scheme.split(['/', ':']).filter(|part| !part.is_empty());
        let is_shared = |part: &str, value: &str| {
            value.contains(part) || !value.trim().is_empty() && part.contains(value.trim())
        };
        match parts.any(|part| values.clone().flatten().any(|value| is_shared(part, value))) {
            true => "[hidden]".into(),
            false => name.into(),
        }
    }

    /// Reads a part of the configuration. If that makes no sense, the rest is read all the same.
    pub(crate) fn attempt(
        &mut self,
        place: &str,
        read: impl FnOnce(&mut Self) -> Result<(), Malformed>,
    ) {
        match read(self) {
            Ok(()) => {}
            Err(Malformed(Some(hole))) => self.doubt_value(&format!("a part of {place}"), &hole),
            Err(Malformed(None)) => self.doubt(format!("loads {place}, which could not be parsed")),
        }
    }

    /// Returns whether so much work is still within the limit.
    pub(crate) fn spend(&mut self, bytes: usize) -> bool {
        let left = self.bytes_left.checked_sub(bytes);
        self.bytes_left = left.unwrap_or_default();
        if left.is_none() {
            self.doubt(format!("has too much configuration to read: the limit is {MOST_MIB} MiB"));
        }
        left.is_some()
    }

    fn entries(&self, source: &'a Source) -> Option<&'a BTreeMap<String, Option<String>>> {
        match source {
            Source::ConfigMap(name) => self.objects.config_map(self.namespace, name)?.entries(),
            Source::Secret(name) => self.objects.secret(self.namespace, name)?.entries(),
            Source::Resource(data) => data.entries(),
        }
    }
}
