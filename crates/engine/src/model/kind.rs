//! The kinds of object that bear on kubelet access.

use strum::{Display, EnumString, VariantArray};

/// A kind of object that the engine reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Display, EnumString, VariantArray)]
pub enum Kind {
    /// Says what roles may grant, who is excepted, and which roles to narrow.
    KubeletAccessPolicy,
    /// The only kind of role whose rules can give kubelet access.
    ClusterRole,
    /// Gives no kubelet access, but may let a subject become a holder.
    Role,
    /// Makes its subjects holders of a ClusterRole.
    ClusterRoleBinding,
    /// Gives no kubelet access, but may let a subject become a holder.
    RoleBinding,
    /// Shows the kubelet's version, which decides the subresources that can replace `proxy`.
    Node,
    /// May hold an agent's configuration, which shows what the agent calls.
    ConfigMap,
    /// Shows that a holder exists, and whether its token is mounted by default.
    ServiceAccount,
    /// Shows that a ServiceAccount has a long-lived token, which is not kept. In a manifest, it may
    /// hold an agent's configuration.
    Secret,
    /// A workload, read for the pod template within its job template.
    CronJob,
    /// A workload, read for its pod template.
    DaemonSet,
    /// A workload, read for its pod template.
    Deployment,
    /// A workload, which may belong to a CronJob.
    Job,
    /// A workload, which may belong to a Deployment.
    ReplicaSet,
    /// A workload, read for its pod template.
    ReplicationController,
    /// A workload, read for its pod template.
    StatefulSet,
    /// Shows what runs as a holder, and whether it stays healthy during probation.
    Pod,
}

impl Kind {
    /// The `apiVersion` under which the API server serves this kind, such as `apps/v1`.
    pub fn api_version(self) -> &'static str {
        match self {
            Self::KubeletAccessPolicy => "kubeletaccess.io/v1alpha1",
            Self::ClusterRole | Self::Role | Self::ClusterRoleBinding | Self::RoleBinding => {
                "rbac.authorization.k8s.io/v1"
            }
            Self::CronJob | Self::Job => "batch/v1",
            Self::DaemonSet | Self::Deployment | Self::ReplicaSet | Self::StatefulSet => "apps/v1",
            Self::ConfigMap
            | Self::ServiceAccount
            | Self::Secret
            | Self::Node
            | Self::Pod
            | Self::ReplicationController => "v1",
        }
    }

    /// The kind that a manifest declares, in any version of its API group.
    pub fn declared(api_version: &str, kind: &str) -> Option<Self> {
        fn group(api_version: &str) -> &str {
            api_version.rsplit_once('/').map_or("", |(group, _)| group)
        }
        kind.parse().ok().filter(|kind: &Self| group(kind.api_version()) == group(api_version))
    }

    /// Whether such objects decide verdicts. The others only add detail and advice.
    pub fn is_decisive(self) -> bool {
        matches!(
            self,
            Self::KubeletAccessPolicy
                | Self::ClusterRole
                | Self::Role
                | Self::ClusterRoleBinding
                | Self::RoleBinding
        )
    }

    pub(super) fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Self::KubeletAccessPolicy | Self::ClusterRole | Self::ClusterRoleBinding | Self::Node
        )
    }
}
