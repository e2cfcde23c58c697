//! A snapshot's first line: where its parts lie, and how much of the file is committed.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::entry::Tally;
use super::{DbError, line};

/// Version 2 adds the log. An exported snapshot has none, and stays version 1.
const VERSION: u64 = 2;
const FORMAT: &str = "ascend-tune snapshot";
/// A header of version 2 is padded to this, one sector of a disk, so that it can be replaced in one step.
const MAX_BYTES: usize = 512;
/// A reader that meets a header while it is being replaced reads it again, after each of these waits.
const RETRY_MS: [u64; 3] = [0, 1, 20];

/// Every version starts with a line that holds these two.
#[derive(Deserialize)]
struct Format {
    format: String,
    version: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    format: String,
    version: u64,
    /// Counts the writes to a database.
    pub generation: u64,
    /// The index is the partitions as JSON; each record's sizes and length as little-endian words; a line end.
    #[serde(rename = "shelves_bytes")]
    pub partitions_bytes: usize,
    pub index_bytes: usize,
    pub index_checksum: u32,
    pub records_bytes: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<Log>,
    /// The length of this line.
    #[serde(skip)]
    pub index_start: u64,
}

/// The lines that were appended after the index was made.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Log {
    pub lines: u64,
    pub bytes: u64,
    /// Of all the records, in the log or before it.
    pub tally: Tally,
}

impl Header {
    /// The header of an export or, with a log, of a database. The sizes of its parts are still to be set.
    pub fn new(generation: u64, log: Option<Log>) -> Self {
        let version = if log.is_some() { VERSION } else { 1 };
        Self { format: FORMAT.to_owned(), version, generation, log, ..Self::default() }
    }

    /// The first line, if it says that the file is a snapshot.
    fn first_line(path: &Path, file: &File) -> Result<Option<Vec<u8>>, DbError> {
        let mut start = [0; MAX_BYTES];
        let length = file.read_at(&mut start, 0).map_err(DbError::reading(path))?;
        let first = line::split(&start[..length]).next().unwrap_or_default();
        match line::decode::<Format>(first).filter(|found| found.format == FORMAT) {
            Some(found) => DbError::refuse_newer(path, found.version, VERSION).map(|()| Some(first.to_vec())),
            None => Ok(None),
        }
    }

    pub fn starts(path: &Path, file: &File) -> Result<bool, DbError> {
        Ok(Self::first_line(path, file)?.is_some())
    }

    pub fn read(path: &Path, file: &File) -> Result<Self, DbError> {
        let mut first = Self::first_line(path, file)?;
        for wait in RETRY_MS {
            if first.is_none() {
                std::thread::sleep(Duration::from_millis(wait));
                first = Self::first_line(path, file)?;
            }
        }
        let first = first.unwrap_or_default();
        let header =
            line::decode(&first).ok_or_else(|| DbError::damaged(path, "its header cannot be read"))?;
        Ok(Self { index_start: first.len() as u64, ..header })
    }

    /// Bytes past the end of a log are a write that is under way, or was cut short.
    pub fn require_whole(&self, path: &Path, file: &File) -> Result<(), DbError> {
        let (length, written) = (file.metadata().map_err(DbError::reading(path))?.len(), self.end());
        if length < written || (length > written && self.log.is_none()) {
            return Err(DbError::damaged(path, format!("it has {length} bytes of the {written} written")));
        }
        Ok(())
    }

    pub fn encode(&self) -> Vec<u8> {
        let width = if self.log.is_some() { MAX_BYTES - line::of_json("").len() } else { 0 };
        line::of_json(&format!("{:width$}", line::json(self)))
    }

    pub fn records_start(&self) -> u64 {
        self.index_start.saturating_add(self.index_bytes as u64)
    }

    pub fn log_start(&self) -> u64 {
        self.records_start().saturating_add(self.records_bytes)
    }

    pub fn end(&self) -> u64 {
        self.log_start().saturating_add(self.log.map_or(0, |log| log.bytes))
    }
}
