//! One block of the lattice in a device's memory, with its kernels.

use std::ops::Range;

use super::engine::{Census, Outcome};
use super::kernels::Planned;
use super::layout::Layout;
use super::moves::MiniStep;
use super::table::species_pairs;
use super::{Checkpoint, Setup, SmcError};
use crate::device::Dtype;
use crate::runtime::{Buffer, Launch, Loaded, RuntimeError, Session};

/// The ledger's first column counts in this many quanta, and its second holds the rest.
const LEDGER_CARRY: i64 = 4096;

pub(super) struct Block {
    /// Its first link cell along the whole lattice's x.
    first: i32,
    pub layout: Layout,
    species: usize,
    shells: usize,
    atoms: Buffer,
    energies: Buffer,
    census: Buffer,
    /// All but the ledger and the move are bound.
    swap: Launch,
    /// `local_energy`, then `pair_census`.
    pub measure: [Launch; 2],
    held: [Buffer; 5],
    programs: Vec<Loaded>,
}

/// Where a block's mini-steps book what they did.
pub(super) struct Statistics {
    entries: Buffer,
    /// Rows of link cells.
    rows: usize,
    page: usize,
    pages_in_a_step: usize,
    mini_steps_on_a_page: usize,
}

impl Block {
    pub fn new(session: &mut Session, setup: &Setup, planned: &Planned) -> Result<Self, RuntimeError> {
        let (Planned { first, layout, kernels }, coupling) = (planned, &setup.coupling);
        let (species, shells, planes) = (coupling.species, coupling.pair.len(), layout.sites.len() as u64);
        let columns = 1 + shells * species_pairs(species).count();
        let atoms = session.alloc(Dtype::Int16, planes * layout.plane_len() as u64)?;
        let energies = session.alloc(Dtype::Fp32, layout.atoms() as u64)?;
        let census = session.alloc(Dtype::Int64, planes * layout.cells[0] as u64 * columns as u64)?;
        let table = coupling.table();
        let coupling = session.alloc(Dtype::Fp32, table.len() as u64)?;
        let offsets = session.alloc(Dtype::Int64, layout.offsets.len() as u64)?;
        session.upload(coupling, &table)?;
        session.upload(offsets, &layout.offsets)?;

        let programs =
            kernels.iter().map(|kernel| session.load(&kernel.instance)).collect::<Result<Vec<_>, _>>()?;
        let launch = |index: usize| Launch::of(&programs[index]).tensor("atoms", atoms);
        let swap = launch(0).tensor("coupling", coupling).tensor("offsets", offsets);
        Ok(Self {
            first: *first,
            layout: layout.clone(),
            species,
            shells,
            atoms,
            energies,
            census,
            swap: swap.scalar("first_row", i64::from(first * layout.cells[1])),
            measure: [
                launch(1).tensor("coupling", coupling).tensor("energy", energies),
                launch(2).tensor("energy", energies).tensor("census", census),
            ],
            held: [atoms, energies, census, coupling, offsets],
            programs,
        })
    }

    pub fn free(self, session: &mut Session) -> Result<(), RuntimeError> {
        self.held.into_iter().try_for_each(|buffer| session.free(buffer))?;
        self.programs.into_iter().try_for_each(|program| session.unload(program))
    }

    /// Link cells along x.
    pub fn cells(&self) -> i32 {
        self.layout.cells[0]
    }

    /// Part of a plane along x, where ghosts are at -1 and at [`Self::cells`].
    pub fn slabs(&self, plane: usize, slabs: Range<i32>) -> Result<Buffer, RuntimeError> {
        let start = plane * self.layout.plane_len() + (slabs.start + 1) as usize * self.layout.slab_len();
        self.atoms.slice(start as u64, (slabs.len() * self.layout.slab_len()) as u64)
    }

    pub fn load(
        &self,
        session: &mut Session,
        start: &Checkpoint,
        planes: Range<usize>,
    ) -> Result<(), SmcError> {
        let mut padded = Vec::with_capacity(planes.len() * self.layout.plane_len());
        for plane in planes.clone() {
            start.read_padded(plane, self.first..self.first + self.cells(), &mut padded)?;
        }
        Ok(session.upload(part(self.atoms, &planes, self.layout.plane_len())?, &padded)?)
    }

    pub fn atoms(&self, session: &mut Session, planes: &Range<usize>) -> Result<Vec<u8>, RuntimeError> {
        let mut atoms = Vec::with_capacity(planes.len() * self.layout.link_cells());
        self.layout
            .strip_ghosts(&session.download(part(self.atoms, planes, self.layout.plane_len())?)?, &mut atoms);
        Ok(atoms)
    }

    /// After the first of [`Self::measure`].
    pub fn energies(&self, session: &mut Session, planes: &Range<usize>) -> Result<Vec<f32>, RuntimeError> {
        session.download(part(self.energies, planes, self.layout.link_cells())?)
    }

    /// After both of [`Self::measure`].
    pub fn add_census(&self, session: &mut Session, census: &mut Census) -> Result<(), RuntimeError> {
        let species = self.species;
        let columns: Vec<_> =
            (0..self.shells).flat_map(|m| species_pairs(species).map(move |(s, t)| (m, s, t))).collect();
        census.pairs.resize(self.shells * species * species, 0);
        for slab in session.download::<i64>(self.census)?.chunks(1 + columns.len()) {
            census.energy += slab[0];
            for (&(m, s, t), &pairs) in columns.iter().zip(&slab[1..]) {
                census.pairs[(m * species + s) * species + t] += pairs as u64;
                census.pairs[(m * species + t) * species + s] += if s == t { 0 } else { pairs as u64 };
            }
        }
        Ok(())
    }

    pub fn ledger(&self, session: &mut Session, steps: usize) -> Result<Statistics, RuntimeError> {
        let [nx, ny, nz] = self.layout.cells.map(|count| count as usize);
        // A row of the ledger overflows after 2^31 / LEDGER_CARRY trials, so a long step takes several pages.
        let mini_steps_on_a_page = (i32::MAX as usize / LEDGER_CARRY as usize) / nz;
        // Each page starts on a boundary, or Triton would compile the kernel again for its alignment.
        let (page, pages_in_a_step) =
            ((3 * nx * ny).next_multiple_of(4), self.layout.sites.len().div_ceil(mini_steps_on_a_page));
        let entries = session.alloc(Dtype::Int32, (steps * pages_in_a_step * page) as u64)?;
        Ok(Statistics { entries, rows: nx * ny, page, pages_in_a_step, mini_steps_on_a_page })
    }

    pub fn launch(&self, mini_step: &MiniStep, beta: f32, page: Buffer) -> Launch {
        let names = ["x", "y", "z", "dx", "dy", "dz", "key0", "key1"];
        let values =
            mini_step.centre.into_iter().chain(mini_step.way).chain(mini_step.key.map(u32::cast_signed));
        let launch = self.swap.clone().tensor("ledger", page).scalar("beta", f64::from(beta));
        names
            .into_iter()
            .zip(values)
            .fold(launch, |launch, (name, value)| launch.scalar(name, i64::from(value)))
    }
}

impl Statistics {
    pub fn page(&self, step: usize, mini_step: usize) -> Result<Buffer, RuntimeError> {
        let page = step * self.pages_in_a_step + mini_step / self.mini_steps_on_a_page;
        part(self.entries, &(page..page + 1), self.page)
    }

    /// Adds what each step did to its outcome, and frees the ledger.
    pub fn close(self, session: &mut Session, outcomes: &mut [Outcome]) -> Result<(), RuntimeError> {
        let entries: Vec<i32> = session.download(self.entries)?;
        for (pages, outcome) in entries.chunks(self.pages_in_a_step * self.page).zip(outcomes) {
            let column = |index: usize| -> i64 {
                let entries =
                    pages.chunks(self.page).flat_map(|page| &page[index * self.rows..][..self.rows]);
                entries.map(|&entry| i64::from(entry)).sum()
            };
            outcome.energy_change += LEDGER_CARRY * column(0) + column(1);
            outcome.swaps += column(2) as u64;
        }
        session.free(self.entries)
    }
}

/// Some of the runs of `each` elements in a buffer.
fn part(buffer: Buffer, runs: &Range<usize>, each: usize) -> Result<Buffer, RuntimeError> {
    buffer.slice((runs.start * each) as u64, (runs.len() * each) as u64)
}
