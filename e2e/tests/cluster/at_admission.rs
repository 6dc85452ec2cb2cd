//! Narrowing at admission: a narrowed role stays narrowed, whatever writes it.

use fastrand::Rng;
use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::{
    guard::{await_denial, rehearse},
    narrowing::{await_narrowed, has_proxy},
    restraint::{edit, line},
    runbooks::follow,
};

const VALUES: &str = "--set narrowing.enabled=true,admission.enabled=true";
const AMENDED: &str = "kubeletaccess.io/amended-rules";
const LIFTED: &str = "kubeletaccess.io/narrowing-lifted";
const AGENT: &str = "system:serviceaccount:default:agent";

fn on_nodes(rule: Value, names: &str) -> Value {
    with(rule, "resourceNames", names.split(' ').collect())
}

fn deny(cluster: &Cluster) {
    cluster.apply(policy("deny", json!({"admission": "Deny"})));
    await_denial(cluster, &proxy_role("probe"));
}

fn version(cluster: &Cluster, role: &str) -> Value {
    cluster.get(&format!("clusterrole {role}"))["metadata"]["resourceVersion"].take()
}

#[test]
fn every_way_to_deploy_succeeds_under_deny_with_no_operator_and_never_grants_exec() {
    let Some(cluster) = Cluster::narrowing_at_admission(VALUES) else { return };
    let first = [rule("pods", "list"), rule("nodes nodes/proxy", "get list")];
    let second = [rule("services", "list"), rule("nodes/proxy", "get")];
    cluster.release("agent", &holder("agent", &first)).ok();
    let mut big = vec![rule("nodes/proxy nodes", "get")];
    big.extend((0..1000).map(|index| rule(&format!("a{index} b{index}"), "get list watch")));
    cluster.apply(holder("agent-big", &big));
    cluster.apply(narrowing("all", "agent*", &["metrics"]));
    let operator = cluster.operator();
    ["agent", "agent-big"].iter().for_each(|role| await_narrowed(&cluster, role));
    deny(&cluster);
    operator.stop();

    let (narrowed, start) = (cluster.rules("agent"), version(&cluster, "agent"));
    cluster.release("agent", &holder("agent", &first)).ok();
    assert_eq!(version(&cluster, "agent"), start, "an unchanged upgrade writes nothing");
    let manifest = cluster.write("manifest.yaml", cluster.helm("get manifest agent").ok());
    cluster.kubectl(&format!("diff --server-side -f {manifest}")).ok();

    cluster.release("agent", &holder("agent", &second)).ok();
    assert_eq!(cluster.rules("agent"), json!([second[0], rule("nodes/metrics", "get")]));
    cluster.helm("rollback agent").ok();
    assert_eq!(cluster.rules("agent"), narrowed);

    let mut source = labelled(role("agent", &first), "app", "agent");
    source["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
    for command in [
        "apply",
        "apply --server-side",
        "replace",
        "apply --server-side --field-manager other",
        "apply",
    ] {
        cluster.kubectl_with(&format!("{command} -f -"), &source).ok();
        let written = version(&cluster, "agent");
        cluster.kubectl_with(&format!("{command} -f -"), &source).ok();
        assert_eq!(
            (cluster.rules("agent"), version(&cluster, "agent")),
            (narrowed.clone(), written),
            "{command}"
        );
    }
    cluster.helm("rollback agent 1 --server-side=false").ok();
    cluster.kubectl_with("replace -f -", role("agent-big", &big)).ok();
    assert!(!cluster.can_exec(AGENT) && !has_proxy(&cluster, "agent-big"));

    // Every version of the role that was stored in between.
    let watch = format!(
        "get --raw /apis/{RBAC}/clusterroles?watch=1&timeoutSeconds=2&resourceVersion={}",
        start.as_str().unwrap()
    );
    let history = cluster.kubectl(&watch).ok();
    assert!(history.lines().count() > 4);
    for event in history.lines().map(|line| line.parse::<Value>().unwrap()) {
        assert!(!event["object"]["rules"].to_string().contains("nodes/proxy"), "{event}");
    }

    for more in [rule("nodes/proxy", "get create"), rule("nodes/proxy */proxy", "get")] {
        assert_contains(
            rehearse(&cluster, &role("agent", &[more])).refused(),
            "The role was narrowed",
        );
    }

    // The record has come through all that as its receipt knows it.
    let _operator = cluster.operator();
    let restored = cluster.cli("restore agent");
    assert_eq!((&*restored.stderr, cluster.rules("agent")), ("", json!(first)));
    cluster.await_phase("agent", "Restored");
    cluster.kubectl_with("replace -f -", &source).ok();
    assert!(cluster.can_exec(AGENT));
}

#[test]
fn an_update_goes_through_while_the_role_is_suspended_or_all_its_holders_are_excepted() {
    let Some(cluster) = Cluster::narrowing_at_admission(VALUES) else { return };
    for name in ["x-suspended", "x-excepted", "x-shared"] {
        cluster.apply(json!([proxy_role(name), binding(name, name, &[user(name)])]));
    }
    cluster.apply(binding("other", "x-shared", &[user("other")]));
    cluster.apply(with(
        narrowing("all", "x-*", &["metrics"]),
        "spec.narrowing.probation",
        "1s".into(),
    ));
    let operator = cluster.operator();
    eventually(|| cluster.events("ProbationEnded").len(), 3);
    let gives_exec = |name: &str| {
        let patch = json!({"rules": [rule("nodes/proxy", "get")]});
        cluster.patch(&format!("clusterrole {name}"), patch);
        cluster.can_exec(name)
    };
    let is_lifted = |name: &str| {
        cluster.get(&format!("clusterrole {name}"))["metadata"]["annotations"][LIFTED].is_string()
    };

    // Ready promises that the roles are marked, and the marks go with the policy.
    let suspend = policy("incident", json!({"roles": {"names": ["x-suspended"]}, "suspend": true}));
    cluster.apply(&suspend);
    cluster.await_policies();
    assert!(is_lifted("x-suspended"));
    cluster.kubectl("delete kap incident").ok();
    eventually(|| is_lifted("x-suspended"), false);
    assert!(!gives_exec("x-suspended"));
    cluster.apply(&suspend);
    cluster.await_policies();
    assert!(gives_exec("x-suspended"));

    deny(&cluster);
    let exceptions = ["x-excepted", "x-shared"].map(|name| exception(name, user(name)));
    cluster.apply(policy("exceptions", json!({"exceptions": exceptions})));
    cluster.await_policies();
    assert!(gives_exec("x-excepted") && !gives_exec("x-shared"));
    cluster.await_verdict("x-excepted", "Excepted");

    // A stolen token can set the mark. That lets it write nothing more, and the operator removes it.
    operator.stop();
    let kubeconfig = cluster.kubeconfig_of("kubelet-access", "kubelet-access");
    let thief = |patch: Value| {
        let args = "patch clusterrole x-shared --type merge --field-manager kubelet-access --patch-file /dev/stdin";
        cluster.kubectl_with(&format!("--kubeconfig {kubeconfig} {args}"), patch)
    };
    thief(json!({"metadata": {"annotations": {LIFTED: "true"}}})).ok();
    let proxy = [rule("nodes/proxy", "get")];
    for patch in [json!({"rules": proxy}), edit(&proxy, "Paused", "", "")] {
        assert_contains(thief(patch).refused(), "kubelet-access-restraint");
    }
    assert_contains(rehearse(&cluster, &proxy_role("x-shared")).refused(), "kubelet-access-deny");
    let _operator = cluster.operator();
    eventually(|| is_lifted("x-shared"), false);
    assert!(!gives_exec("x-shared"));
    assert_eq!(cluster.events("AtAdmissionIgnored"), [""; 0]);

    // An operator that may not mark roles says so.
    cluster.install("--set narrowing.atAdmission=true");
    let may_mark =
        || condition(&cluster.get("kap incident")["status"], "Narrowing")["reason"].take();
    eventually(may_mark, "NotEnabled");
}

/// Some of `original`'s rules on nodes/proxy, each with fewer nodes or verbs, among other rules.
fn random_source(rng: &mut Rng) -> Vec<Value> {
    let others = ["pods", "nodes/metrics", "nodes/stats nodes/metrics", "services"];
    let mut rules =
        Vec::from_iter((0..rng.usize(..3)).map(|_| rule(others[rng.usize(..4)], "get")));
    for _ in 0..rng.usize(1..3) {
        let resources =
            ["nodes/proxy", "nodes nodes/proxy", "nodes/proxy nodes/metrics"][rng.usize(..3)];
        let mut proxy = rule(resources, ["get", "get create", "get list watch"][rng.usize(..3)]);
        if rng.bool() {
            proxy = on_nodes(proxy, ["n1", "n2 n1", "n3"][rng.usize(..3)]);
        }
        rules.insert(rng.usize(..=rules.len()), proxy);
    }
    rules
}

#[test]
fn an_undo_gives_back_what_the_source_last_asked_for() {
    let Some(cluster) = Cluster::narrowing_at_admission(VALUES) else { return };
    let mut rng = Rng::with_seed(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
    let names = Vec::from_iter((0..25).map(|index| format!("x-{index:02}")));
    let widest = [rule("nodes/proxy", "get create")];
    for name in names.iter().map(String::as_str).chain(["x-fixed", "x-failing"]) {
        cluster.apply(holder(name, &widest));
    }
    let scoped = |names| role("x-scoped", &[on_nodes(rule("nodes/proxy", "get"), names)]);
    cluster.apply(json!([scoped("n1 n2"), binding("x-scoped", "x-scoped", &[user("u")])]));
    cluster.apply(narrowing("all", "x-*", &["metrics"]));
    let _operator = cluster.spawn_operator("--narrowings-per-minute=1000");
    eventually(|| cluster.events("RoleNarrowed").len(), names.len() + 3);
    names.iter().for_each(|name| await_narrowed(&cluster, name));
    deny(&cluster);

    for name in &names {
        let [earlier, last] = [(); 2].map(|()| random_source(&mut rng));
        cluster.apply(role(name, &earlier));
        cluster.apply(role(name, &last));
        assert!(!has_proxy(&cluster, name), "{last:#?}");
        assert_eq!(cluster.cli(&format!("restore {name}")).stderr, "", "{last:#?}");
        assert_eq!(cluster.rules(name), json!(last));
    }

    // What is added follows the source's nodes, down and up again, but never beyond the record's.
    for names in ["n2", "n1 n2"] {
        cluster.apply(scoped(names));
        assert_eq!(
            cluster.rules("x-scoped"),
            json!([on_nodes(rule("nodes/metrics", "get"), names)])
        );
    }
    for more in [scoped("n1 n3"), proxy_role("x-scoped")] {
        assert_contains(rehearse(&cluster, &more).refused(), "kubelet-access-deny");
    }

    // A source that has been fixed gets nothing back, though a rollback is narrowed again.
    let asks = || cluster.report("x-fixed")["narrowing"]["sourceAsksForProxy"] == true;
    let fixed = role("x-fixed", &[rule("nodes/metrics", "get")]);
    for (source, expected) in [(&fixed, false), (&role("x-fixed", &widest), true), (&fixed, false)]
    {
        cluster.apply(source);
        eventually(asks, expected);
    }
    assert_contains(cluster.cli("restore x-fixed").ok(), "is not narrowed at present");
    assert_eq!(cluster.rules("x-fixed"), fixed["rules"]);

    // The operator's own undo, which the restraint judges.
    let less = [rule("pods", "get"), on_nodes(rule("nodes nodes/proxy", "get"), "n1")];
    cluster.apply(role("x-failing", &less));
    cluster.crash_pod_of("x-failing", 0);
    cluster.await_phase("x-failing", "Restored");
    assert_eq!(cluster.rules("x-failing"), json!(less));
}

#[test]
fn a_forged_record_or_amendment_gives_nobody_anything() {
    let Some(cluster) = Cluster::narrowing_at_admission(VALUES) else { return };
    let proxy = rule("nodes/proxy", "get");
    let (removed, metrics) = (line("\"nodes/proxy\"", "", "\"get\""), rule("nodes/metrics", "get"));
    let forge = |name: &str, held: Value, added: &str| {
        cluster.apply(role(name, &[rule("pods", "get")]));
        cluster.patch(&format!("clusterrole {name}"), edit(&[held], "Narrowed", &removed, added));
    };
    let result = |name: &str| {
        let replace = "replace --dry-run=server -o json -f -";
        cluster.kubectl_with(replace, role(name, std::slice::from_ref(&proxy))).json()["rules"]
            .take()
    };
    // It cannot tell a forger's record from the operator's, but adds only what the role has.
    forge("honest", metrics.clone(), &line("\"nodes/metrics\"", "", "\"*\""));
    eventually(|| result("honest"), json!([metrics]));
    for (held, added) in [
        (metrics.clone(), line("\"nodes/log\"", "", "\"get\"")),
        (rule("secrets", "get"), line("\"secrets\"", "", "\"get\"")),
        (rule("nodes/checkpoint", "get"), line("\"nodes/checkpoint\"", "", "\"get\"")),
        (metrics.clone(), "{\"resources\":[\"\n]\"".into()),
    ] {
        forge("forged", held, &added);
        assert_eq!(result("forged"), json!([proxy]), "{added}");
    }
    let copy = json!({"metadata": {"annotations": {"kubeletaccess.io/narrowing-details": "{\"roleUid\":\"other\"}"}}});
    cluster.patch("clusterrole honest", copy);
    assert_eq!(result("honest"), json!([proxy]));

    let original = [on_nodes(proxy.clone(), "n1")];
    cluster.apply(holder("agent", &original));
    cluster.apply(narrowing("all", "agent", &[]));
    let _operator = cluster.operator();
    await_narrowed(&cluster, "agent");
    deny(&cluster);
    let wider = format!("{removed}[{{\"rule\":0}}]\n");
    cluster.patch("clusterrole agent", json!({"metadata": {"annotations": {AMENDED: wider}}}));
    let mut undo = edit(&[proxy], "Paused", "", "");
    undo["metadata"]["annotations"][AMENDED] = Value::Null;
    let thief =
        format!("--kubeconfig {}", cluster.kubeconfig_of("kubelet-access", "kubelet-access"));
    for (who, refuser) in [("", "kubelet-access-deny"), (&*thief, "kubelet-access-restraint")] {
        let patch = format!(
            "{who} patch clusterrole agent --type merge --field-manager kubelet-access --patch-file /dev/stdin"
        );
        assert_contains(cluster.kubectl_with(&patch, &undo).refused(), refuser);
    }
    cluster.crash_pod_of("agent", 0);
    cluster.await_event("UndoWithheld", "may be forged");
    assert!(!cluster.can_exec(AGENT));
}

/// The requests are those of Flux's package `ssa` and of Argo CD's engine. Neither program runs.
#[test]
fn flux_and_argo_cd_see_no_drift_in_a_role_that_a_policy_lets_be_narrowed() {
    let Some(cluster) = Cluster::narrowing_at_admission(VALUES) else { return };
    cluster.install(VALUES);
    let flux = labelled(proxy_role("x-flux"), "kustomize.toolkit.fluxcd.io/name", "apps");
    let mut argo = proxy_role("x-argo");
    argo["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] =
        "apps:rbac/ClusterRole:x/x-argo".into();
    let sources =
        [("x-flux", "kustomize-controller", &flux), ("x-argo", "argocd-controller", &argo)];
    let apply = |manager: &str, source: &Value, flags: &str| {
        let command = format!(
            "apply --server-side --force-conflicts --field-manager {manager} {flags} -o json -f -"
        );
        cluster.kubectl_with(&command, source).json()
    };
    for (name, manager, source) in sources {
        apply(manager, source, "");
        cluster.apply(binding(name, name, &[user("u")]));
    }
    let olm = labelled(with(flux.clone(), "metadata.name", "x-olm".into()), "olm.owner", "x");
    cluster.apply(json!([olm, binding("x-olm", "x-olm", &[user("u")])]));
    let wish = narrowing("all", "x-*", &["metrics"]);
    cluster.apply(&wish);
    let _operator = cluster.operator();
    let await_refusal = |role: &str, part: &str| {
        until(
            || cluster.await_phase(role, "Refused")["narrowing"].to_string(),
            |it| it.contains(part),
        );
    };
    await_refusal("x-flux", "narrowing.allowGitOps");
    cluster.apply(with(wish, "spec.narrowing.allowGitOps", true.into()));
    await_refusal("x-argo", "narrowing.atAdmission=true");
    cluster.install(&format!("{VALUES},narrowing.atAdmission=true"));
    sources.iter().for_each(|(name, ..)| await_narrowed(&cluster, name));
    await_refusal("x-olm", "Operator Lifecycle Manager");
    deny(&cluster);

    let compared = |role: &Value| {
        json!([role["metadata"]["labels"], role["metadata"]["annotations"], role["rules"]])
    };
    for (name, manager, source) in sources {
        let live = cluster.get(&format!("clusterrole {name}"));
        assert_eq!(compared(&apply(manager, source, "--dry-run=server")), compared(&live));
        assert_eq!(apply(manager, source, ""), live);

        // A real change still shows, also to Argo CD, which looks only at the fields that it claims.
        let changed = with(source.clone(), "rules", json!([rule("pods nodes/proxy", "get")]));
        let predicted = apply(manager, &changed, "--dry-run=server --show-managed-fields");
        assert_eq!(predicted["rules"], json!([rule("pods", "get"), rule("nodes/metrics", "get")]));
        assert!(predicted["metadata"]["managedFields"][0]["fieldsV1"]["f:rules"].is_object());
    }
    assert_eq!(cluster.report("x-flux")["narrowing"]["source"], "Kustomization apps");
    assert_eq!(cluster.report("x-argo")["narrowing"]["source"], "Application apps");
}

#[test]
fn the_chart_uses_the_version_that_is_served_and_the_operator_notices_a_missing_gate() {
    let template = |flags: &str| {
        let args =
            format!("template x charts/kubelet-access --set narrowing.atAdmission=true {flags}");
        run(command("helm").args(args.split(' ')), "")
    };
    let [stable, beta] = ["v1", "v1beta1"].map(|it| format!("admissionregistration.k8s.io/{it}"));
    let served = |version| format!("--api-versions {version}/MutatingAdmissionPolicy");
    for (flags, version) in [
        ("--kube-version 1.36.0".to_owned(), &stable),
        (format!("--kube-version 1.35.0 {} {}", served(&beta), served(&stable)), &stable),
        (format!("--kube-version 1.34.0 {}", served(&beta)), &beta),
    ] {
        assert_contains(
            template(&flags).ok(),
            &format!("apiVersion: {version}\nkind: MutatingAdmissionPolicy\n"),
        );
    }

    let cluster = Cluster::control_plane();
    if !(34..36).contains(&cluster.minor_version()) {
        return;
    }
    let install = "install kubelet-access charts/kubelet-access --set narrowing.atAdmission=true";
    assert_contains(
        cluster.helm(install).refused(),
        "--feature-gates=MutatingAdmissionPolicy=true",
    );
    drop(cluster);

    let flags = format!("--runtime-config={beta}=true\n");
    let cluster =
        Cluster::start(false, |dir| std::fs::write(dir.join("apiserver-flags"), &flags).unwrap());
    cluster.install(&format!("{VALUES},narrowing.atAdmission=true"));
    cluster.apply(json!([
        labelled(proxy_role("x"), "helm.toolkit.fluxcd.io/name", "x"),
        binding("x", "x", &[user("u")])
    ]));
    cluster.apply(with(narrowing("all", "x", &[]), "spec.narrowing.allowGitOps", true.into()));
    let operator = cluster.operator();
    assert_contains(&cluster.await_phase("x", "Refused")["narrowing"]["message"], "feature gate");

    let in_force = || condition(&cluster.get("kap all")["status"], "NarrowingAtAdmission");
    let fault = || operator.metric("api_server_faults{reason=\"AtAdmissionIgnored\"}");
    assert_eq!(until(in_force, Value::is_object)["status"], "False");
    let gate = "--feature-gates=MutatingAdmissionPolicy=true";
    cluster.await_event("AtAdmissionIgnored", gate);
    assert_eq!(fault(), Some(1));
    assert_contains(
        follow(&cluster, "AtAdmissionIgnored", ""),
        "name=\"MutatingAdmissionPolicy\",stage=\"BETA\"} 0",
    );

    cluster.write("apiserver-flags", format!("{flags}{gate}\n"));
    cluster.order("stop-apiserver");
    cluster.order("start-apiserver");
    eventually(|| in_force()["status"].take(), "True");
    assert_eq!(fault(), Some(0));
}
