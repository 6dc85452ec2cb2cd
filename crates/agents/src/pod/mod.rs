//! A pod, reduced to what shows which programs it runs and where their configuration is.

pub(crate) mod data;
pub(crate) mod mentions;
pub(crate) mod setup;
pub(crate) mod spec;

use std::collections::BTreeSet;

use self::{
    mentions::Mentions,
    setup::{Setup, Source},
    spec::{ContainerSpec, VolumeSpec},
};
use crate::catalogue::program_for;

/// What a pod runs. The pods of one controller are equal, so that they can share one of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pod {
    pub(crate) containers: Vec<Container>,
    config_maps: Vec<String>,
    secrets: Box<[String]>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Container {
    pub image: String,
    /// Whether it ends before the others start.
    pub is_init: bool,
    pub mentions: Mentions,
    /// Whether the command of a probe or a hook is among what mentions a kubelet.
    pub handler_mentions: bool,
    /// Only kept for a program in the catalogue: nothing else could be made of it.
    pub setup: Option<Box<Setup>>,
}

impl Pod {
    /// Reduces the parts of a pod's spec.
    pub fn new(
        containers: &[ContainerSpec],
        init_containers: &[ContainerSpec],
        volumes: &[VolumeSpec],
    ) -> Self {
        let all = || containers.iter().chain(init_containers);
        let variables = all().flat_map(|it| &it.env).filter_map(|it| it.value_from.as_ref());
        let environments = variables.chain(all().flat_map(|it| &it.env_from));
        let sources =
            (environments.filter_map(setup::source)).chain(volumes.iter().flat_map(setup::sources));
        let (mut config_maps, mut secrets) = (BTreeSet::new(), BTreeSet::new());
        for (source, _) in sources {
            match source {
                Source::ConfigMap(name) => _ = config_maps.insert(name),
                Source::Secret(name) => _ = secrets.insert(name),
                Source::Resource(_) => {}
            }
        }
        let reduce = |(position, spec): (usize, &ContainerSpec)| {
            let words = spec.command.iter().chain(&spec.args);
            let texts = words.chain(spec.env.iter().map(|variable| &variable.value));
            let in_handlers = Mentions::in_texts(spec.handler_words());
            Container {
                image: spec.image.clone(),
                is_init: position >= containers.len() && spec.restart_policy.is_none(),
                mentions: Mentions::in_texts(texts.map(String::as_str)).union(in_handlers),
                handler_mentions: in_handlers != Mentions::default(),
                setup: program_for(&spec.image).map(|_| Setup::of(spec, volumes).into()),
            }
        };
        let containers = all().enumerate().map(reduce).collect();
        Self {
            containers,
            config_maps: config_maps.into_iter().collect(),
            secrets: secrets.into_iter().collect(),
        }
    }

    /// The images that run for as long as the pod does.
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.containers.iter().filter(|it| !it.is_init).map(|it| &*it.image)
    }

    /// The names of the ConfigMaps that it refers to.
    pub fn config_maps(&self) -> &[String] {
        &self.config_maps
    }

    /// The names of the Secrets that it refers to.
    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// Whether it runs a program from the catalogue that is more than a companion.
    pub fn runs_an_agent(&self) -> bool {
        let known = self.containers.iter().filter(|it| it.setup.is_some());
        known.filter_map(|it| program_for(&it.image)).any(|program| !program.is_companion)
    }
}
