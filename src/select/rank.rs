//! Chooses for a shape that has no remembered answer: its own record, else the most promising of its
//! neighbours' winners and runners-up, else the cost model's choice or its improvement on theirs.

use std::sync::{Arc, OnceLock};

use super::modelled::Modelled;
use super::pool::{Pool, Subject};
use super::{Choice, Match, SelectError, Staleness};
use crate::db::{Evidence, Objective, Record, Snapshot};
use crate::kernel::{Case, Instance};
use crate::model::{Correction, CostModel, Fit};
use crate::space::Config;

/// Records whose configurations compete for a new shape, and those tried when none of theirs is legal.
const NEIGHBOURS: usize = 8;
const LAST_RESORT_NEIGHBOURS: usize = 256;
/// Of each record: its winner and first runners-up.
const CANDIDATES: usize = 5;
/// Within this many doublings, a winner that the model finds about as efficient here as at home is taken
/// without a contest. That saves some forty estimates, and costs at most the tolerance by the model.
const CLOSE: f32 = 0.5;
const CLOSE_TOLERANCE: f64 = 0.02;
/// What a doubling of distance counts against a candidate, as a share of its time. A measured winner holds
/// what the model does not know, which fades with distance; among modelled ones this only breaks ties.
const MEASURED_DISTANCE_COST: f64 = 0.03;
const MODELLED_DISTANCE_COST: f64 = 0.001;
/// With fewer measured times, the model is not corrected.
const MIN_MEASUREMENTS: usize = 48;

struct Candidate {
    config: Arc<Config>,
    /// The log of how much slower it was measured than the model says, beside the same for its record's winner.
    log_residual: f64,
}

/// What is worked out once of a record.
struct Neighbour {
    record: Arc<Record>,
    stale: Staleness,
    /// The record's own problem; None if the kernel no longer takes it.
    home: Option<Case>,
    /// The winner's modelled time at home, over the time at the chip's peaks.
    inefficiency: Option<f64>,
    winner: Candidate,
    runners_up: OnceLock<Vec<Candidate>>,
}

/// A candidate that is legal for the shape asked, and fits.
struct Competitor {
    entry: usize,
    config: Arc<Config>,
    instance: Instance,
    time_us: Option<f64>,
    is_altered: bool,
}

impl Competitor {
    fn cost(&self) -> Option<f64> {
        Some(self.time_us? / self.instance.work())
    }
}

pub struct Ranker {
    own: Arc<Snapshot>,
    subject: Arc<Subject>,
    model: CostModel,
    /// Before it learned from refusals: a record that this compiler refuses is still a sound record.
    manifests_model: CostModel,
    pool: Pool,
    neighbours: Vec<OnceLock<Box<Neighbour>>>,
}

impl Ranker {
    pub fn new(own: &Arc<Snapshot>, subject: Subject) -> Result<Self, SelectError> {
        let (pool, mut model) = (Pool::gather(own, &subject), CostModel::new(&subject.kernel)?);
        let manifests_model = model.clone();
        for refusal in &subject.refused {
            if let Some((fit, buffers)) = &refusal.verdict {
                model.learn(&refusal.instance, *fit, buffers);
            }
        }
        let neighbours = (0..pool.len()).map(|_| OnceLock::new()).collect();
        Ok(Self {
            own: Arc::clone(own),
            subject: Arc::new(subject),
            model,
            manifests_model,
            pool,
            neighbours,
        })
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn choose(&self, sizes: &[i64]) -> Result<Choice, SelectError> {
        let case = self.subject.case(sizes)?;
        if let Some(entry) = self.pool.exact(sizes)
            && let neighbour = self.neighbour(entry)?
            && let Some(entrant) = self.enter(&case, entry, neighbour, &neighbour.winner)
        {
            return self.recorded(entrant, sizes);
        }
        if self.subject.objective == Objective::Energy {
            return self.nearest(sizes);
        }
        let settled = match self.workload_near(sizes)? {
            Some(members) => self.contest(&case, &members, None)?,
            None => self.close_winner(&case, sizes)?,
        };
        if let Some(entrant) = settled {
            return self.recorded(entrant, sizes);
        }
        let correction = self.correction(sizes);
        let correction = correction.as_ref();
        let modelled = || Modelled::new(&self.model, correction, &case, &self.subject);
        for count in [NEIGHBOURS, LAST_RESORT_NEIGHBOURS] {
            let nearest = self.pool.nearest(sizes, count);
            let Some(entrant) = self.contest(&case, &nearest, correction)? else { continue };
            let may_improve = self.subject.improves && nearest[0].1 > CLOSE;
            return match self
                .corrected_cost(&entrant, correction)
                .filter(|_| may_improve)
                .and_then(|cost| modelled().ok()?.improve(&entrant.config, cost))
            {
                Some(better) => {
                    let record = Some(Arc::clone(&self.neighbour(entrant.entry)?.record));
                    Ok(Choice {
                        record,
                        shipped: self.pool.is_shipped(entrant.entry),
                        ..self.unrecorded(&better, sizes)
                    })
                }
                None => self.recorded(entrant, sizes),
            };
        }
        Ok(self.unrecorded(&modelled()?.first_choice()?, sizes))
    }

    /// The model's error, learned from the measured trials of this chip's records that are nearest to `sizes`.
    fn correction(&self, sizes: &[i64]) -> Option<Correction> {
        if !self.pool.has_measured() || !self.model.is_described() {
            return None;
        }
        let nearest = self
            .pool
            .nearest(sizes, NEIGHBOURS)
            .into_iter()
            .filter_map(|(entry, _)| self.neighbour(entry).ok());
        let usable = nearest.filter(|one| {
            let record = &one.record;
            record.key.device == self.subject.device.name
                && !one.stale.template
                && !record.trial_times.is_empty()
        });
        let measured: Vec<_> = usable.flat_map(|one| one.record.measurements(&self.subject.kernel)).collect();
        (measured.len() >= MIN_MEASUREMENTS).then(|| Correction::fit(&self.model, &measured))
    }

    fn corrected_cost(&self, competitor: &Competitor, correction: Option<&Correction>) -> Option<f64> {
        let Some(correction) = correction else { return competitor.cost() };
        Some(correction.estimate(&self.model, &competitor.instance)? / competitor.instance.work())
    }

    /// If the user's nearest record is part of a workload with few configurations, that workload's records.
    fn workload_near(&self, sizes: &[i64]) -> Result<Option<Vec<(usize, f32)>>, SelectError> {
        let among = |entry| {
            let record = self.pool.record(&self.own, entry)?;
            Ok::<_, SelectError>(record.shared.as_ref().map(|shared| &shared.among))
        };
        let mut nearest = [1, NEIGHBOURS].into_iter().flat_map(|count| self.pool.nearest(sizes, count));
        let own = nearest.find(|(entry, _)| !self.pool.is_shipped(*entry));
        let Some(few) = own.map(|(entry, _)| among(entry)).transpose()?.flatten() else { return Ok(None) };
        let mut members = self.pool.nearest(sizes, LAST_RESORT_NEIGHBOURS);
        members.retain(|(entry, _)| among(*entry).is_ok_and(|theirs| theirs == Some(few)));
        Ok(Some(members))
    }

    pub fn nearest(&self, sizes: &[i64]) -> Result<Choice, SelectError> {
        let (case, mut tried) = (self.subject.case(sizes)?, 0);
        for count in [1, NEIGHBOURS, LAST_RESORT_NEIGHBOURS] {
            for (entry, _) in self.pool.nearest(sizes, count).into_iter().skip(tried) {
                let neighbour = self.neighbour(entry)?;
                if let Some(entrant) = self.admit(&case, entry, neighbour, &neighbour.winner, false) {
                    return self.recorded(entrant, sizes);
                }
            }
            tried = count;
        }
        match self.subject.objective {
            Objective::Time => self.choose(sizes),
            Objective::Energy => Err(SelectError::NoEnergyRecord {
                problem: case.kernel().describe(case.problem()),
                device: case.device().name.clone(),
            }),
        }
    }

    fn close_winner(&self, case: &Case, sizes: &[i64]) -> Result<Option<Competitor>, SelectError> {
        let Some(&(entry, ..=CLOSE)) = self.pool.nearest(sizes, 1).first() else { return Ok(None) };
        let neighbour = self.neighbour(entry)?;
        let holds_up = |entrant: &Competitor| match (entrant.cost(), neighbour.inefficiency) {
            (Some(us), Some(at_home)) => us / at_peak_us(case) <= at_home * (1.0 + CLOSE_TOLERANCE),
            _ => true,
        };
        Ok(self.enter(case, entry, neighbour, &neighbour.winner).filter(holds_up))
    }

    fn contest(
        &self,
        case: &Case,
        nearest: &[(usize, f32)],
        correction: Option<&Correction>,
    ) -> Result<Option<Competitor>, SelectError> {
        let mut best: Option<(f64, Competitor)> = None;
        let mut seen: Vec<&Config> = Vec::new();
        for &(entry, distance) in nearest {
            let neighbour = self.neighbour(entry)?;
            let uncertainty = f64::from(distance)
                * if self.pool.has_measured() { MEASURED_DISTANCE_COST } else { MODELLED_DISTANCE_COST };
            for candidate in [&neighbour.winner].into_iter().chain(self.runners_up(neighbour)) {
                if seen.contains(&&*candidate.config) {
                    continue;
                }
                seen.push(&candidate.config);
                let Some(entrant) = self.enter(case, entry, neighbour, candidate) else { continue };
                if !self.model.is_described() {
                    return Ok(Some(entrant));
                }
                // A correction has learned the residuals already.
                let residual = if correction.is_some() { 0.0 } else { candidate.log_residual };
                let score = self.corrected_cost(&entrant, correction).unwrap_or(f64::MAX).ln()
                    + residual
                    + uncertainty;
                if best.as_ref().is_none_or(|(least, _)| score < *least) {
                    best = Some((score, entrant));
                }
            }
        }
        Ok(best.map(|(_, entrant)| entrant))
    }

    fn neighbour(&self, entry: usize) -> Result<&Neighbour, SelectError> {
        if let Some(neighbour) = self.neighbours[entry].get() {
            return Ok(neighbour);
        }
        let record = Arc::clone(self.pool.record(&self.own, entry)?);
        record.check(Some((&self.subject.kernel, &self.manifests_model)))?;
        let chip = record.key.chip(record.gpu.as_ref());
        let home = chip.and_then(|chip| self.subject.kernel.on(&chip, &record.key.problem).ok());
        let inefficiency =
            home.as_ref().and_then(|home| Some(self.cost(home, &record.config)? / at_peak_us(home)));
        let winner = Candidate { config: Arc::new(record.config.clone()), log_residual: 0.0 };
        let stale = self.subject.staleness(&record);
        let neighbour = Neighbour { record, stale, home, inefficiency, winner, runners_up: OnceLock::new() };
        Ok(self.neighbours[entry].get_or_init(|| Box::new(neighbour)))
    }

    fn runners_up<'a>(&self, neighbour: &'a Neighbour) -> &'a [Candidate] {
        let Neighbour { record, home, .. } = neighbour;
        let measured_over_modelled = |config: &Config, us: f64| {
            let home = home.as_ref().filter(|_| record.evidence == Evidence::Measured)?;
            Some((us / self.model.estimate(&home.instance(config).ok()?)?.time_us).ln())
        };
        neighbour.runners_up.get_or_init(|| {
            let of_winner = measured_over_modelled(&record.config, record.time_us);
            let runners_up = record.runners_up.iter().take(CANDIDATES - 1).map(|other| {
                let both = measured_over_modelled(&other.config, other.time_us).zip(of_winner);
                Candidate {
                    config: Arc::new(other.config.clone()),
                    log_residual: both.map_or(0.0, |(own, winner)| own - winner),
                }
            });
            runners_up.collect()
        })
    }

    /// Modelled time for a unit of work.
    fn cost(&self, case: &Case, config: &Config) -> Option<f64> {
        let instance = case.instance(config).ok()?;
        Some(self.model.estimate(&instance)?.time_us / instance.work())
    }

    fn enter(
        &self,
        case: &Case,
        entry: usize,
        neighbour: &Neighbour,
        candidate: &Candidate,
    ) -> Option<Competitor> {
        self.admit(case, entry, neighbour, candidate, true)
    }

    fn admit(
        &self,
        case: &Case,
        entry: usize,
        neighbour: &Neighbour,
        candidate: &Candidate,
        is_timed: bool,
    ) -> Option<Competitor> {
        let is_edited = neighbour.stale.template;
        let altered = case.adapt(&candidate.config, is_edited).ok()?;
        let is_altered = altered.is_some();
        let config = altered.map_or_else(|| Arc::clone(&candidate.config), Arc::new);
        let breaks_pins = self.subject.pins.iter().any(|(name, value)| config.get(name) != Some(value));
        if breaks_pins || self.subject.is_refused(&config) {
            return None;
        }
        let instance = case.shared_instance(Arc::clone(&config)).ok()?;
        let (needed, time_us) = match is_timed {
            true => self.model.assess(&instance).unzip(),
            false => (self.model.occupancy(&instance), None),
        };
        // The compiler has the last word, and it accepted as much as this at the record's own shape.
        let was_accepted = || {
            let at_home = neighbour.home.as_ref().filter(|_| !is_edited)?.instance(&config).ok()?;
            Some(self.subject.refused.is_empty() && self.model.occupancy(&at_home) == needed)
        };
        let fits = needed.as_ref().is_none_or(|needed| needed.fit == Fit::Fits) || was_accepted()?;
        fits.then_some(Competitor { entry, config, instance, time_us, is_altered })
    }

    fn recorded(&self, entrant: Competitor, sizes: &[i64]) -> Result<Choice, SelectError> {
        let &Neighbour { ref record, stale, .. } = self.neighbour(entrant.entry)?;
        let (key, subject) = (&record.key, &self.subject);
        let is_exact = key.problem == *entrant.instance.case().problem()
            && key.device == subject.device.name
            && key.pinned == subject.pins
            && *entrant.config == record.config;
        // The compiler saw it at the record's shape. Tiles that grow with the shape may not fit at another.
        let takes_as_much = || {
            let at_home =
                self.neighbour(entrant.entry).ok()?.home.as_ref()?.instance(&entrant.config).ok()?;
            Some(self.model.occupancy(&at_home)? == self.model.occupancy(&entrant.instance)?)
        };
        let verified = !stale.any()
            && !entrant.is_altered
            && key.problem.variant == subject.variant
            && (key.problem == *entrant.instance.case().problem() || takes_as_much() == Some(true));
        Ok(Choice {
            config: entrant.config,
            grid: entrant.instance.grid().to_vec(),
            matched: if is_exact { Match::Exact } else { Match::Nearest },
            time_us: if is_exact {
                record.time_unknown.is_none().then_some(record.time_us)
            } else {
                entrant.time_us
            },
            evidence: if is_exact { record.evidence } else { Evidence::Modelled },
            record: Some(Arc::clone(record)),
            shipped: self.pool.is_shipped(entrant.entry),
            stale,
            verified,
            refused: Vec::new(),
            subject: Arc::clone(subject),
            sizes: sizes.into(),
        })
    }

    fn unrecorded(&self, instance: &Instance, sizes: &[i64]) -> Choice {
        Choice {
            config: Arc::new(instance.config().clone()),
            grid: instance.grid().to_vec(),
            matched: Match::Model,
            time_us: self.model.estimate(instance).map(|estimate| estimate.time_us),
            evidence: Evidence::Modelled,
            record: None,
            shipped: false,
            stale: Staleness::default(),
            verified: false,
            refused: Vec::new(),
            subject: Arc::clone(&self.subject),
            sizes: sizes.into(),
        }
    }
}

/// The time of a case's useful work at the chip's peaks: a yardstick that no configuration changes.
fn at_peak_us(case: &Case) -> f64 {
    let device = case.device();
    let computing = case.flops().unwrap_or(0.0) / (device.fp16_tflops() * 1e6);
    let moving = case.bytes().unwrap_or(0.0) / (f64::from(device.memory_gb_per_s) * 1e3);
    computing.max(moving)
}
