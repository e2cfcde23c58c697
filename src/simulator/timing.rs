//! The modelled time of a launch: a few programs are followed pipe by pipe, and scaled to the grid.

use std::collections::BTreeMap;

use serde::Serialize;

use super::addresses::{dataless, sample};
use super::machine::Machine;
use super::meter::Meter;
use super::pipes::{CORES, Queue};
use super::shorten::EXACT_STEPS;
use super::{Halt, Launch};
use crate::model::{self, Estimate, GridLoad, Traffic};
use crate::plan::{Kind, Op, Pc, Pipe, Unit};

const SAMPLED_PROGRAMS: u64 = 5;
/// Smaller shares of the time are not worth a line.
const MIN_SHARE: f64 = 0.01;

type Place = Option<(String, u32)>;

#[derive(Clone, Debug, Default)]
pub struct Timing {
    /// Only a lower bound if `unknown` is set.
    pub estimate: Estimate,
    /// Why no time can be given.
    pub unknown: Option<String>,
    pub scalar_loops: Vec<LineCost>,
    pub handovers: Vec<LineCost>,
    pub waits: Vec<Wait>,
    /// Of the slowest sampled program of each stage, one after another.
    pub timeline: Vec<Activity>,
}

/// A share of the launch's time, on the core that it delays most.
#[derive(Clone, Debug, Serialize)]
pub struct LineCost {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub share: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Wait {
    pub stage: String,
    pub waiter: String,
    pub waits_for: String,
    pub share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, serde::Deserialize)]
pub struct Activity {
    pub stage: String,
    pub core: String,
    pub pipe: String,
    pub name: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub start_us: f64,
    pub duration_us: f64,
}

struct Sampled<'a> {
    cycles: f64,
    meter: Meter<'a>,
}

/// `traffic` is each stage's, where a description knows better than a sample how programs share data.
pub fn time(launch: &Launch, known: &[Option<&[u8]>], traffic: &[Traffic]) -> Result<Timing, Halt> {
    let (mut machine, mut timing, mut stages) = (dataless(launch, known), Timing::default(), Vec::new());
    for stage in 0..launch.stages.len() {
        machine.begin_stage(stage)?;
        machine.period = None;
        let load = GridLoad {
            device: launch.device,
            programs: machine.current().programs(launch.device) as f64,
            has_dots: machine.plan().unit() != Unit::Vector,
        };
        let described = traffic.get(stage).filter(|_| traffic.len() == launch.stages.len());
        let mut sample = |waiting| run_sample(&mut machine, waiting, described.is_none(), &mut timing);
        let traffic = match described {
            Some(described) => *described,
            None => load.traffic(stage, &tensor_traffic(launch, &sample(0.0)?, load.programs)),
        };
        let mut programs = sample(load.waiting(&traffic))?;
        let mean =
            |of: fn(&Sampled) -> f64| programs.iter().map(of).sum::<f64>() / programs.len().max(1) as f64;
        let in_turn = (load.waves() * mean(|program| program.cycles))
            .max(load.programs * mean(|program| program.meter.locked_cycles));
        programs.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));
        let Some(slowest) = programs.pop() else { continue };
        let cycles = in_turn.max(slowest.cycles);
        let estimate = load.time(cycles, busy(&slowest.meter, cycles / slowest.cycles.max(1.0)), &traffic);
        timing.estimate.append(&estimate);
        stages.push((stage, slowest, estimate.time_us));
    }
    stages.iter().for_each(|(stage, slowest, us)| {
        timing.explain(launch, *stage, slowest, us / timing.estimate.time_us)
    });
    timing.waits.sort_by(|a, b| b.share.total_cmp(&a.share));
    Ok(timing)
}

fn run_sample<'a>(
    machine: &mut Machine<'a>,
    waiting: f64,
    follows_reuse: bool,
    timing: &mut Timing,
) -> Result<Vec<Sampled<'a>>, Halt> {
    let (launch, mut sampled) = (machine.launch, Vec::new());
    for program in sample(machine.current().programs(launch.device), SAMPLED_PROGRAMS) {
        let restart = |machine: &mut Machine<'a>| {
            machine.meter = Some(Meter::new(launch.device, waiting, follows_reuse))
        };
        let cycles = machine.run_within(program, EXACT_STEPS, restart)?;
        if let Some(pc) = machine.gaps.open_loop {
            let line = launch.line_of(machine.stage, pc);
            timing.unknown.get_or_insert(format!(
                "the length of the loop on {line} depends on data that was not given"
            ));
        } else if machine.is_deadlocked {
            timing.unknown.get_or_insert("its cores end up waiting for each other".to_owned());
        }
        sampled.extend(machine.meter.take().map(|meter| Sampled { cycles, meter }));
    }
    Ok(sampled)
}

/// For each tensor, the bytes that the whole grid reads and writes, and its size.
fn tensor_traffic(launch: &Launch, sampled: &[Sampled], programs: f64) -> Vec<[f64; 3]> {
    let total = |tensor: usize, way: usize| {
        let moved = sampled.iter().filter_map(|program| program.meter.traffic.get(&(tensor as u16)));
        moved.map(|bytes| bytes[way]).sum::<f64>() * programs / sampled.len().max(1) as f64
    };
    launch
        .tensors
        .iter()
        .enumerate()
        .map(|(index, tensor)| [total(index, 0), total(index, 1), tensor.bytes()])
        .collect()
}

/// The cycles of each kind of pipe on its busiest core, for so many programs.
fn busy(meter: &Meter, programs: f64) -> Estimate {
    let mut busy = Estimate::default();
    for queue in (0..CORES as u8).flat_map(|core| Pipe::ALL.map(|pipe| Queue::of(core, pipe))) {
        let kind = match queue.pipe() {
            Pipe::Scalar => model::Pipe::Scalar,
            Pipe::Vector => model::Pipe::Vector,
            Pipe::Cube | Pipe::Mte1 => model::Pipe::Cube,
            Pipe::Mte2 => model::Pipe::CopyIn,
            Pipe::Mte3 | Pipe::Fix => model::Pipe::CopyOut,
        };
        busy[kind] = busy[kind].max(meter.busy[queue.index()] * programs);
    }
    busy
}

impl Timing {
    /// Adds what a stage's slowest program shows. The stage takes `weight` of the launch's time.
    fn explain(&mut self, launch: &Launch, stage: usize, Sampled { cycles, meter }: &Sampled, weight: f64) {
        let (plan, name) = (&launch.stages[stage].plan, &launch.stages[stage].name);
        let share = |part: f64| weight * (part / cycles.max(1.0)).min(1.0);
        let cost = |(place, operations): (Place, Vec<Pc>)| {
            let on = |core| operations.iter().filter_map(|pc| meter.cycles_at.get(&(core, *pc))).sum::<f64>();
            let (file, line) = place.unzip();
            LineCost { file, line, share: share((0..CORES as u8).map(on).fold(0.0, f64::max)) }
        };
        let (mut loops, mut handovers) =
            (BTreeMap::<Place, Vec<Pc>>::new(), BTreeMap::<Place, Vec<Pc>>::new());
        plan.scalar_loops()
            .into_iter()
            .for_each(|(body, pc)| loops.entry(launch.place(stage, pc)).or_default().extend(body));
        meter
            .handovers
            .iter()
            .for_each(|pc| handovers.entry(launch.place(stage, *pc)).or_default().push(*pc));
        self.scalar_loops.extend(loops.into_iter().map(cost));
        self.handovers.extend(handovers.into_iter().map(cost).filter(|line| line.share >= MIN_SHARE));

        let label = |queue: Queue| format!("{} {}", queue.core_name(), queue.pipe());
        // The second vector core does as the first.
        for ([waiter, sender], cycles) in meter
            .waits
            .iter()
            .filter(|([waiter, _], cycles)| waiter.core() < 2 && share(**cycles) >= MIN_SHARE)
        {
            self.waits.push(Wait {
                stage: name.clone(),
                waiter: label(*waiter),
                waits_for: label(*sender),
                share: share(*cycles),
            });
        }
        let began =
            self.timeline.iter().map(|activity| activity.start_us + activity.duration_us).fold(0.0, f64::max);
        let (mhz, mut places) = (f64::from(launch.device.clock_mhz), BTreeMap::new());
        self.timeline.extend(meter.timeline.iter().map(|span| {
            let (file, line) =
                places.entry(span.pc).or_insert_with(|| launch.place(stage, span.pc)).clone().unzip();
            Activity {
                stage: name.clone(),
                core: span.queue.core_name().to_owned(),
                pipe: span.queue.pipe().to_string(),
                name: activity_name(&plan.ops[span.pc]),
                file,
                line,
                start_us: began + span.start / mhz,
                duration_us: span.cycles / mhz,
            }
        }));
    }
}

fn activity_name(op: &Op) -> String {
    let Op::Call { routine, .. } = op else {
        return (if let Op::VectorFunction { .. } = op {
            "vector function"
        } else {
            "scalar loads and stores"
        })
        .to_owned();
    };
    let name = match routine.kind {
        Kind::Binary(operator, _) => format!("{operator:?}"),
        Kind::Unary(operator) => format!("{operator:?}"),
        Kind::ToFractals { .. } => "load".to_owned(),
        Kind::Product { .. } => "dot".to_owned(),
        Kind::Fixpipe => "store".to_owned(),
        kind => format!("{kind:?}"),
    };
    name.split(['(', ' ']).next().unwrap_or_default().to_lowercase()
}
