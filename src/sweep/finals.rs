//! The narrow part of the funnel: the best trials race, and the first that computes the right result wins.

use std::time::Instant;

use super::analysis::scalar_loop_findings;
use super::ledger::outcome_of;
use super::summary::closest_miss;
use super::verify::{Verifier, simulated_time};
use super::{Bench, Funnel, Progress, SweepError};
use crate::db::{Consumption, Evidence, Objective, Origin, Outcome, Record, RunnerUp, Timing, Trial};
use crate::kernel::Instance;
use crate::runtime::energy::Counters;
use crate::runtime::{Fault, Runner};
use crate::search::summarise;
use crate::space::Config;

/// The winner and its runners-up.
const KEPT: usize = 8;
/// With no chip, a compile option leaves its default only if the plan is this many times as fast with it.
const MIN_OPTION_GAIN: f64 = 1.02;
/// Of the winner's timeline, as much as a report can draw.
const KEPT_ACTIVITIES: usize = 600;

/// A trial that is still in the running, and whether it shares first place.
pub struct Placed {
    pub trial: Trial,
    pub time_us: f64,
    /// What is minimised, for a unit of work.
    pub score: f64,
    pub tie: bool,
}

impl Funnel<'_> {
    pub(super) fn winner(&mut self) -> Result<Record, SweepError> {
        let on_chip = self.bench.target.present;
        if let Some(record) = self
            .ledger
            .stored
            .clone()
            .filter(|r| on_chip && r.shared.is_none() && r.trials as usize == self.ledger.len())
        {
            return Ok(record);
        }
        loop {
            let mut field = self.field();
            if field.is_empty() {
                // For energy: whatever was metered has failed its checks, and a slower trial is left.
                let timed = self.ledger.trials().filter_map(|trial| Some((trial.time_us()?, &trial.config)));
                if let Some((_, config)) = timed.min_by(|a, b| a.0.total_cmp(&b.0)) {
                    self.retry(&config.clone())?;
                    continue;
                }
                let (problem, device) =
                    (self.case.kernel().describe(self.case.problem()), self.case.device().name.clone());
                return Err(SweepError::NoWinner { problem, device, why: closest_miss(&self.ledger) });
            }
            if on_chip {
                field = self.race(field)?;
            } else if let Some(plainer) = self.untried_default(&field[0].trial.config) {
                self.retry(&plainer)?;
                continue;
            }
            (self.report)(Progress::Checking);
            if let Some((first, rest)) = field.split_first_mut()
                && self.passes_checks(&mut first.trial)?
            {
                return self.record(first, rest);
            }
        }
    }

    /// A record for a trial that need not be the best, timed and checked as a winner is. None if it fails.
    pub(super) fn record_of(&mut self, config: &Config) -> Result<Option<Record>, SweepError> {
        if self.ledger.get(config).is_none() {
            // The runner-up of an imported record.
            self.retry(config)?;
        }
        let mut field = Vec::from_iter(self.ledger.get(config).and_then(|trial| self.placed(trial)));
        if self.bench.target.present && !field.is_empty() {
            field = self.race(field)?;
        }
        let Some(only) = field.first_mut() else { return Ok(None) };
        self.passes_checks(&mut only.trial)?.then(|| self.record(only, &[])).transpose()
    }

    /// `config` with each of its compile options in turn put back to the default.
    fn with_default_options(&self, config: &Config) -> Vec<Config> {
        let defaults = self.space.config(&self.space.default_point());
        let is_changed = |(name, value): &(String, _)| {
            self.case.device().is_ascend()
                && self.case.kernel().is_option(name)
                && config.get(name) != Some(value)
        };
        defaults
            .into_iter()
            .filter(is_changed)
            .map(|setting| config.clone().into_iter().chain([setting]).collect())
            .collect()
    }

    fn untried_default(&self, config: &Config) -> Option<Config> {
        let is_new =
            |plainer: &Config| self.ledger.get(plainer).is_none() && self.case.instance(plainer).is_ok();
        self.with_default_options(config)
            .into_iter()
            .find(is_new)
            .filter(|_| self.options.budget.is_none_or(|most| self.ledger.len() < 2 * most))
    }

    fn retry(&mut self, config: &Config) -> Result<(), SweepError> {
        let instance = self.case.instance(config)?;
        let verdict = self.bench.compiler.compile_one(&instance);
        let trial = self.assess(&instance, verdict)?;
        Ok(self.ledger.enter(trial)?)
    }

    /// The model may have learnt since a modelled trial was stored.
    pub(super) fn time_now(&self, trial: &Trial) -> Option<f64> {
        let remodelled = || self.ranking.time_us(&self.case.instance(&trial.config).ok()?);
        match trial.outcome {
            // Only measurements of this kernel know better than its plan.
            Outcome::Modelled { time_us } if trial.is_simulated && !self.ranking.is_corrected() => {
                Some(time_us)
            }
            Outcome::Modelled { time_us } => remodelled().or(Some(time_us)),
            _ => trial.time_us(),
        }
    }

    pub(super) fn score_now(&self, trial: &Trial) -> Option<f64> {
        let cost = match self.options.objective {
            Objective::Time => self.time_now(trial),
            Objective::Energy => trial.energy_uj(),
        };
        Some(cost? / self.work(&trial.config))
    }

    pub(super) fn placed(&self, trial: &Trial) -> Option<Placed> {
        Some(Placed {
            score: self.score_now(trial)?,
            time_us: self.time_now(trial)?,
            trial: trial.clone(),
            tie: false,
        })
    }

    /// Best first. Of trials that cost the same, the one with most parameters at their defaults leads.
    fn field(&self) -> Vec<Placed> {
        let defaults = self.space.config(&self.space.default_point());
        let changes = |config: &Config| {
            config.iter().filter(|(name, value)| defaults.get(*name) != Some(value)).count()
        };
        let mut field: Vec<Placed> = self.ledger.trials().filter_map(|trial| self.placed(trial)).collect();
        for placed in field.iter_mut().filter(|_| !self.bench.target.present) {
            placed.score *=
                MIN_OPTION_GAIN.powi(self.with_default_options(&placed.trial.config).len() as i32);
        }
        let order = |placed: &Placed| (changes(&placed.trial.config), placed.trial.config.clone());
        field.sort_by(|a, b| a.score.total_cmp(&b.score).then_with(|| order(a).cmp(&order(b))));
        let best = field.first().map(|placed| placed.score);
        field
            .into_iter()
            .take(KEPT)
            .map(|placed| Placed { tie: Some(placed.score) == best, ..placed })
            .collect()
    }

    /// At the ragged sizes always, and on a chip at the tuned ones too. A trial that fails is dropped.
    fn passes_checks(&mut self, trial: &mut Trial) -> Result<bool, SweepError> {
        let instance = self.case.instance(&trial.config)?;
        if !self.bench.target.present {
            return self.passes_with_no_chip(&instance, trial);
        }
        let place = self.bench.target.runs_on().to_owned();
        let ragged = self.case.kernel().recorded().is_none().then(|| instance.ragged());
        for sized in [Ok(instance.clone())].into_iter().chain(ragged) {
            let result = match sized {
                Ok(sized)
                    if trial
                        .checks
                        .iter()
                        .any(|c| c.on == place && c.shape == sized.case().problem().shape) =>
                {
                    continue;
                }
                Ok(sized) => self.bench.devices.at_home(|runner| runner.check(&sized)),
                Err(error) => {
                    Err(Fault::Raised(format!("it cannot be checked at the sizes of [check.at]: {error}")))
                }
            };
            match result {
                Ok(check) => trial.checks.push(check),
                Err(fault) => trial.outcome = outcome_of(fault)?,
            }
            self.ledger.enter(trial.clone())?;
            if trial.time_us().is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn passes_with_no_chip(&mut self, instance: &Instance, trial: &mut Trial) -> Result<bool, SweepError> {
        let changed_options = self.with_default_options(instance.config()).len();
        let Bench { target, compiler, devices } = &mut *self.bench;
        if !trial.warnings.is_empty()
            || trial.checks.iter().any(|check| check.on.starts_with(target.runs_on()))
        {
            return Ok(true);
        }
        let (began, runner) = (Instant::now(), devices.runner()?);
        let verified = compiler.compile_one(instance).and_then(|compiled| {
            let timing = simulated_time(runner, instance, &compiled)?.unwrap_or_default();
            Ok((Verifier { target, compiler, runner }.verify(instance, &compiled)?, timing))
        });
        devices.busy += began.elapsed();
        match verified {
            Ok((found, timing)) => {
                trial.outcome =
                    found.failure().map_or(trial.outcome.clone(), |reason| Outcome::Wrong { reason });
                let is_change = self
                    .case
                    .kernel()
                    .recorded()
                    .is_some_and(|launch| !launch.lists(instance.config()) || changed_options > 0);
                if is_change && found.checks.is_empty() && !found.is_wrong() {
                    let reason =
                        "a change counts only if it gives the same results, and those cannot be compared"
                            .to_owned();
                    trial.outcome = Outcome::Error { reason };
                }
                let warnings = found.findings.iter().filter(|finding| !finding.is_error()).cloned();
                trial.warnings = warnings
                    .chain(scalar_loop_findings(&timing))
                    .map(|finding| finding.to_string())
                    .collect();
                trial.checks = found.checks;
                trial.timeline = timing.timeline.into_iter().take(KEPT_ACTIVITIES).collect();
            }
            Err(fault) => trial.outcome = outcome_of(fault)?,
        }
        self.ledger.enter(trial.clone())?;
        Ok(trial.time_us().is_some())
    }

    fn record(&self, first: &Placed, rest: &[Placed]) -> Result<Record, SweepError> {
        let trial = &first.trial;
        let timing = match &trial.outcome {
            Outcome::Measured { samples_us } => Some(Timing {
                interval_us: summarise(samples_us).interval_us,
                samples: samples_us.len() as u32,
                method: Runner::METHOD.to_owned(),
            }),
            _ => None,
        };
        let runner_up = |placed: &Placed| RunnerUp {
            config: placed.trial.config.clone(),
            time_us: placed.time_us,
            energy_uj: placed.trial.energy_uj(),
            tie: placed.tie,
        };
        let consumption = |(energy_uj, counters): (f64, &Counters)| Consumption {
            energy_uj,
            interval_uj: summarise(&trial.samples_uj()).interval_us,
            watts: trial.loads.iter().map(|load| load.watts).sum::<f64>() / trial.loads.len() as f64,
            samples: trial.loads.len() as u32,
            method: format!("{} power, back-to-back runs, warm L2", counters.kind()),
        };
        let has_binary = self.bench.target.present || !self.case.device().is_ascend();
        Ok(Record {
            key: self.ledger.key.clone(),
            config: trial.config.clone(),
            grid: self.case.instance(&trial.config)?.grid().to_vec(),
            time_us: first.time_us,
            evidence: if timing.is_some() { Evidence::Measured } else { Evidence::Modelled },
            timing,
            energy: trial.energy_uj().zip(self.counters).map(consumption),
            compiled: if has_binary { "binary" } else { "plan" }.to_owned(),
            buffers: trial.buffers.clone(),
            checks: trial.checks.clone(),
            runners_up: rest.iter().map(runner_up).collect(),
            trials: self.ledger.len() as u32,
            shared: None,
            origin: self.case.kernel().recorded().map(|launch| Origin {
                module: launch.module.clone(),
                autotune_key: launch.autotune_key.clone(),
                list_name: launch.list_name.clone(),
            }),
            gpu: self.case.device().gpu(),
            warnings: trial.warnings.clone(),
            time_unknown: trial.time_unknown.clone(),
        })
    }
}
