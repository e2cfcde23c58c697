//! A sweep's trials, old and new, saved as it goes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use crate::db::{Database, DbError, Key, Outcome, Record, Trial};
use crate::model::Fit;
use crate::runtime::{Fault, RuntimeError};
use crate::space::Config;

/// The most work that a kill can lose.
const SAVE_EVERY: Duration = Duration::from_secs(1);

pub struct Ledger<'a> {
    database: &'a Database,
    pub key: Key,
    trials: IndexMap<Config, Trial>,
    /// How many came from earlier runs.
    pub resumed: usize,
    /// The record of an earlier run, if it is of this run's evidence.
    pub stored: Option<Record>,
    /// Timed on the chip by an earlier run. A run without the chip must not write over them.
    measured_elsewhere: BTreeSet<Config>,
    unsaved: BTreeSet<usize>,
    saved_at: Instant,
}

impl<'a> Ledger<'a> {
    pub fn open(database: &'a Database, key: Key, on_chip: bool, fresh: bool) -> Result<Self, DbError> {
        if fresh {
            database.clear_trials(&key)?;
        }
        let mut trials = database.trials(&key)?;
        let measured =
            trials.iter().filter(|trial| !on_chip && matches!(trial.outcome, Outcome::Measured { .. }));
        let measured_elsewhere = measured.map(|trial| trial.config.clone()).collect();
        // A time of the other kind of evidence is no trial of this sweep.
        trials.retain(|trial| {
            trial.time_us().is_none() || matches!(trial.outcome, Outcome::Measured { .. }) == on_chip
        });
        // A release with no simulator took its times from totals, and its checks from the source alone.
        if !on_chip
            && key.device.starts_with("Ascend")
            && !trials.iter().any(|trial| trial.is_simulated || !trial.timeline.is_empty())
        {
            trials.retain(|trial| trial.time_us().is_none());
        }
        if trials.iter().all(|trial| trial.time_us().is_none()) {
            // When everything failed the machine may have been at fault, so only the compiler's verdicts stand.
            trials.retain(|trial| matches!(trial.outcome, Outcome::Fallback | Outcome::Overflow { .. }));
        }
        let stored = database.record(&key)?.filter(|record| !fresh && record.timing.is_some() == on_chip);
        let trials: IndexMap<_, _> = trials.into_iter().map(|trial| (trial.config.clone(), trial)).collect();
        Ok(Self {
            database,
            key,
            resumed: trials.len(),
            trials,
            stored,
            measured_elsewhere,
            unsaved: BTreeSet::new(),
            saved_at: Instant::now(),
        })
    }

    pub fn len(&self) -> usize {
        self.trials.len()
    }

    pub fn get(&self, config: &Config) -> Option<&Trial> {
        self.trials.get(config)
    }

    pub fn trials(&self) -> impl Iterator<Item = &Trial> {
        self.trials.values()
    }

    /// The trial that got furthest through the funnel.
    pub fn closest_miss(&self) -> Option<&Trial> {
        self.trials().min_by(|a, b| excess(a).total_cmp(&excess(b)))
    }

    /// Adds a trial, or replaces that of the same configuration.
    pub fn enter(&mut self, trial: Trial) -> Result<(), DbError> {
        self.unsaved.insert(self.trials.insert_full(trial.config.clone(), trial).0);
        if self.saved_at.elapsed() > SAVE_EVERY { self.save() } else { Ok(()) }
    }

    pub fn save(&mut self) -> Result<(), DbError> {
        let mut unsaved: Vec<Trial> =
            std::mem::take(&mut self.unsaved).into_iter().map(|i| self.trials[i].clone()).collect();
        unsaved.retain(|trial| !self.measured_elsewhere.contains(&trial.config));
        self.saved_at = Instant::now();
        if unsaved.is_empty() { Ok(()) } else { self.database.add_trials(&self.key, &unsaved) }
    }
}

/// What a fault makes of a trial, unless it ends the sweep.
pub fn outcome_of(fault: Fault) -> Result<Outcome, RuntimeError> {
    match fault {
        Fault::Raised(reason) => Ok(Outcome::Error { reason }),
        Fault::Wrong(reason) => Ok(Outcome::Wrong { reason }),
        Fault::Hung(limit) => Ok(Outcome::Hung { seconds: limit.as_secs() }),
        Fault::Crashed(reason) => Ok(Outcome::Crashed { reason }),
        Fault::Fatal(error) => Err(error),
    }
}

/// None for a configuration that fits as asked.
pub fn misfit(fit: &Fit) -> Option<Outcome> {
    match *fit {
        Fit::Fits => None,
        Fit::Fallback => Some(Outcome::Fallback),
        Fit::Overflow { memory, needed, available } => Some(Outcome::Overflow { memory, needed, available }),
    }
}

/// None where the outcome does not tell.
pub fn fit_of(outcome: &Outcome) -> Option<Fit> {
    match *outcome {
        Outcome::Fallback => Some(Fit::Fallback),
        Outcome::Overflow { memory, needed, available } => Some(Fit::Overflow { memory, needed, available }),
        Outcome::Measured { .. } | Outcome::Modelled { .. } | Outcome::Wrong { .. } => Some(Fit::Fits),
        _ => None,
    }
}

pub fn excess(trial: &Trial) -> f64 {
    fit_of(&trial.outcome).map_or(f64::INFINITY, Fit::excess)
}
