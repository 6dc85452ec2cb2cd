//! `fix --audit-log` and `fix --reports`.

use serde_json::{Value, json};

use crate::support::*;

/// A holder that calls `/pods` every ten seconds, long ago.
fn log(seconds: u32) -> String {
    let sample: Value = include_str!("audit.jsonl").lines().next().unwrap().parse().unwrap();
    let events = (0..seconds).step_by(10).map(|second| {
        let mut event = sample.clone();
        event["auditID"] = second.to_string().into();
        event["requestReceivedTimestamp"] =
            format!("2020-01-01T00:{:02}:{:02}Z", second / 60, second % 60).into();
        event["requestObject"]["spec"]["user"] = "system:serviceaccount:obs:agent".into();
        format!("{event}\n")
    });
    events.collect()
}

#[test]
fn a_log_proves_a_grant_once_it_covers_the_time_that_policy_asks_for() {
    let policy = "{apiVersion: kubeletaccess.io/v1alpha1, kind: KubeletAccessPolicy, metadata: {name: p}, spec: {narrowing: {observeFor: 10m}}}";
    let before = granted("agent", "nodes/proxy");
    for (seconds, expected) in [(500, before.clone()), (700, granted("agent", "nodes/pods"))] {
        let folder = folder_with(&[("log", &log(seconds)), ("policy", policy)]);
        let ran = run_in(&folder, "fix - --audit-log log --policy policy", &before);
        assert_eq!(ran.stdout, expected, "{}", ran.stderr);
        assert_contains(&ran.stderr, "the audit log ends on 2020-01-01");
    }
}

#[test]
fn a_log_proves_nothing_of_the_time_up_to_a_torn_record() {
    let policy = "{apiVersion: kubeletaccess.io/v1alpha1, kind: KubeletAccessPolicy, metadata: {name: p}, spec: {narrowing: {observeFor: 10m}}}";
    let whole = log(900);
    for (line, resources) in
        [(0, "nodes/pods"), (20, "nodes/pods"), (45, "nodes/proxy"), (89, "nodes/proxy")]
    {
        let mut lines = Vec::from_iter(whole.lines());
        lines[line] = &lines[line][..200];
        let folder = folder_with(&[("log", &lines.join("\n")), ("policy", policy)]);
        let ran = run_in(
            &folder,
            "fix - --audit-log log --policy policy",
            granted("agent", "nodes/proxy"),
        );
        assert_eq!(ran.stdout, granted("agent", resources), "line {line}: {}", ran.stderr);
    }
}

#[test]
fn a_report_proves_a_grant_only_for_the_holders_that_it_knows() {
    let before = granted("agent", "nodes/proxy");
    let report = |resources, status: Value| {
        let mut list = run("scan - -o json", granted("agent", resources)).json();
        status
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, it)| list["items"][0]["status"][key] = it.clone());
        list.to_string()
    };
    let narrowed = |phase| report("nodes/stats", json!({"narrowing": {"phase": phase}}));
    let forged =
        report("nodes/stats", json!({"narrowing": {"phase": "Probation", "unproven": true}}));
    let advised = |advice| report("nodes/proxy", json!({"recommendation": advice}));
    let blocker = json!({"blockers": [{"code": "ProxyNeeded", "message": "It runs commands."}]});
    let understood = before.clone() + &prometheus("agent", &dialling("/pods"));
    for (report, input, resources, said) in [
        (narrowed("Narrowed"), before.clone(), "nodes/stats", ""),
        (narrowed("Probation"), before.clone(), "nodes/stats", "still in probation"),
        (forged, before.clone(), "nodes/proxy", "Unverified"),
        (advised(json!({"verified": true, "grant": ["pods"]})), before.clone(), "nodes/pods", ""),
        (advised(json!({"grant": ["pods"]})), before.clone(), "nodes/proxy", "Unverified"),
        (
            narrowed("Narrowed"),
            before.replace("namespace: obs", "namespace: other"),
            "nodes/proxy",
            "its report does not know",
        ),
        (advised(blocker), understood, "nodes/proxy", "It runs commands."),
    ] {
        let ran = run_in(folder_with(&[("reports", &report)]), "fix - --reports reports", &input);
        assert_eq!(ran.stdout, input.replace("nodes/proxy", resources), "{report}{}", ran.stderr);
        assert_contains(&ran.stderr, said);
    }
    let ran = run_in(folder_with(&[("reports", &before)]), "fix - --reports reports", &before);
    assert_eq!((ran.code, &ran.stdout), (2, &before));
    assert_contains(&ran.stderr, "--reports takes KubeletAccessReports: this is a ClusterRole");
}

#[test]
fn a_post_renderer_can_let_a_violation_pass_but_no_error() {
    let ran = run("fix - --allow-violations", VELERO);
    assert_eq!((ran.code, &*ran.stdout), (0, VELERO));
    assert_eq!(run("fix - --allow-violations", "kind: [").code, 2);
}
