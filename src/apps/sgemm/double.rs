//! One product of FP64 matrices: run, timed and checked.

use std::convert::identity;

use faer::MatRef;
use rayon::prelude::*;

use super::product::{Options, Sizes, configured, run, trial};
use super::sample::spread;
use super::{SgemmError, Trial};
use crate::apps::Workbench;
use crate::apps::matrix::resident::{MemoryLimit, Resident};
use crate::apps::matrix::{Matrix, check_host_memory};
use crate::device::Dtype;

pub(crate) fn multiply_doubles(
    bench: &mut Workbench,
    a: &Matrix<f64>,
    b: &Matrix<f64>,
    options: &Options,
    mut progress: impl FnMut(f64),
) -> Result<(Matrix<f64>, Trial), SgemmError> {
    let sizes = Sizes::of([a.rows(), a.columns()], [b.rows(), b.columns()], options)?;
    check_host_memory(sizes.m, sizes.n, size_of::<f64>())?;
    sizes.check(options, &MemoryLimit::free(bench)?)?;
    let whole = configured(bench, sizes, options)?;

    let mut device = Resident::new(bench);
    let operands = [
        device.upload(Dtype::Fp64, a.values(), identity)?,
        device.upload(Dtype::Fp64, b.values(), identity)?,
    ];
    let (result, measured_us) = run(&mut device, &whole, operands, sizes, options, &mut progress)?;
    let product = Matrix::new(sizes.m, sizes.n, device.session()?.download(result)?)?;

    let [left, right] = [(a, options.trans_a), (b, options.trans_b)]
        .map(|(matrix, trans)| if trans { matrix.view().transpose() } else { matrix.view() });
    let (error, entries) = sampled_error(left, right, product.view());
    Ok((product, trial(&mut device, options.method, sizes, &whole, measured_us, error, entries)))
}

/// In the Frobenius norm over a sample's finite entries, and the size of the sample.
fn sampled_error(a: MatRef<f64>, b: MatRef<f64>, c: MatRef<f64>) -> (f64, usize) {
    let columns = spread(b.ncols());
    let places: Vec<_> = spread(a.nrows())
        .into_iter()
        .flat_map(|row| columns.iter().map(move |&column| (row, column)))
        .collect();
    let compared = |&(row, column): &(usize, usize)| {
        let (sum, rest) = compensated_dot(a.row(row).iter().zip(b.col(column).iter()));
        sum.is_finite().then(|| (c[(row, column)] - sum - rest, sum))
    };
    let pairs: Vec<_> = places.par_iter().filter_map(compared).collect();
    // `hypot` neither overflows nor underflows at the ends of FP64's range.
    let (wrong, whole) = pairs
        .iter()
        .fold((0f64, 0f64), |(wrong, whole), (error, exact)| (wrong.hypot(*error), whole.hypot(*exact)));
    (if wrong == 0.0 { 0.0 } else { wrong / whole }, places.len())
}

/// A sum of products, and what its roundings lost (Ogita, Rump and Oishi's Dot2).
fn compensated_dot<'a>(terms: impl Iterator<Item = (&'a f64, &'a f64)>) -> (f64, f64) {
    terms.fold((0.0, 0.0), |(sum, lost), (x, y)| {
        let product = x * y;
        let next = sum + product;
        let taken = next - sum;
        (next, lost + x.mul_add(*y, -product) + ((sum - (next - taken)) + (product - taken)))
    })
}
