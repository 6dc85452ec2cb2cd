//! One use of the kubelet, or one attempt.

use std::fmt;

use kubelet_access_api::{Subject, Subresource};
use serde::{Deserialize, Serialize};

use crate::Time;

/// A request through the API server, or a kubelet's review of a direct one. Kubelets cache their
/// answers, so one review stands for any number of requests.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Call {
    /// When the API server received the request or the review.
    pub time: Time,
    /// Clients may choose it, so it need not be unique.
    pub audit_id: String,
    /// Whose rights were checked.
    pub subject: Subject,
    /// The subject's groups. Empty where the log leaves them out.
    pub groups: Vec<String>,
    /// Who really called, if it impersonated the subject.
    pub impersonator: Option<Subject>,
    /// The pod that the caller's token is bound to, in the namespace of the impersonator if there is
    /// one, and else of the subject.
    pub pod: Option<String>,
    /// The name of the node that was called, without a scheme or port.
    pub node: String,
    /// Whether the call went straight to the kubelet, or through the API server.
    pub route: Route,
    /// The RBAC verb that was checked, such as `get` or `create`.
    pub verb: String,
    /// What was authorized. Through the API server that is always `proxy`.
    pub subresource: Subresource,
    /// The authorizer's verdict. Admission or the kubelet may still have refused.
    pub allowed: bool,
    /// The port, where a request through the API server names one.
    pub port: Option<u16>,
    /// The cleaned path on the kubelet, without a query. A review shows none.
    pub path: Option<String>,
    /// What serves `path`.
    pub endpoint: Option<Endpoint>,
    /// The pod that `path` names.
    pub target: Option<Target>,
}

/// How a call reaches a kubelet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Route {
    /// To the kubelet's own port.
    #[default]
    Direct,
    /// To `/api/v1/nodes/NAME/proxy`.
    ApiServer,
}

/// What a path on the kubelet leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Endpoint {
    /// `/exec`, which runs a command in a container and streams its input and output.
    Exec,
    /// `/attach`, which connects to the main process of a container.
    Attach,
    /// `/portForward`, which opens a connection to a port of a pod.
    PortForward,
    /// `/run`, which runs a command in a container and returns its output.
    Run,
    /// `/containerLogs`, which no fine-grained subresource opens.
    ContainerLogs,
    /// `/debug`, which serves the kubelet's profiles and sets its log level.
    Debug,
    /// An unknown path, or another server on the node.
    Other,
    /// A path that this subresource opens to a direct caller.
    #[serde(untagged)]
    FineGrained(Subresource),
}

/// The pod that a call acts on, as the path on the kubelet names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Target {
    /// The namespace of the target pod, which need not be the caller's.
    pub namespace: String,
    /// The name of the target pod.
    pub pod: String,
    /// The container, if the path names one. A port-forward has none.
    pub container: Option<String>,
}

impl Endpoint {
    /// Whether it is exec, attach, port-forward or run.
    pub fn enters_a_pod(self) -> bool {
        matches!(self, Self::Exec | Self::Attach | Self::PortForward | Self::Run)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Exec => "exec",
            Self::Attach => "attach",
            Self::PortForward => "port-forward",
            Self::Run => "run",
            Self::ContainerLogs => "container logs",
            Self::Debug => "debug",
            Self::Other => "other paths",
            Self::FineGrained(subresource) => return subresource.fmt(f),
        })
    }
}

pub(crate) fn username_of(subject: &Subject) -> String {
    match &subject.namespace {
        Some(namespace) => format!("system:serviceaccount:{namespace}:{}", subject.name),
        None => subject.name.clone(),
    }
}
