//! What can go wrong in a simulation.

use std::io;
use std::path::PathBuf;

use super::split::Split;
use crate::apps::WorkbenchError;
use crate::error_class::ErrorClass;
use crate::kernel::KernelError;
use crate::runtime::RuntimeError;
use crate::text;

/// Why a circuit could not be read or simulated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PqsimError {
    /// The OpenQASM is malformed, or asks for what cannot be simulated.
    #[error("{file}, line {line}: {cause}")]
    Qasm {
        /// The file's path.
        file: String,
        /// Counted from 1.
        line: usize,
        /// What is wrong there, and the way out.
        cause: String,
    },
    /// The circuit's file could not be read.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A gate, a size or an observable that makes no sense.
    #[error("{0}")]
    Circuit(String),
    /// The state is too large. Nothing was allocated.
    #[error(
        "the state of {qubits} qubits needs {}, and cannot fit in the {} of {memory}; at most {} qubits do, and one more for each doubling of the ranks",
        text::bytes(bytes_needed(*qubits)),
        text::bytes(*bytes),
        (0..*qubits).rfind(|&fewer| bytes_needed(fewer) <= *bytes).unwrap_or(0)
    )]
    TooLarge {
        /// The circuit's.
        qubits: usize,
        /// What there is.
        bytes: u64,
        /// Whose memory that is.
        memory: String,
    },
    /// A result could not be written.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The kernels gave a state that no unitary circuit can.
    #[error(
        "the state's norm came to {0}, so the kernels computed wrongly; `ascend-tune sweep statevector` checks them"
    )]
    Norm(f64),
    /// No kernel could be had, or the device failed.
    #[error(transparent)]
    Workbench(#[from] WorkbenchError),
}

fn bytes_needed(qubits: usize) -> u64 {
    Split { local: qubits, global: 0 }.bytes_needed()
}

impl From<RuntimeError> for PqsimError {
    fn from(error: RuntimeError) -> Self {
        Self::Workbench(error.into())
    }
}

impl From<KernelError> for PqsimError {
    fn from(error: KernelError) -> Self {
        Self::Workbench(error.into())
    }
}

impl ErrorClass for PqsimError {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Qasm { .. } | Self::Read { .. } | Self::Circuit(_) | Self::TooLarge { .. } => true,
            Self::Write { .. } | Self::Norm(_) => false,
            Self::Workbench(error) => error.is_bad_input(),
        }
    }
}
