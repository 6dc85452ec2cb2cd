//! The keys under which an index and its input hold roles and bindings.

use kubelet_access_api::{RoleKind, RoleRef};
use kubelet_access_engine::{Key, Kind};

/// The key of a ClusterRole or a Role.
pub fn key_of(role: &RoleRef) -> Key {
    let kind = if role.kind == RoleKind::Role { Kind::Role } else { Kind::ClusterRole };
    Key { kind, namespace: role.namespace.clone().unwrap_or_default(), name: role.name.clone() }
}

/// The key of an object that has no namespace.
pub fn cluster_key(kind: Kind, name: &str) -> Key {
    Key { kind, namespace: String::new(), name: name.into() }
}
