//! Rewrites a kustomization and its bases, so that kustomize fetches nothing and runs no plugin.
//!
//! Each becomes a numbered folder that holds the rewritten file, and a copy of each input that it names.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use kubelet_access_manifests::Source;
use serde_json::{Value, json};

use super::{
    chart::{CHART_FILE, Chart, Release, Values, capabilities},
    omission::Omission,
    places::{Tree, document, documents, items, text},
};

pub(crate) const FILE_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MOST_FOLDERS: usize = 1000;
const DEEPEST: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    /// The first is the one to build.
    pub(super) folders: Vec<Value>,
    pub(super) inputs: Vec<Input>,
    /// The kustomization files, from the outside in. An overlay that is given has none.
    pub kustomizations: Vec<Option<PathBuf>>,
    /// The files of whole objects.
    pub resources: Vec<PathBuf>,
    /// Patches, and whatever else it reads.
    pub others: Vec<PathBuf>,
    /// What had to be left out.
    pub(super) omissions: Vec<Omission>,
}

/// A file that is to be put into one of the numbered folders.
#[derive(Clone, Debug)]
pub(super) struct Input {
    folder: usize,
    pub content: Content,
    /// Whether a Secret is generated from it.
    pub is_secret: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    File(PathBuf),
    Chart(Release),
}

impl Input {
    /// Where it goes within the temporary folder.
    pub(super) fn path(&self, position: usize) -> String {
        format!("{}/{}", folder_name(self.folder), input_name(position))
    }
}

/// Why a kustomization has no plan.
pub(crate) enum Unplanned {
    TooLarge,
    Invalid(String),
}

impl From<String> for Unplanned {
    fn from(why: String) -> Self {
        Self::Invalid(why)
    }
}

impl fmt::Display for Unplanned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(
                f,
                "it has more than {MOST_FOLDERS} bases, or more than {DEEPEST} levels of them"
            ),
            Self::Invalid(why) => f.write_str(why),
        }
    }
}

pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

pub(super) fn folder_name(position: usize) -> String {
    format!("k{position}")
}

fn input_name(position: usize) -> String {
    format!("input-{position}.yaml")
}

impl Plan {
    pub(crate) fn of_folder(tree: &Tree, folder: &Path) -> Result<Self, Unplanned> {
        let mut planner = Planner::new(tree);
        planner.add_folder(folder)?;
        Ok(planner.plan)
    }

    /// For a kustomization that is given, as if it lay in `folder`, with the output of a chart as a resource.
    pub(crate) fn of_overlay(
        tree: &Tree,
        folder: &Path,
        overlay: Value,
        chart: Option<Release>,
    ) -> Result<Self, Unplanned> {
        let mut planner = Planner::new(tree);
        planner.add(None, folder, overlay, Vec::from_iter(chart))?;
        Ok(planner.plan)
    }

    /// The namespace that the outermost kustomization with one gives.
    pub(crate) fn namespace(&self) -> Option<&str> {
        self.folders.iter().find_map(|folder| text(&folder["namespace"]))
    }

    /// The one namespace of all its charts, if it lacks nothing but what they may.
    pub(crate) fn namespace_of_charts(&self) -> Option<&str> {
        let mut all = self.charts().map(|release| release.namespace.as_deref());
        let first = all.next()??;
        (self.omissions.is_empty() && all.all(|other| other == Some(first))).then_some(first)
    }

    /// kustomize tells the whole way to a fault, through the numbered folders. Only its end is of use.
    pub(super) fn explain(&self, tree: &Tree, temporary: &Path, message: &str) -> String {
        let mut message = message.to_owned();
        for (position, input) in self.inputs.iter().enumerate() {
            let name = match &input.content {
                Content::File(path) => tree.label(path),
                Content::Chart(release) => format!("the output of release {}", release.name),
            };
            let whole_path = temporary.join(input.path(position)).display().to_string();
            message = message.replace(&whole_path, &name).replace(&input_name(position), &name);
        }
        let places = self.kustomizations.iter().enumerate().filter_map(|(position, file)| {
            let mention = format!("/{}': ", folder_name(position));
            Some((message.rfind(&mention)? + mention.len(), file.as_ref()?))
        });
        match (message.split_once(": "), places.max()) {
            (Some((who, _)), Some((start, file))) => {
                format!("{who} of {}: {}", tree.label(file), &message[start..])
            }
            _ => message,
        }
    }

    /// A Component only patches what some other kustomization gives it.
    pub(crate) fn is_component(&self) -> bool {
        self.folders.first().is_some_and(|folder| folder["kind"] == "Component")
    }

    /// Whether it only gathers files, so that they can be read as they are.
    pub(crate) fn changes_nothing(&self) -> bool {
        let mut keys =
            self.folders.iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
        let is_inert = |key: &String| {
            matches!(&**key, "apiVersion" | "kind" | "metadata" | "resources" | "namespace")
        };
        self.omissions.is_empty() && self.charts().next().is_none() && keys.all(is_inert)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.kustomizations.iter().flatten().chain(&self.others).chain(&self.resources)
    }

    /// The files that Secrets are generated from.
    pub(crate) fn secret_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.iter().filter_map(|input| match &input.content {
            Content::File(path) if input.is_secret => Some(path),
            _ => None,
        })
    }

    fn charts(&self) -> impl Iterator<Item = &Release> {
        self.inputs.iter().filter_map(|input| match &input.content {
            Content::Chart(release) => Some(release),
            Content::File(_) => None,
        })
    }

    pub(crate) fn local_charts(&self) -> impl Iterator<Item = &PathBuf> {
        self.charts().filter_map(|release| match &release.chart {
            Chart::Local(folder) => Some(folder),
            Chart::Remote { .. } => None,
        })
    }
}

struct Planner<'a> {
    tree: &'a Tree,
    plan: Plan,
    /// The positions of the folders that are being planned, from the outside in.
    open: Vec<usize>,
    is_in_a_secret_generator: bool,
}

impl<'a> Planner<'a> {
    fn new(tree: &'a Tree) -> Self {
        Self { tree, plan: Plan::default(), open: Vec::new(), is_in_a_secret_generator: false }
    }

    /// Returns the name by which the current folder has it.
    fn add_input(&mut self, content: Content) -> String {
        let folder = self.open.last().copied().unwrap_or_default();
        self.plan.inputs.push(Input { folder, content, is_secret: self.is_in_a_secret_generator });
        input_name(self.plan.inputs.len() - 1)
    }

    fn omit(&mut self, why: impl Into<Omission>) {
        self.plan.omissions.push(why.into());
    }

    /// Returns its position.
    fn add_folder(&mut self, folder: &Path) -> Result<usize, Unplanned> {
        let file = file_in(folder).and_then(|file| self.tree.resolve(folder, file));
        let file =
            file.ok_or_else(|| format!("{} has no kustomization", self.tree.label(folder)))?;
        match self.plan.kustomizations.iter().position(|it| it.as_ref() == Some(&file)) {
            Some(position) => Ok(position),
            None => {
                self.add(Some(file.clone()), folder, document(self.tree.open(&file))?, Vec::new())
            }
        }
    }

    fn add(
        &mut self,
        file: Option<PathBuf>,
        folder: &Path,
        fields: Value,
        mut charts: Vec<Release>,
    ) -> Result<usize, Unplanned> {
        let position = self.plan.folders.len();
        if position == MOST_FOLDERS || self.open.len() == DEEPEST {
            return Err(Unplanned::TooLarge);
        }
        self.plan.folders.push(Value::Null);
        self.plan.kustomizations.push(file);
        self.open.push(position);
        let (mut safe, mut resources) = (serde_json::Map::new(), Vec::new());
        // kustomize takes a key in any case.
        for (key, value) in fields.as_object().into_iter().flatten() {
            let value = match &*folded(key) {
                "resources" | "bases" => {
                    resources.extend(self.bases(folder, value)?);
                    continue;
                }
                "helmcharts" => {
                    let home = text(&fields["helmGlobals"]["chartHome"]).unwrap_or("charts");
                    charts.extend(items(value).iter().map(|chart| self.chart(folder, home, chart)));
                    continue;
                }
                "helmglobals" => continue,
                "helmchartinflationgenerator" => {
                    self.omit("helmChartInflationGenerator is not run");
                    continue;
                }
                // Before version 5, a patch could be the bare name of its file.
                "patches" => {
                    let patch =
                        |it: &Value| if it.is_string() { json!({"path": it}) } else { it.clone() };
                    self.localize(folder, key, items(value).iter().map(patch).collect())
                }
                "components" => self.bases(folder, value)?.into(),
                "generators" | "transformers" | "validators" => {
                    items(value).iter().flat_map(|plugin| self.plugins(folder, plugin)).collect()
                }
                "secretgenerator" => self.localize_secret(folder, value.clone()),
                _ => self.localize(folder, key, value.clone()),
            };
            safe.insert(key.clone(), value);
        }
        resources.extend(charts.into_iter().map(|chart| self.add_input(Content::Chart(chart))));
        safe.insert("resources".into(), resources.into());
        self.open.pop();
        self.plan.folders[position] = safe.into();
        Ok(position)
    }

    fn bases(&mut self, folder: &Path, names: &Value) -> Result<Vec<String>, Unplanned> {
        let mut bases = Vec::new();
        for name in items(names).iter().filter_map(text) {
            match self.tree.resolve(folder, name) {
                Some(path) if path.is_file() => {
                    bases.push(self.add_input(Content::File(path.clone())));
                    self.plan.resources.push(path);
                }
                Some(path) if file_in(&path).is_some() => {
                    bases.push(format!("../{}", folder_name(self.add_folder(&path)?)))
                }
                Some(_) => self.omit(format!("{name} has no kustomization")),
                None => self.note_missing(name),
            }
        }
        Ok(bases)
    }

    fn note_missing(&mut self, name: &str) {
        // A URL may hold a password.
        let name = name.rsplit('@').next().and_then(|it| it.split('?').next()).unwrap_or_default();
        self.omit(format!("{name} is not in the repository"));
    }

    fn find_file(&mut self, folder: &Path, name: &str) -> Option<PathBuf> {
        let Some(path) = self.tree.resolve(folder, name).filter(|path| path.is_file()) else {
            self.note_missing(name);
            return None;
        };
        self.plan.others.push(path.clone());
        Some(path)
    }

    /// The name of the file's copy.
    fn file(&mut self, folder: &Path, name: &str) -> Option<String> {
        self.find_file(folder, name).map(|path| self.add_input(Content::File(path)))
    }

    fn localize_secret(&mut self, folder: &Path, generator: Value) -> Value {
        self.is_in_a_secret_generator = true;
        let generator = self.localize(folder, "", generator);
        self.is_in_a_secret_generator = false;
        generator
    }

    /// The value under `key`, with each name of a file replaced by that of its copy, and without what is not there.
    fn localize(&mut self, folder: &Path, key: &str, value: Value) -> Value {
        match (&*folded(key), value) {
            // These hold the user's own keys, or the paths of fields.
            (
                "labels" | "commonlabels" | "commonannotations" | "annotations" | "options"
                | "generatoroptions" | "fieldspecs" | "metadata",
                value,
            ) => value,
            (_, Value::Array(all)) => {
                let all = all.into_iter().map(|item| self.localize(folder, key, item));
                all.filter(|item| !item.is_null()).collect()
            }
            (_, Value::Object(map)) => {
                let mut safe = serde_json::Map::new();
                for (key, inner) in map {
                    let was_a_name = inner.is_string();
                    match self.localize(folder, &key, inner) {
                        Value::Null if was_a_name => return Value::Null,
                        inner => _ = safe.insert(key, inner),
                    }
                }
                safe.into()
            }
            ("files", Value::String(entry)) => {
                let (key, name) = entry
                    .split_once('=')
                    .unwrap_or((entry.rsplit('/').next().unwrap_or_default(), &entry));
                self.file(folder, name).map(|path| format!("{key}={path}")).into()
            }
            // A patch may be written in place of its file's name.
            ("patchesstrategicmerge" | "paths", Value::String(patch)) if is_inline(&patch) => {
                patch.into()
            }
            (
                "path"
                | "paths"
                | "patchesstrategicmerge"
                | "env"
                | "envs"
                | "crds"
                | "configurations"
                | "targetfilepath",
                Value::String(name),
            ) if !name.is_empty() => self.file(folder, &name).into(),
            (_, value) => value,
        }
    }

    /// The built-in plugins that an entry configures, each written in place.
    fn plugins(&mut self, folder: &Path, entry: &Value) -> Vec<Value> {
        let entry = text(entry).unwrap_or_default();
        let source = match is_inline(entry) {
            true => Source::read("a plugin", entry.as_bytes()).ok(),
            false => self.find_file(folder, entry).and_then(|path| self.tree.open(&path).ok()),
        };
        let mut safe = Vec::new();
        for plugin in source.map_or(Ok(Vec::new()), documents).unwrap_or(vec![json!({})]) {
            let kind = text(&plugin["kind"]).unwrap_or("that could not be read");
            if plugin["apiVersion"] != "builtin" || kind.starts_with("Helm") {
                self.omit(format!("the plugin {kind} is not run"));
                continue;
            }
            let mut plugin = match kind {
                "SecretGenerator" => self.localize_secret(folder, plugin),
                _ => self.localize(folder, "", plugin),
            };
            // An annotation can make a function of it, which would be run.
            plugin
                .get_mut("metadata")
                .and_then(Value::as_object_mut)
                .map(|it| it.remove("annotations"));
            safe.extend((!plugin.is_null()).then(|| format!("{plugin:#}").into()));
        }
        safe
    }

    fn chart(&mut self, folder: &Path, home: &str, chart: &Value) -> Release {
        let field = |key| text(&chart[key]).unwrap_or_default().to_owned();
        let (name, version) = (field("name"), field("version"));
        let places = [format!("{home}/{name}"), format!("{home}/{name}-{version}/{name}")];
        let local = places
            .iter()
            .filter_map(|it| self.tree.resolve(folder, it))
            .find(|it| it.join(CHART_FILE).is_file());
        let mut file = |name: &Value| Some(Values::File(self.find_file(folder, text(name)?)?));
        let mut values = Vec::from_iter(file(&chart["valuesFile"]));
        values.extend(
            chart["valuesInline"]
                .is_object()
                .then(|| Values::Text(chart["valuesInline"].to_string())),
        );
        values.extend(items(&chart["additionalValuesFiles"]).iter().filter_map(file));
        Release {
            name: text(&chart["releaseName"]).unwrap_or("release-name").into(),
            chart: local
                .map_or_else(|| Chart::Remote { url: field("repo"), name, version }, Chart::Local),
            namespace: text(&chart["namespace"]).map(Into::into),
            values,
            parameters: capabilities(chart).collect(),
        }
    }
}

/// As Go compares the keys of JSON, for which the long s is an s too.
fn folded(key: &str) -> String {
    key.to_uppercase().to_lowercase()
}

/// No URL has a line break, or starts with a bracket.
fn is_inline(entry: &str) -> bool {
    entry.contains('\n') || entry.starts_with(['{', '['])
}
