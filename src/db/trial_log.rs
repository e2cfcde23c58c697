//! Trials, in one append-only file for each key.
//!
//! A sweep adds some every second, so they stay out of sled and the snapshot, where every write waits for the
//! database's lock and for the disk. A line that a kill or damage spoils is a trial that gets run again.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::folder::{Lock, create_folder};
use super::{Database, DbError, Key, Trial, line};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header<K> {
    version: u64,
    key: K,
}

impl Database {
    fn trials_folder(&self) -> PathBuf {
        self.folder.join("trials")
    }

    fn trials_path(&self, key: &Key) -> PathBuf {
        self.trials_folder().join(key.digest()).with_extension("log")
    }

    pub(crate) fn has_trials(&self, key: &Key) -> bool {
        self.trials_path(key).exists()
    }

    /// The latest trial of each configuration, in the order that they were first tried.
    pub(crate) fn trials(&self, key: &Key) -> Result<Vec<Trial>, DbError> {
        let path = self.trials_path(key);
        let bytes = match fs::read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Vec::new()
            }
            other => other.map_err(DbError::reading(&path))?,
        };
        if let Some(header) =
            line::split(&bytes).next().and_then(line::decode::<Header<serde::de::IgnoredAny>>)
        {
            DbError::refuse_newer(&path, header.version, VERSION)?;
        }
        let trials = line::split(&bytes).filter_map(line::decode::<Trial>);
        Ok(trials
            .map(|trial| (trial.config.clone(), trial))
            .collect::<IndexMap<_, _>>()
            .into_values()
            .collect())
    }

    /// Each replaces an earlier trial of its configuration.
    pub(crate) fn add_trials(&self, key: &Key, trials: &[Trial]) -> Result<(), DbError> {
        if trials.is_empty() {
            return Ok(());
        }
        create_folder(&self.folder)?;
        create_folder(&self.trials_folder())?;
        let path = self.trials_path(key);
        let append = || -> io::Result<()> {
            let lock = Lock::on(File::options().create(true).read(true).append(true).open(&path)?)?;
            let mut file = lock.file();
            let mut bytes = match file.metadata()?.len() {
                0 => line::encode(&Header { version: VERSION, key }),
                length => {
                    // Ends a line that a kill left open.
                    let mut last = [0];
                    file.read_exact_at(&mut last, length - 1)?;
                    if last == *b"\n" { Vec::new() } else { vec![b'\n'] }
                }
            };
            bytes.extend(trials.iter().flat_map(line::encode));
            file.write_all(&bytes)
        };
        append().map_err(DbError::writing(&path))
    }

    /// The keys that have trials and no record: sweeps that were cut short, or that found nothing.
    pub(crate) fn unfinished(&self) -> Result<Vec<Key>, DbError> {
        let key = |path: PathBuf| {
            let mut first = Vec::new();
            BufReader::new(File::open(path).ok()?).read_until(b'\n', &mut first).ok()?;
            line::decode::<Header<Key>>(&first).map(|header| header.key)
        };
        let recorded: BTreeSet<Key> = self.snapshot()?.index.keys().collect();
        let logs = fs::read_dir(self.trials_folder()).into_iter().flatten().flatten();
        Ok(logs.filter_map(|log| key(log.path())).filter(|key| !recorded.contains(key)).collect())
    }

    pub(crate) fn clear_trials(&self, key: &Key) -> Result<(), DbError> {
        let path = self.trials_path(key);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(DbError::writing(&path)(error)),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn trial(block: i64, time_us: f64) -> Trial {
        let outcome = json!({"kind": "modelled", "time_us": time_us});
        serde_json::from_value(
            json!({"config": {"BLOCK": block}, "outcome": outcome, "buffers": {}, "checks": []}),
        )
        .unwrap()
    }

    #[test]
    fn a_line_cut_short_costs_its_own_trial_and_a_later_trial_replaces_an_earlier() {
        let folder = tempfile::tempdir().unwrap();
        let db = Database::at(Some(folder.path()));
        let key = json!({"kernel": "k", "device": "d", "dtype": "fp16", "shape": {}, "pinned": {},
                         "objective": "time", "source_hash": "", "compiler": ""});
        let key: Key = serde_json::from_value(key).unwrap();
        db.add_trials(&key, &[trial(1, 1.0), trial(2, 2.0), trial(3, 3.0)]).unwrap();
        let log = File::options().write(true).open(db.trials_path(&key)).unwrap();
        log.set_len(log.metadata().unwrap().len() - 5).unwrap();
        db.add_trials(&key, &[trial(4, 4.0), trial(1, 9.0)]).unwrap();
        assert_eq!(db.trials(&key).unwrap(), [trial(1, 9.0), trial(2, 2.0), trial(4, 4.0)]);
    }
}
