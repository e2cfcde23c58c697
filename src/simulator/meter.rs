//! The cycles of each operation, by the model's rates, and where a program's time goes.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::pipes::Queue;
use super::routines::Operands;
use super::view::{BLOCK, Local, Space, View, mark};
use crate::device::Device;
use crate::model::cycles::{self, Product};
use crate::plan::{Binary, Kind, Pc, Routine, Unit};

/// A timeline ends after so many activities.
const MAX_ACTIVITIES: usize = 20_000;
/// So many tiles of each core of a chip fit L2 together, whatever their size.
const RECENT_TILES: usize = 16;

pub struct Span {
    pub queue: Queue,
    pub pc: Pc,
    pub start: f64,
    pub cycles: f64,
}

/// The account of one program. Each figure counts the skipped turns of its loops too.
pub struct Meter<'a> {
    device: &'a Device,
    /// The share of loads from tensors that wait for HBM.
    waiting: f64,
    /// The program's latest tiles, which L2 still holds. None where `waiting` counts such hits already.
    recent: Option<VecDeque<View>>,
    pub busy: [f64; Queue::COUNT],
    /// By core and operation.
    pub cycles_at: FxHashMap<(u8, Pc), f64>,
    /// By waiter and sender.
    pub waits: BTreeMap<[Queue; 2], f64>,
    /// Copies through the workspace, and waits for another core.
    pub handovers: FxHashSet<Pc>,
    /// Bytes read and written, by tensor.
    pub traffic: BTreeMap<u16, [f64; 2]>,
    /// While it held the lock, which programs take one at a time.
    pub locked_cycles: f64,
    pub timeline: Vec<Span>,
    last_step: std::cell::Cell<f64>,
    /// Of the 950's vector functions, and the instructions of the one being counted.
    functions: FxHashMap<usize, f64>,
    instructions: [f64; 2],
}

impl<'a> Meter<'a> {
    pub fn new(device: &'a Device, waiting: f64, follows_reuse: bool) -> Self {
        Self {
            device,
            waiting,
            recent: follows_reuse.then(VecDeque::new),
            busy: [0.0; Queue::COUNT],
            cycles_at: FxHashMap::default(),
            waits: BTreeMap::new(),
            handovers: FxHashSet::default(),
            traffic: BTreeMap::new(),
            locked_cycles: 0.0,
            timeline: Vec::new(),
            last_step: 0.0.into(),
            functions: FxHashMap::default(),
            instructions: [0.0; 2],
        }
    }

    pub fn busy(&mut self, queue: Queue, pc: Pc, start: f64, cycles: f64, weight: f64) {
        self.busy[queue.index()] += cycles * weight;
        *self.cycles_at.entry((queue.core(), pc)).or_default() += cycles * weight;
        let has_room = self.timeline.len() < MAX_ACTIVITIES;
        match self.timeline.last_mut() {
            // A scalar loop is one activity.
            Some(last)
                if last.queue == queue
                    && cycles <= cycles::SCALAR_GLOBAL
                    && queue.pipe() == crate::plan::Pipe::Scalar =>
            {
                last.cycles = start + cycles - last.start;
            }
            _ if has_room && cycles > 0.0 => self.timeline.push(Span { queue, pc, start, cycles }),
            _ => {}
        }
    }

    pub fn waited(&mut self, waiter: Queue, sender: Queue, pc: Pc, cycles: f64) {
        *self.waits.entry([waiter, sender]).or_default() += cycles;
        if waiter.core() != sender.core() {
            self.handovers.insert(pc);
            *self.cycles_at.entry((waiter.core(), pc)).or_default() += cycles;
        }
    }

    pub fn moved(&mut self, view: &View, is_write: bool, weight: f64) {
        if let Space::Tensor(tensor) = view.space {
            self.traffic.entry(tensor).or_default()[usize::from(is_write)] +=
                weight * (view.count() * view.elem.bytes()) as f64;
        }
    }

    /// Notes a tile of global memory. True if the program has just read or written it.
    fn touch(&mut self, tile: &View) -> bool {
        let Some(recent) = self.recent.as_mut().filter(|_| tile.marks & mark::UNKNOWN == 0) else {
            return false;
        };
        let earlier = recent.iter().position(|earlier| earlier.covers(tile)).and_then(|at| recent.remove(at));
        recent.push_front(earlier.unwrap_or(*tile));
        recent.truncate(RECENT_TILES);
        earlier.is_some()
    }

    pub fn routine(&mut self, pc: Pc, routine: Routine, operands: &Operands, weight: f64) -> f64 {
        let is_global = |view: &View| matches!(view.space, Space::Tensor(_) | Space::Local(Local::Workspace));
        let (global, local, is_write) = match operands.passed[..] {
            [source, target] if is_global(&source) => (source, target, false),
            [source, target] if is_global(&target) => (target, source, true),
            [source, target] if source.space != target.space => {
                self.handovers.insert(pc);
                return cycles::direct_handover((target.count() * target.elem.bytes()) as f64);
            }
            [] => return 0.0,
            _ => return vector_cycles(routine, operands),
        };
        let is_handover = global.space == Space::Local(Local::Workspace);
        let is_in_l2 = is_handover || self.touch(&global);
        if is_write || !is_in_l2 {
            self.moved(&global, is_write, weight);
        }
        self.handovers.extend(is_handover.then_some(pc));
        let unit = if let Space::Local(Local::Ub(_)) = local.space { Unit::Vector } else { Unit::Cube };
        // Rows go to L1 one by one, even where they lie back to back.
        let (rows, width, stride) = rows_of(&if unit == Unit::Vector { global.merged() } else { global });
        let copy = cycles::Copy { rows, width, stride, itemsize: global.elem.bytes() as f64, unit };
        match (rows * width > 0.0, is_write) {
            (false, _) => 0.0,
            (true, true) => cycles::store(self.device, &copy),
            (true, false) => cycles::load(self.device, &copy, if is_in_l2 { 0.0 } else { self.waiting }),
        }
    }

    pub fn product(&self, operands: &Operands) -> Product {
        let ([m, k, n], whole) = (operands.product_sizes(), &operands.passed);
        // Sizes that depend on missing data are taken as the buffers'.
        let [a, c] = [0, 1].map(|side| whole[side].count() as f64);
        let rows = (whole[1].axis(1).0 * whole[1].axis(2).0) as f64;
        let sizes = match operands.is_known {
            true if m * k * n == 0 => return Product::default(),
            true => [rows, n as f64, k as f64],
            false => [rows, c / rows, a / rows],
        };
        let product =
            cycles::product(self.device, sizes.map(|size| size.max(1.0)), whole[0].elem.bytes() as f64);
        self.last_step.set(product.total / product.steps);
        product
    }

    pub fn last_step_cycles(&self) -> f64 {
        self.last_step.get()
    }

    pub fn function_cycles(&self, function: usize) -> Option<f64> {
        self.functions.get(&function).copied()
    }

    pub fn begin_function(&mut self, function: usize) {
        self.functions.insert(function, 0.0);
        self.instructions = [0.0; 2];
    }

    pub fn instruction(&mut self, moves_data: bool) {
        self.instructions[usize::from(moves_data)] += 1.0;
    }

    /// Loads and stores run beside the arithmetic.
    pub fn end_function(&mut self, function: usize) -> f64 {
        let cycles = cycles::VECTOR_ISSUE + self.instructions[0].max(self.instructions[1]);
        self.functions.insert(function, cycles);
        cycles
    }
}

/// Rows of neighbouring elements, their width and their stride.
fn rows_of(view: &View) -> (f64, f64, f64) {
    let mut axes = view.axes().rev().filter(|(size, _)| *size != 1).peekable();
    let width = axes.next_if(|(_, stride)| *stride == 1).map_or(1, |(size, _)| size);
    let stride = axes.peek().map_or(width, |(_, stride)| stride.saturating_abs());
    (axes.map(|(size, _)| size as f64).product(), width as f64, stride as f64)
}

fn vector_cycles(routine: Routine, operands: &Operands) -> f64 {
    // Times a plain instruction's. Division and reduction are from the curves of Ascend/mskpp; the rest are assumed.
    let slowness = match routine.kind {
        Kind::Binary(Binary::Div, _) => 2.0,
        Kind::Reduce { .. } | Kind::ArgReduce { .. } => 3.5,
        Kind::Transpose(_) => 4.0,
        Kind::Gather | Kind::Sort { .. } => 8.0,
        _ => 1.0,
    };
    // The vector unit takes each row in whole blocks.
    let bytes = |view: &View| {
        let (rows, width, _) = rows_of(&view.merged());
        rows * (width * f64::from(view.elem.bits()) / 8.0 / BLOCK as f64).ceil() * BLOCK as f64
    };
    cycles::vector(slowness * operands.passed.iter().map(bytes).fold(0.0, f64::max))
}
