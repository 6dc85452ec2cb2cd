//! Stands in for the parts of a cluster that manifests leave out.

use super::{Index, aggregation::ClusterRoles};
use crate::model::{
    object::{Body, Key, Kind, Object},
    powers::Powers,
    rbac::Role,
};

/// See [`Index::from_manifests`].
pub(crate) fn as_applied(objects: impl IntoIterator<Item = Object>) -> Index {
    let mut roles = ClusterRoles::default();
    let mut others = Vec::new();
    for object in bootstrap_roles().chain(objects) {
        match object.body {
            Body::Role(role) if object.key.kind == Kind::ClusterRole => {
                roles.set(&object.key.name, Some(role));
            }
            _ => others.push(object),
        }
    }
    let mut index = Index::default();
    for (name, role) in roles.iter() {
        let key = Key::cluster_role(name);
        index.insert(Object { key, body: Body::Role(aggregated(&roles, name, role)) });
    }
    others.sort_by_key(|object| object.key.kind);
    others.into_iter().for_each(|object| index.insert(object));
    index
}

// The file is part of the source, and a test compares it with a real API server.
pub(crate) fn bootstrap_roles() -> impl Iterator<Item = Object> {
    let roles: Vec<serde_json::Value> =
        serde_saphyr::from_str(include_str!("bootstrap.yaml")).unwrap_or_default();
    roles.into_iter().filter_map(|mut role| {
        role["metadata"]["labels"]["kubernetes.io/bootstrapping"] = "rbac-defaults".into();
        Object::decode(Kind::ClusterRole, &role.to_string(), "").ok()
    })
}

fn aggregated(roles: &ClusterRoles, name: &str, role: &Role) -> Role {
    if !role.is_aggregate() {
        return role.clone();
    }
    let (mut rules, mut powers) = (Vec::new(), Powers::default());
    for source in roles.upstream(name) {
        let Some(role) = roles.get(source).filter(|role| keeps_own_rules(roles, source, role))
        else {
            continue;
        };
        powers = powers.union(&role.powers);
        for (index, rule) in &role.rules {
            if !rules.iter().any(|(_, known)| known == rule) {
                rules.push((*index, rule.clone()));
            }
        }
    }
    Role { rules, powers, ..role.clone() }
}

/// The controller overwrites the rules written in an aggregate, but only once it has something to
/// overwrite them with. In a cycle they may be handed round first, so there they count too.
fn keeps_own_rules(roles: &ClusterRoles, name: &str, role: &Role) -> bool {
    if !role.is_aggregate() || role.is_stored {
        return true;
    }
    let sources = roles.upstream(name);
    let mut others = sources.iter().filter(|source| **source != name);
    let in_a_cycle = roles.downstream(name).intersection(&sources).count() > 1;
    in_a_cycle || !others.any(|source| roles.get(source).is_some_and(|role| role.has_any_rule))
}
