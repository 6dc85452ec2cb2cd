//! The files that a repository may refer to.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kubelet_access_manifests::{Content, Problem, Source, repository_root};
use serde_json::Value;

use super::texts::Texts;

/// The folder that was scanned, and the repository around it.
#[derive(Clone)]
pub(crate) struct Tree {
    pub texts: Texts,
    /// As the user wrote it.
    given: PathBuf,
    scanned: PathBuf,
    git: Option<PathBuf>,
}

impl Tree {
    pub(crate) fn around(folder: &Path, texts: &Texts) -> Self {
        let scanned = folder.join(".").canonicalize().unwrap_or_else(|_| folder.into());
        Self { texts: texts.clone(), given: folder.into(), git: repository_root(&scanned), scanned }
    }

    /// For standard input, which can refer to no file.
    pub(crate) fn empty(texts: &Texts) -> Self {
        let nowhere = PathBuf::from("/dev/null");
        Self { texts: texts.clone(), given: nowhere.clone(), scanned: nowhere, git: None }
    }

    pub(crate) fn scanned(&self) -> &Path {
        &self.scanned
    }

    pub(crate) fn is_in_git(&self) -> bool {
        self.git.is_some()
    }

    /// What the paths in Flux's and Argo CD's objects start from.
    pub(crate) fn root(&self) -> &Path {
        self.git.as_ref().unwrap_or(&self.scanned)
    }

    /// The regular file or the folder that `name` leads to from `folder`, past any links, if it may be read.
    pub(crate) fn resolve(&self, folder: &Path, name: impl AsRef<Path>) -> Option<PathBuf> {
        self.texts.bounds().resolve(&folder.join(name)).ok()
    }

    /// A resolved path as the user would write it.
    pub(crate) fn show(&self, path: &Path) -> PathBuf {
        let shared = self
            .scanned
            .ancestors()
            .enumerate()
            .find_map(|(ups, it)| Some((ups, path.strip_prefix(it).ok()?)));
        let Some((ups, rest)) = shared else { return path.into() };
        let mut shown = self.given.clone();
        for _ in 0..ups {
            if shown.file_name().is_none() || !shown.pop() {
                shown.push("..");
            }
        }
        shown.extend(rest);
        if shown.as_os_str().is_empty() { ".".into() } else { shown }
    }

    /// For a resolved path.
    pub(crate) fn open(&self, path: &Path) -> Result<Source, Problem> {
        self.texts.open(&self.show(path))
    }

    pub(crate) fn label(&self, path: &Path) -> String {
        let shown = self.show(path).display().to_string();
        shown.strip_prefix("./").filter(|it| !it.is_empty()).unwrap_or(&shown).into()
    }
}

/// The documents of a file, whether they are Kubernetes objects or not.
pub(crate) fn documents(source: Source) -> Result<Vec<Value>, String> {
    let value = |content| match content {
        Ok(Content::Object(manifest)) => Ok(manifest.value),
        Ok(Content::Other { value, .. }) => Ok(value),
        Err(problem) => Err(format!("{problem}")),
    };
    source.contents().map(value).collect()
}

/// The first document of a file, which may be empty.
pub(crate) fn document(source: Result<Source, Problem>) -> Result<Value, String> {
    let source = source.map_err(|problem| problem.to_string())?;
    let is_blank =
        source.text().lines().all(|it| matches!(it.trim().as_bytes(), [] | [b'#', ..] | b"---"));
    if is_blank {
        Ok(Value::Null)
    } else {
        Ok(documents(source)?.into_iter().next().unwrap_or_default())
    }
}

pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), String> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// The items of a list, of which anything else has none.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], |items| items)
}

/// A text that is there and not empty.
pub(crate) fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// An object as messages name it.
pub(crate) fn label_of(object: &Value) -> String {
    let field = |value| text(value).unwrap_or_default();
    let namespace = text(&object["metadata"]["namespace"]).map(|it| format!("{it}/"));
    let namespace = namespace.unwrap_or_default();
    format!("{} {namespace}{}", field(&object["kind"]), field(&object["metadata"]["name"]))
}
