//! Error and throughput against size, for each method.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::Serialize;

use super::product::{Options, Sizes, configured, run, trial, upload};
use super::sample::{SIDE, Sample};
use super::{Method, SgemmError, Trial};
use crate::apps::Workbench;
use crate::apps::matrix::resident::{MemoryLimit, Resident};
use crate::apps::matrix::{Matrix, MatrixError, check_host_memory};

pub(super) const METHODS: [Method; 3] = [Method::Fp16, Method::Fp32, Method::Split];

/// What the random matrices hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Entries {
    /// Uniform on [-1, 1)
    #[default]
    Signed,
    /// Uniform on [0, 1), where a sum that truncates shows most
    Positive,
}

/// Every method on square matrices of each size.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    #[serde(skip)]
    pub(super) device: String,
    pub entries: Entries,
    pub seed: u64,
    /// By size, then by method.
    #[serde(rename = "results")]
    pub trials: Vec<Trial>,
}

/// Powers of two from 256 to 16,384, as far as they fit.
pub(crate) fn default_sizes(bench: &mut Workbench) -> Result<Vec<usize>, SgemmError> {
    let room = room(bench)?;
    Ok((8..=14)
        .map(|power| 1 << power)
        .filter(|&size| size == 256 || check(bench, size, &room).is_ok())
        .collect())
}

/// Multiplies the same random matrices by each method. `progress` is told the fraction done, and the size.
///
/// With no chip, the host computes only a corner of each product: the error depends on K alone.
pub fn compare(
    bench: &mut Workbench,
    sizes: &[usize],
    entries: Entries,
    seed: u64,
    mut progress: impl FnMut(f64, usize),
) -> Result<Comparison, SgemmError> {
    let mut sizes = sizes.to_vec();
    sizes.sort_unstable();
    sizes.dedup();
    let (Some(1..), Some(&largest)) = (sizes.first(), sizes.last()) else {
        return Err(SgemmError::Request("the sizes must be from 1 up".to_owned()));
    };
    check(bench, largest, &MemoryLimit::of(bench.device()))?;
    room(bench).and_then(|room| check(bench, largest, &room))?;

    let (mut trials, mut done) = (Vec::new(), 0.0);
    let share = |size: usize| size as f64 / (METHODS.len() * sizes.iter().sum::<usize>()) as f64;
    for &size in &sizes {
        let side = side(bench, size);
        let (a, b) = (random([side, size], entries, seed, 0)?, random([size, side], entries, seed, 1)?);
        let sample = Sample::of(a.view(), b.view());
        for method in METHODS {
            progress(done, size);
            let (options, square) =
                (Options { method, ..Options::default() }, Sizes { m: size, n: size, k: size });
            let whole = configured(bench, square, &options)?;
            let mut device = Resident::new(bench);
            let (operands, computed) =
                (upload(&mut device, method, [&a, &b])?, Sizes { m: side, n: side, k: size });
            let (c, measured_us) = run(&mut device, &whole, operands, computed, &options, &mut |_| ())?;
            let fetch =
                |row: &usize| device.session()?.download::<f32>(c.slice((row * side) as u64, side as u64)?);
            let rows = sample.rows.iter().map(fetch).collect::<Result<Vec<_>, _>>()?;
            let error = sample.error(rows.iter().map(Vec::as_slice));
            trials.push(trial(&mut device, method, square, &whole, measured_us, error, sample.entries()));
            done += share(size);
        }
    }
    Ok(Comparison { device: bench.device().name.clone(), entries, seed, trials })
}

/// The rows and columns of a product that are computed.
fn side(bench: &Workbench, size: usize) -> usize {
    if bench.is_present() { size } else { size.min(SIDE) }
}

fn room(bench: &mut Workbench) -> Result<MemoryLimit, SgemmError> {
    Ok(if bench.is_present() { MemoryLimit::free(bench)? } else { MemoryLimit::of(bench.device()) })
}

fn check(bench: &Workbench, size: usize, room: &MemoryLimit) -> Result<(), SgemmError> {
    Sizes { m: size, n: size, k: size }.check(&Options::default(), room)?;
    Ok(check_host_memory(side(bench, size), size, 2 * size_of::<f32>())?)
}

/// The same whatever the number of threads.
fn random(
    [rows, columns]: [usize; 2],
    entries: Entries,
    seed: u64,
    operand: u64,
) -> Result<Matrix, MatrixError> {
    let low = if entries == Entries::Signed { -1.0 } else { 0.0 };
    let mut values = vec![0.0; rows * columns];
    values.par_chunks_mut(1 << 16).enumerate().for_each(|(index, piece)| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(2 * index as u64 + operand);
        // Drawn in FP64, so that small entries too have full mantissas.
        piece.fill_with(|| (low + (1.0 - low) * rng.random::<f64>()) as f32);
    });
    Matrix::new(rows, columns, values)
}
