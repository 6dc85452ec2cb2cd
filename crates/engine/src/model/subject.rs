//! Which subjects are the same, and which contain ServiceAccounts.

use kubelet_access_api::{Subject, SubjectKind, is_namespace, is_subdomain};

/// Turns the User `system:serviceaccount:NS:NAME` into the ServiceAccount that it is.
pub(crate) fn canonical(subject: Subject) -> Subject {
    if subject.kind == SubjectKind::User { Subject::of_username(&subject.name) } else { subject }
}

/// The ServiceAccounts that a subject stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Accounts {
    /// Every ServiceAccount, as for the groups `system:serviceaccounts` and `system:authenticated`.
    All,
    /// Those of one namespace, as for the group `system:serviceaccounts:NAMESPACE`.
    InNamespace(String),
    /// A single ServiceAccount, which need not exist.
    One {
        /// The namespace of the ServiceAccount.
        namespace: String,
        /// The name of the ServiceAccount.
        name: String,
    },
}

impl Accounts {
    pub(crate) fn of(subject: &Subject) -> Option<Self> {
        match (subject.kind, &*subject.name) {
            (SubjectKind::ServiceAccount, name) => {
                // A binding may name an account that can never exist.
                let namespace = subject.namespace.clone().filter(|it| is_namespace(it))?;
                is_subdomain(name).then(|| Self::One { namespace, name: name.into() })
            }
            (SubjectKind::Group, "system:authenticated" | "system:serviceaccounts") => {
                Some(Self::All)
            }
            (SubjectKind::Group, name) => name
                .strip_prefix("system:serviceaccounts:")
                .filter(|namespace| is_namespace(namespace))
                .map(|namespace| Self::InNamespace(namespace.into())),
            (SubjectKind::User, _) => None,
        }
    }

    /// Every set that contains the given ServiceAccount.
    pub(crate) fn containing(namespace: &str, name: &str) -> [Self; 3] {
        let one = Self::One { namespace: namespace.into(), name: name.into() };
        [one, Self::InNamespace(namespace.into()), Self::All]
    }
}

/// Whether it is a group that ServiceAccounts are in without being named, such as `system:authenticated`.
pub(crate) fn is_implicit_group(subject: &Subject) -> bool {
    subject.kind == SubjectKind::Group && Accounts::of(subject).is_some()
}

/// A subject that takes in more than its author can list.
pub(crate) struct Breadth {
    pub members: String,
    /// Whether it reaches beyond the cluster's own workloads and nodes.
    pub is_public: bool,
}

pub(crate) fn breadth(subject: &Subject) -> Option<Breadth> {
    let (members, is_public) = match (subject.kind, &*subject.name, Accounts::of(subject)) {
        (SubjectKind::User, "system:anonymous", _)
        | (SubjectKind::Group, "system:unauthenticated", _) => {
            ("anyone at all, where anonymous requests are accepted".into(), true)
        }
        (SubjectKind::Group, "system:authenticated", _) => {
            ("every user and every pod that can authenticate".into(), true)
        }
        (SubjectKind::Group, "system:nodes", _) => ("every node".into(), false),
        (_, _, Some(Accounts::All)) => ("every ServiceAccount in the cluster".into(), false),
        (_, _, Some(Accounts::InNamespace(namespace))) => {
            (format!("every ServiceAccount in namespace {namespace}"), false)
        }
        _ => return None,
    };
    Some(Breadth { members, is_public })
}
