//! What a role's owner does not install. An edit that is worked out from its manifests alone knows nothing of that.

use kubelet_access_api::{BlockerCode, WorkloadRef};
use kubelet_access_engine::{Key, Kind};
use kubelet_access_repository::{keys::cluster_key, owner};

use super::steps::{Store, Subject};

#[derive(Default)]
pub(super) struct Outsiders {
    /// The first such binding to the role.
    pub binding: Option<Key>,
    /// Whether a workload of a holder is one, or may be.
    has_workload: bool,
}

impl Outsiders {
    pub(super) fn of(subject: &Subject<'_, '_>, store: &impl Store) -> Self {
        // No edit changes a stock role, so its other holders lose nothing.
        if subject.report.obstacles().any(|it| it.code == BlockerCode::StockRole) {
            return Self::default();
        }
        let is_owned = |key: &Key| {
            store.object(subject, key).is_some_and(|it| owner::by_marks(&it) == subject.owner)
        };
        let runs_inside = |WorkloadRef { kind, namespace, name }: &WorkloadRef| {
            let key = |kind| Key { kind, namespace: namespace.clone(), name: name.clone() };
            kind.parse().is_ok_and(|kind| is_owned(&key(kind)))
        };
        let report = subject.report.with_every_workload();
        let holders = || report.evaluation.status.subjects.iter();
        let bindings = holders().flat_map(|it| &it.bindings);
        Self {
            binding: bindings
                .map(|it| cluster_key(Kind::ClusterRoleBinding, &it.name))
                .find(|key| !is_owned(key)),
            has_workload: !holders().flat_map(|it| &it.workloads).all(runs_inside),
        }
    }

    pub(super) fn exist(&self) -> bool {
        self.binding.is_some() || self.has_workload
    }
}
