//! Generates and autotunes Triton kernels for Ascend NPUs.
//!
//! | To | Start from |
//! | --- | --- |
//! | pick a tuned configuration, with no Python | [`Selector`] |
//! | read or store records | [`Database`] |
//! | launch tuned kernels on device buffers | [`blas::Blas`], over a [`Workbench`] |
//! | tune and launch any kernel folder | [`Workbench::sweep`], [`Workbench::load`] |
//! | run a driver | [`hpl`], [`lrsvd`], [`sgemm`], [`pqsim`], [`smc`] |

#![warn(clippy::print_stderr, clippy::print_stdout)]

/// A line on standard error. Unlike `eprintln!`, it does not panic when nobody reads any more.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

// Small things that any layer may use.
mod bounded;
mod chart;
mod digest;
mod error_class;
mod file;
mod linalg;
#[cfg(test)]
mod mutation;
mod suggest;
mod text;

// The layers. Each uses only those above it.

// Chips as data: cores, buffers, peaks and spellings.
mod device;

// Parameters, their domains and constraints, and the manifests' expressions.
mod space;

// A kernel's folder under `templates/`, or a user's: manifest, template and reference.
mod kernel;

// The Ascend compiler's plan, as typed operations with their source lines.
mod plan;

// Which pointers a kernel reads and writes, from Triton's IR.
#[cfg(any(feature = "extension", test))]
mod triton_ir;

// What a configuration occupies and costs on a chip.
mod model;

// Runs a plan: its results, its hazards and its timeline.
mod simulator;

// Which configuration to try next, and who stays in a race. It knows no device.
mod search;

// Records and trials on disk.
mod db;

// The configuration for any shape, from the records and the model.
mod select;

// From a space to a winner's record, over anything that compiles, checks and times.
mod tune;

// Workers that run `python-shim/`, and through them compilers, devices and other ranks.
mod runtime;

// Tuning on workers: workloads, shards and energy.
mod sweep;

// A chip, its configurations and a session on it: what the next two work with.
mod workbench;

pub mod blas;

// The drivers' host logic.
mod apps;

// Other people's programs: their launches recorded, checked, tuned and served.
mod capture;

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

pub use runtime::{Buffer, Launch, RuntimeError, Session};

pub use sweep::{Options as SweepOptions, SweepError};
pub use tune::Progress;

pub use apps::{Workbench, WorkbenchError, hpl, lrsvd, matrix, pqsim, sgemm, smc};

/// What the benches that calibrate and check the cost model need. No part of the stable interface.
#[doc(hidden)]
pub mod model_internals {
    pub use crate::kernel::variant_domains;
    pub use crate::model::internals::*;
    pub use crate::runtime::{Compiler, Setup, Target};
    pub use crate::search::shortlist;
    pub use crate::sweep::measured_trials;
}
