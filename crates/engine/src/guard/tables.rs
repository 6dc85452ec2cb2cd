//! What the guard on roles and bindings needs to know about the cluster.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kubelet_access_api::{Admission, Subject, Subresource};
use serde_json::{Value, json};
use strum::VariantArray;

use super::{
    excuses::{Excuse, Excuses, spelled},
    fit::{Row, Table},
};
use crate::{
    index::{Index, aggregation::Traced},
    model::{
        decode::Labels,
        kind::Kind,
        policy::{self, Policy},
        rule::served_verbs,
        stock::StockRole,
    },
};

const NODE: &str = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*";
/// A write to a role may go through every row of these two tables, within CEL's budget.
const MOST_SOURCES: usize = 1500;
const MOST_AGGREGATES: usize = 2000;
const ON_PROBATION: &str = "The role is narrowed, but in probation an undo may give that back. ";
const NOT_YET: &str =
    "The role does not grant that yet, but an exception or its stock name lets it. ";

static NO_LABELS: Labels = Labels::new();

/// The names of the ClusterRoles that a row is about.
pub(super) type Roles<'a> = Vec<&'a str>;

/// A role that a new selector could draw kubelet access from.
pub(super) struct Source<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
    pub granted: BTreeSet<Subresource>,
    pub forbidden: BTreeSet<Subresource>,
}

pub(super) struct Tables<'a> {
    index: &'a Index,
    level: Admission,
    excuses: Excuses<'a>,
}

fn glob_as_regex(glob: &str) -> String {
    let parts = glob.chars().map(|c| match c {
        '*' => ".*".into(),
        '?' => ".".into(),
        c if c.is_ascii_punctuation() => format!("\\{c}"),
        c => c.to_string(),
    });
    format!("(?s)^{}$", parts.collect::<String>())
}

impl<'a> Tables<'a> {
    pub(super) fn new(index: &'a Index, level: Admission, now: DateTime<Utc>) -> Self {
        Self { index, level, excuses: Excuses::new(index, now) }
    }

    /// A role that is not known counts as having no labels.
    fn selects(&self, policy: &Policy, role: &str) -> bool {
        policy.selects(role, self.index.cluster_roles.get(role).map_or(&NO_LABELS, |it| &it.labels))
    }

    fn selects_known(&self, policy: &Policy, role: &str) -> bool {
        self.index.cluster_roles.get(role).is_some_and(|it| policy.selects(role, &it.labels))
    }

    /// What this guard keeps from the holders of any of `roles`.
    fn forbidden<'r>(&self, roles: impl IntoIterator<Item = &'r str>) -> BTreeSet<Subresource> {
        let mut forbidden = BTreeSet::new();
        for role in roles {
            let selecting = || self.index.policies.values().filter(|it| self.selects(it, role));
            if selecting().filter_map(|policy| policy.spec.admission).max() == Some(self.level) {
                let allowed = policy::allowed(selecting());
                forbidden.extend(Subresource::VARIANTS.iter().filter(|it| !allowed.contains(it)));
            }
        }
        forbidden
    }

    /// What an undo could give a role at any moment. The guard treats that as granted.
    fn suspended_grants(&self, role: &'a str) -> Vec<Traced<'a>> {
        let mut grants = Vec::new();
        for origin in self.index.cluster_roles.upstream(role) {
            let removed = self.index.editable(origin).map(|it| it.removed_on_probation());
            for rule in removed.unwrap_or_default() {
                grants.extend(rule.grants().map(|grant| Traced { origin, index: 0, rule, grant }));
            }
        }
        grants
    }

    fn grants(&self, role: &'a str) -> Vec<Traced<'a>> {
        let mut grants = self.index.cluster_roles.trace(role);
        grants.extend(self.suspended_grants(role));
        grants
    }

    fn subjects(&self, role: &str) -> impl Iterator<Item = &'a Subject> + use<'a> {
        self.index.bindings.to(role, Kind::ClusterRoleBinding).flat_map(|(_, it)| &it.subjects)
    }

    /// For each holder, the numbers of the excuses that name it. `None` if no excuse names one.
    fn holders<'r>(&self, roles: impl IntoIterator<Item = &'r str>) -> Option<Value> {
        let subjects = roles.into_iter().flat_map(|role| self.subjects(role));
        let named: Option<BTreeSet<_>> = subjects.map(|it| self.excuses.naming(it)).collect();
        named.map(|named| json!(named))
    }

    pub(super) fn policies(&self) -> Table<(&'a str, &'a Policy)> {
        Table::smallest_first(self.index.policies.iter().map(|(name, policy)| {
            let spec = &policy.spec;
            let roles = spec.roles.clone().unwrap_or_default();
            let row = json!({
                "name": name,
                "names": roles.names.iter().flatten().map(|glob| glob_as_regex(glob)).collect::<Vec<_>>(),
                "selector": roles.selector.unwrap_or_default(),
                "level": spec.admission.unwrap_or_default() as u8,
                "states": spec.allow.is_some(),
                "allow": spec.allow.clone().unwrap_or_default(),
            });
            Row::listed(&row, (&**name, policy))
        }))
    }

    pub(super) fn exceptions(&self) -> Table<Roles<'a>> {
        Table::smallest_first(self.excuses.all.iter().map(|excuse| {
            let is_selected =
                |role: &&&str| excuse.policy.is_some_and(|(_, it)| self.selects_known(it, role));
            let row = json!({
                "number": excuse.number,
                "policy": excuse.policy.map_or("", |(name, _)| name),
                "roles": excuse.roles,
                "selected": excuse.roles.iter().filter(is_selected).collect::<Vec<_>>(),
                "subs": excuse.subresources,
                "scoped": excuse.needs_node_names,
                "voidUnder": excuse.void_under,
            });
            Row::listed(&row, excuse.roles.clone())
        }))
    }

    /// For each subject, the numbers of the excuses that name it. One that is tied to a binding reads
    /// as `BINDING/SUBJECT`. The subjects of the role that has the most come last.
    pub(super) fn excused(&self) -> Table<Roles<'a>> {
        let key = |(subject, binding): &(Subject, Option<&str>)| {
            binding.map(|name| format!("{name}/")).unwrap_or_default() + &spelled(subject)
        };
        let mut by_key = BTreeMap::<_, Vec<&Excuse<'a>>>::new();
        let mut bytes_by_role = BTreeMap::<_, usize>::new();
        for excuse in &self.excuses.all {
            let keys: Vec<_> = excuse.subjects.iter().map(key).collect();
            let bytes: usize = keys.iter().map(String::len).sum();
            excuse.roles.iter().for_each(|role| *bytes_by_role.entry(*role).or_default() += bytes);
            keys.into_iter().for_each(|key| by_key.entry(key).or_default().push(excuse));
        }
        let rows = by_key.into_iter().map(|(key, excuses)| {
            let numbers: BTreeSet<_> = excuses.iter().map(|excuse| excuse.number).collect();
            let roles: Roles<'a> = excuses.iter().flat_map(|it| &it.roles).copied().collect();
            Row::keyed(&key, &json!(numbers), roles)
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_cached_key(|row| row.about.iter().map(|role| bytes_by_role.get(role)).min());
        Table::in_order(rows)
    }

    /// For the roles that an excuse could cover: those that it names, and their sources.
    pub(super) fn holders_of_named_roles(&self) -> Table<Roles<'a>> {
        let upstream = |role| self.index.cluster_roles.upstream(role);
        let roles: BTreeSet<_> = self.excuses.roles().flat_map(upstream).collect();
        let row = |role| Some(Row::keyed(role, &self.holders([role])?, vec![role]));
        Table::smallest_first(roles.into_iter().filter_map(row))
    }

    /// Each comes with what is forbidden to its holders.
    pub(super) fn aggregates(&self) -> Table<(&'a str, BTreeSet<Subresource>)> {
        let roles = &self.index.cluster_roles;
        let rows = roles.iter().filter(|(_, role)| role.is_aggregate()).map(|(name, role)| {
            let reached = roles.downstream(name);
            let forbidden = self.forbidden(reached.iter().copied());
            let row = json!({
                "name": name,
                "selectors": role.selectors.iter().cloned().map(LabelSelector::from).collect::<Vec<_>>(),
                "forbidden": forbidden,
                "holders": self.holders(reached.iter().copied()).unwrap_or(json!([[]])),
                "names": reached,
            });
            Row::listed(&row, (name, forbidden))
        });
        Table::smallest_first(rows).at_most(MOST_AGGREGATES)
    }

    /// A name is left out where it cannot matter, so that roles with the same labels share a row.
    pub(super) fn sources(&self) -> Table<Source<'a>> {
        let anywhere = policy::allowed(self.index.policies.values());
        let may_be_forbidden = |it: &Traced<'_>| {
            let subresource = it.grant.subresource;
            !anywhere.contains(&subresource) || subresource == Subresource::Checkpoint
        };
        let rows = self.index.cluster_roles.iter().filter_map(|(name, role)| {
            let all = self.grants(name);
            let grants = || all.iter().filter(|it| may_be_forbidden(it)).map(|it| &it.grant);
            grants().next()?;
            let granted: BTreeSet<_> = grants().map(|it| it.subresource).collect();
            let unscoped: BTreeSet<_> =
                grants().filter(|it| it.nodes.is_empty()).map(|it| it.subresource).collect();
            let mut names: BTreeSet<_> = all.iter().map(|it| it.origin).chain([name]).collect();
            let forbidden = self.forbidden(names.iter().copied());
            names.retain(|name| self.excuses.for_role(name).next().is_some());
            let row = json!({
                "name": if role.is_aggregate() { name } else { "" },
                "labels": role.labels,
                "subs": granted,
                "unscoped": unscoped,
                "forbidden": forbidden,
                "names": names,
            });
            Some(Row::listed(&row, Source { name, labels: &role.labels, granted, forbidden }))
        });
        Table::smallest_first(rows).at_most(MOST_SOURCES)
    }

    /// For each role, what binding it would give that is forbidden, and the excuses for that.
    pub(super) fn bound(&self) -> Table<Roles<'a>> {
        let known = self.index.cluster_roles.iter().map(|(name, _)| name);
        let names: BTreeSet<_> = known.chain(self.excuses.roles()).collect();
        Table::smallest_first(names.into_iter().filter_map(|name| {
            let (mut grants, mut note) = (self.forbidden_grants(name), "");
            if grants.is_empty() {
                (grants, note) = (self.admissible_grants(name), NOT_YET);
            } else if !self.suspended_grants(name).is_empty() {
                note = ON_PROBATION;
            }
            let mut by_excuses = BTreeMap::<_, BTreeSet<_>>::new();
            for (subresource, excuses) in grants {
                by_excuses.entry(excuses).or_default().insert(subresource);
            }
            let entry = |(excuses, subs)| json!({"subs": subs, "excuses": excuses, "note": note});
            let entries: Vec<_> = by_excuses.into_iter().map(entry).collect();
            (!entries.is_empty()).then(|| Row::keyed(name, &json!(entries), vec![name]))
        }))
    }

    fn forbidden_grants(&self, name: &'a str) -> Vec<(Subresource, BTreeSet<usize>)> {
        let roles = &self.index.cluster_roles;
        let feeders = roles.upstream(name);
        let (mut found, mut by_origin) = (Vec::new(), BTreeMap::new());
        for Traced { origin, grant, .. } in self.grants(name) {
            let (forbidden, excuses) = by_origin.entry(origin).or_insert_with(|| {
                let path = &roles.downstream(origin) & &feeders;
                (self.forbidden(path.iter().copied()), self.excuses_along(name, &path))
            });
            if forbidden.contains(&grant.subresource) {
                let fits = |excuse: &&&Excuse<'_>| {
                    excuse.subresources.contains(&grant.subresource)
                        && !(excuse.needs_node_names && grant.nodes.is_empty())
                };
                let numbers = excuses.iter().filter(fits).map(|excuse| excuse.number);
                found.push((grant.subresource, numbers.collect()));
            }
        }
        found
    }

    /// As in a report: an exception for any role between a rule's source and the `bound` role, in a
    /// policy that selects any of them, and the stock subjects of the bound role alone.
    fn excuses_along(&self, bound: &str, path: &BTreeSet<&str>) -> Vec<&Excuse<'a>> {
        let counts = |excuse: &&Excuse<'_>| match excuse.policy {
            Some((_, policy)) => path.iter().any(|role| self.selects_known(policy, role)),
            None => excuse.roles == [bound],
        };
        path.iter().flat_map(|role| self.excuses.for_role(role)).filter(counts).collect()
    }

    /// The forbidden access that the guard would let a role be created with. A binding that comes
    /// with the role would be judged before the guard learns of the role, so it is guarded now.
    fn admissible_grants(&self, name: &str) -> Vec<(Subresource, BTreeSet<usize>)> {
        if self.index.cluster_roles.get(name).is_some() && StockRole::named(name).is_none() {
            return Vec::new();
        }
        let admissible = |subresource| {
            let fitting = self.excuses.for_role(name).filter(|excuse| {
                excuse.subresources.contains(&subresource)
                    && excuse.policy.is_none_or(|(_, policy)| self.selects(policy, name))
            });
            let numbers: BTreeSet<_> = fitting.map(|excuse| excuse.number).collect();
            let is_excused =
                |it| self.excuses.naming(it).is_some_and(|it| !it.is_disjoint(&numbers));
            (!numbers.is_empty() && self.subjects(name).all(is_excused))
                .then_some((subresource, numbers))
        };
        self.forbidden([name]).into_iter().filter_map(admissible).collect()
    }
}

/// How a rule can grant each subresource.
pub(super) fn served() -> impl Iterator<Item = Value> {
    Subresource::VARIANTS.iter().map(|subresource| {
        let node = match subresource {
            Subresource::Proxy => format!("^({NODE}|((https?)?:)?{NODE}:[0-9]*)$"),
            _ => format!("^{NODE}$"),
        };
        let resources = ["*".into(), format!("nodes/{subresource}"), format!("*/{subresource}")];
        json!({"sub": subresource, "resources": resources, "verbs": served_verbs(*subresource), "node": node})
    })
}
