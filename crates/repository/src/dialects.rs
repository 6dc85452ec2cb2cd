//! RBAC that is written in some other project's terms.

use serde_json::{Value, json};

use crate::render::places::{items, text};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// An object that a controller makes, and the path of what it is made from.
pub(crate) type Made = (Value, String);

/// `None` unless the object is one of these dialects.
pub(crate) fn translate(object: &Value) -> Option<Vec<Made>> {
    let group = text(&object["apiVersion"])?.split('/').next()?;
    match (group, text(&object["kind"])?) {
        ("operators.coreos.com", "ClusterServiceVersion") => Some(operator(object)),
        ("rbacmanager.reactiveops.io", "RBACDefinition") => Some(definition(object)),
        ("authorization.openshift.io", _) => Some(vec![(from_openshift(object)?, String::new())]),
        _ => None,
    }
}

fn binding(kind: &str, name: &str, role: [&str; 2], subjects: &Value) -> Value {
    json!({"apiVersion": RBAC, "kind": kind, "metadata": {"name": name},
        "roleRef": {"kind": role[0], "name": role[1]}, "subjects": subjects})
}

/// What the Operator Lifecycle Manager makes. It adds a hash to each name, which is left out here.
fn operator(bundle: &Value) -> Vec<Made> {
    let (install, bundle_name) =
        (&bundle["spec"]["install"]["spec"], text(&bundle["metadata"]["name"]).unwrap_or_default());
    let namespace = text(&bundle["metadata"]["namespace"]).unwrap_or("default");
    // For an operator that watches all namespaces, it turns each Role into a ClusterRole.
    let is_global = |mode: &Value| mode["type"] == "AllNamespaces" && mode["supported"] == true;
    let widest = if items(&bundle["spec"]["installModes"]).iter().any(is_global) {
        "ClusterRole"
    } else {
        "Role"
    };
    let mut made: Vec<Made> = Vec::new();
    for (field, kind) in [("clusterPermissions", "ClusterRole"), ("permissions", widest)] {
        for (position, entry) in items(&install[field]).iter().enumerate() {
            let account = text(&entry["serviceAccountName"]).unwrap_or_default();
            let name = format!("{bundle_name}-{account}-{}", made.len() / 2 + 1);
            let role = json!({"apiVersion": RBAC, "kind": kind, "metadata": {"name": name}, "rules": entry["rules"]});
            let subjects =
                json!([{"kind": "ServiceAccount", "namespace": namespace, "name": account}]);
            let path = format!("spec.install.spec.{field}[{position}]");
            made.extend([
                (role, path.clone()),
                (binding(&format!("{kind}Binding"), &name, [kind, &name], &subjects), path),
            ]);
        }
    }
    for (position, entry) in items(&install["deployments"]).iter().enumerate() {
        let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": entry["name"]}, "spec": entry["spec"]});
        made.push((deployment, format!("spec.install.spec.deployments[{position}]")));
    }
    made.iter_mut().for_each(|(object, _)| object["metadata"]["namespace"] = namespace.into());
    made
}

/// The ClusterRoleBindings that rbac-manager makes. Its RoleBindings give no kubelet access.
fn definition(definition: &Value) -> Vec<Made> {
    let mut made = Vec::new();
    for (position, entry) in items(&definition["rbacBindings"]).iter().enumerate() {
        for (inner, bound) in items(&entry["clusterRoleBindings"]).iter().enumerate() {
            let parts = [&definition["metadata"]["name"], &entry["name"], &bound["clusterRole"]];
            let [_, _, role] = parts.map(|it| text(it).unwrap_or_default());
            let name = parts.map(|it| text(it).unwrap_or_default()).join("-");
            let path = format!("rbacBindings[{position}].clusterRoleBindings[{inner}]");
            made.push((
                binding("ClusterRoleBinding", &name, ["ClusterRole", role], &entry["subjects"]),
                path,
            ));
        }
    }
    made
}

/// OpenShift stores its own roles and bindings as RBAC.
pub(crate) fn from_openshift(object: &Value) -> Option<Value> {
    let (mut converted, kind) = (object.clone(), text(&object["kind"])?);
    converted["apiVersion"] = RBAC.into();
    if matches!(kind, "ClusterRole" | "Role") {
        for rule in converted.get_mut("rules").and_then(Value::as_array_mut).into_iter().flatten() {
            if items(&rule["apiGroups"]).is_empty() && !items(&rule["resources"]).is_empty() {
                rule["apiGroups"] = json!([""]);
            }
        }
        return Some(converted);
    }
    if !matches!(kind, "ClusterRoleBinding" | "RoleBinding") {
        return None;
    }
    let role = &object["roleRef"];
    let role_kind = if kind == "RoleBinding" && text(&role["namespace"]).is_some() {
        "Role"
    } else {
        "ClusterRole"
    };
    converted["roleRef"] = json!({"kind": role_kind, "name": role["name"]});
    let stated = items(&object["subjects"]).iter().map(|subject| {
        let kind = text(&subject["kind"]).map(|kind| kind.trim_start_matches("System"));
        json!({"kind": kind, "namespace": subject["namespace"], "name": subject["name"]})
    });
    let named = |field, kind| {
        items(&object[field]).iter().map(move |name| json!({"kind": kind, "name": name}))
    };
    // The older fields win where either is there.
    converted["subjects"] = match object["userNames"].is_array() || object["groupNames"].is_array()
    {
        true => named("userNames", "User").chain(named("groupNames", "Group")).collect(),
        false => stated.collect(),
    };
    Some(converted)
}
