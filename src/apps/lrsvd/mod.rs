//! Low-rank singular value decomposition.
//!
//! ```no_run
//! use ascend_tune::Workbench;
//! use ascend_tune::lrsvd::{Keep, Options, decompose};
//! use ascend_tune::matrix::Matrix;
//!
//! let matrix = Matrix::read("a.npy")?;
//! let mut bench = Workbench::open("910b", None, None)?;
//! let svd = decompose(&mut bench, &matrix, Keep::Rank(10), &Options::default(), |_| ())?;
//! println!("{:?}", svd.singular_values);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod control;
mod convergence;
mod error;
mod generate;
mod kernels;
mod profile;
mod request;
mod shifted_qr;
mod solve;
mod subspace;
mod twisted;

use std::sync::Arc;

use serde::Serialize;

pub use error::LrsvdError;
pub(crate) use generate::{power_law, with_singular_values};
pub(crate) use request::Request;
pub use request::{Keep, Options};
pub use solve::decompose;

use super::matrix::Matrix;
use crate::db::Evidence;
use crate::select::Choice;

/// `A ≈ U diag(singular_values) Vᵀ`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Svd {
    /// Largest first.
    pub singular_values: Vec<f64>,
    /// A column for each value. None with [`Options::values_only`].
    pub u: Option<Matrix>,
    /// A column for each value. None with [`Options::values_only`].
    pub v: Option<Matrix>,
    pub report: Report,
}

/// What a decomposition did, and how long it took.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The vectors in the last subspace: the rank and its oversampling.
    pub subspace: usize,
    /// Power iterations in that subspace.
    pub iterations: usize,
    /// The most projections that any vector took to become orthogonal: `n_loop`, unless that was too few.
    pub most_projections: usize,
    /// Whether the values reached [`Options::accuracy`]. None, as not checked, with [`Options::iterations`].
    pub converged: Option<bool>,
    /// The most that a value is estimated to fall short by, over the largest value.
    pub estimated_error: Option<f64>,
    /// The share of the matrix's squared Frobenius norm that the values account for.
    pub explained: f64,
    /// The sum of the phases: from the matrix on the device to the factors there.
    pub time_us: f64,
    /// Measured only if every phase is.
    pub evidence: Evidence,
    pub phases: Vec<PhaseTime>,
    /// The time of every run, with [`Options::repeat`].
    pub runs_us: Vec<f64>,
    /// Choosing, compiling and warming kernels, by the host's clock. No part of `time_us`.
    pub preparation_us: f64,
    /// Sending the matrix and fetching the factors, by the host's clock. No part of `time_us`.
    pub transfer_us: f64,
    /// The configuration of each kernel used.
    pub kernels: Vec<Arc<Choice>>,
}

/// The time in one kind of work, all its turns together.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PhaseTime {
    pub name: &'static str,
    pub time_us: f64,
    pub evidence: Evidence,
}

/// How far a decomposition has got. A subspace may be widened, and iterations added, as it goes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Status {
    pub subspace: usize,
    /// Of the work now planned in this subspace.
    pub fraction: f64,
}
