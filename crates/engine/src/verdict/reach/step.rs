//! The ways in which one subject can become another, or grant itself a role, in a single step.

use kubelet_access_api::{Route, Subject, SubjectKind};

use crate::{
    index::{
        Index,
        topic::{Topic, Topics},
    },
    model::{
        kind::Kind,
        object::Key,
        powers::Power::{self, *},
        subject::Accounts,
    },
    verdict::permissions::{Held, Permissions, with_groups},
};

const CLIENT_SIGNERS: [&str; 2] = ["kubernetes.io/kube-apiserver-client", "kubernetes.io/*"];

/// Somebody to become.
pub(super) struct Target<'a> {
    subject: &'a Subject,
    /// Where it is a ServiceAccount, or the group of those in one namespace.
    pub namespace: Option<String>,
    tokens: Vec<&'a str>,
    pods: Vec<&'a str>,
    has_workloads: bool,
    get_enters_pods: bool,
}

impl<'a> Target<'a> {
    pub(super) fn new(subject: &'a Subject, is_holder: bool, index: &'a Index) -> Self {
        let Index { accounts, workloads, nodes, .. } = index;
        let mut target = Self {
            subject,
            namespace: None,
            tokens: Vec::new(),
            pods: Vec::new(),
            has_workloads: true,
            get_enters_pods: nodes.may_exec_by_get(),
        };
        match &Accounts::of(subject) {
            Some(Accounts::InNamespace(namespace)) => target.namespace = Some(namespace.clone()),
            Some(account @ Accounts::One { namespace, name }) => {
                // Only the pods of holders are kept.
                let keys = workloads.running_as(account).map(|(key, _)| key);
                let keys: Vec<_> = keys.filter(|key| is_holder || key.kind != Kind::Pod).collect();
                let pods = keys.iter().filter(|key| key.kind == Kind::Pod);
                target.pods = pods.map(|key| &*key.name).collect();
                target.has_workloads = !keys.is_empty();
                target.tokens = accounts.token_secrets(namespace, name);
                target.namespace = Some(namespace.clone());
            }
            _ => {}
        }
        target
    }

    /// The way in that `powers` open, and the binding that gives it.
    pub(super) fn route<'k>(&self, powers: &[Held<'k>]) -> Option<(Route, &'k Key)> {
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
            let is_its_pod = |pod: &str| self.pods.contains(&pod);
            let by_get = self.get_enters_pods.then(|| on(EnterPodsByGet, &is_its_pod)).flatten();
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
                    on(EnterPods, &is_its_pod).or(by_get).filter(|_| self.has_workloads),
                ),
            ]);
        }
        routes.push((Route::SignCertificate, certificate));
        routes.into_iter().find_map(|(route, binding)| Some((route, binding?)))
    }
}

/// False if `powers` open no way to any target that lacks a namespace, such as a user.
pub(super) fn may_become_a_user(powers: &[Held<'_>]) -> bool {
    let has = |power| powers.iter().any(|held| held.power == power);
    [ImpersonateUsers, ImpersonateGroups, ActAsUsers].into_iter().any(has)
        || [ApproveForSigner, CreateCertificateRequests].into_iter().all(has)
}

/// The binding that lets `subject` give itself `role`, or widen a role that it holds.
pub(super) fn self_grant<'a>(
    role: &str,
    subject: &Subject,
    powers: &[Held<'a>],
    Permissions { bindings, restrained, .. }: Permissions<'_>,
    topics: &Topics,
) -> Option<&'a Key> {
    let find = |power, name: Option<&str>| {
        powers.iter().find(|it| it.power == power && (it.name.is_none() || it.name == name))
    };
    let writes_bindings = powers.iter().any(|held| held.power == WriteClusterBindings);
    let by_binding = find(Bind, Some(role)).filter(|_| writes_bindings);

    let is_held = |name: &str| {
        topics.insert(Topic::role(name));
        let identities = with_groups(subject);
        let mut bindings = bindings.to(name, Kind::ClusterRoleBinding);
        bindings.any(|(_, binding)| binding.subjects.iter().any(|it| identities.contains(it)))
    };
    // With no name on either, the role to widen is the very one that gives them.
    let editable = powers.iter().filter(|held| matches!(held.power, Escalate | WriteClusterRoles));
    let by_escalation = editable.map(|held| held.name).find_map(|name| {
        find(WriteClusterRoles, name).and(find(Escalate, name)).filter(|_| name.is_none_or(is_held))
    });
    by_binding.or(by_escalation.filter(|_| restrained != Some(subject))).map(|held| held.binding)
}

/// What a subject may do throughout the cluster by which it could become a holder of exec, in words.
pub(crate) fn ways_to_become_a_holder(
    index: &Index,
    subject: &Subject,
    topics: &Topics,
) -> Vec<&'static str> {
    let powers = Permissions::new(index).of(subject, topics);
    let has = |power| {
        powers
            .iter()
            .any(|it| it.power == power && it.name.is_none() && it.binding.namespace.is_empty())
    };
    let enters_by_get = has(EnterPodsByGet) && !has(EnterPods) && index.nodes.may_exec_by_get();
    let ways = [
        ([ImpersonateAccounts, ImpersonateUsers].into_iter().any(has), "impersonate it"),
        (has(MintTokens) || has(ReadSecrets) && has(CreateSecrets), "make a token for it"),
        (has(ReadSecrets), "read its token from a Secret, if it has a long-lived one"),
        (has(CreateWorkloads) || has(ChangeWorkloads), "run a pod as it"),
        (has(EnterPods), "enter its pods"),
        (
            enters_by_get,
            "enter its pods with get on pods/exec, which is enough before Kubernetes 1.35",
        ),
        (
            [CreateCertificateRequests, ApproveCertificateRequests, ApproveForSigner]
                .into_iter()
                .all(has),
            "get a certificate for it",
        ),
    ];
    ways.into_iter().filter_map(|(is_open, way)| is_open.then_some(way)).collect()
}
