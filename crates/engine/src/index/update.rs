//! Takes in a change, and notes which reports it touches.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::{DateTime, Utc};
use kubelet_access_agents::Data;
use kubelet_access_api::RoleRef;

use super::{Index, feed::Questions, namespaced_role, topic::Topic};
use crate::model::{
    account::{Account, Secret},
    kind::Kind,
    node::Node,
    object::{Body, Key},
    policy::Policy,
    powers::Powers,
    rbac::{Binding, Role, role_id},
    subject::Accounts,
    workload::Workload,
};

impl Index {
    pub(super) fn set(&mut self, key: Key, mut body: Option<Body>) {
        if matches!(key.kind, Kind::ClusterRole | Kind::Role) {
            let powers = match &mut body {
                Some(Body::Role(role)) => std::mem::take(&mut role.powers),
                _ => Powers::default(),
            };
            self.set_powers(role_id(&key.namespace, &key.name), powers);
        }
        match (key.kind, body) {
            (_, Some(Body::Policy(policy))) => self.set_policy(key.name, Some(*policy), None),
            (_, Some(Body::InvalidPolicy(reach))) => self.set_policy(key.name, None, Some(*reach)),
            (Kind::KubeletAccessPolicy, None) => self.set_policy(key.name, None, None),
            (Kind::Role, Some(Body::Role(role))) => self.set_namespaced_role(key, Some(role)),
            (Kind::Role, None) => self.set_namespaced_role(key, None),
            (_, Some(Body::Role(role))) => self.set_cluster_role(&key.name, Some(role)),
            (Kind::ClusterRole, None) => self.set_cluster_role(&key.name, None),
            (_, Some(Body::Binding(binding))) => self.set_binding(key, Some(binding)),
            (Kind::ClusterRoleBinding | Kind::RoleBinding, None) => self.set_binding(key, None),
            (_, Some(Body::Node(node))) => self.set_node(key.name, Some(node)),
            (Kind::Node, None) => self.set_node(key.name, None),
            (_, Some(Body::ConfigMap(data))) => self.set_data(key, Some(data)),
            (Kind::ConfigMap, None) => self.set_data(key, None),
            (_, Some(Body::Account(account))) => self.set_account(key, Some(account)),
            (Kind::ServiceAccount, None) => self.set_account(key, None),
            (_, Some(Body::Secret(secret))) => self.set_secret(key, secret),
            (Kind::Secret, None) => self.set_secret(key, Secret::default()),
            (_, Some(Body::Workload(workload))) => self.set_workload(key, workload),
            (_, None) => self.set_workload(key, None),
        }
    }

    fn set_policy(&mut self, name: String, valid: Option<Policy>, invalid: Option<Policy>) {
        let known = (self.policies.get(&name), self.invalid_policies.get(&name));
        if known != (valid.as_ref(), invalid.as_ref()) {
            replace(&mut self.policies, name.clone(), valid);
            replace(&mut self.invalid_policies, name, invalid);
            self.touch_everything();
        }
    }

    fn set_namespaced_role(&mut self, key: Key, role: Option<Role>) {
        let role = role.map(|role| Role { editable: None, ..role });
        // A wildcard in a Role is meant for its namespace, and says nothing about the kubelet.
        let role = role.filter(|role| {
            role.rules.iter().any(|(_, rule)| rule.named_resources().next().is_some())
        });
        if self.namespaced_roles.get(&key) != role.as_ref() {
            self.changes.roles.insert(namespaced_role(&key));
            replace(&mut self.namespaced_roles, key, role);
        }
    }

    fn set_cluster_role(&mut self, name: &str, role: Option<Role>) {
        let role = role.filter(|role| role.is_aggregate() || role.is_notable());
        if self.cluster_roles.get(name) == role.as_ref() {
            return;
        }
        let mut fed = self.fed_by(name);
        self.touch_relatives(name);
        self.cluster_roles.set(name, role);
        self.touch_relatives(name);
        self.changes.roles.insert(RoleRef::cluster_role(name));
        fed.extend(self.fed_by(name));
        fed.into_iter().for_each(|role| self.update_following(role));
    }

    fn fed_by(&self, name: &str) -> BTreeSet<String> {
        self.cluster_roles.downstream(name).into_iter().map(Into::into).collect()
    }

    fn update_following(&mut self, name: String) {
        let roles = &self.cluster_roles;
        let is_followed = roles.get(&name).is_some_and(Role::grants_anything)
            || roles.upstream(&name).iter().any(|it| roles.get(it).is_some_and(Role::is_narrowed));
        let keys: Vec<_> = self.bindings.by_role.get(&*name).cloned().collect();
        let has_changed =
            if is_followed { self.followed.insert(name) } else { self.followed.remove(&name) };
        if has_changed {
            keys.iter().for_each(|key| self.set_holdings(key, is_followed));
        } else if is_followed {
            let subjects =
                keys.iter().filter_map(|key| self.bindings.get(key)).flat_map(|it| &it.subjects);
            self.changes
                .topics
                .extend(subjects.filter_map(Accounts::of).map(|it| Topic::holdings(&it)));
        }
    }

    fn set_powers(&mut self, role: String, powers: Powers) {
        let powers = Some(powers).filter(|powers| !powers.is_empty());
        if self.authority.powers.get(&role) != powers.as_ref() {
            let keys: Vec<_> = self.bindings.by_role.get(&*role).cloned().collect();
            keys.iter().for_each(|key| self.set_authority(key, false));
            replace(&mut self.authority.powers, role, powers);
            keys.iter().for_each(|key| self.set_authority(key, true));
        }
    }

    fn set_authority(&mut self, key: &Arc<Key>, is_present: bool) {
        if let Some(binding) = self.bindings.get(key) {
            self.changes.topics.extend(self.authority.set(key, binding, is_present));
        }
    }

    fn set_account(&mut self, key: Key, account: Option<Account>) {
        if self.accounts.by_key.get(&key) != account.as_ref() {
            self.changes.topics.insert(Topic::account(&key.namespace, &key.name));
            replace(&mut self.accounts.by_key, key, account);
        }
    }

    fn set_secret(&mut self, key: Key, Secret { token_owner: owner, data }: Secret) {
        self.set_data(key.clone(), data);
        let old = replace(&mut self.accounts.token_secrets, key.clone(), owner.clone());
        for account in old.iter().chain(&owner) {
            self.changes.topics.insert(Topic::account(&key.namespace, account));
        }
    }

    fn set_node(&mut self, name: String, node: Option<Node>) {
        if self.nodes.set(name, node) {
            self.touch_everything();
        }
    }

    fn set_data(&mut self, key: Key, data: Option<Data>) {
        if self.configuration.data.get(&key) == data.as_ref() {
            return;
        }
        let neighbours = self.workloads.running_as(&Accounts::InNamespace(key.namespace.clone()));
        // Which Secrets a pod refers to is not kept.
        let users = neighbours.map(|(_, it)| it).filter(|it| match key.kind {
            Kind::ConfigMap => it.pod.config_maps().contains(&key.name),
            _ => it.runs_an_agent,
        });
        let made = self.configuration.makers(Some(&key.namespace)).flat_map(|it| it.accounts());
        let accounts = users.map(|it| &*it.service_account).chain(made);
        let held: BTreeSet<_> =
            accounts.flat_map(|it| self.roles_held(&key.namespace, it)).collect();
        let touched: Vec<_> = held.into_iter().flat_map(|role| self.with_sources(role)).collect();
        self.changes.roles.extend(touched);
        replace(&mut self.configuration.data, key, data);
    }

    fn set_binding(&mut self, key: Key, mut binding: Option<Binding>) {
        // The bindings to one role share its name.
        if let Some(Binding { role, .. }) = &mut binding {
            *role = self.bindings.by_role.key(role).unwrap_or(role).clone();
        }
        let key = self
            .bindings
            .by_key
            .get_key_value(&key)
            .map_or_else(|| Arc::new(key.clone()), |it| it.0.clone());
        if self.bindings.get(&key) == binding.as_ref() {
            return;
        }
        let held_before: BTreeSet<_> = (binding.iter().flat_map(|binding| &binding.subjects))
            .filter_map(Accounts::of)
            .filter(|it| self.holdings.has(it) && !self.changes.new_holders.contains(it))
            .collect();
        self.set_holdings(&key, false);
        self.set_authority(&key, false);
        let role = binding.as_ref().map(|binding| binding.role.clone());
        if let Some(old) = replace(&mut self.bindings.by_key, key.clone(), binding) {
            self.bindings.by_role.remove(&old.role, &key);
            self.changes.roles.extend(self.with_sources(&old.role));
        }
        if let Some(role) = role {
            self.changes.roles.extend(self.with_sources(&role));
            if self.followed.contains(&*role) {
                self.set_holdings(&key, true);
            }
            self.set_authority(&key, true);
            self.bindings.by_role.insert(role, key);
        }
        held_before.iter().for_each(|accounts| _ = self.changes.new_holders.remove(accounts));
    }

    fn set_holdings(&mut self, key: &Arc<Key>, holds: bool) {
        let binding = self.bindings.get(key).filter(|_| key.kind == Kind::ClusterRoleBinding);
        for accounts in binding.iter().flat_map(|it| &it.subjects).filter_map(Accounts::of) {
            self.changes.topics.insert(Topic::holdings(&accounts));
            if !holds {
                self.holdings.remove(&accounts, key);
                continue;
            }
            if !self.holdings.has(&accounts) {
                self.changes.new_holders.insert(accounts.clone());
            }
            self.holdings.insert(accounts, key.clone());
        }
    }

    fn set_workload(&mut self, key: Key, workload: Option<Workload>) {
        // Controllers are few, and are kept so that a new holder's first report names them.
        let workload = workload.filter(|it| {
            key.kind != Kind::Pod
                || self.roles_held(&key.namespace, &it.service_account).next().is_some()
        });
        if self.workloads.get(&key) == workload.as_ref() {
            return;
        }
        let old = self.workloads.remove(&key);
        let both = || old.iter().chain(&workload);
        let secrets = both().flat_map(|it| it.pod.secrets());
        let lenders =
            secrets.filter_map(|secret| self.accounts.owner_of_token(&key.namespace, secret));
        for account in both().map(|it| &*it.service_account).chain(lenders) {
            self.changes.topics.insert(Topic::account(&key.namespace, account));
            let sets = Accounts::containing(&key.namespace, account).into_iter();
            self.changed_workloads.extend(sets.filter(|accounts| self.holdings.has(accounts)));
        }
        if let Some(workload) = workload {
            self.workloads.insert(key, workload);
        }
    }

    /// Touches the reports that list the workloads which have changed.
    pub(super) fn follow_workloads(&mut self) {
        let changed = std::mem::take(&mut self.changed_workloads);
        let keys = changed.iter().flat_map(|accounts| self.holdings.get(accounts));
        let held: BTreeSet<_> =
            keys.filter_map(|key| Some(&self.bindings.get(key)?.role)).collect();
        let touched: Vec<_> = held.into_iter().flat_map(|role| self.with_sources(role)).collect();
        self.changes.settling.extend(touched);
    }

    /// The reports that list the holders of `role`.
    fn with_sources(&self, role: &str) -> Vec<RoleRef> {
        if !self.followed.contains(role)
            && !self.cluster_roles.get(role).is_some_and(Role::is_notable)
        {
            return Vec::new();
        }
        self.cluster_roles.upstream(role).into_iter().map(RoleRef::cluster_role).collect()
    }

    /// A role's sources list its holders, and its aggregates trace their rules to it. An exception
    /// for it may also count in the reports on their other sources.
    fn touch_relatives(&mut self, name: &str) {
        let relatives = self.cluster_roles.relatives(name).into_iter();
        let relatives = relatives.filter(|relative| *relative != name);
        self.changes.settling.extend(relatives.map(RoleRef::cluster_role));
    }

    pub(super) fn touch_everything(&mut self) {
        self.changes.policies = true;
        self.touch_every_role();
    }

    pub(super) fn touch_every_role(&mut self) {
        self.changes.roles.extend(self.roles().collect::<Vec<_>>());
    }

    /// Touches the reports that new evidence bears on, or all if the feed has failed or recovered.
    pub(super) fn follow_evidence(&mut self, now: DateTime<Utc>) {
        let outage = self.evidence.as_ref().and_then(|evidence| evidence.outage(now));
        if std::mem::replace(&mut self.feed_digests.outage, outage) != outage {
            self.feed_digests.is_outdated = true;
            self.touch_every_role();
        }
        let Some(evidence) = &self.evidence else { return };
        if !std::mem::take(&mut self.feed_digests.is_outdated) {
            return;
        }
        let questions = Questions::new(evidence, self.policies.values(), now);
        let notable = self.cluster_roles.iter().filter(|(_, role)| role.is_notable());
        let mut digests = BTreeMap::new();
        for (name, role) in notable {
            let digest = questions.digest(role.editable.as_deref(), self.bound_to(name));
            if self.feed_digests.by_role.get(name) != Some(&digest) {
                self.changes.roles.insert(RoleRef::cluster_role(name));
            }
            digests.insert(name.to_owned(), digest);
        }
        self.feed_digests.by_role = digests;
    }
}

fn replace<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) -> Option<V> {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    }
}
