//! The writers' copy of the records, in sled. It finds the record that a write replaces, so that a writer reads
//! nothing of the snapshot but its header.
//!
//! sled lets one process in at a time, writes when opened only to read, and can undo its latest writes in silence
//! when it is damaged. So it is opened only under the database's lock, and trusted only if its state is the snapshot's.
//!
//! Opening sled takes time in proportion to its number of keys. So records share 4,096 keys, by the first digits of
//! their digests, and a value is one row for each: the digest, then the line.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::line;

/// It sorts after every bucket, as version 1's `generation` does.
const STATE: &str = "state";
const END_OF_BUCKETS: &str = "g";
const DIGEST_DIGITS: usize = 32;
const BUCKET_DIGITS: usize = 3;
/// Each write reads this many buckets, which are about one page of sled's, and the next write goes on from there.
const SCRUBBED_BUCKETS: u64 = 16;

/// Lines by the digests of their keys.
pub type Lines = BTreeMap<String, Vec<u8>>;

/// The last write that was begun.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub generation: u64,
    pub is_complete: bool,
}

pub struct SledCopy {
    db: sled::Db,
    path: PathBuf,
}

/// sled's threads do not survive a fork, and it would wait for them for ever. Python programs fork freely.
pub fn works_in_this_process() -> bool {
    static FIRST_USER: OnceLock<u32> = OnceLock::new();
    *FIRST_USER.get_or_init(std::process::id) == std::process::id()
}

/// Other errors, such as a full disk, say nothing of the copy.
pub fn is_damage(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, NotADirectory, NotFound, UnexpectedEof};
    matches!(error.kind(), InvalidData | InvalidInput | NotADirectory | NotFound | UnexpectedEof)
}

fn damage(problem: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

/// sled asserts things of its own files, so a panic is damage too.
fn guarded<T>(work: impl FnOnce() -> sled::Result<T>) -> io::Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(done)) => Ok(done),
        Ok(Err(sled::Error::Io(error))) => Err(error),
        Ok(Err(other)) => Err(damage(other)),
        Err(_) => Err(damage("sled cannot read it")),
    }
}

/// sled's threads let go of its files a moment after it is dropped.
pub fn await_release(path: &Path) -> io::Result<()> {
    let Ok(file) = File::open(path.join("db")) else { return Ok(()) };
    file.lock()?;
    file.unlock()
}

/// A bucket's digests and lines.
fn rows(bucket: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    line::split(bucket).filter_map(|row| row.split_at_checked(DIGEST_DIGITS))
}

impl SledCopy {
    pub fn open(path: &Path) -> io::Result<Self> {
        await_release(path)?;
        // A kill while opening leaves a partial file of this name, on which every later open would fail.
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if entry.path().extension().is_some_and(|extension| extension == "generating") {
                fs::remove_file(entry.path())?;
            }
        }
        let db = guarded(|| sled::Config::new().path(path).flush_every_ms(None).open())?;
        Ok(Self { db, path: path.to_owned() })
    }

    pub fn state(&self) -> io::Result<Option<State>> {
        Ok(guarded(|| self.db.get(STATE))?.and_then(|state| line::decode(&state)))
    }

    /// Reads a few buckets, other ones for each generation, so that damage is found while the snapshot can mend it.
    pub fn scrub(&self, generation: u64) -> io::Result<()> {
        let start = generation.wrapping_mul(SCRUBBED_BUCKETS) % (1 << (4 * BUCKET_DIGITS));
        let start = format!("{start:0BUCKET_DIGITS$x}");
        guarded(|| {
            let around = self.db.range(start.as_str()..END_OF_BUCKETS).chain(self.db.range(..start.as_str()));
            around.take(SCRUBBED_BUCKETS as usize).try_for_each(|bucket| bucket.map(drop))
        })
    }

    /// The latest line of a key, which may be its removal.
    pub fn get(&self, digest: &str) -> io::Result<Option<Vec<u8>>> {
        let bucket = guarded(|| self.db.get(&digest[..BUCKET_DIGITS]))?.unwrap_or_default();
        match rows(&bucket).find(|(own, _)| *own == digest.as_bytes()) {
            Some((_, found)) if line::verify(found).is_none() => Err(damage("a record fails its checksum")),
            found => Ok(found.map(|(_, found)| found.to_vec())),
        }
    }

    /// Every intact line, of version 1 too, as far as sled can read.
    pub fn for_each_line(&self, mut visit: impl FnMut(Vec<u8>)) -> io::Result<()> {
        guarded(|| {
            let mut values = self.db.range(..END_OF_BUCKETS).values();
            values.try_for_each(|value| value.map(|value| line::scan(&value).for_each(&mut visit)))
        })
    }

    /// The state is written before and after, so that a write shows if it was cut short or its end was lost.
    pub fn update(self, generation: u64, lines: &Lines) -> io::Result<()> {
        let state = |is_complete| line::encode(&State { generation, is_complete });
        let lines: Vec<(&String, &Vec<u8>)> = lines.iter().collect();
        guarded(|| {
            self.db.insert(STATE, state(false))?;
            for changed in lines.chunk_by(|a, b| a.0[..BUCKET_DIGITS] == b.0[..BUCKET_DIGITS]) {
                let name = &changed[0].0[..BUCKET_DIGITS];
                let old = self.db.get(name)?.unwrap_or_default();
                let mut bucket: BTreeMap<&[u8], &[u8]> = rows(&old).collect();
                bucket.extend(changed.iter().map(|(digest, line)| (digest.as_bytes(), line.as_slice())));
                let pieces: Vec<&[u8]> =
                    bucket.into_iter().flat_map(|(digest, line)| [digest, line]).collect();
                self.db.insert(name, pieces.concat())?;
            }
            self.db.insert(STATE, state(true))?;
            self.db.flush()
        })?;
        self.close()
    }

    pub fn close(self) -> io::Result<()> {
        drop(self.db);
        await_release(&self.path)
    }

    /// Replaces whatever is at `path`. A kill leaves the old copy, the new one or none, never a part of one.
    pub fn rebuild(path: &Path, generation: u64, lines: &Lines) -> io::Result<()> {
        let draft = path.with_extension("new");
        let discard_draft = || match fs::symlink_metadata(&draft) {
            Ok(found) if found.is_dir() => fs::remove_dir_all(&draft),
            Ok(_) => fs::remove_file(&draft),
            Err(_) => Ok(()),
        };
        discard_draft()?;
        if path.exists() {
            await_release(path)?;
            fs::rename(path, &draft)?;
            discard_draft()?;
        }
        Self::open(&draft)?.update(generation, lines)?;
        fs::rename(&draft, path)
    }
}
