//! What each library routine computes. A result may lie over its sources, so all is read before anything is written.

mod cast;
mod copy;
mod cube;
mod elementwise;
mod lanes;
mod reduce;

use smallvec::SmallVec;

use super::memory::Memory;
use super::registers::Registers;
use super::view::{View, mark};
use crate::plan::{Elem, Kind, Routine, Slot};

/// A call's operands, with each buffer as the bytes that the routine really touches.
pub struct Operands {
    pub sources: SmallVec<[View; 3]>,
    pub targets: SmallVec<[View; 2]>,
    scalars: SmallVec<[i64; 12]>,
    /// The first source and the first target as they were passed.
    pub passed: SmallVec<[View; 2]>,
    pub is_known: bool,
}

impl Operands {
    pub fn of(routine: Routine, registers: &Registers, slots: &[Slot]) -> Self {
        let (sources, targets) = routine.roles();
        let mut views =
            slots.iter().filter(|slot| registers.is_view(**slot)).map(|slot| *registers.view(*slot));
        let scalars =
            || slots.iter().filter(|slot| !registers.is_view(**slot)).map(|slot| registers.get(*slot));
        let mut operands = Self {
            sources: views.by_ref().take(sources).collect(),
            targets: views.take(targets).collect(),
            scalars: scalars().map(|scalar| scalar.bits).collect(),
            passed: SmallVec::new(),
            is_known: scalars().all(|scalar| scalar.is_known()),
        };
        for (views, named) in
            [&mut operands.sources[..], &mut operands.targets[..]].into_iter().zip(routine.types)
        {
            for view in views.iter_mut() {
                operands.is_known &= view.marks & mark::UNKNOWN == 0;
                if named.is_unsigned() && named.bits() == view.elem.bits() && !view.elem.is_float() {
                    view.elem = named;
                }
            }
            operands.passed.extend(views.first().copied());
        }
        if (operands.sources.len(), operands.targets.len()) == (sources, targets) {
            operands.lay_out(routine.kind);
        }
        operands
    }

    fn lay_out(&mut self, kind: Kind) {
        match kind {
            Kind::Load => self.targets[0] = copy::padded(&self.targets[0], self.scalar(2)),
            Kind::ToFractals { .. } | Kind::FromFractals | Kind::Product { .. } | Kind::Fixpipe => {
                cube::lay_out(kind, self)
            }
            Kind::Transpose(_) | Kind::Flip | Kind::Deinterleave { .. } => {
                self.sources[0] = copy::reordered(kind, &self.sources[0], &self.targets[0]);
            }
            Kind::Select(_)
            | Kind::Binary(..)
            | Kind::Compare(..)
            | Kind::Unary(_)
            | Kind::Broadcast
            | Kind::Cast { .. } => {
                let (target, condition) = (self.targets[0], self.sources.first_mut());
                // Whatever its type, a condition is read as bits, except by the scalar loop for 64-bit values.
                if let (Kind::Select(_), Some(condition)) = (kind, condition)
                    && condition.elem != Elem::Bit
                    && target.elem.bits() < 64
                {
                    *condition = condition.retyped(Elem::Bit).with_axes(View::packed(target.sizes(), 1));
                }
                let smaller = self.sources.iter_mut().filter(|source| source.sizes() != target.sizes());
                smaller.for_each(|source| *source = source.stretched(&target));
            }
            _ => {}
        }
    }

    /// Of those that are no buffers, in order.
    pub fn scalar(&self, place: usize) -> i64 {
        self.scalars.get(place).copied().unwrap_or(0)
    }

    /// A product's `m`, `k` and `n`.
    pub fn product_sizes(&self) -> [i64; 3] {
        [1, 2, 3].map(|place| self.scalar(place).max(0))
    }

    /// Whether a product replaces what L0C holds. An empty one does nothing at all.
    pub fn starts_sum(&self) -> bool {
        self.scalar(0) != 0
    }

    /// Two of the flags that a product takes after its result, unless they are -1.
    pub fn product_flags(&self, first: usize) -> impl Iterator<Item = i64> {
        self.scalars.iter().skip(4 + first).take(2).copied().filter(|id| *id >= 0)
    }

    /// Of a product or a fixpipe: the hardware orders the two by itself.
    pub fn unit_flag(&self) -> bool {
        self.scalars.last().is_some_and(|flag| *flag > 0)
    }
}

pub fn run(routine: Routine, operands: &Operands, memory: &mut Memory) {
    let Some(target) = operands.targets.first().filter(|target| target.count() > 0) else { return };
    // The values' own type: not that of a mask or an index.
    let elem = match routine.kind {
        Kind::Select(_) | Kind::Range => target.elem,
        _ => operands.sources.first().map_or(target.elem, |source| source.elem),
    };
    match routine.kind {
        Kind::Load => copy::load(operands, memory),
        Kind::Store if operands.scalar(0) != 0 => elementwise::atomic(operands, memory),
        Kind::Fill(_) => copy::fill(target, operands.scalar(0), memory),
        Kind::Select(scalars) => copy::select(scalars, operands, memory),
        Kind::Gather | Kind::Compress | Kind::Interleave => copy::pick(routine.kind, operands, memory),
        Kind::ToFractals { .. } | Kind::FromFractals => cube::refold(routine.kind, operands, memory),
        Kind::Product { transposed, is_hf32, .. } => cube::multiply(transposed, is_hf32, operands, memory),
        Kind::Fixpipe => cube::drain(operands, memory),
        Kind::Cast { wraps } => cast::cast(wraps, operands, memory),
        Kind::Range => elementwise::range(operands, memory),
        Kind::WideProduct => elementwise::wide_product(operands, memory),
        Kind::Unary(_) | Kind::Binary(..) | Kind::Compare(..) => match elem.is_float() {
            true => elementwise::run::<f32>(routine.kind, elem, operands, memory),
            false => elementwise::run::<i64>(routine.kind, elem, operands, memory),
        },
        Kind::Reduce { .. } | Kind::ArgReduce { .. } | Kind::Scan { .. } | Kind::Sort { .. } => {
            match elem.is_float() {
                true => reduce::run::<f32>(routine.kind, operands, memory),
                false => reduce::run::<i64>(routine.kind, operands, memory),
            }
        }
        Kind::Store
        | Kind::Copy(_)
        | Kind::Broadcast
        | Kind::Transpose(_)
        | Kind::Flip
        | Kind::Deinterleave { .. } => {
            let bytes = memory.read(&operands.sources[0]).into_owned();
            memory.write(target, &bytes);
        }
        Kind::Lock | Kind::Unlock | Kind::Nothing => {}
    }
}
