use crate::db::DbError;
use crate::error_class::ErrorClass;
use crate::kernel::KernelError;
use crate::model::ModelError;
use crate::runtime::RuntimeError;
use crate::select::SelectError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SweepError {
    /// Every trial was dropped. The text names the closest miss.
    #[error("no configuration of {problem} works on the {device}. {why}")]
    NoWinner { problem: String, device: String, why: String },
    #[error(
        "the {0} is not in this machine, and this needs the chip itself; `ascend-tune doctor` says what was found"
    )]
    NoChip(String),
    #[error(
        "no {most} of the shapes' configurations were found to serve them all: {problem} is left over. Each shape's own \
         winner is stored; raise --max-configs, which then needs no new sweeps"
    )]
    TooFewConfigs { most: usize, problem: String },
    #[error("--objective energy needs the device's own energy counter, and {0}. Energy is never modelled")]
    NoCounters(String),
    #[error("--devices: {0}")]
    BadDevices(String),
    #[error("{0}")]
    Model(String),
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Database(#[from] DbError),
    #[error(transparent)]
    Select(#[from] SelectError),
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
}

impl From<ModelError> for SweepError {
    fn from(error: ModelError) -> Self {
        Self::Model(error.to_string())
    }
}

impl ErrorClass for SweepError {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::NoWinner { .. } | Self::TooFewConfigs { .. } | Self::NoChip(_) => false,
            Self::NoCounters(_) | Self::BadDevices(_) | Self::Model(_) | Self::Kernel(_) => true,
            Self::Database(error) => error.is_bad_input(),
            Self::Select(error) => error.is_bad_input(),
            Self::Runtime(error) => error.is_bad_input(),
        }
    }
}
