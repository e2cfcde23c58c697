//! `devices`: the table of chips.

use serde_json::json;

use super::context::table;
use super::{Context, Failure};
use crate::device::{Device, Memory, known_devices};
use crate::text::bytes;

const MEMORIES: [Memory; 5] = [Memory::Ub, Memory::L1, Memory::L0a, Memory::L0b, Memory::L0c];

#[derive(clap::Args)]
pub struct Args {
    /// Show only the chip of this name
    name: Option<String>,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let devices = match &args.name {
        Some(name) => vec![Device::named(name)?],
        None => known_devices().to_vec(),
    };
    let entries = devices.iter().map(|device| {
        let mut entry = json!(device);
        let memories =
            MEMORIES.into_iter().chain([Memory::Shared]).filter(|memory| device.capacity(*memory) > 0);
        entry["buffers"] =
            json!(memories.map(|m| (m, device.capacity(m))).collect::<std::collections::BTreeMap<_, _>>());
        entry["fp16_tflops"] = json!(device.fp16_tflops());
        entry["compilable"] = json!(device.require_compiler().is_ok());
        entry
    });
    context.emit(&json!({ "devices": entries.collect::<Vec<_>>() }), || {
        let heading = [
            "part",
            "family",
            "cube",
            "vector",
            "MHz",
            "UB",
            "L1",
            "L0A",
            "L0B",
            "L0C",
            "L2",
            "memory",
            "peak FP16",
        ];
        let rows = std::iter::once(heading.map(String::from).to_vec()).chain(devices.iter().map(row));
        table(&rows.collect::<Vec<_>>())
    })
}

fn row(device: &Device) -> Vec<String> {
    let mut row = vec![device.name.clone(), device.family.to_string()];
    row.extend([device.cube_cores, device.vector_cores, device.clock_mhz].map(|count| count.to_string()));
    row.extend(
        MEMORIES
            .map(|memory| if device.is_ascend() { bytes(device.capacity(memory)) } else { "-".to_owned() }),
    );
    row.extend([
        bytes(device.l2_bytes),
        bytes(device.memory_bytes),
        format!("{:.0} TFLOP/s", device.fp16_tflops()),
    ]);
    row.extend(device.require_compiler().err().map(|_| "the compiler has no target for it".to_owned()));
    row
}
