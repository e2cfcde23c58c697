//! `run pqsim`: a quantum circuit's amplitudes, samples and expectation values.

mod document;

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;

use super::{Heading, Progress, check_output, emit_projection, workbench};
use crate::apps::OutputFile;
use crate::apps::pqsim::{
    Circuit, MAX_SHOTS, Options, Pauli, Plan, PqsimError, State, check_memory, project,
};
use crate::cli::problem::settings;
use crate::cli::{Context, Failure};
use crate::device::Device;
use crate::runtime::ranks::Job;
use document::{Amplitude, Document, Expectation, Results};

/// Taken when nothing else is asked for.
const DEFAULT_SHOTS: usize = 1024;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// The chip: 910b, 910c, 950, a part such as 910B4, or cuda for an NVIDIA GPU
    #[arg(long, short, value_name = "DEVICE")]
    device: String,
    /// An OpenQASM 2 or 3 file; - is standard input
    #[arg(long, value_name = "FILE", group = "source", conflicts_with_all = ["qubits", "layers", "input"])]
    qasm: Option<PathBuf>,
    /// Generate a circuit
    #[arg(long, value_name = "KIND", group = "source", requires = "qubits", ignore_case = true)]
    circuit: Option<Generated>,
    /// The number of qubits in the generated circuit
    #[arg(long, value_name = "N")]
    qubits: Option<usize>,
    /// The number of layers in the random circuit [default: as many as qubits]
    #[arg(long, visible_alias = "depth", value_name = "N")]
    layers: Option<usize>,
    /// The basis state that the QFT transforms [default: 0]
    #[arg(long, value_name = "STATE", value_parser = basis_state)]
    input: Option<u64>,
    /// The random seed of the samples and of the random circuit
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Sample the measurements, or every qubit if there are none [default: 1024 if no other result is asked for]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(..=MAX_SHOTS as u64))]
    shots: Option<usize>,
    /// A Pauli string's expectation: "X0 Z3", or ZIIX with qubit 0 last. May be repeated
    #[arg(long, value_name = "PAULI")]
    expect: Vec<String>,
    /// A basis state's amplitude: 5 or 0b101. May be repeated
    #[arg(long, value_name = "STATE", value_parser = basis_state)]
    amplitude: Vec<u64>,
    /// Write every amplitude, as complex64 in Qiskit's order
    #[arg(long, value_name = "FILE.npy")]
    state_out: Option<PathBuf>,
    /// Write the circuit, with definitions expanded
    #[arg(long, value_name = "FILE")]
    qasm_out: Option<PathBuf>,
    /// Make one pass over the state for each gate
    #[arg(long)]
    no_fusion: bool,
    /// Process the whole state vector, also the parts that are known to be zero
    #[arg(long)]
    no_skip: bool,
    /// Pin the statevector kernel's parameters, such as WIDTH=4,TILE=11
    #[arg(long, value_name = "K=V,...", value_delimiter = ',')]
    set: Vec<String>,
    /// Report the time of each pass over the state vector
    #[arg(long)]
    profile: bool,
    /// Only schedule the circuit, and model the chip's time
    #[arg(long, conflicts_with_all = ["shots", "expect", "amplitude", "state_out"])]
    dry_run: bool,
    /// Run nothing, and model the circuit on up to 128 dies
    #[arg(long, conflicts_with_all = ["shots", "expect", "amplitude", "state_out", "qasm_out", "profile", "dry_run"])]
    project: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Generated {
    /// The 1D random circuit of the PQSim benchmark
    #[value(alias = "rcs")]
    Random,
    Ghz,
    Qft,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let circuit = args.circuit()?;
    let qubits = circuit.qubits();
    let paulis = args.expect.iter().map(|text| Pauli::parse(text, qubits)).collect::<Result<Vec<_>, _>>()?;
    if let Some(index) = args.amplitude.iter().find(|&index| index >> qubits != 0) {
        let last = (1u64 << qubits) - 1;
        return Err(Failure::bad_input(format!("--amplitude {index} is past the last basis state, {last}")));
    }
    let needs_state = !paulis.is_empty() || !args.amplitude.is_empty() || args.state_out.is_some();
    if circuit.is_dynamic() && needs_state {
        return Err(Failure::bad_input(
            "this circuit has `if`, `reset` or a gate after a measurement, so each shot ends in its own state. \
             Use --shots, without --expect, --amplitude and --state-out",
        ));
    }
    if circuit.is_dynamic() && (args.dry_run || args.project) {
        context.note(
            "note: the time is that of one shot that runs every gate, without its mid-circuit measurements",
        );
    }
    let shots = args.shots.unwrap_or(if needs_state { 0 } else { DEFAULT_SHOTS });
    let options = Options {
        no_fusion: args.no_fusion,
        no_skip: args.no_skip,
        profile: args.profile,
        pins: settings(&args.set)?,
    };
    if args.project {
        let mut bench = workbench(&args.device, context)?;
        bench.skip_compiler();
        let projection = project(&bench, &circuit, &options)?;
        return emit_projection(&Heading::close("pqsim", &mut bench)?, &projection, context);
    }
    args.state_out.iter().chain(&args.qasm_out).try_for_each(|path| check_output(path))?;
    // Finding an Ascend toolchain may mean installing it, which no hopeless run should wait for.
    if Device::named(&args.device).is_ok_and(|device| device.is_ascend()) {
        check_memory(&context.device(&args.device)?, qubits, Job::current().size)?;
    }

    let mut bench = workbench(&args.device, context)?;
    let plan = Plan::new(&bench, &circuit, &options)?;
    args.qasm_out
        .iter()
        .filter(|_| bench.world().is_root())
        .try_for_each(|path| write_qasm(&circuit, path))?;
    let (results, report) = if args.dry_run {
        (Results::default(), plan.report().clone())
    } else if circuit.is_dynamic() {
        let mut progress = Progress::new("sampling");
        let (counts, report) =
            circuit.counts(&mut bench, &options, shots, args.seed, |fraction| progress.show(fraction, ""))?;
        (Results { shots, counts, ..Results::default() }, report)
    } else {
        let mut progress = Progress::new("simulating");
        let mut state = plan.run(&mut bench, |fraction| progress.show(fraction, ""))?;
        drop(progress);
        (args.read(&mut state, &circuit, shots, &paulis)?, state.report().clone())
    };
    let document =
        Document { heading: Heading::close("pqsim", &mut bench)?, report, seed: args.seed, results };
    context.emit(&document, || document.text(args.profile))
}

impl Args {
    fn circuit(&self) -> Result<Circuit, Failure> {
        let qubits = self.qubits.unwrap_or_default();
        Ok(match (self.circuit, self.layers, self.input) {
            (None, ..) => {
                let path = self.qasm.as_deref().filter(|path| path.as_os_str() != "-");
                if path.is_none() && Job::current().size > 1 {
                    return Err(Failure::bad_input(
                        "every rank reads the circuit, so give --qasm a file, not -",
                    ));
                }
                Circuit::read_qasm(path.unwrap_or(Path::new("/dev/stdin")))?
            }
            (Some(Generated::Random), layers, None) => {
                Circuit::random(qubits, layers.unwrap_or(qubits), self.seed)?
            }
            (Some(Generated::Ghz), None, None) => Circuit::ghz(qubits)?,
            (Some(Generated::Qft), None, input) => Circuit::qft(qubits, input.unwrap_or(0))?,
            _ => {
                return Err(Failure::bad_input(
                    "--layers is only for --circuit random, and --input only for qft",
                ));
            }
        })
    }

    fn read(
        &self,
        state: &mut State,
        circuit: &Circuit,
        shots: usize,
        paulis: &[Pauli],
    ) -> Result<Results, PqsimError> {
        let mut results = Results { shots, ..Results::default() };
        if shots > 0 {
            circuit.tally(state.sample(shots, self.seed)?, &mut results.counts);
        }
        for (text, pauli) in self.expect.iter().zip(paulis) {
            results.expectations.push(Expectation { pauli: text.clone(), value: state.expectation(pauli)? });
        }
        for &index in &self.amplitude {
            let found = state.amplitudes(index..index + 1)?;
            results.amplitudes.extend(found.iter().map(|z| Amplitude { index, re: z.re, im: z.im }));
        }
        self.state_out.iter().try_for_each(|path| state.write_npy(path))?;
        Ok(results)
    }
}

fn basis_state(typed: &str) -> Result<u64, String> {
    let parsed = match typed.strip_prefix("0b") {
        Some(bits) => u64::from_str_radix(bits, 2),
        None if typed.len() > 1 && typed.starts_with('0') => return Err(format!("write bits as 0b{typed}")),
        None => typed.parse(),
    };
    parsed.map_err(|_| "a basis state is a number such as 5, or bits such as 0b101".to_owned())
}

fn write_qasm(circuit: &Circuit, path: &Path) -> Result<(), PqsimError> {
    let written = OutputFile::create(path).and_then(|mut file| {
        file.write_all(circuit.to_qasm().as_bytes())?;
        file.finish()
    });
    written.map_err(|source| PqsimError::Write { path: path.to_owned(), source })
}
