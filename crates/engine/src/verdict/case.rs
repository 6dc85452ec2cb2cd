//! The facts about one role, from which its verdict follows.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use kubelet_access_api::{
    Compliance, Control, ControlCheck, RoleKind, RoleRef, Subject, Subresource,
};

use super::{
    controls::Controls,
    reach::{Reachers, Routes},
    standings::{HolderSearch, Standing, Standings},
};
use crate::{
    index::{Index, aggregation::Traced, topic::Topics},
    model::{
        kind::Kind,
        object::Key,
        policy::{self, Policy},
        rbac::Role,
        rule::{Rule, resource_matches},
        stock::StockRole,
    },
};

pub(crate) struct Case<'a> {
    pub index: &'a Index,
    pub reference: RoleRef,
    pub role: &'a Role,
    pub policies: Vec<(&'a str, &'a Policy)>,
    pub allowed: BTreeSet<Subresource>,
    pub grants: Vec<Traced<'a>>,
    pub standings: Standings<'a>,
    pub controls: Controls<'a>,
    pub now: DateTime<Utc>,
    pub topics: Topics,
}

impl<'a> Case<'a> {
    /// `None` for a role about which there is nothing to say or do.
    pub(crate) fn of(index: &'a Index, reference: &RoleRef, now: DateTime<Utc>) -> Option<Self> {
        let (name, role, grants) = match reference.kind {
            RoleKind::ClusterRole => {
                let (name, role) = index.cluster_roles.entry(&reference.name)?;
                (name, role, index.cluster_roles.trace(name))
            }
            RoleKind::Role => {
                let (namespace, name) = (reference.namespace.clone()?, reference.name.clone());
                let key = Key { kind: Kind::Role, namespace, name };
                let (key, role) = index.namespaced_roles.get_key_value(&key)?;
                (&*key.name, role, Vec::new())
            }
        };
        if !role.is_notable() {
            return None;
        }
        let policies: Vec<_> = (index.policies.iter().map(|(name, policy)| (&**name, policy)))
            .filter(|(_, policy)| policy.selects(name, &role.labels))
            .collect();
        let allowed = policy::allowed(policies.iter().map(|(_, policy)| *policy));
        let topics = Topics::default();
        let controls = Controls::new(index, now);
        let search = HolderSearch {
            roles: &index.cluster_roles,
            bindings: &index.bindings,
            policies: &index.policies,
            controls: &controls,
            now,
        };
        let standings = search.standings(name, &grants, &allowed, &topics);
        Some(Self {
            controls,
            index,
            reference: reference.clone(),
            role,
            policies,
            allowed,
            grants,
            standings,
            now,
            topics,
        })
    }

    pub(crate) fn granted(&self) -> BTreeSet<Subresource> {
        self.grants.iter().map(|traced| traced.grant.subresource).collect()
    }

    pub(crate) fn violated(&self) -> BTreeSet<Subresource> {
        self.standings.values().flat_map(|standing| &standing.violates).copied().collect()
    }

    pub(crate) fn violators(&self) -> impl Iterator<Item = &'a Subject> {
        self.standings.iter().filter(|(_, it)| !it.violates.is_empty()).map(|(subject, _)| *subject)
    }

    /// The subjects that were bound while the role was narrowed.
    pub(crate) fn new_holders(&self) -> BTreeSet<&'a Subject> {
        match self.reference.kind {
            RoleKind::ClusterRole => self.index.new_holders(&self.reference.name),
            RoleKind::Role => BTreeSet::new(),
        }
    }

    /// The stock and excepted holders, who may keep `nodes/proxy`.
    pub(crate) fn keepers(&self) -> impl Iterator<Item = &'a Subject> {
        let keeps = |standing: &Standing<'_>| {
            let mut excused = standing.excused_by.iter();
            standing.stock.is_some()
                || excused.any(|(_, it)| it.subresources.contains(&Subresource::Proxy))
        };
        self.standings.iter().filter(move |(_, it)| keeps(it)).map(|(subject, _)| *subject)
    }

    /// Whether the role has holders, and live exceptions would cover them all if it had these rules on
    /// `nodes/proxy` again.
    pub(crate) fn would_except_every_holder(&self, rules: &[Rule]) -> bool {
        let search = HolderSearch {
            roles: &self.index.cluster_roles,
            bindings: &self.index.bindings,
            policies: &self.index.policies,
            controls: &self.controls,
            now: self.now,
        };
        let is_scoped = rules.iter().all(|rule| !rule.resource_names.is_empty());
        let name = self.index.cluster_roles.entry(&self.reference.name).map(|(name, _)| name);
        name.is_some_and(|name| search.would_except_all(name, is_scoped, &self.topics))
    }

    /// Whether a wildcard gives it `nodes/proxy` or `nodes/checkpoint`.
    pub(crate) fn has_wildcard(&self) -> bool {
        self.grants.iter().any(|Traced { rule, grant, .. }| {
            matches!(grant.subresource, Subresource::Proxy | Subresource::Checkpoint)
                && rule
                    .resources
                    .iter()
                    .any(|it| it.starts_with('*') && resource_matches(it, grant.subresource))
        })
    }

    /// The entry for this role, if it has a stock name and something beside the name bears it out.
    pub(crate) fn stock(&self) -> Option<&'static StockRole> {
        let has_stock_holder = self.standings.values().any(|standing| {
            standing.stock.is_some() && standing.bindings.iter().any(|(_, via)| via.is_none())
        });
        let name = &self.reference.name;
        StockRole::named(name)
            .filter(|stock| !self.grants.is_empty() && (has_stock_holder || stock.upstream))
    }

    pub(crate) fn compliance(&self) -> Compliance {
        let worst = self.standings.values().map(|standing| standing.compliance()).min();
        let granted = self.granted();
        let is_stock = self.stock().is_some_and(|stock| granted.iter().all(|it| stock.grants(*it)));
        match worst {
            Some(worst @ (Compliance::Violation | Compliance::Excepted)) => worst,
            Some(Compliance::System) | None if is_stock => Compliance::System,
            _ if !granted.is_empty() && granted.is_subset(&self.allowed) => Compliance::Compliant,
            _ if self.role.rules.is_empty() => Compliance::Compliant,
            Some(_) => Compliance::Excepted,
            None => Compliance::Inactive,
        }
    }

    pub(crate) fn can_exec(&self) -> bool {
        self.grants.iter().any(|traced| traced.grant.can_exec())
    }

    /// Lists only the `most` nearest.
    pub(crate) fn reachers(&self, routes: &mut Routes<'a>, most: usize) -> Reachers {
        if !self.can_exec() {
            return Reachers::default();
        }
        let holders: Vec<_> = self.standings.keys().copied().collect();
        routes.reachers(&self.reference.name, &holders, most, &self.topics)
    }

    pub(crate) fn check(
        &self,
        control: Control,
        subject: &Subject,
        standing: &Standing<'_>,
    ) -> ControlCheck {
        self.controls.check(control, subject, !standing.is_unscoped, &self.topics)
    }
}
