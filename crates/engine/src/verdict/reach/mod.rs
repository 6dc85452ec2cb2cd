//! Who can become a holder, in any number of steps.

mod candidates;
mod step;

use std::{collections::BTreeMap, rc::Rc};

use kubelet_access_api::{Link, Reacher, Route, Subject, SubjectKind};

pub(crate) use self::step::ways_to_become_a_holder;
use self::{
    candidates::{Candidate, Candidates, Peers},
    step::{Target, may_become_a_user, self_grant},
};
use super::permissions::Permissions;
use crate::{
    index::{
        Index,
        topic::{Topic, Topics},
    },
    model::text::mention,
};

/// The routes by which one subject can become another.
pub(crate) struct Routes<'a> {
    permissions: Permissions<'a>,
    index: &'a Index,
    /// Made when the first role needs them.
    candidates: Option<Candidates<'a>>,
}

/// The subjects that lack exec but could obtain it.
#[derive(Default)]
pub(crate) struct Reachers {
    /// Nearest first.
    pub listed: Vec<Reacher>,
    pub count: usize,
}

/// A subject that the search has come to.
#[derive(Clone, Copy)]
struct Reached<'a> {
    subject: &'a Subject,
    /// How many steps it is from exec. A holder is at 0.
    distance: usize,
    /// The position of the subject that it can become. `None` if it can grant itself the role.
    becomes: Option<usize>,
}

/// A search backwards from the holders, breadth first, so each chain is a shortest one.
struct Search<'a, 's> {
    holders: &'s [&'a Subject],
    reached: Vec<Reached<'a>>,
    /// By [`Candidate::id`].
    is_reached: Vec<bool>,
}

impl<'a> Routes<'a> {
    pub(crate) fn new(index: &'a Index) -> Self {
        Self { permissions: Permissions::new(index), index, candidates: None }
    }

    /// Who can obtain exec through `role`, or by becoming one of its `holders`, which are sorted. Only
    /// the `most` nearest are listed.
    pub(crate) fn reachers(
        &mut self,
        role: &str,
        holders: &[&'a Subject],
        most: usize,
        topics: &Topics,
    ) -> Reachers {
        if holders.is_empty() {
            return Reachers::default();
        }
        let reached = self.search(role, holders, topics);
        let link = |it: &Reached<'a>| self.link(role, it, &reached, topics);
        let mut found: Vec<_> = (reached[holders.len()..].iter())
            .filter(|it| !is_control_plane(it.subject, || Some(link(it)?.binding)))
            .collect();
        let count = found.len();
        let rank = |it: &&Reached<'a>| (it.distance, it.subject);
        if count > most {
            found.select_nth_unstable_by_key(most, rank);
            found.truncate(most);
        }
        found.sort_unstable_by_key(rank);

        // Many chains end alike.
        let mut later_links = BTreeMap::new();
        let mut reacher = |first: &Reached<'a>| {
            let later = std::iter::successors(first.becomes, |next| reached[*next].becomes);
            let later = later.filter(|next| *next >= holders.len()).filter_map(|next| {
                later_links.entry(next).or_insert_with(|| link(&reached[next])).clone()
            });
            let chain = link(first).into_iter().chain(later).collect();
            Reacher { subject: first.subject.clone(), chain }
        };
        Reachers { listed: found.into_iter().map(&mut reacher).collect(), count }
    }

    /// The holders, and then everyone else in the order in which they were reached.
    fn search(&mut self, role: &str, holders: &[&'a Subject], topics: &Topics) -> Vec<Reached<'a>> {
        let Self { permissions, index, .. } = *self;
        let candidates = self.candidates.get_or_insert_with(|| Candidates::new(permissions));
        let holder = |subject: &&'a Subject| Reached { subject, distance: 0, becomes: None };
        let reached = holders.iter().map(holder).collect();
        let mut search = Search { holders, reached, is_reached: Vec::new() };

        topics.insert(Topic::scope(""));
        let mut cluster_wide = candidates.in_namespace("");
        let granting = cluster_wide.iter().flat_map(|peers| {
            peers.members.iter().copied().filter(|member| {
                self_grant(role, member.subject, &peers.powers, permissions, topics).is_some()
            })
        });
        search.add(granting.collect(), None);

        // Each of these lists loses a group of peers once the group has been reached.
        let mut against_users = cluster_wide.clone();
        against_users.retain(|peers| may_become_a_user(&peers.powers));
        let mut by_namespace = BTreeMap::new();
        let mut next = 0;
        while let Some(&Reached { subject, distance, .. }) = search.reached.get(next) {
            let target = Target::new(subject, distance == 0, index);
            let mut found = Vec::new();
            if let Some(namespace) = &target.namespace {
                topics.insert(Topic::subject(subject));
                topics.insert(Topic::scope(namespace));
                let local = (by_namespace.entry(namespace.clone()))
                    .or_insert_with(|| candidates.in_namespace(namespace));
                take_those_with_a_route(&mut cluster_wide, &target, &mut found);
                take_those_with_a_route(local, &target, &mut found);
            } else {
                take_those_with_a_route(&mut against_users, &target, &mut found);
            }
            search.add(found, Some(next));
            next += 1;
        }
        search.reached
    }

    /// The first step of a subject's chain. The search only found that there is one.
    fn link(
        &self,
        role: &str,
        from: &Reached<'a>,
        reached: &[Reached<'a>],
        topics: &Topics,
    ) -> Option<Link> {
        let Some(next) = from.becomes.map(|position| reached[position]) else {
            let powers = self.permissions.in_namespace(from.subject, "");
            let binding = self_grant(role, from.subject, &powers, self.permissions, topics)?;
            return Some(Link {
                route: Route::GrantRole,
                binding: binding.to_string(),
                becomes: None,
            });
        };
        let target = Target::new(next.subject, next.distance == 0, self.index);
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let (route, binding) =
            target.route(&self.permissions.in_namespace(from.subject, namespace))?;
        Some(Link { route, binding: binding.to_string(), becomes: Some(next.subject.clone()) })
    }
}

fn take_those_with_a_route<'a>(
    unreached: &mut Vec<Rc<Peers<'a>>>,
    target: &Target<'_>,
    found: &mut Vec<Candidate<'a>>,
) {
    for peers in unreached.extract_if(.., |peers| target.route(&peers.powers).is_some()) {
        found.extend(&peers.members);
    }
}

impl<'a> Search<'a, '_> {
    fn add(&mut self, mut found: Vec<Candidate<'a>>, becomes: Option<usize>) {
        let distance = 1 + becomes.map_or(0, |position| self.reached[position].distance);
        found.sort_by_key(|candidate| candidate.order);
        for Candidate { subject, id, .. } in found {
            self.is_reached.resize(self.is_reached.len().max(id + 1), false);
            let is_new = !std::mem::replace(&mut self.is_reached[id], true);
            if is_new && self.holders.binary_search(&subject).is_err() {
                self.reached.push(Reached { subject, distance, becomes });
            }
        }
    }
}

/// Kubernetes binds each of its controllers under the controller's own name. Chains lead through
/// these identities, but nobody needs telling that they exist.
fn is_control_plane(subject: &Subject, binding: impl FnOnce() -> Option<String>) -> bool {
    let name = &subject.name;
    match (subject.kind, subject.namespace.as_deref()) {
        (SubjectKind::ServiceAccount, Some("kube-system")) => {
            binding().is_some_and(|it| it.ends_with(&format!("system:controller:{name}")))
        }
        (SubjectKind::User, _) => {
            ["system:kube-controller-manager", "system:kube-scheduler"].contains(&&**name)
        }
        _ => false,
    }
}

/// "User a can run a pod as ServiceAccount b/c (RoleBinding b/d), which can …".
pub fn describe(Reacher { subject, chain }: &Reacher) -> String {
    let steps = chain.iter().map(|Link { route, binding, becomes }| {
        let target = becomes.as_ref().map(mention).unwrap_or_default();
        let step = match route {
            Route::Impersonate => format!("impersonate {target}"),
            Route::MintToken => format!("make a token for {target}"),
            Route::ReadToken => format!("read the token of {target}"),
            Route::RunAs => format!("run a pod as {target}"),
            Route::EnterPod => format!("enter a pod of {target}"),
            Route::SignCertificate => format!("get a certificate for {target}"),
            _ => "grant itself the access".into(),
        };
        format!("can {step} ({})", mention(binding))
    });
    format!("{} {}.", mention(subject), steps.collect::<Vec<_>>().join(", which "))
}
