//! Runs the Ascend compiler's plan as a 910B or 910C would: at its real addresses, pipe by pipe.
//!
//! | To | Call | It needs |
//! | --- | --- | --- |
//! | compute results | [`execute`] | the tensors |
//! | compute them, and find races and reads of unwritten memory | [`check`] | the tensors |
//! | follow addresses at any size | [`check_addresses`] | only the index tensors |
//! | model the time, also of a 950's plan | [`time`] | only the index tensors |
//!
//! It is our reading of the plan. None of it was confirmed on a chip. It uses no Python and no files.

mod addresses;
mod call;
mod check;
mod finding;
mod hazards;
mod launch;
mod machine;
mod memory;
mod meter;
mod pipes;
mod registers;
mod routines;
mod shadow;
mod shorten;
#[cfg(test)]
mod tests;
mod timing;
mod view;

pub use addresses::{AddressReport, check_addresses};
pub use check::{Report, check, execute};
pub use finding::{Finding, FindingKind, Severity};
pub use launch::{Argument, Halt, Launch, Stage, Tensor, Use};
pub use timing::{Activity, LineCost, Timing, Wait, time};
