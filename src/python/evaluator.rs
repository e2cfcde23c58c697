//! The evaluator of the decorator: Python's `Bench` compiles, launches and times on the caller's own tensors.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use pyo3::prelude::*;

use super::call::Chip;
use super::{Dropped, from_json};
use crate::db::{Checked, Key, Outcome, Record, Trial};
use crate::model;
use crate::runtime::Comparison;
use crate::space::{Config, Point};
use crate::tune::{Evaluator, Plan, Probe, Readings, Round, Threshold, Timer, misfit};

const MAX_REASON_CHARS: usize = 400;
pub const BLIND_CHECK: &str = "its results are unchecked: it was tuned on zeros, on which a wrong configuration may agree \
    with the default. Warm up on real data";

pub struct InProcess<'a, 'py> {
    pub bench: &'a Bound<'py, PyAny>,
    pub chip: &'a Chip,
    pub key: &'a Key,
    /// For its points.
    pub plan: Plan,
    pub timer: Timer,
    pub method: String,
    pub tolerance: f64,
    /// How many compile at once.
    pub width: usize,
    pub trial_digest: String,
    /// The first that runs is the default, whose results the others must match.
    pub defaults: VecDeque<Config>,
    pub default: Option<Config>,
    pub submitted: Vec<Config>,
}

/// Why a configuration has no result.
enum Stop {
    Dropped(Outcome),
    Fatal(PyErr),
}

impl From<PyErr> for Stop {
    fn from(error: PyErr) -> Self {
        Self::Fatal(error)
    }
}

/// The inner error drops one configuration, and the outer ends the tuning.
fn split<T>(result: Result<T, Stop>) -> PyResult<Result<T, Outcome>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Dropped(outcome)) => Ok(Err(outcome)),
        Err(Stop::Fatal(error)) => Err(error),
    }
}

struct Timed<'e, 'a, 'py>(&'e InProcess<'a, 'py>, Point);

impl Probe for Timed<'_, '_, '_> {
    type Error = Stop;

    fn time(&mut self, samples: usize) -> Result<Vec<f64>, Stop> {
        let samples_us: Vec<f64> =
            self.0.answer(self.0.bench.call_method1("time", (&self.1, samples)))?.extract()?;
        match samples_us.iter().all(|time| time.is_finite()) {
            true => Ok(samples_us),
            false => {
                Err(Stop::Dropped(Outcome::Error { reason: "its time is not a finite number".to_owned() }))
            }
        }
    }
}

impl InProcess<'_, '_> {
    fn answer<T>(&self, result: PyResult<T>) -> Result<T, Stop> {
        let py = self.bench.py();
        let said = match result {
            Err(error) if error.is_instance_of::<Dropped>(py) => error.value(py).to_string(),
            other => return Ok(other?),
        };
        let read =
            self.chip.device.as_ref().and_then(|device| model::read_compilation(device, &said, None).ok());
        let error = || Outcome::Error { reason: said.trim().chars().take(MAX_REASON_CHARS).collect() };
        Err(Stop::Dropped(read.and_then(|compilation| misfit(&compilation.fit)).unwrap_or_else(error)))
    }

    fn trial(&self, config: Config, outcome: Outcome) -> Trial {
        Trial { program: Some(self.trial_digest.clone()), ..Trial::new(config, outcome) }
    }

    /// Runs defaults until one works, and gives a trial for each that did not.
    fn find_default(&mut self) -> PyResult<Vec<Trial>> {
        let mut failed = Vec::new();
        while let Some(config) = self.default.is_none().then(|| self.defaults.pop_front()).flatten() {
            failed.extend(split(self.compare(&config))?.err().map(|outcome| self.trial(config, outcome)));
        }
        Ok(failed)
    }

    /// The first to run becomes the default. It has no check to its credit, and neither has one with no output.
    fn compare(&mut self, config: &Config) -> Result<Vec<Checked>, Stop> {
        if self.default.as_ref() == Some(config) {
            return Ok(Vec::new());
        }
        let (point, mut failure) = (self.plan.point(config), String::new());
        // An output that cancels differs by rounding alone, which only further runs can show.
        for allows_noise in [false, true] {
            let answer = self.answer(self.bench.call_method1("compare", (&point, allows_noise)))?;
            self.default.get_or_insert_with(|| config.clone());
            let Some(comparison) = answer.extract::<Option<String>>()? else { return Ok(Vec::new()) };
            match from_json::<Comparison>(&comparison)?.judge(self.tolerance) {
                Ok(_) if self.is_blind()? => return Ok(Vec::new()),
                Ok(error) => {
                    let on = format!("{}, against the default configuration", self.key.device);
                    return Ok(vec![Checked::new(on, self.key.problem.shape.clone(), error)]);
                }
                Err(reason) if failure.is_empty() => failure = reason,
                Err(_) => {}
            }
        }
        Err(Stop::Dropped(Outcome::Wrong { reason: failure }))
    }

    fn is_blind(&self) -> PyResult<bool> {
        self.bench.getattr("is_blind")?.is_truthy()
    }

    fn evaluate(&mut self, config: &Config, threshold: &Threshold) -> Result<Trial, Stop> {
        let checks = self.compare(config)?;
        let log: String = self.bench.call_method1("compiler_log", (self.plan.point(config),))?.extract()?;
        if model::has_fallen_back(&log) {
            return Err(Stop::Dropped(Outcome::Fallback));
        }
        let Readings { samples_us, .. } = threshold.sample(&mut Timed(self, self.plan.point(config)), 1.0)?;
        Ok(Trial { checks, ..self.trial(config.clone(), Outcome::Measured { samples_us }) })
    }
}

impl Evaluator for InProcess<'_, '_> {
    type Error = PyErr;

    fn timer(&self) -> Timer {
        self.timer
    }

    fn capacity(&self) -> RangeInclusive<usize> {
        self.width..=self.width
    }

    fn submit(&mut self, config: Config) -> PyResult<()> {
        self.submitted.push(config);
        Ok(())
    }

    fn receive(&mut self, threshold: &Threshold) -> PyResult<Vec<Trial>> {
        // It compiles those that it has not, side by side.
        self.bench.call_method1(
            "compile",
            (self.submitted.iter().map(|config| self.plan.point(config)).collect::<Vec<_>>(),),
        )?;
        let failed = self.find_default()?;
        self.submitted.retain(|config| failed.iter().all(|trial| trial.config != *config));
        if !failed.is_empty() || self.submitted.is_empty() {
            return Ok(failed);
        }
        let config = self.submitted.remove(0);
        Ok(vec![
            split(self.evaluate(&config, threshold))?.unwrap_or_else(|outcome| self.trial(config, outcome)),
        ])
    }

    fn abandon(&mut self) -> PyResult<Vec<Trial>> {
        self.submitted.clear();
        Ok(Vec::new())
    }

    fn round(&mut self, finalists: &[&Config], samples: usize) -> PyResult<Option<Round>> {
        let time =
            |config: &&Config| split(Timed(self, self.plan.point(config)).time(samples).map(Readings::timed));
        finalists.iter().map(time).collect::<PyResult<_>>().map(Some)
    }

    fn check(&mut self, trial: &mut Trial) -> PyResult<()> {
        // A trial of this run was compared before it was timed.
        let is_fresh =
            self.bench.call_method1("has_compared", (self.plan.point(&trial.config),))?.is_truthy()?;
        if !is_fresh {
            self.find_default()?;
            match split(self.compare(&trial.config))? {
                Ok(checks) => trial.checks = checks,
                Err(outcome) => trial.outcome = outcome,
            }
        }
        let is_doubtful = self.is_blind()? && self.default.as_ref() != Some(&trial.config);
        trial.warnings = Vec::from_iter(is_doubtful.then(|| BLIND_CHECK.to_owned()));
        Ok(())
    }

    fn annotate(&self, _: &Trial, record: &mut Record) -> PyResult<()> {
        // The grid stays empty: the caller works it out at each launch.
        record.timing.iter_mut().for_each(|timing| timing.method = self.method.clone());
        record.compiled = if self.key.device == "interpreter" { "nothing" } else { "binary" }.to_owned();
        record.gpu = self.chip.gpu.clone();
        Ok(())
    }
}
