//! Named runs of qubits, or of classical bits.

use std::ops::Range;

use indexmap::IndexMap;

use super::tokens::{Parsed, Tokens};
use crate::suggest::hint;

pub(super) struct Registers {
    /// `quantum` or `classical`.
    kind: &'static str,
    /// Each register's place among all the qubits, or all the bits.
    pub places: IndexMap<String, Range<usize>>,
}

pub(super) enum Operand {
    One(usize),
    Whole(Range<usize>),
}

impl Registers {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, places: IndexMap::new() }
    }

    pub fn count(&self) -> usize {
        self.places.last().map_or(0, |(_, last)| last.end)
    }

    pub fn operand(&self, tokens: &mut Tokens) -> Parsed<Operand> {
        let name = tokens.name(&format!("a {} register", self.kind))?;
        self.operand_named(name, tokens)
    }

    /// After its name was taken.
    pub fn operand_named(&self, name: &str, tokens: &mut Tokens) -> Parsed<Operand> {
        let Some(range) = self.places.get(name) else {
            let hint = hint(name, self.places.keys().map(String::as_str));
            return Err(tokens.fault(format!("no {} register `{name}` is declared: {hint}", self.kind)));
        };
        if tokens.peek() != "[" {
            // A lone qubit goes with each qubit of a register.
            return Ok(if range.len() == 1 {
                Operand::One(range.start)
            } else {
                Operand::Whole(range.clone())
            });
        }
        match tokens.subscript()? {
            index if index < range.len() => Ok(Operand::One(range.start + index)),
            index => Err(tokens.fault(format!(
                "`{name}[{index}]` is out of range: the size of `{name}` is {}",
                range.len()
            ))),
        }
    }

    /// The text of an operand.
    pub fn spell(&self, indices: &Range<usize>) -> String {
        let spelt = |(name, range): (&String, &Range<usize>)| match range == indices {
            true => Some(name.clone()),
            false => {
                range.contains(&indices.start).then(|| format!("{name}[{}]", indices.start - range.start))
            }
        };
        self.places.iter().find_map(spelt).unwrap_or_default()
    }
}

impl Operand {
    pub fn indices(&self) -> Range<usize> {
        match self {
            Self::One(index) => *index..index + 1,
            Self::Whole(range) => range.clone(),
        }
    }

    /// The qubit that this gives to one repeat of a gate called on whole registers.
    pub fn at(&self, repeat: usize) -> usize {
        match self {
            Self::One(index) => *index,
            Self::Whole(range) => range.start + repeat,
        }
    }
}
