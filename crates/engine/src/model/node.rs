//! What the cluster's kubelets can do.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::decode::{Invalid, Metadata, nullable, parse};

/// From this release on, a kubelet asks about `pods`, `healthz` and `configz` by default.
pub(crate) const FINE_GRAINED_SINCE: (u32, u32) = (1, 33);

/// From this release on, the API server by default asks for `create` on `pods/exec`, whatever the request.
const EXEC_NEEDS_CREATE_SINCE: (u32, u32) = (1, 35);

/// A Node with this label set to `false` has the feature gate turned off, which its version does not show.
pub const FINE_GRAINED_LABEL: &str = "kubeletaccess.io/fine-grained";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Node {
    /// `None` until the kubelet has reported one that can be read. That sorts as the oldest.
    pub version: Option<(u32, u32)>,
    pub is_fargate: bool,
    pub is_coarse: bool,
}

impl Node {
    pub(crate) fn decode(json: &str, metadata: &Metadata) -> Result<Self, Invalid> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Level {
            status: Option<Box<Level>>,
            node_info: Option<Box<Level>>,
            #[serde(deserialize_with = "nullable")]
            kubelet_version: String,
        }
        let info = parse::<Level>(json)?.status.and_then(|status| status.node_info);
        let compute_type = metadata.labels.get("eks.amazonaws.com/compute-type");
        Ok(Self {
            version: info.and_then(|info| minor_version(&info.kubelet_version)),
            is_coarse: metadata.labels.get(FINE_GRAINED_LABEL).is_some_and(|it| it == "false"),
            is_fargate: compute_type.is_some_and(|it| it == "fargate"),
        })
    }
}

/// The major and minor version in text such as `v1.33.2-eks-1a2b3c` or `1.34`.
pub fn minor_version(text: &str) -> Option<(u32, u32)> {
    let mut parts = text.trim_start_matches('v').split(['.', '-', '+']);
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

#[derive(Default)]
pub(crate) struct Nodes {
    pub by_name: BTreeMap<String, Node>,
    /// How many there are of each sort, so that a change to one node costs no walk over all.
    census: BTreeMap<Node, usize>,
}

pub(crate) enum FineGrained {
    Everywhere,
    NotOn((u32, u32)),
    TurnedOff,
    Unknown,
}

impl FineGrained {
    pub(crate) fn is_lacking(&self) -> bool {
        matches!(self, Self::NotOn(_) | Self::TurnedOff)
    }
}

impl Nodes {
    /// Returns whether a sort of node has come or gone.
    pub(crate) fn set(&mut self, name: String, node: Option<Node>) -> bool {
        let before: Vec<_> = self.census.keys().cloned().collect();
        if let Some(old) = self.by_name.remove(&name) {
            self.census.entry(old).and_modify(|count| *count -= 1);
        }
        if let Some(node) = node {
            *self.census.entry(node.clone()).or_default() += 1;
            self.by_name.insert(name, node);
        }
        self.census.retain(|_, count| *count > 0);
        !self.census.keys().eq(&before)
    }

    pub(crate) fn fine_grained(&self) -> FineGrained {
        let versions = || self.census.keys().map(|node| node.version);
        match versions().flatten().next() {
            Some(oldest) if oldest < FINE_GRAINED_SINCE => FineGrained::NotOn(oldest),
            _ if self.census.keys().any(|node| node.is_coarse) => FineGrained::TurnedOff,
            Some(_) if versions().all(|version| version.is_some()) => FineGrained::Everywhere,
            _ => FineGrained::Unknown,
        }
    }

    /// Whether `get` on `pods/exec` may be enough. No API server is older than a kubelet.
    pub(crate) fn may_exec_by_get(&self) -> bool {
        self.census.keys().all(|node| node.version < Some(EXEC_NEEDS_CREATE_SINCE))
    }

    pub(crate) fn has_fargate(&self) -> bool {
        self.census.keys().any(|node| node.is_fargate)
    }
}
