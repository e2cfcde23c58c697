//! The bytes of the tensors and of one program's own memories.

use std::borrow::Cow;
use std::ops::Range;

use super::Launch;
use super::view::{BLOCK, Local, Space, View};
use crate::device::Memory as OnChip;
use crate::plan::{Elem, Plan};

/// What unwritten memory holds: NaN in every floating-point type.
pub const POISON: u8 = 0xFF;
/// No plan asks for more than this for one program.
const MAX_LOCAL_BYTES: u64 = 1 << 28;
const RUNTIME_BYTES: u64 = 4096;

/// The contents of one allocation.
pub enum Contents<'a> {
    Writable(&'a mut [u8]),
    /// Known until something writes it.
    Given(&'a [u8]),
    Absent,
}

pub struct Memory<'a> {
    pub allocations: Vec<Contents<'a>>,
    /// Each tensor's allocation and bounds.
    tensors: Vec<(usize, Range<i64>)>,
    locals: [Vec<u8>; Local::COUNT],
    /// Bytes of each local memory that the plan places buffers in.
    used: [usize; Local::COUNT],
    /// Where some tensors are absent: a bit for each local byte whose value is known.
    known: Option<[Vec<u32>; Local::COUNT]>,
    /// What a read outside the bounds gives.
    pub outside: u8,
    /// What a program finds in its local memories.
    pub stale: u8,
}

impl<'a> Memory<'a> {
    pub fn new(launch: &Launch, allocations: Vec<Contents<'a>>) -> Self {
        let is_whole = allocations.iter().all(|contents| matches!(contents, Contents::Writable(_)));
        let bounds = |tensor: &super::Tensor| {
            let held = match &allocations[tensor.allocation] {
                Contents::Writable(bytes) => bytes.len() as i64,
                Contents::Given(bytes) => bytes.len() as i64,
                Contents::Absent => i64::MAX,
            };
            (tensor.allocation, tensor.bounds.start.max(0)..tensor.bounds.end.min(held))
        };
        Self {
            tensors: launch.tensors.iter().map(bounds).collect(),
            allocations,
            locals: Default::default(),
            used: Default::default(),
            known: (!is_whole).then(Default::default),
            outside: POISON,
            stale: POISON,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.known.is_none()
    }

    pub fn lay_out(&mut self, launch: &Launch, plan: &Plan) {
        let buffers = plan.buffers();
        let on_chip = |memory| {
            let capacity = launch.device.capacity(memory);
            buffers.get(&memory).map_or((0, 0), |used| (capacity, capacity.min(*used)))
        };
        let whole = |bytes: u64| (bytes.min(MAX_LOCAL_BYTES), bytes.min(MAX_LOCAL_BYTES));
        let shared = [
            (Local::L1, on_chip(OnChip::L1)),
            (Local::L0c, on_chip(OnChip::L0c)),
            (Local::Workspace, whole(plan.workspace_bytes)),
            (Local::Runtime, (RUNTIME_BYTES, 0)),
        ];
        let own = |core| {
            [(Local::Ub(core), on_chip(OnChip::Ub)), (Local::Unplanned(core), whole(plan.unplanned_bytes))]
        };
        for (local, (bytes, used)) in shared.into_iter().chain((0..3).flat_map(own)) {
            // Untouched pages of zeros cost nothing.
            self.locals[local.index()] = vec![0; bytes as usize];
            self.used[local.index()] = used as usize;
            if let Some(known) = &mut self.known {
                known[local.index()] = vec![0; (bytes as usize).div_ceil(BLOCK as usize)];
            }
        }
    }

    /// As a new program finds its memories.
    pub fn forget_locals(&mut self) {
        match &mut self.known {
            Some(known) => known.iter_mut().for_each(|masks| masks.fill(0)),
            None => {
                self.locals.iter_mut().zip(self.used).for_each(|(bytes, used)| bytes[..used].fill(self.stale))
            }
        }
    }

    pub fn bounds(&self, space: Space) -> Range<i64> {
        match space {
            Space::Tensor(tensor) => self.tensors[usize::from(tensor)].1.clone(),
            Space::Local(local) => 0..self.locals[local.index()].len() as i64,
        }
    }

    /// One number for each memory, the same for tensors that alias.
    pub fn number(&self, space: Space) -> usize {
        match space {
            Space::Tensor(tensor) => Local::COUNT + self.tensors[usize::from(tensor)].0,
            Space::Local(local) => local.index(),
        }
    }

    pub fn bytes(&self, space: Space) -> &[u8] {
        match self.number(space).checked_sub(Local::COUNT).map(|allocation| &self.allocations[allocation]) {
            None => &self.locals[self.number(space)],
            Some(Contents::Writable(bytes)) => bytes,
            Some(Contents::Given(bytes)) => bytes,
            Some(Contents::Absent) => &[],
        }
    }

    pub fn bytes_mut(&mut self, space: Space) -> Option<&mut [u8]> {
        let number = self.number(space);
        match number.checked_sub(Local::COUNT).map(|allocation| &mut self.allocations[allocation]) {
            None => Some(&mut self.locals[number]),
            Some(Contents::Writable(bytes)) => Some(bytes),
            Some(_) => None,
        }
    }

    pub fn holds(&self, view: &View) -> bool {
        let (bounds, span) = (self.bounds(view.space), view.span());
        view.count() == 0 || (bounds.start <= span.start && span.end <= bounds.end)
    }

    pub fn is_known(&self, view: &View) -> bool {
        let Some(known) = &self.known else { return true };
        let Space::Local(local) = view.space else { return !self.bytes(view.space).is_empty() };
        let mut is_known = true;
        view.blocks(&self.bounds(view.space), |blocks, mask| {
            is_known &= known[local.index()][blocks].iter().fold(mask, |all, known| all & known) == mask
        });
        is_known
    }

    pub fn set_known(&mut self, view: &View, is_known: bool) {
        let (bounds, number) = (self.bounds(view.space), self.number(view.space));
        match (self.known.as_mut(), view.space) {
            (None, _) => {}
            (Some(known), Space::Local(_)) => view.blocks(&bounds, |blocks, mask| {
                let set = if is_known { mask } else { 0 };
                known[number][blocks].iter_mut().for_each(|known| *known = *known & !mask | set);
            }),
            (Some(_), Space::Tensor(_)) => self.allocations[number - Local::COUNT] = Contents::Absent,
        }
    }

    /// The elements of `view`, packed in order. A bit takes a byte.
    pub fn read(&self, view: &View) -> Cow<'_, [u8]> {
        let (bytes, size, bounds) = (self.bytes(view.space), view.elem.bytes(), self.bounds(view.space));
        let is_plain = view.elem != Elem::Bit && self.holds(view) && !bytes.is_empty();
        if is_plain && view.count() > 0 && matches!(view.merged().strides(), [] | [1]) {
            return Cow::Borrowed(&bytes[view.address() as usize..][..view.count() * size]);
        }
        let mut packed = Vec::with_capacity(view.count() * size);
        view.rows(|offset, length, stride| {
            let start = view.byte(offset) as usize;
            match (is_plain, stride, size) {
                (true, 1, _) => packed.extend_from_slice(&bytes[start..start + length * size]),
                (true, _, 2) => gather::<2>(bytes, start, length, stride, &mut packed),
                (true, _, 4) => gather::<4>(bytes, start, length, stride, &mut packed),
                _ => {
                    (0..length as i64).map(|at| offset.wrapping_add(at.wrapping_mul(stride))).for_each(|at| {
                        match element(view, at, &bounds).and_then(|range| bytes.get(range)) {
                            Some([byte]) if view.elem == Elem::Bit => packed.push(byte >> (at & 7) & 1),
                            Some(found) => packed.extend_from_slice(found),
                            None => packed.resize(packed.len() + size, self.outside),
                        }
                    })
                }
            }
        });
        Cow::Owned(packed)
    }

    /// The reverse of [`Self::read`]. What falls outside the bounds is dropped.
    pub fn write(&mut self, view: &View, mut packed: &[u8]) {
        let (size, bounds) = (view.elem.bytes(), self.bounds(view.space));
        let is_plain = view.elem != Elem::Bit && self.holds(view);
        let Some(bytes) = self.bytes_mut(view.space) else { return };
        view.rows(|offset, length, stride| {
            let Some(row) = packed.split_off(..length * size) else { return };
            if is_plain && stride == 1 {
                return bytes[view.byte(offset) as usize..][..row.len()].copy_from_slice(row);
            }
            for (index, value) in (0i64..).zip(row.chunks_exact(size)) {
                let at = offset.wrapping_add(index.wrapping_mul(stride));
                match element(view, at, &bounds).and_then(|range| bytes.get_mut(range)) {
                    Some([byte]) if view.elem == Elem::Bit => {
                        *byte = *byte & !(1 << (at & 7)) | (value[0] & 1) << (at & 7)
                    }
                    Some(place) => place.copy_from_slice(value),
                    None => {}
                }
            }
        });
    }
}

/// The bytes of the element at `offset`, if they are within `bounds`.
fn element(view: &View, offset: i64, bounds: &Range<i64>) -> Option<Range<usize>> {
    let (start, size) = (view.byte(offset), view.elem.bytes());
    (bounds.start <= start && start <= bounds.end - size as i64)
        .then(|| start as usize..start as usize + size)
}

fn gather<const SIZE: usize>(bytes: &[u8], start: usize, length: usize, stride: i64, packed: &mut Vec<u8>) {
    let end = packed.len();
    packed.resize(end + length * SIZE, 0);
    for (index, place) in packed[end..].as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        let at = start.wrapping_add_signed(index as isize * stride as isize * SIZE as isize);
        place.copy_from_slice(&bytes[at..at + SIZE]);
    }
}
