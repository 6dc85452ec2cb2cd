//! What the operator's reports show that files and a single look at a cluster cannot.

use std::{collections::BTreeSet, path::Path};

use chrono::Utc;
use kubelet_access_api::{
    BlockerCode, KubeletAccessReport, KubeletAccessReportStatus, Phase, RoleKind, Subresource,
};
use kubelet_access_engine::{Index, Kind, Object};
use kubelet_access_manifests::{Found, find};
use serde_json::json;

use crate::outcome::Error;

/// The planner takes its orders from policies, so to vouch for a grant is to make one.
pub(crate) fn vouching_policy(
    name: &str,
    role: &str,
    grant: &[Subresource],
) -> Result<Object, String> {
    let spec =
        json!({"roles": {"names": [role]}, "narrowing": {"grant": grant, "allowUnverified": true}});
    let policy = json!({"metadata": {"name": name}, "spec": spec});
    Object::decode(Kind::KubeletAccessPolicy, &policy.to_string(), "").map_err(|it| it.cause)
}

/// What `kubectl get kubeletaccessreports -o json` printed.
pub(crate) fn read_reports(path: &Path) -> Result<Vec<KubeletAccessReport>, Error> {
    let mut reports = Vec::new();
    for found in find(path) {
        let manifests = match found {
            Found::Source(source) => source.unasked().manifests(),
            Found::Problem(problem) => return Err(problem.into()),
            Found::Skipped => continue,
        };
        for manifest in manifests {
            let manifest = manifest?;
            let refuse = |cause| {
                manifest
                    .origin
                    .problem("kind", format!("--reports takes KubeletAccessReports: {cause}"))
            };
            if manifest.kind != "KubeletAccessReport" {
                return Err(refuse(format!("this is a {}", manifest.kind)).into());
            }
            reports.push(
                serde_json::from_value(manifest.value.clone())
                    .map_err(|it| refuse(it.to_string()))?,
            );
        }
    }
    match reports.is_empty() {
        true => Err(format!("{}: holds no KubeletAccessReports", path.display()).into()),
        false => Ok(reports),
    }
}

/// What a report says of a role that violates in the index too.
pub(crate) enum Testimony<'a> {
    /// Its grant has been vouched for in the index.
    Proven { in_probation: bool },
    /// The message of a blocker.
    NeedsProxy(&'a str),
    /// It has holders that the report knows nothing of.
    OtherHolders,
}

/// `None` if the report has nothing to add.
pub(crate) fn hear<'a>(
    index: &mut Index,
    report: &'a KubeletAccessReport,
) -> Option<Testimony<'a>> {
    let (role, status) = (&report.spec.role, report.status.as_ref()?);
    // A policy would take an asterisk for a pattern.
    if role.kind != RoleKind::ClusterRole || role.name.contains('*') {
        return None;
    }
    let own = index.evaluate(role, Utc::now())?.status;
    own.recommendation.as_ref()?;
    let known = BTreeSet::from_iter(status.subjects.iter().map(|it| it.subject()));
    let mut violators = own.subjects.iter().filter(|it| !it.violates.is_empty());
    let mut blockers = status.recommendation.iter().flat_map(|it| &it.blockers);
    if let Some(blocker) = blockers.find(|it| it.code == BlockerCode::ProxyNeeded) {
        return violators
            .any(|it| known.contains(&it.subject()))
            .then_some(Testimony::NeedsProxy(&blocker.message));
    }
    let grant = proven_grant(status)?;
    if !violators.all(|it| known.contains(&it.subject())) {
        return Some(Testimony::OtherHolders);
    }
    index.insert(vouching_policy(&format!("--reports {}", role.name), &role.name, &grant).ok()?);
    Some(Testimony::Proven {
        in_probation: status.narrowing.as_ref().is_some_and(|it| it.phase == Phase::Probation),
    })
}

/// What the role has once it is narrowed, or else what is verified to be enough.
fn proven_grant(status: &KubeletAccessReportStatus) -> Option<Vec<Subresource>> {
    let held = BTreeSet::from_iter(status.access.iter().map(|it| it.subresource));
    let is_sound = |it: &&kubelet_access_api::NarrowingStatus| {
        !it.undo_withheld && !it.unproven && !held.contains(&Subresource::Proxy)
    };
    match status.narrowing.as_ref().filter(is_sound).map(|it| it.phase) {
        Some(Phase::Probation | Phase::Narrowed) => {
            Some(held.into_iter().filter(|it| *it != Subresource::Checkpoint).collect())
        }
        // The operator has seen a holder fail without it.
        _ if status.narrowing.as_ref().is_some_and(|it| it.phase == Phase::Restored) => None,
        _ => status.recommendation.as_ref().filter(|it| it.verified)?.grant.clone(),
    }
}
