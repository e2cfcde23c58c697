//! Runs one program at a time: its cores take turns, each until it must wait for another.

use super::addresses::Coverage;
use super::hazards::Hazards;
use super::memory::{Contents, Memory};
use super::meter::Meter;
use super::pipes::{Pipes, Queue};
use super::registers::{Registers, Scalar};
use super::shorten::Turns;
use super::view::{Local, Space, View};
use super::{Argument, Finding, FindingKind, Halt, Launch, Stage};
use crate::model::cycles;
use crate::plan::{Elem, Function, Op, Parameter, Pc, Pipe, Plan, Slot, Unit};

/// Steps between two looks at the caller's wish to stop.
const STEPS_BETWEEN_LOOKS: u64 = 1 << 16;
/// A core that has run this many signals ahead lets the others catch up.
const MAX_PENDING_FLAGS: usize = 256;

pub struct Core {
    /// 0 for the cube core.
    pub index: u8,
    pub registers: Registers,
    start: Pc,
    /// None once it has returned.
    pc: Option<Pc>,
    pub loops: Vec<Turns>,
    /// How many turns of shortened loops the present one stands for.
    pub weight: f64,
    /// The time of the turns that were skipped.
    pub skipped_cycles: f64,
    /// Products so far, which take turns at the halves of L0A and L0B.
    pub products: usize,
}

impl Core {
    fn new(index: u8, function: &Function) -> Self {
        let (registers, loops) = (Registers::of(function), Vec::new());
        Self {
            index,
            registers,
            start: function.start,
            pc: None,
            loops,
            weight: 1.0,
            skipped_cycles: 0.0,
            products: 0,
        }
    }
}

/// Where missing data kept the simulator from following a program exactly.
#[derive(Clone, Copy, Default)]
pub struct Gaps {
    /// A loop whose length is not known.
    pub open_loop: Option<Pc>,
    /// A branch, address or mask that is not known.
    pub guess: Option<Pc>,
    pub is_shortened: bool,
}

pub struct Machine<'a> {
    pub launch: &'a Launch<'a>,
    pub stage: usize,
    pub program: u64,
    cores: Vec<Core>,
    pub memory: Memory<'a>,
    /// For each operation, whether its data are computed. With no tensors, only those that steer are.
    pub computed: Vec<bool>,
    pub computes: bool,
    /// Where only a slice of the plan runs: for each operation, the next one that does. Flags are then ignored.
    skips: Option<Vec<Pc>>,
    pub pipes: Pipes,
    /// The number of the latest access.
    pub serial: u32,
    pub holds_lock: bool,
    pub hazards: Hazards,
    pub meter: Option<Meter<'a>>,
    pub coverage: Option<Coverage>,
    /// Long loops skip whole periods of this many turns.
    pub period: Option<i64>,
    pub steps: u64,
    pub max_steps: u64,
    next_look: u64,
    /// Of the latest program.
    pub gaps: Gaps,
    pub findings: Vec<Finding>,
    pub is_deadlocked: bool,
}

impl<'a> Machine<'a> {
    pub fn new(launch: &'a Launch<'a>, allocations: Vec<Contents<'a>>) -> Self {
        Self {
            launch,
            stage: 0,
            program: 0,
            cores: Vec::new(),
            memory: Memory::new(launch, allocations),
            computed: Vec::new(),
            computes: true,
            skips: None,
            pipes: Pipes::default(),
            serial: 0,
            holds_lock: false,
            hazards: Hazards::Ignored,
            meter: None,
            coverage: None,
            period: None,
            steps: 0,
            max_steps: u64::MAX,
            next_look: 0,
            gaps: Gaps::default(),
            findings: Vec::new(),
            is_deadlocked: false,
        }
    }

    pub fn current(&self) -> &'a Stage {
        &self.launch.stages[self.stage]
    }

    pub fn plan(&self) -> &'a Plan {
        &self.current().plan
    }

    /// Notes an error, unless it may be the fruit of a guess.
    pub fn report(&mut self, kind: FindingKind, pc: Pc, message: String) {
        if self.gaps.guess.is_none() && self.gaps.open_loop.is_none() {
            Finding::error(kind, self.launch.place(self.stage, pc), message).add_to(&mut self.findings);
        }
    }

    /// Every program of every stage, in order.
    pub fn run_all(&mut self) -> Result<(), Halt> {
        for stage in 0..self.launch.stages.len() {
            self.begin_stage(stage)?;
            for program in 0..self.current().programs(self.launch.device) {
                self.run_program(program)?;
                if self.is_deadlocked {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub fn begin_stage(&mut self, stage: usize) -> Result<(), Halt> {
        (self.stage, self.skips) = (stage, None);
        let plan = self.plan();
        let vector_cores = if plan.unit() == Unit::Mix { plan.vector_cores as u8 } else { 1 };
        let units = [(0, Unit::Cube)].into_iter().chain((1..=vector_cores).map(|core| (core, Unit::Vector)));
        let entries = units.filter_map(|(core, unit)| Some((core, plan.entry(unit)?)));
        self.cores = entries.map(|(core, function)| self.bind(core, function)).collect::<Result<_, _>>()?;
        self.memory.lay_out(self.launch, plan);
        self.computed =
            if self.memory.is_whole() { vec![true; plan.ops.len()] } else { plan.steering_accesses() };
        self.computes = self.computed.contains(&true);
        self.hazards.begin_stage(self.serial);
        Ok(())
    }

    /// For the rest of the stage, runs only what the addresses in global memory depend on.
    pub fn keep_to_addresses(&mut self) {
        let mut skips: Vec<Pc> = (0..self.plan().ops.len()).collect();
        let (needed, mut next) = (self.plan().address_slice(), skips.len());
        for (skip, is_needed) in skips.iter_mut().zip(needed).rev() {
            next = if is_needed { *skip } else { next };
            *skip = next;
        }
        self.skips = Some(skips);
    }

    fn bind(&self, index: u8, function: &Function) -> Result<Core, Halt> {
        let (mut core, stage) = (Core::new(index, function), self.current());
        let grid = stage.grid.map(|size| Argument::Int(size as i64));
        let mut arguments = stage.arguments.iter().chain(&grid);
        let mismatch =
            || Halt::Unsupported(format!("cannot match the arguments of {} to its plan", stage.name));
        for (slot, parameter) in &function.parameters {
            if let Parameter::Workspace | Parameter::Runtime = parameter {
                core.registers.set_view(*slot, View::at(Space::Local(Local::Runtime), 0, Elem::I8));
                continue;
            }
            let bits = match (*parameter, *arguments.next().ok_or_else(mismatch)?) {
                (Parameter::Tensor(elem), Argument::Pointer(tensor, offset)) => {
                    let start = self.launch.tensors.get(tensor).ok_or_else(mismatch)?.start + offset;
                    let view = View::at(Space::Tensor(tensor as u16), start, elem);
                    core.registers.set_view(*slot, view.with_axes([(i64::MAX, 1)]));
                    continue;
                }
                (Parameter::Scalar(elem), Argument::Int(value)) if !elem.is_float() => elem.wrap(value),
                (Parameter::Scalar(elem), Argument::Int(value)) => elem.float_bits(value as f64),
                (Parameter::Scalar(elem), Argument::Float(value)) if elem.is_float() => {
                    elem.float_bits(value)
                }
                _ => return Err(mismatch()),
            };
            core.registers.set(*slot, Scalar::known(bits));
        }
        arguments.next().map_or(Ok(core), |_| Err(mismatch()))
    }

    /// Gives its cycles.
    pub fn run_program(&mut self, program: u64) -> Result<f64, Halt> {
        (self.program, self.pipes, self.gaps) = (program, Pipes::default(), Gaps::default());
        (self.holds_lock, self.is_deadlocked) = (false, false);
        if self.computes {
            self.memory.forget_locals();
        }
        self.hazards.begin_program(self.serial);
        let (mut cores, plan) = (std::mem::take(&mut self.cores), self.plan());
        // The plan adds the program's own offset.
        let start = (program as i64).wrapping_mul(plan.workspace_bytes as i64).wrapping_neg();
        for core in &mut cores {
            (core.pc, core.weight, core.skipped_cycles) = (Some(core.start), 1.0, 0.0);
            core.loops.clear();
            let function = plan.entry(if core.index == 0 { Unit::Cube } else { Unit::Vector });
            let parameters = function.iter().flat_map(|function| &function.parameters);
            for (slot, _) in parameters.filter(|(_, parameter)| *parameter == Parameter::Workspace) {
                core.registers.set_view(*slot, View::at(Space::Local(Local::Workspace), start, Elem::I8));
            }
        }
        let ran = self.take_turns(&mut cores);
        let cycles =
            cores.iter().map(|core| self.pipes.end(core.index) + core.skipped_cycles).fold(0.0, f64::max);
        self.cores = cores;
        ran.map(|()| cycles)
    }

    fn take_turns(&mut self, cores: &mut [Core]) -> Result<(), Halt> {
        while !self.is_deadlocked && cores.iter().any(|core| core.pc.is_some()) {
            let before = self.steps;
            cores.iter_mut().try_for_each(|core| self.run_core(core))?;
            if let Some(core) = cores.iter().find(|core| core.pc.is_some()).filter(|_| self.steps == before) {
                let waiter = Queue::of(core.index, Pipe::Scalar).core_name();
                self.deadlock(
                    core.pc.unwrap_or_default(),
                    format!("the {waiter} waits for a signal that no core sends"),
                );
            }
        }
        if let Some(flag) = self.pipes.flags.front().filter(|_| !self.is_deadlocked).copied() {
            let (from, id) = (flag.from.pipe(), flag.id);
            let message = format!(
                "flag {id} of the {from} pipe is never waited for, so it is left set for the next program"
            );
            self.report(FindingKind::Flag, flag.set_at, message);
        }
        Ok(())
    }

    fn deadlock(&mut self, pc: Pc, message: String) {
        self.is_deadlocked = true;
        self.report(FindingKind::Deadlock, pc, message);
    }

    /// Until it returns, or must let another core run.
    fn run_core(&mut self, core: &mut Core) -> Result<(), Halt> {
        let ops = &self.plan().ops;
        while let Some(pc) = core.pc.filter(|_| !self.is_deadlocked) {
            if self.steps >= self.next_look {
                self.look()?;
            }
            let pc = self.skips.as_ref().map_or(pc, |skips| skips[pc]);
            core.pc = Some(pc + 1);
            match &ops[pc] {
                Op::ProgramIndex(to) => core.registers.set(*to, Scalar::known(self.program as i64)),
                Op::VectorCoreIndex(to) => {
                    core.registers.set(*to, Scalar::known(core.index.saturating_sub(1).into()))
                }
                Op::For { counter, bounds, end, .. } => {
                    if !self.enter_loop(core, pc, *counter, *bounds) {
                        core.pc = Some(end + 1);
                    }
                }
                Op::Next { start } => {
                    if self.turn_loop(core, *start) {
                        core.pc = Some(start + 1);
                    }
                }
                Op::Branch { condition, otherwise, guess, ends_loop } => {
                    let condition = core.registers.get(*condition);
                    if !condition.is_known() {
                        (if *ends_loop { &mut self.gaps.open_loop } else { &mut self.gaps.guess })
                            .get_or_insert(pc);
                    }
                    if !(if condition.is_known() { condition.bits != 0 } else { *guess }) {
                        core.pc = Some(*otherwise);
                    }
                }
                Op::Jump(target) => core.pc = Some(*target),
                Op::Return => core.pc = None,
                Op::Load { to, from, indices } => {
                    self.load(core, pc, *to, core.registers.element(*from, indices))
                }
                Op::Store { value, into, indices } => {
                    self.store(core, pc, *value, core.registers.element(*into, indices))
                }
                Op::Call { routine, operands } => self.call(core, pc, *routine, operands)?,
                Op::SetFlag { pipes, id } => self.set_flag(core, pc, *pipes, core.registers.get(*id).bits),
                Op::WaitFlag { pipes, id } => self.wait_flag(core, pc, *pipes, core.registers.get(*id).bits),
                Op::Barrier => self.pipes.barrier(core.index),
                Op::Signal { pipe, id } => {
                    for partner in self.partners(core) {
                        let (from, to) = (Queue::of(core.index, *pipe), Queue::of(partner, Pipe::Scalar));
                        self.pipes.set(from, to, core.registers.get(*id).bits, pc, cycles::SIGNAL);
                    }
                    if self.pipes.flags.len() > MAX_PENDING_FLAGS {
                        self.steps += self.pipes.flags.len() as u64;
                        return Ok(());
                    }
                }
                Op::Await { id } => {
                    if !self.receive(core, pc, core.registers.get(*id).bits) {
                        core.pc = Some(pc);
                        return Ok(());
                    }
                }
                Op::VectorFunction { function, operands } => {
                    self.vector_function(core, pc, *function, operands)?
                }
                Op::Instruction { moves_data } => {
                    self.meter.iter_mut().for_each(|meter| meter.instruction(*moves_data))
                }
                Op::Unknown { results, .. } => {
                    results.iter().for_each(|slot| core.registers.set(*slot, Scalar::UNKNOWN))
                }
                op => core.registers.compute(op, pc, core.index),
            }
            self.steps += 1;
        }
        Ok(())
    }

    fn look(&mut self) -> Result<(), Halt> {
        if self.steps >= self.max_steps {
            return Err(Halt::OutOfSteps);
        }
        self.next_look = self.max_steps.min(self.steps + STEPS_BETWEEN_LOOKS);
        if (self.launch.should_stop)() { Err(Halt::Stopped) } else { Ok(()) }
    }

    /// Allows so many steps more.
    pub fn allow_steps(&mut self, count: u64) {
        (self.max_steps, self.next_look) = (self.steps.saturating_add(count), 0);
    }

    pub fn set_flag(&mut self, core: &Core, pc: Pc, pipes: [Pipe; 2], id: i64) {
        if self.skips.is_some() {
            return;
        }
        let [from, to] = pipes.map(|pipe| Queue::of(core.index, pipe));
        if let Some(earlier) = self.pipes.find(to, id, |sender| sender == from) {
            self.pipes.flags.remove(earlier);
            let [from, to] = pipes;
            self.report(
                FindingKind::Flag,
                pc,
                format!("flag {id} from the {from} pipe to the {to} pipe is set twice with no wait between"),
            );
        }
        self.pipes.set(from, to, id, pc, 0.0);
    }

    pub fn wait_flag(&mut self, core: &Core, pc: Pc, pipes: [Pipe; 2], id: i64) {
        let [from, to] = pipes.map(|pipe| Queue::of(core.index, pipe));
        match self.pipes.find(to, id, |sender| sender == from) {
            Some(place) => self.take_flag(core, pc, place),
            None if self.skips.is_some() || self.gaps.guess.is_some() || self.gaps.open_loop.is_some() => {}
            None => {
                let [from, to] = pipes;
                self.deadlock(
                    pc,
                    format!("the {to} pipe waits for flag {id} of the {from} pipe, which is not set"),
                );
            }
        }
    }

    fn take_flag(&mut self, core: &Core, pc: Pc, place: usize) {
        let idle_from = self.pipes.end(core.index);
        if let (Some((flag, mut waited)), Some(meter)) = (self.pipes.take(place), &mut self.meter) {
            if flag.to.pipe() == Pipe::Scalar {
                // It runs ahead of its core, which loses nothing until the other pipes have run dry.
                waited = waited.min(self.pipes.of(flag.to).cycle - idle_from).max(0.0);
            }
            meter.waited(flag.to, flag.from, pc, waited * core.weight);
        }
    }

    /// A cube core's signal reaches each vector core, and it waits for one from each.
    fn partners(&self, core: &Core) -> std::ops::RangeInclusive<u8> {
        if core.index == 0 { 1..=self.plan().vector_cores as u8 } else { 0..=0 }
    }

    /// False if a signal has yet to be sent.
    fn receive(&mut self, core: &Core, pc: Pc, id: i64) -> bool {
        let to = Queue::of(core.index, Pipe::Scalar);
        let find = |pipes: &Pipes, partner: u8| pipes.find(to, id, |sender| sender.core() == partner);
        let has_all = self.partners(core).all(|partner| find(&self.pipes, partner).is_some());
        for partner in self.partners(core).filter(|_| has_all) {
            find(&self.pipes, partner).into_iter().for_each(|place| self.take_flag(core, pc, place));
        }
        has_all
    }

    /// A 950's vector function is run once, to count its instructions.
    fn vector_function(
        &mut self,
        core: &Core,
        pc: Pc,
        function: usize,
        operands: &[Slot],
    ) -> Result<(), Halt> {
        let Some(meter) = &mut self.meter else { return Ok(()) };
        let cycles = match meter.function_cycles(function) {
            Some(cycles) => cycles,
            None => {
                meter.begin_function(function);
                let Some(callee) = self.plan().functions.get(function) else { return Ok(()) };
                let (mut inner, gaps) = (Core::new(core.index, callee), self.gaps);
                inner.pc = Some(callee.start);
                for ((slot, _), operand) in callee.parameters.iter().zip(operands) {
                    inner.registers.set(*slot, core.registers.get(*operand));
                }
                self.run_core(&mut inner)?;
                self.gaps = gaps;
                self.meter.as_mut().map_or(0.0, |meter| meter.end_function(function))
            }
        };
        self.occupy(core, pc, Pipe::Vector, cycles);
        Ok(())
    }

    /// Gives a pipe so much work.
    pub fn occupy(&mut self, core: &Core, pc: Pc, pipe: Pipe, cycles: f64) {
        let queue = Queue::of(core.index, pipe);
        let progress = self.pipes.issue(queue);
        if let Some(meter) = &mut self.meter {
            meter.busy(queue, pc, progress.cycle + core.skipped_cycles, cycles, core.weight);
            progress.cycle += cycles;
        }
    }
}
