//! Pods for a cluster without a node, whose status the test writes in the kubelet's place.

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::json;

use crate::{Cluster, pod_spec};

impl Cluster {
    /// Starts a pod that is named after its ServiceAccount, and has it crash. Its node's clock is
    /// `minutes_ahead`.
    #[track_caller]
    pub fn crash_pod_of(&self, account: &str, minutes_ahead: i64) {
        self.apply(json!({"apiVersion": "v1", "kind": "Pod", "spec": pod_spec(account, "agent"),
            "metadata": {"namespace": "default", "name": account}}));
        let now = Utc::now() + TimeDelta::minutes(minutes_ahead) + TimeDelta::seconds(1);
        let now = now.to_rfc3339_opts(SecondsFormat::Secs, true);
        let container = json!({"name": "main", "image": "agent", "imageID": "", "ready": true, "restartCount": 1,
            "lastState": {"terminated": {"exitCode": 1, "finishedAt": now}}});
        let status = json!({"phase": "Running", "startTime": now, "containerStatuses": [container],
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}]});
        self.patch(&format!("pod {account} --subresource status"), json!({"status": status}));
    }
}
