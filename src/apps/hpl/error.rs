//! Why a system was not solved.

use super::{Report, THRESHOLD};
use crate::apps::WorkbenchError;
use crate::apps::matrix::MatrixError;
use crate::error_class::ErrorClass;
use crate::kernel::KernelError;
use crate::runtime::RuntimeError;
use crate::text;

const NO_PIVOTING: &str = "HPL-MxP exchanges rows only within a diagonal block, so it suits matrices that are diagonally \
     dominant or positive definite; try a larger --block, or an FP64 solver";

/// Why a system was refused, or was not solved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HplError {
    /// A system or an option that makes no sense.
    #[error("{0}")]
    Input(String),
    /// A rank's share of the matrix is too large. Nothing was allocated.
    #[error(
        "N = {n} needs {} on each device, and cannot fit in the {} of {memory}; \
         the most that does is N = {largest}, and more ranks take more",
        text::bytes(*needed),
        text::bytes(*bytes)
    )]
    TooLarge { n: usize, needed: u64, bytes: u64, memory: String, largest: usize },
    /// The matrix is singular, or so nearly that the benchmark's test would pass any solution.
    #[error("not solved: the matrix is singular: {0}")]
    Singular(String),
    /// The factorisation stopped at this column, counted from 0.
    #[error("not solved: the pivot of column {} (counted from 1) is zero. Unless the matrix is singular: {NO_PIVOTING}", .0 + 1)]
    ZeroPivot(usize),
    /// The factors left FP16's range before this column, counted from 0.
    #[error("not solved: the factors outgrew FP16 before column {} (counted from 1). {NO_PIVOTING}", .0 + 1)]
    Overflow(usize),
    /// Refinement did not pass the benchmark's test. The report says how far it got.
    #[error(
        "not solved: refinement did not converge. After {} iterations the scaled residual is {:.3e}, and under \
         {THRESHOLD} passes. The matrix is too ill-conditioned for FP16 factors, or needs pivoting: {NO_PIVOTING}",
        .0.iterations.unwrap_or(0),
        .0.residuals.last().copied().unwrap_or(f64::NAN)
    )]
    NotConverged(Box<Report>),
    /// A matrix's file could not be read or written.
    #[error(transparent)]
    Matrix(#[from] MatrixError),
    /// No kernel could be had, or the device failed.
    #[error(transparent)]
    Workbench(#[from] WorkbenchError),
}

impl From<RuntimeError> for HplError {
    fn from(error: RuntimeError) -> Self {
        Self::Workbench(error.into())
    }
}

impl From<KernelError> for HplError {
    fn from(error: KernelError) -> Self {
        Self::Workbench(error.into())
    }
}

impl ErrorClass for HplError {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Input(_) | Self::TooLarge { .. } => true,
            Self::Singular(_) | Self::ZeroPivot(_) | Self::Overflow(_) | Self::NotConverged(_) => false,
            Self::Matrix(error) => error.is_bad_input(),
            Self::Workbench(error) => error.is_bad_input(),
        }
    }
}
