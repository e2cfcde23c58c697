//! What can go wrong in an alloy simulation.

use std::path::{Path, PathBuf};

use crate::apps::WorkbenchError;
use crate::error_class::ErrorClass;
use crate::kernel::KernelError;
use crate::runtime::RuntimeError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SmcError {
    #[error("{file}, line {line}: {problem}")]
    Potential { file: String, line: usize, problem: String },
    #[error("the composition `{typed}`: {problem}")]
    Composition { typed: String, problem: String },
    #[error("the size: {0}")]
    Size(String),
    #[error("the schedule: {0}")]
    Schedule(String),
    #[error("{}: {problem}", path.display())]
    Checkpoint { path: PathBuf, problem: String },
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: std::io::Error },
    #[error(
        "after step {step}, {what}; the device or its compiler computes wrongly, and `ascend-tune validate` will say more"
    )]
    Drift { step: u32, what: String },
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
    #[error(transparent)]
    Workbench(#[from] WorkbenchError),
}

impl SmcError {
    pub(super) fn reading(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |source| Self::Read { path: path.to_owned(), source }
    }
}

impl ErrorClass for SmcError {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Write { .. } | Self::Drift { .. } => false,
            Self::Runtime(error) => error.is_bad_input(),
            Self::Workbench(error) => error.is_bad_input(),
            _ => true,
        }
    }
}
