//! Downhill from a good point under a cheap model, changing no more than pays.

use super::moves;
use crate::space::{Point, Space};

const MAX_STEPS: usize = 6;

/// From `start`, or the allowed point nearest it, takes the best step while that saves `least_gain` of the cost.
/// Parameters that the model cannot tell apart therefore stay as they were.
pub fn descend(
    space: &Space,
    start: &[u32],
    cost: &dyn Fn(&[u32]) -> Option<f64>,
    least_gain: f64,
) -> Option<(Point, f64)> {
    let mut here = moves::repair(space, start)?;
    let mut here_cost = cost(&here).unwrap_or(f64::INFINITY);
    for step in 0..MAX_STEPS {
        let best_of = |points: Vec<Point>| {
            let costed = points.into_iter().filter(|point| space.allows(point));
            let costed = costed.filter_map(|point| cost(&point).map(|cost| (point, cost)));
            costed
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .filter(|(_, cost)| *cost < here_cost * (1.0 - least_gain))
        };
        // Pairs are five times as many, and a start that no single move improves is seldom far off.
        let by_pairs = || (step > 0).then(|| best_of(moves::pairs(space, &here))).flatten();
        let Some(better) = best_of(moves::singles(space, &here).collect()).or_else(by_pairs) else { break };
        (here, here_cost) = better;
    }
    here_cost.is_finite().then_some((here, here_cost))
}
