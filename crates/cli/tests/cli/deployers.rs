//! `fix -o flux` and `-o argocd`, with the real helm and kustomize.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    rendering::{application, helm_release},
    support::*,
};

const CHART: &str = "chart: {spec: {chart: chart, sourceRef: {kind: GitRepository}}}\n";

/// A chart of Fluent Bit that does not call the kubelet. `condition` guards its `nodes/proxy`.
fn repository(name: &str, condition: &str, deployer: &str) -> TempDir {
    let labels = format!("{{name: agent, labels: {{helm.sh/chart: {name}-1.0.0}}}}");
    let role = role("agent", &format!("pods{{{{ if {condition} }}}}, nodes/proxy{{{{ end }}}}"))
        .replace("{name: agent}", &labels);
    let config = config_map("agent", "fluent-bit.conf", "[INPUT]\n    Name tail");
    folder_with(&[
        ("chart/Chart.yaml", &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}")),
        ("chart/values.yaml", "rbac: {nodeAccess: true}"),
        (
            "chart/templates/a.yaml",
            &(role
                + &binding("agent")
                + &running("agent", "fluent/fluent-bit", "/fluent-bit/etc")
                + &config),
        ),
        ("deployer.yaml", deployer),
    ])
}

#[test]
fn a_chart_s_value_is_used_where_it_does_the_job_and_a_patch_where_not() {
    let flux = helm_release(&format!("{CHART}values:\n  a: 1 # mine"));
    let value = "  rbac:\n      nodeAccess: false\n";
    for (name, condition, deployer, format, expected) in [
        ("fluent-bit", ".Values.rbac.nodeAccess", flux.clone(), "flux", value),
        (
            "fluent-bit",
            "true",
            flux.clone(),
            "flux",
            "  postRenderers:\n  - kustomize:\n      patches:\n      - patch: |\n          - {\"op\":\"test\"",
        ),
        ("other", ".Values.rbac.nodeAccess", flux, "flux", "postRenderers"),
        (
            "fluent-bit",
            ".Values.rbac.nodeAccess",
            application("path: chart"),
            "argocd",
            "valuesObject",
        ),
        (
            "fluent-bit",
            ".Values.rbac.nodeAccess",
            application("path: chart\nhelm:\n  values: 'a: 1'"),
            "argocd",
            "name: rbac.nodeAccess",
        ),
    ] {
        let folder = repository(name, condition, &deployer);
        let ran = run_with_tools(&folder, &format!("fix . -o {format} --write"));
        let after = read(&folder, "deployer.yaml");
        assert_eq!(
            (ran.code, run_with_tools(&folder, "scan . --strict").code),
            (0, 0),
            "{after}{ran:?}"
        );
        assert!(after.starts_with(&deployer) && after.contains(expected), "{after}");
    }
    let folder = repository("other", "true", &application("path: chart"));
    let ran = run_with_tools(&folder, "fix . -o argocd --write");
    assert_eq!(ran.code, 1);
    assert_contains(&ran.stderr, "Argo CD cannot patch what Helm renders");
}

#[test]
fn a_subchart_s_value_has_its_prefix() {
    let folder = repository("fluent-bit", ".Values.rbac.nodeAccess", "");
    fs::create_dir_all(folder.path().join("parent/charts")).unwrap();
    fs::rename(folder.path().join("chart"), folder.path().join("parent/charts/fluent-bit"))
        .unwrap();
    fs::write(
        folder.path().join("parent/Chart.yaml"),
        "{apiVersion: v2, name: parent, version: 1.0.0}",
    )
    .unwrap();
    assert_contains(
        &run_with_tools(&folder, "plan parent").stdout,
        "set fluent-bit.rbac.nodeAccess=false",
    );
    let printed: Value =
        serde_saphyr::from_str(&run("fix - -o flux", tool(&folder, "helm template parent")).stdout)
            .unwrap();
    fs::write(folder.path().join("values.json"), printed["spec"]["values"].to_string()).unwrap();
    assert_eq!(run("scan -", tool(&folder, "helm template parent -f values.json")).code, 0);
}

#[test]
fn a_printed_patch_fits_the_chart_s_output_and_fails_once_its_rules_have_moved() {
    let folder = repository("other", "true", "");
    let rendered = tool(&folder, "helm template chart");
    for (format, path) in
        [("flux", "/spec/postRenderers/0/kustomize"), ("argocd", "/spec/source/kustomize")]
    {
        let printed: Value =
            serde_saphyr::from_str(&run(&format!("fix - -o {format}"), &rendered).stdout).unwrap();
        let kustomization = json!({"resources": ["all.yaml"], "patches": printed.pointer(path).unwrap()["patches"]});
        let patched = folder_with(&[
            ("kustomization.yaml", &kustomization.to_string()),
            ("all.yaml", &rendered),
        ]);
        assert_eq!(run("scan -", tool(&patched, "kubectl kustomize")).code, 0);
        fs::write(
            patched.path().join("all.yaml"),
            rendered.replace("[pods, nodes/proxy]", "[nodes/proxy, pods]"),
        )
        .unwrap();
        assert_contains(&run_with_tools(&patched, "scan .").stderr, "test failed");
    }
}

#[test]
fn a_kustomization_and_a_release_that_is_rendered_elsewhere_are_found() {
    let flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\nspec:\n  path: app\n";
    for (deployer, format) in [(flux.into(), "flux"), (application("path: app"), "argocd")] {
        let folder = folder_with(&[
            ("deployer.yaml", &deployer),
            ("app/a.yaml", &granted("agent", "nodes/proxy")),
        ]);
        if format == "argocd" {
            assert_contains(
                &run_with_tools(&folder, "fix . --grant stats -o argocd --write").stderr,
                "only a folder with a kustomization",
            );
            fs::write(folder.path().join("app/kustomization.yaml"), "resources: [a.yaml]").unwrap();
        }
        let ran = run_with_tools(&folder, &format!("fix . --grant stats -o {format} --write"));
        assert_eq!((ran.code, run_with_tools(&folder, "scan . --strict").code), (0, 0), "{ran:?}");
        assert_eq!(read(&folder, "app/a.yaml"), granted("agent", "nodes/proxy"));
    }
    let rendered = tool(repository("other", "true", ""), "helm template chart");
    let release = helm_release("chart: {spec: {chart: other, sourceRef: {kind: HelmRepository}}}");
    let folder = folder_with(&[("release.yaml", &release), ("rendered.yaml", &rendered)]);
    let ran = run_in(&folder, "fix . -o flux --write", "");
    // The chart that was not pulled is a gap, though it cannot reach this role.
    assert_eq!(ran.code, 2, "{ran:?}");
    assert_contains(&read(&folder, "release.yaml"), "postRenderers");
}
