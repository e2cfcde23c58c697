//! Evaluation with Python's arithmetic, except that integers overflow into an error.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::Sizes;
use crate::device::Dtype;
use crate::space::Value;

/// A domain longer than this is a slip, and listing it would take the machine's memory.
const MAX_LIST_LENGTH: usize = 65_536;
const MAX_LIST_DEPTH: usize = 16;
const TOO_LONG: &str = "a list is too long, or nested too deeply";
const OVERFLOW: &str = "64-bit overflow";
const NOT_NUMBER: &str = "a number is needed";

type Evaluated<T = Value> = Result<T, &'static str>;
pub type Function = fn(&[Value]) -> Evaluated;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Or,
    And,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    NotIn,
    Shl,
    Shr,
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    Pow,
    Index,
}

#[derive(Clone, Debug)]
pub enum Node {
    Constant(Value),
    Slot(usize),
    Not(Box<Node>),
    Binary(Op, Box<[Node; 2]>),
    /// Test, then, else.
    If(Box<[Node; 3]>),
    List(Vec<Node>),
    Call(Function, Vec<Node>),
}

impl Node {
    /// A list of constants is built once, not at each evaluation.
    pub fn list(items: Vec<Self>) -> Self {
        let constant =
            |item: &Self| if let Self::Constant(value) = item { Some(value.clone()) } else { None };
        let values: Option<_> = items.iter().map(constant).collect();
        values.map_or(Self::List(items), |values| Self::Constant(Value::List(values)))
    }

    pub fn has_word(&self, word: &str) -> bool {
        let any = |nodes: &[Self]| nodes.iter().any(|node| node.has_word(word));
        match self {
            Self::Constant(Value::List(items)) => items.iter().any(|item| item.as_str() == Some(word)),
            Self::Constant(value) => value.as_str() == Some(word),
            Self::Slot(_) | Self::Not(_) => false,
            Self::Binary(_, sides) => any(&sides[..]),
            Self::If(parts) => any(&parts[1..]),
            Self::List(items) | Self::Call(_, items) => any(items),
        }
    }

    #[inline]
    pub fn eval(&self, scope: &[Value]) -> Evaluated {
        self.quick(scope).map_or_else(|| self.eval_in_full(scope), |number| Ok(number.value()))
    }

    /// Adds the sizes of a list to `sizes` without building the list. None if it is no list of sizes.
    pub fn push_sizes(&self, scope: &[Value], sizes: &mut Sizes) -> Option<()> {
        let size = |value: &Value| u64::try_from(value.as_int()?).ok();
        match self {
            Self::List(items) => {
                for item in items {
                    sizes.push(size(&item.quick(scope)?.value())?);
                }
                Some(())
            }
            Self::Constant(Value::List(items)) => {
                items.iter().try_for_each(|item| size(item).map(|size| sizes.push(size)))
            }
            Self::If(parts) => {
                parts[if parts[0].quick(scope)?.is_true() { 1 } else { 2 }].push_sizes(scope, sizes)
            }
            Self::Binary(Op::Add, sides) => sides.iter().try_for_each(|side| side.push_sizes(scope, sizes)),
            _ => None,
        }
    }

    fn eval_in_full(&self, scope: &[Value]) -> Evaluated {
        let all = |nodes: &[Self]| nodes.iter().map(|node| node.eval(scope)).collect::<Evaluated<Vec<_>>>();
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Slot(slot) => scope.get(*slot).cloned().ok_or("a name is used before it has a value"),
            Self::Not(inner) => Ok((!inner.eval(scope)?.is_true()).into()),
            Self::If(parts) => parts[if parts[0].eval(scope)?.is_true() { 1 } else { 2 }].eval(scope),
            Self::List(items) => {
                let mut room = MAX_LIST_LENGTH;
                let counted = |item: &Self| {
                    item.eval(scope).and_then(|item| take_room(&item, &mut room, 1).map(|()| item))
                };
                Ok(Value::List(items.iter().map(counted).collect::<Evaluated<_>>()?))
            }
            Self::Call(function, arguments) => match arguments.as_slice() {
                [a] => function(&[a.eval(scope)?]),
                [a, b] => function(&[a.eval(scope)?, b.eval(scope)?]),
                many => function(&all(many)?),
            },
            Self::Binary(op, sides) => {
                let left = sides[0].eval(scope)?;
                match op {
                    Op::Or | Op::And if left.is_true() == (*op == Op::Or) => Ok(left),
                    Op::Or | Op::And => sides[1].eval(scope),
                    _ => apply(*op, &left, &sides[1].eval(scope)?),
                }
            }
        }
    }
}

fn int(value: &Value) -> Evaluated<i64> {
    value.as_int().ok_or("a whole number is needed")
}

fn float(value: &Value) -> Evaluated<f64> {
    value.as_f64().ok_or(NOT_NUMBER)
}

fn compare(a: &Value, b: &Value) -> Evaluated<Ordering> {
    match (a.as_int(), b.as_int()) {
        (Some(a), Some(b)) => Ok(a.cmp(&b)),
        _ => float(a)?.partial_cmp(&float(b)?).ok_or(NOT_NUMBER),
    }
}

pub fn equal(a: &Value, b: &Value) -> bool {
    compare(a, b).map_or_else(|_| a == b, Ordering::is_eq)
}

pub fn apply(op: Op, a: &Value, b: &Value) -> Evaluated {
    Ok(match (op, a, b) {
        (Op::Eq | Op::Ne, ..) => (equal(a, b) == (op == Op::Eq)).into(),
        (Op::Lt | Op::Ge, ..) => (compare(a, b)?.is_lt() == (op == Op::Lt)).into(),
        (Op::Gt | Op::Le, ..) => (compare(a, b)?.is_gt() == (op == Op::Gt)).into(),
        (Op::In | Op::NotIn, _, Value::List(items)) => {
            (items.iter().any(|b| equal(a, b)) == (op == Op::In)).into()
        }
        (Op::Index, Value::List(items), _) => usize::try_from(int(b)?)
            .ok()
            .and_then(|i| items.get(i))
            .ok_or("an index is out of range")?
            .clone(),
        (Op::In | Op::NotIn | Op::Index, ..) => return Err("a list is needed"),
        (Op::Add, Value::List(a), Value::List(b)) => list(a.iter().chain(b.iter()).cloned())?,
        (Op::Div | Op::FloorDiv | Op::Mod, ..) if float(b)? == 0.0 => return Err("division by zero"),
        _ => match (a.as_int(), b.as_int()) {
            (Some(a), Some(b)) if op != Op::Div && (op != Op::Pow || b >= 0) => {
                whole(op, a, b).ok_or(OVERFLOW)?.into()
            }
            _ => real(op, float(a)?, float(b)?)?.into(),
        },
    })
}

pub fn whole(op: Op, a: i64, b: i64) -> Option<i64> {
    let floor = || Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    match op {
        Op::Add => a.checked_add(b),
        Op::Sub => a.checked_sub(b),
        Op::Mul => a.checked_mul(b),
        Op::FloorDiv => floor(),
        Op::Mod => a.checked_sub(floor()?.checked_mul(b)?),
        Op::Pow => a.checked_pow(b.try_into().ok()?),
        Op::Shl => a.checked_mul(whole(Op::Pow, 2, b)?),
        _ => a.checked_shr(b.try_into().ok()?),
    }
}

pub fn real(op: Op, a: f64, b: f64) -> Evaluated<f64> {
    Ok(match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::FloorDiv => (a / b).floor(),
        Op::Mod => a - (a / b).floor() * b,
        Op::Pow => a.powf(b),
        _ => return Err("a whole number is needed"),
    })
}

fn list<V: Into<Value>>(items: impl Iterator<Item = V>) -> Evaluated {
    let items: Vec<Value> = items.take(MAX_LIST_LENGTH + 1).map(Into::into).collect();
    let mut room = MAX_LIST_LENGTH;
    items.iter().try_for_each(|item| take_room(item, &mut room, 1))?;
    Ok(Value::List(items.into()))
}

/// Lists share their items, so a short text can name a vast one. Every item counts, at every depth.
fn take_room(item: &Value, room: &mut usize, depth: usize) -> Evaluated<()> {
    *room = room.checked_sub(1).filter(|_| depth <= MAX_LIST_DEPTH).ok_or(TOO_LONG)?;
    match item {
        Value::List(items) => items.iter().try_for_each(|item| take_room(item, room, depth + 1)),
        _ => Ok(()),
    }
}

fn positive(value: &Value) -> Evaluated<i64> {
    Some(int(value)?).filter(|n| *n > 0).ok_or("a positive number is needed")
}

fn cdiv(a: &Value, b: &Value) -> Evaluated<i64> {
    let (a, b) = (int(a)?, positive(b)?);
    Ok(a.div_euclid(b) + i64::from(a % b != 0))
}

fn extreme(values: &[Value], wanted: Ordering) -> Evaluated {
    let better = |best, next| Ok(if compare(next, best)? == wanted { next } else { best });
    values[1..].iter().try_fold(&values[0], better).cloned()
}

fn range(arguments: &[Value]) -> Evaluated {
    match arguments {
        [end] => list(0..int(end)?),
        _ => {
            let step = arguments.get(2).map_or(Ok(1), positive)?;
            list((int(&arguments[0])?..int(&arguments[1])?).step_by(step as usize))
        }
    }
}

fn doublings(first: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(first), |n| n.checked_mul(2))
}

/// Name, number of arguments, meaning.
pub const FUNCTIONS: [(&str, RangeInclusive<usize>, Function); 13] = [
    ("cdiv", 2..=2, |a| Ok(cdiv(&a[0], &a[1])?.into())),
    ("round_up", 2..=2, |a| Ok(cdiv(&a[0], &a[1])?.checked_mul(int(&a[1])?).ok_or(OVERFLOW)?.into())),
    ("min", 2..=16, |a| extreme(a, Ordering::Less)),
    ("max", 2..=16, |a| extreme(a, Ordering::Greater)),
    ("next_pow2", 1..=1, |a| {
        let power = int(&a[0])?.max(1).unsigned_abs().next_power_of_two();
        Ok(i64::try_from(power).map_err(|_| OVERFLOW)?.into())
    }),
    ("is_pow2", 1..=1, |a| Ok(u64::try_from(int(&a[0])?).is_ok_and(u64::is_power_of_two).into())),
    ("log2", 1..=1, |a| Ok(i64::from(positive(&a[0])?.ilog2()).into())),
    ("sqrt", 1..=1, |a| Ok(float(&a[0])?.sqrt().into())),
    ("int", 1..=1, |a| Ok(a[0].as_int().map_or_else(|| float(&a[0]).map(|x| x as i64), Ok)?.into())),
    ("size_of", 1..=1, |a| {
        let dtype: Dtype = a[0].as_str().and_then(|name| name.parse().ok()).ok_or("a data type is needed")?;
        Ok((dtype.size() as i64).into())
    }),
    ("range", 1..=3, range),
    ("multiples", 2..=2, |a| {
        let step = positive(&a[0])?;
        list((step..=int(&a[1])?.max(step)).step_by(step as usize))
    }),
    ("powers", 2..=2, |a| {
        let first = positive(&a[0])?;
        let last = int(&a[1])?.max(first);
        list(doublings(first).take_while(|n| *n <= last))
    }),
];
