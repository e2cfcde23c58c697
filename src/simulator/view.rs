//! A strided window on a memory: the value of MLIR's `memref`.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

use crate::plan::{Elem, MAX_RANK};

/// The unit in which buffers are aligned, and accesses are tracked.
pub const BLOCK: i64 = 32;

/// A memory that one program has to itself. Cores are numbered 0 for the cube, then 1 and 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Local {
    L1,
    L0c,
    /// The program's share of the compiler's workspace, which all its cores reach.
    Workspace,
    /// The launcher's locks.
    Runtime,
    Ub(u8),
    /// Buffers that the compiler gave no address.
    Unplanned(u8),
}

impl Local {
    pub const COUNT: usize = 10;

    pub fn index(self) -> usize {
        match self {
            Self::L1 => 0,
            Self::L0c => 1,
            Self::Workspace => 2,
            Self::Runtime => 3,
            Self::Ub(core) => 4 + usize::from(core),
            Self::Unplanned(core) => 7 + usize::from(core),
        }
    }
}

impl fmt::Display for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::L1 => "L1",
            Self::L0c => "L0C",
            Self::Workspace | Self::Runtime => "the compiler's workspace",
            Self::Ub(_) => "UB",
            Self::Unplanned(_) => "a buffer with no address",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Tensor(u16),
    Local(Local),
}

/// What a value is made from. Marks pass from operands to results.
pub mod mark {
    /// Data that the simulator was not given.
    pub const UNKNOWN: u8 = 1;
    /// A sum or product that did not fit 32 bits.
    pub const WRAPPED: u8 = 2;
    /// The slot holds a view.
    pub const VIEW: u8 = 4;
}

#[derive(Clone, Copy, Debug)]
pub struct View {
    pub space: Space,
    pub elem: Elem,
    pub marks: u8,
    rank: u8,
    /// The operation that placed its buffer, or 0.
    pub buffer: u32,
    /// In bytes.
    pub base: i64,
    /// From the base, in elements, as the strides are.
    pub offset: i64,
    sizes: [i64; MAX_RANK],
    strides: [i64; MAX_RANK],
}

impl View {
    /// One element.
    pub const fn at(space: Space, base: i64, elem: Elem) -> Self {
        Self {
            space,
            elem,
            marks: 0,
            rank: 0,
            buffer: 0,
            base,
            offset: 0,
            sizes: [1; MAX_RANK],
            strides: [1; MAX_RANK],
        }
    }

    /// `axes` are sizes and strides.
    pub fn with_axes(mut self, axes: impl IntoIterator<Item = (i64, i64)>) -> Self {
        self.rank = 0;
        for (axis, (size, stride)) in axes.into_iter().take(MAX_RANK).enumerate() {
            (self.sizes[axis], self.strides[axis], self.rank) = (size.max(0), stride, axis as u8 + 1);
        }
        self
    }

    /// The strides of `sizes` in row-major order, times `innermost`.
    pub fn packed(sizes: &[i64], innermost: i64) -> impl Iterator<Item = (i64, i64)> {
        let stride = move |axis: usize| {
            sizes[axis + 1..].iter().fold(innermost, |stride, size| stride.wrapping_mul(*size))
        };
        sizes.iter().enumerate().map(move |(axis, size)| (*size, stride(axis)))
    }

    pub fn sizes(&self) -> &[i64] {
        &self.sizes[..usize::from(self.rank)]
    }

    pub fn strides(&self) -> &[i64] {
        &self.strides[..usize::from(self.rank)]
    }

    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (i64, i64)> + ExactSizeIterator {
        self.sizes().iter().copied().zip(self.strides().iter().copied())
    }

    /// The size and stride of an axis; one element for an axis that it lacks.
    pub fn axis(&self, axis: usize) -> (i64, i64) {
        self.axes().nth(axis).unwrap_or((1, 1))
    }

    pub fn count(&self) -> usize {
        self.sizes().iter().fold(1, |count: usize, size| count.saturating_mul(*size as usize))
    }

    /// The same bytes as another type, with no axes.
    pub fn retyped(&self, elem: Elem) -> Self {
        Self { base: self.address(), offset: 0, elem, rank: 0, ..*self }
    }

    /// The byte of its first element.
    pub fn address(&self) -> i64 {
        self.byte(self.offset)
    }

    pub fn byte(&self, offset: i64) -> i64 {
        self.base.saturating_add(offset.saturating_mul(self.elem.bits().into()) >> 3)
    }

    /// With the sizes of `target`: an axis of one element is repeated.
    pub fn stretched(&self, target: &Self) -> Self {
        let missing = target.sizes().len().saturating_sub(self.sizes().len());
        let own = std::iter::repeat_n((1, 0), missing).chain(self.axes());
        self.with_axes(
            own.zip(target.sizes())
                .map(|((size, stride), wanted)| (*wanted, if size == 1 { 0 } else { stride })),
        )
    }

    /// From its lowest byte to past its highest.
    pub fn span(&self) -> Range<i64> {
        let reach = |(size, stride): (i64, i64)| (size - 1).saturating_mul(stride);
        let low = self.axes().map(reach).fold(self.offset, |low, reach| low.saturating_add(reach.min(0)));
        let high = self.axes().map(reach).fold(self.offset, |high, reach| high.saturating_add(reach.max(0)));
        self.byte(low)..self.byte(high).saturating_add(self.elem.bytes() as i64)
    }

    /// The same elements in the same order, on as few axes as can be.
    pub fn merged(&self) -> Self {
        let mut merged = Self { rank: 0, ..*self };
        for (size, stride) in self.axes().filter(|(size, _)| *size != 1) {
            match usize::from(merged.rank).checked_sub(1) {
                Some(last) if merged.strides[last] == size.wrapping_mul(stride) => {
                    (merged.sizes[last], merged.strides[last]) =
                        (merged.sizes[last].saturating_mul(size), stride);
                }
                _ => {
                    let next = usize::from(merged.rank);
                    (merged.sizes[next], merged.strides[next], merged.rank) = (size, stride, merged.rank + 1);
                }
            }
        }
        merged
    }

    /// Calls `visit` with the offset, the length and the stride of each row, in order.
    pub fn rows(&self, mut visit: impl FnMut(i64, usize, i64)) {
        if self.count() == 0 {
            return;
        }
        let merged = self.merged();
        let outer = merged.sizes().len().saturating_sub(1);
        let ((length, stride), mut index, mut offset) = (merged.axis(outer), [0; MAX_RANK], self.offset);
        loop {
            visit(offset, length as usize, stride);
            let Some(axis) = (0..outer).rfind(|axis| index[*axis] + 1 < merged.sizes[*axis]) else { return };
            for (inner, at) in index.iter_mut().enumerate().take(outer).skip(axis + 1) {
                offset = offset.wrapping_sub(std::mem::take::<i64>(at).wrapping_mul(merged.strides[inner]));
            }
            index[axis] += 1;
            offset = offset.wrapping_add(merged.strides[axis]);
        }
    }

    /// The same set of elements, each once, with the longest stride first.
    fn in_address_order(&self) -> Self {
        let mut axes: SmallVec<[_; MAX_RANK]> =
            self.axes().filter(|(size, stride)| *stride != 0 || *size == 0).collect();
        axes.sort_unstable_by_key(|(_, stride)| Reverse(stride.unsigned_abs()));
        self.with_axes(axes)
    }

    /// Whether the first and the last byte of `other` are among its own.
    pub fn covers(&self, other: &Self) -> bool {
        if self.space != other.space || self.count() == 0 {
            return false;
        }
        let (ordered, size, span) = (self.in_address_order(), self.elem.bytes() as i64, other.span());
        let holds = |byte: i64| {
            let step = |rest: i64, (size, stride): (i64, i64)| {
                rest.saturating_sub((rest / stride.max(1)).min(size - 1).saturating_mul(stride))
            };
            byte >= self.address()
                && ordered.axes().fold(byte.saturating_sub(self.address()) / size, step) == 0
        };
        holds(span.start) && holds(span.end - 1)
    }

    /// Calls `visit` with each run of its bytes that lies within `bounds`, in no fixed order.
    pub fn runs(&self, bounds: &Range<i64>, mut visit: impl FnMut(Range<i64>)) {
        let mut run = |first: i64, last: i64| {
            let end = self.byte(last).saturating_add(self.elem.bytes() as i64);
            let inside = self.byte(first).max(bounds.start)..end.min(bounds.end);
            if !inside.is_empty() {
                visit(inside);
            }
        };
        self.in_address_order().rows(|offset, length, stride| match stride {
            1 => run(offset, offset.saturating_add(length as i64 - 1)),
            _ => (0..length as i64)
                .map(|at| offset.wrapping_add(at.wrapping_mul(stride)))
                .for_each(|at| run(at, at)),
        });
    }

    /// The same by stretches of blocks, with a bit for every byte that is touched in each of them.
    pub fn blocks(&self, bounds: &Range<i64>, mut visit: impl FnMut(Range<usize>, u32)) {
        // Short runs that share a block are passed on together.
        let mut open = (0, 0);
        self.runs(bounds, |run| {
            let (first, last) = ((run.start / BLOCK) as usize, ((run.end - 1) / BLOCK) as usize);
            let (head, tail) =
                (u32::MAX << (run.start % BLOCK), u32::MAX >> (BLOCK - 1 - (run.end - 1) % BLOCK));
            let mut part = |block: usize, mask: u32, visit: &mut dyn FnMut(Range<usize>, u32)| {
                if open.0 != block && open.1 != 0 {
                    visit(open.0..open.0 + 1, std::mem::take(&mut open.1));
                }
                open = (block, open.1 | mask);
            };
            if first == last {
                return part(first, head & tail, &mut visit);
            }
            let whole = first + usize::from(head != u32::MAX)..last + usize::from(tail == u32::MAX);
            if whole.start > first {
                part(first, head, &mut visit);
            }
            if !whole.is_empty() {
                visit(whole.clone(), u32::MAX);
            }
            if whole.end == last {
                part(last, tail, &mut visit);
            }
        });
        if open.1 != 0 {
            visit(open.0..open.0 + 1, open.1);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{Rng, SeedableRng};

    use super::*;

    const SPACE: Space = Space::Tensor(0);

    #[test]
    fn blocks_hold_exactly_the_bytes_of_the_elements() {
        let (mut rng, bounds) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 40..900);
        for _ in 0..2000 {
            let elem = [Elem::I8, Elem::F16, Elem::I64][rng.random_range(0..3)];
            let mut axis = || (rng.random_range(0..20), [-3, 0, 1, 1, 1, 2, 16, 19][rng.random_range(0..8)]);
            let axes = [axis(), axis(), axis()];
            let view = View::at(SPACE, rng.random_range(0..200), elem).with_axes(axes);
            let along = |offsets: Vec<i64>, (size, stride): (i64, i64)| {
                offsets.iter().flat_map(|offset| (0..size).map(move |at| offset + at * stride)).collect()
            };
            let elements = axes.into_iter().fold(vec![0], along).into_iter().map(|offset| view.byte(offset));
            let bytes = elements.flat_map(|byte| byte..byte + elem.bytes() as i64);
            let mut found = BTreeSet::new();
            view.blocks(&bounds, |blocks, mask| {
                let all = blocks.start as i64 * BLOCK..blocks.end as i64 * BLOCK;
                found.extend(all.filter(|byte| mask >> (byte % BLOCK) & 1 == 1));
            });
            assert_eq!(found, bytes.filter(|byte| bounds.contains(byte)).collect(), "{view:?}");
        }
    }

    #[test]
    fn a_tile_covers_its_parts_and_not_its_neighbour_in_the_same_rows() {
        let tile = |column: i64, width: i64| {
            View::at(SPACE, 2 * column, Elem::F16).with_axes([(16, 512), (width, 1)])
        };
        assert!(tile(0, 128).covers(&tile(0, 128)) && tile(0, 128).covers(&tile(64, 64)));
        assert!(!tile(0, 128).covers(&tile(128, 128)) && !tile(64, 64).covers(&tile(0, 128)));
    }
}
