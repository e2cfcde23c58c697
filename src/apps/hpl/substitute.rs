//! The preconditioner: forward and back substitution with the FP16 factors where they lie, in FP32.
//!
//! Each rank keeps a running sum for its rows. At each step the grid's row adds up its sums for one block, the
//! diagonal's owner multiplies that by the inverse, and the grid's column subtracts the result's share from the rest.

use faer::{Col, ColRef};

use super::HplError;
use super::factor::{Factors, MINUS_LOWER};
use super::local::largest;
use super::rank::Rank;
use crate::runtime::Buffer;
use crate::runtime::ranks::Reduce;

/// In the order of their inverses and of their vectors. L's results are U's sums.
#[derive(Clone, Copy, PartialEq)]
enum Triangle {
    Lower,
    Upper,
}

impl Factors {
    /// `U^-1 L^-1 r`, whole on every rank.
    pub fn solve(&self, rank: &mut Rank, r: ColRef<f64>) -> Result<Col<f64>, HplError> {
        let (layout, held) = (rank.layout, rank.layout.rows.held);
        let size = largest(r.iter().copied()).max(f64::MIN_POSITIVE);
        let mut vectors = vec![0.0f32; layout.vector_blocks() * layout.nb];
        for (local, value) in layout.gather(layout.rows, r).into_iter().enumerate() {
            if layout.diagonal(layout.rows.global(local / layout.nb)).is_some() {
                vectors[local] = (value / size) as f32;
            }
        }
        rank.queue.upload(rank.vectors, &vectors)?;
        (0..layout.blocks).try_for_each(|k| self.step(rank, Triangle::Lower, k))?;
        (0..layout.blocks).rev().try_for_each(|k| self.step(rank, Triangle::Upper, k))?;
        rank.queue.download(part(rank, 2 * held, held)?)?;
        let solved = rank.submit::<f32>()?.into_iter().zip(&self.roundings);
        let solved = solved.map(|(x, rounding)| size * rounding * f64::from(x));
        Ok(rank.combine(layout.indices(layout.rows), solved, Reduce::Sum)?.into_iter().collect())
    }

    fn step(&self, rank: &mut Rank, triangle: Triangle, k: usize) -> Result<(), HplError> {
        let (layout, which) = (rank.layout, triangle as usize);
        let (sums, results) = (which * layout.rows.held, (which + 1) * layout.rows.held);
        if let Some(row) = layout.rows.local(k) {
            add_across_row(rank, part(rank, sums + row, 1)?, layout.diagonal(k).is_some())?;
        }
        let Some(column) = layout.columns.local(k) else { return Ok(()) };
        let top = 2 * layout.block(0, column);
        let x_at = layout.rows.local(k).map_or(layout.vector_blocks() - 1, |row| {
            rank.substitute(row..row + 1, top + which, sums + row, results, self.scales[k][which]);
            results + row
        });
        let down = rank.start_broadcast(&rank.column.clone(), layout.rows.owner(k), part(rank, x_at, 1)?)?;
        rank.wait(down)?;
        let (rest, alpha) = match triangle {
            Triangle::Lower => (layout.rows.starting_at(k + 1), MINUS_LOWER),
            Triangle::Upper => (layout.rows.before(k), -1.0),
        };
        if !rest.is_empty() {
            rank.substitute(rest, top, x_at, sums, alpha);
        }
        Ok(())
    }
}

fn part(rank: &Rank, at: usize, blocks: usize) -> Result<Buffer, HplError> {
    Ok(rank.vectors.slice((at * rank.layout.nb) as u64, (blocks * rank.layout.nb) as u64)?)
}

/// Leaves the sum of the row's `sums` with the owner. They are too short to be worth a collective on the device.
fn add_across_row(rank: &mut Rank, sums: Buffer, is_owner: bool) -> Result<(), HplError> {
    if rank.row.size() == 1 {
        return Ok(());
    }
    rank.queue.download(sums)?;
    let mut total: Vec<f64> = rank.submit::<f32>()?.into_iter().map(f64::from).collect();
    rank.resources.session.all_reduce(&rank.row, Reduce::Sum, &mut total)?;
    if is_owner {
        rank.queue.upload(sums, &Vec::from_iter(total.into_iter().map(|sum| sum as f32)))?;
    }
    Ok(())
}
