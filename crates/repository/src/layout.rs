//! Sorts the files of a folder into charts, kustomizations and files that stand alone.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use kubelet_access_manifests::{Problem, Walk, has_manifest_name};

use crate::{
    gap::{Gap, GapKind},
    grants::is_prose,
    reader::Strictness,
    render::{
        Recipe,
        chart::{CHART_FILE, Chart, Release, Values},
        kustomization::{FILE_NAMES, Plan, Unplanned, file_in},
        places::{Tree, document, text},
    },
};

/// Something that is applied as a whole.
pub(crate) struct Entry {
    /// The file that stands for it, past any links.
    pub key: PathBuf,
    /// That file as the user would write it.
    pub path: PathBuf,
    pub form: Form,
}

pub(crate) enum Form {
    Manifests(Strictness),
    /// A file in some other language.
    Text,
    Rendered(Recipe),
    /// Something that installs charts, and is not rendered.
    Unrendered(Installer),
    /// A chart or a kustomization that cannot even be planned.
    Broken(Unplanned),
}

#[derive(Clone, Copy)]
pub(crate) enum Installer {
    Fleet,
    Helmfile,
    PackagedChart,
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Whether a file stands for its whole folder.
pub fn heads_a_folder(path: &Path) -> bool {
    name_of(path) == CHART_FILE || FILE_NAMES.contains(&name_of(path))
}

pub(crate) fn folder_headed_by(file: &Path) -> Option<&Path> {
    heads_a_folder(file).then(|| folder_of(file))
}

/// With the folder resolved, and the file's own name kept: a chart may link to a shared file.
fn key_of(path: &Path) -> PathBuf {
    let folder = folder_of(path).join(".").canonicalize();
    let whole = || path.canonicalize().unwrap_or(path.into());
    folder
        .ok()
        .filter(|_| heads_a_folder(path))
        .map_or_else(whole, |folder| folder.join(name_of(path)))
}

impl Entry {
    pub(crate) fn kustomization(tree: &Tree, file: &Path) -> Self {
        let key = key_of(file);
        let plan = Plan::of_folder(tree, folder_of(&key));
        Self {
            form: plan.map_or_else(Form::Broken, |plan| Form::Rendered(Recipe::Kustomize(plan))),
            path: file.into(),
            key,
        }
    }

    /// `path` is the chart's own file, or one of further values beside it.
    fn chart(tree: &Tree, path: &Path, namespace: Option<&str>) -> Option<Self> {
        let (key, head) = (key_of(path), key_of(&path.with_file_name(CHART_FILE)));
        let form = match document(tree.texts.open(&path.with_file_name(CHART_FILE))) {
            Ok(chart) if chart["type"] == "library" => return None,
            Ok(chart) => Form::Rendered(Recipe::Helm(Release {
                chart: Chart::Local(folder_of(&head).into()),
                name: release_name(text(&chart["name"]).unwrap_or_default()),
                namespace: namespace.map(Into::into),
                values: Vec::from_iter((key != head).then(|| Values::File(key.clone()))),
                parameters: Vec::new(),
            })),
            Err(problem) => Form::Broken(problem.into()),
        };
        Some(Self { key, path: path.into(), form })
    }

    pub(crate) fn plan(&self) -> Option<&Plan> {
        match &self.form {
            Form::Rendered(Recipe::Kustomize(plan)) => Some(plan),
            _ => None,
        }
    }
}

fn release_name(chart: &str) -> String {
    let name = chart.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    Some(name[..name.len().min(53)].trim_matches('-'))
        .filter(|it| !it.is_empty())
        .unwrap_or("release-name")
        .into()
}

/// The entries of a folder in the order of their names, and what could not be walked.
pub(crate) fn entries(
    tree: &Tree,
    folder: &Path,
    excludes: &[String],
    namespace: Option<&str>,
) -> (Vec<Entry>, Vec<Gap>) {
    let Walk { mut files, mut links_out, problems } = tree.texts.bounds().walk(folder, excludes);
    let folders_with = |is_head: fn(&str) -> bool| {
        BTreeSet::from_iter(
            files.iter().filter(|it| is_head(name_of(it))).map(|it| folder_of(it).to_owned()),
        )
    };
    let (charts, bases) =
        (folders_with(|name| name == CHART_FILE), folders_with(|name| FILE_NAMES.contains(&name)));
    files.retain(|file| !is_part_of_a_chart(file, &charts));
    links_out.retain(|link| !is_part_of_a_chart(link, &charts) && !is_prose(link));
    let mut gaps = Vec::from_iter(problems.into_iter().map(Gap::unreadable));
    gaps.extend(links_out.iter().map(|link| link_out(link)));
    let heads = files.iter().filter(|file| file_in(folder_of(file)).as_ref() == Some(file));
    let mut entries = outermost(Vec::from_iter(heads.map(|file| Entry::kustomization(tree, file))));
    let plans = || entries.iter().filter_map(Entry::plan);
    let mut used = BTreeSet::from_iter(plans().flat_map(Plan::files).cloned());
    used.extend(plans().flat_map(Plan::local_charts).map(|chart| chart.join(CHART_FILE)));
    for file in files.iter().filter(|file| !FILE_NAMES.contains(&name_of(file))) {
        let (key, name) = (key_of(file), name_of(file));
        let is_beside_others =
            file.ancestors().any(|it| charts.contains(it)) || bases.contains(folder_of(file));
        let is_values = name.contains("values") && name.contains(".y") && has_manifest_name(file);
        let form = match has_manifest_name(file) {
            _ if used.contains(&key) => continue,
            _ if charts.contains(folder_of(file)) && (name == CHART_FILE || is_values) => {
                entries.extend(Entry::chart(tree, file, namespace));
                continue;
            }
            _ if name.contains(".y")
                && (name.starts_with("helmfile") || name_of(folder_of(file)) == "helmfile.d") =>
            {
                Form::Unrendered(Installer::Helmfile)
            }
            true if file.file_stem().is_some_and(|stem| stem == "fleet") => {
                Form::Unrendered(Installer::Fleet)
            }
            false if is_a_package(name) => Form::Unrendered(Installer::PackagedChart),
            true if is_beside_others => Form::Manifests(Strictness::Lenient),
            true => Form::Manifests(Strictness::Whole),
            false => Form::Text,
        };
        entries.push(Entry { key, path: file.clone(), form });
    }
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    (entries, gaps)
}

fn link_out(link: &Path) -> Gap {
    let cause = "is a link that leads out of the repository, and was not followed";
    Gap::in_file(GapKind::LinkOut, Problem::new(link.display().to_string(), None, cause))
}

/// `NAME-VERSION.tgz`.
fn is_a_package(name: &str) -> bool {
    let mut parts = name.strip_suffix(".tgz").unwrap_or_default().split('-').skip(1);
    parts.any(|it| {
        it.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()) && it.contains('.')
    })
}

/// Whether it is a folder such as `clusters/prod`, which is deployed even if it is another's base too.
pub(crate) fn is_an_alternative(folder: &Path) -> bool {
    const FOLDERS_OF_ALTERNATIVES: [&str; 4] = ["clusters", "environments", "envs", "overlays"];
    const SHARED_FOLDERS: [&str; 4] = ["all", "base", "common", "shared"];
    FOLDERS_OF_ALTERNATIVES.contains(&name_of(folder_of(folder)))
        && !SHARED_FOLDERS.contains(&name_of(folder).trim_start_matches('_'))
}

/// Whether Helm reads the file whenever it renders some chart.
fn is_part_of_a_chart(file: &Path, charts: &BTreeSet<PathBuf>) -> bool {
    file.ancestors().any(|part| {
        matches!(
            name_of(part),
            "templates"
                | "charts"
                | "crds"
                | "values.yaml"
                | "values.schema.json"
                | "Chart.lock"
                | "requirements.yaml"
        ) && charts.contains(folder_of(part))
    })
}

/// The kustomizations that are no other's base. Of some that use each other in a circle, one is kept.
fn outermost(all: Vec<Entry>) -> Vec<Entry> {
    let bases_of = |entry: &Entry| {
        let files =
            entry.plan().into_iter().flat_map(|plan| plan.kustomizations.iter().skip(1).flatten());
        Vec::from_iter(files.cloned())
    };
    let resolved = |entry: &Entry| entry.key.canonicalize().unwrap_or(entry.key.clone());
    let bases = BTreeSet::from_iter(all.iter().flat_map(bases_of));
    let (mut kept, rest): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|it| !bases.contains(&resolved(it)) || is_an_alternative(folder_of(&it.key)));
    let mut reached = BTreeSet::from_iter(kept.iter().flat_map(bases_of));
    for entry in rest {
        if !reached.contains(&resolved(&entry)) {
            reached.extend(bases_of(&entry));
            kept.push(entry);
        }
    }
    kept
}
