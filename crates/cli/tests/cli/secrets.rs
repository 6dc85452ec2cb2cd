//! No command but the filter prints what a Secret holds.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::*;

const PASSWORD: &str = "hunter2x";

#[track_caller]
fn assert_hides(ran: &Ran, secret: &str) {
    let printed = format!("{}{}", ran.stdout, ran.stderr);
    for form in
        [PASSWORD.into(), BASE64_STANDARD.encode(secret)[..8].to_owned(), "104 117 110".into()]
    {
        assert!(!printed.contains(&form), "{form} is in:\n{printed}");
    }
}

#[test]
fn a_diff_hides_a_secret_that_it_changes() {
    let config = detouring().replace(
        "  - target_label: __address__",
        &format!("  # {PASSWORD}\n  - target_label: __address__"),
    );
    let rest = granted("agent", "nodes/proxy")
        + &running("agent", "prom/prometheus:v3.5.0", "/etc/prometheus")
            .replace("configMap: {name:", "secret: {secretName:");
    let head = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: agent, namespace: obs}\n";
    let generator = "resources: [a.yaml]\nsecretGenerator: [{name: agent, namespace: obs, files: [prometheus.yml]}]";
    let encoded =
        format!("{rest}{head}data:\n  prometheus.yml: {}\n", BASE64_STANDARD.encode(&config));
    let plain = format!("{rest}{head}stringData:\n  prometheus.yml: |\n{}", indented(&config, 4));
    for files in [
        &[("a.yaml", &*encoded)][..],
        &[("a.yaml", &plain)],
        &[("a.yaml", &rest), ("kustomization.yaml", generator), ("prometheus.yml", &config)],
    ] {
        let folder = folder_with(files);
        let ran = run_with_tools(&folder, "fix . --reconfigure");
        assert_hides(&ran, &config);
        assert_contains(&ran.stderr, "the diff hides the content of a Secret");
        // Applied in part, it would narrow the role and leave the scraper as it is.
        assert_ne!(shell(&folder, "kubelet-access fix . --reconfigure | git apply").code, 0);
        assert_eq!(read(&folder, "a.yaml"), files[0].1);
        let ran = run_with_tools(&folder, "fix . --reconfigure --write");
        assert_hides(&ran, &config);
        assert_eq!((ran.code, run_with_tools(&folder, "scan .").code), (0, 0), "{ran:?}");
    }
    assert_contains(&run("fix - --reconfigure", plain).stdout, PASSWORD);
}

#[test]
fn a_secret_beside_a_role_is_not_shown() {
    let secret = format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: a}}, stringData: {{a: {PASSWORD}}}}}"
    );
    let flow = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a},\n\
                rules: [{apiGroups: [''], verbs: [get], resources: [nodes/proxy]}]}";
    let on_one_line = format!(
        "[{flow}, {}]\n{}",
        secret.replace("apiVersion: v1, ", "").replace("}}", "}, apiVersion: v1}"),
        binding("a")
    );
    let nearby = format!("{}---\n{secret}\n{}", role("a", "nodes/proxy"), binding("a"));
    for text in [&on_one_line, &nearby] {
        for args in ["scan .", "fix . --grant none"] {
            let ran = run_in(folder_with(&[("a.yaml", text)]), args, "");
            assert_eq!(ran.code, 1, "{ran:?}");
            assert_hides(&ran, PASSWORD);
        }
    }
    let folder = folder_with(&[("a.yaml", &nearby)]);
    assert_eq!(shell(&folder, "kubelet-access fix . --grant pods | git apply").code, 0);
    assert_eq!(read(&folder, "a.yaml"), nearby.replace("nodes/proxy", "nodes/pods"));
}

#[test]
fn a_renderers_failure_quotes_no_secret() {
    let generator = |fields: &str| format!("secretGenerator: [{{name: db, {fields}}}]");
    let secret = format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\nstringData: {{values.yaml: 'a: {PASSWORD}'}}\n"
    );
    let release = "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: a}\n\
        spec: {chart: {spec: {chart: chart, sourceRef: {kind: GitRepository}}}, valuesFrom: [{kind: Secret, name: db}]}";
    for files in [
        vec![("kustomization.yaml", generator(&format!("literals: [a={PASSWORD}, broken]")))],
        vec![("kustomization.yaml", generator(&format!("literals: [{PASSWORD}]")))],
        vec![(
            "kustomization.yaml",
            generator(&format!("behavior: merge, literals: [a={PASSWORD}]")),
        )],
        vec![
            ("kustomization.yaml", generator("envs: [a.env]")),
            ("a.env", format!("a={PASSWORD}\na=again")),
        ],
        vec![
            ("a.yaml", secret.clone() + release),
            ("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}".into()),
            ("chart/templates/a.yaml", "{{ fail (print \"not \" .Values.a) }}".into()),
        ],
    ] {
        let folder =
            folder_with(&Vec::from_iter(files.iter().map(|(name, text)| (*name, &**text))));
        for format in ["json", "sarif", "markdown"] {
            let ran = run_with_tools(&folder, &format!("scan . -o {format}"));
            assert_contains(&ran.stdout, " says: ");
            assert_hides(&ran, PASSWORD);
        }
    }
}

#[test]
fn no_message_quotes_a_secret_that_is_malformed_or_configures_a_holder() {
    let secret = |value: &str| {
        format!(
            "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: agent, namespace: obs}}\nstringData:\n  prometheus.yml: {value}\n"
        )
    };
    let scraper = granted("agent", "nodes/proxy")
        + &running("agent", "prom/prometheus:v3.5.0", "/etc/prometheus")
            .replace("configMap: {name:", "secret: {secretName:");
    let by_variable = "env: [{name: A, valueFrom: {secretKeyRef: {name: agent, key: prometheus.yml}}}], args: ['--config.file=/a-$(A)'], image:";
    for (text, said) in [
        (secret(&format!("@{PASSWORD}@")), "a.yaml:6:"),
        (secret(&format!("*{PASSWORD}")), "a.yaml:6:"),
        (
            scraper.clone() + &secret(&format!("'{PASSWORD}: a'")),
            "has the section [hidden] in Secret agent",
        ),
        (
            scraper.clone() + &secret(&format!("'scrape_config_files: [/{PASSWORD}]'")),
            "from [hidden], in its image",
        ),
        (scraper.replace("image:", by_variable) + &secret(PASSWORD), "from [hidden], in its image"),
    ] {
        let ran = run_in(folder_with(&[("a.yaml", &text)]), "scan . -o json", "");
        assert_contains(&ran.stdout, said);
        assert_hides(&ran, PASSWORD);
    }
}
