//! What is to be computed: data type, shape and variant.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::tuning::like;
use super::{Kernel, KernelError};
use crate::device::Dtype;
use crate::space::{Config, Value, describe};
use crate::suggest;

/// Dimensions by name.
pub type Shape = BTreeMap<String, i64>;

/// Optional dimensions and variants at their defaults are left out, so equal problems compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub dtype: Dtype,
    pub shape: Shape,
    #[serde(default)]
    pub variant: Config,
}

impl Kernel {
    /// The dimensions that every shape gives, in the order of `4096x4096x64`.
    pub fn dims(&self) -> impl Iterator<Item = &str> {
        self.spec().dims.iter().filter(|dim| dim.default.is_none()).map(|dim| dim.name.as_str())
    }

    pub fn optional_dims(&self) -> impl Iterator<Item = &str> {
        self.spec().dims.iter().filter(|dim| dim.default.is_some()).map(|dim| dim.name.as_str())
    }

    pub fn variants(&self) -> impl Iterator<Item = &str> {
        self.spec().variants.iter().map(|variant| variant.name.as_str())
    }

    pub fn params(&self) -> impl Iterator<Item = &str> {
        self.spec().params.iter().map(|param| param.name.as_str())
    }

    /// The shapes that a sweep takes when it is given none.
    pub fn usual_shapes(&self) -> Result<Vec<Shape>, KernelError> {
        self.spec().shapes.iter().map(|shape| self.parse_shape(shape)).collect()
    }

    /// Reads `m=64,n=32,k=16`, `64x32x16` or `64x32x16,batch=4`.
    pub fn parse_shape(&self, typed: &str) -> Result<Shape, KernelError> {
        let bad = |problem: String| KernelError::BadShape { shape: typed.to_owned(), problem };
        let mut shape = Shape::new();
        let mut in_order = self.dims();
        let mut put = |name: &str, size: &str| {
            let known = self.spec().dims.iter().map(|dim| dim.name.as_str());
            let name = known
                .clone()
                .find(|dim| *dim == name)
                .or(known.clone().find(|dim| dim.eq_ignore_ascii_case(name)))
                .unwrap_or(name);
            match shape.insert(name.to_owned(), parse_size(name, size).map_err(bad)?) {
                Some(_) => Err(bad(format!("{name} is given twice"))),
                None => Ok(()),
            }
        };
        for part in typed.split([',', ';']).filter(|part| !part.trim().is_empty()) {
            if let Some((name, size)) = part.split_once('=') {
                put(name.trim(), size)?;
                continue;
            }
            for size in part.split(['x', 'X', '×', '*']) {
                put(
                    in_order.next().ok_or_else(|| bad(format!("too many sizes; {}", self.shape_form())))?,
                    size,
                )?;
            }
        }
        Ok(shape)
    }

    fn shape_form(&self) -> String {
        let dims: Vec<&str> = self.dims().collect();
        format!("{} takes {}, as in `{}`", self.name(), dims.join(", "), self.spec().shapes[0])
    }

    /// Checks a problem against the manifest. With no data type, the manifest's first is taken.
    pub fn problem(
        &self,
        dtype: Option<Dtype>,
        shape: &Shape,
        variant: &Config,
    ) -> Result<Problem, KernelError> {
        let spec = self.spec();
        let dtype = dtype.unwrap_or(spec.dtypes[0]);
        if !spec.dtypes.contains(&dtype) {
            return Err(self.unknown(
                "data type",
                dtype.name(),
                spec.dtypes.iter().map(|dtype| dtype.name()),
            ));
        }
        if let Some(name) = shape.keys().find(|name| spec.dims.iter().all(|dim| dim.name != **name)) {
            return Err(self.unknown("dimension", name, self.dims().chain(self.optional_dims())));
        }
        let constants = self.recorded().map(super::Recorded::variant).unwrap_or_default();
        let is_unknown = |name: &&String| {
            self.variants().all(|known| known != *name) && constants.get(*name) != variant.get(*name)
        };
        if let Some(name) = variant.keys().find(is_unknown) {
            return Err(self.unknown("variant", name, self.variants()));
        }
        let mut problem = Problem { dtype, shape: Shape::new(), variant: constants };
        let mut scope = type_scope(dtype, spec.facts.start);
        for choice in &spec.variants {
            let default = choice.default(&scope)?;
            let value = match variant.get(&choice.name) {
                Some(value) => like(&choice.name, value, &choice.values(&scope)?, true)?,
                None => default.clone(),
            };
            if value != default {
                problem.variant.insert(choice.name.clone(), value.clone());
            }
            scope.push(value);
        }
        for dim in &spec.dims {
            let bad = |problem: String| KernelError::BadShape { shape: self.describe_shape(shape), problem };
            let default = dim.default.as_ref().map(|default| default.eval(&scope)).transpose();
            let default =
                default.map_err(|error| bad(format!("{error}; use smaller sizes")))?.and_then(|d| d.as_int());
            let size = shape.get(&dim.name).copied().or(default);
            let size = size.ok_or_else(|| bad(format!("{} is missing; {}", dim.name, self.shape_form())))?;
            if Some(size) != default {
                if size < 1 {
                    return Err(bad(format!("{} is {size}, and the least is 1", dim.name)));
                }
                problem.shape.insert(dim.name.clone(), size);
            }
            scope.push(size.into());
        }
        Ok(problem)
    }

    /// The start of a scope: data type, variants and dimensions, with their defaults filled in.
    pub(super) fn problem_scope(&self, problem: &Problem) -> Result<Vec<Value>, KernelError> {
        let spec = self.spec();
        let mut scope = type_scope(problem.dtype, spec.names.len());
        for choice in &spec.variants {
            scope
                .push(problem.variant.get(&choice.name).cloned().map_or_else(|| choice.default(&scope), Ok)?);
        }
        for dim in &spec.dims {
            scope.push(match (problem.shape.get(&dim.name), &dim.default) {
                (Some(&size), _) => size.into(),
                (None, Some(default)) => default.eval(&scope)?,
                (None, None) => return Err(KernelError::Illegal(format!("the shape has no {}", dim.name))),
            });
        }
        Ok(scope)
    }

    /// `m=64,n=32,k=16`, in the manifest's order.
    pub fn describe_shape(&self, shape: &Shape) -> String {
        describe(self.spec().dims.iter().filter_map(|dim| shape.get_key_value(&dim.name)))
    }

    /// `gemm fp16 m=64,n=32,k=16 trans_b=true`.
    pub fn describe(&self, problem: &Problem) -> String {
        let (shape, variant) = (self.describe_shape(&problem.shape), describe(&problem.variant));
        format!("{} {} {shape} {variant}", self.name(), problem.dtype).trim_end().to_owned()
    }

    pub(super) fn unknown<'a>(
        &self,
        what: &'static str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> KernelError {
        KernelError::Unknown {
            kernel: self.name().to_owned(),
            what,
            name: name.to_owned(),
            hint: suggest::hint(name, known),
        }
    }
}

fn type_scope(dtype: Dtype, capacity: usize) -> Vec<Value> {
    let mut scope = Vec::with_capacity(capacity);
    scope.extend([dtype.name().into(), Value::Int(dtype.size() as i64)]);
    scope
}

fn parse_size(name: &str, typed: &str) -> Result<i64, String> {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};
    let typed = typed.trim();
    typed.replace('_', "").parse::<i64>().map_err(|error| match error.kind() {
        PosOverflow | NegOverflow => {
            format!("{name} is {typed}, which overflows 64 bits; sizes run from 1 to what memory holds")
        }
        _ => format!("{name} is `{typed}`, and a whole number such as 4096 is needed"),
    })
}
