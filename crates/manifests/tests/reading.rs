//! Files as people and their tools write them.
#![cfg(test)]

use std::fs;

use kubelet_access_manifests::{Found, Manifest, Source, find};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

const ROLE: &str = "\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: é
rules:
- apiGroups: ['']
  verbs:
  - get
";

fn read(bytes: impl AsRef<[u8]>) -> Vec<Result<Manifest, String>> {
    match Source::read("f", bytes.as_ref()) {
        Ok(source) => {
            source.manifests().map(|it| it.map_err(|problem| problem.to_string())).collect()
        }
        Err(problem) => vec![Err(problem.to_string())],
    }
}

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    read(bytes).into_iter().map(|manifest| manifest.unwrap().value).collect()
}

fn problems(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read(bytes).into_iter().filter_map(Result::err).collect()
}

#[test]
fn every_spelling_gives_the_same_object() {
    let role = values(ROLE).remove(0);
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let indented = ROLE.replace('\n', "\n  ");
    let spellings: Vec<Vec<u8>> = vec![
        ROLE.replace('\n', "\r\n").into(),
        ROLE.replace('\n', " # note\n").into(),
        ROLE.trim_end().into(),
        format!("\u{feff}{ROLE}").into(),
        utf16(&format!("\u{feff}{ROLE}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{ROLE}"), u16::to_be_bytes),
        utf16(ROLE, u16::to_le_bytes),
        format!("---\n# empty\n--- # here\n{ROLE}...\n---\nnull\n---").into(),
        format!("%YAML 1.1\n---\n{ROLE}").into(),
        ROLE.replace("  name: é", "  <<: {name: &n é}\n").into(),
        ROLE.replace("  name: é", "  name: first\n  name: é").into(),
        format!("apiVersion: v1\nkind: List\nitems:\n- {indented}").into(),
        format!("apiVersion: v1\nkind: Anything\nitems:\n- {indented}").into(),
        format!("{role:#}").replace("  ", "\t").into(),
        format!("{role}\n---\n").into(),
        json!([role]).to_string().into(),
    ];
    for spelling in spellings {
        assert_eq!(
            values(&spelling),
            std::slice::from_ref(&role),
            "{}",
            String::from_utf8_lossy(&spelling)
        );
    }
    assert_eq!(values(format!("{role}{role}\n{role}")).len(), 3);
}

#[test]
fn a_typed_list_gives_its_items_their_kind() {
    let list =
        json!({"apiVersion": "apps/v1", "kind": "DaemonSetList", "items": [{"metadata": {}}]});
    let item = read(list.to_string()).remove(0).unwrap();
    assert_eq!((&*item.api_version, &*item.kind), ("apps/v1", "DaemonSet"));
}

#[test]
fn positions_count_from_the_start_of_the_file() {
    let list = format!(
        "# é\n---\n{ROLE}---\nkind: List\napiVersion: v1\nitems:\n- {}",
        ROLE.replace('\n', "\n  ")
    );
    let places = |field| {
        let positions = read(&list).into_iter().map(|it| it.unwrap().origin.position(field));
        positions.map(|it| (it.line, it.column)).collect::<Vec<_>>()
    };
    assert_eq!(places("rules[0].verbs[0]"), [(10, 5), (22, 7)]);
    assert_eq!(places("metadata.missing"), [(5, 1), (17, 3)]);
}

#[test]
fn a_bad_document_is_placed_and_spoils_no_other() {
    let text = format!("{ROLE}---\na: b\n  c: d\n---\n{ROLE}");
    assert_eq!(read(&text).iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    assert!(problems(&text)[0].starts_with("f:11:"), "{:?}", problems(&text));
}

#[test]
fn what_is_no_manifest_says_so() {
    for (text, expected) in [
        ("", "f: holds no Kubernetes objects"),
        ("# nothing\n---\n", "f: holds no Kubernetes objects"),
        ("Error: chart not found", "f:1:1: this is not a Kubernetes object: it has no kind"),
        ("a: b\r---\rc: d", "f: ends its lines with a bare CR"),
        ("kind: ClusterRole", "f:1:1: this is not a Kubernetes object: it has no apiVersion"),
        (&ROLE.replace('é', "{{ .Release.Name }}"), "f:4:9: this is an unrendered template"),
        (&ROLE.replace('é', "'{{ include \"name\" . }}'"), "f:4:3: this is an unrendered template"),
        (
            &format!("{{{{- if .Values.rbac }}}}\n{ROLE}{{{{- end }}}}"),
            "f:1:1: this is an unrendered template",
        ),
    ] {
        assert!(problems(text)[0].starts_with(expected), "{text}: {:?}", problems(text));
    }
    assert_eq!(problems(b"a: b\nc: \xe9"), ["f:2:4: this is not UTF-8: save the file as UTF-8"]);
}

#[test]
fn nothing_can_hide_behind_a_crd() {
    let crd =
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nspec:\n  a: b\n";
    assert_eq!(values(crd), [Value::Null]);
    for text in [
        format!("{crd}{ROLE}"),
        format!("{crd}items:\n- {}", ROLE.replace('\n', "\n  ")),
        format!("{crd}  #\r{}", ROLE.replace('\n', "\r")),
        format!("{crd}\"kind\": ClusterRole\n"),
    ] {
        assert_eq!(read(&text).remove(0).unwrap().kind, "ClusterRole", "{text}");
    }
}

#[test]
fn depth_aliases_and_size_are_limited() {
    let mut bomb = String::from("kind: A\na0: &a0 [x, x, x, x, x, x, x, x, x]\n");
    for level in 1..12 {
        bomb += &format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    }
    let deep = format!(
        "{{\"kind\": \"A\", \"apiVersion\": \"v1\", \"a\": {}{}}}",
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    for text in [bomb, deep, format!("[{}0]", "0,".repeat(4_000_000))] {
        assert!(problems(&text)[0].contains("too "), "{:?}", problems(&text));
    }
    for document in ["---\n", "{}"] {
        let many = problems(document.repeat(300_000));
        assert_eq!(many, ["f: has more than the limit of 100000 documents: split it"]);
    }
    let endless = Source::read("f", std::io::repeat(b' ')).unwrap_err();
    assert_eq!(endless.to_string(), "f: is larger than the limit of 64 MiB: split it");
}

#[test]
fn a_folder_may_hold_other_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join(".git")).unwrap();
    for (name, text) in [
        (".git/a.yaml", ROLE),
        ("Chart.yaml", "apiVersion: v2\nname: a"),
        ("README.md", ROLE),
        ("broken.yaml", "kind: [ClusterRole"),
        ("role.YML", ROLE),
        ("tsconfig.json", "{ // comment\n"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let found = find(folder.path()).into_iter().map(|found| match found {
        Found::Source(source) => source.manifests().map(|it| it.is_ok()).collect(),
        _ => Vec::new(),
    });
    assert_eq!(found.collect::<Vec<_>>(), [vec![], vec![], vec![false], vec![true], vec![]]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn damaged_text_is_read_or_refused_but_never_passed_over(
        at in 0..ROLE.len(),
        cut in 0..8_usize,
        noise in "([-:#&*!|>'\"{}\\[\\],%é\t\r\n .]|---|\\.\\.\\.|<<|\\{\\{){0,6}",
    ) {
        let (start, end) = (ROLE.floor_char_boundary(at), ROLE.floor_char_boundary(at + cut));
        let found = read(format!("{}{noise}{}", &ROLE[..start], &ROLE[end..]));
        prop_assert!(!found.is_empty());
        for manifest in found.into_iter().flatten() {
            prop_assert!(manifest.origin.position("rules[0].verbs[0]").line <= 16);
        }
    }
}
