//! Which rank holds which block, and where in its buffers.
//!
//! The matrix is padded with the identity to whole blocks, which are dealt out cyclically over a grid of ranks.
//! Every buffer on the device is a stack of row-major blocks, so a block and a panel are both contiguous.

use std::ops::Range;

/// One side of the matrix as one rank sees it. `k` counts the matrix's blocks; a local index counts this rank's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub ranks: usize,
    me: usize,
    /// This rank's blocks.
    pub held: usize,
}

impl Axis {
    fn new(blocks: usize, ranks: usize, me: usize) -> Self {
        Self { ranks, me, held: (blocks + ranks - 1 - me) / ranks }
    }

    pub fn owner(&self, k: usize) -> usize {
        k % self.ranks
    }

    /// The local index of block `k`, if it is this rank's.
    pub fn local(&self, k: usize) -> Option<usize> {
        (self.owner(k) == self.me).then_some(k / self.ranks)
    }

    pub fn global(&self, local: usize) -> usize {
        local * self.ranks + self.me
    }

    /// The local indices of this rank's blocks below `k`.
    pub fn before(&self, k: usize) -> Range<usize> {
        0..self.held.min((k + self.ranks - 1 - self.me) / self.ranks)
    }

    /// The same from `k` on.
    pub fn starting_at(&self, k: usize) -> Range<usize> {
        self.before(k).end..self.held
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub n: usize,
    /// A block's side.
    pub nb: usize,
    /// Along each side of the padded matrix.
    pub blocks: usize,
    /// The panels whose updates are fused into one.
    pub fused: usize,
    pub rows: Axis,
    pub columns: Axis,
}

impl Layout {
    /// As the first rank sees it, which holds the most.
    pub fn new(n: usize, nb: usize, fused: usize, [p, q]: [usize; 2]) -> Self {
        // With a block for every rank, none is a special case.
        let blocks = n.div_ceil(nb).max(p).max(q);
        let (rows, columns) = (Axis::new(blocks, p, 0), Axis::new(blocks, q, 0));
        Self { n, nb, blocks, fused: fused.min(blocks), rows, columns }
    }

    /// As the rank at `row` and `column` of the grid sees it.
    pub fn seen_from(self, row: usize, column: usize) -> Self {
        let rows = Axis::new(self.blocks, self.rows.ranks, row);
        Self { rows, columns: Axis::new(self.blocks, self.columns.ranks, column), ..self }
    }

    pub fn grid(&self) -> [usize; 2] {
        [self.rows.ranks, self.columns.ranks]
    }

    pub fn ranks(&self) -> usize {
        self.rows.ranks * self.columns.ranks
    }

    /// The matrix's index of each local row or column along `axis`. Those from `n` on are padding.
    pub fn indices(&self, axis: Axis) -> impl Iterator<Item = usize> + use<> {
        let nb = self.nb;
        (0..axis.held * nb).map(move |local| axis.global(local / nb) * nb + local % nb)
    }

    /// The local row and column of diagonal block `k`, if it is this rank's.
    pub fn diagonal(&self, k: usize) -> Option<(usize, usize)> {
        self.rows.local(k).zip(self.columns.local(k))
    }

    /// The FP32 buffer has the local blocks row by row. Once a block is factored, it holds its FP16 factor instead,
    /// or on the diagonal the two inverses.
    pub fn block(&self, row: usize, column: usize) -> usize {
        row * self.columns.held + column
    }

    pub fn matrix_blocks(&self) -> usize {
        self.rows.held * self.columns.held
    }

    /// The FP16 buffer has a ring of L's panels and one of U's: room for the group being applied and the next.
    pub fn slots(&self) -> usize {
        (2 * self.fused).min(self.blocks)
    }

    /// Where a slot of L starts. The slot after the last holds a panel before its triangular solve.
    pub fn lower(&self, slot: usize) -> usize {
        slot * self.rows.held
    }

    /// The same for U.
    pub fn upper(&self, slot: usize) -> usize {
        self.lower(self.slots() + 1) + slot * self.columns.held
    }

    /// Where the latest diagonal block's two inverses are: L's, then U's.
    pub fn inverses(&self) -> usize {
        self.upper(self.slots() + 1)
    }

    pub fn panel_blocks(&self) -> usize {
        self.inverses() + 2
    }

    /// The triangular solves' FP32 buffer has three vectors of the local rows, and a block that others send.
    pub fn vector_blocks(&self) -> usize {
        3 * self.rows.held + 1
    }

    /// With the generator's tables and the FP64 product's vectors, which take 24 bytes for a row or column, and
    /// the inversion's two blocks, its pivot and its 8 bytes for a row.
    pub fn device_bytes(&self) -> u64 {
        let (nb, edge) = (self.nb as f64, (self.rows.held + self.columns.held) as f64);
        let blocks =
            4.0 * self.rows.held as f64 * self.columns.held as f64 + 2.0 * self.panel_blocks() as f64;
        let inversion = 8.0 * nb * (nb + self.rows.held as f64) + 4.0 * nb.min(64.0).powi(2);
        (nb * nb * blocks + nb * (4.0 * self.vector_blocks() as f64 + 24.0 * edge) + inversion) as u64
    }
}
