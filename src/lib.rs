//! Generates and autotunes Triton kernels for Ascend NPUs.
//!
//! | To | Start from |
//! | --- | --- |
//! | pick a tuned configuration, with no Python | [`Selector`] |
//! | read or store records | [`Database`] |
//! | launch tuned kernels on device buffers | [`blas::Blas`], over a [`Workbench`] |
//! | run a driver | [`hpl`], [`lrsvd`], [`sgemm`], [`pqsim`], [`smc`] |

// Small things that any layer may use.
mod blame;
mod chart;
mod linalg;
mod suggest;
mod text;

// The layers. Each uses only those above it.

// Chips as data: cores, buffers, peaks and spellings.
mod device;

// Parameters, their domains and constraints, and the manifests' expressions.
mod space;

// A kernel's folder under `templates/`, or a user's: manifest, template and reference.
mod kernel;

// What a configuration occupies and costs on a chip.
mod model;

// Which configuration to try next, and who stays in a race. It knows no device.
mod search;

// Records and trials on disk.
mod db;

// The configuration for any shape, from the records and the model.
mod select;

// Workers that run `python-shim/`, and through them compilers, devices and other ranks.
mod runtime;

// The funnel from a space to a stored winner.
mod sweep;

// A chip, its configurations and a session on it: what the next two work with.
mod workbench;

pub mod blas;

// The drivers' host logic.
mod apps;

// Other tools' files, and the checks of an export.
mod exchange;

// The HTML page.
mod report;

#[doc(hidden)]
pub mod cli;

// The wheel's native module.
#[cfg(feature = "extension")]
mod python;

pub use device::{Device, DeviceError, Dtype, Family, Memory};
pub use kernel::{Case, Instance, Kernel, KernelError, Problem, Shape};
pub use space::{Config, Value};

pub use db::{
    Checked, Consumption, Database, DbError, Evidence, Key, Objective, Record, RunnerUp, Shared, Timing,
};

pub use select::{Choice, Match, SelectError, Selector, Staleness, Table};

pub use runtime::{Buffer, RuntimeError, Session};

pub use apps::{Workbench, WorkbenchError, hpl, lrsvd, matrix, pqsim, sgemm, smc};

/// What the benches that calibrate and check the cost model need. No part of the stable interface.
#[doc(hidden)]
pub mod model_internals {
    pub use crate::model::internals::*;
    pub use crate::runtime::{Compiler, Setup, Target};
    pub use crate::search::shortlist;
    pub use crate::sweep::measured_trials;
}
