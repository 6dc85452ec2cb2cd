//! The permissions of weight that a role holds, beside kubelet access.

use super::rule::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Power {
    ReadSecrets,
    CreateSecrets,
    MintTokens,
    CreateWorkloads,
    ChangeWorkloads,
    EnterPods,
    /// `get` on `pods/exec`. By default that is no longer enough from Kubernetes 1.35.
    EnterPodsByGet,
    ImpersonateAccounts,
    ImpersonateUsers,
    ImpersonateGroups,
    /// These four are the constrained impersonation of Kubernetes 1.36.
    ActAsAccounts,
    ActAsUsers,
    ActOnProxyAsAccount,
    ActOnProxyAsUser,
    Escalate,
    Bind,
    WriteClusterRoles,
    WriteClusterBindings,
    CreateCertificateRequests,
    ApproveCertificateRequests,
    ApproveForSigner,
    WriteRbac,
    ReadPods,
    Exec,
}

const RBAC: &str = "rbac.authorization.k8s.io";
const AUTHN: &str = "authentication.k8s.io";
const CERTIFICATES: &str = "certificates.k8s.io";

/// A power, and an API group with the resources and verbs of which any pair gives it.
#[rustfmt::skip]
const TABLE: [(Power, &str, &str, &str); 30] = {
    use Power::*;
    [
        (ReadSecrets, "", "secrets", "get list watch"),
        (CreateSecrets, "", "secrets", "create"),
        (MintTokens, "", "serviceaccounts/token", "create"),
        (CreateWorkloads, "", "pods replicationcontrollers", "create"),
        (CreateWorkloads, "apps", "daemonsets deployments replicasets statefulsets", "create"),
        (CreateWorkloads, "batch", "cronjobs jobs", "create"),
        (ChangeWorkloads, "", "replicationcontrollers", "update patch"),
        (ChangeWorkloads, "apps", "daemonsets deployments replicasets statefulsets", "update patch"),
        (ChangeWorkloads, "batch", "cronjobs", "update patch"),
        (EnterPods, "", "pods/exec", "create"),
        (EnterPodsByGet, "", "pods/exec", "get"),
        (EnterPods, "", "pods pods/ephemeralcontainers", "update patch"),
        (ImpersonateAccounts, "", "serviceaccounts", "impersonate"),
        (ImpersonateUsers, "", "users", "impersonate"),
        (ImpersonateGroups, "", "groups", "impersonate"),
        (ActAsAccounts, AUTHN, "serviceaccounts", "impersonate:serviceaccount"),
        (ActAsUsers, AUTHN, "users", "impersonate:user-info"),
        (ActOnProxyAsAccount, "", "nodes/proxy", "impersonate-on:serviceaccount:get impersonate-on:serviceaccount:create"),
        (ActOnProxyAsUser, "", "nodes/proxy", "impersonate-on:user-info:get impersonate-on:user-info:create"),
        (Escalate, RBAC, "clusterroles", "escalate"),
        (Bind, RBAC, "clusterroles", "bind"),
        (WriteClusterRoles, RBAC, "clusterroles", "update patch"),
        (WriteClusterBindings, RBAC, "clusterrolebindings", "create update patch"),
        (CreateCertificateRequests, CERTIFICATES, "certificatesigningrequests", "create"),
        (ApproveCertificateRequests, CERTIFICATES, "certificatesigningrequests/approval", "update patch"),
        (ApproveForSigner, CERTIFICATES, "signers", "approve"),
        (WriteRbac, RBAC, "roles rolebindings", "create update patch"),
        (WriteRbac, RBAC, "clusterroles", "create"),
        (ReadPods, "", "pods pods/log", "get list watch"),
        (Exec, "", "nodes/proxy", "get create"),
    ]
};

impl Power {
    /// Whether it can lead to another identity.
    pub(crate) fn opens_a_route(self) -> bool {
        !matches!(self, Self::WriteRbac | Self::ReadPods | Self::Exec)
    }

    /// Whether a RoleBinding can give it. The others are about objects that have no namespace.
    pub(crate) fn works_in_a_namespace(self) -> bool {
        use Power::*;
        matches!(
            self,
            ReadSecrets
                | CreateSecrets
                | MintTokens
                | CreateWorkloads
                | ChangeWorkloads
                | EnterPods
                | EnterPodsByGet
                | ImpersonateAccounts
                | ActAsAccounts
                | WriteRbac
        )
    }

    /// What it allows, in words. `None` for one that weighs nothing by itself.
    pub(crate) fn weight(self) -> Option<&'static str> {
        use Power::*;
        Some(match self {
            ReadSecrets => "read Secrets",
            CreateSecrets | MintTokens => "make tokens or Secrets",
            CreateWorkloads | ChangeWorkloads => "create or change workloads",
            EnterPods | EnterPodsByGet => "enter or change pods",
            ImpersonateAccounts | ImpersonateUsers | ImpersonateGroups | ActAsAccounts
            | ActAsUsers => "impersonate",
            Escalate | Bind | WriteClusterRoles | WriteClusterBindings | WriteRbac => "write RBAC",
            ApproveCertificateRequests => "approve certificates",
            ReadPods => "read all pods",
            ActOnProxyAsAccount
            | ActOnProxyAsUser
            | CreateCertificateRequests
            | ApproveForSigner
            | Exec => return None,
        })
    }
}

/// Each power, with the name of the one object that it is limited to, if any.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Powers(Vec<(Power, Option<String>)>);

impl Powers {
    pub(crate) fn of(rules: &[Rule]) -> Self {
        let mut found = Vec::new();
        for rule in rules {
            for (power, group, resources, verbs) in TABLE {
                if !rule.api_groups.iter().any(|it| it == "*" || it == group) {
                    continue;
                }
                // A request to create carries no name, unless it is for a subresource.
                let is_unnamed = |verb| verb == "create" && !resources.contains('/');
                let mut verbs = verbs
                    .split(' ')
                    .filter(|it| rule.resource_names.is_empty() || !is_unnamed(*it));
                if resources.split(' ').any(|it| rule.has_resource(it))
                    && verbs.any(|it| rule.has_verb(it))
                {
                    found.extend(rule.resource_names.is_empty().then_some((power, None)));
                    found
                        .extend(rule.resource_names.iter().map(|name| (power, Some(name.clone()))));
                }
            }
        }
        Self::default().union(&Self(found))
    }

    pub(crate) fn union(mut self, other: &Self) -> Self {
        self.0.extend_from_slice(&other.0);
        self.0.sort();
        self.0.dedup();
        self.0.shrink_to_fit();
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Power, Option<&str>)> {
        self.0.iter().map(|(power, name)| (*power, name.as_deref()))
    }
}
