//! The guided strategy: try next the point that the surrogate expects to gain most.
//!
//! The surrogate predicts what the cost model gets wrong, for a pool of candidates that is drawn anew every
//! few trials: the model's shortlist, the neighbours of the fastest trials, and a sample of the rest.

use indexmap::IndexMap;
use rand::seq::{IteratorRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::features::{Features, unevenness};
use super::history::History;
use super::surrogate::{Surrogate, expected_excess};
use super::walk::Walk;
use super::weights::Weights;
use super::{Prior, moves, shortlist};
use crate::space::{Point, Space};

/// Trials before the surrogate takes over, when there is no model; each is the pick of so many draws.
const OPENING: usize = 6;
const OPENING_DRAWS: usize = 16;
/// The pool: the model's best, random draws (found within so many looks), the last pool's best, the
/// single moves from the fastest few trials, and the double moves from the very fastest.
const SHORTLISTED: usize = 64;
const DRAWN: usize = 400;
const MAX_LOOKS: u64 = 2_000;
const CARRIED_OVER: usize = 100;
const LEADERS: usize = 8;
const MAX_PAIRS: usize = 300;
/// The surrogate's uncertainty is widened by this factor: kernels have cliffs and spikes that it does not expect.
const BOLDNESS: f32 = 2.5;
/// Only a gain in score beyond this counts, or the search would roam a plateau for gains of nothing.
const WORTHWHILE: f64 = 0.015;
/// The surrogate learns from at most this many trials, half the fastest and half the latest, so that an ask
/// stays quick however long the search.
const MAX_MODELLED: usize = 192;
const MAX_TRIALS_PER_POOL: usize = 18;
const MAX_REMEMBERED: usize = 100_000;
/// The promise of a point on which the model has no opinion.
const UNKNOWN_PROMISE: f64 = 0.3;
/// Trials without a gain that end a search, for each doubling of the space.
const PATIENCE_PER_BIT: f64 = 2.5;
/// Points asked ahead grow as this power of the space: 8 of 200, 20 of 2,000.
const AHEAD_EXPONENT: f64 = 0.4;

struct Candidate {
    promise: f64,
    /// The expected gain at the last ask. None once it is tried.
    gain: Option<f32>,
}

pub struct Guide {
    space: Space,
    prior: Option<Prior>,
    shortlist: Vec<(Point, f64)>,
    random: ChaCha8Rng,
    /// For the opening and the pools; it starts again at its end.
    draws: Walk,
    /// For when a pool runs dry; its end is the end of the space.
    remainder: Walk,
    history: History,
    features: Features,
    weights: Weights,
    surrogate: Surrogate,
    /// The places in the history of the surrogate's trials, and the first place that it has not considered.
    modelled: Vec<usize>,
    considered: usize,
    pool: IndexMap<Point, Candidate, FxBuildHasher>,
    /// The promise of each point that was ever offered, or None if it is forbidden. Pools overlap, and a
    /// kernel's rules and model cost more than the surrogate does.
    offered: IndexMap<Point, Option<f64>, FxBuildHasher>,
    /// Points whose neighbours are in the pool.
    expanded: FxHashSet<Point>,
    next_pool_at: usize,
}

impl Guide {
    pub fn new(space: &Space, seed: u64, prior: Option<Prior>) -> Self {
        let ranked =
            |prior: &Prior| shortlist(space, &|p| prior(p).filter(|time| *time > 0.0), SHORTLISTED, seed);
        let shortlist = prior.as_ref().map_or(Vec::new(), ranked);
        let prior = prior.filter(|_| !shortlist.is_empty());
        let features = Features::new(space, prior.is_some());
        let weights = Weights::new(&features.usual_weights());
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        Self {
            space: space.clone(),
            prior,
            shortlist,
            draws: Walk::shuffled(space, random.random()),
            remainder: Walk::shuffled(space, random.random()),
            random,
            history: History::default(),
            features,
            surrogate: Surrogate::new(&weights),
            weights,
            modelled: Vec::new(),
            considered: 0,
            pool: IndexMap::default(),
            offered: IndexMap::default(),
            expanded: FxHashSet::default(),
            next_pool_at: 0,
        }
    }

    pub fn propose(&mut self) -> Option<Point> {
        let is_new = |point: &&Point| !self.history.trials.contains_key(*point);
        let chosen = match self.shortlist.first() {
            None if self.history.trials.len() < OPENING || self.history.told < 2 => self.opening(),
            None => self.most_promising(),
            Some((favourite, _)) => Some(favourite).filter(is_new).cloned().or_else(|| self.most_promising()),
        };
        chosen.or_else(|| self.remainder.find(|point| !self.history.trials.contains_key(point)))
    }

    /// Notes that a point is being tried.
    pub fn expect(&mut self, point: &Point) {
        if let Some(candidate) = self.pool.get_mut(point) {
            candidate.gain = None;
        }
        if !self.history.trials.contains_key(point) {
            let promise = self.promise(point);
            self.history.open(point.clone(), self.features.site(point, promise), promise);
        }
    }

    pub fn learn(&mut self, point: &Point, time: Option<f64>) {
        self.expect(point);
        self.history.close(point, time);
    }

    /// Each trial is the surrogate's best bet, so a long run of lost bets says that it has no good one left.
    /// The run must be longer in a larger space, and half as long as the search that led to the leader.
    /// Bets still open count, so that no more are placed; if one of them wins, the search goes on.
    pub fn has_converged(&self) -> bool {
        let patience = PATIENCE_PER_BIT * self.bits();
        self.history
            .around_last_gain()
            .is_some_and(|(before, since)| since as f64 >= patience && since >= before / 2)
    }

    /// The logarithm of the number of allowed points, as far as the draws have shown it.
    fn bits(&self) -> f64 {
        (self.space.places() as f64 * self.draws.allowed_share()).log2()
    }

    /// Each point asked ahead is chosen blind to the others' results, and a small space has few to spare.
    pub fn max_ahead(&self) -> usize {
        ((AHEAD_EXPONENT * self.bits()).exp2() as usize).max(OPENING)
    }

    fn promise(&self, point: &[u32]) -> f64 {
        let (Some(prior), Some((_, cheapest))) = (&self.prior, self.shortlist.first()) else { return 0.0 };
        prior(point).filter(|time| *time > 0.0).map_or(UNKNOWN_PROMISE, |time| (cheapest / time).min(1.0))
    }

    /// Up to `count` allowed points at random.
    fn draw(&mut self, count: usize) -> Vec<Point> {
        if self.draws.is_over() {
            self.draws = Walk::shuffled(&self.space, self.random.random());
        }
        let mut looks = MAX_LOOKS;
        std::iter::from_fn(|| self.draws.next_within(&mut looks)).take(count).collect()
    }

    /// A random point that is unlike the trials so far, with powers of two for its sizes if it can be.
    fn opening(&mut self) -> Option<Point> {
        let drawn =
            self.draw(OPENING_DRAWS).into_iter().filter(|point| !self.history.trials.contains_key(point));
        drawn.min_by_key(|point| {
            let shared = |other: &Point| point.iter().zip(other).filter(|(a, b)| a == b).count().pow(2);
            (unevenness(&self.space, point), self.history.trials.keys().map(shared).sum::<usize>())
        })
    }

    fn most_promising(&mut self) -> Option<Point> {
        let ranking = self.history.ranking();
        let scores = self.history.scores(&ranking);
        let trust = self.history.trust(&scores);
        let unexplained = self.history.trials.values().zip(scores);
        let residuals: Vec<Option<f64>> =
            unexplained.map(|(trial, score)| Some(score? - trust * trial.promise)).collect();
        if self.history.told >= self.next_pool_at
            || self.pool.values().all(|candidate| candidate.gain.is_none())
        {
            self.refit(&ranking, &residuals);
            self.draw_pool();
        }
        for place in self.considered..residuals.len() {
            self.model(place);
        }
        self.considered = residuals.len();
        for (rank, (place, _)) in ranking.iter().take(LEADERS).enumerate() {
            let leader = self.history.trials.get_index(*place)?.0.clone();
            self.expand(&leader, rank == 0);
        }
        let residuals: Vec<Option<f64>> = self.modelled.iter().map(|place| residuals[*place]).collect();
        // Before any result, the score to beat is the one that the model gives its own favourite.
        let bar = if self.history.told == 0 { trust } else { 1.0 + WORTHWHILE };
        let first = self.best_candidate(&residuals, trust, bar)?;
        if self.expand(&first, false) { self.best_candidate(&residuals, trust, bar) } else { Some(first) }
    }

    fn best_candidate(&mut self, residuals: &[Option<f64>], trust: f64, bar: f64) -> Option<Point> {
        let mut best: Option<(f32, &Point)> = None;
        for ((point, candidate), predicted) in self.pool.iter_mut().zip(self.surrogate.predict(residuals)) {
            let Some(gain) = &mut candidate.gain else { continue };
            let lead = predicted.mean + (trust * candidate.promise - bar) as f32;
            *gain = expected_excess(lead, BOLDNESS * predicted.deviation);
            if best.is_none_or(|(most, _)| *gain > most) {
                best = Some((*gain, point));
            }
        }
        best.map(|(_, point)| point.clone())
    }

    /// Learns the weights anew, and starts a surrogate with them.
    fn refit(&mut self, ranking: &[(usize, f64)], residuals: &[Option<f64>]) {
        let fastest: FxHashSet<usize> =
            ranking.iter().take(MAX_MODELLED / 2).map(|(place, _)| *place).collect();
        let latest = (0..residuals.len()).rev().filter(|place| !fastest.contains(place));
        let mut places: Vec<usize> = fastest.iter().copied().chain(latest).take(MAX_MODELLED).collect();
        places.sort_by_key(|place| (residuals[*place].is_none(), *place));
        let told = |place: &usize| Some((&self.history.trials[*place].site[..], residuals[*place]?));
        let (sites, scores): (Vec<&[f32]>, Vec<f64>) = places.iter().filter_map(told).unzip();
        self.weights.fit(&sites, &scores);
        (self.surrogate, self.considered) = (Surrogate::new(&self.weights), residuals.len());
        self.modelled.clear();
        places.into_iter().for_each(|place| self.model(place));
    }

    fn model(&mut self, place: usize) {
        self.surrogate.add_trial(&self.history.trials[place].site);
        self.modelled.push(place);
    }

    fn draw_pool(&mut self) {
        let told = self.history.told;
        self.next_pool_at = told + (2 + told / 12).min(MAX_TRIALS_PER_POOL);
        self.expanded.clear();
        if self.offered.len() > MAX_REMEMBERED {
            self.offered.clear();
        }
        let untried = self.pool.drain(..).filter_map(|(point, candidate)| Some((candidate.gain?, point)));
        let mut last: Vec<(f32, Point)> = untried.collect();
        last.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut points: Vec<Point> = self.shortlist.iter().map(|(point, _)| point.clone()).collect();
        points.extend(last.into_iter().take(CARRIED_OVER).map(|(_, point)| point));
        let drawn = self.draw(DRAWN);
        // Where few points are allowed, draws are dear, and those of earlier pools make up the number.
        let earlier = self.offered.iter().filter(|(_, promise)| promise.is_some()).map(|(point, _)| point);
        if drawn.len() < DRAWN {
            points
                .extend(earlier.choose_multiple(&mut self.random, DRAWN - drawn.len()).into_iter().cloned());
        }
        points.extend(drawn);
        points.into_iter().for_each(|point| self.consider(point));
    }

    /// Adds a point's neighbours to the pool. False if they were there already.
    fn expand(&mut self, point: &Point, with_pairs: bool) -> bool {
        if !self.expanded.insert(point.clone()) {
            return false;
        }
        let mut near = if with_pairs { moves::pairs(&self.space, point) } else { Vec::new() };
        near.shuffle(&mut self.random);
        near.truncate(MAX_PAIRS);
        near.extend(moves::singles(&self.space, point));
        near.into_iter().for_each(|point| self.consider(point));
        true
    }

    fn consider(&mut self, point: Point) {
        if self.history.trials.contains_key(&point) || self.pool.contains_key(&point) {
            return;
        }
        let promise = self.offered.get(&point).copied().unwrap_or_else(|| {
            let promise = self.space.allows(&point).then(|| self.promise(&point));
            self.offered.insert(point.clone(), promise);
            promise
        });
        if let Some(promise) = promise {
            self.surrogate.add_candidate(&self.features.site(&point, promise));
            self.pool.insert(point, Candidate { promise, gain: Some(0.0) });
        }
    }
}
