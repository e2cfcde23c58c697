//! Visiting a space's allowed points once each, in order or shuffled, without listing them.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::space::{Point, Space};

/// A shuffled walk that meets only forbidden points for this long takes the space for empty: some seconds.
const MAX_FORBIDDEN_IN_A_ROW: u64 = 1 << 22;

pub struct Walk {
    space: Space,
    step: u128,
    places: u128,
    allowed: u64,
    /// The keys of a permutation of the places. None walks in order.
    keys: Option<[u128; 4]>,
}

impl Walk {
    pub fn in_order(space: &Space) -> Self {
        Self { space: space.clone(), step: 0, allowed: 0, places: space.places(), keys: None }
    }

    pub fn shuffled(space: &Space, seed: u64) -> Self {
        Self { keys: Some(ChaCha8Rng::seed_from_u64(seed).random()), ..Self::in_order(space) }
    }

    pub fn is_over(&self) -> bool {
        self.step == self.places
    }

    /// Of the places visited so far; 1 before any.
    pub fn allowed_share(&self) -> f64 {
        (self.allowed + 1) as f64 / (self.step + 1) as f64
    }

    /// The next allowed point, if one comes before `looks` run out.
    pub fn next_within(&mut self, looks: &mut u64) -> Option<Point> {
        let mut point = vec![0; self.space.params().len()];
        while *looks > 0 && !self.is_over() {
            self.space.place(self.permute(self.step), &mut point);
            (self.step, *looks) = (self.step + 1, *looks - 1);
            if self.space.allows(&point) {
                self.allowed += 1;
                return Some(point);
            }
        }
        None
    }

    /// Each round is a bijection on integers of as many bits as the places need; repeating them until the
    /// result is a place makes it a bijection on the places.
    fn permute(&self, mut place: u128) -> u128 {
        let Some(keys) = self.keys else { return place };
        let bits = (u128::BITS - (self.places - 1).leading_zeros()).max(1);
        let mask = u128::MAX >> (u128::BITS - bits);
        loop {
            for key in keys {
                place = place.wrapping_mul(key | 1).wrapping_add(key.rotate_left(64)) & mask;
                place ^= place >> bits.div_ceil(2);
            }
            if place < self.places {
                return place;
            }
        }
    }
}

impl Iterator for Walk {
    type Item = Point;

    fn next(&mut self) -> Option<Point> {
        self.next_within(&mut if self.keys.is_some() { MAX_FORBIDDEN_IN_A_ROW } else { u64::MAX })
    }
}
