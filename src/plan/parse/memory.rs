//! Buffers, views of them, and single loads and stores.

use super::Parser;
use super::line::{Line, lists};
use crate::plan::{BufferType, MAX_RANK, Op, Slot};

/// The axes of a window that remain in `result`. A subview may drop those of size one.
fn kept_axes(sizes: &[&str], result: &BufferType) -> Box<[usize]> {
    let (mut spare, mut kept) = (sizes.len().saturating_sub(result.sizes.len()), Vec::new());
    // From the last, so that of two unit axes the inner one stays, with its stride.
    let mut wanted = result.sizes.iter().rev().peekable();
    for (axis, size) in sizes.iter().enumerate().rev() {
        if spare > 0 && *size == "1" && wanted.peek() != Some(&&Some(1)) {
            spare -= 1;
        } else if wanted.next().is_some() {
            kept.insert(0, axis);
        }
    }
    kept.into()
}

impl Parser<'_> {
    fn list(&mut self, words: &[&str]) -> Option<Box<[Slot]>> {
        words.iter().map(|word| self.operand(word)).collect::<Option<_>>().filter(|_| words.len() <= MAX_RANK)
    }

    /// The sizes of `kind`, with `given` for those that it leaves open.
    fn sizes(&mut self, kind: &BufferType, given: &[Slot]) -> Option<Box<[Slot]>> {
        let mut given = given.iter().copied();
        kind.sizes.iter().map(|size| size.map(|size| self.number(size)).or_else(|| given.next())).collect()
    }

    pub(super) fn memory(&mut self, line: &Line) -> Option<()> {
        // `offset: [...]` has a colon before the types.
        let head = line.rest.split(" : memref<").next()?;
        let (operands, lists): (_, Vec<_>) = (self.operands(head)?, lists(head).collect());
        let kind = BufferType::last_in(line.rest).filter(|kind| kind.sizes.len() <= MAX_RANK);
        let verb = line.name.rsplit('.').next()?;
        if let "alloc" | "alloca" = verb {
            let (kind, address) = (BufferType { memory: None, ..kind? }, self.plan.unplanned_bytes);
            self.plan.unplanned_bytes = address.checked_add(kind.bytes()?.checked_next_multiple_of(32)?)?;
            let (address, sizes) = (self.number(address as i64), self.sizes(&kind, &[])?);
            let to = self.define(line.results);
            self.emit(Op::Buffer { to, address, kind: kind.into(), sizes });
            return Some(());
        }
        let (from, to) = (*operands.first()?, self.new_slot());
        let op = match (verb, &lists[..]) {
            ("cast" | "memory_space_cast", _) => return self.alias(line, from),
            ("dealloc", _) => return Some(()),
            ("pointer_cast", _) => {
                let kind = kind.filter(|kind| kind.memory.is_some())?;
                let given = self.list(lists.first().map_or(&[], Vec::as_slice))?;
                Op::Buffer { to, address: from, sizes: self.sizes(&kind, &given)?, kind: kind.into() }
            }
            ("subview", [offsets, sizes, strides])
                if offsets.len() == sizes.len() && sizes.len() == strides.len() =>
            {
                let kept = kept_axes(sizes, &kind?);
                let (offsets, sizes, strides) = (self.list(offsets)?, self.list(sizes)?, self.list(strides)?);
                let window =
                    (0..sizes.len()).map(|axis| [offsets[axis], sizes[axis], strides[axis]]).collect();
                Op::Subview { to, from, window, kept }
            }
            ("reinterpret_cast", [offset, sizes, strides]) => {
                let axes = self.list(sizes)?.into_iter().zip(self.list(strides)?).map(Into::into).collect();
                Op::Reinterpret { to, from, offset: self.operand(offset.first()?)?, axes }
            }
            ("collapse_shape", groups) => Op::Collapse {
                to,
                from,
                groups: groups.iter().map(Vec::len).filter(|count| *count > 0).collect(),
            },
            ("expand_shape", [groups @ .., sizes]) if head.contains("output_shape") => Op::Expand {
                to,
                from,
                groups: groups.iter().map(Vec::len).collect(),
                sizes: self.list(sizes)?,
            },
            ("view", _) => {
                let (kind, shift) = (kind?, *operands.get(1)?);
                Op::View { to, from, shift, elem: kind.elem, sizes: self.sizes(&kind, &operands[2..])? }
            }
            ("bitcast", _) => Op::Bitcast { to, from, elem: kind?.elem },
            ("dim", _) => Op::Size { to, from, axis: *operands.get(1)? },
            ("load", _) => Op::Load { to, from, indices: operands[1..].into() },
            ("store", _) => Op::Store { value: from, into: *operands.get(1)?, indices: operands[2..].into() },
            ("extract_strided_metadata", _) => {
                let to = self.results(line).into();
                self.emit(Op::Metadata { to, from });
                return Some(());
            }
            _ => return None,
        };
        self.emit(op);
        self.alias(line, to)
    }
}
