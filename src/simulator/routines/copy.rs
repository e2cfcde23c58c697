//! Routines that move elements without looking at their values.

use super::Operands;
use super::lanes::Lane;
use crate::plan::{Elem, Kind, Scalars};
use crate::simulator::memory::Memory;
use crate::simulator::view::{BLOCK, View};

// What a load pads with, other than zero.
const PAD_WITH_FIRST: i64 = 1;
const PAD_WITH_VALUE: i64 = 2;

/// A load writes whole blocks where its rows start on them: `left` elements before each row, and the rest of the
/// row's last block.
pub fn padded(target: &View, left: i64) -> View {
    let (size, last) = (target.elem.bytes() as i64, target.sizes().len().saturating_sub(1));
    let mut widened = *target;
    widened.offset = target.offset.wrapping_sub(left);
    let is_on_blocks = |(count, stride): (i64, i64)| count == 1 || stride.wrapping_mul(size) % BLOCK == 0;
    let (width, stride) = target.axis(last);
    if target.count() == 0
        || stride != 1
        || widened.address() % BLOCK != 0
        || !target.axes().take(last).all(is_on_blocks)
    {
        return *target;
    }
    let width = (width.saturating_add(left.max(0)) as u64).next_multiple_of((BLOCK / size) as u64) as i64;
    widened.with_axes(target.axes().take(last).chain([(width, 1)]))
}

pub fn load(operands: &Operands, memory: &mut Memory) {
    let (target, passed) = (&operands.targets[0], &operands.passed[1]);
    let bytes = memory.read(&operands.sources[0]).into_owned();
    if target.count() != passed.count() {
        let first = || i64::decode(&bytes, target.elem).first().copied().unwrap_or(0);
        let padding = match operands.scalar(0) {
            PAD_WITH_FIRST => first(),
            PAD_WITH_VALUE => operands.scalar(1),
            _ => 0,
        };
        fill(target, padding, memory);
    }
    memory.write(passed, &bytes);
}

pub fn fill(target: &View, bits: i64, memory: &mut Memory) {
    memory.write(target, &bits.to_le_bytes()[..target.elem.bytes()].repeat(target.count()));
}

/// `source`, seen in the order in which `target` takes its elements.
pub fn reordered(kind: Kind, source: &View, target: &View) -> View {
    let (mut view, mut axes): (_, Vec<_>) = (*source, source.axes().collect());
    let Some(last) = axes.len().checked_sub(1) else { return view };
    let (size, stride) = axes[last];
    match kind {
        Kind::Transpose([a, b]) if b <= last => axes.swap(last - a, last - b),
        Kind::Flip => {
            view.offset = view.offset.wrapping_add((size - 1).wrapping_mul(stride));
            axes[last].1 = stride.wrapping_neg();
        }
        Kind::Deinterleave { channel, of_two } => {
            let count = target.axis(last).0;
            view.offset = view.offset.wrapping_add(channel.wrapping_mul(stride));
            axes[last] = (count, stride.wrapping_mul(if of_two { 2 } else { size / count.max(1) }));
        }
        _ => {}
    }
    view.with_axes(axes)
}

pub fn select(scalars: Scalars, operands: &Operands, memory: &mut Memory) {
    fn choose<const SIZE: usize>(condition: &[u8], chosen: &[u8], otherwise: &mut [u8]) {
        let pairs = chosen.as_chunks::<SIZE>().0.iter().zip(otherwise.as_chunks_mut().0);
        pairs
            .zip(condition)
            .for_each(|((chosen, place), holds)| *place = if *holds != 0 { *chosen } else { *place });
    }
    let (target, mut buffers, mut numbers) = (&operands.targets[0], operands.sources[1..].iter(), 0..);
    let size = target.elem.bytes();
    let [chosen, mut result] = scalars.map(|is_scalar| match if is_scalar { None } else { buffers.next() } {
        Some(view) => memory.read(view).into_owned(),
        None => operands.scalar(numbers.next().unwrap_or(0)).to_le_bytes()[..size].repeat(target.count()),
    });
    let choose = [choose::<1>, choose::<2>, choose::<4>, choose::<8>][size.ilog2() as usize];
    choose(&memory.read(&operands.sources[0]), &chosen, &mut result);
    memory.write(target, &result);
}

/// Gathers by index, keeps what a mask keeps, or takes from two sources in turn.
pub fn pick(kind: Kind, operands: &Operands, memory: &mut Memory) {
    let (source, other, target) = (&operands.sources[0], &operands.sources[1], &operands.targets[0]);
    let (values, others) = (i64::read(memory, source), i64::read(memory, other));
    let picked: Vec<i64> = match kind {
        // An index outside the source finds whatever else UB holds.
        Kind::Gather => others.iter().map(|index| *values.get(*index as usize).unwrap_or(&-1)).collect(),
        Kind::Compress => values
            .iter()
            .zip(&others)
            .filter(|(_, is_kept)| **is_kept != 0)
            .map(|(value, _)| *value)
            .collect(),
        _ => values.iter().zip(&others).flat_map(|(even, odd)| [*even, *odd]).collect(),
    };
    if let [_, count] = &operands.targets[..] {
        i64::write(memory, &count.retyped(Elem::I64), &[picked.len() as i64]);
        return i64::write(memory, &target.with_axes([(picked.len() as i64, target.axis(0).1)]), &picked);
    }
    i64::write(memory, target, &picked);
}
