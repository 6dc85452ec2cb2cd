//! From documents to the objects in them.

use std::rc::Rc;

use serde_json::Value;

use crate::{
    Origin, Problem, Source,
    documents::{self, is_plainly_a_crd, template_action},
    origin::Page,
    placeholder,
    secrets::secret_spans,
};

const TEMPLATE: &str = "this is an unrendered template: scan its chart, the output of `helm template`, \
                        or whatever else is made of it";

const BROKEN_SECRET: &str = "this is not valid YAML or JSON. In a Secret, a value that starts with a sign \
                             such as @ or * needs quotes";

/// One Kubernetes object.
#[derive(Debug)]
pub struct Manifest {
    /// The object's `apiVersion`. An item of a typed list may inherit it from the list.
    pub api_version: String,
    /// The object's `kind`. An item of a typed list, such as a `RoleList`, may leave it implied.
    pub kind: String,
    /// The object itself. It is `null` for a CustomResourceDefinition that was passed over.
    pub value: Value,
    /// Where the object is in its file, for pointing at its fields and editing them.
    pub origin: Origin,
}

/// A document, or an item of a list.
#[derive(Debug)]
pub enum Content {
    /// It has an `apiVersion` and a `kind`.
    Object(Manifest),
    /// It has not, though objects may lie within it. It is `null` if it could not even be parsed.
    Other {
        /// What it holds.
        value: Value,
        /// Where it is.
        origin: Origin,
        /// What to say if it holds no objects either. `None` where it was never meant to.
        problem: Option<Problem>,
    },
}

impl Source {
    /// The objects in the file, with lists unpacked. A file in a folder that holds none yields
    /// nothing, where a file that was named yields a problem.
    pub fn manifests(self) -> impl Iterator<Item = Result<Manifest, Problem>> {
        self.contents().filter_map(|content| match content {
            Ok(Content::Object(manifest)) => Some(Ok(manifest)),
            Ok(Content::Other { problem, .. }) => problem.map(Err),
            Err(problem) => Some(Err(problem)),
        })
    }

    /// As [`Self::manifests`], with what is no Kubernetes object too.
    pub fn contents(self) -> impl Iterator<Item = Result<Content, Problem>> {
        let source = Rc::new(self);
        let (documents, cause) = match documents::split(&source.text) {
            Ok(all) => (all, source.was_named.then(|| "holds no Kubernetes objects".into())),
            Err(cause) => (Vec::new(), Some(cause)),
        };
        let nothing = cause.map(|cause| Err(Problem::new(&source.name, None, cause)));
        let mut found = (documents.into_iter())
            .flat_map(move |document| read(Rc::new(Page::new(source.clone(), document))))
            .peekable();
        let nothing = nothing.filter(|_| found.peek().is_none());
        found.map(Ok).chain(nothing)
    }
}

fn read(page: Rc<Page>) -> Vec<Content> {
    let text = page.text();
    let origin = Origin::of(page.clone());
    if is_plainly_a_crd(text) {
        let (api_version, kind) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let (api_version, kind) = (api_version.into(), kind.into());
        return vec![Content::Object(Manifest { api_version, kind, value: Value::Null, origin })];
    }
    let mut found = Vec::new();
    match documents::parse(text, page.document.is_json) {
        Ok(value) => unpack(value, origin, None, &mut found),
        Err(_) if !page.source.was_named && !text.contains("kind") => {
            found.push(Content::Other { value: Value::Null, origin, problem: None });
        }
        Err((offset, cause)) => {
            let problem = Some(match template_action(text) {
                Some(offset) => page.problem(offset, TEMPLATE),
                // The parser's words might quote its content.
                None if !secret_spans(text).is_empty() => page.problem(offset, BROKEN_SECRET),
                None => page.problem(offset, placeholder::near(text, offset).unwrap_or(cause)),
            });
            found.push(Content::Other { value: Value::Null, origin, problem });
        }
    }
    found
}

/// `implied` is the type that a typed list gives its items.
fn unpack(
    mut value: Value,
    origin: Origin,
    implied: Option<(&str, &str)>,
    found: &mut Vec<Content>,
) {
    let stated = |field: &str| value[field].as_str().filter(|text| !text.is_empty());
    let api_version = stated("apiVersion").or(implied.map(|it| it.0)).map(str::to_owned);
    let kind = stated("kind").or(implied.map(|it| it.1)).map(str::to_owned);
    let mut unpack_items = |items: Vec<Value>, field: &str, implied| {
        for (index, item) in items.into_iter().enumerate() {
            unpack(item, origin.within(&format!("{field}[{index}]")), implied, found);
        }
    };
    // kubectl applies the items of anything that has them, whatever its kind is called.
    if let Some(Value::Array(items)) = value.get_mut("items").filter(|_| kind.is_some())
        && !items.is_empty()
    {
        let item_kind = kind.as_deref().and_then(|kind| kind.strip_suffix("List"));
        let implied = api_version.as_deref().zip(item_kind.filter(|kind| !kind.is_empty()));
        return unpack_items(std::mem::take(items), "items", implied);
    }
    match (value, api_version, kind) {
        (Value::Null, ..) => {}
        (Value::Array(items), ..) => unpack_items(items, "", None),
        (value, Some(api_version), Some(kind)) => found.push(match templated_field(&value) {
            Some(field) => Content::Other {
                value: Value::Null,
                problem: Some(origin.problem(field, TEMPLATE)),
                origin,
            },
            None => Content::Object(Manifest { api_version, kind, value, origin }),
        }),
        (value, api_version, kind) => {
            let resembles_one =
                (api_version.is_some() || kind.is_some()) && value["metadata"].is_object();
            let missing = if kind.is_none() { "kind" } else { "apiVersion" };
            let problem = (origin.page.source.was_named || resembles_one).then(|| {
                origin.problem("", format!("this is not a Kubernetes object: it has no {missing}"))
            });
            found.push(Content::Other { value, origin, problem });
        }
    }
}

/// An action within quotes parses, but leaves unknown who gets what. Elsewhere, as in a ConfigMap,
/// it is meant for some other program.
fn templated_field(object: &Value) -> Option<&'static str> {
    let is_templated = |value: &Value| template_action(&value.to_string()).is_some();
    if is_templated(&object["metadata"]["name"]) {
        return Some("metadata.name");
    }
    let is_rbac = object["apiVersion"].as_str()?.starts_with("rbac.authorization.k8s.io/");
    ["rules", "roleRef", "subjects"].into_iter().find(|it| is_rbac && is_templated(&object[it]))
}
