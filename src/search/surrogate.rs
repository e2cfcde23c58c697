//! A Gaussian process over a pool of candidates. A new trial costs one pass over the pool, not a new solve.

use super::features::{Site, gap, likeness};
use super::weights::Weights;
use crate::linalg::{Cholesky, add_scaled, dot};

/// Candidates are stored by column in blocks of this many, for vector instructions and the cache.
const LANES: usize = 64;
/// An untried point is expected to score this many deviations under the mean. Without it the search is
/// drawn to the corners of the space, which are far from every trial and seldom any good.
const PESSIMISM: f64 = 0.6;
/// The scores' variance before there are any to go by.
const FIRST_VARIANCE: f64 = 0.01;

type Lanes = [f32; LANES];

struct Block {
    count: usize,
    coordinates: Vec<Lanes>,
    /// The covariance with each trial so far, through the inverse of the Cholesky factor.
    whitened: Vec<Lanes>,
    variance: Lanes,
}

pub struct Prediction {
    pub mean: f32,
    pub deviation: f32,
}

pub struct Surrogate {
    weights: Vec<f32>,
    noise: f64,
    trials: Vec<Site>,
    factor: Cholesky,
    blocks: Vec<Block>,
}

impl Surrogate {
    pub fn new(weights: &Weights) -> Self {
        let (weights, noise) = (weights.of_coordinates(), weights.noise());
        Self { weights, noise, trials: Vec::new(), factor: Cholesky::default(), blocks: Vec::new() }
    }

    /// Where a trial lies. Its score comes with each prediction, since scores change as ranks do.
    pub fn add_trial(&mut self, site: &[f32]) {
        let covariance = |other: &Site| {
            let gaps = other.iter().zip(site).zip(&self.weights).map(|((a, b), weight)| weight * gap(*a, *b));
            f64::from(likeness(gaps.sum()))
        };
        self.factor.push(self.trials.iter().map(covariance), 1.0 + self.noise);
        self.trials.push(site.to_vec());
    }

    pub fn add_candidate(&mut self, site: &[f32]) {
        let open = self.blocks.pop_if(|block| block.count < LANES);
        let (count, mut coordinates) = open
            .map_or_else(|| (0, vec![[0.0; LANES]; site.len()]), |block| (block.count, block.coordinates));
        coordinates.iter_mut().zip(site).for_each(|(column, value)| column[count] = *value);
        self.blocks.push(Block {
            count: count + 1,
            coordinates,
            whitened: Vec::new(),
            variance: [1.0; LANES],
        });
    }

    /// Each candidate's score, given each trial's. One still to come (None) moves no mean, but lowers the
    /// deviation around it: so a batch spreads out.
    pub fn predict(&mut self, scores: &[Option<f64>]) -> Vec<Prediction> {
        let ones = self.factor.whiten(scores.iter().map(|score| score.map(|_| 1.0)));
        let mut residuals = self.factor.whiten(scores.iter().copied());
        let mean = dot(&ones, &residuals) / dot(&ones, &ones).max(f64::EPSILON);
        add_scaled(&mut residuals, -mean, &ones);
        let known = scores.iter().flatten().count().max(1) as f64;
        let scale = ((dot(&residuals, &residuals) + FIRST_VARIANCE) / known).sqrt();
        add_scaled(&mut residuals, PESSIMISM * scale, &ones);

        let mut predictions = Vec::with_capacity(self.blocks.len() * LANES);
        for block in &mut self.blocks {
            for (site, row) in self.trials.iter().zip(self.factor.rows()).skip(block.whitened.len()) {
                block.condition_on(site, row, &self.weights);
            }
            let mut means = [(mean - PESSIMISM * scale) as f32; LANES];
            for (whitened, residual) in block.whitened.iter().zip(&residuals) {
                add_scaled(&mut means, *residual as f32, whitened);
            }
            predictions.extend(means.iter().zip(&block.variance).take(block.count).map(
                |(&mean, variance)| Prediction {
                    mean,
                    deviation: variance.max(f32::EPSILON).sqrt() * scale as f32,
                },
            ));
        }
        predictions
    }
}

impl Block {
    fn condition_on(&mut self, site: &[f32], factor_row: &[f64], weights: &[f32]) {
        let mut next = [0.0; LANES];
        for ((column, &own), weight) in self.coordinates.iter().zip(site).zip(weights) {
            next.iter_mut().zip(column).for_each(|(distance, &other)| *distance += weight * gap(own, other));
        }
        next = next.map(likeness);
        for (earlier, factor) in self.whitened.iter().zip(factor_row) {
            add_scaled(&mut next, -*factor as f32, earlier);
        }
        let pivot = factor_row[self.whitened.len()] as f32;
        for (whitened, variance) in next.iter_mut().zip(&mut self.variance) {
            *whitened /= pivot;
            *variance -= *whitened * *whitened;
        }
        self.whitened.push(next);
    }
}

/// The expected amount by which a normal variable exceeds zero. The tail is a rational fit: ranking
/// thousands of candidates needs its shape, not the error function's digits.
pub fn expected_excess(mean: f32, deviation: f32) -> f32 {
    let z = (mean / deviation).abs();
    let density = (-0.5 * z * z).exp() / std::f32::consts::TAU.sqrt();
    mean.max(0.0) + deviation * density / (1.0 + z * (1.25 + z * (0.6 + z * 0.1)))
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Continuous, ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn expected_excess_follows_the_normal_distribution() {
        for z in (-12..=12).map(|quarter| f64::from(quarter) / 4.0) {
            let exact = 2.0 * (Normal::standard().pdf(z) + z * Normal::standard().cdf(z));
            let ratio = f64::from(expected_excess(2.0 * z as f32, 2.0)) / exact;
            assert!((0.85..1.05).contains(&ratio), "{z}: {ratio}");
        }
    }

    #[test]
    fn a_result_still_to_come_narrows_a_prediction_without_moving_it() {
        let mut surrogate = Surrogate::new(&Weights::new(&[vec![1.0]]));
        surrogate.add_candidate(&[0.5]);
        surrogate.add_trial(&[0.0]);
        surrogate.add_trial(&[1.0]);
        let before = surrogate.predict(&[Some(0.2), Some(0.9)]).remove(0);
        surrogate.add_trial(&[0.5]);
        let after = surrogate.predict(&[Some(0.2), Some(0.9), None]).remove(0);
        assert!((0.2..0.9).contains(&before.mean) && (after.mean - before.mean).abs() < 1e-6);
        assert!(after.deviation < before.deviation / 2.0);
    }
}
