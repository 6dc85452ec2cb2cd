//! Reads files as people keep them: plain, as kustomizations and charts, and for several clusters at once.
//!
//! `layout` sorts a folder's files, `graph` reads or renders each into a `unit`, `follow` adds what that
//! deploys, and `environments` decides which units are judged together.

mod deployers;
mod dialects;
mod environments;
mod follow;
pub mod gap;
mod grants;
mod graph;
mod hints;
mod installers;
pub mod keys;
mod layout;
mod nested;
mod outputs;
pub mod owner;
mod pointer;
pub mod provenance;
mod reader;
mod remarks;
mod render;
mod renderings;
mod roots;
mod unit;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use kubelet_access_engine::{Object, text::count};
use kubelet_access_manifests::{Bounds, Found, Problem, find};

pub use self::{
    environments::Environment,
    layout::heads_a_folder,
    render::{
        Supervisor,
        texts::{Texts, key_of_source},
    },
    renderings::Renderings,
    unit::Remark,
};
use self::{
    environments::environments,
    graph::Graph,
    layout::folder_headed_by,
    reader::Strictness,
    roots::{Roots, Sorted},
    unit::Remarks,
};
use crate::gap::{Gap, Reach};

/// How to read the paths.
pub struct Options {
    /// For the objects that state none.
    pub namespace: Option<String>,
    /// What to leave out, as a `.gitignore` would name it.
    pub excludes: Vec<String>,
    /// Whether to fetch the charts that are not in the repository.
    pub pull_charts: bool,
    /// Also reads the rest of the Git repository, whose objects an edit to the files must not break.
    pub reads_surroundings: bool,
    /// The way to the files.
    pub texts: Texts,
    /// It is told how far the renderers have come, and can stop them.
    pub supervisor: Arc<dyn Supervisor>,
    /// Those of an earlier reading, which need not be made again.
    pub renderings: Renderings,
}

/// What some paths hold.
#[derive(Default)]
pub struct Repository {
    /// There is always at least one.
    pub environments: Vec<Environment>,
    /// Those in the paths.
    pub gaps: Vec<Gap>,
    /// These only bear on edits. They lie in the rest of the repository, or read like one of `gaps` and may
    /// still reach other roles.
    pub further_gaps: Vec<Gap>,
    /// With [`Options::reads_surroundings`], every file that was given or went to a renderer.
    pub files: Vec<PathBuf>,
    /// The files that become the content of a Secret, past any links.
    pub secret_files: BTreeSet<PathBuf>,
    /// What is doubtful in the paths, and hides no grant.
    pub warnings: Vec<Remark>,
    /// What was assumed or skipped there.
    pub notes: Vec<Remark>,
}

/// The files that these paths allow. A chart's or a kustomization's own file stands for its folder.
pub fn texts_around(paths: &[PathBuf]) -> Texts {
    let widened = paths.iter().map(|it| folder_headed_by(it).map_or(it.clone(), |it| it.join(".")));
    Texts::within(Bounds::around(widened))
}

impl Repository {
    /// Reads files, folders, and `-` for standard input.
    pub fn read(paths: &[PathBuf], options: &Options) -> Self {
        let (mut graph, mut roots) = (Graph::new(options), Roots::default());
        paths.iter().for_each(|path| roots.add(&mut graph, path));
        if options.reads_surroundings {
            paths.iter().for_each(|path| roots.add_surroundings(&mut graph, path));
        }
        follow::complete(&mut graph);
        let (placed, Sorted { mut own, mut around }) = roots.place(&graph);
        let environments = environments(&placed);
        for environment in &environments {
            own.add_doubts(environment, true);
            around.add_doubts(environment, false);
        }
        let skipped = roots.skipped(&graph);
        if skipped > 0 {
            let note = format!("skipped {} with no manifests", count(skipped, "file"));
            own.notes.push(("skipped", note));
        }
        let (mut gaps, mut further_gaps) =
            (own.take_gaps(&environments), around.take_gaps(&environments));
        let mut seen = BTreeSet::new();
        further_gaps.extend(gaps.extract_if(.., |gap| !seen.insert((gap.id(), gap.to_string()))));
        for gap in gaps.iter_mut().filter(|gap| gap.kind.is_bad_input()) {
            gap.reach = Reach::Everything;
        }
        let units = || graph.nodes.iter().map(|node| &node.unit);
        let secret_files = units().flat_map(|unit| unit.secret_files.clone()).collect();
        let mut seen = BTreeSet::new();
        let is_wanted = |path: &&PathBuf| {
            options.reads_surroundings
                && !grants::is_prose(path)
                && seen.insert(path.canonicalize().unwrap_or(path.to_path_buf()))
        };
        let all = roots.files().chain(units().flat_map(|unit| &unit.inputs));
        let files = all.filter(is_wanted).cloned().collect();
        Self {
            environments,
            gaps,
            further_gaps,
            files,
            secret_files,
            warnings: own.warnings,
            notes: own.notes,
        }
    }
}

/// The policies that a path leads to, and what was wrong with them.
pub fn read_policies(path: &Path) -> (Vec<Object>, Vec<Gap>) {
    let (mut policies, mut remarks) = (Vec::new(), Remarks::default());
    for found in find(path) {
        match found {
            Found::Source(source) => {
                let unit = Graph::read(source, Strictness::PoliciesOnly, None);
                remarks.add(&unit.remarks);
                policies.extend(
                    unit.parts.into_iter().flat_map(|part| part.items).map(|item| item.object),
                );
            }
            Found::Problem(problem) => remarks.gaps.push(Gap::unreadable(problem)),
            Found::Skipped => {}
        }
    }
    if policies.is_empty() && remarks.gaps.is_empty() {
        let problem =
            Problem::new(path.display().to_string(), None, "holds no KubeletAccessPolicy");
        remarks.gaps.push(Gap::unreadable(problem));
    }
    let gaps = remarks.gaps.into_iter().map(|gap| Gap { reach: Reach::Everything, ..gap });
    (policies, gaps.collect())
}
