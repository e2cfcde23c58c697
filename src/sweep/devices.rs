//! A host's devices, with a worker each. Trials go to whichever is idle; what must be compared closely goes to one.
//!
//! With several, all first run the same configuration. That shows which are slow or broken, and it stays as the
//! yardstick: where a trial fails and then the yardstick does too, the fault is the device's and not the trial's.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use serde::Serialize;

use super::SweepError;
use super::measure::Sampler;
use super::metering::Metering;
use super::outcome::outcome_of;
use crate::kernel::{Instance, Program};
use crate::runtime::{Fault, Runner, RuntimeError, Target, interrupt};
use crate::search::{is_clear_loser, summarise};
use crate::tune::Readings;

const LINE_UP_SAMPLES: usize = 8;

/// What one device did for one problem.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceUse {
    pub index: usize,
    pub trials: usize,
    /// Why it was left out of this problem.
    pub slow: Option<String>,
    /// Why it is left out from now on.
    pub failed: Option<String>,
}

struct Slot {
    /// None while it is away with a trial.
    runner: Option<Runner>,
    usage: DeviceUse,
}

/// The outer error is the device's own failure.
type Attempt<T> = (Result<Result<T, Fault>, String>, Duration);

/// A slot's place, its runner, the ticket and what came of it.
type Return = (usize, Runner, usize, Attempt<Readings>);

pub struct Devices {
    is_on_chip: bool,
    slots: Vec<Slot>,
    yardstick: Option<Instance>,
    is_lined_up: bool,
    returns: (Sender<Return>, Receiver<Return>),
    pub metering: Metering,
    /// Elapsed checking and timing since [`Self::begin`], on all of them together.
    pub busy: Duration,
}

/// The devices that a sweep may use: those `wanted`, else all of the target's model.
pub fn choose(target: &Target, wanted: Option<&[usize]>) -> Result<Vec<usize>, SweepError> {
    let (units, name) = (&target.toolchain.units, &target.device.name);
    let alike: Vec<usize> = (0..units.len()).filter(|index| units[*index].name == units[0].name).collect();
    let Some(wanted) = wanted else {
        return Ok(if target.present && !alike.is_empty() { alike } else { vec![0] });
    };
    let problem = match wanted.iter().find(|index| !alike.contains(index)) {
        _ if !target.present => format!("the {name} is not in this machine; leave the flag out"),
        None => return Ok(wanted.to_vec()),
        Some(&index) if index >= units.len() => {
            format!("there is no device {index}: this process sees {}, numbered from 0", units.len())
        }
        Some(&index) => format!(
            "device {index} is a {} and device 0 a {name}; to tune for it, name it alone in CUDA_VISIBLE_DEVICES",
            units[index].name
        ),
    };
    Err(SweepError::BadDevices(problem))
}

impl Devices {
    /// No worker starts until it is needed.
    pub fn new(target: &Target, indices: &[usize], limit: Duration) -> Self {
        let slot = |&index: &usize| Slot {
            runner: Some(Runner::on_device(target, index, limit)),
            usage: DeviceUse { index, trials: 0, slow: None, failed: None },
        };
        Self {
            is_on_chip: target.present,
            slots: indices.iter().map(slot).collect(),
            yardstick: None,
            is_lined_up: false,
            returns: channel(),
            metering: Metering::new(target, indices),
            busy: Duration::ZERO,
        }
    }

    /// Opens the accounts of a new problem, and gives slow devices another chance.
    pub fn begin(&mut self) {
        (self.is_lined_up, self.busy) = (false, Duration::ZERO);
        self.metering.stop();
        self.slots.iter_mut().for_each(|slot| (slot.usage.trials, slot.usage.slow) = (0, None));
    }

    /// Starts the workers and the meter, without waiting for either.
    pub fn wake(&mut self) -> Result<(), RuntimeError> {
        let sound = self.slots.iter_mut().filter(|slot| slot.usage.failed.is_none());
        sound.filter_map(|slot| slot.runner.as_mut()).try_for_each(Runner::wake)?;
        self.metering.start();
        Ok(())
    }

    pub fn uses(&self) -> Vec<DeviceUse> {
        self.slots.iter().filter(|_| self.is_on_chip).map(|slot| slot.usage.clone()).collect()
    }

    /// The places of those that take trials. Slow ones do when no other is left.
    fn working(&self) -> Vec<usize> {
        let sound = || (0..self.slots.len()).filter(|place| self.slots[*place].usage.failed.is_none());
        let quick: Vec<usize> = sound().filter(|place| self.slots[*place].usage.slow.is_none()).collect();
        if quick.is_empty() { sound().take(1).collect() } else { quick }
    }

    pub fn count(&self) -> usize {
        self.working().len()
    }

    fn home_place(&self) -> Result<usize, RuntimeError> {
        self.working().first().copied().ok_or_else(|| {
            let why = |slot: &Slot| {
                Some(format!("\n  device {}: {}", slot.usage.index, slot.usage.failed.as_ref()?))
            };
            RuntimeError::Device(format!(
                "none is left.{}",
                self.slots.iter().filter_map(why).collect::<String>()
            ))
        })
    }

    /// The number of the device that holds the finals.
    pub fn home(&self) -> Result<usize, RuntimeError> {
        Ok(self.slots[self.home_place()?].usage.index)
    }

    /// That device's runner. No trial may be under way.
    pub fn runner(&mut self) -> Result<&mut Runner, RuntimeError> {
        let place = self.home_place()?;
        self.slots[place].runner.as_mut().ok_or_else(|| RuntimeError::Device("it is busy".to_owned()))
    }

    /// On the device that holds the finals or, if that fails, on the next.
    pub fn at_home<T>(&mut self, work: impl Fn(&mut Runner) -> Result<T, Fault>) -> Result<T, Fault> {
        self.wake()?;
        loop {
            let (place, yardstick) = (self.home_place()?, self.yardstick.clone());
            let attempt = attempt(self.runner()?, yardstick.as_ref(), &work);
            if let Some(result) = self.settle(place, attempt) {
                return result;
            }
        }
    }

    /// Once for each problem, before its first trial. An error is the configuration's, or ends the sweep.
    pub fn line_up(&mut self, instance: &Instance, program: &Program) -> Result<(), Fault> {
        if self.is_lined_up || self.count() < 2 {
            return Ok(());
        }
        self.wake()?;
        let run = |runner: &mut Runner| {
            let samples = runner.time(&[program], LINE_UP_SAMPLES)?.concat();
            runner.check(instance).map(|_| samples)
        };
        let (places, mut results) = (self.working(), Vec::new());
        std::thread::scope(|scope| {
            let entered = self.slots.iter_mut().enumerate().filter(|(place, _)| places.contains(place));
            let runners = entered.filter_map(|(place, slot)| Some((place, slot.runner.as_mut()?)));
            let threads: Vec<_> = runners
                .map(|(place, runner)| scope.spawn(move || (place, attempt(runner, None, run))))
                .collect();
            results.extend(threads.into_iter().filter_map(|thread| thread.join().ok()));
        });
        if interrupt::is_raised() {
            return Err(RuntimeError::Interrupted.into());
        }
        let results =
            results.into_iter().filter_map(|(place, attempt)| Some((place, self.settle(place, attempt)?)));
        let results: Vec<(usize, Result<Vec<f64>, Fault>)> = results.collect();
        let centre = |samples: &[f64]| summarise(samples).centre_us;
        let timed = results.iter().filter_map(|(_, result)| result.as_ref().ok());
        let fastest = timed.min_by(|a, b| centre(a).total_cmp(&centre(b))).cloned();
        let mut refusal = None;
        for (place, result) in results {
            match (result, &fastest) {
                (Ok(samples), Some(fastest)) if is_clear_loser(&samples, fastest) => {
                    let percent = 100.0 * (centre(&samples) / centre(fastest) - 1.0);
                    self.slots[place].usage.slow =
                        Some(format!("it took {percent:.0}% longer than the fastest"));
                }
                (Ok(_), _) => {}
                (Err(fault), None) if !matches!(fault, Fault::Fatal(RuntimeError::Start(_))) => {
                    refusal = Some(fault)
                }
                (Err(fault), _) => self.retire(place, reason(fault)),
            }
        }
        if fastest.is_some() {
            (self.is_lined_up, self.yardstick) = (true, Some(instance.clone()));
        }
        refusal.map_or_else(|| Ok(self.home_place().map(drop)?), Err)
    }

    pub fn has_idle(&self) -> bool {
        self.working().iter().any(|place| self.slots[*place].runner.is_some())
    }

    pub fn has_busy(&self) -> bool {
        self.slots.iter().any(|slot| slot.runner.is_none())
    }

    /// Gives a trial to the idle device that has had fewest. There must be one.
    pub fn submit(&mut self, ticket: usize, instance: Instance, program: Program, sampler: Sampler) {
        let idle = self.working().into_iter().filter(|place| self.slots[*place].runner.is_some());
        let Some(place) = idle.min_by_key(|place| self.slots[*place].usage.trials) else { return };
        let Some(mut runner) = self.slots[place].runner.take() else { return };
        let (yardstick, returns) = (self.yardstick.clone(), self.returns.0.clone());
        std::thread::spawn(move || {
            let attempt = attempt(&mut runner, yardstick.as_ref(), |runner| {
                sampler.measure(runner, &instance, &program)
            });
            drop(returns.send((place, runner, ticket, attempt)));
        });
    }

    /// The next trial to end within `patience`. One with no result lost its device, and must be submitted again.
    pub fn receive(&mut self, patience: Duration) -> Option<(usize, Option<Result<Readings, Fault>>)> {
        let (place, runner, ticket, attempt) =
            self.has_busy().then(|| self.returns.1.recv_timeout(patience).ok())??;
        self.slots[place].runner = Some(runner);
        let result = self.settle(place, attempt);
        self.slots[place].usage.trials += usize::from(result.is_some());
        Some((ticket, result))
    }

    fn settle<T>(&mut self, place: usize, (result, took): Attempt<T>) -> Option<Result<T, Fault>> {
        self.busy += took;
        result.map_err(|why| self.retire(place, why)).ok()
    }

    fn retire(&mut self, place: usize, why: String) {
        self.slots[place].usage.failed = Some(why);
        self.slots[place].runner.iter_mut().for_each(Runner::stop);
    }
}

/// The worker's imports are not counted as the device's time.
fn attempt<T>(
    runner: &mut Runner,
    yardstick: Option<&Instance>,
    work: impl Fn(&mut Runner) -> Result<T, Fault>,
) -> Attempt<T> {
    let (ready, began) = (runner.wait_until_ready(), Instant::now());
    let result = ready.map_err(Fault::from).and_then(|()| work(runner));
    let took = began.elapsed();
    match yardstick.filter(|_| result.is_err()).map(|yardstick| runner.check(yardstick)) {
        Some(Err(fault)) if !interrupt::is_raised() => (Err(reason(fault)), took),
        _ => (Ok(result), took),
    }
}

fn reason(fault: Fault) -> String {
    let why = outcome_of(fault).map(|outcome| outcome.why_dropped().unwrap_or_default().1);
    why.unwrap_or_else(|error| error.to_string()).lines().next().unwrap_or_default().to_owned()
}
