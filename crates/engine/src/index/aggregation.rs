//! Which ClusterRoles feed which.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kubelet_access_api::Subresource;

use super::multimap::Multimap;
use crate::model::{
    rbac::Role,
    rule::{Grant, Rule},
};

/// ClusterRoles by name, with what each aggregate selects.
#[derive(Default)]
pub(crate) struct ClusterRoles {
    roles: BTreeMap<Arc<str>, Role>,
    aggregates: BTreeSet<Arc<str>>,
    /// For each role the aggregates that select it, and the other way round.
    selected_by: Multimap<Arc<str>, Arc<str>>,
    sources: Multimap<Arc<str>, Arc<str>>,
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

    /// As `get`, with a name that lives as long as the role.
    pub(crate) fn entry(&self, name: &str) -> Option<(&str, &Role)> {
        self.roles.get_key_value(name).map(|(name, role)| (&**name, role))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Role)> {
        self.roles.iter().map(|(name, role)| (&**name, role))
    }

    pub(crate) fn set(&mut self, name: &str, role: Option<Role>) {
        let name = Arc::<str>::from(name);
        let unchanged = |old: &Role| {
            role.as_ref()
                .is_some_and(|new| (&new.labels, &new.selectors) == (&old.labels, &old.selectors))
        };
        let keeps_its_links = self.get(&name).is_some_and(unchanged);
        if !keeps_its_links {
            self.link(&name, false);
        }
        self.aggregates.remove(&name);
        self.roles.remove(&name);
        if let Some(role) = role {
            self.aggregates.extend(role.is_aggregate().then(|| name.clone()));
            self.roles.insert(name.clone(), role);
        }
        if !keeps_its_links {
            self.link(&name, true);
        }
    }

    /// Enters the links to and from a role, or takes them out.
    fn link(&mut self, name: &Arc<str>, is_present: bool) {
        let Some(role) = self.roles.get(name) else { return };
        let selecting = self.aggregates.iter().filter(|it| self.roles[&***it].selects(role));
        let others = self.roles.iter().take_while(|_| role.is_aggregate());
        let selected = others.filter(|(_, other)| role.selects(other));
        let links = (selecting.map(|aggregate| (name, aggregate)))
            .chain(selected.map(|(source, _)| (source, name)));
        for (source, aggregate) in links {
            self.selected_by.set(source, aggregate, is_present);
            self.sources.set(aggregate, source, is_present);
        }
    }

    /// The role itself, and every aggregate that it feeds in any number of steps.
    pub(crate) fn downstream<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        reach([name], &self.selected_by)
    }

    /// The role itself, and every role that feeds it in any number of steps.
    pub(crate) fn upstream<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        reach([name], &self.sources)
    }

    /// Every role that feeds this one or any of its aggregates, and those themselves.
    pub(crate) fn relatives<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        reach(self.downstream(name), &self.sources)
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

fn reach<'a>(
    start: impl IntoIterator<Item = &'a str>,
    links: &'a Multimap<Arc<str>, Arc<str>>,
) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::from_iter(start);
    let mut pending = Vec::from_iter(reached.iter().copied());
    while let Some(name) = pending.pop() {
        pending.extend(links.get(name).map(|next| &**next).filter(|next| reached.insert(next)));
    }
    reached
}
