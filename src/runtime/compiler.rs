//! A pool of workers that put configurations through the real compiler.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::worker::{Role, Worker};
use super::{Fault, RuntimeError, Target, diagnosis};
use crate::device::{Device, Memory};
use crate::kernel::{Instance, Program};
use crate::model::{self, Allocation, Diagnostic, Fit, Plan};

/// Past this, workers cost more in start-up and memory than they save.
const MAX_WORKERS: usize = 32;
/// Triton-Ascend fails thus on some sound kernels, and only when it keeps their lines.
const LOST_LOCATION: &str = "have no location";
const NO_LINES: &str =
    "Triton-Ascend cannot compile this kernel with its line numbers, so no lines are named";

/// What the compiler made of all the stages of a configuration.
#[derive(Debug)]
pub struct Compiled {
    pub program: Program,
    /// The worst of the stages'.
    pub fit: Fit,
    /// Bytes of each memory in the fullest stage.
    pub buffers: BTreeMap<Memory, u64>,
    /// One for each stage where all of them fit on Ascend.
    pub plans: Vec<Plan>,
    pub stages: Vec<CompiledStage>,
    pub scalar_loops: usize,
    /// False where compilation ended at the memory plan, for want of CANN.
    pub has_binary: bool,
}

/// What the compiler let us see of one stage.
#[derive(Clone, Debug)]
pub struct CompiledStage {
    /// The Ascend compiler's plan. With no chip, its operations carry their places in the source.
    pub plan: Option<Arc<str>>,
    /// For an overflow, the IR whose memory could not be planned. The oldest compiler does not print it.
    pub unplanned: Option<Arc<str>>,
    /// The kernel's parameters that the binary takes, in order. Triton builds the others in.
    pub parameters: Vec<String>,
    /// For an overflow, the buffers that did not fit. The oldest compiler does not list them.
    pub allocations: Vec<Allocation>,
    /// What the stage needs that the installed Triton lacks, and what was done about it.
    pub notes: Vec<String>,
}

pub type Verdict = Result<Compiled, Fault>;

#[derive(Deserialize)]
struct StageReport {
    binary: bool,
    shared_bytes: Option<u64>,
    #[serde(default)]
    log: String,
    plan: Option<String>,
    unplanned: Option<String>,
    #[serde(default)]
    loops_over_blocks: bool,
    #[serde(default)]
    adapter_ir: String,
    parameters: Vec<String>,
    #[serde(default)]
    memory: Vec<String>,
    #[serde(default)]
    notes: Vec<String>,
}

/// An instance is rendered in its worker's thread.
enum Work {
    Instance(Instance),
    Program(Box<Program>),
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
    pub const USUAL_LIMIT: Duration = Duration::from_secs(120);

    pub fn new(target: &Target) -> Self {
        Self::with_limits(target, None, Self::USUAL_LIMIT)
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
    pub fn submit_program(&mut self, ticket: usize, program: Program) {
        self.enqueue(ticket, Work::Program(Box::new(program)));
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
                    drop(verdicts.send((ticket, compile(&mut worker, work, &target, limit))));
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

    /// Verdicts in the order of `programs`. Nothing else may be pending.
    pub fn compile_programs(&mut self, programs: &[Program]) -> Result<Vec<Verdict>, RuntimeError> {
        programs
            .iter()
            .enumerate()
            .for_each(|(ticket, program)| self.submit_program(ticket, program.clone()));
        self.receive_all()
    }

    fn receive_all(&mut self) -> Result<Vec<Verdict>, RuntimeError> {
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

fn compile(worker: &mut Worker, work: Work, target: &Target, limit: Duration) -> Verdict {
    let instance = match work {
        Work::Program(program) => return compile_program(worker, &program, &target.device, target, limit),
        Work::Instance(instance) => instance,
    };
    let (case, program) = (instance.case(), instance.program()?);
    compile_program(worker, &program, case.device(), target, limit).map_err(|fault| match fault {
        Fault::Raised(reason) => {
            Fault::Raised(diagnosis::in_template(&reason, &case.kernel().source_map(&program.source)))
        }
        other => other,
    })
}

/// Decides whether the IR keeps the kernel's lines, which Triton-Ascend drops unless it is told otherwise.
fn compile_program(
    worker: &mut Worker,
    program: &Program,
    device: &Device,
    target: &Target,
    limit: Duration,
) -> Verdict {
    let mut attempt = |lines: Option<bool>| {
        let (reports, _) =
            worker.call(&json!({"op": "compile", "program": program, "lines": lines}), &[], limit)?;
        Compiled::of(program.clone(), reports, device, target.present)
    };
    let is_placed =
        |reason: &str| Diagnostic::parse(reason).place.is_some() && !reason.contains(LOST_LOCATION);
    if !device.is_ascend() {
        return attempt(None);
    }
    if target.present {
        // The binary must be the one that users get, so only a failure is compiled with lines.
        return attempt(None).map_err(|fault| match &fault {
            Fault::Raised(reason) if !is_placed(reason) => match attempt(Some(true)) {
                Err(Fault::Raised(reason)) if is_placed(&reason) => Fault::Raised(reason),
                _ => fault,
            },
            _ => fault,
        });
    }
    match attempt(Some(true)) {
        Err(Fault::Raised(first) | Fault::Crashed(first)) => match attempt(Some(false)) {
            Ok(mut compiled) => {
                compiled.stages.iter_mut().for_each(|stage| stage.notes.push(NO_LINES.to_owned()));
                Ok(compiled)
            }
            Err(Fault::Raised(_)) if is_placed(&first) => Err(Fault::Raised(first)),
            failed => failed,
        },
        verdict => verdict,
    }
}

impl Compiled {
    fn of(program: Program, reports: Vec<StageReport>, device: &Device, needs_binary: bool) -> Verdict {
        for (stage, report) in program.stages.iter().zip(&reports) {
            let programs = stage.grid.iter().fold(1, |product: u64, size| product.saturating_mul(*size));
            if programs > device.max_programs() && !report.loops_over_blocks {
                return Err(Fault::Raised(format!(
                    "{} has {programs} programs, and the {} takes {} unless the compiler loops over them, which it \
                 does not in this kernel",
                    stage.function,
                    device.name,
                    device.max_programs()
                )));
            }
        }
        let mut compiled = Compiled {
            program,
            fit: Fit::Fits,
            buffers: BTreeMap::new(),
            plans: Vec::new(),
            stages: Vec::new(),
            scalar_loops: 0,
            has_binary: reports.iter().all(|report| report.binary),
        };
        let no_binary =
            reports.iter().find(|report| needs_binary && !report.binary).map(|report| report.log.clone());
        reports.into_iter().try_for_each(|report| compiled.include(report, device))?;
        match no_binary.filter(|_| compiled.fit == Fit::Fits) {
            Some(log) => Err(Fault::Raised(format!(
                "the compiler made a plan but no binary: {}",
                diagnosis::of_last_stage(&log)
            ))),
            None => Ok(compiled),
        }
    }

    /// Takes in one more stage: the worst verdict and the fullest buffers stand.
    fn include(&mut self, report: StageReport, device: &Device) -> Result<(), Fault> {
        let (fit, buffers) = if let Some(needed) = report.shared_bytes {
            let (memory, available) = (Memory::Shared, device.capacity(Memory::Shared));
            let fit =
                if needed > available { Fit::Overflow { memory, needed, available } } else { Fit::Fits };
            (fit, BTreeMap::from([(memory, needed)]))
        } else if report.binary && report.plan.is_none() {
            // A compiler that makes its binary without a last stage still says when it fell back.
            (if report.log.contains("[NOTE]") { Fit::Fallback } else { Fit::Fits }, BTreeMap::new())
        } else {
            let plan = report.plan.as_deref().map(model::without_locations);
            let stage = model::read_compilation(device, &report.log, plan.as_deref())
                .map_err(|diagnostic| Fault::Raised(diagnosis::with_source(diagnostic)))?;
            self.scalar_loops +=
                model::scalar_loops(&model::without_locations(&report.adapter_ir), plan.as_deref());
            self.plans.extend(stage.plan);
            (stage.fit, stage.buffers)
        };
        if matches!((&self.fit, &fit), (Fit::Fits, _) | (Fit::Fallback, Fit::Overflow { .. })) {
            self.fit = fit;
        }
        for (memory, bytes) in buffers {
            self.buffers.entry(memory).and_modify(|most| *most = bytes.max(*most)).or_insert(bytes);
        }
        self.stages.push(CompiledStage {
            plan: report.plan.map(Arc::from),
            unplanned: report.unplanned.map(Arc::from),
            parameters: report.parameters,
            allocations: report.memory.iter().flat_map(|report| model::read_allocations(report)).collect(),
            notes: report.notes,
        });
        Ok(())
    }
}
