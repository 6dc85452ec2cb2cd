//! The kinds that are read, and their objects as they arrive.

use std::borrow::Cow;

use kube::{
    Api, Client, Resource,
    api::{ApiResource, GroupVersionKind, ObjectMeta},
    core::DynamicResourceScope,
};
use kubelet_access_api::{KubeletAccessGrant, KubeletAccessPolicy, KubeletAccessReport};
use kubelet_access_engine::{Invalid, Key, Kind, Object, is_subdomain};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use strum::VariantArray;

use super::{cluster::fetch, failure::Failure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Watched {
    Input(Kind),
    Reports,
    Grants,
}

impl Watched {
    pub(crate) const PODS: Self = Self::Input(Kind::Pod);
    pub(crate) const POLICIES: Self = Self::Input(Kind::KubeletAccessPolicy);

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        input_kinds().map(Self::Input).chain([Self::Reports, Self::Grants])
    }

    pub(crate) fn is_custom(self) -> bool {
        matches!(self, Self::Reports | Self::Grants | Self::POLICIES)
    }

    /// For API servers without streaming lists. kube holds a page three times over while it reads it.
    pub(crate) fn page_size(self) -> u32 {
        use Kind::{ClusterRoleBinding, RoleBinding, ServiceAccount};
        match self {
            Self::Input(ClusterRoleBinding | RoleBinding | ServiceAccount) => 500,
            _ => 100,
        }
    }

    pub(crate) fn resource(self) -> ApiResource {
        match self {
            Self::Reports => ApiResource::erase::<KubeletAccessReport>(&()),
            Self::Grants => ApiResource::erase::<KubeletAccessGrant>(&()),
            Self::POLICIES => ApiResource::erase::<KubeletAccessPolicy>(&()),
            Self::Input(kind) => {
                let version = kind.api_version();
                let (group, version) = version.split_once('/').unwrap_or(("", version));
                ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &kind.to_string()))
            }
        }
    }
}

/// What is listed. Pods lead to their ReplicaSets and the like, ConfigMaps are fetched by name,
/// and Secrets are not the operator's to read.
pub(crate) fn input_kinds() -> impl Iterator<Item = Kind> {
    let is_read = |kind: &Kind| {
        !matches!(
            kind,
            Kind::ReplicaSet | Kind::ReplicationController | Kind::ConfigMap | Kind::Secret
        )
    };
    Kind::VARIANTS.iter().copied().filter(is_read)
}

/// An object that has not been decoded yet, so that none can stall its watch.
#[derive(Clone, Debug)]
pub(crate) struct Raw {
    pub metadata: ObjectMeta,
    pub json: Box<RawValue>,
}

impl Raw {
    pub(crate) fn new(json: Box<RawValue>) -> Self {
        Self { metadata: identity(json.get()), json }
    }
}

/// An object that cannot be decoded still has its key.
pub(crate) fn decode(kind: Kind, json: &str) -> Result<Object, (Key, Invalid)> {
    Object::decode(kind, json, "").map_err(|invalid| (key(kind, &identity(json)), invalid))
}

/// `None` if there is none to be had.
pub(crate) async fn config_map(client: &Client, key: &Key) -> Result<Option<Object>, Failure> {
    // The name comes from a pod's spec, and ends up in a URL.
    if !is_subdomain(&key.name) {
        return Ok(None);
    }
    let resource = Watched::Input(Kind::ConfigMap).resource();
    let api = Api::<Raw>::namespaced_with(client.clone(), &key.namespace, &resource);
    let raw = fetch(&format!("read {key}"), api.get(&key.name)).await?;
    Ok(raw.and_then(|raw| decode(Kind::ConfigMap, raw.json.get()).ok()))
}

pub(crate) fn key(kind: Kind, metadata: &ObjectMeta) -> Key {
    let ObjectMeta { namespace, name, .. } = metadata.clone();
    Key { kind, namespace: namespace.unwrap_or_default(), name: name.unwrap_or_default() }
}

/// The part of the metadata that says which object this is, and which version of it.
fn identity(json: &str) -> ObjectMeta {
    #[derive(Default, Deserialize)]
    struct Head {
        metadata: Identity,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Identity {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
    }
    let Identity { name, namespace, uid, resource_version, generation } =
        serde_json::from_str::<Head>(json).unwrap_or_default().metadata;
    ObjectMeta { name, namespace, uid, resource_version, generation, ..Default::default() }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::deserialize(deserializer).map(Self::new)
    }
}

impl Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
