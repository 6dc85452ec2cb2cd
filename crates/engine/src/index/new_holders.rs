//! The subjects that were bound to a role while it was narrowed.
//!
//! RBAC lets anybody bind a role whose permissions they hold, so a narrowed role is easier to bind. When
//! its source brings `nodes/proxy` back, those subjects have exec although nobody could grant it to them.

use std::collections::BTreeSet;

use kubelet_access_api::Subject;

use super::{Index, receipts::Proof};
use crate::model::{
    former_holders::{FormerHolders, subject_mark},
    kind::Kind,
    record::{EditableRole, Stage},
};

/// A receipt holds about 1.5 MiB.
const MOST_REMEMBERED: usize = 40_000;

/// What a role's receipt is to remember of its holders.
#[derive(Clone, Default)]
pub(crate) struct HolderMemory {
    pub former_holders: Option<Vec<String>>,
    pub has_new_holders: bool,
}

impl Index {
    /// Empty for a role that the operator has not narrowed, or whose narrowing was undone.
    pub(crate) fn new_holders(&self, name: &str) -> BTreeSet<&Subject> {
        let Some(role) = self.editable(name) else { return BTreeSet::new() };
        let Some(former) = self.former_holders(name, role) else { return BTreeSet::new() };
        let roles = self.cluster_roles.downstream(name);
        let (mut others, mut is_one_older) = (BTreeSet::new(), false);
        for (_, binding) in
            roles.iter().flat_map(|it| self.bindings.to(it, Kind::ClusterRoleBinding))
        {
            for subject in binding.subjects.iter().filter(|it| !former.contains(&subject_mark(it)))
            {
                others.insert(subject);
                // Roles and bindings share one etcd, and so one sequence of versions.
                is_one_older |= binding.version < role.resource_version.parse().unwrap_or(u64::MAX);
            }
        }
        // RBAC has checked a binding that was written after nodes/proxy came back. That check means
        // nothing beside a new holder, who has the permission by then and can bind anybody.
        let was_noted = self.receipts.of(name, &role.uid).is_some_and(|it| it.has_new_holders);
        if !role.names_proxy() || is_one_older || was_noted { others } else { BTreeSet::new() }
    }

    /// Those who lose `nodes/proxy` if the role is narrowed now, and may get it back.
    pub(crate) fn rightful_holders(&self, name: &str) -> BTreeSet<&Subject> {
        &self.bound_to(name) - &self.new_holders(name)
    }

    /// The memory that goes with a narrowing made now.
    pub(crate) fn memory_of_narrowing(&self, name: &str) -> HolderMemory {
        let holders = self.rightful_holders(name);
        let marks = || BTreeSet::from_iter(holders.iter().map(|it| subject_mark(it)));
        HolderMemory {
            former_holders: (holders.len() <= MOST_REMEMBERED).then(|| Vec::from_iter(marks())),
            has_new_holders: !self.new_holders(name).is_empty(),
        }
    }

    /// It ends once `nodes/proxy` is back and no new holder has it.
    pub(crate) fn holder_memory(&self, name: &str, role: &EditableRole) -> HolderMemory {
        let has_new_holders = !self.new_holders(name).is_empty();
        if role.names_proxy() && !has_new_holders {
            return HolderMemory::default();
        }
        let former_holders = self.former_holders(name, role).map(Vec::from_iter);
        HolderMemory { former_holders, has_new_holders }
    }

    fn former_holders(&self, name: &str, role: &EditableRole) -> Option<BTreeSet<String>> {
        if role.names_proxy() && role.stage() == Some(Stage::Paused) {
            return None;
        }
        if let Some(marks) = &self.receipts.of(name, &role.uid)?.former_holders {
            return Some(marks.iter().cloned().collect());
        }
        // Release 0.2.0 kept them in the record alone.
        match &role.record.as_ref()?.details.former_holders {
            Some(FormerHolders::Each(marks))
                if self.receipts.proof(name, role) == Proof::Proven =>
            {
                Some(marks.clone())
            }
            _ => None,
        }
    }
}
