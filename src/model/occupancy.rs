//! The on-chip memory that a stage takes, and the verdict that follows.

use std::collections::BTreeMap;

use super::gpu::shared_bytes;
use super::work::{Action, Per, Unit, Work, round_up};
use crate::device::{Device, Family, Memory};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fit {
    #[default]
    Fits,
    /// Fits only once the compiler has turned multi-buffering off.
    Fallback,
    Overflow {
        memory: Memory,
        needed: u64,
        available: u64,
    },
}

impl std::fmt::Display for Fit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fits => f.write_str("it fits"),
            Self::Fallback => f.write_str("it fits only because the compiler turned multi-buffering off"),
            Self::Overflow { memory, needed, available } => {
                write!(f, "it needs {needed} bytes of {memory}, and there are {available}")
            }
        }
    }
}

impl Fit {
    /// The need as a multiple of the room. A fallback misses by an unknown, small amount.
    pub fn excess(self) -> f64 {
        match self {
            Self::Fits => 1.0,
            Self::Fallback => 1.0 + f64::EPSILON,
            Self::Overflow { needed, available, .. } => 1.0 + needed as f64 / available as f64,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Occupancy {
    pub fit: Fit,
    /// The least that holds the configuration; the compiler may spread out when there is room.
    pub buffers: BTreeMap<Memory, u64>,
}

/// How many times the modelled bytes each memory takes, under a compiler that plans otherwise than the model knows.
#[derive(Clone, Debug, Default)]
pub(super) struct MemoryScale(Vec<(Memory, f64)>);

impl MemoryScale {
    /// A fallback does not say how much was needed, so it is taken as this much more than there is.
    const FALLBACK_EXCESS: f64 = 1.1;

    fn of(&self, memory: Memory) -> f64 {
        self.0.iter().filter(|(scaled, _)| *scaled == memory).map(|(_, factor)| factor).product()
    }

    /// False if the verdict says nothing about a memory that the model describes.
    pub(super) fn correct(
        &mut self,
        expected: &Occupancy,
        fit: Fit,
        buffers: &BTreeMap<Memory, u64>,
        device: &Device,
    ) -> bool {
        let share = |(memory, bytes): &(&Memory, &u64)| **bytes as f64 / device.capacity(**memory) as f64;
        let needed = match fit {
            Fit::Fits => None,
            Fit::Overflow { memory, needed, .. } => Some((memory, needed as f64)),
            Fit::Fallback => (buffers.iter().max_by(|a, b| share(a).total_cmp(&share(b))))
                .map(|(memory, _)| (*memory, Self::FALLBACK_EXCESS * device.capacity(*memory) as f64)),
        };
        let factor =
            needed.and_then(|(memory, bytes)| Some((memory, bytes / *expected.buffers.get(&memory)? as f64)));
        self.0.extend(factor);
        factor.is_some()
    }
}

/// Bytes of one memory without multi-buffering, and with it.
#[derive(Clone, Copy, Default)]
struct Need {
    single: f64,
    double: f64,
}

impl Need {
    fn add(&mut self, bytes: f64, is_looped: bool) {
        self.single += bytes;
        self.double += if is_looped { 2.0 * bytes } else { bytes };
    }

    /// A declared size with no multi-buffered one gains what the copies would.
    fn or_declared(self, [single, double]: [Option<f64>; 2]) -> Self {
        let single = single.unwrap_or(self.single);
        Self { single, double: double.unwrap_or(single + self.double - self.single) }
    }
}

/// L0C, L1 and UB, in the order that the compiler reports overflows.
fn ascend_needs(work: &Work, device: &Device) -> [(Memory, Need); 3] {
    let (mut l0c, mut l1, mut ub) = (Need::default(), Need::default(), Need::default());
    for op in &work.ops {
        match op.action {
            Action::Load(load) => {
                // Rows are padded to blocks of 32 bytes, and in L1 to fractals of 16 rows.
                let row = round_up(load.width.block * load.itemsize, 32.0) * op.count;
                match load.unit {
                    Unit::Cube => l1.add(row * round_up(load.rows.block, 16.0), work.is_looped(op.per)),
                    _ => ub.add(row * load.rows.block, work.is_looped(op.per)),
                }
            }
            Action::Dot { m, n, .. } => l0c.add(
                4.0 * round_up(m.block, 16.0) * round_up(n.block, 16.0),
                work.doubles_l0c_on(device) && work.is_looped(Per::Tile),
            ),
            _ => {}
        }
    }
    let declared = &work.declared;
    [
        (Memory::L0c, l0c.or_declared(declared.l0c)),
        (Memory::L1, l1.or_declared(declared.l1)),
        (Memory::Ub, ub.or_declared(declared.ub)),
    ]
}

impl Occupancy {
    /// Takes in one more stage: the worst verdict and the fullest buffers stand.
    pub(super) fn include(&mut self, work: &Work, device: &Device, scale: &MemoryScale) {
        let fit = if device.is_ascend() {
            let needs = ascend_needs(work, device).map(|(memory, Need { single, double })| {
                (memory, Need { single: single * scale.of(memory), double: double * scale.of(memory) })
            });
            let fits = |need: f64, memory| need <= device.capacity(memory) as f64;
            // The 950's compiler reports an overflow where the others fall back.
            let falls_back = work.multibuffer
                && device.family != Family::Ascend950
                && needs.iter().any(|(memory, need)| !fits(need.double, *memory));
            let is_doubled = work.multibuffer && !falls_back;
            let bytes =
                needs.map(|(memory, need)| (memory, if is_doubled { need.double } else { need.single }));
            self.hold(&bytes, device).unwrap_or(if falls_back { Fit::Fallback } else { Fit::Fits })
        } else {
            let bytes = shared_bytes(work, device) * scale.of(Memory::Shared);
            self.hold(&[(Memory::Shared, bytes)], device).unwrap_or_default()
        };
        if fit != Fit::Fits && !matches!(self.fit, Fit::Overflow { .. }) {
            self.fit = fit;
        }
    }

    /// Notes the sizes, and gives the first overflow.
    fn hold(&mut self, bytes: &[(Memory, f64)], device: &Device) -> Option<Fit> {
        let mut overflow = None;
        for &(memory, bytes) in bytes.iter().filter(|(_, bytes)| *bytes > 0.0) {
            let (needed, available) = (bytes as u64, device.capacity(memory));
            self.buffers.entry(memory).and_modify(|held| *held = needed.max(*held)).or_insert(needed);
            if needed > available {
                overflow.get_or_insert(Fit::Overflow { memory, needed, available });
            }
        }
        overflow
    }
}
