//! What code scanning services and hooks need from the output.

use std::{collections::BTreeSet, os::unix::fs::symlink};

use serde_json::{Value, json};
use serde_sarif::sarif::Sarif;

use crate::{
    connect::{serve, small_cluster},
    support::*,
};

/// Checks what GitHub's "SARIF support for code scanning" marks as required, and returns the results.
fn results_for_github(ran: Ran) -> Vec<Value> {
    let log = ran.json();
    assert_eq!(json!(serde_json::from_value::<Sarif>(log.clone()).unwrap()), log);
    let text = |object: &Value, pointer: &str| {
        let text = object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        assert!(!text.is_empty(), "no {pointer} in {object:#}");
        text.to_owned()
    };
    text(&log, "/$schema");
    let rules = log["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
    for field in ["/id", "/shortDescription/text", "/fullDescription/text", "/help/text"] {
        let distinct = BTreeSet::from_iter(rules.iter().map(|rule| text(rule, field)));
        assert_eq!(distinct.len(), rules.len(), "rules share a {field}");
        assert!(distinct.iter().all(|it| it.len() <= 1024));
    }
    let results = log["runs"][0]["results"].as_array().unwrap();
    for result in results {
        assert!(rules.iter().any(|rule| rule["id"] == result["ruleId"]));
        text(result, "/message/text");
        assert_eq!(
            text(result, "/partialFingerprints/primaryLocationLineHash"),
            text(result, "/partialFingerprints/role~1v1") + ":1"
        );
        let [first, related] = ["locations", "relatedLocations"].map(|it| result[it].as_array());
        let (first, related) = (first.unwrap(), related.unwrap());
        assert!(first.len() == 1 && related.len() < 1000);
        for location in first.iter().chain(related) {
            text(location, "/physicalLocation/artifactLocation/uri");
            for field in ["startLine", "startColumn", "endLine", "endColumn"] {
                assert!(location["physicalLocation"]["region"][field].as_u64() >= Some(1));
            }
        }
    }
    results.clone()
}

fn first_uri(ran: Ran) -> Value {
    results_for_github(ran)[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].take()
}

#[test]
fn sarif_of_files_has_what_github_requires() {
    let in_vain = AGENT.replace("nodes/proxy", "nodes/logs");
    let bindings = (0..1001).map(|n| VELERO.replace("{name: velero}", &format!("{{name: v{n}}}")));
    for input in [AGENT, CHART, &in_vain, &Vec::from_iter(bindings).join("---\n")] {
        assert!(!results_for_github(run("scan - -o sarif", input)).is_empty());
    }
}

#[test]
fn a_role_in_a_cluster_has_a_path_that_names_it() {
    let folder = serve(small_cluster);
    let uri = |flags| first_uri(run_in(&folder, &format!("scan -o sarif {flags}"), ""));
    assert_eq!(uri("--kubeconfig config"), "cluster/ClusterRole/cluster-admin");
    assert_eq!(
        uri("--kubeconfig config --context arn:eu/1"),
        "cluster/arn%3Aeu%2F1/ClusterRole/cluster-admin"
    );
}

#[test]
fn a_result_behind_a_link_names_the_real_file() {
    let folder = folder_with(&[("real.yaml", AGENT)]);
    symlink("real.yaml", folder.path().join("link.yaml")).unwrap();
    assert_eq!(first_uri(run_in(&folder, "scan link.yaml -o sarif", "")), "real.yaml");
}

/// Each by itself, since one may force the quotes that another lacks.
const CONTROLS: [(char, &str); 7] = [
    ('\u{7f}', "\\u007f"),
    ('\u{85}', "\\u0085"),
    ('\u{9b}', "\\u009b"),
    ('\u{61c}', "\\u061c"),
    ('\u{200f}', "\\u200f"),
    ('\u{202e}', "\\u202e"),
    ('\u{2066}', "\\u2066"),
];

#[test]
fn controls_are_escaped_and_read_back_as_they_were() {
    for (control, escaped) in CONTROLS {
        let (name, written) = (format!("é{control}b"), format!("é{escaped}b"));
        let role = AGENT.replacen("name: agent", &format!("name: \"{written}\""), 1);
        let role = role.replace("Role, name: agent", &format!("Role, name: \"{written}\""));
        let admin = VELERO.replace("ServiceAccount, namespace: velero", "User");
        let admin = admin.replace("velero-server", &format!("\"{written}\""));
        let log =
            include_str!("audit.jsonl").replace("system:serviceaccount:apps:narrow", &written);
        for (command, input) in [
            ("scan - -o json", &role),
            ("scan - -o yaml", &role),
            ("scan - -o sarif", &role),
            ("scan - --emit-exceptions", &admin),
            ("explain cluster-admin - -o yaml", &admin),
            ("who-can exec - -o json", &role),
            ("who-can exec - -o yaml", &role),
            ("fix - --grant pods -o kustomize", &role),
            ("usage - -o json", &log),
        ] {
            let ran = run(command, input);
            assert!(!ran.stdout.contains(control), "{command}: {ran:?}");
            let value: Value = serde_saphyr::from_str(&ran.stdout).unwrap();
            assert!(value.to_string().contains(&name), "{command}: {ran:?}");
        }
    }
}

#[test]
fn the_pre_commit_hook_fails_on_a_violation_only() {
    let hooks = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.pre-commit-hooks.yaml");
    let hooks: Value = serde_saphyr::from_str(&std::fs::read_to_string(hooks).unwrap()).unwrap();
    let entry = hooks[0]["entry"].as_str().unwrap().strip_prefix("kubelet-access").unwrap();
    let command = format!("{entry} {}", hooks[0]["args"][0].as_str().unwrap());
    for (manifest, code) in [(AGENT, 1), (&AGENT.replace("nodes/proxy", "nodes/pods"), 0)] {
        let folder = folder_with(&[("a.yaml", manifest)]);
        assert_eq!(run_in(&folder, &command, "").code, code);
    }
}

#[test]
fn the_workflow_uploads_a_log_only_if_every_gap_is_accepted() {
    let page = include_str!("../../../../docs/ci.md");
    let (_, rest) = page.split_once("```yaml\nname: kubelet-access\n").unwrap();
    let workflow: Value = serde_saphyr::from_str(rest.split_once("```").unwrap().0).unwrap();
    let script = workflow["jobs"]["scan"]["steps"][2]["run"].as_str().unwrap();
    let folder = folder_with(&[("a.yaml", &binding("elsewhere")), ("step", script)]);
    let step = || {
        shell(&folder, "RUNNER_TEMP=$(mktemp -d -p .cache) GITHUB_OUTPUT=.cache/out bash -e step")
            .code
    };
    shell(&folder, "mkdir .cache; kubelet-access scan . -o json > baseline.json");
    std::fs::write(folder.path().join("b.yaml"), VELERO).unwrap();
    assert_eq!((step(), &*read(&folder, ".cache/out")), (0, "status=1\n"));
    let log = shell(&folder, "cat .cache/*/upload.sarif").json();
    assert_eq!(log["runs"][0]["invocations"][0]["executionSuccessful"], true);
    std::fs::write(folder.path().join("c.yaml"), binding("new")).unwrap();
    assert_eq!(step(), 1);
}
