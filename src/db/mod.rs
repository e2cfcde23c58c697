//! Records and trials: sled for writers, a snapshot for readers.
//!
//! Every record is kept twice, and either copy rebuilds the other. Only the snapshot is read outside a write.

mod document;
mod error;
mod line;
mod objective;
mod origin;
mod record;
mod sled_copy;
mod snapshot;
mod trial;
mod trial_log;
mod writer;

use std::path::{Path, PathBuf};

pub use document::{keep_best, parse_export, write_export};
pub use error::DbError;
pub use objective::{Consumption, Load, Objective};
pub use origin::Origin;
pub use record::{Checked, Evidence, Key, Record, RunnerUp, Shared, Timing, superseded};
pub use snapshot::{Shelf, Snapshot};
pub use trial::{Outcome, Trial};
use writer::Writer;

const SNAPSHOT: &str = "records.snapshot";
const SLED: &str = "sled";

/// The records of a file that the user named: a JSON export or a snapshot.
pub fn read_file(path: &Path) -> Result<Vec<Record>, DbError> {
    Snapshot::of_file(path)?.into_records()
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

    /// The records as of now. Takes no lock and writes nothing. An exported file serves as a folder does.
    pub(crate) fn snapshot(&self) -> Result<Snapshot, DbError> {
        // A missing export is a slip, where a missing folder is only a database that is still empty.
        let is_export = self.folder.extension().is_some_and(|end| end == "json" || end == "snapshot");
        if (is_export || self.folder.exists()) && !self.folder.is_dir() {
            return Snapshot::of_file(&self.folder);
        }
        // Asked first, since a writer makes the snapshot before it makes sled's folder.
        let was_written = self.folder.join(SLED).exists();
        let path = self.folder.join(SNAPSHOT);
        match Snapshot::open(&path) {
            Err(error) if error.is_missing() && was_written => Err(DbError::damaged(&path, "it is missing")),
            Err(error) if error.is_missing() => Ok(Snapshot::of(Vec::new())),
            other => other,
        }
    }

    /// Every record, in the order of their keys.
    pub fn records(&self) -> Result<Vec<Record>, DbError> {
        self.snapshot()?.into_records()
    }

    /// The same, for commands that may write: a damaged snapshot is first rebuilt, where that can be done.
    pub(crate) fn records_after_repair(&self) -> Result<Vec<Record>, DbError> {
        match self.records() {
            Err(DbError::Damaged { .. }) if self.repair().is_ok() => self.records(),
            other => other,
        }
    }

    /// The record with exactly this key.
    pub fn record(&self, key: &Key) -> Result<Option<Record>, DbError> {
        Ok(self.snapshot()?.find(key)?.cloned())
    }

    /// Stores a sweep's results: each replaces the record of its key, unless that is measured and it is not.
    /// When this returns, they are on disk.
    pub fn store(&self, records: &[Record]) -> Result<(), DbError> {
        self.put(records, |new, old| new.evidence >= old.evidence).map(drop)
    }

    /// Adds records from elsewhere, all or none. Of two with one key, the better evidence stays.
    pub(crate) fn merge(&self, records: &[Record]) -> Result<Merged, DbError> {
        self.put(records, Record::outranks)
    }

    fn put(&self, records: &[Record], wins: impl Fn(&Record, &Record) -> bool) -> Result<Merged, DbError> {
        for record in records {
            record
                .validate()
                .map_err(|problem| DbError::BadRecord { record: record.key.to_string(), problem })?;
        }
        let (mut writer, mut merged) = (Writer::open(&self.folder)?, Merged::default());
        for record in records {
            match writer.get(&record.key) {
                Some(old) if old == *record || !wins(record, &old) => {
                    merged.kept += 1;
                    continue;
                }
                Some(_) => merged.replaced += 1,
                None => merged.added += 1,
            }
            writer.insert(record);
        }
        writer.commit().map(|()| merged)
    }

    /// Removes the records that `choose` picks from all there are, with their trials, and returns their keys.
    pub(crate) fn remove(&self, choose: impl FnOnce(&[Record]) -> Vec<Key>) -> Result<Vec<Key>, DbError> {
        let mut writer = Writer::open(&self.folder)?;
        let keys = choose(&writer.records());
        keys.iter().for_each(|key| writer.remove(key));
        writer.commit()?;
        keys.iter().try_for_each(|key| self.clear_trials(key))?;
        Ok(keys)
    }

    /// Checks both copies in full, and rebuilds a damaged one. Every write does this too.
    pub(crate) fn repair(&self) -> Result<(), DbError> {
        Writer::open(&self.folder)?.commit()
    }
}
