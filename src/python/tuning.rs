//! One call of a decorated kernel through the tuner, and its winner into the database.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::call::{CallKey, Chip};
use super::evaluator::InProcess;
use super::{NoWinnerError, from_json};
use crate::db::{Database, Outcome, Record, Trial};
use crate::search::Hints;
use crate::space::{Config, Param, Point, Space, Value};
use crate::tune::{Plan, Timer, TrialLog, Tuner};

/// A space no larger is tried in full, as `triton.autotune` would.
const DEFAULT_BUDGET: usize = 64;
/// The value of an option that some configurations of a list leave unset.
const UNSET: &str = "";

/// What the decorator was given, for one call.
#[derive(Deserialize)]
struct Request {
    /// Names and values, with numbers in rising order.
    params: Vec<(String, Vec<Value>)>,
    /// None for the product of the values, as far as `Bench.allows` it.
    members: Option<Vec<Point>>,
    /// Those that may be the default, in order.
    defaults: Vec<Point>,
    budget: Option<usize>,
    seconds: Option<f64>,
    tolerance: f64,
    width: usize,
    method: String,
    /// False where times are too rough for a race.
    has_timer: bool,
}

#[derive(Serialize)]
pub struct Tuned {
    pub winner: Point,
    pub record: Record,
    /// Each with its point. The first `resumed` are from earlier runs.
    pub trials: Vec<(Point, Trial)>,
    pub resumed: usize,
    /// Why the database did not take it.
    pub unstored: Option<String>,
}

impl Request {
    fn space(&self, bench: &Bound<'_, PyAny>) -> Space {
        let default = self.defaults.first().cloned().unwrap_or_else(|| vec![0; self.params.len()]);
        let params = self.params.iter().cloned().zip(default);
        let product =
            Space::new(params.map(|((name, values), default)| Param { name, values, default }).collect());
        if let Some(members) = &self.members {
            return product.only(members.clone());
        }
        // A search asks about the same points again and again, and Python answers slowly.
        let (bench, known) = (bench.clone().unbind(), Arc::new(Mutex::new(FxHashMap::default())));
        product.such_that(move |point| {
            let ask = |py: Python<'_>| bench.call_method1(py, "allows", (point,))?.is_truthy(py);
            let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
            *known.entry(point.to_vec()).or_insert_with(|| Python::attach(ask).unwrap_or(false))
        })
    }

    fn plan(&self, space: &Space) -> Plan {
        let budget = self.budget.unwrap_or(DEFAULT_BUDGET);
        Plan {
            unset: Some(UNSET.into()),
            max_failed_trials: budget.max(DEFAULT_BUDGET),
            stops_when_converged: space.places() > budget as u128,
            time: self.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            ..Plan::new(space.clone(), budget)
        }
    }
}

/// `starts` are the winners of calls like this one.
pub fn tune(
    database: &Database,
    call: &CallKey,
    chip: &Chip,
    bench: &Bound<'_, PyAny>,
    starts: &[&Config],
) -> PyResult<Tuned> {
    let request: Request = from_json(&bench.call_method0("request")?.extract::<String>()?)?;
    let (key, space, digest) = (call.key(chip), request.space(bench), call.trial_digest());
    let mut plan = request.plan(&space);
    let known = starts.iter().map(|config| plan.point(config));
    plan.hints =
        Hints { starts: request.defaults.iter().take(1).cloned().chain(known).collect(), prior: None };

    let is_same_program = |trial: &Trial| trial.program.as_ref() == Some(&digest);
    let holds = |trial: &Trial| {
        let point = plan.point(&trial.config);
        // Sizes outside the key may have changed, and with them what is legal and what is right.
        let suits =
            || bench.call_method1("suits", (&point,)).and_then(|answer| answer.is_truthy()).unwrap_or(false);
        let is_lasting = trial.time_us().is_some() || trial.outcome.is_misfit();
        is_same_program(trial)
            && is_lasting
            && plan.config(&point) == trial.config
            && space.allows(&point)
            && suits()
    };
    // The tuning goes on in memory, and is stored at its end, so a database that takes nothing stops nothing.
    let earlier = TrialLog::open(database, key.clone(), true, false)
        .and_then(|mut log| log.inherit(is_same_program).map(|()| log));
    let earlier = earlier.iter().flat_map(TrialLog::trials).filter(|trial| holds(trial)).cloned().collect();

    let evaluator = InProcess {
        bench,
        chip,
        key: &key,
        plan: request.plan(&space),
        timer: if request.has_timer { Timer::Device } else { Timer::WallClock },
        method: request.method.clone(),
        tolerance: request.tolerance,
        width: request.width,
        trial_digest: digest.clone(),
        defaults: request.defaults.iter().map(|point| plan.config(point)).collect(),
        default: None,
        submitted: Vec::new(),
    };
    let mut report = |_| ();
    let mut tuner = Tuner::new(evaluator, TrialLog::in_memory(key.clone(), earlier), plan, &mut report);
    tuner.explore()?;
    tuner.admit_fallbacks()?;
    let Some(mut record) = tuner.winner()? else {
        return Err(NoWinnerError::new_err(format!(
            "no configuration works for {}. {}",
            tuner.log.key,
            tuner.log.closest_miss()
        )));
    };
    record.conditions = Some(call.conditions.clone());
    let trials: Vec<Trial> = tuner.log.trials().cloned().collect();
    let stored = bench.py().detach(|| {
        database.store(std::slice::from_ref(&record)).and_then(|()| database.add_trials(&key, &trials))
    });
    Ok(Tuned {
        winner: tuner.plan.point(&record.config),
        trials: trials.into_iter().map(|trial| (tuner.plan.point(&trial.config), trial)).collect(),
        resumed: tuner.log.resumed,
        unstored: stored.err().map(|error| error.to_string()),
        record,
    })
}

impl Tuner<'_, InProcess<'_, '_>> {
    /// Triton would run a configuration that lost its multi-buffering, so one is better than none.
    fn admit_fallbacks(&mut self) -> PyResult<()> {
        if self.log.trials().all(|trial| trial.time_us().is_none()) {
            self.evaluator.bench.setattr("reports_fallbacks", false)?;
            let fallbacks = self.log.trials().filter(|trial| trial.outcome == Outcome::Fallback);
            fallbacks
                .map(|trial| trial.config.clone())
                .collect::<Vec<_>>()
                .iter()
                .try_for_each(|config| self.evaluate(config))?;
        }
        Ok(())
    }
}
