//! The cheapest points under a cheap model.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::moves;
use super::walk::Walk;
use crate::space::{Point, Space};

/// Calls of the model after which a large space is left. A space with fewer points is ranked exactly.
const MAX_COSTED: usize = 16_000;
/// Points drawn at random, and how many of the cheapest are walked downhill, so that no one valley gets it all.
const SAMPLED: usize = 2_000;
const DESCENTS: usize = 12;
/// Points tested against the constraint while drawing them.
const MAX_LOOKS: u64 = 100_000;
/// Costs that agree but for this many last bits differ by rounding alone.
const ROUNDING_BITS: u32 = 20;

/// The `count` cheapest allowed points, best first. Of points that cost the same, only the one nearest the
/// defaults is kept. A point without a cost is left out.
pub fn shortlist(
    space: &Space,
    cost: &dyn Fn(&[u32]) -> Option<f64>,
    count: usize,
    seed: u64,
) -> Vec<(Point, f64)> {
    let mut ranking = Ranking { space, cost, seen: FxHashSet::default(), costed: 0, levels: BTreeMap::new() };
    ranking.sample(seed);
    if !ranking.has_seen_all() {
        let cheapest: Vec<Point> = ranking.levels.values().take(DESCENTS).map(|l| l.point.clone()).collect();
        cheapest.into_iter().for_each(|start| ranking.descend(start));
        ranking.expand_cheapest(count);
    }
    ranking.best(count)
}

/// The point that stands for all of one cost.
struct Level {
    point: Point,
    cost: f64,
    from_defaults: f64,
    expanded: bool,
}

struct Ranking<'a> {
    space: &'a Space,
    cost: &'a dyn Fn(&[u32]) -> Option<f64>,
    seen: FxHashSet<Point>,
    costed: usize,
    levels: BTreeMap<u64, Level>,
}

impl Ranking<'_> {
    fn has_seen_all(&self) -> bool {
        self.space.places() <= MAX_COSTED as u128
    }

    fn sample(&mut self, seed: u64) {
        let wanted = if self.has_seen_all() { usize::MAX } else { SAMPLED };
        let (mut walk, mut looks) = (Walk::shuffled(self.space, seed), MAX_LOOKS);
        while self.levels.len() < wanted
            && (self.has_seen_all() || self.costed < 2 * SAMPLED)
            && let Some(point) = walk.next_within(&mut looks)
        {
            self.consider(point);
        }
        if let Some(point) = moves::repair(self.space, &self.space.default_point()) {
            self.consider(point);
        }
        // So sparse a space is worth a longer look than an empty answer.
        while self.levels.is_empty()
            && self.costed < MAX_COSTED
            && let Some(point) = walk.next()
        {
            self.consider(point);
        }
    }

    /// Costs an allowed point that is new, and gives its level.
    fn consider(&mut self, point: Point) -> Option<u64> {
        if !self.seen.insert(point.clone()) || !self.space.allows(&point) {
            return None;
        }
        self.costed += 1;
        let cost = (self.cost)(&point).filter(|cost| cost.is_finite())?;
        let key = (cost.max(0.0).to_bits() + (1 << (ROUNDING_BITS - 1))) >> ROUNDING_BITS;
        let from_defaults = moves::distance(self.space, &point, &self.space.default_point());
        let is_plainer = |held: &Level| (from_defaults, &point) < (held.from_defaults, &held.point);
        if self.levels.get(&key).is_none_or(is_plainer) {
            self.levels.insert(key, Level { point, cost, from_defaults, expanded: false });
        }
        Some(key)
    }

    fn descend(&mut self, mut point: Point) {
        let mut level = u64::MAX;
        while self.costed < MAX_COSTED / 2 {
            let reached = moves::singles(self.space, &point).filter_map(|near| self.consider(near)).min();
            let Some(lower) = reached.filter(|reached| *reached < level) else { return };
            (level, point) = (lower, self.levels[&lower].point.clone());
        }
    }

    /// Looks around the cheapest points until nothing near the first `count` is unknown.
    fn expand_cheapest(&mut self, count: usize) {
        while self.costed < MAX_COSTED
            && let Some(level) =
                self.levels.values_mut().take(count.max(DESCENTS)).find(|level| !level.expanded)
        {
            level.expanded = true;
            let point = level.point.clone();
            let plain = self.plainest(point.clone());
            if plain != point {
                continue;
            }
            for near in moves::singles(self.space, &point).chain(moves::pairs(self.space, &point)) {
                self.consider(near);
            }
        }
    }

    /// Puts back to its default each parameter that makes no difference to the cost.
    fn plainest(&mut self, mut point: Point) -> Point {
        let cost = (self.cost)(&point);
        for (axis, param) in self.space.params().iter().enumerate() {
            let held = std::mem::replace(&mut point[axis], param.default);
            if held != param.default && !(self.space.allows(&point) && (self.cost)(&point) == cost) {
                point[axis] = held;
            }
        }
        self.consider(point.clone());
        point
    }

    fn best(mut self, count: usize) -> Vec<(Point, f64)> {
        let rough: Vec<Point> = self.levels.values().take(count).map(|level| level.point.clone()).collect();
        for point in rough {
            self.plainest(point);
        }
        self.levels.into_values().take(count).map(|level| (level.point, level.cost)).collect()
    }
}
