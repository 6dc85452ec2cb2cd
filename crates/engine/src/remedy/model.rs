//! A remedy: ordered edits to several objects, each of which fails if its object has moved on.

use std::collections::{BTreeMap, BTreeSet};

use kubelet_access_api::{Operation, RuleText, Subject, SubjectKind};
use serde_json::Value;

use super::{
    patch::{additions, in_place},
    remark::Remark,
};
use crate::{
    model::{kind::Kind, object::Key, rule::Rule, subject::canonical},
    verdict::case::Case,
};

/// How to end a violation by one kind of action.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remedy {
    /// In the order in which they leave no holder without access. Empty if the action cannot be taken.
    pub edits: Vec<Edit>,
    /// Why not, or what it leaves open.
    pub remarks: Vec<Remark>,
    /// The parts of configuration that go through the API server, in forms that can be rewritten.
    pub detours: BTreeSet<String>,
    /// Whether nothing but `detours` keeps the role from being narrowed.
    pub is_all_detours: bool,
    /// Whether any of `detours` checks certificates.
    pub checks_certificates: bool,
    /// Whether `edits` are missing for want of a cluster's API groups.
    pub needs_api_groups: bool,
}

/// A change to one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// When it is made.
    pub rollout: Rollout,
    /// What it is made to.
    pub object: Key,
    /// What is done.
    pub change: Change,
}

/// The stages of a change that leaves no gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rollout {
    /// The holder gets what it is going to need.
    Grant,
    /// It starts to use that.
    Configuration,
    /// It loses `nodes/proxy`.
    Removal,
}

/// What is done to an object.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// A JSON patch, which tests what it takes away.
    Patch(Vec<Operation>),
    /// The object is new, and must not exist.
    Create(Value),
    /// These subjects leave a binding.
    Unbind(Vec<Subject>),
    /// Any detours in a ConfigMap are rewritten. It may have none.
    Reroute,
}

impl Change {
    /// The smallest change to a role as it is written that gives it `add`, and takes `nodes/proxy` out unless
    /// it `keeps_proxy`.
    pub fn narrowing(role: &Value, add: &[RuleText], keeps_proxy: bool) -> Self {
        let rules: Vec<Rule> = serde_json::from_value(role["rules"].clone()).unwrap_or_default();
        let added = Vec::from_iter(add.iter().cloned().map(
            |RuleText { api_groups, resources, resource_names, verbs }| Rule {
                api_groups,
                resources,
                resource_names,
                verbs,
                ..Default::default()
            },
        ));
        Self::Patch(if keeps_proxy { additions(&added) } else { in_place(&rules, &added) })
    }

    /// The change as a patch to the object as it stands. `None` if it is no patch, or does not fit.
    pub fn operations(&self, object: &Value) -> Option<Vec<Operation>> {
        let leaving = match self {
            Self::Patch(operations) => return Some(operations.clone()),
            Self::Unbind(subjects) => subjects,
            Self::Create(_) | Self::Reroute => return None,
        };
        let (mut operations, mut found) = (Vec::new(), BTreeSet::new());
        for (index, written) in object["subjects"].as_array()?.iter().enumerate().rev() {
            let text = |field: &str| written[field].as_str().map(String::from);
            let (kind, name) =
                (serde_json::from_value(written["kind"].clone()).ok()?, text("name")?);
            let namespace = text("namespace").filter(|_| kind == SubjectKind::ServiceAccount);
            let subject = canonical(Subject { kind, namespace, name });
            if leaving.contains(&subject) {
                let path = format!("/subjects/{index}");
                operations.extend([
                    Operation::Test { path: path.clone(), value: written.clone() },
                    Operation::Remove { path },
                ]);
                found.insert(subject);
            }
        }
        (found.len() == leaving.len()).then_some(operations)
    }
}

/// Takes holders out of every binding that gives them the role.
pub(super) fn unbindings<'a>(
    case: &Case<'a>,
    subjects: impl Iterator<Item = &'a Subject>,
) -> Vec<Edit> {
    let mut by_binding = BTreeMap::<_, Vec<_>>::new();
    for subject in subjects {
        for (binding, _) in case.standings.get(subject).into_iter().flat_map(|it| &it.bindings) {
            by_binding.entry(*binding).or_default().push(subject.clone());
        }
    }
    let edit = |(name, subjects): (&str, _)| Edit {
        rollout: Rollout::Removal,
        object: Key { kind: Kind::ClusterRoleBinding, namespace: String::new(), name: name.into() },
        change: Change::Unbind(subjects),
    };
    by_binding.into_iter().map(edit).collect()
}
