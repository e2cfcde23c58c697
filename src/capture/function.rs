//! One `@triton.jit` function of a file, as a launch that the user describes.

use std::collections::VecDeque;
use std::path::Path;

use super::live::{self, Parameter};
use super::{CaptureError, case_of};
use crate::device::Dtype;
use crate::kernel::Recorded;
use crate::kernel::recorded::{Allocation, Given};
use crate::runtime::Target;
use crate::space::{Config, Value};
use crate::suggest;
use crate::sweep::{Sweep, TrialVerdict};

/// What stands in for a size that the signature does not give: large, and a multiple of 16 as most are.
const DEFAULT_ELEMENTS: u64 = 1 << 22;
const DEFAULT_INTEGER: i64 = 1024;
/// No on-chip buffer holds more elements.
const MAX_BLOCK: i64 = 1 << 20;

pub struct FunctionRequest<'a> {
    pub file: &'a Path,
    pub name: &'a str,
    /// Such as `*fp16, *fp16[4096], i32, 128`, or with names: `x=*fp16, n=i32`.
    pub signature: &'a str,
    /// Values of parameters by name, and compile options.
    pub settings: Config,
    pub grid: Vec<u64>,
}

impl FunctionRequest<'_> {
    pub fn launch(&self, target: &Target) -> Result<Recorded, CaptureError> {
        let live::Function { mut launch, parameters } = live::read_function(target, self.file, self.name)?;
        let bad = |problem: String| CaptureError::BadInput(format!("--signature: {problem}"));
        let (mut named, mut in_order) = (Vec::new(), VecDeque::new());
        for entry in self.signature.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            let is_name =
                |(name, _): &(&str, &str)| parameters.iter().any(|parameter| parameter.name == name.trim());
            match entry.split_once(['=', ':']).filter(is_name) {
                Some((name, kind)) => named.push((name.trim(), kind.trim())),
                None => in_order.push_back(entry),
            }
        }
        for parameter in &parameters {
            let set = self.settings.get(&parameter.name);
            let by_name = named.iter().find(|(name, _)| *name == parameter.name).map(|(_, kind)| *kind);
            let is_next = !(parameter.is_constant && set.is_some() && in_order.front() != Some(&"constexpr"));
            let kind = by_name
                .or_else(|| is_next.then(|| in_order.pop_front())?)
                .filter(|kind| *kind != "constexpr");
            let given = match (kind, set) {
                (Some(kind), _) if kind.starts_with('*') => {
                    pointer(&mut launch, &parameter.name, kind).map_err(bad)?
                }
                (_, Some(value)) => literal(parameter, value.clone()),
                (Some(kind), None) => literal(parameter, sample(kind)),
                (None, None) => parameter.default.clone().ok_or_else(|| {
                    let way = if parameter.is_constant {
                        "a value, with --set"
                    } else {
                        "a type, such as *fp16 or i32"
                    };
                    bad(format!("`{}` of {} needs {way}", parameter.name, self.name))
                })?,
            };
            launch.arguments.insert(parameter.name.clone(), given);
        }
        if let Some(extra) = in_order.front() {
            return Err(bad(format!("{} has no parameter left for `{extra}`", self.name)));
        }
        for (name, value) in self.settings.iter().filter(|(name, _)| !launch.arguments.contains_key(*name)) {
            if !target.toolchain.options.contains(name) {
                let hint = suggest::hint(
                    name,
                    launch.arguments.keys().chain(&target.toolchain.options).map(String::as_str),
                );
                return Err(CaptureError::BadInput(format!(
                    "`{name}` is no parameter of {} and no option: {hint}",
                    self.name
                )));
            }
            launch.options.insert(name.clone(), value.clone());
        }
        Ok(Recorded { grid: format!("{:?}", self.grid), ..launch })
    }
}

/// `*fp16`, with its elements as in `*fp16[4096]`. Triton's `:16` may follow, and is taken for granted.
fn pointer(launch: &mut Recorded, name: &str, kind: &str) -> Result<Given, String> {
    let kind = kind[1..].split(':').next().unwrap_or_default().trim_end_matches(']');
    let (dtype, count) =
        kind.split_once('[').map_or((kind, Ok(DEFAULT_ELEMENTS)), |(dtype, count)| (dtype, count.parse()));
    let spelt = match dtype.split_at_checked(1) {
        Some(("i", "1")) => "bool".to_owned(),
        Some(("i", bits)) if bits.parse::<u8>().is_ok() => format!("int{bits}"),
        Some(("u", bits)) if bits.parse::<u8>().is_ok() => format!("uint{bits}"),
        _ => dtype.to_owned(),
    };
    let dtype: Dtype = spelt.parse().map_err(|error| format!("{error}"))?;
    let count = count.map_err(|_| format!("`{name}` needs a whole number of elements, as in *fp16[4096]"))?;
    launch.tensors.push(Allocation {
        name: name.to_owned(),
        dtype,
        shape: vec![count],
        strides: vec![1],
        is_blank: false,
        data: None,
    });
    Ok(Given::Pointer { tensor: launch.tensors.len() - 1, offset: 0, dtype })
}

/// A value of a type such as `i32`, or the value that `kind` spells.
fn sample(kind: &str) -> Value {
    match kind.split_once('=').map_or(kind, |(_, value)| value).split(':').next().unwrap_or_default() {
        "i1" => Value::Bool(true),
        "i8" | "i16" | "i32" | "u8" | "u16" | "u32" | "int" => Value::Int(DEFAULT_INTEGER),
        "i64" | "u64" => Value::Int(DEFAULT_INTEGER << 22),
        "fp16" | "bf16" | "fp32" | "fp64" | "float" => Value::Float(0.5),
        value => Value::parse(value),
    }
}

fn literal(parameter: &Parameter, value: Value) -> Given {
    let dtype = value.as_str().and_then(|text| text.strip_prefix("tl.")?.parse::<Dtype>().ok());
    match (value.as_str(), dtype) {
        (_, Some(dtype)) => Given::Python(format!("triton.language.{}", dtype.python_name())),
        (Some("None"), _) => Given::Python("None".to_owned()),
        (Some(text), _) => Given::Python(serde_json::json!(text).to_string()),
        (None, _) if parameter.is_constant => Given::Constant(value),
        (None, _) => Given::Scalar(value),
    }
}

/// The largest power of two for the constant `name` with which `launch` fits as asked. None if none does.
pub fn largest(
    launch: &Recorded,
    name: &str,
    target: &Target,
    sweep: &mut Sweep,
) -> Result<Option<i64>, CaptureError> {
    let Some(Given::Constant(_)) = launch.arguments.get(name) else {
        return Err(CaptureError::BadInput(format!(
            "--largest: `{name}` is no tl.constexpr parameter of {}",
            launch.function
        )));
    };
    let mut best = None;
    for size in (0..=MAX_BLOCK.ilog2()).map(|power| 1 << power) {
        let mut sized = launch.clone();
        sized.arguments.insert(name.to_owned(), Given::Constant(Value::Int(size)));
        let case = case_of(sized, target)?;
        match sweep.explain_config(&case, &case.with_defaults(&Config::new())?, false)?.verdict {
            TrialVerdict::Fits => best = Some(size),
            // Small blocks may be refused, as by a dot.
            TrialVerdict::Error | TrialVerdict::Illegal if best.is_none() => {}
            _ => break,
        }
    }
    Ok(best)
}
