//! Whether a call that the audit log shows is cause for alarm.

use chrono::{DateTime, Utc};
use kubelet_access_api::{Exception, RoleRef, Subject, SubjectKind, Subresource};
use kubelet_access_audit::{Call, Endpoint, Route, is_api_server};

use super::{case::Case, permissions::Permissions};
use crate::{index::Index, model::node::FINE_GRAINED_SINCE};

/// Why a call through `nodes/proxy` is worth a look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
pub enum Alarm {
    /// Exec, attach, port-forward or run.
    Exec,
    /// A direct call that only `nodes/proxy` opens. It may as well have been for container logs.
    PossibleExec,
    /// Either of those, refused.
    Denied,
    /// A call beyond the `paths` or `targetNamespaces` of the caller's exception.
    BeyondException,
    /// An exec, or a possible one, that an exception covers. It is only recorded.
    Excepted,
}

/// See [`Index::alarm`].
pub(crate) fn alarm(
    index: &Index,
    call: &Call,
    may_be_fallback: bool,
    now: DateTime<Utc>,
) -> Option<(Alarm, Option<RoleRef>)> {
    // The API server dials kubelets itself, so on its own route the name is somebody else's.
    let is_own_call =
        call.route == Route::Direct && is_api_server(&call.subject, &index.api_server_users);
    if call.subresource != Subresource::Proxy || is_own_call {
        return None;
    }
    let version = index.nodes.by_name.get(&call.node).and_then(|node| node.version);
    // An older kubelet asks about proxy for every /pods and /healthz too.
    let is_old = call.verb == "get" && version.is_some_and(|it| it < FINE_GRAINED_SINCE);
    let alarm = match call.route {
        Route::ApiServer => {
            call.endpoint.is_some_and(Endpoint::enters_a_pod).then_some(Alarm::Exec)
        }
        Route::Direct => (!may_be_fallback && !is_old).then_some(Alarm::PossibleExec),
    };
    let group =
        |name: &String| Subject { kind: SubjectKind::Group, namespace: None, name: name.clone() };
    let identities: Vec<_> = call.groups.iter().map(group).chain([call.subject.clone()]).collect();
    let roles: Vec<_> = Permissions::new(index)
        .exec_roles(&identities)
        .into_iter()
        .map(RoleRef::cluster_role)
        .collect();
    if !call.allowed {
        return alarm.map(|_| (Alarm::Denied, None));
    }
    let cases: Vec<_> = roles.iter().filter_map(|role| Case::of(index, role, now)).collect();
    let exceptions = cases.iter().flat_map(|case| {
        let standings = identities.iter().filter_map(|identity| case.standings.get(identity));
        standings.flat_map(|it| &it.excused_by).map(|(_, exception)| (&case.reference, *exception))
    });
    let exceptions: Vec<_> =
        exceptions.filter(|(_, it)| it.subresources.contains(&Subresource::Proxy)).collect();
    let (alarm, role) = match exceptions.iter().find(|(_, exception)| covers(exception, call)) {
        Some((role, _)) => (alarm.and(Some(Alarm::Excepted))?, Some(*role)),
        None if exceptions.is_empty() => (alarm?, roles.first()),
        None if alarm.is_none() && call.route == Route::Direct => return None,
        None => (Alarm::BeyondException, exceptions.first().map(|(role, _)| *role)),
    };
    Some((alarm, role.cloned()))
}

/// A direct call shows no path, so it is never among `paths`. It shows no target either, and is
/// given the benefit of that doubt.
fn covers(Exception { paths, target_namespaces, .. }: &Exception, call: &Call) -> bool {
    let target = call.target.as_ref().filter(|_| call.endpoint.is_some_and(Endpoint::enters_a_pod));
    (paths.is_empty() || call.path.as_ref().is_some_and(|path| paths.contains(path)))
        && (target_namespaces.is_empty()
            || target.is_none_or(|it| target_namespaces.contains(&it.namespace)))
}
