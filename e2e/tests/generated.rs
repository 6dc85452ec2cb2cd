//! Fails when a generated file has drifted. `make generate` rewrites them.

use std::{env, fs};

use kube::CustomResourceExt;
use kubelet_access_api::{
    KubeletAccessGrant, KubeletAccessPolicy, KubeletAccessReceipt, KubeletAccessReport,
};
use kubelet_access_e2e::*;
use kubelet_access_engine::{cel, stock_role_names};
use serde_json::Value;

fn check(path: &str, source: &str, content: &str) {
    let content = format!("# Generated from {source} by `make generate`.\n{content}");
    if env::var_os("UPDATE").is_some() {
        fs::write(repository(path), &content).unwrap();
    }
    let stored = fs::read_to_string(repository(path)).unwrap_or_default();
    assert!(stored == content, "{path} is out of date: run `make generate`");
}

#[test]
fn generated_files_match_their_sources() {
    for crd in [
        KubeletAccessGrant::crd(),
        KubeletAccessPolicy::crd(),
        KubeletAccessReceipt::crd(),
        KubeletAccessReport::crd(),
    ] {
        // Descriptions are doc comments, whose line breaks `kubectl explain` would keep.
        let json = serde_json::to_string(&crd).unwrap().replace("\\n", " ");
        let yaml = serde_saphyr::to_string(&serde_json::from_str::<Value>(&json).unwrap()).unwrap();
        for folder in ["crds", "charts/kubelet-access/files"] {
            check(&format!("{folder}/{}.yaml", crd.spec.names.plural), "crates/api", &yaml);
        }
    }
    let stock = serde_saphyr::to_string(&stock_role_names().collect::<Vec<_>>()).unwrap();
    for (name, content) in [
        ("stock-roles.yaml", stock),
        ("record-variables.yaml", cel::record_variables()),
        ("record-line.cel", cel::record_line() + "\n"),
    ] {
        check(&format!("charts/kubelet-access/files/{name}"), "crates/engine", &content);
    }
    let args =
        "template kubelet-access charts/kubelet-access -n kubelet-access --kube-version 1.34.0";
    let rendered = run(command("helm").args(args.split(' ')), "").ok();
    // Releases of Helm differ in their blank lines.
    let lines = rendered.lines().filter(|line| !line.is_empty() && !line.starts_with("# Source: "));
    let manifests: String = lines.flat_map(|line| [line, "\n"]).collect();
    check("config/install/operator.yaml", "the chart", &manifests);
}
