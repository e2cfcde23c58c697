//! Configurations that the cost model chooses and no compiler has seen.

use std::sync::Arc;

use super::SelectError;
use super::pool::Subject;
use crate::kernel::{Case, Instance};
use crate::model::{Correction, CostModel, Fit};
use crate::search::{descend, shortlist};
use crate::space::{Config, Space};

/// The share of the time that a change to a recorded configuration must save, each and in all. The model errs
/// by about a tenth, and a recorded configuration is known to compile. A corrected model needs only one step's gain.
const MIN_GAIN_OF_A_STEP: f64 = 0.03;
const MIN_GAIN: f64 = 0.13;

pub struct Modelled<'a> {
    model: &'a CostModel,
    correction: Option<&'a Correction>,
    case: &'a Case,
    subject: &'a Subject,
    space: Space,
}

impl<'a> Modelled<'a> {
    pub fn new(
        model: &'a CostModel,
        correction: Option<&'a Correction>,
        case: &'a Case,
        subject: &'a Subject,
    ) -> Result<Self, SelectError> {
        Ok(Self { model, correction, case, subject, space: case.space(&subject.pins, None)? })
    }

    fn instance(&self, point: &[u32]) -> Option<Instance> {
        self.case.shared_instance(Arc::new(self.space.config(point))).ok()
    }

    /// Time for a unit of work; None for what is not expected to fit.
    fn cost(&self, point: &[u32]) -> Option<f64> {
        let instance = self.instance(point).filter(|own| !self.subject.is_refused(own.config()))?;
        // With nothing to tell them apart, the shortlist keeps the point nearest the defaults.
        let Some((needed, us)) = self.model.assess(&instance) else { return Some(f64::MAX) };
        let corrected = || self.correction?.estimate(self.model, &instance);
        (needed.fit == Fit::Fits).then(|| corrected().unwrap_or(us) / instance.work())
    }

    /// The best of the whole space.
    pub fn first_choice(&self) -> Result<Instance, SelectError> {
        let first = shortlist(&self.space, &|point| self.cost(point), 1, 0).pop();
        first.and_then(|(point, _)| self.instance(&point)).ok_or_else(|| SelectError::NothingFits {
            problem: self.case.kernel().describe(self.case.problem()),
            device: self.case.device().name.clone(),
        })
    }

    /// A configuration near `recorded`, whose cost is `to_beat`, that is clearly better.
    pub fn improve(&self, recorded: &Config, to_beat: f64) -> Option<Instance> {
        let start = self.space.nearest_point(recorded);
        let (point, cost) = descend(&self.space, &start, &|point| self.cost(point), MIN_GAIN_OF_A_STEP)?;
        let min_gain = if self.correction.is_some() { MIN_GAIN_OF_A_STEP } else { MIN_GAIN };
        self.instance(&point).filter(|_| cost < to_beat * (1.0 - min_gain))
    }
}
