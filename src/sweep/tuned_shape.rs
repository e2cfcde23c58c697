//! The simulator at the tuned shape, where it has no data but the index tensors: times and addresses.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::kernel::{Instance, Program, Role};
use crate::model::CostModel;
use crate::runtime::{Compiled, Fault, Runner, own_allocations};
use crate::simulator::{self, AddressReport, Halt, Timing};

/// Index tensors with more elements are not made for the tuned shape.
const MAX_INDEX_ELEMENTS: u64 = 1 << 22;
/// Nor are they if the tensors take more, since `inputs` may make all of them.
const MAX_INPUT_BYTES: u64 = 1 << 30;

pub fn total_bytes(program: &Program) -> u64 {
    program
        .tensors
        .iter()
        .map(|tensor| tensor.span().saturating_mul(tensor.dtype.size()))
        .fold(0, u64::saturating_add)
}

/// For each tensor, its bytes at the tuned shape if it holds integers that the kernel's `inputs` makes.
pub fn index_tensors(runner: &mut Runner, compiled: &Compiled) -> Result<Vec<Option<Vec<u8>>>, Fault> {
    let program = &compiled.program;
    let indices = || {
        program
            .tensors
            .iter()
            .filter(|tensor| !tensor.dtype.is_float() && matches!(tensor.role, Role::In | Role::Inout))
    };
    let mut plans = compiled.stages.iter().filter_map(|stage| stage.plan.as_ref());
    let is_needed = plans.any(|plan| plan.steering_accesses().contains(&true))
        && total_bytes(program) <= MAX_INPUT_BYTES
        && program.reference.contains("def inputs")
        && (1..=MAX_INDEX_ELEMENTS)
            .contains(&indices().map(|tensor| tensor.span()).fold(0, u64::saturating_add));
    let names: Vec<&str> = indices().map(|tensor| tensor.name.as_str()).collect();
    let given = if is_needed { runner.given_inputs(program, &names)? } else { BTreeMap::new() };
    let bytes = |tensor: &crate::kernel::Tensor| {
        if let Some(file) = tensor.data.as_ref().filter(|_| !tensor.dtype.is_float()) {
            return std::fs::read(file).ok();
        }
        let (size, values) = (tensor.dtype.size() as usize, given.get(&tensor.name)?);
        let mut bytes = vec![0; tensor.span() as usize * size];
        for (mut place, value) in (0..).zip(values) {
            let mut offset = 0;
            for (count, stride) in tensor.shape.iter().zip(&tensor.strides).rev() {
                (offset, place) = (offset + place % count.max(&1) * stride, place / count.max(&1));
            }
            bytes
                .get_mut(offset as usize * size..)?
                .get_mut(..size)?
                .copy_from_slice(&value.to_le_bytes()[..size]);
        }
        Some(bytes)
    };
    Ok(program.tensors.iter().map(bytes).collect())
}

/// The simulator's time for `instance`. None for a GPU, and for a plan that it cannot follow.
pub fn simulated_time(
    runner: &mut Runner,
    instance: &Instance,
    compiled: &Compiled,
) -> Result<Option<Timing>, Fault> {
    let known = index_tensors(runner, compiled)?;
    let known: Vec<Option<&[u8]>> = known.iter().map(Option::as_deref).collect();
    let (case, program) = (instance.case(), &compiled.program);
    let traffic = CostModel::new(case.kernel()).map(|model| model.traffic(instance)).unwrap_or_default();
    let timed =
        compiled.simulate(own_allocations(program), &program.scalars, runner.check_limit(), |launch| {
            simulator::time(launch, &known, &traffic)
        });
    let Ok(mut timing) = timed else { return Ok(None) };
    if timing.unknown.is_some() {
        // Whatever its loops do, it must move the manifest's bytes.
        let moving_us = case.bytes()? / (f64::from(case.device().memory_gb_per_s) * 1e3);
        timing.estimate.time_us += moving_us;
    }
    Ok(Some(timing))
}

pub fn follow_addresses(
    compiled: &Compiled,
    known: &[Option<Vec<u8>>],
    limit: Duration,
) -> Result<AddressReport, Halt> {
    let (known, program): (Vec<_>, _) = (known.iter().map(Option::as_deref).collect(), &compiled.program);
    compiled.simulate(own_allocations(program), &program.scalars, limit, |launch| {
        simulator::check_addresses(launch, &known)
    })
}
