//! One rank's device for the length of a solve: its buffers, its loaded kernels, and its place in the grid.

use std::ops::Range;

use bytemuck::Pod;

use super::HplError;
use super::kernels::{Kernels, resized};
use super::layout::Layout;
use super::schedule::{Kind, Product};
use crate::device::Dtype;
use crate::runtime::ranks::{Group, Reduce, Transfer};
use crate::runtime::{Buffer, Launch, Loaded, Queue, Session};
use crate::workbench::Configured;

/// A session, and what a solve has put in it. Dropping it frees those, however the solve ends.
pub(super) struct Resources<'a> {
    pub session: &'a mut Session,
    buffers: Vec<Buffer>,
    programs: Vec<Loaded>,
}

impl Resources<'_> {
    pub fn alloc(&mut self, dtype: Dtype, len: usize) -> Result<Buffer, HplError> {
        let buffer = self.session.alloc(dtype, len as u64)?;
        self.buffers.push(buffer);
        Ok(buffer)
    }

    /// A buffer that holds `data`.
    pub fn table<T: Pod>(&mut self, dtype: Dtype, data: &[T]) -> Result<Buffer, HplError> {
        let buffer = self.alloc(dtype, data.len())?;
        self.session.upload(buffer, data)?;
        Ok(buffer)
    }

    pub fn load(&mut self, kernel: &Configured, sizes: &[(&str, usize)]) -> Result<Launch, HplError> {
        let loaded = self.session.load(&resized(kernel, sizes)?)?;
        self.programs.push(loaded.clone());
        Ok(Launch::of(&loaded))
    }
}

impl Drop for Resources<'_> {
    fn drop(&mut self) {
        // If these fail the worker is gone, and its memory with it.
        drop(self.programs.drain(..).try_for_each(|loaded| self.session.unload(loaded)));
        drop(self.buffers.drain(..).try_for_each(|buffer| self.session.free(buffer)));
    }
}

pub(super) struct Rank<'a> {
    pub layout: Layout,
    pub resources: Resources<'a>,
    pub world: Group,
    /// The ranks that hold the same rows of the matrix, and those that hold the same columns.
    pub row: Group,
    pub column: Group,
    /// What is to go to the device next.
    pub queue: Queue,
    /// [`Layout`] says what is where in these.
    pub matrix: Buffer,
    pub panels: Buffer,
    pub vectors: Buffer,
    updates: Vec<Launch>,
    substitute: Launch,
}

impl<'a> Rank<'a> {
    /// Allocates, and compiles the kernels by launching them on no blocks.
    pub fn open(session: &'a mut Session, layout: Layout, kernels: &Kernels) -> Result<Self, HplError> {
        let [row, column] = session.grid(layout.rows.ranks, layout.columns.ranks)?;
        let (world, layout) = (session.world(), layout.seen_from(column.rank(), row.rank()));
        let mut resources = Resources { session, buffers: Vec::new(), programs: Vec::new() };
        let (nb, blocks, panel_blocks) = (layout.nb, layout.matrix_blocks(), layout.panel_blocks());
        let matrix = resources.alloc(Dtype::Fp32, blocks * nb * nb)?;
        let panels = resources.alloc(Dtype::Fp16, panel_blocks * nb * nb)?;
        let vectors = resources.alloc(Dtype::Fp32, layout.vector_blocks() * nb)?;
        let factors = matrix.viewed_as(Dtype::Fp16)?;

        let mut sizes = vec![("m", nb), ("n", nb), ("k", nb), ("c_blocks", blocks)];
        sizes.extend(["a_blocks", "b_blocks", "out_blocks"].map(|name| (name, panel_blocks)));
        let mut updates = Vec::new();
        for kernel in &kernels.updates {
            let launch = resources.load(kernel, &sizes)?.tensor("c", matrix).tensor("kept", factors);
            updates.push(launch.tensor("a", panels).tensor("b", panels).tensor("out", panels));
        }
        let sizes = [
            ("m", layout.rows.held * nb),
            ("a_blocks", 2 * blocks),
            ("vector_blocks", layout.vector_blocks()),
        ];
        let substitute =
            resources.load(&kernels.substitute, &sizes)?.tensor("a", factors).tensor("vectors", vectors);

        let queue = Queue::default();
        let mut rank = Self {
            layout,
            resources,
            world,
            row,
            column,
            queue,
            matrix,
            panels,
            vectors,
            updates,
            substitute,
        };
        for kind in Kind::ALL {
            let nothing =
                Product { kind, rows: 0..0, columns: 0..0, panels: 0..1, a_at: 0, b_at: 0, out_at: 0 };
            rank.multiply(Some(nothing), 1.0);
        }
        rank.substitute(0..0, 0, 0, 0, 1.0);
        rank.flush()?;
        Ok(rank)
    }

    /// Queues a product, scaled by `alpha`.
    pub fn multiply(&mut self, product: Option<Product>, alpha: f64) {
        let Some(Product { kind, rows, columns, panels, a_at, b_at, out_at }) = product else { return };
        let layout = &self.layout;
        // Ascend clears its accumulator in the first step along K, so a sum of no panels takes one, times zero.
        let alpha = if panels.is_empty() { 0.0 } else { alpha };
        let places = [
            ("rows", rows.len()),
            ("columns", columns.len()),
            ("depth", panels.len().max(1)),
            ("slot", panels.start % layout.slots()),
            ("slots", layout.slots()),
            ("a_at", a_at),
            ("a_slot", layout.rows.held),
            ("b_at", b_at),
            ("b_slot", layout.columns.held),
            ("c_at", layout.block(rows.start, columns.start)),
            ("c_row", layout.columns.held),
            ("out_at", out_at),
        ];
        self.queue.launch(placed(&self.updates[kind as usize], &places, alpha));
    }

    /// Queues `y += alpha a x`. `a` is the local `rows` of a column of factors whose top FP16 block is `top`.
    pub fn substitute(&mut self, rows: Range<usize>, top: usize, x_at: usize, y_at: usize, alpha: f64) {
        let a_row = 2 * self.layout.columns.held;
        let (a_at, y_at) = (top + rows.start * a_row, y_at + rows.start);
        let places = [("rows", rows.len()), ("a_at", a_at), ("a_row", a_row), ("x_at", x_at), ("y_at", y_at)];
        self.queue.launch(placed(&self.substitute, &places, alpha));
    }

    /// Some of the blocks of `matrix` or `panels`.
    pub fn blocks(&self, buffer: Buffer, blocks: Range<usize>) -> Result<Buffer, HplError> {
        let size = self.layout.nb * self.layout.nb;
        Ok(buffer.slice((blocks.start * size) as u64, (blocks.len() * size) as u64)?)
    }

    /// Sends the queue to the device, and gives its downloads.
    pub fn submit<T: Pod>(&mut self) -> Result<Vec<T>, HplError> {
        Ok(self.resources.session.submit(&mut self.queue)?)
    }

    pub fn flush(&mut self) -> Result<(), HplError> {
        self.submit::<u8>().map(drop)
    }

    /// Starts a broadcast behind all that is queued. With nothing to send or nobody to send to, the queue can wait.
    pub fn start_broadcast(
        &mut self,
        group: &Group,
        root: usize,
        buffer: Buffer,
    ) -> Result<Option<Transfer>, HplError> {
        if group.size() == 1 || buffer.is_empty() {
            return Ok(None);
        }
        self.flush()?;
        Ok(Some(self.resources.session.start_broadcast(group, root, buffer)?))
    }

    /// What is queued already overlaps the transfer, and what is queued from now on sees its result.
    pub fn wait(&mut self, transfer: Option<Transfer>) -> Result<(), HplError> {
        let Some(transfer) = transfer else { return Ok(()) };
        self.flush()?;
        Ok(self.resources.session.wait(transfer)?)
    }

    /// Combines each rank's values for its rows or columns into one value for each of the matrix's. All get them.
    pub fn combine(
        &mut self,
        indices: impl Iterator<Item = usize>,
        values: impl IntoIterator<Item = f64>,
        how: Reduce,
    ) -> Result<Vec<f64>, HplError> {
        let mut all = vec![0.0; self.layout.n];
        indices
            .zip(values)
            .take_while(|(index, _)| *index < self.layout.n)
            .for_each(|(index, value)| all[index] = value);
        self.resources.session.all_reduce(&self.world, how, &mut all)?;
        Ok(all)
    }
}

fn placed(launch: &Launch, places: &[(&str, usize)], alpha: f64) -> Launch {
    let launch = launch.clone().scalar("alpha", alpha);
    places.iter().fold(launch, |launch, &(name, place)| launch.scalar(name, place as i64))
}
