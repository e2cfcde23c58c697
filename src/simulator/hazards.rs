//! Finds accesses that nothing orders, and reads of what was never written, over exact bytes.
//!
//! Most such reads are harmless: padding, or lanes that a mask drops. So a read is only a suspect, until a rerun
//! that changes the bytes that it read also changes a result.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::machine::Machine;
use super::memory::{Memory, POISON};
use super::pipes::Queue;
use super::shadow::Shadow;
use super::view::{BLOCK, Space, View};
use super::{FindingKind, Use};
use crate::plan::{Pc, Pipe};

/// A small positive number in every type.
const OTHER_POISON: u8 = 0x3C;
/// Of each suspect, so many runs of bytes are kept for the reruns.
const MAX_RUNS: usize = 1 << 16;

#[derive(Clone, Copy, Default, PartialEq)]
struct Access {
    /// 0 for none.
    serial: u32,
    pc: u32,
    /// A bit for each byte of the block.
    mask: u32,
    queue: Queue,
    is_atomic: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Block {
    write: Access,
    reads: [Access; 3],
    /// The bytes that were ever written, and the buffer through which the last write came.
    written: u32,
    buffer: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub kind: FindingKind,
    pub stage: usize,
    pub pc: Pc,
    /// The other operation of a race, or the buffer that was written over this one.
    pub other: Pc,
}

pub struct Suspect {
    pub space: Space,
    pub queues: [Queue; 2],
    /// What each access read, by its number. An empty range stands for a read outside the bounds.
    pub reads: Vec<(u32, Space, Range<i64>)>,
    /// A write that changed what another write left. It needs no rerun.
    pub is_certain: bool,
}

/// What tells whether two accesses are ordered, apart from the pipes' clocks.
#[derive(Clone, Copy, Default)]
struct Epoch {
    /// The last access before this stage, and before this program.
    stage_began: u32,
    program_began: u32,
    /// The program has read through a lock, which may be how it knows that another is done.
    has_acquired: bool,
}

#[derive(Default)]
pub struct Suspects(pub indexmap::IndexMap<Site, Suspect>);

#[derive(Default)]
pub struct Tracker {
    blocks: Shadow<Block>,
    epoch: Epoch,
    pub suspects: Suspects,
    /// Reads through one buffer of what was written through another. They explain a wrong result.
    pub collisions: indexmap::IndexMap<Site, (Space, Pc)>,
    /// The latest write through each buffer.
    written_at: FxHashMap<(u32, u8), u32>,
    last_writes: FxHashMap<usize, (usize, Pc)>,
}

pub enum Hazards {
    Ignored,
    Tracked(Box<Tracker>),
    /// A rerun, in which these accesses read other bytes.
    Changed(FxHashMap<u32, Vec<(Space, Range<i64>)>>),
}

impl Hazards {
    pub fn begin_stage(&mut self, serial: u32) {
        if let Self::Tracked(tracker) = self {
            tracker.epoch.stage_began = serial;
        }
    }

    pub fn begin_program(&mut self, serial: u32) {
        if let Self::Tracked(tracker) = self {
            (tracker.epoch.program_began, tracker.epoch.has_acquired) = (serial, false);
        }
    }
}

/// A write that met an unordered access. It is a race only if it changes these bytes.
struct Conflict {
    space: Space,
    blocks: Range<usize>,
    before: Vec<u8>,
    earlier: Access,
    mask: u32,
    was_read: bool,
}

/// The access under way.
#[derive(Clone, Copy)]
struct Now<'a> {
    access: Access,
    stage: usize,
    done: &'a [u32; Queue::COUNT],
}

fn block_bytes<'a>(memory: &'a Memory, space: Space, blocks: &Range<usize>) -> &'a [u8] {
    let rest = &memory.bytes(space)[blocks.start * BLOCK as usize..];
    &rest[..rest.len().min(blocks.len() * BLOCK as usize)]
}

impl Epoch {
    /// The kind of race between an earlier access and this one, if nothing orders them.
    fn race(&self, earlier: &Access, was_read: bool, space: Space, now: Now) -> Option<FindingKind> {
        let queue = now.access.queue;
        if earlier.serial <= self.stage_began || (earlier.is_atomic && now.access.is_atomic) {
            None
        } else if earlier.serial <= self.program_began {
            (matches!(space, Space::Tensor(_)) && !self.has_acquired).then_some(FindingKind::ProgramRace)
        } else if earlier.queue == queue || now.done[earlier.queue.index()] >= earlier.serial {
            None
        } else if earlier.queue.core() != queue.core() {
            Some(FindingKind::CoreRace)
        } else {
            // A scalar load is done before the next instruction is issued.
            (!was_read || earlier.queue.pipe() != Pipe::Scalar).then_some(FindingKind::PipeRace)
        }
    }
}

impl Suspects {
    fn at(&mut self, site: Site, space: Space, queues: [Queue; 2]) -> &mut Suspect {
        self.0.entry(site).or_insert(Suspect { space, queues, reads: Vec::new(), is_certain: false })
    }
}

impl Tracker {
    /// The stage and operation of the latest write to a tensor.
    pub fn last_write(&self, memory: &Memory, space: Space) -> Option<(usize, Pc)> {
        self.last_writes.get(&memory.number(space)).copied()
    }

    /// The first byte of `view` that was left unwritten, and how many were.
    pub fn first_unwritten(&mut self, memory: &Memory, view: &View) -> Option<(i64, u64)> {
        let (mut first, mut count) = (None, 0);
        self.blocks.update(memory, view, |block, blocks, mask| {
            let missing = mask & !block.written;
            count += u64::from(missing.count_ones()) * blocks.len() as u64;
            let byte =
                (missing != 0).then(|| blocks.start as i64 * BLOCK + i64::from(missing.trailing_zeros()));
            first = first.into_iter().chain(byte).min();
            *block
        });
        Some((first?, count))
    }

    fn read(&mut self, memory: &Memory, view: &View, starts_blank: bool, now: Now) {
        let (space, epoch, Access { serial, queue, pc, .. }) = (view.space, self.epoch, now.access);
        let (is_local, stage, pc) = (matches!(space, Space::Local(_)), now.stage, pc as Pc);
        let stale = if is_local { epoch.program_began } else { epoch.stage_began };
        let was_filled = self.written_at.get(&(view.buffer, queue.core())).is_some_and(|at| *at > stale);
        self.blocks.update(memory, view, |block, blocks, mask| {
            let Block { write, written, buffer, mut reads } = *block;
            let written = if is_local && write.serial <= stale { 0 } else { written };
            if starts_blank && mask & !written != 0 {
                let site = Site { kind: FindingKind::UninitializedRead, stage, pc, other: pc };
                self.suspects.at(site, space, [queue; 2]).add(serial, space, blocks.clone(), mask & !written);
            }
            if mask & write.mask != 0
                && let Some(kind) = epoch.race(&write, false, space, now)
            {
                let site = Site { kind, stage, pc, other: write.pc as Pc };
                self.suspects.at(site, space, [queue, write.queue]).add(
                    serial,
                    space,
                    blocks,
                    mask & write.mask,
                );
            }
            if was_filled && buffer != view.buffer && write.serial > stale && mask & write.mask != 0 {
                let site = Site { kind: FindingKind::BufferCollision, stage, pc, other: write.pc as Pc };
                self.collisions.entry(site).or_insert((space, view.buffer as Pc));
            }
            let is_free = |read: &Access| {
                read.serial <= stale || (read.queue == queue && read.serial > epoch.program_began)
            };
            // The first reader stays, since it may be another program.
            let place = reads.iter().position(is_free).unwrap_or(1 + queue.index() % 2);
            let kept = if reads[place].serial == serial { reads[place].mask } else { 0 };
            reads[place] = Access { mask: mask | kept, ..now.access };
            Block { reads, ..*block }
        });
    }

    fn write(&mut self, memory: &Memory, view: &View, now: Now, conflicts: &mut Vec<Conflict>) {
        let (space, epoch) = (view.space, self.epoch);
        let stale = if let Space::Local(_) = space { epoch.program_began } else { 0 };
        if view.buffer != 0 {
            self.written_at.insert((view.buffer, now.access.queue.core()), now.access.serial);
        } else {
            self.last_writes.insert(memory.number(space), (now.stage, now.access.pc as Pc));
        }
        self.blocks.update(memory, view, |block, blocks, mask| {
            for (earlier, was_read) in
                [(block.write, false)].into_iter().chain(block.reads.map(|read| (read, true)))
            {
                if earlier.mask & mask != 0 && epoch.race(&earlier, was_read, space, now).is_some() {
                    let (before, blocks) = (block_bytes(memory, space, &blocks).to_vec(), blocks.clone());
                    conflicts.push(Conflict {
                        space,
                        blocks,
                        before,
                        earlier,
                        mask: earlier.mask & mask,
                        was_read,
                    });
                }
            }
            let kept = if block.write.serial == now.access.serial { block.write.mask } else { 0 };
            Block {
                write: Access { mask: mask | kept, ..now.access },
                // Reads by earlier programs of their own memory can race with nothing, and would keep blocks apart.
                reads: block.reads.map(|read| if read.serial <= stale { Access::default() } else { read }),
                written: mask | if block.write.serial <= stale { 0 } else { block.written },
                buffer: view.buffer,
            }
        });
    }

    fn settle(&mut self, memory: &Memory, conflict: &Conflict, now: Now) {
        let Conflict { space, earlier, was_read, .. } = *conflict;
        let Some(kind) = self.epoch.race(&earlier, was_read, space, now) else { return };
        let site = Site { kind, stage: now.stage, pc: earlier.pc as Pc, other: now.access.pc as Pc };
        let [after, before] = [block_bytes(memory, space, &conflict.blocks), &conflict.before]
            .map(|bytes| bytes.chunks(BLOCK as usize));
        for (block, (after, before)) in
            conflict.blocks.clone().zip(after.zip(before)).filter(|(_, (a, b))| a != b)
        {
            let differing =
                after.iter().zip(before).enumerate().map(|(byte, (a, b))| u32::from(a != b) << byte);
            let changed = conflict.mask & differing.sum::<u32>();
            if changed != 0 {
                let suspect = self.suspects.at(site, space, [earlier.queue, now.access.queue]);
                match was_read {
                    true => suspect.add(earlier.serial, space, block..block + 1, changed),
                    false => suspect.is_certain = true,
                }
            }
        }
    }
}

impl Suspect {
    fn add(&mut self, serial: u32, space: Space, blocks: Range<usize>, mask: u32) {
        if mask == u32::MAX {
            return self.add_run(serial, space, blocks.start as i64 * BLOCK..blocks.end as i64 * BLOCK);
        }
        for block in blocks {
            let mut rest = mask;
            while rest != 0 {
                let (first, length) =
                    (rest.trailing_zeros(), (rest >> rest.trailing_zeros()).trailing_ones());
                let start = block as i64 * BLOCK + i64::from(first);
                self.add_run(serial, space, start..start + i64::from(length));
                rest &= u32::MAX.unbounded_shl(first + length);
            }
        }
    }

    fn add_run(&mut self, serial: u32, space: Space, run: Range<i64>) {
        let has_room = self.reads.len() < MAX_RUNS;
        match self.reads.last_mut() {
            Some((at, own, last)) if (*at, *own, last.end) == (serial, space, run.start) => {
                last.end = run.end
            }
            _ if has_room => self.reads.push((serial, space, run)),
            _ => {}
        }
    }
}

impl Machine<'_> {
    /// `work` reads the `sources` and writes the `targets`, on `queue`.
    pub fn access(
        &mut self,
        pc: Pc,
        queue: Queue,
        sources: &[View],
        targets: &[View],
        is_atomic: bool,
        work: impl FnOnce(&mut Memory),
    ) {
        let held = self.holds_lock;
        self.holds_lock |= is_atomic;
        self.access_through(pc, [queue; 2], sources, &[], targets, work);
        self.holds_lock = held;
    }

    /// The first queue reads the `sources`. The second then reads `adds_to`, and writes the `targets`.
    pub fn access_through(
        &mut self,
        pc: Pc,
        queues: [Queue; 2],
        sources: &[View],
        adds_to: &[View],
        targets: &[View],
        work: impl FnOnce(&mut Memory),
    ) {
        self.serial = self.serial.wrapping_add(1);
        let (serial, stage) = (self.serial, self.stage);
        let outside =
            sources.iter().filter(|view| !self.check_bounds(pc, view, false)).last().map(|view| view.space);
        targets.iter().for_each(|view| _ = self.check_bounds(pc, view, true));
        match &mut self.hazards {
            Hazards::Ignored => work(&mut self.memory),
            Hazards::Changed(changes) => match changes.get(&serial) {
                Some(runs) => with_other_bytes(&mut self.memory, runs, targets, work),
                None => work(&mut self.memory),
            },
            Hazards::Tracked(tracker) => {
                queues.iter().for_each(|queue| self.pipes.of(*queue).done[queue.index()] = serial);
                let done = queues.map(|queue| self.pipes.of(queue).done);
                let [reader, writer] = [0, 1].map(|side| {
                    let access = Access {
                        serial,
                        pc: pc as u32,
                        mask: 0,
                        queue: queues[side],
                        is_atomic: self.holds_lock,
                    };
                    Now { access, stage, done: &done[side] }
                });
                for (view, now) in
                    sources.iter().map(|view| (view, reader)).chain(adds_to.iter().map(|view| (view, writer)))
                {
                    let is_given = matches!(view.space, Space::Tensor(tensor) if self.launch.tensors[usize::from(tensor)].usage == Use::Given);
                    tracker.epoch.has_acquired |= self.holds_lock && matches!(view.space, Space::Tensor(_));
                    tracker.read(&self.memory, view, !is_given, now);
                }
                if let Some(space) = outside {
                    let site = Site { kind: FindingKind::OutOfBoundsRead, stage, pc, other: pc };
                    let reads = &mut tracker.suspects.at(site, space, queues).reads;
                    reads.extend((reads.len() < MAX_RUNS).then_some((serial, space, 0..0)));
                }
                let mut conflicts = Vec::new();
                targets.iter().for_each(|view| tracker.write(&self.memory, view, writer, &mut conflicts));
                work(&mut self.memory);
                conflicts.iter().for_each(|conflict| tracker.settle(&self.memory, conflict, writer));
            }
        }
    }
}

/// Does `work` while the `runs` hold other bytes. Those that it did not write are put back.
fn with_other_bytes(
    memory: &mut Memory,
    runs: &[(Space, Range<i64>)],
    targets: &[View],
    work: impl FnOnce(&mut Memory),
) {
    let mut saved = Vec::new();
    for (space, run) in runs {
        if let Some(bytes) =
            memory.bytes_mut(*space).and_then(|bytes| bytes.get_mut(run.start as usize..run.end as usize))
        {
            saved.push((*space, run.start as usize, bytes.to_vec()));
            bytes.iter_mut().for_each(|byte| *byte = if *byte == POISON { OTHER_POISON } else { POISON });
        }
    }
    memory.outside = if runs.iter().any(|(_, run)| run.is_empty()) { OTHER_POISON } else { POISON };
    work(memory);
    memory.outside = POISON;
    let results: Vec<Vec<u8>> = targets.iter().map(|view| memory.read(view).into_owned()).collect();
    for (space, start, bytes) in saved.into_iter().rev() {
        memory
            .bytes_mut(space)
            .into_iter()
            .for_each(|whole| whole[start..][..bytes.len()].copy_from_slice(&bytes));
    }
    targets.iter().zip(results).for_each(|(view, result)| memory.write(view, &result));
}
