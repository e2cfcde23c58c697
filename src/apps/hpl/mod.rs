//! HPL-MxP: a dense system solved by a low-precision LU, then refined in FP64.
//!
//! ```no_run
//! use ascend_tune::Workbench;
//! use ascend_tune::hpl::{self, Options, System};
//!
//! let mut bench = Workbench::open("910b", None, None)?;
//! let solution = hpl::solve(&mut bench, System::benchmark(1024), &Options::default(), |_| ())?;
//! assert!(solution.x.len() == 1024 && solution.report.passed == Some(true));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod factor;
mod generator;
mod gmres;
mod inverter;
mod kernels;
mod layout;
mod local;
mod model;
mod plan;
mod rank;
mod report;
mod run;
mod schedule;
mod substitute;
mod system;

pub use error::HplError;
pub(crate) use gmres::THRESHOLD;
pub(crate) use model::Scaling;
pub use plan::Options;
pub(crate) use plan::{Plan, check_fit};
pub use report::{Phases, Report};
pub use run::{Solution, Stage, solve};
pub use system::System;
