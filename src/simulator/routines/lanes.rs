//! Elements as numbers: every floating-point type as `f32`, and every integer type as `i64`.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::plan::{Binary, Elem, Unary};
use crate::simulator::memory::Memory;
use crate::simulator::view::View;

pub trait Lane: Copy + Default + PartialOrd {
    fn decode(bytes: &[u8], elem: Elem) -> Vec<Self>;
    /// Floating-point values round to the nearest, and integers wrap.
    fn encode(values: &[Self], elem: Elem) -> Vec<u8>;
    /// Replaces each of `left` by its result with the same of `right`.
    fn combine(operator: Binary, left: &mut [Self], right: &[Self]);
    fn apply(operator: Unary, values: &mut [Self]);

    fn scalar(bits: i64, elem: Elem) -> Self {
        Self::decode(&bits.to_le_bytes()[..elem.bytes()], elem)[0]
    }

    fn read(memory: &Memory, view: &View) -> Vec<Self> {
        Self::decode(&memory.read(view), view.elem)
    }

    fn write(memory: &mut Memory, view: &View, values: &[Self]) {
        memory.write(view, &Self::encode(values, view.elem));
    }
}

fn from_bytes<const SIZE: usize, T>(bytes: &[u8], read: impl Fn([u8; SIZE]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|bytes| read(*bytes)).collect()
}

fn to_bytes<const SIZE: usize, T: Copy>(values: &[T], write: impl Fn(T) -> [u8; SIZE]) -> Vec<u8> {
    values.iter().map(|value| write(*value)).collect::<Vec<_>>().into_flattened()
}

fn each<T: Copy>(left: &mut [T], right: &[T], operator: impl Fn(T, T) -> T) {
    left.iter_mut().zip(right).for_each(|(left, right)| *left = operator(*left, *right));
}

fn map<T: Copy>(values: &mut [T], operator: impl Fn(T) -> T) {
    values.iter_mut().for_each(|value| *value = operator(*value));
}

impl Lane for f32 {
    fn decode(bytes: &[u8], elem: Elem) -> Vec<Self> {
        match elem {
            Elem::F16 => from_bytes(bytes, f16::from_le_bytes).to_f32_vec(),
            Elem::Bf16 => {
                from_bytes(bytes, |bits| Self::from_bits(u32::from(u16::from_le_bytes(bits)) << 16))
            }
            Elem::F32 => from_bytes(bytes, Self::from_le_bytes),
            Elem::F64 => from_bytes(bytes, |bits| f64::from_le_bytes(bits) as Self),
            _ => i64::decode(bytes, elem).into_iter().map(|value| value as Self).collect(),
        }
    }

    fn encode(values: &[Self], elem: Elem) -> Vec<u8> {
        match elem {
            Elem::F16 => {
                let mut halves = vec![f16::ZERO; values.len()];
                halves.convert_from_f32_slice(values);
                bytemuck::cast_slice(&halves).to_vec()
            }
            Elem::Bf16 => to_bytes(values, |value| bf16::from_f32(value).to_le_bytes()),
            Elem::F32 => bytemuck::cast_slice(values).to_vec(),
            Elem::F64 => to_bytes(values, |value| f64::from(value).to_le_bytes()),
            _ => i64::encode(&values.iter().map(|value| *value as i64).collect::<Vec<_>>(), elem),
        }
    }

    fn combine(operator: Binary, left: &mut [Self], right: &[Self]) {
        match operator {
            Binary::Add => each(left, right, |a, b| a + b),
            Binary::Sub => each(left, right, |a, b| a - b),
            Binary::Mul => each(left, right, |a, b| a * b),
            Binary::Div => each(left, right, |a, b| a / b),
            Binary::Rem => each(left, right, |a, b| a % b),
            Binary::Max => each(left, right, |a, b| if a.is_nan() || a > b { a } else { b }),
            Binary::Min => each(left, right, |a, b| if a.is_nan() || a < b { a } else { b }),
            Binary::Pow => each(left, right, Self::powf),
            Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => left.fill(Self::NAN),
        }
    }

    fn apply(operator: Unary, values: &mut [Self]) {
        match operator {
            Unary::Abs => map(values, Self::abs),
            Unary::Exp => map(values, Self::exp),
            Unary::Ln => map(values, Self::ln),
            Unary::Reciprocal => map(values, Self::recip),
            Unary::Relu => map(values, |value| if value < 0.0 { 0.0 } else { value }),
            Unary::Rsqrt => map(values, |value| value.sqrt().recip()),
            Unary::Sqrt => map(values, Self::sqrt),
            Unary::Not => values.fill(Self::NAN),
        }
    }
}

impl Lane for i64 {
    /// A floating-point type gives its bits.
    fn decode(bytes: &[u8], elem: Elem) -> Vec<Self> {
        match (elem.bytes(), elem.is_unsigned()) {
            (1, _) if elem == Elem::Bit => from_bytes(bytes, |[byte]| (byte & 1).into()),
            (1, false) => from_bytes(bytes, |bytes| i8::from_le_bytes(bytes).into()),
            (1, true) => from_bytes(bytes, |[byte]| byte.into()),
            (2, false) => from_bytes(bytes, |bytes| i16::from_le_bytes(bytes).into()),
            (2, true) => from_bytes(bytes, |bytes| u16::from_le_bytes(bytes).into()),
            (4, false) => from_bytes(bytes, |bytes| i32::from_le_bytes(bytes).into()),
            (4, true) => from_bytes(bytes, |bytes| u32::from_le_bytes(bytes).into()),
            _ => from_bytes(bytes, Self::from_le_bytes),
        }
    }

    fn encode(values: &[Self], elem: Elem) -> Vec<u8> {
        match elem.bytes() {
            1 => to_bytes(values, |value| [value as u8]),
            2 => to_bytes(values, |value| (value as u16).to_le_bytes()),
            4 => to_bytes(values, |value| (value as u32).to_le_bytes()),
            _ => to_bytes(values, Self::to_le_bytes),
        }
    }

    fn combine(operator: Binary, left: &mut [Self], right: &[Self]) {
        match operator {
            Binary::Add => each(left, right, Self::wrapping_add),
            Binary::Sub => each(left, right, Self::wrapping_sub),
            Binary::Mul => each(left, right, Self::wrapping_mul),
            Binary::Div => each(left, right, |a, b| a.checked_div(b).unwrap_or(0)),
            Binary::Rem => each(left, right, |a, b| a.checked_rem(b).unwrap_or(0)),
            Binary::Max => each(left, right, Ord::max),
            Binary::Min => each(left, right, Ord::min),
            Binary::And => each(left, right, |a, b| a & b),
            Binary::Or => each(left, right, |a, b| a | b),
            Binary::Xor => each(left, right, |a, b| a ^ b),
            Binary::Pow => {
                each(left, right, |a, b| if b < 0 && a.abs() != 1 { 0 } else { a.wrapping_pow(b as u32) })
            }
            Binary::Shl => each(left, right, |a, b| a.unbounded_shl((b as u64).min(64) as u32)),
            Binary::Shr => each(left, right, |a, b| a >> (b as u64).min(63)),
        }
    }

    fn apply(operator: Unary, values: &mut [Self]) {
        match operator {
            Unary::Abs => map(values, Self::wrapping_abs),
            Unary::Relu => map(values, |value| value.max(0)),
            Unary::Not => map(values, |value| !value),
            Unary::Exp | Unary::Ln | Unary::Reciprocal | Unary::Rsqrt | Unary::Sqrt => values.fill(0),
        }
    }
}
