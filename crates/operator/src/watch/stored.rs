//! Reports, policies and grants as they are stored, for telling whether they must be written.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::Condition};
use kube::Resource;
use kubelet_access_api::{
    COMPLIANCE_LABEL, KubeletAccessGrant, KubeletAccessPolicyStatus, KubeletAccessReport, RoleRef,
    SEVERITY_LABEL,
};
use kubelet_access_engine::{Invalid, Violators, digest, report_name};
use serde::{Deserialize, Serialize};

use super::announced::{Announced, Caution, Milestone, MissingGrants};
use crate::client::undecoded::Raw;

/// Resource versions of one resource are ordered integers.
pub(crate) fn version(resource_version: Option<&str>) -> u128 {
    resource_version.and_then(|version| version.parse().ok()).unwrap_or_default()
}

/// As much of a stored report as it takes to tell whether it must be written.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoredReport {
    pub uid: Option<String>,
    pub version: u128,
    pub role: RoleRef,
    pub head_digest: u64,
    pub status_digest: u64,
    pub conditions: Vec<Condition>,
    pub violator_digest: String,
    pub milestone: Option<Milestone>,
    pub caution: Option<Caution>,
    pub missing_grants: MissingGrants,
}

/// The report on a role, for an Event to regard. It need not exist.
pub(crate) fn report_reference(
    reports: &BTreeMap<String, StoredReport>,
    role: &RoleRef,
) -> ObjectReference {
    let name = report_name(role);
    reference_to(&name, reports.get(&name))
}

fn reference_to(name: &str, stored: Option<&StoredReport>) -> ObjectReference {
    ObjectReference {
        uid: stored.and_then(|stored| stored.uid.clone()),
        ..KubeletAccessReport::new(name, Default::default()).object_ref(&())
    }
}

pub(crate) fn digest_of(value: &impl Serialize) -> u64 {
    digest(serde_json::to_vec(value))
}

impl StoredReport {
    /// A report that cannot be decoded matches no evaluation, and so is overwritten.
    pub(crate) fn read(raw: &Raw) -> Self {
        let undecodable =
            |_| KubeletAccessReport { metadata: raw.metadata.clone(), ..Default::default() };
        Self::of(&serde_json::from_str(raw.json.get()).unwrap_or_else(undecodable))
    }

    pub(crate) fn of(report: &KubeletAccessReport) -> Self {
        let label = |key| report.metadata.labels.as_ref().and_then(|labels| labels.get(key));
        let status = report.status.as_ref();
        Self {
            uid: report.metadata.uid.clone(),
            version: version(report.metadata.resource_version.as_deref()),
            role: report.spec.role.clone(),
            head_digest: digest_of(&(label(COMPLIANCE_LABEL), label(SEVERITY_LABEL), &report.spec)),
            status_digest: digest_of(&status),
            conditions: status.map(|it| it.conditions.clone()).unwrap_or_default(),
            milestone: status.and_then(Milestone::of),
            caution: status.and_then(Caution::of),
            missing_grants: status.map(MissingGrants::of).unwrap_or_default(),
            violator_digest: status.map(|it| it.violator_digest.clone()).unwrap_or_default(),
        }
    }

    pub(crate) fn announced(&self) -> Announced {
        Announced {
            violators: Violators::parse(&self.violator_digest),
            narrowing: self.milestone.clone(),
            caution: self.caution,
            missing_grants: self.missing_grants.clone(),
        }
    }

    /// It names this version of the report, and so will the name of an Event that regards it.
    pub(crate) fn reference(&self, name: &str) -> ObjectReference {
        let resource_version = Some(self.version.to_string());
        ObjectReference { resource_version, ..reference_to(name, Some(self)) }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct StoredPolicy {
    pub uid: Option<String>,
    pub version: u128,
    pub generation: Option<i64>,
    pub invalid: Option<Invalid>,
    pub status: KubeletAccessPolicyStatus,
}

impl StoredPolicy {
    pub(crate) fn read(raw: &Raw, invalid: Option<&Invalid>) -> Self {
        #[derive(Default, Deserialize)]
        struct Wire {
            status: KubeletAccessPolicyStatus,
        }
        Self {
            uid: raw.metadata.uid.clone(),
            version: version(raw.metadata.resource_version.as_deref()),
            generation: raw.metadata.generation,
            invalid: invalid.cloned(),
            status: serde_json::from_str::<Wire>(raw.json.get()).unwrap_or_default().status,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct StoredGrant {
    pub uid: Option<String>,
    pub expires: DateTime<Utc>,
}

impl StoredGrant {
    /// A grant whose time cannot be read has expired.
    pub(crate) fn read(raw: &Raw) -> Self {
        let grant: KubeletAccessGrant = serde_json::from_str(raw.json.get()).unwrap_or_default();
        Self { uid: raw.metadata.uid.clone(), expires: grant.spec.expires }
    }
}
