//! The cluster as the watches have shown it, and whether that can be trusted.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    hash::BuildHasher,
};

use kubelet_access_engine::{Index, Invalid, Kind, text::mention};

use super::{
    stored::{StoredGrant, StoredPolicy, StoredReport},
    update::Update,
};
use crate::{
    client::{
        failure::Failure,
        undecoded::{Watched, key},
    },
    openreports::OWNER_ROLE,
};

const CLUSTER_ROLES: Watched = Watched::Input(Kind::ClusterRole);

pub(crate) struct View {
    pub index: Index,
    pub policies: BTreeMap<String, StoredPolicy>,
    pub reports: BTreeMap<String, StoredReport>,
    pub grants: BTreeMap<String, StoredGrant>,
    /// Reports that somebody else has written or deleted since this was last emptied.
    pub disturbed_reports: BTreeSet<String>,
    /// Writes to roles and bindings since this was last zeroed. A list holds none.
    pub rbac_edits: u32,
    /// Requests for the pods of new holders that have not been answered yet.
    pub pending_pod_requests: usize,
    /// Whether there is stored evidence to be read, and it has not been yet.
    pub awaits_evidence: bool,
    /// Whether the ClusterRole exists that lets the operator write OpenReports. The index drops it.
    pub has_openreports_role: bool,
    /// The watches that are not current.
    behind: BTreeMap<Watched, Behind>,
}

#[derive(Default)]
struct Behind {
    failure: Option<Failure>,
    /// Hashes of what the list under way has held so far. Deletions during a gap send no event.
    listed: Option<HashSet<u64>>,
}

impl View {
    pub(crate) fn new(awaits_evidence: bool) -> Self {
        Self {
            index: Index::default(),
            policies: BTreeMap::new(),
            reports: BTreeMap::new(),
            grants: BTreeMap::new(),
            disturbed_reports: BTreeSet::new(),
            rbac_edits: 0,
            pending_pod_requests: 0,
            awaits_evidence,
            has_openreports_role: false,
            behind: Watched::all().map(|watched| (watched, Behind::default())).collect(),
        }
    }

    pub(crate) fn is_current(&self) -> bool {
        self.behind.is_empty() && !self.awaits_evidence
    }

    pub(crate) fn is_current_on(&self, watched: Watched) -> bool {
        !self.behind.contains_key(&watched)
    }

    pub(crate) fn knows_holders(&self) -> bool {
        [Kind::ClusterRole, Kind::ClusterRoleBinding]
            .map(Watched::Input)
            .iter()
            .all(|it| self.is_current_on(*it))
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        self.behind.values().find_map(|behind| behind.failure.as_ref())
    }

    /// Why the view is not current, and what to do about it.
    pub(crate) fn staleness(&self) -> Option<String> {
        let Some((watched, _)) = self.behind.first_key_value() else {
            return self.awaits_evidence.then(|| "reading the stored evidence".into());
        };
        Some(
            self.failure().map_or_else(
                || format!("listing {}", watched.resource().plural),
                Failure::with_cure,
            ),
        )
    }

    pub(crate) fn apply(&mut self, watched: Watched, update: Update) {
        let is_rbac = matches!(watched, Watched::Input(kind) if kind.is_decisive());
        self.rbac_edits += u32::from(is_rbac && self.is_current_on(watched));
        if watched == CLUSTER_ROLES {
            self.follow_openreports_role(&update);
        }
        match update {
            Update::Listing => {
                self.behind.entry(watched).or_default().listed = Some(HashSet::new())
            }
            Update::CaughtUp => _ = self.behind.remove(&watched),
            Update::Listed => self.finish_listing(watched),
            Update::Failed(failure) => {
                self.behind.entry(watched).or_default().failure = Some(failure)
            }
            Update::PodsSent(count) => self.pending_pod_requests -= count,
            Update::Input(Ok(object)) => {
                let key = object.key().clone();
                self.index.insert(object);
                if self.index.contains(&key) {
                    self.note_listed(watched, &key.namespace, &key.name);
                }
            }
            Update::Input(Err((key, Invalid { field, .. }))) => {
                // Only the place is logged: the cause may quote a value, such as a pod's env.
                tracing::warn!(object = mention(&key), field, "cannot decode");
                self.index.remove(key);
            }
            Update::Policy(object, stored) => {
                let key = object.key().clone();
                self.index.insert(object);
                let is_listing = self.note_listed(watched, "", &key.name);
                if is_listing
                    || self.policies.get(&key.name).is_none_or(|it| it.version < stored.version)
                {
                    self.policies.insert(key.name, *stored);
                }
            }
            Update::Report(name, stored) => {
                // The echo of an own write, or of an earlier one, is no news.
                let is_listing = self.note_listed(watched, "", &name);
                if is_listing
                    || self.reports.get(&name).is_none_or(|it| it.version < stored.version)
                {
                    self.reports.insert(name.clone(), *stored);
                    self.disturbed_reports.insert(name);
                }
            }
            Update::Grant(name, stored) => {
                self.note_listed(watched, "", &name);
                self.grants.insert(name, stored);
            }
            Update::Deleted(metadata) => {
                let name = metadata.name.clone().unwrap_or_default();
                if let Watched::Input(kind) = watched {
                    self.index.remove(key(kind, &metadata));
                    if watched == Watched::POLICIES {
                        self.policies.remove(&name);
                    }
                } else if watched == Watched::Grants {
                    self.grants.remove(&name);
                } else if self.reports.get(&name).is_some_and(|it| it.uid == metadata.uid) {
                    self.reports.remove(&name);
                    self.disturbed_reports.insert(name);
                }
            }
        }
    }

    /// Takes in how a write has left a report. `was_disturbed` says whether the watch has shown
    /// anything of the report meanwhile. Returns false if somebody else may have written since.
    pub(crate) fn note_report(
        &mut self,
        name: &str,
        written: Option<StoredReport>,
        was_disturbed: bool,
    ) -> bool {
        match (self.reports.get(name), written) {
            (Some(seen), Some(written)) if seen.version > written.version => return false,
            (None, Some(_)) | (Some(_), None) if was_disturbed => return false,
            (_, Some(written)) => self.reports.insert(name.into(), written),
            (_, None) => self.reports.remove(name),
        };
        true
    }

    /// Takes in a policy whose status has been written, unless the watch is further already.
    pub(crate) fn note_policy(&mut self, name: &str, written: StoredPolicy) {
        if let Some(seen) = self.policies.get_mut(name).filter(|it| it.version <= written.version) {
            *seen = written;
        }
    }

    fn follow_openreports_role(&mut self, update: &Update) {
        self.has_openreports_role = match update {
            Update::Listing => false,
            Update::Input(Ok(role)) if &*role.key().name == OWNER_ROLE => true,
            Update::Deleted(role) if role.name.as_deref() == Some(OWNER_ROLE) => false,
            _ => return,
        };
    }

    /// Returns whether a list is under way.
    fn note_listed(&mut self, watched: Watched, namespace: &str, name: &str) -> bool {
        let listed = self.behind.get_mut(&watched).and_then(|behind| behind.listed.as_mut());
        listed.map(|listed| listed.insert(listed.hasher().hash_one((namespace, name)))).is_some()
    }

    fn finish_listing(&mut self, watched: Watched) {
        let listed = self.behind.remove(&watched).and_then(|it| it.listed).unwrap_or_default();
        let has = |namespace: &str, name: &str| {
            listed.contains(&listed.hasher().hash_one((namespace, name)))
        };
        match watched {
            Watched::Input(kind) => self.index.retain(kind, |key| has(&key.namespace, &key.name)),
            Watched::Grants => self.grants.retain(|name, _| has("", name)),
            Watched::Reports => {
                let gone = self.reports.extract_if(.., |name, _| !has("", name));
                self.disturbed_reports.extend(gone.map(|(name, _)| name));
            }
        }
        if watched == Watched::POLICIES {
            self.policies.retain(|name, _| has("", name));
        }
    }
}
