//! Edits change what they name, in the file's own style, and nothing else.
#![cfg(test)]

use std::{fs, path::Path};

use kubelet_access_manifests::{Bounds, Draft, Edit, Found, Manifest, Source, find};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

const HEAD: &str = "apiVersion: v1\nkind: Thing\n";

fn objects(bytes: impl AsRef<[u8]>) -> Vec<Manifest> {
    Source::read("f", bytes.as_ref()).unwrap().manifests().map(Result::unwrap).collect()
}

fn edited(bytes: impl AsRef<[u8]>, edit: Edit) -> Result<Draft, String> {
    let origin = objects(bytes).remove(0).origin;
    let mut draft = Draft::of(&origin);
    draft.edit(&origin, &[edit]).map_err(|problem| problem.to_string())?;
    Ok(draft)
}

fn remove(index: usize) -> Edit {
    Edit::Remove { list: "l".into(), index }
}

fn append(value: impl Into<Value>) -> Edit {
    Edit::Append { list: "l".into(), value: value.into() }
}

fn replace(index: usize) -> Edit {
    Edit::Replace { list: "l".into(), index, value: "x".into() }
}

#[test]
fn entries_are_set_and_unset_in_place() {
    let set = |key: &str, value: Value| Edit::Set { map: "/m.n".into(), key: key.into(), value };
    let unset = |key: &str| Edit::Unset { map: "/m.n".into(), key: key.into() };
    for (before, edit, after) in [
        ("\n  a: 1 # c\nz: 1\n", set("b", json!("/x")), "\n  a: 1 # c\n  b: /x\nz: 1\n"),
        (
            "\n  a: 1\n",
            set("b", json!({"c": [{"d": true}]})),
            "\n  a: 1\n  b:\n    c:\n    - d: true\n",
        ),
        ("\n  a:\n", set("a", json!({"c": 1})), "\n  a:\n    c: 1\n"),
        ("\n  a: 'x' # c\n", set("a", json!("y")), "\n  a: 'y' # c\n"),
        ("\n  a: |\n    x\n\nz: 1\n", set("b", json!(1)), "\n  a: |\n    x\n  b: 1\n\nz: 1\n"),
        (
            "\n  a: |- # c\n    x\n\n     y\n\nz: 1\n",
            set("a", json!("x\n\n w")),
            "\n  a: |- # c\n    x\n\n     w\n\nz: 1\n",
        ),
        (" {a: 1}\n", set("b", json!(true)), " {a: 1, b: true}\n"),
        (" {}\n", set("b", json!(true)), " {\"b\": true}\n"),
        ("\n  a: 1 # c\n  b: 2\n", unset("a"), "\n  # c\n  b: 2\n"),
        ("\n  a: 1\n", unset("a"), " {}\n"),
        (" {a: 1, b: 2}\n", unset("b"), " {a: 1}\n"),
    ] {
        for newline in ["\n", "\r\n"] {
            let [before, after] =
                [before, after].map(|it| format!("{HEAD}m.n:{it}").replace('\n', newline));
            assert_eq!(edited(&before, edit.clone()).map(|it| it.text()), Ok(after), "{before}");
        }
    }
}

#[test]
fn several_files_are_all_saved_or_none_is() {
    let folder = tempfile::tempdir().unwrap();
    let drafts = ["a", "b"].map(|name| {
        let path = folder.path().join(name);
        fs::write(&path, format!("{HEAD}l: [a]")).unwrap();
        let origin = Source::open(&path).unwrap().manifests().next().unwrap().unwrap().origin;
        let mut draft = Draft::of(&origin);
        draft.add_after(&origin, &[json!({"kind": "New"})]).unwrap();
        draft
    });
    let text = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    fs::write(folder.path().join("b"), "changed").unwrap();
    assert!(Bounds::around([folder.path()]).save(&[&drafts[0], &drafts[1]]).is_err());
    assert_eq!((text("a"), fs::read_dir(&folder).unwrap().count()), (format!("{HEAD}l: [a]"), 2));
    fs::write(folder.path().join("b"), text("a")).unwrap();
    Bounds::around([folder.path()]).save(&[&drafts[0], &drafts[1]]).unwrap();
    assert_eq!([text("a"), text("b")], [0; 2].map(|_| format!("{HEAD}l: [a]\n---\nkind: New\n")));
}

#[test]
fn yaml_keeps_its_style() {
    let rule = || append(json!({"g": [""], "r": ["x", "no"]}));
    for (before, edit, after) in [
        ("l:\n- a\n- b\n", remove(0), "l:\n- b\n"),
        ("l:\n  - a # why\n  # next\n  - b", remove(0), "l:\n  # why\n  # next\n  - b"),
        ("l: # all\n- a\nm: 1\n", remove(0), "l: [] # all\nm: 1\n"),
        ("l:\n-\n  r: ['#']\n  # in\n  s:\n- b\n", remove(0), "l:\n  # in\n- b\n"),
        ("l: [a, b, c]\n", remove(1), "l: [a, c]\n"),
        ("l: [ a, b ] # c\n", remove(1), "l: [ a ] # c\n"),
        ("l: [a]\n", remove(0), "l: []\n"),
        ("l: [\n  a, # 1\n  b  # 2\n ]\n", remove(1), "l: [\n  a # 1\n  # 2\n ]\n"),
        ("l: [\n  a,\n  b,\n ]\n", remove(1), "l: [\n  a,\n ]\n"),
        ("l: ['a', \"b\"]\n", replace(0), "l: ['x', \"b\"]\n"),
        ("l:\n- &unused a  # é\n", replace(0), "l:\n- &unused x  # é\n"),
        ("l: []\n", append("x"), "l: [\"x\"]\n"),
        ("l: [\n  a # 1\n ]\n", append("x"), "l: [\n  a, # 1\n  x\n ]\n"),
        ("l:\n-   \"a\" # 1\n\n# m\n", append("x"), "l:\n-   \"a\" # 1\n-   \"x\"\n\n# m\n"),
        ("l:\n- { r: [a] }", rule(), "l:\n- { r: [a] }\n- { g: [\"\"], r: [x, \"no\"] }"),
        (
            "l:\n  - g: ['a']\n    r:\n      - a\n",
            rule(),
            "l:\n  - g: ['a']\n    r:\n      - a\n  - g: ['']\n    r:\n      - x\n      - \"no\"\n",
        ),
    ] {
        for newline in ["\n", "\r\n"] {
            let file = |body| format!("{HEAD}{body}").replace('\n', newline);
            let text = edited(file(before), edit.clone()).map(|draft| draft.text());
            assert_eq!(text, Ok(file(after)));
        }
    }
}

#[test]
fn json_stays_as_its_printer_would_write_it() {
    let object = |list: Value| json!({"apiVersion": "v1", "kind": "Thing", "l": list});
    let (a, b) = (json!({"r": ["a"], "v": ["b"]}), json!({"r": ["c", "d"], "v": ["e"]}));
    let printers: [fn(&Value) -> String; 3] =
        [|it| it.to_string(), |it| format!("{it:#}\n"), |it| format!("{it:#}").replace("  ", "\t")];
    for print in printers {
        for (edit, list) in [
            (remove(0), json!([b])),
            (remove(1), json!([a])),
            (append(b.clone()), json!([a, b, b])),
        ] {
            let draft = edited(print(&object(json!([a, b]))), edit).unwrap();
            assert_eq!(draft.text(), print(&object(list)));
        }
    }
}

#[test]
fn the_encoding_and_its_mark_are_kept() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        for mark in ["", "\u{feff}"] {
            let file = |list| encode(&format!("{mark}{HEAD}# é🦀\nl: {list}\n"));
            assert_eq!(edited(file("[a, b]"), remove(0)).unwrap().bytes(), file("[b]"));
        }
    }
}

#[test]
fn what_is_shared_is_refused() {
    for (body, expected) in [
        ("m: &m [a]\nl: *m\n", "f:4:1: this comes from an alias"),
        ("<<: {l: [a]}\n", "f:1:1: this comes from an alias or a merge key"),
        ("l: &l [a]\nm: *l\n", "f:3:1: an edit here would change more"),
        ("l:\n- &a a\nm: *a\n", "f:3:1: an edit here would change more"),
    ] {
        for edit in [remove(0), replace(0)] {
            let problem = edited(format!("{HEAD}{body}"), edit).unwrap_err();
            assert!(problem.starts_with(expected), "{body}: {problem}");
        }
    }
}

fn save(draft: &Draft) -> Result<(), String> {
    Bounds::around(draft.source().path()).save(&[draft]).map_err(|it| it.to_string())
}

fn draft_of(path: &Path) -> Draft {
    let Some(Found::Source(source)) = find(path).pop() else { panic!("unreadable") };
    let origin = source.manifests().next().unwrap().unwrap().origin;
    let mut draft = Draft::of(&origin);
    draft.edit(&origin, &[replace(0)]).unwrap();
    draft
}

#[test]
#[cfg(unix)]
fn saving_keeps_links_and_modes() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("file"), folder.path().join("link"));
    fs::write(&file, format!("{HEAD}l: [a]")).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o754)).unwrap();
    symlink("file", &link).unwrap();
    save(&draft_of(&link)).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&file).unwrap(), format!("{HEAD}l: [x]"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o754);

    fs::write(&file, format!("{HEAD}l: [a]")).unwrap();
    fs::hard_link(&file, folder.path().join("twin")).unwrap();
    assert!(save(&draft_of(&file)).unwrap_err().contains("hard links"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn a_file_that_changed_meanwhile_is_not_overwritten() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("{HEAD}l: [a]")).unwrap();
    let draft = draft_of(file.path());
    fs::write(&file, "newer").unwrap();
    assert!(save(&draft).unwrap_err().contains("has changed since it was read"));
    assert_eq!(fs::read_to_string(&file).unwrap(), "newer");
}

/// The list `l` in some style, with a numbered comment wherever one was drawn.
fn styled_list() -> impl Strategy<Value = String> {
    let items = ["a", "'b #'", "\"é,]\"", "{r: [a, 'b']}", "{r: [a, # inner\n      b]}", "r: [a]"];
    let items = prop::collection::vec((prop::sample::select(items.to_vec()), 0..3), 1..5);
    (items, 0..4, 1..4_usize, any::<bool>()).prop_map(|(items, style, indent, ends_in_comma)| {
        let (indent, last) = (" ".repeat(indent), items.len() - 1);
        let lines = items.iter().enumerate().map(|(index, (item, comment))| {
            let note = match comment {
                0 => String::new(),
                1 => format!(" # note {index}"),
                _ => format!("\n{indent}# note {index}"),
            };
            let comma = if index < last || ends_in_comma { "," } else { "" };
            let in_flow = if item.starts_with('r') { "c" } else { item };
            match style {
                0 => format!("\n- {item}{note}"),
                1 => format!("\n{indent}-  {item}{note}"),
                2 => format!("\n{indent}{in_flow}{comma}{note}"),
                _ => format!("{in_flow}{comma} "),
            }
        });
        let lines: String = lines.collect();
        if style < 2 { format!("l:{lines}\n") } else { format!("l: [{lines}\n ]\n") }
    })
}

fn any_edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        (0..4_usize).prop_map(remove),
        Just(append("x")),
        Just(append(json!({"g": [""], "r": ["x", "1"]})))
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn any_style_is_edited_and_keeps_its_comments_and_neighbours(
        list in styled_list(),
        edit in any_edit(),
        newline in "\r?\n",
    ) {
        let (above, below) = (format!("# top\n{HEAD}"), format!("m:  'é'\n---\n{HEAD}l: [a]"));
        let [above, list, below] = [above, list, below].map(|it| it.replace('\n', &newline));
        let before = format!("{above}{list}{below}");
        let mut expected = objects(&before)[0].value["l"].as_array().unwrap().clone();
        match &edit {
            Edit::Remove { index, .. } if *index < expected.len() => _ = expected.remove(*index),
            Edit::Append { value, .. } => expected.push(value.clone()),
            _ => {
                prop_assert!(edited(&before, edit).is_err());
                return Ok(());
            }
        }
        let after = edited(&before, edit).map_err(TestCaseError::fail)?.text();
        prop_assert_eq!(&objects(&after)[0].value["l"], &json!(expected));
        prop_assert!(after.starts_with(&above) && after.ends_with(&below));
        prop_assert!(!after.replace(&newline, "").contains(['\r', '\n']));
        let comments = |text: &str| -> Vec<String> {
            text.lines().filter_map(|line| Some(line.split_once("# ")?.1.into())).collect()
        };
        prop_assert_eq!(comments(&after), comments(&before));
    }

    #[test]
    fn damaged_text_is_edited_rightly_or_not_at_all(
        list in styled_list(),
        edit in any_edit(),
        at in 0..60_usize,
        noise in "([-:#?|>'\"{}\\[\\],é\t\r\n ]|&a |\\*a|!!str ){1,3}",
    ) {
        let (start, end) = list.split_at(list.floor_char_boundary(at));
        let before = format!("{HEAD}{start}{noise}{end}");
        let first = Source::read("f", before.as_bytes()).unwrap().manifests().next();
        let Some(Ok(Manifest { origin, value, .. })) = first else { return Ok(()) };
        prop_assert!(before.contains(origin.excerpt("l[1].r[0]").field));
        let mut draft = Draft::of(&origin);
        match draft.edit(&origin, &[edit]) {
            Ok(object) => prop_assert!(object != value && object == objects(draft.text())[0].value),
            Err(_) => prop_assert_eq!(draft.text(), before),
        }
    }
}
