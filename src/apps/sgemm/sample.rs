//! Entries of a product in FP64, to judge a device's by.

use faer::{Mat, MatRef};

/// Rows, and columns, that are checked. More would move an error's second digit at most.
pub(super) const SIDE: usize = 128;
/// Of K at a time, so that the FP64 copies stay small.
const DEPTH: usize = 4096;

pub(super) struct Sample {
    pub rows: Vec<usize>,
    columns: Vec<usize>,
    exact: Mat<f64>,
}

impl Sample {
    pub fn of(a: MatRef<f32>, b: MatRef<f32>) -> Self {
        let (rows, columns) = (spread(a.nrows()), spread(b.ncols()));
        let mut exact = Mat::<f64>::zeros(rows.len(), columns.len());
        for start in (0..a.ncols()).step_by(DEPTH) {
            let depth = DEPTH.min(a.ncols() - start);
            let left = Mat::from_fn(rows.len(), depth, |row, step| f64::from(a[(rows[row], start + step)]));
            let right = Mat::from_fn(depth, columns.len(), |step, column| {
                f64::from(b[(start + step, columns[column])])
            });
            exact += left * right;
        }
        Self { rows, columns, exact }
    }

    pub fn entries(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    /// `found` holds the whole of each sampled row.
    pub fn error<'a>(&self, found: impl Iterator<Item = &'a [f32]>) -> f64 {
        let (mut wrong, mut whole) = (0.0, 0.0);
        for (found, exact) in found.zip(self.exact.row_iter()) {
            for (&column, &exact) in
                self.columns.iter().zip(exact.iter()).filter(|(_, exact)| (**exact as f32).is_finite())
            {
                wrong += (f64::from(found[column]) - exact).powi(2);
                whole += exact * exact;
            }
        }
        if wrong == 0.0 { 0.0 } else { (wrong / whole).sqrt() }
    }
}

/// From the first index to the last.
pub(super) fn spread(count: usize) -> Vec<usize> {
    let taken = count.min(SIDE);
    (0..taken).map(|index| index * (count - 1) / (taken - 1).max(1)).collect()
}
