//! From a space to a winner's record: the search, the sampling, the race and the last check.
//!
//! An [`Evaluator`] compiles, checks and times. Everything that is decided about its answers is decided here,
//! for sweeps and for the Python decorator alike.

mod evaluator;
mod explore;
mod finals;
mod log;
mod options;
mod outcome;
mod overflows;
mod proposer;
mod race;
mod sampling;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

pub use evaluator::{Evaluator, Round, Timer};
pub use log::TrialLog;
pub use outcome::misfit;
pub use sampling::{Probe, Readings, Threshold};

use crate::db::{Objective, Outcome, Trial};
use crate::device::Memory;
use crate::search::{Hints, Strategy};
use crate::space::{Config, Point, Space, Value};

/// How far a sweep has come.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// `done` trials of at most `most`. `best` is in microseconds or microjoules, by the objective.
    Trying { done: usize, most: usize, best: Option<f64> },
    /// The fastest few are timed again, in turns.
    Racing { finalists: usize },
    /// The winner's results are checked.
    Checking,
}

/// Why a sweep stopped trying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    Converged,
    Exhausted,
    BudgetSpent,
    OutOfTime,
    /// It had a record, and was told to leave those.
    Skipped,
}

/// The modelled bytes that a point takes of one memory, or of all of them together.
pub type Footprint = Arc<dyn Fn(&[u32], Option<Memory>) -> Option<f64>>;

/// What is searched, and how hard.
pub struct Plan {
    /// The legal configurations.
    pub space: Space,
    /// Those of them that are expected to fit.
    pub fitting: Space,
    /// A value that stands for a parameter which a configuration leaves out.
    pub unset: Option<Value>,
    pub hints: Hints,
    pub footprint: Option<Footprint>,
    /// Follow the prior's ranking instead of searching, because trials would only repeat the prior's times.
    pub follows_prior: bool,
    /// Compile options, with the defaults that a modelled winner keeps unless its plan shows a gain.
    pub option_defaults: Config,
    pub strategy: Strategy,
    pub seed: u64,
    /// Earlier trials count too.
    pub max_trials: usize,
    /// The limit while no configuration has worked.
    pub max_failed_trials: usize,
    pub stops_when_converged: bool,
    /// The race and the winner's checks come after it.
    pub time: Option<Duration>,
}

impl Plan {
    /// A guided search with no model, and no limit but `max_trials`.
    pub fn new(space: Space, max_trials: usize) -> Self {
        Self {
            fitting: space.clone(),
            space,
            unset: None,
            hints: Hints::default(),
            footprint: None,
            follows_prior: false,
            option_defaults: Config::new(),
            strategy: Strategy::Guided,
            seed: 0,
            max_trials,
            max_failed_trials: max_trials,
            stops_when_converged: false,
            time: None,
        }
    }

    pub fn config(&self, point: &[u32]) -> Config {
        let mut config = self.space.config(point);
        config.retain(|_, value| self.unset.as_ref() != Some(value));
        config
    }

    /// The point most like `config`.
    pub fn point(&self, config: &Config) -> Point {
        let index = |param: &crate::space::Param| {
            config
                .get(&param.name)
                .or(self.unset.as_ref())
                .map_or(param.default, |value| param.nearest(value))
        };
        self.space.params().iter().map(index).collect()
    }
}

/// One problem on its way to a record: [`Self::explore`], then [`Self::winner`].
pub struct Tuner<'a, E> {
    pub evaluator: E,
    pub log: TrialLog<'a>,
    pub plan: Plan,
    pub began: Instant,
    report: &'a mut dyn FnMut(Progress),
}

impl<'a, E: Evaluator> Tuner<'a, E> {
    pub fn new(evaluator: E, log: TrialLog<'a>, plan: Plan, report: &'a mut dyn FnMut(Progress)) -> Self {
        Self { evaluator, log, plan, began: Instant::now(), report }
    }

    fn objective(&self) -> Objective {
        self.log.key.objective
    }

    /// A trial outside the search. Nothing else may be under way.
    pub fn evaluate(&mut self, config: &Config) -> Result<(), E::Error> {
        self.evaluator.submit(config.clone())?;
        let threshold = self.threshold().metering_all();
        for trial in self.evaluator.receive(&threshold)? {
            self.log.enter(trial)?;
        }
        Ok(())
    }

    /// The model may have learnt since a modelled trial was stored.
    pub fn time_us(&self, trial: &Trial) -> Option<f64> {
        match trial.outcome {
            Outcome::Modelled { time_us } if trial.time_unknown.is_none() => {
                self.evaluator.modelled_us(trial).or(Some(time_us))
            }
            _ => trial.time_us(),
        }
    }

    /// What is minimised, for a unit of work.
    pub fn score(&self, trial: &Trial) -> Option<f64> {
        let cost = match self.objective() {
            Objective::Time => self.time_us(trial),
            Objective::Energy => trial.energy_uj(),
        };
        Some(cost? / self.evaluator.work(&trial.config))
    }

    /// The cheapest trial whose time is known.
    fn leader(&self) -> Option<&Trial> {
        let score = |trial: &Trial| Some(trial.cost(self.objective())? / self.evaluator.work(&trial.config));
        let known = self.log.trials().filter(|trial| trial.time_unknown.is_none());
        let scored = known.filter_map(|trial| Some((score(trial)?, trial)));
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, trial)| trial)
    }

    /// What the next trial has to beat.
    pub fn threshold(&self) -> Threshold {
        let leader = self.leader().map(|leader| (leader, self.evaluator.work(&leader.config)));
        Threshold::new(leader, self.objective(), self.evaluator.timer())
    }
}
