//! An instance as plain data: all that a worker needs to compile, check and launch it.

use indexmap::IndexMap;
use serde::Serialize;

use super::folder::{REFERENCE, TEMPLATE};
use super::manifest::{self, Role};
use super::spec::applies;
use super::{Instance, KernelError, launcher, signature, template};
use crate::device::Dtype;
use crate::space::expr::{Expr, Sizes};
use crate::space::{Config, Value};
use crate::suggest;

#[derive(Clone, Debug, Serialize)]
pub struct Program {
    /// The rendered template.
    pub source: String,
    pub stages: Vec<Stage>,
    pub tensors: Vec<Tensor>,
    /// Run-time arguments, with the values that sweeps use.
    pub scalars: Config,
    pub reference: String,
    /// Whether the reference also runs on torch tensors, and so on the device.
    pub portable_reference: bool,
    /// The scope by name, for the reference.
    pub values: Config,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stage {
    pub function: String,
    pub grid: Vec<u64>,
    pub arguments: IndexMap<String, Argument>,
    pub options: Config,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    Tensor(String),
    /// A TMA descriptor.
    Descriptor {
        tensor: String,
        block: Vec<u64>,
    },
    /// A pointer into a tensor, perhaps of another type. `offset` is in bytes.
    View {
        tensor: String,
        offset: u64,
        dtype: Dtype,
    },
    /// A name that the source defines.
    Global(String),
    Scalar(String),
    /// None stands for a tensor or scalar whose `when` does not hold.
    Value(Option<Value>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Tensor {
    pub name: String,
    pub role: Role,
    pub dtype: Dtype,
    pub shape: Vec<u64>,
    /// In elements.
    pub strides: Vec<u64>,
    /// A file with its recorded bytes.
    pub data: Option<std::path::PathBuf>,
}

impl Program {
    /// Its source without the functions that only other stages launch. Every line keeps its number.
    pub(crate) fn source_for(&self, stage: &Stage) -> String {
        let others = self.stages.iter().filter(|other| other.function != stage.function);
        others.fold(self.source.clone(), |source, other| {
            super::signature::without_unused(&source, &other.function)
        })
    }

    /// Whether Triton compiles some stage anew when `scalar` becomes 1 or a multiple of 16.
    pub fn specialises_on(&self, scalar: &str) -> bool {
        self.stages.iter().any(|stage| {
            stage.arguments.iter().any(|(parameter, argument)| {
                matches!(argument, Argument::Scalar(name) if name == scalar)
                    && !signature::is_unspecialised(&self.source, &stage.function, parameter)
            })
        })
    }
}

impl Tensor {
    /// Elements from its first to its last, gaps included.
    pub fn span(&self) -> u64 {
        span(&self.shape, &self.strides)
    }
}

pub fn span(shape: &[u64], strides: &[u64]) -> u64 {
    if shape.contains(&0) {
        return 0;
    }
    shape
        .iter()
        .zip(strides)
        .fold(1, |span, (size, stride)| span.saturating_add((size - 1).saturating_mul(*stride)))
}

pub fn row_major(shape: &[u64]) -> Sizes {
    let after =
        |axis: usize| shape[axis + 1..].iter().fold(1, |product: u64, &size| product.saturating_mul(size));
    (0..shape.len()).map(after).collect()
}

impl Instance {
    /// A standalone Python file: the kernel, and a `run` function that launches it as configured.
    pub fn render(&self) -> Result<String, KernelError> {
        Ok(launcher::standalone(self, &self.program()?))
    }

    pub(crate) fn program(&self) -> Result<Program, KernelError> {
        let (kernel, scope) = (self.case().kernel(), self.scope());
        let source = template::render(self)?;
        let mut scalars = Config::new();
        for (name, scalar) in &kernel.spec().scalars {
            if applies(&scalar.when, scope)? {
                scalars.insert(name.clone(), scalar.sample.eval(scope)?);
            }
        }
        let stages = self.stages().map(|(stage, grid)| {
            let (arguments, options) = (self.arguments(stage, &source)?, self.options(stage)?);
            Ok(Stage { function: stage.function.clone(), grid: grid.to_vec(), arguments, options })
        });
        Ok(Program {
            stages: stages.collect::<Result<_, KernelError>>()?,
            tensors: self.tensors()?,
            reference: kernel.file(REFERENCE).unwrap_or_default().to_owned(),
            portable_reference: kernel.spec().portable_reference,
            values: kernel.names().iter().cloned().zip(scope.iter().cloned()).collect(),
            scalars,
            source,
        })
    }

    /// Binds each parameter of the stage's function to whatever has its name.
    fn arguments(
        &self,
        stage: &manifest::Stage<Expr>,
        source: &str,
    ) -> Result<IndexMap<String, Argument>, KernelError> {
        let kernel = self.case().kernel();
        let broken = |problem: String| kernel.0.folder.broken(TEMPLATE, problem);
        let mut arguments = IndexMap::new();
        for parameter in signature::parameters(source, &stage.function).map_err(broken)? {
            let name = stage.bind.get(&parameter.name).unwrap_or(&parameter.name);
            let recorded = kernel.recorded().and_then(|launch| launch.argument(&parameter.name));
            match recorded.map_or_else(|| self.argument(name), |argument| Ok(Some(argument)))? {
                Some(argument) => drop(arguments.insert(parameter.name, argument)),
                None if parameter.has_default => {}
                None => {
                    let spec = kernel.spec();
                    let known = spec.names.iter().chain(spec.tensors.keys()).chain(spec.scalars.keys());
                    let hint = suggest::hint(name, known.map(String::as_str));
                    return Err(broken(format!(
                        "{} takes `{name}`, which the manifest does not define: {hint}",
                        stage.function
                    )));
                }
            }
        }
        Ok(arguments)
    }

    fn argument(&self, name: &str) -> Result<Option<Argument>, KernelError> {
        let (spec, scope) = (self.case().kernel().spec(), self.scope());
        let (when, argument) = if let Some(tensor) = spec.tensors.get(name) {
            let view = |dtype| Argument::View { tensor: name.to_owned(), offset: 0, dtype };
            (&tensor.when, tensor.passed_as.map_or_else(|| Argument::Tensor(name.to_owned()), view))
        } else if let Some(scalar) = spec.scalars.get(name) {
            (&scalar.when, Argument::Scalar(name.to_owned()))
        } else if let Some(tiles) = spec.descriptors.get(name) {
            (
                &tiles.when,
                Argument::Descriptor { tensor: tiles.tensor.clone(), block: tiles.block.sizes(scope)? },
            )
        } else {
            return Ok(self.value(name).map(|value| Argument::Value(Some(value.clone()))));
        };
        Ok(Some(if applies(when, scope)? { argument } else { Argument::Value(None) }))
    }

    fn options(&self, stage: &manifest::Stage<Expr>) -> Result<Config, KernelError> {
        let device = self.case().device();
        let mut options = self.config().clone();
        options.retain(|name, _| !stage.helper && self.case().is_compile_option(name));
        for (name, value) in if device.is_ascend() { &stage.ascend_options } else { &stage.cuda_options } {
            options.entry(name.clone()).or_insert(value.eval(self.scope())?);
        }
        Ok(options)
    }
}
