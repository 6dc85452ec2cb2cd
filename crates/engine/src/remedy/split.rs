//! Gives holders whose needs are known roles of their own.

use std::collections::{BTreeMap, BTreeSet};

use kubelet_access_api::{Action, BlockerCode, Subject, SubjectKind, Subresource};
use serde_json::{Value, json};

use super::{
    action::{can_move, of_holders},
    edit::replacement,
    model::{Change, Edit, Rollout, unbindings},
    plan::{Plan, editable_rules},
};
use crate::{
    model::{kind::Kind, object::Key},
    verdict::case::Case,
};

const RBAC: &str = "rbac.authorization.k8s.io";
const LONGEST_NAME: usize = 200;

/// Empty if no holder gains by it.
pub(super) fn edits(case: &Case<'_>, plan: &Plan<'_>) -> Vec<Edit> {
    let is_old = case.index.nodes.fine_grained().is_lacking();
    let is_served = |it: &Subresource| {
        plan.settings.allowed.contains(it) && !(is_old && it.falls_back_to_proxy())
    };
    let mut by_grant = BTreeMap::<BTreeSet<_>, Vec<_>>::new();
    for (subject, action) in of_holders(case, plan) {
        let needs = plan.needs.get(subject).into_iter().flat_map(|it| it.all());
        let grant =
            BTreeSet::from_iter(needs.chain(plan.declared().into_iter().flatten().copied()));
        if action == Action::Narrow && can_move(case, subject) && grant.iter().all(is_served) {
            by_grant.entry(grant).or_default().push(subject);
        }
    }
    let is_stock = plan.blockers.iter().any(|it| it.code == BlockerCode::StockRole);
    // Where all could move, those who need least stay, and the role itself is narrowed for them.
    if !is_stock && by_grant.values().map(Vec::len).sum::<usize>() == case.standings.len() {
        by_grant.pop_first();
    }
    let (mut edits, mut taken) = (Vec::new(), BTreeSet::new());
    for (grant, subjects) in &by_grant {
        let name = free_name(case, subjects[0], &mut taken);
        let rules = [&plan.removal.rest[..], &replacement(editable_rules(case), grant)].concat();
        let role_ref = json!({"apiGroup": RBAC, "kind": "ClusterRole", "name": name});
        let binding = json!({"roleRef": role_ref, "subjects": Vec::from_iter(subjects.iter().map(|it| written(it)))});
        edits.push(creation(Kind::ClusterRole, &name, json!({"rules": rules})));
        edits.push(creation(Kind::ClusterRoleBinding, &name, binding));
    }
    edits.extend(unbindings(case, by_grant.into_values().flatten()));
    edits
}

/// Without the old role's labels, which may feed an aggregate.
fn creation(kind: Kind, name: &str, mut object: Value) -> Edit {
    object["apiVersion"] = kind.api_version().into();
    object["kind"] = kind.to_string().into();
    object["metadata"] = json!({"name": name});
    let key = Key { kind, namespace: String::new(), name: name.into() };
    Edit { rollout: Rollout::Grant, object: key, change: Change::Create(object) }
}

fn written(subject: &Subject) -> Value {
    let mut written = json!(subject);
    if subject.kind != SubjectKind::ServiceAccount {
        written["apiGroup"] = RBAC.into();
    }
    written
}

fn free_name(case: &Case<'_>, holder: &Subject, taken: &mut BTreeSet<String>) -> String {
    let text = format!("{} {}", case.reference.name.trim_start_matches("system:"), holder.name)
        .to_lowercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let mut stem = Vec::from_iter(words).join("-");
    stem.truncate(LONGEST_NAME);
    let exists = |name: &String| {
        [Kind::ClusterRole, Kind::ClusterRoleBinding].into_iter().any(|kind| {
            case.index.contains(&Key { kind, namespace: String::new(), name: name.clone() })
        })
    };
    let mut names =
        [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
    names
        .find(|name| !name.is_empty() && !exists(name) && taken.insert(name.clone()))
        .unwrap_or_default()
}
