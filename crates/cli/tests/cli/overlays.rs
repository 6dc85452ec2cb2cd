//! `fix` on a base that several overlays use.

use std::fs;

use tempfile::TempDir;

use crate::support::*;

/// An overlay whose Prometheus scrapes `path` of each node, at `address` if that is not the node's own.
fn scraping(path: &str, address: Option<&str>) -> String {
    let rule = address.map(|it| format!("{{target_label: __address__, replacement: '{it}'}}"));
    format!(
        "scrape_configs: [{{job_name: a, scheme: https, metrics_path: {path}, kubernetes_sd_configs: [{{role: node}}],\n  \
         bearer_token_file: /var/run/secrets/kubernetes.io/serviceaccount/token, relabel_configs: [{}]}}]",
        rule.unwrap_or_default()
    )
}

fn repository(prod_config: &str, prod_fields: &str) -> TempDir {
    let overlay = |fields: &str| {
        format!(
            "resources: [../../base]\nconfigMapGenerator: [{{name: agent, namespace: obs, files: [prometheus.yml]}}]\n{fields}"
        )
    };
    folder_with(&[
        (".git/HEAD", ""),
        ("base/kustomization.yaml", "resources: [all.yaml]"),
        (
            "base/all.yaml",
            &(granted("agent", "nodes/metrics, nodes/proxy")
                + &running("agent", "prom/prometheus:v3.5.0", "/etc/prometheus")),
        ),
        ("overlays/dev/kustomization.yaml", &overlay("namePrefix: dev-")),
        ("overlays/dev/prometheus.yml", &scraping("/metrics", None)),
        ("overlays/prod/kustomization.yaml", &overlay(prod_fields)),
        ("overlays/prod/prometheus.yml", prod_config),
    ])
}

fn base(folder: &TempDir) -> String {
    fs::read_to_string(folder.path().join("base/all.yaml")).unwrap()
}

#[test]
fn a_base_is_narrowed_to_what_all_its_overlays_need() {
    let folder = repository(&scraping("/healthz", None), "");
    let before = base(&folder);
    let ran = run_with_tools(&folder, "fix . --write");
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_eq!(base(&folder), before.replace("nodes/proxy", "nodes/healthz"));
    assert_eq!(run_with_tools(&folder, "scan .").code, 0);
}

#[test]
fn a_base_is_left_alone_if_the_edit_would_not_suit_one_overlay() {
    let (direct, proxied) = (
        scraping("/metrics", None),
        scraping("/api/v1/nodes/a/proxy/metrics", Some("kubernetes.default.svc:443")),
    );
    let patch = "patches: [{target: {kind: ClusterRole}, patch: \"- {op: remove, path: /rules/0/resources/1}\"}]";
    for (config, fields, args, reason) in [
        (&proxied, "", ".", "it is also agent in overlays/prod, which keeps nodes/proxy"),
        (&proxied, "", "base overlays/dev", "through the API server"),
        (&proxied, "", "base/all.yaml --grant none", "through the API server"),
        (&proxied, "", ". --exclude prod/", "through the API server"),
        (&direct, patch, ".", "a patch in overlays/prod bears on its rules"),
        (
            &direct,
            "bases: [missing]",
            ".",
            "its holders: kustomization overlays/prod is rendered only in part",
        ),
        (&direct, "", ". --role dev-agent", "it is also agent in overlays/prod"),
        (&direct, "", "overlays/prod", "base/all.yaml was not given"),
    ] {
        let folder = repository(config, fields);
        let before = base(&folder);
        let ran = run_with_tools(&folder, &format!("fix --write {args}"));
        assert_eq!((ran.code, &*ran.stdout, base(&folder)), (1, "", before), "{args}: {ran:?}");
        assert_contains(&ran.stderr, reason);
    }
}

#[test]
fn a_patch_by_flux_elsewhere_in_the_repository_counts_as_an_overlay() {
    let app = granted("agent", "nodes/proxy") + &prometheus("agent", &dialling("/pods"));
    let patch = serde_json::json!([{"patch": config_map("agent", "prometheus.yml", &detouring())}]);
    let flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\nspec:\n  path: app\n";
    for (rest, code) in [(format!("  patches: {patch}"), 1), ("  targetNamespace: obs".into(), 0)] {
        let folder = folder_with(&[
            (".git/HEAD", ""),
            ("app/a.yaml", &app),
            ("prod/a.yaml", &format!("{flux}{rest}")),
        ]);
        let ran = run_with_tools(&folder, "fix app --write");
        assert_eq!((ran.code, read(&folder, "app/a.yaml") == app), (code, code == 1), "{ran:?}");
    }
}

#[test]
fn the_advice_for_one_overlay_works() {
    let folder = repository(
        &scraping("/api/v1/nodes/a/proxy/metrics", Some("kubernetes.default.svc:443")),
        "",
    );
    let patches = run_with_tools(&folder, "fix . -o kustomize").stdout;
    let (dev, prod) = patches.split_once("---\n").unwrap();
    assert_eq!(
        (dev.lines().next(), prod),
        (Some("# For overlays/dev."), "# For overlays/prod.\npatches: []\n")
    );
    let file = folder.path().join("overlays/dev/kustomization.yaml");
    fs::write(&file, format!("{}\n{dev}", fs::read_to_string(&file).unwrap())).unwrap();
    assert_eq!(
        run_with_tools(&folder, "scan . -o json").violations(),
        ["overlays/prod: agent by obs/agent"]
    );

    let folder = repository(&scraping("/metrics", None), "");
    assert_eq!(run_with_tools(&folder, "fix overlays/prod base --write").code, 0);
    assert_eq!(run_with_tools(&folder, "scan .").code, 0);
}

#[test]
fn a_chart_s_template_is_never_edited() {
    let template = granted("{{ .Release.Name }}", "nodes/proxy");
    let folder = folder_with(&[
        ("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
        ("templates/a.yaml", &template),
    ]);
    let ran = run_with_tools(&folder, "fix . --write --grant stats");
    assert_eq!((ran.code, &*ran.stdout), (1, ""));
    assert_contains(
        &ran.stderr,
        "templates/a.yaml:7:15: ClusterRole a is not narrowed, since it is rendered from this",
    );
}
