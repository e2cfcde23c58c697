//! Diagonal blocks that go to their rank's host, whose inverses then go from host to host.

use std::time::{Duration, Instant};

use super::pivoted::{Breakdown, Diagonal};
use super::{Inverter, Place};
use crate::apps::hpl::HplError;
use crate::apps::hpl::rank::Rank;
use crate::runtime::Buffer;
use crate::runtime::ranks::Reduce;

pub(super) struct OnHost {
    diagonal: Diagonal,
    /// For each local row.
    shifts: Vec<f64>,
    roundings: Vec<f64>,
    /// The first of this rank's blocks that had no inverses.
    broken: Option<(usize, Breakdown)>,
    time: Duration,
}

impl OnHost {
    /// `shifts` is to be added to the diagonal, for each local row.
    pub fn new(nb: usize, shifts: Vec<f64>) -> Self {
        let roundings = vec![1.0; shifts.len()];
        Self { diagonal: Diagonal::new(nb), shifts, roundings, broken: None, time: Duration::ZERO }
    }

    /// L's inverse goes along the grid's row, and U's down its column, and each on to the device.
    fn share_inverses(&mut self, rank: &mut Rank, k: usize) -> Result<(), HplError> {
        let layout = rank.layout;
        let routes = [
            (layout.rows.local(k), rank.row.clone(), layout.columns.owner(k)),
            (layout.columns.local(k), rank.column.clone(), layout.rows.owner(k)),
        ];
        for (at, (inverse, (needed, group, root))) in
            (layout.inverses()..).zip(self.diagonal.inverses.iter_mut().zip(routes))
        {
            if needed.is_some() {
                rank.resources.session.broadcast(&group, root, &mut inverse.message)?;
                rank.queue.upload(rank.blocks(rank.panels, at..at + 1)?, inverse.entries())?;
            }
        }
        Ok(())
    }

    /// Ends every rank with the earliest breakdown that any has met.
    fn stop_if_broken(&self, rank: &mut Rank) -> Result<(), HplError> {
        let nb = rank.layout.nb;
        let code = self.broken.map(|(k, breakdown)| match breakdown {
            Breakdown::NotFinite => 2 * k * nb,
            Breakdown::ZeroPivot(column) => 2 * (k * nb + column) + 1,
        });
        let mut earliest = [code.map_or(i64::MIN, |code| -(code as i64))];
        rank.resources.session.all_reduce(&rank.world, Reduce::Max, &mut earliest)?;
        match earliest[0].checked_neg().map(|code| code as usize) {
            None => Ok(()),
            Some(code) if code % 2 == 0 => Err(HplError::Overflow(code / 2)),
            Some(code) => Err(HplError::ZeroPivot(code / 2)),
        }
    }
}

impl Inverter for OnHost {
    fn place(&self) -> Place {
        Place::Host
    }

    fn start(&mut self, rank: &mut Rank, _: usize, own: Option<Buffer>) -> Result<(), HplError> {
        Ok(own.into_iter().try_for_each(|block| rank.queue.download(block))?)
    }

    fn finish(&mut self, rank: &mut Rank, k: usize) -> Result<[f64; 2], HplError> {
        let (layout, block) = (rank.layout, rank.submit::<f32>()?);
        if let Some((row, _)) = layout.diagonal(k) {
            let (began, rows) = (Instant::now(), row * layout.nb..(row + 1) * layout.nb);
            let outcome = self.diagonal.invert(&block, self.shifts[rows.clone()].iter().copied());
            self.broken = self.broken.or(outcome.err().map(|breakdown| (k, breakdown)));
            self.roundings.splice(rows, self.diagonal.inverses[1].roundings());
            self.time += began.elapsed();
        }
        // The ranks go on together with a broken block's stale inverses until they next check for one.
        if (k + 1).is_multiple_of(layout.slots()) || k + 1 == layout.blocks {
            self.stop_if_broken(rank)?;
        }
        self.share_inverses(rank, k)?;
        Ok(self.diagonal.inverses.each_ref().map(|inverse| inverse.scale()))
    }

    fn roundings(&mut self, rank: &mut Rank) -> Result<Vec<f64>, HplError> {
        rank.flush()?;
        Ok(std::mem::take(&mut self.roundings))
    }

    fn host_time(&self) -> Duration {
        self.time
    }
}
