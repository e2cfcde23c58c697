//! Chips as data: cores, buffers, peaks and the ways people spell their names.

mod dtype;
mod options;
mod parts;
mod spelling;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use dtype::Dtype;
pub use options::OptionKind;
pub use parts::{Gpu, known_devices};
pub use spelling::DeviceRequest;

use crate::error_class::ErrorClass;

/// Parts that run the same compiled code. A record never crosses from one family to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Family {
    Ascend910A,
    Ascend910B,
    Ascend910C,
    Ascend950,
    /// NVIDIA GPUs of one compute capability: 90 is Hopper.
    Cuda(u32),
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ascend910A => f.write_str("910A"),
            Self::Ascend910B => f.write_str("910B"),
            Self::Ascend910C => f.write_str("910C"),
            Self::Ascend950 => f.write_str("950"),
            Self::Cuda(capability) => write!(f, "sm_{capability}"),
        }
    }
}

impl Serialize for Family {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A core's on-chip memories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Memory {
    Ub,
    L1,
    L0a,
    L0b,
    L0c,
    /// A GPU's shared memory.
    Shared,
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ub => "UB",
            Self::L1 => "L1",
            Self::L0a => "L0A",
            Self::L0b => "L0B",
            Self::L0c => "L0C",
            Self::Shared => "shared memory",
        })
    }
}

/// One chip (one die of a 910C). On a GPU, both core counts are its multiprocessors.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Device {
    /// The compiler's name for an Ascend part; the driver's for a GPU.
    pub name: String,
    pub family: Family,
    pub cube_cores: u32,
    pub vector_cores: u32,
    pub clock_mhz: u32,
    pub l2_bytes: u64,
    pub memory_bytes: u64,
    pub memory_gb_per_s: u32,
    #[serde(skip)]
    shared_bytes: u64,
    /// False under a Triton-Ascend that loops over a kernel's programs on each core.
    #[serde(skip)]
    has_grid_limit: bool,
}

impl Device {
    /// The part that `name` stands for, without looking at this machine: a family gives its usual part.
    pub fn named(name: &str) -> Result<Self, DeviceError> {
        DeviceRequest::parse(name)?.absent_part().ok_or(DeviceError::WhichGpu)
    }

    pub fn is_ascend(&self) -> bool {
        !matches!(self.family, Family::Cuda(_))
    }

    /// Bytes of `memory` in each core; zero where the chip has none.
    pub fn capacity(&self, memory: Memory) -> u64 {
        let kib = match (self.family, memory) {
            (Family::Cuda(_), Memory::Shared) => return self.shared_bytes,
            (Family::Cuda(_), _) | (_, Memory::Shared) => 0,
            (_, Memory::L0a | Memory::L0b) => 64,
            (Family::Ascend910A, Memory::L1) => 1024,
            (_, Memory::L1) => 512,
            (Family::Ascend910A | Family::Ascend950, Memory::L0c) => 256,
            (_, Memory::L0c) => 128,
            (Family::Ascend910A, Memory::Ub) => 256,
            (Family::Ascend950, Memory::Ub) => 248,
            (_, Memory::Ub) => 192,
        };
        kib << 10
    }

    /// The most programs in one launch: Triton-Ascend's limit on the grid's product, CUDA's on its first axis.
    pub fn max_programs(&self) -> u64 {
        if self.is_ascend() { 65_535 } else { i32::MAX as u64 }
    }

    /// The most programs that a launch may ask for under the Triton in use. Kernels that any release is to
    /// compile keep to [`Self::max_programs`].
    pub(crate) fn max_grid(&self) -> u64 {
        if self.has_grid_limit { self.max_programs() } else { i32::MAX as u64 }
    }

    pub(crate) fn without_grid_limit(self) -> Self {
        Self { has_grid_limit: !self.is_ascend(), ..self }
    }

    /// Dense FP16 FLOPs of one matrix unit in a cycle: 16x16x16 on a cube core, NVIDIA's data sheets otherwise.
    pub(crate) fn fp16_flops_per_cycle(&self) -> f64 {
        match self.family {
            Family::Cuda(90) => 4096.0,
            Family::Cuda(80) => 2048.0,
            Family::Cuda(..90 | 120..) => 1024.0,
            _ => 8192.0,
        }
    }

    /// The whole chip's dense FP16 peak, in TFLOP/s.
    pub fn fp16_tflops(&self) -> f64 {
        self.fp16_flops_per_cycle() * f64::from(self.cube_cores) * f64::from(self.clock_mhz) / 1e6
    }

    /// Refuses the one family that the Ascend compiler cannot build for.
    pub(crate) fn require_compiler(&self) -> Result<(), DeviceError> {
        if self.family == Family::Ascend910A { Err(DeviceError::NoCompilerTarget) } else { Ok(()) }
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    #[error("unknown device `{name}`: {hint} `ascend-tune devices` lists them all")]
    Unknown { name: String, hint: String },
    #[error(
        "the Ascend compiler has no target for the 910A, so Triton kernels cannot be built for it; \
         the oldest part that it supports is the 910B (`--device 910b`)"
    )]
    NoCompilerTarget,
    #[error("`cuda` is whichever GPU a machine has; name the GPU itself, such as `h100`")]
    WhichGpu,
    #[error("unknown data type `{name}`: {hint}")]
    UnknownDtype { name: String, hint: String },
}

impl ErrorClass for DeviceError {
    fn is_bad_input(&self) -> bool {
        true
    }
}
