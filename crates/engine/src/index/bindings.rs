//! ClusterRoleBindings and RoleBindings, by key and by role.

use std::{collections::BTreeMap, sync::Arc};

use super::multimap::Multimap;
use crate::model::{kind::Kind, object::Key, rbac::Binding};

#[derive(Default)]
pub(crate) struct Bindings {
    pub(super) by_key: BTreeMap<Arc<Key>, Binding>,
    /// By [`Binding::role`].
    pub(super) by_role: Multimap<Arc<str>, Arc<Key>>,
}

impl Bindings {
    pub(crate) fn get(&self, key: &Key) -> Option<&Binding> {
        self.by_key.get(key)
    }

    /// The bindings of `kind` that name a ClusterRole.
    pub(crate) fn to(
        &self,
        role: &str,
        kind: Kind,
    ) -> impl Iterator<Item = (&Key, &Binding)> + use<'_> {
        let keys = self.by_role.get(role).filter(move |key| key.kind == kind);
        keys.filter_map(|key| Some((&**key, self.get(key)?)))
    }
}
