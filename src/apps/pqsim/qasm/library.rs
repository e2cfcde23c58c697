//! The gates that a file may call: its own definitions over the standard ones.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::angle::Angle;
use super::tokens::{Parsed, Tokens};
use crate::apps::pqsim::circuit::{Circuit, MAX_QUBITS, check_operands};
use crate::apps::pqsim::gates::{self, STANDARD, Standard};
use crate::suggest::hint;

/// Keeps the expansion's recursion within any thread's stack.
const DEEPEST: usize = 200;
/// Keeps the search for a parameter's name short.
const MAX_PARAMETERS: usize = 10_000;

/// A file calls it on no qubit. Here it takes any one.
pub(super) const GLOBAL_PHASE: &str = "gphase";
const DERIVED: [&str; 4] = [
    // It is wider than the narrowest fusion, so it is built from narrower gates (Barenco et al. 1995, lemma 7.5).
    "c4x a,b,c,d,e { csx d,e; c3x a,b,c,d; csx d,e; cx d,e; c3x a,b,c,d; c3sqrtx a,b,c,e; }",
    "gphase(t) a { rz(-2*t) a; p(2*t) a; }",
    "phase(t) a { p(t) a; }",
    "cphase(t) a,b { cp(t) a,b; }",
];

struct Call {
    gate: Rc<Definition>,
    angles: Vec<Angle>,
    /// Positions among the caller's qubits.
    qubits: Vec<usize>,
}

enum Body {
    Standard(&'static Standard),
    Calls(Vec<Call>),
    Opaque,
}

pub(super) struct Definition {
    name: String,
    /// How many angles and qubits.
    takes: (usize, usize),
    body: Body,
    /// Standard gates in one expansion.
    pub gates: usize,
    /// Calls and expression steps in one expansion.
    pub work: usize,
    depth: usize,
}

impl Definition {
    /// Appends the standard gates that a call comes to.
    pub fn expand(&self, angles: &[f64], qubits: &[usize], circuit: &mut Circuit) -> Result<(), String> {
        check_operands(&self.name, self.takes, angles.len(), qubits)?;
        match &self.body {
            Body::Standard(kind) => circuit.append(kind, angles, qubits),
            Body::Opaque => {
                Err(format!("`{}` is opaque, so it has no matrix; define it with `gate`", self.name))
            }
            Body::Calls(calls) => calls.iter().try_for_each(|call| {
                let angles: Vec<f64> = call.angles.iter().map(|angle| angle.value(angles)).collect();
                let qubits: Vec<usize> = call.qubits.iter().map(|&at| qubits[at]).collect();
                call.gate.expand(&angles, &qubits, circuit)
            }),
        }
    }
}

pub(super) struct Library {
    /// Each gate, and whether the file defined it.
    known: BTreeMap<String, (Rc<Definition>, bool)>,
}

impl Library {
    pub fn standard() -> Parsed<Self> {
        let entry = |kind: &'static Standard| {
            let (name, takes) = (kind.name.to_owned(), (kind.angles, kind.qubits));
            let definition =
                Definition { name, takes, body: Body::Standard(kind), gates: 1, work: 1, depth: 0 };
            (kind.name.to_owned(), (Rc::new(definition), false))
        };
        let mut library = Self { known: STANDARD.iter().map(entry).collect() };
        DERIVED.iter().try_for_each(|text| library.define(&mut Tokens::new(text), false))?;
        library.known.values_mut().for_each(|(_, from_file)| *from_file = false);
        Ok(library)
    }

    pub fn knows(&self, name: &str) -> bool {
        self.known.contains_key(name)
    }

    pub fn find(&self, name: &str, tokens: &Tokens) -> Parsed<Rc<Definition>> {
        let undefined = || {
            format!(
                "no gate `{name}` is defined before this line: {}",
                hint(name, self.known.keys().map(String::as_str))
            )
        };
        let unknown = || tokens.fault(super::unread(name).unwrap_or_else(undefined));
        self.known.get(name).map(|(definition, _)| definition.clone()).ok_or_else(unknown)
    }

    /// Reads what follows `gate` or `opaque`. A file may define a standard name once, and then its definition holds.
    pub fn define(&mut self, tokens: &mut Tokens, opaque: bool) -> Parsed<()> {
        let name = tokens.name("the gate's name")?;
        if self.known.get(name).is_some_and(|(_, from_file)| *from_file) {
            return Err(tokens.fault(format!("the gate `{name}` is defined twice")));
        }
        let angles = tokens.bracketed(|tokens| tokens.name("a parameter's name"))?;
        let qubits = tokens.list(|tokens| tokens.name("a qubit's name"))?;
        for (names, what, most) in [(&angles, "parameters", MAX_PARAMETERS), (&qubits, "qubits", MAX_QUBITS)]
        {
            if names.len() > most {
                return Err(tokens.fault(format!("`{name}` has more than {most} {what}, which cannot fit")));
            }
            if let Some(at) = (1..names.len()).find(|&at| names[..at].contains(&names[at])) {
                return Err(tokens.fault(format!("`{name}` has two {what} named `{}`", names[at])));
            }
        }
        let takes = (angles.len(), qubits.len());
        let mut definition =
            Definition { name: name.to_owned(), takes, body: Body::Opaque, gates: 0, work: 1, depth: 0 };
        if opaque {
            tokens.expect(";")?;
            // Qiskit declares `delay` this way.
            if gates::named(name).is_some_and(|kind| (kind.angles, kind.qubits) == takes) {
                return Ok(());
            }
        } else {
            let calls = self.body(tokens, &angles, &qubits)?;
            for call in &calls {
                let steps: usize = call.angles.iter().map(Angle::steps).sum();
                definition.gates = definition.gates.saturating_add(call.gate.gates);
                definition.work = definition.work.saturating_add(call.gate.work).saturating_add(steps);
                definition.depth = definition.depth.max(call.gate.depth + 1);
            }
            if definition.depth > DEEPEST {
                return Err(tokens.fault(format!("`{name}` nests definitions more than {DEEPEST} deep")));
            }
            definition.body = Body::Calls(calls);
        }
        self.known.insert(name.to_owned(), (Rc::new(definition), true));
        Ok(())
    }

    fn body(&self, tokens: &mut Tokens, parameters: &[&str], operands: &[&str]) -> Parsed<Vec<Call>> {
        let operand = |tokens: &mut Tokens| {
            let name = tokens.name("one of the gate's qubits")?;
            let unknown = || {
                format!("`{name}` is not one of the gate's qubits: {}", hint(name, operands.iter().copied()))
            };
            operands.iter().position(|&known| known == name).ok_or_else(|| tokens.fault(unknown()))
        };
        let mut calls = Vec::new();
        tokens.expect("{")?;
        while !tokens.eat("}") {
            match tokens.name("a gate or `}`")? {
                word @ ("barrier" | "delay") if word == "barrier" || tokens.skip_duration() => {
                    drop(tokens.list(operand)?)
                }
                word @ ("measure" | "reset" | "if" | "gate" | "qreg" | "creg") => {
                    return Err(tokens
                        .fault(format!("`{word}` cannot stand in a gate's definition; is a `}}` missing?")));
                }
                name => {
                    let gate = self.find(name, tokens)?;
                    let angles = tokens.bracketed(|tokens| Angle::parse(tokens, parameters))?;
                    let qubits = if name == GLOBAL_PHASE && tokens.peek() == ";" {
                        vec![0]
                    } else {
                        tokens.list(operand)?
                    };
                    check_operands(name, gate.takes, angles.len(), &qubits)
                        .map_err(|cause| tokens.fault(cause))?;
                    calls.push(Call { gate, angles, qubits });
                }
            }
            tokens.expect(";")?;
        }
        Ok(calls)
    }
}
