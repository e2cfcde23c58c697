//! What to do after a look at a subspace's values: stop, iterate or widen. No device is known here.

use super::request::Request;
use super::{Keep, LrsvdError};

/// Before the first look at the values.
pub(super) const FIRST_ITERATIONS: usize = 2;
/// With more than this still to go, a subspace twice as wide is quicker.
const WIDENING_THRESHOLD: f64 = 12.0;
/// Slow convergence widens a subspace to at most this many times what its rank would usually have.
const MAX_WIDENING: usize = 8;
const MAX_ITERATIONS_UNCHECKED: f64 = 25.0;
const MAX_ITERATIONS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Next {
    Stop,
    /// Until this many iterations are done in all.
    Iterate(usize),
    Widen(usize),
}

pub(super) struct Control<'a> {
    pub request: &'a Request<'a>,
    /// The next subspace's width, if there can be one.
    pub wider: Option<usize>,
}

impl Control<'_> {
    /// How many of the subspace's values are asked for.
    pub fn rank(&self, values: &[f64]) -> Result<usize, LrsvdError> {
        let rank = match self.request.keep {
            Keep::Rank(rank) => return Ok(rank),
            Keep::Above(share) => values.iter().take_while(|value| **value > share * values[0]).count(),
        };
        if rank == values.len() && rank < self.request.full() && self.wider.is_none() {
            return Err(LrsvdError::NotLowRank { found: rank, last: values[rank - 1] / values[0] });
        }
        Ok(rank)
    }

    /// How many values must be right. The first below a tolerance must, or it might belong above.
    pub fn required(&self, rank: usize) -> usize {
        rank + usize::from(matches!(self.request.keep, Keep::Above(_)))
    }

    /// `remaining` is the iterations that the required values are expected to need.
    pub fn next(&self, width: usize, rank: usize, iterations: usize, remaining: f64) -> Next {
        let usual = self.request.width_for(self.required(rank));
        let is_slow = remaining > WIDENING_THRESHOLD && self.request.options.oversample.is_none();
        match self.wider {
            Some(wider) if usual > width || (is_slow && wider <= MAX_WIDENING * usual) => Next::Widen(wider),
            _ if remaining == 0.0 || iterations >= MAX_ITERATIONS => Next::Stop,
            // One to spare is cheaper than a look too early.
            _ => Next::Iterate(
                MAX_ITERATIONS.min(iterations + remaining.min(MAX_ITERATIONS_UNCHECKED) as usize + 1),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Options;
    use super::*;

    fn with_control<T>(
        keep: Keep,
        oversample: Option<usize>,
        wider: Option<usize>,
        ask: impl Fn(Control) -> T,
    ) -> T {
        let options = Options { oversample, ..Options::default() };
        ask(Control { request: &Request::new(900, 500, keep, &options).unwrap(), wider })
    }

    #[test]
    fn slow_convergence_widens_only_a_subspace_that_the_user_left_free() {
        let next = |oversample, remaining| {
            with_control(Keep::Rank(5), oversample, Some(32), |s| s.next(16, 5, 2, remaining))
        };
        assert_eq!(
            [0.0, 4.0, 40.0].map(|remaining| next(None, remaining)),
            [Next::Stop, Next::Iterate(7), Next::Widen(32)]
        );
        assert_eq!(next(Some(11), f64::INFINITY), Next::Iterate(28));
    }

    #[test]
    fn values_that_never_converge_come_to_a_stop() {
        let next =
            |done| with_control(Keep::Rank(5), None, Some(256), |s| s.next(128, 5, done, f64::INFINITY));
        assert_eq!([90, 100].map(next), [Next::Iterate(100), Next::Stop]);
    }

    #[test]
    fn a_tolerance_that_fills_the_subspace_widens_it_or_is_refused() {
        let look = |wider| {
            with_control(Keep::Above(0.1), None, wider, |s| {
                s.rank(&[1.0; 64]).map(|rank| s.next(64, rank, 2, 0.0))
            })
        };
        assert_eq!(look(Some(128)).unwrap(), Next::Widen(128));
        assert!(matches!(look(None), Err(LrsvdError::NotLowRank { found: 64, .. })));
        assert_eq!(with_control(Keep::Above(0.1), None, None, |s| s.rank(&[1.0; 500]).unwrap()), 500);
    }
}
