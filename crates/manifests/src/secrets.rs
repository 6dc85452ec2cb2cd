//! Finds the content of Secrets in YAML and JSON text, so that it is never printed.

use std::ops::Range;

use crate::{
    documents,
    outline::{Node, Shape},
};

/// Where a text has the values of a Secret, or the literals from which kustomize makes one.
pub fn secret_spans(text: &str) -> Vec<Range<usize>> {
    if !text.contains("Secret") && !text.contains("secretGenerator") {
        return Vec::new();
    }
    let body = text.trim_start_matches('\u{feff}');
    let documents =
        documents::split(body).map(|all| Vec::from_iter(all.into_iter().map(|it| it.range)));
    let mut spans = Vec::new();
    for range in documents.unwrap_or_else(|_| Vec::from_iter(std::iter::once(0..body.len()))) {
        let (document, mut found) = (&body[range.clone()], Vec::new());
        match Node::parse(document) {
            Some(root) => collect(&root, &mut found),
            // Nothing shows which part of it is secret.
            None => found.extend(declares_a_secret(document).then_some(0..document.len())),
        }
        let start = range.start + text.len() - body.len();
        spans.extend(found.into_iter().map(|span| start + span.start..start + span.end));
    }
    spans
}

fn declares_a_secret(text: &str) -> bool {
    let mut after_kinds = text.split("kind").skip(1);
    text.contains("secretGenerator:")
        || after_kinds.any(|rest| {
            let value = rest.trim_start_matches([':', ' ', '"', '\'', '\\']);
            value.split(|it: char| !it.is_alphanumeric()).next() == Some("Secret")
        })
}

fn collect(node: &Node, spans: &mut Vec<Range<usize>>) {
    let field = |key| node.entry(key).map(|entry| &entry.value);
    let items = |key| field(key).map_or(&[][..], Node::items);
    match field("kind").map(|kind| &kind.shape) {
        Some(Shape::Scalar(kind)) if kind == "Secret" => collect_values(node, spans),
        Some(Shape::Scalar(kind)) if kind == "SecretList" => {
            items("items").iter().for_each(|secret| collect_values(secret, spans));
        }
        Some(Shape::Scalar(kind)) if kind == "SecretGenerator" => collect_literals(node, spans),
        _ => {}
    }
    items("secretGenerator").iter().for_each(|generator| collect_literals(generator, spans));
    // Such as a patch, or kubectl's copy of the object in an annotation.
    if matches!(&node.shape, Shape::Scalar(text) if declares_a_secret(text)) {
        spans.push(node.span.clone());
    }
    let parts = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    parts.for_each(|part| collect(part, spans));
}

fn collect_values(secret: &Node, spans: &mut Vec<Range<usize>>) {
    for data in ["data", "stringData"].iter().filter_map(|key| secret.entry(key)) {
        match data.value.entries() {
            [] => spans.push(data.value.span.clone()),
            entries => spans.extend(entries.iter().map(|entry| entry.value.span.clone())),
        }
    }
}

fn collect_literals(generator: &Node, spans: &mut Vec<Range<usize>>) {
    spans.extend(generator.entry("literals").map(|entry| entry.value.span.clone()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_secret_holds_is_found() {
        for (text, expected) in [
            (
                "kind: Secret\ndata: {a: b, c: d}\n---\nkind: ConfigMap\ndata: {e: f}",
                &["b", "d"][..],
            ),
            ("\u{feff}a: 1\n---\nkind: Secret\nstringData:\n  a: \"b\"\n", &["\"b\""]),
            (r#"{"kind":"List","items":[{"data":{"a":"b"},"kind":"Secret"}]}"#, &["\"b\""]),
            ("kind: SecretList\nitems: [{data: {a: b}}]", &["b"]),
            ("secretGenerator:\n- name: a\n  literals: [b=c]", &["[b=c]"]),
            ("patch: '{\"kind\": \"Secret\"}'", &["'{\"kind\": \"Secret\"}'"]),
            ("kind: Secret\ndata: {a: [", &["kind: Secret\ndata: {a: ["]),
            ("kind: SecretStore\ndata: {a: b}", &[]),
        ] {
            let found = Vec::from_iter(secret_spans(text).into_iter().map(|span| &text[span]));
            assert_eq!(found, expected, "{text}");
        }
    }
}
