//! A plan's operations, flattened: loops and branches are jumps, and values are numbered slots.

use std::sync::Arc;

use super::{Affine, BufferType, Elem, Routine};

/// A value of one function.
pub type Slot = u32;
/// An operation's place in its plan.
pub type Pc = usize;

/// The queues of a core. Each runs in order, and flags order one against another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Pipe {
    Scalar,
    Vector,
    Cube,
    /// From L1 to L0.
    Mte1,
    /// From global memory.
    Mte2,
    /// To global memory.
    Mte3,
    /// Out of L0C.
    Fix,
}

impl Pipe {
    pub const ALL: [Self; 7] =
        [Self::Scalar, Self::Vector, Self::Cube, Self::Mte1, Self::Mte2, Self::Mte3, Self::Fix];

    pub(super) fn parse(name: &str) -> Option<Self> {
        let names = ["PIPE_S", "PIPE_V", "PIPE_M", "PIPE_MTE1", "PIPE_MTE2", "PIPE_MTE3", "PIPE_FIX"];
        names.iter().position(|known| *known == name).map(|place| Self::ALL[place])
    }
}

impl std::fmt::Display for Pipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = [
            "scalar",
            "vector",
            "cube",
            "L1 to L0 (MTE1)",
            "copy in (MTE2)",
            "copy out (MTE3)",
            "L0C out (FIX)",
        ];
        f.pad(names[*self as usize])
    }
}

/// A function of scalars, which are held as [`Elem::wrap`] gives them. It gets the operands' type and the result's.
pub type ScalarFn = fn([i64; 3], [Elem; 2]) -> i64;

#[derive(Debug)]
pub enum Op {
    /// `may_overflow` marks sums and products of 32 bits, which the function gives unwrapped.
    Scalar {
        to: Slot,
        function: ScalarFn,
        operands: [Slot; 3],
        types: [Elem; 2],
        may_overflow: bool,
    },
    /// The least of a map's results, or the greatest.
    Affine {
        to: Slot,
        results: Arc<[Affine]>,
        operands: Box<[Slot]>,
        is_max: bool,
    },
    Select {
        to: Slot,
        condition: Slot,
        choices: [Slot; 2],
    },
    /// Copies `(to, from)`, all at once.
    Move(Box<[(Slot, Slot)]>),
    ProgramIndex(Slot),
    /// Which of a cube core's two vector cores this is.
    VectorCoreIndex(Slot),

    /// `end` is the place of its [`Op::Next`].
    For {
        counter: Slot,
        bounds: [Slot; 3],
        carried: Box<[Slot]>,
        end: Pc,
    },
    Next {
        start: Pc,
    },
    /// Goes on if the condition holds. Where it is not known, `guess` is the way with more work.
    Branch {
        condition: Slot,
        otherwise: Pc,
        guess: bool,
        ends_loop: bool,
    },
    Jump(Pc),
    Return,

    /// A buffer at `address` of its memory. `sizes` are those that its type leaves open.
    Buffer {
        to: Slot,
        address: Slot,
        kind: Box<BufferType>,
        sizes: Box<[Slot]>,
    },
    /// `window` is the offsets, the sizes and the strides. The result has the `kept` axes.
    Subview {
        to: Slot,
        from: Slot,
        window: Box<[[Slot; 3]]>,
        kept: Box<[usize]>,
    },
    /// `axes` are sizes and strides. The offset counts from the start of the buffer.
    Reinterpret {
        to: Slot,
        from: Slot,
        offset: Slot,
        axes: Box<[[Slot; 2]]>,
    },
    /// Merges so many neighbouring axes each.
    Collapse {
        to: Slot,
        from: Slot,
        groups: Box<[usize]>,
    },
    /// Splits each axis into so many, of these sizes.
    Expand {
        to: Slot,
        from: Slot,
        groups: Box<[usize]>,
        sizes: Box<[Slot]>,
    },
    /// Bytes from `shift` on, as another type.
    View {
        to: Slot,
        from: Slot,
        shift: Slot,
        elem: Elem,
        sizes: Box<[Slot]>,
    },
    Bitcast {
        to: Slot,
        from: Slot,
        elem: Elem,
    },
    /// The buffer, the offset, the sizes and the strides.
    Metadata {
        to: Box<[Slot]>,
        from: Slot,
    },
    Size {
        to: Slot,
        from: Slot,
        axis: Slot,
    },
    Load {
        to: Slot,
        from: Slot,
        indices: Box<[Slot]>,
    },
    Store {
        value: Slot,
        into: Slot,
        indices: Box<[Slot]>,
    },

    SetFlag {
        pipes: [Pipe; 2],
        id: Slot,
    },
    WaitFlag {
        pipes: [Pipe; 2],
        id: Slot,
    },
    /// Waits for every pipe. A barrier within one pipe is left out, since a pipe is taken to run in order.
    Barrier,
    /// Between a cube core and its vector cores, once `pipe` is done.
    Signal {
        pipe: Pipe,
        id: Slot,
    },
    Await {
        id: Slot,
    },

    Call {
        routine: Routine,
        operands: Box<[Slot]>,
    },
    /// The 950 runs vector work as functions of its own, by their place among the plan's.
    VectorFunction {
        function: usize,
        operands: Box<[Slot]>,
    },
    /// One instruction of such a function.
    Instruction {
        moves_data: bool,
    },
    /// Anything else. It leaves its results unknown.
    Unknown {
        name: Box<str>,
        results: Box<[Slot]>,
    },
}
