//! One product on the device: run, timed and checked.

use half::f16;

use super::sample::Sample;
use super::{Method, SgemmError, Trial};
use crate::apps::Workbench;
use crate::apps::matrix::resident::{MemoryLimit, Resident, configure, split_bytes};
use crate::apps::matrix::{Matrix, check_host_memory};
use crate::db::Evidence;
use crate::device::Dtype;
use crate::runtime::{Buffer, Launch, RuntimeError, Session};
use crate::search::summarise;
use crate::space::Config;
use crate::workbench::Configured;

/// A timing is of several bursts of launches, each about this long.
const BURST_US: f64 = 20e3;
const BURSTS: usize = 5;
/// A product that takes this long is timed once.
const LONG_US: f64 = 200e3;
/// With no chip, the host is given this many multiplications at a time, a few seconds' worth, to have progress to show.
const SIMULATED_AT_ONCE: usize = 1 << 27;

/// How to multiply.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub method: Method,
    /// Multiply by the transpose of A.
    pub trans_a: bool,
    /// Multiply by the transpose of B.
    pub trans_b: bool,
    /// For [`Method::Fp64`], the number of INT8 products.
    pub(crate) moduli: Option<u8>,
}

/// The product of an `m` by `k` matrix and a `k` by `n` one.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Sizes {
    /// From the operands' shapes as they are stored.
    pub fn of(a: [usize; 2], b: [usize; 2], options: &Options) -> Result<Self, SgemmError> {
        let used =
            |[rows, columns]: [usize; 2], trans: bool| if trans { [columns, rows] } else { [rows, columns] };
        let ([m, k], [depth, n]) = (used(a, options.trans_a), used(b, options.trans_b));
        let problem = match () {
            () if k != depth => {
                "the first needs as many columns as the second has rows; transpose or swap them"
            }
            () if m.min(n).min(k) == 0 => "one is empty",
            () => return Ok(Self { m, n, k }),
        };
        Err(SgemmError::Request(format!(
            "cannot multiply a {m} x {k} matrix by a {depth} x {n} one: {problem}"
        )))
    }

    pub fn check(self, options: &Options, room: &MemoryLimit) -> Result<(), SgemmError> {
        let Self { m, n, k } = self;
        let parts =
            |lines: usize, across: bool| if across { split_bytes(k, lines) } else { split_bytes(lines, k) };
        let inputs = (m as f64 + n as f64) * k as f64;
        let besides_result = match options.method {
            Method::Fp16 => 2.0 * inputs,
            Method::Fp32 => 4.0 * inputs,
            Method::Split => 4.0 * inputs + parts(m, options.trans_a) + parts(n, !options.trans_b),
            Method::Fp64 => {
                let moduli = f64::from(options.moduli.unwrap_or(16));
                (8.0 + moduli) * inputs + (4.0 + moduli) * m as f64 * n as f64
            }
        };
        Ok(room.check(besides_result + 4.0 * m as f64 * n as f64)?)
    }
}

/// The product of `a` and `b`, with its error and its time. `progress` is told the fraction done.
pub fn multiply(
    bench: &mut Workbench,
    a: &Matrix,
    b: &Matrix,
    options: &Options,
    mut progress: impl FnMut(f64),
) -> Result<(Matrix, Trial), SgemmError> {
    if options.method == Method::Fp64 {
        let widened = |matrix: &Matrix| {
            Matrix::from_fn(matrix.rows(), matrix.columns(), |i, j| f64::from(matrix.view()[(i, j)]))
        };
        let (c, trial) = super::multiply_doubles(bench, &widened(a), &widened(b), options, progress)?;
        return Ok((Matrix::from_fn(c.rows(), c.columns(), |i, j| c.view()[(i, j)] as f32), trial));
    }
    let sizes = Sizes::of([a.rows(), a.columns()], [b.rows(), b.columns()], options)?;
    sizes.check(options, &MemoryLimit::of(bench.device()))?;
    check_host_memory(sizes.m, sizes.n, size_of::<f32>())?;
    if options.method == Method::Fp16 {
        let overflows = |value: &&f32| value.is_finite() && f16::from_f32(**value).is_infinite();
        if let Some(value) = a.values().iter().chain(b.values()).find(overflows) {
            return Err(SgemmError::Request(format!(
                "{value:e} is too large for FP16; the split method takes any FP32"
            )));
        }
    }
    sizes.check(options, &MemoryLimit::free(bench)?)?;

    let whole = configured(bench, sizes, options)?;
    let mut device = Resident::new(bench);
    let operands = upload(&mut device, options.method, [a, b])?;
    let (result, measured_us) = run(&mut device, &whole, operands, sizes, options, &mut progress)?;
    let product = Matrix::new(sizes.m, sizes.n, device.session()?.download(result)?)?;
    let [left, right] = [(a, options.trans_a), (b, options.trans_b)]
        .map(|(matrix, trans)| if trans { matrix.view().transpose() } else { matrix.view() });
    let sample = Sample::of(left, right);
    let error = sample.error(sample.rows.iter().map(|row| &product.values()[row * sizes.n..]));
    Ok((product, trial(&mut device, options.method, sizes, &whole, measured_us, error, sample.entries())))
}

pub(super) fn configured(
    bench: &Workbench,
    sizes: Sizes,
    options: &Options,
) -> Result<Configured, SgemmError> {
    let switches = [("trans_a", options.trans_a), ("trans_b", options.trans_b)];
    let mut variant: Config = switches.map(|(name, on)| (name.to_owned(), on.into())).into();
    let (name, dtype) = match options.method {
        Method::Fp16 => {
            variant.insert("out".to_owned(), Dtype::Fp32.name().into());
            ("gemm", Dtype::Fp16)
        }
        Method::Fp32 => ("gemm", Dtype::Fp32),
        Method::Split => ("sgemm_cube", Dtype::Fp32),
        Method::Fp64 => {
            variant.extend(options.moduli.map(|count| ("moduli".to_owned(), i64::from(count).into())));
            ("dgemm_cube", Dtype::Fp64)
        }
    };
    Ok(configure(bench, name, dtype, &[sizes.m, sizes.n, sizes.k], &variant)?)
}

pub(super) fn upload(
    device: &mut Resident,
    method: Method,
    [a, b]: [&Matrix; 2],
) -> Result<[Buffer; 2], RuntimeError> {
    let mut send = |matrix: &Matrix| match method {
        Method::Fp16 => device.upload(Dtype::Fp16, matrix.values(), f16::from_f32),
        Method::Fp32 | Method::Split => device.upload(Dtype::Fp32, matrix.values(), |value| value),
        Method::Fp64 => device.upload(Dtype::Fp64, matrix.values(), f64::from),
    };
    Ok([send(a)?, send(b)?])
}

/// The result, and on a chip its time. `sizes` may have fewer rows and columns than `whole` was configured for.
pub(super) fn run(
    device: &mut Resident,
    whole: &Configured,
    [a, b]: [Buffer; 2],
    sizes @ Sizes { m, n, k }: Sizes,
    options: &Options,
    progress: &mut dyn FnMut(f64),
) -> Result<(Buffer, Option<f64>), SgemmError> {
    let c = device.zeros(if options.method == Method::Fp64 { Dtype::Fp64 } else { Dtype::Fp32 }, m * n)?;
    if device.blas.workbench().is_present() {
        let launch = device.load(whole)?.tensor("a", a).tensor("b", b).tensor("c", c);
        return Ok((c, Some(time_us(device.session()?, &launch)?)));
    }
    let band = (SIMULATED_AT_ONCE / (n * k)).max(1).next_multiple_of(512);
    for top in (0..m).step_by(band) {
        progress(top as f64 / m as f64);
        let part = part_of(device.blas.workbench(), whole, sizes, band.min(m - top), options)?;
        let from = |buffer: Buffer, start: usize| buffer.slice(start as u64, buffer.len() - start as u64);
        let (a, c) = (from(a, if options.trans_a { top } else { top * k })?, from(c, top * n)?);
        let mut band = Resident::new(device.blas.workbench());
        let launch = band.load(&part)?.tensor("a", a).tensor("b", b).tensor("c", c);
        band.session()?.launch(&[launch])?;
    }
    Ok((c, None))
}

/// The configuration of `whole` on `rows` of the rows of a product of `sizes`, or one of their own if that is illegal.
fn part_of(
    bench: &Workbench,
    whole: &Configured,
    sizes: Sizes,
    rows: usize,
    options: &Options,
) -> Result<Configured, crate::apps::WorkbenchError> {
    let (kernel, problem) = (whole.choice.kernel(), whole.instance.case().problem());
    let stride = if options.trans_a { sizes.m } else { sizes.k };
    let shape = [("m", rows), ("n", sizes.n), ("k", sizes.k), ("lda", stride)];
    let shape = shape.map(|(name, size)| (name.to_owned(), size as i64)).into();
    let problem = kernel.problem(Some(problem.dtype), &shape, &problem.variant)?;
    match kernel.on(bench.device(), &problem)?.instance(&whole.choice.config) {
        Ok(instance) => Ok(Configured { instance, choice: whole.choice.clone() }),
        Err(_) => bench.configure(kernel, &problem, &Config::new()),
    }
}

/// Of launches back to back, after one that compiles.
fn time_us(session: &mut Session, launch: &Launch) -> Result<f64, RuntimeError> {
    let mut burst = |count: usize| {
        let start = session.event()?;
        session.launch(&vec![launch.clone(); count])?;
        let end = session.event()?;
        Ok::<_, RuntimeError>(session.elapsed_us(start, end)? / count as f64)
    };
    burst(1)?;
    let once_us = burst(1)?;
    if once_us > LONG_US {
        return Ok(once_us);
    }
    let count = (BURST_US / once_us.max(1.0)).ceil() as usize;
    Ok(summarise(&(0..BURSTS).map(|_| burst(count)).collect::<Result<Vec<_>, _>>()?).centre_us)
}

pub(super) fn trial(
    device: &mut Resident,
    method: Method,
    Sizes { m, n, k }: Sizes,
    whole: &Configured,
    measured_us: Option<f64>,
    error: f64,
    checked_entries: usize,
) -> Trial {
    let evidence = if measured_us.is_some() { Evidence::Measured } else { Evidence::Modelled };
    let time_us = measured_us.or_else(|| whole.modelled_us());
    let tflops = time_us.map(|us| 2e-6 * m as f64 * n as f64 * k as f64 / us);
    let (kernel, ran_on) = (whole.choice.clone(), device.blas.workbench().runs_on().to_owned());
    Trial { method, m, n, k, error, checked_entries, time_us, tflops, evidence, kernel, ran_on }
}
