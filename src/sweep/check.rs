//! One compiled configuration's modelled time, and the checks that a winner must pass.

use std::time::Instant;

use super::analysis::scalar_loop_findings;
use super::outcome::outcome_of;
use super::tuned_shape::simulated_time;
use super::verify::Verifier;
use super::workers::{Workers, trial};
use super::{Bench, SweepError};
use crate::db::{Outcome, Trial};
use crate::kernel::Instance;
use crate::runtime::{Compiled, Fault};
use crate::space::Config;

/// Of the winner's timeline, as much as a report can draw.
const KEPT_ACTIVITIES: usize = 600;

impl Workers<'_> {
    /// The trial of a configuration that fits, with no chip. The simulator has seen the plan, so its time stands
    /// before a formula's.
    pub(super) fn modelled(&mut self, instance: &Instance, compiled: &Compiled) -> Result<Trial, SweepError> {
        let timing = match simulated_time(self.bench.devices.runner()?, instance, compiled) {
            Ok(timing) => timing,
            Err(fault) => return Ok(trial(instance, Some(compiled), outcome_of(fault)?)),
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
        Ok(Trial { is_simulated, time_unknown, ..trial(instance, Some(compiled), outcome) })
    }

    /// At the ragged sizes always, and on a chip at the tuned ones too. A trial that fails is dropped.
    pub(super) fn check_winner(&mut self, trial: &mut Trial) -> Result<(), SweepError> {
        let instance = self.case.instance(&trial.config)?;
        if !self.bench.target.present {
            return self.check_with_no_chip(&instance, trial);
        }
        let ragged = self.case.kernel().recorded().is_none().then(|| instance.ragged());
        let place = self.bench.target.runs_on().to_owned();
        for sized in [Ok(instance.clone())].into_iter().chain(ragged) {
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

    fn check_with_no_chip(&mut self, instance: &Instance, trial: &mut Trial) -> Result<(), SweepError> {
        let Bench { target, compiler, devices } = &mut *self.bench;
        if !trial.warnings.is_empty()
            || trial.checks.iter().any(|check| check.on.starts_with(target.runs_on()))
        {
            return Ok(());
        }
        let (began, runner) = (Instant::now(), devices.runner()?);
        let verified = compiler.compile_one(instance).and_then(|compiled| {
            let timing = simulated_time(runner, instance, &compiled)?.unwrap_or_default();
            Ok((Verifier { target, compiler, runner }.verify(instance, &compiled)?, timing))
        });
        devices.busy += began.elapsed();
        let (found, timing) = match verified {
            Ok(verified) => verified,
            Err(fault) => return Ok(outcome_of(fault).map(|outcome| trial.outcome = outcome)?),
        };
        if let Some(reason) = found.failure() {
            trial.outcome = Outcome::Wrong { reason };
        } else if found.checks.is_empty() && self.changes_launch(instance)? {
            let reason =
                "a change counts only if it gives the same results, and those cannot be compared".to_owned();
            trial.outcome = Outcome::Error { reason };
        }
        let warnings = found.findings.iter().filter(|finding| !finding.is_error()).cloned();
        trial.warnings =
            warnings.chain(scalar_loop_findings(&timing)).map(|finding| finding.to_string()).collect();
        trial.checks = found.checks;
        trial.timeline = timing.timeline.into_iter().take(KEPT_ACTIVITIES).collect();
        Ok(())
    }

    /// Whether it is a recorded launch under a configuration that its own library would never run.
    fn changes_launch(&self, instance: &Instance) -> Result<bool, SweepError> {
        let (Some(launch), config) = (self.case.kernel().recorded(), instance.config()) else {
            return Ok(false);
        };
        let defaults = self.case.with_defaults(&Config::new())?;
        let has_other_option = config
            .iter()
            .any(|(name, value)| self.case.is_compile_option(name) && defaults.get(name) != Some(value));
        Ok(!launch.lists(config) || (has_other_option && self.case.device().is_ascend()))
    }
}
