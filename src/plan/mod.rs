//! The Ascend compiler's plan of one kernel, parsed once into typed operations with their source locations.
//!
//! The plan is the IR that goes to CANN's last stage: buffers have addresses, work is calls of library routines,
//! and flags order the pipes.

mod affine;
mod arithmetic;
mod buffers;
mod flow;
mod location;
mod loops;
mod op;
mod parse;
mod routine;
mod slice;
mod types;

use std::ops::Deref;
use std::sync::Arc;

pub use affine::Affine;
pub use buffers::Occupant;
pub use location::Location;
pub use op::{Op, Pc, Pipe, ScalarFn, Slot};
pub use routine::{Binary, Kind, Routine, Scalars, Unary};
pub use types::{BufferType, Elem, memory_named};

/// The most axes of a buffer.
pub const MAX_RANK: usize = 12;

/// The cores that something runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Cube,
    Vector,
    /// A cube core and its two vector cores.
    Mix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Tensor(Elem),
    Scalar(Elem),
    /// Global memory through which cube and vector cores pass tiles.
    Workspace,
    /// The launcher's own: locks, and the address of the flags between cores.
    Runtime,
}

#[derive(Debug, Default)]
pub struct Function {
    /// The kind of core that a launch starts it on. None for a helper.
    pub entry: Option<Unit>,
    pub start: Pc,
    pub end: Pc,
    pub slots: u32,
    /// An entry takes the launcher's, then the kernel's own, then the grid's three sizes.
    pub parameters: Vec<(Slot, Parameter)>,
    pub constants: Vec<(Slot, i64)>,
}

#[derive(Debug, Default)]
pub struct Parsed {
    pub ops: Vec<Op>,
    /// One for each operation.
    locations: Vec<Option<Location>>,
    pub functions: Vec<Function>,
    /// For each program.
    pub workspace_bytes: u64,
    /// Of buffers that the compiler gave no address.
    pub unplanned_bytes: u64,
    /// Beside each cube core of a mixed kernel.
    pub vector_cores: usize,
}

/// Clones share it.
#[derive(Clone, Debug)]
pub struct Plan(Arc<Parsed>);

impl Deref for Plan {
    type Target = Parsed;

    fn deref(&self) -> &Parsed {
        &self.0
    }
}

impl Plan {
    pub fn parse(text: &str) -> Result<Self, String> {
        parse::parse(text).map(|parsed| Self(Arc::new(parsed)))
    }

    pub fn entry(&self, unit: Unit) -> Option<&Function> {
        self.functions.iter().find(|function| function.entry == Some(unit))
    }

    pub fn unit(&self) -> Unit {
        match (self.entry(Unit::Cube), self.entry(Unit::Vector)) {
            (Some(_), Some(_)) => Unit::Mix,
            (Some(_), None) => Unit::Cube,
            (None, _) => Unit::Vector,
        }
    }

    /// The operation's line. What the compiler added has none, and takes that of the nearest operation after it.
    pub fn location(&self, pc: Pc) -> Option<&Location> {
        let (before, after) = self.locations.split_at_checked(pc)?;
        after.iter().chain(before.iter().rev()).flatten().next()
    }
}
