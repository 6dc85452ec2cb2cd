//! Who holds which powers, looked up from either end.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    slice,
    sync::Arc,
};

use kubelet_access_api::Subject;

use super::{multimap::Multimap, topic::Topic};
use crate::model::{
    object::Key,
    powers::{Power, Powers},
    rbac::Binding,
    subject::is_implicit_group,
};

/// The roles that have any power, and the bindings to them.
#[derive(Default)]
pub(crate) struct Authority {
    /// By [`Binding::role`].
    pub powers: BTreeMap<String, Powers>,
    /// Only bindings that open a route, by namespace.
    by_scope: Multimap<String, Arc<Key>>,
    /// By a hash of the subject, which takes a third of the memory that a copy would.
    by_subject: Multimap<u64, Arc<Key>>,
    /// It is random, so nobody can choose names that collide.
    hasher: RandomState,
}

impl Authority {
    /// Enters a binding or takes it out, and returns what that bears on.
    pub(crate) fn set(
        &mut self,
        key: &Arc<Key>,
        binding: &Binding,
        is_present: bool,
    ) -> Vec<Topic> {
        let mut topics = vec![Topic::role(&binding.role)];
        let Some(powers) = self.powers.get(&*binding.role) else { return topics };
        if powers.iter().any(|(power, _)| power.opens_a_route()) {
            topics.push(Topic::scope(&key.namespace));
            self.by_scope.set(&key.namespace, key, is_present);
        }
        let gives_exec = powers.iter().any(|(power, _)| power == Power::Exec);
        for subject in &binding.subjects {
            topics.push(Topic::subject(subject));
            if gives_exec && key.namespace.is_empty() {
                topics.extend(self.scopes_of(subject));
            }
            self.by_subject.set(&self.hasher.hash_one(subject), key, is_present);
        }
        topics
    }

    fn keys_of(&self, subject: &Subject) -> slice::Iter<'_, Arc<Key>> {
        self.by_subject.get(&self.hasher.hash_one(subject))
    }

    /// Where a subject may be listed as able to obtain exec, which it is not once it holds exec.
    fn scopes_of(&self, subject: &Subject) -> Vec<Topic> {
        if is_implicit_group(subject) {
            // Its members may have routes anywhere, and every search consults this topic.
            return vec![Topic::scope("")];
        }
        let opens_a_route = |key: &&Arc<Key>| {
            self.by_scope.get(&key.namespace).as_slice().binary_search(key).is_ok()
        };
        let keys = self.keys_of(subject).filter(opens_a_route);
        keys.map(|key| Topic::scope(&key.namespace)).collect()
    }

    /// The bindings that give a subject any power cluster-wide, and then those in `namespace`.
    pub(crate) fn bindings_in(
        &self,
        subject: &Subject,
        namespace: &str,
    ) -> impl Iterator<Item = &Key> + use<'_> {
        // ClusterRoleBindings sort first, and RoleBindings by namespace.
        let all = self.keys_of(subject).as_slice();
        let (global, local) = all.split_at(all.partition_point(|key| key.namespace.is_empty()));
        let start = local.partition_point(|key| *key.namespace < *namespace);
        let end = local.partition_point(|key| *key.namespace <= *namespace);
        global.iter().chain(&local[start..end]).map(Arc::as_ref)
    }

    /// The bindings that give a subject any power.
    pub(crate) fn bindings_of(&self, subject: &Subject) -> impl Iterator<Item = &Key> + use<'_> {
        self.keys_of(subject).map(Arc::as_ref)
    }

    /// The bindings that open a route in a namespace, or with `""` in all.
    pub(crate) fn route_bindings(&self, namespace: &str) -> impl Iterator<Item = &Key> + use<'_> {
        self.by_scope.get(namespace).map(Arc::as_ref)
    }
}
