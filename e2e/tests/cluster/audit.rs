//! The audit feed, from a real API server and about a real kubelet.

use std::{fs, path::Path};

use chrono::{SecondsFormat, Utc};
use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::narrowing::has_proxy;

const TOKEN: &str = "a-token-of-enough-length";
pub const VALUES: &str =
    "--set narrowing.enabled=true,audit.enabled=true,audit.existingSecret=audit";

/// Makes the receiver's credentials in `dir/audit`, beside the files of `config/audit`.
pub fn prepare(dir: &Path) {
    let audit = dir.join("audit");
    fs::create_dir(&audit).unwrap();
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let script = format!(
        "cp {config}/*.yaml . && printf {TOKEN} | tee token >kubelet-access-token &&
         openssl req -x509 {key} -subj /CN=ca -keyout ca.key -out kubelet-access-ca.crt &&
         openssl req -new {key} -subj /CN=audit -keyout tls.key | openssl x509 -req -CA kubelet-access-ca.crt \
           -CAkey ca.key -CAcreateserial -out tls.crt -extfile <(echo subjectAltName=DNS:kubelet-access-audit,IP:127.0.0.1)",
        config = repository("config/audit").display()
    );
    run(command("bash").args(["-c", &script]).current_dir(audit), "").ok();
}

pub fn use_shipped_flags(dir: &Path) {
    let flags = fs::read_to_string(repository("config/audit/apiserver-flags.txt")).unwrap();
    let flags = flags.replace("/etc/kubernetes", dir.to_str().unwrap());
    fs::write(dir.join("apiserver-flags"), flags).unwrap();
}

/// A cluster whose API server posts to the address in `config/audit/webhook.yaml`.
fn cluster_with_feed() -> Cluster {
    let cluster = Cluster::start(true, |dir| {
        prepare(dir);
        use_shipped_flags(dir);
    });
    // There is no kube-proxy to make a Service's address work.
    run(cluster.command("ip").args(["addr", "add", "10.96.0.44/32", "dev", "node0"]), "").ok();
    cluster.install(VALUES);
    cluster
}

pub fn receiving<'a>(cluster: &'a Cluster, address: &str) -> Operator<'a> {
    let credentials = cluster.path("audit");
    let operator = cluster.spawn_operator(&format!(
        "--audit-listen={address} --audit-credentials={}",
        credentials.display()
    ));
    operator.await_ready();
    operator
}

/// A pod that calls `url` every second, and logs each status.
fn caller(cluster: &Cluster, name: &str, url: &str) {
    let script = "while :; do curl -sk -o /dev/null -w '%{http_code}\\n' \
         -H \"Authorization: Bearer $(cat /var/run/secrets/kubernetes.io/serviceaccount/token)\" $A$B; sleep 1; done";
    // In two halves, so that only the audit log can tell what is called.
    let (front, back) = url.split_at(url.len() / 2 + 2);
    let mut spec = pod_spec(name, "lab.test/curl:1");
    spec["containers"][0]["command"] = json!(["/bin/sh", "-c", script]);
    spec["containers"][0]["env"] =
        json!([{"name": "A", "value": front}, {"name": "B", "value": back}]);
    cluster.apply(holder(name, &[rule("nodes/proxy", "get")]));
    cluster.apply(deployment(name, spec));
}

fn load_curl(cluster: &Cluster) {
    let rootfs = cluster.path("busybox");
    run(command(repository("scripts/rootfs")).arg("/usr/bin/curl").arg(&rootfs), "").ok();
    cluster.load_image("lab.test/curl:1", &rootfs, json!({"Env": ["PATH=/bin:/usr/local/bin"]}));
}

fn learning(observe_for: &str) -> Value {
    policy(
        "learn",
        json!({"roles": {"names": ["x-*"]}, "narrowing": {"mode": "Apply", "observeFor": observe_for}}),
    )
}

#[test]
fn roles_are_narrowed_on_proof_and_only_on_proof() {
    if !Cluster::can_have_a_node() {
        return;
    }
    let cluster = cluster_with_feed();
    let is_fine_grained = cluster.minor_version() >= 33;
    load_curl(&cluster);
    cluster.start_target_pod();
    let operator = receiving(&cluster, "10.96.0.44:8443");
    caller(&cluster, "x-pods", &format!("{DIRECT}/pods"));
    caller(&cluster, "x-proxied", &format!("{THROUGH_API_SERVER}/metrics"));
    caller(&cluster, "x-logs", "https://10.200.0.1:10250/containerLogs/default/target/target");
    cluster.apply(holder("x-idle", &[rule("nodes/proxy", "get")]));
    let writes_roles =
        with(rule("clusterroles", "create"), "apiGroups", json!(["rbac.authorization.k8s.io"]));
    cluster.apply(holder("x-hands-on", &[rule("nodes/proxy", "get"), writes_roles]));
    let evidence =
        || cluster.get("configmap kubelet-access-evidence -n kubelet-access").to_string();
    until(evidence, |stored| {
        ["x-pods", "x-proxied", "x-logs"].iter().all(|name| stored.contains(name))
    });
    cluster.apply(learning("12s"));

    for (name, reason) in [
        ("x-proxied", "through the API server"),
        ("x-logs", "only proxy opens"),
        ("x-hands-on", "hand it on"),
    ] {
        assert_contains(&cluster.await_phase(name, "Refused")["narrowing"]["message"], reason);
    }
    until(
        || cluster.report("x-idle")["narrowing"].take(),
        |it| it["phase"] == "Observing" && it["nextStepAt"].is_string(),
    );
    cluster.await_phase("x-idle", "Probation");
    if is_fine_grained {
        cluster.await_phase("x-pods", "Probation");
        assert_eq!(cluster.rules("x-pods"), json!([rule("nodes/pods", "get")]));
        assert!(!cluster.events("PossibleExec").concat().contains("x-pods"));
        assert_contains(
            cluster.events("PossibleExec").concat(),
            "ServiceAccount default/x-logs in pod x-logs-",
        );
    } else {
        cluster.await_phase("x-pods", "Refused");
    }

    // A denied exec only alerts. A denied scrape shows breakage.
    let token = cluster.token("default", "x-idle");
    let exec = format!("{THROUGH_API_SERVER}/run/default/target/target?cmd=echo+hunter2");
    assert_eq!(cluster.status_of(&token, "POST", &exec, &[]), 403);
    assert_contains(
        until(|| cluster.events("ExecDenied").concat(), |it| !it.is_empty()),
        "default/x-idle",
    );
    until(evidence, |stored| stored.contains("x-idle"));
    cluster.await_a_later_report(&cluster.add_witness());
    assert!(!has_proxy(&cluster, "x-idle"));
    cluster.status_of(&token, "GET", &format!("{THROUGH_API_SERVER}/metrics"), &[]);
    assert_contains(
        &cluster.await_phase("x-idle", "Restored")["narrowing"]["message"],
        "was denied nodes/proxy",
    );

    cluster.apply(holder("intruder", &[rule("nodes/proxy", "create")]));
    assert_eq!(cluster.status_of(&cluster.token("default", "intruder"), "POST", &exec, &[]), 200);
    eventually(
        || cluster.events("ExecSeen"),
        [
            "ServiceAccount default/intruder used nodes/proxy for run in pod default/target, container target, on node node-1.",
        ],
    );
    assert_eq!(operator.metric("exec_calls_total{alarm=\"Exec\"}"), Some(1));
    assert!(!operator.log().contains("hunter2") && !evidence().contains("hunter2"));

    for name in ["x-pods", "x-proxied", "x-logs"] {
        let statuses = cluster.kubectl(&format!("logs deployment/{name}")).ok();
        assert!(
            statuses.lines().count() > 10 && statuses.lines().all(|it| it == "200"),
            "{name}: {statuses}"
        );
    }
    assert!(["x-proxied", "x-logs", "x-hands-on"].iter().all(|name| has_proxy(&cluster, name)));

    // The feed is cut while a role is being observed. The evidence outlives the operator.
    cluster.apply(holder("x-late", &[rule("nodes/proxy", "get")]));
    cluster.await_phase("x-late", "Observing");
    operator.stop();
    let _deaf = receiving(&cluster, "127.0.0.1:8443");
    // Its observation would be over by now, if the time without a feed counted.
    pause(25);
    cluster.await_a_later_report(&cluster.add_witness());
    assert_eq!(cluster.report("x-late")["narrowing"]["phase"], "Observing");
    assert_eq!(cluster.report("x-proxied")["narrowing"]["phase"], "Refused");
}

fn proxied_call(caller: &str, path: &str) -> Value {
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
    json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Metadata", "stage": "ResponseComplete",
        "auditID": format!("{caller}{path}"), "verb": "get", "requestURI": format!("/api/v1/nodes/n1/proxy{path}"),
        "user": {"username": caller, "groups": ["system:authenticated"]},
        "objectRef": {"resource": "nodes", "subresource": "proxy", "name": "n1"},
        "annotations": {"authorization.k8s.io/decision": "allow"},
        "requestReceivedTimestamp": now, "stageTimestamp": now,
    })
}

#[test]
fn any_replica_takes_events_but_only_from_a_sender_with_the_token() {
    let cluster = Cluster::start(false, prepare);
    cluster.install(VALUES);
    let builder = with(exception("shell", user("builder")), "targetNamespaces", json!(["builds"]));
    cluster.apply(json!([
        proxy_role("shell"),
        binding("shell", "shell", &[user("builder"), user("stranger")]),
        policy("all", json!({"exceptions": [builder]})),
        proxy_role("declared"),
        binding("declared", "declared", &[user("scraper")]),
        with(
            narrowing("declared", "declared", &["metrics"]),
            "spec.narrowing.mode",
            json!("DryRun")
        )
    ]));
    let free =
        || std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let (_leader, address) = (receiving(&cluster, &free()), free());
    let follower = receiving(&cluster, &address);
    cluster.await_phase("declared", "DryRun");

    let ca = cluster.path("audit/kubelet-access-ca.crt").display().to_string();
    let post = |token: &str, body: &str| {
        let args =
            ["-s", "-o", "/dev/null", "-w", "%{http_code}", "--data-binary", "@-", "--cacert", &ca];
        let mut curl = command("curl");
        run(
            curl.args(args).args([
                "-H",
                &format!("Authorization: Bearer {token}"),
                &format!("https://{address}"),
            ]),
            body,
        )
        .stdout
    };
    let list = |items: &[Value]| {
        json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": items}).to_string()
    };
    assert_eq!(post("wrong", &list(&[proxied_call("forger", "/exec/a/b/c")])), "401");
    assert_eq!(post(TOKEN, "{"), "400");
    assert_eq!(post(TOKEN, &" ".repeat(17 << 20)), "413");

    let mut calls = vec![
        proxied_call("builder", "/exec/builds/a/c"),
        proxied_call("builder", "/exec/bank/a/c"),
    ];
    calls.extend(
        (0..50).map(|index| proxied_call("stranger", &format!("/metrics/../exec/a/pod-{index}/c"))),
    );
    assert_eq!([post(TOKEN, &list(&calls)), post(TOKEN, &list(&calls))], ["200", "200"]);
    let export = cluster.write("export.log", format!("{}\n", proxied_call("scraper", "/metrics")));
    let token_file = cluster.path("audit/token").display().to_string();
    cluster
        .cli(&format!(
            "forward {export} --url https://{address} --ca {ca} --token-file {token_file}"
        ))
        .ok();

    // The leader learns it through the store.
    assert_contains(
        &cluster.await_phase("declared", "Refused")["narrowing"]["message"],
        "The audit log shows",
    );
    assert_contains(
        cluster.events("ExceptionExceeded").concat(),
        "User builder went beyond its exception, with exec in pod bank/a",
    );
    assert_eq!(
        (cluster.events("ExecSeen").len(), cluster.events("ExceptionExceeded").len()),
        (1, 1)
    );
    assert_eq!(follower.log().matches("a call through nodes/proxy").count(), 52);
    assert_eq!(follower.metric("exec_calls_total{alarm=\"Excepted\"}"), Some(1));
    assert!(!cluster.get("configmaps -n kubelet-access").to_string().contains("forger"));
    assert!(cluster.operator_writes().iter().filter(|it| it.contains("configmaps")).count() < 8);
}
