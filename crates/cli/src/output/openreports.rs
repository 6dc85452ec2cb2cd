//! Reports as `openreports.io` ClusterReports.

use chrono::Utc;
use kubelet_access_operator::ClusterReportList;
use serde_json::Value;

use crate::review::Review;

pub(super) fn list(review: &Review<'_>) -> Value {
    let mut list = ClusterReportList::default();
    for report in &review.reports {
        list.add(&report.evaluation, report.cluster);
    }
    let gaps = Vec::from_iter(review.survey.gaps.iter().map(ToString::to_string));
    list.to_json(&gaps, Utc::now())
}
