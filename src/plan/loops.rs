//! Loops that move one element at a time on the scalar unit, some hundred times slower than the vector unit.

use std::ops::RangeInclusive;

use super::{Op, Pc, Plan};

impl Plan {
    /// Every loop, from its first operation to its last, inner ones first.
    pub(super) fn loops(&self) -> impl Iterator<Item = RangeInclusive<Pc>> {
        self.ops.iter().enumerate().filter_map(|(pc, op)| match *op {
            Op::Next { start } | Op::Jump(start) if start < pc => Some(start..=pc),
            _ => None,
        })
    }

    /// Each with the operation that best stands for it: its last load, else its last store.
    pub fn scalar_loops(&self) -> Vec<(RangeInclusive<Pc>, Pc)> {
        let mut last_end = 0;
        let innermost =
            self.loops().filter(|body| std::mem::replace(&mut last_end, *body.end()) <= *body.start());
        let scalar = |body: RangeInclusive<Pc>| {
            let find = |wanted: fn(&Op) -> bool| body.clone().rev().find(|pc| wanted(&self.ops[*pc]));
            // A loop that hands tiles to routines may read a coefficient too, and is no scalar loop for that.
            let has_tiles =
                find(|op| matches!(op, Op::Call { .. } | Op::VectorFunction { .. } | Op::Instruction { .. }));
            let access = find(|op| matches!(op, Op::Load { .. }))
                .or_else(|| find(|op| matches!(op, Op::Store { .. })));
            Some((body.clone(), access.filter(|_| has_tiles.is_none())?))
        };
        innermost.filter_map(scalar).collect()
    }
}
