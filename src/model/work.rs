//! One launch as the model sees it: programs that take tiles in turn, each tile a loop of steps.

use crate::device::{Device, Family};
pub use crate::plan::Unit;
use crate::space::Config;

pub fn round_up(size: f64, unit: f64) -> f64 {
    (size / unit).ceil() * unit
}

/// How often an operation runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Per {
    Step,
    Tile,
    Program,
}

/// The tiles that read the same data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sharing {
    None,
    Row,
    Column,
    All,
    /// The launch goes over the data so many times, in an order that is not known.
    Times(f64),
}

/// A tile's size along one axis, in elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    /// As compiled, which is what buffers hold.
    pub block: f64,
    /// Of the largest tile, once clipped to the tensor.
    pub largest: f64,
    /// Over all tiles, edges included.
    pub mean: f64,
    /// The share of tiles that an edge cuts short.
    pub ragged: f64,
}

impl Extent {
    pub fn whole(block: f64) -> Self {
        Self { block, largest: block, mean: block, ragged: 0.0 }
    }

    pub fn clipped(block: f64, length: f64) -> Self {
        let count = (length / block).ceil();
        let ragged = if count * block > length { 1.0 / count } else { 0.0 };
        Self { block, largest: block.min(length), mean: length / count, ragged }
    }

    /// Two axes as one.
    pub fn by(self, other: Self) -> Self {
        Self {
            block: self.block * other.block,
            largest: self.largest * other.largest,
            mean: self.mean * other.mean,
            ragged: 1.0 - (1.0 - self.ragged) * (1.0 - other.ragged),
        }
    }

    /// The mean size on the busiest core: one of its `turns` falls on a largest tile.
    pub fn over(self, turns: f64) -> f64 {
        self.mean + (self.largest - self.mean) / turns
    }
}

/// A copy between global memory and a core, as contiguous rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub rows: Extent,
    pub width: Extent,
    pub itemsize: f64,
    /// Elements from one row to the next.
    pub stride: f64,
    pub unit: Unit,
    pub sharing: Sharing,
    /// How many times a tile copies the same data, as a stencil does; all but the first hit L2.
    pub repeats: f64,
    /// Through a GPU's tensor memory accelerator.
    pub tma: bool,
}

impl Transfer {
    /// Rows that lie back to back, and that no other tile reads.
    pub(super) fn plain(rows: Extent, width: Extent, itemsize: f64, unit: Unit) -> Self {
        Self {
            rows,
            width,
            itemsize,
            stride: width.block,
            unit,
            sharing: Sharing::None,
            repeats: 1.0,
            tma: false,
        }
    }

    pub fn mean_bytes(&self) -> f64 {
        self.rows.mean * self.width.mean * self.itemsize
    }

    pub fn block_bytes(&self) -> f64 {
        self.rows.block * self.width.block * self.itemsize
    }

    /// The largest power of two of bytes that every row's start is a multiple of.
    pub fn alignment(&self) -> f64 {
        let stride = if self.rows.largest > 1.0 { self.stride } else { 0.0 };
        let step = if self.width.largest < self.stride { self.width.block } else { 0.0 };
        let starts = (stride * self.itemsize) as u64 | (step * self.itemsize) as u64 | 1 << 20;
        (1u64 << starts.trailing_zeros()) as f64
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Load(Transfer),
    Store(Transfer),
    /// A tile that passes between the cube and the vector cores.
    Handover {
        bytes: f64,
    },
    /// Products that sum into one accumulator.
    Dot {
        m: Extent,
        n: Extent,
        k: Extent,
        itemsize: f64,
        /// FP32 that a GPU may round for its tensor cores.
        tf32: bool,
    },
    /// One elementwise instruction over a tile.
    Vector {
        elements: f64,
        itemsize: f64,
    },
    /// One element's turn in a scalar loop.
    Scalar,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Op {
    pub action: Action,
    pub per: Per,
    pub count: f64,
}

/// Tiles lie in a grid, and are taken down `group` rows, then across.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Order {
    pub rows: f64,
    pub columns: f64,
    pub group: f64,
}

/// Bytes of on-chip memory that a description gives itself, in place of those that follow from its copies.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Declared {
    /// Without multi-buffering, and with it.
    pub ub: [Option<f64>; 2],
    pub l1: [Option<f64>; 2],
    pub l0c: [Option<f64>; 2],
    pub shared: Option<f64>,
    pub registers: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    pub programs: f64,
    pub tiles: f64,
    pub steps: f64,
    pub order: Option<Order>,
    pub ops: Vec<Op>,
    pub multibuffer: bool,
    /// L0C is emptied fractal by fractal, while the cube still runs.
    pub unit_flag: bool,
    /// Multi-buffering takes in L0C too.
    pub doubles_l0c: bool,
    /// Both vector cores of a mix kernel take half of each tile.
    pub halves_tiles: bool,
    pub num_warps: f64,
    pub num_stages: f64,
    pub declared: Declared,
    /// Other bytes that have passed through L2 since this launch's data last did: infinite for a cold cache.
    pub displaced_bytes: f64,
    /// The step along K from L1 to L0, where it is not the compiler's to choose.
    pub l0_depth: Option<f64>,
}

impl Work {
    /// No operations yet, under the compilers' default options.
    pub fn new(programs: f64, tiles: f64, steps: f64) -> Self {
        Self {
            programs,
            tiles,
            steps,
            order: None,
            ops: Vec::new(),
            multibuffer: true,
            unit_flag: false,
            doubles_l0c: false,
            halves_tiles: true,
            num_warps: 4.0,
            num_stages: 3.0,
            declared: Declared::default(),
            displaced_bytes: f64::INFINITY,
            l0_depth: None,
        }
    }

    /// Takes in the compile options that the model knows the effect of.
    pub fn take_options(&mut self, options: &Config) {
        for (name, value) in options {
            let count = || value.as_f64().unwrap_or(1.0).max(1.0);
            match name.as_str() {
                "multibuffer" => self.multibuffer = value.is_true(),
                "unit_flag" => self.unit_flag = value.is_true(),
                "enable_auto_bind_sub_block" => self.halves_tiles = value.is_true(),
                "limit_auto_multi_buffer_of_local_buffer" => {
                    self.doubles_l0c = value.as_str() == Some("no-limit")
                }
                "num_warps" => self.num_warps = count(),
                "num_stages" => self.num_stages = count(),
                _ => {}
            }
        }
    }

    /// Places it after so many stages. Sweeps start from a cold L2, but a later stage reads what is still there.
    pub fn follow(&mut self, stages: usize) {
        self.displaced_bytes = if stages == 0 { f64::INFINITY } else { 0.0 };
    }

    /// The 950's compiler doubles L0C unasked.
    pub fn doubles_l0c_on(&self, device: &Device) -> bool {
        self.doubles_l0c || device.family == Family::Ascend950
    }

    pub fn has_dots(&self) -> bool {
        self.ops.iter().any(|op| matches!(op.action, Action::Dot { .. }))
    }

    pub fn tiles_per_program(&self) -> f64 {
        (self.tiles / self.programs).ceil()
    }

    /// How many times `op` runs in the whole launch.
    pub fn runs(&self, op: &Op) -> f64 {
        op.count
            * match op.per {
                Per::Step => self.tiles * self.steps,
                Per::Tile => self.tiles,
                Per::Program => self.programs,
            }
    }

    /// Whether operations of this frequency are in a loop, where alone buffers can be doubled.
    pub fn is_looped(&self, per: Per) -> bool {
        let has_tile_loop = self.tiles > self.programs;
        match per {
            Per::Step => self.steps > 1.0 || has_tile_loop,
            Per::Tile => has_tile_loop,
            Per::Program => false,
        }
    }
}
