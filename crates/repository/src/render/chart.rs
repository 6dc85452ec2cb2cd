//! Renders a Helm chart from a copy that refers to nothing outside itself.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use kubelet_access_manifests::{Bounds, Source, belongs_to_a_tool};
use serde_json::Value;

use super::{
    omission::Omission,
    places::{Tree, document, items, text, write},
    process::{Failure, MOST_MIB, Runner},
    secrets::Given,
};

pub(crate) const CHART_FILE: &str = "Chart.yaml";
const REQUIREMENTS_FILE: &str = "requirements.yaml";
const DEEPEST: usize = 16;
/// So that very many small files count toward the limit on size too.
const COST_OF_A_FILE: u64 = 4 << 10;

/// A chart, and how it is installed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release {
    pub chart: Chart,
    pub name: String,
    pub namespace: Option<String>,
    /// Later ones win.
    pub values: Vec<Values>,
    /// Each with its flag, as in `--set=a=b`.
    pub parameters: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Chart {
    Local(PathBuf),
    /// `name` is empty where the URL is the chart's own.
    Remote {
        url: String,
        name: String,
        version: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Values {
    File(PathBuf),
    /// A file of a chart that has yet to be pulled.
    InChart(String),
    Text(String),
    /// The same, from a Secret.
    Secret(String),
}

/// What a copy of a chart was made from.
#[derive(Default)]
pub(super) struct Copied {
    /// Each file by its name in Helm's comments, such as `agent/templates/role.yaml`.
    pub files: Vec<(String, PathBuf)>,
    pub omissions: Vec<Omission>,
    pub given: Given,
}

struct Copier<'a> {
    tree: &'a Tree,
    /// There if dependencies may be pulled.
    runner: Option<&'a Runner<'a>>,
    copied: &'a mut Copied,
    bytes: u64,
}

impl Release {
    pub(crate) fn files_of_values(&self) -> impl Iterator<Item = &PathBuf> {
        self.values.iter().filter_map(|values| match values {
            Values::File(path) => Some(path),
            _ => None,
        })
    }

    /// `slot` names a folder of its own within the runner's.
    pub(super) fn render(
        &self,
        tree: &Tree,
        runner: &Runner<'_>,
        slot: &str,
        may_pull: bool,
        copied: &mut Copied,
    ) -> Result<Vec<u8>, Omission> {
        let work = runner.folder.join(slot);
        let chart = match &self.chart {
            Chart::Local(folder) => {
                let mut copier =
                    Copier { tree, runner: may_pull.then_some(runner), copied, bytes: 0 };
                copier.chart(folder, &work.join("chart"), "", 0)?;
                work.join("chart")
            }
            Chart::Remote { .. } if !may_pull => return Err(Omission::not_pulled()),
            Chart::Remote { url, name, version } => {
                pull(runner, url, name, version, &work.join("pulled"))?
            }
        };
        let mut helm = runner.isolated("helm");
        // A schema may refer to a URL, which Helm would fetch.
        helm.args(["template", "--include-crds", "--skip-schema-validation"]);
        helm.arg(format!("--namespace={}", self.namespace.as_deref().unwrap_or("default")));
        for (position, values) in self.values.iter().enumerate() {
            let path = work.join(format!("values-{position}.yaml"));
            let bytes = match values {
                Values::Text(text) | Values::Secret(text) => Some(text.clone().into_bytes()),
                Values::File(file) => tree.texts.read(file).ok(),
                Values::InChart(name) => Bounds::of_folder(&chart).read(&chart.join(name)).ok(),
            };
            let bytes = bytes.ok_or("one of its files of values is missing")?;
            // Helm reads a comma in this flag as the end of a name, so it only gets copies.
            write(&path, &bytes)?;
            helm.arg("--values").arg(path);
            match values {
                Values::Secret(_) => copied.given.secrets.push(bytes),
                _ => copied.given.manifests.push(bytes),
            }
        }
        runner
            .run(helm.args(&self.parameters).arg("--").arg(&self.name).arg(chart))
            .map_err(explain)
    }
}

/// Helm's flags for what kustomize and Argo CD let one say of the cluster.
pub(crate) fn capabilities(settings: &Value) -> impl Iterator<Item = String> {
    let versions = items(&settings["apiVersions"])
        .iter()
        .filter_map(text)
        .map(|it| format!("--api-versions={it}"));
    versions.chain(text(&settings["kubeVersion"]).map(|it| format!("--kube-version={it}")))
}

fn explain(failure: Failure) -> Omission {
    match failure {
        Failure::NotInstalled => Omission::failure("helm is not installed"),
        Failure::Failed(message) => Omission::failure(message),
    }
}

/// With the user's own settings, which may hold the credentials for it. Returns the chart's folder.
fn pull(
    runner: &Runner<'_>,
    url: &str,
    name: &str,
    version: &str,
    to: &Path,
) -> Result<PathBuf, Omission> {
    let mut helm = Command::new("helm");
    helm.args(["pull", "--untar", "--untardir"]).arg(to).arg(format!("--version={version}"));
    match url.split_once("://") {
        Some(("http" | "https", _)) => helm.arg(format!("--repo={url}")).args(["--", name]),
        Some(("oci", _)) => {
            helm.args(["--", format!("{}/{name}", url.trim_end_matches('/')).trim_end_matches('/')])
        }
        // Any other scheme would be for a plugin to fetch.
        _ => return Err("its chart comes from neither a chart repository nor a registry".into()),
    };
    runner.run(&mut helm).map_err(explain)?;
    let mut folders = fs::read_dir(to).into_iter().flatten().flatten().map(|entry| entry.path());
    folders.find(|folder| folder.join(CHART_FILE).is_file()).ok_or("helm pulled no chart".into())
}

impl Copier<'_> {
    /// A dependency that is not vendored is added, or else left out as a gap.
    fn chart(
        &mut self,
        from: &Path,
        to: &Path,
        parent: &str,
        depth: usize,
    ) -> Result<(), Omission> {
        let mut metadata = document(self.tree.open(&from.join(CHART_FILE)))?;
        let prefix = format!("{parent}{}/", text(&metadata["name"]).unwrap_or_default());
        self.folder(from, to, &prefix, depth)?;
        // Charts of the first version of the format list them apart.
        let requirements = self.tree.resolve(from, REQUIREMENTS_FILE).filter(|it| it.is_file());
        let list_file = requirements.as_ref().map_or(CHART_FILE, |_| REQUIREMENTS_FILE);
        metadata = requirements.map_or(Ok(metadata), |file| document(self.tree.open(&file)))?;
        let mut kept = Vec::new();
        for (position, dependency) in items(&metadata["dependencies"]).iter().enumerate() {
            let [name, url, version] = ["name", "repository", "version"]
                .map(|it| text(&dependency[it]).unwrap_or_default());
            let mut present = fs::read_dir(to.join("charts")).into_iter().flatten().flatten();
            let place = to.join(format!("charts/dependency-{position}"));
            let added = match url.strip_prefix("file://").map(|it| self.tree.resolve(from, it)) {
                _ if present.any(|entry| is_chart_named(&entry.path(), name)) => Ok(()),
                Some(Some(local)) => {
                    Ok(self.chart(&local, &place, &format!("{prefix}charts/"), depth + 1)?)
                }
                None if url.contains("://") => self.pull(url, name, version, &place),
                _ => Err(format!("its dependency {name} is not in the repository").into()),
            };
            match added {
                Ok(()) => kept.push(dependency.clone()),
                Err(omission) => self.copied.omissions.push(omission),
            }
        }
        if kept.len() < items(&metadata["dependencies"]).len() {
            metadata["dependencies"] = Value::Array(kept);
            write(&to.join(list_file), metadata.to_string())?;
        }
        Ok(())
    }

    fn pull(&self, url: &str, name: &str, version: &str, to: &Path) -> Result<(), Omission> {
        let part = format!("its dependency {name}");
        let runner = self.runner.ok_or_else(|| Omission::not_pulled().of_a_part(&part))?;
        let folder = tempfile::tempdir_in(runner.folder).map_err(|error| error.to_string())?;
        let pulled = pull(runner, url, name, version, folder.path());
        let pulled = pulled.map_err(|omission| omission.of_a_part(&part))?;
        let moved =
            to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(pulled, to));
        Ok(moved.map_err(|error| error.to_string())?)
    }

    fn folder(
        &mut self,
        from: &Path,
        to: &Path,
        prefix: &str,
        depth: usize,
    ) -> Result<(), Omission> {
        if depth > DEEPEST {
            return Err(format!("its folders and dependencies are more than {DEEPEST} deep").into());
        }
        let entries =
            fs::read_dir(from).map_err(|error| format!("{}: {error}", self.tree.label(from)))?;
        let mut names = Vec::from_iter(entries.flatten().map(|entry| entry.file_name()));
        names.retain(|name| !belongs_to_a_tool(name.as_ref()));
        names.sort();
        for name in names {
            let (shown, copy) = (format!("{prefix}{}", name.display()), to.join(&name));
            let Some(path) = self.tree.resolve(from, &name) else {
                self.copied
                    .omissions
                    .push(format!("{shown} leads to no file in the repository").into());
                continue;
            };
            self.bytes += COST_OF_A_FILE + path.metadata().map_or(0, |it| it.len());
            if self.bytes > MOST_MIB << 20 {
                return Err(format!("it is larger than {MOST_MIB} MiB").into());
            }
            if prefix.ends_with("/charts/") && path.join(CHART_FILE).is_file() {
                self.chart(&path, &copy, prefix, depth + 1)?;
            } else if path.is_file() {
                write(
                    &copy,
                    self.tree.texts.read(&path).map_err(|error| format!("{shown}: {error}"))?,
                )?;
                self.copied.files.push((shown, path));
            } else {
                self.folder(&path, &copy, &format!("{shown}/"), depth + 1)?;
            }
        }
        Ok(())
    }
}

/// A folder, or an archive named `NAME-VERSION.tgz`.
fn is_chart_named(path: &Path, name: &str) -> bool {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let version = file
        .strip_prefix(name)
        .and_then(|rest| rest.strip_prefix('-'))
        .filter(|it| it.ends_with(".tgz"));
    version.is_some_and(|it| it.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()))
        || path.is_dir()
            && document(Source::open(&path.join(CHART_FILE)))
                .is_ok_and(|chart| chart["name"] == name)
}
