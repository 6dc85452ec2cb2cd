//! Who can become a holder, in any number of steps.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kubelet_access_api::{Link, Reacher, Route, Subject, SubjectKind};

use super::permissions::{Held, Permissions, with_groups};
use crate::{
    index::{
        Index,
        accounts::ServiceAccounts,
        topic::{Topic, Topics},
        workloads::Workloads,
    },
    model::{
        object::{Key, Kind},
        powers::Power::{self, *},
        subject::Accounts,
        text::mention,
    },
};

const CLIENT_SIGNERS: [&str; 2] = ["kubernetes.io/kube-apiserver-client", "kubernetes.io/*"];

/// A search backwards from the holders, breadth first, so each chain is a shortest one.
struct Search<'a, 't> {
    permissions: Permissions<'a>,
    topics: &'t Topics,
    /// The way from each subject that has been reached. A holder's is empty.
    chains: BTreeMap<&'a Subject, Vec<Link>>,
    pending: VecDeque<&'a Subject>,
    /// For each namespace, the subjects with a route-opening binding there that are not yet reached.
    candidates: BTreeMap<String, Vec<&'a Subject>>,
    powers: BTreeMap<&'a Subject, Vec<Held<'a>>>,
}

/// The routes by which one subject can become another.
pub(crate) struct Routes<'a> {
    permissions: Permissions<'a>,
    accounts: &'a ServiceAccounts,
    workloads: &'a Workloads,
}

impl<'a> Routes<'a> {
    pub(crate) fn new(index: &'a Index) -> Self {
        let permissions = Permissions::new(index);
        Self { permissions, accounts: &index.accounts, workloads: &index.workloads }
    }

    /// Who can come to hold exec through `role` or as one of its `holders`, nearest first.
    pub(crate) fn reachers(
        &self,
        role: &str,
        holders: &[&'a Subject],
        topics: &Topics,
    ) -> Vec<Reacher> {
        if holders.is_empty() {
            return Vec::new();
        }
        let mut search = Search {
            permissions: self.permissions,
            topics,
            chains: holders.iter().map(|holder| (*holder, Vec::new())).collect(),
            pending: holders.iter().copied().collect(),
            candidates: BTreeMap::new(),
            powers: BTreeMap::new(),
        };
        search.visit("", None, |subject, powers, topics| {
            self.grant_route(role, subject, powers, topics)
        });
        while let Some(target) = search.pending.pop_front() {
            let facts = self.target(target, holders.contains(&target), search.topics);
            for scope in [""].into_iter().chain(facts.namespace.as_deref()) {
                search.visit(scope, Some(target), |_, powers, _| facts.route(powers));
            }
        }
        let listed = search.chains.into_iter().filter(|(subject, chain)| {
            chain.first().is_some_and(|link| !is_control_plane(subject, &link.binding))
        });
        let mut reachers: Vec<_> =
            listed.map(|(subject, chain)| Reacher { subject: subject.clone(), chain }).collect();
        reachers.sort_by_key(|reacher| reacher.chain.len());
        reachers
    }

    fn grant_route(
        &self,
        role: &str,
        subject: &Subject,
        powers: &[Held<'a>],
        topics: &Topics,
    ) -> Option<(Route, &'a Key)> {
        let find = |power, name: Option<&str>| {
            powers.iter().find(|it| it.power == power && (it.name.is_none() || it.name == name))
        };
        let writes_bindings = powers.iter().any(|held| held.power == WriteClusterBindings);
        let by_binding = find(Bind, Some(role)).filter(|_| writes_bindings);

        let identities = with_groups(subject);
        let is_held = |name: &str| {
            topics.insert(Topic::role(name));
            let mut bindings = self.permissions.bindings.to(name, Kind::ClusterRoleBinding);
            bindings.any(|(_, binding)| binding.subjects.iter().any(|it| identities.contains(it)))
        };
        // With no name on either, the role to widen is the very one that gives them.
        let editable =
            powers.iter().filter(|held| matches!(held.power, Escalate | WriteClusterRoles));
        let by_escalation = editable.map(|held| held.name).find_map(|name| {
            find(WriteClusterRoles, name)
                .and(find(Escalate, name))
                .filter(|_| name.is_none_or(is_held))
        });
        by_binding.or(by_escalation).map(|held| (Route::GrantRole, held.binding))
    }

    fn target(&self, subject: &'a Subject, is_holder: bool, topics: &Topics) -> Target<'a> {
        topics.insert(Topic::subject(subject));
        let accounts = Accounts::of(subject);
        let mut target = Target {
            subject,
            namespace: None,
            tokens: Vec::new(),
            pods: Vec::new(),
            has_workloads: true,
        };
        match &accounts {
            Some(Accounts::InNamespace(namespace)) => target.namespace = Some(namespace.clone()),
            Some(accounts @ Accounts::One { namespace, name }) => {
                // Only the pods of holders are kept.
                let workloads = self.workloads.running_as(accounts).map(|(key, _)| key);
                let workloads: Vec<_> =
                    workloads.filter(|key| is_holder || key.kind != Kind::Pod).collect();
                target.has_workloads = !workloads.is_empty();
                target.pods = workloads
                    .iter()
                    .filter(|key| key.kind == Kind::Pod)
                    .map(|key| &*key.name)
                    .collect();
                target.tokens = self.accounts.token_secrets(namespace, name);
                target.namespace = Some(namespace.clone());
            }
            _ => {}
        }
        target
    }
}

impl<'a> Search<'a, '_> {
    fn visit(
        &mut self,
        scope: &str,
        target: Option<&'a Subject>,
        route: impl Fn(&Subject, &[Held<'a>], &Topics) -> Option<(Route, &'a Key)>,
    ) {
        let permissions = self.permissions;
        self.topics.insert(Topic::scope(scope));
        let mut candidates = self.candidates.remove(scope).unwrap_or_else(|| {
            let bindings = permissions.authority.route_bindings(scope);
            let bindings = bindings.filter_map(|key| permissions.bindings.get(key));
            Vec::from_iter(bindings.flat_map(|binding| &binding.subjects).collect::<BTreeSet<_>>())
        });
        candidates.retain(|subject| {
            let powers =
                self.powers.entry(subject).or_insert_with(|| permissions.of(subject, self.topics));
            // Whoever reaches another holder of exec is on that holder's report.
            if self.chains.contains_key(subject) || powers.iter().any(|held| held.power == Exec) {
                return false;
            }
            let Some((route, binding)) = route(subject, powers, self.topics) else { return true };
            let link = Link { route, binding: binding.to_string(), becomes: target.cloned() };
            let rest =
                target.and_then(|target| self.chains.get(target)).into_iter().flatten().cloned();
            self.chains.insert(subject, [link].into_iter().chain(rest).collect());
            self.pending.push_back(subject);
            false
        });
        self.candidates.insert(scope.into(), candidates);
    }
}

/// Somebody to become.
struct Target<'a> {
    subject: &'a Subject,
    /// Where it is a ServiceAccount, or the group of those in one namespace.
    namespace: Option<String>,
    tokens: Vec<&'a str>,
    pods: Vec<&'a str>,
    has_workloads: bool,
}

impl Target<'_> {
    fn route<'a>(&self, powers: &[Held<'a>]) -> Option<(Route, &'a Key)> {
        let in_scope = |it: &&Held<'_>| {
            it.binding.namespace.is_empty()
                || Some(&it.binding.namespace) == self.namespace.as_ref()
        };
        let on = |power: Power, accepts: &dyn Fn(&str) -> bool| {
            let mut held = powers.iter().filter(in_scope);
            held.find(|it| it.power == power && it.name.is_none_or(accepts)).map(|it| it.binding)
        };
        let any = |power| on(power, &|_| true);
        let Subject { kind, name, .. } = self.subject;
        let itself = |candidate: &str| candidate == name;

        let certificate = on(ApproveForSigner, &|signer| CLIENT_SIGNERS.contains(&signer))
            .filter(|_| {
                any(CreateCertificateRequests).and(any(ApproveCertificateRequests)).is_some()
            })
            // The API server refuses to sign for that one group.
            .filter(|_| name != "system:masters");
        let impersonation = match kind {
            SubjectKind::User => {
                on(ImpersonateUsers, &itself).or(any(ActOnProxyAsUser).and(on(ActAsUsers, &itself)))
            }
            // A group can only be taken on along with some user.
            SubjectKind::Group => any(ImpersonateUsers)
                .or(any(ImpersonateAccounts))
                .and(on(ImpersonateGroups, &itself)),
            SubjectKind::ServiceAccount => None,
        };
        let mut routes = vec![(Route::Impersonate, impersonation)];
        if self.namespace.is_some() {
            let account = |candidate: &str| *kind == SubjectKind::Group || candidate == name;
            let constrained = any(ActOnProxyAsAccount).and(on(ActAsAccounts, &account));
            routes.extend([
                (Route::Impersonate, on(ImpersonateAccounts, &account).or(constrained)),
                (
                    Route::MintToken,
                    on(MintTokens, &account).or(any(ReadSecrets).and(any(CreateSecrets))),
                ),
                (
                    Route::ReadToken,
                    on(ReadSecrets, &|it| self.tokens.contains(&it))
                        .filter(|_| !self.tokens.is_empty()),
                ),
                (Route::RunAs, any(CreateWorkloads).or(any(ChangeWorkloads))),
                (
                    Route::EnterPod,
                    on(EnterPods, &|it| self.pods.contains(&it)).filter(|_| self.has_workloads),
                ),
            ]);
        }
        routes.push((Route::SignCertificate, certificate));
        routes.into_iter().find_map(|(route, binding)| Some((route, binding?)))
    }
}

/// Kubernetes binds each of its controllers under the controller's own name. Chains lead through
/// these identities, but nobody needs telling that they exist.
fn is_control_plane(subject: &Subject, binding: &str) -> bool {
    let name = &subject.name;
    match (subject.kind, subject.namespace.as_deref()) {
        (SubjectKind::ServiceAccount, Some("kube-system")) => {
            binding.ends_with(&format!("system:controller:{name}"))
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
