//! Everything that is known about a cluster.

pub(crate) mod accounts;
pub(crate) mod aggregation;
pub(crate) mod authority;
pub(crate) mod bindings;
mod configuration;
mod feed;
mod multimap;
pub(crate) mod new_holders;
pub(crate) mod offline;
pub(crate) mod receipts;
pub(crate) mod topic;
mod update;
pub(crate) mod workloads;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::{DateTime, TimeDelta, Utc};
use kubelet_access_agents::{Resource, ResourceKind};
use kubelet_access_api::{
    KubeletAccessPolicySpec, KubeletAccessReceipt, RoleKind, RoleRef, Subject, SubjectKind,
};

use self::{
    accounts::ServiceAccounts, aggregation::ClusterRoles, authority::Authority, bindings::Bindings,
    configuration::Configuration, feed::FeedDigests, multimap::Multimap, receipts::Receipts,
    topic::Topic, workloads::Workloads,
};
use crate::model::{
    evidence::Evidence,
    kind::Kind,
    node::Nodes,
    object::{Body, Key, Object},
    policy::{Policy, expire_within},
    rbac::{Role, role_id},
    record::EditableRole,
    subject::{Accounts, canonical},
};

/// The objects of one cluster, less those that cannot matter.
#[derive(Default)]
pub struct Index {
    pub(crate) policies: BTreeMap<String, Policy>,
    /// Each holds only which roles it may select.
    pub(crate) invalid_policies: BTreeMap<String, Policy>,
    pub(crate) cluster_roles: ClusterRoles,
    pub(crate) namespaced_roles: BTreeMap<Key, Role>,
    pub(crate) bindings: Bindings,
    pub(crate) authority: Authority,
    pub(crate) workloads: Workloads,
    pub(crate) nodes: Nodes,
    pub(crate) configuration: Configuration,
    pub(crate) accounts: ServiceAccounts,
    pub(crate) evidence: Option<Evidence>,
    pub(crate) receipts: Receipts,
    /// The names under which the API server calls kubelets, beside the usual ones.
    pub(crate) api_server_users: Vec<String>,
    /// The ClusterRoles whose holders' pods matter: they grant kubelet access, or have been narrowed.
    followed: BTreeSet<String>,
    /// The ClusterRoleBindings to those roles, for each set of ServiceAccounts that they name.
    holdings: Multimap<Accounts, Arc<Key>>,
    /// Holders whose workloads have changed. A group may hold many roles, so those are looked up once.
    changed_workloads: BTreeSet<Accounts>,
    /// See [`Index::set_restrained`].
    pub(crate) restrained: Option<Subject>,
    /// See [`Index::set_narrows_at_admission`].
    pub(crate) narrows_at_admission: bool,
    /// See [`Index::with_rerouted`].
    pub(crate) rerouted: BTreeSet<Subject>,
    feed_digests: FeedDigests,
    changes: Changes,
    last_taken: Option<DateTime<Utc>>,
}

/// What must be looked at again.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// Roles whose report may have changed, appeared or gone.
    pub roles: BTreeSet<RoleRef>,
    /// Such roles that are best left for a moment, because a controller is about to follow up:
    /// an aggregate whose source changed, or a role whose holder lost a pod.
    pub settling: BTreeSet<RoleRef>,
    /// The report on any role whose assessment consulted one of these may have changed too.
    pub topics: BTreeSet<Topic>,
    /// Whether a policy has changed, or an exception has lapsed.
    pub policies: bool,
    /// ServiceAccounts that have become holders. Their pods were not kept, so insert them again.
    pub new_holders: BTreeSet<Accounts>,
}

impl Index {
    /// Adds an object, or replaces the one with its key.
    pub fn insert(&mut self, object: Object) {
        self.set(object.key, Some(object.body));
    }

    /// As [`Index::insert`], for a ConfigMap that [`Assessment::config_maps`] asked for. Its text is
    /// only kept if a known agent refers to it.
    ///
    /// [`Assessment::config_maps`]: crate::Assessment::config_maps
    pub fn insert_config_map(&mut self, mut object: Object) {
        if let Body::ConfigMap(data) = &mut object.body
            && !self.is_for_an_agent(&object.key)
        {
            data.drop_text();
        }
        self.insert(object);
    }

    /// Replaces all the custom resources of a kind in a cluster. `None` if they cannot be read.
    pub fn set_resources(&mut self, kind: ResourceKind, all: Option<Vec<Resource>>) {
        if self.configuration.set_resources(kind, all) {
            self.touch_every_role();
        }
    }

    /// Takes the custom resources among the manifests that the index was made from.
    pub fn with_resources(mut self, resources: impl IntoIterator<Item = Resource>) -> Self {
        self.configuration.set_manifests(resources);
        self
    }

    /// Takes note that an object has been deleted.
    pub fn remove(&mut self, key: Key) {
        self.set(key, None);
    }

    /// Removes the objects of `kind` that `keep` turns down. Call it after a complete list, whose
    /// silence about an object then shows that there is none.
    pub fn retain(&mut self, kind: Kind, keep: impl Fn(&Key) -> bool) {
        let named = |name: &str| Key { kind, namespace: String::new(), name: name.into() };
        let powerful = self.authority.powers.keys().map(|id| match id.split_once('/') {
            Some((namespace, name)) => {
                Key { kind: Kind::Role, namespace: namespace.into(), name: name.into() }
            }
            None => Key::cluster_role(id),
        });
        let keys: Box<dyn Iterator<Item = Key>> = match kind {
            Kind::KubeletAccessPolicy => Box::new(
                self.policies.keys().chain(self.invalid_policies.keys()).map(|it| named(it)),
            ),
            Kind::ClusterRole => {
                Box::new(self.cluster_roles.iter().map(|it| named(it.0)).chain(powerful))
            }
            Kind::Role => Box::new(self.namespaced_roles.keys().cloned().chain(powerful)),
            Kind::ClusterRoleBinding | Kind::RoleBinding => {
                Box::new(self.bindings.by_key.keys().map(|key| Key::clone(key)))
            }
            Kind::Node => Box::new(self.nodes.by_name.keys().map(|name| named(name))),
            Kind::ConfigMap => Box::new(self.configuration.data.keys().cloned()),
            Kind::ServiceAccount => Box::new(self.accounts.by_key.keys().cloned()),
            Kind::Secret => Box::new(
                self.accounts.token_secrets.keys().chain(self.configuration.data.keys()).cloned(),
            ),
            _ => Box::new(self.workloads.keys().cloned()),
        };
        let gone: Vec<_> = keys.filter(|key| key.kind == kind && !keep(key)).collect();
        gone.into_iter().for_each(|key| self.remove(key));
        self.accounts.are_all_known |= kind == Kind::ServiceAccount;
    }

    /// Whether the object is kept. One that cannot matter is not.
    pub fn contains(&self, key: &Key) -> bool {
        let has_powers = || self.authority.powers.contains_key(&role_id(&key.namespace, &key.name));
        match key.kind {
            Kind::KubeletAccessPolicy => [&self.policies, &self.invalid_policies]
                .iter()
                .any(|all| all.contains_key(&key.name)),
            Kind::ClusterRole => self.cluster_roles.get(&key.name).is_some() || has_powers(),
            Kind::Role => self.namespaced_roles.contains_key(key) || has_powers(),
            Kind::ClusterRoleBinding | Kind::RoleBinding => self.bindings.by_key.contains_key(key),
            Kind::Node => self.nodes.by_name.contains_key(&key.name),
            Kind::ConfigMap => self.configuration.data.contains_key(key),
            Kind::ServiceAccount => self.accounts.by_key.contains_key(key),
            Kind::Secret => {
                self.accounts.token_secrets.contains_key(key)
                    || self.configuration.data.contains_key(key)
            }
            _ => self.workloads.get(key).is_some(),
        }
    }

    /// For a new index in which these holders have just been moved to the direct route. Their grant then covers
    /// all that they call, and not only what `nodes/proxy` allowed on that route.
    pub fn with_rerouted(self, rerouted: BTreeSet<Subject>) -> Self {
        Self { rerouted, ..self }
    }

    /// Replaces the audit evidence. Only the reports that it bears on count as changed.
    pub fn set_evidence(&mut self, evidence: Evidence, api_server_users: &[String]) {
        if self.evidence.replace(evidence).is_none() {
            self.touch_every_role();
        }
        self.feed_digests.is_outdated = true;
        self.set_api_server_users(api_server_users);
    }

    /// Names under which the API server calls kubelets, beside the usual ones. No role that one of
    /// them holds is narrowed.
    pub fn set_api_server_users(&mut self, names: &[String]) {
        if self.api_server_users != names {
            self.api_server_users = names.into();
            self.touch_every_role();
        }
    }

    /// Names the user whom the chart's restraint keeps from widening a role, whatever RBAC allows it.
    pub fn set_restrained(&mut self, username: Option<&str>) {
        let user = |name: &str| {
            canonical(Subject { kind: SubjectKind::User, namespace: None, name: name.into() })
        };
        let restrained = username.map(user);
        if self.restrained != restrained {
            self.restrained = restrained;
            self.touch_every_role();
        }
    }

    /// Says whether the chart's MutatingAdmissionPolicy is in force. Only then is it lifted for any role.
    pub fn set_narrows_at_admission(&mut self, is_in_force: bool) {
        if std::mem::replace(&mut self.narrows_at_admission, is_in_force) != is_in_force {
            self.touch_everything();
        }
    }

    /// Takes all the receipts of a cluster. Without them no narrowing is undone.
    pub fn set_receipts(&mut self, receipts: Vec<KubeletAccessReceipt>) {
        self.changes.roles.extend(receipts.iter().map(|it| RoleRef::cluster_role(&it.spec.role)));
        self.receipts = Receipts::of_cluster(receipts);
    }

    /// Takes a receipt that has just been stored.
    pub fn update_receipt(&mut self, receipt: KubeletAccessReceipt) {
        self.receipts.update(receipt);
    }

    /// What has changed since the last call, exceptions that have lapsed by `now` included.
    pub fn take_changes(&mut self, now: DateTime<Utc>) -> Changes {
        self.workloads.note_time(now);
        // The clock may also have been set back across an expiry.
        let since = self.last_taken.replace(now).unwrap_or(now);
        if self.has_an_exception_turned(since.min(now), since.max(now)) {
            self.touch_everything();
        }
        self.follow_workloads();
        self.follow_evidence(now);
        std::mem::take(&mut self.changes)
    }

    /// Whether an exception has expired in that time, or its expiry has come within some `expireWithin`.
    fn has_an_exception_turned(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> bool {
        let mut leads = self.policies.values().filter_map(expire_within).chain([TimeDelta::zero()]);
        leads.any(|lead| {
            let expiry = after.checked_add_signed(lead).and_then(|it| self.next_expiry(it));
            expiry.is_some_and(|expiry| expiry - until <= lead)
        })
    }

    /// When the next exception lapses.
    pub fn next_expiry(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let exceptions = self.policies.values().flat_map(|policy| &policy.spec.exceptions);
        exceptions.filter_map(|it| it.expires).filter(|expires| *expires > after).min()
    }

    /// Every role that may have a report, or a step to take.
    pub fn roles(&self) -> impl Iterator<Item = RoleRef> {
        let cluster_roles = self.cluster_roles.iter().filter(|(_, role)| role.is_notable());
        (cluster_roles.map(|(name, _)| RoleRef::cluster_role(name)))
            .chain(self.namespaced_roles.keys().map(namespaced_role))
    }

    /// The policy of this name, unless it is invalid.
    pub fn policy(&self, name: &str) -> Option<&KubeletAccessPolicySpec> {
        self.policies.get(name).map(|policy| &policy.spec)
    }

    /// The valid policies, by name.
    pub fn policies(&self) -> impl Iterator<Item = (&str, &KubeletAccessPolicySpec)> {
        self.policies.iter().map(|(name, policy)| (&**name, &policy.spec))
    }

    /// The audit evidence, if there is any.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.evidence.as_ref()
    }

    /// Everyone bound cluster-wide to a ClusterRole or to an aggregate that it feeds.
    pub(crate) fn bound_to(&self, role: &str) -> BTreeSet<&Subject> {
        let roles = self.cluster_roles.downstream(role);
        let bindings = roles.iter().flat_map(|it| self.bindings.to(it, Kind::ClusterRoleBinding));
        bindings.flat_map(|(_, binding)| &binding.subjects).collect()
    }

    /// The ClusterRoles with kubelet access that a ServiceAccount is bound to, itself or by its groups.
    pub(crate) fn roles_held(
        &self,
        namespace: &str,
        account: &str,
    ) -> impl Iterator<Item = &str> + use<'_> {
        let sets = Accounts::containing(namespace, account);
        let keys = sets.into_iter().flat_map(|accounts| self.holdings.get(&accounts));
        keys.filter_map(|key| Some(&*self.bindings.get(key)?.role))
    }

    fn is_for_an_agent(&self, config_map: &Key) -> bool {
        let neighbours =
            self.workloads.running_as(&Accounts::InNamespace(config_map.namespace.clone()));
        let agents = neighbours.filter(|(_, it)| it.runs_an_agent).map(|(_, it)| &*it.pod);
        let made = self.configuration.makers(Some(&config_map.namespace)).filter_map(Resource::pod);
        agents.chain(made).any(|pod| pod.config_maps().contains(&config_map.name))
    }

    pub(crate) fn editable(&self, role: &str) -> Option<&EditableRole> {
        self.cluster_roles.get(role)?.editable.as_deref()
    }

    /// Why the audit feed cannot be relied on.
    pub(crate) fn feed_outage(&self, now: DateTime<Utc>) -> Option<&'static str> {
        self.evidence
            .as_ref()
            .map_or(Some("there is no audit feed"), |evidence| evidence.outage(now))
    }
}

fn namespaced_role(key: &Key) -> RoleRef {
    RoleRef { kind: RoleKind::Role, namespace: Some(key.namespace.clone()), name: key.name.clone() }
}
