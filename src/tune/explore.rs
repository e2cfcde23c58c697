//! The search's loop: configurations are proposed ahead of their results, until a limit is met.

use std::collections::BTreeMap;

use super::proposer::Proposer;
use super::{Ending, Evaluator, Progress, Timer, Tuner};
use crate::db::Trial;
use crate::space::{Config, Point};

/// Enough that one should pass its checks.
const MAX_UNKNOWN_TIMES: usize = 4;

/// Proposed, and not yet told to the proposer.
type Open = BTreeMap<Config, Point>;

impl<E: Evaluator> Tuner<'_, E> {
    pub fn explore(&mut self) -> Result<Ending, E::Error> {
        let mut proposer = Proposer::new(&self.plan);
        if !self.plan.follows_prior {
            for trial in self.log.trials() {
                proposer.tell(&self.plan.point(&trial.config), &trial.outcome, self.steering_score(trial));
            }
        }
        let mut open = Open::new();
        loop {
            let best = self.leader().and_then(|leader| leader.cost(self.objective()));
            (self.report)(Progress::Trying { done: self.log.len(), most: self.plan.max_trials, best });
            let has_any = self.log.trials().any(|trial| trial.time_us().is_some());
            if has_any && self.plan.time.is_some_and(|time| self.began.elapsed() > time) {
                self.evaluator.abandon()?.into_iter().try_for_each(|trial| self.log.enter(trial))?;
                return Ok(Ending::OutOfTime);
            }
            let limit = if has_any { self.plan.max_trials } else { self.plan.max_failed_trials };
            if let Some(ending) = self.propose(&mut proposer, &mut open, limit)?
                && open.is_empty()
            {
                return Ok(ending);
            }
            self.collect(&mut proposer, &mut open)?;
        }
    }

    /// Keeps the evaluator busy. Gives the reason if there is nothing more to propose for now.
    fn propose(
        &mut self,
        proposer: &mut Proposer,
        open: &mut Open,
        limit: usize,
    ) -> Result<Option<Ending>, E::Error> {
        let capacity = self.evaluator.capacity();
        while open.len() < proposer.max_ahead().min(*capacity.end()).max(*capacity.start()) {
            if self.log.len() + self.underway(open) >= limit {
                return Ok(Some(Ending::BudgetSpent));
            }
            if self.plan.stops_when_converged && self.has_only_unknown_times() {
                return Ok(Some(Ending::Converged));
            }
            let point = match proposer.ask(&self.plan, open.len()) {
                Ok(point) => point,
                Err(ending) => return Ok(Some(ending)),
            };
            // An earlier run's trial takes its turn like a new one, so that a repeated sweep takes the same path.
            let config = self.plan.config(&point);
            if self.log.get(&config).is_none() && !open.contains_key(&config) {
                self.evaluator.submit(config.clone())?;
            }
            open.insert(config, point);
        }
        Ok(None)
    }

    /// Then a search has nothing to go by.
    fn has_only_unknown_times(&self) -> bool {
        let timed = || self.log.trials().filter(|trial| trial.time_us().is_some());
        timed().count() >= MAX_UNKNOWN_TIMES && timed().all(|trial| trial.time_unknown.is_some())
    }

    fn underway(&self, open: &Open) -> usize {
        open.keys().filter(|config| self.log.get(config).is_none()).count()
    }

    /// Waits for a trial. With no device it waits for all, so that the result does not depend on their order.
    fn collect(&mut self, proposer: &mut Proposer, open: &mut Open) -> Result<(), E::Error> {
        while self.underway(open) > 0 {
            let threshold = self.threshold();
            self.evaluator.receive(&threshold)?.into_iter().try_for_each(|trial| self.log.enter(trial))?;
            if self.evaluator.timer() != Timer::Model {
                break;
            }
        }
        open.retain(|config, point| {
            let trial = self.log.get(config);
            trial.inspect(|trial| proposer.tell(point, &trial.outcome, self.steering_score(trial))).is_none()
        });
        Ok(())
    }

    /// What the search is told. A trial too slow to be metered is poor and no failure, so it goes at the leader's power.
    fn steering_score(&self, trial: &Trial) -> Option<f64> {
        let at_leaders_power = || Some(trial.time_us()? * self.leader()?.loads.first()?.watts);
        Some(trial.cost(self.objective()).or_else(at_leaders_power)? / self.evaluator.work(&trial.config))
    }
}
