//! The model's correction from measured times: a Gaussian process learns the logarithm of measured over modelled.
//!
//! It stays flat outside what was measured, where the model's own ranking then stands.

mod process;

use std::collections::BTreeSet;

use super::{CostModel, Estimate, Pipe};
use crate::kernel::Instance;
use crate::space::Value;
use process::Process;

/// Fitting takes the cube of this, at the start of every sweep.
const MAX_SAMPLES: usize = 200;
/// A roofline's allowance for the launch, so that tiny problems do not get times near zero.
const LAUNCH_US: f64 = 3.0;

/// For one kernel on one chip.
#[derive(Clone, Debug)]
pub struct Correction {
    features: Vec<Feature>,
    process: Process,
}

/// What the error may depend on. Slots are those of [`Instance::scope`], derived values included.
#[derive(Clone, Debug)]
enum Feature {
    Number(usize),
    Is(usize, Value),
    Time,
    Share(Pipe),
}

impl Feature {
    fn of(&self, instance: &Instance, base: &Estimate) -> f64 {
        let value = |slot: &usize| instance.scope().get(*slot);
        match self {
            // Like a logarithm, but defined at zero and below.
            Self::Number(slot) => {
                value(slot).and_then(Value::as_f64).filter(|x| x.is_finite()).map_or(0.0, f64::asinh)
            }
            Self::Is(slot, word) => f64::from(value(slot) == Some(word)),
            Self::Time => base.time_us.ln(),
            Self::Share(pipe) => base[*pipe] / base.time_us,
        }
    }

    fn all(instances: &[&Instance]) -> Vec<Self> {
        let mut features = vec![Self::Time];
        for slot in 0..instances.first().map_or(0, |first| first.scope().len()) {
            let values = instances.iter().filter_map(|instance| instance.scope().get(slot));
            let words: BTreeSet<&Value> = values.filter(|value| value.as_str().is_some()).collect();
            features.push(Self::Number(slot));
            features.extend(words.into_iter().map(|word| Self::Is(slot, word.clone())));
        }
        features.extend(Pipe::ALL.map(Self::Share));
        features
    }
}

/// The longer of the manifest's FLOPs at the chip's peak and its bytes at the memory's, whatever the configuration.
pub fn roofline(instance: &Instance) -> Option<Estimate> {
    let (case, mut estimate) = (instance.case(), Estimate::default());
    let slowness = (case.problem().dtype.size() as f64 / 2.0).powi(2).max(1.0);
    estimate[Pipe::Cube] = case.flops().ok()? * slowness / (case.device().fp16_tflops() * 1e6);
    estimate[Pipe::Hbm] = case.bytes().ok()? / (f64::from(case.device().memory_gb_per_s) * 1e3);
    estimate[Pipe::Launch] = LAUNCH_US;
    estimate.time_us = LAUNCH_US + estimate[Pipe::Cube].max(estimate[Pipe::Hbm]);
    Some(estimate)
}

/// What is corrected: the kernel's own estimate, or a roofline where it has no `cost.toml`.
fn base(model: &CostModel, instance: &Instance) -> Option<Estimate> {
    if model.is_described() { model.estimate(instance) } else { roofline(instance) }
}

impl Correction {
    /// Learns from `measured_us`, thinned evenly if they are many. With none, it changes nothing.
    pub fn fit(model: &CostModel, measured_us: &[(Instance, f64)]) -> Self {
        let samples = measured_us.iter().filter_map(|(instance, us)| {
            let base = base(model, instance)?;
            Some((instance, base, (us / base.time_us).ln())).filter(|(.., error)| error.is_finite())
        });
        let samples: Vec<_> = samples.step_by(measured_us.len().div_ceil(MAX_SAMPLES).max(1)).collect();
        let features = Feature::all(&samples.iter().map(|(instance, ..)| *instance).collect::<Vec<_>>());
        let column = |feature: &Feature| {
            samples.iter().map(|(instance, base, _)| feature.of(instance, base)).collect()
        };
        let columns: Vec<Vec<f64>> = features.iter().map(column).collect();
        let errors: Vec<f64> = samples.iter().map(|(.., error)| *error).collect();
        Self { process: Process::fit(&columns, &errors), features }
    }

    /// The corrected time, in microseconds. It is still a modelled one.
    pub fn estimate(&self, model: &CostModel, instance: &Instance) -> Option<f64> {
        let base = base(model, instance)?;

        Some(base.time_us * self.process.predict(|feature| self.features[feature].of(instance, &base)).exp())
    }
}
