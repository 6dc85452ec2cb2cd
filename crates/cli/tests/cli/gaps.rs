//! What was not read is never called clean.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use crate::support::*;

pub(crate) fn helm_release(name: &str, namespace: &str, values: &str) -> String {
    format!(
        "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}, namespace: {namespace}}}\n\
         spec:\n  chart: {{spec: {{chart: {name}, sourceRef: {{kind: HelmRepository, name: r}}}}}}\n  values: {{{values}}}\n"
    )
}

fn terraform(role: &str) -> String {
    format!(
        "resource \"kubernetes_cluster_role_binding\" \"a\" {{\n  role_ref {{\n    kind = \"ClusterRole\"\n    name = \"{role}\"\n  }}\n}}\n"
    )
}

/// The kind of each gap, and files that have it.
fn samples() -> Vec<(&'static str, Vec<(&'static str, String)>)> {
    let chart = ("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}".to_owned());
    let failing = "{{ required \"name it\" .Values.name }}\n".to_owned() + &binding("a");
    let script = "kubectl create clusterrolebinding a --clusterrole=system:node-admin --user=b";
    vec![
        ("NotPulled", vec![("a.yaml", helm_release("a", "apps", ""))]),
        ("RenderFailed", vec![chart, ("chart/templates/a.yaml", failing)]),
        ("NotRendered", vec![("app/fleet.yaml", "helm: {chart: a}".into())]),
        ("NotRendered", vec![("helmfile.d/a.yaml", "releases: []".into())]),
        ("MissingRole", vec![("a.yaml", binding("elsewhere"))]),
        ("UnreadGrant", vec![("main.tf", terraform("system:kubelet-api-admin"))]),
        (
            "UnreadGrant",
            vec![("main.tf", terraform("own")), ("a.yaml", role("own", "nodes/proxy"))],
        ),
        ("UnreadGrant", vec![(".github/setup.sh", script.into())]),
    ]
}

fn folder_of(files: &[(&str, String)]) -> tempfile::TempDir {
    let clean = granted("clean", "nodes/metrics");
    let all = files.iter().map(|(name, text)| (*name, &**text)).chain([("clean.yaml", &*clean)]);
    folder_with(&Vec::from_iter(all))
}

#[test]
fn a_gap_turns_0_into_2_until_a_baseline_lists_it() {
    for (kind, files) in samples() {
        let folder = folder_of(&files);
        let code = |args| run_with_tools(&folder, args).code;
        let ran = run_with_tools(&folder, "scan . -o json");
        assert_eq!((ran.code, &ran.json()["gaps"][0]["kind"]), (2, &json!(kind)), "{ran:?}");
        assert_contains(
            &run_with_tools(&folder, "scan .").stdout,
            "give that file to `scan --baseline`",
        );

        fs::write(folder.path().join("baseline.json"), ran.stdout).unwrap();
        let (name, text) = &files[0];
        fs::write(folder.path().join(name), format!("# A line that moves the rest.\n{text}"))
            .unwrap();
        let accepted = run_with_tools(&folder, "scan ./ --baseline baseline.json");
        assert_eq!(accepted.code, 0, "{accepted:?}");
        assert_contains(&accepted.stdout, "Incomplete");
        assert_eq!(code("scan . --baseline baseline.json --strict"), 2);

        fs::write(folder.path().join("new.yaml"), helm_release("new", "apps", "")).unwrap();
        assert_eq!(code("scan . --baseline baseline.json"), 2);
        fs::write(folder.path().join("velero.yaml"), VELERO).unwrap();
        assert_eq!(code("scan ."), 1, "{kind}");
    }
}

#[test]
fn a_gap_that_has_grown_is_new() {
    let more_subjects =
        binding("elsewhere").replace("subjects: [", "subjects: [{kind: User, name: pat}, ");
    for (name, before, after) in [
        ("a.yaml", binding("elsewhere"), more_subjects),
        ("main.tf", terraform("cluster-admin"), terraform("cluster-admin").repeat(2)),
    ] {
        for format in ["json", "yaml"] {
            let folder = folder_with(&[(&format!("in/{name}"), &before)]);
            let baseline = run_in(&folder, &format!("scan in -o {format}"), "").stdout;
            fs::write(folder.path().join("baseline"), baseline).unwrap();
            assert_eq!(
                run_in(&folder, "scan in --baseline baseline", "").code,
                0,
                "{name} {format}"
            );
            fs::write(folder.path().join("in").join(name), &after).unwrap();
            assert_eq!(
                run_in(&folder, "scan in --baseline baseline", "").code,
                2,
                "{name} {format}"
            );
        }
    }
}

#[test]
fn every_command_and_format_shows_a_gap() {
    let folder = folder_of(&[("a.yaml", helm_release("remote", "apps", ""))]);
    for (command, formats) in [
        ("scan", "text table json yaml sarif markdown html openreports"),
        ("explain clean", "text table json"),
        ("plan", "text json yaml"),
        ("who-can exec", "table json yaml"),
        ("register", "text json csv markdown html"),
    ] {
        for format in formats.split(' ') {
            let ran = run_in(&folder, &format!("{command} . -o {format}"), "");
            assert_eq!(ran.code, 2, "{command} {format}");
            assert_contains(&ran.stdout, "HelmRelease apps/remote");
        }
    }
    let ran = run_in(&folder, "fix .", "");
    assert_eq!(ran.code, 2);
    assert_contains(&ran.stderr, "Not pulled: HelmRelease apps/remote. Add --pull-charts.");

    fs::write(folder.path().join("baseline.json"), run_in(&folder, "scan . -o json", "").stdout)
        .unwrap();
    let ran = run_in(&folder, "scan . -o sarif --baseline baseline.json", "");
    let invocation = &ran.json()["runs"][0]["invocations"][0];
    assert_eq!((ran.code, &invocation["executionSuccessful"]), (0, &json!(false)));
}

#[test]
fn each_cure_closes_its_gap() {
    let folder =
        folder_of(&[("main.tf", terraform("cluster-admin")), ("app/a.yaml", binding("clean"))]);
    let outside = folder_with(&[("a.yaml", &role("far", "pods"))]);
    symlink(&outside, folder.path().join("link")).unwrap();
    for (with_gap, without) in [
        ("scan app".to_owned(), "scan app clean.yaml".to_owned()),
        ("scan . --exclude link".into(), "scan . --exclude link --exclude main.tf".into()),
        (
            "scan . --exclude main.tf".into(),
            format!("scan . {} --exclude main.tf", outside.path().display()),
        ),
    ] {
        assert_eq!([with_gap, without].map(|args| run_in(&folder, &args, "").code), [2, 0]);
    }
}

#[test]
fn what_git_tracks_is_read_wherever_it_lies() {
    for name in [
        "deploy/.rbac.yaml",
        "deploy/.base/rbac.yaml",
        "rbac.gen.yaml",
        "out/a.yaml",
        ".cache/a.yaml",
    ] {
        let (wide, clean) = (granted("wide", "nodes/proxy"), granted("clean", "pods"));
        let folder = repository_with(&[
            (name, &wide),
            ("a.yaml", &clean),
            (".gitignore", "*.gen.yaml\nout/"),
        ]);
        fs::write(folder.path().join("untracked.gen.yaml"), VELERO).unwrap();
        assert_eq!(
            run_in(&folder, "scan . -o json", "").violations(),
            ["wide by obs/wide"],
            "{name}"
        );
        let top = name.split('/').next().unwrap();
        assert_eq!(run_in(&folder, &format!("scan . --exclude /{top}"), "").code, 0, "{name}");
    }
}

#[test]
fn without_git_any_ignored_file_may_be_tracked() {
    let folder = repository_with(&[("rbac.gen.yaml", VELERO), (".gitignore", "*.gen.yaml")]);
    assert_eq!(run_with_path("/no-programs", &folder, "scan .", "").code, 1);
}

#[test]
fn a_script_is_searched_whatever_its_encoding_and_size() {
    let line = b"kubectl create clusterrolebinding a --clusterrole=cluster-admin\n";
    for start in [b"# caf\xe9\n".to_vec(), b"\n".repeat(9 << 20)] {
        let folder = folder_of(&[]);
        fs::write(folder.path().join("setup.sh"), [&start[..], line].concat()).unwrap();
        assert_contains(
            &run_in(&folder, "scan .", "").stderr,
            "spells out a binding to cluster-admin",
        );
    }
}

#[test]
fn a_register_with_a_missing_role_clears_nobody() {
    let folder =
        folder_with(&[("role.yaml", &role("a", "nodes/proxy")), ("binding.yaml", &binding("a"))]);
    fs::write(folder.path().join("earlier.json"), run_in(&folder, "register . -o json", "").stdout)
        .unwrap();
    assert_eq!(run_in(&folder, "scan . -o json", "").json()["gaps"], json!([]));
    let ran = run_in(&folder, "register binding.yaml --since earlier.json", "");
    assert_eq!(ran.code, 2);
    assert!(ran.stdout.starts_with("Incomplete") && !ran.stdout.contains("Lost exec"), "{ran:?}");
}

#[test]
fn a_post_renderer_passes_a_chart_with_gaps() {
    let script = config_map(
        "setup",
        "a.sh",
        "oc adm policy add-cluster-role-to-user system:kubelet-api-admin a",
    );
    let stream = |resources| {
        [
            granted("agent", resources),
            prometheus("agent", &dialling("/pods")),
            binding("elsewhere"),
            script.clone(),
        ]
        .concat()
    };
    for flags in ["", "--allow-violations"] {
        let ran = run(&format!("fix - {flags}"), stream("nodes/proxy"));
        assert_eq!((ran.code, ran.stdout), (0, stream("nodes/pods")), "{}", ran.stderr);
    }
}
