//! Reads a cluster once, as the operator would see it.

use std::collections::BTreeSet;

use chrono::Utc;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, api::ListParams};
use kubelet_access_engine::{Assessor, Detail, Index, Kind, Object};
use serde_json::json;

use crate::client::{
    cluster::attempt,
    lists::read_receipts,
    pages::Pages,
    undecoded::{Watched, config_map, decode, input_kinds},
};

/// A cluster at one moment.
#[derive(Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// The objects that could be read, ready to be evaluated.
    pub index: Index,
    /// What could not be read, and may make a verdict wrong.
    pub errors: Vec<String>,
    /// What could not be read, for want of rights. It hides no holder.
    pub warnings: Vec<String>,
}

impl Snapshot {
    /// Fails if the cluster's roles or bindings cannot be listed, since nothing is known then.
    pub async fn read(client: &Client) -> Result<Self, String> {
        let mut snapshot = Self::default();
        // Only the pods of holders are kept, so they must come after the bindings.
        for kind in input_kinds().filter(|kind| *kind != Kind::Pod).chain([Kind::Pod]) {
            let mut pages = Pages::of(client, Watched::Input(kind));
            let failure = loop {
                match pages.next().await {
                    Ok(Some(page)) => page.iter().for_each(|it| snapshot.take_in(kind, it.get())),
                    end => break end.err(),
                }
            };
            let Some(failure) = failure else {
                snapshot.index.retain(kind, |_| true);
                continue;
            };
            match kind {
                // The CRDs need not be installed.
                Kind::KubeletAccessPolicy if failure.is_not_found() => {}
                _ if !failure.is_forbidden() => return Err(failure.to_string()),
                Kind::ClusterRole | Kind::ClusterRoleBinding => return Err(failure.to_string()),
                _ => snapshot.warnings.push(failure.to_string()),
            }
        }
        // Without them a report only leaves open whether the operator would undo a narrowing.
        if let Ok(receipts) = read_receipts(client).await {
            snapshot.index.set_receipts(receipts);
        }
        snapshot.read_config_maps(client).await;
        snapshot.read_token_secrets(client).await;
        Ok(snapshot)
    }

    fn take_in(&mut self, kind: Kind, json: &str) {
        match decode(kind, json) {
            Ok(object) => self.index.insert(object),
            Err((key, invalid)) => {
                self.errors.push(format!("{key}: {invalid}"));
                if kind == Kind::KubeletAccessPolicy {
                    self.index.insert(Object::invalid_policy(&key.name, json));
                }
            }
        }
    }

    /// Their metadata only, so that no token is ever fetched.
    async fn read_token_secrets(&mut self, client: &Client) {
        let params = ListParams::default().fields("type=kubernetes.io/service-account-token");
        let api = Api::<Secret>::all(client.clone());
        match attempt("list the metadata of token Secrets", api.list_metadata(&params)).await {
            Ok(secrets) => {
                let decode =
                    |secret| Object::decode(Kind::Secret, &json!(secret).to_string(), "").ok();
                secrets.items.into_iter().filter_map(decode).for_each(|it| self.index.insert(it));
            }
            Err(failure) => self.warnings.push(failure.to_string()),
        }
    }

    async fn read_config_maps(&mut self, client: &Client) {
        let wanted: BTreeSet<_> = {
            let mut assessor = Assessor::new(&self.index, Utc::now());
            let wanted_by = |role| assessor.assess(&role, Detail::Stored).config_maps;
            self.index.roles().flat_map(wanted_by).collect()
        };
        let fetches = wanted.iter().map(|key| config_map(client, key));
        let mut results = stream::iter(fetches).buffered(8);
        while let Some(result) = results.next().await {
            match result {
                Ok(object) => object.into_iter().for_each(|object| self.index.insert(object)),
                Err(failure) => self.warnings.push(failure.to_string()),
            }
        }
    }
}
