//! Reads and renders all that some paths lead to.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use kubelet_access_manifests::Source;

use crate::{
    Options,
    gap::{Gap, GapKind},
    installers::{read_installer, read_text},
    layout::{Entry, Form, folder_headed_by},
    outputs::Order,
    owner::Owner,
    pointer::Files,
    reader::{Reader, Strictness},
    render::{Recipe, kustomization::Unplanned, places::Tree, render_all},
    unit::Unit,
};

const MOST_RENDERINGS: usize = 2000;

pub(crate) struct Node {
    /// The file that stands for it, past any links. A deployment has that of what it deploys.
    pub key: PathBuf,
    pub tree: Tree,
    pub unit: Unit,
    pub links: Vec<Link>,
    /// The keys of the entries that it deploys, which are then not judged by themselves.
    pub claims: Vec<PathBuf>,
}

/// To something that a node deploys.
pub(crate) struct Link {
    pub steps: Vec<String>,
    pub deployer: Option<Owner>,
    pub node: usize,
}

pub(crate) struct Graph<'a> {
    pub options: &'a Options,
    pub nodes: Vec<Node>,
    /// By key, or for a rendering by all that bears on its result.
    known: BTreeMap<String, usize>,
    waiting: Vec<(usize, Order)>,
    renderings: usize,
    /// The limit that the input is past. Nothing more is rendered then, since the scan has failed anyway.
    excess: Option<String>,
    files: Files,
}

pub(crate) fn steps_of(path: &Path) -> Vec<String> {
    path.components()
        .map(|it| it.as_os_str().to_string_lossy().into_owned())
        .filter(|it| it != ".")
        .collect()
}

impl<'a> Graph<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        Self {
            options,
            nodes: Vec::new(),
            known: BTreeMap::new(),
            waiting: Vec::new(),
            renderings: 0,
            excess: None,
            files: Files::default(),
        }
    }

    pub(crate) fn add_unit(&mut self, key: &Path, tree: &Tree, unit: Unit) -> usize {
        self.nodes.push(Node {
            key: key.into(),
            tree: tree.clone(),
            unit,
            links: Vec::new(),
            claims: Vec::new(),
        });
        self.nodes.len() - 1
    }

    pub(crate) fn read(source: Source, strictness: Strictness, namespace: Option<&str>) -> Unit {
        let mut reader = Reader { strictness, namespace, ..Default::default() };
        reader.read(source);
        reader.unit
    }

    /// `namespace` is for objects that state none.
    pub(crate) fn add_entry(
        &mut self,
        tree: &Tree,
        Entry { key, path, form }: Entry,
        namespace: Option<&str>,
    ) -> usize {
        let identity = format!("{} {namespace:?}", key.display());
        if let Some(known) = self.known.get(&identity) {
            return *known;
        }
        let mut unit = Unit::default();
        let label = || tree.label(folder_headed_by(&key).unwrap_or(&key));
        let order = match form {
            Form::Manifests(strictness) => {
                unit = match tree.texts.open(&path) {
                    Ok(source) => Self::read(source.unasked(), strictness, namespace),
                    Err(problem) => Unit::of_gap(Gap::unreadable(problem)),
                };
                None
            }
            Form::Text => {
                unit = read_text(tree, &path);
                None
            }
            Form::Unrendered(installer) => {
                unit = read_installer(tree, installer, &key, namespace);
                None
            }
            Form::Broken(why) => {
                if matches!(why, Unplanned::TooLarge) {
                    self.excess = Some(format!("{} is past the limit of bases", label()));
                }
                let cause = format!("{} cannot be rendered: {why}", label());
                unit = Unit::of_gap(Gap::new(GapKind::Unreadable, label(), cause));
                None
            }
            Form::Rendered(Recipe::Helm(release)) => {
                let name = if release.values.is_empty() {
                    format!("chart {}", label())
                } else {
                    format!("the chart of {}", label())
                };
                Some(Order::new(tree, Recipe::Helm(release), name, namespace))
            }
            Form::Rendered(Recipe::Kustomize(plan)) => {
                let is_component = plan.is_component();
                let order = Order::new(
                    tree,
                    Recipe::Kustomize(plan),
                    format!("kustomization {}", label()),
                    namespace,
                );
                if is_component {
                    unit = Unit {
                        holds_something: true,
                        ..order.read_unrendered(&order.inputs(), &mut self.files)
                    };
                }
                (!is_component).then_some(order)
            }
        };
        let node = self.add_unit(&key, tree, unit);
        self.known.insert(identity, node);
        self.waiting.extend(order.map(|order| (node, order)));
        node
    }

    /// Renders what has been added since the last call.
    pub(crate) fn render(&mut self) {
        let waiting = std::mem::take(&mut self.waiting);
        self.renderings += waiting.len();
        if self.renderings > MOST_RENDERINGS {
            self.excess =
                Some(format!("the input is past the limit of {MOST_RENDERINGS} renderings"));
        }
        if let Some(excess) = &self.excess {
            for (node, Order { name, .. }) in waiting {
                let cause = format!(
                    "{name} is not rendered, since {excess}: scan a part of the repository"
                );
                self.nodes[node].unit = Unit::of_gap(Gap::new(GapKind::Unreadable, name, cause));
            }
            return;
        }
        let earlier = &self.options.renderings;
        let known = Vec::from_iter(waiting.iter().map(|(_, order)| earlier.find(order)));
        let missing = waiting.iter().zip(&known).filter(|(_, known)| known.is_none());
        let recipes = Vec::from_iter(missing.map(|((_, order), _)| (&order.tree, &order.recipe)));
        let mut fresh =
            render_all(&recipes, self.options.pull_charts, &*self.options.supervisor).into_iter();
        for ((node, order), known) in waiting.iter().zip(known) {
            let fresh = || fresh.next().inspect(|rendering| earlier.keep(order, rendering));
            if let Some(rendering) = known.or_else(fresh) {
                let Node { key, unit, .. } = &mut self.nodes[*node];
                *unit = order.read(key, rendering, &mut self.files);
            }
        }
    }

    /// The node for an order. Equal orders share one.
    pub(crate) fn add_order(&mut self, key: &Path, order: Order) -> usize {
        let Order { recipe, namespace, variables, omissions, .. } = &order;
        let identity = format!("{recipe:?} {namespace:?} {variables:?} {omissions:?}");
        self.known.get(&identity).copied().unwrap_or_else(|| {
            let node = self.add_unit(key, &order.tree, Unit::default());
            self.known.insert(identity, node);
            self.waiting.push((node, order));
            node
        })
    }
}
