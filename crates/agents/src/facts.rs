//! What a reading finds.
//!
//! Each sentence here lacks its subject, which is the program: "loads a file that was not read". It may
//! name an object, a file, a setting, a component or a host, and holds no other configuration.

use std::collections::BTreeSet;

use kubelet_access_api::{Purpose, Subresource};
use serde::Deserialize;

use crate::text::version::version;

pub(crate) const CURE_OF_A_JOB: &str = "Grant nodes/metrics, then make the job dial port 10250: drop the relabelling \
    of __address__ and of __metrics_path__, set metrics_path to the kubelet's own path (such as \
    /metrics/cadvisor), and see that the kubelet's certificate is trusted";
pub(crate) const CURE_OF_A_RECEIVER: &str = "Grant nodes/stats, then set the receiver's auth_type to serviceAccount \
    and its endpoint to port 10250 of the node, and see that the kubelet's certificate is trusted";

/// What one container calls on the kubelet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// The container's image.
    pub image: String,
    /// The name of its program, unless that is unknown or a mere companion.
    pub program: Option<&'static str>,
    /// What such a program uses the kubelet for.
    pub purpose: Purpose,
    /// The calls that it makes with its pod's token.
    pub calls: BTreeSet<Call>,
    /// Why `calls` may not be all. With none, the container is fully understood.
    pub doubts: BTreeSet<String>,
    /// Why it is taken to need `nodes/proxy`, where its calls cannot be known.
    pub presumptions: BTreeSet<String>,
    /// The parts of its configuration that go through the API server with no token, and so fail.
    pub tokenless_routes: BTreeSet<String>,
    /// What is worth knowing before a change, but is no reason against it.
    pub caveats: BTreeSet<String>,
    /// Whether it writes `nodes/proxy` into the roles that it creates.
    pub hands_on: bool,
    /// The values of its Helm charts that would help, and are not set yet.
    pub chart_values: BTreeSet<ChartValue>,
}

/// A request to a kubelet.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    /// The kubelet's path, with `*` for what only shows at run time. It comes from the configuration.
    pub path: String,
    /// How it gets there.
    pub route: Route,
    /// Whether the server's certificate is checked.
    pub certificate: Certificate,
    /// False if it depends on something that only shows at run time.
    pub is_certain: bool,
    /// The part of the configuration that asks for it, such as "job 2 of ConfigMap a (key b)".
    pub place: Option<String>,
    /// How to do without `nodes/proxy`, if the call needs that.
    pub cure: Option<&'static str>,
}

/// The way to a kubelet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Route {
    /// To the kubelet's own port.
    #[default]
    Direct,
    /// Through `/api/v1/nodes/NAME/proxy`.
    ApiServer,
    /// It tries one, and then the other.
    Either,
}

/// What a caller does about the certificate of the server that it dials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Certificate {
    /// The configuration does not show it.
    #[default]
    Unknown,
    /// It must be trusted.
    Checked,
    /// Any will do.
    Skipped,
}

/// A setting of one Helm chart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChartValue {
    /// The chart's name.
    pub chart: &'static str,
    /// `KEY=VALUE`.
    pub value: &'static str,
    /// True if it ends the need for `nodes/proxy`, and false if it takes that out of the chart's role.
    pub ends_need: bool,
    /// What else to know before setting it, as a whole sentence.
    pub note: Option<&'static str>,
    pub(crate) since: Option<&'static str>,
}

impl ChartValue {
    /// Whether the chart has it whose `helm.sh/chart` label this is, such as `agent-1.2.3`.
    pub fn is_for(&self, label: &str) -> bool {
        let stated =
            label.strip_prefix(self.chart).and_then(|rest| version(rest.strip_prefix('-')?));
        label == self.chart || stated.is_some() && stated >= self.since.and_then(version)
    }
}

impl Call {
    pub(crate) fn direct(path: &str, certificate: Certificate) -> Self {
        Self { path: path.into(), certificate, is_certain: true, ..Default::default() }
    }

    /// The subresource that opens the path to a direct caller.
    pub fn subresource(&self) -> Subresource {
        Subresource::for_path(&self.path).unwrap_or(Subresource::Proxy)
    }

    /// Whether it goes through the API server, in a kind of configuration that [`reroute`](crate::reroute) knows.
    pub fn can_be_rerouted(&self) -> bool {
        matches!(self.cure, Some(CURE_OF_A_JOB | CURE_OF_A_RECEIVER))
            && self.subresource() != Subresource::Proxy
    }

    /// Whether nothing narrower than `nodes/proxy` allows it.
    pub fn needs_proxy(&self) -> bool {
        self.route == Route::ApiServer || self.subresource() == Subresource::Proxy
    }
}

impl Certificate {
    pub(crate) fn unless_skipped(is_skipped: Option<bool>) -> Self {
        match is_skipped {
            Some(true) => Self::Skipped,
            Some(false) => Self::Checked,
            None => Self::Unknown,
        }
    }
}
