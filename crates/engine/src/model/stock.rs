//! The roles that Kubernetes and its distributions install.

use std::sync::LazyLock;

use kubelet_access_api::{Subject, SubjectKind, Subresource};
use serde::Deserialize;

// The file is part of the source, and the test below fails if it does not parse.
static ROLES: LazyLock<Vec<StockRole>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("stock.yaml")).unwrap_or_default());

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StockRole {
    role: String,
    /// Whether every API server creates it. Any other role needs a stock holder to show that it is
    /// more than a name.
    #[serde(default)]
    pub upstream: bool,
    grants: Option<Vec<Subresource>>,
    holders: Vec<StockHolder>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StockHolder {
    distribution: String,
    kind: SubjectKind,
    namespace: Option<String>,
    name: String,
    binding: Option<String>,
}

/// The roles that are never edited.
pub fn stock_role_names() -> impl Iterator<Item = &'static str> {
    ROLES.iter().map(|stock| &*stock.role)
}

/// Those of them that give exec.
pub fn stock_exec_roles() -> impl Iterator<Item = &'static str> {
    ROLES.iter().filter(|stock| stock.grants(Subresource::Proxy)).map(|stock| &*stock.role)
}

impl StockRole {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        ROLES.iter().find(|stock| stock.role == name)
    }

    pub(crate) fn grants(&self, subresource: Subresource) -> bool {
        self.grants.as_ref().is_none_or(|grants| grants.contains(&subresource))
    }

    /// Each with the one binding in which it is stock, if it is tied to one.
    pub(crate) fn holders(&self) -> impl Iterator<Item = (Subject, Option<&str>)> {
        self.holders.iter().map(|StockHolder { kind, namespace, name, binding, .. }| {
            (
                Subject { kind: *kind, namespace: namespace.clone(), name: name.clone() },
                binding.as_deref(),
            )
        })
    }

    /// The distribution that binds this role to `subject`.
    pub(crate) fn distribution(&self, subject: &Subject, binding: &str) -> Option<&str> {
        let is_it = |holder: &&StockHolder| {
            (holder.kind, &holder.namespace, &holder.name)
                == (subject.kind, &subject.namespace, &subject.name)
                && holder.binding.as_ref().is_none_or(|name| name == binding)
        };
        self.holders.iter().find(is_it).map(|holder| &*holder.distribution)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_parses() {
        let roles: Vec<StockRole> = serde_saphyr::from_str(include_str!("stock.yaml")).unwrap();
        assert!(roles.iter().all(|role| !role.holders.is_empty()));
    }
}
