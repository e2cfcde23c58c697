//! Checking and timing configurations, one at a time, on the chip or in the interpreter.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::energy::Counters;
use super::worker::Worker;
use super::{Fault, INTERPRETER, RuntimeError, Target};
use crate::db::{Checked, Load};
use crate::kernel::{Instance, Program};

/// One bad element hides in the norm of a large output, so each is held to this many tolerances too.
const ELEMENT_ALLOWANCE: f64 = 16.0;
/// An FP64 reference on the host can take far longer than the kernel that it checks.
const CHECK_LIMITS: u32 = 4;
/// A slow counter gets longer loads, up to this.
const MAX_LOAD: Duration = Duration::from_secs(16);

pub struct Runner {
    worker: Worker,
    target: Target,
    index: usize,
    limit: Duration,
    /// The length of load that the counter was last found to need.
    steady: Duration,
}

#[derive(Deserialize)]
pub struct Comparison {
    /// None where NaN or infinity is out of place.
    errors: BTreeMap<String, Option<Distance>>,
    damaged: Vec<String>,
}

#[derive(Deserialize)]
struct Distance {
    relative: f64,
    worst: f64,
}

impl Runner {
    pub const METHOD: &str = "device events, cold L2, interleaved, inputs restored";

    /// A request that takes longer than `limit` counts as a hang.
    pub fn start(target: &Target, limit: Duration) -> Result<Self, RuntimeError> {
        let mut runner = Self::on_device(target, 0, limit);
        runner.wake().map(|()| runner)
    }

    /// For one of the host's devices. Its worker starts when it is woken, or first needed.
    pub fn on_device(target: &Target, index: usize, limit: Duration) -> Self {
        let worker = Worker::for_running(target).on_device(index);
        Self { worker, target: target.clone(), index, limit, steady: Duration::ZERO }
    }

    pub fn wake(&mut self) -> Result<(), RuntimeError> {
        self.worker.start()
    }

    /// Ends the worker, and so frees the device.
    pub fn stop(&mut self) {
        *self = Self::on_device(&self.target, self.index, self.limit);
    }

    /// Waits out the worker's imports, so that they are not counted as device time.
    pub fn wait_until_ready(&mut self) -> Result<(), RuntimeError> {
        self.worker.wait_until_ready()
    }

    /// Runs `instance` at its own sizes and compares it with the FP64 reference.
    pub fn check(&mut self, instance: &Instance) -> Result<Checked, Fault> {
        let baseline = instance.baseline()?.map(|baseline| baseline.program()).transpose()?;
        let place =
            if self.target.present { self.target.device.name.clone() } else { INTERPRETER.to_owned() };
        let on =
            format!("{place}{}", if baseline.is_some() { ", against the default configuration" } else { "" });
        let comparison = self.compare(&instance.program()?, baseline.as_ref(), &[])?;
        let (case, shape) = (instance.case(), &instance.case().problem().shape);
        match comparison.judge(instance.tolerance()?) {
            Ok(relative_error) => Ok(Checked::new(on, shape.clone(), relative_error)),
            Err(what) => {
                Err(Fault::Wrong(format!("{what}, at {} on the {on}", case.kernel().describe_shape(shape))))
            }
        }
    }

    /// How far `program` is from its reference, or from `baseline`. It is launched, unless `results` holds its
    /// tensors as the simulator left them.
    pub fn compare(
        &mut self,
        program: &Program,
        baseline: Option<&Program>,
        results: &[u8],
    ) -> Result<Comparison, Fault> {
        Ok(self.ask(json!({"op": "check", "program": program, "baseline": baseline}), results)?.0)
    }

    /// Runs the reference alone.
    pub fn expect(&mut self, program: &Program) -> Result<(), Fault> {
        self.ask::<()>(json!({"op": "expect", "program": program}), &[]).map(drop)
    }

    /// The baseline of the next comparisons: launched now, unless `results` are the simulator's.
    pub fn set_baseline(&mut self, baseline: &Program, results: &[u8]) -> Result<(), Fault> {
        self.ask::<()>(json!({"op": "set_baseline", "baseline": baseline}), results).map(drop)
    }

    /// Every tensor as a launch finds it, end to end.
    pub fn initial_memory(&mut self, program: &Program) -> Result<Vec<u8>, Fault> {
        Ok(self.ask::<()>(json!({"op": "initial_memory", "program": program}), &[])?.1)
    }

    /// Those of the integer tensors `names` that the kernel's `inputs` makes, in row-major order.
    pub fn given_inputs(
        &mut self,
        program: &Program,
        names: &[&str],
    ) -> Result<BTreeMap<String, Vec<i64>>, Fault> {
        Ok(self.ask(json!({"op": "given_inputs", "program": program, "names": names}), &[])?.0)
    }

    pub fn check_limit(&self) -> Duration {
        self.limit * CHECK_LIMITS
    }

    fn ask<T: DeserializeOwned>(
        &mut self,
        request: serde_json::Value,
        payload: &[u8],
    ) -> Result<(T, Vec<u8>), Fault> {
        self.call(&request, payload, self.limit * CHECK_LIMITS)
    }

    /// Runners of one process take turns on a device, so that none disturbs another's times.
    fn call<T: DeserializeOwned>(
        &mut self,
        request: &serde_json::Value,
        payload: &[u8],
        limit: Duration,
    ) -> Result<(T, Vec<u8>), Fault> {
        static DEVICES: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];
        self.wait_until_ready()?;
        let device = DEVICES.get(self.index).filter(|_| self.target.present);
        let _turn = device.map(|device| device.lock().unwrap_or_else(PoisonError::into_inner));
        self.worker.call(request, payload, limit)
    }

    /// Microseconds of device time: `rounds` samples of each program, taken in turns.
    pub fn time(&mut self, programs: &[&Program], rounds: usize) -> Result<Vec<Vec<f64>>, Fault> {
        // Each round starts one later, so that no program always follows the same one.
        let count = programs.len();
        let order: Vec<usize> =
            (0..rounds).flat_map(|round| (0..count).map(move |turn| (round + turn) % count)).collect();
        let request = json!({"op": "time", "programs": programs, "order": order});
        let (times, _): (Vec<f64>, _) = self.call(&request, &[], self.limit * count as u32)?;
        let mut samples = vec![Vec::new(); count];
        order.into_iter().zip(times).for_each(|(program, time)| samples[program].push(time));
        Ok(samples)
    }

    /// Runs `program` back to back for long enough that the device's counter shows its power.
    pub fn load(&mut self, program: &Program, counters: &Counters) -> Result<Load, Fault> {
        self.steady = self.steady.max(counters.shortest_load());
        while self.steady <= MAX_LOAD {
            let (steady, seconds) = (self.steady, self.steady.as_secs_f64());
            let request = json!({"op": "time", "programs": [program], "order": [0], "seconds": seconds});
            let run = || self.worker.call::<[f64; 1]>(&request, &[], self.limit + steady);
            let (answer, watts) = counters.watts_under(steady, run);
            let ([period_us], _) = answer?;
            match watts {
                Some(watts) => return Ok(Load { watts, period_us }),
                None => self.steady *= 2,
            }
        }
        Err(RuntimeError::Device(format!("its energy counter ({}) has stopped answering", counters.source()))
            .into())
    }
}

impl Comparison {
    /// The largest relative error, or what is wrong.
    pub fn judge(&self, tolerance: f64) -> Result<f64, String> {
        if let Some(name) = self.damaged.first() {
            return Err(format!("it changed memory in or around `{name}` that is not its to write"));
        }
        self.errors.iter().try_fold(0.0, |largest: f64, (name, distance)| match distance {
            None => Err(format!(
                "`{name}` has NaN or infinity where the reference has none (an element left unwritten?)"
            )),
            Some(d) if d.relative > tolerance => Err(format!(
                "`{name}` has a relative error of {:.1e}, over the tolerance of {tolerance:.1e}",
                d.relative
            )),
            Some(d) if d.worst > ELEMENT_ALLOWANCE * tolerance => {
                Err(format!("an element of `{name}` is off by {:.1e} of the largest", d.worst))
            }
            Some(d) => Ok(largest.max(d.relative)),
        })
    }
}
