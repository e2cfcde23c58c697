//! Where a plan puts its buffers, and which of them are in use when each memory is fullest.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Function, Location, Op, Pc, Plan, Slot};
use crate::device::Memory;

/// A buffer that is in use at a memory's peak.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occupant {
    pub location: Option<Location>,
    /// Such as `64x128xf32`.
    pub kind: String,
    pub bytes: u64,
}

struct Placed {
    pc: Pc,
    memory: Memory,
    kind: String,
    addresses: Range<u64>,
}

impl Plan {
    fn placed(&self, function: &Function) -> Vec<Placed> {
        let constants: BTreeMap<Slot, i64> = function.constants.iter().copied().collect();
        let place = |pc: Pc| {
            let Op::Buffer { address, kind, .. } = &self.ops[pc] else { return None };
            let start = u64::try_from(*constants.get(address)?).ok()?;
            let addresses = start..start.checked_add(kind.bytes().filter(|bytes| *bytes > 0)?)?;
            Some(Placed { pc, memory: kind.memory?, kind: kind.describe(), addresses })
        };
        (function.start..function.end).filter_map(place).collect()
    }

    /// The highest address that it uses in each memory.
    pub fn buffers(&self) -> BTreeMap<Memory, u64> {
        let mut marks = BTreeMap::new();
        for buffer in self.functions.iter().flat_map(|function| self.placed(function)) {
            let mark: &mut u64 = marks.entry(buffer.memory).or_default();
            *mark = buffer.addresses.end.max(*mark);
        }
        marks
    }

    /// For each memory, the buffers that are in use together when most of it is.
    pub fn peaks(&self) -> BTreeMap<Memory, Vec<Occupant>> {
        let mut peaks = BTreeMap::<Memory, Vec<Occupant>>::new();
        let total = |occupants: &[Occupant]| occupants.iter().map(|occupant| occupant.bytes).sum::<u64>();
        for function in &self.functions {
            let (mut placed, lives) = (self.placed(function), self.lives(function));
            placed.retain(|buffer| lives.contains_key(&buffer.pc));
            placed.sort_by_key(|buffer| (buffer.addresses.start, buffer.pc));
            for newest in &placed {
                let (now, mut taken) = (lives[&newest.pc][0], 0);
                let is_live = |buffer: &&Placed| {
                    buffer.memory == newest.memory
                        && (lives[&buffer.pc][0]..=lives[&buffer.pc][1]).contains(&now)
                };
                // A result that overlays its source takes nothing more.
                let occupant = |buffer: &Placed| {
                    let bytes = buffer.addresses.end.saturating_sub(buffer.addresses.start.max(taken));
                    taken = buffer.addresses.end.max(taken);
                    let location = self.locations[buffer.pc].as_ref().or(self.location(lives[&buffer.pc][2]));
                    (bytes > 0).then(|| Occupant {
                        location: location.cloned(),
                        kind: buffer.kind.clone(),
                        bytes,
                    })
                };
                let occupants: Vec<Occupant> = placed.iter().filter(is_live).filter_map(occupant).collect();
                if peaks.get(&newest.memory).is_none_or(|peak| total(peak) < total(&occupants)) {
                    peaks.insert(newest.memory, occupants);
                }
            }
        }
        peaks
    }

    /// For each buffer by its operation: from where to where it is kept, and its first use.
    fn lives(&self, function: &Function) -> BTreeMap<Pc, [Pc; 3]> {
        let (buffers_of, mut lives) = (self.buffers_of(function), BTreeMap::<Pc, [Pc; 3]>::new());
        for pc in function.start..function.end {
            let used: &[Slot] = match &self.ops[pc] {
                Op::Call { operands, .. } | Op::VectorFunction { operands, .. } => operands,
                Op::Load { from: slot, .. } | Op::Store { into: slot, .. } => std::slice::from_ref(slot),
                _ => continue,
            };
            for buffer in used.iter().flat_map(|slot| &buffers_of[*slot as usize]) {
                lives.entry(*buffer).or_insert([pc; 3])[1] = pc;
            }
        }
        for body in self.loops() {
            // What was made before a loop and is used in it is kept for all of it.
            let is_inside = |life: &[Pc; 3]| life[0] <= *body.end() && life[1] >= *body.start();
            for (_, life) in lives.iter_mut().filter(|(made, life)| **made < *body.start() && is_inside(life))
            {
                *life = [life[0].min(*body.start()), life[1].max(*body.end()), life[2]];
            }
        }
        lives
    }
}
