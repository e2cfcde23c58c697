//! The steps from a space to a stored winner:
//! constraints, cost model, real compiler, numerics and, where the chip is present, timing.

mod analysis;
mod check;
mod devices;
mod error;
mod explain;
mod measure;
mod metering;
mod outcome;
mod plan;
mod ranking;
mod shard;
mod summary;
mod tuned_shape;
mod validate;
mod verify;
mod workers;
mod workload;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

pub use analysis::Analysis;
pub use devices::choose as choose_devices;
pub use error::SweepError;
pub use explain::{Explanation, TrialVerdict};
pub use ranking::measured_trials;
pub use shard::Shard;
pub use summary::Summary;
pub use validate::{Comparison, Validation};
pub use workload::{Portfolio, WeightedShape};

use crate::db::{Database, Evidence, Key, Objective, Snapshot};
use crate::kernel::{Case, Instance};
use crate::runtime::{Compiler, Target, Verdict};
use crate::search::Strategy;
use crate::select::Selector;
use crate::space::Config;
use crate::tune::{Ending, Progress, TrialLog, Tuner};
use devices::Devices;
use ranking::Ranking;
use workers::{Underway, Workers};

/// How hard a sweep tries.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub objective: Objective,
    /// The numbers of the host's devices to use. A sweep for energy takes only the first.
    pub devices: Vec<usize>,
    pub(crate) strategy: Strategy,
    /// Trials for each problem, those of earlier runs included. With none, the search stops when it has converged.
    pub budget: Option<usize>,
    /// For each problem. The winner's checks come after it.
    pub time: Option<Duration>,
    pub seed: u64,
    /// Forget earlier trials.
    pub fresh: bool,
    /// Take a problem's record as it is, even one that came without its trials.
    pub skip_tuned: bool,
    /// Compilers at once. With none, one a core.
    pub workers: Option<usize>,
    /// After this long, a compilation or a launch counts as hung.
    pub trial_limit: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            objective: Objective::Time,
            devices: vec![0],
            strategy: Strategy::default(),
            budget: None,
            time: None,
            seed: 0,
            fresh: false,
            skip_tuned: false,
            workers: None,
            trial_limit: Compiler::DEFAULT_LIMIT,
        }
    }
}

/// Tunes problems for one target, keeping its workers warm between them.
pub struct Sweep {
    database: Database,
    options: Options,
    bench: Bench,
    /// What the problems may learn from, where that is not the database as it grows.
    prior: Option<Selector>,
}

/// The workers. Each starts when it is first needed, so a sweep that has nothing left to do starts none.
struct Bench {
    target: Target,
    compiler: Compiler,
    devices: Devices,
}

/// The tuner of one problem.
type CaseTuner<'a> = Tuner<'a, Workers<'a>>;

impl Sweep {
    pub fn new(target: &Target, database: &Database, options: Options) -> Self {
        let compiler = Compiler::with_limits(target, options.workers, options.trial_limit);
        // Chips of one model differ in power by more than good configurations do, and two dies may share a counter.
        let count = if options.objective == Objective::Energy { 1 } else { options.devices.len() };
        let devices = Devices::new(target, &options.devices[..count], options.trial_limit);
        let bench = Bench { target: target.clone(), compiler, devices };
        Self { database: database.clone(), options, bench, prior: None }
    }

    /// Keeps the problems of `workload` from learning from one another, so that the record of each is the same
    /// whichever others are swept, in whatever order and by whichever job.
    pub fn isolate(&mut self, workload: &[Case], pins: &Config) -> Result<(), SweepError> {
        let keys = workload.iter().map(|case| self.key(case, pins)).collect::<Result<BTreeSet<_>, _>>()?;
        let mut records = self.database.records()?;
        let is_out_of_reach = |evidence| evidence == Evidence::Measured && !self.measures();
        records.retain(|record| !keys.contains(&record.key) || is_out_of_reach(record.evidence));
        self.prior = Some(Selector::of(Snapshot::of(records)));
        Ok(())
    }

    fn key(&self, case: &Case, pins: &Config) -> Result<Key, SweepError> {
        let toolchain = &self.bench.target.toolchain;
        let pins = case.pins(pins, Some(&toolchain.options))?;
        Ok(Key { objective: self.options.objective, ..Key::new(case, &pins, &toolchain.compiler) })
    }

    /// Whether times are measured on the chip, or modelled.
    pub fn measures(&self) -> bool {
        self.bench.target.present
    }

    /// Tunes `case` with `pins` held fixed, and stores the winner.
    pub fn run(
        &mut self,
        case: &Case,
        pins: &Config,
        report: &mut dyn FnMut(Progress),
    ) -> Result<Summary, SweepError> {
        self.bench.devices.begin();
        let skips_tuned = self.options.skip_tuned;
        let (summary, is_stored) = self.with_tuner(case, pins, self.options.fresh, report, |tuner| {
            let own = tuner.log.stored.clone().filter(|record| record.shared.is_none());
            if let Some(record) = own.filter(|_| skips_tuned) {
                return Ok((Summary::new(tuner, record, Ending::Skipped), true));
            }
            let ending = tuner.explore()?;
            if tuner.log.len() == 0 {
                tuner.try_last_resorts()?;
            }
            let record = tuner.winner()?.ok_or_else(|| tuner.no_winner())?;
            let is_stored = tuner.log.stored.as_ref() == Some(&record);
            Ok((Summary::new(tuner, record, ending), is_stored))
        })?;
        if !is_stored {
            self.database.store(std::slice::from_ref(&summary.record))?;
        }
        Ok(summary)
    }

    /// Saves the trials that `work` makes, however it ends.
    fn with_tuner<T>(
        &mut self,
        case: &Case,
        pins: &Config,
        fresh: bool,
        report: &mut dyn FnMut(Progress),
        work: impl FnOnce(&mut CaseTuner) -> Result<T, SweepError>,
    ) -> Result<T, SweepError> {
        let is_for_energy = self.options.objective == Objective::Energy;
        if is_for_energy && self.measures() {
            // The worker's imports overlap the opening of the counter.
            self.bench.devices.runner()?.wake()?;
        }
        let counters = is_for_energy
            .then(|| self.bench.devices.metering.counters())
            .transpose()
            .map_err(SweepError::NoCounters)?;
        let (began, key) = (Instant::now(), self.key(case, pins)?);
        let ranking = Ranking::for_key(case, &key, &self.database, self.prior.as_ref())?;
        let plan = self.plan(case, &key.pinned, &ranking)?;
        let mut log = TrialLog::open(&self.database, key, self.measures(), fresh)?;
        if !fresh {
            let digest = |config: &Config| Some(case.instance(config).ok()?.program().ok()?.digest());
            log.inherit(|trial| trial.program.is_some() && trial.program == digest(&trial.config))?;
        }
        let workers = Workers {
            case,
            ranking,
            bench: &mut self.bench,
            counters: counters.as_ref(),
            fills_compilers: self.options.workers.is_some(),
            underway: Underway::default(),
        };
        let mut tuner = Tuner::new(workers, log, plan, report);
        tuner.began = began;
        let outcome = work(&mut tuner);
        tuner.evaluator.bench.compiler.cancel();
        while tuner.evaluator.bench.devices.receive(Duration::MAX).is_some() {}
        tuner.log.save()?;
        outcome
    }
}

impl CaseTuner<'_> {
    /// The model or the rules left nothing to try. The compiler may disagree, and otherwise names the miss.
    fn try_last_resorts(&mut self) -> Result<(), SweepError> {
        let (case, space) = (self.evaluator.case, &self.plan.space);
        let misses = self.evaluator.ranking.near_misses(space, self.plan.seed);
        let mut configs: Vec<Config> = misses.iter().map(|point| space.config(point)).collect();
        if configs.is_empty() {
            configs.push(case.with_defaults(&self.log.key.pinned)?);
        }
        let instances = configs.iter().map(|config| case.instance(config)).collect::<Result<Vec<_>, _>>()?;
        for (instance, verdict) in instances.iter().zip(self.evaluator.bench.compiler.compile(&instances)?) {
            self.enter_compiled(instance, verdict)?;
        }
        Ok(())
    }

    /// The rest of a trial that was compiled outside the search.
    fn enter_compiled(&mut self, instance: &Instance, verdict: Verdict) -> Result<(), SweepError> {
        let threshold = self.threshold().metering_all();
        let trial = self.evaluator.assess(instance, verdict, &threshold)?;
        Ok(self.log.enter(trial)?)
    }

    fn no_winner(&self) -> SweepError {
        let case = self.evaluator.case;
        let advice =
            if self.log.key.pinned.is_empty() { "" } else { "\nPin fewer parameters, or other values." };
        SweepError::NoWinner {
            problem: case.kernel().describe(case.problem()),
            device: case.device().name.clone(),
            why: self.log.closest_miss() + advice,
        }
    }
}
