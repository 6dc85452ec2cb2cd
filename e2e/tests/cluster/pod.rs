//! The chart, installed as a user would, with the operator in a pod.

use kubelet_access_e2e::*;
use serde_json::json;

/// Builds the image by the Dockerfile's own recipe, under the program's name and version.
pub fn load_operator_image(cluster: &Cluster) {
    let rootfs = cluster.path("rootfs");
    run(command(repository("scripts/rootfs")).arg(program()).arg(&rootfs), "").ok();
    let dockerfile = std::fs::read_to_string(repository("Dockerfile")).unwrap();
    let stated = |word| dockerfile.lines().find_map(|line| line.strip_prefix(word)).unwrap();
    let entrypoint: serde_json::Value = stated("ENTRYPOINT ").parse().unwrap();
    let version = cluster.cli("--version").ok().trim().replace(' ', ":");
    let config = json!({"Entrypoint": entrypoint, "User": stated("USER ")});
    cluster.load_image(&version, &rootfs, config);
}

pub fn assert_it_works(cluster: &Cluster) {
    cluster
        .kubectl("rollout status deployment/kubelet-access -n kubelet-access --timeout 90s")
        .ok();
    cluster.apply(deployment("scraper", pod_spec("scraper", "lab.test/busybox:1")));
    cluster.apply(holder("scraper", &[rule("nodes/proxy", "get")]));
    cluster.kubectl("apply -f config/samples").ok();
    cluster.await_policies();

    let report = cluster.await_verdict("scraper", "Violation");
    let workload = json!({"kind": "Deployment", "namespace": "default", "name": "scraper"});
    assert_eq!(report["subjects"][0]["workloads"], json!([workload]));
    assert_eq!(cluster.report("cluster-admin")["compliance"], "System");
    assert_eq!(
        cluster.events("ViolationFound"),
        ["ClusterRole scraper gives ServiceAccount default/scraper (ClusterRoleBinding scraper) \
          exec through nodes/proxy."]
    );
    let log = cluster.kubectl("logs deployment/kubelet-access -n kubelet-access").ok();
    assert!(!log.contains("ERROR"), "{log}");
}

#[test]
fn the_chart_runs_the_operator_in_a_restricted_pod() {
    let Some(cluster) = Cluster::with_node() else { return };
    load_operator_image(&cluster);
    cluster.kubectl("apply -f config/install/namespace.yaml").ok();
    cluster.install("--set replicaCount=2 --wait");
    assert_it_works(&cluster);

    let pods = cluster.list("pods -n kubelet-access");
    let leaders = pods.iter().filter(|pod| {
        let url = format!("http://{}:8080/metrics", pod["status"]["podIP"].as_str().unwrap());
        run(cluster.command("curl").args(["-sS", &url]), "")
            .ok()
            .contains("kubelet_access_leader 1")
    });
    assert_eq!((pods.len(), leaders.count()), (2, 1));

    cluster.helm("uninstall kubelet-access -n kubelet-access --wait").ok();
    assert_eq!(cluster.list("kubeletaccesspolicies").len(), 4);
    let everything = "narrowing.enabled=true,admission.enabled=true,audit.enabled=true";
    let values = format!("--set replicaCount=1,{everything},audit.clusterIP=10.96.0.44 --wait");
    cluster.install(&values);
    cluster.await_verdict("scraper", "Violation");

    // The credentials that the chart makes for the audit receiver work, and outlast an upgrade.
    let (ca, token) = (
        cluster.write("audit-ca.crt", cluster.audit_secret("ca.crt")),
        cluster.audit_secret("token"),
    );
    cluster.install(&values);
    assert_eq!(cluster.audit_secret("token"), token);
    let pods = until(|| cluster.list("pods -n kubelet-access"), |pods| pods.len() == 1);
    let route = format!("10.96.0.44:8443:{}:8443", pods[0]["status"]["podIP"].as_str().unwrap());
    let mut curl = cluster.command("curl");
    curl.args(["-fsS", "--cacert", &ca, "--connect-to", &route, "--oauth2-bearer", &token]);
    run(
        curl.args([
            "-d",
            r#"{"apiVersion": "audit.k8s.io/v1", "kind": "EventList", "items": []}"#,
            "https://10.96.0.44:8443",
        ]),
        "",
    )
    .ok();
}

#[test]
fn the_plain_manifests_do_the_same() {
    let Some(cluster) = Cluster::with_node() else { return };
    load_operator_image(&cluster);
    let copy = cluster.path("config");
    run(command("cp").args(["-r", "config"]).arg(&copy), "").ok();
    cluster.kubectl(&format!("apply -k {}", copy.display())).ok();
    assert_it_works(&cluster);
}

#[test]
fn the_values_schema_refuses_a_typo() {
    let template = |value| {
        run(command("helm").args(["template", "charts/kubelet-access", "--set", value]), "")
    };
    assert_contains(template("replicas=2").refused(), "replicas");
    assert_contains(template("log.format=xml").refused(), "format");
}
