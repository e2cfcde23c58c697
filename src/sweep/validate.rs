//! Proves a chip: every built-in kernel launches and is right, the timer is fair, and the model is compared with it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::outcome::{misfit, outcome_of};
use super::ranking::Ranking;
use super::tuned_shape::simulated_time;
use super::verify::Verifier;
use super::{Sweep, SweepError};
use crate::device::Device;
use crate::kernel::{Instance, Kernel, Program};
use crate::model::{Agreement, roofline};
use crate::runtime::{Compiler, Fault, Runner};
use crate::search::{Hints, Race, Search, Strategy, summarise};
use crate::space::Config;

/// The model's first choices, and as many again from far down its list, so that a ranking has something to show.
const COMPARED: usize = 12;
const LISTED: usize = 600;
const SAMPLES: usize = 7;

#[derive(Debug, Serialize)]
pub struct Validation {
    pub version: u32,
    pub ascend_tune: &'static str,
    pub device: Device,
    pub compiler: String,
    pub python: String,
    pub passed: bool,
    pub steps: Vec<Step>,
    pub predictions: Vec<Prediction>,
    pub comparisons: Vec<Comparison>,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub name: String,
    pub passed: bool,
    pub detail: String,
}

#[derive(Debug, Serialize)]
pub struct Prediction {
    pub problem: String,
    pub config: Config,
    pub modelled_us: f64,
    /// After learning from every other measurement of the kernel on this chip, stored ones included.
    pub corrected_us: f64,
    pub measured_us: f64,
    /// From the compiler's plan, on an Ascend chip.
    pub simulated_us: Option<f64>,
}

/// One problem's predictions, summed up.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub problem: String,
    pub modelled: Agreement,
    pub corrected: Agreement,
    pub simulated: Option<Agreement>,
}

impl Comparison {
    fn of(predictions: &[Prediction]) -> Option<Self> {
        let agreement = |time: fn(&Prediction) -> f64| {
            Agreement::of(&predictions.iter().map(|p| (time(p), p.measured_us)).collect::<Vec<_>>())
        };
        let (modelled, corrected) = (agreement(|p| p.modelled_us)?, agreement(|p| p.corrected_us)?);
        let pairs: Vec<_> =
            predictions.iter().filter_map(|p| Some((p.simulated_us?, p.measured_us))).collect();
        Some(Self {
            problem: predictions.first()?.problem.clone(),
            modelled,
            corrected,
            simulated: Agreement::of(&pairs),
        })
    }
}

impl Sweep {
    /// `report` hears of each step as it ends.
    pub(crate) fn validate(
        &mut self,
        kernels: &[Kernel],
        report: &mut dyn FnMut(&Step),
    ) -> Result<Validation, SweepError> {
        let target = self.bench.target.clone();
        if !target.present {
            return Err(SweepError::NoChip(target.device.name));
        }
        let (mut steps, mut predictions, mut comparisons) = (Vec::new(), Vec::new(), Vec::new());
        let mut step = |name: String, result: Result<String, Fault>| -> Result<bool, SweepError> {
            let passed = result.is_ok();
            let detail =
                result.or_else(|fault| outcome_of(fault).map(|o| o.why_dropped().unwrap_or_default().1))?;
            let step = Step { name, passed, detail };
            report(&step);
            steps.push(step);
            Ok(passed)
        };
        let (modelled, limit) = (target.without_chip(), self.options.trial_limit);
        let (mut compiler, mut runner) = (Compiler::new(&modelled), Runner::on_device(&modelled, 0, limit));
        let mut verifier = Verifier { target: &modelled, compiler: &mut compiler, runner: &mut runner };
        for (index, kernel) in kernels.iter().enumerate() {
            let case = kernel
                .on(&target.device, &kernel.problem(None, &kernel.usual_shapes()?[0], &Config::new())?)?;
            let instance = case.instance(&case.with_defaults(&Config::new())?)?;
            let is_right = step(format!("{} launches and is right", kernel.name()), self.prove(&instance))?;
            if !modelled.interprets() {
                step(
                    format!("the simulator agrees with the chip on {}", kernel.name()),
                    agree(&mut verifier, &instance, is_right),
                )?;
            }
            if !is_right {
                continue;
            }
            if index == 0 {
                step("one kernel entered twice is a tie".to_owned(), self.race_twins(&instance.program()?))?;
            }
            match self.predict(&instance) {
                Ok(found) => {
                    comparisons.extend(Comparison::of(&found));
                    predictions.extend(found);
                }
                Err(fault) => drop(step(format!("{} is timed", kernel.name()), Err(fault))?),
            }
        }
        Ok(Validation {
            version: 1,
            ascend_tune: env!("CARGO_PKG_VERSION"),
            python: target.toolchain.python.version_text(),
            device: target.device,
            compiler: target.toolchain.compiler,
            passed: steps.iter().all(|step| step.passed),
            steps,
            predictions,
            comparisons,
        })
    }

    fn prove(&mut self, instance: &Instance) -> Result<String, Fault> {
        let runner = self.bench.devices.runner()?;
        let (ragged, usual) = (runner.check(&instance.ragged()?)?, runner.check(instance)?);
        Ok(format!(
            "relative error {:.1e} at ragged sizes, {:.1e} at its usual ones",
            ragged.relative_error, usual.relative_error
        ))
    }

    fn race_twins(&mut self, program: &Program) -> Result<String, Fault> {
        let (runner, mut race) = (self.bench.devices.runner()?, Race::new(2));
        while let Some(order) = race.next_round() {
            let times = runner.time(&vec![program; order.len()], SAMPLES)?;
            order.into_iter().zip(times).for_each(|(entrant, times)| race.record(entrant, &times));
        }
        let standings = race.standings();
        let times: Vec<String> =
            standings.iter().map(|standing| crate::text::time(standing.summary.centre_us)).collect();
        let detail = format!("{} (measured)", times.join(" and "));
        if standings.iter().all(|standing| standing.tie) {
            Ok(detail)
        } else {
            Err(Fault::Wrong(format!("{detail}: is the device shared?")))
        }
    }

    fn predict(&mut self, usual: &Instance) -> Result<Vec<Prediction>, Fault> {
        let (case, free) = (usual.case(), Config::new());
        let ranking =
            self.key(case, &free).and_then(|key| Ranking::for_key(case, &key, &self.database, None));
        let ranking = ranking.map_err(|error| Fault::Raised(error.to_string()))?;
        let space = case.space(&free, Some(&self.bench.target.toolchain.options))?;
        let points: Vec<_> = if ranking.has_formula() {
            let ranked = ranking.best(&space, LISTED, self.options.seed);
            let places = (0..COMPARED).map(|place| ranked.len() * place * place / (COMPARED * COMPARED));
            places
                .collect::<BTreeSet<_>>()
                .into_iter()
                .filter_map(|place| ranked.get(place).cloned())
                .collect()
        } else {
            let mut search = Search::new(&space, Strategy::Random, self.options.seed, Hints::default());
            std::iter::from_fn(|| search.ask()).take(COMPARED).collect()
        };
        let instances =
            points.iter().map(|point| case.instance(&space.config(point))).collect::<Result<Vec<_>, _>>()?;
        let (mut measured, mut modelled) = (Vec::new(), Vec::new());
        for (instance, verdict) in instances.iter().zip(self.bench.compiler.compile(&instances)?) {
            let Some(compiled) = verdict.ok().filter(|compiled| misfit(&compiled.fit).is_none()) else {
                continue;
            };
            let timing = simulated_time(self.bench.devices.runner()?, instance, &compiled)?;
            let simulated_us =
                timing.filter(|timing| timing.unknown.is_none()).map(|timing| timing.estimate.time_us);
            if let Some(modelled_us) = ranking
                .uncorrected_us(instance)
                .or(simulated_us)
                .or_else(|| Some(roofline(instance)?.time_us))
            {
                let samples = self.bench.devices.runner()?.time(&[&compiled.program], SAMPLES)?.concat();
                measured.push((instance.clone(), summarise(&samples).centre_us));
                modelled.push((modelled_us, simulated_us));
            }
        }
        let prediction =
            |((instance, measured_us), (modelled_us, simulated_us)): (&(Instance, f64), _)| Prediction {
                problem: case.kernel().describe(case.problem()),
                config: instance.config().clone(),
                modelled_us,
                corrected_us: ranking.held_out_us(instance, &measured).unwrap_or(modelled_us),
                measured_us: *measured_us,
                simulated_us,
            };
        Ok(measured.iter().zip(modelled).map(prediction).collect())
    }
}

/// Whether the simulator's verdict on `instance` is the chip's, which found it right or not.
fn agree(verifier: &mut Verifier, instance: &Instance, is_right: bool) -> Result<String, Fault> {
    let compiled = verifier.compiler.compile_one(instance)?;
    let found = verifier.verify(instance, &compiled)?;
    let said = match (found.failure(), found.checks.first()) {
        (Some(failure), _) => failure,
        (None, Some(check)) => format!("relative error {:.1e} on the {}", check.relative_error, check.on),
        (None, None) => return Ok("it could not be run with no chip".to_owned()),
    };
    if found.is_wrong() == is_right { Err(Fault::Wrong(said)) } else { Ok(said) }
}
