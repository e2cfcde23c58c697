//! Workers, and through them compilers and devices. The only layer that knows Python.

pub(crate) mod cache;
mod compile_cache;
mod compiled;
mod compiler;
mod diagnosis;
pub mod energy;
mod error;
pub(crate) mod frame;
pub mod interrupt;
mod managed;
mod python;
pub mod ranks;
mod releases;
mod runner;
mod session;
mod simulation;
mod target;
mod toolchain;
mod worker;

pub use compiled::{Compiled, CompiledStage, Verdict};
pub use compiler::Compiler;
pub use error::{Fault, RuntimeError};
pub use managed::{Consent, Managed, Source};
#[cfg(feature = "extension")]
pub use python::HOST_PYTHON;
pub use python::Python;
pub use releases::{Release, device_under};
#[cfg(feature = "extension")]
pub use runner::Comparison;
pub use runner::Runner;
pub(crate) use session::Queue;
pub use session::{Buffer, Launch, Loaded, Session};
pub use simulation::own_allocations;
pub use target::{INTERPRETER, Preferences, SIMULATOR, Target};
pub use toolchain::{Absence, Backend, Setup, Toolchain, local_device};
