//! Why a configuration is as large and as slow as it is, by line.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::device::Memory;
use crate::model::Allocation;
use crate::runtime::{Compiled, CompiledStage};
use crate::simulator::{Finding, FindingKind, LineCost, Timing, Wait};

/// A scalar loop that takes less of the time is no cause for a warning.
const MIN_WARNED_SHARE: f64 = 0.1;

#[derive(Debug, Default, Serialize)]
pub struct Analysis {
    /// Of each memory, in the stage that fills it most.
    pub peaks: Vec<Peak>,
    pub scalar_loops: Vec<LineCost>,
    /// Tiles that pass between the cube and the vector cores, and the waits for them.
    pub handovers: Vec<LineCost>,
    pub waits: Vec<Wait>,
}

#[derive(Debug, Serialize)]
pub struct Peak {
    pub memory: Memory,
    pub stage: String,
    /// In use at once. The compiler may spread them over more.
    pub bytes: u64,
    pub capacity: u64,
    /// Negative for an overflow.
    pub headroom: i64,
    /// Largest first.
    pub lines: Vec<LineBytes>,
}

#[derive(Debug, Serialize)]
pub struct LineBytes {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub bytes: u64,
    /// Such as `64x128xf32`.
    pub buffers: Vec<String>,
}

/// A buffer's place in the user's source, its type and its bytes.
type Held = (Option<(String, u32)>, String, u64);

impl Analysis {
    pub const SCALAR_LOOP_CURE: &str = "keep addresses contiguous: load a whole tile and use tl.gather, mask in place of \
        `%` on an index vector, and compute in 32 bits";
    pub const HANDOVER_CURE: &str =
        "pass fewer, larger tiles: accumulate with tl.dot(a, b, total), and scale once after the loop";

    pub fn of(compiled: &Compiled, timing: Option<&Timing>) -> Self {
        let mut peaks = BTreeMap::<Memory, Peak>::new();
        for (stage, made) in compiled.program.stages.iter().zip(&compiled.stages) {
            for (memory, held) in held_at_peaks(compiled, made) {
                let peak = Peak::of(memory, &stage.function, compiled.device.capacity(memory), held);
                if peaks.get(&memory).is_none_or(|known| known.bytes < peak.bytes) {
                    peaks.insert(memory, peak);
                }
            }
        }
        let (scalar_loops, handovers, waits) = timing
            .map(|timing| (timing.scalar_loops.clone(), timing.handovers.clone(), timing.waits.clone()))
            .unwrap_or_default();
        Self { peaks: peaks.into_values().collect(), scalar_loops, handovers, waits }
    }
}

impl Peak {
    fn of(memory: Memory, stage: &str, capacity: u64, held: Vec<Held>) -> Self {
        let mut by_line = BTreeMap::new();
        for (place, kind, bytes) in held {
            let (file, line) = place.clone().unzip();
            let line =
                by_line.entry(place).or_insert(LineBytes { file, line, bytes: 0, buffers: Vec::new() });
            line.bytes += bytes;
            line.buffers.push(kind);
        }
        let mut lines: Vec<LineBytes> = by_line.into_values().collect();
        lines.sort_by_key(|line| std::cmp::Reverse(line.bytes));
        let bytes = lines.iter().map(|line| line.bytes).sum();
        Self {
            memory,
            stage: stage.to_owned(),
            bytes,
            capacity,
            headroom: capacity as i64 - bytes as i64,
            lines,
        }
    }
}

fn held_at_peaks(compiled: &Compiled, stage: &CompiledStage) -> BTreeMap<Memory, Vec<Held>> {
    let Some(plan) = &stage.plan else { return held_at_overflow(compiled, &stage.allocations) };
    let held = |occupant: crate::plan::Occupant| {
        (occupant.location.map(|at| compiled.locate(&at.file, at.line)), occupant.kind, occupant.bytes)
    };
    plan.peaks()
        .into_iter()
        .map(|(memory, occupants)| (memory, occupants.into_iter().map(held).collect()))
        .collect()
}

/// The buffers that are live when most bytes are. Those at one offset share their memory, and count once.
fn held_at_overflow(compiled: &Compiled, allocations: &[Allocation]) -> BTreeMap<Memory, Vec<Held>> {
    let mut peaks = BTreeMap::<Memory, Vec<Held>>::new();
    let total = |held: &[Held]| held.iter().map(|(_, _, bytes)| bytes).sum::<u64>();
    for newest in allocations {
        let is_live = |buffer: &&Allocation| {
            buffer.memory == newest.memory && (buffer.live[0]..=buffer.live[1]).contains(&newest.live[0])
        };
        let mut by_offset = BTreeMap::new();
        for buffer in allocations.iter().filter(is_live) {
            let place = buffer.place.as_ref().map(|at| compiled.locate(&at.file, at.line));
            for offset in &buffer.offsets {
                by_offset.entry((*offset, buffer.bytes)).or_insert((
                    place.clone(),
                    buffer.kind.clone(),
                    buffer.bytes,
                ));
            }
        }
        let held: Vec<Held> = by_offset.into_values().collect();
        if peaks.get(&newest.memory).is_none_or(|peak| total(peak) < total(&held)) {
            peaks.insert(newest.memory, held);
        }
    }
    peaks
}

/// A warning for each scalar loop that matters.
pub fn scalar_loop_findings(timing: &Timing) -> impl Iterator<Item = Finding> {
    timing.scalar_loops.iter().filter(|cost| cost.share >= MIN_WARNED_SHARE).map(|cost| {
        let message = format!(
            "a scalar loop takes {:.0}% of the modelled time; {}",
            100.0 * cost.share,
            Analysis::SCALAR_LOOP_CURE
        );
        Finding::warning(FindingKind::ScalarLoop, cost.file.clone().zip(cost.line), message)
    })
}
