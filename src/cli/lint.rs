//! `lint`: the gate for CI, over every launch of a program on every chip asked for.

use std::ffi::OsString;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::capture::{LimitArgs, record, require_success};
use super::context::write_file;
use super::{Context, Failure};
use crate::capture::{self, Linted};
use crate::exchange::lint::{Baseline, junit, sarif};
use crate::simulator::FindingKind;
use crate::space::describe;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that `capture` wrote. Kernels that were edited since are read again
    #[arg(value_name = "DIR", required_unless_present = "command", conflicts_with = "command")]
    capture: Option<PathBuf>,
    /// The chips to check for: 910b, 910c, 950 or a part. Repeat it, or separate them by commas
    #[arg(long = "device", short, value_name = "DEVICE", required = true, value_delimiter = ',')]
    devices: Vec<String>,
    /// Report the errors that this file lists as warnings, so that only new ones fail
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the errors found to this file as a baseline, and succeed
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    /// Also write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the findings to this file as SARIF, which code hosts show beside the lines
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// How many kernels are checked at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    #[command(flatten)]
    limits: LimitArgs,
    /// A program to capture first, once for each chip
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// A bar for so many launches, on a terminal.
pub fn progress(task: String, count: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} {elapsed} {wide_msg}");
    ProgressBar::new(count as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_prefix(task)
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let mut baseline =
        args.baseline.as_deref().map(Baseline::read).transpose().map_err(Failure::bad_input)?;
    let (captured, mut linted) = (args.capture.as_deref().map(capture::read).transpose()?, Vec::new());
    for device in &args.devices {
        let (target, scratch) = (context.target(device)?, tempfile::tempdir().map_err(Failure::failed)?);
        let launches = match &captured {
            Some(launches) => launches.clone(),
            None => {
                let (status, account) = record(&target, scratch.path(), &args.limits, &args.command, true)?;
                require_success(status, &account)?;
                capture::read(scratch.path())?
            }
        };
        let bar = progress(target.device().name.clone(), launches.len());
        linted.extend(capture::lint(launches, &target, args.jobs.map(usize::from), &|_| bar.inc(1))?);
        bar.finish_and_clear();
    }
    if let Some(path) = &args.write_baseline {
        write_file(path, format!("{:#}\n", json!(baseline.insert(Baseline::of(&linted)))))?;
    }
    baseline.iter().for_each(|baseline| baseline.excuse(&mut linted));
    args.junit.iter().try_for_each(|path| write_file(path, junit(&linted)))?;
    args.sarif.iter().try_for_each(|path| write_file(path, format!("{:#}\n", sarif(&linted))))?;
    let failed =
        linted.iter().filter(|launch| launch.findings.iter().any(|finding| finding.is_error())).count();
    context.emit(&json!({"version": 1, "launches": linted}), || {
        let checked = linted.iter().filter(|launch| !launch.checks.is_empty()).count();
        let lines: String = linted.iter().map(describe_launch).collect();
        format!(
            "{lines}{} launch(es): {failed} with errors, {checked} with checked results. Times are modelled, and findings are \
             read from the compiler's plan, not confirmed on a chip",
            linted.len()
        )
    })?;
    if failed == 0 { Ok(()) } else { Err(Failure::failed(format!("{failed} launch(es) have errors"))) }
}

fn describe_launch(launch: &Linted) -> String {
    let mut facts = vec![launch.verdict.clone()];
    let least = launch.headroom.iter().min_by_key(|(_, bytes)| **bytes).filter(|(_, bytes)| **bytes >= 0);
    facts.extend(least.map(|(memory, bytes)| format!("{} of {memory} to spare", text::bytes(*bytes as u64))));
    facts.extend(launch.time_us.map(text::time));
    facts.push(if launch.checks.is_empty() { "results not checked" } else { "results checked" }.to_owned());
    let tuned: Vec<_> =
        launch.config.iter().filter(|(_, value)| !matches!(value, crate::space::Value::Bool(_))).collect();
    let heading = format!("{} on {}: {} {}", launch.launch, launch.device, facts.join(", "), describe(tuned));
    // The heading says as much for a whole chip.
    let findings = launch
        .findings
        .iter()
        .filter(|f| f.kind != FindingKind::Unchecked || !f.message.contains("does not run kernels for"));
    findings.fold(format!("{}\n", heading.trim_end()), |text, f| {
        format!("{text}  {}[{}]: {f}\n", f.severity, f.kind)
    })
}
