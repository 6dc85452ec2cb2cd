//! `plan` on files, with every command run as it is printed.

use std::{collections::BTreeSet, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

fn everything() -> String {
    let lapsed = "---\napiVersion: kubeletaccess.io/v1alpha1\nkind: KubeletAccessPolicy\nmetadata: {name: p}\n\
        spec: {exceptions: [{name: e, justification: An incident, expires: '2020-01-01T00:00:00Z', roles: [lapsed],\n  \
        subjects: [{kind: ServiceAccount, namespace: obs, name: lapsed}], subresources: [proxy]}]}\n";
    let labelled = "{name: \"it's narrow\", labels: {helm.toolkit.fluxcd.io/name: a, helm.toolkit.fluxcd.io/namespace: b}}";
    [
        format!("---\n{VELERO}"),
        granted("unknown", "nodes/proxy"),
        granted("lapsed", "nodes/proxy") + lapsed,
        role("narrow", "nodes/proxy").replace("{name: narrow}", labelled)
            + &binding("narrow")
                .replace("ClusterRole, name: narrow", "ClusterRole, name: \"it's narrow\""),
        prometheus("narrow", &dialling("/pods")),
        granted("scraper", "nodes/proxy")
            + &prometheus(
                "scraper",
                &detouring().replace("insecure_skip_verify: true", "ca_file: /ca.crt"),
            ),
        granted("wide", "'*'"),
        granted("shared", "nodes/proxy")
            .replace("subjects: [", "subjects: [{kind: User, name: pat}, ")
            + &prometheus("shared", &dialling("/pods")),
    ]
    .concat()
}

fn actions(plan: &Value) -> Vec<String> {
    let items = plan["items"].as_array().unwrap().iter();
    items
        .map(|it| {
            format!("{} {}", it["action"].as_str().unwrap(), it["role"]["name"].as_str().unwrap())
        })
        .collect()
}

fn plan_of(folder: &TempDir) -> Value {
    shell(folder, "kubelet-access plan 'my files' -o json").json()
}

/// Fills in each draft that is still empty.
fn justify(folder: &TempDir, reason: &str) {
    let script =
        format!("sed -i 's/justification: \"\"/justification: {reason}/' exception-*.yaml");
    assert_eq!(shell(folder, &script).code, 0);
}

fn follow(folder: &TempDir, plan: &Value) {
    for step in
        plan["items"].as_array().unwrap().iter().flat_map(|it| it["steps"].as_array().unwrap())
    {
        let ran = step["command"].as_str().map(|line| shell(folder, line));
        assert!(ran.as_ref().is_none_or(|it| it.code < 2), "{step}: {ran:?}");
    }
}

#[test]
fn the_commands_work_where_roles_share_a_file_or_take_two_actions() {
    let scraper = |resources| granted("agent", resources) + &prometheus("agent", &detouring());
    let sharing = granted("other", "nodes/proxy")
        + &running("other", "prom/prometheus", "/etc/prometheus")
            .replace("configMap: {name: other}", "configMap: {name: agent}");
    let stock = binding("agent")
        .replace("ClusterRole, name: agent", "ClusterRole, name: 'system:kubelet-api-admin'");
    let overlays = [
        ("my files/base/kustomization.yaml", "resources: [a.yaml]"),
        ("my files/overlays/a/kustomization.yaml", "{resources: [../../base], namePrefix: a-}"),
        ("my files/overlays/b/kustomization.yaml", "{resources: [../../base], namePrefix: b-}"),
    ];
    for (text, others) in [
        (scraper("nodes/proxy"), &overlays[..]),
        (scraper("nodes/proxy") + &sharing, &[]),
        (scraper("'*'"), &[]),
        (stock + &prometheus("agent", &detouring()), &[]),
    ] {
        let folder = folder_with(&[&[("my files/base/a.yaml", &*text)], others].concat());
        (0..2).for_each(|_| follow(&folder, &plan_of(&folder)));
        assert_eq!(actions(&plan_of(&folder)), [""; 0], "{text}");
    }
    let stuck = scraper("nodes/proxy").replace("role: node", "role: pod");
    assert_contains(
        &run("plan -", stuck).stdout,
        "1. ConfigMap obs/agent:2:3: This job is not rewritten",
    );
}

#[test]
fn each_violation_has_an_action_and_the_commands_end_it() {
    let folder = folder_with(&[("my files/all.yaml", &everything())]);
    let plan = || plan_of(&folder);
    let first = plan();
    let expected = [
        "Narrow it's narrow",
        "Reconfigure scraper",
        "ExpandWildcard wide",
        "Split shared",
        "Unbind lapsed",
        "Except cluster-admin",
        "Investigate unknown",
    ];
    assert_eq!(actions(&first), expected);
    assert_eq!(
        (&first["totals"]["Split"], &first["items"][0]["owner"]["kind"]),
        (&1.into(), &"HelmRelease".into())
    );
    follow(&folder, &first);
    justify(&folder, "Backups");
    shell(&folder, "mv exception-* 'my files'");
    assert_eq!(actions(&plan()), ["Unbind lapsed", "Investigate shared", "Investigate unknown"]);
}

#[test]
fn a_draft_replaces_no_file_and_no_policy() {
    let folder = folder_with(&[("my files/a.yaml", VELERO)]);
    let first = plan_of(&folder);
    follow(&folder, &first);
    justify(&folder, "First");
    follow(&folder, &first);
    shell(&folder, "cp exception-* 'my files'");
    assert_eq!(actions(&plan_of(&folder)), [""; 0]);

    fs::write(folder.path().join("my files/b.yaml"), VELERO.replace("velero", "other")).unwrap();
    follow(&folder, &plan_of(&folder));
    justify(&folder, "Second");
    shell(&folder, "cp exception-* 'my files'");
    // A lapsed exception for the very same holders keeps its name too.
    let lapse = "sed -i 's/^\\( *\\)justification: First/&\\n\\1expires: 2020-01-01T00:00:00Z/' 'my files'/exception-*";
    shell(&folder, lapse);
    shell(
        &folder,
        "kubelet-access scan 'my files' --emit-exceptions --role cluster-admin > exception-3.yaml",
    );
    justify(&folder, "Third");
    shell(&folder, "cp exception-3.yaml 'my files'");

    let register = shell(&folder, "kubelet-access register 'my files' -o json");
    let reasons = crate::register::lines(&register.json()["exceptions"], "/justification /state");
    assert_eq!(
        BTreeSet::from_iter(reasons),
        ["First lapsed", "Second live", "Third live"].map(Into::into).into()
    );
}

#[test]
fn the_routes_that_an_expansion_leaves_are_named_first() {
    let why = |version| {
        let plan =
            run(&format!("plan - -o json --kubelet-version {version}"), granted("wide", "'*'"))
                .json();
        plan["items"][0]["why"].as_str().unwrap().to_owned()
    };
    for version in ["1.34", "1.35"] {
        assert_contains(
            &why(version),
            "could still regain exec through any other holder: it may read its token",
        );
        assert_eq!(why(version).contains("get on pods/exec"), version == "1.34");
    }
}

#[test]
fn scan_agrees_with_the_plan_and_explains_each_code_once() {
    let totals = "To do: 1 Narrow, 1 Reconfigure, 1 ExpandWildcard, 1 Split, 1 Unbind, 1 Except, 1 Investigate.";
    let (scan, plan) = (run("scan -", everything()).stdout, run("plan -", everything()));
    assert!(
        scan.ends_with(&format!(
            "{totals} `kubelet-access plan` has the steps.\n7 violations in 7 roles.\n"
        )),
        "{scan}"
    );
    assert_eq!(scan.matches("because the kubelet's exec handshake is a GET").count(), 1);
    assert_eq!(plan.code, 1);
    assert_contains(
        &plan.stdout,
        &format!("{totals}\n\nNarrow: ClusterRole it's narrow\n  Owner: HelmRelease b/a\n  Why: "),
    );
    let draft: Value =
        serde_saphyr::from_str(&run("scan - --emit-exceptions", everything()).stdout).unwrap();
    assert_eq!(
        Vec::from_iter(
            draft["spec"]["exceptions"].as_array().unwrap().iter().map(|it| &it["roles"][0])
        ),
        ["cluster-admin"]
    );
    let ran = run("plan -", granted("agent", "nodes/stats"));
    assert_eq!((ran.code, &*ran.stdout), (0, "No violations in 1 role.\n"));
}
