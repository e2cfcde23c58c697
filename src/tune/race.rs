//! The leaders measured again, in turns.

use super::finals::Finalist;
use super::{Evaluator, Progress, Readings, Tuner};
use crate::db::{Load, Objective, Outcome, Trial};
use crate::search::Race;
use crate::space::Config;

const MAX_FINALISTS: usize = 5;
/// Each reading of energy takes about a second, so that race is smaller and shorter.
const MAX_METERED_FINALISTS: usize = 3;
const MAX_METERED_ROUNDS: usize = 4;
/// First timings are few, and taken minutes or devices apart, so anything this close to the leader may be the better.
const FINALIST_MARGIN: f64 = 1.08;
/// A round gives each entrant this much device time, in at most `ROUND_SAMPLES` launches.
const ROUND_US: f64 = 2_000.0;
const ROUND_SAMPLES: usize = 5;

type Loads = Vec<Load>;

impl<E: Evaluator> Tuner<'_, E> {
    /// Puts the leaders of `field`, which is not empty, in their new order.
    pub(super) fn race(&mut self, mut field: Vec<Finalist>) -> Result<Vec<Finalist>, E::Error> {
        let is_metered = self.objective() == Objective::Energy;
        let most = if is_metered { MAX_METERED_FINALISTS } else { MAX_FINALISTS };
        let limit = FINALIST_MARGIN * field[0].score;
        let others = field.split_off(field.iter().take(most).filter(|one| one.score <= limit).count().max(1));
        (self.report)(Progress::Racing { finalists: field.len() });
        let (race, mut loads) = loop {
            if let Some(result) =
                self.rounds(&field, if is_metered { MAX_METERED_ROUNDS } else { usize::MAX })?
            {
                break result;
            }
        };
        let mut finishers = Vec::new();
        for standing in race.standings() {
            let mut trial = field[standing.entrant].trial.clone();
            if is_metered {
                trial.loads = std::mem::take(&mut loads[standing.entrant]);
            } else {
                let work = self.evaluator.work(&trial.config);
                let samples_us = standing.samples_us.iter().map(|score| score * work).collect();
                trial.outcome = Outcome::Measured { samples_us };
            }
            finishers.extend(self.contender(&trial).map(|one| Finalist { tie: standing.tie, ..one }));
            self.log.enter(trial)?;
        }
        // With no finisher, the others have yet to race.
        let rest = if finishers.is_empty() { Vec::new() } else { others };
        Ok(finishers.into_iter().chain(rest).collect())
    }

    /// The race and each entrant's loads. None if the device failed on the way, which voids them.
    fn rounds(
        &mut self,
        field: &[Finalist],
        max_rounds: usize,
    ) -> Result<Option<(Race, Vec<Loads>)>, E::Error> {
        let configs: Vec<&Config> = field.iter().map(|one| &one.trial.config).collect();
        self.evaluator.begin_race(&configs)?;
        let samples = ((ROUND_US / field[0].time_us) as usize).clamp(1, ROUND_SAMPLES);
        let (mut race, mut loads) = (Race::new(field.len()), vec![Loads::new(); field.len()]);
        for _ in 0..max_rounds {
            let Some(order) = race.next_round() else { break };
            let entrants: Vec<&Config> = order.iter().map(|&entrant| configs[entrant]).collect();
            let Some(round) = self.evaluator.round(&entrants, samples)? else { return Ok(None) };
            for (&entrant, result) in order.iter().zip(round) {
                let fresh = result.or_else(|outcome| {
                    let dropped = Trial { outcome, ..field[entrant].trial.clone() };
                    self.log.enter(dropped).map(|()| Readings::default())
                })?;
                let (costs, work) = (fresh.costs(self.objective()), self.evaluator.work(configs[entrant]));
                race.record(entrant, &costs.iter().map(|cost| cost / work).collect::<Vec<_>>());
                loads[entrant].extend(fresh.loads);
            }
        }
        Ok(Some((race, loads)))
    }
}
