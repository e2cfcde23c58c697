//! A decomposition from start to end: iterate in a subspace, and widen it when that is not enough.

use std::time::Instant;

use rayon::prelude::*;

use super::control::{Control, FIRST_ITERATIONS, Next};
use super::convergence::Convergence;
use super::kernels::Padded;
use super::profile::Profile;
use super::request::Request;
use super::subspace::{Scaled, Subspace};
use super::{Keep, LrsvdError, Options, Report, Status, Svd};
use crate::apps::Workbench;
use crate::apps::matrix::Matrix;
use crate::apps::matrix::resident::{MemoryLimit, Resident};
use crate::db::Evidence;
use crate::device::Dtype;

/// The largest singular values of `matrix`, and their vectors.
///
/// Values that did not reach the accuracy are returned too: see [`Report::converged`].
pub fn decompose(
    bench: &mut Workbench,
    matrix: &Matrix,
    keep: Keep,
    options: &Options,
    mut progress: impl FnMut(Status),
) -> Result<Svd, LrsvdError> {
    let request = Request::new(matrix.rows(), matrix.columns(), keep, options)?;
    request.check(&MemoryLimit::of(bench.device()))?;
    let norm = frobenius_norm(matrix)?;
    let room = MemoryLimit::free(bench)?;
    request.check(&room)?;

    // Squares of entries are taken in FP32, so the matrix is brought to the middle of its range.
    let unit = if norm > 0.0 { norm.log2().floor().exp2() } else { 1.0 };
    let (mut device, sending) = (Resident::new(bench), Instant::now());
    let buffer = device.upload(Dtype::Fp32, matrix.values(), |value| (f64::from(value) / unit) as f32)?;
    let upload_us = sending.elapsed().as_secs_f64() * 1e6;
    let rows = Padded { buffer, count: request.rows, length: request.columns, ld: request.columns };
    let matrix = Scaled { rows, is_zero: norm == 0.0, least_norm: (request.full() as f64).sqrt().recip() };

    let mut solver = Solver { request, room, matrix, progress: &mut progress };
    let mut reports = Vec::new();
    let mut svd = loop {
        let is_last = reports.len() + 1 == options.repeat;
        let svd = solver.run(device.blas.workbench(), is_last && !options.values_only)?;
        reports.push(svd.report.clone());
        if is_last {
            break svd;
        }
    };

    svd.singular_values.iter_mut().for_each(|value| *value *= unit);
    let explained =
        svd.singular_values.iter().map(|value| (value / norm).powi(2)).fold(0.0, |sum, one| sum + one);
    let (runs_us, preparation_us) =
        (reports.iter().map(|run| run.time_us).collect(), reports[0].preparation_us);
    reports.sort_by(|a, b| a.time_us.total_cmp(&b.time_us));
    svd.report = Report {
        explained: if norm > 0.0 { explained.min(1.0) } else { 1.0 },
        transfer_us: upload_us + svd.report.transfer_us,
        runs_us,
        preparation_us,
        ..reports.swap_remove(reports.len() / 2)
    };
    Ok(svd)
}

/// Refuses NaN and infinity, which would spread to every result.
fn frobenius_norm(matrix: &Matrix) -> Result<f64, LrsvdError> {
    let squares = |values: &[f32]| values.iter().map(|value| f64::from(*value).powi(2)).sum::<f64>();
    let sums: Vec<f64> = matrix.values().par_chunks(1 << 16).map(squares).collect();
    let norm = sums.iter().sum::<f64>().sqrt();
    match matrix.values().iter().take_while(|_| !norm.is_finite()).position(|value| !value.is_finite()) {
        None => Ok(norm),
        Some(at) => Err(LrsvdError::Request(format!(
            "the entry in row {}, column {} (counted from 1) is {}, and every entry must be finite",
            at / matrix.columns() + 1,
            at % matrix.columns() + 1,
            matrix.values()[at]
        ))),
    }
}

struct Solver<'a> {
    request: Request<'a>,
    room: MemoryLimit,
    matrix: Scaled,
    progress: &'a mut dyn FnMut(Status),
}

enum SubspaceResult {
    Found { values: Vec<f64>, iterations: usize, convergence: Option<Convergence> },
    Widen(usize),
}

impl Solver<'_> {
    fn run(&mut self, bench: &mut Workbench, with_factors: bool) -> Result<Svd, LrsvdError> {
        let is_present = bench.is_present();
        let (mut profile, mut width) = (Profile::new(is_present), self.request.first_width());
        let (mut subspace, values, iterations, convergence) = loop {
            (self.progress)(Status { subspace: width, fraction: 0.0 });
            let mut warm_up = Profile::new(is_present);
            let mut subspace = Subspace::new(bench, &mut warm_up, &self.request, self.matrix, width)?;
            if is_present {
                subspace.warm_up(&mut warm_up, self.request.options.iterations.is_none())?;
            }
            if width == self.request.first_width() {
                subspace.session()?.open_account()?;
            }
            profile.end_preparation(&warm_up);
            match self.converge(&mut subspace, &mut profile)? {
                SubspaceResult::Found { values, iterations, convergence } => {
                    break (subspace, values, iterations, convergence);
                }
                SubspaceResult::Widen(wider) => width = wider,
            }
        };
        subspace.finish(&mut profile)?;
        subspace.session()?.stop_account()?;

        let fetching = Instant::now();
        let (u, v) =
            with_factors.then(|| subspace.factors(values.len())).transpose()?.map(<(_, _)>::from).unzip();
        let report = Report {
            subspace: width,
            iterations,
            most_projections: profile.most_projections,
            converged: convergence.map(|convergence| convergence.iterations == 0.0),
            estimated_error: convergence.map(|convergence| convergence.error),
            explained: 0.0,
            time_us: profile.time_us(),
            evidence: if is_present { Evidence::Measured } else { Evidence::Modelled },
            phases: profile.phases(),
            runs_us: Vec::new(),
            preparation_us: profile.preparation_us,
            transfer_us: fetching.elapsed().as_secs_f64() * 1e6,
            kernels: profile.kernels,
        };
        Ok(Svd { singular_values: values, u, v, report })
    }

    /// Iterates until the values are good, or until it is clear that the subspace is too narrow.
    fn converge(
        &mut self,
        subspace: &mut Subspace,
        profile: &mut Profile,
    ) -> Result<SubspaceResult, LrsvdError> {
        let (request, width) = (&self.request, subspace.width);
        let control = Control { request, wider: request.wider(width, &self.room) };
        let (mut iterations, mut planned) = (0, request.options.iterations.unwrap_or(FIRST_ITERATIONS));
        subspace.sketch(profile)?;
        loop {
            for done in iterations..planned {
                subspace.iterate(profile)?;
                (self.progress)(Status {
                    subspace: width,
                    fraction: (done as f64 + 2.0) / (planned as f64 + 2.0),
                });
            }
            iterations = planned;
            let mut values = subspace.singular_values(profile)?;
            if self.matrix.is_zero {
                // What was found is the noise that kept Lanczos going.
                values.fill(0.0);
            }
            let (rank, mut convergence) = (control.rank(&values)?, None);
            if request.options.iterations.is_none() {
                let beyond = if width == request.full() { 0.0 } else { values[width - 1] };
                let mut residuals = subspace.residuals(profile)?;
                residuals.truncate(control.required(rank));
                convergence = Some(Convergence::of(&values, &residuals, beyond, request.options.accuracy));
            }
            match control.next(
                width,
                rank,
                iterations,
                convergence.map_or(0.0, |convergence| convergence.iterations),
            ) {
                Next::Iterate(until) => planned = until,
                Next::Widen(wider) => return Ok(SubspaceResult::Widen(wider)),
                Next::Stop => {
                    values.truncate(rank);
                    return Ok(SubspaceResult::Found { values, iterations, convergence });
                }
            }
        }
    }
}
