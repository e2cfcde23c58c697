//! Where a decorated kernel runs, and the key of one call.

use pyo3::prelude::*;
use serde::Deserialize;

use super::{from_json, raise};
use crate::db::{Conditions, Key, Objective};
use crate::device::{Device, Dtype, Gpu, Memory};
use crate::kernel::{Problem, Shape};
use crate::space::Config;

/// Where the caller's kernels run.
#[pyclass(frozen)]
pub struct Chip {
    #[pyo3(get)]
    pub name: String,
    #[pyo3(get)]
    pub compiler: String,
    /// None for the interpreter and for parts that are not in the table.
    pub device: Option<Device>,
    pub gpu: Option<Gpu>,
}

#[pymethods]
impl Chip {
    /// A chip that a driver has named, with a GPU's facts as JSON.
    #[new]
    fn new(name: &str, compiler: String, gpu: Option<&str>) -> PyResult<Self> {
        let gpu: Option<Gpu> = gpu.map(from_json).transpose()?;
        let part = || name.starts_with("Ascend").then(|| Device::named(name).ok()).flatten();
        let device = gpu.as_ref().map(|gpu| Device::from_gpu(name, gpu)).or_else(part);
        let name = device.as_ref().map_or(name, |device| &device.name).to_owned();
        Ok(Self { name, compiler, device, gpu })
    }

    /// An absent chip as a user spells it. It has no compiler, so no record is from another.
    #[staticmethod]
    fn spelt(name: &str) -> PyResult<Self> {
        let device = Device::named(name).map_err(raise)?;
        Ok(Self { name: device.name.clone(), compiler: String::new(), device: Some(device), gpu: None })
    }

    #[getter]
    fn l2_bytes(&self) -> u64 {
        self.or_910b(|device| device.l2_bytes)
    }

    #[getter]
    fn max_programs(&self) -> u64 {
        self.device.as_ref().map_or(u64::MAX, Device::max_programs)
    }
}

impl Chip {
    /// A fact of the chip; of a 910B where the chip is unknown.
    fn or_910b(&self, fact: fn(&Device) -> u64) -> u64 {
        self.device.as_ref().map(fact).or_else(|| Device::named("910b").as_ref().map(fact).ok()).unwrap_or(1)
    }

    pub fn vector_cores(&self) -> u64 {
        self.or_910b(|device| device.vector_cores.into())
    }

    /// What a program's tiles must fit in.
    pub fn tile_memory_bytes(&self) -> u64 {
        self.or_910b(|device| device.capacity(Memory::Ub).max(device.capacity(Memory::Shared)))
    }
}

/// One value of a kernel's tuning key.
#[derive(Deserialize)]
pub struct CallKey {
    pub kernel: String,
    /// Of the kernel's source and its space.
    digest: String,
    /// Of the source alone.
    source: String,
    pub conditions: Conditions,
    /// How the names of the folders that capture writes for such calls begin.
    pub captured_as: String,
    /// Of each tensor, as torch spells them.
    dtypes: Vec<String>,
    /// The key's sizes.
    pub shape: Shape,
    /// The key's other values.
    variant: Config,
}

impl CallKey {
    /// Trials with this digest hold for this call, whatever space they were part of.
    pub fn trial_digest(&self) -> String {
        let Conditions { check, timer, .. } = &self.conditions;
        format!("{}-{timer}-{}", self.source, check.as_deref().unwrap_or_default())
    }

    pub fn key(&self, chip: &Chip) -> Key {
        let dtype = self.dtypes.iter().find_map(|name| name.parse().ok()).unwrap_or(Dtype::Uint8);
        let mut variant = self.variant.clone();
        if self.dtypes.iter().any(|name| name != dtype.python_name()) {
            variant.insert("dtypes".to_owned(), self.dtypes.join("/").as_str().into());
        }
        Key {
            kernel: self.kernel.clone(),
            device: chip.name.clone(),
            problem: Problem { dtype, shape: self.shape.clone(), variant },
            pinned: Config::new(),
            objective: Objective::Time,
            // The prefix keeps these apart from the records of a folder of the same name.
            source_hash: format!("jit-{}", self.digest),
            compiler: chip.compiler.clone(),
        }
    }
}
