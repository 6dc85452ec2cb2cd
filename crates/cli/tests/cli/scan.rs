use serde_json::json;

use crate::support::*;

#[test]
fn the_table_says_who_can_exec_and_why() {
    let ran = run("scan - -n spire -o table", AGENT);
    assert_eq!((ran.code, &*ran.stderr), (1, ""));
    assert_contains(
        &ran.stdout,
        "ROLE    VERDICT     EXEC   HOLDERS   SEVERITY\nagent   Violation   true   1         Critical\n",
    );
    assert_contains(
        &ran.stdout,
        "ServiceAccount spire/agent holds proxy\n    by ClusterRoleBinding agent\n    in DaemonSet spire/agent\n",
    );
    assert!(ran.stdout.ends_with("\n1 violation in 1 role.\n"));
}

#[test]
fn json_is_a_list_of_reports() {
    let list = run("scan - -o json", AGENT).json();
    let report = &list["items"][0];
    assert_eq!((&list["kind"], &report["kind"]), (&json!("List"), &json!("KubeletAccessReport")));
    assert_eq!(report["spec"], json!({"role": {"kind": "ClusterRole", "name": "agent"}}));
    let rule =
        json!({"index": 0, "apiGroups": [""], "resources": ["nodes/proxy"], "verbs": ["get"]});
    let access = json!({"subresource": "proxy", "verbs": ["get"], "allowed": false, "rule": rule});
    assert_eq!(report["status"]["access"], json!([access]));
}

#[test]
fn a_binding_to_a_stock_role_is_caught_until_a_policy_excuses_it() {
    assert_eq!(run("scan -", VELERO).code, 1);
    assert_eq!(run("scan - --policy config/samples/velero.yaml", VELERO).code, 0);
    assert_eq!(run("scan - config/samples", VELERO).code, 0);
}

#[test]
fn the_operators_own_manifests_grant_no_kubelet_access() {
    assert_eq!(run("scan config/install -o json", "").json()["items"], json!([]));
}

#[test]
fn input_that_was_not_understood_is_never_called_clean() {
    for (args, stdin, message) in [
        (
            "scan -",
            AGENT.replace("[get, list]", "get"),
            "<stdin>:10:5: ClusterRole agent: rules[0].verbs: invalid type",
        ),
        (
            "scan -",
            VELERO.replace("rbac.authorization.k8s.io/v1", "v1"),
            "<stdin>:1:1: a ClusterRoleBinding needs apiVersion",
        ),
        (
            "scan -",
            VELERO.replace("RoleBinding", "Rolebinding"),
            "<stdin>:2:1: rbac.authorization.k8s.io/v1 has no kind",
        ),
        ("scan -", String::new(), "<stdin>: holds no Kubernetes objects"),
        ("scan nowhere.yaml", String::new(), "nowhere.yaml: No such file"),
        ("scan scripts", String::new(), "scripts: holds no Kubernetes objects"),
        ("scan crds --policy -", VELERO.into(), "-: holds no KubeletAccessPolicy"),
        ("scan", String::new(), "no cluster to use"),
    ] {
        let ran = run(args, stdin);
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_contains(&ran.stderr, message);
        assert!(!ran.stdout.contains("No "), "{ran:?}");
    }
}

#[test]
fn the_rest_is_reported_beside_an_error() {
    let ran = run("scan - -o json", format!("a: [\n---\n{AGENT}"));
    assert_eq!(
        (ran.code, &ran.json()["items"][0]["status"]["compliance"]),
        (2, &json!("Violation"))
    );
}

#[test]
fn doubtful_input_is_named() {
    let unknown = run("scan -", VELERO.replace("cluster-admin", "elsewhere"));
    assert_eq!(unknown.code, 2);
    assert_contains(
        &unknown.stderr,
        "<stdin>:4:30: ClusterRoleBinding velero binds ClusterRole elsewhere, which is not in the input",
    );
    let twice = run("scan -", format!("{AGENT}---\n{}", AGENT.replace("nodes/proxy", "pods")));
    assert_eq!(twice.code, 0);
    assert_contains(&twice.stderr, "ClusterRole agent is also defined at <stdin>:4");
}

#[test]
fn names_cannot_steer_the_terminal() {
    let ran = run("scan -", AGENT.replace("name: agent", "name: \"a\\e[2J\\nb\""));
    assert_contains(&ran.stdout, "a\\u{1b}[2J\\nb");
    assert!(!ran.stdout.contains('\u{1b}'));
}

#[test]
fn objects_without_a_namespace_get_the_one_that_the_bindings_name() {
    let workloads = |args, text: &str| {
        let ran = run(args, text);
        (ran.json()["items"][0]["status"]["subjects"][0]["workloadCount"].clone(), ran.stderr)
    };
    let (count, stderr) = workloads("scan - -o json", AGENT);
    assert_eq!(count, 1);
    assert_contains(&stderr, "note: <stdin>: took spire, which its bindings name");
    assert_eq!(workloads("scan - -o json -n other", AGENT), (json!(0), String::new()));
    let two_namespaces = format!("{AGENT}---\n{}", VELERO.replace("cluster-admin", "agent"));
    assert_eq!(workloads("scan - -o json", &two_namespaces), (json!(0), String::new()));
    let deprecated = AGENT.replace("serviceAccountName", "serviceAccount");
    assert_eq!(workloads("scan - -o json", &deprecated).0, 1);
}

#[test]
fn a_file_that_two_paths_lead_to_is_read_once() {
    let folder = folder_with(&[("a.yaml", VELERO), ("notes.txt", "")]);
    let ran = run_in(&folder, "scan . a.yaml", "");
    assert_eq!((ran.code, &*ran.stderr), (1, "note: skipped 1 file with no manifests\n"));
}

#[test]
fn the_kubelet_version_bears_on_the_advice() {
    assert_contains(&run("scan -", AGENT).stdout, "State it with --kubelet-version");
    assert_contains(&run("scan - --kubelet-version v1.32.4-eks", AGENT).stdout, "runs 1.32");
    assert!(!run("scan - --kubelet-version 1.33", AGENT).stdout.contains("ignore"));
    assert_contains(&run("scan - --kubelet-version new", AGENT).stderr, "such as 1.34");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = folder_with(&[("a.yaml", VELERO)]);
    let mut scan = std::process::Command::new(PROGRAM);
    let output = scan.arg("scan").arg(folder.path()).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(1), &b""[..]));
}

#[test]
fn an_audit_log_goes_into_the_advice() {
    let manifests = AGENT.replace("namespace: spire, name: agent", "namespace: apps, name: lister");
    let args = "scan - -o json --kubelet-version 1.34 --audit-log crates/cli/tests/cli/audit.jsonl";
    let advice = run(args, &manifests).json()["items"][0]["status"]["recommendation"].take();
    assert_eq!((&advice["basis"], &advice["grant"]), (&json!("AuditEvidence"), &json!(["pods"])));
    assert_eq!(
        run("scan - --audit-log nowhere.log", VELERO.replace("cluster-admin", "view")).code,
        2
    );
}

#[test]
fn a_dump_may_hold_what_the_operator_writes() {
    for (kind, code) in
        [("KubeletAccessReport", 0), ("KubeletAccessReceipt", 0), ("KubeletAccessPolicies", 2)]
    {
        let object = format!(
            "{{apiVersion: kubeletaccess.io/v1alpha1, kind: {kind}, metadata: {{name: a}}}}"
        );
        assert_eq!(run("scan -", object).code, code, "{kind}");
    }
}

#[test]
fn a_document_that_would_outgrow_its_text_is_refused() {
    let head = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, ";
    let repeated =
        |times| format!("{head}x: &a {}, y: [{}]}}", "x".repeat(10_000), "*a,".repeat(times));
    let maps = |each: &str| format!("{head}x: [{}]}}", each.repeat(60_000));
    let json = |each: &str| {
        let head = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "x": ["#;
        format!("{head}{}0]}}", each.repeat(60_000))
    };
    for (document, code) in [
        (repeated(50), 0),
        (repeated(6000), 2),
        (maps("{},{},{},"), 0),
        (maps("{a: {a: b}},"), 2),
        (maps("[a: b,a: b],"), 2),
        (json("{},{},{},"), 0),
        (json(r#"{"":{"":0}},"#), 2),
    ] {
        let ran = run("scan -", &document);
        assert_eq!(ran.code, code, "{document:.100}: {}", ran.stderr);
        assert_eq!(
            ran.stderr.contains("<stdin>:1:") && ran.stderr.contains("too large"),
            code == 2
        );
    }
}

#[test]
fn links_that_fan_out_lead_to_each_folder_once() {
    let dir = tempfile::tempdir().unwrap();
    let folder = |depth: usize| dir.path().join(depth.to_string());
    (0..=30).for_each(|depth| std::fs::create_dir(folder(depth)).unwrap());
    for (depth, link) in (0..30).flat_map(|depth| [(depth, "a"), (depth, "b")]) {
        std::os::unix::fs::symlink(folder(depth + 1), folder(depth).join(link)).unwrap();
    }
    std::fs::write(folder(30).join("agent.yaml"), include_str!("agent.yaml")).unwrap();
    assert_eq!(run_in(&dir, "scan 0", "").code, 1);
}

#[test]
fn text_names_the_first_few_and_explain_names_all() {
    let workloads = (0..12).map(|number| {
        running("a", "example/a", "/a").replace(
            "name: a, namespace: obs}\nspec",
            &format!("name: w{number}, namespace: obs}}\nspec"),
        )
    });
    let holders = crate::register::users("b", (0..12).map(|number| format!("user{number}")));
    let input = granted("a", "nodes/proxy") + &String::from_iter(workloads) + &holders;
    for format in ["text", "table"] {
        let text = run(&format!("scan - -o {format}"), &input).stdout;
        assert_eq!(
            ["  in Deployment ", " holds proxy"].map(|it| text.matches(it).count()),
            [5, 1 + 5],
            "{text}"
        );
        assert!(
            text.contains("and 7 more workloads") && text.contains("and 7 more holders"),
            "{text}"
        );
    }
    assert_eq!(run("explain a -", &input).stdout.matches("  in Deployment ").count(), 12);
    assert_eq!(run("explain b -", &input).stdout.matches(" holds proxy").count(), 12);
}
