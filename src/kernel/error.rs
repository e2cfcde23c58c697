use crate::device::DeviceError;
use crate::error_class::ErrorClass;
use crate::space::expr::ExprError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KernelError {
    #[error("unknown kernel `{name}`: {hint}, or the path of a folder that holds a kernel.toml")]
    UnknownKernel { name: String, hint: String },
    /// A file of the folder is missing or wrong.
    #[error("{file}: {problem}")]
    Broken { file: String, problem: String },
    #[error("{kernel} has no {what} `{name}`: {hint}")]
    Unknown { kernel: String, what: &'static str, name: String, hint: String },
    #[error("{name}={value} is not valid: {wanted}")]
    BadValue { name: String, value: String, wanted: String },
    #[error("bad shape `{shape}`: {problem}")]
    BadShape { shape: String, problem: String },
    /// The configuration breaks a rule of the kernel or a limit of the chip.
    #[error("{0}")]
    Illegal(String),
    #[error(transparent)]
    Device(#[from] DeviceError),
}

/// Expressions are checked when they load, so one that fails later was given values that it cannot take.
impl From<ExprError> for KernelError {
    fn from(error: ExprError) -> Self {
        Self::Illegal(error.to_string())
    }
}

impl ErrorClass for KernelError {
    fn is_bad_input(&self) -> bool {
        true
    }
}
