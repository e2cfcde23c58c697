use std::time::Duration;

use crate::device::DeviceError;
use crate::error_class::ErrorClass;
use crate::kernel::KernelError;

/// What ends a command.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RuntimeError {
    #[error("`{python}` does not run as Python 3.9 or later ({problem}); give another with --python")]
    BadPython { python: String, problem: String },
    /// Something is not installed. The text says what, and how to get it.
    #[error("{0}")]
    Missing(String),
    #[error("setting up Triton-Ascend failed: {0}")]
    Setup(String),
    #[error("cannot {action}: {source}")]
    Io { action: String, source: std::io::Error },
    #[error("a worker did not start: {0}\n`ascend-tune doctor` shows what was found")]
    Start(String),
    #[error("the device failed: {0}")]
    Device(String),
    /// Another rank of the job is gone, or cannot be reached.
    #[error("communication between the ranks failed: {0}")]
    Ranks(String),
    /// A library call was given buffers that do not suit it.
    #[error("{0}")]
    Misuse(String),
    #[error("interrupted")]
    Interrupted,
    #[error(transparent)]
    UnknownDevice(#[from] DeviceError),
    #[error(transparent)]
    Kernel(#[from] KernelError),
}

impl RuntimeError {
    pub(super) fn io(action: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |source| Self::Io { action: action.into(), source }
    }
}

impl ErrorClass for RuntimeError {
    fn is_bad_input(&self) -> bool {
        matches!(self, Self::BadPython { .. } | Self::Misuse(_) | Self::UnknownDevice(_) | Self::Kernel(_))
    }
}

/// What can befall one request. All but the last cost a sweep one trial.
#[derive(Debug)]
pub enum Fault {
    /// Python raised an error, or the compiler gave one.
    Raised(String),
    /// The numbers were wrong.
    Wrong(String),
    Hung(Duration),
    Crashed(String),
    Fatal(RuntimeError),
}

impl<E: Into<RuntimeError>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Fatal(error.into())
    }
}

impl Fault {
    /// Why a configuration failed, unless the fault ends the command.
    pub fn reason(self) -> Result<String, RuntimeError> {
        match self.into_error() {
            RuntimeError::Device(reason) => Ok(reason),
            fatal => Err(fatal),
        }
    }

    /// For callers that cannot go on without the request.
    pub fn into_error(self) -> RuntimeError {
        match self {
            Self::Raised(reason) | Self::Wrong(reason) => RuntimeError::Device(reason),
            Self::Hung(limit) => RuntimeError::Device(format!("no answer in {} s", limit.as_secs())),
            Self::Crashed(reason) => RuntimeError::Device(format!("its worker crashed: {reason}")),
            Self::Fatal(error) => error,
        }
    }
}
