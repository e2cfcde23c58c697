//! From the compiler's verdict to a trial, and what trials cost.

use super::ledger::{misfit, outcome_of};
use super::measure::Readings;
use super::verify::simulated_time;
use super::{Funnel, SweepError};
use crate::db::{Outcome, Trial};
use crate::kernel::Instance;
use crate::runtime::{Compiled, Fault, Verdict};
use crate::space::Config;

/// A configuration that the compiler has seen.
pub enum Screened {
    Done(Trial),
    ForDevice(Compiled),
}

impl Funnel<'_> {
    /// All that can be said before a device takes it as a trial.
    pub(super) fn screen(&mut self, instance: &Instance, verdict: Verdict) -> Result<Screened, SweepError> {
        let compiled = match verdict {
            Ok(compiled) => compiled,
            Err(fault) => {
                return Ok(Screened::Done(Trial::new(instance.config().clone(), outcome_of(fault)?)));
            }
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
        Ok(Screened::Done(trial(instance, &compiled, outcome)))
    }

    /// The whole way, for a trial outside the search.
    pub(super) fn assess(&mut self, instance: &Instance, verdict: Verdict) -> Result<Trial, SweepError> {
        match self.screen(instance, verdict)? {
            Screened::Done(trial) => Ok(trial),
            Screened::ForDevice(compiled) => {
                let (bar, program) = (self.bar(instance).metering_all(), &compiled.program);
                measured(
                    instance,
                    &compiled,
                    self.bench.devices.at_home(|runner| bar.measure(runner, instance, program)),
                )
            }
        }
    }

    /// The simulator has seen the plan, so its time stands before a formula's.
    fn modelled(&mut self, instance: &Instance, compiled: &Compiled) -> Result<Trial, SweepError> {
        let timing = match simulated_time(self.bench.devices.runner()?, instance, compiled) {
            Ok(timing) => timing,
            Err(fault) => return Ok(trial(instance, compiled, outcome_of(fault)?)),
        };
        let formula = self.ranking.time_us(instance);
        // A formula knows what the data usually are.
        let timing = timing.filter(|timing| timing.unknown.is_none() || formula.is_none());
        let outcome = match timing.as_ref().map(|timing| timing.estimate.time_us).or(formula) {
            Some(time_us) => Outcome::Modelled { time_us },
            None => Outcome::Error {
                reason: "the model has no time for it; give the kernel a cost.toml".to_owned(),
            },
        };
        let (is_simulated, time_unknown) = (timing.is_some(), timing.and_then(|timing| timing.unknown));
        Ok(Trial { is_simulated, time_unknown, ..trial(instance, compiled, outcome) })
    }

    pub(super) fn work(&self, config: &Config) -> f64 {
        self.case.instance(config).map_or(1.0, |instance| instance.work())
    }

    /// What the sweep minimises.
    fn score(&self, trial: &Trial) -> Option<f64> {
        Some(trial.cost(self.options.objective)? / self.work(&trial.config))
    }

    /// What the search is told. A trial too slow to be metered is poor and no failure, so it goes at the leader's power.
    pub(super) fn steering_score(&self, trial: &Trial) -> Option<f64> {
        self.score(trial).or_else(|| {
            Some(trial.time_us()? * self.leader()?.loads.first()?.watts / self.work(&trial.config))
        })
    }

    pub(super) fn leader(&self) -> Option<&Trial> {
        let scored = self.ledger.trials().filter_map(|trial| Some((self.score(trial)?, trial)));
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, trial)| trial)
    }
}

pub fn measured(
    instance: &Instance,
    compiled: &Compiled,
    result: Result<Readings, Fault>,
) -> Result<Trial, SweepError> {
    Ok(match result {
        Ok(Readings { samples_us, loads, check }) => {
            let timed = trial(instance, compiled, Outcome::Measured { samples_us });
            Trial { loads, checks: Vec::from_iter(check), ..timed }
        }
        Err(fault) => trial(instance, compiled, outcome_of(fault)?),
    })
}

fn trial(instance: &Instance, compiled: &Compiled, outcome: Outcome) -> Trial {
    let bare = Trial::new(instance.config().clone(), outcome);
    Trial { buffers: compiled.buffers.clone(), scalar_loops: compiled.scalar_loops, ..bare }
}
