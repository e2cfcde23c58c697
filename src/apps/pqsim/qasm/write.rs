//! Writes a circuit with its definitions expanded.

use std::fmt::Write;
use std::ops::Range;

use crate::apps::pqsim::circuit::{Circuit, Register};
use crate::apps::pqsim::dynamic::Step;

impl Circuit {
    /// The circuit as OpenQASM 2, on one quantum register. A [dynamic](Self::is_dynamic) one is OpenQASM 3.
    pub fn to_qasm(&self) -> String {
        let mut quantum = "q".to_owned();
        while self.registers.iter().any(|register| register.name == quantum) {
            quantum.push('_');
        }
        if self.is_dynamic() {
            let mut text =
                format!("OPENQASM 3.0;\ninclude \"stdgates.inc\";\nqubit[{}] {quantum};\n", self.qubits);
            self.registers
                .iter()
                .for_each(|Register { name, bits }| _ = writeln!(text, "bit[{}] {name};", bits.len()));
            self.write_steps(0..self.steps.len(), &quantum, &mut text);
            return text;
        }
        let mut text = format!("OPENQASM 2.0;\ninclude \"qelib1.inc\";\nqreg {quantum}[{}];\n", self.qubits);
        self.write_gates(0..self.gates.len(), &quantum, &mut text);
        for Register { name, bits } in &self.registers {
            let _ = writeln!(text, "creg {name}[{}];", bits.len());
            for (bit, qubit) in bits.iter().enumerate().filter_map(|(bit, qubit)| Some((bit, (*qubit)?))) {
                let _ = writeln!(text, "measure {quantum}[{qubit}] -> {name}[{bit}];");
            }
        }
        text
    }

    fn write_gates(&self, gates: Range<usize>, quantum: &str, text: &mut String) {
        for gate in &self.gates[gates] {
            let qubits: Vec<_> = gate.qubits().iter().map(|qubit| format!("{quantum}[{qubit}]")).collect();
            let _ = writeln!(text, "{} {};", gate.call(), qubits.join(","));
        }
    }

    fn write_steps(&self, mut steps: Range<usize>, quantum: &str, text: &mut String) {
        while let Some(at) = steps.next() {
            match &self.steps[at] {
                Step::Gates(gates) => self.write_gates(gates.clone(), quantum, text),
                Step::Reset(qubit) => _ = writeln!(text, "reset {quantum}[{qubit}];"),
                Step::Measure { qubit, bit } => {
                    let mut names = self
                        .registers
                        .iter()
                        .flat_map(|register| (0..register.bits.len()).map(move |bit| (&register.name, bit)));
                    let target = bit
                        .and_then(|bit| names.nth(bit))
                        .map(|(name, bit)| format!("{name}[{bit}] = "))
                        .unwrap_or_default();
                    let _ = writeln!(text, "{target}measure {quantum}[{qubit}];");
                }
                Step::If { condition, otherwise, end } => {
                    let _ = writeln!(text, "if ({}) {{", condition.text);
                    self.write_steps(at + 1..*otherwise, quantum, text);
                    if otherwise < end {
                        text.push_str("} else {\n");
                        self.write_steps(*otherwise..*end, quantum, text);
                    }
                    text.push_str("}\n");
                    steps.start = *end;
                }
            }
        }
    }
}
