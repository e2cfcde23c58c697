//! Dense test matrices whose singular values are known.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::apps::matrix::{Matrix, MatrixError, check_host_memory};

/// The singular value numbered `index`, from 0, of a spectrum that falls from 1 as a power.
pub(crate) fn power_law(decay: f64, index: usize) -> f64 {
    (index as f64 + 1.0).powf(-decay)
}

/// A diagonal matrix of `value(index)` between two random orthogonal transforms, in `N² log N` time.
pub(crate) fn with_singular_values(
    [rows, columns]: [usize; 2],
    seed: u64,
    value: impl Fn(usize) -> f64 + Sync,
) -> Result<Matrix, MatrixError> {
    check_host_memory(rows, columns, 2 * size_of::<f32>())?;
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let (left, right) = (RandomRotation::new(rows, &mut rng), RandomRotation::new(columns, &mut rng));
    let by_columns = left.of_lines(rows.min(columns), |column, line| line[column] = value(column));
    let gather = |row: usize, line: &mut [f64]| {
        line.iter_mut()
            .zip(by_columns[row..].iter().step_by(rows))
            .for_each(|(to, from)| *to = f64::from(*from));
    };
    Matrix::new(rows, columns, right.of_lines(rows, gather))
}

/// Random signs and a Walsh-Hadamard transform, on a line's head and on its tail, which overlap.
struct RandomRotation {
    length: usize,
    signs: [Vec<f64>; 2],
}

impl RandomRotation {
    fn new(length: usize, rng: &mut impl Rng) -> Self {
        let window = 1usize << length.ilog2();
        let size = (window as f64).sqrt().recip();
        let signs = [(); 2].map(|()| (0..window).map(|_| if rng.random() { size } else { -size }).collect());
        Self { length, signs }
    }

    /// `count` lines, each begun as zeros by `fill` and then mixed.
    fn of_lines(&self, count: usize, fill: impl Fn(usize, &mut [f64]) + Sync) -> Vec<f32> {
        let mut lines = vec![0.0; count * self.length];
        lines.par_chunks_mut(self.length).enumerate().for_each(|(index, to)| {
            let mut line = vec![0.0; self.length];
            fill(index, &mut line);
            let [head, tail] = &self.signs;
            for (start, signs) in [(0, head), (self.length - tail.len(), tail), (0, tail)] {
                transform(&mut line[start..][..signs.len()], signs);
            }
            to.iter_mut().zip(line).for_each(|(to, value)| *to = value as f32);
        });
        lines
    }
}

fn transform(window: &mut [f64], signs: &[f64]) {
    window.iter_mut().zip(signs).for_each(|(value, sign)| *value *= sign);
    for half in (0..window.len().ilog2()).map(|level| 1 << level) {
        for pair in window.chunks_exact_mut(2 * half) {
            let (first, second) = pair.split_at_mut(half);
            first.iter_mut().zip(second).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
        }
    }
}
