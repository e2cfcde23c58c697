//! The time of one launch on an Ascend chip: each pipe's cycles on the busiest core, overlapped as the buffers
//! allow, and bounded by what L2, HBM and the dispatcher can feed to all cores.

use super::cycles::{Product, direct_handover, vector};
use super::estimate::{Estimate, Pipe, overlapped};
use super::grid::GridLoad;
use super::reuse;
use super::work::{Action, Per, Transfer, Unit, Work, round_up};
use crate::device::{Device, Family, Memory};

/// The constants that are fitted to published measurements by `benches/model_time`.
#[derive(Clone, Copy, Debug)]
pub struct Constants {
    /// Programs are started one after another.
    pub dispatch_us: f64,
    /// A copy engine's time for one aligned request of up to a line, to read and to write.
    pub request_cycles: f64,
    pub write_request_cycles: f64,
    /// A cube core's rate from HBM. Its two vector cores share as much.
    pub miss_bytes_per_cycle: f64,
    /// Of the cores that want the same missing line, the most that wait for it; the rest come late and hit.
    pub waiting_cores: f64,
    /// L2's rate, for each cube core of the chip, on data that no other core has just read.
    pub stream_bytes_per_cycle: f64,
    /// The share of the data sheet's bandwidth that is reached.
    pub hbm_efficiency: f64,
    /// Issuing one step from L1 through L0.
    pub cube_step_cycles: f64,
    /// The least that such a step takes, however small.
    pub least_step_cycles: f64,
}

pub const CALIBRATED: Constants = Constants {
    dispatch_us: 0.040,
    request_cycles: 3.55,
    write_request_cycles: 11.1,
    miss_bytes_per_cycle: 48.5,
    waiting_cores: 2.8,
    stream_bytes_per_cycle: 57.8,
    hbm_efficiency: 0.84,
    cube_step_cycles: 36.0,
    least_step_cycles: 135.0,
};

/// From the single-core curves of Ascend/mskpp: the fixed cost of a copy, and the widths of the paths on a core.
const COPY_CYCLES: f64 = 190.0;
const L0A_BYTES_PER_CYCLE: f64 = 256.0;
pub(super) const VECTOR_BYTES_PER_CYCLE: f64 = 256.0;
pub(super) const L0C_TO_UB_BYTES_PER_CYCLE: f64 = 114.0;
const LINE_BYTES: f64 = 512.0;

/// Bytes a cycle that differ between generations, from the same curves. Loads and stores are between L2 and a cube
/// core, then a vector core.
struct Rates {
    load: [f64; 2],
    store: [f64; 2],
    l0b: f64,
}

const RATES_910: Rates = Rates { load: [166.0, 49.0], store: [131.0, 77.0], l0b: 128.0 };
const RATES_950: Rates = Rates { load: [244.0, 101.0], store: [137.0, 70.0], l0b: 241.0 };

/// The shortest published Triton kernel takes 2.15 us, of which its 16 programs account for about 1.
pub const LAUNCH_US: f64 = 1.2;

/// Assumed, for want of measurements: starting a vector instruction and draining it, one element of a scalar
/// loop, and a signal between cores.
pub(super) const VECTOR_ISSUE_CYCLES: f64 = 30.0;
pub(super) const SCALAR_CYCLES: f64 = 20.0;
pub(super) const SIGNAL_CYCLES: f64 = 300.0;

/// The requests that a row of `bytes` takes, when it is cut into naturally aligned pieces of up to a line: each
/// halving of its alignment adds half a piece at either end.
fn requests(bytes: f64, alignment: f64) -> f64 {
    (bytes / LINE_BYTES + (bytes.min(LINE_BYTES) / alignment).log2().max(0.0)).max(1.0)
}

/// The busiest core of a launch.
pub(super) struct Core<'a> {
    work: &'a Work,
    device: &'a Device,
    constants: &'a Constants,
    /// Tiles that it takes.
    turns: f64,
    rates: &'a Rates,
    /// The share of its loads that wait for HBM.
    waiting: f64,
    /// Vector cores that share one program's vector work.
    vector_lanes: f64,
}

/// Cycles of copying in, computing and copying out, on a cube core and on a vector core.
type Cycles = [[f64; 3]; 2];
const CUBE: usize = 0;
const VECTOR: usize = 1;
const IN: usize = 0;
const COMPUTE: usize = 1;
const OUT: usize = 2;

fn side(unit: Unit) -> usize {
    if unit == Unit::Cube { CUBE } else { VECTOR }
}

impl<'a> Core<'a> {
    /// For the cycles of single operations.
    pub(super) fn unshared(work: &'a Work, device: &'a Device, waiting: f64) -> Self {
        let rates = if device.family == Family::Ascend950 { &RATES_950 } else { &RATES_910 };
        Self { work, device, constants: &CALIBRATED, turns: 1.0, rates, waiting, vector_lanes: 1.0 }
    }

    /// `request_cycles` are a cube core's; its two vector cores share one engine's worth.
    fn copy(&self, copy: &Transfer, request_cycles: f64, cycles_per_byte: f64) -> f64 {
        let (rows, row) = (copy.rows.over(self.turns), copy.width.over(self.turns) * copy.itemsize);
        let is_one_run = copy.width.largest >= copy.stride;
        let requests = match copy.unit {
            Unit::Vector if is_one_run => rows * row / LINE_BYTES,
            // Rows go to L1 one by one, even where they lie back to back.
            _ if is_one_run && row < LINE_BYTES / 4.0 => rows,
            _ => rows * requests(row, copy.alignment()),
        };
        let (slowness, cores) = if copy.unit == Unit::Cube { (1.0, 1.0) } else { (2.0, self.vector_lanes) };
        COPY_CYCLES + overlapped(requests * request_cycles * slowness, rows * row * cycles_per_byte) / cores
    }

    pub(super) fn store(&self, copy: &Transfer) -> f64 {
        self.copy(copy, self.constants.write_request_cycles, 1.0 / self.rates.store[side(copy.unit)])
    }

    pub(super) fn load(&self, load: &Transfer) -> f64 {
        // A masked tile's whole buffer is cleared first.
        let clearing =
            load.rows.by(load.width).ragged * (COPY_CYCLES + load.block_bytes() / VECTOR_BYTES_PER_CYCLE);
        let (hit, miss) = (
            self.rates.load[side(load.unit)],
            self.constants.miss_bytes_per_cycle / [1.0, 2.0][side(load.unit)],
        );
        let cycles_per_byte = (1.0 - self.waiting) / hit + self.waiting / miss;
        load.repeats * (self.copy(load, self.constants.request_cycles, cycles_per_byte) + clearing)
    }

    pub(super) fn dot(&self, [m, n, k]: [f64; 3], itemsize: f64) -> Product {
        let (m, n, k) = (round_up(m, 16.0), round_up(n, 16.0), round_up(k, 32.0 / itemsize));
        let cube = m * n * k * itemsize * itemsize.max(2.0) / (2.0 * self.device.fp16_flops_per_cycle());

        let feeding = k * itemsize * (m / L0A_BYTES_PER_CYCLE + n / self.rates.l0b);
        // The halves of L0A and L0B take turns.
        let deepest = self.device.capacity(Memory::L0a) as f64 / 2.0 / (m.max(n) * itemsize);
        let depth = self.work.l0_depth.unwrap_or(((deepest / 16.0).floor() * 16.0).max(16.0));
        let steps = (k / depth).ceil();
        let total = (cube.max(feeding) + steps * self.constants.cube_step_cycles)
            .max(steps * self.constants.least_step_cycles);
        Product { total, feeding, steps }
    }

    fn is_950(&self) -> bool {
        self.device.family == Family::Ascend950
    }

    fn cycles(&self, action: &Action) -> Cycles {
        let mut cycles = Cycles::default();

        match action {
            Action::Load(load) => cycles[side(load.unit)][IN] = self.load(load),
            Action::Store(copy) => cycles[side(copy.unit)][OUT] = self.store(copy),
            Action::Handover { bytes } if self.is_950() => {
                cycles[CUBE][OUT] = SIGNAL_CYCLES + direct_handover(*bytes)
            }
            Action::Handover { bytes } => {
                cycles[CUBE][OUT] = COPY_CYCLES + SIGNAL_CYCLES + bytes / self.rates.store[CUBE];
                cycles[VECTOR][IN] = COPY_CYCLES + bytes / (self.rates.load[VECTOR] * self.vector_lanes);
            }
            Action::Dot { m, n, k, itemsize, .. } => {
                // The 950's plans multiply whole blocks; the others' only what is inside the masks.
                let sizes = [m, n, k].map(|size| {
                    if self.is_950() && size.ragged > 0.0 { size.block } else { size.over(self.turns) }
                });
                cycles[CUBE][COMPUTE] = self.dot(sizes, *itemsize).total;
            }
            Action::Vector { elements, itemsize } => {
                cycles[VECTOR][COMPUTE] = vector(elements * itemsize / self.vector_lanes);
            }
            Action::Scalar => cycles[VECTOR][COMPUTE] = SCALAR_CYCLES / self.vector_lanes,
        }
        cycles
    }

    /// One program's cycles in all, and on each pipe. The first run of each operation fills the pipeline; the
    /// later runs overlap if there are second buffers.
    fn program(&self) -> (f64, Estimate) {
        let (tiles, mut busy) = (self.work.tiles_per_program(), [Estimate::default(); 2]);
        let (mut first, mut later) = (0.0, Cycles::default());
        for op in &self.work.ops {
            let runs = match op.per {
                Per::Step => tiles * self.work.steps,
                Per::Tile => tiles,
                Per::Program => 1.0,
            };
            for (side, cycles) in self.cycles(&op.action).into_iter().enumerate() {
                if cycles == [0.0; 3] {
                    continue;
                }
                let compute =
                    if op.action == Action::Scalar { Pipe::Scalar } else { [Pipe::Cube, Pipe::Vector][side] };
                for (phase, pipe) in [Pipe::CopyIn, compute, Pipe::CopyOut].into_iter().enumerate() {
                    let each = cycles[phase] * op.count;
                    first += each;
                    later[side][phase] += each * (runs - 1.0);
                    busy[side][pipe] += each * runs;
                }
            }
        }
        let [cube, vector] = later;
        let rest = if self.work.multibuffer {
            // By default the cube waits while L0C is emptied.
            let computing = if self.work.unit_flag || self.work.doubles_l0c_on(self.device) {
                overlapped(cube[COMPUTE], cube[OUT])
            } else {
                cube[COMPUTE] + cube[OUT]
            };
            let cube = overlapped(cube[IN], computing);
            vector.into_iter().fold(cube, overlapped)
        } else {
            later.as_flattened().iter().sum()
        };
        let [mut busiest, vector] = busy;
        Pipe::ALL.into_iter().for_each(|pipe| busiest[pipe] = busiest[pipe].max(vector[pipe]));
        (first + rest, busiest)
    }
}

pub fn time(work: &Work, device: &Device, constants: &Constants) -> Estimate {
    let load = GridLoad { device, programs: work.programs, has_dots: work.has_dots() };
    let traffic = reuse::traffic(work, load.together(), device.l2_bytes as f64);
    let is_halved = load.has_dots && work.halves_tiles && device.family != Family::Ascend950;
    let core = Core {
        constants,
        turns: load.waves() * work.tiles_per_program(),
        vector_lanes: if is_halved { 2.0 } else { 1.0 },
        ..Core::unshared(work, device, load.waiting_with(&traffic, constants))
    };
    let (cycles, mut busy) = core.program();
    Pipe::ALL.into_iter().for_each(|pipe| busy[pipe] *= load.waves());
    load.time_with(load.waves() * cycles, busy, &traffic, constants)
}
