//! The linear algebra of Gaussian processes: a Cholesky factor that grows a row at a time, and vector sums.

use std::ops::{AddAssign, Mul};

/// Keeps a row that all but repeats an earlier one from dividing by zero.
const MIN_PIVOT: f64 = 1e-9;

#[derive(Default)]
pub struct Cholesky {
    rows: Vec<Vec<f64>>,
}

impl Cholesky {
    /// Adds a variable, given its covariance with each earlier one and with itself.
    pub fn push(&mut self, covariances: impl Iterator<Item = f64>, variance: f64) {
        let mut row = self.whiten(covariances.map(Some));
        row.push((variance - dot(&row, &row)).max(MIN_PIVOT).sqrt());
        self.rows.push(row);
    }

    pub fn rows(&self) -> &[Vec<f64>] {
        &self.rows
    }

    /// Solves `L x = values`, for as many leading rows as there are values. A missing value is taken to be
    /// just what those before it predict.
    pub fn whiten(&self, values: impl IntoIterator<Item = Option<f64>>) -> Vec<f64> {
        let mut solved = Vec::with_capacity(self.rows.len() + 1);
        for (row, value) in self.rows.iter().zip(values) {
            solved.push(value.map_or(0.0, |value| (value - dot(&solved, row)) / row[solved.len()]));
        }
        solved
    }

    /// Solves `Lᵀ x = whitened`. After [`Self::whiten`], that solves the covariance matrix's system.
    pub fn back_substitute(&self, mut whitened: Vec<f64>) -> Vec<f64> {
        for (i, row) in self.rows.iter().enumerate().rev() {
            whitened[i] /= row[i];
            let solved = whitened[i];
            add_scaled(&mut whitened[..i], -solved, row);
        }
        whitened
    }

    /// The lower triangle of the covariance matrix's inverse.
    pub fn inverse(&self) -> Vec<Vec<f64>> {
        let mut inverted: Vec<Vec<f64>> = Vec::with_capacity(self.rows.len());
        for (i, row) in self.rows.iter().enumerate() {
            let mut next = vec![0.0; i + 1];
            next[i] = 1.0 / row[i];
            for (earlier, factor) in inverted.iter().zip(row) {
                add_scaled(&mut next, -factor / row[i], earlier);
            }
            inverted.push(next);
        }
        let mut inverse: Vec<Vec<f64>> = (1..=self.rows.len()).map(|length| vec![0.0; length]).collect();
        for row in &inverted {
            inverse.iter_mut().zip(row).for_each(|(sum, &factor)| add_scaled(sum, factor, row));
        }
        inverse
    }
}

/// A symmetric matrix, given as its lower triangle, times a vector.
pub fn symmetric_product(lower: &[Vec<f64>], vector: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; vector.len()];
    for (i, row) in lower.iter().enumerate() {
        product[i] += dot(row, vector);
        add_scaled(&mut product[..i], vector[i], row);
    }
    product
}

/// Over the length of `a`, in separate running sums so that the compiler may use vector instructions.
pub fn dot<T: Copy + Default + AddAssign + Mul<Output = T>>(a: &[T], b: &[T]) -> T {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<8>(), b[..a.len()].as_chunks::<8>());
    let (mut sums, mut total) = ([T::default(); 8], T::default());
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| *a * *b)).for_each(|term| total += term);
    total
}

pub fn add_scaled<T: Copy + AddAssign + Mul<Output = T>>(sum: &mut [T], factor: T, terms: &[T]) {
    for (sum, &term) in sum.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverse_undoes_the_matrix() {
        let lower: Vec<Vec<f64>> = (0..11).map(|i| (0..=i).map(|j| 0.6f64.powi(i - j)).collect()).collect();
        let mut factor = Cholesky::default();
        for (i, row) in lower.iter().enumerate() {
            factor.push(row[..i].iter().copied(), row[i]);
        }
        let vector: Vec<f64> = (0..11).map(|i| f64::from(i * i % 7) - 2.0).collect();
        let back = symmetric_product(&factor.inverse(), &symmetric_product(&lower, &vector));
        assert!(back.iter().zip(&vector).all(|(a, b)| (a - b).abs() < 1e-10), "{back:?}");
    }
}
