//! Fails when a crate's top-level modules import each other in a circle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use kubelet_access_e2e::repository;

type Imports = BTreeMap<String, BTreeSet<String>>;

/// The first segment of each path that follows `crate::`, within braces too.
fn imported(source: &str) -> BTreeSet<String> {
    let code: String = source.lines().filter_map(|line| line.split("//").next()).collect();
    let word = |text: &str| {
        text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        names.insert(word(path));
        let mut depth = 0;
        for (offset, mark) in path.char_indices() {
            depth += i32::from(mark == '{') - i32::from(mark == '}');
            match (depth, mark) {
                (0, _) => break,
                (1, '{' | ',') => _ = names.insert(word(&path[offset + 1..])),
                _ => {}
            }
        }
    }
    names
}

fn imported_below(path: &Path) -> BTreeSet<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|it| imported_below(&it.path())).collect(),
        Err(_) if path.extension() == Some("rs".as_ref()) => {
            imported(&fs::read_to_string(path).unwrap())
        }
        Err(_) => BTreeSet::new(),
    }
}

/// The modules that are in a circle, or import from one.
fn entangled(mut imports: Imports) -> Vec<String> {
    let is_free = |imports: &Imports, module: &String| {
        imports[module].iter().all(|other| other == module || !imports.contains_key(other))
    };
    while let Some(free) = imports.keys().find(|it| is_free(&imports, it)).cloned() {
        imports.remove(&free);
    }
    imports.into_keys().collect()
}

#[test]
fn imports_run_one_way() {
    for package in fs::read_dir(repository("crates")).unwrap().flatten() {
        let modules = fs::read_dir(package.path().join("src")).unwrap().flatten();
        let imports = modules.map(|module| module.path()).map(|path| {
            (path.file_stem().unwrap().to_string_lossy().into(), imported_below(&path))
        });
        assert_eq!(entangled(imports.collect()), [""; 0], "in {}", package.path().display());
    }
}

#[test]
fn a_circle_is_found() {
    let imports = |c: &str| {
        let sources = [("a", "use crate::{x::{c, d},\n b::B};"), ("b", "crate::c::f()"), ("c", c)];
        sources.map(|(module, source)| (module.into(), imported(source))).into()
    };
    assert_eq!(entangled(imports("use crate::a;")), ["a", "b", "c"]);
    assert_eq!(entangled(imports("use crate::{x::a}; // crate::a")), [""; 0]);
}
