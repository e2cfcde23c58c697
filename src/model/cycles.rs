//! The cycles of single operations on an Ascend core, for the simulator.

use super::ascend::{self, Core, L0C_TO_UB_BYTES_PER_CYCLE, VECTOR_BYTES_PER_CYCLE};
use super::work::{Extent, Transfer, Unit, Work};
use crate::device::Device;

pub const VECTOR_ISSUE: f64 = ascend::VECTOR_ISSUE_CYCLES;
pub const SIGNAL: f64 = ascend::SIGNAL_CYCLES;
/// One scalar load or store. A turn of a scalar loop is two in UB; global memory is further off.
pub const SCALAR_LOCAL: f64 = ascend::SCALAR_CYCLES / 2.0;
pub const SCALAR_GLOBAL: f64 = ascend::SCALAR_CYCLES * 2.0;

/// Rows between global memory and a core. Sizes are in elements.
pub struct Copy {
    pub rows: f64,
    pub width: f64,
    pub stride: f64,
    pub itemsize: f64,
    pub unit: Unit,
}

#[derive(Clone, Copy, Default)]
pub struct Product {
    pub total: f64,
    /// Of moving the operands from L1 to L0, most of which is hidden.
    pub feeding: f64,
    /// Along K, each of which fills half of L0A and L0B.
    pub steps: f64,
}

impl Copy {
    fn transfer(&self) -> Transfer {
        let plain =
            Transfer::plain(Extent::whole(self.rows), Extent::whole(self.width), self.itemsize, self.unit);
        Transfer { stride: self.stride, ..plain }
    }
}

/// `waiting` is the share of it that waits for HBM.
pub fn load(device: &Device, copy: &Copy, waiting: f64) -> f64 {
    Core::unshared(&Work::new(1.0, 1.0, 1.0), device, waiting).load(&copy.transfer())
}

pub fn store(device: &Device, copy: &Copy) -> f64 {
    Core::unshared(&Work::new(1.0, 1.0, 1.0), device, 0.0).store(&copy.transfer())
}

/// `sizes` are M, N and K.
pub fn product(device: &Device, sizes: [f64; 3], itemsize: f64) -> Product {
    Core::unshared(&Work::new(1.0, 1.0, 1.0), device, 0.0).dot(sizes, itemsize)
}

/// One instruction over so many bytes.
pub fn vector(bytes: f64) -> f64 {
    VECTOR_ISSUE + (bytes / VECTOR_BYTES_PER_CYCLE).ceil()
}

/// The 950 passes tiles from core to core without global memory.
pub fn direct_handover(bytes: f64) -> f64 {
    bytes / L0C_TO_UB_BYTES_PER_CYCLE
}
