//! The objects that agents take their configuration from.

use std::collections::BTreeMap;

use kubelet_access_agents::{Data, Resource, ResourceKind};
use strum::VariantArray;

use crate::model::{kind::Kind, object::Key};

#[derive(Default)]
pub(crate) struct Configuration {
    /// ConfigMaps, and the Secrets that manifests spell out.
    pub data: BTreeMap<Key, Data>,
    /// A kind that is absent was not read. `None` is for the kinds that are not understood.
    resources: BTreeMap<Option<ResourceKind>, Vec<Resource>>,
    /// For each name of a ServiceAccount, the kinds and positions of the resources that name it.
    by_account: BTreeMap<String, Vec<(Option<ResourceKind>, usize)>>,
    /// For each namespace, those of the resources that take a token from a Secret.
    with_tokens: BTreeMap<String, Vec<(Option<ResourceKind>, usize)>>,
    /// Whether the resources come from manifests, and not from a cluster.
    pub is_partial: bool,
}

impl Configuration {
    pub(crate) fn data(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Data> {
        self.data.get(&Key { kind, namespace: namespace.into(), name: name.into() })
    }

    pub(crate) fn resources(&self, kind: ResourceKind) -> Option<&[Resource]> {
        self.resources.get(&Some(kind)).map(Vec::as_slice)
    }

    /// The resources that have something run as this ServiceAccount, or may.
    pub(crate) fn running_as(&self, namespace: &str, name: &str) -> Vec<&Resource> {
        let places = self.by_account.get(name).into_iter().flatten();
        let named = places.filter_map(|(kind, position)| self.resources.get(kind)?.get(*position));
        named.filter(|resource| resource.acts_in(namespace)).collect()
    }

    /// The resources in a namespace whose jobs send a token, each with the Secret that holds it.
    pub(crate) fn sending_tokens(
        &self,
        namespace: &str,
    ) -> impl Iterator<Item = (&String, &Resource)> {
        let places = self.with_tokens.get(namespace).into_iter().flatten();
        let all = places.filter_map(|(kind, position)| self.resources.get(kind)?.get(*position));
        all.flat_map(|resource| resource.token_secrets().map(move |secret| (secret, resource)))
    }

    /// The resources that make pods in this namespace, or with `None` in any.
    pub(crate) fn makers(&self, namespace: Option<&str>) -> impl Iterator<Item = &Resource> {
        let kinds =
            self.resources.iter().filter(|(kind, _)| kind.is_some_and(ResourceKind::makes_pods));
        kinds
            .flat_map(|(_, all)| all)
            .filter(move |it| namespace.is_none_or(|wanted| it.namespace == wanted))
    }

    /// Returns whether that may change a report.
    pub(super) fn set_resources(&mut self, kind: ResourceKind, all: Option<Vec<Resource>>) -> bool {
        let old = match all {
            Some(all) => self.resources.insert(Some(kind), all),
            None => self.resources.remove(&Some(kind)),
        };
        let (old, new) = (old.as_deref(), self.resources(kind));
        // Pods show what runs, so makers that were not read are as good as none.
        let has_changed = if kind.makes_pods() {
            old.unwrap_or_default() != new.unwrap_or_default()
        } else {
            old != new
        };
        self.index_accounts();
        has_changed
    }

    pub(super) fn set_manifests(&mut self, resources: impl IntoIterator<Item = Resource>) {
        self.is_partial = true;
        self.resources =
            ResourceKind::VARIANTS.iter().map(|kind| (Some(*kind), Vec::new())).collect();
        for resource in resources {
            self.resources.entry(resource.known_kind()).or_default().push(resource);
        }
        self.index_accounts();
    }

    fn index_accounts(&mut self) {
        self.by_account.clear();
        self.with_tokens.clear();
        for (kind, all) in &self.resources {
            for (position, resource) in all.iter().enumerate() {
                if resource.token_secrets().next().is_some() {
                    self.with_tokens
                        .entry(resource.namespace.clone())
                        .or_default()
                        .push((*kind, position));
                }
                for name in resource.accounts() {
                    self.by_account.entry(name.into()).or_default().push((*kind, position));
                }
            }
        }
    }
}
