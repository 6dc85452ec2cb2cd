//! Replaces files one after the other, each so that a crash leaves either its old content or its new.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    fs::{self, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Bounds, Draft, Problem};

/// A process that is killed leaves such files behind. They are never read.
pub(crate) const TEMPORARY_PREFIX: &str = ".kubelet-access-";

/// Why drafts were not saved, and what is left of the attempt.
#[derive(Debug)]
pub struct NotSaved {
    /// The write that failed.
    pub problem: Problem,
    /// The files that had been written before, and could not be put back.
    pub changed: BTreeSet<String>,
}

struct Replacement<'a> {
    name: &'a str,
    /// Past any links, so that those which lead to it stay links.
    path: PathBuf,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Bounds {
    /// Writes the drafts in their order, unless a file has changed since it was read. Several may be of one
    /// file. If one fails, the earlier ones are undone, the last first.
    pub fn save(&self, drafts: &[&Draft]) -> Result<(), NotSaved> {
        let failure = |name: &str, error: io::Error| NotSaved {
            problem: Problem::new(name, None, format!("was not written: {error}")),
            changed: BTreeSet::new(),
        };
        let (mut prepared, mut latest) = (Vec::new(), BTreeMap::new());
        for draft in drafts {
            let (name, original, after) =
                (draft.source().name(), draft.source().bytes(), draft.bytes());
            let path = draft.source().path().ok_or_else(|| io::Error::other("it is not a file"));
            let path = path.and_then(|it| self.resolve(it)).map_err(|it| failure(name, it))?;
            let before = latest.insert(path.clone(), after.clone()).unwrap_or(original.clone());
            if before != after {
                let file = prepare(&path, &original, &after).map_err(|it| failure(name, it))?;
                prepared.push((file, Replacement { name, path, before, after }));
            }
        }
        let mut done = Vec::new();
        for (file, replacement) in prepared {
            if let Err(error) = file.persist(&replacement.path) {
                return Err(NotSaved {
                    changed: undo(done),
                    ..failure(replacement.name, error.into())
                });
            }
            done.push(replacement);
        }
        Ok(())
    }
}

/// Returns the files that stay changed. It stops at the first failure, since only the order is safe.
fn undo(mut done: Vec<Replacement<'_>>) -> BTreeSet<String> {
    let put_back = |Replacement { path, before, after, .. }: &mut Replacement<'_>| {
        prepare(path, after, before).is_ok_and(|file| file.persist(&path).is_ok())
    };
    while done.pop_if(put_back).is_some() {}
    done.into_iter().map(|it| it.name.into()).collect()
}

/// The file to rename to `path`.
fn prepare(path: &Path, old: &[u8], new: &[u8]) -> io::Result<NamedTempFile> {
    let metadata = fs::metadata(path)?;
    // A rename would get past both.
    if metadata.permissions().readonly() || OpenOptions::new().write(true).open(path).is_err() {
        return Err(io::Error::other("it is read-only"));
    }
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(folder)?;
    file.write_all(new)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        if metadata.nlink() > 1 {
            return Err(io::Error::other("it has other hard links, which would keep the old text"));
        }
        let own = file.as_file().metadata()?;
        if (own.uid(), own.gid()) != (metadata.uid(), metadata.gid()) {
            fchown(&file, Some(metadata.uid()), Some(metadata.gid()))?;
        }
        copy_attributes(path, file.path()).map_err(|error| {
            io::Error::other(format!("its ACL or extended attributes cannot be kept: {error}"))
        })?;
    }
    file.as_file().set_permissions(metadata.permissions())?;
    file.as_file().sync_all()?;
    if fs::read(path)? != old {
        return Err(io::Error::other("it has changed since it was read"));
    }
    Ok(file)
}

/// An ACL is such an attribute. The new file may also have inherited one from its folder, which must go.
#[cfg(unix)]
fn copy_attributes(from: &Path, to: &Path) -> io::Result<()> {
    let names = match xattr::list(from) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => return Ok(()),
        names => BTreeSet::from_iter(names?.chain(xattr::list(to)?)),
    };
    for name in names {
        match xattr::get(from, &name)? {
            value if value == xattr::get(to, &name)? => {}
            Some(value) => xattr::set(to, &name, &value)?,
            None => xattr::remove(to, &name)?,
        }
    }
    Ok(())
}

impl fmt::Display for NotSaved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changed = Vec::from_iter(self.changed.iter().map(String::as_str)).join(", ");
        match changed.is_empty() {
            true => write!(f, "{}. No file was changed", self.problem),
            false => write!(
                f,
                "{}. These files had been changed, and could not be put back: {changed}. Run the command again to \
                 finish",
                self.problem
            ),
        }
    }
}

impl std::error::Error for NotSaved {}
