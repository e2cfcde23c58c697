//! The values of one running function, and the operations that touch nothing else.

use smallvec::SmallVec;

use super::view::mark::{UNKNOWN, VIEW, WRAPPED};
use super::view::{Local, Space, View};
use crate::device::Memory;
use crate::plan::{Elem, Function, MAX_RANK, Op, Pc, Slot};

type Sizes = SmallVec<[i64; MAX_RANK]>;

#[derive(Clone, Copy, Debug)]
pub struct Scalar {
    /// As [`Elem::wrap`] gives them.
    pub bits: i64,
    pub marks: u8,
}

impl Scalar {
    pub const UNKNOWN: Self = Self { bits: 0, marks: UNKNOWN };

    pub fn known(bits: i64) -> Self {
        Self { bits, marks: 0 }
    }

    pub fn is_known(self) -> bool {
        self.marks & UNKNOWN == 0
    }
}

pub struct Registers {
    scalars: Vec<Scalar>,
    views: Vec<View>,
}

impl Registers {
    pub fn of(function: &Function) -> Self {
        let mut unknown = View::at(Space::Local(Local::Runtime), 0, Elem::I8);
        unknown.marks = UNKNOWN;
        let slots = function.slots as usize;
        let mut registers = Self { scalars: vec![Scalar::UNKNOWN; slots], views: vec![unknown; slots] };
        function.constants.iter().for_each(|(slot, bits)| registers.set(*slot, Scalar::known(*bits)));
        registers
    }

    pub fn get(&self, slot: Slot) -> Scalar {
        self.scalars[slot as usize]
    }

    pub fn set(&mut self, slot: Slot, value: Scalar) {
        self.scalars[slot as usize] = value;
    }

    pub fn is_view(&self, slot: Slot) -> bool {
        self.get(slot).marks & VIEW != 0
    }

    pub fn view(&self, slot: Slot) -> &View {
        &self.views[slot as usize]
    }

    pub fn set_view(&mut self, slot: Slot, view: View) {
        (self.scalars[slot as usize].marks, self.views[slot as usize]) = (VIEW, view);
    }

    pub fn copy(&mut self, to: Slot, from: Slot) {
        self.set(to, self.get(from));
        if self.is_view(from) {
            self.views[to as usize] = self.views[from as usize];
        }
    }

    /// The number in `slot`, whose marks are added to `marks`.
    fn marking(&self, slot: Slot, marks: &mut u8) -> i64 {
        *marks |= self.get(slot).marks & !VIEW;
        self.get(slot).bits
    }

    fn sizes(&self, slots: &[Slot], marks: &mut u8) -> Sizes {
        slots.iter().map(|slot| self.marking(*slot, marks)).collect()
    }

    /// One element of a buffer.
    pub fn element(&self, buffer: Slot, indices: &[Slot]) -> View {
        let mut view = *self.view(buffer);
        for (index, stride) in indices.iter().zip(self.view(buffer).strides()) {
            view.offset =
                view.offset.wrapping_add(self.marking(*index, &mut view.marks).wrapping_mul(*stride));
        }
        view.with_axes([])
    }

    /// Runs an operation that only computes scalars or views.
    pub fn compute(&mut self, op: &Op, pc: Pc, core: u8) {
        let mut marks = 0;
        let (to, mut view) = match op {
            Op::Scalar { to, function, operands, types, may_overflow } => {
                let exact = function(operands.map(|slot| self.marking(slot, &mut marks)), *types);
                let bits = types[1].wrap(exact);
                let marks = marks | if *may_overflow && bits != exact { WRAPPED } else { 0 };
                return self.set(*to, Scalar { bits, marks });
            }
            Op::Affine { to, results, operands, is_max } => {
                let operands = self.sizes(operands, &mut marks);
                let values =
                    results.iter().map(|result| result.eval(&|place| *operands.get(place).unwrap_or(&0)));
                let bits = if *is_max { values.max() } else { values.min() };
                return self.set(*to, Scalar { bits: bits.unwrap_or(0), marks });
            }
            Op::Select { to, condition, choices } => {
                let holds = self.marking(*condition, &mut marks) != 0;
                self.copy(*to, choices[usize::from(!holds)]);
                self.views[*to as usize].marks |= marks & UNKNOWN;
                return self.scalars[*to as usize].marks |= marks & UNKNOWN;
            }
            Op::Move(pairs) => return self.move_all(pairs),
            Op::Size { to, from, axis } => {
                let view = self.view(*from);
                return self.set(
                    *to,
                    Scalar { bits: view.axis(self.get(*axis).bits as usize).0, marks: view.marks },
                );
            }
            Op::Metadata { to, from } => {
                let mut view = *self.view(*from);
                let numbers =
                    [view.offset].into_iter().chain(view.sizes().iter().chain(view.strides()).copied());
                to.iter()
                    .skip(1)
                    .zip(numbers)
                    .for_each(|(slot, bits)| self.set(*slot, Scalar { bits, marks: view.marks }));
                view.offset = 0;
                let Some(buffer) = to.first() else { return };
                (buffer, view.with_axes([]))
            }
            Op::Buffer { to, address, kind, sizes } => {
                let local = match kind.memory {
                    Some(Memory::Ub) => Local::Ub(core),
                    Some(Memory::L1) => Local::L1,
                    Some(Memory::L0c) => Local::L0c,
                    _ => Local::Unplanned(core),
                };
                let mut view = View::at(Space::Local(local), self.marking(*address, &mut marks), kind.elem);
                view.buffer = pc as u32;
                let (sizes, declared) =
                    (self.sizes(sizes, &mut marks), kind.strides.as_deref().unwrap_or_default());
                let stride = |axis: usize, packed| declared.get(axis).copied().flatten().unwrap_or(packed);
                (
                    to,
                    view.with_axes(
                        View::packed(&sizes, 1)
                            .enumerate()
                            .map(|(axis, (size, packed))| (size, stride(axis, packed))),
                    ),
                )
            }
            Op::Subview { to, from, window, kept } => {
                (to, self.subview(self.view(*from), window, kept, &mut marks))
            }
            Op::Reinterpret { to, from, offset, axes } => {
                let mut view = *self.view(*from);
                // Its place no longer depends on the view that it came from.
                (view.offset, view.marks) = (self.marking(*offset, &mut marks), 0);
                (
                    to,
                    view.with_axes(
                        axes.iter().map(|axis| axis.map(|slot| self.marking(slot, &mut marks)).into()),
                    ),
                )
            }
            Op::Collapse { to, from, groups } => {
                let (view, mut axes) = (self.view(*from), self.view(*from).axes());
                let merge = |(count, outer): (i64, i64), (size, stride): (i64, i64)| {
                    (count.wrapping_mul(size), if size == 1 && count != 1 { outer } else { stride })
                };
                (
                    to,
                    view.with_axes(groups.iter().map(|count| axes.by_ref().take(*count).fold((1, 1), merge))),
                )
            }
            Op::Expand { to, from, groups, sizes } => {
                let (view, sizes) = (self.view(*from), self.sizes(sizes, &mut marks));
                let (mut rest, mut axes) = (&sizes[..], SmallVec::<[(i64, i64); MAX_RANK]>::new());
                for (axis, count) in groups.iter().enumerate() {
                    axes.extend(View::packed(
                        rest.split_off(..*count).unwrap_or_default(),
                        view.axis(axis).1,
                    ));
                }
                (to, view.with_axes(axes.into_iter().chain(View::packed(rest, 1))))
            }
            Op::View { to, from, shift, elem, sizes } => {
                let mut view = self.view(*from).retyped(*elem);
                view.base = view.base.wrapping_add(self.marking(*shift, &mut marks));
                (to, view.with_axes(View::packed(&self.sizes(sizes, &mut marks), 1)))
            }
            Op::Bitcast { to, from, elem } => {
                let mut view = *self.view(*from);
                view.elem = *elem;
                (to, view)
            }
            _ => return,
        };
        view.marks |= marks;
        self.set_view(*to, view);
    }

    fn subview(&self, whole: &View, window: &[[Slot; 3]], kept: &[usize], marks: &mut u8) -> View {
        let mut view = *whole;
        for ([offset, ..], stride) in window.iter().zip(whole.strides()) {
            view.offset = view.offset.wrapping_add(self.marking(*offset, marks).wrapping_mul(*stride));
        }
        view.with_axes(kept.iter().map(|axis| {
            let ([_, size, step], (most, stride)) = (window[*axis], whole.axis(*axis));
            let stride = stride.wrapping_mul(self.marking(step, marks));
            // A mask that depends on missing data is taken to cover the whole tile.
            let size = Some(self.marking(size, marks)).filter(|_| self.get(size).is_known()).unwrap_or(most);
            (size, stride)
        }))
    }

    fn move_all(&mut self, pairs: &[(Slot, Slot)]) {
        let is_read_later =
            |(place, (to, _)): (usize, &(Slot, Slot))| pairs[place + 1..].iter().any(|(_, from)| from == to);
        if !pairs.iter().enumerate().any(is_read_later) {
            return pairs.iter().for_each(|(to, from)| self.copy(*to, *from));
        }
        let values: Vec<_> = pairs.iter().map(|(_, from)| (self.get(*from), *self.view(*from))).collect();
        for ((to, _), (scalar, view)) in pairs.iter().zip(values) {
            (self.scalars[*to as usize], self.views[*to as usize]) = (scalar, view);
        }
    }
}
