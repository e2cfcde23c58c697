//! What the compiler's overflows say about configurations that it has not seen.
//!
//! Compilers differ in how much of a buffer they need, but in all of them the need grows with the tiles. So the
//! bytes that the nearest overflow asked for are scaled by the ratio of the two footprints.

use super::{Footprint, Plan};
use crate::db::Outcome;
use crate::device::Memory;
use crate::search::distance;
use crate::space::{Param, Point, Space};

/// A fallback does not say by how much it missed, only that it is by less than a factor of two.
const FALLBACK_EXCESS: f64 = 1.4;
/// With no model, a parameter that can be this large is taken for the length of a tile.
const MIN_TILE_LENGTH: i64 = 32;

struct FailedFit {
    point: Point,
    memory: Option<Memory>,
    /// Needed over available.
    excess: f64,
    footprint: f64,
}

pub struct Overflows {
    space: Space,
    model: Option<Footprint>,
    misfits: Vec<FailedFit>,
    fits: Vec<Point>,
}

impl Overflows {
    pub fn new(plan: &Plan) -> Self {
        Self {
            space: plan.space.clone(),
            model: plan.footprint.clone(),
            misfits: Vec::new(),
            fits: Vec::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.misfits.len()
    }

    pub fn learn(&mut self, point: &Point, outcome: &Outcome) {
        let (memory, excess) = match *outcome {
            Outcome::Overflow { memory, needed, available } => {
                (Some(memory), needed as f64 / available as f64)
            }
            Outcome::Fallback => (None, FALLBACK_EXCESS),
            Outcome::Measured { .. } | Outcome::Modelled { .. } => return self.fits.push(point.clone()),
            _ => return,
        };
        // The model may not know that the kernel uses this memory at all.
        let memory = memory.filter(|_| self.modelled(point, memory).is_some());
        self.misfits.push(FailedFit {
            point: point.clone(),
            memory,
            excess,
            footprint: self.footprint(point, memory),
        });
    }

    /// The bytes that `point` should need over those that there are; zero with no reason to expect an overflow.
    pub fn expected_excess(&self, point: &[u32]) -> f64 {
        let gap = |other: &Point| distance(&self.space, point, other);
        let Some(misfit) = self.misfits.iter().rev().min_by(|a, b| gap(&a.point).total_cmp(&gap(&b.point)))
        else {
            return 0.0;
        };
        let footprint = self.footprint(point, misfit.memory);
        let excess = misfit.excess * footprint / misfit.footprint;
        let disproves =
            |fit: &Point| gap(fit) < gap(&misfit.point) && self.footprint(fit, misfit.memory) >= footprint;
        if excess > 1.0 && self.fits.iter().any(disproves) { 0.0 } else { excess }
    }

    fn modelled(&self, point: &[u32], memory: Option<Memory>) -> Option<f64> {
        self.model.as_ref()?(point, memory).filter(|bytes| *bytes > 0.0)
    }

    fn footprint(&self, point: &[u32], memory: Option<Memory>) -> f64 {
        let length = |(param, index): (&Param, &u32)| {
            param.values.iter().any(|value| value.as_int() >= Some(MIN_TILE_LENGTH)).then_some(())?;
            Some(param.values[*index as usize].as_int()?.max(1) as f64)
        };
        let elements = || self.space.params().iter().zip(point).filter_map(length).product();
        self.modelled(point, memory).unwrap_or_else(elements)
    }
}
