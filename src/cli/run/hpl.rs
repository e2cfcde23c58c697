//! `run hpl-mxp`: the benchmark, or a user's dense system.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use serde::Serialize;

use super::{Heading, Progress, check_output, configuration, projected, workbench};
use crate::apps::Workbench;
use crate::apps::hpl::{HplError, Options, Plan, Report, Scaling, Stage, System, THRESHOLD, check_fit};
use crate::apps::matrix::Matrix;
use crate::apps::projection::Projection;
use crate::cli::context::table;
use crate::cli::problem::settings;
use crate::cli::{Context, Failure};
use crate::device::Device;
use crate::runtime::ranks::Job;
use crate::text;

/// Past this the simulator takes minutes.
const MAX_QUICKLY_SIMULATED: usize = 4096;
/// HPL's own.
const RULE_WIDTH: usize = 80;
/// Of a side of the grid.
const MAX_RANKS: usize = 1 << 12;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("system").required(true))]
pub struct Args {
    /// The chip: 910b, 910c, 950, a part such as 910B4, or cuda for an NVIDIA GPU
    #[arg(long, short, value_name = "DEVICE")]
    device: String,
    /// Run the benchmark with this many equations
    #[arg(long, short, group = "system", conflicts_with = "rhs")]
    n: Option<usize>,
    /// Solve a system of your own: its matrix, as .npy or Matrix Market
    #[arg(long, visible_alias = "matrix", value_name = "FILE", group = "system")]
    input: Option<PathBuf>,
    /// The right-hand side of the system in --input [default: all ones]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// Write the solution: Matrix Market if the name ends in .mtx, else .npy
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The side of a block, a power of two from 32 to 2048 [default: 256; less for a small system, and up to 1024 for a large benchmark]
    #[arg(long, visible_alias = "nb", value_name = "NB")]
    block: Option<usize>,
    /// Panels in one update of the trailing matrix [default: 2048 / NB, or fewer for a small system]
    #[arg(long, value_name = "PANELS", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    fuse: Option<usize>,
    /// The grid of ranks; any, with --dry-run [default: the squarest]
    #[arg(long, value_name = "PxQ", value_parser = grid)]
    grid: Option<[usize; 2]>,
    /// Pin the lu_update kernel's parameters, such as BLOCK_M=128,BLOCK_N=256
    #[arg(long, value_name = "K=V,...", value_delimiter = ',')]
    set: Vec<String>,
    /// Only choose the kernels, and model the chip's time
    #[arg(long, conflicts_with = "output")]
    dry_run: bool,
    /// Run nothing, and model the time on 1 to 128 dies
    #[arg(long, conflicts_with = "output", value_name = "SCALING", num_args = 0..=1, default_missing_value = "weak")]
    project: Option<Project>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Project {
    /// N grows, so that each die holds as much as in this run
    Weak,
    /// N stays
    Strong,
}

#[derive(Serialize)]
struct Document {
    #[serde(flatten)]
    heading: Heading,
    #[serde(flatten)]
    report: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    projection: Option<Projection>,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let system = match &args.input {
        Some(matrix) => System::read(matrix, args.rhs.as_deref())?,
        None => System::benchmark(args.n.unwrap_or_default()),
    };
    let options = Options { block: args.block, fuse: args.fuse, grid: args.grid, pins: settings(&args.set)? };
    let only_models = args.dry_run || args.project.is_some();
    let ranks = args.grid.filter(|_| only_models).map_or(Job::current().size, |[p, q]| p * q);
    args.output.iter().try_for_each(|path| check_output(path))?;
    // Finding an Ascend toolchain may mean installing it, which no hopeless run should wait for.
    if Device::named(&args.device).is_ok_and(|device| device.is_ascend()) {
        check_fit(&context.device(&args.device)?, &system, &options, ranks)?;
    }

    let mut bench = workbench(&args.device, context)?;
    if only_models {
        bench.skip_compiler();
    }
    let plan = Plan::new(&bench, &system, &options, ranks)?;
    let (report, failure) = match only_models {
        true => (plan.dry_run()?, None),
        false => solve(args, context, &mut bench, &plan, system)?,
    };
    let heading = Heading::close("hpl-mxp", &mut bench)?;
    let projection = args.project.map(|scaling| {
        plan.project(match scaling {
            Project::Weak => Scaling::Weak,
            Project::Strong => Scaling::Strong,
        })
    });
    let document = Document { heading, report, projection };
    context.emit(&document, || {
        let projection = document.projection.as_ref().map_or(String::new(), projected);
        result(&document.report) + &summary(&document) + &document.heading.accounts() + &projection
    })?;
    failure.map_or(Ok(()), |error| Err(error.into()))
}

/// A run that does not converge still has a report to print, before its error.
fn solve(
    args: &Args,
    context: &Context,
    bench: &mut Workbench,
    plan: &Plan,
    system: System,
) -> Result<(Report, Option<HplError>), HplError> {
    if !bench.is_present() && system.n() > MAX_QUICKLY_SIMULATED {
        context.note("the simulator is slow at this size; --dry-run gives the modelled time at once");
    }
    let mut progress = Progress::new("solving");
    let outcome = plan.run(bench, system, |stage| match stage {
        Stage::Compiling => progress.show(0.0, "compiling"),
        Stage::Loading => progress.show(0.0, "loading the matrix"),
        Stage::Factoring(done) => progress.show(done, "factoring"),
        Stage::Refining { iterations, scaled_residual } => {
            progress.show(1.0, &format!("refining: {scaled_residual:.1e} after {iterations} iterations"));
        }
    });
    match outcome {
        Ok(solution) => {
            if let Some(path) = args.output.as_ref().filter(|_| bench.world().is_root()) {
                Matrix::write_vector(&solution.x, path)?;
            }
            Ok((solution.report, None))
        }
        Err(HplError::NotConverged(report)) => Ok((*report.clone(), Some(HplError::NotConverged(report)))),
        Err(error) => Err(error),
    }
}

fn grid(typed: &str) -> Result<[usize; 2], String> {
    let side = |side: &str| side.trim().parse().ok().filter(|ranks| (1..=MAX_RANKS).contains(ranks));
    let sides = typed.split_once(['x', 'X', '×', ',']).and_then(|(p, q)| Some([side(p)?, side(q)?]));
    sides.ok_or_else(|| format!("a grid is rows by columns, such as 2x4, each from 1 to {MAX_RANKS}"))
}

/// HPL's lines, which people's scripts look for. Only a run that passed has a rate.
fn result(report: &Report) -> String {
    let (Some(passed), Some(scaled_residual)) = (report.passed, report.scaled_residual) else {
        return String::new();
    };
    let Report { n, block, grid: [p, q], evidence, .. } = report;
    let [heavy, light] = ["=", "-"].map(|stroke| stroke.repeat(RULE_WIDTH));
    let (seconds, gflops) = (report.time_us / 1e6, scientific(report.gflops));
    let rate = format!(
        "T/V                N    NB     P     Q               Time                 Gflops\n{light}\n\
         WR{n:18} {block:5} {p:5} {q:5} {seconds:18.2} {gflops:>22}  ({evidence})\n{light}\n"
    );
    let (rate, verdict) = if passed { (rate.as_str(), "PASSED") } else { ("", "FAILED") };
    let residual = if passed { format!("{scaled_residual:.7}") } else { scientific(scaled_residual) };
    format!(
        "{heavy}\n{rate}||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= {residual:>16} ...... {verdict}\n{heavy}\n"
    )
}

/// As C's `%.4e`.
fn scientific(value: f64) -> String {
    let plain = format!("{value:.4e}");
    let parts = plain.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)));
    parts.map_or(plain.clone(), |(digits, power)| format!("{digits}e{power:+03}"))
}

fn summary(Document { heading, report, .. }: &Document) -> String {
    let Report { n, block, fused, grid: [p, q], evidence, residuals_on, .. } = report;
    let held = text::bytes(report.device_bytes);
    let time = format!("{} on the {} ({evidence})", text::time(report.time_us), heading.device);
    let rate = if report.passed == Some(false) {
        String::new()
    } else {
        format!(", {:.3} TFLOP/s", report.gflops / 1e3)
    };
    let mut rows = vec![
        (
            "system",
            format!("N = {n} in blocks of {block}, {fused} to an update, on a {p}x{q} grid; {held} a device"),
        ),
        ("time", time + &rate),
    ];
    if let (Some(iterations), Some(first), Some(last)) =
        (report.iterations, report.residuals.first(), report.residuals.last())
    {
        let course =
            format!("the scaled residual from {first:.1e} to {last:.1e}, where under {THRESHOLD} passes");
        rows.push((
            "refinement",
            format!("{iterations} iterations with FP64 products on the {residuals_on} took {course}"),
        ));
    }
    if let Some(phases) = &report.phases {
        let [factor, diagonal, refine, substitute, setup, load] = [
            phases.factor_us,
            phases.diagonal_us,
            phases.refine_us,
            phases.substitute_us,
            phases.setup_us,
            phases.load_us,
        ]
        .map(text::time);
        let place = format!("(measured on the {})", heading.runs_on);
        let diagonals = match report.diagonals_on {
            "host" => format!("{diagonal} of the host's on diagonal blocks"),
            _ => "the diagonal blocks on the device".to_owned(),
        };
        rows.extend([
            ("factoring", format!("{factor}, with {diagonals} {place}")),
            ("refining", format!("{refine}, with {substitute} in triangular solves {place}")),
            ("not timed", format!("{setup} to start and compile, {load} to load the matrix {place}")),
        ]);
    }
    let uses = ["trailing update", "panel update", "panel solve", "substitution", "generator"].into_iter();
    let uses =
        uses.chain((*residuals_on == "device").then_some("FP64 product")).chain(["diagonal inversion"]);
    rows.extend(uses.zip(report.kernels.iter().map(|choice| configuration(choice))));
    table(&rows.into_iter().map(|(name, value)| vec![name.to_owned(), value]).collect::<Vec<_>>())
}
