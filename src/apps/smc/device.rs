//! The Markov chain on a chip, or on each rank's slice of the lattice.

use std::ops::Range;

use bytemuck::Pod;

use super::block::{Block, Statistics};
use super::domain::Flow;
use super::engine::{Census, Engine, Outcome};
use super::kernels::{Planned, check_memory};
use super::layout::Layout;
use super::moves::Step;
use super::{Checkpoint, Setup, SmcError};
use crate::runtime::ranks::{Group, Reduce};
use crate::runtime::{Buffer, Launch, Queue, RuntimeError, Session};

pub(super) struct DeviceEngine<'a> {
    session: &'a mut Session,
    world: Group,
    /// The whole lattice's.
    layout: Layout,
    /// This rank's, in order along x.
    blocks: Vec<Block>,
}

impl<'a> DeviceEngine<'a> {
    pub fn new(session: &'a mut Session, setup: &Setup, planned: &[Planned]) -> Result<Self, SmcError> {
        let world = session.world();
        check_memory(
            planned.iter().map(|block| &block.layout),
            world.size(),
            session.free_memory()?,
            "is free",
        )?;
        let mut engine = Self { session, world, layout: setup.layout.clone(), blocks: Vec::new() };
        for block in planned {
            engine.blocks.push(Block::new(engine.session, setup, block)?);
        }
        // A kernel is compiled at its first launch, which would count as the first step's time. The lattice
        // is all one species as yet, so nothing moves.
        let mut rehearsal = Step::plan(&setup.layout, 0, 0, 1.0);
        rehearsal.mini_steps.truncate(1);
        engine.run(&[rehearsal])?;
        Ok(engine)
    }

    /// Queues the step that is number `at` in the blocks' ledgers.
    fn queue(&mut self, step: &Step, at: usize, ledgers: &[Statistics]) -> Result<(), RuntimeError> {
        let launches = |(block, ledger): (&Block, &Statistics)| -> Result<Vec<Launch>, RuntimeError> {
            let numbered = step.mini_steps.iter().enumerate();
            numbered.map(|(index, one)| Ok(block.launch(one, step.beta, ledger.page(at, index)?))).collect()
        };
        let launches = self.blocks.iter().zip(ledgers).map(launches).collect::<Result<Vec<_>, _>>()?;
        if self.world.size() == 1 {
            return self.session.launch(&launches[0]);
        }
        for (index, mini_step) in step.mini_steps.iter().enumerate() {
            let mut ends: Vec<Launch> = launches.iter().map(|block| block[index].clone()).collect();
            let interior = (ends.len() > 2).then(|| ends.remove(1));
            let flows = Flow::of(&self.layout, mini_step);
            self.session.launch(&ends)?;
            let [sends, receives] = self.outer_faces(&flows)?;
            let transfer = self.session.start_exchange(&self.world, &sends, &receives)?;
            if let Some(interior) = interior {
                self.run_interior(interior, &flows)?;
            }
            self.session.wait(transfer)?;
        }
        Ok(())
    }

    /// What goes to the neighbouring ranks, and where what comes from them is put.
    fn outer_faces(&self, flows: &[Flow]) -> Result<[Vec<(usize, Buffer)>; 2], RuntimeError> {
        let (rank, ranks) = (self.world.rank(), self.world.size());
        let lower = ((rank + ranks - 1) % ranks, &self.blocks[0]);
        let upper = ((rank + 1) % ranks, &self.blocks[self.blocks.len() - 1]);
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for flow in flows {
            let ((ahead, front), (behind, back)) = if flow.upwards { (upper, lower) } else { (lower, upper) };
            sends.push((ahead, front.slabs(flow.plane, flow.source(front.cells()))?));
            receives.push((behind, back.slabs(flow.plane, flow.target(back.cells()))?));
        }
        Ok([sends, receives])
    }

    /// Then the blocks of this rank trade the faces between them.
    fn run_interior(&mut self, interior: Launch, flows: &[Flow]) -> Result<(), RuntimeError> {
        let mut queue = Queue::default();
        queue.launch(interior);
        for (pair, flow) in self.blocks.windows(2).flat_map(|pair| flows.iter().map(move |flow| (pair, flow)))
        {
            let (from, to) = if flow.upwards { (&pair[0], &pair[1]) } else { (&pair[1], &pair[0]) };
            let source = from.slabs(flow.plane, flow.source(from.cells()))?;
            queue.copy(to.slabs(flow.plane, flow.target(to.cells()))?, source)?;
        }
        self.session.submit::<u8>(&mut queue).map(drop)
    }

    /// Something of every site of `planes`, in the whole lattice's order, at rank 0.
    fn gather<T: Pod>(
        &mut self,
        planes: Range<usize>,
        read: impl Fn(&Block, &mut Session, &Range<usize>) -> Result<Vec<T>, RuntimeError>,
    ) -> Result<Vec<T>, SmcError> {
        let parts = self.blocks.iter().map(|block| read(block, self.session, &planes));
        let own = side_by_side(parts.collect::<Result<_, _>>()?, planes.len());
        if self.world.size() == 1 {
            return Ok(own);
        }
        Ok(side_by_side(self.session.gather(&self.world, 0, &own)?, planes.len()))
    }
}

/// Joins slices along x, each of which has as many `planes`.
fn side_by_side<T: Copy>(mut slices: Vec<Vec<T>>, planes: usize) -> Vec<T> {
    if slices.len() == 1 {
        return slices.remove(0);
    }
    let mut joined = Vec::with_capacity(slices.iter().map(Vec::len).sum());
    for plane in 0..planes {
        slices.iter().for_each(|slice| {
            joined.extend(&slice[plane * (slice.len() / planes)..][..slice.len() / planes])
        });
    }
    joined
}

impl Engine for DeviceEngine<'_> {
    fn load(&mut self, start: &Checkpoint) -> Result<(), SmcError> {
        for block in &self.blocks {
            block.layout.pieces().try_for_each(|planes| block.load(self.session, start, planes))?;
        }
        Ok(())
    }

    fn run(&mut self, steps: &[Step]) -> Result<Vec<Outcome>, SmcError> {
        let ledgers = self.blocks.iter().map(|block| block.ledger(self.session, steps.len()));
        let ledgers = ledgers.collect::<Result<Vec<_>, _>>()?;
        steps.iter().enumerate().try_for_each(|(at, step)| self.queue(step, at, &ledgers))?;
        let mut outcomes = vec![Outcome::default(); steps.len()];
        ledgers.into_iter().try_for_each(|ledger| ledger.close(self.session, &mut outcomes))?;
        let mut sums: Vec<i64> =
            outcomes.iter().flat_map(|one| [one.energy_change, one.swaps as i64]).collect();
        self.add_up(&mut sums)?;
        Ok(sums.chunks(2).map(|sum| Outcome { energy_change: sum[0], swaps: sum[1] as u64 }).collect())
    }

    fn census(&mut self) -> Result<Census, SmcError> {
        let mut census = Census { energy: 0, pairs: Vec::new() };
        for block in &self.blocks {
            self.session.launch(&block.measure)?;
            block.add_census(self.session, &mut census)?;
        }
        self.add_up(std::slice::from_mut(&mut census.energy))?;
        self.add_up(bytemuck::cast_slice_mut(&mut census.pairs))?;
        Ok(census)
    }

    fn atoms(&mut self, planes: Range<usize>) -> Result<Vec<u8>, SmcError> {
        self.gather(planes, Block::atoms)
    }

    fn site_energies(&mut self) -> Result<Vec<f32>, SmcError> {
        self.blocks.iter().try_for_each(|block| self.session.launch(&block.measure[..1]))?;
        self.gather(0..self.layout.sites.len(), Block::energies)
    }

    fn trials_in_a_batch(&self) -> u64 {
        if self.session.target().is_present() { (self.world.size() as u64) << 31 } else { 1 }
    }

    fn is_root(&self) -> bool {
        self.world.is_root()
    }

    fn add_up(&mut self, counts: &mut [i64]) -> Result<(), SmcError> {
        Ok(self.session.all_reduce(&self.world, Reduce::Sum, counts)?)
    }

    fn open_account(&mut self) -> Result<(), SmcError> {
        Ok(self.session.open_account()?)
    }
}

impl Drop for DeviceEngine<'_> {
    fn drop(&mut self) {
        // If the worker has died, its memory is free already.
        let _ = self.blocks.drain(..).try_for_each(|block| block.free(self.session));
    }
}
