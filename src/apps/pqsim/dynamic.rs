//! Circuits whose gates depend on measurements, or come after them. They are sampled shot by shot.
//!
//! Shots that have read the same results so far share one state. It runs on the device until a result is needed.
//! The host then draws the results, and each group of shots goes on from its own collapsed state.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use num_complex::Complex32;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::circuit::{Circuit, Gate, members};
use super::error::PqsimError;
use super::plan::{Options, Plan, Report};
use super::sample::{MAX_SHOTS, draw};
use crate::apps::Workbench;
use crate::apps::matrix::check_host_memory;

#[derive(Debug, Clone)]
pub(super) enum Step {
    /// Some of the circuit's gates.
    Gates(Range<usize>),
    /// Bits are numbered through all the registers.
    Measure {
        qubit: u8,
        bit: Option<usize>,
    },
    Reset(u8),
    /// The steps before `otherwise` run if it holds, and those from there to `end` if it does not.
    If {
        condition: Condition,
        otherwise: usize,
        end: usize,
    },
}

/// An expression of classical bits, with its text.
#[derive(Debug, Clone)]
pub(super) struct Condition {
    pub text: String,
    /// In postfix order.
    pub terms: Vec<Term>,
}

#[derive(Debug, Clone)]
pub(super) enum Term {
    Number(u128),
    /// At most 128 of them, the lowest first.
    Bits(Range<usize>),
    Not,
    Binary(fn(u128, u128) -> u128),
}

impl Condition {
    fn reads(&self, bit: usize) -> bool {
        self.terms.iter().any(|term| matches!(term, Term::Bits(bits) if bits.contains(&bit)))
    }

    fn holds(&self, bits: &[bool]) -> bool {
        let mut stack = Vec::new();
        for term in &self.terms {
            let mut pop = || stack.pop().unwrap_or(0);
            let value = match term {
                Term::Number(number) => *number,
                Term::Bits(range) => {
                    bits[range.clone()].iter().rev().fold(0, |value, bit| value << 1 | u128::from(*bit))
                }
                Term::Not => u128::from(pop() == 0),
                Term::Binary(operator) => {
                    let right = pop();
                    operator(pop(), right)
                }
            };
            stack.push(value);
        }
        stack.pop() != Some(0)
    }
}

/// Shots that have read the same results.
#[derive(Clone)]
struct Branch {
    shots: usize,
    bits: Vec<bool>,
    /// The steps still to run, the next ones last.
    ahead: Vec<Range<usize>>,
    /// The state when those results were read, and its mask and values of the qubits that were. None at the start.
    origin: Option<(Rc<Vec<Complex32>>, u64, u64)>,
    /// Qubits that read 1 and were reset.
    flips: u64,
}

/// What a branch does until it needs a result.
#[derive(Default)]
struct Segment {
    gates: Vec<Gate>,
    /// The last qubit that is measured into each bit.
    writes: BTreeMap<usize, u8>,
    /// Measured or reset.
    observed: u64,
    reset: u64,
}

impl Branch {
    fn next_segment(&mut self, circuit: &Circuit) -> Segment {
        let mut segment =
            Segment { gates: members(self.flips).map(Gate::flip).collect(), ..Segment::default() };
        while let Some(range) = self.ahead.pop() {
            let Some(step) = circuit.steps.get(range.start).filter(|_| !range.is_empty()) else { continue };
            let needs_result = match step {
                Step::Gates(gates) => {
                    circuit.gates[gates.clone()].iter().any(|gate| gate.mask() & segment.observed != 0)
                }
                Step::Measure { qubit, .. } => segment.reset >> qubit & 1 == 1,
                Step::Reset(_) => false,
                Step::If { condition, .. } => segment.writes.keys().any(|bit| condition.reads(*bit)),
            };
            if needs_result {
                self.ahead.push(range);
                break;
            }
            let mut next = range.start + 1;
            let mut taken = 0..0;
            match step {
                Step::Gates(gates) => segment.gates.extend(&circuit.gates[gates.clone()]),
                Step::Measure { qubit, bit } => {
                    segment.observed |= 1 << qubit;
                    segment.writes.extend(bit.map(|bit| (bit, *qubit)));
                }
                Step::Reset(qubit) => {
                    (segment.observed, segment.reset) =
                        (segment.observed | 1 << qubit, segment.reset | 1 << qubit)
                }
                Step::If { condition, otherwise, end } => {
                    taken = if condition.holds(&self.bits) { next..*otherwise } else { *otherwise..*end };
                    next = *end;
                }
            }
            self.ahead.extend([next..range.end, taken]);
        }
        segment
    }

    /// Normalised.
    fn collapsed_state(&self) -> Option<Vec<Complex32>> {
        let (before, mask, values) = self.origin.as_ref()?;
        let kept = |(index, amplitude): (u64, &Complex32)| {
            if index & mask == *values { *amplitude } else { Complex32::ZERO }
        };
        let mut state: Vec<Complex32> = (0..).zip(before.iter()).map(kept).collect();
        let scale =
            state.iter().map(|amplitude| f64::from(amplitude.norm_sqr())).sum::<f64>().sqrt().recip() as f32;
        state.iter_mut().for_each(|amplitude| *amplitude *= scale);
        Some(state)
    }
}

impl Circuit {
    /// Whether a gate depends on a measurement, follows one on its qubit, or follows a `reset`. Such a circuit
    /// has no single final state, so [`Plan::run`] refuses it, and [`Self::counts`] samples it.
    pub fn is_dynamic(&self) -> bool {
        !self.steps.is_empty()
    }

    /// How many of `shots` gave each [outcome](Self::outcome), and what was run for them all. `progress` is told
    /// what fraction of the shots is done. The same seed gives the same counts.
    pub fn counts(
        &self,
        bench: &mut Workbench,
        options: &Options,
        shots: usize,
        seed: u64,
        mut progress: impl FnMut(f64),
    ) -> Result<(BTreeMap<String, usize>, Report), PqsimError> {
        let mut counts = BTreeMap::new();
        if !self.is_dynamic() {
            let mut state = Plan::new(bench, self, options)?.run(bench, progress)?;
            self.tally(state.sample(shots, seed)?, &mut counts);
            return Ok((counts, state.report().clone()));
        }
        if bench.world().size() > 1 || shots > MAX_SHOTS {
            let limits = format!(
                "a circuit with mid-circuit measurements runs on one rank, for at most {MAX_SHOTS} shots"
            );
            return Err(PqsimError::Circuit(limits));
        }
        let (mut rng, mut done) = (ChaCha8Rng::seed_from_u64(seed), 0);
        let mut total = Plan::new(bench, self, options)?.report.emptied();
        let bits = vec![false; self.registers.iter().map(|register| register.bits.len()).sum()];
        let mut branches = vec![Branch {
            shots,
            bits,
            ahead: Vec::from([0..self.steps.len(), 0..0]),
            origin: None,
            flips: 0,
        }];
        while let Some(mut branch) = branches.pop() {
            // The collapsed state, the next one and its running sums.
            check_host_memory(1 << self.qubits, 3, size_of::<Complex32>()).map_err(|error| {
                PqsimError::Circuit(format!(
                    "mid-circuit measurements need copies of the state on the host, and {error}"
                ))
            })?;
            let Segment { gates, writes, observed, reset } = branch.next_segment(self);
            let state = Rc::new(match branch.collapsed_state() {
                Some(state) if gates.is_empty() => state,
                start => {
                    let circuit = Self { qubits: self.qubits, gates, ..Self::default() };
                    let options = Options { no_skip: options.no_skip || start.is_some(), ..options.clone() };
                    let mut state =
                        Plan::new(bench, &circuit, &options)?.run_from(start.as_deref(), bench, |_| ())?;
                    total.add(state.report());
                    state.amplitudes(0..1 << self.qubits)?
                }
            });
            // A circuit that measures nothing reads every qubit at its end.
            let is_last = branch.ahead.is_empty();
            let mask = if is_last && !self.measures() { !reset } else { observed };
            let mut groups = BTreeMap::<u64, usize>::new();
            draw(&state, (0..branch.shots).map(|_| rng.random()))
                .for_each(|sample| *groups.entry(sample & mask).or_default() += 1);
            for (values, shots) in groups {
                let mut bits = branch.bits.clone();
                writes.iter().for_each(|(bit, qubit)| bits[*bit] = values >> qubit & 1 == 1);
                if is_last {
                    *counts
                        .entry(if self.measures() {
                            self.spell(bits.into_iter())
                        } else {
                            self.outcome(values)
                        })
                        .or_default() += shots;
                    done += shots;
                } else {
                    let (ahead, origin) = (branch.ahead.clone(), Some((Rc::clone(&state), observed, values)));
                    branches.push(Branch { shots, bits, ahead, origin, flips: values & reset });
                }
            }
            progress(done as f64 / shots.max(1) as f64);
        }
        Ok((counts, total))
    }

    /// Counts the outcomes of basis states.
    pub(crate) fn tally(&self, mut samples: Vec<u64>, counts: &mut BTreeMap<String, usize>) {
        samples.sort_unstable();
        samples
            .chunk_by(|a, b| a == b)
            .for_each(|same| *counts.entry(self.outcome(same[0])).or_default() += same.len());
    }
}

impl Report {
    /// With nothing run yet.
    fn emptied(self) -> Self {
        Self { fused_gates: 0, passes: 0, bytes_moved: 0.0, time_us: Some(0.0), profile: Vec::new(), ..self }
    }

    fn add(&mut self, part: &Self) {
        self.fused_gates += part.fused_gates;
        self.passes += part.passes;
        self.bytes_moved += part.bytes_moved;
        self.planning_us += part.planning_us;
        self.time_us = self.time_us.zip(part.time_us).map(|(before, more)| before + more);
        self.evidence = part.evidence;
        self.profile.extend(part.profile.iter().cloned());
    }
}
