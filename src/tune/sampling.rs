//! What one trial does on a device: as little as shows that it cannot win.

use super::Timer;
use crate::db::{Checked, Load, Objective, Outcome, Trial};
use crate::search::{is_clear_loser, summarise};

/// Samples that show a clear loser, and the most that a contender gets before the race.
const FIRST_SAMPLES: usize = 2;
const CONTENDER_SAMPLES: usize = 6;
/// A contender gets fewer once they would take longer than this.
const CONTENDER_US: f64 = 10_000.0;
/// Whatever is this many times slower than the leader would have to run on under half its power, and is not
/// worth the second that metering takes.
const ENERGY_REACH: f64 = 2.0;

/// One compiled configuration on a device.
pub trait Probe {
    type Error;

    /// Microseconds.
    fn time(&mut self, samples: usize) -> Result<Vec<f64>, Self::Error>;

    /// Its power, where the objective is energy.
    fn meter(&mut self) -> Result<Option<Load>, Self::Error> {
        Ok(None)
    }

    /// None where it has been checked already.
    fn check(&mut self) -> Result<Option<Checked>, Self::Error> {
        Ok(None)
    }
}

#[derive(Clone, Default)]
pub struct Readings {
    pub samples_us: Vec<f64>,
    pub loads: Vec<Load>,
    pub check: Option<Checked>,
}

impl Readings {
    pub fn timed(samples_us: Vec<f64>) -> Self {
        Self { samples_us, ..Self::default() }
    }

    pub(super) fn costs(&self, objective: Objective) -> Vec<f64> {
        match objective {
            Objective::Time => self.samples_us.clone(),
            Objective::Energy => self.loads.iter().map(Load::energy_uj).collect(),
        }
    }
}

/// What a trial has to beat: the leader's samples and cost, for a unit of work.
#[derive(Clone)]
pub struct Threshold {
    samples_us: Vec<f64>,
    cost: f64,
    objective: Objective,
    timer: Timer,
}

impl Threshold {
    /// `leader` comes with its work.
    pub(super) fn new(leader: Option<(&Trial, f64)>, objective: Objective, timer: Timer) -> Self {
        let mut threshold = Self { samples_us: Vec::new(), cost: f64::INFINITY, objective, timer };
        if let Some((leader @ Trial { outcome: Outcome::Measured { samples_us }, .. }, work)) = leader {
            threshold.samples_us = samples_us.iter().map(|us| us / work).collect();
            threshold.cost = leader.cost(objective).map_or(f64::INFINITY, |cost| cost / work);
        }
        threshold
    }

    /// For a trial whose energy is wanted however slow it is.
    pub fn metering_all(mut self) -> Self {
        self.samples_us.retain(|_| self.objective != Objective::Energy);
        self
    }

    /// Whatever would take the lead is checked first, so that nothing is dropped for losing to a wrong kernel.
    pub fn sample<P: Probe>(&self, probe: &mut P, work: f64) -> Result<Readings, P::Error> {
        if self.timer == Timer::WallClock {
            return probe.time(1).map(Readings::timed);
        }
        let mut samples_us = probe.time(FIRST_SAMPLES)?;
        let reach = if self.objective == Objective::Energy { ENERGY_REACH } else { 1.0 };
        let within_reach: Vec<f64> = self.samples_us.iter().map(|us| us * work * reach).collect();
        if !within_reach.is_empty() && is_clear_loser(&samples_us, &within_reach) {
            return Ok(Readings::timed(samples_us));
        }
        let more = CONTENDER_SAMPLES.min((CONTENDER_US / summarise(&samples_us).centre_us) as usize);
        if more > 0 {
            samples_us.extend(probe.time(more)?);
        }
        let load = probe.meter()?;
        let cost = load.map_or_else(|| summarise(&samples_us).centre_us, |load| load.energy_uj());
        let check = if cost < self.cost * work { probe.check()? } else { None };
        Ok(Readings { samples_us, loads: Vec::from_iter(load), check })
    }
}
