//! The common case of evaluation, on numbers that stay in registers. Without it, the lookup of a new shape takes
//! about twice as long (`benches/lookup.rs`).
//!
//! It gives up on lists, words, errors and rare operators, which [`Node::eval`] then takes in full.

use super::eval::{Node, Op, equal, real, whole};
use crate::space::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Bool,
    Int,
    Float,
}

/// A float is held as its bits, so that the pair is returned in two registers.
#[derive(Clone, Copy)]
pub struct Number(Kind, i64);

impl Number {
    #[inline]
    fn of(value: &Value) -> Option<Self> {
        match *value {
            Value::Int(n) => Some(Self(Kind::Int, n)),
            Value::Bool(b) => Some(Self::truth(b)),
            Value::Float(x) => Some(Self::real(x)),
            _ => None,
        }
    }

    fn truth(b: bool) -> Self {
        Self(Kind::Bool, b.into())
    }

    fn real(x: f64) -> Self {
        Self(Kind::Float, x.to_bits().cast_signed())
    }

    #[inline]
    pub fn as_f64(self) -> f64 {
        if self.0 == Kind::Float { f64::from_bits(self.1.cast_unsigned()) } else { self.1 as f64 }
    }

    #[inline]
    pub fn is_true(self) -> bool {
        if self.0 == Kind::Float { self.as_f64() != 0.0 } else { self.1 != 0 }
    }

    #[inline]
    pub fn value(self) -> Value {
        match self.0 {
            Kind::Int => Value::Int(self.1),
            Kind::Bool => Value::Bool(self.1 != 0),
            Kind::Float => Value::Float(self.as_f64()),
        }
    }
}

impl Node {
    #[inline(always)]
    fn leaf<'a>(&'a self, scope: &'a [Value]) -> Option<&'a Value> {
        match self {
            Self::Slot(slot) => scope.get(*slot),
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Half of all nodes are leaves, which this spares a call.
    #[inline(always)]
    pub fn quick(&self, scope: &[Value]) -> Option<Number> {
        match self.leaf(scope) {
            Some(value) => Number::of(value),
            None => self.quick_branch(scope),
        }
    }

    fn quick_branch(&self, scope: &[Value]) -> Option<Number> {
        match self {
            Self::Binary(op, sides) => {
                let Some(left) = sides[0].quick(scope) else {
                    let words = (sides[0].leaf(scope)?, sides[1].leaf(scope)?);
                    return matches!(op, Op::Eq | Op::Ne)
                        .then(|| Number::truth(equal(words.0, words.1) == (*op == Op::Eq)));
                };
                match op {
                    Op::Or | Op::And if left.is_true() == (*op == Op::Or) => Some(left),
                    Op::Or | Op::And => sides[1].quick(scope),
                    _ => apply(*op, left, sides[1].quick(scope)?),
                }
            }
            Self::If(parts) => parts[if parts[0].quick(scope)?.is_true() { 1 } else { 2 }].quick(scope),
            Self::Not(inner) => Some(Number::truth(!inner.quick(scope)?.is_true())),
            Self::Call(function, arguments) => Number::of(&call(*function, arguments, scope)?),
            _ => None,
        }
    }
}

#[inline(never)]
fn call(function: super::eval::Function, arguments: &[Node], scope: &[Value]) -> Option<Value> {
    let value = |node: &Node| node.quick(scope).map(Number::value);
    let result = match arguments {
        [a] if a.leaf(scope).is_some() => function(std::slice::from_ref(a.leaf(scope)?)),
        [a] => function(&[value(a)?]),
        [a, b] => function(&[value(a)?, value(b)?]),
        [a, b, c] => function(&[value(a)?, value(b)?, value(c)?]),
        _ => return None,
    };
    result.ok()
}

#[inline(always)]
fn apply(op: Op, a: Number, b: Number) -> Option<Number> {
    if a.0 == Kind::Float || b.0 == Kind::Float || op == Op::Div {
        return apply_to_floats(op, a.as_f64(), b.as_f64());
    }
    let (a, b, int) = (a.1, b.1, |n| Number(Kind::Int, n));
    match op {
        Op::Add => a.checked_add(b).map(int),
        Op::Sub => a.checked_sub(b).map(int),
        Op::Mul => a.checked_mul(b).map(int),
        Op::In | Op::NotIn | Op::Index => None,
        _ => compare(op, a, b).or_else(|| whole(op, a, b).map(int)),
    }
}

#[inline(never)]
fn apply_to_floats(op: Op, a: f64, b: f64) -> Option<Number> {
    match op {
        _ if a.is_nan() || b.is_nan() => None,
        Op::Div | Op::FloorDiv | Op::Mod if b == 0.0 => None,
        _ => compare(op, a, b).or_else(|| real(op, a, b).ok().map(Number::real)),
    }
}

#[inline(always)]
fn compare<T: PartialOrd>(op: Op, a: T, b: T) -> Option<Number> {
    Some(Number::truth(match op {
        Op::Eq => a == b,
        Op::Ne => a != b,
        Op::Lt => a < b,
        Op::Le => a <= b,
        Op::Gt => a > b,
        Op::Ge => a >= b,
        _ => return None,
    }))
}

#[cfg(test)]
mod tests {
    use super::super::{eval, parse::parse};
    use super::*;

    #[test]
    fn the_quick_way_agrees_with_the_full_one_or_gives_up() {
        let numbers = [0, 1, -1, 7, -7, 64, i64::MAX, i64::MIN].map(Value::Int).into_iter();
        let others = [0.0.into(), 2.5.into(), f64::NAN.into(), true.into(), false.into(), "word".into()];
        let (values, names) = (numbers.chain(others).collect::<Vec<_>>(), ["a", "b"].map(String::from));
        let mut answered = 0;
        for operator in "== != < <= > >= << >> + - * / // % ** in".split(' ') {
            let (node, _) = parse(&format!("a {operator} b"), &names).unwrap();
            let Node::Binary(op, _) = node else { panic!("{operator}") };
            for scope in values.iter().flat_map(|a| values.iter().map(move |b| [a.clone(), b.clone()])) {
                if let Some(quick) = node.quick(&scope) {
                    assert_eq!(
                        Ok(quick.value()),
                        eval::apply(op, &scope[0], &scope[1]),
                        "{operator} {scope:?}"
                    );
                    answered += 1;
                }
            }
        }
        assert!(answered > 1500, "{answered}");
    }
}
