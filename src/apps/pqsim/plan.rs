//! A circuit made ready for a chip.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::circuit::{Circuit, members};
use super::error::PqsimError;
use super::schedule::{Pass, Schedule, Strategy};
use super::split::{AMPLITUDE_BYTES, Split, Stage};
use super::tuning::{Tuned, pauli_kernel};
use crate::apps::Workbench;
use crate::apps::projection::{Links, Projected, Projection};
use crate::db::Evidence;
use crate::device::Device;
use crate::select::Choice;
use crate::space::Config;
use crate::text;

const PAPER: &str = "11.4 s for 30 layers on 30 qubits, on one 910C; it gives no figure for several";

/// How to simulate. The default is the fastest.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Make one pass over the state for each gate.
    pub no_fusion: bool,
    /// Move the whole state in every pass, even the amplitudes that no gate has yet made other than zero.
    pub no_skip: bool,
    /// Fill [`Report::profile`].
    pub profile: bool,
    /// Values for the `statevector` kernel's parameters, such as `WIDTH` and `TILE`, in place of the tuned ones.
    pub pins: Config,
}

/// What a simulation does, and how long it takes.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub qubits: usize,
    /// Standard gates, with definitions expanded.
    pub gates: usize,
    pub fused_gates: usize,
    pub passes: usize,
    /// For each exchange between the ranks, how many qubits left and joined their shares.
    pub exchanges: Vec<usize>,
    /// Read and written by all the passes, on one rank.
    pub bytes_moved: f64,
    /// The chip's time for the passes, the exchanges and the norm. Measured once they have run on a chip.
    pub time_us: Option<f64>,
    pub evidence: Evidence,
    /// The host's time to choose a configuration and schedule the circuit.
    pub planning_us: f64,
    /// The norm that the kernels left, once they have run. Every result is divided by it.
    pub norm: Option<f64>,
    /// The configuration of each kernel used, `statevector` first.
    pub kernels: Vec<Arc<Choice>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub profile: Vec<PassTime>,
}

/// One pass, timed on the same evidence as the whole.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PassTime {
    pub tile_qubits: Vec<u8>,
    pub fused_gates: usize,
    pub bytes_moved: f64,
    pub time_us: Option<f64>,
}

/// A circuit scheduled for a chip. Making one allocates nothing there.
pub struct Plan<'a> {
    pub(super) split: Split,
    /// The bits of each stage's exchange, and its passes. On one rank there is one, with no exchange.
    pub(super) stages: Vec<(Vec<u8>, Schedule<'a>)>,
    pub(super) tuned: Tuned,
    pub(super) report: Report,
    pub(super) is_dynamic: bool,
}

impl<'a> Plan<'a> {
    /// Refuses a state that the chip's memory cannot hold. Of a dynamic circuit it plans one shot that runs every gate.
    pub fn new(bench: &Workbench, circuit: &'a Circuit, options: &Options) -> Result<Self, PqsimError> {
        let world = bench.world();
        check_memory(bench.device(), circuit.qubits, world.size())?;
        Self::for_rank(bench, circuit, options, Split::new(circuit.qubits, world.size())?, world.rank())
    }

    fn for_rank(
        bench: &Workbench,
        circuit: &'a Circuit,
        options: &Options,
        split: Split,
        rank: usize,
    ) -> Result<Self, PqsimError> {
        let started = Instant::now();
        let strategy = Strategy { fuse: !options.no_fusion, skip_zeros: !options.no_skip };
        let tuned = Tuned::new(bench, split.local, &options.pins)?;
        let geometry = tuned.format.geometry;
        let scheduled = |Stage { exchange, circuit, touched }| {
            (exchange, Schedule::after(touched, Cow::Owned(circuit), geometry, strategy))
        };
        let stages = match split.global {
            0 => vec![(Vec::new(), Schedule::new(circuit, geometry, strategy))],
            _ => split.stages(circuit, rank).into_iter().map(scheduled).collect(),
        };
        let passes = || stages.iter().flat_map(|(_, schedule)| &schedule.passes);
        let norm = pauli_kernel(bench, split.local, true)?;
        let times = tuned.modelled_us(passes());
        let timed = |(at, pass): (usize, &Pass)| PassTime {
            tile_qubits: members(pass.tile).collect(),
            fused_gates: pass.blocks.len(),
            bytes_moved: bytes_moved(pass),
            time_us: times.as_ref().map(|times| times[at]),
        };
        let exchanges: Vec<usize> = stages[1..].iter().map(|(bits, _)| bits.len()).collect();
        let besides = norm.modelled_us().map(|norm| norm + exchanges_us(bench, split, &exchanges));
        let report = Report {
            qubits: circuit.qubits,
            gates: circuit.gates.len(),
            fused_gates: passes().map(|pass| pass.blocks.len()).sum(),
            passes: passes().count(),
            exchanges,
            bytes_moved: passes().map(bytes_moved).fold(0.0, |sum, bytes| sum + bytes),
            profile: passes().enumerate().filter(|_| options.profile).map(timed).collect(),
            time_us: times.zip(besides).map(|(times, besides)| times.iter().sum::<f64>() + besides),
            evidence: Evidence::Modelled,
            norm: None,
            kernels: vec![tuned.kernel.choice.clone(), norm.choice],
            planning_us: started.elapsed().as_secs_f64() * 1e6,
        };
        Ok(Self { split, stages, tuned, report, is_dynamic: circuit.is_dynamic() })
    }

    /// The schedule's figures, with the chip's time as modelled.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

fn bytes_moved(pass: &Pass) -> f64 {
    2.0 * AMPLITUDE_BYTES as f64 * pass.amplitudes() as f64
}

fn exchanges_us(bench: &Workbench, split: Split, exchanges: &[usize]) -> f64 {
    let links = Links::of(bench.device());
    exchanges.iter().fold(0.0, |sum, &qubits| sum + split.exchange_us(qubits, &links))
}

/// The circuit on each number of dies that can hold it.
pub(crate) fn project(
    bench: &Workbench,
    circuit: &Circuit,
    options: &Options,
) -> Result<Projection, PqsimError> {
    let mut refusal = None;
    let on = |dies: usize| -> Result<Option<Projected>, PqsimError> {
        refusal = check_memory(bench.device(), circuit.qubits, dies).err();
        if refusal.is_some() {
            return Ok(None);
        }
        let split = Split::new(circuit.qubits, dies)?;
        let Report { time_us, exchanges, passes, .. } =
            Plan::for_rank(bench, circuit, options, split, 0)?.report;
        let communication_us = exchanges_us(bench, split, &exchanges);
        Ok(time_us.map(|time_us| Projected {
            dies,
            problem: format!("{} qubits: {passes} passes, {} exchanges", circuit.qubits, exchanges.len()),
            compute_us: time_us - communication_us,
            communication_us,
            bytes_sent: exchanges.iter().fold(0.0, |sum, &qubits| sum + split.exchange_bytes(qubits)),
            work: circuit.gates.len() as f64,
        }))
    };
    let projection = Projection::try_new(Links::of(bench.device()), "gates/s", PAPER, on)?;
    refusal.map_or(Ok(projection), Err)
}

pub(crate) fn check_memory(device: &Device, qubits: usize, ranks: usize) -> Result<(), PqsimError> {
    let memory = || format!("memory on the {}", device.name);
    check_room(qubits, Split::new(qubits, ranks)?, device.memory_bytes, memory)
}

pub(super) fn check_room(
    qubits: usize,
    split: Split,
    bytes: u64,
    memory: impl FnOnce() -> String,
) -> Result<(), PqsimError> {
    match (split.bytes_needed(), split.ranks()) {
        (needed, _) if needed <= bytes => Ok(()),
        (_, 1) => Err(PqsimError::TooLarge { qubits, bytes, memory: memory() }),
        (needed, ranks) => Err(PqsimError::Circuit(format!(
            "the state of {qubits} qubits needs {} on each of {ranks} ranks, and cannot fit in the {} of {}; \
             each doubling of the ranks holds one more qubit",
            text::bytes(needed),
            text::bytes(bytes),
            memory()
        ))),
    }
}
