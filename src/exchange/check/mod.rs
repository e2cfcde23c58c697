//! Whether records still hold with the templates, the compiler and the chip that are here now.

mod junit;

use std::collections::BTreeSet;

use serde::Serialize;

pub use junit::junit;

use crate::db::{Evidence, Objective, Record};
use crate::kernel::{Instance, Kernel, Problem, Program};
use crate::model::Fit;
use crate::runtime::{Compiler, Fault, Runner, RuntimeError, Target, Verdict};
use crate::search::summarise;
use crate::text;

/// Samples of one timing, and how many timings in a row must be slow: a busy moment is no regression.
const SAMPLES: usize = 20;
const CONFIRMATIONS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The template was edited, or the compiler is another.
    Stale,
    Illegal,
    Overflow,
    /// It now fits only with multi-buffering off.
    Fallback,
    Error,
    Slower,
    /// A shape that should have a record has none.
    Missing,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
}

/// What became of one record, or of one shape that lacks a record.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub kernel: String,
    pub name: String,
    /// None if it holds.
    pub findings: Vec<Finding>,
    /// Why it was not compiled again, if it could not be.
    pub skipped: Option<String>,
    /// Measured just now, where its chip is in this machine.
    pub time_us: Option<f64>,
}

impl Report {
    pub fn on(record: &Record) -> Self {
        Self { kernel: record.key.kernel.clone(), name: record.key.to_string(), ..Self::default() }
    }

    pub fn find(&mut self, kind: Kind, message: impl ToString) {
        self.findings.push(Finding { kind, message: message.to_string() });
    }

    pub fn is_skipped(&self) -> bool {
        self.skipped.is_some() && self.findings.is_empty()
    }

    fn fault(&mut self, fault: Fault) -> Result<(), RuntimeError> {
        match fault {
            Fault::Raised(reason) | Fault::Wrong(reason) => self.find(Kind::Error, reason),
            Fault::Hung(limit) => self.find(Kind::Error, format!("no answer in {} s", limit.as_secs())),
            Fault::Crashed(reason) => self.find(Kind::Error, format!("it crashed its worker: {reason}")),
            Fault::Fatal(RuntimeError::Kernel(error)) => self.find(Kind::Error, error),
            Fault::Fatal(error) => return Err(error),
        }
        Ok(())
    }

    /// The program, if it compiled as asked.
    fn verdict(&mut self, verdict: Verdict) -> Result<Option<Program>, RuntimeError> {
        match verdict.map(|compiled| (compiled.fit, compiled.program)) {
            Ok((Fit::Fits, program)) => return Ok(Some(program)),
            Ok((Fit::Fallback, _)) => {
                self.find(Kind::Fallback, "it lost multi-buffering: it fits only with that off")
            }
            Ok((Fit::Overflow { memory, needed, available }, _)) => {
                self.find(
                    Kind::Overflow,
                    format!("it no longer fits: {memory} needs {needed} bytes and has {available}"),
                );
            }
            Err(fault) => self.fault(fault)?,
        }
        Ok(None)
    }
}

/// A report for each problem and part that no free sweep for time has a record of.
pub fn unrecorded<'a>(
    kernel: &Kernel,
    problems: impl Iterator<Item = &'a Problem>,
    parts: &BTreeSet<String>,
    records: &[Record],
) -> Vec<Report> {
    let keys = records.iter().map(|record| &record.key);
    let keys = keys.filter(|key| key.kernel == kernel.name() && key.has_folder() && key.pinned.is_empty());
    let keys = keys.filter(|key| key.objective == Objective::Time);
    let recorded: BTreeSet<(&Problem, &String)> = keys.map(|key| (&key.problem, &key.device)).collect();
    let wanted = problems.flat_map(|problem| parts.iter().map(move |part| (problem, part)));
    let report = |(problem, part): (&Problem, &String)| {
        let name = format!("{} on {part}", kernel.describe(problem));
        let mut report = Report { kernel: kernel.name().to_owned(), name, ..Report::default() };
        report.find(Kind::Missing, "the shapes file has it, and the export has no record of it");
        report
    };
    wanted.filter(|pair| !recorded.contains(pair)).map(report).collect()
}

/// A record with its kernel, where that has a folder.
pub type Subject<'a> = (&'a Record, Option<&'a Kernel>);

/// What can be said with no compiler: whether the template changed, and whether the configuration is legal.
pub fn inspect((record, kernel): Subject) -> (Report, Option<Instance>) {
    let (key, mut report) = (&record.key, Report::on(record));
    let Some(kernel) = kernel else { return (report, None) };
    if record.is_stale(kernel) {
        let (then, now) = (&key.source_hash, kernel.source_hash());
        report.find(Kind::Stale, format!("the template was edited: its source hash was {then} and is {now}"));
    }
    if let Some(file) = kernel.edited_original() {
        report.find(
            Kind::Stale,
            format!("{file} was edited after this folder was captured from it; capture again"),
        );
    }
    let Some(chip) = key.chip(record.gpu.as_ref()) else {
        report.find(Kind::Error, format!("{} is not in the table of parts", key.device));
        return (report, None);
    };
    let problem = kernel.problem(Some(key.problem.dtype), &key.problem.shape, &key.problem.variant);
    let instance = problem.and_then(|problem| kernel.on(&chip, &problem)?.instance(&record.config));
    let instance = instance.map_err(|error| report.find(Kind::Illegal, error)).ok();
    (report, instance)
}

/// Checks records of `target`'s chip. `tolerance` is the share by which a measured time may grow.
pub fn recheck(
    target: &Target,
    subjects: &[Subject],
    tolerance: f64,
    progress: &dyn Fn(),
) -> Result<Vec<Report>, RuntimeError> {
    let (toolchain, mut compiler, mut reports) = (&target.toolchain, Compiler::new(target), Vec::new());
    for (ticket, &(record, kernel)) in subjects.iter().enumerate() {
        let (mut report, instance) = inspect((record, kernel));
        if record.key.compiler != toolchain.compiler {
            let (then, now) = (&record.key.compiler, &toolchain.compiler);
            report.find(Kind::Stale, format!("it is from {then}, and the compiler is {now}"));
        }
        match instance
            .map(|instance| (instance.case().pins(&record.config, Some(&toolchain.options)), instance))
        {
            Some((Ok(_), instance)) => compiler.submit(ticket, instance),
            Some((Err(unknown), _)) => report.find(Kind::Illegal, unknown),
            None => {}
        }
        reports.push(report);
    }
    (compiler.pending()..subjects.len()).for_each(|_| progress());
    let mut to_time = Vec::new();
    while let Some((ticket, verdict)) = compiler.receive() {
        let program = reports[ticket].verdict(verdict)?;
        let is_comparable = target.present && subjects[ticket].0.evidence == Evidence::Measured;
        to_time.extend(program.filter(|_| is_comparable).map(|program| (ticket, program)));
        progress();
    }
    if !to_time.is_empty() {
        let mut runner = Runner::start(target, Compiler::DEFAULT_LIMIT)?;
        for (ticket, program) in to_time {
            let report = &mut reports[ticket];
            time(&mut runner, subjects[ticket].0, &program, tolerance, report)
                .or_else(|fault| report.fault(fault))?;
        }
    }
    Ok(reports)
}

/// Slower means that today's whole interval lies above the record's, by more than the tolerance.
fn time(
    runner: &mut Runner,
    record: &Record,
    program: &Program,
    tolerance: f64,
    report: &mut Report,
) -> Result<(), Fault> {
    let allowed =
        record.timing.as_ref().map_or(record.time_us, |timing| timing.interval_us[1]) * (1.0 + tolerance);
    let mut now_us = record.time_us;
    for _ in 0..CONFIRMATIONS {
        let summary = summarise(&runner.time(&[program], SAMPLES)?.concat());
        now_us = summary.centre_us;
        report.time_us = Some(now_us);
        if summary.interval_us[0] <= allowed {
            return Ok(());
        }
    }
    let (then, now, percent) =
        (text::time(record.time_us), text::time(now_us), 100.0 * (now_us / record.time_us - 1.0));
    report.find(Kind::Slower, format!("it took {then} and now takes {now} ({percent:+.0}%), both measured"));
    Ok(())
}
