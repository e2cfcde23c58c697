//! Every launch of a capture on one chip: whether it compiles and fits, and what the simulator finds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{CaptureError, case_of, cores, in_parallel, listed_configs, live};
use crate::db::{Checked, Database};
use crate::device::Memory;
use crate::kernel::recorded::Given;
use crate::kernel::{Case, Recorded, Shape};
use crate::runtime::{Target, cache};
use crate::simulator::{Finding, FindingKind};
use crate::space::{Config, Value, describe};
use crate::sweep::{Explanation, Options, Sweep, TrialVerdict};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Linted {
    pub kernel: String,
    pub module: String,
    pub file: String,
    pub line: u32,
    pub device: String,
    pub compiler: String,
    /// Its folder in the capture.
    pub launch: String,
    pub shape: Shape,
    /// The tuned parameters and compile options. Of an autotuner's list, the first that fits.
    pub config: Config,
    pub constants: Config,
    /// `fits`, `fallback`, `overflow`, `illegal`, `error`, or `unchecked` for a launch that cannot be compiled alone.
    pub verdict: String,
    pub buffers: BTreeMap<Memory, u64>,
    /// Bytes that are left of each, negative for an overflow.
    pub headroom: BTreeMap<Memory, i64>,
    /// Modelled.
    pub time_us: Option<f64>,
    pub checks: Vec<Checked>,
    pub findings: Vec<Finding>,
    /// For an overflow: changes with which it fits.
    pub nearest_fits: Vec<Config>,
}

/// `done` hears of each launch as it ends.
pub fn lint(
    mut launches: Vec<Recorded>,
    target: &Target,
    jobs: Option<usize>,
    done: &(dyn Fn(&str) + Sync),
) -> Result<Vec<Linted>, CaptureError> {
    let target = &target.without_chip();
    live::refresh(&mut launches, target)?;
    let program = std::env::current_exe().and_then(|program| program.metadata()?.modified()).ok();
    let tools = format!(
        "{}{program:?}{}{}",
        env!("CARGO_PKG_VERSION"),
        cache::worker_digest(),
        target.toolchain.stamp()
    );
    let new_sweep =
        || Sweep::new(target, &Database::at(None), Options { workers: Some(1), ..Options::default() });
    let results = in_parallel(&launches, jobs.unwrap_or_else(cores), new_sweep, |sweep, launch| {
        let seen = Recorded { calls: 0, files: BTreeMap::new(), search_path: Vec::new(), ..launch.clone() };
        let key = format!(
            "lint-{}",
            crate::digest::of_parts([
                &tools,
                &json!([seen, target.device.name, target.toolchain.compiler]).to_string()
            ])
        );
        let linted = match cache::recall(&key).and_then(|text| serde_json::from_str(&text).ok()) {
            Some(linted) => linted,
            None => one(launch, target, sweep)
                .inspect(|linted| cache::remember(&key, &json!(linted).to_string()))?,
        };
        done(&launch.function);
        Ok(linted)
    });
    results.into_iter().collect()
}

fn one(launch: &Recorded, target: &Target, sweep: &mut Sweep) -> Result<Linted, CaptureError> {
    let mut linted = Linted {
        kernel: launch.function.clone(),
        module: launch.module.clone(),
        file: launch.file.clone(),
        line: launch.line,
        device: target.device.name.clone(),
        compiler: target.toolchain.compiler.clone(),
        launch: launch.folder_name(),
        shape: launch.shape(),
        config: Config::new(),
        constants: launch.variant(),
        verdict: "unchecked".to_owned(),
        buffers: BTreeMap::new(),
        headroom: BTreeMap::new(),
        time_us: None,
        checks: Vec::new(),
        findings: Vec::new(),
        nearest_fits: Vec::new(),
    };
    let unchecked = |why: String| Finding::warning(FindingKind::Unchecked, None, why);
    // A fault of the recorded form, such as an edited signature, is no verdict on the kernel.
    let is_sound = |case: Case| {
        case.instance(&Config::new()).map_or(Ok(()), |instance| instance.program().map(drop)).map(|()| case)
    };
    match case_of(launch.clone(), target).and_then(is_sound) {
        Err(error) => linted.findings.push(unchecked(error.to_string())),
        Ok(case) => {
            let mut found = first_that_fits(&case, sweep)?;
            if found.verdict == TrialVerdict::Overflow {
                linted.nearest_fits = nearest_fits(launch, &found.config, target, sweep)?;
                let choices: Vec<String> = linted.nearest_fits.iter().map(describe).collect();
                let overflows = found
                    .findings
                    .iter_mut()
                    .filter(|finding| finding.kind == FindingKind::Overflow && !choices.is_empty());
                overflows.for_each(|finding| {
                    finding.message += &format!("; it fits with {}", choices.join(" or "))
                });
            } else if matches!(found.verdict, TrialVerdict::Fits | TrialVerdict::Fallback) {
                match target.interprets() {
                    true => found.findings.push(unchecked(format!(
                        "its results are unchecked: the simulator does not run kernels for the {}",
                        target.device.name
                    ))),
                    false => found = sweep.explain_config(&case, &found.config, true)?,
                }
            }
            let room = |(memory, bytes): (&Memory, &u64)| {
                (*memory, target.device.capacity(*memory) as i64 - *bytes as i64)
            };
            linted.headroom = found.buffers.iter().map(room).collect();
            linted.verdict = json!(found.verdict).as_str().unwrap_or_default().to_owned();
            (linted.config, linted.buffers, linted.time_us) = (found.config, found.buffers, found.time_us);
            (linted.checks, linted.findings) = (found.checks, found.findings);
        }
    }
    // What has no line of its own belongs to the kernel's.
    for finding in linted.findings.iter_mut().filter(|finding| finding.line.is_none()) {
        (finding.file, finding.line) = (Some(launch.file.clone()), Some(launch.line));
    }
    Ok(linted)
}

/// An autotuner passes over what does not compile. If nothing does, this is what misses by least.
fn first_that_fits(case: &Case, sweep: &mut Sweep) -> Result<Explanation, CaptureError> {
    let (mut configs, need) = (listed_configs(case)?.into_iter(), |found: &Explanation| {
        found.buffers.values().copied().max().unwrap_or(u64::MAX)
    });
    let mut best = sweep.explain_config(case, &configs.next().unwrap_or_default(), false)?;
    let runs = |found: &Explanation| matches!(found.verdict, TrialVerdict::Fits | TrialVerdict::Fallback);
    while let Some(config) = configs.next().filter(|_| !runs(&best)) {
        let next = sweep.explain_config(case, &config, false)?;
        if runs(&next) || need(&next) < need(&best) {
            best = next;
        }
    }
    Ok(best)
}

/// What to change in `config`, or among the constants, so that it fits.
pub fn nearest_fits(
    launch: &Recorded,
    config: &Config,
    target: &Target,
    sweep: &mut Sweep,
) -> Result<Vec<Config>, CaptureError> {
    let mut launch = launch.clone();
    let constant = |name: String| {
        if let Some(Given::Constant(value)) = launch.arguments.get(&name) {
            Some((name, value.clone()))
        } else {
            None
        }
    };
    let start: Config =
        launch.tile_constants().into_iter().filter_map(constant).chain(config.clone()).collect();
    let halvings = |size: i64| (0..size.max(1).ilog2() + 1).map(|power| Value::Int(size >> power)).collect();
    launch.varied =
        start
            .iter()
            .filter_map(|(name, value)| {
                if let Value::Int(size) = value { Some((name.clone(), halvings(*size))) } else { None }
            })
            .collect();
    let fitting = sweep.nearest_fits(&case_of(launch, target)?, &start)?;
    Ok(fitting
        .into_iter()
        .map(|config| config.into_iter().filter(|(name, value)| start.get(name) != Some(value)).collect())
        .collect())
}
