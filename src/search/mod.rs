//! Ask and tell: which configuration next, who stays in a race, when to stop. No device is known here.

mod cover;
mod descend;
mod features;
mod guide;
mod history;
mod moves;
mod race;
mod replay;
mod shortlist;
mod shrink;
mod summary;
mod surrogate;
#[cfg(test)]
mod tests;
mod walk;
mod weights;

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::space::{Point, Space};
pub use cover::cover;
pub use descend::descend;
use guide::Guide;
pub use moves::distance;
pub use race::Race;
pub use replay::{Recording, Replay};
pub use shortlist::shortlist;
pub use shrink::shrink;
pub use summary::{is_clear_loser, summarise};
use walk::Walk;

/// How a search chooses its next configuration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// Steered by the cost model, earlier records and the trials so far
    #[default]
    Guided,
    /// Uniformly at random, never the same twice
    Random,
    /// Every configuration, in order
    Exhaustive,
}

/// A modelled time for a point, in any unit. None where the model has no opinion.
pub type Prior = Arc<dyn Fn(&[u32]) -> Option<f64> + Send + Sync>;

/// What is known before the first trial. Only a guided search uses it.
#[derive(Clone, Default)]
pub struct Hints {
    /// Tried first, in this order. One that the space forbids gives way to an allowed neighbour.
    pub starts: Vec<Point>,
    pub prior: Option<Prior>,
}

enum Proposer {
    Guided(Box<Guide>),
    Plain(Walk),
}

/// A seeded search. The same asks and tells in the same order give the same points.
pub struct Search {
    space: Space,
    starts: VecDeque<Point>,
    proposer: Proposer,
    /// Asked or told.
    taken: FxHashSet<Point>,
}

impl Search {
    pub fn new(space: &Space, strategy: Strategy, seed: u64, hints: Hints) -> Self {
        let (proposer, starts) = match strategy {
            Strategy::Guided => {
                let starts = hints.starts.iter().filter_map(|start| moves::repair(space, start)).collect();
                (Proposer::Guided(Box::new(Guide::new(space, seed, hints.prior))), starts)
            }
            Strategy::Random => (Proposer::Plain(Walk::shuffled(space, seed)), VecDeque::new()),
            Strategy::Exhaustive => (Proposer::Plain(Walk::in_order(space)), VecDeque::new()),
        };
        Self { space: space.clone(), starts, proposer, taken: FxHashSet::default() }
    }

    /// An allowed point that was neither asked nor told before, or None when there is none left.
    /// Points asked ahead of their results are spread out, so a batch can be compiled at once.
    pub fn ask(&mut self) -> Option<Point> {
        let taken = &self.taken;
        let start = std::iter::from_fn(|| self.starts.pop_front()).find(|start| !taken.contains(start));
        let point = start.or_else(|| match &mut self.proposer {
            Proposer::Guided(guide) => guide.propose(),
            Proposer::Plain(walk) => walk.find(|point| !taken.contains(point)),
        })?;
        self.reserve(&point);
        Some(point)
    }

    /// Notes that a point is being tried, whoever chose it.
    pub fn reserve(&mut self, point: &Point) {
        if let Proposer::Guided(guide) = &mut self.proposer {
            guide.expect(point);
        }
        self.taken.insert(point.clone());
    }

    /// Gives a point's time, or None if it failed. It need not have been asked; a later time replaces an earlier.
    pub fn tell(&mut self, point: &Point, time: Option<f64>) {
        if !self.space.spans(point) {
            return;
        }
        self.taken.insert(point.clone());
        if let Proposer::Guided(guide) = &mut self.proposer {
            guide.learn(point, time.filter(|time| time.is_finite() && *time > 0.0));
        }
    }

    /// How many points are worth asking before the first of them is told.
    pub fn max_ahead(&self) -> usize {
        if let Proposer::Guided(guide) = &self.proposer { guide.max_ahead() } else { usize::MAX }
    }

    /// Whether more trials are unlikely to pay. Only a guided search ever thinks so.
    pub fn has_converged(&self) -> bool {
        let has_untried_start = self.starts.iter().any(|start| !self.taken.contains(start));
        !has_untried_start && matches!(&self.proposer, Proposer::Guided(guide) if guide.has_converged())
    }
}
