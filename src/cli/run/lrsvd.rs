//! `run lrsvd`: a matrix's largest singular values, and their vectors.

use std::path::PathBuf;

use serde::Serialize;

use super::{Heading, Progress, check_output, configuration, workbench};
use crate::apps::lrsvd::{Keep, Options, Report, Request, Svd, decompose, power_law, with_singular_values};
use crate::apps::matrix::resident::MemoryLimit;
use crate::apps::matrix::{Matrix, MatrixFile};
use crate::cli::context::table;
use crate::cli::{Context, Failure};
use crate::db::Evidence;
use crate::device::Device;
use crate::text;

/// The text lists this many values. JSON has them all.
const LISTED_VALUES: usize = 20;
/// The simulator takes minutes over a matrix with more entries.
const MAX_QUICKLY_SIMULATED: usize = 2 << 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true), group = clap::ArgGroup::new("keep").required(true))]
pub struct Args {
    /// The chip: 910b, 910c, 950, a part such as 910B4, or cuda for an NVIDIA GPU
    #[arg(long, short, value_name = "DEVICE")]
    device: String,
    /// The matrix, as .npy or Matrix Market
    #[arg(long, short, value_name = "FILE", group = "source")]
    input: Option<PathBuf>,
    /// Generate a dense matrix whose singular values are known: N, or ROWSxCOLUMNS
    #[arg(long, visible_alias = "n", value_name = "SHAPE", group = "source", value_parser = shape)]
    generate: Option<[usize; 2]>,
    /// The generated matrix's i-th singular value is i to the power of minus this
    #[arg(long, default_value_t = 0.5, conflicts_with = "input", value_parser = decay, allow_negative_numbers = true)]
    decay: f64,
    /// Find this many of the largest singular values
    #[arg(long, short, value_name = "R", group = "keep", allow_negative_numbers = true)]
    rank: Option<usize>,
    /// Find the singular values above this fraction of the largest
    #[arg(long, visible_alias = "tol", value_name = "T", group = "keep", allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// Iterate until each value has this relative error, beyond a millionth of the largest
    #[arg(long, value_name = "E", default_value_t = Options::default().accuracy, allow_negative_numbers = true)]
    accuracy: f64,
    /// Make exactly this many power iterations, and do not check the accuracy
    #[arg(long, value_name = "N", conflicts_with = "accuracy")]
    iterations: Option<usize>,
    /// Vectors beyond the rank [default: half as many again, and more if convergence is slow]
    #[arg(long, value_name = "N")]
    oversample: Option<usize>,
    /// Project each vector off the earlier ones at least this often, 1 to 4
    #[arg(long, alias = "n_loop", value_name = "N", default_value_t = Options::default().n_loop)]
    n_loop: usize,
    /// The random seed of the sketch and of the generated matrix
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Decompose this many times, and report the median time
    #[arg(long, value_name = "N", default_value_t = 1)]
    repeat: usize,
    /// Write U, a column for each value: Matrix Market if the name ends in .mtx, else .npy
    #[arg(long, value_name = "FILE")]
    u_out: Option<PathBuf>,
    /// Write the singular values
    #[arg(long, value_name = "FILE")]
    s_out: Option<PathBuf>,
    /// Write V, with a column for each singular value
    #[arg(long, value_name = "FILE")]
    v_out: Option<PathBuf>,
    /// Write the generated matrix
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    matrix_out: Option<PathBuf>,
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    heading: Heading,
    rows: usize,
    columns: usize,
    rank: usize,
    singular_values: &'a [f64],
    /// Of a generated matrix: the furthest that a value is from the known one, over the largest.
    known_error: Option<f64>,
    n_loop: usize,
    seed: u64,
    #[serde(flatten)]
    report: &'a Report,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let file = args.input.as_deref().map(MatrixFile::open).transpose()?;
    let [rows, columns] =
        file.as_ref().map(|file| [file.rows(), file.columns()]).or(args.generate).unwrap_or_default();
    let (keep, options) =
        (args.tolerance.map_or(Keep::Rank(args.rank.unwrap_or(0)), Keep::Above), args.options());
    let request = Request::new(rows, columns, keep, &options)?;
    check_outputs(&[&args.u_out, &args.s_out, &args.v_out, &args.matrix_out])?;
    // Finding an Ascend toolchain may mean installing it, which no hopeless run should wait for.
    if Device::named(&args.device).is_ok_and(|device| device.is_ascend()) {
        request.check(&MemoryLimit::of(&context.device(&args.device)?))?;
    }
    let matrix = match file {
        Some(file) => file.only_finite().read()?,
        None => with_singular_values([rows, columns], args.seed, |index| power_law(args.decay, index))?,
    };
    args.matrix_out.iter().try_for_each(|path| matrix.write(path))?;

    let mut bench = workbench(&args.device, context)?;
    if !bench.is_present() && rows * columns > MAX_QUICKLY_SIMULATED {
        context.note("the simulator is for small matrices: this one will take it minutes or hours");
    }
    let mut progress = Progress::new("decomposing");
    let svd = decompose(&mut bench, &matrix, keep, &options, |status| {
        progress.show(status.fraction, &format!("in a subspace of {}", status.subspace));
    })?;
    drop(progress);
    let heading = Heading::close("lrsvd", &mut bench)?;
    args.write(&svd)?;

    let (singular_values, report) = (&svd.singular_values[..], &svd.report);
    let errors =
        singular_values.iter().enumerate().map(|(index, value)| (value - power_law(args.decay, index)).abs());
    let known_error = args.generate.map(|_| errors.fold(0.0, f64::max));
    let (rank, n_loop, seed) = (singular_values.len(), args.n_loop, args.seed);
    let document =
        Document { heading, rows, columns, rank, singular_values, known_error, n_loop, seed, report };
    context
        .emit(&document, || summary(&document) + &listing(singular_values) + &document.heading.accounts())?;
    match report.converged {
        Some(false) => Err(Failure::failed(format!(
            "the values did not reach an accuracy of {:e} in {} iterations; raise --oversample or --accuracy",
            args.accuracy, report.iterations
        ))),
        _ => Ok(()),
    }
}

impl Args {
    fn options(&self) -> Options {
        let Self { oversample, iterations, accuracy, n_loop, seed, repeat, .. } = *self;
        let values_only = self.u_out.is_none() && self.v_out.is_none();
        Options { oversample, iterations, accuracy, n_loop, seed, values_only, repeat }
    }

    fn write(&self, svd: &Svd) -> Result<(), Failure> {
        let factors = [(&self.u_out, &svd.u), (&self.v_out, &svd.v)];
        for (path, factor) in factors.iter().filter_map(|(path, factor)| path.as_ref().zip(factor.as_ref())) {
            factor.write(path)?;
        }
        Ok(self.s_out.iter().try_for_each(|path| Matrix::write_vector(&svd.singular_values, path))?)
    }
}

/// Refuses a result that could not be written, or that another would replace.
pub(super) fn check_outputs(paths: &[&Option<PathBuf>]) -> Result<(), Failure> {
    let paths: Vec<&PathBuf> = paths.iter().copied().flatten().collect();
    for (index, path) in paths.iter().enumerate() {
        check_output(path)?;
        if paths[..index]
            .iter()
            .any(|earlier| std::path::absolute(earlier).ok() == std::path::absolute(path).ok())
        {
            return Err(Failure::bad_input(format!(
                "{} is named for two results; give each its own",
                path.display()
            )));
        }
    }
    Ok(())
}

fn shape(typed: &str) -> Result<[usize; 2], String> {
    let (rows, columns) = typed.split_once(['x', 'X', '×']).unwrap_or((typed, typed));
    let side = |side: &str| side.trim().replace('_', "").parse::<i32>().ok()?.try_into().ok();
    let shape = side(rows).zip(side(columns)).map(<[usize; 2]>::from);
    shape.ok_or_else(|| {
        format!("a shape is N or ROWSxCOLUMNS, such as 2000x500, and a side at most {}", i32::MAX)
    })
}

fn decay(typed: &str) -> Result<f64, &'static str> {
    typed
        .parse()
        .ok()
        .filter(|decay: &f64| decay.is_finite() && *decay >= 0.0)
        .ok_or("the decay is a number from 0 up")
}

fn summary(Document { heading, rows, columns, rank, known_error, n_loop, report, .. }: &Document) -> String {
    let Report { subspace, iterations, most_projections, explained, evidence, .. } = report;
    let accuracy = match (report.converged, report.estimated_error) {
        (Some(true), Some(error)) => {
            format!("converged: iterating on would add about {error:.1e} of the largest value")
        }
        (_, Some(error)) => format!("NOT CONVERGED: values may be low by {error:.1e} of the largest"),
        _ => "not checked, as --iterations was given".to_owned(),
    };
    let mut lines = vec![
        ("matrix", format!("{rows} x {columns}")),
        ("rank", format!("{rank}, with {:.4}% of the squared Frobenius norm", 100.0 * explained)),
        (
            "subspace",
            format!(
                "{subspace} vectors, {iterations} power iterations, n_loop {n_loop} (at most {most_projections})"
            ),
        ),
        ("accuracy", accuracy),
    ];
    lines.extend(
        known_error.map(|error| ("error", format!("{error:.1e} of the largest, against the known values"))),
    );
    lines.push((
        "time",
        format!("{} on the {} and its host ({evidence})", text::time(report.time_us), heading.device),
    ));
    lines.extend(report.phases.iter().map(|phase| {
        let place = if phase.name == "shifted_qr" { ", on this host" } else { "" };
        ("", format!("{:>8}  {} ({}{place})", text::time(phase.time_us), phase.name, phase.evidence))
    }));
    if *evidence == Evidence::Measured {
        let [preparing, moving] = [report.preparation_us, report.transfer_us].map(text::time);
        lines.push((
            "besides",
            format!("{preparing} to compile and warm kernels, {moving} in transfers (measured)"),
        ));
    }
    lines.extend(report.kernels.iter().map(|choice| ("kernel", configuration(choice))));
    table(&lines.into_iter().map(|(name, value)| vec![name.to_owned(), value]).collect::<Vec<_>>())
}

fn listing(values: &[f64]) -> String {
    let mut rows = vec![vec!["number".to_owned(), "singular value".to_owned()]];
    let listed = values.iter().zip(1..=LISTED_VALUES);
    rows.extend(listed.map(|(value, number)| vec![number.to_string(), format!("{value:.6e}")]));
    if values.len() > LISTED_VALUES {
        rows.push(vec![
            format!("and {} more", values.len() - LISTED_VALUES),
            "(--json lists all)".to_owned(),
        ]);
    }
    format!("\n{}", table(&rows))
}
