//! The host's stage: the symmetric QR iteration on BᵀB, for a bidiagonal B.
//!
//! Squaring is harmless here, since B came in FP32 and this is FP64.

use rayon::prelude::*;

use super::kernels::Bidiagonal;
use super::twisted;

/// Columns of the vectors that one thread turns. At 1024 rows a strip fits its L2.
const STRIP: usize = 32;
/// Rotations that are found while the batch before them is applied.
const BATCH: usize = 16 << 10;
/// An element beside the diagonal is dropped at this share of its neighbours, far below FP32's rounding.
const NEGLIGIBLE: f64 = 1e-10;

type Strip = Vec<[f64; STRIP]>;

/// The singular values, largest first, and the right singular vectors as rows `ld` apart.
pub(super) fn right_singular(matrix: &Bidiagonal, ld: usize) -> (Vec<f64>, Vec<f32>) {
    let square = Tridiagonal::square_of(matrix);
    let (mut reduced, mut sweeps) = (square.clone(), Sweeps::default());
    while reduced.last > 0 {
        reduced.advance(&mut sweeps);
    }
    let mut values = reduced.diagonal;
    values.sort_by(|a, b| b.total_cmp(a));
    let mut vectors = vec![0.0; values.len() * ld];
    if !twisted::eigenvectors([&square.diagonal, &square.beside], &values, square.floor, &mut vectors, ld) {
        accumulate_rotations(square, &mut vectors, ld);
    }
    (values.iter().map(|value| value.max(0.0).sqrt()).collect(), vectors)
}

/// The vectors in cubic time, orthogonal however close the values lie.
fn accumulate_rotations(mut tridiagonal: Tridiagonal, vectors: &mut [f32], ld: usize) {
    let size = tridiagonal.diagonal.len();
    // Zeros would fill with subnormal numbers, which are slow.
    let entry = |is_diagonal: bool| if is_diagonal { 1.0 } else { 1e-25 };
    let identity = |first: usize| -> Strip {
        (0..size).map(|row| std::array::from_fn(|column| entry(row == first + column))).collect()
    };
    let mut strips: Vec<Strip> = (0..size).into_par_iter().step_by(STRIP).map(identity).collect();
    let (mut ready, mut next) = (Sweeps::default(), Sweeps::default());
    loop {
        // The search is the longer task, and stays on this thread.
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| strips.par_iter_mut().for_each(|strip| ready.rotate(strip)));
            tridiagonal.advance(&mut next);
        });
        if next.rotations.is_empty() {
            break;
        }
        std::mem::swap(&mut ready, &mut next);
    }

    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|a, b| tridiagonal.diagonal[*b].total_cmp(&tridiagonal.diagonal[*a]));
    vectors.par_chunks_mut(ld).zip(&order).for_each(|(vector, &row)| {
        for (part, strip) in vector[..size].chunks_mut(STRIP).zip(&strips) {
            part.iter_mut().zip(strip[row]).for_each(|(to, value)| *to = value as f32);
        }
    });
}

#[derive(Clone)]
struct Tridiagonal {
    diagonal: Vec<f64>,
    beside: Vec<f64>,
    /// The rounding of its largest element.
    floor: f64,
    /// The rows below this one have converged.
    last: usize,
}

impl Tridiagonal {
    fn square_of(Bidiagonal { diagonal, above }: &Bidiagonal) -> Self {
        let beside = diagonal.iter().zip(above).map(|(alpha, beta)| alpha * beta).collect();
        let before = [0.0].iter().chain(above);
        let diagonal: Vec<f64> =
            diagonal.iter().zip(before).map(|(alpha, beta)| alpha * alpha + beta * beta).collect();
        let floor = f64::EPSILON * diagonal.iter().copied().fold(0.0, f64::max);
        Self { last: diagonal.len() - 1, diagonal, beside, floor }
    }

    /// Replaces `sweeps` by the next batch, which is empty once the matrix is diagonal.
    fn advance(&mut self, sweeps: &mut Sweeps) {
        sweeps.spans.clear();
        sweeps.rotations.clear();
        while self.last > 0 && sweeps.rotations.len() < BATCH {
            let is_coupled = |row: &usize| {
                let (beside, neighbours) = (self.beside[*row], self.diagonal[*row] * self.diagonal[row + 1]);
                beside.abs() > self.floor && beside * beside > NEGLIGIBLE * NEGLIGIBLE * neighbours
            };
            match (0..self.last).rev().take_while(is_coupled).last() {
                None => self.last -= 1,
                Some(first) => self.sweep(first, sweeps),
            }
        }
    }

    /// One implicit step with Wilkinson's shift, which always converges, on the rows from `first` to the last.
    fn sweep(&mut self, first: usize, sweeps: &mut Sweeps) {
        let (diagonal, beside) = (&mut self.diagonal[first..=self.last], &mut self.beside[first..self.last]);
        let count = beside.len();
        let (half, corner) = ((diagonal[count - 1] - diagonal[count]) / 2.0, beside[count - 1]);
        let shift = diagonal[count] - corner * corner / (half + half.hypot(corner).copysign(half));

        let (mut along, mut cosine, mut sine, mut moved) = (diagonal[0] - shift, 1.0, 1.0, 0.0);
        for row in 0..count {
            let (bulge, kept) = (sine * beside[row], cosine * beside[row]);
            let square = along * along + bulge * bulge;
            // The root and the reciprocal overlap, which matters: each rotation waits for the one before.
            let (length, inverse) = (square.sqrt(), square.recip());
            (cosine, sine) = if square > 1e-280 {
                (along * inverse * length, bulge * inverse * length)
            } else {
                (1.0, 0.0)
            };
            if row > 0 {
                beside[row - 1] = length;
            }
            let own = diagonal[row] - moved;
            let spread = (diagonal[row + 1] - own) * sine + 2.0 * kept * cosine;
            moved = sine * spread;
            diagonal[row] = own + moved;
            along = cosine * spread - kept;
            sweeps.rotations.push([cosine, sine]);
        }
        diagonal[count] -= moved;
        beside[count - 1] = along;
        sweeps.spans.push((first, count));
    }
}

/// Rotations of neighbouring rows, in runs that go down the matrix.
#[derive(Default)]
struct Sweeps {
    /// Each run's first row, and its number of rotations.
    spans: Vec<(usize, usize)>,
    rotations: Vec<[f64; 2]>,
}

impl Sweeps {
    fn rotate(&self, strip: &mut Strip) {
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!("avx2") {
            #[target_feature(enable = "avx2")]
            fn with_avx2(sweeps: &Sweeps, strip: &mut Strip) {
                sweeps.rotate_inline(strip);
            }
            // SAFETY: the processor has just been seen to have AVX2.
            return unsafe { with_avx2(self, strip) };
        }
        self.rotate_inline(strip);
    }

    #[inline(always)]
    fn rotate_inline(&self, strip: &mut Strip) {
        let mut rotations = self.rotations.iter();
        for &(first, count) in &self.spans {
            let mut upper = strip[first];
            for (row, &[cosine, sine]) in (first..first + count).zip(&mut rotations) {
                let Ok([done, lower]) = strip.get_disjoint_mut([row, row + 1]) else { return };
                for column in 0..STRIP {
                    done[column] = cosine * upper[column] + sine * lower[column];
                    upper[column] = cosine * lower[column] - sine * upper[column];
                }
            }
            strip[first + count] = upper;
        }
    }
}

#[cfg(test)]
mod tests {
    use faer::{Mat, MatRef};

    use super::*;

    #[test]
    fn only_values_that_lie_apart_take_the_quick_way() {
        for (above, is_quick) in [(0.5, true), (1e-9, false)] {
            let matrix = Bidiagonal { diagonal: vec![1.0; 40], above: vec![above; 39] };
            let values: Vec<f64> = right_singular(&matrix, 40).0.iter().map(|value| value * value).collect();
            let Tridiagonal { diagonal, beside, floor, .. } = Tridiagonal::square_of(&matrix);
            assert_eq!(
                twisted::eigenvectors([&diagonal, &beside], &values, floor, &mut [0.0; 1600], 40),
                is_quick
            );
        }
    }

    #[test]
    fn values_and_vectors_agree_with_a_dense_svd() {
        const SIZE: usize = 150;
        let wobble = |row: usize| 1.0 + (row as f64 * 12.9898).sin() / 2.0;
        let kinds: [&dyn Fn(usize) -> [f64; 2]; 7] = [
            &|row| [(row as f64 + 1.0).powf(-0.5), 0.3 / (row as f64 + 1.0)],
            &|row| [wobble(row), wobble(row + 500)],
            &|row| [wobble(row) * 0.7f64.powi(row as i32); 2],
            &|row| [wobble(row) * 0.7f64.powi((SIZE - row) as i32); 2],
            &|row| [1.0, 1e-7 * wobble(row)],
            &|row| [(row % 3) as f64, (row % 7) as f64],
            &|_| [0.0; 2],
        ];
        for (number, kind) in kinds.into_iter().enumerate() {
            let (diagonal, mut above): (Vec<_>, Vec<_>) = (0..SIZE).map(|row| kind(row).into()).unzip();
            above.pop();
            let (values, vectors) = right_singular(&Bidiagonal { diagonal, above }, SIZE);
            let dense = Mat::from_fn(SIZE, SIZE, |row, column| {
                *kind(row).get(column.wrapping_sub(row)).unwrap_or(&0.0)
            });
            let vectors: Vec<f64> = vectors.into_iter().map(f64::from).collect();
            let v = MatRef::from_column_major_slice(&vectors, SIZE, SIZE);
            let (expected, images) = (dense.singular_values().unwrap(), &dense * v);
            for (column, (value, exact)) in values.iter().zip(&expected).enumerate() {
                let worst = (value - exact).abs().max((images.col(column).norm_l2() - exact).abs());
                assert!(worst <= 1e-7 * expected[0], "kind {number}, value {column}: {value} for {exact}");
            }
            assert!(
                (v.transpose() * v - Mat::<f64>::identity(SIZE, SIZE)).norm_max() < 2e-7,
                "kind {number}"
            );
        }
    }
}
