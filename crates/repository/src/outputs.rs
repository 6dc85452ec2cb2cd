//! Turns a rendering into a unit. Where it failed, what can be read without it is.

use std::{
    cell::LazyCell,
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use kubelet_access_manifests::{Origin, Source, has_manifest_name};

use crate::{
    gap::{Gap, Reach},
    grants::{self, Grant, Spelled},
    layout::folder_headed_by,
    pointer::{Files, Inputs},
    reader::Reader,
    render::{
        Recipe, Rendering,
        chart::{Chart, Release},
        omission::Omission,
        places::Tree,
    },
    unit::Unit,
};

/// Something to render, and how to read the result.
pub(crate) struct Order {
    pub tree: Tree,
    pub recipe: Recipe,
    /// What messages call it.
    pub name: String,
    pub namespace: Option<String>,
    pub variables: Vec<(String, String)>,
    pub deployer: Option<Origin>,
    pub omissions: Vec<Omission>,
    /// The grants in the deployer's own values and patches.
    pub spelled: Vec<Spelled>,
}

impl Order {
    pub(crate) fn new(tree: &Tree, recipe: Recipe, name: String, namespace: Option<&str>) -> Self {
        let namespace = namespace.map(Into::into);
        Self {
            tree: tree.clone(),
            recipe,
            name,
            namespace,
            variables: Vec::new(),
            deployer: None,
            omissions: Vec::new(),
            spelled: Vec::new(),
        }
    }

    /// The files that it reads, beside those of its charts.
    pub(crate) fn inputs(&self) -> Inputs {
        let (resources, others) = match &self.recipe {
            Recipe::Helm(release) => (Vec::new(), release.files_of_values().cloned().collect()),
            Recipe::Kustomize(plan) => (
                plan.resources.clone(),
                plan.others.iter().chain(plan.kustomizations.iter().flatten()).cloned().collect(),
            ),
        };
        Inputs { resources, others, chart_files: Vec::new(), deployer: self.deployer.clone() }
    }

    /// `key` is that of its node.
    pub(crate) fn read(&self, key: &Path, rendering: Rendering, files: &mut Files) -> Unit {
        let Rendering { output, chart_files, omissions } = rendering;
        let inputs = Inputs { chart_files, ..self.inputs() };
        let name = format!("the output of {}", self.name);
        let source =
            output.and_then(|bytes| Ok(Source::read(&name, &bytes[..]).map_err(|it| it.cause)?));
        let mut omissions =
            BTreeSet::from_iter(omissions.into_iter().chain(self.omissions.clone()));
        let is_partial = source.is_ok();
        let mut unit = match source {
            Ok(source) => {
                let is_whole = omissions.is_empty();
                omissions.extend(self.hidden_by_capabilities(&source, &inputs, files));
                self.read_output(source, &inputs, files, is_whole)
            }
            Err(omission) => {
                omissions.insert(omission);
                self.read_unrendered(&inputs, files)
            }
        };
        unit.holds_something = true;
        unit.inputs = inputs.files().map(|path| self.tree.show(path)).collect();
        if let Recipe::Kustomize(plan) = &self.recipe {
            unit.secret_files = plan.secret_files().cloned().collect();
        }
        if !omissions.is_empty() {
            let reach = self.reach(key, &inputs, files);
            let gap = |it: Omission| it.into_gap(&self.name, is_partial, reach.clone());
            unit.remarks.gaps.extend(omissions.into_iter().map(gap));
        }
        unit
    }

    /// What the missing part may bear on.
    fn reach(&self, key: &Path, inputs: &Inputs, files: &mut Files) -> Reach {
        let namespace = match &self.recipe {
            // Its files have been read as they are.
            Recipe::Kustomize(plan) if plan.changes_nothing() => return Reach::NoEdit,
            Recipe::Kustomize(plan) => {
                plan.namespace().or(plan.namespace_of_charts()).or(self.namespace.as_deref())
            }
            // A chart that nothing deploys is judged as if installed with no flags.
            Recipe::Helm(Release { chart: Chart::Local(_), .. }) if self.deployer.is_none() => {
                self.namespace.as_deref().or(Some("default"))
            }
            Recipe::Helm(_) => self.namespace.as_deref(),
        };
        let Some(namespace) = namespace else { return Reach::Everything };
        let charts = inputs.chart_files.iter().map(|(_, path)| path);
        let paths = inputs.others.iter().chain(charts).filter(|path| !grants::is_prose(path));
        let texts =
            paths.filter_map(|path| files.text(&self.tree, path)).chain(self.deployer.clone());
        let folder = folder_headed_by(key).unwrap_or(key);
        Reach::of_deployment(Some(namespace.into()), Some(folder.into()), texts.collect())
    }

    fn read_output(
        &self,
        output: Source,
        inputs: &Inputs,
        files: &mut Files,
        is_whole: bool,
    ) -> Unit {
        let mut spelled = Vec::new();
        // Values and patches may have been meant for the part that is missing.
        if !is_whole {
            let is_own_values =
                |name: &str| name.split_once('/').is_some_and(|it| it.1 == "values.yaml");
            let values = inputs.chart_files.iter().filter(|(name, _)| is_own_values(name));
            spelled =
                self.spelled_in(inputs.others.iter().chain(values.map(|(_, path)| path)), files);
            let shown = grants::all_in(&output.text());
            spelled.retain(|it| !shown.contains(&it.grant));
        }
        let mut reader = Reader {
            rendering: Some((&self.tree, inputs, files)),
            variables: &self.variables,
            namespace: self.namespace.as_deref(),
            ..Default::default()
        };
        let output_name = output.name().to_owned();
        reader.read(output.unasked());
        // A base may be sound in one overlay and not in another, so its file alone does not lead to the cause.
        for gap in reader.unit.remarks.gaps.iter_mut().filter(|gap| gap.name != output_name) {
            gap.cause = format!("in {output_name}: {}", gap.cause);
        }
        reader.unit.remarks.spelled.extend(spelled);
        reader.unit
    }

    /// A template may grant more in a cluster with other APIs than Helm assumes.
    fn hidden_by_capabilities(
        &self,
        output: &Source,
        inputs: &Inputs,
        files: &mut Files,
    ) -> Option<Omission> {
        let shown = LazyCell::new(|| grants::all_in(&output.text()));
        let mut templates =
            inputs.chart_files.iter().filter(|(name, _)| name.contains("/templates/"));
        templates.find_map(|(name, path)| {
            let template = files
                .text(&self.tree, path)
                .filter(|it| it.text().contains("Capabilities.APIVersions.Has"))?;
            let mut all =
                grants::all_in(template.text()).into_iter().filter(Grant::is_kubelet_access);
            let grant = all.find(|it| !shown.contains(it))?;
            Some(format!("{name} has {grant}, which may depend on the cluster's APIs").into())
        })
    }

    /// With those of the deployer.
    fn spelled_in<'a>(
        &self,
        paths: impl Iterator<Item = &'a PathBuf>,
        files: &mut Files,
    ) -> Vec<Spelled> {
        let texts = paths.filter_map(|path| files.text(&self.tree, path));
        texts.flat_map(|text| grants::in_text(&text)).chain(self.spelled.clone()).collect()
    }

    /// Whole objects are judged as they are written. Patches, values and templates are only searched.
    pub(crate) fn read_unrendered(&self, inputs: &Inputs, files: &mut Files) -> Unit {
        let given =
            if let Recipe::Kustomize(plan) = &self.recipe { plan.namespace() } else { None };
        let namespace = given.or(self.namespace.as_deref());
        // Whatever uses a Component gives it its namespace.
        let is_component = matches!(&self.recipe, Recipe::Kustomize(plan) if plan.is_component());
        let namespace = namespace.or(is_component.then_some("default"));
        let names_subjects = given.is_some() || is_component;
        let mut reader = Reader { namespace, names_subjects, ..Default::default() };
        let mut whole = BTreeSet::<&PathBuf>::from_iter(&inputs.resources);
        let mut searched = BTreeSet::from_iter(&inputs.others);
        for (name, path) in inputs.chart_files.iter().filter(|(_, path)| !grants::is_prose(path)) {
            let is_plain = |it: Origin| !it.text().contains("{{");
            if (name.contains("/templates/") || name.contains("/crds/"))
                && has_manifest_name(path)
                && files.text(&self.tree, path).is_some_and(is_plain)
            {
                whole.insert(path);
            } else if name.contains("/templates/") || name.ends_with("/values.yaml") {
                searched.insert(path);
            }
        }
        for path in whole {
            match self.tree.open(path) {
                Ok(source) => reader.read(source.unasked()),
                Err(problem) => reader.unit.remarks.gaps.push(Gap::unreadable(problem)),
            }
        }
        reader.unit.remarks.spelled.extend(self.spelled_in(searched.into_iter(), files));
        reader.unit
    }
}
