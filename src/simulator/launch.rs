//! What the simulator is given: plans, grids, arguments and where the tensors lie.

use std::ops::Range;

use super::view::{Space, View};
use crate::device::{Device, Family};
use crate::plan::{Elem, Location, Op, Pc, Plan, Unit};

/// Kernels that run one after another on the same tensors.
pub struct Launch<'a> {
    pub device: &'a Device,
    pub stages: Vec<Stage>,
    pub tensors: Vec<Tensor>,
    /// From a line that the compiler names to the user's file and line.
    pub locate: &'a dyn Fn(&Location) -> (String, u32),
    /// Asked now and then whether to give up.
    pub should_stop: &'a dyn Fn() -> bool,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub name: String,
    pub plan: Plan,
    pub grid: [u64; 3],
    /// Those that the compiled kernel takes, in order.
    pub arguments: Vec<Argument>,
    /// Each core's program loops over its share of the grid.
    pub loops_over_blocks: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Int(i64),
    Float(f64),
    /// A tensor by its place in the launch, and bytes from its first element.
    Pointer(usize, i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// It holds values at the start.
    Given,
    /// It starts unwritten, and every element must be written.
    Output,
    /// It starts unwritten, and is no result.
    Scratch,
}

#[derive(Clone, Debug)]
pub struct Tensor {
    pub name: String,
    pub usage: Use,
    /// Tensors that alias one another have the same.
    pub allocation: usize,
    /// The byte of its first element, in the allocation.
    pub start: i64,
    /// The bytes of the allocation that the kernel may reach through it.
    pub bounds: Range<i64>,
    pub itemsize: u64,
    /// Sizes and strides, in elements.
    pub axes: Vec<(u64, u64)>,
}

/// Why a simulation ended early, through no fault that it can lay to the kernel.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    #[error("the simulator {0}")]
    Unsupported(String),
    #[error("the simulator was stopped before the end")]
    Stopped,
    #[error("the simulator would need too many steps")]
    OutOfSteps,
}

impl Launch<'_> {
    /// Refuses plans whose results it cannot compute.
    pub fn require_support(&self) -> Result<(), Halt> {
        if self.device.family == Family::Ascend950 {
            return Err(Halt::Unsupported("does not compute the 950's results".to_owned()));
        }
        let lack = |op: &Op| match op {
            Op::Unknown { name, .. } => Some(format!("does not know `{name}`")),
            Op::VectorFunction { .. } => Some("does not follow calls of a plan's own functions".to_owned()),
            _ => None,
        };
        let lacking = self.stages.iter().flat_map(|stage| &stage.plan.ops).find_map(lack);
        lacking.map_or(Ok(()), |what| Err(Halt::Unsupported(what)))
    }

    pub(super) fn place(&self, stage: usize, pc: Pc) -> Option<(String, u32)> {
        self.stages[stage].plan.location(pc).map(self.locate)
    }

    /// `line 12`, for a message.
    pub(super) fn line_of(&self, stage: usize, pc: Pc) -> String {
        self.place(stage, pc).map_or("an unknown line".to_owned(), |(_, line)| format!("line {line}"))
    }

    pub(super) fn space_name(&self, space: Space) -> String {
        match space {
            Space::Tensor(tensor) => format!("`{}`", self.tensors[usize::from(tensor)].name),
            Space::Local(local) => local.to_string(),
        }
    }
}

impl Stage {
    pub(super) fn cores(&self, device: &Device) -> u64 {
        (if self.plan.unit() == Unit::Vector { device.vector_cores } else { device.cube_cores }).max(1).into()
    }

    /// Those that the chip starts.
    pub(super) fn programs(&self, device: &Device) -> u64 {
        let grid = self.grid.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
        if self.loops_over_blocks { grid.min(self.cores(device)) } else { grid }
    }
}

impl Tensor {
    pub(super) fn bytes(&self) -> f64 {
        let distinct = self.axes.iter().filter(|(_, stride)| *stride > 0).map(|(size, _)| *size as f64);
        distinct.product::<f64>() * self.itemsize as f64
    }

    /// Its elements, longest stride first. None if it has too many axes.
    pub(super) fn view(&self, index: usize) -> Option<View> {
        let elem = [Elem::I8, Elem::I16, Elem::I32, Elem::I64][self.itemsize.max(1).ilog2().min(3) as usize];
        let mut axes: Vec<_> =
            self.axes.iter().map(|(size, stride)| (*size as i64, *stride as i64)).collect();
        axes.retain(|(size, _)| *size != 1);
        axes.sort_by_key(|(_, stride)| std::cmp::Reverse(*stride));
        let whole = View::at(Space::Tensor(index as u16), self.start, elem);
        (axes.len() <= crate::plan::MAX_RANK).then(|| whole.with_axes(axes))
    }
}
