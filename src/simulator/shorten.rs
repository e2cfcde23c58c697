//! Counted loops. Where only times or addresses are wanted, a long one runs its first turns, one period from its
//! middle and its last turns, and what it carries is extrapolated over the rest.

use super::machine::{Core, Machine};
use super::registers::Scalar;
use super::view::Space;
use crate::plan::{Op, Pc, Slot};

/// A longer program has its loops shortened, where all of its operations are followed.
pub const EXACT_STEPS: u64 = 200_000;
/// Periods to try, in turn. Buffers and flags rotate every two, three or four turns.
pub const PERIODS: [i64; 2] = [4, 12];

pub struct Turns {
    done: i64,
    count: i64,
    step: i64,
    /// Turns skipped on either side of the middle period.
    skipped: i64,
    /// What the loop carried after one period, and then its change in a period.
    carried: Vec<i64>,
    middle_began: f64,
}

impl Machine<'_> {
    /// False for a loop of no turns. One whose length is not known gets one.
    pub fn enter_loop(&mut self, core: &mut Core, pc: Pc, counter: Slot, bounds: [Slot; 3]) -> bool {
        let [first, end, step] = bounds.map(|slot| core.registers.get(slot));
        let count = if [first, end, step].iter().all(|bound| bound.is_known()) {
            let length = end.bits.saturating_sub(first.bits).max(0) as u64;
            length.div_ceil(step.bits.max(1) as u64) as i64
        } else {
            self.gaps.open_loop.get_or_insert(pc);
            1
        };
        let skipped = self.period.map_or(0, |period| (count - 4 * period).max(0) / 2 / period * period);
        core.registers.set(counter, first);
        core.loops.extend((count > 0).then(|| Turns {
            done: 0,
            count,
            step: step.bits,
            skipped,
            carried: Vec::new(),
            middle_began: 0.0,
        }));
        count > 0
    }

    /// False after the last turn.
    pub fn turn_loop(&mut self, core: &mut Core, start: Pc) -> bool {
        let (Op::For { counter, carried, .. }, Some(mut turns)) = (&self.plan().ops[start], core.loops.pop())
        else {
            return false;
        };
        turns.done += 1;
        let before = turns.done;
        if let Some(period) = self.period.filter(|_| turns.skipped > 0) {
            self.shorten(core, &mut turns, carried, period);
        }
        let Scalar { bits, marks } = core.registers.get(*counter);
        let bits = bits.wrapping_add(turns.step.wrapping_mul(1 + turns.done - before));
        core.registers.set(*counter, Scalar { bits, marks });
        let goes_on = turns.done < turns.count;
        core.loops.extend(goes_on.then_some(turns));
        goes_on
    }

    fn shorten(&mut self, core: &mut Core, turns: &mut Turns, carried: &[Slot], period: i64) {
        let registers = &core.registers;
        let position = |slot: &Slot| match registers.is_view(*slot) {
            true => registers.view(*slot).offset,
            false => registers.get(*slot).bits,
        };
        let (periods, now) = (turns.skipped / period, self.pipes.end(core.index) + core.skipped_cycles);
        let stands_for = 1.0 + 2.0 * periods as f64;
        if turns.done == period {
            return turns.carried = carried.iter().map(position).collect();
        } else if turns.done == 2 * period {
            turns
                .carried
                .iter_mut()
                .zip(carried)
                .for_each(|(earlier, slot)| *earlier = position(slot).wrapping_sub(*earlier));
            (core.weight, turns.middle_began) = (core.weight * stands_for, now);
        } else if turns.done == 3 * period + turns.skipped {
            core.weight /= stands_for;
            core.skipped_cycles += (now - turns.middle_began) * (stands_for - 1.0);
        } else {
            return;
        }
        (turns.done, self.gaps.is_shortened) = (turns.done + turns.skipped, true);
        for (slot, change) in
            carried.iter().zip(&turns.carried).map(|(slot, change)| (*slot, change.wrapping_mul(periods)))
        {
            let (mut view, mut scalar) = (*core.registers.view(slot), core.registers.get(slot));
            if !core.registers.is_view(slot) {
                scalar.bits = scalar.bits.wrapping_add(change);
                core.registers.set(slot, scalar);
            } else if let Space::Tensor(_) = view.space {
                view.offset = view.offset.wrapping_add(change);
                core.registers.set_view(slot, view);
            } else if self.computes {
                // The skipped turns would have changed what it holds.
                self.memory.set_known(&view, false);
            }
        }
    }
}
