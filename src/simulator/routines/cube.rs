//! The cube core's routines. L1 and L0C hold a matrix as strips: a few columns of every row, then the next few.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::Operands;
use super::lanes::Lane;
use crate::plan::Kind;
use crate::simulator::memory::Memory;
use crate::simulator::view::{BLOCK, View};

/// The columns of a strip of L0C.
const FRACTAL: i64 = 16;
/// So many products of 8-bit integers sum exactly in FP32.
const EXACT_DEPTH: usize = 256;
/// HF32 keeps 11 of FP32's 23 bits of fraction.
const HF32_DROPPED_BITS: u32 = 12;

/// A matrix of `rows` and at least `columns`, in row-major order. Its strips have `pitch` rows of `width`.
fn strips(buffer: &View, rows: i64, columns: i64, pitch: i64, width: i64) -> View {
    let count = (columns.max(0) as u64).div_ceil(width as u64) as i64;
    buffer.with_axes([(rows, width), (count, pitch.wrapping_mul(width)), (width, 1)])
}

/// Elements in a row of such a matrix.
fn row_length(matrix: &View) -> usize {
    (matrix.axis(1).0 * matrix.axis(2).0) as usize
}

fn strip_width(buffer: &View) -> i64 {
    BLOCK / buffer.elem.bytes() as i64
}

/// Rows of a strip, as its strides say and as its sizes do. The routines differ in which they ask.
fn pitch_by_strides(buffer: &View) -> i64 {
    buffer.axis(0).1.checked_div(buffer.axis(2).1).unwrap_or(0)
}

fn pitch_by_sizes(buffer: &View) -> i64 {
    buffer.axis(1).0.wrapping_mul(buffer.axis(2).0)
}

pub fn lay_out(kind: Kind, operands: &mut Operands) {
    let (source, target) = (operands.sources[0], operands.targets[0]);
    let matrix = |buffer: &View, like: &View, pitch, width| {
        strips(buffer, like.axis(0).0, like.axis(1).0, pitch, width)
    };
    match kind {
        Kind::ToFractals { is_bias } => {
            let pitch = if is_bias { 1 } else { pitch_by_strides(&target) };
            operands.targets[0] = matrix(&target, &source, pitch, strip_width(&target));
        }
        Kind::FromFractals => {
            operands.sources[0] = matrix(&source, &target, pitch_by_strides(&source), strip_width(&source))
        }
        Kind::Fixpipe => operands.sources[0] = matrix(&source, &target, pitch_by_strides(&source), FRACTAL),
        Kind::Product { transposed, .. } => {
            // The cube works on all the rows of its result, whatever `m` is.
            let ([m, k, n], all_rows) = (operands.product_sizes(), pitch_by_sizes(&target));
            let (rows, n) = if m == 0 || k == 0 || n == 0 {
                (0, 0)
            } else {
                (all_rows, (n as u64).next_multiple_of(FRACTAL as u64) as i64)
            };
            for ((operand, is_transposed), sizes) in
                operands.sources.iter_mut().zip(transposed).zip([(rows, k), (k, n)])
            {
                let (rows, columns) = if is_transposed { (sizes.1, sizes.0) } else { sizes };
                *operand = strips(operand, rows, columns, pitch_by_sizes(operand), strip_width(operand));
            }
            operands.sources[2..].iter_mut().for_each(|bias| *bias = bias.with_axes([(n, 1)]));
            operands.targets[0] = strips(&target, rows, n, all_rows, FRACTAL);
        }
        _ => {}
    }
}

/// Rows of `from` bytes as rows of `to`, cut short or padded with zeros.
fn resized_rows(bytes: &[u8], from: usize, to: usize) -> Vec<u8> {
    let mut resized = Vec::with_capacity(bytes.len() / from.max(1) * to);
    for row in bytes.chunks_exact(from.max(1)) {
        resized.extend_from_slice(&row[..from.min(to)]);
        resized.resize(resized.len() + to.saturating_sub(from), 0);
    }
    resized
}

pub fn refold(kind: Kind, operands: &Operands, memory: &mut Memory) {
    let (source, target, size) =
        (&operands.sources[0], &operands.targets[0], operands.targets[0].elem.bytes());
    let [from, to] = match kind {
        Kind::FromFractals => [row_length(source), target.axis(1).0 as usize],
        _ => [source.axis(1).0 as usize, row_length(target)],
    };
    let bytes = resized_rows(&memory.read(source), from * size, to * size);
    memory.write(target, &bytes);
}

/// It converts to the target's type on the way, and may apply ReLU.
pub fn drain(operands: &Operands, memory: &mut Memory) {
    fn convert<T: Lane>(bytes: &[u8], operands: &Operands, memory: &mut Memory) {
        let mut values = T::decode(bytes, operands.sources[0].elem);
        if operands.scalar(1) != 0 {
            T::apply(crate::plan::Unary::Relu, &mut values);
        }
        T::write(memory, &operands.targets[0], &values);
    }
    let (source, target, size) =
        (&operands.sources[0], &operands.targets[0], operands.sources[0].elem.bytes());
    let bytes =
        resized_rows(&memory.read(source), row_length(source) * size, target.axis(1).0 as usize * size);
    let convert =
        if source.elem.is_float() || target.elem.is_float() { convert::<f32> } else { convert::<i64> };
    convert(&bytes, operands, memory);
}

pub fn multiply(transposed: [bool; 2], is_hf32: bool, operands: &Operands, memory: &mut Memory) {
    let target = &operands.targets[0];
    let (m, n, k) = (target.axis(0).0 as usize, row_length(target), operands.product_sizes()[1] as usize);
    let values = [0, 1].map(|side| {
        let mut values = f32::read(memory, &operands.sources[side]);
        let rounded = |bits: u32| {
            bits.wrapping_add(1 << (HF32_DROPPED_BITS - 1)) >> HF32_DROPPED_BITS << HF32_DROPPED_BITS
        };
        let narrowed = values.iter_mut().filter(|value| is_hf32 && value.is_finite());
        narrowed.for_each(|value| *value = f32::from_bits(rounded(value.to_bits())));
        values
    });
    let [a, b] = [(0, m, k), (1, k, n)].map(|(side, rows, columns)| {
        let stored = &operands.sources[side];
        let whole =
            MatRef::from_row_major_slice(&values[side], stored.axis(0).0 as usize, row_length(stored));
        (if transposed[side] { whole.transpose() } else { whole }).get(..rows, ..columns)
    });
    if target.elem.is_float() {
        let mut sums = initial::<f32>(operands, memory);
        matmul(MatMut::from_row_major_slice_mut(&mut sums, m, n), Accum::Add, a, b, 1.0, Par::Seq);
        return f32::write(memory, target, &sums);
    }
    let (mut sums, mut part) = (initial::<i64>(operands, memory), vec![0.0; m * n]);
    for depth in (0..k).step_by(EXACT_DEPTH).map(|start| start..k.min(start + EXACT_DEPTH)) {
        let into = MatMut::from_row_major_slice_mut(&mut part, m, n);
        matmul(into, Accum::Replace, a.get(.., depth.clone()), b.get(depth, ..), 1.0, Par::Seq);
        sums.iter_mut().zip(&part).for_each(|(sum, part)| *sum += *part as i64);
    }
    i64::write(memory, target, &sums);
}

/// What a product adds to: L0C, or at the start of a sum its bias or zero.
fn initial<T: Lane>(operands: &Operands, memory: &Memory) -> Vec<T> {
    let target = &operands.targets[0];
    match operands.sources.get(2) {
        _ if !operands.starts_sum() => T::read(memory, target),
        Some(bias) => T::read(memory, bias).repeat(target.axis(0).0 as usize),
        None => vec![T::default(); target.count()],
    }
}
