//! What the large cluster holds, and how it gets there.

use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
};
use kubelet_access_e2e::*;
use serde_json::{Value, json};

const NAMESPACES: usize = 50;
/// Writes in flight.
const WRITERS: usize = 16;

pub fn api(client: &Client, object: &Value) -> Api<DynamicObject> {
    let text = |field: &str| object[field].as_str().expect("it is stated");
    let (group, version) = text("apiVersion").split_once('/').unwrap_or(("", text("apiVersion")));
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, text("kind")));
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}

pub async fn create_all(client: &Client, objects: impl Iterator<Item = Value>) {
    let create = async |object: Value| {
        let api = api(client, &object);
        api.create(&Default::default(), &serde_json::from_value(object).expect("it is an object"))
            .await
            .map(drop)
    };
    stream::iter(objects)
        .map(create)
        .buffer_unordered(WRITERS)
        .try_collect::<()>()
        .await
        .expect("they are valid");
}

pub async fn merge(client: &Client, object: &Value) {
    let name = object["metadata"]["name"].as_str().expect("it has a name");
    api(client, object)
        .patch(name, &PatchParams::default(), &Patch::Merge(object))
        .await
        .expect("it exists");
}

pub async fn merge_all(client: &Client, objects: impl Iterator<Item = Value>) {
    let merge = async |object| merge(client, &object).await;
    stream::iter(objects).for_each_concurrent(WRITERS, merge).await;
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

fn in_namespace(object: Value, index: usize) -> Value {
    with(object, "metadata.namespace", json!(format!("ns-{}", index % NAMESPACES)))
}

/// Binds a role to the ServiceAccount `holder`.
pub fn holding(index: usize, holder: &str) -> Value {
    let name = format!("role-{index}");
    let subject = with(account(holder), "namespace", json!(format!("ns-{}", index % NAMESPACES)));
    binding(&name, &name, &[subject])
}

/// A pod of a DaemonSet, with about as much in it as a real one.
pub fn pod(number: usize, account: &str, index: usize) -> Value {
    let env: Vec<_> = (0..10)
        .map(|n| json!({"name": format!("SETTING_{n}"), "value": "some value of ordinary length"}))
        .collect();
    let spec =
        with(pod_spec(account, "registry.example/team/app:1.2.3"), "containers.0.env", json!(env));
    let owner = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": account, "uid": "0", "controller": true}]);
    let metadata = json!({"name": format!("pod-{number}"), "labels": {"app": account}, "ownerReferences": owner});
    in_namespace(
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
        index,
    )
}

/// A tenth of the roles reach the kubelet, each through one ClusterRoleBinding. Half of all
/// bindings are RoleBindings, and every hundredth of those is to `edit`.
pub async fn load_rbac(client: &Client, roles: usize) {
    create_all(client, (0..NAMESPACES).map(|index| namespace(&format!("ns-{index}")))).await;
    let accounts = (0..roles / 10).map(|index| (format!("holder-{index}"), index));
    let accounts = accounts.chain((0..NAMESPACES).map(|index| ("plain".into(), index)));
    create_all(client, accounts.map(|(name, index)| in_namespace(service_account(&name), index)))
        .await;
    let objects = (0..roles).flat_map(|index| {
        let name = format!("role-{index}");
        let (resource, holder) = match index < roles / 10 {
            true => (["nodes/proxy", "nodes/metrics"][index % 2], format!("holder-{index}")),
            false => (["pods", "configmaps", "events"][index % 3], format!("other-{index}")),
        };
        let local = binding(
            &name,
            if index % 101 == 0 { "edit" } else { &name },
            &[user(&format!("user-{index}"))],
        );
        [
            role(
                &name,
                &[rule(resource, "get list watch"), rule("services endpoints", "get list")],
            ),
            holding(index, &holder),
            in_namespace(namespaced(local, ""), index),
        ]
    });
    create_all(client, objects).await;
}

/// A second of the audit traffic of 5,000 nodes, as docs/performance.md reckons it.
pub fn audit_events(second: usize, holders: usize) -> Vec<Value> {
    let event = |number: usize| {
        let index = number % holders;
        let user = format!("system:serviceaccount:ns-{}:holder-{index}", index % NAMESPACES);
        let node = format!("node-{}", number % 5000);
        match index % 4 {
            0 => direct_call(&user, &node, "stats", true),
            1 => direct_call(&user, &node, "pods", false),
            _ => proxied_call(&user, &node, "/metrics/cadvisor"),
        }
    };
    (second * 670..(second + 1) * 670).map(event).collect()
}
