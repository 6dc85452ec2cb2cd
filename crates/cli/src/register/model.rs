//! The register as `-o json` prints it. Users store that, so fields may only be added.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use kubelet_access_api::{BindingRef, ControlCheck, Link, Subject, Subresource, WorkloadRef};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) type Time = DateTime<Utc>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Register {
    pub generated_at: Time,
    pub generator: String,
    /// The paths, contexts and further files that it was made from.
    pub made_from: Vec<String>,
    /// What could not be read.
    pub gaps: Vec<String>,
    /// The gaps as `scan` prints them.
    #[serde(default)]
    pub gap_details: Vec<Value>,
    /// How to close them.
    #[serde(skip)]
    pub cures: Vec<String>,
    pub totals: Totals,
    pub clusters: Vec<Cluster>,
    pub holders: Vec<Row>,
    #[serde(default)]
    pub indirect: Vec<Indirect>,
    pub narrowed: Vec<Narrowed>,
    pub exceptions: Vec<Exception>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub changes: Option<Changes>,
}

/// Each subject counts once in a cluster, by its worst standing.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub holders: usize,
    pub violations: usize,
    pub excepted: usize,
    pub stock: usize,
}

/// A context, or an environment in files.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cluster {
    pub name: String,
    /// `None` if it could not be read at all.
    pub totals: Option<Totals>,
    /// False if a holder may be missing.
    pub complete: bool,
    /// The first and the last audit event, if there is evidence.
    pub evidence: Option<[Time; 2]>,
}

/// One subject, and one role that gives it exec.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Row {
    pub cluster: String,
    pub subject: Subject,
    pub workloads: Vec<WorkloadRef>,
    pub role: String,
    pub bindings: Vec<BindingRef>,
    /// Empty for every node.
    pub nodes: Vec<String>,
    pub standing: Standing,
    pub reason: Option<String>,
    /// Of several, the one that lasts longest.
    pub exception: Option<String>,
    pub owner: Option<String>,
    pub ticket: Option<String>,
    pub expires: Option<Time>,
    pub controls: Vec<ControlCheck>,
    pub last_use: Option<Time>,
}

/// A subject that holds no exec, and can get it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Indirect {
    pub cluster: String,
    pub subject: Subject,
    /// The role that it would come to hold.
    pub role: String,
    /// A shortest way there.
    pub chain: Vec<Link>,
    /// The same as a sentence.
    pub how: String,
}

/// The worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum Standing {
    Violation,
    Excepted,
    Stock,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Narrowed {
    pub cluster: String,
    pub role: String,
    pub since: Time,
    pub on_probation: bool,
    /// No receipt bears the record out, so it may be forged.
    #[serde(default)]
    pub unproven: bool,
    pub grant: Vec<Subresource>,
    pub source_asks_for_proxy: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Exception {
    pub cluster: String,
    /// As `POLICY/EXCEPTION`.
    pub name: String,
    pub state: State,
    pub roles: Vec<String>,
    pub subjects: Vec<Subject>,
    pub justification: String,
    pub owner: Option<String>,
    pub ticket: Option<String>,
    pub expires: Option<Time>,
}

/// The first that applies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum State {
    Lapsed,
    Void,
    Unused,
    Expiring,
    Live,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Changes {
    /// When the earlier register was made.
    pub since: Time,
    /// The rows of subjects that had no exec in their cluster.
    pub gained: Vec<Row>,
    /// The earlier rows of subjects that have none now, and no way to it.
    pub lost: Vec<Row>,
    /// The subjects that have none now, but can get it back.
    pub can_regain: Vec<Indirect>,
    pub new_exceptions: Vec<Exception>,
    /// The clusters that either register lacks, in whole or in part.
    pub not_compared: Vec<String>,
}

impl Totals {
    pub(super) fn of<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let mut worst = BTreeMap::new();
        for row in rows {
            let standing = worst.entry((&row.cluster, &row.subject)).or_insert(row.standing);
            *standing = row.standing.min(*standing);
        }
        let having = |standing| worst.values().filter(|it| **it == standing).count();
        Self {
            holders: worst.len(),
            violations: having(Standing::Violation),
            excepted: having(Standing::Excepted),
            stock: having(Standing::Stock),
        }
    }
}

impl Register {
    pub(super) fn is_complete(&self) -> bool {
        !self.clusters.is_empty() && self.clusters.iter().all(|it| it.complete)
    }
}
