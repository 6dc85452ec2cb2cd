//! Sends audit events to an operator, with the credentials that the chart made.

use std::{fs, net::TcpListener};

use chrono::{SecondsFormat, Utc};
use serde_json::{Value, json};

use crate::{Cluster, Ran, command, run};

pub fn free_address() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").expect("some port is free");
    listener.local_addr().expect("it is bound").to_string()
}

/// A call by `user` to a path of a kubelet, through the API server.
pub fn proxied_call(user: &str, node: &str, path: &str) -> Value {
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true);
    json!({
        "level": "Metadata", "stage": "ResponseComplete", "verb": "get",
        "auditID": format!("{:032x}", fastrand::u128(..)),
        "requestURI": format!("/api/v1/nodes/{node}/proxy{path}"),
        "user": {"username": user, "groups": ["system:authenticated"]},
        "objectRef": {"resource": "nodes", "subresource": "proxy", "name": node},
        "annotations": {"authorization.k8s.io/decision": "allow"},
        "requestReceivedTimestamp": now, "stageTimestamp": now,
    })
}

/// A kubelet's review of a direct call by `user`.
pub fn direct_call(user: &str, node: &str, subresource: &str, allowed: bool) -> Value {
    let question = json!({"user": user, "groups": ["system:authenticated"], "resourceAttributes":
        {"verb": "get", "resource": "nodes", "subresource": subresource, "name": node}});
    let mut event = proxied_call(&format!("system:node:{node}"), node, "");
    event["level"] = "RequestResponse".into();
    event["verb"] = "create".into();
    event["requestURI"] = "/apis/authorization.k8s.io/v1/subjectaccessreviews".into();
    event["objectRef"] =
        json!({"apiGroup": "authorization.k8s.io", "resource": "subjectaccessreviews"});
    event["requestObject"] = json!({"spec": question});
    event["responseObject"] = json!({"spec": question, "status": {"allowed": allowed}});
    event
}

pub fn event_list(events: &[Value]) -> String {
    json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": events}).to_string()
}

impl Cluster {
    /// One file of the Secret that the chart made for the receiver.
    pub fn audit_secret(&self, key: &str) -> String {
        let mut kubectl = self.command("kubectl");
        kubectl.args(["get", "secret/kubelet-access-audit", "-n", "kubelet-access"]);
        kubectl.arg(format!("--template={{{{index .data {key:?} | base64decode}}}}"));
        run(&mut kubectl, "").ok()
    }

    /// The operator's flags for receiving at `address`, with the files of the chart's Secret.
    pub fn receiver_flags(&self, address: &str) -> String {
        fs::create_dir_all(self.path("audit")).expect("the folder is ours");
        for key in ["ca.crt", "tls.crt", "tls.key", "token"] {
            self.write(&format!("audit/{key}"), self.audit_secret(key));
        }
        format!("--audit-listen={address} --audit-credentials={}", self.path("audit").display())
    }

    #[track_caller]
    pub fn send_audit_events(&self, address: &str, events: &[Value]) {
        self.post_audit_batch(address, &event_list(events)).ok();
    }

    pub fn post_audit_batch(&self, address: &str, body: &str) -> Ran {
        let token = fs::read_to_string(self.path("audit/token")).expect("it was written");
        let mut curl = command("curl");
        curl.args(["-fsS", "-m", "50", "--data-binary", "@-", "--oauth2-bearer", &token]);
        curl.args(["--connect-to", &format!("::{address}"), "https://kubelet-access-audit"]);
        run(curl.arg("--cacert").arg(self.path("audit/ca.crt")), body)
    }
}
