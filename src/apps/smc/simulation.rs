//! The Markov chain: steps in batches, with their bookkeeping and their checks.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::checkpoint::{self, Atoms, Checkpoint, Progress};
use super::device::DeviceEngine;
use super::engine::{Census, Engine, reserve};
use super::host::HostEngine;
use super::kernels::{self, Modelled};
use super::moves::Step;
use super::observables::{Observables, Scales};
use super::{Setup, SmcError, files, plot, table, xyz};
use crate::apps::projection::Links;
use crate::db::Evidence;
use crate::select::Choice;
use crate::space::Config;
use crate::workbench::Workbench;

/// Bounds a batch on a small lattice, where launches take longer than trials.
const MINI_STEPS_IN_A_BATCH: usize = 8192;

/// Canonical swap Monte Carlo. The result depends on the [`Setup`] alone: not on the device, the ranks,
/// the kernels' configurations, or where the run was stopped and resumed.
pub struct Simulation<'a> {
    setup: Setup,
    progress: Progress,
    engine: Box<dyn Engine + 'a>,
    /// In quanta, kept up by adding the accepted changes.
    energy: i64,
    kernels: Vec<Arc<Choice>>,
    /// With no chip: the model's times, if it has them.
    modelled: Option<Option<Modelled>>,
    spent: Elapsed,
}

#[derive(Default)]
struct Elapsed {
    steps: u32,
    censuses: u32,
    time: Duration,
}

/// How quickly a [`Simulation`] has run its steps and their measurements, setting up and output aside.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Speed {
    /// By the wall clock; with no chip, the chip's time by the model. None before the first step.
    pub time_us: Option<f64>,
    /// Trials a second.
    pub atom_steps_per_s: Option<f64>,
    pub evidence: Evidence,
}

impl<'a> Simulation<'a> {
    /// Runs on one CPU core, with no Python.
    pub fn on_host(start: impl Into<Checkpoint>) -> Result<Self, SmcError> {
        let start = start.into();
        let engine = HostEngine::new(&start.setup.layout, &start.setup.coupling)?;
        Self::new(start, Box::new(engine))
    }

    /// Runs on a chip, or in the simulator, with the database's configurations. `pins` fixes parameters of
    /// `swap_step`.
    pub fn on_device(
        bench: &'a mut Workbench,
        start: impl Into<Checkpoint>,
        pins: &Config,
    ) -> Result<Self, SmcError> {
        let start = start.into();
        let (rank, ranks) = (bench.world().rank(), bench.world().size());
        let blocks = kernels::plan(bench, &start.setup, pins, (rank, ranks))?;
        let modelled =
            (!bench.is_present()).then(|| kernels::modelled(&blocks, &Links::of(bench.device()), ranks));
        let engine = DeviceEngine::new(bench.session()?, &start.setup, &blocks)?;
        let kernels = blocks[blocks.len() / 2].kernels.iter().map(|kernel| kernel.choice.clone()).collect();
        Ok(Self { kernels, modelled, ..Self::new(start, Box::new(engine))? })
    }

    fn new(start: Checkpoint, mut engine: Box<dyn Engine + 'a>) -> Result<Self, SmcError> {
        engine.load(&start)?;
        let energy = engine.census()?.energy;
        engine.open_account()?;
        let Checkpoint { setup, progress, .. } = start;
        Ok(Self {
            setup,
            progress,
            engine,
            energy,
            kernels: Vec::new(),
            modelled: None,
            spent: Elapsed::default(),
        })
    }

    /// Runs what is left of the schedule.
    pub fn run(&mut self) -> Result<&[Observables], SmcError> {
        while self.advance(u32::MAX)? > 0 {}
        Ok(self.results())
    }

    /// Runs one batch of at most `most` steps, short enough to show progress between, and says how many it ran.
    pub fn advance(&mut self, most: u32) -> Result<u32, SmcError> {
        let started = Instant::now();
        let steps = self.plan_batch(most);
        for outcome in self.engine.run(&steps)? {
            let place = self.setup.schedule.place(self.progress.steps);
            self.progress.steps += 1;
            self.energy += outcome.energy_change;
            if let Some(sample) = place.sample {
                let samples = self.setup.schedule.averaged_steps();
                self.progress.accumulator.add_step(sample, samples, self.energy, outcome.swaps);
            }
            if place.census {
                let census = self.checked_census()?;
                self.progress.accumulator.add_census(&census);
                self.spent.censuses += 1;
            }
            if place.last {
                self.finish_temperature(place.temperature);
            }
        }
        self.spent.steps += steps.len() as u32;
        self.spent.time += started.elapsed();
        Ok(steps.len() as u32)
    }

    /// A batch ends at a census, which must see the lattice as that step left it.
    fn plan_batch(&self, most: u32) -> Vec<Step> {
        let Setup { potential, coupling, layout, schedule, seed, .. } = &self.setup;
        let quick = (self.engine.trials_in_a_batch() / self.setup.atoms()) as usize;
        let quick = quick.min(MINI_STEPS_IN_A_BATCH / layout.sites.len()).max(1);
        let mut steps = Vec::new();
        for step in (self.progress.steps..schedule.total_steps()).take(quick.min(most as usize)) {
            let place = schedule.place(step);
            let beta = coupling.beta(potential.boltzmann() * place.temperature);
            steps.push(Step::plan(layout, *seed, self.progress.earlier_steps.wrapping_add(step), beta));
            if place.census {
                break;
            }
        }
        steps
    }

    /// Energies and counts are exact, so any difference at all is a fault.
    fn checked_census(&mut self) -> Result<Census, SmcError> {
        let census = self.engine.census()?;
        let drift = |what: String| SmcError::Drift { step: self.progress.steps, what };
        let coordination = self.setup.layout.lattice.shell(0).len() as u64;
        let rows = census.pairs.chunks(self.setup.counts.len());
        if rows.zip(&self.setup.counts).any(|(row, count)| row.iter().sum::<u64>() != count * coordination) {
            return Err(drift("the composition has changed".to_owned()));
        }
        if census.energy != self.energy {
            let (running, recomputed) = (self.energy, census.energy);
            return Err(drift(format!(
                "the running energy is {running} quanta and the recomputed one {recomputed}"
            )));
        }
        Ok(census)
    }

    fn finish_temperature(&mut self, temperature: f64) {
        let (quantum, boltzmann) = (self.setup.quantum(), self.setup.potential.boltzmann());
        let scales = Scales { quantum, temperature, boltzmann, counts: &self.setup.counts };
        let observables = std::mem::take(&mut self.progress.accumulator).finish(&scales);
        self.progress.results.push(observables);
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn steps_done(&self) -> u32 {
        self.progress.steps
    }

    /// The temperature of the last step, or of the first if none is done.
    pub fn temperature(&self) -> f64 {
        self.setup.schedule.place(self.progress.steps.saturating_sub(1)).temperature
    }

    /// The running energy of the whole lattice, in the potential's unit.
    pub fn energy(&self) -> f64 {
        self.energy as f64 * self.setup.quantum()
    }

    /// One entry for each temperature that is finished.
    pub fn results(&self) -> &[Observables] {
        &self.progress.results
    }

    pub fn speed(&self) -> Speed {
        let (steps, censuses) = (f64::from(self.spent.steps), f64::from(self.spent.censuses));
        let mini_steps = steps * self.setup.layout.sites.len() as f64;
        let (time_us, evidence) = match self.modelled {
            None => (Some(1e6 * self.spent.time.as_secs_f64()), Evidence::Measured),
            Some(modelled) => {
                let time = |us: Modelled| mini_steps * (us.mini_step + us.ghosts) + censuses * us.census;
                (modelled.map(time), Evidence::Modelled)
            }
        };
        let time_us = time_us.filter(|_| steps > 0.0);
        Speed {
            time_us,
            atom_steps_per_s: time_us.map(|us| 1e6 * steps * self.setup.atoms() as f64 / us),
            evidence,
        }
    }

    /// The configurations in use, and where they came from. The host has none.
    pub fn kernels(&self) -> &[Arc<Choice>] {
        &self.kernels
    }

    /// Each atom's place, in unit cells, and its index among [`super::Potential::species`].
    pub fn atoms(&mut self) -> Result<impl Iterator<Item = ([f64; 3], usize)>, SmcError> {
        let (species, layout) = (self.species()?, &self.setup.layout);
        let divisions = f64::from(layout.lattice.divisions());
        let places = layout.positions().map(move |point| point.map(|at| f64::from(at) / divisions));
        Ok(places.zip(species.into_iter().map(usize::from)))
    }

    pub fn checkpoint(&mut self) -> Result<Checkpoint, SmcError> {
        self.checked_census()?;
        let atoms = Atoms::Held(Arc::new(self.species()?));
        Ok(Checkpoint { setup: self.setup.clone(), progress: self.progress.clone(), atoms })
    }

    /// Saves a checkpoint without holding all its atoms at once.
    pub fn save(&mut self, path: &Path) -> Result<(), SmcError> {
        self.checked_census()?;
        let is_root = self.engine.is_root();
        let mut pieces = self.setup.layout.pieces().map(|planes| self.engine.atoms(planes));
        if is_root {
            checkpoint::write(path, &self.setup, &self.progress, pieces)
        } else {
            pieces.try_for_each(|piece| piece.map(drop))
        }
    }

    /// Which of `flags` any rank has raised, so that all decide alike.
    pub(crate) fn on_any_rank<const N: usize>(&mut self, flags: [bool; N]) -> Result<[bool; N], SmcError> {
        let mut counts = flags.map(i64::from);
        self.engine.add_up(&mut counts)?;
        Ok(counts.map(|count| count > 0))
    }

    fn species(&mut self) -> Result<Vec<u8>, SmcError> {
        let mut species = reserve(if self.engine.is_root() { self.setup.layout.atoms() } else { 0 })?;
        for planes in self.setup.layout.pieces() {
            species.extend(self.engine.atoms(planes)?);
        }
        Ok(species)
    }

    fn write(
        &self,
        path: &Path,
        write: impl FnOnce(&mut files::Draft) -> io::Result<()>,
    ) -> Result<(), SmcError> {
        if self.engine.is_root() { files::replace(path, write) } else { Ok(()) }
    }

    /// Writes [`Self::results`], a row for each temperature.
    pub fn write_csv(&self, path: &Path) -> Result<(), SmcError> {
        self.write(path, |file| table::write(file, &self.setup.potential, self.results()))
    }

    /// Draws [`Self::results`] as SVG.
    pub fn write_plot(&self, path: &Path) -> Result<(), SmcError> {
        self.write(path, |file| plot::write(file, &self.setup, self.results()))
    }

    /// Writes the atoms and their energies as extended XYZ.
    pub fn write_xyz(&mut self, path: &Path) -> Result<(), SmcError> {
        let (atoms, energies) = (self.species()?, self.engine.site_energies()?);
        let (energy, temperature) = (self.energy(), self.temperature());
        let frame =
            xyz::Frame { atoms: &atoms, energies: &energies, energy, temperature, step: self.progress.steps };
        self.write(path, |file| xyz::write(file, &self.setup, &frame))
    }
}
