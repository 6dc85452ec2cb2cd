//! Decides which parts of a repository are judged together.
//!
//! Each part has an address: the steps of its path, and then those by which it is deployed. Where two parts
//! define one object, the steps at which their addresses part are alternatives, as `prod` and `staging` are.
//! An environment is one choice among alternatives, with all that lies in none. Alternatives of one name
//! belong together.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use chrono::Utc;
use kubelet_access_api::RoleRef;
use kubelet_access_engine::{Index, Key, Kind, Object, Resource};
use kubelet_access_manifests::Origin;

use crate::{
    keys::cluster_key,
    layout::{heads_a_folder, is_an_alternative},
    owner::Owner,
    provenance::Provenance,
    unit::{Item, Part},
};

pub(crate) struct Placed<'a> {
    pub address: Vec<String>,
    pub part: &'a Part,
    /// These three are as in [`Provenance`].
    pub entry: Rc<Path>,
    pub deployer: Option<&'a Owner>,
    pub is_in_the_paths: bool,
    /// The paths that were given, past any links.
    pub paths: &'a [PathBuf],
}

/// What one cluster would get.
#[derive(Default)]
pub struct Environment {
    /// `None` where there is only one.
    pub name: Option<String>,
    /// In the order in which they are applied.
    pub objects: Vec<Object>,
    /// The custom resources that bear on agents.
    pub resources: Vec<Resource>,
    /// Where each of the objects comes from.
    pub provenances: BTreeMap<Key, Provenance>,
    /// For each object that not all environments get, the alternative that it lies in.
    pub homes: BTreeMap<Key, String>,
    /// The earlier definitions of what one part defines twice.
    pub defined_twice: BTreeMap<Key, Provenance>,
}

/// A role that an environment borrows from another.
struct Lent<'a> {
    item: &'a Item,
    from: &'a Placed<'a>,
}

type Address<'a> = &'a [String];

pub(crate) fn environments(parts: &[Placed<'_>]) -> Vec<Environment> {
    let alternatives = &(&conventional(parts) | &conflicting(parts));
    let within = |placed: &Placed<'_>| {
        Vec::from_iter(
            (1..=placed.address.len())
                .filter(|length| alternatives.contains(&placed.address[..*length])),
        )
    };
    let names = names_of(alternatives);
    let mut by_choices = BTreeMap::<Vec<&str>, Vec<(usize, Option<String>)>>::new();
    for (position, placed) in parts.iter().enumerate() {
        let lengths = within(placed);
        let choices = lengths.iter().map(|length| &*placed.address[length - 1]).collect();
        let home = lengths.last().and_then(|length| names.get(&placed.address[..*length]).cloned());
        by_choices.entry(choices).or_default().push((position, home));
    }
    let all = Vec::from_iter(by_choices.keys());
    // In this order, whatever extends a list of choices comes right after it.
    let is_whole = |(position, choices): &(usize, &&Vec<&str>)| {
        all.get(position + 1).is_none_or(|next| !next.starts_with(choices))
    };
    let mut environments = Vec::new();
    for (_, choices) in all.iter().enumerate().filter(is_whole) {
        let levels = (0..=choices.len()).filter_map(|length| by_choices.get(&choices[..length]));
        let mut members = Vec::from_iter(levels.flatten());
        members.sort();
        let homes =
            BTreeSet::from_iter(by_choices[*choices].iter().filter_map(|(_, home)| home.clone()));
        let name = if homes.len() > 1 { Some(choices.join("/")) } else { homes.into_iter().next() };
        let mut environment = Environment { name, ..Default::default() };
        members
            .iter()
            .for_each(|(position, home)| environment.add(&parts[*position], home.as_deref()));
        environments.push(environment);
    }
    if environments.len() > 1 {
        lend_roles(parts, &mut environments);
    }
    environments.extend(environments.is_empty().then(Environment::default));
    environments
}

impl Environment {
    /// The ClusterRoles that the files define.
    pub fn cluster_roles(&self) -> impl Iterator<Item = (&Key, &Provenance)> {
        self.provenances.iter().filter(|(key, _)| key.kind == Kind::ClusterRole)
    }

    /// Overlays may make several roles of one that is written.
    pub fn roles_made_from(&self, base: &Origin) -> impl Iterator<Item = (&Key, &Provenance)> {
        self.cluster_roles()
            .filter(|(_, role)| role.base.as_ref().is_some_and(|it| it.is_same_place(base)))
    }

    fn add(&mut self, placed: &Placed<'_>, home: Option<&str>) {
        placed.part.items.iter().for_each(|item| self.add_item(item, placed, home));
        self.resources.extend(placed.part.resources.iter().cloned());
    }

    fn add_item(
        &mut self,
        Item { object, provenance }: &Item,
        from: &Placed<'_>,
        home: Option<&str>,
    ) {
        let key = object.key();
        let written = provenance.base.as_ref().and_then(Origin::path);
        let provenance = Provenance {
            entry: Some(from.entry.clone()),
            deployer: from.deployer.cloned(),
            is_in_the_paths: from.is_in_the_paths
                || written.is_some_and(|file| from.paths.iter().any(|it| file.starts_with(it))),
            ..provenance.clone()
        };
        let earlier = self.provenances.insert(key.clone(), provenance);
        if let Some(earlier) = earlier.filter(|_| is_rbac(key) || !self.objects.contains(object)) {
            self.defined_twice.insert(key.clone(), earlier);
        }
        self.homes.extend(home.map(|home| (key.clone(), home.into())));
        self.objects.push(object.clone());
    }
}

/// A path, or what follows the last object that deploys or carries something, if that tells it apart.
fn names_of<'a>(alternatives: &BTreeSet<Address<'a>>) -> BTreeMap<Address<'a>, String> {
    let mut by_short_name = BTreeMap::<_, Vec<_>>::new();
    for address in alternatives {
        let is_label = |step: &String| step.starts_with(char::is_uppercase) && step.contains(' ');
        let start = address.iter().rposition(is_label).unwrap_or_default();
        by_short_name.entry(spelled_out(&address[start..])).or_default().push(*address);
    }
    let mut names = BTreeMap::new();
    for (short, all) in by_short_name {
        names.extend(
            all.iter()
                .map(|it| (*it, if all.len() == 1 { short.clone() } else { spelled_out(it) })),
        );
    }
    names
}

fn spelled_out(address: Address<'_>) -> String {
    let steps = address.iter().filter(|step| address.len() == 1 || !heads_a_folder(step.as_ref()));
    Vec::from_iter(steps.map(String::as_str)).join("/").replacen("//", "/", 1)
}

/// Folders such as `clusters/prod` are alternatives even if they define nothing alike.
fn conventional<'a>(parts: &'a [Placed<'_>]) -> BTreeSet<Address<'a>> {
    let mut by_parent = BTreeMap::<_, BTreeSet<_>>::new();
    for Placed { address, .. } in parts.iter().filter(|it| !it.part.items.is_empty()) {
        for (position, [parent, child, _]) in address.array_windows().enumerate() {
            if is_an_alternative(&Path::new(parent).join(child)) {
                by_parent
                    .entry(&address[..=position])
                    .or_default()
                    .insert(&address[..position + 2]);
            }
        }
    }
    by_parent.into_values().filter(|children| children.len() > 1).flatten().collect()
}

/// Many parts of one cluster may state the same ServiceAccount, but hardly the same role.
fn is_rbac(key: &Key) -> bool {
    matches!(key.kind, Kind::ClusterRole | Kind::ClusterRoleBinding)
}

fn conflicting<'a>(parts: &'a [Placed<'_>]) -> BTreeSet<Address<'a>> {
    let mut definitions = BTreeMap::<&Key, Vec<(Address<'_>, &Object)>>::new();
    for Placed { address, part, .. } in parts {
        part.items.iter().for_each(|it| {
            definitions.entry(it.object.key()).or_default().push((address, &it.object))
        });
    }
    let mut alternatives = BTreeSet::new();
    for (key, mut all) in definitions {
        if !is_rbac(key) && all.iter().all(|(_, object)| *object == all[0].1) {
            continue;
        }
        all.sort_by_key(|(address, _)| *address);
        for [(a, _), (b, _)] in all.array_windows().filter(|[a, b]| a.0 != b.0) {
            let shared = a.iter().zip(*b).take_while(|(a, b)| a == b).count();
            alternatives.extend([a, b].into_iter().filter_map(|address| address.get(..=shared)));
        }
    }
    alternatives
}

/// Alternatives may have been told apart wrongly, and that must hide no holder. So a binding whose role its
/// environment lacks gets that role from any other, the one that grants most if there are several.
fn lend_roles(parts: &[Placed<'_>], environments: &mut [Environment]) {
    let mut roles = BTreeMap::<&Key, Lent<'_>>::new();
    for from in parts {
        for item in from.part.items.iter().filter(|it| it.object.key().kind == Kind::ClusterRole) {
            let known = roles.entry(item.object.key()).or_insert(Lent { item, from });
            if item.object.grants_exec() && !known.item.object.grants_exec() {
                *known = Lent { item, from };
            }
        }
    }
    for environment in environments.iter_mut() {
        let bound = environment.objects.iter().filter_map(Object::bound_role);
        let bound = BTreeSet::from_iter(bound.map(|name| cluster_key(Kind::ClusterRole, name)));
        for key in bound {
            if let Some(Lent { item, from }) =
                roles.get(&key).filter(|_| !environment.provenances.contains_key(&key))
            {
                environment.add_item(item, from, None);
            }
        }
    }
    let may_feed = |Lent { item, .. }: &Lent<'_>| {
        item.object.grants_exec()
            && item.provenance.origin.object()["metadata"]["labels"].is_object()
    };
    lend_to_aggregates(roles.into_values().filter(may_feed).collect(), environments);
}

/// The same for roles that nobody holds where they are defined, and that would feed a bound aggregate elsewhere.
fn lend_to_aggregates(mut roles: Vec<Lent<'_>>, environments: &mut [Environment]) {
    let has = |environment: &Environment, role: &Item| {
        environment.provenances.contains_key(role.object.key())
    };
    let index_of = |environment: &Environment, added: Option<&Object>| {
        let rbac = environment.objects.iter().filter(|it| is_rbac(it.key()));
        Index::from_manifests(rbac.chain(added).cloned())
    };
    let is_held = |index: &Index, role: &Item| {
        let evaluation =
            index.evaluate(&RoleRef::cluster_role(&role.object.key().name), Utc::now());
        evaluation.is_some_and(|it| it.status.subject_count > 0)
    };
    for environment in environments.iter() {
        let index = LazyCell::new(|| index_of(environment, None));
        roles.retain(|Lent { item: role, .. }| !(has(environment, role) && is_held(&index, role)));
    }
    for environment in environments {
        for Lent { item: role, from } in &roles {
            if !has(environment, role) && is_held(&index_of(environment, Some(&role.object)), role)
            {
                environment.add_item(role, from, None);
            }
        }
    }
}
