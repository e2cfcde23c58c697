//! One program through a worker's compiler, and what came of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::compile_cache::Entry;
use super::worker::Worker;
use super::{Fault, Target, diagnosis};
use crate::device::{Device, Memory};
use crate::kernel::{Instance, Kernel, Program, SourceMap, Stage};
use crate::model::{self, Allocation, Diagnostic, Fit};
use crate::plan::Plan;

/// Triton-Ascend fails thus on some sound kernels, and only when it keeps their lines.
const LOST_LOCATION: &str = "have no location";

/// What the compiler made of all the stages of a configuration.
#[derive(Debug)]
pub struct Compiled {
    pub program: Program,
    pub device: Device,
    /// The worst of the stages.
    pub fit: Fit,
    /// Of the fullest stage. For an overflow, what it would need.
    pub buffers: BTreeMap<Memory, u64>,
    pub stages: Vec<CompiledStage>,
    pub scalar_loops: usize,
    /// False where compilation ended at the memory plan, for want of CANN.
    pub has_binary: bool,
    pub(super) source_map: Arc<SourceMap>,
}

/// What the compiler let us see of one stage.
#[derive(Clone, Debug)]
pub struct CompiledStage {
    /// Where it fits an Ascend chip. With no chip, the plan's operations carry their lines.
    pub plan: Option<Plan>,
    /// The kernel's parameters that the binary takes, in order. Triton builds the others in.
    pub parameters: Vec<String>,
    /// Each core's program loops over its share of the grid.
    pub loops_over_blocks: bool,
    /// For an overflow, the buffers that did not fit. The oldest compiler does not list them.
    pub allocations: Vec<Allocation>,
    /// What the stage needs that the installed Triton lacks, and what was done about it.
    pub notes: Vec<String>,
}

pub type Verdict = Result<Compiled, Fault>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct StageReport {
    binary: bool,
    shared_bytes: Option<u64>,
    log: String,
    plan: Option<String>,
    loops_over_blocks: bool,
    scalar_loops: usize,
    parameters: Vec<String>,
    memory: Vec<String>,
    notes: Vec<String>,
}

pub(super) fn compile_instance(
    worker: &mut Worker,
    instance: &Instance,
    target: &Target,
    limit: Duration,
) -> Verdict {
    compile_program(worker, instance.program()?, Some(instance.case().kernel()), target, limit)
}

pub(super) fn compile_program(
    worker: &mut Worker,
    program: Program,
    kernel: Option<&Kernel>,
    target: &Target,
    limit: Duration,
) -> Verdict {
    let source_map = Arc::new(SourceMap::of(kernel, &program.source));
    let Some(parts) = cached_stages(&program, target) else {
        return compile_whole(worker, &program, None, &source_map, target, limit);
    };
    // Configurations share stages. One that another worker is on is left to the end, when the cache has it.
    let mut done = BTreeMap::new();
    for waits in [false, true] {
        for (place, (part, entry)) in parts.iter().enumerate() {
            if let Some(_claim) = (!done.contains_key(&place)).then(|| entry.claim(waits)).flatten() {
                done.insert(place, compile_whole(worker, part, Some(entry), &source_map, target, limit)?);
            }
        }
    }
    let mut compiled = Compiled::empty(program, target, source_map);
    done.into_values().for_each(|part| {
        compiled.append(part.fit, part.buffers, part.stages, part.scalar_loops, part.has_binary)
    });
    Ok(compiled)
}

/// Each stage as a program of its own, with its place in the cache. None where nothing is cached.
pub(super) fn cached_stages(program: &Program, target: &Target) -> Option<Vec<(Program, Entry)>> {
    let part = |stage: &Stage| {
        let part = Program { stages: vec![stage.clone()], ..program.clone() };
        let entry = Entry::of(target, &Program { source: program.source_for(stage), ..part.clone() })?;
        Some((part, entry))
    };
    program.stages.iter().map(part).collect()
}

fn compile_whole(
    worker: &mut Worker,
    program: &Program,
    entry: Option<&Entry>,
    source_map: &Arc<SourceMap>,
    target: &Target,
    limit: Duration,
) -> Verdict {
    let read = |reports: &str| {
        let reports = serde_json::from_str(reports).map_err(|error| Fault::Crashed(error.to_string()))?;
        Compiled::of(program.clone(), reports, target, Arc::clone(source_map))
    };
    if let Some(Ok(compiled)) = entry.and_then(Entry::read).map(|reports| read(&reports)) {
        return Ok(compiled);
    }
    let attempt = |lines: Option<bool>| {
        let request = json!({"op": "compile", "program": program, "lines": lines});
        let (reports, _): (Box<RawValue>, _) = worker.call(&request, &[], limit)?;
        // A cache that cannot be written only costs time.
        read(reports.get()).inspect(|_| entry.iter().for_each(|entry| drop(entry.write(reports.get()))))
    };
    with_lines(target, attempt).map_err(|fault| match fault {
        Fault::Raised(reason) => Fault::Raised(diagnosis::in_template(&reason, source_map)),
        other => other,
    })
}

/// Decides whether the IR keeps the kernel's lines, which Triton-Ascend drops unless it is told otherwise.
fn with_lines(target: &Target, mut attempt: impl FnMut(Option<bool>) -> Verdict) -> Verdict {
    let is_placed =
        |reason: &str| Diagnostic::parse(reason).place.is_some() && !reason.contains(LOST_LOCATION);
    if !target.device.is_ascend() {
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
            Err(Fault::Raised(_)) if is_placed(&first) => Err(Fault::Raised(first)),
            second => second,
        },
        verdict => verdict,
    }
}

impl Compiled {
    fn empty(program: Program, target: &Target, source_map: Arc<SourceMap>) -> Self {
        Self {
            program,
            device: target.device.clone(),
            fit: Fit::Fits,
            buffers: BTreeMap::new(),
            stages: Vec::new(),
            scalar_loops: 0,
            has_binary: true,
            source_map,
        }
    }

    fn of(
        program: Program,
        reports: Vec<StageReport>,
        target: &Target,
        source_map: Arc<SourceMap>,
    ) -> Verdict {
        let device = &target.device;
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
        let mut compiled = Self::empty(program, target, source_map);
        let no_binary =
            reports.iter().find(|report| target.present && !report.binary).map(|report| report.log.clone());
        reports.into_iter().try_for_each(|report| compiled.include(report))?;
        match no_binary.filter(|_| compiled.fit == Fit::Fits) {
            Some(log) => Err(Fault::Raised(format!(
                "the compiler made a plan but no binary: {}",
                diagnosis::of_last_stage(&log)
            ))),
            None => Ok(compiled),
        }
    }

    fn include(&mut self, report: StageReport) -> Result<(), Fault> {
        let (fit, buffers, plan) = if let Some(needed) = report.shared_bytes {
            let (memory, available) = (Memory::Shared, self.device.capacity(Memory::Shared));
            let fit =
                if needed > available { Fit::Overflow { memory, needed, available } } else { Fit::Fits };
            (fit, BTreeMap::from([(memory, needed)]), None)
        } else if report.binary && report.plan.is_none() {
            // A compiler that makes its binary without a last stage still says when it fell back.
            (if report.log.contains("[NOTE]") { Fit::Fallback } else { Fit::Fits }, BTreeMap::new(), None)
        } else {
            let stage = model::read_compilation(&self.device, &report.log, report.plan.as_deref())
                .map_err(|diagnostic| Fault::Raised(diagnosis::with_source(diagnostic)))?;
            (stage.fit, stage.buffers, stage.plan)
        };
        let scalar_loops = plan.as_ref().map_or(report.scalar_loops, |plan| plan.scalar_loops().len());
        let stage = CompiledStage {
            plan,
            parameters: report.parameters,
            loops_over_blocks: report.loops_over_blocks,
            allocations: report.memory.iter().flat_map(|report| model::read_allocations(report)).collect(),
            notes: report.notes,
        };
        self.append(fit, buffers, vec![stage], scalar_loops, report.binary);
        Ok(())
    }

    /// Takes in more stages: the worst verdict and the fullest buffers stand.
    fn append(
        &mut self,
        fit: Fit,
        buffers: BTreeMap<Memory, u64>,
        stages: Vec<CompiledStage>,
        scalar_loops: usize,
        has_binary: bool,
    ) {
        if matches!((&self.fit, &fit), (Fit::Fits, _) | (Fit::Fallback, Fit::Overflow { .. })) {
            self.fit = fit;
        }
        for (memory, bytes) in buffers {
            self.buffers.entry(memory).and_modify(|most| *most = bytes.max(*most)).or_insert(bytes);
        }
        self.stages.extend(stages);
        self.scalar_loops += scalar_loops;
        self.has_binary &= has_binary;
    }

    /// The user's file and line for one that the compiler names.
    pub fn locate(&self, file: &str, line: u32) -> (String, u32) {
        let found = model::is_rendered(file).then(|| self.source_map.locate(line)).flatten();
        found.map_or_else(|| (file.to_owned(), line), |found| (found.file, found.line))
    }
}
