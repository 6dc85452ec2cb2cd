//! Reports as SARIF 2.1.0: one result for each role that deserves attention.
//!
//! It keeps to what GitHub's "SARIF support for code scanning" requires.

mod locations;
mod rules;

use kubelet_access_api::{Finding, Severity};
use kubelet_access_engine::{digest, text::printable};
use serde_json::{Value, json};

use self::rules::{RULES, Rule};
use crate::review::{Report, Review, SHARED};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub refuses a log that has more in one result.
const MOST_LOCATIONS: usize = 1000;

pub(super) fn log(review: &Review<'_>) -> Value {
    let led: Vec<_> = review.reports.iter().filter_map(|it| Some((it, it.headline()?))).collect();
    let rules = Vec::from_iter(RULES.iter().map(|rule| {
        let findings = led.iter().filter(|(_, finding)| finding.code == rule.code);
        descriptor(rule, findings.map(|(_, finding)| finding.severity).max())
    }));
    let notification = |level, text: &str| json!({"level": level, "message": message(text)});
    let gaps = review.survey.gaps.iter().map(|gap| {
        let mut notification =
            notification(if gap.is_accepted { "warning" } else { "error" }, &gap.to_string());
        notification["properties"] = json!(gap);
        notification
    });
    let unseen = review.survey.unseen.iter().map(|it| notification("warning", it));
    let version = env!("CARGO_PKG_VERSION");
    json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [{
        "tool": {"driver": {"name": "kubelet-access", "version": version, "rules": rules}},
        "invocations": [{
            "executionSuccessful": review.survey.gaps.is_empty(),
            "toolExecutionNotifications": Vec::from_iter(gaps.chain(unseen)),
        }],
        "columnKind": "unicodeCodePoints",
        "results": Vec::from_iter(led.into_iter().map(|(report, it)| result(report, it))),
    }]})
}

/// `worst` is the highest severity among the rule's results.
fn descriptor(rule: &Rule, worst: Option<Severity>) -> Value {
    // GitHub ranks alerts by this score, which a result cannot override.
    let score = match worst.unwrap_or(rule.severity) {
        Severity::Critical => "9.5",
        Severity::High => "8.0",
        Severity::Medium => "5.5",
        Severity::Low | Severity::Info => "2.0",
    };
    json!({
        "id": rule.code,
        "name": rule.code,
        "shortDescription": {"text": rule.title},
        "fullDescription": {"text": rule.description},
        "help": {"text": rule.help, "markdown": rule.help},
        "defaultConfiguration": {"level": level(rule.severity)},
        "properties": {"tags": ["security"], "precision": "very-high", "security-severity": score},
    })
}

fn level(severity: Severity) -> &'static str {
    if severity >= Severity::High { "error" } else { "warning" }
}

fn result(report: &Report<'_>, headline: &Finding) -> Value {
    let role = &report.evaluation.role;
    let level = if report.violates() { level(report.evaluation.status.severity) } else { "note" };
    let advice = report.advice().unwrap_or_default();
    let text = format!("{}: {}. {} {advice}", report.title(), report.gist(), headline.message);
    // Neither the file nor the line is part of it, so an alert follows its role around.
    let context = report.cluster.or(report.input.context.as_deref());
    let context = context.filter(|it| *it != SHARED).unwrap_or_default();
    let fingerprint = format!("{:016x}", digest([context, &role.to_string()]));
    let logical =
        json!({"name": role.name, "fullyQualifiedName": report.title(), "kind": "resource"});
    let marks = report.marks();
    let mut places = marks.iter().take(MOST_LOCATIONS).map(locations::in_file);
    let mut location = places.next().unwrap_or_else(|| locations::in_cluster(report));
    location["logicalLocations"] = json!([logical]);
    let mut result = json!({
        "ruleId": headline.code,
        "level": level,
        "message": message(text.trim_end()),
        "locations": [location],
        "relatedLocations": Vec::from_iter(places),
        // GitHub reads only the first of these.
        "partialFingerprints": {
            "primaryLocationLineHash": format!("{fingerprint}:1"),
            "role/v1": fingerprint,
        },
    });
    if let Some(is_known) = report.is_known.filter(|_| report.violates()) {
        result["baselineState"] = if is_known { "unchanged" } else { "new" }.into();
    }
    result
}

/// In a message, brackets make links and braces make placeholders. Viewers undo JSON's escapes, so
/// control characters are spelled out.
fn message(text: &str) -> Value {
    let text = printable(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}
