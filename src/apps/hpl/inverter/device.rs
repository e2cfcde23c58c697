//! Diagonal blocks that never leave the devices, so that the host only queues work and never waits.
//!
//! The factorisation is then a block LU: L has the identity on its diagonal, and U has the whole block.

use half::f16;

use super::{Inverter, Place, rounding};
use crate::apps::hpl::HplError;
use crate::apps::hpl::local::HEADROOM;
use crate::apps::hpl::rank::Rank;
use crate::device::Dtype;
use crate::runtime::ranks::Transfer;
use crate::runtime::{Buffer, Launch};
use crate::space::Value;
use crate::workbench::Configured;

/// A dominant block's diagonal is near [`HEADROOM`], and this brings its inverse's there too.
const INVERSE_SCALE: f64 = HEADROOM * HEADROOM;

/// The launches of `lu_invert` that invert one block.
pub(in crate::apps::hpl) fn steps(kernel: &Configured) -> i64 {
    kernel.instance.value("tiles").and_then(Value::as_int).unwrap_or(1)
}

pub(super) struct OnDevice {
    launch: Launch,
    steps: i64,
    /// Where the kernel expects the block.
    input: Buffer,
    /// Of U's inverse, for each local row, in FP32.
    diagonal: Buffer,
    inverse: Buffer,
    broadcast: Option<Transfer>,
}

impl OnDevice {
    /// `shifts` is to be added to the diagonal, for each local row.
    pub fn open(rank: &mut Rank, kernel: &Configured, shifts: Vec<f64>) -> Result<Self, HplError> {
        let (nb, rows, at) = (rank.layout.nb, shifts.len(), rank.layout.inverses());
        let mut identity = vec![f16::ZERO; nb * nb];
        identity.iter_mut().step_by(nb + 1).for_each(|entry| *entry = f16::ONE);
        rank.queue.upload(rank.blocks(rank.panels, at..at + 1)?, &identity)?;

        let (inverse, resources) = (rank.blocks(rank.panels, at + 1..at + 2)?, &mut rank.resources);
        let (blocks, diagonal) =
            (resources.alloc(Dtype::Fp32, 2 * nb * nb)?, resources.alloc(Dtype::Fp32, rows)?);
        let shifts =
            resources.table(Dtype::Fp32, &Vec::from_iter(shifts.into_iter().map(|shift| shift as f32)))?;
        let launch = resources.load(kernel, &[("nb", nb), ("rows", rows)])?.scalar("scale", INVERSE_SCALE);
        let launch = launch.tensor("blocks", blocks).tensor("shifts", shifts);
        let launch = launch.tensor("inverse", inverse).tensor("diagonal", diagonal);
        let input = rank.blocks(blocks, 0..1)?;
        let inverter = Self { launch, steps: steps(kernel), input, diagonal, inverse, broadcast: None };
        // Compiles it.
        inverter.queue_step(rank, 0, 0);
        rank.flush()?;
        Ok(inverter)
    }

    fn queue_step(&self, rank: &mut Rank, step: i64, row: usize) {
        let first_row = (row * rank.layout.nb) as i64;
        rank.queue.launch(self.launch.clone().scalar("step", step).scalar("first_row", first_row));
    }
}

impl Inverter for OnDevice {
    fn place(&self) -> Place {
        Place::Device
    }

    fn start(&mut self, rank: &mut Rank, k: usize, own: Option<Buffer>) -> Result<(), HplError> {
        let layout = rank.layout;
        if let Some((block, row)) = own.zip(layout.rows.local(k)) {
            rank.queue.copy(self.input, block)?;
            (0..self.steps).for_each(|step| self.queue_step(rank, step, row));
        }
        if layout.columns.local(k).is_some() {
            self.broadcast =
                rank.start_broadcast(&rank.column.clone(), layout.rows.owner(k), self.inverse)?;
        }
        Ok(())
    }

    fn finish(&mut self, rank: &mut Rank, _: usize) -> Result<[f64; 2], HplError> {
        rank.flush()?;
        rank.wait(self.broadcast.take())?;
        Ok([1.0, 1.0 / INVERSE_SCALE])
    }

    fn roundings(&mut self, rank: &mut Rank) -> Result<Vec<f64>, HplError> {
        rank.queue.download(self.diagonal)?;
        let diagonal: Vec<f32> = rank.submit()?;
        Ok(diagonal.into_iter().map(|exact| rounding(exact.into(), f16::from_f32(exact))).collect())
    }
}
