//! The one way to a repository's files. It keeps within the bounds, and shows the files as they would be after
//! some edits, so that those can be tried before anything is written.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use kubelet_access_manifests::{Bounds, Problem, Source};

const STDIN: &str = "<stdin>";

/// By [`key_of_source`].
pub(crate) type Contents = BTreeMap<PathBuf, Vec<u8>>;

/// The files within some bounds, with any edits that are being tried.
#[derive(Clone)]
pub struct Texts {
    bounds: Arc<Bounds>,
    /// Standard input and pipes can be read only once. `None` where nothing is read twice.
    streams: Option<Arc<Mutex<Contents>>>,
    edited: Arc<Contents>,
}

/// A file past any links, or the name of a stream.
pub fn key_of_source(source: &Source) -> PathBuf {
    source.path().unwrap_or(source.name().as_ref()).into()
}

impl Texts {
    pub(crate) fn within(bounds: Bounds) -> Self {
        Self { bounds: bounds.into(), streams: None, edited: Arc::default() }
    }

    /// One that can read standard input and pipes more than once.
    pub fn for_editing(self) -> Self {
        Self { streams: Some(Arc::default()), ..self }
    }

    /// What may be read and written.
    pub fn bounds(&self) -> &Bounds {
        &self.bounds
    }

    /// The same files, with these edits in place of any others.
    pub fn with(&self, edited: Contents) -> Self {
        Self { edited: edited.into(), ..self.clone() }
    }

    /// Takes `-` for standard input.
    pub fn open(&self, path: &Path) -> Result<Source, Problem> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { STDIN.into() } else { path.display().to_string() };
        if let Some(bytes) = self.streamed(name.as_ref()) {
            return Source::read(&name, &bytes[..]);
        }
        let source = if is_stdin {
            Source::read(STDIN, io::stdin().lock())
        } else {
            self.bounds.open(path)
        }?;
        if let (None, Some(Ok(mut streams))) =
            (source.path(), self.streams.as_ref().map(|it| it.lock()))
        {
            streams.insert(name.into(), source.bytes());
        }
        match source.path().and_then(|path| self.edited.get(path)) {
            Some(bytes) => source.with_bytes(bytes),
            None => Ok(source),
        }
    }

    fn streamed(&self, name: &Path) -> Option<Vec<u8>> {
        let streams = self.streams.as_ref()?.lock().ok()?;
        let read = streams.get(name)?;
        Some(self.edited.get(name).unwrap_or(read).clone())
    }

    /// Standard input with its edits, if it has been read.
    pub fn stdin(&self) -> Option<Vec<u8>> {
        self.streamed(STDIN.as_ref())
    }

    /// `path` is past any links.
    pub(super) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.edited.get(path).cloned().map_or_else(|| self.bounds.read(path), Ok)
    }

    /// Opens a file in any language. `None` if it is not text.
    pub(crate) fn open_text(&self, path: &Path) -> Result<Option<Source>, Problem> {
        let name = path.display().to_string();
        let refuse = |error| Problem::new(&name, None, error);
        if !self.bounds.holds_text(path).map_err(refuse)? {
            return Ok(None);
        }
        // Only words in ASCII are looked for, which most other encodings spell alike.
        let source = self.open(path).or_else(|_| {
            let bytes = self.bounds.read(path).map_err(refuse)?;
            Source::read(&name, String::from_utf8_lossy(&bytes).as_bytes())
        });
        source.map(Some)
    }

    /// The edits to any of these files.
    pub(crate) fn edits_to<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) -> Contents {
        files.filter_map(|file| Some((file.clone(), self.edited.get(file)?.clone()))).collect()
    }
}
