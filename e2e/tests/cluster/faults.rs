//! Whatever goes wrong while RBAC keeps changing, the reports end up equal to a fresh scan, and no
//! role is wrongly edited or beyond restoring.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use fastrand::Rng;
use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::{
    narrowing::{ENABLED, await_narrowed, has_proxy},
    policies::loosen_the_policy_schema,
    shim::{Shim, kubeconfig_with},
};

/// Runs `fault` while roles and bindings come, change and go.
fn amid_churn(cluster: &Cluster, seed: u64, fault: impl FnOnce()) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = StopOnDrop(&is_over);
        scope.spawn(|| {
            let mut rng = Rng::with_seed(seed);
            while !is_over.load(Ordering::Relaxed) {
                let name = format!("churn-{}", rng.u8(..6));
                let rules = [rule(["nodes/proxy", "nodes/stats", "pods"][rng.usize(..3)], "get")];
                let verb = if rng.u8(..4) == 0 { "delete" } else { "apply --server-side" };
                let objects = format!(
                    "{}{}",
                    role(&name, &rules),
                    binding(&name, &name, &[user(&rng.u8(..3).to_string())])
                );
                // This fails while the API server is away.
                cluster.kubectl_with(&format!("{verb} --request-timeout 2s -f -"), objects);
                thread::sleep(std::time::Duration::from_millis(400));
            }
        });
        fault();
    });
    cluster.await_agreement_with_scan();
}

fn wide_rules() -> Value {
    json!([rule("nodes nodes/proxy", "get")])
}

fn create_wide_roles(cluster: &Cluster, names: &[String]) {
    let role = |name| with(role(name, &[]), "rules", wide_rules());
    let objects = names.iter().flat_map(|it| [role(it), binding(it, it, &[user("u")])]);
    cluster.apply(objects.collect::<Value>());
}

fn narrow_x_roles(cluster: &Cluster) {
    cluster.apply(narrowing("narrow", "x-*", &["stats"]));
}

fn assert_narrowed_and_restorable(cluster: &Cluster, names: &[String]) {
    for name in names {
        await_narrowed(cluster, name);
        assert_eq!(cluster.rules(name), json!([rule("nodes", "get"), rule("nodes/stats", "get")]));
        cluster.cli(&format!("restore {name}")).ok();
        assert_eq!(cluster.rules(name), wide_rules());
    }
    let mut strays = cluster.operator_writes();
    strays.retain(|write| write.contains("/clusterroles/") && !write.contains("/clusterroles/x-"));
    assert_eq!(strays, [""; 0]);
}

/// Also has two roles come due for narrowing in the middle of `fault`.
fn amid_churn_and_narrowing(cluster: &Cluster, seed: u64, fault: impl FnOnce()) {
    let names = ["a", "b"].map(|it| format!("x-{seed}-{it}"));
    narrow_x_roles(cluster);
    create_wide_roles(cluster, &names);
    until(|| cluster.report(&names[1]), |report| report["narrowing"].is_object());
    amid_churn(cluster, seed, fault);
    assert_narrowed_and_restorable(cluster, &names);
}

#[track_caller]
fn await_staleness(operator: &Operator<'_>) {
    eventually(|| operator.metric("view_stale"), Some(1));
    assert_ne!(operator.http("/readyz"), "ok\n");
}

#[test]
#[ignore = "left to `make test-long`"]
fn the_api_server_refuses_compacts_hangs_and_restarts() {
    // Without its cache, the API server cannot resume a watch from before a compaction.
    let flags = "--watch-cache=false\n--etcd-compaction-interval=1s\n";
    let cluster =
        Cluster::start(false, |dir| fs::write(dir.join("apiserver-flags"), flags).unwrap());
    cluster.install(ENABLED);
    let shim = Shim::start(&cluster);
    let operator = shim.operator(&cluster);
    for name in ["doomed", "compacted"] {
        cluster.apply(holder(name, &[rule("nodes/proxy", "get")]));
        cluster.await_verdict(name, "Violation");
    }

    amid_churn_and_narrowing(&cluster, 1, || {
        shim.answer(Some(429));
        await_staleness(&operator);
        cluster.kubectl("delete clusterrole doomed").ok();
        for status in [Some(500), None] {
            let refused = shim.refused();
            until(|| shim.refused(), |count| *count > refused + 15);
            shim.answer(status);
        }
    });
    assert_eq!(cluster.report("doomed"), Value::Null);

    let expiries = || operator.log().matches("for the provided watch is too old").count();
    amid_churn_and_narrowing(&cluster, 2, || {
        let before = expiries();
        shim.stall(|| {
            cluster.kubectl("delete clusterrole compacted").ok();
            let version = cluster.kubectl("get --raw /api/v1/nodes").json()["metadata"].take();
            let version = version["resourceVersion"].as_str().unwrap();
            let past =
                format!("/api/v1/nodes?resourceVersionMatch=Exact&resourceVersion={version}");
            until(
                || cluster.kubectl(&format!("get --raw {past}")).stderr,
                |it| it.contains("Expired"),
            );
        });
        until(expiries, |count| *count > before);
    });
    assert_eq!(cluster.report("compacted"), Value::Null);

    amid_churn_and_narrowing(&cluster, 3, || {
        cluster.order("pause-apiserver");
        await_staleness(&operator);
        cluster.order("resume-apiserver");
        operator.await_ready();
    });
    amid_churn_and_narrowing(&cluster, 4, || {
        cluster.order("stop-apiserver");
        await_staleness(&operator);
        cluster.order("start-apiserver");
        operator.await_ready();
    });
}

#[test]
#[ignore = "left to `make test-long`"]
fn its_rights_its_crds_and_its_token_are_taken_and_given_back() {
    let cluster = Cluster::with_chart(ENABLED);
    let token = cluster.write("token", cluster.token("kubelet-access", "kubelet-access"));
    let kubeconfig = kubeconfig_with(&cluster, "users.0.user", json!({"tokenFile": token}));
    let operator = cluster.spawn_operator_with(cluster.command(program()), &kubeconfig, "");
    operator.await_ready();
    amid_churn_and_narrowing(&cluster, 4, || {
        cluster.kubectl("delete clusterrolebinding kubelet-access").ok();
        operator.await_log("Grant the operator the chart's RBAC");
        cluster.install(ENABLED);
    });
    amid_churn_and_narrowing(&cluster, 5, || {
        cluster.kubectl("delete -f crds").ok();
        await_staleness(&operator);
        cluster.install(ENABLED);
        narrow_x_roles(&cluster);
    });
    amid_churn_and_narrowing(&cluster, 6, || {
        let old = fs::read_to_string(&token).unwrap();
        let old = kubeconfig_with(&cluster, "users.0.user", json!({"token": old}));
        cluster.kubectl("delete serviceaccount kubelet-access -n kubelet-access").ok();
        cluster.install(ENABLED);
        cluster.write("token", cluster.token("kubelet-access", "kubelet-access"));
        // The API server remembers a token as good for 10 seconds.
        until(|| cluster.kubectl(&format!("get nodes --kubeconfig {old}")).code, |code| *code != 0);
    });
}

#[test]
fn a_policy_that_cannot_be_decoded_still_protects_its_roles() {
    let cluster = Cluster::with_chart(ENABLED);
    let _operator = cluster.operator();
    let kept = ["x-kept".to_owned()];
    let spec = json!({"roles": {"names": kept}, "exceptions": [exception("x-kept", user("u"))]});
    cluster.apply(policy("keep", spec));
    create_wide_roles(&cluster, &kept);
    cluster.await_verdict("x-kept", "Excepted");
    loosen_the_policy_schema(&cluster);

    amid_churn_and_narrowing(&cluster, 8, || {
        cluster.patch("kap keep", json!({"spec": {"suspend": "yes"}}));
        let report = cluster.await_phase("x-kept", "Refused");
        assert_eq!(each(&report["recommendation"]["blockers"], "code"), ["PolicyInvalid"]);
        assert_eq!(report["recommendation"]["action"], "Investigate");
        // Roles are narrowed in the order in which they became ready.
        create_wide_roles(&cluster, &["x-later".into()]);
        await_narrowed(&cluster, "x-later");
    });
    assert!(has_proxy(&cluster, "x-kept"));
    cluster.kubectl("delete kap keep").ok();
    assert_narrowed_and_restorable(&cluster, &kept);
}

#[test]
#[ignore = "left to `make test-long`"]
fn the_leader_is_paused_and_killed_in_the_middle_of_narrowing() {
    let cluster = Cluster::with_chart(ENABLED);
    // At four a minute, each of the three terms has some to narrow, and the last need not wait.
    let names: Vec<_> = (0..9).map(|index| format!("x-{index}")).collect();
    create_wide_roles(&cluster, &names);
    let start = || {
        let operator = cluster.spawn_operator("--narrowings-per-minute=4");
        operator.await_ready();
        operator
    };
    let narrowings = || cluster.events("RoleNarrowed").len();
    let (first, second) = (start(), start());
    amid_churn(&cluster, 7, || {
        narrow_x_roles(&cluster);
        until(narrowings, |count| *count > 0);
        first.signal("STOP");
        until(narrowings, |count| *count > 4);
        drop(second);
        first.signal("CONT");
        eventually(narrowings, names.len());
    });
    assert_narrowed_and_restorable(&cluster, &names);
}

#[test]
fn it_talks_only_to_the_api_server_and_repeats_no_secret() {
    if !Cluster::can_have_a_node() {
        return;
    }
    let cluster = Cluster::with_chart(&format!("{ENABLED},admission.enabled=true"));
    let bait = "hunter2 http://127.0.0.1:9/api/v1/nodes/n/proxy/hunter2";
    let mut spec = mounting(pod_spec("agent", "prom/prometheus"), "config");
    spec["containers"][0]["env"] = json!([{"name": "PASSWORD", "value": bait}]);
    spec["containers"][0]["args"] = json!([bait]);
    cluster.apply(holder("agent", &[rule("nodes/proxy", "get")]));
    cluster.apply(json!([
        config_map("config", "a", bait),
        deployment("agent", spec),
        with(narrowing("all", "agent", &["metrics"]), "spec.admission", json!("Deny"))
    ]));

    let mut strace = cluster.command("strace");
    strace
        .args(["-D", "-f", "--seccomp-bpf", "-e", "trace=connect", "-o"])
        .arg(cluster.path("trace"))
        .arg(program());
    let kubeconfig = cluster.kubeconfig_of("kubelet-access", "kubelet-access");
    let operator = cluster.spawn_operator_with(strace, &kubeconfig, "");
    cluster.await_phase("agent", "Refused");
    cluster.await_policies();

    let config: Value = fs::read_to_string(kubeconfig).unwrap().parse().unwrap();
    let token = config["users"][0]["user"]["token"].as_str().unwrap();
    let said = [
        operator.log(),
        operator.http("/metrics"),
        cluster.get("kar,kap,events,validatingadmissionpolicies").to_string(),
    ]
    .concat();
    assert!(!said.contains("hunter2") && !said.contains(token.rsplit('.').next().unwrap()));
    operator.stop();
    let port =
        config["clusters"][0]["cluster"]["server"].as_str().unwrap().rsplit(':').next().unwrap();
    let trace = fs::read_to_string(cluster.path("trace")).unwrap();
    let connections: Vec<_> = trace.lines().filter(|line| line.contains("connect(")).collect();
    let api_server = format!("sin_port=htons({port}), sin_addr=inet_addr(\"127.0.0.1\")");
    assert!(
        !connections.is_empty() && connections.iter().all(|it| it.contains(&api_server)),
        "{trace}"
    );
}
