//! What runs as a ServiceAccount.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use kubelet_access_api::WorkloadRef;

use crate::{
    decode::{Invalid, Metadata, parse},
    object::{Key, Kind},
    pod::{Health, Programs, Template, Tokens},
    subject::Accounts,
};

/// A pod, or a controller with a pod template.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Workload {
    pub service_account: String,
    pub programs: Arc<Programs>,
    pub tokens: Tokens,
    /// For a pod that has started and is not being deleted.
    pub health: Option<Health>,
    /// A failed pod runs nothing, but tells against a narrowing.
    has_failed: bool,
    /// The kind and name that stand for it in reports, unless that object has a parent too.
    parent: Option<(String, String)>,
}

impl Workload {
    pub(crate) fn decode(
        kind: Kind,
        json: &str,
        metadata: Metadata,
    ) -> Result<Option<Self>, Invalid> {
        let Template { spec, status } = parse(json)?;
        let is_leaving = metadata.deletion_timestamp.is_some();
        let has_failed = status.phase == "Failed";
        let is_over = status.phase == "Succeeded" || has_failed && status.reason.is_some();
        let is_old_revision = kind == Kind::ReplicaSet && spec.replicas == Some(0.into());
        let created = metadata.creation_timestamp.as_str().and_then(|time| time.parse().ok());
        let parent = parent(kind, metadata);
        // A static pod's mirror is owned by its Node, and has no token.
        let is_mirror = parent.as_ref().is_some_and(|(kind, _)| kind == "Node");
        if is_old_revision || is_mirror || is_over {
            return Ok(None);
        }
        let spec = spec.of_pod();
        Ok(Some(Self {
            service_account: spec.account().into(),
            programs: spec.programs().into(),
            tokens: spec.tokens(),
            health: status.health(created).filter(|_| kind == Kind::Pod && !is_leaving),
            has_failed,
            parent,
        }))
    }
}

fn parent(kind: Kind, metadata: Metadata) -> Option<(String, String)> {
    let Some(owner) = metadata.owner_references.into_iter().find(|owner| owner.controller) else {
        let prefix = metadata.generate_name;
        return (!prefix.is_empty()).then(|| (kind.to_string(), format!("{prefix}*")));
    };
    // A Deployment names its ReplicaSets after itself and this label, which spares watching them.
    let deployment = (metadata.labels.get("pod-template-hash"))
        .filter(|_| owner.kind == "ReplicaSet")
        .and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-'));
    Some(match deployment {
        Some(name) => (Kind::Deployment.to_string(), name.into()),
        None => (owner.kind, owner.name),
    })
}

/// Workloads by key and by ServiceAccount.
#[derive(Default)]
pub(crate) struct Workloads {
    by_key: BTreeMap<Arc<Key>, Box<Workload>>,
    /// Namespace, then ServiceAccount.
    by_account: BTreeMap<String, BTreeMap<String, BTreeSet<Arc<Key>>>>,
    /// For each pod that is unready or has crashed, when it was first seen as it is now.
    noticed: BTreeMap<Arc<Key>, DateTime<Utc>>,
    /// Such pods that have come since [`Workloads::note_time`].
    unnoticed: BTreeSet<Arc<Key>>,
}

impl Workloads {
    pub(crate) fn get(&self, key: &Key) -> Option<&Workload> {
        self.by_key.get(key).map(Box::as_ref)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.by_key.keys().map(Arc::as_ref)
    }

    pub(crate) fn note_time(&mut self, now: DateTime<Utc>) {
        self.noticed.extend(std::mem::take(&mut self.unnoticed).into_iter().map(|key| (key, now)));
    }

    pub(crate) fn noticed(&self, pod: &Key) -> Option<DateTime<Utc>> {
        self.noticed.get(pod).copied()
    }

    pub(crate) fn insert(&mut self, key: Key, mut workload: Workload) {
        let key = Arc::new(key);
        if workload.health.as_ref().is_some_and(Health::shows_trouble) {
            self.unnoticed.insert(key.clone());
        }
        let accounts = self.by_account.entry(key.namespace.clone()).or_default();
        let siblings = accounts.entry(workload.service_account.clone()).or_default();
        // The pods of one controller sort next to each other, and run the same programs.
        let neighbour =
            siblings.range(..key.clone()).next_back().and_then(|it| self.by_key.get(it));
        if let Some(twin) = neighbour.filter(|it| it.programs == workload.programs) {
            workload.programs = twin.programs.clone();
        }
        siblings.insert(key.clone());
        self.by_key.insert(key, Box::new(workload));
    }

    pub(crate) fn remove(&mut self, key: &Key) -> Option<Workload> {
        let workload = self.by_key.remove(key)?;
        self.noticed.remove(key);
        self.unnoticed.remove(key);
        let accounts = self.by_account.get_mut(&key.namespace)?;
        let keys = accounts.get_mut(&workload.service_account)?;
        keys.remove(key);
        if keys.is_empty() {
            accounts.remove(&workload.service_account);
        }
        if accounts.is_empty() {
            self.by_account.remove(&key.namespace);
        }
        Some(*workload)
    }

    /// The topmost controllers of what runs as `accounts`.
    pub(crate) fn tops(&self, accounts: &Accounts) -> BTreeSet<WorkloadRef> {
        let running = self.running_as(accounts).filter(|(_, workload)| !workload.has_failed);
        running.map(|(key, workload)| self.top(key, workload)).collect()
    }

    pub(crate) fn running_as(
        &self,
        accounts: &Accounts,
    ) -> impl Iterator<Item = (&Key, &Workload)> + use<'_> {
        let sets: Vec<_> = match accounts {
            Accounts::All => self.by_account.values().flat_map(BTreeMap::values).collect(),
            Accounts::InNamespace(namespace) => {
                self.by_account.get(namespace).into_iter().flat_map(BTreeMap::values).collect()
            }
            Accounts::One { namespace, name } => {
                self.by_account.get(namespace).and_then(|all| all.get(name)).into_iter().collect()
            }
        };
        sets.into_iter().flatten().filter_map(|key| Some((&**key, self.get(key)?)))
    }

    pub(crate) fn top(&self, key: &Key, workload: &Workload) -> WorkloadRef {
        // Pod, Job, CronJob, operator: no real chain is longer, and a forged one may be a cycle.
        const LONGEST_CHAIN: usize = 4;
        let namespace = &key.namespace;
        let (mut kind, mut name) = (key.kind.to_string(), key.name.clone());
        for _ in 0..LONGEST_CHAIN {
            let key = kind.parse().map(|kind| Key {
                kind,
                namespace: namespace.clone(),
                name: name.clone(),
            });
            // An owner that runs as someone else may change without touching this holder's reports.
            let owner = key.ok().and_then(|key| self.by_key.get(&key));
            let owner = owner.filter(|owner| owner.service_account == workload.service_account);
            match owner.and_then(|owner| owner.parent.clone()) {
                Some(parent) => (kind, name) = parent,
                None => break,
            }
        }
        WorkloadRef { kind, namespace: namespace.clone(), name }
    }
}
