//! From paths to text.

use std::{
    cell::OnceCell,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Position, Problem};

pub(crate) const MAX_MIB: u64 = 64;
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

impl Source {
    /// Reads a file that a user has named, and that must therefore hold manifests.
    pub fn open(path: &Path) -> Result<Self, Problem> {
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

    /// A file may have been read twice.
    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || self.path.is_some() && (&self.path, &self.text) == (&other.path, &other.text)
    }

    /// The same file as it would be with other contents.
    pub fn with_bytes(self, bytes: &[u8]) -> Result<Self, Problem> {
        Ok(Self { path: self.path, was_named: self.was_named, ..Self::read(&self.name, bytes)? })
    }

    /// Takes it for a file that was merely come upon, and so need not hold manifests.
    pub fn unasked(self) -> Self {
        Self { was_named: false, ..self }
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
