//! The check with no chip: in the simulator, else in the interpreter, else not at all, and always saying which.

use std::panic::resume_unwind;

use super::tuned_shape::{follow_addresses, index_tensors, simulated_time, total_bytes};
use crate::db::Checked;
use crate::kernel::{Instance, Program, Role};
use crate::model::Fit;
use crate::runtime::{
    Compiled, Compiler, Fault, Runner, RuntimeError, SIMULATOR, Target, interrupt, own_allocations,
};
use crate::simulator::{self, AddressReport, Finding, FindingKind, Halt, Report, Severity};

/// A tuned shape up to this size is run with data too, since its plan may differ from that of the ragged one.
const MAX_RUN_BYTES: u64 = 4 << 20;
const MAX_RUN_FLOPS: f64 = 1e9;
/// A captured launch is run up to these, which take the simulator some seconds.
const MAX_CAPTURED_BYTES: u64 = 256 << 20;
const MAX_CAPTURED_US: f64 = 2000.0;
/// The interpreter rounds and sums in another order than the chip. Past these, for results of 16 bits and of more,
/// that cannot be the cause.
const INTERPRETER_TOLERANCES: [f64; 2] = [3e-2, 1e-3];

#[derive(Default)]
pub struct Verification {
    /// Those that passed.
    pub checks: Vec<Checked>,
    /// Errors first.
    pub findings: Vec<Finding>,
    /// What was said of outputs that are meant to be written only in part.
    partial: Vec<String>,
}

impl Verification {
    pub fn is_wrong(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    /// Its errors in one sentence.
    pub fn failure(&self) -> Option<String> {
        let errors: Vec<String> = self
            .findings
            .iter()
            .filter(|finding| finding.is_error())
            .take(3)
            .map(Finding::to_string)
            .collect();
        (!errors.is_empty()).then(|| errors.join("; "))
    }

    fn warn_unchecked(&mut self, message: String) {
        Finding::warning(FindingKind::Unchecked, None, message).add_to(&mut self.findings);
    }
}

pub struct Verifier<'a> {
    pub target: &'a Target,
    pub compiler: &'a mut Compiler,
    pub runner: &'a mut Runner,
}

/// Why the simulator gave no result.
enum Gap {
    Cannot(String),
    Fault(Fault),
}

impl<E: Into<Fault>> From<E> for Gap {
    fn from(error: E) -> Self {
        Self::Fault(error.into())
    }
}

impl Gap {
    fn of(halt: Halt, runner: &Runner) -> Self {
        match halt {
            Halt::Stopped if interrupt::is_raised() => RuntimeError::Interrupted.into(),
            Halt::Stopped => Fault::Hung(runner.check_limit()).into(),
            other => Self::Cannot(other.to_string()),
        }
    }
}

impl Verifier<'_> {
    /// Results at the ragged sizes, and addresses at the tuned ones. `compiled` is `instance`'s.
    pub fn verify(&mut self, instance: &Instance, compiled: &Compiled) -> Result<Verification, Fault> {
        let (mut found, limit) = (Verification::default(), self.runner.check_limit());
        let known = (!self.target.interprets()).then(|| index_tensors(self.runner, compiled)).transpose()?;
        let addresses = std::thread::scope(|scope| {
            let following = known.map(|known| scope.spawn(move || follow_addresses(compiled, &known, limit)));
            self.all_results(instance, compiled, &mut found)?;
            Ok::<_, Fault>(following.map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))))
        })?;
        addresses.into_iter().try_for_each(|report| self.add_addresses(report, &mut found))?;
        // Only its caller knows how much of a fresh tensor a captured launch is meant to fill.
        let is_captured = instance.case().kernel().recorded().is_some();
        // One with no store to it at all stands in for an argument that is not used.
        found.findings.retain(|finding| {
            !is_captured || finding.kind != FindingKind::UnwrittenOutput || finding.line.is_some()
        });
        for finding in found
            .findings
            .iter_mut()
            .filter(|finding| is_captured && finding.kind == FindingKind::UnwrittenOutput)
        {
            finding.severity = Severity::Warning;
        }
        found.findings.sort_by_key(|finding| finding.severity);
        Ok(found)
    }

    /// At the ragged sizes, and at the tuned ones if they are small.
    fn all_results(
        &mut self,
        instance: &Instance,
        compiled: &Compiled,
        found: &mut Verification,
    ) -> Result<(), Fault> {
        let misfit =
            |error| Fault::Raised(format!("it cannot be checked at the sizes of [check.at]: {error}"));
        let ragged = instance.ragged().map_err(misfit)?;
        let obstacle = instance
            .case()
            .kernel()
            .recorded()
            .map(|_| self.obstacle(instance, compiled))
            .transpose()?
            .flatten();
        let is_simulated = obstacle.is_none() && self.results(&ragged, found)?;
        obstacle
            .into_iter()
            .for_each(|why| found.warn_unchecked(format!("its results are unchecked: {why}")));
        let is_small =
            total_bytes(&compiled.program) <= MAX_RUN_BYTES && instance.case().flops()? <= MAX_RUN_FLOPS;
        if is_simulated
            && is_small
            && !found.is_wrong()
            && ragged.case().problem() != instance.case().problem()
        {
            self.results(instance, found)?;
        }
        Ok(())
    }

    /// Why a captured launch, which has no smaller form, cannot be run.
    fn obstacle(&mut self, instance: &Instance, compiled: &Compiled) -> Result<Option<String>, Fault> {
        let program = &compiled.program;
        let modelled_us =
            simulated_time(self.runner, instance, compiled)?.map_or(0.0, |timing| timing.estimate.time_us);
        let missing = program
            .tensors
            .iter()
            .find(|tensor| !tensor.dtype.is_float() && tensor.role == Role::Inout && tensor.data.is_none());
        Ok(if total_bytes(program) > MAX_CAPTURED_BYTES || modelled_us > MAX_CAPTURED_US {
            Some("the launch is too large to simulate, so capture a smaller one too".to_owned())
        } else {
            missing.map(|tensor| format!("the capture does not hold the integers of `{}`", tensor.name))
        })
    }

    /// False if the simulator could not run it.
    fn results(&mut self, instance: &Instance, found: &mut Verification) -> Result<bool, Fault> {
        let program = instance.program()?;
        if instance.baseline()?.is_none() {
            self.runner.expect(&program)?;
        }
        let gap = match (!self.target.interprets()).then(|| self.simulated(instance, found)) {
            Some(Ok(())) => return Ok(true),
            Some(Err(Gap::Fault(fault))) => return Err(fault),
            Some(Err(Gap::Cannot(why))) => Some(why),
            None => None,
        };
        match self.runner.check(instance) {
            Ok(check) => {
                found.checks.push(check);
                gap.into_iter().for_each(|why| {
                    found.warn_unchecked(format!(
                        "the source was checked in the interpreter, and its plan was not: {why}"
                    ))
                });
            }
            Err(Fault::Wrong(reason)) => {
                found.findings.push(Finding::error(FindingKind::WrongResult, None, reason))
            }
            Err(Fault::Raised(reason)) => {
                let why = gap.unwrap_or(format!(
                    "the simulator does not run kernels for the {}",
                    self.target.device.name
                ));
                found.warn_unchecked(format!(
                    "its results are unchecked: {why}, and Triton's interpreter cannot run it ({reason})"
                ));
            }
            Err(fault) => return Err(fault),
        }
        Ok(false)
    }

    /// Every tensor as the simulator leaves it, end to end.
    fn run(&mut self, instance: &Instance) -> Result<(Vec<u8>, Report), Gap> {
        let sizes = || instance.case().kernel().describe_shape(&instance.case().problem().shape);
        let refused = |why: String| {
            Gap::Cannot(format!(
                "the compiler does not take it at the sizes of the check, {} ({why})",
                sizes()
            ))
        };
        let compiled = match self.compiler.compile_one(instance) {
            Ok(Compiled { fit: fit @ Fit::Overflow { .. }, .. }) => return Err(refused(fit.to_string())),
            Ok(compiled) => compiled,
            Err(fault) => return Err(refused(fault.reason()?)),
        };
        let (program, limit) = (&compiled.program, self.runner.check_limit());
        let (mut memory, tensors) = (self.runner.initial_memory(program)?, own_allocations(program));
        let mut rest = &mut memory[..];
        let mut allocations: Vec<&mut [u8]> = tensors
            .iter()
            .map(|tensor| rest.split_off_mut(..tensor.bounds.end as usize).unwrap_or_default())
            .collect();
        let report = compiled
            .simulate(tensors, &program.scalars, limit, |launch| simulator::check(launch, &mut allocations));
        Ok((memory, report.map_err(|halt| Gap::of(halt, self.runner))?))
    }

    fn simulated(&mut self, instance: &Instance, found: &mut Verification) -> Result<(), Gap> {
        let ((results, report), program) = (self.run(instance)?, instance.program()?);
        report.findings.iter().for_each(|finding| finding.clone().add_to(&mut found.findings));
        if report.findings.iter().any(|finding| finding.kind == FindingKind::Deadlock) {
            return Ok(());
        }
        let (judged, against) = match instance.baseline()? {
            None => (self.beside_reference(instance, &program, &results)?, None),
            Some(baseline) => self.beside_default(instance, &baseline, &program, &results)?,
        };
        let (case, shape) = (instance.case(), &instance.case().problem().shape);
        let (what, is_source_right) = match judged {
            Judged::Right(error) => {
                // A reference that expects the gaps shows that they are meant, as in a triangular result.
                for finding in found
                    .findings
                    .extract_if(.., |finding| finding.kind == FindingKind::UnwrittenOutput)
                    .collect::<Vec<_>>()
                {
                    found.partial.push(finding.message.clone());
                    found
                        .findings
                        .extend(against.map(|_| Finding { severity: Severity::Warning, ..finding }));
                }
                let is_invented =
                    |tensor: &crate::kernel::Tensor| tensor.role == Role::Inout && tensor.data.is_none();
                let inputs = match case.kernel().recorded() {
                    Some(_) if program.tensors.iter().any(is_invented) => ", on partly invented inputs",
                    Some(_) => ", on the recorded inputs",
                    None => "",
                };
                found.checks.push(Checked {
                    against: against.map(|what| format!("{what}{inputs}")),
                    ..Checked::new(SIMULATOR, shape.clone(), error)
                });
                return Ok(());
            }
            Judged::Uncompared(why) => {
                found.warn_unchecked(format!(
                    "the simulator found no hazard, but had nothing to compare its results with: {why}"
                ));
                return Ok(());
            }
            Judged::Wrong { what, is_source_right } => (what, is_source_right),
        };
        let place = report
            .last_writes
            .iter()
            .find(|(name, _)| what.contains(&format!("`{name}`")))
            .map(|(_, place)| place.clone());
        let said = format!("{what}, at {} on the simulator", case.kernel().describe_shape(shape));
        // The interpreter runs one program after another, and reads past a tensor unharmed, so it proves little there.
        let is_of_source = |finding: &Finding| {
            finding.is_error()
                && matches!(finding.kind, FindingKind::ProgramRace | FindingKind::OutOfBoundsRead)
        };
        if is_source_right && !report.findings.iter().any(is_of_source) {
            let said = format!(
                "{said}. The source is right in Triton's interpreter, so the compiler's plan is at fault"
            );
            found.findings.insert(0, Finding::error(FindingKind::Miscompile, place, said));
            found.findings.extend(report.collisions);
        } else {
            found.findings.push(Finding::error(FindingKind::WrongResult, place, said));
        }
        Ok(())
    }

    fn beside_reference(
        &mut self,
        instance: &Instance,
        program: &Program,
        results: &[u8],
    ) -> Result<Judged, Gap> {
        Ok(match self.runner.compare(program, None, results)?.judge(instance.tolerance()?) {
            Ok(error) => Judged::Right(error),
            Err(what) => {
                Judged::Wrong { what, is_source_right: unless_fatal(self.runner.check(instance))?.is_ok() }
            }
        })
    }

    /// With no reference, the plan must do as its source does in the interpreter, and as the default's plan does.
    fn beside_default(
        &mut self,
        instance: &Instance,
        baseline: &Instance,
        program: &Program,
        results: &[u8],
    ) -> Result<(Judged, Option<&'static str>), Gap> {
        let is_coarse =
            program.tensors.iter().any(|tensor| tensor.dtype.is_float() && tensor.dtype.size() == 2);
        let loose = instance.tolerance()?.max(INTERPRETER_TOLERANCES[usize::from(!is_coarse)]);
        let interpreted = match unless_fatal(self.runner.set_baseline(program, &[]))? {
            Ok(()) => match self.runner.compare(program, Some(program), results)?.judge(loose) {
                Ok(error) => Judged::Right(error),
                Err(what) => return Ok((Judged::Wrong { what, is_source_right: true }, None)),
            },
            Err(why) => Judged::Uncompared(format!("Triton's interpreter cannot run it ({why})")),
        };
        let default = baseline.program()?;
        let expected = match (baseline.config() != instance.config()).then(|| self.run(baseline)) {
            None => return Ok((interpreted, Some("its source in the interpreter"))),
            Some(Ok((expected, report))) if !report.findings.iter().any(Finding::is_error) => expected,
            Some(Ok(_) | Err(Gap::Cannot(_))) => Vec::new(),
            Some(Err(fault)) => return Err(fault),
        };
        let against = Some("the default configuration");
        let mut failure = None;
        if !expected.is_empty() {
            self.runner.set_baseline(&default, &expected)?;
            match self.runner.compare(program, Some(&default), results)?.judge(instance.tolerance()?) {
                Ok(error) => return Ok((Judged::Right(error), against)),
                Err(what) => failure = Some(what),
            }
        }
        // The default's plan may be the faulty one, so the two sources have the last word.
        let sources = self
            .runner
            .set_baseline(&default, &[])
            .and_then(|()| self.runner.compare(program, Some(&default), &[]));
        let tolerance = instance.tolerance()?;
        Ok(match (unless_fatal(sources)?.map(|comparison| comparison.judge(tolerance)), failure) {
            (Ok(Ok(error)), _) => (Judged::Right(error), against),
            (Ok(Err(what)), _) | (Err(_), Some(what)) => (
                Judged::Wrong {
                    what: format!("{what}, against the default configuration"),
                    is_source_right: false,
                },
                None,
            ),
            (Err(why), None) => {
                (Judged::Uncompared(format!("the default configuration does not run ({why})")), None)
            }
        })
    }

    fn add_addresses(
        &self,
        report: Result<AddressReport, Halt>,
        found: &mut Verification,
    ) -> Result<(), Fault> {
        match report {
            Ok(mut report) => {
                let is_partial =
                    |name: &str| found.partial.iter().any(|said| said.contains(&format!("`{name}`")));
                let unwritten = report.unwritten.drain(..).filter(|(name, _)| !is_partial(name));
                report.findings.extend(unwritten.map(|(_, finding)| finding));
                report.findings.into_iter().for_each(|finding| finding.add_to(&mut found.findings));
                found
                    .checks
                    .iter_mut()
                    .take(1)
                    .for_each(|check| check.addresses = Some(report.extent.clone()));
            }
            Err(halt) => match Gap::of(halt, self.runner) {
                Gap::Cannot(why) => {
                    found.warn_unchecked(format!("its addresses at the tuned shape are unchecked: {why}"))
                }
                Gap::Fault(fault) => return Err(fault),
            },
        }
        Ok(())
    }
}

enum Judged {
    /// With its relative error.
    Right(f64),
    Wrong {
        what: String,
        is_source_right: bool,
    },
    /// There is nothing to compare it with.
    Uncompared(String),
}

/// The inner error is why it could not be done.
fn unless_fatal<T>(result: Result<T, Fault>) -> Result<Result<T, String>, RuntimeError> {
    result.map_or_else(|fault| fault.reason().map(Err), |value| Ok(Ok(value)))
}
