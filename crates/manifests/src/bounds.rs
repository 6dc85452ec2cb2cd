//! The files that a command may read and write. A repository may be a stranger's, and its links and
//! references may lead anywhere.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::{Problem, Source, source::MAX_MIB};

/// The repositories around the paths that a command was given. Every file is opened through this.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// Past any links.
    roots: Vec<PathBuf>,
    /// As they were given, since a pipe has no other name.
    given: Vec<PathBuf>,
}

/// The top of the Git repository that a path lies in, past any symbolic links.
pub fn repository_root(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    path.ancestors().find(|folder| folder.join(".git").exists()).map(Into::into)
}

/// Its Git repository, or else the working directory if the path lies in that, or else the path.
fn root_of(path: &Path) -> Option<PathBuf> {
    let resolved = path.canonicalize().ok()?;
    let working = env::current_dir().and_then(|folder| folder.canonicalize()).ok();
    let working = working.filter(|folder| resolved.starts_with(folder));
    Some(repository_root(path).or(working).unwrap_or(resolved))
}

impl Bounds {
    /// The bounds for these paths together.
    pub fn around(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let given = Vec::from_iter(paths.into_iter().map(Into::into));
        let mut roots = Vec::from_iter(given.iter().filter_map(|path| root_of(path)));
        roots.sort();
        roots.dedup();
        Self { roots, given }
    }

    /// Just this folder, whatever lies around it.
    pub fn of_folder(folder: &Path) -> Self {
        Self { roots: Vec::from_iter(folder.canonicalize()), given: Vec::new() }
    }

    /// Whether a path with no links in it lies within. Git's own folder does not: it may hold credentials.
    pub(crate) fn contains(&self, resolved: &Path) -> bool {
        let mut below_roots = self.roots.iter().filter_map(|root| resolved.strip_prefix(root).ok());
        below_roots.any(|rest| rest.iter().all(|name| name != ".git"))
    }

    /// The regular file or the folder that a path leads to, past any links, if that lies within.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        match path.canonicalize()? {
            resolved if !self.contains(&resolved) => {
                Err(io::Error::other("it leads out of the repository"))
            }
            resolved if resolved.is_file() || resolved.is_dir() => Ok(resolved),
            _ => Err(io::Error::other("it is neither a file nor a folder")),
        }
    }

    /// Reads a file as text. It must hold manifests, unless it is then made [`Source::unasked`].
    pub fn open(&self, path: &Path) -> Result<Source, Problem> {
        if !self.given.iter().any(|given| given == path) {
            let refuse = |error| Problem::new(path.display().to_string(), None, error);
            self.resolve(path).map_err(refuse)?;
        }
        Source::open(path)
    }

    /// Reads a file of any kind, up to the size limit of a [`Source`].
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = File::open(self.resolve(path)?)?;
        if file.metadata()?.len() > MAX_MIB << 20 {
            let cause = format!("it is larger than the limit of {MAX_MIB} MiB");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        let mut bytes = Vec::new();
        (&file).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Whether a file starts as text does: with a byte order mark, or with no zero byte.
    pub fn holds_text(&self, path: &Path) -> io::Result<bool> {
        let mut head = Vec::new();
        File::open(self.resolve(path)?)?.take(8 << 10).read_to_end(&mut head)?;
        Ok(encoding_rs::Encoding::for_bom(&head).is_some() || !head.contains(&0))
    }
}
