//! Computing a launch's results, with or without the search for hazards.

use rustc_hash::FxHashMap;

use super::addresses::unwritten;
use super::hazards::{Hazards, Site, Suspect};
use super::machine::Machine;
use super::memory::Contents;
use super::view::Space;
use super::{Finding, FindingKind, Halt, Launch, Severity, Use};

/// Reruns that look for the suspects that matter, once it is known that some do.
const MAX_RERUNS: usize = 24;
/// Bytes that make a positive and a negative finite number of any type.
const FINITE_FILLS: [u8; 2] = [0x3C, 0xC1];

pub struct Report {
    pub findings: Vec<Finding>,
    /// Buffers that were written over each other. That is often meant, so they only explain a wrong result.
    pub collisions: Vec<Finding>,
    /// Where each tensor, by name, was last written.
    pub last_writes: Vec<(String, (String, u32))>,
}

fn machine<'a>(launch: &'a Launch, allocations: impl IntoIterator<Item = &'a mut [u8]>) -> Machine<'a> {
    Machine::new(launch, allocations.into_iter().map(Contents::Writable).collect())
}

/// Leaves the results in `allocations`. It finds only accesses outside a tensor, and faulty flags.
pub fn execute(launch: &Launch, allocations: &mut [&mut [u8]]) -> Result<Vec<Finding>, Halt> {
    launch.require_support()?;
    let mut machine = machine(launch, allocations.iter_mut().map(|bytes| &mut **bytes));
    machine.run_all().map(|()| machine.findings)
}

/// The same, and it also finds races, unwritten output and unwritten memory that reaches a result.
pub fn check(launch: &Launch, allocations: &mut [&mut [u8]]) -> Result<Report, Halt> {
    launch.require_support()?;
    let initial: Vec<Vec<u8>> = allocations.iter().map(|bytes| bytes.to_vec()).collect();
    let mut first = machine(launch, allocations.iter_mut().map(|bytes| &mut **bytes));
    first.hazards = Hazards::Tracked(Box::default());
    first.run_all()?;
    let Machine {
        hazards: Hazards::Tracked(mut tracker),
        mut findings,
        memory,
        steps,
        is_deadlocked: false,
        ..
    } = first
    else {
        return Ok(Report { findings: first.findings, collisions: Vec::new(), last_writes: Vec::new() });
    };
    let mut last_writes = Vec::new();
    for (index, tensor) in launch.tensors.iter().enumerate() {
        let view = tensor.view(index).filter(|_| tensor.usage == Use::Output);
        let missing = view.and_then(|view| tracker.first_unwritten(&memory, &view));
        let last_write = tracker.last_write(&memory, Space::Tensor(index as u16));
        findings.extend(missing.map(|(byte, bytes)| unwritten(launch, tensor, byte, bytes, last_write)));
        last_writes
            .extend(last_write.and_then(|(stage, pc)| Some((tensor.name.clone(), launch.place(stage, pc)?))));
    }
    drop(memory);

    let rerun = Rerun { launch, initial, results: allocations, max_steps: 4 * steps + 100_000 };
    let (mut confirmed, uncertain): (Vec<_>, Vec<_>) =
        tracker.suspects.0.iter().partition(|(_, suspect)| suspect.is_certain);
    rerun.narrow(&uncertain, &mut { MAX_RERUNS }, &mut confirmed)?;
    let is_stale = |(site, suspect): &Suspected| {
        site.kind == FindingKind::UninitializedRead && matches!(suspect.space, Space::Local(_))
    };
    let with_finite = if confirmed.iter().any(is_stale) { rerun.with_any_finite_fill()? } else { None };
    for found in &confirmed {
        let mut finding = describe(launch, found.0, found.1);
        if with_finite.is_some() && is_stale(found) {
            finding.severity = Severity::Warning;
            finding.message += " if they hold NaN or infinity. Zero them with tl.where, not by multiplying";
        }
        finding.add_to(&mut findings);
    }
    allocations
        .iter_mut()
        .zip(with_finite.iter().flatten())
        .for_each(|(bytes, result)| bytes.copy_from_slice(result));
    let mut collisions = Vec::new();
    for (Site { kind, stage, pc, other }, (space, buffer)) in &tracker.collisions {
        let [own, other] = [buffer, other].map(|pc| launch.line_of(*stage, *pc));
        let message = format!(
            "the buffer of {own} is read here after {other} wrote another buffer at the same address of {}",
            launch.space_name(*space)
        );
        Finding::error(*kind, launch.place(*stage, *pc), message).add_to(&mut collisions);
    }
    Ok(Report { findings, collisions, last_writes })
}

type Suspected<'a> = (&'a Site, &'a Suspect);

struct Rerun<'a, 'b> {
    launch: &'a Launch<'a>,
    initial: Vec<Vec<u8>>,
    results: &'a [&'b mut [u8]],
    max_steps: u64,
}

impl Rerun<'_, '_> {
    /// Adds those of `suspects` that change a result to `confirmed`, by halving.
    fn narrow<'s>(
        &self,
        suspects: &[Suspected<'s>],
        reruns: &mut usize,
        confirmed: &mut Vec<Suspected<'s>>,
    ) -> Result<(), Halt> {
        if suspects.is_empty() || *reruns == 0 {
            return Ok(());
        }
        *reruns -= 1;
        if !self.changes_results(suspects)? {
            return Ok(());
        }
        let (known, (left, right)) = (confirmed.len(), suspects.split_at(suspects.len() / 2));
        if !left.is_empty() {
            self.narrow(left, reruns, confirmed)?;
            self.narrow(right, reruns, confirmed)?;
        }
        confirmed.extend(suspects.first().filter(|_| confirmed.len() == known));
        Ok(())
    }

    /// The results, if they are the same whatever finite numbers the local memories hold at the start.
    fn with_any_finite_fill(&self) -> Result<Option<Vec<Vec<u8>>>, Halt> {
        let mut results = FINITE_FILLS.map(|_| self.initial.clone());
        for (allocations, fill) in results.iter_mut().zip(FINITE_FILLS) {
            let mut rerun = machine(self.launch, allocations.iter_mut().map(Vec::as_mut_slice));
            rerun.memory.stale = fill;
            rerun.allow_steps(self.max_steps);
            match rerun.run_all() {
                Err(Halt::Stopped) => return Err(Halt::Stopped),
                Err(_) => return Ok(None),
                Ok(()) => {}
            }
        }
        // A product with zero keeps the sign.
        let is_same = |(a, b): (&u8, &u8)| a == b || a | b == 0x80;
        let [first, second] = results;
        let mut outputs = self.launch.tensors.iter().filter(|tensor| tensor.usage != Use::Scratch);
        let agree = outputs
            .all(|tensor| first[tensor.allocation].iter().zip(&second[tensor.allocation]).all(is_same));
        Ok(agree.then_some(first))
    }

    fn changes_results(&self, suspects: &[Suspected]) -> Result<bool, Halt> {
        let mut changes = FxHashMap::<_, Vec<_>>::default();
        for (serial, space, run) in suspects.iter().flat_map(|(_, suspect)| &suspect.reads) {
            changes.entry(*serial).or_default().push((*space, run.clone()));
        }
        let mut allocations = self.initial.clone();
        let mut rerun = machine(self.launch, allocations.iter_mut().map(Vec::as_mut_slice));
        rerun.hazards = Hazards::Changed(changes);
        rerun.allow_steps(self.max_steps);
        let ended = rerun.run_all();
        drop(rerun);
        let mut results = self.launch.tensors.iter().filter(|tensor| tensor.usage != Use::Scratch);
        match ended {
            Ok(()) => {
                Ok(results.any(|tensor| allocations[tensor.allocation] != *self.results[tensor.allocation]))
            }
            Err(Halt::Stopped) => Err(Halt::Stopped),
            Err(_) => Ok(true),
        }
    }
}

fn describe(launch: &Launch, site: &Site, suspect: &Suspect) -> Finding {
    let (name, other, [own, rival]) =
        (launch.space_name(suspect.space), launch.line_of(site.stage, site.other), suspect.queues);
    let verb = if suspect.is_certain { "writes" } else { "reads" };
    let message = match site.kind {
        FindingKind::OutOfBoundsRead => {
            format!("it reads outside {name}, and what it finds reaches a result; mask the load")
        }
        FindingKind::UninitializedRead => {
            format!("it reads bytes of {name} that nothing wrote, and they reach a result")
        }
        FindingKind::ProgramRace => format!(
            "one program {verb} bytes of {name} that another writes on {other}, so the result depends on their order; \
             use an atomic, or give each program its own part"
        ),
        FindingKind::CoreRace => format!(
            "the {} {verb} bytes of {name} that the {} writes on {other}, with no signal between them",
            own.core_name(),
            rival.core_name()
        ),
        _ => format!(
            "the {} pipe {verb} bytes of {name} that the {} pipe writes on {other}, with no flag between them",
            own.pipe(),
            rival.pipe()
        ),
    };
    Finding::error(site.kind, launch.place(site.stage, site.pc), message)
}
