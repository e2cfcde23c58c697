//! One configuration through the real compiler, whether or not a sweep would try it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::outcome::{misfit, outcome_of};
use super::{Sweep, SweepError};
use crate::db::{Checked, Evidence, Key, Outcome, Trial};
use crate::device::Memory;
use crate::kernel::{Case, Instance, KernelError};
use crate::model::{CostModel, Estimate, Unit, estimate_from_plans};
use crate::runtime::{Compiled, Fault};
use crate::search::summarise;
use crate::space::Config;

const SAMPLES: usize = 20;

/// What the compiler made of a configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Fits,
    Fallback,
    Overflow,
    Illegal,
    Error,
}

/// It serialises as a record, with `verdict`.
#[derive(Debug, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub key: Key,
    pub config: Config,
    pub grid: Vec<u64>,
    /// None for a configuration that cannot run.
    pub time_us: Option<f64>,
    pub evidence: Evidence,
    pub verdict: Fate,
    pub reason: Option<String>,
    pub overflow: Option<Overflow>,
    pub buffers: BTreeMap<Memory, u64>,
    pub stages: Vec<StageOutline>,
    pub scalar_loops: usize,
    /// The modelled time of each pipe.
    pub model: Option<Estimate>,
    pub checks: Vec<Checked>,
    /// Why it failed when it ran, now or in a sweep.
    pub failure: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Overflow {
    buffer: Memory,
    bytes_needed: u64,
    bytes_available: u64,
}

#[derive(Debug, Serialize)]
pub struct StageOutline {
    pub function: String,
    pub grid: Vec<u64>,
    /// The cores that an Ascend plan uses.
    pub unit: Option<Unit>,
}

impl Sweep {
    /// Parameters that `given` lacks take their defaults. With `run`, it is checked too, and on a chip timed.
    pub(crate) fn explain(
        &mut self,
        case: &Case,
        given: &Config,
        run: bool,
    ) -> Result<Explanation, SweepError> {
        let toolchain = &self.bench.target.toolchain;
        let pins = case.pins(given, Some(&toolchain.options))?;
        let mut explanation =
            Explanation::unknown(Key::new(case, &pins, &toolchain.compiler), case.with_defaults(&pins)?);
        let instance = match case.instance(&explanation.config) {
            Ok(instance) => instance,
            Err(KernelError::Illegal(reason)) => return Ok(explanation.dropped(&Outcome::Illegal { reason })),
            Err(other) => return Err(other.into()),
        };
        explanation.grid = instance.grid().to_vec();
        let compiled = match self.bench.compiler.compile(std::slice::from_ref(&instance))?.remove(0) {
            Ok(compiled) => compiled,
            Err(fault) => return Ok(explanation.dropped(&outcome_of(fault)?)),
        };
        explanation.read(&compiled);
        if let Some(outcome) = misfit(&compiled.fit) {
            return Ok(explanation.dropped(&outcome));
        }
        let from_plans = || estimate_from_plans(&instance, &compiled.program, &compiled.plans);
        explanation.model = CostModel::new(case.kernel())?.estimate(&instance).or_else(from_plans);
        explanation.time_us = explanation.model.as_ref().map(|estimate| estimate.time_us);
        let outcome = if run {
            self.try_out(&instance, &compiled, &mut explanation).err().map(outcome_of).transpose()?
        } else {
            self.earlier_trial(&explanation)?.map(|trial| trial.outcome)
        };
        explanation.failure = outcome.and_then(|outcome| outcome.why_dropped()).map(|(_, reason)| reason);
        Ok(explanation)
    }

    fn try_out(
        &mut self,
        instance: &Instance,
        compiled: &Compiled,
        explanation: &mut Explanation,
    ) -> Result<(), Fault> {
        let on_chip = self.bench.target.present;
        let runner = self.bench.devices.runner()?;
        explanation.checks.push(runner.check(&instance.ragged()?)?);
        if on_chip {
            explanation.checks.push(runner.check(instance)?);
            explanation.time_us =
                Some(summarise(&runner.time(&[&compiled.program], SAMPLES)?.concat()).centre_us);
            explanation.evidence = Evidence::Measured;
        }
        Ok(())
    }

    /// From any sweep of this problem, whatever it had pinned.
    fn earlier_trial(&self, explanation: &Explanation) -> Result<Option<Trial>, SweepError> {
        let unpinned = |key: &Key| Key { pinned: Config::new(), ..key.clone() };
        let free = unpinned(&explanation.key);
        let swept =
            self.database.records()?.into_iter().map(|record| record.key).filter(|key| unpinned(key) == free);
        for key in [explanation.key.clone(), free.clone()].into_iter().chain(swept) {
            if let Some(trial) =
                self.database.trials(&key)?.into_iter().find(|trial| trial.config == explanation.config)
            {
                return Ok(Some(trial));
            }
        }
        Ok(None)
    }
}

impl Explanation {
    fn unknown(key: Key, config: Config) -> Self {
        Self {
            key,
            config,
            grid: Vec::new(),
            time_us: None,
            evidence: Evidence::Modelled,
            verdict: Fate::Fits,
            reason: None,
            overflow: None,
            buffers: BTreeMap::new(),
            stages: Vec::new(),
            scalar_loops: 0,
            model: None,
            checks: Vec::new(),
            failure: None,
        }
    }

    fn read(&mut self, compiled: &Compiled) {
        let stages = &compiled.program.stages;
        let unit = |index: usize| {
            compiled.plans.get(index).filter(|_| compiled.plans.len() == stages.len()).map(|p| p.unit())
        };
        let outlines = stages.iter().enumerate();
        self.stages = outlines
            .map(|(i, s)| StageOutline { function: s.function.clone(), grid: s.grid.clone(), unit: unit(i) })
            .collect();
        self.buffers = compiled.buffers.clone();
        self.scalar_loops = compiled.scalar_loops;
    }

    fn dropped(mut self, outcome: &Outcome) -> Self {
        self.reason = outcome.why_dropped().map(|(_, reason)| reason);
        self.verdict = match *outcome {
            Outcome::Fallback => Fate::Fallback,
            Outcome::Illegal { .. } => Fate::Illegal,
            Outcome::Overflow { memory, needed, available } => {
                self.overflow =
                    Some(Overflow { buffer: memory, bytes_needed: needed, bytes_available: available });
                Fate::Overflow
            }
            _ => Fate::Error,
        };
        self
    }
}
