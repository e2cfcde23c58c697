//! `explain`: one configuration through the real compiler.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::context::{table, write_file};
use super::problem::{ProblemArgs, settings};
use super::{Context, Failure};
use crate::capture::{self, FunctionRequest};
use crate::db::{Checked, Database};
use crate::device::Memory;
use crate::exchange::trace;
use crate::kernel::recorded::Given;
use crate::kernel::{Case, Kernel};
use crate::simulator::{Finding, FindingKind, LineCost};
use crate::space::{Config, describe};
use crate::sweep::{Analysis, Explanation, Options, Sweep, TrialVerdict};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    problem: ProblemArgs,
    /// Also run it and check its results: on the chip, where it is timed too, or else in the simulator
    #[arg(long)]
    run: bool,
    /// Write the simulated timeline to this file, which Perfetto opens
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,
    /// For FILE.py:NAME: the parameters' types in order, as in "*fp16, *fp16, i32", or by name, as in "x=*fp16[4096]"
    #[arg(long, value_name = "TYPES")]
    signature: Option<String>,
    /// For FILE.py:NAME: the number of programs along each axis
    #[arg(long, value_name = "X,Y,Z", value_delimiter = ',', default_value = "1", requires = "signature")]
    grid: Vec<u64>,
    /// For FILE.py:NAME: set this tl.constexpr parameter to the largest power of two that fits
    #[arg(long, value_name = "PARAM", requires = "signature")]
    largest: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    if let Some((file, name)) = args.problem.kernel.rsplit_once(':').filter(|(file, _)| file.ends_with(".py"))
    {
        return run_function(args, file.as_ref(), name, context);
    }
    let request = args.problem.read_one()?;
    request.refuse_early(&args.problem.device)?;
    let target = context.target(&args.problem.device)?;
    let case = request.kernel.on(&target.device, &request.problems[0])?;
    let mut sweep = Sweep::new(&target, &Database::at(context.db.as_deref()), Options::default());
    report(args, &case, &sweep.explain(&case, &request.pins, args.run)?, &[], context)
}

fn run_function(args: &Args, file: &Path, name: &str, context: &Context) -> Result<(), Failure> {
    let advice =
        "a function needs --signature with its parameters' types, as in --signature '*fp16, *fp16, i32'";
    let signature = args.signature.as_deref().ok_or_else(|| Failure::bad_input(advice))?;
    let mut settings = settings(&args.problem.set)?;
    args.largest.iter().for_each(|name| _ = settings.entry(name.clone()).or_insert(1.into()));
    let (request, target) = (
        FunctionRequest { file, name, signature, settings, grid: args.grid.clone() },
        context.target(&args.problem.device)?,
    );
    let mut sweep = Sweep::new(&target, &Database::at(context.db.as_deref()), Options::default());
    let (mut launch, mut more) = (request.launch(&target)?, Vec::new());
    if let Some(name) = &args.largest {
        let size = capture::largest(&launch, name, &target, &mut sweep)?;
        let size = size.ok_or_else(|| {
            Failure::failed(format!("no power of two for {name} fits; leave --largest out to see why"))
        })?;
        launch.arguments.insert(name.clone(), Given::Constant(size.into()));
        more.push(("largest", vec![Config::from([(name.clone(), size.into())])]));
    }
    let case = capture::case_of(launch.clone(), &target)?;
    let mut found = sweep.explain_config(&case, &case.with_defaults(&Config::new())?, args.run)?;
    if found.verdict == TrialVerdict::Overflow {
        more.push(("nearest_fits", capture::nearest_fits(&launch, &found.config, &target, &mut sweep)?));
    }
    found.config.extend(launch.variant().into_iter().filter(|(name, _)| launch.arguments.contains_key(name)));
    report(args, &case, &found, &more, context)
}

/// `more` are further findings by name: `largest` is one configuration, and the others are lists.
fn report(
    args: &Args,
    case: &Case,
    explanation: &Explanation,
    more: &[(&str, Vec<Config>)],
    context: &Context,
) -> Result<(), Failure> {
    if let Some(path) = &args.trace {
        if explanation.timeline.is_empty() {
            return Err(Failure::failed(
                "there is no timeline: only a configuration that fits an Ascend chip has one",
            ));
        }
        write_file(path, trace::chrome_trace(&explanation.timeline).to_string())?;
    }
    let mut document = json!(explanation);
    let mut rows = rows(case.kernel(), explanation);
    for (name, configs) in more {
        document[name] = if *name == "largest" { json!(configs.first()) } else { json!(configs) };
        rows.extend(
            configs.iter().map(|config| vec![format!("  {}", name.replace('_', " ")), describe(config)]),
        );
    }
    context.emit(&document, || {
        format!("{} on {}\n{}", case.kernel().describe(case.problem()), case.device().name, table(&rows))
    })
}

fn rows(kernel: &Kernel, found: &Explanation) -> Vec<Vec<String>> {
    let lowercase = |word: &dyn std::fmt::Debug| format!("{word:?}").to_lowercase();
    let reason = found.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let mut rows =
        vec![("config", describe(&found.config)), ("verdict", lowercase(&found.verdict) + &reason)];
    rows.extend((!found.buffers.is_empty()).then(|| ("buffers", buffers(&found.buffers))));
    rows.extend(found.stages.iter().map(|stage| {
        let unit = stage.unit.map(|unit| format!(", {}", lowercase(&unit))).unwrap_or_default();
        ("stage", format!("{}, grid {:?}{unit}", stage.function, stage.grid))
    }));
    let has_unplaced_loops = found.scalar_loops > 0 && found.analysis.scalar_loops.is_empty();
    rows.extend(has_unplaced_loops.then(|| ("warning", format!("{} scalar loop(s)", found.scalar_loops))));
    rows.extend(found.time_us.map(|us| ("time", format!("{} ({})", text::time(us), found.evidence))));
    rows.extend(found.time_unknown.as_ref().map(|why| ("time", format!("unknown: {why}"))));
    rows.extend(found.model.as_ref().map(|estimate| ("model", estimate.to_string())));
    rows.extend(analysis_rows(&found.analysis));
    rows.extend(found.checks.iter().map(|check| ("checked", checked(kernel, check))));
    let is_news = |finding: &&Finding| {
        !matches!(
            finding.kind,
            FindingKind::Overflow
                | FindingKind::Fallback
                | FindingKind::CompileError
                | FindingKind::ScalarLoop
        )
    };
    let findings: Vec<_> = found.findings.iter().filter(is_news).collect();
    let earlier = found.failure.clone().filter(|_| !findings.iter().any(|finding| finding.is_error()));
    rows.extend(
        findings
            .iter()
            .map(|finding| (if finding.is_error() { "failed" } else { "warning" }, finding.to_string())),
    );
    rows.extend(earlier.map(|failure| ("failed", failure)));
    rows.extend(found.notes.iter().map(|note| ("note", note.clone())));
    rows.into_iter().map(|(label, text)| vec![format!("  {label}"), text]).collect()
}

fn place(file: &Option<String>, line: Option<u32>) -> String {
    file.as_ref().zip(line).map_or("an unknown line".to_owned(), |(file, line)| format!("{file}:{line}"))
}

fn analysis_rows(analysis: &Analysis) -> Vec<(&'static str, String)> {
    const MAX_LINES: usize = 6;
    let mut rows = Vec::new();
    for peak in &analysis.peaks {
        let room = if peak.headroom < 0 { "too many" } else { "to spare" };
        let [bytes, capacity, spare] =
            [peak.bytes, peak.capacity, peak.headroom.unsigned_abs()].map(text::bytes);
        rows.push((
            "peak",
            format!("{}: {bytes} of {capacity} in {}, {spare} {room}", peak.memory, peak.stage),
        ));
        rows.extend(peak.lines.iter().take(MAX_LINES).map(|line| {
            (
                "",
                format!(
                    "  {:>9}  {}  {}",
                    text::bytes(line.bytes),
                    place(&line.file, line.line),
                    line.buffers.join(", ")
                ),
            )
        }));
    }
    let costs = [
        ("scalar loop", &analysis.scalar_loops, Analysis::SCALAR_LOOP_CURE),
        ("hand-over", &analysis.handovers, Analysis::HANDOVER_CURE),
    ];
    for (label, lines, cure) in costs.into_iter().filter(|(_, lines, _)| !lines.is_empty()) {
        let row = |cost: &LineCost| {
            (
                label,
                format!("{}: {:.0}% of the modelled time", place(&cost.file, cost.line), 100.0 * cost.share),
            )
        };
        rows.extend(lines.iter().map(row));
        rows.push(("", format!("  the usual cure: {cure}")));
    }
    rows.extend(analysis.waits.iter().take(MAX_LINES).map(|wait| {
        (
            "wait",
            format!(
                "{:.0}%: {} waits for {}, in {}",
                100.0 * wait.share,
                wait.waiter,
                wait.waits_for,
                wait.stage
            ),
        )
    }));
    rows
}

pub fn buffers(buffers: &BTreeMap<Memory, u64>) -> String {
    buffers
        .iter()
        .map(|(memory, bytes)| format!("{memory} {}", text::bytes(*bytes)))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn checked(kernel: &Kernel, check: &Checked) -> String {
    let against = check.against.as_ref().map(|what| format!(", against {what}")).unwrap_or_default();
    let addresses = check
        .addresses
        .as_ref()
        .map(|extent| format!("; addresses at the tuned shape: {extent}"))
        .unwrap_or_default();
    let (error, shape) = (check.relative_error, kernel.describe_shape(&check.shape));
    format!("relative error {error:.1e} at {shape} ({}{against}){addresses}", check.on)
}
