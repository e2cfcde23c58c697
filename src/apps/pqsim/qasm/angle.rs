//! Parameter expressions.

use super::tokens::{Parsed, Tokens};
use crate::suggest::hint;

/// Keeps the parser's recursion within any thread's stack.
const DEEPEST: usize = 100;

type Function = fn(f64) -> f64;

const FUNCTIONS: [(&str, Function); 13] = [
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("arcsin", f64::asin),
    ("arccos", f64::acos),
    ("arctan", f64::atan),
    ("exp", f64::exp),
    ("log", f64::ln),
    ("ln", f64::ln),
    ("sqrt", f64::sqrt),
];

/// A sign binds tighter than a product and looser than a power: `-2^2` is -4.
const SIGN_POWER: u8 = 3;

enum Step {
    Number(f64),
    Parameter(usize),
    Unary(Function),
    Binary(fn(f64, f64) -> f64),
}

/// An expression in postfix order, so that evaluating a long one needs no recursion.
pub(super) struct Angle(Vec<Step>);

impl Angle {
    /// Reads an expression that may name `parameters`.
    pub fn parse(tokens: &mut Tokens, parameters: &[&str]) -> Parsed<Self> {
        let mut angle = Self(Vec::new());
        angle.expression(tokens, parameters, 0, 0)?;
        Ok(angle)
    }

    pub fn steps(&self) -> usize {
        self.0.len()
    }

    pub fn value(&self, parameters: &[f64]) -> f64 {
        let mut stack = Vec::new();
        for step in &self.0 {
            let mut pop = || stack.pop().unwrap_or(f64::NAN);
            let value = match *step {
                Step::Number(number) => number,
                Step::Parameter(at) => parameters[at],
                Step::Unary(function) => function(pop()),
                Step::Binary(operator) => {
                    let right = pop();
                    operator(pop(), right)
                }
            };
            stack.push(value);
        }
        stack.pop().unwrap_or(f64::NAN)
    }

    fn expression(
        &mut self,
        tokens: &mut Tokens,
        parameters: &[&str],
        least: u8,
        depth: usize,
    ) -> Parsed<()> {
        if depth > DEEPEST {
            return Err(tokens.fault(format!("the expression is nested more than {DEEPEST} deep")));
        }
        self.operand(tokens, parameters, depth)?;
        loop {
            let (left, right, operator): (u8, u8, fn(f64, f64) -> f64) = match tokens.peek() {
                "+" => (1, 2, |a, b| a + b),
                "-" | "−" => (1, 2, |a, b| a - b),
                "*" => (2, 3, |a, b| a * b),
                "/" => (2, 3, |a, b| a / b),
                "^" | "**" => (4, 4, f64::powf),
                _ => return Ok(()),
            };
            if left < least {
                return Ok(());
            }
            tokens.take();
            self.expression(tokens, parameters, right, depth + 1)?;
            self.0.push(Step::Binary(operator));
        }
    }

    fn operand(&mut self, tokens: &mut Tokens, parameters: &[&str], depth: usize) -> Parsed<()> {
        let token = tokens.peek();
        let step = if tokens.eat("(") {
            self.expression(tokens, parameters, 0, depth + 1)?;
            return tokens.expect(")");
        } else if tokens.eat("+") {
            return self.expression(tokens, parameters, SIGN_POWER, depth + 1);
        } else if tokens.eat("-") || tokens.eat("−") {
            self.expression(tokens, parameters, SIGN_POWER, depth + 1)?;
            Step::Unary(|value| -value)
        } else if token.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            Step::Number(
                tokens.take().parse().map_err(|_| tokens.fault(format!("`{token}` is not a number")))?,
            )
        } else if let Some(at) = parameters.iter().position(|&name| name == token) {
            tokens.take();
            Step::Parameter(at)
        } else if tokens.eat("pi") || tokens.eat("π") {
            Step::Number(std::f64::consts::PI)
        } else if tokens.eat("tau") || tokens.eat("τ") {
            Step::Number(std::f64::consts::TAU)
        } else if tokens.eat("euler") || tokens.eat("ℯ") {
            Step::Number(std::f64::consts::E)
        } else {
            let name = tokens.name("a number, `pi` or a parameter")?;
            let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
                let known = parameters.iter().copied().chain(["pi"]).chain(FUNCTIONS.map(|(known, _)| known));
                return Err(tokens.fault(format!("`{name}` has no value here: {}", hint(name, known))));
            };
            tokens.expect("(")?;
            self.expression(tokens, parameters, 0, depth + 1)?;
            tokens.expect(")")?;
            Step::Unary(function)
        };
        self.0.push(step);
        Ok(())
    }
}
