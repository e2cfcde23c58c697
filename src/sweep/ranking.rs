//! What is known of a space before any trial: the cost model, corrected by the user's measurements, and the
//! winners of nearby problems.

use std::sync::Arc;

use super::SweepError;
use crate::db::{Database, Evidence, Key, Objective, Outcome, Record};
use crate::kernel::{Case, Instance, Kernel};
use crate::model::{Correction, CostModel, Fit};
use crate::search::{Hints, shortlist};
use crate::select::Selector;
use crate::space::{Config, Point, Space};
use crate::tune::Footprint;

/// Records consulted, nearest first.
const NEIGHBOURS: usize = 4;
/// Put to the compiler when the model expects nothing to fit, since the compiler has the last word.
const NEAR_MISSES: usize = 3;

#[derive(Clone)]
pub struct Ranking {
    case: Case,
    model: CostModel,
    correction: Option<Arc<Correction>>,
    /// What the correction was learned from, nearest first.
    measured: Arc<[(Instance, f64)]>,
    /// Winners of nearby problems, and the shortlist of this one.
    known: Arc<[Config]>,
}

impl Ranking {
    /// With a `prior`, only its records and that of `key` itself are consulted.
    pub fn for_key(
        case: &Case,
        key: &Key,
        database: &Database,
        prior: Option<&Selector>,
    ) -> Result<Self, SweepError> {
        let (model, pins) = (CostModel::new(case.kernel())?, &key.pinned);
        if let Ok(instance) = case.instance(&case.with_defaults(pins)?) {
            // A broken template or cost.toml is the user's to hear of now, not as a heap of failed trials.
            instance.program()?;
            model.check(&instance)?;
        }
        let (selector, own) = match prior {
            Some(prior) => (prior, database.record(key)?),
            None => (&Selector::open(Some(database.folder()))?, None),
        };
        let mut neighbours = selector.neighbours(case, key.objective, NEIGHBOURS);
        if key.objective != Objective::Time {
            // What is fast is seldom far from what is frugal.
            neighbours.extend(selector.neighbours(case, Objective::Time, NEIGHBOURS));
        }
        if let Some(own) = own.as_ref().filter(|own| !neighbours.contains(own)) {
            neighbours.insert(0, own);
        }
        let (mut known, mut measured) = (Vec::new(), Vec::new());
        if neighbours.iter().any(|record| record.evidence == Evidence::Measured)
            && let Ok(served) = selector.best_pinned(case.kernel(), case.device(), case.problem(), pins)
        {
            // A sweep must not leave a shape worse off than a lookup had it.
            known.push(Config::clone(&served.config));
        }
        for record in neighbours {
            known.push(record.shared.as_ref().map_or(&record.config, |shared| &shared.own_config).clone());
            if record.key.problem == *case.problem() {
                known.extend(record.runners_up.iter().map(|runner| runner.config.clone()));
            }
            if record.key.device == case.device().name && !record.is_stale(case.kernel()) {
                measured.extend(measured_trials(case.kernel(), record, database)?);
            }
        }
        let correction = (!measured.is_empty()).then(|| Arc::new(Correction::fit(&model, &measured)));
        Ok(Self { case: case.clone(), model, correction, measured: measured.into(), known: known.into() })
    }

    /// False for a kernel that only the compiler's plan can rank.
    pub fn has_formula(&self) -> bool {
        self.model.is_described()
    }

    pub fn is_corrected(&self) -> bool {
        self.correction.is_some()
    }

    /// The modelled time.
    pub fn time_us(&self, instance: &Instance) -> Option<f64> {
        match &self.correction {
            Some(correction) => correction.estimate(&self.model, instance),
            None => self.model.estimate(instance).map(|estimate| estimate.time_us),
        }
    }

    /// The modelled time before any correction, where the kernel has a formula.
    pub fn uncorrected_us(&self, instance: &Instance) -> Option<f64> {
        Some(self.model.estimate(instance)?.time_us)
    }

    /// The time of `instance` as corrected by `fresh` measurements and the stored ones, less any of its own.
    pub fn held_out_us(&self, instance: &Instance, fresh: &[(Instance, f64)]) -> Option<f64> {
        let is_other = |(other, _): &&(Instance, f64)| {
            other.config() != instance.config() || other.case().problem() != instance.case().problem()
        };
        let others: Vec<_> = fresh.iter().chain(self.measured.iter()).filter(is_other).cloned().collect();
        Correction::fit(&self.model, &others).estimate(&self.model, instance)
    }

    fn fit(&self, instance: &Instance) -> Fit {
        self.model.occupancy(instance).map_or(Fit::Fits, |occupancy| occupancy.fit)
    }

    /// The part of `space` that the model expects to fit as asked.
    pub fn fitting(&self, space: &Space) -> Space {
        if !self.has_formula() {
            return space.clone();
        }
        let (ranking, whole) = (self.clone(), space.clone());
        space
            .such_that(move |point| ranking.at(&whole, point).is_some_and(|instance| ranking.fits(&instance)))
    }

    fn at(&self, space: &Space, point: &[u32]) -> Option<Instance> {
        self.case.instance(&space.config(point)).ok()
    }

    /// Modelled time for a unit of work, for a point that is expected to fit.
    fn cost(&self, space: &Space, point: &[u32]) -> Option<f64> {
        let instance = self.at(space, point)?;
        if self.correction.is_some() {
            return self.cost_of(&instance).filter(|_| self.fits(&instance));
        }
        let (occupancy, time_us) = self.model.assess(&instance)?;
        (occupancy.fit == Fit::Fits).then(|| time_us / instance.work())
    }

    /// Modelled time for a unit of work, where the kernel has a formula or measurements to learn one from.
    pub fn cost_of(&self, instance: &Instance) -> Option<f64> {
        Some(self.time_us(instance)? / instance.work())
    }

    pub fn fits(&self, instance: &Instance) -> bool {
        self.fit(instance) == Fit::Fits
    }

    /// The model's first choices, best first.
    pub fn best(&self, space: &Space, count: usize, seed: u64) -> Vec<Point> {
        shortlist(space, &|point| self.cost(space, point), count, seed)
            .into_iter()
            .map(|(point, _)| point)
            .collect()
    }

    /// The bytes that the model expects a point to take.
    pub fn footprint(&self, space: &Space) -> Footprint {
        let (ranking, space) = (self.clone(), space.clone());
        Arc::new(move |point, memory| {
            let buffers = ranking.model.occupancy(&ranking.at(&space, point)?)?.buffers;
            let counted = buffers.iter().filter(|(own, _)| memory.is_none_or(|memory| memory == **own));
            Some(counted.map(|(_, bytes)| *bytes as f64).sum())
        })
    }

    /// The points that are expected to miss by least.
    pub fn near_misses(&self, space: &Space, seed: u64) -> Vec<Point> {
        let excess = |point: &[u32]| Some(self.fit(&self.at(space, point)?).excess());
        shortlist(space, &excess, NEAR_MISSES, seed).into_iter().map(|(point, _)| point).collect()
    }

    pub fn hints(&self, space: &Space) -> Hints {
        let mut starts: Vec<Point> = self.known.iter().map(|config| space.nearest_point(config)).collect();
        starts.push(space.default_point());
        if let Some(launch) = self.case.kernel().recorded() {
            starts.rotate_right(1);
            starts.extend(launch.listed.iter().map(|config| space.nearest_point(config)));
        }
        let (ranking, space) = (self.clone(), space.clone());
        let prior = (self.has_formula() || self.correction.is_some())
            .then(|| Arc::new(move |point: &[u32]| ranking.cost(&space, point)) as _);
        Hints { starts, prior }
    }
}

/// The timed trials behind `record`, if it was measured.
pub fn measured_trials(
    kernel: &Kernel,
    record: &Record,
    database: &Database,
) -> Result<Vec<(Instance, f64)>, SweepError> {
    let key = &record.key;
    let case = key.chip(record.gpu.as_ref()).and_then(|chip| kernel.on(&chip, &key.problem).ok());
    let Some(case) = case.filter(|_| record.evidence == Evidence::Measured) else { return Ok(Vec::new()) };
    let mut trials = database.trials(key)?;
    trials.retain(|trial| matches!(trial.outcome, Outcome::Measured { .. }));
    if trials.is_empty() {
        // An imported record comes without its log.
        return Ok(record.measurements(kernel));
    }
    Ok(trials.iter().filter_map(|trial| case.instance(&trial.config).ok().zip(trial.time_us())).collect())
}
