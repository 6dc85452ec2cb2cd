//! The parts of a pod that say what it runs, and how it is doing.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, de::IgnoredAny};

use super::{
    agents::Signals,
    decode::{nullable, strings},
};

/// A pod's spec, or any of the specs that wrap one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    job_template: Option<Box<Template>>,
    template: Option<Box<Template>>,
    pub replicas: Option<serde_json::Value>,
    #[serde(deserialize_with = "nullable")]
    service_account_name: String,
    #[serde(deserialize_with = "nullable")]
    service_account: String,
    automount_service_account_token: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    containers: Vec<Container>,
    #[serde(deserialize_with = "nullable")]
    init_containers: Vec<Container>,
    #[serde(deserialize_with = "nullable")]
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Template {
    #[serde(deserialize_with = "nullable")]
    pub spec: Spec,
    #[serde(deserialize_with = "nullable")]
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    #[serde(deserialize_with = "nullable")]
    image: String,
    #[serde(deserialize_with = "strings")]
    command: Vec<String>,
    #[serde(deserialize_with = "strings")]
    args: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    env: Vec<Variable>,
    #[serde(deserialize_with = "nullable")]
    env_from: Vec<Source>,
    #[serde(deserialize_with = "nullable")]
    volume_mounts: Vec<Mount>,
    restart_policy: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Variable {
    name: String,
    #[serde(deserialize_with = "nullable")]
    value: String,
    value_from: Option<Source>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mount {
    name: String,
    mount_path: String,
}

/// Any of the shapes in which a ConfigMap or a Secret is referred to.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    #[serde(alias = "configMapRef", alias = "configMapKeyRef")]
    config_map: Option<Named>,
    #[serde(alias = "secretRef")]
    secret: Option<IgnoredAny>,
    service_account_token: Option<Token>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Token {
    expiration_seconds: Option<u64>,
    audience: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    config_map: Option<Named>,
    secret: Option<IgnoredAny>,
    projected: Option<Projection>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Projection {
    #[serde(deserialize_with = "nullable")]
    sources: Vec<Source>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

/// What a pod runs, as far as its spec shows.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Programs {
    pub images: Vec<String>,
    /// Those of the containers that end before the others start.
    pub init_images: Vec<String>,
    pub signals: Signals,
    pub config_maps: Vec<String>,
    pub has_secret_environment: bool,
    /// Whether an argument names a configuration file that a Secret holds.
    pub has_secret_configuration: bool,
}

/// Which tokens for the API server a pod gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tokens {
    /// `None` leaves it to the ServiceAccount.
    automounts: Option<bool>,
    projects_a_long_one: bool,
}

impl Tokens {
    /// The token that Kubernetes mounts by itself asks for 3607 seconds, and gets a year.
    pub(crate) fn outlast_an_hour(self, account_automounts: bool) -> bool {
        self.projects_a_long_one || self.automounts.unwrap_or(account_automounts)
    }
}

impl Spec {
    pub(crate) fn tokens(&self) -> Tokens {
        const TOKEN_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
        let has_its_own = |container: &Container| {
            container.volume_mounts.iter().any(|it| it.mount_path == TOKEN_FOLDER)
        };
        let all_have_their_own = !self.containers.is_empty()
            && self.containers.iter().chain(&self.init_containers).all(has_its_own);
        let tokens = self
            .volumes
            .iter()
            .flat_map(Volume::sources)
            .filter_map(|it| it.service_account_token.as_ref());
        let mut for_the_api = tokens.filter(|token| {
            token.audience.as_ref().is_none_or(|it| it.is_empty() || it.contains("kubernetes"))
        });
        Tokens {
            automounts: if all_have_their_own {
                Some(false)
            } else {
                self.automount_service_account_token
            },
            projects_a_long_one: for_the_api.any(|token| token.expiration_seconds > Some(3600)),
        }
    }

    pub(crate) fn of_pod(mut self) -> Self {
        while let Some(template) = self.job_template.take().or(self.template.take()) {
            self = template.spec;
        }
        self
    }

    pub(crate) fn account(&self) -> &str {
        let stated = [&self.service_account_name, &self.service_account];
        stated.into_iter().find(|name| !name.is_empty()).map_or("default", |name| name)
    }

    pub(crate) fn programs(&self) -> Programs {
        let containers = || self.containers.iter().chain(&self.init_containers);
        let (sidecars, init): (Vec<_>, Vec<_>) =
            self.init_containers.iter().partition(|container| container.restart_policy.is_some());
        let text: Vec<_> = containers().flat_map(Container::lines).collect();
        let sources = (containers().flat_map(Container::sources))
            .chain(self.volumes.iter().flat_map(Volume::sources));
        let config_maps: BTreeSet<_> = (sources.map(|source| &source.config_map))
            .chain(self.volumes.iter().map(|volume| &volume.config_map))
            .flatten()
            .map(|named| named.name.clone())
            // Kubernetes puts the cluster's CA in every pod.
            .filter(|name| name != "kube-root-ca.crt")
            .collect();
        Programs {
            images: self.containers.iter().chain(sidecars).map(|it| it.image.clone()).collect(),
            init_images: init.iter().map(|container| container.image.clone()).collect(),
            signals: Signals::in_text(&text.join("\n")),
            config_maps: config_maps.into_iter().collect(),
            has_secret_environment: containers()
                .flat_map(|it| &it.env_from)
                .any(|it| it.secret.is_some()),
            has_secret_configuration: containers()
                .any(|it| it.is_configured_by_secret(&self.volumes)),
        }
    }
}

impl Container {
    fn lines(&self) -> impl Iterator<Item = String> {
        let variables = self.env.iter().map(|Variable { name, value, value_from }| {
            format!("{name}={}", if value_from.is_some() { "?" } else { value })
        });
        self.command.iter().chain(&self.args).cloned().chain(variables)
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.env.iter().filter_map(|variable| variable.value_from.as_ref()).chain(&self.env_from)
    }

    fn is_configured_by_secret(&self, volumes: &[Volume]) -> bool {
        let words: Vec<_> = self.command.iter().chain(&self.args).map(String::as_str).collect();
        let line = words.join(" ");
        let words: Vec<_> = line.split([' ', '=']).collect();
        let files =
            words.array_windows().filter(|[flag, _]| flag.contains("config") || *flag == "-c");
        files.map(|[_, file]| file.trim_start_matches("file:")).any(|file| {
            let mounts = self.volume_mounts.iter().filter(|it| file.starts_with(&it.mount_path));
            let mount = mounts.max_by_key(|mount| mount.mount_path.len());
            volumes.iter().any(|it| it.holds_secret() && mount.is_some_and(|m| m.name == it.name))
        })
    }
}

impl Volume {
    fn sources(&self) -> impl Iterator<Item = &Source> {
        self.projected.iter().flat_map(|projection| &projection.sources)
    }

    fn holds_secret(&self) -> bool {
        self.secret.is_some() || self.sources().any(|source| source.secret.is_some())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    #[serde(deserialize_with = "nullable")]
    pub phase: String,
    /// Set when the node or the control plane ended the pod, as by eviction.
    pub reason: Option<IgnoredAny>,
    start_time: Option<DateTime<Utc>>,
    #[serde(deserialize_with = "nullable")]
    conditions: Vec<PodCondition>,
    #[serde(deserialize_with = "nullable")]
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodCondition {
    r#type: String,
    status: String,
    last_transition_time: Option<DateTime<Utc>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    terminated: Option<Termination>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Termination {
    exit_code: i64,
    finished_at: Option<DateTime<Utc>>,
}

/// How a pod that has started is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Health {
    /// By the API server's clock. The other times are by the node's.
    pub created: Option<DateTime<Utc>>,
    pub started: DateTime<Utc>,
    pub unready_since: Option<DateTime<Utc>>,
    pub last_crash: Option<DateTime<Utc>>,
}

impl Health {
    pub(crate) fn shows_trouble(&self) -> bool {
        self.unready_since.is_some() || self.last_crash.is_some()
    }
}

impl Status {
    pub(crate) fn health(&self, created: Option<DateTime<Utc>>) -> Option<Health> {
        let ready = self.conditions.iter().find(|condition| condition.r#type == "Ready")?;
        let states = self.container_statuses.iter().flat_map(|it| [&it.state, &it.last_state]);
        let crashes = states.filter_map(|it| it.terminated.as_ref()).filter(|it| it.exit_code != 0);
        Some(Health {
            created,
            started: self.start_time.unwrap_or_default(),
            unready_since: (ready.status != "True")
                .then(|| ready.last_transition_time.unwrap_or_default()),
            last_crash: crashes.filter_map(|crash| crash.finished_at).max(),
        })
    }
}
