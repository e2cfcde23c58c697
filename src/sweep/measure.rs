//! A trial's sampling, on a worker's device.

use crate::db::{Checked, Load};
use crate::kernel::{Instance, Program};
use crate::runtime::energy::Counters;
use crate::runtime::{Fault, Runner};
use crate::tune::{Probe, Readings, Threshold};

/// All that a device's thread needs to measure a trial.
pub struct Sampler {
    pub threshold: Threshold,
    /// Where the objective is energy.
    pub counters: Option<Counters>,
}

struct OnRunner<'a> {
    runner: &'a mut Runner,
    instance: &'a Instance,
    program: &'a Program,
    counters: Option<&'a Counters>,
}

impl Sampler {
    pub fn measure(
        &self,
        runner: &mut Runner,
        instance: &Instance,
        program: &Program,
    ) -> Result<Readings, Fault> {
        let mut probe = OnRunner { runner, instance, program, counters: self.counters.as_ref() };
        self.threshold.sample(&mut probe, instance.work())
    }
}

impl Probe for OnRunner<'_> {
    type Error = Fault;

    fn time(&mut self, samples: usize) -> Result<Vec<f64>, Fault> {
        Ok(self.runner.time(&[self.program], samples)?.concat())
    }

    fn meter(&mut self) -> Result<Option<Load>, Fault> {
        self.counters.map(|counters| self.runner.load(self.program, counters)).transpose()
    }

    fn check(&mut self) -> Result<Option<Checked>, Fault> {
        self.runner.check(self.instance).map(Some)
    }
}
