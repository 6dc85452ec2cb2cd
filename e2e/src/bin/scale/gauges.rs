//! The ways of measuring.

use std::{
    fs,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use kube::{
    Client,
    api::{ListParams, WatchEvent},
    core::Request,
};
use kubelet_access_e2e::*;
use serde_json::Value;

use crate::objects::{api, merge};

/// Everything that the operator lists.
const LISTS: &str = "api/v1/pods api/v1/nodes api/v1/serviceaccounts apis/apps/v1/deployments \
    apis/apps/v1/daemonsets apis/apps/v1/statefulsets apis/batch/v1/jobs apis/batch/v1/cronjobs \
    apis/rbac.authorization.k8s.io/v1/clusterroles apis/rbac.authorization.k8s.io/v1/roles \
    apis/rbac.authorization.k8s.io/v1/clusterrolebindings apis/rbac.authorization.k8s.io/v1/rolebindings \
    apis/kubeletaccess.io/v1alpha1/kubeletaccesspolicies apis/kubeletaccess.io/v1alpha1/kubeletaccessreports";

/// All lists at once, a page at a time, with nothing decoded but the token for the next page.
pub async fn download(client: &Client) -> Duration {
    let start = Instant::now();
    let list = async |path| {
        let mut params = ListParams::default().limit(500);
        loop {
            let request = Request::new(format!("/{path}")).list(&params).expect("it is valid");
            let page = client.request_text(request).await.expect("it is served");
            match page.split_once("\"continue\":\"").and_then(|(_, rest)| rest.split('"').next()) {
                Some(token) if !token.is_empty() => params = params.continue_token(token),
                _ => break,
            }
        }
    };
    futures::future::join_all(LISTS.split(' ').map(list)).await;
    start.elapsed()
}

/// The 99th percentile of the times from the start of each write until `watched` shows a change.
pub async fn round_trips(
    client: &Client,
    watched: &Value,
    writes: impl Iterator<Item = (Value, String)>,
) -> Duration {
    let api = api(client, watched);
    let version = api
        .list(&ListParams::default().limit(1))
        .await
        .expect("it is served")
        .metadata
        .resource_version;
    let mut events = api
        .watch(&Default::default(), &version.unwrap_or_default())
        .await
        .expect("it is served")
        .boxed();
    let mut times = Vec::new();
    for (object, name) in writes {
        let start = Instant::now();
        merge(client, &object).await;
        while !matches!(events.try_next().await.expect("it goes on"), Some(WatchEvent::Modified(it)) if it.metadata.name.as_ref() == Some(&name))
        {
        }
        times.push(start.elapsed());
    }
    times.sort();
    times[times.len() * 99 / 100]
}

pub fn peak_memory(operator: &Operator<'_>) -> String {
    let (peak, code) = (operator.memory_mib("VmHWM"), operator.memory_mib("RssFile"));
    format!("{peak:.1} MiB, of which {code:.1} are the program's code")
}

/// The user and system time of all its threads, which Linux gives in hundredths of a second.
pub fn cpu(operator: &Operator<'_>) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{}/stat", operator.id())).expect("it runs");
    let times =
        stat.split(' ').skip(13).take(2).map(|it| it.parse::<u64>().expect("it is a number"));
    Duration::from_millis(10 * times.sum::<u64>())
}

/// What the operator writes from the start of `burst` until it has been silent for longer than it
/// ever holds a report back.
pub async fn aftermath(
    cluster: &Cluster,
    operator: &Operator<'_>,
    burst: impl Future<Output = ()>,
) -> String {
    let (before, began) = (cluster.operator_writes().len(), Instant::now());
    burst.await;
    let (length, ended) = (began.elapsed(), Instant::now());
    let count = || operator.metric("writes_total{resource=\"kubeletaccessreports\",result=\"ok\"}");
    let (mut writes, mut last_write) = (count(), ended);
    while last_write.elapsed() < Duration::from_secs(12) {
        pause(1);
        if std::mem::replace(&mut writes, count()) != writes {
            last_write = Instant::now();
        }
    }
    let made = cluster.operator_writes().split_off(before);
    let to = |resource| made.iter().filter(|write| write.contains(resource)).count();
    format!(
        "took {length:.0?}; {} report writes, {} Events and {} guard writes, the last {:.0?} after its end",
        to("/kubeletaccessreports"),
        to("/events"),
        to("/validatingadmissionpolicies"),
        last_write - ended
    )
}
