//! Follows a launch's addresses without its data, in time and memory that do not grow with the tensors.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::machine::Machine;
use super::memory::{Contents, Memory};
use super::shorten::{EXACT_STEPS, PERIODS};
use super::view::{Space, View};
use super::{Finding, FindingKind, Halt, Launch, Tensor, Use};
use crate::plan::Pc;

/// For each stage: a few tenths of a second.
const MAX_STEPS: u64 = 20_000_000;
/// Of a grid that is too large to follow whole, so many programs are followed, the first and the last among them.
const SAMPLED_PROGRAMS: u64 = 64;
/// Flags and on-chip addresses are followed in so many programs.
const WHOLE_PROGRAMS: u64 = 3;
const MAX_INTERVALS: usize = 1 << 18;

pub struct AddressReport {
    pub findings: Vec<Finding>,
    /// By name, the outputs with elements that are never written. That may be meant.
    pub unwritten: Vec<(String, Finding)>,
    /// How far the check went, such as `all 64 programs`.
    pub extent: String,
}

/// The bytes that were written of each tensor that must be written whole.
#[derive(Default)]
pub struct Coverage {
    /// From start to end, by [`Memory::number`].
    written: FxHashMap<usize, BTreeMap<i64, i64>>,
    last_writes: FxHashMap<Space, (usize, Pc)>,
    /// Tensors whose writes could not all be followed.
    lost: Vec<Space>,
    /// An access whose address depends on missing data.
    unknown: Option<(usize, Pc)>,
}

impl Coverage {
    pub fn lose(&mut self, stage: usize, pc: Pc, view: &View, is_write: bool) {
        self.unknown.get_or_insert((stage, pc));
        self.lost.extend((is_write && !self.lost.contains(&view.space)).then_some(view.space));
    }

    /// Gives the steps that it took.
    pub fn add(&mut self, stage: usize, pc: Pc, view: &View, memory: &Memory) -> u64 {
        let (Some(written), mut steps) = (self.written.get_mut(&memory.number(view.space)), 0) else {
            return 0;
        };
        self.last_writes.insert(view.space, (stage, pc));
        view.runs(&memory.bounds(view.space), |mut run| {
            steps += 4;
            // Mostly it continues an earlier run, and reaches no later one.
            if let Some((_, end)) = written
                .range_mut(..=run.end)
                .next_back()
                .filter(|(start, end)| **start <= run.start && run.start <= **end)
            {
                return *end = run.end.max(*end);
            }
            while let Some((&start, &end)) =
                written.range(..=run.end).next_back().filter(|(_, end)| **end >= run.start)
            {
                written.remove(&start);
                run = run.start.min(start)..run.end.max(end);
            }
            written.insert(run.start, run.end);
        });
        if written.len() > MAX_INTERVALS {
            self.written.remove(&memory.number(view.space));
        }
        steps
    }

    /// The first byte of `view` that was left unwritten, and how many were. None too if that is not known.
    fn first_unwritten(&self, view: &View, memory: &Memory) -> Option<(i64, u64)> {
        let written =
            self.written.get(&memory.number(view.space)).filter(|_| !self.lost.contains(&view.space))?;
        let merged = view.merged();
        let rows = merged.count() as u64
            / merged
                .axes()
                .last()
                .filter(|(_, stride)| *stride == 1)
                .map_or(1, |(size, _)| size.max(1) as u64);
        let (mut first, mut count) = (None, 0);
        Some(view).filter(|_| rows < MAX_STEPS)?.runs(&memory.bounds(view.space), |run| {
            let from = written.range(..=run.start).next_back().map_or(run.start, |(start, _)| *start);
            let mut reached = run.start;
            for (start, end) in
                written.range(from..run.end).map(|(start, end)| (*start, *end)).chain([(run.end, run.end)])
            {
                if start > reached {
                    (first, count) = (first.or(Some(reached)), count + (start - reached) as u64);
                }
                reached = reached.max(end);
            }
        });
        Some((first?, count))
    }
}

pub(super) fn unwritten(
    launch: &Launch,
    tensor: &Tensor,
    byte: i64,
    bytes: u64,
    last_write: Option<(usize, Pc)>,
) -> Finding {
    let (count, total) = (bytes.div_ceil(tensor.itemsize), tensor.bytes() as u64 / tensor.itemsize);
    let first = (byte - tensor.start) / tensor.itemsize as i64;
    let message = format!(
        "{count} of the {total} elements of `{}` are never written, the first at offset {first}",
        tensor.name
    );
    let (stage, pc) = last_write.unwrap_or_default();
    Finding::error(FindingKind::UnwrittenOutput, launch.place(stage, pc), message)
}

/// The contents of each allocation, where they are known.
pub(super) fn dataless<'a>(launch: &'a Launch, known: &[Option<&'a [u8]>]) -> Machine<'a> {
    Machine::new(launch, known.iter().map(|bytes| bytes.map_or(Contents::Absent, Contents::Given)).collect())
}

/// Evenly spread, with the first and the last.
pub(super) fn sample(programs: u64, most: u64) -> impl Iterator<Item = u64> {
    let count = programs.min(most);
    (0..count).map(move |place| {
        (u128::from(place) * u128::from(programs - 1) / u128::from(count.max(2) - 1)) as u64
    })
}

impl Machine<'_> {
    /// Runs a program in at most about `steps`, with its loops shortened if it must be. Gives its cycles.
    pub fn run_within(
        &mut self,
        program: u64,
        steps: u64,
        mut restart: impl FnMut(&mut Self),
    ) -> Result<f64, Halt> {
        let (known, periods) = (self.findings.len(), [None, Some(PERIODS[0]), Some(PERIODS[1])]);
        // What the last program needed, this one will.
        for period in periods.into_iter().skip_while({
            let last = self.period;
            move |period| *period != last
        }) {
            restart(self);
            self.period = period;
            self.allow_steps(if period.is_none() { steps } else { MAX_STEPS });
            match self.run_program(program) {
                Err(Halt::OutOfSteps) if period.is_none() => {}
                // Skipped turns have put the cores out of step.
                Ok(_) if self.gaps.is_shortened && self.findings[known..].iter().any(is_of_flags) => {
                    self.findings.truncate(known)
                }
                ended => return ended,
            }
        }
        Err(Halt::OutOfSteps)
    }
}

fn is_of_flags(finding: &Finding) -> bool {
    matches!(finding.kind, FindingKind::Deadlock | FindingKind::Flag)
}

/// Finds accesses outside a tensor, offsets that overflow, faulty flags and, where the whole grid could be
/// followed, output that is never written.
pub fn check_addresses(launch: &Launch, known: &[Option<&[u8]>]) -> Result<AddressReport, Halt> {
    launch.require_support()?;
    let mut machine = dataless(launch, known);
    let outputs = || launch.tensors.iter().enumerate().filter(|(_, tensor)| tensor.usage == Use::Output);
    let written =
        outputs().map(|(index, _)| (machine.memory.number(Space::Tensor(index as u16)), BTreeMap::new()));
    machine.coverage = Some(Coverage { written: written.collect(), ..Coverage::default() });
    let (mut total, mut followed, mut is_shortened, mut guess) = (0, 0, false, None);
    for stage in 0..launch.stages.len() {
        machine.begin_stage(stage)?;
        machine.period = None;
        let programs = machine.current().programs(launch.device);
        for program in sample(programs, WHOLE_PROGRAMS) {
            machine.run_within(program, EXACT_STEPS, |_| ())?;
        }
        machine.keep_to_addresses();
        let began = machine.steps;
        let sampled: Vec<u64> = sample(programs, SAMPLED_PROGRAMS).collect();
        let others = (0..programs).filter(|program| sampled.binary_search(program).is_err());
        (total, machine.period) = (total + programs, None);
        for (count, program) in (1..).zip(sampled.iter().copied().chain(others)) {
            machine.run_within(program, MAX_STEPS / sampled.len() as u64, |_| ())?;
            (followed, is_shortened) = (followed + 1, is_shortened || machine.gaps.is_shortened);
            guess = guess.or(machine.gaps.open_loop.or(machine.gaps.guess).map(|pc| (stage, pc)));
            let projected = ((machine.steps - began) / count).saturating_mul(programs);
            if count >= sampled.len() as u64 && (projected > MAX_STEPS || is_shortened) {
                break;
            }
        }
    }
    let (findings, coverage, mut gaps) = (machine.findings, machine.coverage.unwrap_or_default(), Vec::new());
    let has_all_writes = followed == total && !is_shortened && guess.is_none();
    for (index, tensor) in outputs().filter(|_| has_all_writes) {
        let missing = tensor.view(index).and_then(|view| coverage.first_unwritten(&view, &machine.memory));
        let last_write = coverage.last_writes.get(&Space::Tensor(index as u16)).copied();
        gaps.extend(
            missing.map(|(byte, bytes)| {
                (tensor.name.clone(), unwritten(launch, tensor, byte, bytes, last_write))
            }),
        );
    }
    let mut extent = if followed == total {
        format!("all {total} program(s)")
    } else {
        format!("{followed} of {total} programs")
    };
    extent += if is_shortened { ", with long loops shortened" } else { "" };
    let unknown = guess.or(coverage.unknown);
    extent
        .extend(unknown.map(|(stage, pc)| {
            format!(", except what depends on data, as on {}", launch.line_of(stage, pc))
        }));
    Ok(AddressReport { findings, unwritten: gaps, extent })
}
