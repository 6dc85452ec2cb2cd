//! Which ClusterRoles feed which.

use std::collections::{BTreeMap, BTreeSet};

use kubelet_access_api::Subresource;

use crate::model::{
    rbac::Role,
    rule::{Grant, Rule},
};

/// ClusterRoles by name, with the aggregates among them at hand.
#[derive(Default)]
pub(crate) struct ClusterRoles {
    roles: BTreeMap<String, Role>,
    aggregates: BTreeSet<String>,
}

/// A grant, traced to the rule in which it was written.
pub(crate) struct Traced<'a> {
    pub origin: &'a str,
    pub index: usize,
    pub rule: &'a Rule,
    pub grant: Grant<'a>,
}

impl ClusterRoles {
    pub(crate) fn get(&self, name: &str) -> Option<&Role> {
        self.roles.get(name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Role)> {
        self.roles.iter().map(|(name, role)| (&**name, role))
    }

    pub(crate) fn set(&mut self, name: &str, role: Option<Role>) {
        if role.as_ref().is_some_and(Role::is_aggregate) {
            self.aggregates.insert(name.into());
        } else {
            self.aggregates.remove(name);
        }
        match role {
            Some(role) => self.roles.insert(name.into(), role),
            None => self.roles.remove(name),
        };
    }

    /// The role itself, and every aggregate that it feeds in any number of steps.
    pub(crate) fn downstream<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        self.reach(name, |source| {
            let aggregates = self.aggregates.iter().map(String::as_str);
            aggregates.filter(|name| self.get(name).is_some_and(|it| it.selects(source))).collect()
        })
    }

    /// The role itself, and every role that feeds it in any number of steps.
    pub(crate) fn upstream<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        self.reach(name, |aggregate| match aggregate.is_aggregate() {
            true => self.iter().filter(|(_, it)| aggregate.selects(it)).map(|it| it.0).collect(),
            false => Vec::new(),
        })
    }

    fn reach<'a>(&self, start: &'a str, next: impl Fn(&Role) -> Vec<&'a str>) -> BTreeSet<&'a str> {
        let mut reached = BTreeSet::from([start]);
        let mut pending = vec![start];
        while let Some(name) = pending.pop() {
            let neighbours = self.get(name).map(&next).unwrap_or_default();
            pending.extend(neighbours.into_iter().filter(|name| reached.insert(name)));
        }
        reached
    }

    /// What the role's stored rules grant. The authorizer reads nothing else, so aggregation only
    /// says where a rule came from. A rule that two sources share is traced to both.
    pub(crate) fn trace<'a>(&'a self, name: &'a str) -> Vec<Traced<'a>> {
        let sources: Vec<_> = (self.upstream(name).into_iter())
            .filter_map(|source| Some((source, self.get(source)?)))
            .filter(|(source, _)| *source != name)
            .collect();
        let mut traced = Vec::new();
        for (index, rule) in self.get(name).into_iter().flat_map(|role| &role.rules) {
            let copies = sources.iter().filter_map(|(source, role)| {
                let (index, _) = role.rules.iter().find(|(_, other)| other == rule)?;
                Some((*source, *index, role.is_aggregate()))
            });
            let mut origins: Vec<_> = copies.filter(|copy| !copy.2).map(|c| (c.0, c.1)).collect();
            if origins.is_empty() {
                origins.push((name, *index));
            }
            for (origin, index) in origins {
                traced.extend(rule.grants().map(|grant| Traced { origin, index, rule, grant }));
            }
        }
        traced.sort_by_key(|traced| (traced.grant.subresource, traced.origin, traced.index));
        traced.dedup_by_key(|traced| (traced.grant.subresource, traced.origin, traced.index));
        traced
    }

    pub(crate) fn grants(&self, name: &str, subresource: Subresource) -> bool {
        self.get(name).is_some_and(|role| role.grants(subresource))
    }
}
