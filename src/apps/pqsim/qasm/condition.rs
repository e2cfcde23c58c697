//! The condition of an `if`.

use super::registers::Registers;
use super::tokens::{Parsed, Tokens};
use crate::apps::pqsim::dynamic::{Condition, Term};

/// Keeps the parser's recursion within any thread's stack.
const MAX_DEPTH: usize = 100;

/// Its sign, how tightly it binds, and its meaning.
type Operator = (&'static str, u8, fn(u128, u128) -> u128);

const OPERATORS: [Operator; 11] = [
    ("||", 1, |a, b| (a != 0 || b != 0).into()),
    ("&&", 2, |a, b| (a != 0 && b != 0).into()),
    ("|", 3, |a, b| a | b),
    ("^", 4, |a, b| a ^ b),
    ("&", 5, |a, b| a & b),
    ("==", 6, |a, b| (a == b).into()),
    ("!=", 6, |a, b| (a != b).into()),
    ("<", 7, |a, b| (a < b).into()),
    ("<=", 7, |a, b| (a <= b).into()),
    (">", 7, |a, b| (a > b).into()),
    (">=", 7, |a, b| (a >= b).into()),
];
const NEGATION_POWER: u8 = 8;

/// With its brackets.
pub(super) fn parse(tokens: &mut Tokens, bits: &Registers) -> Parsed<Condition> {
    let mut condition = Condition { text: String::new(), terms: Vec::new() };
    tokens.expect("(")?;
    condition.expression(tokens, bits, 0, 0)?;
    tokens.expect(")").map(|()| condition)
}

impl Condition {
    fn expression(&mut self, tokens: &mut Tokens, bits: &Registers, least: u8, depth: usize) -> Parsed<()> {
        if depth > MAX_DEPTH {
            return Err(tokens.fault(format!("the condition is nested more than {MAX_DEPTH} deep")));
        }
        self.operand(tokens, bits, depth)?;
        while let Some((sign, power, meaning)) =
            OPERATORS.iter().find(|(sign, power, _)| *sign == tokens.peek() && *power >= least)
        {
            tokens.take();
            self.text += &format!(" {sign} ");
            self.expression(tokens, bits, power + 1, depth + 1)?;
            self.terms.push(Term::Binary(*meaning));
        }
        Ok(())
    }

    fn operand(&mut self, tokens: &mut Tokens, bits: &Registers, depth: usize) -> Parsed<()> {
        let token = tokens.peek();
        let number = match token {
            "true" | "false" => Some(u128::from(token == "true")),
            _ if token.starts_with('"') => u128::from_str_radix(token.trim_matches('"'), 2).ok(),
            _ => token.parse().ok(),
        };
        if let Some(number) = number {
            self.text += tokens.take();
            self.terms.push(Term::Number(number));
        } else if tokens.eat("(") {
            self.text += "(";
            self.expression(tokens, bits, 0, depth + 1)?;
            self.text += ")";
            tokens.expect(")")?;
        } else if tokens.eat("!") {
            self.text += "!";
            self.expression(tokens, bits, NEGATION_POWER, depth + 1)?;
            self.terms.push(Term::Not);
        } else {
            let read = bits.operand(tokens)?.indices();
            if read.len() > u128::BITS as usize {
                return Err(tokens.fault(format!(
                    "a condition reads a register of at most {} bits; test single bits",
                    u128::BITS
                )));
            }
            self.text += &bits.spell(&read);
            self.terms.push(Term::Bits(read));
        }
        Ok(())
    }
}
