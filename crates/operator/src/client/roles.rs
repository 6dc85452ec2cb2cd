//! Requests about one ClusterRole, for the operator and for `restore`.

use std::fmt::Debug;

use kube::{Api, Client, api::Patch};
use kubelet_access_engine::{Kind, release_rules_in, text::mention};
use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::{
    cluster::{attempt, fetch, patch_params},
    failure::Failure,
    undecoded::{Raw, Watched},
};

pub(crate) struct RoleApi {
    api: Api<Raw>,
    pub name: String,
    /// The role as a message names it.
    pub label: String,
}

impl RoleApi {
    pub(crate) fn new(client: &Client, name: &str) -> Self {
        Self {
            api: Api::all_with(client.clone(), &Watched::Input(Kind::ClusterRole).resource()),
            name: name.into(),
            label: format!("ClusterRole {}", mention(name)),
        }
    }

    pub(crate) async fn get(&self) -> Result<Option<Raw>, Failure> {
        fetch(&format!("read {}", self.label), self.api.get(&self.name)).await
    }

    pub(crate) async fn patch(&self, patch: &(impl Serialize + Debug)) -> kube::Result<Raw> {
        self.api.patch(&self.name, &patch_params(), &Patch::Merge(patch)).await
    }

    pub(crate) async fn rehearse(&self, patch: &Value) -> Result<Raw, Failure> {
        let (params, patch) = (patch_params().dry_run(), Patch::Merge(patch));
        attempt(&format!("edit {}", self.label), self.api.patch(&self.name, &params, &patch)).await
    }

    /// The patch that gives up this program's claim on the role's rules, if there is one.
    pub(crate) async fn release_patch(&self) -> Result<Option<Box<RawValue>>, Failure> {
        Ok(self.get().await?.and_then(|role| release_rules_in(role.json.get())))
    }
}
