//! An upgrade over what a released version has stored.

use std::fs;

use chrono::{SecondsFormat, TimeDelta, Utc};
use kubelet_access_e2e::*;
use serde_json::{Value, json};

use crate::{guard::rehearse, narrowing::has_proxy};

const RELEASED: &str = "e2e/released/0.1.0";
const EVERYTHING: &str = "--set narrowing.enabled=true,admission.enabled=true,audit.enabled=true";
const END_OF_PROBATION: &str = "2026-12-25T13:35:32Z";

/// Creates the objects of a file, with their status and their claims in `managedFields`.
fn load(cluster: &Cluster, file: &str) {
    let until = (Utc::now() + TimeDelta::hours(1)).to_rfc3339_opts(SecondsFormat::Secs, true);
    let text = fs::read_to_string(repository(&format!("{RELEASED}/{file}"))).unwrap();
    let stored: Value = serde_saphyr::from_str(&text.replace(END_OF_PROBATION, &until)).unwrap();
    for mut object in stored["items"].as_array().cloned().unwrap_or(vec![stored]) {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.retain(|field, _| !["uid", "resourceVersion"].contains(&&**field));
        cluster.create(&object);
        if let Some(status) = object.get("status") {
            let [kind, name] =
                [&object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap());
            cluster
                .patch(&format!("{kind} {name} --subresource status"), json!({"status": status}));
        }
    }
}

#[test]
fn what_release_0_1_0_stored_opens_whole() {
    let cluster = Cluster::control_plane();
    let chart = format!("{RELEASED}/kubelet-access-0.1.0.tgz -n kubelet-access --create-namespace");
    cluster.helm(&format!("install kubelet-access {chart} --set replicaCount=0 {EVERYTHING}")).ok();
    cluster.kubectl("wait --for condition=Established crd --all").ok();
    for file in ["rbac.yaml", "policies.yaml", "reports.yaml", "evidence.yaml"] {
        load(&cluster, file);
    }
    let roles = || cluster.list("clusterroles -l fixture");
    let specs = || Vec::from_iter(cluster.list("kap").into_iter().map(|mut it| it["spec"].take()));
    let (roles_before, specs_before) = (roles(), specs());

    cluster.install("--reset-then-reuse-values");
    let address = free_address();
    let operator = cluster.spawn_operator(&cluster.receiver_flags(&address));
    operator.await_ready();
    cluster.await_event("RecordUnproven", "ClusterRole probation ");
    cluster.await_policies();
    for (role, phase) in [
        ("observing", "Observing"),
        ("probation", "Probation"),
        ("narrowed", "Unproven"),
        ("restored", "Restored"),
        ("undone", "Restored"),
        ("stopped", "Stopped"),
    ] {
        cluster.await_phase(role, phase);
    }
    cluster.await_verdict("shell", "Excepted");
    assert_eq!((roles(), specs()), (roles_before, specs_before));
    for repeated in ["RoleNarrowed", "RoleRestored", "NarrowingStopped", "ViolationFound"] {
        assert_eq!(cluster.events(repeated), [""; 0]);
    }
    let baseline = format!("scan --baseline {RELEASED}/baseline.json");
    assert_eq!((cluster.cli("scan").code, cluster.cli(&baseline).code), (1, 0));

    // The evidence is kept. The observation starts again, and this time has a receipt.
    cluster.send_audit_events(&address, &[direct_call("newcomer", "n1", "metrics", true)]);
    let evidence =
        || cluster.get("configmap kubelet-access-evidence -n kubelet-access").to_string();
    let evidence = until(evidence, |stored| stored.contains("newcomer"));
    assert!(evidence.contains("observing") && evidence.contains("builder"));
    let rules = cluster.rules("observing");
    assert_contains(rules.to_string(), "nodes/stats");
    cluster.await_event("ObservationStarted", "ClusterRole observing ");
    assert_eq!(cluster.list("kubeletaccessreceipts")[0]["spec"]["role"], "observing");
    assert_eq!(cluster.rules("observing"), rules);

    // A probation is watched and guarded, but only a person can undo it.
    let warning = || rehearse(&cluster, &binding("eve", "probation", &[user("eve")])).stderr;
    until(warning, |warning| warning.contains("in probation"));
    cluster.crash_pod_of("probation", 0);
    cluster.await_event("UndoWithheld", "`kubelet-access restore --dry-run`");
    for name in ["probation", "narrowed"] {
        let refused = cluster.cli(&format!("restore {name}"));
        assert_contains(
            &refused.stdout,
            &format!("never have had it:\n  ServiceAccount default/{name}\n"),
        );
        assert_contains(refused.refused(), "pass --allow-new-holders");
        assert!(!has_proxy(&cluster, name));
        cluster.cli(&format!("restore {name} --allow-new-holders")).ok();
        assert_eq!(cluster.rules(name), cluster.rules("restored"));
    }
}
