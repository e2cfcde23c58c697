//! Gaussian-process regression: a linear trend, plus a smooth bump around each sample.

use crate::linalg::{Cholesky, dot};

/// Tried in turn; the likeliest pair is kept. Noise is a variance relative to the trend's, and reach a squared
/// distance in standard deviations of one feature.
const NOISES: [f64; 4] = [0.03, 0.15, 0.75, 4.0];
const REACHES: [f64; 2] = [1.0, 4.0];
/// The bumps' variance, relative to the trend's.
const BUMPS: f64 = 2.0;
/// A feature that is correlated this much with an earlier one would only count it twice.
const REDUNDANT: f64 = 0.98;

/// Puts one feature on a common scale, and holds it to the range that was seen.
#[derive(Clone, Debug)]
struct Axis {
    feature: usize,
    range: [f64; 2],
    mean: f64,
    deviation: f64,
}

impl Axis {
    fn of(feature: usize, column: &[f64]) -> Option<Self> {
        let range = [f64::min, f64::max].map(|extreme| column.iter().copied().reduce(extreme).unwrap_or(0.0));
        let mean = mean(column.iter().copied());
        let deviation = self::mean(column.iter().map(|value| (value - mean).powi(2))).sqrt();
        (deviation > 1e-9).then_some(Self { feature, range, mean, deviation })
    }

    fn scale(&self, value: f64) -> f64 {
        (value.clamp(self.range[0], self.range[1]) - self.mean) / self.deviation
    }
}

#[derive(Clone, Debug)]
pub struct Process {
    axes: Vec<Axis>,
    mean: f64,
    reach: f64,
    samples: Vec<Point>,
    weights: Vec<f64>,
}

/// Scaled so that the squared length is 1 on average.
#[derive(Clone, Debug)]
struct Point {
    coordinates: Vec<f64>,
    squared_length: f64,
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    values.sum::<f64>() / count
}

impl Point {
    fn at(axes: &[Axis], value: impl Fn(usize) -> f64) -> Self {
        let root = (axes.len() as f64).sqrt();
        let coordinates: Vec<f64> = axes.iter().map(|axis| axis.scale(value(axis.feature)) / root).collect();
        Self { squared_length: dot(&coordinates, &coordinates), coordinates }
    }

    fn covariance(&self, other: &Self, reach: f64) -> f64 {
        let along = dot(&self.coordinates, &other.coordinates);
        along + BUMPS * ((2.0 * along - self.squared_length - other.squared_length) / (2.0 * reach)).exp()
    }
}

/// Solves (`covariance` + `noise`) weights = `targets` by Cholesky's method, from the lower triangle. Also gives the
/// targets' log-likelihood at the best overall scale, up to a constant.
fn solve(covariance: &[Vec<f64>], noise: f64, targets: &[f64]) -> (Vec<f64>, f64) {
    let mut factor = Cholesky::default();
    for (i, row) in covariance.iter().enumerate() {
        factor.push(row[..i].iter().copied(), row[i] + noise);
    }
    let whitened = factor.whiten(targets.iter().copied().map(Some));
    let half_log_determinant: f64 = factor.rows().iter().enumerate().map(|(i, row)| row[i].ln()).sum();
    let likelihood =
        -half_log_determinant - targets.len() as f64 / 2.0 * (dot(&whitened, &whitened) + 1e-12).ln();
    (factor.back_substitute(whitened), likelihood)
}

impl Process {
    /// `columns` holds one feature each, with a value for each target.
    pub fn fit(columns: &[Vec<f64>], targets: &[f64]) -> Self {
        let (mut axes, mut kept): (Vec<Axis>, Vec<Vec<f64>>) = (Vec::new(), Vec::new());
        for axis in columns.iter().enumerate().filter_map(|(feature, column)| Axis::of(feature, column)) {
            let scaled: Vec<f64> = columns[axis.feature].iter().map(|value| axis.scale(*value)).collect();
            if kept.iter().all(|earlier| dot(earlier, &scaled).abs() < REDUNDANT * targets.len() as f64) {
                kept.push(scaled);
                axes.push(axis);
            }
        }
        let samples: Vec<Point> =
            (0..targets.len()).map(|i| Point::at(&axes, |feature| columns[feature][i])).collect();
        let mean = mean(targets.iter().copied());
        let centred: Vec<f64> = targets.iter().map(|target| target - mean).collect();
        let fits = REACHES.into_iter().flat_map(|reach| {
            let row = |(i, sample): (usize, &Point)| {
                samples[..=i].iter().map(|other| sample.covariance(other, reach)).collect()
            };
            let covariance: Vec<Vec<f64>> = samples.iter().enumerate().map(row).collect();
            NOISES.map(|noise| (reach, solve(&covariance, noise, &centred)))
        });
        let (reach, (weights, _)) = fits.max_by(|a, b| a.1.1.total_cmp(&b.1.1)).unwrap_or_default();
        Self { axes, mean, reach, samples, weights }
    }

    /// `value` gives each feature that it asks for, by its place among the columns.
    pub fn predict(&self, value: impl Fn(usize) -> f64) -> f64 {
        let point = Point::at(&self.axes, value);
        let pulls = self.samples.iter().zip(&self.weights);
        self.mean + pulls.map(|(sample, weight)| weight * sample.covariance(&point, self.reach)).sum::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curve_is_followed_between_its_samples_and_held_beyond_them() {
        let column: Vec<f64> = (0..=20).map(|i| f64::from(i) / 5.0).collect();
        let targets: Vec<f64> = column.iter().map(|x| x.sin()).collect();
        let process = Process::fit(&[column], &targets);
        assert!((process.predict(|_| 1.5) - 1.5f64.sin()).abs() < 0.03);
        assert_eq!(process.predict(|_| 1e9), process.predict(|_| 4.0));
    }

    #[test]
    fn the_weights_solve_the_system() {
        let (weights, _) = solve(&[vec![3.0], vec![2.0, 2.0]], 1.0, &[8.0, 8.0]);
        assert!((weights[0] - 1.0).abs() < 1e-12 && (weights[1] - 2.0).abs() < 1e-12);
    }

    #[test]
    fn no_sample_changes_nothing_and_one_gives_an_offset() {
        assert_eq!(Process::fit(&[], &[]).predict(|_| 1.0), 0.0);
        assert_eq!(Process::fit(&[vec![4.0]], &[0.5]).predict(|_| 9.0), 0.5);
    }
}
