//! What the policies ask for a role, all taken together.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use kubelet_access_api::{NarrowingMode, Subresource};

use super::needs::Method;
use crate::{
    model::policy::{self, DEFAULT_OBSERVATION, DEFAULT_PROBATION, Policy},
    verdict::case::Case,
};

pub(crate) struct NarrowingSettings<'a> {
    /// `None` if no policy asks for narrowing.
    pub mode: Option<NarrowingMode>,
    pub grant: Option<BTreeSet<Subresource>>,
    pub allowed: BTreeSet<Subresource>,
    pub allow_unverified: bool,
    pub allow_git_ops: bool,
    pub use_configuration: bool,
    pub method: Method<'a>,
    pub probation: TimeDelta,
    pub is_suspended: bool,
}

/// An aggregate is narrowed by editing its sources, so its policies speak for them too.
pub(crate) fn is_narrowed_under(case: &Case<'_>, policy: &Policy) -> bool {
    let roles = &case.index.cluster_roles;
    let mut fed = roles.downstream(&case.reference.name).into_iter();
    fed.any(|name| roles.get(name).is_some_and(|it| policy.selects(name, &it.labels)))
}

pub(crate) fn narrowing_settings<'a>(case: &Case<'a>) -> NarrowingSettings<'a> {
    let policies = case.index.policies.values();
    let policies: Vec<_> = policies.filter(|it| is_narrowed_under(case, it)).collect();
    let asked = || policies.iter().filter_map(|policy| policy.spec.narrowing.as_ref());
    let grants: Vec<_> = asked().filter_map(|narrowing| narrowing.grant.as_ref()).collect();
    NarrowingSettings {
        mode: asked().map(|narrowing| narrowing.mode.unwrap_or_default()).max(),
        grant: (!grants.is_empty()).then(|| grants.into_iter().flatten().copied().collect()),
        allowed: policy::allowed(policies.iter().copied()),
        allow_unverified: asked().any(|narrowing| narrowing.allow_unverified),
        allow_git_ops: asked().any(|narrowing| narrowing.allow_git_ops),
        use_configuration: asked().any(|narrowing| narrowing.use_configuration),
        method: Method {
            observe_for: asked().map(policy::observe_for).max().unwrap_or(DEFAULT_OBSERVATION),
            descriptions: policies.iter().flat_map(|policy| &policy.spec.programs).collect(),
        },
        probation: asked().map(policy::probation).max().unwrap_or(DEFAULT_PROBATION),
        is_suspended: policies.iter().any(|policy| policy.spec.suspend),
    }
}
