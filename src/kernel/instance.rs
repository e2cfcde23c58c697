//! A case with its configuration chosen.

use std::sync::Arc;

use super::manifest::{self, Against, Role};
use super::spec::{Spec, applies};
use super::{Case, KernelError, Tensor};
use crate::device::Dtype;
use crate::space::expr::{Expr, Sizes};
use crate::space::{Config, Value};
use crate::text;

/// A legal configuration of a case. Whether it fits the chip's buffers is for the compiler to say.
#[derive(Clone, Debug)]
pub struct Instance {
    case: Case,
    config: Arc<Config>,
    scope: Vec<Value>,
    /// The stages that run, by their place in the manifest, with their grids.
    grids: Vec<(usize, Sizes)>,
    /// Set by [`Self::lent`].
    lending: Option<Vec<String>>,
}

impl Case {
    /// Fails with [`KernelError::Illegal`] when `config` breaks a requirement or a limit of the chip.
    pub fn instance(&self, config: &Config) -> Result<Instance, KernelError> {
        self.shared_instance(Arc::new(config.clone()))
    }

    /// The same without copying the configuration.
    pub(crate) fn shared_instance(&self, config: Arc<Config>) -> Result<Instance, KernelError> {
        let (spec, device) = (self.kernel().spec(), self.device());
        let mut scope = self.scope().to_vec();
        spec.set_params(&mut scope, &config)?;
        spec.derive(&mut scope)?;
        spec.enforce(&scope, |rule| rule.reads != 0)?;
        let workspaces = spec.tensor_bytes(&scope, true)?;
        if workspaces > 0
            && workspaces.saturating_add(spec.tensor_bytes(&scope, false)?) > device.memory_bytes
        {
            let (needed, held) = (text::bytes(workspaces), text::bytes(device.memory_bytes));
            return Err(KernelError::Illegal(format!(
                "its workspaces take {needed}, which with its tensors is past the {held} of memory on the {}; use a smaller shape",
                device.name
            )));
        }
        Ok(Instance { grids: self.grids(&scope)?, case: self.clone(), config, scope, lending: None })
    }

    pub(super) fn grids(&self, scope: &[Value]) -> Result<Vec<(usize, Sizes)>, KernelError> {
        let (device, mut grids) = (self.device(), Vec::new());
        for (index, stage) in self.kernel().spec().stages.iter().enumerate() {
            if !applies(&stage.when, scope)? {
                continue;
            }
            let grid = stage.grid.inline_sizes(scope)?;
            let programs = grid.iter().fold(1, |product: u64, &size| product.saturating_mul(size));
            let max_side = if device.is_ascend() { device.max_grid() } else { 65_535 };
            let axes_fit = (1..=3).contains(&grid.len()) && grid[1..].iter().all(|&size| size <= max_side);
            if !axes_fit || !(1..=device.max_grid()).contains(&programs) {
                return Err(KernelError::Illegal(format!(
                    "the grid of {} is {grid:?}, and the {} takes 1 to {} programs on up to three axes",
                    stage.function,
                    device.name,
                    device.max_grid()
                )));
            }
            grids.push((index, grid));
        }
        Ok(grids)
    }
}

impl Instance {
    pub fn case(&self) -> &Case {
        &self.case
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The grid of the first stage that is no helper.
    pub fn grid(&self) -> &[u64] {
        self.stages().find(|(stage, _)| !stage.helper).map_or(&[], |(_, grid)| grid)
    }

    /// The function and grid of each stage that runs, in order.
    pub(crate) fn launches(&self) -> impl Iterator<Item = (&str, &[u64])> {
        self.stages().map(|(stage, grid)| (stage.function.as_str(), grid))
    }

    pub(super) fn stages(&self) -> impl Iterator<Item = (&manifest::Stage<Expr>, &[u64])> {
        self.grids.iter().map(|(index, grid)| (&self.case.kernel().spec().stages[*index], grid.as_slice()))
    }

    /// One value for each of [`super::Kernel::names`].
    pub(crate) fn scope(&self) -> &[Value] {
        &self.scope
    }

    /// A dimension, variant, parameter, derived value or fact of the chip.
    pub(crate) fn value(&self, name: &str) -> Option<&Value> {
        self.case.kernel().spec().slot(name).map(|slot| &self.scope[slot])
    }

    /// How much one run gets done, where that depends on the configuration. Sweeps minimise time over this.
    pub(crate) fn work(&self) -> f64 {
        let work = self.case.kernel().spec().work.as_ref().and_then(|work| work.number(&self.scope).ok());
        work.filter(|work| *work > 0.0).unwrap_or(1.0)
    }

    /// The largest relative error that passes the numerical check.
    pub(crate) fn tolerance(&self) -> Result<f64, KernelError> {
        Ok(self.case.kernel().spec().tolerance.number(&self.scope)?)
    }

    /// The same configuration at the manifest's ragged sizes, which span several of its tiles.
    pub(crate) fn ragged(&self) -> Result<Self, KernelError> {
        self.case.at_check_sizes(&self.scope)?.instance(&self.case.with_defaults(&self.config)?)
    }

    /// The default configuration at the same sizes, where the manifest has that stand in for a reference.
    pub(crate) fn baseline(&self) -> Result<Option<Self>, KernelError> {
        let default = || self.case.instance(&self.case.with_defaults(&Config::new())?);
        (self.case.kernel().spec().against == Against::Default).then(default).transpose()
    }

    /// The same for a caller that lays memory out itself. It gives the workspaces as it gives outputs, and of
    /// the `scattered` tensors, whose items it finds by tables that it has checked, only one item is asked for.
    pub(crate) fn lent(self, scattered: Vec<String>) -> Self {
        Self { lending: Some(scattered), ..self }
    }

    pub(crate) fn tensors(&self) -> Result<Vec<Tensor>, KernelError> {
        let mut tensors = Vec::new();
        for (name, tensor) in &self.case.kernel().spec().tensors {
            if applies(&tensor.when, &self.scope)? {
                let (dtype, mut shape, strides) = tensor.layout(&self.scope)?;
                if self.lending.as_ref().is_some_and(|scattered| scattered.contains(name)) {
                    shape[0] = 1;
                }
                tensors.push(Tensor {
                    name: name.clone(),
                    role: match tensor.role(&self.scope)? {
                        Role::Workspace if self.lending.is_some() => Role::Out,
                        role => role,
                    },
                    dtype,
                    shape: shape.into_vec(),
                    strides: strides.into_vec(),
                    data: self.case.kernel().recorded().and_then(|launch| launch.data_of(name)),
                });
            }
        }
        Ok(tensors)
    }
}

impl Spec {
    /// Writes `config` into `scope`. A parameter that it lacks takes its default.
    pub(super) fn set_params(&self, scope: &mut [Value], config: &Config) -> Result<(), KernelError> {
        let mut given = 0;
        for (bit, value) in self.params_of(config) {
            scope[self.params[bit].slot] = value.clone();
            given |= 1 << bit;
        }
        for (_, param) in self.params.iter().enumerate().filter(|(bit, _)| given & (1u64 << bit) == 0) {
            scope[param.slot] = param.default(scope)?;
        }
        Ok(())
    }

    /// The parameters that `config` sets, by their places. Comparing names for equality, which mostly ends at
    /// their lengths, is several times quicker than searching the map for each.
    pub(super) fn params_of<'a>(&self, config: &'a Config) -> impl Iterator<Item = (usize, &'a Value)> {
        let is =
            |a: &str, b: &str| a.len() == b.len() && a.as_bytes().last() == b.as_bytes().last() && a == b;
        config.iter().filter_map(move |(name, value)| {
            Some((self.params.iter().position(|p| is(&p.name, name))?, value))
        })
    }

    pub(super) fn derive(&self, scope: &mut [Value]) -> Result<(), KernelError> {
        self.derive_where(scope, |derived| derived.reads != 0)
    }

    /// The memory that the workspaces take, or the caller's tensors.
    pub(super) fn tensor_bytes(&self, scope: &[Value], internal: bool) -> Result<u64, KernelError> {
        let mut total: u64 = 0;
        for tensor in self.tensors.values() {
            if applies(&tensor.when, scope)? && tensor.role(scope)?.is_internal() == internal {
                let (dtype, shape, strides) = tensor.layout(scope)?;
                total =
                    total.saturating_add(super::program::span(&shape, &strides).saturating_mul(dtype.size()));
            }
        }
        Ok(total)
    }
}

impl manifest::Tensor<Expr> {
    fn role(&self, scope: &[Value]) -> Result<Role, KernelError> {
        match self.role.eval(scope)?.as_str() {
            Some("in") => Ok(Role::In),
            Some("out") => Ok(Role::Out),
            Some("inout") => Ok(Role::Inout),
            Some("workspace") => Ok(Role::Workspace),
            Some("counters") => Ok(Role::Counters),
            _ => Err(self
                .role
                .error("a tensor's role is one of in, out, inout, workspace and counters")
                .into()),
        }
    }

    /// Data type, shape and strides.
    fn layout(&self, scope: &[Value]) -> Result<(Dtype, Sizes, Sizes), KernelError> {
        let dtype = self.dtype.as_ref().map_or(Ok(scope[0].clone()), |dtype| dtype.eval(scope))?;
        let shape = self.shape.inline_sizes(scope)?;
        let strides = match &self.strides {
            Some(strides) => strides.inline_sizes(scope)?,
            None => super::program::row_major(&shape),
        };
        if strides.len() != shape.len() {
            return Err(self.shape.error("one stride is needed for each axis").into());
        }
        Ok((dtype.as_str().unwrap_or_default().parse()?, shape, strides))
    }
}
