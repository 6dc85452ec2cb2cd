//! What Flux's and Argo CD's objects ask to have applied.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::render::{
    chart::{CHART_FILE, Chart, Release, Values, capabilities},
    places::{Tree, items, text},
};

pub(crate) enum Target {
    Folder { path: PathBuf, is_recursive: bool },
    Release(Release),
}

pub(crate) struct Deployment {
    pub target: Target,
    pub namespace: Option<String>,
    /// The fields of a kustomization that is laid over it. Its paths start from the folder.
    pub overlay: Map<String, Value>,
    pub variables: Vec<(String, String)>,
    /// What it asks for that could not be had.
    pub omissions: Vec<String>,
}

/// Finds an object of some kind by its name.
pub(crate) type Lookup<'a> = &'a mut dyn FnMut(&str, &str) -> Option<Value>;

fn group_and_kind(object: &Value) -> (&str, &str) {
    let group = text(&object["apiVersion"]).and_then(|it| it.split('/').next());
    (group.unwrap_or_default(), text(&object["kind"]).unwrap_or_default())
}

pub(crate) fn is_chart_source(object: &Value) -> bool {
    matches!(
        group_and_kind(object),
        ("source.toolkit.fluxcd.io", "HelmRepository" | "OCIRepository" | "HelmChart")
    )
}

pub(crate) fn is_deployer(object: &Value) -> bool {
    matches!(
        group_and_kind(object),
        ("helm.toolkit.fluxcd.io", "HelmRelease")
            | ("kustomize.toolkit.fluxcd.io", "Kustomization")
            | ("argoproj.io", "Application" | "ApplicationSet")
            | ("helm.cattle.io", "HelmChart")
    )
}

/// The namespace that an object deploys to, if it names one.
pub(crate) fn destination(object: &Value) -> Option<&str> {
    let spec = &object["spec"];
    let namespace = match group_and_kind(object).1 {
        "HelmRelease" => text(&spec["targetNamespace"]).or(text(&object["metadata"]["namespace"])),
        "Application" => text(&spec["destination"]["namespace"]),
        "ApplicationSet" => text(&spec["template"]["spec"]["destination"]["namespace"]),
        _ => text(&spec["targetNamespace"]),
    };
    namespace.filter(|it| !it.contains('{'))
}

/// The folder that all the sources of an Application or an ApplicationSet lie in, if they are in this repository.
pub(crate) fn folder_of_sources(object: &Value, tree: &Tree) -> Option<PathBuf> {
    let specs = [&object["spec"], &object["spec"]["template"]["spec"]];
    let folders = specs.into_iter().flat_map(sources).map(|source| fixed_part(source, tree));
    let folders = folders.collect::<Option<Vec<_>>>()?;
    let mut around_the_first = folders.first()?.ancestors();
    around_the_first.find(|it| folders.iter().all(|folder| folder.starts_with(it))).map(Into::into)
}

/// The folder that a source's path leads to, as far as it has no placeholder.
fn fixed_part(source: &Value, tree: &Tree) -> Option<PathBuf> {
    let path = text(&source["path"]).filter(|_| source["chart"].is_null())?;
    let fixed = match path.split_once("{{") {
        Some((start, _)) => start.rsplit_once('/').map_or("", |(folder, _)| folder),
        None => path,
    };
    tree.resolve(tree.root(), fixed.trim_start_matches('/'))
}

/// Each error says why something is not rendered. A path that exists here is taken to mean this repository.
pub(crate) fn deployments(
    object: &Value,
    tree: &Tree,
    lookup: Lookup<'_>,
) -> Vec<Result<Deployment, String>> {
    let (spec, name) = (&object["spec"], text(&object["metadata"]["name"]).unwrap_or_default());
    match group_and_kind(object).1 {
        "HelmRelease" => vec![flux_release(object, tree, lookup)],
        "Kustomization" => vec![flux_kustomization(spec, tree, lookup)],
        "Application" => {
            sources(spec).map(|source| application(name, spec, source, tree)).collect()
        }
        "HelmChart" => vec![Ok(k3s_release(name, spec))],
        _ => application_set(name, &spec["template"]["spec"], tree),
    }
}

/// What it generates is not worked out. The folders that it chooses from are scanned in any case, but without
/// its settings.
fn application_set(name: &str, spec: &Value, tree: &Tree) -> Vec<Result<Deployment, String>> {
    let of_source = |source: &Value| {
        let has_settings = ["helm", "kustomize", "plugin"].iter().any(|it| !source[it].is_null());
        let is_local = fixed_part(source, tree).is_some();
        if has_settings && !source.to_string().contains("{{") {
            let mut spec = spec.clone();
            spec.get_mut("destination")
                .filter(|it| it["namespace"].to_string().contains("{{"))
                .map(Value::take);
            return Some(application(name, &spec, source, tree));
        }
        (has_settings || !is_local).then(|| Err("generated Applications are not worked out".into()))
    };
    sources(spec).filter_map(of_source).collect()
}

impl Deployment {
    fn of(target: Target, namespace: Option<&str>) -> Self {
        Self {
            target,
            namespace: namespace.map(Into::into),
            overlay: Map::new(),
            variables: Vec::new(),
            omissions: Vec::new(),
        }
    }

    /// Adds the fields that are named as in a kustomization, and may change RBAC or a holder.
    fn overlaid_with(mut self, fields: &Value) -> Self {
        for key in ["namespace", "namePrefix", "nameSuffix"] {
            self.overlay.extend(text(&fields[key]).map(|value| (key.into(), value.into())));
        }
        for key in ["patches", "patchesStrategicMerge", "patchesJson6902", "components", "images"] {
            for entry in items(&fields[key]) {
                let entry = match key {
                    // Argo CD writes an image as text, and it only sets a tag or a mirror.
                    "images" if entry.is_string() => continue,
                    "patchesStrategicMerge" if entry.is_object() => format!("{entry:#}").into(),
                    "patchesJson6902" if entry["patch"].is_array() => {
                        json!({"target": entry["target"], "patch": entry["patch"].to_string()})
                    }
                    _ => entry.clone(),
                };
                self.overlay
                    .entry(key)
                    .or_insert(json!([]))
                    .as_array_mut()
                    .into_iter()
                    .for_each(|all| all.push(entry.clone()));
            }
        }
        self
    }
}

fn folder(tree: &Tree, path: &Value) -> Result<PathBuf, String> {
    let path = text(path).unwrap_or(".");
    let found = tree.resolve(tree.root(), path.trim_start_matches('/'));
    found.filter(|it| it.is_dir()).ok_or_else(|| "the path is not in this repository".into())
}

fn remote(url: &Value, name: &Value, version: &Value) -> Chart {
    let field = |value: &Value| {
        text(value).map_or_else(
            || value.as_number().map(ToString::to_string).unwrap_or_default(),
            Into::into,
        )
    };
    Chart::Remote { url: field(url), name: field(name), version: field(version) }
}

fn inline(values: &Value) -> Option<Values> {
    match values {
        Value::String(text) => Some(Values::Text(text.clone())),
        _ => values.is_object().then(|| Values::Text(values.to_string())),
    }
}

fn flux_kustomization(spec: &Value, tree: &Tree, lookup: Lookup<'_>) -> Result<Deployment, String> {
    let deployment = Deployment::of(
        Target::Folder { path: folder(tree, &spec["path"])?, is_recursive: true },
        None,
    );
    let mut deployment = deployment
        .overlaid_with(spec)
        .overlaid_with(&json!({"namespace": spec["targetNamespace"]}));
    let referred =
        items(&spec["postBuild"]["substituteFrom"]).iter().filter(|it| it["kind"] == "ConfigMap");
    let mut maps = Vec::from_iter(
        referred.filter_map(|it| Some(lookup("ConfigMap", text(&it["name"])?)?["data"].take())),
    );
    maps.push(spec["postBuild"]["substitute"].clone());
    // Any variable at all turns substitution on, and with it the defaults.
    maps.extend(spec["postBuild"].is_object().then(|| json!({"": ""})));
    let variables = maps.iter().filter_map(Value::as_object).flatten();
    deployment.variables = variables
        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())))
        .collect();
    Ok(deployment)
}

fn flux_release(object: &Value, tree: &Tree, lookup: Lookup<'_>) -> Result<Deployment, String> {
    let (spec, metadata) = (&object["spec"], &object["metadata"]);
    let mut referred =
        |reference: &Value| lookup(text(&reference["kind"])?, text(&reference["name"])?);
    let chart_spec = match text(&spec["chartRef"]["kind"]) {
        Some(_) => referred(&spec["chartRef"]).unwrap_or_default()["spec"].take(),
        None => spec["chart"]["spec"].clone(),
    };
    let (mut omissions, mut values) = (Vec::new(), Vec::new());
    let files = items(&chart_spec["valuesFiles"]).iter().filter_map(text);
    let chart = match text(&chart_spec["sourceRef"]["kind"]) {
        None => {
            let version = [&chart_spec["ref"]["tag"], &chart_spec["ref"]["semver"]]
                .into_iter()
                .find(|it| !it.is_null());
            remote(&chart_spec["url"], &Value::Null, version.unwrap_or(&Value::Null))
        }
        Some("HelmRepository") => {
            values.extend(files.map(|name| Values::InChart(name.into())));
            let repository = referred(&chart_spec["sourceRef"]).unwrap_or_default();
            remote(&repository["spec"]["url"], &chart_spec["chart"], &chart_spec["version"])
        }
        Some(_) => {
            values.extend(
                files.filter_map(|name| file_of_values(tree, tree.root(), name, &mut omissions)),
            );
            Chart::Local(folder(tree, &chart_spec["chart"])?)
        }
    };
    for reference in items(&spec["valuesFrom"]) {
        let (holder, key) = (
            referred(reference).unwrap_or_default(),
            text(&reference["valuesKey"]).unwrap_or("values.yaml"),
        );
        let plain = if holder["kind"] == "Secret" {
            &holder["stringData"][key]
        } else {
            &holder["data"][key]
        };
        match inline(plain)
            .filter(|_| reference["targetPath"].is_null() && holder["sops"].is_null())
        {
            Some(Values::Text(text)) if holder["kind"] == "Secret" => {
                values.push(Values::Secret(text))
            }
            Some(text) => values.push(text),
            None => omissions.push(format!(
                "its values from {} were not read",
                text(&reference["name"]).unwrap_or_default()
            )),
        }
    }
    values.extend(inline(&spec["values"]));
    let own_name = text(&metadata["name"]).unwrap_or_default();
    let default_name =
        text(&spec["targetNamespace"]).map_or(own_name.into(), |it| format!("{it}-{own_name}"));
    let namespace = text(&spec["targetNamespace"]).or(text(&metadata["namespace"]));
    let name = text(&spec["releaseName"]).map_or(default_name, Into::into);
    let release = Release {
        chart,
        name,
        namespace: namespace.map(Into::into),
        values,
        parameters: Vec::new(),
    };
    let deployment =
        Deployment { omissions, ..Deployment::of(Target::Release(release), namespace) };
    Ok(items(&spec["postRenderers"])
        .iter()
        .fold(deployment, |it, renderer| it.overlaid_with(&renderer["kustomize"])))
}

fn file_of_values(
    tree: &Tree,
    folder: &std::path::Path,
    name: &str,
    omissions: &mut Vec<String>,
) -> Option<Values> {
    let file = tree.resolve(folder, name).filter(|it| it.is_file());
    omissions
        .extend(file.is_none().then(|| format!("its values in {name} are not in the repository")));
    file.map(Values::File)
}

/// A source with only a `ref` lends its files to the others.
fn sources(spec: &Value) -> impl Iterator<Item = &Value> {
    let all = items(&spec["sources"]).iter().chain([&spec["source"]]);
    all.filter(|source| !source["path"].is_null() || !source["chart"].is_null())
}

fn application(
    name: &str,
    spec: &Value,
    source: &Value,
    tree: &Tree,
) -> Result<Deployment, String> {
    let (namespace, helm) = (text(&spec["destination"]["namespace"]), &source["helm"]);
    let chart = match text(&source["repoURL"]).filter(|_| !source["chart"].is_null()) {
        // Argo CD leaves the scheme off a registry.
        Some(url) if !url.contains("://") => {
            remote(&format!("oci://{url}").into(), &source["chart"], &source["targetRevision"])
        }
        Some(_) => remote(&source["repoURL"], &source["chart"], &source["targetRevision"]),
        None => match folder(tree, &source["path"])? {
            _ if source["plugin"].is_object() => return Err("plugins are not run".into()),
            folder if folder.join(CHART_FILE).is_file() => Chart::Local(folder),
            folder => {
                return Ok(Deployment::of(
                    Target::Folder {
                        path: folder,
                        is_recursive: source["directory"]["recurse"] == true,
                    },
                    namespace,
                )
                .overlaid_with(&source["kustomize"]));
            }
        },
    };
    let mut omissions = Vec::new();
    let files = items(&helm["valueFiles"]).iter().filter_map(text).filter_map(|file| {
        let from_the_root =
            file.strip_prefix('/').or_else(|| Some(file.strip_prefix('$')?.split_once('/')?.1));
        match (from_the_root, &chart) {
            (Some(file), _) => file_of_values(tree, tree.root(), file, &mut omissions),
            (None, Chart::Local(folder)) => file_of_values(tree, folder, file, &mut omissions),
            (None, Chart::Remote { .. }) => Some(Values::InChart(file.into())),
        }
    });
    let values =
        Vec::from_iter(files.chain(inline(&helm["valuesObject"]).or(inline(&helm["values"]))));
    omissions.retain(|_| helm["ignoreMissingValueFiles"] != true);
    let parameter = |it: &Value| {
        let flag = if it["forceString"] == true { "--set-string" } else { "--set" };
        Some(format!("{flag}={}={}", text(&it["name"])?, it["value"].as_str()?.replace(',', "\\,")))
    };
    let release = Release {
        chart,
        name: text(&helm["releaseName"]).unwrap_or(name).into(),
        namespace: namespace.map(Into::into),
        values,
        parameters: items(&helm["parameters"])
            .iter()
            .filter_map(parameter)
            .chain(capabilities(helm))
            .collect(),
    };
    Ok(Deployment { omissions, ..Deployment::of(Target::Release(release), namespace) })
}

fn k3s_release(name: &str, spec: &Value) -> Deployment {
    let chart = match spec["repo"].is_null() {
        true => remote(&spec["chart"], &Value::Null, &spec["version"]),
        false => remote(&spec["repo"], &spec["chart"], &spec["version"]),
    };
    let settings = spec["set"].as_object().into_iter().flatten();
    let namespace = text(&spec["targetNamespace"]);
    let release = Release {
        chart,
        name: name.into(),
        namespace: namespace.map(Into::into),
        values: Vec::from_iter(inline(&spec["valuesContent"])),
        parameters: settings
            .map(|(key, value)| {
                format!("--set={key}={}", text(value).map_or(value.to_string(), Into::into))
            })
            .collect(),
    };
    Deployment::of(Target::Release(release), namespace)
}
