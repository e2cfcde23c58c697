//! A solve from start to end, and the benchmark's test of it.

use std::time::{Duration, Instant};

use faer::{Col, ColRef};

use super::factor::{Factors, factor};
use super::gmres::{Preconditioned, Refined, THRESHOLD, refine};
use super::inverter;
use super::local::{LocalSystem, largest};
use super::rank::Rank;
use super::{HplError, Options, Phases, Plan, Report, System};
use crate::apps::Workbench;
use crate::db::Evidence;

/// The unit roundoff, as the benchmark's test has it.
const EPS: f64 = f64::EPSILON / 2.0;

/// A solution that has passed the benchmark's test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Solution {
    pub x: Vec<f64>,
    pub report: Report,
}

/// How far a solve has got.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Stage {
    Compiling,
    Loading,
    /// With this share of the arithmetic done.
    Factoring(f64),
    Refining {
        iterations: usize,
        scaled_residual: f64,
    },
}

/// Solves `system` to FP64 accuracy, or says why not. Under MPI every rank calls it, and every rank gets the result.
pub fn solve(
    bench: &mut Workbench,
    system: System,
    options: &Options,
    progress: impl FnMut(Stage),
) -> Result<Solution, HplError> {
    Plan::new(bench, &system, options, bench.world().size())?.run(bench, system, progress)
}

impl Plan {
    pub(crate) fn run(
        &self,
        bench: &mut Workbench,
        system: System,
        mut progress: impl FnMut(Stage),
    ) -> Result<Solution, HplError> {
        let mut since = Instant::now();
        let mut lap = || 1e6 * std::mem::replace(&mut since, Instant::now()).elapsed().as_secs_f64();
        let (is_present, mut phases) = (bench.is_present(), Phases::default());
        progress(Stage::Compiling);
        let memory = format!("free memory on the {}", if is_present { bench.runs_on() } else { "host" });
        let session = bench.session()?;
        self.layout.check_memory(session.free_memory()?, &memory)?;
        let mut rank = Rank::open(session, self.layout, &self.kernels)?;
        phases.setup_us = lap();

        progress(Stage::Loading);
        let system = LocalSystem::load(&mut rank, system, &self.kernels)?;
        let mut inverter = inverter::open(&mut rank, &system, &self.kernels)?;
        rank.resources.session.synchronize()?;
        rank.resources.session.open_account()?;
        phases.load_us = lap();

        let factors = factor(&mut rank, inverter.as_mut(), |done| progress(Stage::Factoring(done)))?;
        (phases.factor_us, phases.diagonal_us) = (lap(), 1e6 * factors.inverting.as_secs_f64());

        // The benchmark wants only to pass. A user's system is taken as far as LAPACK's dsgesv takes it.
        let aim = if self.is_benchmark { THRESHOLD / 4.0 } else { (self.layout.n as f64).sqrt().recip() };
        let mut solver = Solver { rank, system, factors, substituting: Duration::ZERO };
        let Refined { x, mut residuals } = refine(&mut solver, aim, |so_far| {
            let iterations = so_far.len() - 1;
            progress(Stage::Refining { iterations, scaled_residual: so_far[iterations] });
        })?;
        (phases.refine_us, phases.substitute_us) = (lap(), 1e6 * solver.substituting.as_secs_f64());

        solver.rank.resources.session.stop_account()?;
        let [as_given, as_scaled] = solver.check(x.as_ref())?;
        let (iterations, worse) = (residuals.len() - 1, largest([as_given, as_scaled].into_iter()));
        residuals[iterations] = worse;
        let (time_us, evidence) = match is_present {
            true => (phases.factor_us + phases.refine_us, Evidence::Measured),
            false => (self.modelled_us(iterations)?, Evidence::Modelled),
        };
        let report = Report {
            scaled_residual: Some(as_given),
            passed: Some(worse < THRESHOLD),
            iterations: Some(iterations),
            residuals,
            phases: Some(phases),
            ..self.report(time_us, evidence)
        };
        if report.passed != Some(true) {
            return Err(HplError::NotConverged(Box::new(report)));
        }
        solver.refuse_empty_test(x.as_ref())?;
        Ok(Solution { x: solver.unscaled(x.as_ref()).collect(), report })
    }
}

struct Solver<'a> {
    rank: Rank<'a>,
    system: LocalSystem,
    factors: Factors,
    substituting: Duration,
}

impl Solver<'_> {
    fn unscaled(&self, x: ColRef<f64>) -> impl Iterator<Item = f64> {
        x.iter().zip(&self.system.column_scales).map(|(x, scale)| x * scale)
    }

    /// Of the system as given, and as scaled. The first alone would overlook the rows with small entries.
    fn scaled_residuals(&self, x: ColRef<f64>, r: ColRef<f64>) -> [f64; 2] {
        let LocalSystem { rhs, row_scales, norms, .. } = &self.system;
        let given = |rows: ColRef<f64>| largest(rows.iter().zip(row_scales).map(|(row, scale)| row / scale));
        let scaled = |any: ColRef<f64>| largest(any.iter().copied());
        let sizes = [
            [given(r), norms[0], largest(self.unscaled(x)), given(rhs.as_ref())],
            [scaled(r), norms[1], scaled(x), scaled(rhs.as_ref())],
        ];
        sizes.map(|[r, a, x, b]| match a * x + b {
            bound if !x.is_finite() || bound.is_nan() => f64::NAN,
            _ if r == 0.0 => 0.0,
            bound => r / bound / (EPS * rhs.nrows() as f64),
        })
    }

    /// The test proper, on the host, so that no kernel vouches for itself.
    fn check(&mut self, x: ColRef<f64>) -> Result<[f64; 2], HplError> {
        self.system.leave_device();
        let r = &self.system.rhs - self.system.multiply(&mut self.rank, x)?;
        Ok(self.scaled_residuals(x, r.as_ref()))
    }

    /// A singular system can pass with a solution so large that the test allows a residual the size of `b`.
    fn refuse_empty_test(&self, x: ColRef<f64>) -> Result<(), HplError> {
        let condition = self.system.norms[1] * x.norm_max() / self.system.rhs.norm_max();
        if THRESHOLD * EPS * x.nrows() as f64 * condition >= 1.0 {
            return Err(HplError::Singular(format!("its condition number is over {condition:.0e}")));
        }
        Ok(())
    }
}

impl Preconditioned for Solver<'_> {
    fn rhs(&self) -> ColRef<'_, f64> {
        self.system.rhs.as_ref()
    }

    fn multiply(&mut self, x: ColRef<f64>) -> Result<Col<f64>, HplError> {
        self.system.multiply(&mut self.rank, x)
    }

    fn precondition(&mut self, r: ColRef<f64>) -> Result<Col<f64>, HplError> {
        let began = Instant::now();
        let solved = self.factors.solve(&mut self.rank, r);
        self.substituting += began.elapsed();
        solved
    }

    fn scaled_residual(&self, x: ColRef<f64>, r: ColRef<f64>) -> f64 {
        largest(self.scaled_residuals(x, r).into_iter())
    }
}
