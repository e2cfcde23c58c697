//! One configuration through the real compiler, whether or not a sweep would try it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::analysis::{Analysis, scalar_loop_findings};
use super::outcome::{misfit, outcome_of};
use super::tuned_shape::simulated_time;
use super::verify::Verifier;
use super::{Bench, Sweep, SweepError};
use crate::db::{Checked, Evidence, Key, Outcome, Trial};
use crate::device::Memory;
use crate::kernel::{Case, Instance, KernelError};
use crate::model::{CostModel, Diagnostic, Estimate, Fit};
use crate::plan::{Plan, Unit};
use crate::runtime::{Compiled, Fault, Verdict};
use crate::search::{shrink, summarise};
use crate::simulator::{Activity, Finding, FindingKind};
use crate::space::{Config, Point, Value, reported_hangs};

const SAMPLES: usize = 20;
const MAX_NEAREST_TRIALS: usize = 12;

/// What the compiler made of a configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TrialVerdict {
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
    pub verdict: TrialVerdict,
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
    /// Errors first.
    pub findings: Vec<Finding>,
    pub analysis: Analysis,
    /// Why `time_us` is none for a configuration that can run.
    pub time_unknown: Option<String>,
    /// What it needs that the installed Triton lacks.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub timeline: Vec<Activity>,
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
        let key = Key::new(case, &pins, &toolchain.compiler);
        let mut explanation =
            Explanation { key, ..self.explain_config(case, &case.with_defaults(&pins)?, run)? };
        if !run && explanation.verdict == TrialVerdict::Fits {
            let earlier = self.earlier_trial(&explanation)?.and_then(|trial| trial.outcome.why_dropped());
            explanation.failure = earlier.map(|(_, reason)| reason);
        }
        Ok(explanation)
    }

    /// The same for a whole configuration, whatever the database knows of it.
    pub(crate) fn explain_config(
        &mut self,
        case: &Case,
        config: &Config,
        run: bool,
    ) -> Result<Explanation, SweepError> {
        let key = Key::new(case, &Config::new(), &self.bench.target.toolchain.compiler);
        let mut explanation = Explanation::unknown(key, config.clone());
        let instance = match case.instance(config) {
            Ok(instance) => instance,
            Err(KernelError::Illegal(reason)) => return Ok(explanation.dropped(&Outcome::Illegal { reason })),
            Err(other) => return Err(other.into()),
        };
        explanation.grid = instance.grid().to_vec();
        if run {
            // Its imports overlap the compilation.
            self.bench.devices.wake()?;
        }
        let verdict = self.bench.compiler.compile_one(&instance);
        explanation.of(&instance, verdict, &mut self.bench, run)
    }

    /// Configurations near `start`, which overflows, that the compiler takes. Only sizes change.
    pub(crate) fn nearest_fits(&mut self, case: &Case, start: &Config) -> Result<Vec<Config>, SweepError> {
        let is_size = |(name, value): &(&String, &Value)| {
            matches!(value, Value::Int(_)) && !case.is_compile_option(name)
        };
        let pins = start
            .iter()
            .filter(|setting| !is_size(setting))
            .map(|(name, value)| (name.clone(), value.clone()));
        let space = case.space(&pins.collect(), None)?;
        let judge = |points: &[Point]| {
            let instances = points
                .iter()
                .map(|point| case.instance(&space.config(point)))
                .collect::<Result<Vec<_>, _>>()?;
            // One that loses its multi-buffering runs all the same.
            let excess = |verdict: Verdict| {
                verdict.map_or(f64::INFINITY, |compiled| {
                    if compiled.fit == Fit::Fallback { 1.0 } else { compiled.fit.excess() }
                })
            };
            Ok::<_, SweepError>(self.bench.compiler.compile(&instances)?.into_iter().map(excess).collect())
        };
        Ok(shrink(&space, space.nearest_point(start), MAX_NEAREST_TRIALS, judge)?
            .iter()
            .map(|point| space.config(point))
            .collect())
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
    /// Completes it from the compiler's verdict. With `run`, it is checked too, and on a chip timed.
    pub(super) fn of(
        mut self,
        instance: &Instance,
        verdict: Verdict,
        bench: &mut Bench,
        run: bool,
    ) -> Result<Self, SweepError> {
        let hang = |report: &str| Finding::warning(FindingKind::ReportedHang, None, report.to_owned());
        self.findings.extend(reported_hangs(instance.config()).map(hang));
        let compiled = match verdict {
            Ok(compiled) => compiled,
            Err(fault) => return Ok(self.dropped(&outcome_of(fault)?)),
        };
        self.read(&compiled);
        self = misfit(&compiled.fit)
            .into_iter()
            .fold(self, |explanation, outcome| explanation.dropped(&outcome));
        if self.verdict != TrialVerdict::Overflow {
            let timed = self.model_time(instance, &compiled, bench)?;
            let tried =
                timed.and_then(|()| if run { self.try_out(instance, &compiled, bench) } else { Ok(()) });
            if let Some((_, reason)) =
                tried.err().map(outcome_of).transpose()?.and_then(|outcome| outcome.why_dropped())
            {
                self.findings.push(Finding::error(FindingKind::WrongResult, None, reason.clone()));
                self.failure = Some(reason);
            }
        }
        self.findings.sort_by_key(|finding| finding.severity);
        Ok(self)
    }

    fn model_time(
        &mut self,
        instance: &Instance,
        compiled: &Compiled,
        bench: &mut Bench,
    ) -> Result<Result<(), Fault>, SweepError> {
        let formula = CostModel::new(instance.case().kernel())?.estimate(instance);
        Ok(simulated_time(bench.devices.runner()?, instance, compiled).map(|timing| {
            self.analysis = Analysis::of(compiled, timing.as_ref());
            self.findings.extend(timing.iter().flat_map(scalar_loop_findings));
            let known = timing.as_ref().filter(|timing| timing.unknown.is_none());
            self.model = known.map(|timing| timing.estimate).or(formula);
            self.time_us = self.model.map(|estimate| estimate.time_us);
            let timing = timing.unwrap_or_default();
            (self.time_unknown, self.timeline) =
                (timing.unknown.filter(|_| self.model.is_none()), timing.timeline);
        }))
    }

    fn try_out(&mut self, instance: &Instance, compiled: &Compiled, bench: &mut Bench) -> Result<(), Fault> {
        let (target, compiler, runner) = (&bench.target, &mut bench.compiler, bench.devices.runner()?);
        if !target.present {
            let found = Verifier { target, compiler, runner }.verify(instance, compiled)?;
            self.failure = found.failure();
            self.checks = found.checks;
            self.findings.extend(found.findings);
            return Ok(());
        }
        self.checks.push(runner.check(&instance.ragged()?)?);
        self.checks.push(runner.check(instance)?);
        self.time_us = Some(summarise(&runner.time(&[&compiled.program], SAMPLES)?.concat()).centre_us);
        (self.evidence, self.time_unknown) = (Evidence::Measured, None);
        Ok(())
    }

    pub(super) fn unknown(key: Key, config: Config) -> Self {
        Self {
            key,
            config,
            grid: Vec::new(),
            time_us: None,
            evidence: Evidence::Modelled,
            verdict: TrialVerdict::Fits,
            reason: None,
            overflow: None,
            buffers: BTreeMap::new(),
            stages: Vec::new(),
            scalar_loops: 0,
            model: None,
            checks: Vec::new(),
            failure: None,
            findings: Vec::new(),
            analysis: Analysis::default(),
            time_unknown: None,
            notes: Vec::new(),
            timeline: Vec::new(),
        }
    }

    fn read(&mut self, compiled: &Compiled) {
        for (stage, made) in compiled.program.stages.iter().zip(&compiled.stages) {
            let (function, grid) = (stage.function.clone(), stage.grid.clone());
            self.stages.push(StageOutline { function, grid, unit: made.plan.as_ref().map(Plan::unit) });
            self.notes.extend(
                made.notes.iter().filter(|note| !self.notes.contains(note)).cloned().collect::<Vec<_>>(),
            );
        }
        self.analysis = Analysis::of(compiled, None);
        self.buffers = compiled.buffers.clone();
        self.scalar_loops = compiled.scalar_loops;
    }

    pub(super) fn dropped(mut self, outcome: &Outcome) -> Self {
        self.reason = outcome.why_dropped().map(|(_, reason)| reason);
        self.verdict = match *outcome {
            Outcome::Fallback => TrialVerdict::Fallback,
            Outcome::Illegal { .. } => TrialVerdict::Illegal,
            Outcome::Overflow { memory, needed, available } => {
                self.overflow =
                    Some(Overflow { buffer: memory, bytes_needed: needed, bytes_available: available });
                TrialVerdict::Overflow
            }
            _ => TrialVerdict::Error,
        };
        let Diagnostic { message, place, .. } = Diagnostic::parse(self.reason.as_deref().unwrap_or_default());
        let fullest =
            self.analysis.peaks.iter().min_by_key(|peak| peak.headroom).and_then(|peak| peak.lines.first());
        let place = place.map(|at| (at.file, at.line)).or_else(|| fullest?.file.clone().zip(fullest?.line));
        self.findings.push(match self.verdict {
            TrialVerdict::Fallback => Finding::warning(FindingKind::Fallback, place, message),
            TrialVerdict::Overflow => Finding::error(FindingKind::Overflow, place, message),
            _ => Finding::error(FindingKind::CompileError, place, message),
        });
        self
    }
}
