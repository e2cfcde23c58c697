//! The table of parts.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{Device, Family};

/// What a GPU reports of itself. Records carry it, so that a lookup needs neither the GPU nor a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    pub capability: u32,
    pub multiprocessors: u32,
    pub clock_mhz: u32,
    pub shared_bytes: u64,
    pub l2_bytes: u64,
    pub memory_bytes: u64,
    pub memory_gb_per_s: u32,
}

impl Device {
    pub(crate) fn from_gpu(name: &str, gpu: &Gpu) -> Self {
        Self {
            name: name.to_owned(),
            family: Family::Cuda(gpu.capability),
            cube_cores: gpu.multiprocessors,
            vector_cores: gpu.multiprocessors,
            clock_mhz: gpu.clock_mhz,
            l2_bytes: gpu.l2_bytes,
            memory_bytes: gpu.memory_bytes,
            memory_gb_per_s: gpu.memory_gb_per_s,
            shared_bytes: gpu.shared_bytes,
            has_grid_limit: true,
        }
    }

    pub(crate) fn gpu(&self) -> Option<Gpu> {
        let Family::Cuda(capability) = self.family else { return None };
        Some(Gpu {
            capability,
            multiprocessors: self.cube_cores,
            clock_mhz: self.clock_mhz,
            shared_bytes: self.shared_bytes,
            l2_bytes: self.l2_bytes,
            memory_bytes: self.memory_bytes,
            memory_gb_per_s: self.memory_gb_per_s,
        })
    }
}

/// Every Ascend part, then the GPUs that can be named without being present.
pub fn known_devices() -> &'static [Device] {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
        let hopper = |name: &str, l2_mib: u64, memory_mib: u64, memory_gb_per_s: u32| {
            let gpu = Gpu {
                capability: 90,
                multiprocessors: 132,
                clock_mhz: 1980,
                shared_bytes: 227 << 10,
                l2_bytes: l2_mib << 20,
                memory_bytes: memory_mib << 20,
                memory_gb_per_s,
            };
            Device::from_gpu(name, &gpu)
        };
        let gpus =
            [hopper("NVIDIA H100 80GB HBM3", 50, 81_559, 3350), hopper("NVIDIA H200", 60, 143_771, 4800)];
        include_str!("parts.txt").lines().filter_map(ascend_part).chain(gpus).collect()
    });
    &DEVICES
}

fn ascend_part(row: &str) -> Option<Device> {
    let mut cells = row.split_whitespace();
    let name = cells.next().filter(|name| *name != "#")?.to_owned();
    let family = match cells.next()? {
        "910A" => Family::Ascend910A,
        "910B" => Family::Ascend910B,
        "910C" => Family::Ascend910C,
        _ => Family::Ascend950,
    };
    let mut number = || cells.next()?.parse::<u32>().ok();
    Some(Device {
        name,
        family,
        cube_cores: number()?,
        vector_cores: number()?,
        clock_mhz: number()?,
        l2_bytes: u64::from(number()?) << 20,
        memory_bytes: u64::from(number()?) << 30,
        memory_gb_per_s: number()?,
        shared_bytes: 0,
        has_grid_limit: true,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_is_a_part() {
        let rows = include_str!("parts.txt").lines().filter(|row| !row.starts_with('#')).count();
        assert_eq!(known_devices().iter().filter(|device| device.is_ascend()).count(), rows);
    }

    #[test]
    fn the_910b3_has_its_published_peak() {
        assert!((Device::named("910B3").unwrap().fp16_tflops() - 294.9).abs() < 0.05);
    }
}
