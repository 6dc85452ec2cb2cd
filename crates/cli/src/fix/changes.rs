//! The edits so far, of which nothing is written until all are known.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use kubelet_access_api::{Operation, Subject};
use kubelet_access_manifests::{Draft, Edit, Origin, Problem};
use kubelet_access_repository::key_of_source;
use serde_json::Value;

/// An environment, a role, and who has `nodes/proxy` through it.
pub(super) type Holding = (Option<String>, String, Subject);

#[derive(Clone, Default)]
pub(super) struct Changes {
    /// By [`key_of_source`]. Each has the text that was first read as its source.
    pub files: BTreeMap<PathBuf, File>,
    /// What may end by these edits.
    pub ended: BTreeSet<Holding>,
    /// The holders that have been moved to the direct route.
    pub rerouted: BTreeSet<Subject>,
    /// Whether some file could not be edited. That has been said.
    pub has_failed: bool,
}

#[derive(Clone)]
pub(super) struct File {
    pub draft: Draft,
    /// To be said once the file is shown or written.
    pub notes: Vec<String>,
    /// Whether it gains the role and the binding that holders move to. It must be written before they leave others.
    pub adds_objects: bool,
}

impl File {
    fn of(draft: Draft) -> Self {
        Self { draft, notes: Vec::new(), adds_objects: false }
    }
}

impl Changes {
    /// `draft` is of the file as the earlier changes have left it.
    pub(super) fn keep(
        &mut self,
        draft: Draft,
        notes: impl IntoIterator<Item = String>,
    ) -> &mut File {
        let first = || File::of(draft.clone());
        let file = self.files.entry(key_of_source(draft.source())).or_insert_with(first);
        file.draft = file.draft.followed_by(&draft);
        file.notes.extend(notes);
        file
    }

    pub(super) fn bytes(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.files.iter().map(|(key, file)| (key.clone(), file.draft.bytes())).collect()
    }
}

/// The drafts of one pass, in which several objects may share a file.
#[derive(Clone, Default)]
pub(super) struct Drafts(Vec<File>);

impl Drafts {
    pub(super) fn of(&mut self, origin: &Origin) -> &mut File {
        let position = self.0.iter().position(|it| it.draft.holds(origin)).unwrap_or_else(|| {
            self.0.push(File::of(Draft::of(origin)));
            self.0.len() - 1
        });
        &mut self.0[position]
    }

    pub(super) fn add_to(self, changes: &mut Changes) {
        let edited = self.0.into_iter().filter(|it| it.draft.text() != it.draft.source().text());
        edited.for_each(|it| changes.keep(it.draft, it.notes).adds_objects |= it.adds_objects);
    }
}

/// Applies a JSON patch to an object's text, and returns the object as it is read back. Its tests are of the
/// object as it was read.
pub(super) fn patch(
    draft: &mut Draft,
    origin: &Origin,
    operations: &[Operation],
) -> Result<Value, Problem> {
    draft.edit(origin, &edits_for(origin, operations)?)
}

/// The same patch as edits to the text.
pub(super) fn edits_for(origin: &Origin, operations: &[Operation]) -> Result<Vec<Edit>, Problem> {
    let mut edits = Vec::new();
    for operation in operations {
        let (path, value) = match operation {
            Operation::Test { path, value } if origin.object().pointer(path) == Some(value) => {
                continue;
            }
            Operation::Add { path, value } | Operation::Replace { path, value } => {
                (path, Some(value.clone()))
            }
            Operation::Remove { path } => (path, None),
            _ => {
                return Err(
                    origin.problem("", "this is not written as it is applied: edit it by hand")
                );
            }
        };
        let (parent, last) = path.rsplit_once('/').unwrap_or_default();
        let is_list = origin.object().pointer(parent).is_some_and(Value::is_array);
        let (parent, key) = (parent.to_owned(), last.replace("~1", "/").replace("~0", "~"));
        edits.push(match (last.parse().ok().filter(|_| is_list), value) {
            (None, Some(value)) if is_list => Edit::Append { list: parent, value },
            (Some(index), Some(value)) => Edit::Replace { list: parent, index, value },
            (Some(index), None) => Edit::Remove { list: parent, index },
            (None, Some(value)) => Edit::Set { map: parent, key, value },
            (None, None) => Edit::Unset { map: parent, key },
        });
    }
    Ok(edits)
}
