//! From a point that the compiler refuses to a near one that it takes, with no model of why.

use rustc_hash::FxHashSet;

use super::moves;
use crate::space::{Point, Space};

/// Each number halved, and each other parameter at each of its other values.
fn smaller(space: &Space, point: &[u32]) -> Vec<Point> {
    let moved = |axis: usize, index: usize| {
        let mut moved = point.to_vec();
        moved[axis] = index as u32;
        moves::repair(space, &moved)
    };
    let along = |(axis, param): (usize, &crate::space::Param)| -> Vec<Point> {
        let at = point[axis] as usize;
        let Some(number) = param.values[at].as_f64().filter(|_| param.is_ordered()) else {
            let others = (0..param.values.len()).filter(|index| *index != at);
            return others.filter_map(|index| moved(axis, index)).collect();
        };
        let half = param.values[..at].iter().rposition(|value| value.as_f64() <= Some(number / 2.0));
        let is_switch = param.values.len() == 2;
        Vec::from_iter(moved(axis, if is_switch { 1 - at } else { half.unwrap_or(0) }))
    };
    space.params().iter().enumerate().flat_map(along).collect()
}

/// Walks from `start`, always from the point that misses by least, until one fits or `max_trials` are spent.
///
/// `excess` gives each point's need as a multiple of the room: at most 1 where it fits, and infinite where the
/// compiler failed for another cause. The result is every point of the first round that has one that fits.
pub fn shrink<E>(
    space: &Space,
    start: Point,
    max_trials: usize,
    mut excess: impl FnMut(&[Point]) -> Result<Vec<f64>, E>,
) -> Result<Vec<Point>, E> {
    let mut seen = FxHashSet::from_iter([start.clone()]);
    let mut frontier = vec![(0.0, start)];
    // Of points that miss alike the latest is taken, since it has shrunk most.
    let least = |frontier: &[(f64, Point)]| {
        (0..frontier.len()).rev().min_by(|a, b| frontier[*a].0.total_cmp(&frontier[*b].0))
    };
    while let Some(next) = least(&frontier).filter(|_| seen.len() <= max_trials) {
        let mut points = smaller(space, &frontier.remove(next).1);
        points.retain(|point| seen.insert(point.clone()));
        let judged: Vec<(f64, Point)> = excess(&points)?.into_iter().zip(points).collect();
        if judged.iter().any(|(excess, _)| *excess <= 1.0) {
            return Ok(judged.into_iter().filter(|(excess, _)| *excess <= 1.0).map(|(_, p)| p).collect());
        }
        frontier.extend(judged);
    }
    Ok(Vec::new())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::space::Param;

    fn tiles() -> Space {
        let sides = |name| Param::new(name, (1..=32).map(|n| (16 * n).into()).collect(), &128.into());
        Space::new(vec![sides("M"), sides("N"), sides("GROUP")])
    }

    fn area(point: &[u32]) -> f64 {
        f64::from(256 * (point[0] + 1) * (point[1] + 1))
    }

    #[test]
    fn only_what_eases_the_overflow_is_halved() {
        let excess = |points: &[Point]| Ok::<_, ()>(points.iter().map(|p| area(p) / 4096.0).collect());
        let found = shrink(&tiles(), vec![15, 15, 15], 24, excess).unwrap();
        assert!(!found.is_empty() && found.iter().all(|point| area(point) == 4096.0 && point[2] == 15));
    }

    #[test]
    fn a_space_in_which_nothing_fits_costs_a_bounded_number_of_trials() {
        let mut trials = 0;
        let excess = |points: &[Point]| {
            trials += points.len();
            Ok::<_, ()>(vec![f64::INFINITY; points.len()])
        };
        assert!(shrink(&tiles(), vec![31, 31, 31], 24, excess).unwrap().is_empty());
        assert!((24..28).contains(&trials), "{trials}");
    }
}
