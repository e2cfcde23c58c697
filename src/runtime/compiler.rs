//! A pool of workers that put configurations through the real compiler.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::compiled::{Verdict, cached_stages, compile_instance, compile_program};
use super::worker::{Role, Worker};
use super::{Fault, RuntimeError, Target};
use crate::kernel::{Instance, Kernel, Program};

/// Past this, workers cost more in start-up and memory than they save.
const MAX_WORKERS: usize = 32;

/// An instance is rendered in its worker's thread.
enum Work {
    Instance(Instance),
    /// With the folder whose lines it should name.
    Program(Box<Program>, Option<Kernel>),
}

type Job = (usize, Work);
type Answer = (usize, Verdict);

pub struct Compiler {
    target: Target,
    limit: Duration,
    width: usize,
    threads: Vec<JoinHandle<()>>,
    jobs: Option<Sender<Job>>,
    queue: Arc<Mutex<Receiver<Job>>>,
    verdicts: (Sender<Answer>, Receiver<Answer>),
    pending: usize,
    abandoned: Arc<AtomicBool>,
}

impl Compiler {
    /// The 950 compiler takes up to 20 s on an idle core.
    pub const DEFAULT_LIMIT: Duration = Duration::from_secs(120);

    pub fn new(target: &Target) -> Self {
        Self::with_limits(target, None, Self::DEFAULT_LIMIT)
    }

    /// With no `width`, one worker a core, less one for the device's. Workers start when there is work for them.
    pub fn with_limits(target: &Target, width: Option<usize>, limit: Duration) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let width = width.unwrap_or((cores - usize::from(target.present)).min(MAX_WORKERS)).max(1);
        let (jobs, queue) = channel();
        Self {
            target: target.clone(),
            limit,
            width,
            threads: Vec::new(),
            jobs: Some(jobs),
            queue: Arc::new(Mutex::new(queue)),
            verdicts: channel(),
            pending: 0,
            abandoned: Arc::default(),
        }
    }

    /// How many compile at once.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Submitted and not yet received.
    pub fn pending(&self) -> usize {
        self.pending
    }

    /// Queues `instance`. Its verdict comes from [`Self::receive`] under `ticket`.
    pub fn submit(&mut self, ticket: usize, instance: Instance) {
        self.enqueue(ticket, Work::Instance(instance));
    }

    /// The same for a program that no folder need have made. It is compiled for the target's device.
    pub(crate) fn submit_program(&mut self, ticket: usize, program: Program, kernel: Option<Kernel>) {
        self.enqueue(ticket, Work::Program(Box::new(program), kernel));
    }

    fn enqueue(&mut self, ticket: usize, work: Work) {
        self.pending += 1;
        if self.threads.len() < self.pending.min(self.width) {
            let mut worker = Worker::new(&self.target, Role::Compiler);
            worker.abandoned = Arc::clone(&self.abandoned);
            let (queue, verdicts) = (Arc::clone(&self.queue), self.verdicts.0.clone());
            let (limit, target) = (self.limit, self.target.clone());
            self.threads.push(std::thread::spawn(move || {
                let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
                while let Some((ticket, work)) = next().filter(|_| !worker.abandoned.load(Ordering::Relaxed))
                {
                    let verdict = match work {
                        Work::Instance(instance) => compile_instance(&mut worker, &instance, &target, limit),
                        Work::Program(program, kernel) => {
                            compile_program(&mut worker, *program, kernel.as_ref(), &target, limit)
                        }
                    };
                    drop(verdicts.send((ticket, verdict)));
                }
            }));
        }
        // The pool holds both ends, so this cannot fail.
        drop(self.jobs.as_ref().map(|jobs| jobs.send((ticket, work))));
    }

    /// Waits for the next verdict to finish. None when nothing is pending.
    pub fn receive(&mut self) -> Option<(usize, Verdict)> {
        self.pending = self.pending.checked_sub(1)?;
        self.verdicts.1.recv().ok()
    }

    /// The same, but None too if no verdict comes within `patience`.
    pub fn receive_within(&mut self, patience: Duration) -> Option<(usize, Verdict)> {
        let answer = (self.pending > 0).then(|| self.verdicts.1.recv_timeout(patience).ok())??;
        self.pending -= 1;
        Some(answer)
    }

    /// Abandons whatever is pending, with the workers that are on it.
    pub fn cancel(&mut self) {
        if self.pending > 0 {
            *self = Self::with_limits(&self.target, Some(self.width), self.limit);
        }
    }

    /// Verdicts in the order of `instances`. Nothing else may be pending.
    pub fn compile(&mut self, instances: &[Instance]) -> Result<Vec<Verdict>, RuntimeError> {
        instances.iter().enumerate().for_each(|(ticket, instance)| self.submit(ticket, instance.clone()));
        self.receive_all()
    }

    /// Nothing else may be pending.
    pub(crate) fn compile_one(&mut self, instance: &Instance) -> Verdict {
        let program = instance.program()?;
        // Workers that are given the same program share out its stages through the cache.
        let copies =
            cached_stages(&program, &self.target).map_or(1, |stages| stages.len()).clamp(1, self.width);
        (0..copies).for_each(|ticket| {
            self.submit_program(ticket, program.clone(), Some(instance.case().kernel().clone()))
        });
        let verdicts: Vec<Answer> = std::iter::from_fn(|| self.receive()).collect();
        verdicts.into_iter().next().map_or(Err(RuntimeError::Interrupted.into()), |(_, verdict)| verdict)
    }

    pub(crate) fn receive_all(&mut self) -> Result<Vec<Verdict>, RuntimeError> {
        let verdicts: BTreeMap<usize, Verdict> = std::iter::from_fn(|| self.receive()).collect();
        let unless_fatal =
            |verdict| if let Err(Fault::Fatal(error)) = verdict { Err(error) } else { Ok(verdict) };
        verdicts.into_values().map(unless_fatal).collect()
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        self.abandoned.store(true, Ordering::Relaxed);
        self.jobs = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
