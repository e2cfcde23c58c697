//! A compiled program as the simulator takes it.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Compiled, CompiledStage, interrupt};
use crate::kernel::{Argument, Program, Role, Stage};
use crate::plan::Location;
use crate::simulator::{self, Halt, Launch, Use};
use crate::space::{Config, Value};

/// Each tensor at the start of an allocation of its own, in order.
pub fn own_allocations(program: &Program) -> Vec<simulator::Tensor> {
    let place = |(allocation, tensor): (usize, &crate::kernel::Tensor)| simulator::Tensor {
        name: tensor.name.clone(),
        usage: match tensor.role {
            Role::In | Role::Inout | Role::Counters => Use::Given,
            Role::Out => Use::Output,
            Role::Workspace => Use::Scratch,
        },
        allocation,
        start: 0,
        bounds: 0..tensor.span().saturating_mul(tensor.dtype.size()).try_into().unwrap_or(i64::MAX),
        itemsize: tensor.dtype.size(),
        axes: tensor.shape.iter().copied().zip(tensor.strides.iter().copied()).collect(),
    };
    program.tensors.iter().enumerate().map(place).collect()
}

impl Compiled {
    /// Gives `work` the launch on `tensors`, which are in the program's order. It stops after `limit`.
    pub fn simulate<T>(
        &self,
        tensors: Vec<simulator::Tensor>,
        scalars: &Config,
        limit: Duration,
        work: impl FnOnce(&Launch) -> Result<T, Halt>,
    ) -> Result<T, Halt> {
        let stages = self
            .program
            .stages
            .iter()
            .zip(&self.stages)
            .map(|(stage, compiled)| self.stage(stage, compiled, scalars));
        let (began, located) = (Instant::now(), RefCell::new(FxHashMap::default()));
        let locate = |at: &Location| {
            located.borrow_mut().entry(at.clone()).or_insert_with(|| self.locate(&at.file, at.line)).clone()
        };
        let should_stop = || interrupt::is_raised() || began.elapsed() > limit;
        let stages = stages.collect::<Result<_, _>>()?;
        work(&Launch { device: &self.device, stages, tensors, locate: &locate, should_stop: &should_stop })
    }

    fn stage(
        &self,
        stage: &Stage,
        compiled: &CompiledStage,
        scalars: &Config,
    ) -> Result<simulator::Stage, Halt> {
        let number = |value: &Value| match value {
            Value::Float(number) => Some(simulator::Argument::Float(*number)),
            other => other.as_int().map(simulator::Argument::Int),
        };
        let pointer = |name: &String, offset| {
            Some(simulator::Argument::Pointer(
                self.program.tensors.iter().position(|tensor| tensor.name == *name)?,
                offset,
            ))
        };
        let argument = |parameter: &String| match stage.arguments.get(parameter)? {
            Argument::Tensor(name) => pointer(name, 0),
            Argument::View { tensor, offset, .. } => pointer(tensor, *offset as i64),
            Argument::Scalar(name) => number(scalars.get(name)?),
            Argument::Value(value) => number(value.as_ref()?),
            Argument::Descriptor { .. } | Argument::Global(_) => None,
        };
        let lacking = |what: &str| Halt::Unsupported(format!("has no {what} of {}", stage.function));
        Ok(simulator::Stage {
            name: stage.function.clone(),
            plan: compiled.plan.clone().ok_or_else(|| lacking("plan"))?,
            grid: [0, 1, 2].map(|axis| stage.grid.get(axis).copied().unwrap_or(1)),
            arguments: compiled
                .parameters
                .iter()
                .map(argument)
                .collect::<Option<_>>()
                .ok_or_else(|| lacking("value for an argument"))?,
            loops_over_blocks: compiled.loops_over_blocks,
        })
    }
}
