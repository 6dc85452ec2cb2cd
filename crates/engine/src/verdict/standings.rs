//! Who holds a role's grants, and what excuses each of them.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
};

use chrono::{DateTime, Utc};
use kubelet_access_api::{Compliance, Exception, Subject, Subresource};

use super::{controls::Controls, exception_rules::shortfall};
use crate::{
    index::{
        aggregation::{ClusterRoles, Traced},
        bindings::Bindings,
        topic::Topics,
    },
    model::{kind::Kind, policy::Policy, stock::StockRole},
};

/// An exception, with the name of its policy.
pub(crate) type Named<'a> = (&'a str, &'a Exception);

/// A map that is filled in order leaves its nodes half empty, so the values are boxed.
pub(crate) type Standings<'a> = BTreeMap<&'a Subject, Box<Standing<'a>>>;

/// How one subject stands with one role.
#[derive(Default)]
pub(crate) struct Standing<'a> {
    /// Each binding's name, and the aggregate that it is to, unless it is to the role itself.
    pub bindings: Vec<(&'a str, Option<&'a str>)>,
    pub violates: BTreeSet<Subresource>,
    pub excused_by: Vec<Named<'a>>,
    /// Exceptions that would excuse a violation, had they not expired or been voided.
    pub lapsed: Vec<Named<'a>>,
    /// Whether it holds the access on every node.
    pub is_unscoped: bool,
    pub stock: Option<&'static str>,
    holds_more_than_stock: bool,
}

impl Standing<'_> {
    fn new() -> Self {
        // Most subjects have one binding, and an empty `Vec` would grow to four.
        Self { bindings: Vec::with_capacity(1), ..Default::default() }
    }

    /// Whether it holds access that policy does not allow to everyone, with an exception or without.
    pub(crate) fn exceeds_policy(&self) -> bool {
        !self.violates.is_empty() || !self.excused_by.is_empty()
    }

    pub(crate) fn compliance(&self) -> Compliance {
        if !self.violates.is_empty() {
            Compliance::Violation
        } else if !self.excused_by.is_empty() {
            Compliance::Excepted
        } else if self.holds_more_than_stock {
            Compliance::Compliant
        } else {
            Compliance::System
        }
    }
}

/// Works out who holds a role's grants.
pub(super) struct HolderSearch<'a, 'c> {
    pub roles: &'a ClusterRoles,
    pub bindings: &'a Bindings,
    pub policies: &'a BTreeMap<String, Policy>,
    pub controls: &'c Controls<'a>,
    pub now: DateTime<Utc>,
}

/// The exceptions that name some role on a grant's way, and the policies whose rules bind them.
#[derive(Clone, Default)]
struct Offer<'a> {
    exceptions: Vec<Named<'a>>,
    policies: Vec<&'a Policy>,
}

impl<'a> HolderSearch<'a, '_> {
    /// The cluster-wide holders of `grants`, which are those of `role`.
    pub(super) fn standings(
        &self,
        role: &'a str,
        grants: &[Traced<'a>],
        allowed: &BTreeSet<Subresource>,
        topics: &Topics,
    ) -> Standings<'a> {
        let mut standings = Standings::new();
        let origins: BTreeSet<_> = grants.iter().map(|traced| traced.origin).collect();
        let excepted = origins.into_iter().filter_map(|it| Some((it, self.fed_if_excepted(it)?)));
        let excepted: BTreeMap<_, _> = excepted.collect();
        for bound in self.roles.downstream(role) {
            let mut bindings = self.bindings.to(bound, Kind::ClusterRoleBinding).peekable();
            if bindings.peek().is_none() {
                continue;
            }
            let held = self.held_through(bound, grants, &excepted);
            if held.is_empty() {
                continue;
            }
            let stock_role = StockRole::named(bound);
            for (key, binding) in bindings {
                for subject in &binding.subjects {
                    let standing =
                        standings.entry(subject).or_insert_with(|| Standing::new().into());
                    standing.bindings.push((&key.name, (bound != role).then_some(bound)));
                    let distribution =
                        stock_role.and_then(|it| it.distribution(subject, &key.name));
                    for (Traced { grant, .. }, offer) in &held {
                        let (subresource, is_scoped) =
                            (&grant.subresource, !grant.nodes.is_empty());
                        if distribution.is_some()
                            && stock_role.is_some_and(|it| it.grants(*subresource))
                        {
                            standing.stock = distribution;
                            continue;
                        }
                        standing.holds_more_than_stock = true;
                        if !allowed.contains(subresource) {
                            standing.is_unscoped |= !is_scoped;
                            let is_live = |it: &Exception| {
                                self.is_live(offer, it, subject, is_scoped, topics)
                            };
                            standing.excuse(subject, *subresource, &offer.exceptions, is_live);
                        }
                    }
                }
            }
        }
        standings
    }

    /// Whether `role` has holders, and each would be excepted if the role granted `nodes/proxy`.
    pub(super) fn would_except_all(&self, role: &'a str, is_scoped: bool, topics: &Topics) -> bool {
        let Some(fed) = self.fed_if_excepted(role) else { return false };
        let mut holders = Vec::new();
        for bound in &fed {
            let offer = self.exceptions_along(&(&fed & &self.roles.upstream(bound)));
            let bindings = self.bindings.to(bound, Kind::ClusterRoleBinding);
            for subject in bindings.flat_map(|(_, binding)| &binding.subjects) {
                let mut standing = Standing::default();
                let is_live = |it: &Exception| self.is_live(&offer, it, subject, is_scoped, topics);
                standing.excuse(subject, Subresource::Proxy, &offer.exceptions, is_live);
                holders.push(standing);
            }
        }
        !holders.is_empty() && holders.iter().all(|standing| standing.violates.is_empty())
    }

    fn is_live(
        &self,
        offer: &Offer<'a>,
        exception: &Exception,
        subject: &Subject,
        is_scoped: bool,
        topics: &Topics,
    ) -> bool {
        offer.policies.iter().all(|policy| shortfall(policy, exception, self.now).is_none())
            && self.controls.is_live(exception, subject, is_scoped, topics)
    }

    /// The roles that `origin` feeds, and itself, if an exception names any of them.
    fn fed_if_excepted(&self, origin: &'a str) -> Option<BTreeSet<&'a str>> {
        let fed = self.roles.downstream(origin);
        let is_named =
            |role| self.policies.values().any(|it| it.exceptions_for(role).next().is_some());
        fed.iter().copied().any(is_named).then_some(fed)
    }

    /// The grants that binding `bound` confers, each with the exceptions that could excuse it.
    /// `excepted` has [`Self::fed_if_excepted`] for each of their origins.
    fn held_through<'g>(
        &self,
        bound: &'a str,
        grants: &'g [Traced<'a>],
        excepted: &BTreeMap<&str, BTreeSet<&'a str>>,
    ) -> Vec<(&'g Traced<'a>, Offer<'a>)> {
        let feeders = LazyCell::new(|| self.roles.upstream(bound));
        let along = |fed| self.exceptions_along(&(fed & &*feeders));
        let mut by_origin = BTreeMap::new();
        let held = grants.iter().filter(|it| self.roles.grants(bound, it.grant.subresource));
        held.map(|traced| {
            let exceptions = (by_origin.entry(traced.origin))
                .or_insert_with(|| excepted.get(traced.origin).map(along).unwrap_or_default());
            (traced, exceptions.clone())
        })
        .collect()
    }

    /// A rule's way from its source to the bound role is one grant, so an exception for any role on
    /// `path`, in a policy that selects any of them, gives the same answer in all their reports.
    fn exceptions_along(&self, path: &BTreeSet<&str>) -> Offer<'a> {
        let policies = self.policies.iter().filter(|(_, policy)| {
            path.iter().any(|name| {
                self.roles.get(name).is_some_and(|role| policy.selects(name, &role.labels))
            })
        });
        let naming = |(name, policy): (&'a String, &'a Policy)| {
            path.iter().flat_map(|role| policy.exceptions_for(role)).map(move |it| (&**name, it))
        };
        Offer {
            exceptions: policies.clone().flat_map(naming).collect(),
            policies: policies.map(|(_, it)| it).collect(),
        }
    }
}

impl<'a> Standing<'a> {
    fn excuse(
        &mut self,
        subject: &Subject,
        subresource: Subresource,
        exceptions: &[Named<'a>],
        is_live: impl Fn(&Exception) -> bool,
    ) {
        let (live, lapsed): (Vec<Named<'a>>, _) = (exceptions.iter().copied())
            .filter(|(_, it)| {
                it.subresources.contains(&subresource) && it.subjects.contains(subject)
            })
            .partition(|(_, it)| is_live(it));
        if live.is_empty() {
            self.violates.insert(subresource);
            add(&mut self.lapsed, lapsed);
        }
        add(&mut self.excused_by, live);
    }
}

fn add<'a>(known: &mut Vec<Named<'a>>, more: Vec<Named<'a>>) {
    known.extend(more);
    known.sort_by_key(|(policy, exception)| (*policy, &exception.name));
    known.dedup_by_key(|(policy, exception)| (*policy, &exception.name));
}
