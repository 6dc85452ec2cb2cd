use std::fmt;

/// A place in a file. Both numbers count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line, counted from 1. Only a line feed starts a new one.
    pub line: usize,
    /// The column, counted from 1 in characters and not in bytes.
    pub column: usize,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    /// The place that is reached from here by passing over `text`.
    pub(crate) fn after(self, text: &str) -> Self {
        let line = self.line + memchr::memchr_iter(b'\n', text.as_bytes()).count();
        match text.rsplit_once('\n') {
            Some((_, last)) => Self { line, column: last.chars().count() + 1 },
            None => Self { line, column: self.column + text.chars().count() },
        }
    }
}

/// Input that was not understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The name of the file, as messages show it.
    pub file: String,
    /// Where in the file the problem is, or `None` if it has no single place.
    pub position: Option<Position>,
    /// What is wrong, in words for the user.
    pub cause: String,
}

impl Problem {
    /// A problem that is displayed as `FILE:LINE:COLUMN: CAUSE`, or as `FILE: CAUSE`.
    pub fn new(file: impl Into<String>, position: Option<Position>, cause: impl ToString) -> Self {
        Self { file: file.into(), position, cause: cause.to_string() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(Position { line, column }) => write!(f, "{}:{line}:{column}: ", self.file)?,
            None => write!(f, "{}: ", self.file)?,
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Problem {}
