//! Records and trials: sled for writers, a snapshot for readers.
//!
//! Every record is kept twice, and either copy rebuilds the other. Only the snapshot is read outside a write.

mod check;
mod document;
mod entry;
mod error;
mod folder;
mod header;
mod index;
mod line;
mod objective;
mod origin;
mod record;
mod repair;
mod sled_copy;
mod snapshot;
mod trial;
mod trial_log;
mod writer;

use std::path::{Path, PathBuf};

pub use document::{keep_best, parse_export, write_export};
pub use error::DbError;
pub use index::Partition;
pub use objective::{Consumption, Load, Objective};
pub use origin::Origin;
#[cfg(feature = "extension")]
pub use record::Conditions;
pub use record::{Checked, Evidence, Key, Record, RunnerUp, Shared, Timing, superseded};
pub use snapshot::Snapshot;
pub use trial::{Outcome, Trial};

use crate::kernel::Kernel;
use folder::{LockedFolder, SNAPSHOT};
use writer::Writer;

/// The records of a file that the user named, a JSON export or a snapshot, not yet compared with their kernels.
pub fn read_file(path: &Path) -> Result<Vec<Record>, DbError> {
    if !Snapshot::is_at(path)? {
        return document::read_export(path);
    }
    let records = Snapshot::open(path)?.into_records()?;
    records.iter().try_for_each(|record| record.check(None)).map(|()| records)
}

/// Refuses a record that no sweep of its built-in kernel can have made.
fn checked(records: Vec<Record>) -> Result<Vec<Record>, DbError> {
    check::check_all(&records, &[]).map_err(|(record, problem)| record.unusable(problem))?;
    Ok(records)
}

/// A database folder. Any number of processes may read and write it at once.
#[derive(Clone, Debug)]
pub struct Database {
    folder: PathBuf,
}

/// What became of the records of an import.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Merged {
    pub added: usize,
    pub replaced: usize,
    /// The database had the same record, or one with better evidence.
    pub kept: usize,
}

impl Database {
    /// The database in `folder`, else in `ASCEND_TUNE_DB`, else in the user's data folder. Touches nothing.
    pub fn at(folder: Option<&Path>) -> Self {
        let named = || std::env::var_os("ASCEND_TUNE_DB").filter(|name| !name.is_empty()).map(PathBuf::from);
        let usual = || dirs::data_dir().unwrap_or_default().join("ascend-tune").join("db");
        Self { folder: folder.map(Path::to_owned).or_else(named).unwrap_or_else(usual) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A missing export is a slip, where a missing folder is only a database that is still empty.
    fn is_file(&self) -> bool {
        let is_export = self.folder.extension().is_some_and(|end| end == "json" || end == "snapshot");
        (is_export || self.folder.exists()) && !self.folder.is_dir()
    }

    /// The records as of now. Takes no lock and writes nothing. An exported file serves as a folder does.
    /// Whoever serves one of them calls [`Record::check`] first.
    pub(crate) fn snapshot(&self) -> Result<Snapshot, DbError> {
        if self.is_file() {
            return match Snapshot::is_at(&self.folder)? {
                true => Snapshot::open(&self.folder),
                false => document::read_export(&self.folder).and_then(checked).map(Snapshot::of),
            };
        }
        // Asked first, since a writer makes the snapshot before it makes the rest.
        let was_written = folder::was_written(&self.folder);
        let path = self.folder.join(SNAPSHOT);
        match Snapshot::open(&path) {
            Err(error) if error.is_missing() && was_written => Err(DbError::damaged(&path, "it is missing")),
            Err(error) if error.is_missing() => Ok(Snapshot::of(Vec::new())),
            other => other,
        }
    }

    /// Every record, in the order of their keys.
    pub fn records(&self) -> Result<Vec<Record>, DbError> {
        self.checked_if_foreign(self.snapshot()?.into_records()?)
    }

    /// A folder's records were checked when they were stored. Any that were not must stay within reach, to be removed.
    pub(crate) fn checked_if_foreign(&self, records: Vec<Record>) -> Result<Vec<Record>, DbError> {
        if self.is_file() { checked(records) } else { Ok(records) }
    }

    /// For commands that may write: if `read` meets damage, the database is repaired and it is called again.
    pub(crate) fn after_repair<T>(&self, read: impl Fn() -> Result<T, DbError>) -> Result<T, DbError> {
        match read() {
            Err(DbError::Damaged { .. }) if self.repair().is_ok() => read(),
            other => other,
        }
    }

    pub(crate) fn records_after_repair(&self) -> Result<Vec<Record>, DbError> {
        self.after_repair(|| self.records())
    }

    /// The record with exactly this key.
    pub fn record(&self, key: &Key) -> Result<Option<Record>, DbError> {
        let found = self.snapshot()?.find(key)?.cloned();
        Ok(checked(found.into_iter().collect())?.pop())
    }

    /// Stores a sweep's results: each replaces the record of its key, unless that is measured and it is not.
    /// When this returns, they are on disk. If one holds a value that its kernel does not take, none is stored.
    pub fn store(&self, records: &[Record]) -> Result<(), DbError> {
        self.put(records, &[], |new, old| new.evidence >= old.evidence).map(drop)
    }

    /// Adds records from elsewhere, all or none. Of two with one key, the better evidence stays.
    /// `kernels` are the user's own, to check their records against.
    pub(crate) fn merge(&self, records: &[Record], kernels: &[Kernel]) -> Result<Merged, DbError> {
        self.put(records, kernels, Record::outranks)
    }

    fn put(
        &self,
        records: &[Record],
        kernels: &[Kernel],
        wins: impl Fn(&Record, &Record) -> bool,
    ) -> Result<Merged, DbError> {
        check::check_all(records, kernels)
            .map_err(|(record, problem)| DbError::BadRecord { record: record.key.to_string(), problem })?;
        Writer::run(&LockedFolder::lock(&self.folder)?, |writer| {
            let mut merged = Merged::default();
            for record in records {
                match writer.get(&record.key)? {
                    Some(old) if old == *record || !wins(record, &old) => {
                        merged.kept += 1;
                        continue;
                    }
                    Some(_) => merged.replaced += 1,
                    None => merged.added += 1,
                }
                writer.insert(record)?;
            }
            Ok(merged)
        })
    }

    /// Removes the records that `choose` picks from all there are, with their trials, and returns their keys.
    pub(crate) fn remove(&self, choose: impl Fn(&[Record]) -> Vec<Key>) -> Result<Vec<Key>, DbError> {
        let keys = Writer::run(&LockedFolder::lock(&self.folder)?, |writer| {
            let keys = choose(&self.records()?);
            keys.iter().try_for_each(|key| writer.remove(key)).map(|()| keys)
        })?;
        keys.iter().try_for_each(|key| self.clear_trials(key))?;
        Ok(keys)
    }

    /// Checks both copies in full, and rebuilds a damaged one.
    pub(crate) fn repair(&self) -> Result<(), DbError> {
        repair::repair(&LockedFolder::lock(&self.folder)?, None)
    }

    /// The folders that hold the remains from repairs after which records may have been lost.
    pub(crate) fn losses(&self) -> Vec<PathBuf> {
        repair::losses(&self.folder)
    }
}
