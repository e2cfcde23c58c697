//! Parameters, their domains, constraints and configurations.

pub mod expr;
mod hangs;
mod points;
mod value;

pub use hangs::reported_hangs;
pub use points::{Param, Point, Space};
pub use value::{Config, Value, describe};
