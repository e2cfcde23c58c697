//! Arithmetic on each element by itself.

use super::Operands;
use super::lanes::Lane;
use crate::plan::{Binary, Elem, Kind, Scalars, Unary};
use crate::simulator::memory::Memory;

/// Both operands in full, from buffers or from scalars.
fn sides<T: Lane>(scalars: Scalars, elem: Elem, operands: &Operands, memory: &Memory) -> [Vec<T>; 2] {
    let mut buffers = operands.sources.iter();
    scalars.map(|is_scalar| match if is_scalar { None } else { buffers.next() } {
        Some(view) => T::decode(&memory.read(view), elem),
        None => vec![T::scalar(operands.scalar(0), elem); operands.targets[0].count()],
    })
}

pub fn run<T: Lane>(kind: Kind, elem: Elem, operands: &Operands, memory: &mut Memory) {
    let target = &operands.targets[0];
    match kind {
        Kind::Unary(Unary::Not) | Kind::Binary(Binary::And | Binary::Or | Binary::Xor, _)
            if elem.is_float() =>
        {
            run::<i64>(kind, if elem.bits() == 16 { Elem::I16 } else { Elem::I32 }, operands, memory);
        }
        Kind::Unary(operator) => {
            let mut values = T::read(memory, &operands.sources[0]);
            T::apply(operator, &mut values);
            T::write(memory, target, &values);
        }
        Kind::Binary(operator, scalars) => {
            let [mut left, right] = sides::<T>(scalars, elem, operands, memory);
            T::combine(operator, &mut left, &right);
            T::write(memory, target, &left);
        }
        Kind::Compare([less, equal, greater, unordered], scalars) => {
            let [left, right] = sides::<T>(scalars, elem, operands, memory);
            let holds = |(a, b): (&T, &T)| {
                if a < b {
                    less
                } else if a == b {
                    equal
                } else if a > b {
                    greater
                } else {
                    unordered
                }
            };
            memory.write(target, &left.iter().zip(&right).map(holds).map(u8::from).collect::<Vec<_>>());
        }
        _ => {}
    }
}

/// A store that adds to what is there, or keeps the greater or the less.
pub fn atomic(operands: &Operands, memory: &mut Memory) {
    fn merge<T: Lane>(operator: Binary, operands: &Operands, memory: &mut Memory) {
        let mut held = T::read(memory, &operands.targets[0]);
        T::combine(operator, &mut held, &T::read(memory, &operands.sources[0]));
        T::write(memory, &operands.targets[0], &held);
    }
    let operator = match operands.scalar(0) {
        2 => Binary::Max,
        3 => Binary::Min,
        _ => Binary::Add,
    };
    let merge = if operands.targets[0].elem.is_float() { merge::<f32> } else { merge::<i64> };
    merge(operator, operands, memory);
}

/// An offset, and a step for each axis.
pub fn range(operands: &Operands, memory: &mut Memory) {
    let (target, mut values) = (&operands.targets[0], Vec::new());
    let mut counting =
        target.with_axes(target.sizes().iter().zip(1..).map(|(size, axis)| (*size, operands.scalar(axis))));
    counting.offset = operands.scalar(0);
    counting.rows(|first, length, step| {
        values.extend((0..length as i64).map(|at| first.wrapping_add(at.wrapping_mul(step))))
    });
    match target.elem.is_float() {
        true => f32::write(memory, target, &values.iter().map(|value| *value as f32).collect::<Vec<_>>()),
        false => i64::write(memory, target, &values),
    }
}

/// The high half of each product, and then the low half.
pub fn wide_product(operands: &Operands, memory: &mut Memory) {
    let [mut products, right] = sides::<i64>([false; 2], operands.sources[0].elem, operands, memory);
    i64::combine(Binary::Mul, &mut products, &right);
    let high: Vec<i64> =
        products.iter().map(|product| product >> operands.targets[0].elem.bits().min(63)).collect();
    i64::write(memory, &operands.targets[0], &high);
    i64::write(memory, &operands.targets[1], &products);
}
