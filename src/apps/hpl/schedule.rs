//! The products of each step of the factorisation, for one rank.
//!
//! Panels go in groups of `fused`. A group updates the trailing matrix in one product, which is put off and cut into
//! slices, one for each step of the next group: they keep the device busy while a host inverts a diagonal block
//! and while panels are broadcast. That is the look-ahead. The next group's own panels cannot wait for it, so each
//! takes the updates that it lacks in one product just before it is needed.

use std::ops::Range;

use super::inverter::Place;
use super::layout::Layout;

/// The variants of the `lu_update` kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Trailing,
    Panel,
    Solve,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Trailing, Self::Panel, Self::Solve];

    pub fn name(self) -> &'static str {
        ["trailing", "panel", "solve"][self as usize]
    }
}

/// One launch of `lu_update`.
#[derive(Clone, Debug)]
pub(super) struct Product {
    pub kind: Kind,
    /// The local blocks of the result.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// The panels summed over.
    pub panels: Range<usize>,
    /// The first blocks, in the FP16 buffer, of the two factors in slot 0 and of an FP16 result.
    pub a_at: usize,
    pub b_at: usize,
    pub out_at: usize,
}

impl Layout {
    /// L's local `rows` times U's local `columns`, if there are any.
    fn product(
        &self,
        kind: Kind,
        rows: Range<usize>,
        columns: Range<usize>,
        panels: Range<usize>,
    ) -> Option<Product> {
        let (a_at, b_at) = (self.lower(0) + rows.start, self.upper(0) + columns.start);
        let is_empty = rows.is_empty() || columns.is_empty();
        (!is_empty).then_some(Product { kind, rows, columns, panels, a_at, b_at, out_at: 0 })
    }

    /// The panels that have not yet updated panel `k`: the previous group's, and its own group's so far.
    fn pending(&self, k: usize) -> Range<usize> {
        (k / self.fused).saturating_sub(1) * self.fused..k
    }

    /// Brings diagonal block `k` up to date, ahead of its panels, so that its inversion can start.
    pub fn diagonal_update(&self, k: usize) -> Option<Product> {
        let (row, column) = self.diagonal(k).filter(|_| k > 0)?;
        self.product(Kind::Trailing, row..row + 1, column..column + 1, self.pending(k))
    }

    /// This rank's parts of the column below diagonal block `k` and of the row beside it.
    fn panels(&self, k: usize, kind: Kind, panels: Range<usize>) -> [Option<Product>; 2] {
        let (below, beside) = (self.rows.starting_at(k + 1), self.columns.starting_at(k + 1));
        [
            self.columns.local(k).and_then(|at| self.product(kind, below, at..at + 1, panels.clone())),
            self.rows.local(k).and_then(|at| self.product(kind, at..at + 1, beside, panels)),
        ]
    }

    /// Brings those two up to date, into the spare slots.
    pub fn panel_updates(&self, k: usize) -> [Option<Product>; 2] {
        let [lower, upper] = self.panels(k, Kind::Panel, self.pending(k));
        [
            lower.map(|it| Product { out_at: self.lower(self.slots()) + it.rows.start, ..it }),
            upper.map(|it| Product { out_at: self.upper(self.slots()) + it.columns.start, ..it }),
        ]
    }

    /// Multiplies them by the diagonal block's inverses, which gives panel `k` of L and of U.
    pub fn panel_solves(&self, k: usize) -> [Option<Product>; 2] {
        let [lower, upper] = self.panels(k, Kind::Solve, 0..1);
        let (spare, slot) = (self.slots(), k % self.slots());
        [
            lower.map(|it| Product {
                a_at: self.lower(spare) + it.rows.start,
                b_at: self.inverses() + 1,
                out_at: self.lower(slot) + it.rows.start,
                ..it
            }),
            upper.map(|it| Product {
                a_at: self.inverses(),
                b_at: self.upper(spare) + it.columns.start,
                out_at: self.upper(slot) + it.columns.start,
                ..it
            }),
        ]
    }

    /// The blocks of the FP16 buffer that step `k` broadcasts: L's along the grid's row, and U's down its column.
    pub fn broadcasts(&self, k: usize) -> [Range<usize>; 2] {
        let slot = k % self.slots();
        [(self.lower(slot), self.rows), (self.upper(slot), self.columns)]
            .map(|(at, axis)| at + axis.before(k + 1).end..at + axis.held)
    }

    /// Step `k`'s slice of the previous group's update, in two parts: behind the host, and behind the broadcasts.
    pub fn trailing_updates(&self, k: usize, inverts_on: Place) -> [Option<Product>; 2] {
        let (group, step) = (k / self.fused, k % self.fused);
        if group == 0 {
            return [None, None];
        }
        let next = (group + 1) * self.fused;
        let rows = self.rows.starting_at(next);
        let cut = |halves: usize| rows.start + rows.len() * halves / (2 * self.fused);
        let halves_behind_host = match inverts_on {
            Place::Device => 0,
            Place::Host if self.ranks() == 1 => 2,
            Place::Host => 1,
        };
        let middle = cut(2 * step + halves_behind_host);
        [cut(2 * step)..middle, middle..cut(2 * step + 2)].map(|rows| {
            let panels = (group - 1) * self.fused..group * self.fused;
            self.product(Kind::Trailing, rows, self.columns.starting_at(next), panels)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows one rank's steps, noting which panel each slot holds and which have updated each block.
    fn follow(layout: Layout, place: Place) {
        let mut applied = vec![Vec::new(); layout.matrix_blocks()];
        let mut ring = vec![usize::MAX; layout.slots()];
        let mut apply = |product: Option<Product>, ring: &[usize]| {
            let Some(Product { rows, columns, panels, .. }) = product else { return };
            for block in rows.flat_map(|row| columns.clone().map(move |column| layout.block(row, column))) {
                applied[block].extend(panels.clone().map(|panel| ring[panel % ring.len()]));
            }
        };
        for k in 0..layout.blocks {
            let ([lower, upper], [early, late]) =
                (layout.panel_updates(k), layout.trailing_updates(k, place));
            [layout.diagonal_update(k), lower, upper, early].into_iter().for_each(|it| apply(it, &ring));
            ring[k % layout.slots()] = k;
            apply(late, &ring);
        }
        for (block, panels) in applied.into_iter().enumerate() {
            let (row, column) = (block / layout.columns.held, block % layout.columns.held);
            let due = layout.rows.global(row).min(layout.columns.global(column));
            assert_eq!(panels, Vec::from_iter(0..due), "{layout:?}");
        }
    }

    #[test]
    fn every_block_takes_each_earlier_panel_once_and_in_order() {
        for [p, q] in [[1, 1], [1, 2], [2, 1], [2, 2], [3, 4]] {
            for (blocks, fused) in (1..24).flat_map(|blocks| [1, 2, 3, 8].map(|fused| (blocks, fused))) {
                let layout = Layout::new(32 * blocks - 5, 32, fused, [p, q]);
                for place in [Place::Host, Place::Device] {
                    (0..p * q).for_each(|rank| follow(layout.seen_from(rank / q, rank % q), place));
                }
            }
        }
    }
}
