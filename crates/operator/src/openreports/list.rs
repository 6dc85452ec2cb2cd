//! All the ClusterReports at once, for `scan`.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use kubelet_access_engine::{Evaluation, digest, report_name};
use serde_json::{Value, json};

use super::{
    result::{RoleResult, error_result},
    shard::{Shard, Timestamps},
};

/// Collects evaluations into the `openreports.io` ClusterReports that the operator would write.
#[derive(Debug, Default)]
pub struct ClusterReportList {
    roles: BTreeMap<Shard, Vec<RoleResult>>,
}

impl ClusterReportList {
    /// `context` names the cluster or the environment, where there are several.
    pub fn add(&mut self, evaluation: &Evaluation, context: Option<&str>) {
        let shard = Shard::of(&report_name(&evaluation.role));
        self.roles.entry(shard).or_default().push(RoleResult::of(evaluation, context));
    }

    /// A Kubernetes `List`. It has the empty reports too, so that applying it clears earlier results.
    /// Each of `gaps` says what could not be read, and becomes a result of its own.
    pub fn to_json(&self, gaps: &[String], now: DateTime<Utc>) -> Value {
        let (now, rule) = (now.timestamp(), "ScanIncomplete");
        let mut by_shard = gaps.chunks(gaps.len().div_ceil(Shard::all().count()).max(1));
        let cluster_report = |shard: Shard| {
            let roles = self.roles.get(&shard).into_iter().flatten();
            let mut results = shard.results(roles, &Timestamps::new(), now);
            let gaps = by_shard.next().unwrap_or_default().iter();
            results.extend(gaps.map(|gap| error_result(digest([rule, gap]), rule, gap, now)));
            shard.cluster_report(results)
        };
        let mut list = json!({"apiVersion": "v1", "kind": "List"});
        list["items"] = Shard::all().map(cluster_report).collect();
        list
    }
}
