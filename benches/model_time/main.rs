//! Checks the Ascend time model against published measurements, on problems that it was not fitted to.
//!
//! `cargo bench --bench model_time -- DATA [--fit] [--rows] [--peer=PYTHON]`, where DATA holds `matmul-by-shape.csv`,
//! `matmul-by-tile.csv` and `vector-by-config.csv`. `--fit` fits the constants anew and prints them.
//! `--peer` names a Python with `msopmodeling`, whose errors are then given too.

mod fit;
mod matmul;
mod peer;
mod table;
mod vector;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use ascend_tune::model_internals::{CALIBRATED, Constants};
use table::Problem;

/// What the vendor's kernels take to start, and the gap between launches, under each way of timing them. These are
/// fitted with the constants, but are no part of the model.
const EVENT_LOOP_US: f64 = 6.5;

const GRAPH_REPLAY_US: f64 = 3.95;

#[derive(Clone, Copy, Debug)]
pub struct Fitted {
    pub constants: Constants,

    pub event_loop_us: f64,
    pub graph_replay_us: f64,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let Some(data) = arguments.iter().find(|argument| !argument.starts_with("--")).map(PathBuf::from) else {
        eprintln!("skipped: give the folder of measurements, as `cargo bench --bench model_time -- DATA`");
        return Ok(ExitCode::SUCCESS);
    };
    let (shapes, tiles, vectors) =
        (matmul::by_shape(&data)?, matmul::by_tile(&data)?, vector::by_config(&data)?);
    let mut fitted =
        Fitted { constants: CALIBRATED, event_loop_us: EVENT_LOOP_US, graph_replay_us: GRAPH_REPLAY_US };
    if has("--fit") {
        fitted = fit::fit(fitted, [&shapes, &tiles, &vectors].map(|all| part(all, false)));
        println!("{fitted:#.4?}");
    }
    if has("--rows") {
        for problem in shapes.iter().chain(&tiles).chain(&vectors).filter(|problem| !problem.is_held_out()) {
            for row in &problem.rows {
                println!(
                    "{} {}: measured {:.1} us, modelled {:.1} us",
                    problem.name,
                    row.label,
                    row.us,
                    row.modelled(&fitted)
                );
            }
        }
    }
    if let Some(python) = arguments.iter().find_map(|argument| argument.strip_prefix("--peer=")) {
        peer::compare(python, &part(&shapes, true), &fitted)?;
    }
    let mut met = true;
    for held_out in [false, true] {
        println!("{}", if held_out { "held out" } else { "fitted to" });
        let [shapes, tiles, vectors] = [&shapes, &tiles, &vectors].map(|all| part(all, held_out));
        let on =
            |chip: &str| shapes.iter().copied().filter(|problem| problem.name.starts_with(chip)).collect();
        for (name, problems) in
            [("by shape, 910B", &on("910B-")), ("by shape, 910B3", &on("910B3-")), ("by tiling", &tiles)]
        {
            report_errors(name, errors(problems, &fitted));
        }
        let [median, tail] = report_errors("all matmul", errors(&[&shapes[..], &tiles].concat(), &fitted));
        let long: Vec<&Problem> = shapes
            .iter()
            .chain(&tiles)
            .copied()
            .filter(|p| p.rows.iter().all(|row| row.us >= 100.0))
            .collect();
        report_errors("  from 100 us", errors(&long, &fitted));
        report_inversions(&on("910B-"));
        let (pairs, worst) = (report_pairs(&tiles, &fitted), report_choices(&vectors, &fitted));
        met = median <= 0.10 && tail <= 0.25 && pairs >= 0.85 && worst <= 1.10;
    }
    println!(
        "targets (median 10%, 90th percentile 25%, pairs 85%, first choice 10%): {}",
        if met { "met" } else { "MISSED" }
    );
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn part(problems: &[Problem], held_out: bool) -> Vec<&Problem> {
    problems.iter().filter(|problem| problem.is_held_out() == held_out).collect()
}

fn errors(problems: &Vec<&Problem>, fitted: &Fitted) -> Vec<f64> {
    let rows = problems.iter().flat_map(|problem| &problem.rows);
    rows.map(|row| (row.modelled(fitted) / row.us - 1.0).abs()).collect()
}

/// The median and 90th percentile of relative errors.
fn report_errors(name: &str, mut errors: Vec<f64>) -> [f64; 2] {
    errors.sort_by(f64::total_cmp);
    let at = |share: f64| errors.get((share * errors.len() as f64) as usize).copied().unwrap_or(f64::NAN);
    println!(
        "  {name:16}{:5} rows: median error {:.1}%, 90th percentile {:.1}%",
        errors.len(),
        at(0.5) * 100.0,
        at(0.9) * 100.0
    );
    [at(0.5), at(0.9)]
}

/// Noise in the data, which is sorted by batch size: the same weights took a fifth less time with a larger batch.
fn report_inversions(problems: &Vec<&Problem>) {
    let is_inverted = |(place, problem): &(usize, &&Problem)| {
        let mut larger = problems[place + 1..].iter().filter(|other| other.key == problem.key);
        larger.any(|other| problem.rows[0].us > 1.25 * other.rows[0].us)
    };
    let count = problems.iter().enumerate().filter(is_inverted).count();
    println!(
        "  {count} of the 910B's {} rows are measured over 25% slower than a larger batch",
        problems.len()
    );
}

/// The share of pairs a quarter or more apart whose faster tiling is named. A tie counts as wrong.
fn report_pairs(problems: &[&Problem], fitted: &Fitted) -> f64 {
    let (mut right, mut all) = (0, 0);
    for problem in problems {
        for fast in &problem.rows {
            for slow in problem.rows.iter().filter(|slow| slow.us >= 1.25 * fast.us) {
                right += u32::from(fast.modelled(fitted) < slow.modelled(fitted));
                all += 1;
            }
        }
    }
    let share = f64::from(right) / f64::from(all);
    println!("  faster tiling named in {right} of {all} pairs ({:.1}%)", share * 100.0);
    share
}

/// The worst ratio of the first choice's measured time to the best measured. Of tied choices the slowest counts.
fn report_choices(problems: &[&Problem], fitted: &Fitted) -> f64 {
    let mut worst: f64 = 1.0;
    for problem in problems.iter().filter(|problem| problem.rows.len() > 1) {
        let least = problem.rows.iter().map(|row| row.modelled(fitted)).fold(f64::INFINITY, f64::min);
        let chosen = problem.rows.iter().filter(|row| row.modelled(fitted) <= least).map(|row| row.us);
        let best = problem.rows.iter().map(|row| row.us).fold(f64::INFINITY, f64::min);
        let ratio = chosen.fold(0.0, f64::max) / best;
        println!(
            "  first choice for {}: {:.1}% over the best of {}",
            problem.name,
            (ratio - 1.0) * 100.0,
            problem.rows.len()
        );
        worst = worst.max(ratio);
    }
    worst
}
