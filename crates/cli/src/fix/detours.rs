//! Finds configuration that goes through the API server in any file, and rewrites it where it stands.

use base64::prelude::{BASE64_STANDARD, Engine};
use kubelet_access_agents::{KubeletTls, may_need_rerouting, reroute, reroute_alloy};
use kubelet_access_api::{Operation, pointer};
use kubelet_access_manifests::{Content, Draft, Origin, Source};
use serde_json::Value;

use super::changes::patch;

/// Text within text, as in a chart's values within a ConfigMap.
const DEEPEST: usize = 3;

/// What becomes of one document.
pub(super) struct Rewrite {
    origin: Origin,
    change: Rewritten,
    /// Each with its place.
    pub refusals: Vec<String>,
    pub caveats: Vec<&'static str>,
}

enum Rewritten {
    Patch(Vec<Operation>),
    Text(String),
}

/// One for each document that has such configuration.
pub(super) fn rewrites(source: Source, tls: Option<KubeletTls>) -> Vec<Rewrite> {
    within(source, tls, 0)
}

/// Why the jobs in an object could not be rewritten, whatever is chosen for certificates. `None` if it has none.
pub(crate) fn obstacles_in(name: &str, object: &Value) -> Option<Vec<String>> {
    let all =
        rewrites(Source::read(name, object.to_string().as_bytes()).ok()?, Some(KubeletTls::Verify));
    let causes = all
        .iter()
        .flat_map(|it| &it.refusals)
        .map(|it| it.rsplit_once("in this text").map_or(&**it, |it| it.1));
    (!all.is_empty()).then(|| causes.map(|it| format!("{name}{it}")).collect())
}

fn within(source: Source, tls: Option<KubeletTls>, depth: usize) -> Vec<Rewrite> {
    let text = source.text();
    if !may_need_rerouting(&text) && !text.contains("Secret") || depth > DEEPEST {
        return Vec::new();
    }
    let mut all = Vec::new();
    if let Some(rerouting) = reroute_alloy(text.trim_start_matches('\u{feff}'), tls) {
        let origin = Origin::of_text(source);
        let refusals = Vec::from_iter(
            rerouting.refusals.iter().map(|it| format!("{}: {}", origin.file(), it.why)),
        );
        all.push(Rewrite {
            origin,
            change: Rewritten::Text(rerouting.change),
            refusals,
            caveats: rerouting.caveats,
        });
    } else {
        for content in source.unasked().contents().flatten() {
            match content {
                Content::Object(it) => all.push(of_document(&it.value, it.origin, tls, depth)),
                Content::Other { value, origin, .. } => {
                    all.push(of_document(&value, origin, tls, depth))
                }
            }
        }
    }
    all.retain(|it| it.changes_anything() || !it.refusals.is_empty());
    all
}

fn of_document(value: &Value, origin: Origin, tls: Option<KubeletTls>, depth: usize) -> Rewrite {
    let rerouting = reroute(value, tls);
    let (mut operations, mut caveats) = (rerouting.change, rerouting.caveats);
    let mut refusals = Vec::from_iter(
        rerouting.refusals.iter().map(|it| origin.problem(&it.path, &it.why).to_string()),
    );
    let plain = strings(value).into_iter().map(|(path, text)| (path, text.to_owned(), false));
    for (path, text, is_encoded) in plain.chain(secrets(value)) {
        let Ok(source) = Source::read("in this text", text.as_bytes()) else { continue };
        let (mut draft, mut faults) = (None, Vec::new());
        for inner in within(source, tls, depth + 1) {
            faults.extend(inner.make(draft.get_or_insert_with(|| Draft::of(&inner.origin))).err());
            faults.extend(inner.refusals);
            caveats.extend(inner.caveats);
        }
        refusals.extend(faults.iter().map(|fault| origin.problem(&path, fault).to_string()));
        let after = draft.map(|it| it.text()).filter(|after| *after != text);
        let after = after.map(|it| if is_encoded { BASE64_STANDARD.encode(it) } else { it });
        operations.extend(after.map(|after| Operation::Replace { path, value: after.into() }));
    }
    Rewrite { origin, change: Rewritten::Patch(operations), refusals, caveats }
}

/// The same in a Secret's `data`.
fn secrets(document: &Value) -> impl Iterator<Item = (String, String, bool)> {
    let data = document["data"].as_object().filter(|_| document["kind"] == "Secret");
    data.into_iter().flatten().filter_map(|(key, it)| {
        let text = String::from_utf8(BASE64_STANDARD.decode(it.as_str()?).ok()?).ok()?;
        may_need_rerouting(&text).then(|| (pointer("/data", key), text, true))
    })
}

/// The texts of several lines, or in JSON, that may hold configuration. Annotations hold only copies.
fn strings(document: &Value) -> Vec<(String, &str)> {
    let (mut open, mut found) = (vec![(String::new(), document)], Vec::new());
    while let Some((path, value)) = open.pop() {
        match value {
            Value::String(text) if text.contains(['\n', '"']) && may_need_rerouting(text) => {
                found.push((path, &**text))
            }
            Value::Array(items) => {
                open.extend(items.iter().enumerate().map(|(at, it)| (pointer(&path, at), it)))
            }
            Value::Object(map) => open.extend(
                map.iter()
                    .filter(|(key, _)| *key != "metadata")
                    .map(|(key, it)| (pointer(&path, key), it)),
            ),
            _ => {}
        }
    }
    found
}

impl Rewrite {
    pub(super) fn origin(&self) -> &Origin {
        &self.origin
    }

    pub(super) fn changes_anything(&self) -> bool {
        match &self.change {
            Rewritten::Patch(operations) => !operations.is_empty(),
            Rewritten::Text(text) => text != self.origin.text(),
        }
    }

    pub(super) fn make(&self, draft: &mut Draft) -> Result<(), String> {
        match &self.change {
            Rewritten::Patch(operations) => {
                _ = patch(draft, &self.origin, operations).map_err(|it| it.to_string())?
            }
            Rewritten::Text(text) => draft.set_text(text.clone()),
        }
        Ok(())
    }
}
