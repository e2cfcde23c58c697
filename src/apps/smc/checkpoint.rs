//! A run between two steps, and its file: a line naming the format, a line of JSON, a byte for each atom, and
//! a CRC-32 of all that. Random numbers are counted, not carried, so nothing else is needed to resume.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::engine::reserve;
use super::observables::{Accumulator, Observables};
use super::{Potential, Schedule, Setup, SmcError};
use crate::apps::OutputFile;

const FORMAT: &str = "ascend-tune smc checkpoint ";
const VERSION: &str = "1";
/// MemoryLimit for the results of the longest schedule.
const MAX_HEADER_BYTES: u64 = 1 << 30;

/// Where a run starts: a random alloy, or the state that [`super::Simulation::checkpoint`] gave.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub(super) setup: Setup,
    pub(super) progress: Progress,
    pub(super) atoms: Atoms,
}

/// Only the parts that a rank asks for are made or read, and only once they are known to fit.
#[derive(Clone, Debug)]
pub(super) enum Atoms {
    /// The seed's random alloy.
    Random,
    Held(Arc<Vec<u8>>),
    /// Saves replace a file by renaming, so this one stays as it was when it was checked.
    Stored {
        file: Arc<File>,
        path: PathBuf,
        start: u64,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The steps of earlier schedules, whose random numbers are spent.
    pub earlier_steps: u32,
    /// The steps of this schedule that are done.
    pub steps: u32,
    pub accumulator: Accumulator,
    pub results: Vec<Observables>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    potential: String,
    counts: Vec<u64>,
    size: [u32; 3],
    schedule: Schedule,
    seed: u64,
    progress: Progress,
}

impl From<Setup> for Checkpoint {
    fn from(setup: Setup) -> Self {
        Self { setup, progress: Progress::default(), atoms: Atoms::Random }
    }
}

impl Checkpoint {
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The species of some sites, numbered plane by plane.
    fn read(&self, sites: Range<usize>) -> Result<Vec<u8>, SmcError> {
        let mut atoms = reserve(sites.len())?;
        atoms.resize(sites.len(), 0);
        match &self.atoms {
            Atoms::Random => self.setup.random_atoms(sites.start, &mut atoms),
            Atoms::Held(held) => atoms.copy_from_slice(&held[sites]),
            Atoms::Stored { file, path, start } => {
                file.read_exact_at(&mut atoms, start + sites.start as u64)
                    .map_err(SmcError::reading(path))?;
            }
        }
        Ok(atoms)
    }

    /// Appends a plane's link cells in a range of x to `padded`, inside all their ghosts.
    pub(super) fn read_padded(
        &self,
        plane: usize,
        x: Range<i32>,
        padded: &mut Vec<i16>,
    ) -> Result<(), SmcError> {
        let layout = &self.setup.layout;
        let [nx, ny, nz] = layout.cells.map(|count| count as usize);
        for (first, count) in [(x.start - 1, 1), (x.start, x.len()), (x.end, 1)] {
            let slab = plane * nx + first.rem_euclid(layout.cells[0]) as usize;
            layout.add_ghosts(&self.read(slab * ny * nz..(slab + count) * ny * nz)?, padded);
        }
        Ok(())
    }

    /// Every site, a few planes at a time.
    fn pieces(&self) -> impl Iterator<Item = Result<Vec<u8>, SmcError>> {
        let plane = self.setup.layout.link_cells();
        self.setup.layout.pieces().map(move |planes| self.read(planes.start * plane..planes.end * plane))
    }

    /// The same atoms at the start of another schedule.
    pub fn with_schedule(mut self, schedule: Schedule) -> Self {
        let earlier_steps = self.progress.earlier_steps.wrapping_add(self.progress.steps);
        self.progress = Progress { earlier_steps, ..Progress::default() };
        self.setup.schedule = schedule;
        self
    }

    /// An earlier file at `path` stays whole until the new one is.
    pub fn save(&self, path: &Path) -> Result<(), SmcError> {
        write(path, &self.setup, &self.progress, self.pieces())
    }

    /// Checks the whole file, and keeps it open to read the atoms from.
    pub fn load(path: &Path) -> Result<Self, SmcError> {
        let bad = |problem: &str| SmcError::Checkpoint { path: path.to_owned(), problem: problem.to_owned() };
        let damaged = || bad("this checkpoint is cut short or damaged; resume from a copy, or start again");
        let unreadable = SmcError::reading(path);
        let file = File::open(path).map_err(&unreadable)?;
        let length = file.metadata().map_err(&unreadable)?.len();
        let (mut file, mut head) = (BufReader::new(file), Vec::new());

        (&mut file).take(64).read_until(b'\n', &mut head).map_err(&unreadable)?;
        match head.trim_ascii_end().strip_prefix(FORMAT.as_bytes()) {
            Some(version) if version == VERSION.as_bytes() => {}
            Some(_) => return Err(bad("a newer ascend-tune wrote this checkpoint; upgrade to read it")),
            None => return Err(bad("this is no checkpoint; `run smc --checkpoint FILE` writes one")),
        }
        let json_start = head.len();
        (&mut file).take(MAX_HEADER_BYTES).read_until(b'\n', &mut head).map_err(&unreadable)?;
        let header: Header = serde_json::from_slice(&head[json_start..]).map_err(|_| damaged())?;
        let (setup, progress) = header.restore().ok_or_else(damaged)?;
        if length != head.len() as u64 + setup.atoms() + 4 {
            return Err(damaged());
        }

        let (file, start, mut stored) = (Arc::new(file.into_inner()), head.len() as u64, [0; 4]);
        file.read_exact_at(&mut stored, length - 4).map_err(&unreadable)?;
        let loaded = Self { setup, progress, atoms: Atoms::Stored { file, path: path.to_owned(), start } };
        let (mut hasher, mut found) = (crc32fast::Hasher::new(), [0_u64; 256]);
        hasher.update(&head);
        for atoms in loaded.pieces() {
            let atoms = atoms?;
            hasher.update(&atoms);
            atoms.iter().for_each(|&species| found[usize::from(species)] += 1);
        }
        if stored != hasher.finalize().to_le_bytes() || !found.starts_with(&loaded.setup.counts) {
            return Err(damaged());
        }
        Ok(loaded)
    }
}

impl Header {
    fn restore(self) -> Option<(Setup, Progress)> {
        self.schedule.check().ok()?;
        let potential = Potential::of_checkpoint(&self.potential).ok()?;
        let formula: String = potential
            .species()
            .iter()
            .zip(&self.counts)
            .map(|(name, count)| format!("{name}={count},"))
            .collect();
        let setup = Setup::new(potential, Some(&formula), self.size, self.schedule, self.seed).ok()?;
        (setup.counts == self.counts && self.progress.steps <= setup.schedule.total_steps())
            .then_some((setup, self.progress))
    }
}

/// Writes a checkpoint whose atoms come in `pieces`.
pub(super) fn write(
    path: &Path,
    setup: &Setup,
    progress: &Progress,
    pieces: impl Iterator<Item = Result<Vec<u8>, SmcError>>,
) -> Result<(), SmcError> {
    let failed = |source| SmcError::Write { path: path.to_owned(), source };
    let Setup { potential, counts, schedule, seed, .. } = setup.clone();
    let (potential, progress) = (potential.source().to_owned(), progress.clone());
    let header = Header { potential, counts, size: setup.size(), schedule, seed, progress };
    let header = serde_json::to_string(&header).map_err(|error| failed(error.into()))?;
    let (mut file, mut hasher) = (OutputFile::create(path).map_err(failed)?, crc32fast::Hasher::new());
    for piece in [Ok(format!("{FORMAT}{VERSION}\n{header}\n").into_bytes())].into_iter().chain(pieces) {
        let piece = piece?;
        hasher.update(&piece);
        file.write_all(&piece).map_err(failed)?;
    }
    file.write_all(&hasher.finalize().to_le_bytes()).and_then(|()| file.finish()).map_err(failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_mutation_of_a_checkpoint_causes_a_panic() {
        let (file, valid) =
            (tempfile::NamedTempFile::new().unwrap(), include_bytes!("../../../tests/smc/fixtures/v1.smc"));
        crate::mutation::survives(&valid[..valid.len() - 4], |bytes| {
            // With a right checksum, the damage gets past it.
            std::fs::write(&file, [bytes, &crc32fast::hash(bytes).to_le_bytes()].concat()).unwrap();
            Checkpoint::load(file.path()).is_ok()
        });
    }
}
