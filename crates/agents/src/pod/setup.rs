//! How a container is started: its command, its environment and its mounts.

use std::fmt;

use super::{
    data::Data,
    spec::{ContainerSpec, Item, MountSpec, Reference, SourceSpec, VariableSpec, VolumeSpec},
};
use crate::text::{holes::NAME, url::clean};

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Setup {
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub working_dir: String,
    pub variables: Vec<(String, Variable)>,
    /// Each source of `envFrom`, with its prefix.
    pub environments: Vec<(Source, String)>,
    pub mounts: Vec<Mount>,
}

/// An object that holds configuration.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    ConfigMap(String),
    Secret(String),
    /// The custom resource that the pod is made from.
    Resource(Data),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Variable {
    Text(String),
    Entry(Source, String),
    /// It comes from a label, an annotation or something else that is not kept.
    Unknown,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mount {
    pub path: String,
    /// The part of the volume that is mounted, or `/`.
    pub sub_path: String,
    pub volume: Volume,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Volume {
    /// With no items, each key of the source is a file.
    Objects(Vec<(Source, Vec<Item>)>),
    /// It starts empty, and the pod's own containers fill it.
    Scratch,
    Other,
}

/// Windows containers write their paths in other ways, and mean the same.
pub(crate) fn absolute(path: &str, folder: &str) -> String {
    let path = path.replace('\\', "/");
    let path = path.trim_start_matches("%CONTAINER_SANDBOX_MOUNT_POINT%");
    let path = path.strip_prefix("C:").or(path.strip_prefix("c:")).unwrap_or(path);
    clean(&if path.starts_with('/') { path.into() } else { format!("{folder}/{path}") })
}

impl Setup {
    /// The objects that it takes variables or files from.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> + Clone {
        let of_variables = self.variables.iter().filter_map(|(_, variable)| match variable {
            Variable::Entry(source, _) => Some(source),
            _ => None,
        });
        let of_mounts = self.mounts.iter().flat_map(|mount| match &mount.volume {
            Volume::Objects(objects) => &objects[..],
            _ => &[],
        });
        let of_environments = self.environments.iter().map(|(source, _)| source);
        of_variables.chain(of_environments).chain(of_mounts.map(|(source, _)| source))
    }

    pub(crate) fn of(container: &ContainerSpec, volumes: &[VolumeSpec]) -> Self {
        let environments = container.env_from.iter();
        let environments = environments.filter_map(|it| Some((source(it)?.0, it.prefix.clone())));
        Self {
            command: container.command.clone(),
            args: container.args.clone(),
            working_dir: container.working_dir.clone(),
            variables: container.env.iter().map(|it| (it.name.clone(), variable(it))).collect(),
            environments: environments.collect(),
            mounts: container.volume_mounts.iter().map(|it| mount(it, volumes)).collect(),
        }
    }
}

pub(super) fn source(spec: &SourceSpec) -> Option<(Source, &Reference)> {
    either(spec.config_map.as_ref(), spec.secret.as_ref())
}

fn either<'a>(
    config_map: Option<&'a Reference>,
    secret: Option<&'a Reference>,
) -> Option<(Source, &'a Reference)> {
    let secret = secret.map(|it| (Source::Secret(it.name.clone() + &it.secret_name), it));
    secret.or(config_map.map(|it| (Source::ConfigMap(it.name.clone()), it)))
}

pub(super) fn sources(volume: &VolumeSpec) -> impl Iterator<Item = (Source, &Reference)> {
    let own = either(volume.config_map.as_ref(), volume.secret.as_ref());
    let all = own.into_iter().chain(volume.projections().iter().filter_map(source));
    // Kubernetes puts the cluster's CA in every pod.
    all.filter(|(_, reference)| reference.name != "kube-root-ca.crt")
}

fn variable(spec: &VariableSpec) -> Variable {
    let Some(from) = &spec.value_from else { return Variable::Text(spec.value.clone()) };
    match (source(from), &from.field_ref) {
        (Some((source, reference)), _) => Variable::Entry(source, reference.key.clone()),
        (_, Some(field)) if !field.field_path.contains('[') => Variable::Text(NAME.into()),
        _ => Variable::Unknown,
    }
}

fn mount(spec: &MountSpec, volumes: &[VolumeSpec]) -> Mount {
    let volume = volumes.iter().find(|it| it.name == spec.name && spec.sub_path_expr.is_empty());
    let volume = volume.map_or(Volume::Other, |volume| {
        let objects =
            Vec::from_iter(sources(volume).map(|(source, it)| (source, it.items.clone())));
        match volume.empty_dir {
            _ if !objects.is_empty() => Volume::Objects(objects),
            Some(_) => Volume::Scratch,
            None => Volume::Other,
        }
    });
    Mount { path: absolute(&spec.mount_path, ""), sub_path: absolute(&spec.sub_path, ""), volume }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ConfigMap(name) => write!(f, "ConfigMap {name}"),
            Self::Secret(name) => write!(f, "Secret {name}"),
            Self::Resource(_) => write!(f, "its resource"),
        }
    }
}

/// It shows no value, since any may be secret.
impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup").finish_non_exhaustive()
    }
}
