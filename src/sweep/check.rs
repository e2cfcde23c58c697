//! One compiled configuration's modelled time, and the checks that a winner must pass.

use super::SweepError;
use super::outcome::outcome_of;
use super::workers::Workers;
use crate::db::{Outcome, Record, Trial};
use crate::kernel::Instance;
use crate::model::estimate_from_plans;
use crate::runtime::{Compiled, Fault};

/// The time that the compiler's plans show.
fn plan_time_us(instance: &Instance, compiled: &Compiled) -> Option<f64> {
    Some(estimate_from_plans(instance, &compiled.program, &compiled.plans)?.time_us)
}

impl Workers<'_> {
    /// The trial of a configuration that fits, with no chip to time it on.
    pub(super) fn modelled(&self, instance: &Instance, compiled: &Compiled) -> Trial {
        let plan_us = plan_time_us(instance, compiled);
        let outcome = match self.ranking.time_us(instance).or(plan_us) {
            Some(time_us) => Outcome::Modelled { time_us },
            None => Outcome::Error {
                reason: "the model has no time for it; give the kernel a cost.toml".to_owned(),
            },
        };
        Trial { plan_us, ..super::workers::trial(instance, Some(compiled), outcome) }
    }

    /// At the ragged sizes always, and on a chip at the tuned ones too. A trial that fails is dropped.
    pub(super) fn check_winner(&mut self, trial: &mut Trial) -> Result<(), SweepError> {
        let instance = self.case.instance(&trial.config)?;
        let tuned = self.bench.target.present.then(|| Ok(instance.clone()));
        let place = self.bench.target.runs_on().to_owned();
        for sized in tuned.into_iter().chain([instance.ragged()]) {
            let is_checked = |sized: &Instance| {
                let shape = &sized.case().problem().shape;
                trial.checks.iter().any(|check| check.on.starts_with(&place) && check.shape == *shape)
            };
            let result = match sized {
                Ok(sized) if is_checked(&sized) => continue,
                Ok(sized) => self.bench.devices.at_home(|runner| runner.check(&sized)),
                Err(error) => {
                    Err(Fault::Raised(format!("it cannot be checked at the sizes of [check.at]: {error}")))
                }
            };
            match result {
                Ok(check) => trial.checks.push(check),
                Err(fault) => {
                    trial.outcome = outcome_of(fault)?;
                    break;
                }
            }
        }
        Ok(())
    }

    /// Says in the record how far its winner was compiled and checked.
    pub(super) fn describe_evidence(&self, _trial: &Trial, record: &mut Record) {
        let has_binary = self.bench.target.present || !self.case.device().is_ascend();
        record.compiled = if has_binary { "binary" } else { "plan" }.to_owned();
    }
}
