//! One write, under the database's lock. Its cost does not depend on the number of records.
//!
//! The new lines are appended to the snapshot's log and put in sled. Then the snapshot's header is replaced, which is
//! the commit: until then readers see the old records, and the next writer undoes whatever was written.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::entry;
use super::folder::{LastWrite, LockedFolder};
use super::header::{Header, Log};
use super::repair::{self, SledCheck};
use super::sled_copy::{self, Lines, SledCopy};
use super::{DbError, Key, Record, Snapshot, line};

/// Every reader parses the log, and folding it into the index copies the whole file. So it may grow to a fixed
/// share of the records: on average a write then pays for copying this many, whatever their number.
const RECORDS_PER_LOG_LINE: u64 = 128;
const MIN_LOG_LINES: u64 = 128;

/// Where a writer finds the stored records.
enum Stored {
    Sled(SledCopy),
    /// In a process that cannot open sled.
    Snapshot(Box<Snapshot>),
}

pub struct Writer<'a> {
    folder: &'a LockedFolder,
    header: Header,
    /// With `changes` counted in its tally.
    log: Log,
    stored: Stored,
    changes: Lines,
}

/// Why a write cannot go ahead yet.
enum WriteBlocker {
    /// It holds what is wrong with sled, if that is known.
    NeedsRepair(Option<String>),
    Failed(DbError),
}

impl From<DbError> for WriteBlocker {
    fn from(error: DbError) -> Self {
        let is_damage = error.is_missing() || matches!(error, DbError::Damaged { .. });
        if is_damage { Self::NeedsRepair(None) } else { Self::Failed(error) }
    }
}

impl<'a> Writer<'a> {
    /// Commits what `change` does. If that meets damage, the database is repaired and `change` is called again.
    pub fn run<T>(
        folder: &'a LockedFolder,
        change: impl Fn(&mut Self) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let attempt = || {
            let mut writer = Self::open(folder)?;
            match change(&mut writer) {
                Ok(done) => Ok((writer, done)),
                Err(DbError::Damaged { path, problem }) if path == folder.sled() => {
                    Err(WriteBlocker::NeedsRepair(Some(problem)))
                }
                Err(other) => Err(other.into()),
            }
        };
        let attempted = match attempt() {
            Err(WriteBlocker::NeedsRepair(sled_problem)) => {
                repair::repair(folder, sled_problem)?;
                attempt()
            }
            other => other,
        };
        match attempted {
            Ok((writer, done)) => writer.commit().map(|()| done),
            Err(WriteBlocker::Failed(error)) => Err(error),
            Err(WriteBlocker::NeedsRepair(_)) => {
                Err(folder.writing()(io::Error::other("what was just written to it does not read back")))
            }
        }
    }

    fn open(folder: &'a LockedFolder) -> Result<Self, WriteBlocker> {
        let path = folder.snapshot();
        let file = File::open(&path).map_err(DbError::reading(&path))?;
        let header = Header::read(&path, &file)?;
        header.require_whole(&path, &file)?;
        let log = header.log.filter(|_| !repair::is_outdated(folder, &header));
        let log = log.ok_or(WriteBlocker::NeedsRepair(None))?;
        let stored = if sled_copy::works_in_this_process() {
            match repair::check_sled(folder, header.generation, |sled| sled.scrub(header.generation))? {
                SledCheck::Current(sled) => Stored::Sled(sled),
                SledCheck::Behind => return Err(WriteBlocker::NeedsRepair(None)),
                SledCheck::Damaged(problem) => return Err(WriteBlocker::NeedsRepair(Some(problem))),
            }
        } else {
            Stored::Snapshot(Box::new(Snapshot::open(&path)?))
        };
        Ok(Self { folder, header, log, stored, changes: Lines::new() })
    }

    fn line(&self, key: &Key, digest: &str) -> Result<Option<Vec<u8>>, DbError> {
        let found = match (self.changes.get(digest), &self.stored) {
            (Some(line), _) => Some(line.clone()),
            (None, Stored::Snapshot(snapshot)) => {
                let index = &snapshot.index;
                index.find(key).map(|number| snapshot.line(index.span(number))).transpose()?
            }
            (None, Stored::Sled(sled)) => {
                sled.get(digest).map_err(|error| match sled_copy::is_damage(&error) {
                    true => DbError::damaged(&self.folder.sled(), error),
                    false => self.folder.writing()(error),
                })?
            }
        };
        Ok(found.filter(|line| !entry::is_removal(line)))
    }

    pub fn get(&self, key: &Key) -> Result<Option<Record>, DbError> {
        Ok(self.line(key, &key.digest())?.and_then(|found| line::decode(&found)))
    }

    pub fn insert(&mut self, record: &Record) -> Result<(), DbError> {
        self.set(&record.key, entry::of_record(record, self.header.generation + 1))
    }

    pub fn remove(&mut self, key: &Key) -> Result<(), DbError> {
        self.set(key, entry::of_removal(key, self.header.generation + 1))
    }

    fn set(&mut self, key: &Key, line: Vec<u8>) -> Result<(), DbError> {
        let digest = key.digest();
        self.line(key, &digest)?.into_iter().for_each(|old| self.log.tally.subtract(&old));
        self.log.tally.add(&line);
        self.changes.insert(digest, line);
        Ok(())
    }

    fn commit(self) -> Result<(), DbError> {
        let Self { folder, mut header, mut log, stored, changes } = self;
        if changes.is_empty() {
            return Ok(());
        }
        let (end, lines) = (header.end(), changes.values().map(Vec::as_slice).collect::<Vec<_>>().concat());
        log.lines += changes.len() as u64;
        log.bytes += lines.len() as u64;
        (header.generation, header.log) = (header.generation + 1, Some(log));
        let written = LastWrite { generation: header.generation, tally: log.tally };

        let file = File::options().write(true).open(folder.snapshot()).map_err(folder.writing())?;
        let prepare = || {
            file.set_len(end)?;
            file.write_all_at(&lines, end)?;
            file.sync_data()?;
            match stored {
                Stored::Sled(sled) => sled.update(written.generation, &changes)?,
                Stored::Snapshot(_) => folder.mark_sled_behind(true)?,
            }
            folder.note_write(written)
        };
        // Gives the space back; if that fails too, the next write does.
        prepare().inspect_err(|_| drop(file.set_len(end))).map_err(folder.writing())?;
        file.write_all_at(&header.encode(), 0).and_then(|()| file.sync_data()).map_err(folder.writing())?;

        if log.lines > MIN_LOG_LINES.max(log.tally.records / RECORDS_PER_LOG_LINE) {
            // The write stands whatever becomes of this, and the next one tries again.
            let _ = compact(folder, written);
        }
        Ok(())
    }
}

/// Folds the log into the index.
fn compact(folder: &LockedFolder, written: LastWrite) -> Result<(), DbError> {
    let publish = |snapshot: Snapshot| folder.publish(written, &snapshot.index, |span| snapshot.line(span));
    match Snapshot::open(&folder.snapshot()).and_then(publish) {
        Err(DbError::Damaged { .. }) => repair::repair(folder, None),
        other => other,
    }
}
