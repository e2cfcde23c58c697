//! `run sgemm`: the product of the user's matrices, or error and throughput against size for three methods.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::lrsvd::check_outputs;
use super::{Heading, Progress, configuration, workbench};
use crate::apps::Workbench;
use crate::apps::matrix::resident::MemoryLimit;
use crate::apps::matrix::{Element, Matrix, MatrixFile};
use crate::apps::sgemm::{
    Entries, Method, Options, SgemmError, Sizes, Trial, compare, default_sizes, multiply, multiply_doubles,
};
use crate::cli::context::{table, write_file};
use crate::cli::{Context, Failure};
use crate::db::Evidence;
use crate::device::Device;
use crate::text;

const SIMULATED: &str =
    "errors are those of a run on the host, whose sums round to nearest; a chip's may not";

#[derive(clap::Args)]
pub struct Args {
    /// The chip: 910b, 910c, 950, a part such as 910B4, or cuda for an NVIDIA GPU
    #[arg(long, short, value_name = "DEVICE")]
    device: String,
    #[command(flatten)]
    product: Product,
    #[command(flatten)]
    figure: Figure,
}

#[derive(clap::Args)]
#[command(next_help_heading = "To multiply your matrices")]
#[group(requires_all = ["a", "b"], conflicts_with = "Figure")]
struct Product {
    /// The left operand, as .npy or Matrix Market
    #[arg(long, short, value_name = "FILE")]
    a: Option<PathBuf>,
    /// The right operand, as .npy or Matrix Market
    #[arg(long, short, value_name = "FILE")]
    b: Option<PathBuf>,
    /// Multiply by the transpose of A
    #[arg(long)]
    trans_a: bool,
    /// Multiply by the transpose of B
    #[arg(long)]
    trans_b: bool,
    /// How to multiply
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    method: Method,
    /// For `--method fp64`, the number of INT8 products, from 6 to 16; each adds about four bits [default: 14]
    #[arg(long, value_name = "N")]
    moduli: Option<u8>,
    /// Write the product: Matrix Market if the name ends in .mtx, else .npy
    #[arg(long, short, visible_alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "To compare the methods, as is done with no matrices")]
struct Figure {
    /// The sides of the square matrices [default: powers of two from 256 to 16384]
    #[arg(long, visible_alias = "n", alias = "size", value_name = "N,...", value_delimiter = ',')]
    sizes: Vec<usize>,
    /// What the random matrices hold
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    entries: Entries,
    /// The random seed of the matrices
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write the errors and times as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Plot error and throughput against size, as SVG
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

#[derive(Serialize)]
struct Document<T> {
    #[serde(flatten)]
    heading: Heading,
    #[serde(flatten)]
    result: T,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    match args.product.a.as_deref().zip(args.product.b.as_deref()) {
        Some((a, b)) => args.product.run([a, b], &args.device, context),
        None => args.figure.run(&args.device, context),
    }
}

impl Product {
    fn run(&self, [a, b]: [&Path; 2], device: &str, context: &Context) -> Result<(), Failure> {
        let options = Options {
            method: self.method,
            trans_a: self.trans_a,
            trans_b: self.trans_b,
            moduli: self.moduli,
        };
        if self.moduli.is_some() && self.method != Method::Fp64 {
            return Err(Failure::bad_input("--moduli belongs to --method fp64"));
        }
        let (a, b) = (MatrixFile::open(a)?, MatrixFile::open(b)?);
        let sizes = Sizes::of([a.rows(), a.columns()], [b.rows(), b.columns()], &options)?;
        check_outputs(&[&self.out])?;
        // Finding an Ascend toolchain may mean installing it, which no hopeless run should wait for.
        if Device::named(device).is_ok_and(|device| device.is_ascend()) {
            sizes.check(&options, &MemoryLimit::of(&context.device(device)?))?;
        }
        if self.method == Method::Fp64 {
            let (a, b) = (a.read()?, b.read()?);
            self.report(device, context, |bench, progress| {
                multiply_doubles(bench, &a, &b, &options, progress)
            })
        } else {
            let (a, b) = (a.read()?, b.read()?);
            self.report(device, context, |bench, progress| multiply(bench, &a, &b, &options, progress))
        }
    }

    fn report<T: Element>(
        &self,
        device: &str,
        context: &Context,
        multiply: impl FnOnce(&mut Workbench, &mut dyn FnMut(f64)) -> Result<(Matrix<T>, Trial), SgemmError>,
    ) -> Result<(), Failure> {
        let mut bench = workbench(device, context)?;
        let mut progress = Progress::new("multiplying");
        let (product, result) = multiply(&mut bench, &mut |fraction| progress.show(fraction, ""))?;
        drop(progress);
        let document = Document { heading: Heading::close("sgemm", &mut bench)?, result };
        self.out.iter().try_for_each(|path| product.write(path))?;
        context.emit(&document, || self.summary(&document) + &document.heading.accounts())
    }

    fn summary(&self, Document { heading, result }: &Document<Trial>) -> String {
        let Trial { method, m, n, k, error, checked_entries, evidence, .. } = result;
        let [time, speed] = time_and_speed(result);
        let kept = self
            .out
            .as_ref()
            .map_or("not kept: --out writes it".to_owned(), |path| path.display().to_string());
        let lines = [
            ("product", format!("{m} x {k} by {k} x {n}, method {method}")),
            ("result", kept),
            (
                "error",
                format!(
                    "{error:.1e} against {}, over {checked_entries} entries ({})",
                    if *method == Method::Fp64 { "sums of twice FP64's precision" } else { "FP64" },
                    result.error_source()
                ),
            ),
            ("time", format!("{time}, {speed} TFLOP/s, on the {} ({evidence})", heading.device)),
            ("kernel", configuration(&result.kernel)),
        ];
        table(&lines.map(|(name, value)| vec![name.to_owned(), value]))
    }
}

impl Figure {
    fn run(&self, device: &str, context: &Context) -> Result<(), Failure> {
        check_outputs(&[&self.csv, &self.plot])?;
        let mut bench = workbench(device, context)?;
        let sizes = if self.sizes.is_empty() { default_sizes(&mut bench)? } else { self.sizes.clone() };
        let mut progress = Progress::new("comparing");
        let show = |fraction, size| progress.show(fraction, &format!("at size {size}"));
        let result = compare(&mut bench, &sizes, self.entries, self.seed, show)?;
        drop(progress);
        let document = Document { heading: Heading::close("sgemm", &mut bench)?, result };
        self.csv.iter().try_for_each(|path| write_file(path, document.result.to_csv()))?;
        self.plot.iter().try_for_each(|path| write_file(path, document.result.to_svg()))?;
        context.emit(&document, || {
            listing(&document.heading, &document.result.trials) + &document.heading.accounts()
        })
    }
}

fn time_and_speed(trial: &Trial) -> [String; 2] {
    let speed = |tflops: f64| if tflops < 1.0 { format!("{tflops:.1e}") } else { format!("{tflops:.1}") };
    [trial.time_us.map(text::time), trial.tflops.map(speed)].map(|text| text.unwrap_or("unknown".to_owned()))
}

fn listing(heading: &Heading, trials: &[Trial]) -> String {
    let mut figures =
        vec![["size", "method", "error", "time", "TFLOP/s", "evidence"].map(String::from).to_vec()];
    let mut kernels = vec![["size", "method", "kernel"].map(String::from).to_vec()];
    for trial in trials {
        let [size, method, evidence] =
            [trial.n.to_string(), trial.method.to_string(), trial.evidence.to_string()];
        let [time, speed] = time_and_speed(trial);
        figures.push(vec![
            size.clone(),
            method.clone(),
            format!("{:.1e}", trial.error),
            time,
            speed,
            evidence,
        ]);
        kernels.push(vec![size, method, configuration(&trial.kernel)]);
    }
    let is_modelled = trials.iter().any(|trial| trial.evidence == Evidence::Modelled);
    let note = if is_modelled { format!("; {SIMULATED}") } else { String::new() };
    format!("on the {}{note}\n{}\n{}", heading.device, table(&figures), table(&kernels))
}
