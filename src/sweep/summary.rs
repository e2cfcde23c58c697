//! What a sweep did, and what it dropped.

use std::collections::BTreeMap;

use serde::Serialize;

use super::CaseTuner;
use super::devices::DeviceUse;
use crate::db::{Record, Trial};
use crate::runtime::energy::Energy;
use crate::space::{Config, reported_hangs};
use crate::tune::Ending;

/// An interval wider than this share of the time can hide a better configuration.
const NOISY: f64 = 0.1;
/// Back-to-back runs this many times further apart than a run is long have left the device waiting.
const STARVED: f64 = 1.5;

/// The trials that were dropped for one kind of reason.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Dropped {
    pub count: usize,
    pub example: Config,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    #[serde(skip)]
    pub record: Record,
    /// Configurations before any rule or the model has pruned them.
    pub space: f64,
    pub trials: usize,
    /// Of those, from earlier runs.
    pub resumed: usize,
    pub dropped: BTreeMap<&'static str, Dropped>,
    pub ending: Ending,
    pub seconds: f64,
    /// Elapsed checking and timing, on the chip or in its place.
    pub device_seconds: f64,
    /// Empty with no chip.
    pub devices: Vec<DeviceUse>,
    /// The device that measured the finalists.
    pub finals_on: Option<usize>,
    /// What the devices drew during this sweep, where their counters could tell.
    pub energy: Option<Energy>,
    /// Doubts about the result, each with what to do.
    pub notes: Vec<String>,
}

impl Summary {
    pub(super) fn new(tuner: &CaseTuner, record: Record, ending: Ending) -> Self {
        let mut dropped = BTreeMap::new();
        for trial in tuner.log.trials() {
            if let Some((kind, reason)) = trial.outcome.why_dropped() {
                dropped
                    .entry(kind)
                    .or_insert(Dropped { count: 0, example: trial.config.clone(), reason })
                    .count += 1;
            }
        }
        let devices = &tuner.evaluator.bench.devices;
        let uses = devices.uses();
        let mut notes = notes(&record, tuner.log.get(&record.config), ending);
        notes.extend(uses.iter().filter_map(absence));
        Self {
            space: tuner.plan.space.size(),
            trials: tuner.log.len(),
            resumed: tuner.log.resumed,
            seconds: tuner.began.elapsed().as_secs_f64(),
            device_seconds: devices.busy.as_secs_f64(),
            finals_on: devices.home().ok().filter(|_| !uses.is_empty() && !devices.busy.is_zero()),
            energy: devices.metering.read(),
            devices: uses,
            notes,
            dropped,
            ending,
            record,
        }
    }
}

fn absence(device: &DeviceUse) -> Option<String> {
    let index = device.index;
    match (&device.failed, &device.slow) {
        (Some(why), _) => Some(format!("device {index} failed, and the others took its trials: {why}")),
        (_, Some(why)) => Some(format!("device {index} was left out: {why}. Is something else using it?")),
        _ => None,
    }
}

fn notes(record: &Record, trial: Option<&Trial>, ending: Ending) -> Vec<String> {
    let mut notes: Vec<String> = reported_hangs(&record.config).map(str::to_owned).collect();
    notes.extend(record.warnings.iter().cloned());
    let ties = record.runners_up.iter().filter(|runner| runner.tie).count();
    if record.time_unknown.is_some() {
        notes.push(
            "no time tells the configurations apart, so this is the nearest to the defaults that passed; \
             sweep on the chip to rank them"
                .to_owned(),
        );
    } else if ties > 0 {
        notes.push(format!(
            "a tie: the {} {} cannot tell the winner from {ties} of its runners-up",
            record.evidence,
            if record.energy.is_some() { "energies" } else { "times" }
        ));
    }
    if let Some([low, high]) = record.timing.as_ref().map(|timing| timing.interval_us)
        && high - low > NOISY * record.time_us
    {
        notes.push(
            "the timings are noisy; if something else is using the device, sweep again with --fresh"
                .to_owned(),
        );
    }
    if record.energy.as_ref().is_some_and(|drawn| drawn.energy_uj / drawn.watts > STARVED * record.time_us) {
        notes.push(
            "the kernel is shorter than its launch, so its energy includes the device's wait for the next; \
             tune a larger shape for the kernel's own"
                .to_owned(),
        );
    }
    if let Some(loops) =
        trial.map(|trial| trial.scalar_loops).filter(|loops| *loops > 0 && record.timing.is_some())
    {
        notes.push(format!(
            "the compiler made {loops} scalar loop(s), which are very slow on an NPU; look for gathers, or `%` on an index vector"
        ));
    }
    if ending == Ending::OutOfTime {
        notes.push("the time ran out; the same command goes on from here".to_owned());
    }
    notes
}
