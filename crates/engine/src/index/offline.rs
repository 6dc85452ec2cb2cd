//! Stands in for the parts of a cluster that manifests leave out.

use std::{collections::BTreeMap, sync::LazyLock};

use super::{Index, aggregation::ClusterRoles};
use crate::model::{
    kind::Kind,
    object::{Body, Key, Object},
    powers::Powers,
    rbac::Role,
};

/// See [`Index::from_manifests`].
pub(crate) fn as_applied(objects: impl IntoIterator<Item = Object>) -> Index {
    let (mut stated, mut others) = (BTreeMap::new(), Vec::new());
    for object in BOOTSTRAP_ROLES.iter().cloned().chain(objects) {
        match object.body {
            Body::Role(role) if object.key.kind == Kind::ClusterRole => {
                stated.insert(object.key.name, role);
            }
            _ => others.push(object),
        }
    }
    // Most roles give an aggregate nothing that matters here, and need not be linked to it. But any
    // rule of theirs displaces the rules that are written in the aggregate.
    let has_written_rules = stated.values().any(|it| it.is_aggregate() && matters(it));
    let mut roles = ClusterRoles::default();
    for (name, role) in &stated {
        if has_written_rules || role.is_aggregate() || matters(role) {
            roles.set(name, Some(role.clone()));
        }
    }
    let mut index = Index::default();
    for (name, role) in stated {
        let role = if role.is_aggregate() { aggregated(&roles, &name, role) } else { role };
        index.insert(Object { key: Key::cluster_role(&name), body: Body::Role(role) });
    }
    // Only the pods of holders are kept, so they must come after the bindings.
    others.sort_by_key(|object| object.key.kind == Kind::Pod);
    others.into_iter().for_each(|object| index.insert(object));
    index
}

// The file is part of the source, and a test compares it with a real API server.
pub(crate) static BOOTSTRAP_ROLES: LazyLock<Vec<Object>> = LazyLock::new(|| {
    let roles: Vec<serde_json::Value> =
        serde_saphyr::from_str(include_str!("bootstrap.yaml")).unwrap_or_default();
    let decode = |mut role: serde_json::Value| {
        role["metadata"]["labels"]["kubernetes.io/bootstrapping"] = "rbac-defaults".into();
        Object::decode(Kind::ClusterRole, &role.to_string(), "").ok()
    };
    roles.into_iter().filter_map(decode).collect()
});

fn matters(role: &Role) -> bool {
    !role.rules.is_empty() || !role.powers.is_empty()
}

fn aggregated(roles: &ClusterRoles, name: &str, role: Role) -> Role {
    let (mut rules, mut powers) = (Vec::new(), Powers::default());
    for source in roles.upstream(name) {
        let gives = |role: &&Role| matters(role) && keeps_own_rules(roles, source, role);
        let Some(role) = roles.get(source).filter(gives) else { continue };
        powers = powers.union(&role.powers);
        for (index, rule) in &role.rules {
            if !rules.iter().any(|(_, known)| known == rule) {
                rules.push((*index, rule.clone()));
            }
        }
    }
    Role { rules, powers, ..role }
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
