//! Reads OpenQASM 2, and OpenQASM 3 as Qiskit writes it.
//!
//! The parser is our own. One reader takes both versions, under one set of limits and with a line for each fault.
//! The `openqasm` crate reads only version 2, and Qiskit's `oq3_*` crates only version 3.

mod angle;
mod condition;
mod library;
mod registers;
#[cfg(test)]
mod tests;
mod tokens;
mod write;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use self::angle::Angle;
use self::library::{GLOBAL_PHASE, Library};
use self::registers::{Operand, Registers};
use self::tokens::{Fault, Parsed, Tokens};
use super::circuit::{Circuit, MAX_GATES, Register, check_gates, check_qubits};
use super::dynamic::Step;
use super::error::PqsimError;
use crate::text;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Every sample prints every classical bit.
const MAX_BITS: usize = 1 << 16;
/// Also ends a file that includes itself.
const MAX_INCLUDES: usize = 64;
/// Definitions can multiply the work of expanding them without adding a gate.
const MAX_WORK: usize = 10 * MAX_GATES;
/// Keeps the recursion through `if` within any thread's stack.
const MAX_NESTING: usize = 100;
const BUILT_IN_FILES: [&str; 2] = ["qelib1.inc", "stdgates.inc"];
/// Statements of OpenQASM 3 that are not read, and the way out.
const UNREAD: [(&[&str], &str); 5] = [
    (&["input"], "give the parameters their values first, with Qiskit's `assign_parameters`"),
    (&["for"], "unroll the loop first, with Qiskit's `UnrollForLoops`"),
    (&["while", "switch"], "write it with `if`"),
    (&["ctrl", "negctrl", "inv", "pow"], "expand the gate first, with Qiskit's `decompose`"),
    (
        &[
            "const", "let", "def", "box", "int", "uint", "float", "angle", "bool", "duration", "stretch",
            "array", "output", "extern", "defcal",
        ],
        "only gates, `measure`, `reset` and `if` are",
    ),
];

impl Circuit {
    /// Reads OpenQASM 2 or 3. It may include `qelib1.inc` and `stdgates.inc`, which are built in, and no other file.
    pub fn from_qasm(text: &str) -> Result<Self, PqsimError> {
        parse(text, "the circuit", None)
    }

    /// Reads an OpenQASM file. Files that it includes are looked for beside it.
    pub fn read_qasm(path: impl AsRef<Path>) -> Result<Self, PqsimError> {
        let path = path.as_ref();
        let text = text::read(path, MAX_FILE_BYTES)
            .map_err(|source| PqsimError::Read { path: path.into(), source })?;
        parse(&text, &path.display().to_string(), path.parent())
    }
}

fn parse(text: &str, file: &str, folder: Option<&Path>) -> Result<Circuit, PqsimError> {
    let located = |Fault { line, cause }| PqsimError::Qasm { file: file.to_owned(), line, cause };
    let mut reader = Reader {
        folder,
        library: Library::standard().map_err(located)?,
        circuit: Circuit::default(),
        quantum: Registers::new("quantum"),
        classical: Registers::new("classical"),
        measured_into: Vec::new(),
        used: 0,
        measured: 0,
        is_dynamic: false,
        includes: 0,
        work: 0,
    };
    let mut tokens = Tokens::new(text);
    reader.declare_physical(text).and_then(|()| reader.statements(&mut tokens)).map_err(located)?;
    if reader.circuit.qubits == 0 {
        return Err(located(tokens.fault("no qubits are declared; add a register such as `qreg q[2];`")));
    }
    let register =
        |(name, bits): (String, Range<usize>)| Register { name, bits: reader.measured_into[bits].to_vec() };
    let mut circuit =
        Circuit { registers: reader.classical.places.into_iter().map(register).collect(), ..reader.circuit };
    if !reader.is_dynamic {
        circuit.steps = Vec::new();
    }
    Ok(circuit)
}

/// Why a statement that begins with `word` is not read, if it is one of OpenQASM 3.
fn unread(word: &str) -> Option<String> {
    UNREAD
        .iter()
        .find(|(words, _)| words.contains(&word))
        .map(|(_, way_out)| format!("`{word}` is not read; {way_out}"))
}

struct Reader<'a> {
    folder: Option<&'a Path>,
    library: Library,
    circuit: Circuit,
    quantum: Registers,
    classical: Registers,
    /// For each classical bit, its qubit.
    measured_into: Vec<Option<u8>>,
    /// Masks of the qubits that a gate has acted on, and that were measured.
    used: u64,
    measured: u64,
    is_dynamic: bool,
    includes: usize,
    work: usize,
}

impl Reader<'_> {
    fn statements(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        while !tokens.peek().is_empty() {
            self.statement(tokens, 0)?;
        }
        Ok(())
    }

    /// `depth` counts the `if`s around it.
    fn statement(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed<()> {
        if tokens.eat(";") {
            return Ok(());
        }
        let word = tokens.name("an OpenQASM statement")?;
        let is_assigned = self.classical.places.contains_key(word) && ["[", "="].contains(&tokens.peek());
        match word {
            _ if is_assigned => {
                let bits = self.classical.operand_named(word, tokens)?;
                tokens.expect("=").and_then(|()| tokens.expect("measure"))?;
                self.measure(tokens, Some(bits))?;
            }
            "gate" | "opaque" if depth == 0 => return self.library.define(tokens, word == "opaque"),
            "if" => return self.branch(tokens, depth + 1),
            "OPENQASM" => version(tokens)?,
            "include" if depth == 0 => self.include(tokens)?,
            "qreg" | "creg" => {
                let (name, size) = (tokens.name("the register's name")?, tokens.subscript()?);
                self.declare(name, size, word == "qreg").map_err(|cause| tokens.fault(cause))?;
            }
            "qubit" | "bit" if !self.library.knows(word) => {
                let size = if tokens.peek() == "[" { tokens.subscript()? } else { 1 };
                let name = tokens.name("the register's name")?;
                self.declare(name, size, word == "qubit").map_err(|cause| tokens.fault(cause))?;
                if word == "bit" && tokens.eat("=") {
                    tokens.expect("measure")?;
                    self.measure(tokens, Some(Operand::Whole(self.classical.places[name].clone())))?;
                }
            }
            "barrier" | "delay" if word == "barrier" || tokens.skip_duration() => {
                if tokens.peek() != ";" {
                    tokens.list(|tokens| self.quantum.operand(tokens))?;
                }
            }
            "measure" => self.measure(tokens, None)?,
            "reset" => self.reset(tokens)?,
            name => self.call(tokens, name)?,
        }
        tokens.expect(";")
    }

    fn branch(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed<()> {
        if depth > MAX_NESTING {
            return Err(tokens.fault(format!("`if` is nested more than {MAX_NESTING} deep")));
        }
        let (condition, place) = (condition::parse(tokens, &self.classical)?, self.circuit.steps.len());
        self.is_dynamic = true;
        self.push(tokens, Step::If { condition, otherwise: 0, end: 0 })?;
        let first_end = self.block(tokens, depth)?;
        let second_end = if tokens.eat("else") { self.block(tokens, depth)? } else { first_end };
        if let Step::If { otherwise, end, .. } = &mut self.circuit.steps[place] {
            (*otherwise, *end) = (first_end, second_end);
        }
        Ok(())
    }

    /// One statement, or several in braces. Gives the number of the step after it.
    fn block(&mut self, tokens: &mut Tokens, depth: usize) -> Parsed<usize> {
        if tokens.eat("{") {
            while !tokens.eat("}") {
                self.statement(tokens, depth)?;
            }
        } else {
            self.statement(tokens, depth)?;
        }
        // The gates that follow must not join those within.
        let (end, next) = (self.circuit.steps.len(), self.circuit.gates.len());
        self.push(tokens, Step::Gates(next..next)).map(|()| end)
    }

    fn push(&mut self, tokens: &Tokens, step: Step) -> Parsed<()> {
        check_gates(self.circuit.steps.len() + 1).map_err(|cause| tokens.fault(cause))?;
        self.circuit.steps.push(step);
        Ok(())
    }

    fn include(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        if tokens.peek().len() < 2 || !tokens.peek().starts_with(['"', '\'']) {
            return Err(tokens.unexpected("a file name in straight quotes"));
        }
        let name = tokens.take().trim_matches(['"', '\'']);
        if Path::new(name).file_name().is_some_and(|file| BUILT_IN_FILES.iter().any(|known| file == *known)) {
            return Ok(());
        }
        let refused = |why: &dyn std::fmt::Display| tokens.fault(format!("cannot include `{name}`: {why}"));
        let path = self
            .folder
            .ok_or_else(|| refused(&"only a circuit read from a file may include others"))?
            .join(name);
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return Err(refused(&format_args!(
                "more than {MAX_INCLUDES} files are included; does one include itself?"
            )));
        }
        if !path.is_file() {
            return Err(refused(&format_args!("there is no file {}", path.display())));
        }
        let text =
            text::read(&path, MAX_FILE_BYTES / MAX_INCLUDES as u64).map_err(|error| refused(&error))?;
        self.statements(&mut Tokens::new(&text)).map_err(|Fault { line, cause }| {
            match self.includes > MAX_INCLUDES {
                true => tokens.fault(cause),
                false => tokens.fault(format!("in `{name}`, line {line}: {cause}")),
            }
        })
    }

    /// A circuit that was mapped to a device names its qubits `$0`, `$5`. Those that it uses count, in rising order.
    fn declare_physical(&mut self, text: &str) -> Parsed<()> {
        let (mut tokens, mut used) =
            (Tokens::new(if text.contains('$') { text } else { "" }), BTreeSet::new());
        while !tokens.peek().is_empty() {
            let token = tokens.take();
            used.extend(
                token
                    .strip_prefix('$')
                    .and_then(|number| number.parse::<u64>().ok())
                    .map(|number| (number, token)),
            );
        }
        used.into_iter()
            .try_for_each(|(_, name)| self.declare(name, 1, true))
            .map_err(|cause| tokens.fault(cause))
    }

    fn declare(&mut self, name: &str, size: usize, is_quantum: bool) -> Result<(), String> {
        if self.quantum.places.contains_key(name) || self.classical.places.contains_key(name) {
            return Err(format!("the register `{name}` is declared twice"));
        }
        let registers = if is_quantum { &mut self.quantum } else { &mut self.classical };
        let places = registers.count()..registers.count().saturating_add(size);
        if is_quantum {
            check_qubits(places.end.max(1))?;
            self.circuit.qubits = places.end;
        } else if places.end > MAX_BITS {
            return Err(format!("there are more than {MAX_BITS} classical bits"));
        } else {
            self.measured_into.resize(places.end, None);
        }
        registers.places.insert(name.to_owned(), places);
        Ok(())
    }

    /// Version 3 names the `bits` first, or not at all.
    fn measure(&mut self, tokens: &mut Tokens, bits: Option<Operand>) -> Parsed<()> {
        let qubits = self.quantum.operand(tokens)?.indices();
        let bits = if bits.is_none() && tokens.peek() != ";" {
            Some(tokens.expect("->").and_then(|()| self.classical.operand(tokens))?)
        } else {
            bits
        };
        let mut bits = bits.map(|bits| bits.indices());
        if let Some(bits) = bits.as_ref().map(Range::len).filter(|bits| *bits != qubits.len()) {
            return Err(tokens
                .fault(format!("`measure` needs as many bits as qubits, not {bits} for {}", qubits.len())));
        }
        for qubit in qubits.map(|qubit| qubit as u8) {
            let bit = bits.as_mut().and_then(Range::next);
            self.measured |= 1 << qubit;
            bit.into_iter().for_each(|bit| self.measured_into[bit] = Some(qubit));
            self.push(tokens, Step::Measure { qubit, bit })?;
        }
        Ok(())
    }

    fn reset(&mut self, tokens: &mut Tokens) -> Parsed<()> {
        // A qubit that no gate has touched is 0 already.
        let used = self.used;
        for qubit in self.quantum.operand(tokens)?.indices().filter(|qubit| used >> qubit & 1 == 1) {
            self.is_dynamic = true;
            self.push(tokens, Step::Reset(qubit as u8))?;
        }
        Ok(())
    }

    fn call(&mut self, tokens: &mut Tokens, name: &str) -> Parsed<()> {
        let gate = self.library.find(name, tokens)?;
        let line = tokens.line;
        let fault = |cause| Fault { line, cause };
        let angles = tokens.bracketed(|tokens| Ok(Angle::parse(tokens, &[])?.value(&[])))?;
        let operands = match name == GLOBAL_PHASE && tokens.peek() == ";" {
            true if self.circuit.qubits == 0 => {
                return Err(fault("`gphase` stands before any qubit; move it after them".to_owned()));
            }
            true => vec![Operand::One(0)],
            false => tokens.list(|tokens| self.quantum.operand(tokens))?,
        };
        let mut sizes = operands.iter().filter(|o| matches!(o, Operand::Whole(_))).map(|o| o.indices().len());
        let repeats = sizes.next().unwrap_or(1);
        if let Some(other) = sizes.find(|&size| size != repeats) {
            return Err(fault(format!(
                "`{name}` is given registers of different sizes, {repeats} and {other}"
            )));
        }
        check_gates(gate.gates.saturating_mul(repeats).saturating_add(self.circuit.gates.len()))
            .map_err(fault)?;
        self.work = self.work.saturating_add(gate.work.saturating_mul(repeats));
        if self.work > MAX_WORK {
            return Err(fault(format!(
                "expanding the definitions takes more than the limit of {MAX_WORK} steps"
            )));
        }
        let first = self.circuit.gates.len();
        for repeat in 0..repeats {
            let qubits: Vec<usize> = operands.iter().map(|operand| operand.at(repeat)).collect();
            let mask = qubits.iter().fold(0, |mask, qubit| mask | 1 << qubit);
            self.is_dynamic |= self.measured & mask != 0;
            self.used |= mask;
            gate.expand(&angles, &qubits, &mut self.circuit).map_err(fault)?;
        }
        match self.circuit.steps.last_mut() {
            Some(Step::Gates(gates)) => gates.end = self.circuit.gates.len(),
            _ => self.push(tokens, Step::Gates(first..self.circuit.gates.len()))?,
        }
        Ok(())
    }
}

fn version(tokens: &mut Tokens) -> Parsed<()> {
    match tokens.peek().parse::<f64>() {
        Ok(2.0..4.0) => {
            tokens.take();
            Ok(())
        }
        Ok(version) => {
            Err(tokens.fault(format!("this is OpenQASM {version}, and versions 2 and 3 are read")))
        }
        Err(_) => Err(tokens.unexpected("the version, 2.0 or 3.0")),
    }
}
