use std::io;
use std::path::{Path, PathBuf};

use crate::error_class::ErrorClass;

/// Why records could not be read or stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DbError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error(
        "cannot write {}: {cause}. The stored records are unchanged; {}",
        path.display(),
        if cause.kind() == io::ErrorKind::StorageFull { "free some space" } else { "choose another folder with --db" }
    )]
    Write { path: PathBuf, cause: io::Error },
    #[error(
        "{} is damaged: {problem}. `ascend-tune records repair` rebuilds a database from its second copy",
        path.display()
    )]
    Damaged { path: PathBuf, problem: String },
    #[error(
        "{} has format version {found}, and this ascend-tune reads up to {known}; upgrade ascend-tune",
        path.display()
    )]
    Newer { path: PathBuf, found: u64, known: u64 },
    #[error("{} is a file, which can only be read; to write, give --db a folder", path.display())]
    NotAFolder { path: PathBuf },
    /// A file that the user named is no valid export.
    #[error("{}: {problem}", path.display())]
    BadExport { path: PathBuf, problem: String },
    #[error("the record for {record} cannot be stored: {problem}")]
    BadRecord { record: String, problem: String },
    /// A record that was about to be served holds what no sweep can have found.
    #[error(
        "the record for {record} cannot be used: {problem}. Delete it from its file, or from a database with \
         `ascend-tune records remove`"
    )]
    Unusable { record: String, problem: String },
}

impl DbError {
    pub(super) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }

    pub(super) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }

    pub(super) fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }

    pub(super) fn is_missing(&self) -> bool {
        matches!(self, Self::Read { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }

    pub(super) fn refuse_newer(path: &Path, found: u64, known: u64) -> Result<(), Self> {
        if found > known { Err(Self::Newer { path: path.to_owned(), found, known }) } else { Ok(()) }
    }
}

impl ErrorClass for DbError {
    fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Read { .. } | Self::Write { .. } | Self::Damaged { .. })
    }
}
