//! The subjects that might become somebody else, grouped by their powers.
//!
//! Ten thousand users who may edit one namespace have the same powers there, so one question
//! settles it for all of them. The groups are made once, and serve the search for every role.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use kubelet_access_api::Subject;

use crate::{
    model::{powers::Power, subject::is_implicit_group},
    verdict::permissions::{Held, Permissions},
};

#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub subject: &'a Subject,
    /// The same in every namespace. The ids count up from 0.
    pub id: usize,
    /// Those with a cluster-wide binding come first, and then it goes by name. The order picks one of
    /// several chains of equal length.
    pub order: (usize, usize),
}

/// Candidates that have the same powers.
pub(super) struct Peers<'a> {
    /// Those of the first member. The others have theirs from other bindings.
    pub powers: Vec<Held<'a>>,
    pub members: Vec<Candidate<'a>>,
}

pub(super) struct Candidates<'a> {
    permissions: Permissions<'a>,
    ids: HashMap<&'a Subject, usize>,
    cluster_wide: BTreeSet<&'a Subject>,
    by_namespace: BTreeMap<String, Vec<Rc<Peers<'a>>>>,
}

impl<'a> Candidates<'a> {
    pub(super) fn new(permissions: Permissions<'a>) -> Self {
        let cluster_wide = permissions.route_subjects("");
        let ids = cluster_wide.iter().copied().zip(0..).collect();
        Self { permissions, ids, cluster_wide, by_namespace: BTreeMap::new() }
    }

    /// Those with a binding that opens a route in a namespace, or with `""` in all.
    pub(super) fn in_namespace(&mut self, namespace: &str) -> Vec<Rc<Peers<'a>>> {
        if !self.by_namespace.contains_key(namespace) {
            let groups = self.group(namespace);
            self.by_namespace.insert(namespace.into(), groups);
        }
        self.by_namespace[namespace].clone()
    }

    fn group(&mut self, namespace: &str) -> Vec<Rc<Peers<'a>>> {
        let mut subjects = self.permissions.route_subjects(namespace);
        // A binding to a group such as system:authenticated also adds to its members' powers.
        if subjects.iter().any(|it| is_implicit_group(it)) {
            subjects.extend(&self.cluster_wide);
        }
        let mut groups = BTreeMap::new();
        for (position, subject) in subjects.into_iter().enumerate() {
            let powers = self.permissions.in_namespace(subject, namespace);
            // Whoever reaches another holder of exec is on that holder's report.
            if powers.iter().any(|held| held.power == Power::Exec) {
                continue;
            }
            let next_id = self.ids.len();
            let id = *self.ids.entry(subject).or_insert(next_id);
            let order = (id.min(self.cluster_wide.len()), position);
            let kinds: Vec<_> = powers.iter().map(|held| (held.power, held.name)).collect();
            let peers = groups.entry(kinds).or_insert(Peers { powers, members: Vec::new() });
            peers.members.push(Candidate { subject, id, order });
        }
        groups.into_values().map(Rc::new).collect()
    }
}
