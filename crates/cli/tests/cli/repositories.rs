//! Which files of a folder are read, which are judged together, and what is said of the rest.

use std::{fs, os::unix::fs::symlink};

use crate::support::*;

#[test]
fn clusters_are_judged_apart_and_what_they_share_is_reported_once() {
    let (wide, narrow) = (granted("agent", "nodes/proxy"), granted("agent", "nodes/stats"));
    for [first, second] in [["clusters/prod", "clusters/staging"], ["eu", "us"], ["z", "a"]] {
        let [first_file, second_file] = [first, second].map(|it| format!("{it}/rbac.yaml"));
        let folder =
            folder_with(&[(&first_file, &wide), (&second_file, &narrow), ("velero.yaml", VELERO)]);
        let ran = run_in(&folder, "scan . -o json", "");
        let expected = [
            "(shared): cluster-admin by velero/velero-server".into(),
            format!("{first}: agent by obs/agent"),
        ];
        assert_eq!((ran.code, ran.violations(), &*ran.stderr), (1, expected.into(), ""));
        assert_contains(
            &run_in(&folder, "scan .", "").stdout,
            &format!("ClusterRole agent in {first}:"),
        );

        fs::write(folder.path().join(".baseline"), &ran.stdout).unwrap();
        assert_eq!(run_in(&folder, "scan . --baseline .baseline", "").code, 0);
        fs::write(folder.path().join(second_file), &wide).unwrap();
        assert_eq!(run_in(&folder, "scan . --baseline .baseline", "").code, 1);
        let results = run_in(&folder, "scan . -o sarif", "").json()["runs"][0]["results"].take();
        let prints =
            results.as_array().unwrap().iter().map(|it| it["partialFingerprints"].to_string());
        assert_eq!(std::collections::BTreeSet::from_iter(prints).len(), 3);
    }
}

#[test]
fn one_cluster_s_exception_does_not_cover_another() {
    let policy = "apiVersion: kubeletaccess.io/v1alpha1\nkind: KubeletAccessPolicy\nmetadata: {name: p}\n\
        spec: {exceptions: [{name: e, justification: Backups need it., roles: [cluster-admin],\n  \
        subjects: [{kind: ServiceAccount, namespace: velero, name: velero-server}], subresources: [proxy, checkpoint]}]}";
    let other = role("other", "pods");
    let files = [
        ("base/velero.yaml", VELERO),
        ("clusters/a/policy.yaml", policy),
        ("clusters/b/other.yaml", &other),
    ];
    let ran = run_in(folder_with(&files), "scan . -o json", "");
    assert_eq!(ran.violations(), ["clusters/b: cluster-admin by velero/velero-server"], "{ran:?}");
}

#[test]
fn telling_folders_apart_hides_no_holder() {
    let (role, binding) = (role("agent", "nodes/proxy"), binding("agent"));
    let folder = folder_with(&[("envs/roles/a.yaml", &role), ("envs/bindings/a.yaml", &binding)]);
    assert_eq!(
        run_in(&folder, "scan . -o json", "").violations(),
        ["envs/bindings: agent by obs/agent"]
    );
    let source = role.replace(
        "{name: agent}",
        "{name: agent, labels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}",
    );
    let viewer = binding.replace("ClusterRole, name: agent", "ClusterRole, name: view");
    let folder = folder_with(&[("envs/roles/a.yaml", &source), ("envs/bindings/a.yaml", &viewer)]);
    assert!(
        run_in(&folder, "scan . -o json", "")
            .violations()
            .contains(&"envs/bindings: agent by obs/agent".into())
    );
}

#[test]
fn a_grant_in_what_is_not_read_is_named_but_a_mention_is_not() {
    let harmless = role("reader", "pods");
    for (file, text, place) in [
        ("main.tf", "rule {\n  resources = [\"nodes/proxy\"]\n}", Some("main.tf:2:17")),
        (
            "setup.sh",
            "kubectl create clusterrolebinding a --clusterrole=cluster-admin",
            Some("setup.sh:1:51"),
        ),
        ("values.yaml", "rbac:\n  extra: [nodes/proxy]", Some("values.yaml:2:11")),
        ("role.yaml.j2", "resources:\n- nodes/proxy\n{% endif %}", Some("role.yaml.j2:2:3")),
        ("main.tf", "# resources = [\"nodes/proxy\"]", None),
        ("README.md", "```yaml\nresources: [nodes/proxy]\n```", None),
    ] {
        let ran = run_in(folder_with(&[(file, text), ("a.yaml", &harmless)]), "scan .", "");
        assert_eq!(ran.code, if place.is_some() { 2 } else { 0 }, "{text}: {ran:?}");
        place.iter().for_each(|it| assert_contains(&ran.stderr, &format!("{it}: this spells out")));
    }
}

#[test]
fn what_is_ignored_or_excluded_is_left_out() {
    let grant = |name| granted(name, "nodes/proxy");
    let folder = folder_with(&[
        (".git/HEAD", ""),
        (".gitignore", "build/\n"),
        ("apps/build/a.yaml", &grant("built")),
        ("apps/tests/a.yaml", &grant("tested")),
        ("apps/a.yaml", &grant("kept")),
    ]);
    symlink("nowhere", folder.path().join("apps/result")).unwrap();
    let roles = |args: &str| {
        let ran = run_in(&folder, &format!("scan -o json {args}"), "");
        assert_eq!(ran.stderr, "");
        Vec::from_iter(ran.violations().iter().map(|it| it.split(' ').next().unwrap().to_owned()))
    };
    assert_eq!(roles("apps"), ["kept", "tested"]);
    for pattern in ["tests", "apps/tests", "./apps/tests/", "**/tests/*.yaml"] {
        assert_eq!(roles(&format!("apps --exclude {pattern}")), ["kept"], "{pattern}");
    }
    assert_eq!(roles("apps/build"), ["built"]);

    symlink("nowhere", folder.path().join("apps/gone.yaml")).unwrap();
    assert_contains(
        &run_in(&folder, "scan apps", "").stderr,
        "gone.yaml: is a link that leads to no file",
    );
}

#[test]
fn repeats_are_folded_but_a_grant_among_them_is_named() {
    let template = |resource| role("{{ .Name }}", resource);
    let mut files = Vec::from_iter(
        (10..30).map(|n| (format!("{n}.yaml"), template("pods") + &binding(&format!("r{n}")))),
    );
    files.push(("last.yaml".into(), template("nodes/proxy")));
    files.push(("sed.yaml".into(), "kind: ConfigMap\ndata: {a: @NAME@}".into()));
    let ran =
        run_in(folder_with(&Vec::from_iter(files.iter().map(|(a, b)| (&**a, &**b)))), "scan .", "");
    assert_eq!((ran.code, ran.stderr.lines().count()), (2, 10 + 1 + 1 + 10), "{}", ran.stderr);
    for part in [
        "(and 11 more like it)",
        "(and 10 more like it)",
        "last.yaml:7:15: this spells out",
        "@NAME@ is a placeholder",
    ] {
        assert_contains(&ran.stderr, part);
    }
}
