//! What a configuration occupies and costs on a chip, before anything is compiled; and the chip's rates.
//!
//! A kernel's `cost.toml` gives each stage's [`work::Work`]; `ascend` and `gpu` put a time on it.

mod agreement;
mod allocation;
mod ascend;
mod compilation;
mod correction;
pub mod cycles;
mod description;
mod diagnostic;
mod estimate;
mod gpu;
mod grid;
mod occupancy;
mod reuse;
#[cfg(test)]
mod tests;
mod work;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use agreement::Agreement;
pub use allocation::{Allocation, read_allocations};
#[cfg(feature = "extension")]
pub use compilation::has_fallen_back;
pub use compilation::read_compilation;
pub use correction::{Correction, roofline};
pub use diagnostic::{Diagnostic, Place, diagnose, is_rendered};
pub use estimate::{Estimate, Pipe};
pub use grid::GridLoad;
pub use occupancy::{Fit, Occupancy};
pub use reuse::Traffic;

/// For the benches.
pub mod internals {
    pub use super::ascend::{CALIBRATED, Constants, LAUNCH_US, time};
    pub use super::work::{Action, Extent, Op, Order, Per, Sharing, Transfer, Unit, Work};
    pub use super::{Agreement, Correction, CostModel, Fit};
}

use crate::device::{Device, Memory};
use crate::error_class::ErrorClass;
use crate::kernel::{Instance, Kernel};
use description::Description;
use occupancy::MemoryScale;
use work::Work;

const FILE: &str = "cost.toml";

/// A kernel's `cost.toml`, ready to evaluate. Without that file it has no answers.
#[derive(Clone, Debug, Default)]
pub struct CostModel {
    description: Option<Arc<Description>>,
    scale: MemoryScale,
}

impl CostModel {
    pub fn new(kernel: &Kernel) -> Result<Self, ModelError> {
        let read = |text| Description::parse(text, kernel.names()).map(Arc::new);
        let description = kernel.file(FILE).map(read).transpose();
        let description =
            description.map_err(|problem| ModelError { kernel: kernel.name().to_owned(), problem })?;
        Ok(Self { description, scale: MemoryScale::default() })
    }

    /// Takes in a verdict of the compiler, with its `buffers`. True if the model had expected a fit and was
    /// wrong: it then scales that memory up, so that this configuration and its like no longer fit.
    pub fn learn(&mut self, instance: &Instance, fit: Fit, buffers: &BTreeMap<Memory, u64>) -> bool {
        let Some(expected) = self.occupancy(instance).filter(|expected| expected.fit == Fit::Fits) else {
            return false;
        };
        self.scale.correct(&expected, fit, buffers, instance.case().device())
    }

    /// Whether the kernel has a `cost.toml`. One that has none is ranked by the simulator.
    pub fn is_described(&self) -> bool {
        self.description.is_some()
    }

    /// Why a described kernel has no estimate for `instance`, if it has none.
    pub fn check(&self, instance: &Instance) -> Result<(), ModelError> {
        let kernel = instance.case().kernel().name().to_owned();
        let outcome =
            self.description.as_ref().map_or(Ok(()), |description| description.stages(instance, |_| ()));
        outcome.map_err(|problem| ModelError { kernel, problem })
    }

    /// The on-chip memory of the fullest stage, and the verdict that the compiler is expected to give.
    pub fn occupancy(&self, instance: &Instance) -> Option<Occupancy> {
        let (device, mut total) = (instance.case().device(), Occupancy::default());
        self.description.as_ref()?.stages(instance, |work| total.include(work, device, &self.scale)).ok()?;
        Some(total)
    }

    /// The modelled time of all stages.
    pub fn estimate(&self, instance: &Instance) -> Option<Estimate> {
        let (device, mut total) = (instance.case().device(), Estimate::default());
        self.description.as_ref()?.stages(instance, |work| total.append(&stage_time(work, device))).ok()?;
        Some(total).filter(|total| total.time_us.is_finite())
    }

    /// What each stage asks of L2 and HBM on an Ascend chip. None are given without a `cost.toml`.
    pub(crate) fn traffic(&self, instance: &Instance) -> Vec<Traffic> {
        let (device, mut stages) = (instance.case().device(), Vec::new());
        let visit = |work: &Work| {
            let load = GridLoad { device, programs: work.programs, has_dots: work.has_dots() };
            stages.push(reuse::traffic(work, load.together(), device.l2_bytes as f64));
        };
        let is_described =
            self.description.as_ref().is_some_and(|described| described.stages(instance, visit).is_ok());
        if is_described { stages } else { Vec::new() }
    }

    /// The occupancy and the modelled time, for little more than the cost of one.
    pub fn assess(&self, instance: &Instance) -> Option<(Occupancy, f64)> {
        let (device, mut occupancy, mut estimate) =
            (instance.case().device(), Occupancy::default(), Estimate::default());
        let visit = |work: &Work| {
            occupancy.include(work, device, &self.scale);
            estimate.append(&stage_time(work, device));
        };
        self.description.as_ref()?.stages(instance, visit).ok()?;
        estimate.time_us.is_finite().then_some((occupancy, estimate.time_us))
    }
}

fn stage_time(work: &Work, device: &Device) -> Estimate {
    if device.is_ascend() { ascend::time(work, device, &ascend::CALIBRATED) } else { gpu::time(work, device) }
}

#[derive(Debug, thiserror::Error)]
#[error("{kernel}/{FILE}: {problem}")]
pub struct ModelError {
    kernel: String,
    problem: String,
}

impl ErrorClass for ModelError {
    fn is_bad_input(&self) -> bool {
        true
    }
}
