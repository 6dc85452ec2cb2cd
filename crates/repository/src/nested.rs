//! Objects within other objects. One rule serves Templates, ManifestWorks, policies, ConfigMaps and
//! jsonnet's maps: whatever has an `apiVersion`, a `kind` and a name is an object, as is text that parses as such.

use base64::prelude::{BASE64_STANDARD, Engine};
use kubelet_access_manifests::Source;
use serde_json::{Value, json};

use crate::{
    dialects::{Made, from_openshift},
    render::places::{documents, items, text},
};

/// Text within text, as in a ConfigMap within a ManifestWork.
const DEEPEST_TEXT: usize = 3;

/// A quick test that every document with RBAC within it passes.
pub(crate) fn may_be_in(text: &str) -> bool {
    text.contains("ClusterRole")
}

/// Takes the objects out of `container`, and leaves the rest there.
pub(crate) fn take_from(container: &mut Value) -> Vec<Made> {
    let is_template = container["kind"] == "Template";
    if is_template {
        let parameters = container["parameters"].take();
        let parameters = items(&parameters).iter();
        let values = Vec::from_iter(parameters.filter_map(|it| {
            Some((text(&it["name"])?.to_owned(), text(&it["value"])?.to_owned()))
        }));
        container.get_mut("objects").into_iter().for_each(|objects| substitute(objects, &values));
    }
    let mut found = Vec::new();
    take_below(container, "", 0, &mut found);
    // A Template may leave out the group of OpenShift's own kinds.
    for (object, _) in found.iter_mut().filter(|(it, _)| is_template && it["apiVersion"] == "v1") {
        *object = from_openshift(object).unwrap_or(object.take());
    }
    found
}

/// A Secret with RBAC in its `data`, which is decoded.
pub(crate) fn decoded(secret: &Value) -> Option<Value> {
    let data = secret["data"].as_object().filter(|_| secret["kind"] == "Secret")?;
    let decode = |it: &Value| String::from_utf8(BASE64_STANDARD.decode(it.as_str()?).ok()?).ok();
    let texts = data
        .iter()
        .filter_map(|(key, it)| Some((key.clone(), decode(it).filter(|text| may_be_in(text))?)));
    let data = Value::from_iter(texts);
    (data != json!({}))
        .then(|| json!({"kind": "Secret", "metadata": secret["metadata"], "data": data}))
}

/// Fills in each `${NAME}` that has a value, or a default as in `${NAME:=default}`. Later values win.
pub(crate) fn substitute(value: &mut Value, variables: &[(String, String)]) {
    const LONGEST: usize = 1 << 20;
    match value {
        Value::Array(all) => all.iter_mut().for_each(|it| substitute(it, variables)),
        Value::Object(map) => map.values_mut().for_each(|it| substitute(it, variables)),
        Value::String(text) if text.contains("${") => {
            let mut parts = text.split("${");
            let mut filled = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                let (reference, rest) = part.split_once('}').unwrap_or_default();
                let (name, tail) = reference.split_once(':').unwrap_or((reference, ""));
                let known =
                    variables.iter().rfind(|(known, _)| known == name).map(|(_, value)| &**value);
                match known
                    .or(tail.strip_prefix(['=', '-']))
                    .filter(|_| !name.is_empty() && filled.len() < LONGEST)
                {
                    Some(value) => filled.extend([value, rest]),
                    None => filled.extend(["${", part]),
                }
            }
            *text = filled;
        }
        _ => {}
    }
}

fn is_object(value: &Value) -> bool {
    [&value["apiVersion"], &value["kind"], &value["metadata"]["name"]]
        .into_iter()
        .all(|it| text(it).is_some())
}

fn take_below(value: &mut Value, path: &str, texts: usize, found: &mut Vec<Made>) {
    // Open Cluster Management's way to say that an object must not exist.
    if text(&value["complianceType"]).is_some_and(|it| it.eq_ignore_ascii_case("mustnothave")) {
        *value = Value::Null;
    }
    match value {
        Value::Array(all) => {
            for (position, item) in all.iter_mut().enumerate() {
                take(item, &format!("{path}[{position}]"), texts, found);
            }
        }
        Value::Object(map) => {
            // These hold parts of objects, or copies of them.
            let is_foreign = |key: &str| {
                matches!(key, "metadata" | "status") || key.to_lowercase().contains("patch")
            };
            for (key, inner) in map.iter_mut().filter(|(key, _)| !is_foreign(key)) {
                take(inner, format!("{path}.{key}").trim_start_matches('.'), texts, found);
            }
        }
        _ => {}
    }
}

fn take(value: &mut Value, path: &str, texts: usize, found: &mut Vec<Made>) {
    if is_object(value) {
        return found.push((value.take(), path.into()));
    }
    let Some(text) = value.as_str().filter(|it| texts < DEEPEST_TEXT && may_be_in(it)) else {
        return take_below(value, path, texts, found);
    };
    let parsed = Source::read(path, text.as_bytes()).ok().and_then(|it| documents(it).ok());
    if let Some(documents) = parsed.filter(|all| all.iter().all(|it| it.is_object())) {
        *value = documents.into();
        take_below(value, path, texts + 1, found);
    }
}
