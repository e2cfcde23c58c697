//! FP32 products by split mantissas, beside FP16 and FP32, and FP64 products from INT8 ones.
//!
//! ```no_run
//! use ascend_tune::Workbench;
//! use ascend_tune::matrix::Matrix;
//! use ascend_tune::sgemm::{Options, multiply};
//!
//! let (a, b) = (Matrix::read("a.npy")?, Matrix::read("b.mtx")?);
//! let mut bench = Workbench::open("910b", None, None)?;
//! let (product, trial) = multiply(&mut bench, &a, &b, &Options::default(), |_| ())?;
//! product.write("c.npy")?;
//! println!("{:?} TFLOP/s ({})", trial.tflops, trial.evidence);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod compare;
mod double;
mod figure;
mod product;
mod sample;

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

pub(crate) use compare::default_sizes;
pub use compare::{Comparison, Entries, compare};
pub(crate) use double::multiply_doubles;
pub(crate) use product::Sizes;
pub use product::{Options, multiply};

use super::WorkbenchError;
use super::matrix::MatrixError;
use crate::db::Evidence;
use crate::error_class::ErrorClass;
use crate::runtime::RuntimeError;
use crate::select::Choice;

/// A way to multiply matrices. All but the last sum and store in FP32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Inputs rounded to FP16
    Fp16,
    /// The chip's own FP32 multiplication
    Fp32,
    /// Three FP16 products of split mantissas
    #[default]
    Split,
    /// FP64 inputs and result, from exact INT8 products
    Fp64,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fp16 => "fp16",
            Self::Fp32 => "fp32",
            Self::Split => "split",
            Self::Fp64 => "fp64",
        })
    }
}

/// One product's error and speed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    pub method: Method,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// Relative to FP64, in the Frobenius norm, over the checked entries whose exact values are finite in FP32.
    /// For [`Method::Fp64`] it is relative to sums of twice that precision.
    pub error: f64,
    /// Up to 128 rows by 128 columns, spread evenly.
    pub checked_entries: usize,
    /// The chip's time, with the operands on it. None if the chip is absent and the kernel has no estimate.
    pub time_us: Option<f64>,
    pub tflops: Option<f64>,
    /// Of the time. Where that is modelled, the error is that of a run on the host.
    pub evidence: Evidence,
    pub kernel: Arc<Choice>,
    #[serde(skip)]
    ran_on: String,
}

/// Why matrices could not be multiplied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SgemmError {
    /// Shapes or entries that the product cannot take.
    #[error("{0}")]
    Request(String),
    /// The matrices do not fit.
    #[error(transparent)]
    Matrix(#[from] MatrixError),
    /// No kernel could be had, or the device failed.
    #[error(transparent)]
    Workbench(#[from] WorkbenchError),
}

impl From<RuntimeError> for SgemmError {
    fn from(error: RuntimeError) -> Self {
        Self::Workbench(error.into())
    }
}

impl ErrorClass for SgemmError {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Request(_) => true,
            Self::Matrix(error) => error.is_bad_input(),
            Self::Workbench(error) => error.is_bad_input(),
        }
    }
}
