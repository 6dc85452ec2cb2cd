//! Where an object in files comes from.

use std::{collections::BTreeMap, path::Path, rc::Rc};

use kubelet_access_engine::{Evaluation, Key, Kind};
use kubelet_access_manifests::Origin;

use crate::{
    keys::{cluster_key, key_of},
    owner::{self, Owner},
};

/// Where an object is written, and what changes it on its way to a cluster.
#[derive(Clone)]
pub struct Provenance {
    /// The place to point at.
    pub origin: Origin,
    /// The object as it is written in a file, before any overlay has changed it.
    pub base: Option<Origin>,
    /// The file, kustomization or chart that is applied to make it, past any links.
    pub entry: Option<Rc<Path>>,
    /// The HelmRelease or the like that it was rendered for.
    pub deployer: Option<Owner>,
    /// The template that Helm says it was rendered from.
    pub template: Option<Box<str>>,
    /// Whether a patch changes the rules of `base`, or spells out `nodes/proxy`.
    pub is_patched: bool,
    /// Whether it is written or deployed within the paths that were given, and not just elsewhere in their
    /// repository.
    pub is_in_the_paths: bool,
}

impl Provenance {
    /// A subchart's values, under the keys by which the release passes them down to it.
    pub fn of_the_release(&self, values: &[String]) -> Vec<String> {
        let subcharts = self.template.iter().flat_map(|it| it.split("/charts/").skip(1));
        let prefix = String::from_iter(
            subcharts.filter_map(|it| Some(it.split('/').next()?.to_owned() + ".")),
        );
        values
            .iter()
            .map(|it| format!("{prefix}{}", it.strip_prefix(&prefix).unwrap_or(it)))
            .collect()
    }

    /// Its deployer, or else the release or the chart that it names.
    pub fn owner(&self) -> Option<Owner> {
        let chart = || Some(owner::chart(self.template.as_ref()?.split('/').next()?));
        self.deployer.clone().or_else(|| owner::by_marks(self.origin.object())).or_else(chart)
    }
}

/// The rest of a repository is only read for what it does with the given files.
pub fn concerns_the_paths(
    provenances: &BTreeMap<Key, Provenance>,
    evaluation: &Evaluation,
) -> bool {
    let bindings = evaluation.status.subjects.iter().flat_map(|holder| &holder.bindings);
    let keys = bindings.map(|binding| cluster_key(Kind::ClusterRoleBinding, &binding.name));
    let keys = keys.chain([key_of(&evaluation.role)]);
    let mut written = keys.filter_map(|key| provenances.get(&key)).peekable();
    written.peek().is_none() || written.any(|provenance| provenance.is_in_the_paths)
}
