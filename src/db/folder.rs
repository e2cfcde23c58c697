//! A database's folder under its lock, and the small files in it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::entry::Tally;
use super::header::{Header, Log};
use super::index::{Index, Span};
use super::{DbError, line, sled_copy, snapshot};

pub const SNAPSHOT: &str = "records.snapshot";
pub const SLED: &str = "sled";
const LAST_WRITE: &str = "last-write";
/// Present while sled lags behind the snapshot for a reason other than damage.
const SLED_IS_BEHIND: &str = "sled.behind";

/// An exclusive lock, which the system lifts if its holder dies.
pub struct Lock(File);

impl Lock {
    pub fn on(file: File) -> io::Result<Self> {
        file.lock().map(|()| Self(file))
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a forked child shares the file; and if this fails, closing still follows.
        let _ = self.0.unlock();
    }
}

pub fn create_folder(folder: &Path) -> Result<(), DbError> {
    if folder.is_file() {
        return Err(DbError::NotAFolder { path: folder.to_owned() });
    }
    fs::create_dir_all(folder).map_err(DbError::writing(folder))
}

/// A writer makes the snapshot before these, so with one of them a missing snapshot is damage.
pub fn was_written(folder: &Path) -> bool {
    [SLED, LAST_WRITE].iter().any(|name| folder.join(name).exists())
}

/// What the database held after a write. It tells whether anything was lost when the snapshot's header is gone.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LastWrite {
    pub generation: u64,
    pub tally: Tally,
}

pub struct LockedFolder {
    pub path: PathBuf,
    _lock: Lock,
}

impl LockedFolder {
    pub fn lock(path: &Path) -> Result<Self, DbError> {
        create_folder(path)?;
        let lock = File::options().create(true).append(true).open(path.join("lock")).and_then(Lock::on);
        Ok(Self { path: path.to_owned(), _lock: lock.map_err(DbError::writing(path))? })
    }

    pub fn snapshot(&self) -> PathBuf {
        self.path.join(SNAPSHOT)
    }

    pub fn sled(&self) -> PathBuf {
        self.path.join(SLED)
    }

    pub fn writing(&self) -> impl Fn(io::Error) -> DbError {
        DbError::writing(&self.path)
    }

    /// Whether this process can open sled, and should find the snapshot's records in it.
    pub fn has_current_sled(&self) -> bool {
        sled_copy::works_in_this_process() && self.sled().exists() && !self.path.join(SLED_IS_BEHIND).exists()
    }

    pub fn mark_sled_behind(&self, is_behind: bool) -> io::Result<()> {
        let mark = self.path.join(SLED_IS_BEHIND);
        match (is_behind, mark.exists()) {
            (true, false) => fs::write(mark, ""),
            (false, true) => fs::remove_file(mark),
            _ => Ok(()),
        }
    }

    pub fn last_write(&self) -> Option<LastWrite> {
        line::decode(&fs::read(self.path.join(LAST_WRITE)).ok()?)
    }

    pub fn note_write(&self, written: LastWrite) -> io::Result<()> {
        fs::write(self.path.join(LAST_WRITE), line::encode(&written))
    }

    /// Replaces the snapshot by one with an empty log. Readers see the old file or the new.
    pub fn publish(
        &self,
        LastWrite { generation, tally }: LastWrite,
        index: &Index,
        line: impl Fn(Span) -> Result<Vec<u8>, DbError>,
    ) -> Result<(), DbError> {
        let (path, failed) = (self.snapshot(), self.writing());
        let draft = path.with_extension("new");
        let write = || {
            let mut output = BufWriter::with_capacity(1 << 16, File::create(&draft).map_err(&failed)?);
            let header = Header::new(generation, Some(Log { tally, ..Log::default() }));
            snapshot::write(header, index, line, |piece| output.write_all(piece).map_err(&failed))?;
            let finish = || {
                output.into_inner()?.sync_all()?;
                fs::rename(&draft, &path)?;
                File::open(&self.path)?.sync_all()
            };
            finish().map_err(&failed)
        };
        // Gives the space back; a draft that stays is overwritten by the next one.
        write().inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}
