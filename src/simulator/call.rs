//! One access to memory, by a routine or by the scalar unit: it is checked, timed and carried out.

use super::machine::{Core, Machine};
use super::memory::Memory;
use super::pipes::Queue;
use super::registers::Scalar;
use super::routines::{self, Operands};
use super::view::{Local, Space, View, mark};
use super::{Finding, FindingKind, Halt};
use crate::model::cycles;
use crate::plan::{Kind, Pc, Pipe, Routine, Slot};

/// No buffer on a chip has more elements.
const MAX_ELEMENTS: usize = 1 << 22;
/// Elements that take about as long to compute as one step takes.
const ELEMENTS_PER_STEP: usize = 16;
/// And the steps that a call takes whatever its size.
const STEPS_PER_CALL: u64 = 16;

impl Machine<'_> {
    pub fn load(&mut self, core: &mut Core, pc: Pc, to: Slot, element: View) {
        let queue = Queue::of(core.index, Pipe::Scalar);
        self.scalar_access(core, pc, &element, false);
        let mut value = Scalar::UNKNOWN;
        let is_known =
            self.computed[pc] && element.marks & mark::UNKNOWN == 0 && self.memory.is_known(&element);
        self.access(pc, queue, &[element], &[], false, |memory| {
            if is_known {
                let mut bytes = [0; 8];
                bytes[..element.elem.bytes()].copy_from_slice(&memory.read(&element));
                value = Scalar::known(element.elem.wrap(i64::from_le_bytes(bytes)));
            }
        });
        core.registers.set(to, value);
    }

    pub fn store(&mut self, core: &Core, pc: Pc, value: Slot, element: View) {
        let (queue, value) = (Queue::of(core.index, Pipe::Scalar), core.registers.get(value));
        self.scalar_access(core, pc, &element, true);
        self.access(pc, queue, &[], &[element], false, |memory| {
            memory.write(&element, &value.bits.to_le_bytes())
        });
        self.note_known(pc, &element, value.is_known() && element.marks & mark::UNKNOWN == 0);
    }

    fn scalar_access(&mut self, core: &Core, pc: Pc, element: &View, is_write: bool) {
        let Some(meter) = &mut self.meter else { return };
        meter.moved(element, is_write, core.weight);
        let cycles = match element.space {
            Space::Local(Local::Unplanned(_)) => return,
            Space::Local(Local::Ub(_)) => cycles::SCALAR_LOCAL,
            _ => cycles::SCALAR_GLOBAL,
        };
        self.occupy(core, pc, Pipe::Scalar, cycles);
    }

    pub fn call(&mut self, core: &mut Core, pc: Pc, routine: Routine, slots: &[Slot]) -> Result<(), Halt> {
        let operands = Operands::of(routine, &core.registers, slots);
        let views = || operands.sources.iter().chain(&operands.targets);
        let elements = views().map(View::count).max().unwrap_or(0);
        if (operands.sources.len(), operands.targets.len()) != routine.roles() || elements > MAX_ELEMENTS {
            // The 950's library has other routines under some of these names.
            return match self.meter {
                Some(_) => Ok(()),
                None => Err(Halt::Unsupported(format!("does not know this form of {:?}", routine.kind))),
            };
        }
        let queue = Queue::of(core.index, routine.pipe());
        let mut reader = queue;
        match routine.kind {
            Kind::Lock | Kind::Unlock => {
                self.pipes.barrier(core.index);
                self.holds_lock = routine.kind == Kind::Lock;
                let now = self.pipes.end(core.index) * core.weight;
                self.meter
                    .iter_mut()
                    .for_each(|meter| meter.locked_cycles += if self.holds_lock { -now } else { now });
                return Ok(());
            }
            Kind::Product { .. } => {
                reader = Queue::of(core.index, Pipe::Mte1);
                self.begin_product(core, pc, &operands);
            }
            Kind::Fixpipe if operands.unit_flag() => self.drain_with_product(core, pc, routine, &operands),
            _ => {
                let cycles = self
                    .meter
                    .as_mut()
                    .map_or(0.0, |meter| meter.routine(pc, routine, &operands, core.weight));
                self.occupy(core, pc, routine.pipe(), cycles);
            }
        }
        let is_known = self.computed[pc]
            && operands.is_known
            && operands.sources.iter().all(|view| self.memory.is_known(view));
        self.steps += STEPS_PER_CALL + if is_known { (elements / ELEMENTS_PER_STEP) as u64 } else { 0 };
        let is_atomic = routine.kind == Kind::Store && operands.scalar(0) != 0;
        let compute = |memory: &mut Memory| {
            if is_known {
                routines::run(routine, &operands, memory);
            }
        };
        if reader == queue {
            self.access(pc, queue, &operands.sources, &operands.targets, is_atomic, compute);
        } else {
            self.product_access(core, pc, &operands, compute);
        }
        operands.targets.iter().for_each(|target| self.note_known(pc, target, is_known));
        Ok(())
    }

    fn note_known(&mut self, pc: Pc, written: &View, is_known: bool) {
        if self.computed[pc] || matches!(written.space, Space::Tensor(_)) {
            self.memory.set_known(written, is_known);
        }
    }

    /// A product waits for its operands itself, and for a free half of L0A and L0B.
    fn begin_product(&mut self, core: &mut Core, pc: Pc, operands: &Operands) {
        let [feeder, cube, drain] =
            [Pipe::Mte1, Pipe::Cube, Pipe::Fix].map(|pipe| Queue::of(core.index, pipe));
        operands.product_flags(0).for_each(|id| self.wait_flag(core, pc, [Pipe::Mte2, Pipe::Mte1], id));
        core.products += 1;
        match operands.product_flags(5).nth(core.products % 2) {
            Some(id) => self.wait_flag(core, pc, [Pipe::Cube, Pipe::Mte1], id),
            None => self.pipes.order(cube, feeder),
        }
        if operands.unit_flag() {
            self.pipes.order_accesses(drain, cube);
        }
        let cost = self.meter.as_ref().map(|meter| meter.product(operands)).unwrap_or_default();
        self.occupy(core, pc, Pipe::Mte1, cost.feeding / cost.steps.max(1.0));
        self.pipes.order(feeder, cube);
        self.occupy(core, pc, Pipe::Cube, cost.total);
        // The later steps are fed while the earlier are multiplied.
        let (fed, multiplied) = (self.pipes.of(feeder).cycle, self.pipes.of(cube).cycle);
        let rest = (multiplied - 2.0 * cost.total / cost.steps.max(1.0) - fed)
            .max(cost.feeding * (1.0 - 1.0 / cost.steps.max(1.0)));
        self.occupy(core, pc, Pipe::Mte1, rest);
        if operands.unit_flag() {
            self.pipes.order(drain, cube);
        }
    }

    fn product_access(
        &mut self,
        core: &Core,
        pc: Pc,
        operands: &Operands,
        compute: impl FnOnce(&mut Memory),
    ) {
        let [feeder, cube] = [Pipe::Mte1, Pipe::Cube].map(|pipe| Queue::of(core.index, pipe));
        let adds_to = &operands.targets[..usize::from(!operands.starts_sum())];
        self.access_through(pc, [feeder, cube], &operands.sources, adds_to, &operands.targets, compute);
        operands.product_flags(2).for_each(|id| self.set_flag(core, pc, [Pipe::Mte1, Pipe::Mte2], id));
        match operands.product_flags(5).nth(core.products % 2) {
            Some(id) => self.set_flag(core, pc, [Pipe::Cube, Pipe::Mte1], id),
            None => self.pipes.order_accesses(cube, feeder),
        }
    }

    /// With the unit flag, L0C is emptied fractal by fractal as the last product fills it.
    fn drain_with_product(&mut self, core: &Core, pc: Pc, routine: Routine, operands: &Operands) {
        let [cube, drain] = [Pipe::Cube, Pipe::Fix].map(|pipe| Queue::of(core.index, pipe));
        let cycles =
            self.meter.as_mut().map_or(0.0, |meter| meter.routine(pc, routine, operands, core.weight));
        let overlap = self.meter.as_ref().map_or(0.0, |meter| meter.last_step_cycles().min(cycles));
        let earliest = self.pipes.of(cube).cycle - overlap;
        self.pipes.order_accesses(cube, drain);
        self.pipes.of(drain).cycle = self.pipes.of(drain).cycle.max(earliest);
        self.occupy(core, pc, Pipe::Fix, cycles);
    }

    /// Notes what is outside its memory, and what is written. False for a read outside.
    pub fn check_bounds(&mut self, pc: Pc, view: &View, is_write: bool) -> bool {
        if view.marks & mark::UNKNOWN != 0 {
            if let (Space::Tensor(_), Some(coverage)) = (view.space, &mut self.coverage) {
                coverage.lose(self.stage, pc, view, is_write);
            }
            return true;
        }
        if let (true, Space::Tensor(_), Some(coverage)) = (is_write, view.space, &mut self.coverage) {
            self.steps += coverage.add(self.stage, pc, view, &self.memory);
        }
        if self.memory.holds(view) {
            return true;
        }
        let (bounds, span, name) =
            (self.memory.bounds(view.space), view.span(), self.launch.space_name(view.space));
        let distance = match span.start < bounds.start {
            true => format!("{} bytes before the start of {name}", bounds.start.saturating_sub(span.start)),
            false => format!("up to {} bytes past the end of {name}", span.end.saturating_sub(bounds.end)),
        };
        let said =
            format!("program {} {} {distance}", self.program, if is_write { "writes" } else { "reads" });
        if view.marks & mark::WRAPPED != 0 {
            let cure = "convert the program's number or the index to tl.int64 before multiplying";
            self.report(
                FindingKind::OffsetOverflow,
                pc,
                format!("an offset overflows 32 bits, so {said}; {cure}"),
            );
        } else if is_write {
            self.report(FindingKind::OutOfBoundsWrite, pc, said);
        } else if self.gaps.guess.or(self.gaps.open_loop).is_none() && matches!(view.space, Space::Tensor(_))
        {
            let (place, said) =
                (self.launch.place(self.stage, pc), format!("{said}; a chip may fault, so mask the load"));
            Finding::warning(FindingKind::OutOfBoundsRead, place, said).add_to(&mut self.findings);
        }
        is_write
    }
}
