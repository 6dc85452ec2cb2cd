//! From paths to text.

use std::{
    cell::OnceCell,
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use walkdir::WalkDir;

use crate::{Position, Problem};

const MAX_MIB: u64 = 64;
const MILESTONE_BYTES: usize = 4096;

/// The text of one file.
#[derive(Debug)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// A file that was met in a folder may well be no manifest. One that was named must be.
    pub(crate) was_named: bool,
    pub(crate) path: Option<PathBuf>,
    encoding: &'static Encoding,
    has_bom: bool,
    /// Positions at even distances, so that finding one costs no walk from the start.
    milestones: OnceCell<Vec<Position>>,
}

/// One of the files that a path leads to.
#[derive(Debug)]
pub enum Found {
    /// A file that was read as text. It has not been parsed yet.
    Source(Source),
    /// A file in a folder whose name does not end in `.yaml`, `.yml` or `.json`.
    Skipped,
    /// A file or folder that could not be read.
    Problem(Problem),
}

/// Reads a file, standard input for `-`, or the files below a folder in the order of their names.
/// Hidden files and folders below it are left out, and no folder is entered twice.
pub fn find(path: &Path) -> Box<dyn Iterator<Item = Found>> {
    let found = |source: Result<_, _>| source.map_or_else(Found::Problem, Found::Source);
    if path == Path::new("-") {
        return Box::new(std::iter::once(found(Source::read("<stdin>", io::stdin().lock()))));
    }
    let root = path.to_owned();
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    // Links can lead to one folder in more ways than there is time to follow.
    let mut folders = HashSet::new();
    let visible = entries.filter_entry(move |entry| {
        let is_hidden = entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
        let folder = || entry.file_type().is_dir().then(|| entry.path().canonicalize().ok())?;
        !is_hidden && folder().is_none_or(|folder| folders.insert(folder))
    });
    Box::new(visible.filter_map(move |entry| match entry {
        Ok(entry) if entry.file_type().is_dir() => None,
        Ok(entry) if entry.depth() == 0 => Some(found(Source::open(entry.path()))),
        Ok(entry) if entry.file_type().is_file() && has_manifest_name(entry.path()) => {
            Some(found(Source::open(entry.path()).map(|it| Source { was_named: false, ..it })))
        }
        Ok(_) => Some(Found::Skipped),
        // A link back to a folder above it leads to nothing new.
        Err(error) => error.io_error().map(|cause| {
            let file = error.path().unwrap_or(&root).display().to_string();
            Found::Problem(Problem::new(file, None, cause))
        }),
    }))
}

fn has_manifest_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

impl Source {
    fn open(path: &Path) -> Result<Self, Problem> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| Problem::new(&name, None, error))?;
        match file.metadata() {
            Ok(metadata) if metadata.len() > MAX_MIB << 20 => Err(too_large(&name)),
            Ok(metadata) if metadata.is_file() => {
                Ok(Self { path: path.canonicalize().ok(), ..Self::read(&name, file)? })
            }
            _ => Self::read(&name, file),
        }
    }

    /// Reads UTF-8, or the UTF-16 that PowerShell writes.
    pub fn read(name: &str, reader: impl Read) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        let read = reader.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes);
        if read.map_err(|error| Problem::new(name, None, error))? as u64 > MAX_MIB << 20 {
            return Err(too_large(name));
        }
        let (encoding, bom_length) = Encoding::for_bom(&bytes).unwrap_or(match bytes[..] {
            [0, 1..=127, ..] => (UTF_16BE, 0),
            [1..=127, 0, ..] => (UTF_16LE, 0),
            _ => (UTF_8, 0),
        });
        bytes.drain(..bom_length);
        let text = if encoding == UTF_8 {
            String::from_utf8(bytes).map_err(|error| {
                let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
                let position = Position::START.after(&String::from_utf8_lossy(valid));
                Problem::new(name, Some(position), "this is not UTF-8: save the file as UTF-8")
            })?
        } else {
            let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes);
            text.ok_or_else(|| Problem::new(name, None, "this is not valid UTF-16"))?.into_owned()
        };
        Ok(Self {
            name: name.into(),
            text,
            was_named: true,
            path: None,
            encoding,
            has_bom: bom_length > 0,
            milestones: OnceCell::new(),
        })
    }

    /// The name that messages show: the path as it was given or found, or `<stdin>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file itself, past any symbolic links. A pipe has none.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The text, with the byte order mark if the file has one.
    pub fn text(&self) -> String {
        [self.mark(), &self.text].concat()
    }

    /// The bytes that were read.
    pub fn bytes(&self) -> Vec<u8> {
        self.encode(self.text())
    }

    pub(crate) fn mark(&self) -> &'static str {
        if self.has_bom { "\u{feff}" } else { "" }
    }

    pub(crate) fn encode(&self, text: String) -> Vec<u8> {
        if self.encoding == UTF_8 {
            return text.into_bytes();
        }
        let bytes = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        text.encode_utf16().flat_map(bytes).collect()
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let text = &self.text;
        let start = |milestone: usize| text.floor_char_boundary(milestone * MILESTONE_BYTES);
        let milestones = self.milestones.get_or_init(|| {
            let mut all = vec![Position::START];
            for index in 0..text.len() / MILESTONE_BYTES {
                all.push(all[index].after(&text[start(index)..start(index + 1)]));
            }
            all
        });
        let offset = text.floor_char_boundary(offset);
        let nearest = offset / MILESTONE_BYTES;
        milestones[nearest].after(&text[start(nearest)..offset])
    }
}

fn too_large(name: &str) -> Problem {
    Problem::new(name, None, format!("is larger than the limit of {MAX_MIB} MiB: split it"))
}
