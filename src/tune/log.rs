//! One problem's trials, old and new, saved as they come.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use crate::db::{Database, DbError, Key, Outcome, Record, Trial};
use crate::space::{Config, describe};

/// The most work that a kill can lose.
const SAVE_EVERY: Duration = Duration::from_secs(1);

pub struct TrialLog<'a> {
    database: Option<&'a Database>,
    pub key: Key,
    trials: IndexMap<Config, Trial>,
    /// Whether this run's times are measured.
    is_measured: bool,
    /// How many came from earlier runs. They are the first.
    pub resumed: usize,
    /// The record of an earlier run, if it is of this run's evidence.
    pub stored: Option<Record>,
    /// Timed on the chip by an earlier run. A run without the chip must not write over them.
    measured_elsewhere: BTreeSet<Config>,
    unsaved: BTreeSet<usize>,
    saved_at: Instant,
}

impl<'a> TrialLog<'a> {
    /// One that goes on from `trials`, and saves nothing.
    pub fn in_memory(key: Key, trials: Vec<Trial>) -> Self {
        let trials: IndexMap<_, _> = trials.into_iter().map(|trial| (trial.config.clone(), trial)).collect();
        Self {
            database: None,
            key,
            is_measured: true,
            resumed: trials.len(),
            trials,
            stored: None,
            measured_elsewhere: BTreeSet::new(),
            unsaved: BTreeSet::new(),
            saved_at: Instant::now(),
        }
    }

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
        if !on_chip && key.device.starts_with("Ascend") {
            trials.retain(|trial| trial.time_us().is_none() || trial.program.is_some());
        }
        if trials.iter().all(|trial| trial.time_us().is_none()) {
            // When everything failed the machine may have been at fault, so only the compiler's verdicts stand.
            trials.retain(|trial| trial.outcome.is_misfit());
        }
        let stored = database.record(&key)?.filter(|record| !fresh && record.timing.is_some() == on_chip);
        Ok(Self {
            database: Some(database),
            is_measured: on_chip,
            stored,
            measured_elsewhere,
            ..Self::in_memory(key, trials)
        })
    }

    /// A new log takes over the trials of the same problem under other source hashes, where `is_same_program`.
    /// Their times and misfits hold. Their checks do not, because the reference or the tolerance may have changed.
    pub fn inherit(&mut self, is_same_program: impl Fn(&Trial) -> bool) -> Result<(), DbError> {
        let Some(database) = self.database.filter(|database| !database.has_trials(&self.key)) else {
            return Ok(());
        };
        let mut any_sizes = self.key.clone();
        any_sizes.problem.shape.values_mut().for_each(|size| *size = 0);
        let is_edition = |key: &&Key| {
            key.kernel == any_sizes.kernel
                && key.compiler == any_sizes.compiler
                && key.without_versions() == any_sizes.without_versions()
        };
        let snapshot = database.snapshot()?;
        let editions = snapshot.partitions().iter().map(|partition| &partition.key).filter(is_edition);
        for source_hash in editions.map(|key| key.source_hash.clone()).collect::<BTreeSet<_>>() {
            for trial in database.trials(&Key { source_hash, ..self.key.clone() })? {
                let is_measured = self.is_measured && matches!(trial.outcome, Outcome::Measured { .. });
                if (is_measured || trial.outcome.is_misfit()) && is_same_program(&trial) {
                    self.enter(Trial { checks: Vec::new(), warnings: Vec::new(), ..trial })?;
                }
            }
        }
        self.resumed = self.len();
        Ok(())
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
        self.database
            .filter(|_| !unsaved.is_empty())
            .map_or(Ok(()), |database| database.add_trials(&self.key, &unsaved))
    }

    /// The dropped trial that came closest to working, and what stopped it.
    pub fn closest_miss(&self) -> String {
        let distance = |trial: &&Trial| match trial.outcome {
            Outcome::Wrong { .. } => 0.0,
            Outcome::Fallback => 1.0,
            Outcome::Overflow { needed, available, .. } => 1.0 + needed as f64 / available as f64,
            _ => f64::MAX,
        };
        let closest = self.trials().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let miss = closest.and_then(|trial| Some((describe(&trial.config), trial.outcome.why_dropped()?.1)));
        let (config, reason) = miss.unwrap_or_default();
        format!("The closest miss of {} tried is {config}: {reason}", self.len())
    }
}
