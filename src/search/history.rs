//! The trials of a guided search, and the scores that its surrogate learns from.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::features::Site;
use crate::space::Point;

/// A score is part speed and part rank. Speed tells a leap from a nudge; rank keeps the fastest few apart
/// where they differ little, and makes every space look alike.
const RANK_SHARE: f64 = 0.4;
/// A failure scores as the trial at this share of the way from fastest to slowest. Scored as zero it would
/// also scare the search from the edge of what fits, where winners live.
const FAILURE_QUANTILE: f64 = 0.9;
/// The slope of score on modelled speed as first believed, and how firmly, as a sum of squares.
const DEFAULT_TRUST: f64 = 0.7;
const TRUST_FIRMNESS: f64 = 0.5;
/// A smaller gain is within the noise of a trial, and no sign that more is to be had.
const MIN_GAIN: f64 = 0.01;

#[derive(Clone, Copy)]
enum Outcome {
    Pending,
    Failed,
    Timed(f64),
}

pub struct Trial {
    pub site: Site,
    /// The modelled speed, as a share of the model's best.
    pub promise: f64,
    outcome: Outcome,
}

impl Trial {
    fn time(&self) -> Option<f64> {
        if let Outcome::Timed(time) = self.outcome { Some(time) } else { None }
    }
}

#[derive(Default)]
pub struct History {
    pub trials: IndexMap<Point, Trial, FxBuildHasher>,
    /// How many have their result.
    pub told: usize,
    /// The time of the last real gain, and how many had their result by then.
    last_gain: Option<(f64, usize)>,
}

impl History {
    pub fn open(&mut self, point: Point, site: Site, promise: f64) {
        self.trials.insert(point, Trial { site, promise, outcome: Outcome::Pending });
    }

    pub fn close(&mut self, point: &Point, time: Option<f64>) {
        let Some(trial) = self.trials.get_mut(point) else { return };
        self.told += usize::from(matches!(trial.outcome, Outcome::Pending));
        trial.outcome = time.map_or(Outcome::Failed, Outcome::Timed);
        if let Some(time) = time
            && self.last_gain.is_none_or(|(best, _)| time < best * (1.0 - MIN_GAIN))
        {
            self.last_gain = Some((time, self.told));
        }
    }

    /// Trials up to the last real gain, and since, those still to come included. None while every one has failed.
    pub fn around_last_gain(&self) -> Option<(usize, usize)> {
        self.last_gain.map(|(_, told)| (told, self.trials.len() - told))
    }

    /// The timed trials' places and times, fastest first.
    pub fn ranking(&self) -> Vec<(usize, f64)> {
        let timed =
            self.trials.values().enumerate().filter_map(|(place, trial)| Some((place, trial.time()?)));
        let mut ranking: Vec<(usize, f64)> = timed.collect();
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranking
    }

    /// Each trial's score, from 1 for the fastest down towards 0; None for one still to come.
    pub fn scores(&self, ranking: &[(usize, f64)]) -> Vec<Option<f64>> {
        let score = |time: f64| {
            let faster = ranking.partition_point(|(_, other)| *other < time) as f64 / ranking.len() as f64;
            (1.0 - RANK_SHARE) * ranking[0].1 / time + RANK_SHARE * (1.0 - faster).powi(2)
        };
        // Among a few trials even the slowest may be good, and a failure must still be worse than the best.
        let slow = ranking.get((ranking.len() as f64 * FAILURE_QUANTILE) as usize);
        let failed = slow.map_or(0.0, |(_, time)| score(*time).min(1.0 - RANK_SHARE));
        let of_trial = |trial: &Trial| match trial.outcome {
            Outcome::Pending => None,
            Outcome::Failed => Some(failed),
            Outcome::Timed(time) => Some(score(time)),
        };
        self.trials.values().map(of_trial).collect()
    }

    /// How far the score has followed the modelled speed: a ridge regression's slope, zero for a useless model.
    pub fn trust(&self, scores: &[Option<f64>]) -> f64 {
        let pairs =
            || self.trials.values().zip(scores).filter_map(|(trial, score)| Some((trial.promise, (*score)?)));
        let usual = pairs().map(|(promise, _)| promise).sum::<f64>() / self.told.max(1) as f64;
        let together: f64 = pairs().map(|(promise, score)| (promise - usual) * score).sum();
        let spread: f64 = pairs().map(|(promise, _)| (promise - usual).powi(2)).sum();
        ((together + TRUST_FIRMNESS * DEFAULT_TRUST) / (spread + TRUST_FIRMNESS)).max(0.0)
    }
}
