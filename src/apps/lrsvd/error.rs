//! What can go wrong in a decomposition.

use super::request::MAX_WIDTH;
use crate::apps::WorkbenchError;
use crate::apps::matrix::MatrixError;
use crate::error_class::ErrorClass;
use crate::runtime::RuntimeError;

/// Why a matrix could not be decomposed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LrsvdError {
    /// A matrix, a rank or an option that makes no sense.
    #[error("{0}")]
    Request(String),
    /// More values lie above the tolerance than a subspace can hold.
    #[error(
        "the first {found} singular values are all above the tolerance, the last at {last:.2e} of the largest, and \
         a subspace is limited by memory and to {MAX_WIDTH} vectors; raise the tolerance, or give a rank"
    )]
    NotLowRank { found: usize, last: f64 },
    /// A kernel's results cannot be right.
    #[error(
        "no number of projections left the vectors orthogonal; `ascend-tune sweep {kernel}` checks the kernel"
    )]
    Breakdown { kernel: &'static str },
    /// The matrices do not fit.
    #[error(transparent)]
    Matrix(#[from] MatrixError),
    /// No kernel could be had, or the device failed.
    #[error(transparent)]
    Workbench(#[from] WorkbenchError),
}

impl From<RuntimeError> for LrsvdError {
    fn from(error: RuntimeError) -> Self {
        Self::Workbench(error.into())
    }
}

impl ErrorClass for LrsvdError {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Request(_) | Self::NotLowRank { .. } => true,
            Self::Breakdown { .. } => false,
            Self::Matrix(error) => error.is_bad_input(),
            Self::Workbench(error) => error.is_bad_input(),
        }
    }
}
