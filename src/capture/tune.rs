//! Sweeps of all the launches of a capture.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{CaptureError, case_of, cores, in_parallel, listed_configs, live};
use crate::db::{Database, Objective};
use crate::kernel::{Case, Recorded};
use crate::runtime::{Compiler, RuntimeError, Target};
use crate::space::{Config, Value};
use crate::sweep::{Options, Summary, Sweep, SweepError};

/// Each has a process on the device, which keeps some tensors there.
const MAX_SWEEPS_ON_A_DEVICE: usize = 4;

#[derive(Serialize)]
pub struct Untuned {
    pub kernel: String,
    pub module: String,
    pub reason: String,
}

type Tuned = Result<(Case, Summary), Untuned>;

/// `varied` are further constants to tune, and `pins` settings to hold; each applies to the kernels that have it.
/// `done` hears of each launch as it ends.
pub fn tune(
    mut launches: Vec<Recorded>,
    (varied, pins): (&BTreeMap<String, Vec<Value>>, &Config),
    target: &Target,
    database: &Database,
    options: &Options,
    done: &(dyn Fn(&str) + Sync),
) -> Result<Vec<Tuned>, CaptureError> {
    live::refresh(&mut launches, target)?;
    let has = |launch: &Recorded, name: &String| {
        launch.is_parameter(name) || target.toolchain.options.contains(name)
    };
    if let Some(name) =
        varied.keys().chain(pins.keys()).find(|name| !launches.iter().any(|launch| has(launch, name)))
    {
        return Err(CaptureError::BadInput(format!(
            "no kernel of the capture has a constant `{name}`, and the compiler no such option"
        )));
    }
    launches.iter_mut().for_each(|launch| launch.varied = varied.clone());
    let cases: Vec<_> = launches.iter().map(|launch| (launch, case_of(launch.clone(), target))).collect();
    let width = options.workers.unwrap_or_else(cores);
    if target.present {
        // Compiling is the slow step, so every kernel's list goes to the compilers before any is timed.
        let instances = |case: &Case| {
            Some(
                listed_configs(case)
                    .ok()?
                    .iter()
                    .filter_map(|config| case.instance(config).ok())
                    .collect::<Vec<_>>(),
            )
        };
        let listed: Vec<_> =
            cases.iter().filter_map(|(_, case)| instances(case.as_ref().ok()?)).flatten().collect();
        Compiler::with_limits(target, Some(width), options.trial_limit).compile(&listed)?;
    }
    // A search mostly waits for its slowest compilation, so on a device too several run side by side.
    let threads = match (target.present, options.objective) {
        (false, _) => width,
        (true, Objective::Time) => MAX_SWEEPS_ON_A_DEVICE.min(width.div_ceil(2)),
        (true, Objective::Energy) => 1,
    };
    let threads = threads.min(cases.len());
    let new_sweep = || {
        Sweep::new(
            target,
            database,
            Options { workers: Some((width / threads.max(1)).max(1)), ..options.clone() },
        )
    };
    let results = in_parallel(&cases, threads, new_sweep, |sweep, (launch, case)| {
        let run = |case: &Case| {
            let own = pins.iter().filter(|(name, _)| {
                case.kernel().params().any(|param| param == *name) || target.toolchain.options.contains(name)
            });
            let summary = sweep.run(
                case,
                &own.map(|(name, value)| (name.clone(), value.clone())).collect(),
                &mut |_| (),
            );
            summary.map(|summary| (case.clone(), summary))
        };
        let result = case.as_ref().map_err(ToString::to_string).map(run);
        done(&launch.function);
        let untuned =
            |reason| Untuned { kernel: launch.function.clone(), module: launch.module.clone(), reason };
        match result {
            Ok(Err(error @ (SweepError::Database(_) | SweepError::Runtime(RuntimeError::Interrupted)))) => {
                Err(error)
            }
            other => Ok(other.and_then(|swept| swept.map_err(|error| error.to_string())).map_err(untuned)),
        }
    });
    Ok(results.into_iter().collect::<Result<_, _>>()?)
}
