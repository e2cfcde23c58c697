//! The pipes of one program's cores: how far each has come, in time and in what it knows to be done, and the flags
//! that pass both from one pipe to another.

use std::collections::VecDeque;

use crate::plan::{Pc, Pipe};

/// The cube core, then the two vector cores.
pub const CORES: usize = 3;
const PIPES: usize = Pipe::ALL.len();

/// One pipe of one core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Queue(u8);

impl Queue {
    pub const COUNT: usize = CORES * PIPES;

    pub fn of(core: u8, pipe: Pipe) -> Self {
        Self(core * PIPES as u8 + pipe as u8)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn core(self) -> u8 {
        self.0 / PIPES as u8
    }

    pub fn pipe(self) -> Pipe {
        Pipe::ALL[self.index() % PIPES]
    }

    pub fn core_name(self) -> &'static str {
        ["cube core", "vector core 0", "vector core 1"][usize::from(self.core())]
    }
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub cycle: f64,
    /// A vector clock: for each queue, the number of the latest access that is known to be done.
    pub done: [u32; Queue::COUNT],
}

impl Progress {
    fn join(&mut self, other: &Self) {
        self.cycle = self.cycle.max(other.cycle);
        self.done.iter_mut().zip(other.done).for_each(|(own, other)| *own = other.max(*own));
    }
}

/// A flag that is set.
#[derive(Clone, Copy)]
pub struct Flag {
    pub from: Queue,
    pub to: Queue,
    pub id: i64,
    pub set_at: Pc,
    progress: Progress,
}

#[derive(Default)]
pub struct Pipes {
    progress: [Progress; Queue::COUNT],
    /// Oldest first.
    pub flags: VecDeque<Flag>,
}

impl Pipes {
    pub fn of(&mut self, queue: Queue) -> &mut Progress {
        &mut self.progress[queue.index()]
    }

    /// The scalar pipe hands `queue` an instruction, which so follows all that the scalar pipe has waited for.
    /// The scalar pipe's own stores still need a flag.
    pub fn issue(&mut self, queue: Queue) -> &mut Progress {
        let scalar = Queue::of(queue.core(), Pipe::Scalar);
        if queue != scalar {
            let mut issued = self.progress[scalar.index()];
            issued.done[scalar.index()] = 0;
            self.of(queue).join(&issued);
        }
        self.of(queue)
    }

    /// `to` goes on only when `from` has done all that it was given.
    pub fn order(&mut self, from: Queue, to: Queue) {
        let done = self.progress[from.index()];
        self.of(to).join(&done);
    }

    /// The same for what `to` may touch, with no wait.
    pub fn order_accesses(&mut self, from: Queue, to: Queue) {
        let done = Progress { cycle: 0.0, ..self.progress[from.index()] };
        self.of(to).join(&done);
    }

    pub fn barrier(&mut self, core: u8) {
        let own = &mut self.progress[usize::from(core) * PIPES..][..PIPES];
        let mut all = Progress::default();
        own.iter().for_each(|pipe| all.join(pipe));
        own.fill(all);
    }

    /// When the last of a core's pipes falls idle.
    pub fn end(&self, core: u8) -> f64 {
        self.progress[usize::from(core) * PIPES..][..PIPES].iter().map(|pipe| pipe.cycle).fold(0.0, f64::max)
    }

    pub fn set(&mut self, from: Queue, to: Queue, id: i64, set_at: Pc, delay: f64) {
        let mut progress = *self.issue(from);
        progress.cycle += delay;
        self.flags.push_back(Flag { from, to, id, set_at, progress });
    }

    /// The place of the oldest flag `id` for `to`, from a queue that `is_sender` accepts.
    pub fn find(&self, to: Queue, id: i64, is_sender: impl Fn(Queue) -> bool) -> Option<usize> {
        self.flags.iter().position(|flag| flag.to == to && flag.id == id && is_sender(flag.from))
    }

    /// Its receiver waits for the flag at `place`, and clears it. Gives the flag, and the cycles of waiting.
    pub fn take(&mut self, place: usize) -> Option<(Flag, f64)> {
        let flag = self.flags.remove(place)?;
        let receiver = self.issue(flag.to);
        let waited = (flag.progress.cycle - receiver.cycle).max(0.0);
        receiver.join(&flag.progress);
        Some((flag, waited))
    }
}
