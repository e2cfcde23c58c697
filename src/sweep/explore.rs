//! The wide part of the funnel: configurations are proposed, compiled ahead, and timed or modelled.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::assess::{Screened, measured};
use super::ledger::{excess, fit_of};
use super::{Ending, Funnel, Progress, SweepError};
use crate::db::{Outcome, Trial};
use crate::kernel::Instance;
use crate::runtime::{Compiled, RuntimeError, Verdict, interrupt};
use crate::search::{Search, Strategy, shrink};
use crate::space::{Config, Point};

/// The most trials with no budget given: on a chip, and where each only earns a modelled time.
const USUAL_TRIALS_ON_CHIP: usize = 120;
const USUAL_TRIALS_MODELLED: usize = 32;
/// A capture has many kernels, so each gets only so many trials beyond its library's list: with no chip, and on one.
const EXTRA_TRIALS: [usize; 2] = [3, 6];
/// With no chip, the model's ranking is followed until the compiler has accepted this many.
const SHORTLIST: usize = 8;
/// With no chip, trials go in batches of a fixed size, so that the result does not depend on the machine's cores.
const BATCH: usize = 4;
/// The most further trials that look for a smaller configuration, where none has compiled.
const MAX_SHRINK_TRIALS: usize = 32;
/// How soon an idle device gets a fresh compilation while others are at work.
const POLL: Duration = Duration::from_millis(2);

enum Proposer {
    /// The model's ranking, best first.
    Ranked(VecDeque<Point>),
    Search(Box<Search>),
}

/// Configurations that were proposed and have no trial yet, by ticket.
#[derive(Default)]
struct Underway {
    open: BTreeMap<usize, (Point, Instance)>,
    /// Compiled, and in want of a device.
    waiting: VecDeque<(usize, Compiled)>,
    on_device: BTreeMap<usize, Compiled>,
}

impl Funnel<'_> {
    pub(super) fn explore(&mut self) -> Result<Ending, SweepError> {
        let on_chip = self.bench.target.present;
        let most = self.options.budget.unwrap_or(match self.options.strategy {
            Strategy::Exhaustive => usize::MAX,
            _ if self.case.kernel().recorded().is_some() => {
                self.listed().len() + EXTRA_TRIALS[usize::from(on_chip)]
            }
            _ if on_chip => USUAL_TRIALS_ON_CHIP,
            _ => USUAL_TRIALS_MODELLED,
        });
        for trial in self.ledger.trials() {
            self.ranking.learn(trial);
        }
        let mut proposer = self.proposer(most);
        let ending = self.try_all(&mut proposer, most)?;
        if self.ledger.len() == 0 {
            self.try_last_resorts()?;
        }
        if self.options.budget.is_none() {
            self.shrink_to_fit()?;
        }
        Ok(ending)
    }

    /// A recorded launch's own configurations, as far as they differ on this chip.
    fn listed(&self) -> BTreeSet<Point> {
        let listed = self.case.kernel().recorded().into_iter().flat_map(|launch| &launch.listed);
        listed.map(|config| self.space.nearest_point(config)).chain([self.space.default_point()]).collect()
    }

    fn proposer(&self, most: usize) -> Proposer {
        let (space, options) = (&self.space, self.options);
        if !self.bench.target.present && self.ranking.has_formula() && options.strategy == Strategy::Guided {
            return Proposer::Ranked(self.ranking.best(space, most, options.seed).into());
        }
        let mut search = Search::new(
            &self.ranking.fitting(space),
            options.strategy,
            options.seed,
            self.ranking.hints(space),
        );
        for trial in self.ledger.trials() {
            search.tell(&space.nearest_point(&trial.config), self.steering_score(trial));
        }
        Proposer::Search(Box::new(search))
    }

    fn try_all(&mut self, proposer: &mut Proposer, most: usize) -> Result<Ending, SweepError> {
        let (mut underway, mut tickets) = (Underway::default(), 0..);
        loop {
            let best = self.leader().and_then(|leader| leader.cost(self.options.objective));
            (self.report)(Progress::Trying { done: self.ledger.len(), most, best });
            if interrupt::is_raised() {
                return Err(RuntimeError::Interrupted.into());
            }
            if best.is_some() && self.options.time.is_some_and(|time| self.began.elapsed() > time) {
                while self.collect(proposer, &mut underway, Duration::MAX)? {}
                return Ok(Ending::OutOfTime);
            }
            if std::mem::take(&mut self.has_learned) {
                *proposer = self.proposer(most);
            }
            let mut ending = None;
            while underway.open.len() < self.ahead(proposer) && ending.is_none() {
                match self.propose(proposer, underway.open.len(), most) {
                    Ok(point) => {
                        let is_new = underway.open.values().all(|(open, _)| *open != point);
                        if is_new && let Some(instance) = self.admit(proposer, &point)? {
                            let ticket = tickets.next().unwrap_or_default();
                            self.bench.compiler.submit(ticket, instance.clone());
                            underway.open.insert(ticket, (point, instance));
                        }
                    }
                    Err(why) => ending = Some(why),
                }
            }
            if let Some(ending) = ending.filter(|_| underway.open.is_empty()) {
                return Ok(ending);
            }
            // Their imports overlap the first compilations.
            self.bench.devices.wake()?;
            if self.bench.target.present {
                while !self.advance(proposer, &mut underway)? {}
            } else {
                let verdicts: BTreeMap<usize, Verdict> =
                    std::iter::from_fn(|| self.bench.compiler.receive()).collect();
                for answer in verdicts {
                    self.accept(proposer, &mut underway, answer)?;
                }
            }
        }
    }

    /// One step on a chip: feeds an idle device if anything is ready for it, else waits. True if a trial ended.
    fn advance(&mut self, proposer: &mut Proposer, underway: &mut Underway) -> Result<bool, SweepError> {
        self.bench.devices.home()?;
        if !self.bench.devices.has_idle() {
            return self.collect(proposer, underway, Duration::MAX);
        }
        if let Some((ticket, compiled)) = underway.waiting.pop_front() {
            let instance = underway.open[&ticket].1.clone();
            let bar = self.bar(&instance);
            self.bench.devices.submit(ticket, instance, compiled.program.clone(), bar);
            underway.on_device.insert(ticket, compiled);
            return Ok(false);
        }
        let patience = if self.bench.devices.has_busy() { Duration::ZERO } else { Duration::MAX };
        match self.bench.compiler.receive_within(patience) {
            Some(answer) => self.accept(proposer, underway, answer),
            None => self.collect(proposer, underway, POLL),
        }
    }

    /// Takes a verdict from the compiler. True if that ends its trial.
    fn accept(
        &mut self,
        proposer: &mut Proposer,
        underway: &mut Underway,
        (ticket, verdict): (usize, Verdict),
    ) -> Result<bool, SweepError> {
        let Some((point, instance)) = underway.open.remove(&ticket) else { return Ok(false) };
        match self.screen(&instance, verdict)? {
            Screened::Done(trial) => self.conclude(proposer, &point, trial).map(|()| true),
            Screened::ForDevice(compiled) => {
                underway.open.insert(ticket, (point, instance));
                underway.waiting.push_back((ticket, compiled));
                Ok(false)
            }
        }
    }

    /// Takes a trial back from a device. False if none came within `patience`.
    fn collect(
        &mut self,
        proposer: &mut Proposer,
        underway: &mut Underway,
        patience: Duration,
    ) -> Result<bool, SweepError> {
        let Some((ticket, result)) = self.bench.devices.receive(patience) else { return Ok(false) };
        let Some(compiled) = underway.on_device.remove(&ticket) else { return Ok(false) };
        let Some(result) = result else {
            underway.waiting.push_front((ticket, compiled));
            return Ok(true);
        };
        if let Some((point, instance)) = underway.open.remove(&ticket) {
            self.conclude(proposer, &point, measured(&instance, &compiled, result)?)?;
        }
        Ok(true)
    }

    /// How many configurations are under way at once. A user who names their number gets them all busy.
    fn ahead(&self, proposer: &Proposer) -> usize {
        let devices = self.bench.devices.count();
        let busy = self.bench.compiler.width() + devices;
        match proposer {
            _ if !self.bench.target.present => BATCH,
            Proposer::Search(search) if self.options.workers.is_none() => {
                busy.min(search.most_ahead().max(devices + 1))
            }
            _ => busy,
        }
    }

    fn propose(&self, proposer: &mut Proposer, compiling: usize, most: usize) -> Result<Point, Ending> {
        if self.ledger.len() + compiling >= most {
            return Err(Ending::BudgetSpent);
        }
        let may_stop = self.options.budget.is_none();
        let accepted = || self.ledger.trials().filter(|trial| trial.time_us().is_some()).count();
        match proposer {
            // A model that has changed since the last run gets its new first choices tried all the same.
            Proposer::Ranked(points)
                if may_stop && most - points.len() >= SHORTLIST && accepted() + compiling >= SHORTLIST =>
            {
                Err(Ending::Converged)
            }
            Proposer::Ranked(points) => points.pop_front().ok_or(Ending::Exhausted),
            Proposer::Search(search) if may_stop && search.has_converged() => Err(Ending::Converged),
            Proposer::Search(search) => search.ask().ok_or(Ending::Exhausted),
        }
    }

    /// None for a point that was tried before, or that turns out illegal.
    fn admit(&mut self, proposer: &mut Proposer, point: &Point) -> Result<Option<Instance>, SweepError> {
        let config = self.space.config(point);
        if self.ledger.get(&config).is_some() {
            return Ok(None);
        }
        match self.case.instance(&config) {
            Ok(instance) => Ok(Some(instance)),
            Err(error) => {
                let trial = Trial::new(config, Outcome::Illegal { reason: error.to_string() });
                self.conclude(proposer, point, trial).map(|()| None)
            }
        }
    }

    fn conclude(&mut self, proposer: &mut Proposer, point: &Point, trial: Trial) -> Result<(), SweepError> {
        if let Proposer::Search(search) = proposer {
            search.tell(point, self.steering_score(&trial));
        }
        self.has_learned |= self.ranking.learn(&trial);
        Ok(self.ledger.enter(trial)?)
    }

    /// The model or the rules left nothing to try. The compiler may disagree, and otherwise names the miss.
    fn try_last_resorts(&mut self) -> Result<(), SweepError> {
        let misses = self.ranking.near_misses(&self.space, self.options.seed);
        let mut configs: Vec<Config> = misses.iter().map(|point| self.space.config(point)).collect();
        if configs.is_empty() {
            configs.push(self.case.with_defaults(self.pins)?);
        }
        self.try_configs(&configs)
    }

    /// Where nothing compiled, smaller tiles may: the model can be wrong in ways that it cannot learn.
    fn shrink_to_fit(&mut self) -> Result<(), SweepError> {
        let Some(closest) = self.ledger.closest_miss().filter(|trial| excess(trial) > 1.0) else {
            return Ok(());
        };
        let space = self.space.clone();
        let start = match fit_of(&closest.outcome) {
            Some(_) => space.nearest_point(&closest.config),
            None => space.default_point(),
        };
        let judge = |points: &[Point]| {
            let configs: Vec<Config> = points.iter().map(|point| space.config(point)).collect();
            self.try_configs(&configs)?;
            Ok(configs.iter().map(|config| self.ledger.get(config).map_or(f64::INFINITY, excess)).collect())
        };
        shrink(&space, start, MAX_SHRINK_TRIALS, judge).map(drop)
    }

    fn try_configs(&mut self, configs: &[Config]) -> Result<(), SweepError> {
        let new = configs.iter().filter(|config| self.ledger.get(config).is_none());
        let instances = new.map(|config| self.case.instance(config)).collect::<Result<Vec<_>, _>>()?;
        for (instance, verdict) in instances.iter().zip(self.bench.compiler.compile(&instances)?) {
            let trial = self.assess(instance, verdict)?;
            self.ledger.enter(trial)?;
        }
        Ok(())
    }
}
