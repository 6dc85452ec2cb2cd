//! The objects that bear on kubelet access, each reduced to the few fields that do.

use std::fmt;

use kubelet_access_agents::Data;
use serde::Deserialize;

use super::{
    account::{Account, Secret},
    decode::{Invalid, Metadata, nullable, parse, require},
    kind::Kind,
    node::Node,
    policy::Policy,
    rbac::{Binding, Role},
    workload::Workload,
};

/// What tells one object from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// The object's kind, which also implies its API group.
    pub kind: Kind,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// The object's name. One that has only a `generateName` is named `PREFIX*`.
    pub name: String,
}

impl Key {
    /// The key of the ClusterRole with this name.
    pub fn cluster_role(name: &str) -> Self {
        Self { kind: Kind::ClusterRole, namespace: String::new(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}

/// A decoded object, ready for an [`Index`](crate::Index).
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub(crate) key: Key,
    pub(crate) body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Policy(Box<Policy>),
    /// See [`Policy::reach_of`].
    InvalidPolicy(Box<Policy>),
    Role(Role),
    Binding(Binding),
    Node(Node),
    ConfigMap(Data),
    Account(Account),
    Secret(Secret),
    /// `None` for one that runs nothing.
    Workload(Option<Workload>),
}

impl Object {
    /// Reads an object of `kind`. One that needs a namespace and has none gets `namespace`.
    pub fn decode(kind: Kind, json: &str, namespace: &str) -> Result<Self, Invalid> {
        #[derive(Deserialize)]
        struct Head {
            #[serde(default, deserialize_with = "nullable")]
            metadata: Metadata,
        }
        let Head { metadata } = parse(json)?;
        let name = match (&*metadata.name, &*metadata.generate_name) {
            ("", "") => return Err(Invalid::new("metadata.name", "is missing")),
            ("", prefix) => format!("{prefix}*"),
            (name, _) => name.into(),
        };
        let namespace = match &*metadata.namespace {
            _ if !kind.is_namespaced() => "",
            "" => namespace,
            stated => stated,
        };
        require(!name.contains(['/', '%']), "metadata.name", "may not contain / or %")?;
        let key = Key { kind, namespace: namespace.into(), name };
        let body = match kind {
            Kind::KubeletAccessPolicy => Body::Policy(Box::new(Policy::decode(json)?)),
            Kind::ClusterRole | Kind::Role => Body::Role(Role::decode(json, metadata)?),
            Kind::ClusterRoleBinding | Kind::RoleBinding => {
                let version = metadata.resource_version.parse().unwrap_or_default();
                Body::Binding(Binding::decode(json, &key.namespace, version)?)
            }
            Kind::Node => Body::Node(Node::decode(json, &metadata)?),
            Kind::ConfigMap => Body::ConfigMap(parse(json)?),
            Kind::ServiceAccount => Body::Account(Account::decode(json, &key.name)?),
            Kind::Secret => Body::Secret(Secret::decode(json)?),
            _ => Body::Workload(Workload::decode(kind, json, metadata)?),
        };
        Ok(Self { key, body })
    }

    /// Stands in for a policy that [`Object::decode`] has refused. It bears on no verdict, but no
    /// role that it may select is narrowed, as it may have been meant to prevent that.
    pub fn invalid_policy(name: &str, json: &str) -> Self {
        let key =
            Key { kind: Kind::KubeletAccessPolicy, namespace: String::new(), name: name.into() };
        Self { key, body: Body::InvalidPolicy(Box::new(Policy::reach_of(json))) }
    }

    /// The kind, namespace and name under which an index stores this object.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Whether it is a role whose own rules allow exec through the kubelet.
    pub fn grants_exec(&self) -> bool {
        let Body::Role(role) = &self.body else { return false };
        role.rules.iter().flat_map(|(_, rule)| rule.grants()).any(|grant| grant.can_exec())
    }

    /// The ClusterRole that a ClusterRoleBinding binds.
    pub fn bound_role(&self) -> Option<&str> {
        match &self.body {
            Body::Binding(binding) if self.key.kind == Kind::ClusterRoleBinding => {
                Some(&binding.role)
            }
            _ => None,
        }
    }
}
