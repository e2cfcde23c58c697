//! `replay`: the search on a recorded space.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::Serialize;
use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::context::table;
use super::{Context, Failure};
use crate::exchange::read_recording;
use crate::search::{Recording, Replay, Strategy};

/// Evaluations after which progress is shown, as far as the budget goes.
const MILESTONES: [usize; 7] = [10, 25, 50, 100, 200, 500, 1000];

#[derive(clap::Args)]
pub struct Args {
    /// A CSV with a column for each parameter and one of times, a Kernel Tuner cache, or T4 results. It may be gzipped
    file: PathBuf,
    /// Evaluations in each search; a failed one counts
    #[arg(long, default_value_t = 100, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    budget: u32,
    /// How many searches to run
    #[arg(long, default_value_t = 50, value_name = "S", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    seeds: u32,
    /// The first search's seed; the others count up from it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How the next configuration is chosen
    #[arg(long, value_enum, default_value_t)]
    strategy: Strategy,
    /// Ask for this many configurations before the first is timed, as a sweep that compiles ahead does
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=256))]
    ahead: u32,
    /// Stop within the budget where a sweep would
    #[arg(long)]
    until_converged: bool,
    /// The CSV's column of times [default: time_ms, time, latency or the like]
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
}

/// Over the seeds, the optimum's time divided by the best one found.
#[derive(Serialize)]
struct Reached {
    evaluations: usize,
    median_fraction_of_optimum: f64,
    mean_fraction_of_optimum: f64,
    worst_fraction_of_optimum: f64,
    seeds_at_optimum: usize,
}

#[derive(Serialize)]
struct Report<'a> {
    file: String,
    parameters: Vec<&'a str>,
    configurations: usize,
    failed: usize,
    /// In the file's unit.
    optimum: f64,
    strategy: Strategy,
    budget: u32,
    seeds: u32,
    median_evaluations: f64,
    #[serde(flatten)]
    end: Reached,
    progress: Vec<Reached>,
    fraction_by_seed: Vec<f64>,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let (recording, notes) = read_recording(&args.file, args.time_column.as_deref())?;
    notes.iter().for_each(|note| context.note(format!("{}: {note}", args.file.display())));
    let runs = search_every_seed(&recording, args);
    let longest = runs.iter().map(Vec::len).max().unwrap_or(0);
    let report = Report {
        file: args.file.display().to_string(),
        parameters: recording.parameters(),
        configurations: recording.configurations(),
        failed: recording.failures(),
        optimum: recording.optimum(),
        strategy: args.strategy,
        budget: args.budget,
        seeds: args.seeds,
        median_evaluations: Data::new(runs.iter().map(|run| run.len() as f64).collect::<Vec<_>>()).median(),
        end: reached(&runs, longest),
        progress: MILESTONES.iter().filter(|at| **at < longest).map(|at| reached(&runs, *at)).collect(),
        fraction_by_seed: fractions(&runs, longest),
    };
    context.emit(&report, || describe(&report, args))
}

fn search_every_seed(recording: &Recording, args: &Args) -> Vec<Vec<f64>> {
    let replay = Replay {
        strategy: args.strategy,
        budget: args.budget as usize,
        ahead: args.ahead as usize,
        until_converged: args.until_converged,
    };
    let next = AtomicU32::new(0);
    let work = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let search = |turn: u32| (turn, recording.replay(&replay, args.seed.wrapping_add(turn.into())));
        turns.take_while(|turn| *turn < args.seeds).map(search).collect::<Vec<_>>()
    };
    let mut runs: Vec<(u32, Vec<f64>)> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        let joined = workers.into_iter().map(|worker| worker.join());
        joined.flat_map(|runs| runs.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    runs.sort_by_key(|(turn, _)| *turn);
    runs.into_iter().map(|(_, run)| run).collect()
}

fn fractions(runs: &[Vec<f64>], evaluations: usize) -> Vec<f64> {
    runs.iter().map(|run| run[..evaluations.min(run.len())].last().copied().unwrap_or(0.0)).collect()
}

fn reached(runs: &[Vec<f64>], evaluations: usize) -> Reached {
    let fractions = fractions(runs, evaluations);
    Reached {
        evaluations,
        mean_fraction_of_optimum: fractions.iter().mean(),
        worst_fraction_of_optimum: fractions.iter().copied().fold(1.0, f64::min),
        seeds_at_optimum: fractions.iter().filter(|fraction| **fraction == 1.0).count(),
        median_fraction_of_optimum: Data::new(fractions).median(),
    }
}

fn describe(report: &Report, args: &Args) -> String {
    let row = |at: &Reached| {
        let fractions =
            [at.median_fraction_of_optimum, at.mean_fraction_of_optimum, at.worst_fraction_of_optimum];
        let mut row = vec![at.evaluations.to_string()];
        row.extend(fractions.map(|fraction| format!("{fraction:.3}")));
        row.push(format!("{} of {}", at.seeds_at_optimum, report.seeds));
        row
    };
    let mut rows =
        vec![["evaluations", "median", "mean", "worst", "at the optimum"].map(String::from).to_vec()];
    rows.extend(report.progress.iter().chain([&report.end]).map(row));
    let stopped = format!("The median search stopped after {} evaluations.", report.median_evaluations);
    format!(
        "{} configurations ({} failed) of {}; the optimum is {}.\nFraction of the optimum's speed reached:\n{}{}",
        report.configurations,
        report.failed,
        report.parameters.join(", "),
        report.optimum,
        table(&rows),
        if args.until_converged { &stopped } else { "" },
    )
}
