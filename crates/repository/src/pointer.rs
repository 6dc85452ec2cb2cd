//! Finds the file and line that a rendered or nested role or binding comes from.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
    rc::Rc,
};

use kubelet_access_engine::stock_exec_roles;
use kubelet_access_manifests::{Origin, Source};
use serde_json::Value;

use crate::{
    grants::is_in_a_comment,
    render::places::{Tree, items, text},
};

/// A role or a binding as it is written in a kustomization's resources.
struct Written {
    kind: String,
    name: String,
    origin: Origin,
}

/// The files that have been pointed into. Overlays share them, so that `fix` sees one base.
#[derive(Default)]
pub(crate) struct Files {
    texts: BTreeMap<PathBuf, Option<Origin>>,
    objects: BTreeMap<PathBuf, Rc<[Written]>>,
}

/// What a rendering was made from, likeliest source first.
#[derive(Default)]
pub(crate) struct Inputs {
    pub resources: Vec<PathBuf>,
    /// Patches, kustomizations and values.
    pub others: Vec<PathBuf>,
    /// Each with its name in Helm's comments.
    pub chart_files: Vec<(String, PathBuf)>,
    /// The HelmRelease or the like that asked for it.
    pub deployer: Option<Origin>,
}

impl Inputs {
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let of_charts = self.chart_files.iter().map(|(_, path)| path);
        self.resources.iter().chain(&self.others).chain(of_charts)
    }
}

impl Files {
    pub(crate) fn text(&mut self, tree: &Tree, path: &Path) -> Option<Origin> {
        let open = || tree.open(path).ok().map(Origin::of_text);
        self.texts.entry(path.into()).or_insert_with(open).clone()
    }

    fn written(&mut self, tree: &Tree, path: &Path) -> Rc<[Written]> {
        let read = || {
            let source = tree.open(path).ok().filter(|it| it.text().contains("ClusterRole"));
            let manifests = source.into_iter().flat_map(Source::manifests).flatten();
            let rbac = manifests.filter(|it| it.kind.starts_with("ClusterRole"));
            rbac.map(|it| Written {
                name: name_of(&it.value).into(),
                kind: it.kind,
                origin: it.origin,
            })
            .collect()
        };
        self.objects.entry(path.into()).or_insert_with(read).clone()
    }

    /// The resource that kustomize made an object from. It may have added to the name, or changed it.
    pub(crate) fn base_of(
        &mut self,
        tree: &Tree,
        inputs: &Inputs,
        object: &Value,
    ) -> Option<Origin> {
        let files = Vec::from_iter(inputs.resources.iter().map(|path| self.written(tree, path)));
        let alike =
            || files.iter().flat_map(|file| file.iter()).filter(|it| object["kind"] == it.kind);
        let likeness = |it: &&Written| {
            let has_its_rules =
                object["rules"].is_array() && it.origin.object()["rules"] == object["rules"];
            let shared_name = name_of(object).contains(&it.name).then_some(it.name.len());
            (name_of(object) == it.name, has_its_rules, shared_name)
        };
        alike()
            .max_by_key(likeness)
            .filter(|it| likeness(it) != (false, false, None))
            .map(|it| it.origin.clone())
    }

    pub(crate) fn patches_spell(&mut self, tree: &Tree, inputs: &Inputs, word: &str) -> bool {
        let texts = inputs.others.iter().filter_map(|path| self.text(tree, path));
        find_word(&Vec::from_iter(texts.chain(inputs.deployer.clone())), word).is_some()
    }

    /// The texts that may spell a part of an object. `template` is the one that Helm names for it.
    pub(crate) fn candidates(
        &mut self,
        tree: &Tree,
        inputs: &Inputs,
        template: Option<&str>,
    ) -> Vec<Origin> {
        let of_charts = |is_wanted: &dyn Fn(&str) -> bool| {
            Vec::from_iter(
                inputs.chart_files.iter().filter(|(name, _)| is_wanted(name)).map(|(_, path)| path),
            )
        };
        let own = of_charts(&|name| template.map_or(name.contains("/templates/"), |it| it == name));
        let defaults =
            of_charts(&|name| name.ends_with("/values.yaml") || name.ends_with("/Chart.yaml"));
        let (first, last) =
            (own.into_iter().chain(&inputs.others), defaults.into_iter().chain(&inputs.resources));
        let mut open = |paths: Vec<&PathBuf>| {
            Vec::from_iter(paths.into_iter().filter_map(|it| self.text(tree, it)))
        };
        [open(first.collect()), Vec::from_iter(inputs.deployer.clone()), open(last.collect())]
            .concat()
    }
}

fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"]).unwrap_or_default()
}

/// The first place, outside comments, where one of the texts has the word.
pub(crate) fn find_word(candidates: &[Origin], word: &str) -> Option<(Origin, Range<usize>)> {
    candidates.iter().find_map(|origin| {
        let mut places = origin.text().match_indices(word).map(|(start, _)| start);
        let start = places.find(|start| !is_in_a_comment(origin.text(), *start))?;
        Some((origin.clone(), start..start + word.len()))
    })
}

/// Points at the most telling word of an object. `None` if there is no text at all.
pub(crate) fn stand_in(candidates: &[Origin], object: &Value) -> Option<Origin> {
    let resources = || {
        items(&object["rules"]).iter().flat_map(|rule| items(&rule["resources"])).filter_map(text)
    };
    let grants = resources()
        .filter(|it| it.ends_with("/proxy"))
        .chain(resources().filter(|it| it.starts_with("nodes/")));
    let stock_role =
        text(&object["roleRef"]["name"]).filter(|name| stock_exec_roles().any(|it| it == *name));
    let mut words = grants.chain(stock_role).chain(text(&object["kind"]));
    let (origin, span) = words
        .find_map(|word| find_word(candidates, word))
        .or(Some((candidates.first()?.clone(), 0..0)))?;
    Some(origin.standing_in_for(object.clone(), span))
}
