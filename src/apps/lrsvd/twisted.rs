//! A symmetric tridiagonal matrix's eigenvectors from its eigenvalues, each by one twisted factorisation.

use rayon::prelude::*;

/// The furthest that a vector may be from the true one: about its rounding to FP32.
const MAX_ANGLE: f64 = 3e-7;

/// Writes a vector for each of `values`, which descend, as rows `ld` apart. False if some lie too close for that.
///
/// `rounding` is that of the matrix's largest element.
pub(super) fn eigenvectors(
    matrix: [&[f64]; 2],
    values: &[f64],
    rounding: f64,
    vectors: &mut [f32],
    ld: usize,
) -> bool {
    let allowed_residual = |index: usize| {
        let around = &values[index.saturating_sub(1)..values.len().min(index + 2)];
        let gap = around.windows(2).map(|pair| pair[0] - pair[1]).fold(f64::INFINITY, f64::min);
        MAX_ANGLE * gap - 4.0 * rounding
    };
    (0..values.len()).all(|index| allowed_residual(index) > 0.0)
        && (vectors.par_chunks_mut(ld).enumerate().with_min_len(16)).all(|(index, vector)| {
            eigenvector(matrix, values[index], rounding * f64::EPSILON, vector) <= allowed_residual(index)
        })
}

/// Returns the length of its residual.
fn eigenvector([diagonal, beside]: [&[f64]; 2], value: f64, min_pivot: f64, vector: &mut [f32]) -> f64 {
    let size = diagonal.len();
    let away = |pivot: f64| if pivot.abs() < min_pivot { min_pivot } else { pivot };
    // The multipliers of elimination from the top, and from the bottom.
    let (mut down, mut up) = (vec![0.0; size - 1], vec![0.0; size - 1]);
    let (mut upper, mut lower) = (diagonal[0] - value, diagonal[size - 1] - value);
    for (row, mirror) in (0..size - 1).zip((0..size - 1).rev()) {
        (down[row], up[mirror]) = (beside[row] / away(upper), beside[mirror] / away(lower));
        upper = diagonal[row + 1] - value - down[row] * beside[row];
        lower = diagonal[mirror] - value - up[mirror] * beside[mirror];
    }
    // They meet in the row where the pivot is least, which is where the vector is large.
    let pivot = |row: usize| {
        let above = if row > 0 { down[row - 1] * beside[row - 1] } else { 0.0 };
        let below = if row + 1 < size { up[row] * beside[row] } else { 0.0 };
        (diagonal[row] - value - above - below).abs()
    };
    let lesser = |best: (usize, f64), next: (usize, f64)| if next.1 < best.1 { next } else { best };
    let (twist, _) = (0..size).map(|row| (row, pivot(row))).fold((0, f64::INFINITY), lesser);

    // Subnormal numbers are slow, in FP32 too.
    let flushed = |element: f64| if element.abs() < 1e-30 { 0.0 } else { element };
    let mut elements = vec![1.0; size];
    (0..twist).rev().for_each(|row| elements[row] = flushed(-down[row] * elements[row + 1]));
    (twist..size - 1).for_each(|row| elements[row + 1] = flushed(-up[row] * elements[row]));
    let scale = elements.iter().map(|element| element * element).sum::<f64>().sqrt().recip();
    vector.iter_mut().zip(&mut elements).for_each(|(to, element)| {
        *element *= scale;
        *to = *element as f32;
    });
    // Taken anew, so that it holds whatever the pivots and the flushing did.
    let residual = |row: usize| {
        let above = if row > 0 { beside[row - 1] * elements[row - 1] } else { 0.0 };
        let below = if row + 1 < size { beside[row] * elements[row + 1] } else { 0.0 };
        ((diagonal[row] - value) * elements[row] + above + below).powi(2)
    };
    if scale > 0.0 { (0..size).map(residual).sum::<f64>().sqrt() } else { f64::INFINITY }
}
