//! All that an edit to a role rests on, and the gaps that may reach it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use kubelet_access_api::{Action, Blocker, BlockerCode, RoleRef, SubjectKind};
use kubelet_access_engine::{Assessment, Assessor, Detail, Evaluation, Key, Kind, text::list};

use super::{
    Gap, GapKind,
    reach::{Reach, Scope},
};
use crate::{
    keys::{cluster_key, key_of},
    provenance::Provenance,
};

const MOST_NAMED: usize = 3;
/// The groups of ServiceAccounts: all of them, or with a further part those of one namespace.
const ACCOUNTS: &str = "system:serviceaccounts";

/// Those of `gaps` that may reach a role, its holders or their configuration.
pub fn reaching<'a>(
    gaps: impl IntoIterator<Item = &'a Gap>,
    role: &RoleRef,
    assessor: &mut Assessor<'_>,
    provenances: Option<&BTreeMap<Key, Provenance>>,
) -> Vec<&'a Gap> {
    let mut gaps = Vec::from_iter(gaps);
    if !gaps.is_empty() {
        let footprint = Footprint::of(&assessor.assess(role, Detail::Holders), provenances);
        gaps.retain(|gap| footprint.is_reached_by(gap));
    }
    gaps
}

#[derive(Default)]
struct Footprint {
    /// The role, as it is applied and as it is written, and the aggregates that it feeds.
    roles: BTreeSet<String>,
    bindings: BTreeSet<String>,
    /// The holders' accounts, workloads and ConfigMaps, by namespace.
    namespaces: BTreeMap<String, BTreeSet<String>>,
    /// The files and kustomizations that all of these come from.
    files: BTreeSet<PathBuf>,
    is_held_by_every_account: bool,
    /// Whether a holder takes jobs from objects such as ServiceMonitors.
    selects_jobs: bool,
    /// Whether it has a label that is meant for an aggregate other than `admin`, `edit` and `view`.
    may_feed_an_aggregate: bool,
}

impl Footprint {
    /// `assessment` must list every holder and workload.
    fn of(assessment: &Assessment, provenances: Option<&BTreeMap<Key, Provenance>>) -> Self {
        let Some(Evaluation { role, status, .. }) = &assessment.evaluation else {
            return Self::default();
        };
        let selects_jobs = assessment.resource_kinds.iter().any(|kind| !kind.makes_pods());
        let mut footprint = Self { selects_jobs, ..Self::default() };
        let mut keys = Vec::from_iter(assessment.config_maps.iter().cloned().chain([key_of(role)]));
        for holder in &status.subjects {
            for binding in &holder.bindings {
                keys.push(cluster_key(Kind::ClusterRoleBinding, &binding.name));
                keys.extend(binding.aggregate.as_deref().map(Key::cluster_role));
            }
            for workload in &holder.workloads {
                let (namespace, name) = (workload.namespace.clone(), workload.name.clone());
                keys.extend(workload.kind.parse().map(|kind| Key { kind, namespace, name }));
            }
            let subject = holder.subject();
            match (subject.kind, subject.namespace, subject.name.strip_prefix(ACCOUNTS)) {
                (SubjectKind::ServiceAccount, Some(namespace), _) => {
                    keys.push(Key { kind: Kind::ServiceAccount, namespace, name: subject.name });
                }
                (SubjectKind::Group, _, Some("")) => footprint.is_held_by_every_account = true,
                (SubjectKind::Group, _, Some(rest)) => {
                    footprint.namespaces.entry(rest.trim_start_matches(':').into()).or_default();
                }
                _ => footprint.is_held_by_every_account |= subject.name == "system:authenticated",
            }
        }
        for key in keys {
            footprint.add(provenances.and_then(|all| all.get(&key)), key);
        }
        footprint
    }

    fn add(&mut self, provenance: Option<&Provenance>, key: Key) {
        let written = provenance.map(|it| it.base.as_ref().unwrap_or(&it.origin));
        self.files.extend(provenance.and_then(|it| it.entry.as_deref()).map(Into::into));
        self.files.extend(written.and_then(|it| it.path()).map(Into::into));
        let names = match key.kind {
            Kind::ClusterRole => {
                let metadata = written.map(|it| &it.object()["metadata"]);
                let labels = metadata.and_then(|it| it["labels"].as_object()).into_iter().flatten();
                self.may_feed_an_aggregate |= labels.into_iter().any(|(label, _)| {
                    label.contains("aggregat") && !label.starts_with("rbac.authorization.k8s.io/")
                });
                self.roles.extend(metadata.and_then(|it| it["name"].as_str()).map(Into::into));
                &mut self.roles
            }
            Kind::ClusterRoleBinding => &mut self.bindings,
            _ => self.namespaces.entry(key.namespace).or_default(),
        };
        names.insert(key.name);
    }

    fn is_reached_by(&self, gap: &Gap) -> bool {
        match &gap.reach {
            Reach::NoEdit => false,
            // A role that is nowhere may be an aggregate.
            Reach::Role(_) if gap.kind == GapKind::MissingRole && self.may_feed_an_aggregate => {
                true
            }
            Reach::Role(name) => self.roles.contains(name),
            Reach::Scope(scope) => self.is_in(scope),
            Reach::Everything => true,
        }
    }

    fn is_in(&self, scope: &Scope) -> bool {
        let reaches_a_holder = |(namespace, names): (&String, &BTreeSet<String>)| {
            let names_one = || names.iter().any(|name| scope.names(name));
            match &scope.namespace {
                Some(own) => own == namespace || scope.names(namespace) && names_one(),
                None => names_one(),
            }
        };
        let lies_in = |folder: &PathBuf| self.files.iter().any(|file| file.starts_with(folder));
        scope.makes_objects && (self.selects_jobs || self.is_held_by_every_account)
            || scope.folder.as_ref().is_some_and(lies_in)
            || self.namespaces.iter().any(reaches_a_holder)
            || self.roles.iter().chain(&self.bindings).any(|name| scope.names(name))
    }
}

/// Whether an action takes a grant away because of what the holders are known to need.
pub fn edits_the_role(action: Action) -> bool {
    matches!(action, Action::Narrow | Action::Reconfigure | Action::ExpandWildcard | Action::Split)
}

/// Turns advice to edit a role into advice to close the gaps that may reach it.
pub fn withhold_edits(evaluation: &mut Evaluation, gaps: &[&Gap]) {
    let Some(advice) = evaluation.status.recommendation.as_mut() else { return };
    if gaps.is_empty() {
        return;
    }
    let names = list(BTreeSet::from_iter(gaps.iter().map(|gap| &gap.name)), MOST_NAMED);
    let message = format!("What was not read may use the role or change its holders: {names}.");
    advice.advice = format!("{message} Close that gap first. By what was read: {}", advice.advice);
    advice.blockers.push(Blocker { code: BlockerCode::Unverified, message });
    (advice.action, advice.verified) = (Some(Action::Investigate), false);
}
