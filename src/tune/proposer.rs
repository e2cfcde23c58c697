//! Which point is tried next: the model's ranking or a search's choice, unless the compiler has shown that they
//! are looking where nothing fits.

use std::collections::VecDeque;

use indexmap::IndexMap;

use super::overflows::Overflows;
use super::{Ending, Plan};
use crate::db::Outcome;
use crate::search::{Search, Strategy, distance, shortlist};
use crate::space::Point;

/// The model's ranking is followed until the compiler has accepted this many.
const SHORTLIST: usize = 8;
/// After this many failures and no success the ranking is no guide, and a search looks elsewhere.
const MAX_FAILURES_IN_RANKING: usize = 12;
/// A search is handed this many points that should fit, once this many have not.
const RECOVERY_POINTS: usize = 4;
const MISFITS_BEFORE_RECOVERY: usize = 2;
/// Puts whatever is expected to overflow behind everything that is not.
const OVERFLOW_COST: f64 = 1e30;

pub struct Proposer {
    /// Tried before the search is asked.
    queue: VecDeque<Point>,
    search: Option<Search>,
    /// Asked or told, with the score of each that worked.
    taken: IndexMap<Point, Option<f64>>,
    accepted: usize,
    failed: usize,
    overflows: Overflows,
    /// How many overflows the queue has taken into account.
    heeded: usize,
}

fn search_of(plan: &Plan) -> Search {
    Search::new(&plan.fitting, plan.strategy, plan.seed, plan.hints.clone())
}

impl Proposer {
    pub fn new(plan: &Plan) -> Self {
        let ranked = plan.hints.prior.as_ref().filter(|_| plan.follows_prior);
        let ranked = ranked.map(|prior| shortlist(&plan.space, &**prior, plan.max_trials, plan.seed));
        Self {
            search: ranked.is_none().then(|| search_of(plan)),
            queue: ranked.into_iter().flatten().map(|(point, _)| point).collect(),
            taken: IndexMap::new(),
            accepted: 0,
            failed: 0,
            overflows: Overflows::new(plan),
            heeded: 0,
        }
    }

    pub fn max_ahead(&self) -> usize {
        self.search.as_ref().map_or(usize::MAX, Search::max_ahead)
    }

    /// `open` points have been asked and not told.
    pub fn ask(&mut self, plan: &Plan, open: usize) -> Result<Point, Ending> {
        let has_converged = match &self.search {
            Some(search) => self.queue.is_empty() && search.has_converged(),
            None => self.accepted + open >= SHORTLIST,
        };
        if has_converged && plan.stops_when_converged {
            return Err(Ending::Converged);
        }
        if plan.strategy == Strategy::Guided {
            self.leave_failed_ranking(plan, open);
            self.avoid_overflows(plan);
            self.leave_crashes(plan);
        }
        // Once something works, what the compiler's overflows have ruled out is not worth asking it about.
        let skips_overflows = self.accepted > 0 && self.heeded > 0 && plan.stops_when_converged;
        let is_open = |point: &Point| {
            !self.taken.contains_key(point)
                && (!skips_overflows || self.overflows.expected_excess(point) <= 1.0)
        };
        let queued = std::iter::from_fn(|| self.queue.pop_front()).find(is_open);
        let point = queued.or_else(|| self.search.as_mut()?.ask()).ok_or(Ending::Exhausted)?;
        self.search.iter_mut().for_each(|search| search.reserve(&point));
        self.taken.insert(point.clone(), None);
        Ok(point)
    }

    pub fn tell(&mut self, point: &Point, outcome: &Outcome, score: Option<f64>) {
        *(if score.is_some() { &mut self.accepted } else { &mut self.failed }) += 1;
        self.taken.insert(point.clone(), score);
        self.overflows.learn(point, outcome);
        self.search.iter_mut().for_each(|search| search.tell(point, score));
    }

    /// The ranking's first choices are much alike, so what the compiler refuses in one it may refuse in all.
    fn leave_failed_ranking(&mut self, plan: &Plan, open: usize) {
        let is_spent = self.failed >= MAX_FAILURES_IN_RANKING || (self.failed > 0 && self.queue.is_empty());
        if self.search.is_none() && self.accepted == 0 && open == 0 && is_spent {
            let mut search = search_of(plan);
            self.taken.iter().for_each(|(point, score)| search.tell(point, *score));
            self.search = Some(search);
            self.queue.clear();
        }
    }

    /// A crash, unlike an overflow, does not say which way to go. So the next point is the farthest from all that failed.
    fn leave_crashes(&mut self, plan: &Plan) {
        let is_lost = self.accepted == 0 && self.failed >= MAX_FAILURES_IN_RANKING + self.overflows.count();
        if !is_lost || !self.queue.is_empty() {
            return;
        }
        let closeness = |point: &[u32]| {
            plan.hints.prior.as_ref().map_or(Some(0.0), |prior| prior(point))?;
            let gaps = self.taken.keys().map(|failed| distance(&plan.space, point, failed));
            Some(1.0 / gaps.reduce(f64::min).filter(|gap| *gap > 0.0)?)
        };
        self.queue
            .extend(shortlist(&plan.space, &closeness, 1, plan.seed).into_iter().map(|(point, _)| point));
    }

    /// Ranks the space again, by what the compiler has said of its buffers.
    fn avoid_overflows(&mut self, plan: &Plan) {
        let misfits = self.overflows.count();
        // A search finds its own way from a point that works, and a ranking that mostly holds is left alone.
        let (is_lost, count) = match self.search {
            Some(_) => (self.accepted == 0 && misfits >= MISFITS_BEFORE_RECOVERY, RECOVERY_POINTS),
            None => (misfits > self.accepted || self.heeded > 0, plan.max_trials),
        };
        if !is_lost || misfits == self.heeded {
            return;
        }
        let default = plan.space.default_point();
        let cost = |point: &[u32]| {
            let cost = match &plan.hints.prior {
                _ if self.taken.contains_key(point) => None,
                Some(prior) => prior(point),
                None => Some(distance(&plan.space, point, &default)),
            };
            let (cost, excess) = (cost?, self.overflows.expected_excess(point));
            Some(if excess > 1.0 { OVERFLOW_COST * excess } else { cost })
        };
        self.queue =
            shortlist(&plan.space, &cost, count, plan.seed).into_iter().map(|(point, _)| point).collect();
        self.heeded = misfits;
    }
}
