//! A block's LU with row exchanges, and the inverses of both factors, in FP64.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_inverse::{invert_unit_lower_triangular, invert_upper_triangular};
use faer::{ColRef, Mat, MatMut, MatRef, Par};
use half::f16;
use half::slice::HalfFloatSliceExt;

/// An inverse's largest entry is scaled to at most 2 to this, near the top of FP16's range.
const TOP_EXPONENT: i32 = 14;
/// A pivot below this has an inverse that FP32 cannot scale back. The matrix's rows have entries near 1.
const MIN_PIVOT: f64 = 1e-30;
/// In smaller blocks, waking threads takes longer than the work.
const PARALLEL_FROM: usize = 512;

/// Why a block has no inverses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Breakdown {
    NotFinite,
    /// In this column of the block.
    ZeroPivot(usize),
}

/// A triangular factor's inverse as it travels: row-major FP16, then the exponent that scales it back.
pub(super) struct Inverse {
    pub message: Vec<f16>,
    exact: Vec<f64>,
}

impl Inverse {
    fn new(nb: usize) -> Self {
        Self { message: vec![f16::ZERO; nb * nb + 1], exact: vec![0.0; nb * nb] }
    }

    pub fn entries(&self) -> &[f16] {
        &self.message[..self.exact.len()]
    }

    pub fn scale(&self) -> f64 {
        self.message[self.exact.len()].to_f64().exp2()
    }

    /// For each entry of the diagonal, the factor that undoes its rounding; one where it underflowed.
    pub fn roundings(&self) -> impl Iterator<Item = f64> {
        let (scale, diagonal) = (self.scale(), self.exact.len().isqrt() + 1);
        let pairs = self.exact.iter().zip(self.entries()).step_by(diagonal);
        pairs.map(move |(exact, half)| super::rounding(exact / scale, *half))
    }

    /// Fills the message, with column `from[j]` of the exact inverse as column `j`.
    fn narrow(&mut self, from: &[usize]) {
        let largest = ColRef::from_slice(&self.exact).norm_max();
        let exponent = largest.log2().ceil() - f64::from(TOP_EXPONENT);
        let (factor, mut row) = ((-exponent).exp2(), vec![0.0; from.len()]);
        let is_in_order = from.is_sorted();
        for (exact, half) in self.exact.chunks(from.len()).zip(self.message.chunks_mut(from.len())) {
            if is_in_order {
                row.iter_mut().zip(exact).for_each(|(to, entry)| *to = (factor * entry) as f32);
            } else {
                row.iter_mut().zip(from).for_each(|(to, &column)| *to = (factor * exact[column]) as f32);
            }
            half.convert_from_f32_slice(&row);
        }
        self.message[self.exact.len()] = f16::from_f64(exponent);
    }
}

/// Keeps its memory from block to block, since this work is on the critical path.
pub(super) struct Diagonal {
    factors: Mat<f64>,
    /// With `P A = L U`: `L^-1 P`, then `U^-1`.
    pub inverses: [Inverse; 2],
}

impl Diagonal {
    pub fn new(nb: usize) -> Self {
        Self { factors: Mat::zeros(nb, nb), inverses: [Inverse::new(nb), Inverse::new(nb)] }
    }

    /// Inverts the factors of the row-major `block` plus a diagonal matrix of `shifts`.
    pub fn invert(&mut self, block: &[f32], shifts: impl Iterator<Item = f64>) -> Result<(), Breakdown> {
        let nb = self.factors.nrows();
        let par = if nb < PARALLEL_FROM { Par::Seq } else { Par::rayon(rayon::current_num_threads().min(8)) };
        if !block.iter().fold(true, |so_far, x| so_far & x.is_finite()) {
            return Err(Breakdown::NotFinite);
        }
        faer::zip!(&mut self.factors, MatRef::from_row_major_slice(block, nb, nb))
            .for_each(|faer::unzip!(wide, narrow)| *wide = f64::from(*narrow));
        shifts.enumerate().for_each(|(i, shift)| self.factors[(i, i)] += shift);

        let (mut order, mut places) = (vec![0usize; nb], vec![0usize; nb]);
        let mut scratch = MemBuffer::new(lu_in_place_scratch::<usize, f64>(nb, nb, par, Default::default()));
        let stack = MemStack::new(&mut scratch);
        lu_in_place(self.factors.as_mut(), &mut order, &mut places, par, stack, Default::default());
        let factors = self.factors.as_ref();
        if let Some(column) = (0..nb).find(|&i| !(MIN_PIVOT..f64::INFINITY).contains(&factors[(i, i)].abs()))
        {
            return Err(Breakdown::ZeroPivot(column));
        }

        let [lower, upper] = &mut self.inverses;
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                let inverse = MatMut::from_row_major_slice_mut(&mut lower.exact, nb, nb);
                invert_unit_lower_triangular(inverse, factors, par);
                lower.exact.iter_mut().step_by(nb + 1).for_each(|x| *x = 1.0);
                lower.narrow(&places);
            });
            invert_upper_triangular(MatMut::from_row_major_slice_mut(&mut upper.exact, nb, nb), factors, par);
            upper.narrow(&Vec::from_iter(0..nb));
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverses_undo_a_block_that_needs_its_rows_exchanged() {
        let entry =
            |i: usize, j: usize| if j == (i + 5) % 32 { 900.0 } else { ((i * 7 + j * j) % 11) as f32 };
        let block: Vec<f32> = (0..32 * 32).map(|at| entry(at / 32, at % 32)).collect();
        let mut diagonal = Diagonal::new(32);
        diagonal.invert(&block, (0..32).map(|i| -f64::from(entry(i, i)))).unwrap();
        let [lower, upper] = diagonal.inverses.each_ref().map(|inverse| {
            Mat::from_fn(32, 32, |i, j| inverse.scale() * inverse.entries()[i * 32 + j].to_f64())
        });
        let shifted = Mat::from_fn(32, 32, |i, j| if i == j { 0.0 } else { f64::from(entry(i, j)) });
        assert!((upper * lower * shifted - Mat::<f64>::identity(32, 32)).norm_max() < 1e-3);
    }
}
