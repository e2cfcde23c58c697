//! Serving a workload with a few configurations, once each of its shapes has been swept.
//!
//! Trying every shape's favourites on every other shape would cost more than the sweeps did. So the few are
//! chosen on estimates, only what that choice relies on is tried, and they are chosen again, until the choice
//! relies on trials alone.

use indexmap::IndexSet;
use serde::Serialize;

use super::{CaseTuner, Sweep, SweepError};
use crate::db::{Record, RunnerUp, Shared};
use crate::kernel::{Case, Instance};
use crate::search::cover;
use crate::space::Config;
use crate::tune::Progress;

/// Of each shape: its winner and its first runners-up.
const CANDIDATES_PER_SHAPE: usize = 4;

/// A shape of the workload, as its own sweep left it.
pub struct WeightedShape<'a> {
    pub case: &'a Case,
    /// How often it runs.
    pub weight: f64,
    pub own: &'a Record,
}

/// The few configurations, and what the workload pays for having so few.
#[derive(Debug, Default, Serialize)]
pub struct Portfolio {
    /// In the order of the demands.
    #[serde(skip)]
    pub records: Vec<Record>,
    pub configs: Vec<Config>,
    /// The workload's time, and what it would be with each shape's own winner.
    pub time_us: f64,
    pub own_time_us: f64,
    /// The same two for energy, where that is the objective.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_uj: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_energy_uj: Option<f64>,
    /// Of the shape that loses most, in what is minimised.
    pub worst_slowdown: f64,
}

/// What is known of one configuration on one shape. Costs are times or energies for a unit of work.
#[derive(Clone, Copy)]
enum Cell {
    Useless,
    /// With the model's time, if it has one.
    Untried(Option<f64>),
    Tried {
        cost: f64,
        time_us: f64,
        energy_uj: Option<f64>,
    },
}

/// A row for each shape, a column for each candidate.
struct Matrix {
    candidates: IndexSet<Config>,
    rows: Vec<Vec<Cell>>,
    /// What the stored trials say, which spares trying a cell again.
    stored: Vec<Vec<Option<Cell>>>,
    /// The tried cost of each shape's own winner, and the model's.
    own: Vec<(f64, Option<f64>)>,
}

impl Sweep {
    /// Picks at most `most` configurations for the least total cost, and stores one of them for each shape.
    pub fn share(
        &mut self,
        demands: &[WeightedShape],
        pins: &Config,
        most: usize,
        report: &mut dyn FnMut(Progress),
    ) -> Result<Portfolio, SweepError> {
        let mut matrix = self.matrix(demands, pins)?;
        let mut tried = 0;
        loop {
            let choices = matrix.choose(demands, most)?;
            let is_untried =
                |(row, column): &(usize, usize)| matches!(matrix.rows[*row][*column], Cell::Untried(_));
            let untried: Vec<(usize, usize)> =
                choices.iter().copied().enumerate().filter(is_untried).collect();
            if !untried.is_empty() {
                report(Progress::Trying { done: tried, most: tried + untried.len(), best: None });
                tried += untried.len();
                self.try_cells(&mut matrix, &untried, demands, pins)?;
                continue;
            }
            report(Progress::Checking);
            if let Some(portfolio) = self.confirm(&mut matrix, &choices, demands, pins)? {
                self.database.store(&portfolio.records)?;
                return Ok(portfolio);
            }
        }
    }

    fn matrix(&mut self, demands: &[WeightedShape], pins: &Config) -> Result<Matrix, SweepError> {
        let mut candidates = IndexSet::new();
        for WeightedShape { case, own, .. } in demands {
            let favourites =
                [&own.config].into_iter().chain(own.runners_up.iter().map(|runner| &runner.config));
            candidates.extend(favourites.take(CANDIDATES_PER_SHAPE).cloned());
            // Winners are specialists; the defaults are what a kernel's author trusts for any shape.
            let defaults = case.with_defaults(&own.key.pinned)?.into_iter();
            candidates.insert(defaults.filter(|(name, _)| own.config.contains_key(name)).collect());
        }
        let (mut rows, mut stored, mut own) = (Vec::new(), Vec::new(), Vec::new());
        for demand in demands {
            self.reopened(demand.case, pins, |tuner| {
                let winner = demand.case.instance(&demand.own.config)?;
                // With no chip, the choice starts from the records alone, and so is the same after an import.
                let measured = |config| tuner.tried(config).filter(|_| tuner.evaluator.bench.target.present);
                let cell = |config| measured(config).unwrap_or_else(|| tuner.cell(config, demand.own));
                rows.push(candidates.iter().map(cell).collect());
                stored.push(candidates.iter().map(|config| tuner.tried(config)).collect());
                own.push((demand.own.cost() / winner.work(), tuner.evaluator.ranking.cost_of(&winner)));
                Ok(())
            })?;
        }
        Ok(Matrix { candidates, rows, stored, own })
    }

    /// The cells are compiled together, whatever their shapes.
    fn try_cells(
        &mut self,
        matrix: &mut Matrix,
        cells: &[(usize, usize)],
        demands: &[WeightedShape],
        pins: &Config,
    ) -> Result<(), SweepError> {
        let mut cells = cells.to_vec();
        cells.retain(|&(row, column)| {
            matrix.stored[row][column].map(|cell| matrix.rows[row][column] = cell).is_none()
        });
        let instance =
            |&(row, column): &(usize, usize)| demands[row].case.instance(&matrix.candidates[column]);
        let instances = cells.iter().map(instance).collect::<Result<Vec<Instance>, _>>()?;
        let verdicts = self.bench.compiler.compile(&instances)?;
        for ((&(row, column), instance), verdict) in cells.iter().zip(&instances).zip(verdicts) {
            matrix.rows[row][column] = self.reopened(instance.case(), pins, |tuner| {
                tuner.enter_compiled(instance, verdict)?;
                Ok(tuner.tried(instance.config()).unwrap_or(Cell::Useless))
            })?;
        }
        Ok(())
    }

    /// Holds each choice to a winner's checks. None if one fails them, which the matrix then knows.
    fn confirm(
        &mut self,
        matrix: &mut Matrix,
        choices: &[usize],
        demands: &[WeightedShape],
        pins: &Config,
    ) -> Result<Option<Portfolio>, SweepError> {
        let members: IndexSet<usize> = choices.iter().copied().collect();
        let configs: Vec<Config> = members.iter().map(|column| matrix.candidates[*column].clone()).collect();
        let mut portfolio = Portfolio { configs, worst_slowdown: 1.0, ..Portfolio::default() };
        for (row, (WeightedShape { case, weight, own }, &column)) in demands.iter().zip(choices).enumerate() {
            let config = &matrix.candidates[column];
            let record = match *config == own.config {
                true => Some(Record::clone(own)),
                false => self.reopened(case, pins, |tuner| tuner.record_of(config))?,
            };
            let Some(mut record) = record else {
                matrix.rows[row][column] = Cell::Useless;
                return Ok(None);
            };
            let (work, own_work) = (case.instance(config)?.work(), case.instance(&own.config)?.work());
            portfolio.time_us += weight * record.time_us / work;
            portfolio.own_time_us += weight * own.time_us / own_work;
            if record.energy.is_some() {
                *portfolio.energy_uj.get_or_insert(0.0) += weight * record.cost() / work;
                *portfolio.own_energy_uj.get_or_insert(0.0) += weight * own.cost() / own_work;
            }
            portfolio.worst_slowdown = portfolio.worst_slowdown.max(record.cost() / work / matrix.own[row].0);
            record.trials = own.trials;
            record.runners_up = matrix.other_members(row, column, &members);
            record.shared = Some(Shared {
                among: portfolio.configs.clone(),
                own_config: own.config.clone(),
                own_time_us: own.time_us,
                own_energy_uj: own.energy.as_ref().map(|energy| energy.energy_uj),
            });
            portfolio.records.push(record);
        }
        Ok(Some(portfolio))
    }

    /// Works on a swept shape's trials again.
    fn reopened<T>(
        &mut self,
        case: &Case,
        pins: &Config,
        work: impl FnOnce(&mut CaseTuner) -> Result<T, SweepError>,
    ) -> Result<T, SweepError> {
        self.with_tuner(case, pins, false, &mut |_| {}, work)
    }
}

impl CaseTuner<'_> {
    /// None where there is no trial, or one that was too slow to be metered.
    fn tried(&self, config: &Config) -> Option<Cell> {
        let trial = self.log.get(config)?;
        let Some(time_us) = self.time_us(trial) else { return Some(Cell::Useless) };
        Some(Cell::Tried { cost: self.score(trial)?, time_us, energy_uj: trial.energy_uj() })
    }

    /// By the shape's record and the model. A configuration for another variant may have other parameters
    /// than the record's, and is then of no use here.
    fn cell(&self, config: &Config, own: &Record) -> Cell {
        let Ok(instance) = self.evaluator.case.instance(config) else { return Cell::Useless };
        let tried =
            |cost: f64, time_us, energy_uj| Cell::Tried { cost: cost / instance.work(), time_us, energy_uj };
        if *config == own.config {
            tried(own.cost(), own.time_us, own.energy.as_ref().map(|energy| energy.energy_uj))
        } else if let Some(other) = own.runners_up.iter().find(|other| other.config == *config) {
            tried(other.cost(), other.time_us, other.energy_uj)
        } else if config.keys().eq(own.config.keys()) && self.evaluator.ranking.fits(&instance) {
            Cell::Untried(self.evaluator.ranking.cost_of(&instance))
        } else {
            Cell::Useless
        }
    }
}

impl Matrix {
    /// The column that serves each row.
    fn choose(&self, demands: &[WeightedShape], most: usize) -> Result<Vec<usize>, SweepError> {
        let usual: Vec<f64> = (0..self.candidates.len()).map(|column| self.usual_slowdown(column)).collect();
        let weighted = |(row, demand): (usize, &WeightedShape)| {
            let (own, own_modelled) = self.own[row];
            let cost = |(cell, usual): (&Cell, &f64)| match *cell {
                Cell::Useless => f64::INFINITY,
                Cell::Tried { cost, .. } => cost,
                // The shape's own sweep found nothing faster, so nothing is expected to be.
                Cell::Untried(modelled) => {
                    own * modelled.zip(own_modelled).map_or(*usual, |(a, b)| a / b).max(1.0)
                }
            };
            self.rows[row].iter().zip(&usual).map(|entry| demand.weight * cost(entry)).collect()
        };
        let costs: Vec<Vec<f64>> = demands.iter().enumerate().map(weighted).collect();
        let chosen = cover(&costs, most);
        let serve = |(row, demand): (&Vec<f64>, &WeightedShape)| {
            let able = chosen.iter().copied().filter(|column| row[*column].is_finite());
            able.min_by(|a, b| row[*a].total_cmp(&row[*b])).ok_or_else(|| SweepError::TooFewConfigs {
                most,
                problem: demand.case.kernel().describe(demand.case.problem()),
            })
        };
        costs.iter().zip(demands).map(serve).collect()
    }

    /// The geometric mean over the shapes where a column was tried: the estimate for a kernel without a model.
    fn usual_slowdown(&self, column: usize) -> f64 {
        let log = |(row, (own, _)): (&Vec<Cell>, &(f64, _))| match row[column] {
            Cell::Tried { cost, .. } => Some((cost / own).ln()),
            _ => None,
        };
        let logs: Vec<f64> = self.rows.iter().zip(&self.own).filter_map(log).collect();
        (logs.iter().sum::<f64>() / logs.len().max(1) as f64).exp()
    }

    /// Those of `members` that were tried on a row besides its own `column`, best first.
    fn other_members(&self, row: usize, column: usize, members: &IndexSet<usize>) -> Vec<RunnerUp> {
        let runner_up = |other: &usize| {
            let Cell::Tried { time_us, energy_uj, .. } = self.rows[row][*other] else { return None };
            Some(RunnerUp { config: self.candidates[*other].clone(), time_us, energy_uj, tie: false })
        };
        let mut others: Vec<RunnerUp> =
            members.iter().filter(|other| **other != column).filter_map(runner_up).collect();
        others.sort_by(|a, b| a.cost().total_cmp(&b.cost()));
        others
    }
}
