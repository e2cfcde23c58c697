//! The evaluator of sweeps: a pool of compilers that feeds the host's devices.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::measure::Sampler;
use super::outcome::{misfit, outcome_of};
use super::ranking::Ranking;
use super::{Bench, SweepError};
use crate::db::{Origin, Outcome, Record, Trial};
use crate::kernel::{Case, Instance, Program};
use crate::runtime::energy::Counters;
use crate::runtime::{Compiled, Fault, Runner, RuntimeError, Verdict, interrupt};
use crate::space::Config;
use crate::tune::{Evaluator, Readings, Round, Threshold, Timer};

/// With no chip, trials go in batches of a fixed size, so that the result does not depend on the machine's cores.
const BATCH: usize = 4;
/// How soon an idle device gets a fresh compilation while others are at work.
const POLL: Duration = Duration::from_millis(2);

pub(super) struct Workers<'a> {
    pub case: &'a Case,
    pub ranking: Ranking,
    pub bench: &'a mut Bench,
    /// Where the objective is energy.
    pub counters: Option<&'a Counters>,
    /// The user has named the number of compilers, and so gets them all busy.
    pub fills_compilers: bool,
    pub underway: Underway,
}

/// Trials that have not been received, by ticket, and the race.
#[derive(Default)]
pub(super) struct Underway {
    tickets: usize,
    open: BTreeMap<usize, Instance>,
    /// Compiled, and in want of a device.
    waiting: VecDeque<(usize, Compiled)>,
    on_device: BTreeMap<usize, Compiled>,
    ended: Vec<Trial>,
    finalists: BTreeMap<Config, Program>,
    race_device: usize,
}

/// A configuration that the compiler has seen.
enum Screened {
    Done(Trial),
    ForDevice(Compiled),
}

impl Evaluator for Workers<'_> {
    type Error = SweepError;

    fn timer(&self) -> Timer {
        if self.bench.target.present { Timer::Device } else { Timer::Model }
    }

    fn capacity(&self) -> RangeInclusive<usize> {
        let devices = self.bench.devices.count();
        let busy = self.bench.compiler.width() + devices;
        match self.timer() {
            Timer::Model => BATCH..=BATCH,
            _ if self.fills_compilers => busy..=busy,
            _ => devices + 1..=busy,
        }
    }

    fn submit(&mut self, config: Config) -> Result<(), SweepError> {
        match self.case.instance(&config) {
            Ok(instance) => {
                self.bench.compiler.submit(self.underway.tickets, instance.clone());
                self.underway.open.insert(self.underway.tickets, instance);
                self.underway.tickets += 1;
            }
            Err(error) => {
                self.underway.ended.push(Trial::new(config, Outcome::Illegal { reason: error.to_string() }));
            }
        }
        Ok(())
    }

    fn receive(&mut self, threshold: &Threshold) -> Result<Vec<Trial>, SweepError> {
        if interrupt::is_raised() {
            return Err(RuntimeError::Interrupted.into());
        }
        if !self.underway.open.is_empty() {
            // Their imports overlap the first compilations.
            self.bench.devices.wake()?;
        }
        if self.timer() == Timer::Model {
            // Each is simulated while the others compile, and they are given back in the order of their tickets.
            let mut trials = BTreeMap::new();
            while let Some((ticket, verdict)) = self.bench.compiler.receive() {
                let earlier = self.underway.ended.len();
                self.take_verdict((ticket, verdict))?;
                trials.insert(ticket, self.underway.ended.split_off(earlier));
            }
            self.underway.ended.extend(trials.into_values().flatten());
        }
        while self.underway.ended.is_empty() && !self.underway.open.is_empty() {
            self.advance(threshold)?;
        }
        Ok(std::mem::take(&mut self.underway.ended))
    }

    fn abandon(&mut self) -> Result<Vec<Trial>, SweepError> {
        while self.take_readings(Duration::MAX)? {}
        self.bench.compiler.cancel();
        self.underway.open.clear();
        self.underway.waiting.clear();
        Ok(std::mem::take(&mut self.underway.ended))
    }

    fn begin_race(&mut self, finalists: &[&Config]) -> Result<(), SweepError> {
        for (place, &config) in finalists.iter().enumerate() {
            let instance = self.case.instance(config)?;
            let program = instance.program()?;
            // The ragged form compiles meanwhile, into the cache that the device's worker reads.
            let ragged = instance.ragged().ok().filter(|_| self.case.kernel().recorded().is_none());
            ragged.into_iter().for_each(|ragged| self.bench.compiler.submit(usize::MAX, ragged));
            if place == 0 {
                // A resumed sweep may come here with no trial of its own. A faulty leader is dropped in the first round.
                self.bench.devices.line_up(&instance, &program).err().map(outcome_of).transpose()?;
            }
            self.underway.finalists.insert(config.clone(), program);
        }
        self.underway.race_device = self.bench.devices.home()?;
        Ok(())
    }

    fn round(&mut self, finalists: &[&Config], samples: usize) -> Result<Option<Round>, SweepError> {
        let programs: Vec<&Program> =
            finalists.iter().map(|config| &self.underway.finalists[*config]).collect();
        let round = round(self.bench, self.counters, &programs, samples)?;
        Ok((self.bench.devices.home()? == self.underway.race_device).then_some(round))
    }

    fn check(&mut self, trial: &mut Trial) -> Result<(), SweepError> {
        while self.bench.compiler.receive().is_some() {}
        self.check_winner(trial)
    }

    fn annotate(&self, trial: &Trial, record: &mut Record) -> Result<(), SweepError> {
        let instance = self.case.instance(&trial.config)?;
        (record.grid, record.gpu) = (instance.grid().to_vec(), self.case.device().gpu());
        record.program = Some(instance.program()?.digest());
        record.timing.iter_mut().for_each(|timing| timing.method = Runner::METHOD.to_owned());
        if let Some((energy, counters)) = record.energy.as_mut().zip(self.counters) {
            energy.method = format!("{} power, back-to-back runs, warm L2", counters.kind());
        }
        let has_binary = self.bench.target.present || !self.case.device().is_ascend();
        record.compiled = if has_binary { "binary" } else { "plan" }.to_owned();
        record.origin = self.case.kernel().recorded().map(|launch| Origin {
            module: launch.module.clone(),
            autotune_key: launch.autotune_key.clone(),
            list_name: launch.list_name.clone(),
        });
        Ok(())
    }

    fn work(&self, config: &Config) -> f64 {
        self.case.instance(config).map_or(1.0, |instance| instance.work())
    }

    fn modelled_us(&self, trial: &Trial) -> Option<f64> {
        // Only measurements of this kernel know better than its plan.
        let knows_better = !trial.is_simulated || self.ranking.is_corrected();
        self.ranking.time_us(&self.case.instance(&trial.config).ok().filter(|_| knows_better)?)
    }
}

impl Workers<'_> {
    /// One step on a chip: feeds an idle device if anything is ready for it, else waits.
    fn advance(&mut self, threshold: &Threshold) -> Result<(), SweepError> {
        self.bench.devices.home()?;
        if !self.bench.devices.has_idle() {
            return self.take_readings(Duration::MAX).map(drop);
        }
        if let Some((ticket, compiled)) = self.underway.waiting.pop_front() {
            let (instance, sampler) = (self.underway.open[&ticket].clone(), self.sampler(threshold));
            self.bench.devices.submit(ticket, instance, compiled.program.clone(), sampler);
            self.underway.on_device.insert(ticket, compiled);
            return Ok(());
        }
        let patience = if self.bench.devices.has_busy() { Duration::ZERO } else { Duration::MAX };
        match self.bench.compiler.receive_within(patience) {
            Some(answer) => self.take_verdict(answer),
            None => self.take_readings(POLL).map(drop),
        }
    }

    fn sampler(&self, threshold: &Threshold) -> Sampler {
        Sampler { threshold: threshold.clone(), counters: self.counters.cloned() }
    }

    fn take_verdict(&mut self, (ticket, verdict): (usize, Verdict)) -> Result<(), SweepError> {
        let Some(instance) = self.underway.open.remove(&ticket) else { return Ok(()) };
        match self.screen(&instance, verdict)? {
            Screened::Done(trial) => self.underway.ended.push(trial),
            Screened::ForDevice(compiled) => {
                self.underway.open.insert(ticket, instance);
                self.underway.waiting.push_back((ticket, compiled));
            }
        }
        Ok(())
    }

    /// Takes a trial back from a device. False if none came within `patience`.
    fn take_readings(&mut self, patience: Duration) -> Result<bool, SweepError> {
        let Some((ticket, result)) = self.bench.devices.receive(patience) else { return Ok(false) };
        let Some(compiled) = self.underway.on_device.remove(&ticket) else { return Ok(false) };
        let Some(result) = result else {
            self.underway.waiting.push_front((ticket, compiled));
            return Ok(true);
        };
        if let Some(instance) = self.underway.open.remove(&ticket) {
            self.underway.ended.push(measured(&instance, &compiled, result)?);
        }
        Ok(true)
    }

    /// All that can be said before a device takes it as a trial.
    fn screen(&mut self, instance: &Instance, verdict: Verdict) -> Result<Screened, SweepError> {
        let compiled = match verdict {
            Ok(compiled) => compiled,
            Err(fault) => return Ok(Screened::Done(trial(instance, None, outcome_of(fault)?))),
        };
        let outcome = match misfit(&compiled.fit) {
            Some(outcome) => outcome,
            None if !self.bench.target.present => {
                return self.modelled(instance, &compiled).map(Screened::Done);
            }
            None => match self.bench.devices.line_up(instance, &compiled.program) {
                Ok(()) => return Ok(Screened::ForDevice(compiled)),
                Err(fault) => outcome_of(fault)?,
            },
        };
        Ok(Screened::Done(trial(instance, Some(&compiled), outcome)))
    }

    /// The rest of a trial that was compiled outside the search.
    pub fn assess(
        &mut self,
        instance: &Instance,
        verdict: Verdict,
        threshold: &Threshold,
    ) -> Result<Trial, SweepError> {
        match self.screen(instance, verdict)? {
            Screened::Done(trial) => Ok(trial),
            Screened::ForDevice(compiled) => {
                let sampler = self.sampler(threshold);
                let result =
                    self.bench.devices.at_home(|runner| sampler.measure(runner, instance, &compiled.program));
                measured(instance, &compiled, result)
            }
        }
    }
}

/// A fault in a shared round has no owner, so the entrants are then measured apart.
fn round(
    bench: &mut Bench,
    counters: Option<&Counters>,
    entrants: &[&Program],
    samples: usize,
) -> Result<Round, SweepError> {
    let measure = |runner: &mut Runner| {
        let Some(counters) = counters else {
            return Ok(runner.time(entrants, samples)?.into_iter().map(Readings::timed).map(Ok).collect());
        };
        let metered = |load| Ok(Readings { loads: vec![load], ..Readings::default() });
        entrants.iter().map(|program| runner.load(program, counters).map(metered)).collect()
    };
    match bench.devices.at_home(measure) {
        Ok(readings) => Ok(readings),
        Err(fault) if entrants.len() == 1 || matches!(fault, Fault::Fatal(_)) => {
            Ok(vec![Err(outcome_of(fault)?)])
        }
        Err(_) => {
            let apart = entrants.chunks(1).map(|one| round(bench, counters, one, samples));
            Ok(apart.collect::<Result<Vec<_>, _>>()?.concat())
        }
    }
}

fn measured(
    instance: &Instance,
    compiled: &Compiled,
    result: Result<Readings, Fault>,
) -> Result<Trial, SweepError> {
    Ok(match result {
        Ok(Readings { samples_us, loads, check }) => {
            let timed = trial(instance, Some(compiled), Outcome::Measured { samples_us });
            Trial { loads, checks: Vec::from_iter(check), ..timed }
        }
        Err(fault) => trial(instance, Some(compiled), outcome_of(fault)?),
    })
}

pub(super) fn trial(instance: &Instance, compiled: Option<&Compiled>, outcome: Outcome) -> Trial {
    let mut trial = Trial::new(instance.config().clone(), outcome);
    if let Some(compiled) = compiled {
        (trial.buffers, trial.scalar_loops) = (compiled.buffers.clone(), compiled.scalar_loops);
        trial.program = Some(compiled.program.digest());
    }
    trial
}
