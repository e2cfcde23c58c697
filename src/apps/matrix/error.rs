//! What can go wrong with a matrix or its file.

use std::io;
use std::path::PathBuf;

use crate::error_class::ErrorClass;
use crate::text;

/// Why a matrix could not be made, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MatrixError {
    /// The file could not be read.
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    /// The file holds no real matrix, or one that is malformed. Text has a `line`, counted from 1.
    #[error("{}{}: {cause}", path.display(), line.map_or(String::new(), |line| format!(", line {line}")))]
    Content { path: PathBuf, line: Option<u64>, cause: String },
    /// The matrix is too large for this machine. Nothing was allocated.
    #[error(
        "a dense {rows} x {columns} matrix needs {} on the host, which has {} free",
        text::bytes(*needed),
        text::bytes(*free)
    )]
    TooLarge { rows: usize, columns: usize, needed: u64, free: u64 },
    /// The matrices and their workspaces are too large for the device. Nothing was allocated.
    #[error(
        "the matrices and their workspaces need {}, and cannot fit in the {} of {memory}; use smaller sizes",
        text::bytes(*needed),
        text::bytes(*bytes)
    )]
    NoRoom { needed: u64, bytes: u64, memory: String },
    /// The values do not fill the shape.
    #[error("{values} values do not make a {rows} x {columns} matrix")]
    Shape { rows: usize, columns: usize, values: usize },
    /// The file could not be written.
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
}

impl ErrorClass for MatrixError {
    fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Write { .. })
    }
}

/// What a format's reader finds wrong, before it is given the file's name and the line.
pub(super) enum ParseError {
    Io(io::Error),
    Content(String),
}

impl ParseError {
    pub fn at(self, path: PathBuf, line: Option<u64>) -> MatrixError {
        match self {
            Self::Io(source) => MatrixError::Read { path, source },
            Self::Content(cause) => MatrixError::Content { path, line, cause },
        }
    }
}

impl From<io::Error> for ParseError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<String> for ParseError {
    fn from(cause: String) -> Self {
        Self::Content(cause)
    }
}

impl From<&str> for ParseError {
    fn from(cause: &str) -> Self {
        Self::Content(cause.to_owned())
    }
}
