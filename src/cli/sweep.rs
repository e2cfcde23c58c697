//! `sweep`: tunes and stores.

use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::problem::{ProblemArgs, settings};
use super::workload::{WorkloadArgs, describe_portfolio};
use super::{Context, Failure};
use crate::capture::{self, Untuned};
use crate::db::{Consumption, Database, Objective, Record};
use crate::kernel::Kernel;
use crate::runtime::{RuntimeError, Target, energy, interrupt};
use crate::search::Strategy;
use crate::space::{Value, describe};
use crate::sweep::{Options, Portfolio, Summary, Sweep, SweepError, WeightedShape, choose_devices};
use crate::text;
use crate::tune::{Ending, Progress};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    problem: ProblemArgs,
    #[command(flatten)]
    workload: WorkloadArgs,
    /// For a capture: also tune this tl.constexpr argument, as NAME or NAME=V1,V2. May be repeated
    #[arg(long, value_name = "NAME[=VALUES]")]
    vary: Vec<String>,
    /// What to minimise
    #[arg(long, value_enum, default_value_t)]
    objective: Objective,
    /// Which of this machine's devices to use, such as 0,2 or 4-7 [default: all]
    #[arg(long, value_name = "LIST", value_parser = device_list)]
    devices: Option<DeviceList>,
    /// The most trials for each shape, counting those of earlier runs [default: until the search converges]
    #[arg(long, value_name = "TRIALS", value_parser = clap::value_parser!(u32).range(1..))]
    budget: Option<u32>,
    /// The time limit for each shape, such as 60s or 5m
    #[arg(long, value_parser = duration)]
    time: Option<Duration>,
    /// How the next configuration is chosen
    #[arg(long, value_enum, default_value_t)]
    strategy: Strategy,
    /// The random seed of the search
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Forget earlier trials of these shapes and start again
    #[arg(long)]
    fresh: bool,
    /// How many compilers run at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// After this long, a compilation or a launch counts as hung
    #[arg(long, value_parser = duration, default_value = "120s", value_name = "TIME")]
    trial_time: Duration,
}

/// A bare number is seconds.
fn duration(typed: &str) -> Result<Duration, String> {
    let bare = typed.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = bare.or_else(|| humantime::parse_duration(typed).ok()).filter(|time| !time.is_zero());
    time.ok_or_else(|| "a positive time such as 60s, 5m or 1h is needed".to_owned())
}

#[derive(Clone)]
struct DeviceList(Vec<usize>);

fn device_list(typed: &str) -> Result<DeviceList, String> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last): (u8, u8) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last).then_some(usize::from(first)..=usize::from(last))
    };
    let ranges: Option<Vec<_>> = typed.split(',').map(range).collect();
    let ranges =
        ranges.ok_or("device numbers are needed, such as 0,2 or 4-7; the chip's name goes after --device")?;
    Ok(DeviceList(ranges.into_iter().flatten().collect::<indexmap::IndexSet<_>>().into_iter().collect()))
}

fn options(args: &Args, target: &Target) -> Result<Options, Failure> {
    Ok(Options {
        objective: args.objective,
        devices: choose_devices(target, args.devices.as_ref().map(|list| list.0.as_slice()))?,
        strategy: args.strategy,
        budget: args.budget.map(|budget| budget as usize),
        time: args.time,
        seed: args.seed,
        fresh: args.fresh,
        skip_tuned: args.workload.skip_tuned,
        workers: args.jobs.map(usize::from),
        trial_limit: args.trial_time,
    })
}

/// Every launch of a capture. One that cannot be tuned is listed, and stops nothing.
fn run_capture(args: &Args, context: &Context) -> Result<(), Failure> {
    let problem = &args.problem;
    if !problem.shape.is_empty() || problem.dtype.is_some() || args.workload.is_given() {
        return Err(Failure::bad_input(
            "a capture brings its own shapes and types; capture the program at others",
        ));
    }
    let variation = |word: &String| {
        let (name, values) = word.split_once('=').unwrap_or((word, ""));
        (
            name.trim().to_owned(),
            values.split(',').filter(|value| !value.is_empty()).map(Value::parse).collect(),
        )
    };
    let (launches, varied, pins) = (
        capture::read(problem.kernel.as_ref())?,
        args.vary.iter().map(variation).collect(),
        settings(&problem.set)?,
    );
    let (target, database) = (context.target(&problem.device)?, Database::at(context.db.as_deref()));
    interrupt::catch();
    let bar = super::lint::progress("sweeping".to_owned(), launches.len());
    let swept =
        capture::tune(launches, (&varied, &pins), &target, &database, &options(args, &target)?, &|_| {
            bar.inc(1)
        });
    bar.finish_and_clear();
    let swept = swept?;
    let (tuned, untuned): (Vec<_>, Vec<&Untuned>) =
        (swept.iter().flatten().collect(), swept.iter().filter_map(|one| one.as_ref().err()).collect());
    let (records, summaries): (Vec<_>, Vec<_>) =
        tuned.iter().map(|(_, summary)| (&summary.record, summary)).unzip();
    context.emit(&json!({"results": records, "sweeps": summaries, "untuned": untuned}), || {
        let reasons = untuned.iter().map(|one| format!("{} is untuned: {}", one.kernel, one.reason));
        let total = format!("{} launch(es) have a winner, and {} have none", tuned.len(), untuned.len());
        tuned
            .iter()
            .map(|(case, summary)| describe_sweep(case.kernel(), summary))
            .chain(reasons)
            .chain([total])
            .collect::<Vec<_>>()
            .join("\n")
    })?;
    if tuned.is_empty() {
        Err(Failure::no_winner("no launch of the capture could be tuned".to_owned()))
    } else {
        Ok(())
    }
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let path = Path::new(&args.problem.kernel);
    if !Kernel::builtin_names().contains(&args.problem.kernel.as_str())
        && (capture::is_capture(path) || !args.vary.is_empty())
    {
        return run_capture(args, context);
    }
    let (request, weights) = args.workload.read(&args.problem)?;
    request.refuse_early(&args.problem.device)?;
    let target = context.target(&args.problem.device)?;
    let cases = request
        .problems
        .iter()
        .map(|problem| request.kernel.on(&target.device, problem))
        .collect::<Result<Vec<_>, _>>()?;
    let options = options(args, &target)?;
    let mut sweep = Sweep::new(&target, &Database::at(context.db.as_deref()), options);
    interrupt::catch();
    let (pins, evidence) = (&request.pins, if sweep.measures() { "measured" } else { "modelled" });
    let show = if args.objective == Objective::Energy { energy::describe } else { text::time };
    let best = |cost: f64| format!("best {} ({evidence})", show(cost));
    // With no chip there is little to learn from other shapes, so a plain run gives it up to agree with its shards.
    if args.workload.shard.is_some() || (cases.len() > 1 && !sweep.measures()) {
        sweep.isolate(&cases, pins)?;
    }
    let takes = args.workload.shard.map_or(vec![true; cases.len()], |shard| shard.takes(&cases));
    let own: Vec<_> =
        cases.iter().zip(weights).zip(takes).filter_map(|(shape, takes)| takes.then_some(shape)).collect();
    let (mut swept, mut failures) = (Vec::new(), Vec::new());
    for (place, &(case, weight)) in own.iter().enumerate() {
        let count = if own.len() > 1 { format!(" ({} of {})", place + 1, own.len()) } else { String::new() };
        let task = case.kernel().describe(case.problem()) + &count;
        match with_progress(&task, &best, context, |report| sweep.run(case, pins, report))? {
            Ok(summary) => swept.push((case, weight, summary)),
            // The other shapes may well have winners.
            Err(error @ SweepError::NoWinner { .. }) => failures.push(error.to_string()),
            Err(error) => return Err(error.into()),
        }
    }
    let demands: Vec<WeightedShape> = swept
        .iter()
        .map(|(case, weight, summary)| WeightedShape { case, weight: *weight, own: &summary.record })
        .collect();
    let portfolio = match args.workload.max_configs.filter(|_| !demands.is_empty()) {
        None => None,
        Some(most) => {
            let task = format!("the whole workload, for its best {most} configuration(s)");
            Some(with_progress(&task, &best, context, |report| {
                sweep.share(&demands, pins, most as usize, report)
            })??)
        }
    };
    let summaries: Vec<&Summary> = swept.iter().map(|(.., summary)| summary).collect();
    if !summaries.is_empty() || failures.is_empty() {
        print(&request.kernel, &summaries, portfolio.as_ref(), context)?;
    }
    if failures.is_empty() { Ok(()) } else { Err(Failure::no_winner(failures.join("\n"))) }
}

fn print(
    kernel: &Kernel,
    summaries: &[&Summary],
    portfolio: Option<&Portfolio>,
    context: &Context,
) -> Result<(), Failure> {
    let records: Vec<&Record> = summaries.iter().map(|summary| &summary.record).collect();
    let document = match portfolio {
        None => json!({"results": records, "sweeps": summaries}),
        Some(portfolio) => json!({"results": portfolio.records, "sweeps": summaries, "workload": portfolio}),
    };
    context.emit(&document, || {
        if summaries.is_empty() {
            return "this shard has no shapes".to_owned();
        }
        let sweeps = summaries.iter().map(|summary| describe_sweep(kernel, summary));
        sweeps
            .chain(portfolio.map(|portfolio| describe_portfolio(kernel, portfolio)))
            .collect::<Vec<_>>()
            .join("\n")
    })
}

/// The outer error is an interruption, which ends the command.
fn with_progress<T>(
    task: &str,
    describe_best: &dyn Fn(f64) -> String,
    context: &Context,
    work: impl FnOnce(&mut dyn FnMut(Progress)) -> Result<T, SweepError>,
) -> Result<Result<T, SweepError>, Failure> {
    let style = ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} {elapsed} {wide_msg}")
        .map_err(Failure::failed)?;
    let bar = ProgressBar::no_length().with_style(style).with_prefix(task.to_owned());
    if bar.is_hidden() {
        say!("sweeping {task}");
    }
    bar.enable_steady_tick(Duration::from_millis(500));
    let show = |progress| match progress {
        Progress::Trying { done, most, best } => {
            bar.set_length(if most == usize::MAX { done } else { most } as u64);
            bar.set_position(done as u64);
            bar.set_message(best.map_or("compiling".to_owned(), describe_best));
        }
        Progress::Racing { finalists } => bar.set_message(format!("racing {finalists} finalists")),
        Progress::Checking => bar.set_message("checking the winner"),
    };
    let result = work(&mut |progress| {
        context.event(&progress);
        show(progress);
    });
    bar.finish_and_clear();
    match result {
        Err(SweepError::Runtime(RuntimeError::Interrupted)) => Err(Failure::failed(
            "interrupted. The trials so far are kept, and the same command goes on from them",
        )),
        other => Ok(other),
    }
}

pub fn consumption(drawn: &Consumption) -> String {
    let [low, high] = drawn.interval_uj.map(energy::describe);
    let (each, watts, samples) = (energy::describe(drawn.energy_uj), drawn.watts, drawn.samples);
    format!("{each} a run at {watts:.0} W (measured, 95% interval {low} to {high}, {samples} samples)")
}

fn describe_sweep(kernel: &Kernel, summary: &Summary) -> String {
    let record = &summary.record;
    let interval = record.timing.as_ref().map(|timing| {
        let [low, high] = timing.interval_us.map(text::time);
        format!(", 95% interval {low} to {high}, {} samples", timing.samples)
    });
    let mut lines = vec![
        format!("{} on {}", kernel.describe(&record.key.problem), record.key.device),
        match &record.time_unknown {
            Some(why) => format!("  time     unknown: {why}"),
            None => {
                let (time, interval) = (text::time(record.time_us), interval.unwrap_or_default());
                format!("  time     {time} ({}{interval})", record.evidence)
            }
        },
        format!("  config   {}", describe(&record.config)),
        format!("  grid     {:?}", record.grid),
        format!("  buffers  {}", super::explain::buffers(&record.buffers)),
    ];
    lines.splice(1..1, record.energy.iter().map(|drawn| format!("  energy   {}", consumption(drawn))));
    lines.extend(
        record.checks.iter().map(|check| format!("  checked  {}", super::explain::checked(kernel, check))),
    );
    lines.extend(
        record.checks.is_empty().then(|| "  checked  no: the winner is stored as unchecked".to_owned()),
    );
    let ending = match summary.ending {
        Ending::Converged => "more are unlikely to pay",
        Ending::Exhausted => "none is left",
        Ending::BudgetSpent => "the budget is spent",
        Ending::OutOfTime => "the time is spent",
        Ending::Skipped => "its record was left as it is",
    };
    lines.push(format!(
        "  trials   {} of {} combinations, {} of them from earlier runs, in {:.1} s; {ending}",
        summary.trials, summary.space, summary.resumed, summary.seconds
    ));
    if let (2.., Some(home)) = (summary.devices.len(), summary.finals_on) {
        let shares: Vec<String> =
            summary.devices.iter().map(|one| format!("{} on {}", one.trials, one.index)).collect();
        lines.push(format!("  devices  trials: {}; finals on {home}", shares.join(", ")));
    }
    lines.extend(summary.energy.iter().map(|energy| format!("  sweep    {energy}")));
    for (kind, dropped) in &summary.dropped {
        let reason = dropped.reason.lines().next().unwrap_or_default();
        lines.push(format!(
            "  dropped  {} {kind}, such as {}: {reason}",
            dropped.count,
            describe(&dropped.example)
        ));
    }
    if !summary.dropped.is_empty() {
        lines.push("           `explain` with `--set CONFIG` shows any one of them".to_owned());
    }
    lines.extend(summary.notes.iter().map(|note| format!("  note     {note}")));
    lines.join("\n") + "\n"
}
