//! Who holds which powers, looked up from either end.

use std::{collections::BTreeMap, sync::Arc};

use kubelet_access_api::Subject;

use super::{multimap::Multimap, topic::Topic};
use crate::model::{object::Key, powers::Powers, rbac::Binding};

/// The roles that have any power, and the bindings to them.
#[derive(Default)]
pub(crate) struct Authority {
    /// By [`Binding::role`].
    pub powers: BTreeMap<String, Powers>,
    /// Only bindings that open a route, by namespace.
    by_scope: Multimap<String, Arc<Key>>,
    by_subject: Multimap<Subject, Arc<Key>>,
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
        let Some(powers) = self.powers.get(&binding.role) else { return topics };
        if powers.iter().any(|(power, _)| power.opens_a_route()) {
            topics.push(Topic::scope(&key.namespace));
            self.by_scope.set(&key.namespace, key, is_present);
        }
        for subject in &binding.subjects {
            topics.push(Topic::subject(subject));
            self.by_subject.set(subject, key, is_present);
        }
        topics
    }

    /// The bindings that give a subject any power.
    pub(crate) fn bindings_of(&self, subject: &Subject) -> impl Iterator<Item = &Key> + use<'_> {
        self.by_subject.get(subject).map(Arc::as_ref)
    }

    /// The bindings that open a route in a namespace, or with `""` in all.
    pub(crate) fn route_bindings(&self, namespace: &str) -> impl Iterator<Item = &Key> + use<'_> {
        self.by_scope.get(namespace).map(Arc::as_ref)
    }
}
