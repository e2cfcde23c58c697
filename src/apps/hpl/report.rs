//! What a solve did, and how long it took.

use std::sync::Arc;

use serde::Serialize;

use super::Plan;
use crate::db::Evidence;
use crate::select::Choice;

/// The account of one solve. What only a run can tell is `None` or empty after a dry run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub n: usize,
    /// The side of a block.
    pub block: usize,
    /// The panels in one update of the trailing matrix.
    pub fused: usize,
    /// The rows and columns of the grid of ranks.
    pub grid: [usize; 2],
    /// What the rank with the largest share holds on its device.
    pub device_bytes: u64,
    /// Factorisation and refinement, which is what the benchmark times.
    pub time_us: f64,
    /// `2/3 n^3 + 3/2 n^2` over that time.
    pub gflops: f64,
    /// Modelled where the chip is absent.
    pub evidence: Evidence,
    /// `|A x - b| / (eps n (|A| |x| + |b|))` in infinity norms, from the host. Under 16 passes.
    pub scaled_residual: Option<f64>,
    pub passed: Option<bool>,
    /// Of GMRES; the benchmark allows 50.
    pub iterations: Option<usize>,
    /// The scaled residual from the factors alone, then after each iteration: the worse of the system's as given
    /// and as equilibrated. Those between the first and the last may be GMRES's estimates.
    pub residuals: Vec<f64>,
    /// Where the FP64 products of the refinement are taken: `host` or `device`.
    pub residuals_on: &'static str,
    /// Where the diagonal blocks are inverted: `host` or `device`.
    pub diagonals_on: &'static str,
    pub phases: Option<Phases>,
    /// For the trailing update, the panels' update and solve, and substitution; then, where they are used, for
    /// the generator, the FP64 product and the inversion of diagonal blocks.
    pub kernels: Vec<Arc<Choice>>,
}

/// Wall-clock times on this rank, measured on the chip or in the simulator.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Phases {
    /// Starting the worker, allocating and compiling. Not in the benchmark's time.
    pub setup_us: f64,
    /// Generating or reading the matrix. Not in the benchmark's time.
    pub load_us: f64,
    pub factor_us: f64,
    /// The host's part of `factor_us`, on diagonal blocks, while the device updates the trailing matrix.
    /// It is zero where the device inverts them.
    pub diagonal_us: f64,
    pub refine_us: f64,
    /// The part of `refine_us` in triangular solves.
    pub substitute_us: f64,
}

impl Plan {
    pub(super) fn report(&self, time_us: f64, evidence: Evidence) -> Report {
        let layout = &self.layout;
        Report {
            n: layout.n,
            block: layout.nb,
            fused: layout.fused,
            grid: layout.grid(),
            device_bytes: layout.device_bytes(),
            time_us,
            gflops: flops(layout.n) / time_us / 1e3,
            evidence,
            scaled_residual: None,
            passed: None,
            iterations: None,
            residuals: Vec::new(),
            residuals_on: if self.kernels.product.is_some() { "device" } else { "host" },
            diagonals_on: if self.kernels.invert.is_some() { "device" } else { "host" },
            phases: None,
            kernels: self.kernels.choices(),
        }
    }
}

/// The benchmark's count, whatever refinement adds.
pub(super) fn flops(n: usize) -> f64 {
    (2.0 / 3.0 * n as f64 + 1.5) * (n as f64).powi(2)
}
