//! A circuit: standard gates on numbered qubits, then measurements.

use super::dynamic::Step;
use super::error::PqsimError;
use super::gates::{self, Angles, MAX_OPERANDS, STANDARD, Standard};
use super::unitary::Unitary;
use crate::suggest::hint;

/// Beyond this the state's size in bytes overflows a signed 64-bit offset.
pub(super) const MAX_QUBITS: usize = 59;
/// About half a gigabyte of gates.
pub(super) const MAX_GATES: usize = 10_000_000;

#[derive(Debug, Clone, Copy)]
pub(super) struct Gate {
    kind: &'static Standard,
    angles: Angles,
    qubits: [u8; MAX_OPERANDS],
    /// The operands that are bits of a rank's number and so not among `qubits`, and their values there.
    fixed: u8,
    values: u8,
}

impl Gate {
    pub fn swap([one, other]: [u8; 2]) -> Self {
        let kind = gates::named("swap").expect("a standard gate");
        Self { kind, angles: Angles::default(), qubits: [one, other, 0, 0], fixed: 0, values: 0 }
    }

    pub fn flip(qubit: u8) -> Self {
        let kind = gates::named("x").expect("a standard gate");
        Self { kind, angles: Angles::default(), qubits: [qubit, 0, 0, 0], fixed: 0, values: 0 }
    }

    /// As OpenQASM calls it, before its qubits.
    pub fn call(&self) -> String {
        let angles: Vec<_> = self.angles[..self.kind.angles].iter().map(f64::to_string).collect();
        if angles.is_empty() {
            self.kind.name.to_owned()
        } else {
            format!("{}({})", self.kind.name, angles.join(","))
        }
    }

    /// With every operand fixed it is a phase, which is applied to qubit 0.
    pub fn qubits(&self) -> &[u8] {
        &self.qubits[..(self.kind.qubits - self.fixed.count_ones() as usize).max(1)]
    }

    pub fn mask(&self) -> u64 {
        self.qubits().iter().map(|qubit| 1 << qubit).sum()
    }

    pub fn matrix(&self) -> Unitary {
        let whole = (self.kind.matrix)(self.angles);
        if self.fixed == 0 {
            return whole;
        }
        let left = whole.restricted(self.fixed.into(), self.values.into());
        if let &[phase] = left.entries() { Unitary::identity(1).scaled(phase) } else { left }
    }

    /// Its two qubits, if it is a swap.
    pub fn swapped(&self) -> Option<[u8; 2]> {
        (self.kind.name == "swap").then_some([self.qubits[0], self.qubits[1]])
    }

    /// The qubits whose values it changes or mixes.
    pub fn mixed(&self) -> u64 {
        members(self.matrix().mixed_bits() as u64).map(|operand| 1 << self.qubits[usize::from(operand)]).sum()
    }

    /// With each qubit replaced by its entry in `places`.
    pub fn moved(&self, places: &[u8]) -> Self {
        Self { qubits: self.qubits.map(|qubit| places[usize::from(qubit)]), ..*self }
    }

    /// What it does to the lowest `local` qubits where the higher ones, which it must not mix, spell `rank`.
    pub fn within(&self, local: usize, rank: u64) -> Self {
        let mut gate = Self { qubits: [0; MAX_OPERANDS], ..*self };
        for (operand, &qubit) in self.qubits().iter().enumerate() {
            match usize::from(qubit).checked_sub(local) {
                Some(bit) => {
                    gate.fixed |= 1 << operand;
                    gate.values |= (rank >> bit & 1) as u8 * (1 << operand);
                }
                None => gate.qubits[operand - gate.fixed.count_ones() as usize] = qubit,
            }
        }
        gate
    }
}

/// A classical register: for each of its bits, the qubit that is measured into it.
#[derive(Debug, Clone)]
pub(super) struct Register {
    pub name: String,
    pub bits: Vec<Option<u8>>,
}

/// A circuit that starts from |0…0⟩. Qubit 0 is the lowest bit of an amplitude's index, as in Qiskit.
#[derive(Debug, Clone, Default)]
pub struct Circuit {
    pub(super) qubits: usize,
    pub(super) gates: Vec<Gate>,
    pub(super) registers: Vec<Register>,
    /// Empty unless it is dynamic.
    pub(super) steps: Vec<Step>,
}

impl Circuit {
    /// A circuit with no gates yet.
    pub fn new(qubits: usize) -> Result<Self, PqsimError> {
        check_qubits(qubits).map_err(PqsimError::Circuit)?;
        Ok(Self { qubits, ..Self::default() })
    }

    /// Appends a standard gate by its OpenQASM name, controls first: `push("crz", &[0.5], &[0, 3])`.
    pub fn push(&mut self, name: &str, angles: &[f64], qubits: &[usize]) -> Result<(), PqsimError> {
        let unknown =
            || format!("there is no gate `{name}`: {}", hint(name, STANDARD.iter().map(|g| g.name)));
        let kind = gates::named(name).ok_or_else(unknown);
        kind.and_then(|kind| self.append(kind, angles, qubits)).map_err(PqsimError::Circuit)?;
        if self.is_dynamic() {
            self.steps.push(Step::Gates(self.gates.len() - 1..self.gates.len()));
        }
        Ok(())
    }

    pub(super) fn append(
        &mut self,
        kind: &'static Standard,
        angles: &[f64],
        qubits: &[usize],
    ) -> Result<(), String> {
        let name = kind.name;
        check_operands(name, (kind.angles, kind.qubits), angles.len(), qubits)?;
        if let Some(angle) = angles.iter().find(|angle| !angle.is_finite()) {
            return Err(format!("an angle of `{name}` comes to {angle}; it must be a finite number"));
        }
        if let Some(qubit) = qubits.iter().find(|&&qubit| qubit >= self.qubits) {
            return Err(format!("`{name}` acts on qubit {qubit}, but the last qubit is {}", self.qubits - 1));
        }
        check_gates(self.gates.len() + 1)?;
        let mut gate =
            Gate { kind, angles: Angles::default(), qubits: [0; MAX_OPERANDS], fixed: 0, values: 0 };
        gate.angles[..angles.len()].copy_from_slice(angles);
        gate.qubits.iter_mut().zip(qubits).for_each(|(slot, &qubit)| *slot = qubit as u8);
        self.gates.push(gate);
        Ok(())
    }

    /// The number of qubits.
    pub fn qubits(&self) -> usize {
        self.qubits
    }

    /// The number of standard gates, with definitions expanded.
    pub fn gate_count(&self) -> usize {
        self.gates.len()
    }

    /// What the measurements read from a basis state, as Qiskit prints counts: the last register first,
    /// each from its highest bit. A circuit that measures nothing reads every qubit.
    pub fn outcome(&self, basis_state: u64) -> String {
        let is_set = |qubit: u8| basis_state >> qubit & 1 == 1;
        if !self.measures() {
            return (0..self.qubits as u8).rev().map(|qubit| if is_set(qubit) { '1' } else { '0' }).collect();
        }
        self.spell(
            self.registers.iter().flat_map(|register| &register.bits).map(|qubit| qubit.is_some_and(is_set)),
        )
    }

    pub(super) fn measures(&self) -> bool {
        self.registers.iter().any(|register| register.bits.iter().any(Option::is_some))
    }

    /// `bits` go through the registers, each from its lowest.
    pub(super) fn spell(&self, bits: impl Iterator<Item = bool>) -> String {
        let mut digits = bits.map(|bit| if bit { '1' } else { '0' });
        let words: Vec<String> = self
            .registers
            .iter()
            .map(|register| digits.by_ref().take(register.bits.len()).collect())
            .collect();
        words.join(" ").chars().rev().collect()
    }
}

pub(super) fn check_qubits(qubits: usize) -> Result<(), String> {
    match qubits {
        0 => Err("a circuit needs at least one qubit".to_owned()),
        1..=MAX_QUBITS => Ok(()),
        _ => Err(format!(
            "the state of {qubits} qubits takes 2^{} bytes of memory and cannot fit on any device; 32 qubits take 32 GiB",
            qubits.saturating_add(3)
        )),
    }
}

pub(super) fn check_gates(count: usize) -> Result<(), String> {
    if count > MAX_GATES {
        Err(format!("the circuit grows past the limit of {MAX_GATES} gates"))
    } else {
        Ok(())
    }
}

/// A gate that `takes` so many (angles, qubits) was given that many, and no qubit twice.
pub(super) fn check_operands(
    name: &str,
    takes: (usize, usize),
    angles: usize,
    qubits: &[usize],
) -> Result<(), String> {
    for (what, wanted, given) in [("parameter", takes.0, angles), ("qubit", takes.1, qubits.len())] {
        if wanted != given {
            return Err(format!(
                "`{name}` takes {wanted} {what}{}, not {given}",
                if wanted == 1 { "" } else { "s" }
            ));
        }
    }
    if qubits.iter().enumerate().any(|(at, qubit)| qubits[..at].contains(qubit)) {
        return Err(format!("`{name}` is given the same qubit twice"));
    }
    Ok(())
}

/// The qubits in a mask, lowest first.
pub(super) fn members(mut mask: u64) -> impl Iterator<Item = u8> + Clone {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as u8);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
