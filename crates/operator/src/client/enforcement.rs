//! Whether a cluster goes by RBAC at all. If it does not, its roles do not say who has access.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SubjectAccessReview,
    SubjectAccessReviewSpec,
};
use kube::{Api, Client, api::PostParams};
use kubelet_access_engine::{Index, Key, Kind};

use super::{cluster::attempt, failure::Failure};

/// An API server with RBAC creates these whenever it starts.
const STOCK_ROLES: [&str; 3] =
    ["cluster-admin", "system:kubelet-api-admin", "system:controller:generic-garbage-collector"];

pub(crate) fn has_stock_roles(index: &Index) -> bool {
    let key = |name: &str| Key { kind: Kind::ClusterRole, namespace: "".into(), name: name.into() };
    STOCK_ROLES.into_iter().any(|name| index.contains(&key(name)))
}

/// Whether an authorizer other than RBAC gives `nodes/proxy` to a user whom nobody has heard of.
///
/// The question needs no rights: a server that allows everything allows it too, so a refusal means no.
pub(crate) async fn allows_anyone(client: &Client) -> Result<bool, Failure> {
    let spec = SubjectAccessReviewSpec {
        user: Some(format!("kubelet-access:nobody-{:08x}", fastrand::u32(..))),
        groups: Some(vec!["system:authenticated".into()]),
        resource_attributes: Some(ResourceAttributes {
            verb: Some("get".into()),
            resource: Some("nodes".into()),
            subresource: Some("proxy".into()),
            ..Default::default()
        }),
        ..Default::default()
    };
    let review = SubjectAccessReview { spec, ..Default::default() };
    let api = Api::<SubjectAccessReview>::all(client.clone());
    match attempt("check that RBAC is enforced", api.create(&PostParams::default(), &review)).await
    {
        // What RBAC itself grants to the group shows in the reports.
        Ok(answer) => Ok(answer.status.is_some_and(|status| {
            status.allowed && !status.reason.unwrap_or_default().starts_with("RBAC:")
        })),
        Err(failure) if failure.is_forbidden() => Ok(false),
        Err(failure) => Err(failure),
    }
}

/// As [`allows_anyone`], but where RBAC is enforced it leaves no refused request in the audit log.
pub(crate) async fn quietly_allows_anyone(client: &Client) -> Result<bool, Failure> {
    let spec = SelfSubjectAccessReviewSpec {
        resource_attributes: Some(ResourceAttributes {
            verb: Some("create".into()),
            group: Some("authorization.k8s.io".into()),
            resource: Some("subjectaccessreviews".into()),
            ..Default::default()
        }),
        ..Default::default()
    };
    let review = SelfSubjectAccessReview { spec, ..Default::default() };
    let api = Api::<SelfSubjectAccessReview>::all(client.clone());
    match attempt("check that RBAC is enforced", api.create(&PostParams::default(), &review)).await
    {
        Ok(answer) if answer.status.as_ref().is_some_and(|status| status.allowed) => {
            allows_anyone(client).await
        }
        Err(failure) if !failure.is_forbidden() => Err(failure),
        _ => Ok(false),
    }
}
