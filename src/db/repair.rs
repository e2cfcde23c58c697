//! Checks both copies in full, and rebuilds either. This also makes a new database, and upgrades one of version 1.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::entry::{Entry, Tally};
use super::folder::{self, LastWrite, LockedFolder, SLED, SNAPSHOT};
use super::header::Header;
use super::index::{Index, Span};
use super::sled_copy::{self, Lines, SledCopy, State};
use super::{DbError, Key, Snapshot, line};

const ASIDE: &str = "damaged-";
/// Left beside the remains when records may be lost, so that the warning outlives the process that gave it.
const LOSS_NOTE: &str = "records-may-be-lost.txt";

pub enum SledCheck {
    Current(SledCopy),
    /// It must be rebuilt, and nothing is wrong: it is not there, or a write was cut short or could not reach it.
    Behind,
    Damaged(String),
}

/// Opens sled, and gives it to `read` if its last write is the snapshot's.
pub fn check_sled(
    folder: &LockedFolder,
    generation: u64,
    read: impl FnOnce(&SledCopy) -> io::Result<()>,
) -> Result<SledCheck, DbError> {
    if !folder.has_current_sled() {
        return Ok(SledCheck::Behind);
    }
    let check = || {
        let sled = SledCopy::open(&folder.sled())?;
        match sled.state()? {
            Some(state) if state == State { generation, is_complete: true } => {
                read(&sled).map(|()| SledCheck::Current(sled))
            }
            Some(state) if state.generation == generation + 1 => Ok(SledCheck::Behind),
            _ => Ok(SledCheck::Damaged("it differs from the snapshot".to_owned())),
        }
    };
    check().or_else(|error| match sled_copy::is_damage(&error) {
        true => Ok(SledCheck::Damaged(error.to_string())),
        false => Err(folder.writing()(error)),
    })
}

/// Whether the snapshot was replaced by an earlier one. One write ahead of it is only a write that was cut short.
pub fn is_outdated(folder: &LockedFolder, header: &Header) -> bool {
    header.log.is_some() && folder.last_write().is_some_and(|last| last.generation > header.generation + 1)
}

/// `sled_problem` is damage that was already met. sled may hide it when it is opened again.
pub fn repair(folder: &LockedFolder, sled_problem: Option<String>) -> Result<(), DbError> {
    match Snapshot::open(&folder.snapshot()).and_then(|snapshot| Ok((snapshot.tally()?, snapshot))) {
        Ok((_, snapshot)) if is_outdated(folder, &snapshot.header) => {
            salvage(folder, "it lacks the last writes")?
        }
        Ok((tally, snapshot)) => {
            let held = LastWrite { generation: snapshot.header.generation, tally };
            if snapshot.header.log.is_none_or(|log| log.tally != tally) {
                folder.mark_sled_behind(true).map_err(folder.writing())?;
                folder.publish(held, &snapshot.index, |span| snapshot.line(span))?;
            } else if sled_agrees(folder, held, sled_problem)? {
                return folder.note_write(held).map_err(folder.writing());
            }
        }
        Err(error) if error.is_missing() && !folder::was_written(&folder.path) => {
            let empty = LastWrite { generation: 0, tally: Tally::default() };
            folder.publish(empty, &Index::default(), |_| Ok(Vec::new()))?;
        }
        Err(error) if error.is_missing() => salvage(folder, "it is missing")?,
        Err(DbError::Damaged { problem, .. }) => salvage(folder, &problem)?,
        Err(other) => return Err(other),
    }
    rebuild_sled(folder)
}

/// A damaged sled is set aside.
fn sled_agrees(
    folder: &LockedFolder,
    held: LastWrite,
    known_problem: Option<String>,
) -> Result<bool, DbError> {
    let compare = |sled: &SledCopy| {
        let mut tally = Tally::default();
        sled.for_each_line(|line| tally.add(&line))?;
        let differs = || io::Error::new(io::ErrorKind::InvalidData, "it differs from the snapshot");
        if tally == held.tally { Ok(()) } else { Err(differs()) }
    };
    let check = match known_problem {
        Some(problem) => SledCheck::Damaged(problem),
        None => check_sled(folder, held.generation, compare)?,
    };
    let SledCheck::Damaged(problem) = check else { return Ok(matches!(check, SledCheck::Current(_))) };
    let set_aside = || {
        let aside = new_aside(&folder.path)?;
        sled_copy::await_release(&folder.sled())?;
        fs::rename(folder.sled(), aside.join(SLED)).map(|()| aside)
    };
    let aside = set_aside().map_err(folder.writing())?;
    warn(&folder.sled(), &problem, &aside, &format!("All {} records are safe", held.tally.records));
    Ok(false)
}

fn rebuild_sled(folder: &LockedFolder) -> Result<(), DbError> {
    let snapshot = Snapshot::open(&folder.snapshot())?;
    let (generation, index) = (snapshot.header.generation, &snapshot.index);
    folder.mark_sled_behind(true).map_err(folder.writing())?;
    let held = LastWrite { generation, tally: snapshot.header.log.unwrap_or_default().tally };
    folder.note_write(held).map_err(folder.writing())?;
    if !sled_copy::works_in_this_process() {
        return Ok(());
    }
    let lines = index.keys().zip(index.spans()).map(|(key, span)| Ok((key.digest(), snapshot.line(span)?)));
    let lines = lines.collect::<Result<Lines, DbError>>()?;
    SledCopy::rebuild(&folder.sled(), generation, &lines)
        .and_then(|()| folder.mark_sled_behind(false))
        .map_err(folder.writing())
}

/// The newest line found of each key. Of two that are as new, the first stands.
#[derive(Default)]
struct Found(BTreeMap<Key, (Entry, Vec<u8>)>);

impl Found {
    fn add(&mut self, line: Vec<u8>) {
        let Some(entry) = line::decode::<Entry>(&line) else { return };
        if self.0.get(&entry.key).is_none_or(|(held, _)| held.generation < entry.generation) {
            self.0.insert(entry.key.clone(), (entry, line));
        }
    }

    fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.0.values().for_each(|(_, line)| tally.add(line));
        tally
    }
}

/// Every intact line in the files under `path`, whether or not sled could make sense of them.
fn scan_files(path: &Path, lines: &mut Vec<Vec<u8>>) {
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        match fs::read(entry.path()) {
            Ok(bytes) => lines.extend(line::scan(&bytes)),
            Err(_) => scan_files(&entry.path(), lines),
        }
    }
}

/// Gathers every record that is intact in either copy into a new snapshot.
fn salvage(folder: &LockedFolder, problem: &str) -> Result<(), DbError> {
    let path = folder.snapshot();
    let remains = if path.exists() { fs::read(&path).map_err(DbError::reading(&path))? } else { Vec::new() };
    let header = File::open(&path).ok().and_then(|file| Header::read(&path, &file).ok());
    let last = folder
        .last_write()
        .filter(|last| header.as_ref().is_none_or(|own| own.generation <= last.generation));
    // Nothing is taken to be whole unless something outside it says what it should hold.
    let is_whole = |tally: Tally| match (last, &header) {
        (Some(last), _) => tally == last.tally,
        (None, Some(header)) => {
            header.log.map_or(tally.bytes == header.records_bytes, |log| tally == log.tally)
        }
        (None, None) => false,
    };

    // Before sled is opened, which erases what it finds damaged.
    let mut in_sleds_files = Vec::new();
    scan_files(&folder.sled(), &mut in_sleds_files);
    let mut found = Found::default();
    line::scan(&remains).for_each(|line| found.add(line));
    if sled_copy::works_in_this_process() && folder.sled().exists() {
        // What it cannot give is looked for in its files.
        let _ = SledCopy::open(&folder.sled()).and_then(|sled| sled.for_each_line(|line| found.add(line)));
    }
    if !is_whole(found.tally()) {
        // Lines of version 1 do not say how new they are, and later ones tend to lie later in the files.
        in_sleds_files.into_iter().rev().for_each(|line| found.add(line));
    }

    let tally = found.tally();
    let (count, is_whole) = (tally.records, is_whole(tally));
    let outcome = match is_whole {
        true => format!("All {count} records were recovered with the second copy"),
        false => format!(
            "The second copy cannot be shown to be whole either, so records may be lost: {count} were recovered. \
             Import your last export to restore the rest"
        ),
    };
    let set_aside = || {
        // Copied, not moved: at no moment may the folder look like an empty database.
        let aside = new_aside(&folder.path)?;
        fs::write(aside.join(SNAPSHOT), &remains)?;
        if !is_whole {
            fs::write(aside.join(LOSS_NOTE), format!("{SNAPSHOT} was damaged ({problem}). {outcome}.\n"))?;
        }
        folder.mark_sled_behind(true).map(|()| aside)
    };
    let aside = set_aside().map_err(folder.writing())?;

    let known = last.map(|last| last.generation).into_iter().chain(header.map(|header| header.generation));
    let generation = found.0.values().map(|(entry, _)| entry.generation).chain(known).max().unwrap_or(0);
    let (entries, lines): (Vec<Entry>, Vec<Vec<u8>>) = found.0.into_values().unzip();
    let spans = lines.iter().zip(0..).map(|(line, start)| Span { start, length: line.len() as u64 });
    let index = Index::default().with(entries.into_iter().zip(spans));
    folder.publish(LastWrite { generation, tally }, &index, |span| Ok(lines[span.start as usize].clone()))?;
    warn(&path, problem, &aside, &outcome);
    if !is_whole && folder.sled().exists() {
        let sled = folder.sled();
        sled_copy::await_release(&sled)
            .and_then(|()| fs::rename(&sled, aside.join(SLED)))
            .map_err(folder.writing())?;
    }
    Ok(())
}

fn new_aside(folder: &Path) -> io::Result<PathBuf> {
    let path =
        (1..).map(|n| folder.join(format!("{ASIDE}{n}"))).find(|path| !path.exists()).unwrap_or_default();
    fs::create_dir(&path).map(|()| path)
}

/// The folders of remains from repairs that may have lost records.
pub fn losses(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut losses: Vec<PathBuf> = entries.filter(|path| path.join(LOSS_NOTE).exists()).collect();
    losses.sort();
    losses
}

/// Printed here and not returned, so that no caller can recover from damage in silence.
fn warn(path: &Path, problem: &str, aside: &Path, outcome: &str) {
    say!(
        "warning: {} was damaged ({problem}) and is kept in {}. {outcome}.",
        path.display(),
        aside.display()
    );
}
