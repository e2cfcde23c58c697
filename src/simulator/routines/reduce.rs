//! Routines along one axis: reductions, scans and sorts.

use std::cmp::Ordering;

use super::Operands;
use super::lanes::Lane;
use crate::plan::{Binary, Kind};
use crate::simulator::memory::Memory;

pub fn run<T: Lane>(kind: Kind, operands: &Operands, memory: &mut Memory) {
    let (source, target) = (&operands.sources[0], &operands.targets[0]);
    let mut values = T::read(memory, source);
    let axis = match kind {
        Kind::Reduce { axis, .. } | Kind::ArgReduce { axis, .. } | Kind::Scan { axis, .. } => axis,
        _ => source.sizes().len().saturating_sub(1),
    };
    // The values are slabs of `length` rows, each `width` long.
    let length = source.axis(axis).0 as usize;
    let width = source
        .sizes()
        .iter()
        .skip(axis + 1)
        .fold(1, |width: usize, size| width.saturating_mul(*size as usize));
    if values.is_empty() {
        return T::write(memory, target, &vec![T::scalar(operands.scalar(0), source.elem); target.count()]);
    }
    let slabs = values.chunks_exact_mut(length * width);
    let (results, mut indices): (Vec<T>, Vec<i64>) = match kind {
        Kind::Reduce { operator, .. } => {
            (slabs.flat_map(|slab| fold(operator, slab, width)).copied().collect(), Vec::new())
        }
        Kind::Scan { operator, is_reversed, .. } => {
            slabs.for_each(|slab| scan(operator, slab, width, is_reversed));
            (values, Vec::new())
        }
        Kind::ArgReduce { is_max, takes_last, .. } => {
            let columns = slabs.flat_map(|slab| {
                (0..width).map(|column| best(&slab[column..], width, is_max, takes_last)).collect::<Vec<_>>()
            });
            columns.unzip()
        }
        _ => slabs.flat_map(|row| sorted(row, operands.scalar(0) != 0)).unzip(),
    };
    if let Some(given) = operands.sources.get(1).map(|view| i64::read(memory, &view.stretched(source))) {
        let at = |place: usize, row: i64| (place / width * length + row as usize) * width + place % width;
        indices.iter_mut().enumerate().for_each(|(place, row)| *row = given[at(place, *row)]);
    }
    T::write(memory, target, &results);
    operands.targets[1..].iter().for_each(|view| i64::write(memory, view, &indices));
}

/// By halves, as the library does, which keeps the rounding small.
fn fold<T: Lane>(operator: Binary, mut slab: &mut [T], width: usize) -> &[T] {
    while slab.len() > width {
        let (kept, rest) = slab.split_at_mut((slab.len() / width).div_ceil(2) * width);
        T::combine(operator, kept, rest);
        slab = kept;
    }
    slab
}

fn scan<T: Lane>(operator: Binary, slab: &mut [T], width: usize, is_reversed: bool) {
    let mut rows: Vec<&mut [T]> = slab.chunks_exact_mut(width).collect();
    if is_reversed {
        rows.reverse();
    }
    rows.into_iter().reduce(|earlier, row| {
        T::combine(operator, row, earlier);
        row
    });
}

/// Of every `step`-th value.
fn best<T: Lane>(values: &[T], step: usize, is_max: bool, takes_last: bool) -> (T, i64) {
    let better = if is_max { Ordering::Greater } else { Ordering::Less };
    let keep = |best: (T, i64), next: (T, i64)| match next.0.partial_cmp(&best.0) {
        Some(order) if order == better || (order.is_eq() && takes_last) => next,
        _ => best,
    };
    values.iter().step_by(step).copied().zip(0..).reduce(keep).unwrap_or_default()
}

/// NaN counts as the greatest.
fn sorted<T: Lane>(row: &[T], is_descending: bool) -> Vec<(T, i64)> {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    let order = |a: &T, b: &T| a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)));
    let mut pairs: Vec<(T, i64)> = row.iter().copied().zip(0..).collect();
    pairs.sort_by(|(a, _), (b, _)| if is_descending { order(b, a) } else { order(a, b) });
    pairs
}
