//! `check`: whether an export's records still hold, for CI.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use serde_json::json;

use super::context::write_file;
use super::filter::{Filter, FilterArgs};
use super::{Context, Failure};
use crate::db::{Record, read_file};
use crate::device::DeviceRequest;
use crate::exchange::check::{Kind, Report, Subject, inspect, junit, recheck, unrecorded};
use crate::exchange::read_shapes;
use crate::space::Config;

#[derive(clap::Args)]
pub struct Args {
    /// The file of records to check, as `export` wrote it
    file: PathBuf,
    /// Also fail for each shape of this workload that has no record
    #[arg(long, value_name = "FILE")]
    shapes: Option<PathBuf>,
    /// Write the results as JUnit XML too
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// On a device, the percent by which a time may grow
    #[arg(long, default_value_t = 5, value_name = "PERCENT")]
    tolerance: u32,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let mut records = read_file(&args.file)?;
    let filter = args.filter.read(&records)?;
    records.retain(|record| filter.admits(record));
    let mut chips = BTreeMap::<&str, Vec<Subject>>::new();
    for record in &records {
        chips.entry(&record.key.device).or_default().push((record, filter.kernel_of(&record.key)));
    }
    // First, so that a bad file is refused before the compiler is set up.
    let missing = args.shapes.as_deref().map(|path| missing(path, &records, &filter)).transpose()?;
    let mut reports = Vec::new();
    for subjects in chips.values() {
        reports.extend(check_chip(subjects, f64::from(args.tolerance) / 100.0, context)?);
    }
    reports.extend(missing.into_iter().flatten());
    if let Some(path) = &args.junit {
        write_file(path, junit(&reports))?;
    }
    conclude(&reports, context)
}

/// Each kernel and part that was named needs every shape; with none named, each that has records does.
fn missing(path: &Path, records: &[Record], filter: &Filter) -> Result<Vec<Report>, Failure> {
    let recorded = records.iter().filter(|record| filter.kernel_of(&record.key).is_some());
    let names: BTreeSet<&String> =
        filter.names.iter().chain(recorded.clone().map(|record| &record.key.kernel)).collect();
    let mut parts: BTreeSet<String> = recorded.map(|record| record.key.device.clone()).collect();
    if parts.is_empty() {
        parts.extend(filter.device.as_ref().and_then(DeviceRequest::absent_part).map(|part| part.name));
    }
    let (mut reports, mut refusal, mut was_read) = (Vec::new(), None, false);
    for kernel in names.into_iter().filter_map(|name| filter.kernels.get(name)) {
        match read_shapes(path, kernel, filter.dtype, &Config::new()) {
            Ok(shapes) => {
                shapes.notes.iter().for_each(|note| say!("note: {note}"));
                let problems = shapes.problems.iter().map(|(problem, _)| problem);
                reports.extend(unrecorded(kernel, problems, &parts, records));
                was_read = true;
            }
            // The file need not be about every kernel of the export, only about those that were named.
            Err(error) if filter.names.is_empty() => refusal = Some(error),
            Err(error) => return Err(error.into()),
        }
    }
    match refusal.filter(|_| !was_read) {
        Some(error) => Err(error.into()),
        None => Ok(reports),
    }
}

fn check_chip(subjects: &[Subject], tolerance: f64, context: &Context) -> Result<Vec<Report>, Failure> {
    let first = subjects[0].0;
    let name = &first.key.device;
    // A GPU's records often share a file with an NPU's, and no machine has both compilers.
    let target = match first.key.chip(first.gpu.as_ref()) {
        Some(chip) if chip.is_ascend() => Some(context.target(name)?),
        _ => context
            .target(name)
            .or_else(|_| context.target("cuda"))
            .ok()
            .filter(|target| target.device.name == *name),
    };
    let mut reports = match target {
        Some(target) => {
            let bar = ProgressBar::new(subjects.len() as u64);
            let reports = recheck(&target, subjects, tolerance, &|| bar.inc(1));
            bar.finish_and_clear();
            reports?
        }
        None => {
            let skipped = Some(format!("no Python here has a Triton for the {name}; name one with --python"));
            subjects
                .iter()
                .map(|subject| Report { skipped: skipped.clone(), ..inspect(*subject).0 })
                .collect()
        }
    };
    for (report, (record, _)) in reports.iter_mut().zip(subjects).filter(|(_, (_, kernel))| kernel.is_none())
    {
        without_folder(record, report);
    }
    Ok(reports)
}

/// The decorator's kernels have no folder. Any other's was just not named.
fn without_folder(record: &Record, report: &mut Report) {
    if !record.key.has_folder() || record.origin.is_some() {
        report.skipped =
            Some("its kernel has no folder, so only its compiler's version was checked".to_owned());
    } else {
        report.find(
            Kind::Error,
            format!("{} is not built in; give its folder with --folder", record.key.kernel),
        );
    }
}

fn conclude(reports: &[Report], context: &Context) -> Result<(), Failure> {
    let failed = reports.iter().filter(|report| !report.findings.is_empty()).count();
    let skipped = reports.iter().filter(|report| report.is_skipped()).count();
    let passed = reports.len() - failed - skipped;
    let document = json!({ "passed": passed, "failed": failed, "skipped": skipped, "results": reports });
    context.emit(&document, || {
        let mut lines = Vec::new();
        for report in reports {
            let name = &report.name;
            lines.extend(
                report.findings.iter().map(|found| format!("{:8}  {name}: {}", found.kind, found.message)),
            );
            lines.extend(report.skipped.iter().map(|reason| format!("skipped   {name}: {reason}")));
        }
        lines.push(format!("{passed} passed, {failed} failed, {skipped} skipped"));
        lines.join("\n")
    })?;
    match (passed, failed) {
        (0, 0) => Err(Failure::failed("no record could be checked")),
        (_, 0) => Ok(()),
        _ => Err(Failure::failed(
            "the check did not hold; sweep those shapes again, then `records prune` and `export`",
        )),
    }
}
