//! The funnel inside the caller's process. Python's `Bench` compiles, launches and times; this decides.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::question::Chip;
use super::{Dropped, TuneError, from_json};
use crate::db::{Checked, Evidence, Key, Outcome, Record, RunnerUp, Timing, Trial};
use crate::model::{self, Fit};
use crate::runtime::Comparison;
use crate::search::{Hints, Race, Search, Standing, Strategy, is_clear_loser, summarise};
use crate::space::{Param, Point, Space, Value, describe};

/// A space no larger is tried in full, as `triton.autotune` would.
const USUAL_BUDGET: usize = 64;
const FINALISTS: usize = 5;
/// Samples taken at once: as many as fit in this time, within bounds.
const TURN_US: f64 = 20_000.0;
const MOST_SAMPLES: f64 = 6.0;
const LONGEST_REASON: usize = 400;
/// The value of an option that some configurations of a list leave unset.
const UNSET: &str = "";

#[pyfunction]
pub fn tolerance(dtypes: Vec<String>) -> f64 {
    crate::kernel::recorded::tolerance_for(dtypes.iter().map(String::as_str))
}

#[derive(Deserialize)]
pub struct Plan {
    /// Names and values, with numbers in rising order.
    params: Vec<(String, Vec<Value>)>,
    /// None for the product of the values, as far as `Bench.allows` it.
    members: Option<Vec<Point>>,
    /// The first that runs is the default, whose results the others must match.
    defaults: VecDeque<Point>,
    starts: Vec<Point>,
    budget: Option<usize>,
    seconds: Option<f64>,
    tolerance: f64,
    /// How many compile at once.
    width: usize,
    method: String,
    /// False where times are too rough to be worth a final.
    race: bool,
}

pub struct Tuner<'a, 'py> {
    plan: Plan,
    bench: &'a Bound<'py, PyAny>,
    chip: &'a Chip,
    key: &'a Key,
    space: Space,
    trials: Vec<(Point, Trial)>,
    has_default: bool,
}

/// A configuration's result, or why it is dropped. Other errors end the tuning.
type Step<T> = PyResult<Result<T, Outcome>>;

fn samples_at_once(samples_us: &[f64]) -> usize {
    (TURN_US / summarise(samples_us).centre_us).clamp(1.0, MOST_SAMPLES) as usize
}

fn samples(trial: &Trial) -> Option<&[f64]> {
    if let Outcome::Measured { samples_us } = &trial.outcome { Some(samples_us) } else { None }
}

impl<'a, 'py> Tuner<'a, 'py> {
    pub fn new(mut plan: Plan, bench: &'a Bound<'py, PyAny>, chip: &'a Chip, key: &'a Key) -> Self {
        let default = plan.defaults.front().cloned().unwrap_or_else(|| vec![0; plan.params.len()]);
        let params = plan.params.drain(..).zip(default);
        let product =
            Space::new(params.map(|((name, values), default)| Param { name, values, default }).collect());
        let space = match plan.members.take() {
            Some(members) => product.only(members),
            None => {
                // A search asks about the same points again and again, and Python answers slowly.
                let (bench, known) = (bench.clone().unbind(), Arc::new(Mutex::new(FxHashMap::default())));
                product.such_that(move |point| {
                    let ask = |py: Python<'_>| bench.call_method1(py, "allows", (point,))?.is_truthy(py);
                    let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
                    *known.entry(point.to_vec()).or_insert_with(|| Python::attach(ask).unwrap_or(false))
                })
            }
        };
        Self { plan, bench, chip, key, space, trials: Vec::new(), has_default: false }
    }

    pub fn run(mut self) -> PyResult<(Point, Record, Vec<Trial>)> {
        self.search()?;
        let standings = self.race()?;
        let Some(first) = standings.first() else { return Err(TuneError::new_err(self.why_nothing_ran())) };
        let (point, trial) = &self.trials[first.entrant];
        let runner_up = |other: &Standing| RunnerUp {
            config: self.trials[other.entrant].1.config.clone(),
            time_us: other.summary.centre_us.max(f64::EPSILON),
            energy_uj: None,
            tie: other.tie,
        };
        let record = Record {
            key: self.key.clone(),
            config: trial.config.clone(),
            // The caller works it out at each launch. An empty one also tells `check` that there is no folder.
            grid: Vec::new(),
            time_us: first.summary.centre_us.max(f64::EPSILON),
            evidence: Evidence::Measured,
            timing: Some(Timing {
                interval_us: first.summary.interval_us,
                samples: first.samples_us.len() as u32,
                method: self.plan.method.clone(),
            }),
            energy: None,
            compiled: if self.key.device == "interpreter" { "nothing" } else { "binary" }.to_owned(),
            buffers: BTreeMap::new(),
            checks: trial.checks.clone(),
            runners_up: standings[1..].iter().map(runner_up).collect(),
            trials: self.trials.len() as u32,
            gpu: self.chip.gpu.clone(),
            warnings: Vec::new(),
            time_unknown: None,
            shared: None,
            origin: None,
        };
        Ok((point.clone(), record, self.trials.into_iter().map(|(_, trial)| trial).collect()))
    }

    fn search(&mut self) -> PyResult<()> {
        let began = Instant::now();
        let hints = Hints { starts: std::mem::take(&mut self.plan.starts), prior: None };
        let mut search = Search::new(&self.space, Strategy::Guided, 0, hints);
        let budget = self.plan.budget.unwrap_or(USUAL_BUDGET);
        let is_whole = self.space.places() <= budget as u128;
        let is_late = |limit: f64| began.elapsed().as_secs_f64() > limit;
        loop {
            let is_enough = self.plan.seconds.is_some_and(is_late) || (!is_whole && search.has_converged());
            // Limits wait for something that runs, within reason.
            let left = match self.has_default {
                true if is_enough => 0,
                true => budget.saturating_sub(self.trials.len()),
                false => budget.max(USUAL_BUDGET).saturating_sub(self.trials.len()).min(1),
            };
            let default = (!self.has_default && left > 0).then(|| self.plan.defaults.pop_front()).flatten();
            let batch: Vec<Point> = match default {
                Some(point) => vec![point],
                None => std::iter::from_fn(|| search.ask()).take(left.min(self.plan.width)).collect(),
            };
            if batch.is_empty() {
                return Ok(());
            }
            self.bench.call_method1("compile", (&batch,))?;
            for point in batch {
                let trial = self.try_out(&point)?;
                search.tell(&point, samples(&trial).map(|samples| summarise(samples).centre_us));
                self.trials.push((point, trial));
            }
        }
    }

    fn try_out(&mut self, point: &Point) -> PyResult<Trial> {
        let (outcome, checks) = match self.check(point)? {
            Ok(checks) => (self.time(point)?.unwrap_or_else(|dropped| dropped), checks),
            Err(dropped) => (dropped, Vec::new()),
        };
        let mut config = self.space.config(point);
        config.retain(|_, value| value.as_str() != Some(UNSET));
        Ok(Trial { checks, ..Trial::new(config, outcome) })
    }

    fn check(&mut self, point: &Point) -> Step<Vec<Checked>> {
        let answer: Option<String> = match self.step(self.bench.call_method1("compare", (point,)))? {
            Ok(answer) => answer.extract()?,
            Err(dropped) => return Ok(Err(dropped)),
        };
        self.has_default = true;
        // The default itself, and a kernel with no output to compare, have no check to their credit.
        let Some(comparison) = answer else { return Ok(Ok(Vec::new())) };
        let on = format!("{}, against the default configuration", self.key.device);
        Ok(match from_json::<Comparison>(&comparison)?.judge(self.plan.tolerance) {
            Ok(relative_error) => Ok(vec![Checked::new(on, self.key.problem.shape.clone(), relative_error)]),
            Err(reason) => Err(Outcome::Wrong { reason }),
        })
    }

    /// Sampling stops as soon as the configuration has clearly lost.
    fn time(&self, point: &Point) -> Step<Outcome> {
        let leader = self.ranked().first().map(|(_, samples)| *samples);
        let mut samples_us = Vec::new();
        for turn in 0..if self.plan.race { 2 } else { 1 } {
            if leader.is_some_and(|leader| is_clear_loser(&samples_us, leader)) {
                break;
            }
            let count = if turn == 0 { 1 } else { samples_at_once(&samples_us) };
            match self.step(self.bench.call_method1("time", (point, count)))? {
                Ok(more) => samples_us.extend(more.extract::<Vec<f64>>()?),
                Err(dropped) => return Ok(Err(dropped)),
            }
        }
        if samples_us.iter().any(|time| !time.is_finite()) {
            return Ok(Err(Outcome::Error { reason: "its time is not a finite number".to_owned() }));
        }
        Ok(Ok(Outcome::Measured { samples_us }))
    }

    /// Timed trials by their places, fastest first.
    fn ranked(&self) -> Vec<(usize, &[f64])> {
        let trials = self.trials.iter().enumerate();
        let mut timed: Vec<_> =
            trials.filter_map(|(place, (_, trial))| Some((place, samples(trial)?))).collect();
        timed.sort_by(|a, b| summarise(a.1).centre_us.total_cmp(&summarise(b.1).centre_us));
        timed
    }

    /// The best few, winner first, each with its place among the trials as its entrant.
    fn race(&self) -> PyResult<Vec<Standing>> {
        let ranked = self.ranked();
        let is_finalist =
            |(_, samples): &&(usize, &[f64])| self.plan.race && !is_clear_loser(samples, ranked[0].1);
        let finalists: Vec<_> = ranked.iter().filter(is_finalist).take(FINALISTS).collect();
        let mut race = Race::new(finalists.len());
        while let Some(round) = race.next_round() {
            for entrant in round {
                let (place, samples) = finalists[entrant];
                let timed =
                    self.bench.call_method1("time", (&self.trials[*place].0, samples_at_once(samples)));
                let samples: Vec<f64> =
                    self.step(timed)?.map_or(Ok(Vec::new()), |samples| samples.extract())?;
                race.record(entrant, &samples);
            }
        }
        let raced = race.standings().into_iter().map(|s| Standing { entrant: finalists[s.entrant].0, ..s });
        let others = ranked.iter().filter(|trial| !finalists.contains(trial)).map(|&(entrant, samples)| {
            Standing { entrant, summary: summarise(samples), samples_us: samples.to_vec(), tie: false }
        });
        Ok(raced.chain(others).take(FINALISTS).collect())
    }

    fn step<T>(&self, result: PyResult<T>) -> Step<T> {
        let py = self.bench.py();
        let said = match result {
            Err(error) if error.is_instance_of::<Dropped>(py) => error.value(py).to_string(),
            other => return other.map(Ok),
        };
        let read =
            self.chip.device.as_ref().and_then(|device| model::read_compilation(device, &said, None).ok());
        Ok(Err(match read.map(|compilation| compilation.fit) {
            Some(Fit::Overflow { memory, needed, available }) => {
                Outcome::Overflow { memory, needed, available }
            }
            _ => Outcome::Error { reason: said.trim().chars().take(LONGEST_REASON).collect() },
        }))
    }

    fn why_nothing_ran(&self) -> String {
        let miss = |trial: &Trial| match &trial.outcome {
            Outcome::Overflow { memory, needed, available } => {
                Some((*needed, format!("needs {needed} bytes of {memory}, which has {available}")))
            }
            Outcome::Error { reason } => Some((u64::MAX, format!("failed with {reason}"))),
            _ => None,
        };
        let misses =
            self.trials.iter().filter_map(|(_, trial)| Some((miss(trial)?, describe(&trial.config))));
        let closest = misses.min_by_key(|((needed, _), _)| *needed);
        let detail = closest.map(|((_, what), config)| format!(": {config} {what}")).unwrap_or_default();
        format!("none of the {} configurations tried for {} runs{detail}", self.trials.len(), self.key)
    }
}
