//! The part of a plan that decides which addresses of global memory it touches.

use std::collections::BTreeSet;

use super::flow::GLOBAL;
use super::{Function, Op, Pc, Plan, Slot};

impl Op {
    /// The values that it sets, and those that it reads.
    fn values(&self) -> [Vec<Slot>; 2] {
        let with = |first: &[Slot], rest: &[Slot]| [first, rest].concat();
        match self {
            Self::Scalar { to, operands, .. } => [vec![*to], operands.to_vec()],
            Self::Affine { to, operands, .. } => [vec![*to], operands.to_vec()],
            Self::Select { to, condition, choices } => [vec![*to], with(&[*condition], choices)],
            Self::Move(pairs) => <(Vec<_>, Vec<_>)>::into(pairs.iter().copied().unzip()),
            Self::ProgramIndex(to) | Self::VectorCoreIndex(to) => [vec![*to], Vec::new()],
            Self::For { counter, bounds, .. } => [vec![*counter], bounds.to_vec()],
            Self::Branch { condition: slot, .. }
            | Self::SetFlag { id: slot, .. }
            | Self::WaitFlag { id: slot, .. }
            | Self::Signal { id: slot, .. }
            | Self::Await { id: slot } => [Vec::new(), vec![*slot]],
            Self::Buffer { to, address, sizes, .. } => [vec![*to], with(&[*address], sizes)],
            Self::Subview { to, from, window, .. } => [vec![*to], with(&[*from], window.as_flattened())],
            Self::Reinterpret { to, from, offset, axes } => {
                [vec![*to], with(&[*from, *offset], axes.as_flattened())]
            }
            Self::Collapse { to, from, .. } | Self::Bitcast { to, from, .. } => [vec![*to], vec![*from]],
            Self::Expand { to, from, sizes, .. } => [vec![*to], with(&[*from], sizes)],
            Self::View { to, from, shift, sizes, .. } => [vec![*to], with(&[*from, *shift], sizes)],
            Self::Metadata { to, from } => [to.to_vec(), vec![*from]],
            Self::Size { to, from, axis } => [vec![*to], vec![*from, *axis]],
            Self::Load { to, from, indices } => [vec![*to], with(&[*from], indices)],
            Self::Store { value, into, indices } => [Vec::new(), with(&[*value, *into], indices)],
            Self::Call { operands, .. } | Self::VectorFunction { operands, .. } => {
                [Vec::new(), operands.to_vec()]
            }
            Self::Unknown { results, .. } => [results.to_vec(), Vec::new()],
            Self::Next { .. } | Self::Jump(_) | Self::Return | Self::Barrier | Self::Instruction { .. } => {
                Default::default()
            }
        }
    }
}

impl Plan {
    /// For each operation, whether an access to global memory needs it. No flag is needed, and no loop that only
    /// computes on the chip.
    pub fn address_slice(&self) -> Vec<bool> {
        let mut needed = self.steering_accesses();
        self.functions.iter().for_each(|function| self.slice(function, &mut needed));
        needed
    }

    fn slice(&self, function: &Function, needed: &mut [bool]) {
        let (body, buffers_of) = (function.start..function.end, self.buffers_of(function));
        let values: Vec<_> = self.ops[body.clone()].iter().map(Op::values).collect();
        // The innermost loop around each operation. A loop's end is inside it.
        let (mut open, mut loops) = (Vec::<Pc>::new(), Vec::new());
        for (pc, [_, read]) in body.clone().zip(&values) {
            loops.push(open.last().copied());
            match self.ops[pc] {
                Op::For { .. } => open.push(pc),
                Op::Next { .. } => _ = open.pop(),
                Op::Call { .. } | Op::Load { .. } | Op::Store { .. } => {
                    needed[pc] |= read.iter().any(|slot| buffers_of[*slot as usize].contains(&GLOBAL))
                }
                _ => {}
            }
        }
        let (mut wanted, mut has_grown) = (BTreeSet::<Slot>::new(), true);
        while std::mem::take(&mut has_grown) {
            for ((pc, [set, read]), around) in body.clone().zip(&values).zip(&loops).rev() {
                let is_control =
                    matches!(self.ops[pc], Op::Branch { .. } | Op::Jump(_) | Op::Next { .. } | Op::Return);
                let is_reached = around.is_none_or(|start| needed[start]);
                if needed[pc] || (is_control && is_reached) || set.iter().any(|slot| wanted.contains(slot)) {
                    for place in [pc].into_iter().chain(*around) {
                        has_grown |= !std::mem::replace(&mut needed[place], true);
                    }
                    match &self.ops[pc] {
                        // One move carries many values, and only some are wanted.
                        Op::Move(pairs) => {
                            for (to, from) in pairs {
                                has_grown |= wanted.contains(to) && wanted.insert(*from);
                            }
                        }
                        _ => read.iter().for_each(|slot| has_grown |= wanted.insert(*slot)),
                    }
                }
            }
        }
    }
}
