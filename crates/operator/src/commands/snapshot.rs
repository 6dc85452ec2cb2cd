//! Reads a cluster once, as the operator would see it.

use std::collections::BTreeSet;

use chrono::Utc;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, api::ListParams};
use kubelet_access_engine::{Assessor, Detail, Index, Key, Kind, Object, ResourceKind};
use serde_json::json;

use crate::audit::store::read_evidence;
use crate::client::{
    cluster::attempt,
    enforcement::{allows_anyone, has_stock_roles},
    lists::read_receipts,
    pages::Pages,
    resources::read_resources,
    restraint::read_restraint,
    undecoded::{Watched, config_map, decode, input_kinds},
};

/// A cluster at one moment.
#[derive(Default)]
pub struct Snapshot {
    /// The objects that could be read, ready to be evaluated.
    pub index: Index,
    /// The objects that could not be decoded, each with the cause.
    pub invalid: Vec<(Key, String)>,
    /// The kinds that could not be listed, each with the API server's answer.
    pub unlisted: Vec<(Kind, String)>,
    /// Why the roles may not say who has access.
    pub not_enforced: Option<String>,
    /// Why the API server could not be asked about that.
    pub not_checked: Option<String>,
    /// What else could not be read. Each report that depends on it says so.
    pub warnings: Vec<String>,
}

async fn lacks_the_crds(client: &Client) -> bool {
    let discovery = client.list_api_group_resources(Kind::KubeletAccessPolicy.api_version());
    attempt("look for the CRDs", discovery).await.is_err_and(|failure| failure.is_not_found())
}

impl Snapshot {
    /// Fails if the cluster's roles or bindings cannot be listed, since nothing is known then.
    pub async fn read(client: &Client) -> Result<Self, String> {
        Self::read_with_progress(client, |_| {}).await
    }

    /// As [`Self::read`], and tells `progress` in a few words what it is doing.
    pub async fn read_with_progress(
        client: &Client,
        progress: impl Fn(&str),
    ) -> Result<Self, String> {
        let mut snapshot = Self::default();
        // Only the pods of holders are kept, so they must come after the bindings.
        for kind in input_kinds().filter(|kind| *kind != Kind::Pod).chain([Kind::Pod]) {
            let mut pages = Pages::of(client, Watched::Input(kind));
            let (plural, mut count) = (Watched::Input(kind).resource().plural, 0);
            let failure = loop {
                progress(&format!("listing {plural}, {count} so far"));
                match pages.next().await {
                    Ok(Some(page)) => {
                        count += page.len();
                        page.iter().for_each(|it| snapshot.take_in(kind, it.get()));
                    }
                    end => break end.err(),
                }
            };
            let Some(failure) = failure else {
                snapshot.index.retain(kind, |_| true);
                continue;
            };
            match kind {
                // The CRDs need not be installed. Without the right to list them, only discovery shows that.
                Kind::KubeletAccessPolicy
                    if failure.is_not_found() || lacks_the_crds(client).await => {}
                _ if !failure.is_forbidden() => return Err(failure.to_string()),
                Kind::ClusterRole | Kind::ClusterRoleBinding => return Err(failure.to_string()),
                _ => snapshot.unlisted.push((kind, failure.to_string())),
            }
        }
        progress("checking that RBAC is enforced");
        snapshot.check_enforcement(client).await;
        progress("reading the configuration of holders");
        // Without them a report only leaves open whether the operator would undo a narrowing.
        if let Ok(receipts) = read_receipts(client).await {
            snapshot.index.set_receipts(receipts);
        }
        // Without it the operator is listed among those who can grant themselves a role.
        if let Ok(Some(restraint)) = read_restraint(client).await {
            snapshot.index.set_restrained(restraint.username.as_deref());
        }
        snapshot.read_configuration(client).await;
        progress("listing the metadata of token Secrets");
        snapshot.read_token_secrets(client).await;
        Ok(snapshot)
    }

    /// Adds the audit evidence that an operator in `namespace` has stored, if there is any.
    pub async fn read_evidence(&mut self, client: &Client, namespace: &str) {
        match read_evidence(client, namespace).await {
            Ok(evidence) => evidence.into_iter().for_each(|it| self.index.set_evidence(it, &[])),
            Err(failure) => self.warnings.push(failure.to_string()),
        }
    }

    async fn check_enforcement(&mut self, client: &Client) {
        let answer = allows_anyone(client).await;
        self.not_checked = answer.as_ref().err().map(ToString::to_string);
        let evidence = if answer == Ok(true) {
            "the API server allows nodes/proxy to a made-up user without any role, so anyone who can \
             log in has it"
        } else if !has_stock_roles(&self.index) {
            "it has none of the stock ClusterRoles, so its roles do not show who has access"
        } else {
            return;
        };
        self.not_enforced = Some(format!(
            "this cluster does not enforce RBAC: {evidence}. Start the API server with \
             --authorization-mode=Node,RBAC (on MicroK8s: `microk8s enable rbac`)"
        ));
    }

    fn take_in(&mut self, kind: Kind, json: &str) {
        match decode(kind, json) {
            Ok(object) => self.index.insert(object),
            Err((key, invalid)) => {
                self.invalid.push((key.clone(), invalid.to_string()));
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
            Err(failure) => self.unlisted.push((Kind::Secret, failure.to_string())),
        }
    }

    /// A resource may refer to ConfigMaps and the other way round, so this goes on until nothing is new.
    async fn read_configuration(&mut self, client: &Client) {
        let (mut asked_kinds, mut asked_keys) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let (mut kinds, mut keys) = (Vec::new(), Vec::new());
            let mut assessor = Assessor::new(&self.index, Utc::now());
            for assessment in self.index.roles().map(|role| assessor.assess(&role, Detail::Stored))
            {
                kinds.extend(
                    assessment.resource_kinds.into_iter().filter(|it| asked_kinds.insert(*it)),
                );
                keys.extend(
                    assessment.config_maps.into_iter().filter(|it| asked_keys.insert(it.clone())),
                );
            }
            drop(assessor);
            if !(self.read_resources(client, &kinds).await
                | self.read_config_maps(client, &keys).await)
            {
                return;
            }
        }
    }

    /// Returns whether there were any.
    async fn read_resources(&mut self, client: &Client, kinds: &[ResourceKind]) -> bool {
        let mut found_any = false;
        for (kind, listed) in read_resources(client, kinds).await {
            match listed {
                Ok(all) => {
                    found_any |= !all.is_empty();
                    self.index.set_resources(kind, Some(all));
                }
                Err(failure) => self.warnings.push(failure.to_string()),
            }
        }
        found_any
    }

    /// Returns whether there were any.
    async fn read_config_maps(&mut self, client: &Client, keys: &[Key]) -> bool {
        let mut results = stream::iter(keys.iter().map(|key| config_map(client, key))).buffered(8);
        let mut found_any = false;
        while let Some(result) = results.next().await {
            match result {
                Ok(object) => {
                    found_any |= object.is_some();
                    object.into_iter().for_each(|object| self.index.insert_config_map(object));
                }
                Err(failure) => self.warnings.push(failure.to_string()),
            }
        }
        found_any
    }
}
