//! Other tools' formats.

pub mod check;
mod diff;
mod formats;

mod input;
mod junit;
pub mod lint;
mod recording;
mod shapes;
mod sheet;
pub mod trace;

pub use diff::Diff;
pub use formats::{File, Format};

pub use recording::read_recording;
pub use shapes::read_shapes;
