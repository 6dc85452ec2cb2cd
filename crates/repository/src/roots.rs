//! What the user's paths lead to, and which of that is judged in its own right.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use kubelet_access_manifests::{Problem, Source};

use crate::{
    environments::Placed,
    gap::Gap,
    graph::{Graph, Node, steps_of},
    layout::{Entry, entries, heads_a_folder, is_an_alternative},
    owner::Owner,
    reader::Strictness,
    render::{kustomization::file_in, places::Tree},
    unit::{Remarks, Unit},
};

#[derive(Default)]
pub(crate) struct Roots {
    all: Vec<Root>,
    /// The position in `all` of each file, so that two paths to it read it once.
    seen: BTreeMap<PathBuf, usize>,
    /// Each path that was given, and the roots that it leads to.
    paths: Vec<(PathBuf, Vec<usize>)>,
    /// The paths past any links.
    resolved: Vec<PathBuf>,
    /// The files that overlays are made of. Given by themselves, they may well be incomplete.
    bases: BTreeSet<PathBuf>,
    /// What could not even be listed.
    remarks: Sorted,
}

/// What there is to say about the paths, and about the rest of their repository.
#[derive(Clone, Default)]
pub(crate) struct Sorted {
    pub own: Remarks,
    pub around: Remarks,
}

struct Root {
    path: PathBuf,
    node: usize,
    is_in_the_paths: bool,
}

fn folder_of(path: &Path) -> &Path {
    if path.is_dir() { path } else { path.parent().unwrap_or(path) }
}

impl Roots {
    pub(crate) fn add(&mut self, graph: &mut Graph<'_>, path: &Path) {
        let options = graph.options;
        let (gaps_before, namespace) = (self.remarks.own.gaps.len(), options.namespace.as_deref());
        let folder = folder_of(path);
        let tree = if path == Path::new("-") {
            Tree::empty(&options.texts)
        } else {
            self.resolved.extend(path.canonicalize());
            Tree::around(folder, &options.texts)
        };
        let mut positions = Vec::new();
        if path.is_dir() || heads_a_folder(path) && path.is_file() {
            let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
            let (mut found, gaps) = entries(&tree, folder, &options.excludes, namespace);
            found.retain(|entry| {
                path.is_dir()
                    || entry.key.parent() == Some(tree.scanned()) && heads_a_folder(&entry.key)
            });
            self.remarks.own.gaps.extend(gaps);
            for entry in found {
                positions.push(self.insert(entry.key.clone(), entry.path.clone(), true, || {
                    graph.add_entry(&tree, entry, namespace)
                }));
            }
        } else if let Some(source) = self.open(path, &tree) {
            let key = source.path().unwrap_or(path).to_owned();
            let add =
                || graph.add_unit(&key, &tree, Graph::read(source, Strictness::Whole, namespace));
            positions.push(self.insert(key.clone(), path.into(), true, add));
        }
        if self.remarks.own.gaps.len() == gaps_before {
            self.paths.push((path.into(), positions));
        }
    }

    /// Adds the rest of the Git repository that `path` lies in. What is excluded stays out, unless it is a
    /// kustomization that uses a file within `path`.
    pub(crate) fn add_surroundings(&mut self, graph: &mut Graph<'_>, path: &Path) {
        let options = graph.options;
        let tree = Tree::around(folder_of(path), &options.texts);
        let Ok(own) = path.canonicalize() else { return };
        let is_all_read = own == tree.root() && options.excludes.is_empty();
        if is_all_read || !tree.is_in_git() && !path.is_dir() {
            return;
        }
        let (root, namespace) = (tree.show(tree.root()), options.namespace.as_deref());
        let (mut all, gaps) = entries(&tree, &root, &options.excludes, namespace);
        let uses_own = |entry: &Entry| {
            entry.plan().is_some_and(|plan| plan.files().any(|file| file.starts_with(&own)))
        };
        all.retain(|entry| !entry.key.starts_with(&own) || uses_own(entry));
        if !options.excludes.is_empty() {
            all.extend(entries(&tree, &root, &[], namespace).0.into_iter().filter(uses_own));
        }
        self.remarks.around.gaps.extend(gaps);
        for entry in all {
            let is_a_base = |file: &&PathBuf| {
                let is_deployed_too =
                    heads_a_folder(file) && file.parent().is_some_and(is_an_alternative);
                **file != entry.key && !is_deployed_too
            };
            self.bases
                .extend(entry.plan().iter().flat_map(|it| it.files()).filter(is_a_base).cloned());
            self.insert(entry.key.clone(), entry.path.clone(), false, || {
                graph.add_entry(&tree, entry, namespace)
            });
        }
    }

    fn insert(
        &mut self,
        key: PathBuf,
        path: PathBuf,
        is_in_the_paths: bool,
        add: impl FnOnce() -> usize,
    ) -> usize {
        *self.seen.entry(key).or_insert_with(|| {
            self.all.push(Root { path, node: add(), is_in_the_paths });
            self.all.len() - 1
        })
    }

    fn open(&mut self, path: &Path, tree: &Tree) -> Option<Source> {
        let mut refuse = |problem| self.remarks.own.gaps.push(Gap::unreadable(problem));
        let source = tree.texts.open(path).map_err(&mut refuse).ok()?;
        let beside = source
            .path()
            .and_then(|_| file_in(tree.scanned()))
            .map(|file| Entry::kustomization(tree, &file));
        let uses_it = |files: &[PathBuf]| files.iter().any(|it| Some(&**it) == source.path());
        if beside
            .as_ref()
            .and_then(Entry::plan)
            .is_some_and(|plan| uses_it(&plan.others) && !uses_it(&plan.resources))
        {
            let cause =
                "is a patch or some other part of the kustomization beside it: give that folder";
            refuse(Problem::new(path.display().to_string(), None, cause));
            return None;
        }
        Some(source)
    }

    /// Gives each part its address, and gathers the remarks on all that is judged.
    pub(crate) fn place<'a>(&'a self, graph: &'a Graph<'_>) -> (Vec<Placed<'a>>, Sorted) {
        let mut remarks = self.remarks.clone();
        remarks.own.gaps.extend(self.empty_paths(graph));
        let key_of = |root: &Root| &graph.nodes[root.node].key;
        let own = BTreeSet::from_iter(self.all.iter().filter(|it| it.is_in_the_paths).map(key_of));
        let claimed = BTreeSet::from_iter(graph.nodes.iter().flat_map(|node| &node.claims));
        let (late, early): (Vec<_>, Vec<_>) =
            self.all.iter().partition(|root| claimed.contains(key_of(root)));
        let (mut placed, mut covered, mut told) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for root in early.into_iter().chain(late) {
            let Node { key, unit, .. } = &graph.nodes[root.node];
            if self.bases.contains(key) {
                remarks.of(root.is_in_the_paths).add(&unit.remarks);
                continue;
            }
            // A root is only passed over if something that is judged deploys it.
            if covered.contains(key) {
                continue;
            }
            let first = Visit {
                address: steps_of(&root.path),
                deployer: None,
                node: root.node,
                is_in_the_paths: false,
            };
            let (mut open, mut reached) = (vec![first], BTreeSet::new());
            while let Some(Visit { address, deployer, node: position, is_in_the_paths }) =
                open.pop()
            {
                let node = &graph.nodes[position];
                if !reached.insert(position) {
                    continue;
                }
                let is_in_the_paths = is_in_the_paths || own.contains(&node.key);
                if told.insert((position, is_in_the_paths)) {
                    remarks.of(is_in_the_paths).add(&node.unit.remarks);
                }
                covered.extend(&node.claims);
                let parts = node.unit.parts.iter();
                for part in parts.filter(|it| !it.items.is_empty() || !it.resources.is_empty()) {
                    placed.push(Placed {
                        address: address.iter().chain(&part.carrier).cloned().collect(),
                        part,
                        entry: node.key.as_path().into(),
                        deployer,
                        is_in_the_paths,
                        paths: &self.resolved,
                    });
                }
                open.extend(node.links.iter().rev().map(|link| Visit {
                    address: [&address[..], &link.steps].concat(),
                    deployer: link.deployer.as_ref(),
                    node: link.node,
                    is_in_the_paths,
                }));
            }
        }
        (placed, remarks)
    }

    /// A path with nothing in it is likely the wrong one.
    fn empty_paths(&self, graph: &Graph<'_>) -> Vec<Gap> {
        let unit = |position: &usize| &graph.nodes[self.all[*position].node].unit;
        let is_empty = |Unit { holds_something, remarks, .. }: &Unit| {
            let has_grants = remarks.spelled.iter().any(|it| it.grant.is_kubelet_access());
            !holds_something && remarks.gaps.is_empty() && !has_grants
        };
        let empty = self.paths.iter().filter(|(_, roots)| roots.iter().map(unit).all(is_empty));
        let gaps = empty.map(|(path, _)| {
            let name = if path == Path::new("-") { Path::new("<stdin>") } else { path };
            Gap::unreadable(Problem::new(
                name.display().to_string(),
                None,
                "holds no Kubernetes objects",
            ))
        });
        gaps.collect()
    }

    /// The files that were given, or found below what was given.
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.all.iter().filter(|root| root.is_in_the_paths).map(|root| &root.path)
    }

    /// How many of those held no manifests.
    pub(crate) fn skipped(&self, graph: &Graph<'_>) -> usize {
        let own = self.all.iter().filter(|root| root.is_in_the_paths);
        own.filter(|root| !graph.nodes[root.node].unit.holds_something).count()
    }
}

/// A node, and the way by which it was reached.
struct Visit<'a> {
    address: Vec<String>,
    deployer: Option<&'a Owner>,
    node: usize,
    is_in_the_paths: bool,
}

impl Sorted {
    fn of(&mut self, is_in_the_paths: bool) -> &mut Remarks {
        if is_in_the_paths { &mut self.own } else { &mut self.around }
    }
}
