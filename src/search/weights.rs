//! Learning which parameters matter: each coordinate's weight, and the noise, by the trials' likelihood.

use std::ops::Range;

use super::features::{gap, likeness, likeness_slope};
use crate::linalg::{Cholesky, add_scaled, dot, symmetric_product};

/// The share of the scores' variance that no parameter explains: as first guessed, and at the least.
const DEFAULT_NOISE: f64 = 0.01;
const MIN_NOISE: f64 = 1e-4;
/// The prior's standard deviations for a weight's logarithm: its own, which a few dozen trials can move but
/// little, and that which a parameter's coordinates share, since a parameter may not matter at all.
const OWN_SPREAD: f64 = 0.7;
const SHARED_SPREAD: f64 = 0.9;
/// Each fit goes on from the last, so a few steps of resilient descent are enough.
const STEPS: usize = 6;
const FIRST_STEP: f64 = 0.25;
const MIN_TRIALS: usize = 4;

pub struct Weights {
    /// Logarithms: of each coordinate's weight, then of the noise.
    logs: Vec<f64>,
    usual: Vec<f64>,
    /// The places of each parameter's coordinates, and last that of the noise.
    groups: Vec<Range<usize>>,
}

impl Weights {
    /// `by_param` has the usual weights of each parameter's coordinates.
    pub fn new(by_param: &[Vec<f64>]) -> Self {
        let (mut usual, mut groups) = (Vec::new(), Vec::new());
        for weights in by_param.iter().chain([&vec![DEFAULT_NOISE]]) {
            groups.push(usual.len()..usual.len() + weights.len());
            usual.extend(weights.iter().map(|weight| weight.ln()));
        }
        Self { logs: usual.clone(), usual, groups }
    }

    pub fn of_coordinates(&self) -> Vec<f32> {
        self.logs[..self.logs.len() - 1].iter().map(|log| log.exp() as f32).collect()
    }

    pub fn noise(&self) -> f64 {
        self.logs[self.logs.len() - 1].exp() + MIN_NOISE
    }

    pub fn fit(&mut self, sites: &[&[f32]], scores: &[f64]) {
        if sites.len() < MIN_TRIALS {
            return;
        }
        let gaps = pairwise_gaps(sites);
        let mut steps = vec![FIRST_STEP; self.logs.len()];
        let mut last_slopes = vec![0.0; self.logs.len()];
        for _ in 0..STEPS {
            let slopes = self.likelihood_slopes(&gaps, scores).into_iter().zip(self.prior_slopes());
            for (i, slope) in slopes.map(|(likelihood, prior)| likelihood + prior).enumerate() {
                if !slope.is_finite() {
                    return;
                }
                if last_slopes[i] != 0.0 {
                    steps[i] *= if slope * last_slopes[i] < 0.0 { 0.5 } else { 1.2 };
                }
                self.logs[i] += steps[i] * slope.signum();
                last_slopes[i] = slope;
            }
        }
    }

    fn prior_slopes(&self) -> Vec<f64> {
        let (own, shared) = (OWN_SPREAD.powi(2), SHARED_SPREAD.powi(2));
        let moved = |i: usize| self.logs[i] - self.usual[i];
        let of_group = |group: &Range<usize>| {
            let common = group.clone().map(moved).sum::<f64>() * shared / (own + group.len() as f64 * shared);
            group.clone().map(move |i| (common - moved(i)) / own)
        };
        self.groups.iter().flat_map(of_group).collect()
    }

    /// The log likelihood's derivative by each logarithm, with the scores' mean and variance at their best.
    fn likelihood_slopes(&self, gaps: &[Vec<f32>], scores: &[f64]) -> Vec<f64> {
        let (count, weights) = (scores.len(), self.of_coordinates());
        let mut distances = vec![0.0f32; count * (count - 1) / 2];
        for (gaps, &weight) in gaps.iter().zip(&weights) {
            add_scaled(&mut distances, weight, gaps);
        }
        let (mut factor, mut likenesses) =
            (Cholesky::default(), distances.iter().map(|d| f64::from(likeness(*d))));
        for row in 0..count {
            factor.push(likenesses.by_ref().take(row), 1.0 + self.noise());
        }
        let inverse = factor.inverse();
        let shares = symmetric_product(&inverse, &vec![1.0; count]);
        let mean = dot(&shares, scores) / shares.iter().sum::<f64>();
        let centred: Vec<f64> = scores.iter().map(|score| score - mean).collect();
        let solved = symmetric_product(&inverse, &centred);
        let variance = (dot(&solved, &centred) / count as f64).max(f64::EPSILON);

        let by_covariance = |i: usize, j: usize| solved[i] * solved[j] / variance - inverse[i][j];
        let mut by_distance = Vec::with_capacity(distances.len());
        for i in 0..count {
            by_distance.extend((0..i).map(|j| by_covariance(i, j) as f32));
        }
        by_distance
            .iter_mut()
            .zip(&distances)
            .for_each(|(slope, distance)| *slope *= likeness_slope(*distance));
        let by_noise = 0.5 * self.noise() * (0..count).map(|i| by_covariance(i, i)).sum::<f64>();
        let by_weight =
            gaps.iter().zip(&weights).map(|(gaps, weight)| f64::from(weight * dot(gaps, &by_distance)));
        by_weight.chain([by_noise]).collect()
    }
}

/// For each coordinate, the gap of every pair of sites, as a lower triangle row by row.
fn pairwise_gaps(sites: &[&[f32]]) -> Vec<Vec<f32>> {
    let of_coordinate = |coordinate: usize| {
        let column: Vec<f32> = sites.iter().map(|site| site[coordinate]).collect();
        let mut gaps = Vec::with_capacity(column.len() * column.len() / 2);
        for (row, &own) in column.iter().enumerate() {
            gaps.extend(column[..row].iter().map(|&other| gap(own, other)));
        }
        gaps
    };
    (0..sites[0].len()).map(of_coordinate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coordinate_that_moves_nothing_loses_its_weight() {
        let sites: Vec<[f32; 2]> = (0..40).map(|i| [(i % 8) as f32 / 7.0, (i / 8) as f32 / 4.0]).collect();
        let scores: Vec<f64> = sites.iter().map(|site| f64::from(site[0] * 9.0).sin()).collect();
        let mut weights = Weights::new(&[vec![0.1], vec![0.1]]);
        weights.fit(&sites.iter().map(|site| &site[..]).collect::<Vec<_>>(), &scores);
        let fitted = weights.of_coordinates();
        assert!(fitted[0] > 0.1 && fitted[1] < 0.05, "{fitted:?}");
    }
}
