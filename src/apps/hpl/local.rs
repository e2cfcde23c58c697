//! One rank's share of the system in FP64, scaled so that its factors suit FP16.
//!
//! Rows and columns are scaled by powers of two, which is exact, until the largest entry of each is about
//! [`HEADROOM`]. The factorisation and the refinement both work on that system.

use faer::{Col, ColRef};
use rayon::prelude::*;

use super::generator::{self, Generator};
use super::kernels::Kernels;
use super::layout::{Axis, Layout};
use super::rank::Rank;
use super::system::Given;
use super::{HplError, System};
use crate::apps::matrix::check_host_memory;
use crate::device::Dtype;
use crate::runtime::ranks::Reduce;
use crate::runtime::{Buffer, Launch};

/// The scale of U, and of L as it is stored. Entries can grow a thousandfold before FP16 overflows, and those of a
/// millionth are still normal numbers.
pub(super) const HEADROOM: f64 = 64.0;

enum Entries {
    /// All with one scale.
    Generated(Generator, f64),
    /// The local rows, padding included.
    Stored(Vec<f64>),
}

/// The `hpl_product` kernel, bound to these vectors.
struct DeviceProduct {
    launch: Launch,
    x: Buffer,
    y: Buffer,
}

/// The vectors are whole, and the same on every rank.
pub(super) struct LocalSystem {
    entries: Entries,
    on_device: Option<DeviceProduct>,
    /// The scaled matrix is the entries plus this diagonal, which the device never holds.
    shifts: Vec<f64>,
    pub rhs: Col<f64>,
    pub row_scales: Vec<f64>,
    pub column_scales: Vec<f64>,
    /// The infinity norms of the matrix as given and as scaled.
    pub norms: [f64; 2],
}

impl LocalSystem {
    /// Also fills the device's matrix.
    pub fn load(rank: &mut Rank, system: System, kernels: &Kernels) -> Result<Self, HplError> {
        match system.given {
            None => Self::generate(rank, kernels),
            Some((a, b)) => Self::read(rank, a, b),
        }
    }

    fn generate(rank: &mut Rank, kernels: &Kernels) -> Result<Self, HplError> {
        let (layout, n) = (rank.layout, rank.layout.n);
        let generator = Generator::new(&layout);
        let ones = layout.gather(layout.columns, Col::full(n, 1.0).as_ref());
        let sums = generator.row_sums(&ones, |entry, one| entry.abs() * one);
        let sums = rank.combine(layout.indices(layout.rows), sums, Reduce::Sum)?;
        let drawn: Vec<f64> = (0..n).map(|row| generator::drawn_on_diagonal(n, row)).collect();
        let diagonal: Vec<f64> = sums.iter().zip(&drawn).map(|(sum, drawn)| sum - drawn.abs()).collect();
        let largest = largest(diagonal.iter().copied());
        let scale = scale_for(largest);

        let tables = [
            ("multipliers", &generator.multipliers),
            ("increments", &generator.increments),
            ("states", &generator.states),
        ];
        let (sizes, resources) =
            ([("m", generator.multipliers.len()), ("n", generator.states.len())], &mut rank.resources);
        if let Some(kernel) = &kernels.generate {
            let mut launch = resources.load(kernel, &sizes)?.tensor("matrix", rank.matrix);
            for (name, table) in tables {
                let words =
                    [0, 32].into_iter().flat_map(|shift| table.iter().map(move |x| (x >> shift) as u32));
                launch = launch.tensor(name, resources.table(Dtype::Int32, &Vec::from_iter(words))?);
            }
            resources.session.launch(&[launch.scalar("scale", scale * 0.5f64.powi(32))])?;
        }
        let mut on_device = None;
        if let Some(kernel) = &kernels.product {
            let (y, x) =
                (resources.alloc(Dtype::Fp64, sizes[0].1)?, resources.alloc(Dtype::Fp64, sizes[1].1)?);
            let mut launch = resources.load(kernel, &sizes)?.tensor("x", x).tensor("y", y);
            for (name, table) in tables {
                launch = launch.tensor(name, resources.table(Dtype::Int64, table)?);
            }
            // Compiles it before the clock starts.
            resources.session.launch(&[launch.clone()])?;
            on_device = Some(DeviceProduct { launch, x, y });
        }
        Ok(Self {
            entries: Entries::Generated(generator, scale),
            on_device,
            shifts: diagonal.iter().zip(&drawn).map(|(wanted, drawn)| scale * (wanted - drawn)).collect(),
            rhs: generator::right_hand_side(n).into_iter().map(|b| scale * b).collect(),
            row_scales: vec![scale; n],
            column_scales: vec![1.0; n],
            norms: [2.0 * largest, 2.0 * largest * scale],
        })
    }

    fn read(rank: &mut Rank, a: Given, b: Option<Vec<f64>>) -> Result<Self, HplError> {
        let layout = rank.layout;
        let (nb, width) = (layout.nb, layout.columns.held * layout.nb);
        check_host_memory(layout.rows.held * nb, width, size_of::<f64>())?;
        let mut stored = vec![0.0; layout.rows.held * nb * width];
        a.for_each(|row, column, value| {
            if let Some((i, j)) = layout.rows.local(row / nb).zip(layout.columns.local(column / nb)) {
                stored[(i * nb + row % nb) * width + j * nb + column % nb] += value;
            }
        })?;

        let norm = infinity_norm(rank, &stored, width)?;
        if !norm.is_finite() {
            return Err(HplError::Input(
                "a row's entries sum to more than FP64 holds; scale the matrix down".to_owned(),
            ));
        }
        let in_rows: Vec<f64> = stored.par_chunks(width).map(|row| largest(row.iter().copied())).collect();
        let row_scales = scales(rank, layout.rows, in_rows, "row")?;
        let mut in_columns = vec![0.0f64; width];
        let local = layout.gather(layout.rows, ColRef::from_slice(&row_scales));
        for (row, scale) in stored.chunks_mut(width).zip(local) {
            row.iter_mut().for_each(|entry| *entry *= scale);
            in_columns.iter_mut().zip(row).for_each(|(most, entry)| *most = most.max(entry.abs()));
        }
        let column_scales = scales(rank, layout.columns, in_columns, "column")?;
        let local = layout.gather(layout.columns, ColRef::from_slice(&column_scales));
        stored
            .par_chunks_mut(width)
            .for_each(|row| row.iter_mut().zip(&local).for_each(|(x, scale)| *x *= scale));

        for (i, rows) in stored.chunks(nb * width).enumerate() {
            let block = |j: usize| rows.chunks(width).flat_map(move |row| &row[j * nb..][..nb]);
            let blocks: Vec<f32> =
                (0..layout.columns.held).flat_map(block).map(|&entry| entry as f32).collect();
            let to = rank.blocks(rank.matrix, layout.block(i, 0)..layout.block(i + 1, 0))?;
            rank.resources.session.upload(to, &blocks)?;
        }
        let rhs = Col::from_fn(layout.n, |row| row_scales[row] * b.as_ref().map_or(1.0, |b| b[row]));
        let norms = [norm, infinity_norm(rank, &stored, width)?];
        let (entries, shifts) = (Entries::Stored(stored), vec![0.0; layout.n]);
        Ok(Self { entries, on_device: None, shifts, rhs, row_scales, column_scales, norms })
    }

    /// What to add to the device's diagonal in `row`. In the padding, that is all there is.
    pub fn shift(&self, row: usize) -> f64 {
        self.shifts.get(row).copied().unwrap_or(HEADROOM)
    }

    /// Leaves later products to the host.
    pub fn leave_device(&mut self) {
        self.on_device = None;
    }

    /// The scaled matrix times `x`, in FP64. Each rank multiplies by its own blocks.
    pub fn multiply(&self, rank: &mut Rank, x: ColRef<f64>) -> Result<Col<f64>, HplError> {
        let layout = rank.layout;
        let local = layout.gather(layout.columns, x);
        let (sums, scale) = match (&self.entries, &self.on_device) {
            (Entries::Stored(rows), _) => {
                let dot = |row: &[f64]| ColRef::from_slice(row).transpose() * ColRef::from_slice(&local);
                (rows.par_chunks(local.len()).map(dot).collect(), 1.0)
            }
            (Entries::Generated(generator, scale), None) => {
                (generator.row_sums(&local, |a, x| a * x), *scale)
            }
            (Entries::Generated(_, scale), Some(product)) => {
                rank.queue.upload(product.x, &local)?;
                rank.queue.launch(product.launch.clone());
                rank.queue.download(product.y)?;
                (rank.submit()?, *scale)
            }
        };
        let sums = rank.combine(layout.indices(layout.rows), sums, Reduce::Sum)?;
        Ok(Col::from_fn(layout.n, |row| scale * sums[row] + self.shifts[row] * x[row]))
    }
}

impl Layout {
    /// This rank's part of a whole vector, padded with zeros.
    pub(super) fn gather(&self, axis: Axis, whole: ColRef<f64>) -> Vec<f64> {
        self.indices(axis).map(|index| if index < self.n { whole[index] } else { 0.0 }).collect()
    }
}

/// The largest magnitude, or NaN if there is one.
pub(super) fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// The power of two that brings `largest` to [`HEADROOM`] or just under, as far as FP64 has one.
fn scale_for(largest: f64) -> f64 {
    (HEADROOM.log2() - largest.log2().ceil()).min(1000.0).exp2()
}

/// The scales of all rows or columns, from this rank's largest entry in each of its own.
fn scales(rank: &mut Rank, axis: Axis, local: Vec<f64>, line: &str) -> Result<Vec<f64>, HplError> {
    let largest = rank.combine(rank.layout.indices(axis), local, Reduce::Max)?;
    match largest.iter().position(|&entry| entry == 0.0) {
        Some(at) => Err(HplError::Singular(format!("{line} {} (counted from 1) is all zeros", at + 1))),
        None => Ok(largest.into_iter().map(scale_for).collect()),
    }
}

fn infinity_norm(rank: &mut Rank, stored: &[f64], width: usize) -> Result<f64, HplError> {
    let sums: Vec<f64> = stored.par_chunks(width).map(|row| ColRef::from_slice(row).norm_l1()).collect();
    Ok(largest(rank.combine(rank.layout.indices(rank.layout.rows), sums, Reduce::Sum)?.into_iter()))
}
