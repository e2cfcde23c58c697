//! The best trials race, and the first that passes its checks wins.

use super::{Evaluator, Progress, Timer, Tuner};
use crate::db::{Consumption, Evidence, Outcome, Record, RunnerUp, Timing, Trial};
use crate::search::summarise;
use crate::space::Config;

const MAX_RUNNERS_UP: usize = 7;
const MAX_TRIAL_TIMES: usize = 32;

/// A trial that is still in the running.
#[derive(Clone)]
pub struct Finalist {
    pub trial: Trial,
    pub time_us: f64,
    /// What is minimised, for a unit of work.
    pub score: f64,
    /// It shares first place.
    pub tie: bool,
}

impl<E: Evaluator> Tuner<'_, E> {
    /// None if every trial was dropped.
    pub fn winner(&mut self) -> Result<Option<Record>, E::Error> {
        let timer = self.evaluator.timer();
        let is_current =
            |record: &&Record| record.shared.is_none() && record.trials as usize == self.log.len();
        if let Some(record) = self.log.stored.as_ref().filter(is_current).filter(|_| timer != Timer::Model) {
            return Ok(Some(record.clone()));
        }
        loop {
            if self.contenders().is_empty() {
                // For energy: whatever was metered has failed its checks, and a slower trial may be left.
                let timed = self.log.trials().filter_map(|trial| Some((trial.time_us()?, &trial.config)));
                let Some((_, config)) = timed.min_by(|a, b| a.0.total_cmp(&b.0)) else { return Ok(None) };
                self.evaluate(&config.clone())?;
                continue;
            }
            let field = match timer {
                Timer::Model => self.without_unproven_options()?,
                Timer::WallClock => with_ties(self.contenders()),
                Timer::Device => self.race(self.contenders())?,
            };
            (self.report)(Progress::Checking);
            if let Some(record) = self.checked_record(field)? {
                return Ok(Some(record));
            }
        }
    }

    /// A record for a trial that need not be the best, timed and checked as a winner is. None if it fails.
    pub fn record_of(&mut self, config: &Config) -> Result<Option<Record>, E::Error> {
        if self.log.get(config).is_none() {
            // The runner-up of an imported record.
            self.evaluate(config)?;
        }
        let mut field = Vec::from_iter(self.log.get(config).and_then(|trial| self.contender(trial)));
        if self.evaluator.timer() == Timer::Device && !field.is_empty() {
            field = self.race(field)?;
        }
        self.checked_record(field)
    }

    pub(super) fn contender(&self, trial: &Trial) -> Option<Finalist> {
        let (score, time_us) = (self.score(trial)?, self.time_us(trial)?);
        let score = if trial.time_unknown.is_some() { f64::INFINITY } else { score };
        // A caller's timer may say zero, which no record can hold.
        Some(Finalist { score, time_us: time_us.max(f64::EPSILON), trial: trial.clone(), tie: false })
    }

    /// Best first. Of trials that cost the same, the one with most parameters at their defaults leads.
    /// A lower bound ranks nothing, so trials of unknown time come last, and all cost the same.
    pub(super) fn contenders(&self) -> Vec<Finalist> {
        let defaults = self.plan.config(&self.plan.space.default_point());
        let changes = |config: &Config| {
            config.iter().filter(|(name, value)| defaults.get(*name) != Some(value)).count()
        };
        let mut field: Vec<Finalist> = self.log.trials().filter_map(|trial| self.contender(trial)).collect();
        let order = |one: &Finalist| (changes(&one.trial.config), one.trial.config.clone());
        field.sort_by(|a, b| a.score.total_cmp(&b.score).then_with(|| order(a).cmp(&order(b))));
        field
    }

    /// The record of the first of `field`. None if that fails its checks, which drops it.
    fn checked_record(&mut self, mut field: Vec<Finalist>) -> Result<Option<Record>, E::Error> {
        let Some((first, rest)) = field.split_first_mut() else { return Ok(None) };
        self.evaluator.check(&mut first.trial)?;
        if self.log.get(&first.trial.config) != Some(&first.trial) {
            self.log.enter(first.trial.clone())?;
        }
        first.trial.time_us().map(|_| self.record(first, rest)).transpose()
    }

    fn record(&self, first: &Finalist, rest: &[Finalist]) -> Result<Record, E::Error> {
        let trial = &first.trial;
        let mut record = Record::bare(self.log.key.clone(), trial.config.clone(), first.time_us);
        if let Outcome::Measured { samples_us } = &trial.outcome {
            let (interval_us, samples) = (summarise(samples_us).interval_us, samples_us.len() as u32);
            record.timing = Some(Timing { interval_us, samples, method: String::new() });
            record.evidence = Evidence::Measured;
            let measured =
                self.log.trials().filter(|trial| matches!(trial.outcome, Outcome::Measured { .. }));
            let times =
                measured.filter_map(|trial| Some((crate::space::describe(&trial.config), trial.time_us()?)));
            record.trial_times = times.take(MAX_TRIAL_TIMES).collect();
        }
        record.energy = trial.energy_uj().map(|energy_uj| Consumption {
            energy_uj,
            interval_uj: summarise(&trial.samples_uj()).interval_us,
            watts: trial.loads.iter().map(|load| load.watts).sum::<f64>() / trial.loads.len() as f64,
            samples: trial.loads.len() as u32,
            method: String::new(),
        });
        let runner_up = |other: &Finalist| RunnerUp {
            config: other.trial.config.clone(),
            time_us: other.time_us,
            energy_uj: other.trial.energy_uj(),
            tie: other.tie,
        };
        // A runner-up cannot say that its time is unknown.
        let rest = rest.iter().filter(|other| other.trial.time_unknown.is_none());
        record.runners_up = rest.take(MAX_RUNNERS_UP).map(runner_up).collect();
        (record.buffers, record.checks) = (trial.buffers.clone(), trial.checks.clone());
        (record.warnings, record.time_unknown) = (trial.warnings.clone(), trial.time_unknown.clone());
        record.trials = self.log.len() as u32;
        self.evaluator.annotate(trial, &mut record).map(|()| record)
    }
}

/// Marks those that cost exactly what the first does.
pub fn with_ties(mut field: Vec<Finalist>) -> Vec<Finalist> {
    let best = field.first().map(|first| first.score);
    field.iter_mut().for_each(|one| one.tie = Some(one.score) == best);
    field
}
