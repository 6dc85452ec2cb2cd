//! Follows Flux and Argo CD from one thing to the next.

use std::path::{Path, PathBuf};

use kubelet_access_engine::Kind;
use kubelet_access_manifests::{Manifest, Origin};
use serde_json::{Map, Value};

use crate::{
    deployers::{Deployment, Target, deployments, destination, folder_of_sources},
    gap::{Gap, Reach},
    grants::{self, Spelled},
    graph::{Graph, Link, Node, steps_of},
    layout::{Entry, Form, entries},
    outputs::Order,
    owner::{self, Owner},
    render::{
        Recipe,
        chart::{CHART_FILE, Chart, Release},
        kustomization::{Plan, file_in},
        omission::Omission,
        places::label_of,
    },
    unit::Unit,
};

/// The one that `flux bootstrap` makes. Any other that takes a whole repository mostly means another.
const BOOTSTRAP: &str = "Kustomization flux-system/flux-system";

/// Renders what is waiting, then what that deploys, and so on.
pub(crate) fn complete(graph: &mut Graph<'_>) {
    let mut followed = 0;
    while followed < graph.nodes.len() {
        graph.render();
        let fresh = std::mem::replace(&mut followed, graph.nodes.len())..graph.nodes.len();
        for from in fresh {
            for deployer in std::mem::take(&mut graph.nodes[from].unit.deployers) {
                follow(graph, from, &deployer);
            }
        }
    }
}

fn follow(graph: &mut Graph<'_>, from: usize, Manifest { value, origin, .. }: &Manifest) {
    let label = label_of(value);
    let suspicions = &mut graph.nodes[from].unit.remarks.spelled;
    let mut spelled =
        Vec::from_iter(suspicions.extract_if(.., |it| it.within.as_ref() == Some(&label)));
    let (tree, mut texts) = (graph.nodes[from].tree.clone(), vec![origin.clone()]);
    let found = deployments(value, &tree, &mut |kind, name| {
        let (object, origin) = look_up(&graph.nodes, from, kind, name)?;
        spelled.extend(origin.iter().filter(|_| kind == "ConfigMap").flat_map(grants::in_text));
        texts.extend(origin);
        Some(object)
    });
    let mut is_followed = !found.is_empty();
    let mut step =
        Step { graph, from, label: &label, owner: owner::being(value), origin, spelled: &spelled };
    for deployment in found {
        let files = Vec::from_iter(deployment.iter().flat_map(files_of_values).cloned());
        if let Err(omission) = deployment.map_err(Omission::from).and_then(|it| step.take(it)) {
            is_followed = false;
            texts.extend(files.iter().flat_map(|file| tree.open(file)).map(Origin::of_text));
            let (namespace, folder) = (destination(value), folder_of_sources(value, &tree));
            let reach = Reach::of_deployment(namespace.map(Into::into), folder, texts.clone());
            let gap = omission.into_gap(&label, false, reach);
            let place =
                origin.path().map(|_| (origin.file().into(), Some(origin.position("kind"))));
            step.node().unit.remarks.gaps.push(Gap { place, ..gap });
        }
    }
    if !is_followed {
        graph.nodes[from].unit.remarks.spelled.extend(spelled);
    }
}

fn files_of_values(deployment: &Deployment) -> Vec<&PathBuf> {
    match &deployment.target {
        Target::Release(release) => release.files_of_values().collect(),
        Target::Folder { .. } => Vec::new(),
    }
}

/// The object of that kind and name in the node itself, or else in the one whose file is nearest. `None` if
/// several are as near and differ, as when each cluster has its own.
fn look_up(nodes: &[Node], from: usize, kind: &str, name: &str) -> Option<(Value, Option<Origin>)> {
    let in_unit = |unit: &Unit| match kind.parse::<Kind>() {
        Ok(kind) => {
            let mut items = unit.parts.iter().flat_map(|part| &part.items);
            let item =
                items.find(|it| it.object.key().kind == kind && it.object.key().name == name)?;
            Some((item.provenance.origin.object().clone(), Some(item.provenance.origin.clone())))
        }
        Err(_) => {
            let is_it = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == name;
            Some((unit.chart_sources.iter().find(is_it)?.clone(), None))
        }
    };
    let nearness = |node: &Node| {
        node.key.components().zip(nodes[from].key.components()).take_while(|(a, b)| a == b).count()
    };
    in_unit(&nodes[from].unit).or_else(|| {
        let all = nodes.iter().filter_map(|node| Some((in_unit(&node.unit)?, nearness(node))));
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(_, nearness)| *nearness);
        let (found, nearest) = all.pop()?;
        let fields = |it: &Value| ["data", "stringData", "spec"].map(|key| it[key].clone());
        let mut rivals = all.iter().filter(|(_, nearness)| *nearness == nearest);
        rivals.all(|((it, _), _)| fields(it) == fields(&found.0)).then_some(found)
    })
}

/// From one deployer to what it deploys. Each error says why that is not rendered.
struct Step<'a, 'g> {
    graph: &'a mut Graph<'g>,
    from: usize,
    label: &'a str,
    owner: Option<Owner>,
    origin: &'a Origin,
    /// The grants in its values and patches.
    spelled: &'a [Spelled],
}

impl Step<'_, '_> {
    fn node(&mut self) -> &mut Node {
        &mut self.graph.nodes[self.from]
    }

    fn add_link(&mut self, mut steps: Vec<String>, node: usize) {
        steps.insert(0, self.label.into());
        let link = Link { steps, deployer: self.owner.clone(), node };
        self.node().links.push(link);
    }

    fn take(&mut self, deployment: Deployment) -> Result<(), Omission> {
        let Deployment { target, namespace, mut overlay, variables, omissions } = deployment;
        let tree = self.node().tree.clone();
        let namespace = namespace.or(self.graph.options.namespace.clone());
        let (key, recipe) = match target {
            Target::Release(release) => self.release(release, overlay)?,
            Target::Folder { path, is_recursive } => {
                let all = self.entries(&path, is_recursive, namespace.as_deref())?;
                let is_changed = !overlay.is_empty() || !variables.is_empty();
                let resources = self.link(&path, all, is_changed, namespace.as_deref());
                if resources.is_empty() {
                    return Ok(());
                }
                let resources = resources.iter().map(|it| it.display().to_string());
                overlay.insert("resources".into(), resources.collect());
                let plan = Plan::of_overlay(&tree, &path, overlay.into(), None)
                    .map_err(|why| why.to_string())?;
                (path, Recipe::Kustomize(plan))
            }
        };
        let order = Order {
            variables,
            omissions: omissions.into_iter().map(Omission::from).collect(),
            deployer: Some(self.origin.clone()),
            spelled: self.spelled.into(),
            ..Order::new(&tree, recipe, self.label.into(), namespace.as_deref())
        };
        self.node().claims.extend(order.inputs().others);
        let node = self.graph.add_order(&key, order);
        self.add_link(Vec::new(), node);
        Ok(())
    }

    fn release(
        &mut self,
        release: Release,
        overlay: Map<String, Value>,
    ) -> Result<(PathBuf, Recipe), Omission> {
        let key = match &release.chart {
            Chart::Local(folder) => {
                self.node().claims.push(folder.join(CHART_FILE));
                folder.join(CHART_FILE)
            }
            Chart::Remote { .. } if self.graph.options.pull_charts => self.node().key.clone(),
            Chart::Remote { .. } => return Err(Omission::not_pulled()),
        };
        if overlay.is_empty() {
            return Ok((key, Recipe::Helm(release)));
        }
        let tree = &self.node().tree;
        Ok((
            key,
            Recipe::Kustomize(
                Plan::of_overlay(tree, tree.root(), overlay.into(), Some(release))
                    .map_err(|why| why.to_string())?,
            ),
        ))
    }

    /// What is applied of a folder. A kustomization stands for all that lies below it.
    fn entries(
        &self,
        folder: &Path,
        is_recursive: bool,
        namespace: Option<&str>,
    ) -> Result<Vec<Entry>, String> {
        let Node { tree, key, .. } = &self.graph.nodes[self.from];
        let mut all = match file_in(folder) {
            Some(file) => vec![Entry::kustomization(tree, &tree.show(&file))],
            None => entries(tree, &tree.show(folder), &self.graph.options.excludes, namespace).0,
        };
        all.retain(|entry| {
            let mut between = entry
                .key
                .ancestors()
                .skip(1)
                .take_while(|it| *it != folder && it.starts_with(folder));
            let is_manifest = matches!(entry.form, Form::Manifests(_) | Form::Broken(_))
                || entry.plan().is_some();
            is_manifest
                && between
                    .all(|it| is_recursive && file_in(it).is_none_or(|head| head == entry.key))
        });
        match key == folder || all.iter().any(|entry| entry.key == *key) {
            true if folder == tree.root() && self.label != BOOTSTRAP => {
                Err("the source may be another repository".into())
            }
            // It applies the folder that it lies in.
            true => Ok(Vec::new()),
            false => Ok(all),
        }
    }

    /// Links to the entries that are applied as they are. Returns the others, as a kustomization's resources.
    fn link(
        &mut self,
        folder: &Path,
        all: Vec<Entry>,
        is_changed: bool,
        namespace: Option<&str>,
    ) -> Vec<PathBuf> {
        let (tree, mut resources) = (self.node().tree.clone(), Vec::new());
        for entry in all {
            self.node().claims.push(entry.key.clone());
            match entry.plan() {
                Some(plan) if is_changed && !plan.is_component() => {
                    resources.extend(entry.key.parent().map(Into::into))
                }
                None if is_changed && matches!(entry.form, Form::Manifests(_)) => {
                    resources.push(entry.key)
                }
                _ => {
                    let steps = steps_of(entry.key.strip_prefix(folder).unwrap_or(&entry.key));
                    let node = self.graph.add_entry(&tree, entry, namespace);
                    self.add_link(steps, node);
                }
            }
        }
        resources
    }
}
