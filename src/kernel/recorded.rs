//! One launch of somebody's `@triton.jit` function, as `capture` saw it. It becomes a kernel like any other.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::case::FACTS;
use super::digest::code_only;
use super::folder::{MANIFEST, TEMPLATE};
use super::{Argument, KernelError, Shape};
use crate::device::Dtype;
use crate::digest;
use crate::space::{Config, Value};

pub const FILE: &str = "launch.json";
pub const VERSION: u32 = 1;
/// Beside the launches' folders: the contents of their tensors, each under its digest.
pub const DATA: &str = "data";
const MAX_FILE_BYTES: u64 = 16 << 20;
/// The one dimension that every launch has, which tells apart those with the same scalars.
const ELEMENTS: &str = "tensor_elements";
/// Options of a GPU. Any other is taken for an Ascend chip's.
const CUDA_OPTIONS: [&str; 5] = ["num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion"];
/// Relative error between two right answers, by the coarsest type that the kernel touches.
const TOLERANCES: [(&str, f64); 4] =
    [("float8", 5e-2), ("bfloat16", 1e-2), ("float16", 2e-3), ("float32", 1e-4)];
const FINEST_TOLERANCE: f64 = 1e-10;

/// `dtypes` are spelt as in torch.
pub fn tolerance_for<'a>(dtypes: impl Iterator<Item = &'a str> + Clone) -> f64 {
    let touched = |(name, _): &&(&str, f64)| dtypes.clone().any(|dtype| dtype.starts_with(name));
    TOLERANCES.iter().find(touched).map_or(FINEST_TOLERANCE, |(_, tolerance)| *tolerance)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Recorded {
    pub version: u32,
    pub function: String,
    pub module: String,
    pub file: String,
    pub line: u32,
    /// The function and all that it uses, with `#line` marks.
    pub source: String,
    /// The digest of each file that the source came from.
    pub files: BTreeMap<String, String>,
    pub tensors: Vec<Allocation>,
    /// By parameter. Those that the library tunes have none.
    pub arguments: IndexMap<String, Given>,
    /// An expression of the parameters and the constants.
    pub grid: String,
    /// Compile options that the launch passed.
    pub options: Config,
    /// The library's own configurations, the one that ran first.
    pub listed: Vec<Config>,
    /// The grid is known for the listed configurations only.
    pub is_closed: bool,
    pub autotune_key: Option<Vec<Json>>,
    pub list_name: Option<String>,
    /// Why it cannot be compiled apart from its program.
    pub obstacle: Option<String>,
    /// How to import its module again.
    pub python: PathBuf,
    pub search_path: Vec<String>,
    pub calls: u64,
    /// Constants to tune beside the library's own parameters, each with its values or with none for its neighbours.
    #[serde(skip)]
    pub varied: BTreeMap<String, Vec<Value>>,
    #[serde(skip)]
    pub data_folder: PathBuf,
}

/// A tensor or, where several overlap, the run of memory that holds them all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Allocation {
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<u64>,
    pub strides: Vec<u64>,
    /// Nothing had written it yet.
    pub is_blank: bool,
    pub data: Option<String>,
}

impl Allocation {
    /// From its first element to its last, gaps included.
    pub fn bytes(&self) -> u64 {
        super::program::span(&self.shape, &self.strides).saturating_mul(self.dtype.size())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Given {
    /// Into the allocation at this place, `offset` bytes on.
    Pointer {
        tensor: usize,
        offset: u64,
        dtype: Dtype,
    },
    Scalar(Value),
    Constant(Value),
    /// What a heuristic makes of the parameters.
    Expression(String),
    /// A constant that only Python can spell, such as a type or None.
    Python(String),
}

/// The manifest's name for a parameter.
fn own_name(parameter: &str) -> String {
    let is_taken =
        FACTS.iter().any(|fact| fact.0 == parameter) || ["dtype", "itemsize", ELEMENTS].contains(&parameter);
    if is_taken { format!("given_{parameter}") } else { parameter.to_owned() }
}

/// A manifest takes text for an expression.
fn quoted(value: &Value) -> Json {
    match value {
        Value::Text(text) => json!(json!(**text).to_string()),
        other => json!(other),
    }
}

impl Recorded {
    /// From its folder in a capture.
    pub fn read(folder: &Path) -> Result<Self, KernelError> {
        let broken =
            |problem: String| KernelError::Broken { file: folder.join(FILE).display().to_string(), problem };
        let text = crate::text::read(&folder.join(FILE), MAX_FILE_BYTES)
            .map_err(|error| broken(error.to_string()))?;
        let launch =
            serde_json::from_str(&text).map_err(|error| broken(format!("{error}; capture again")))?;
        let data_folder = folder.join("..").join(DATA);
        Ok(Self { data_folder: data_folder.canonicalize().unwrap_or(data_folder), ..launch })
    }

    /// It stays the same when the function moves, or a comment changes.
    pub fn source_hash(&self) -> String {
        digest::short(code_only(&self.source))
    }

    /// The same for launches that one record answers.
    pub fn folder_name(&self) -> String {
        let identity = json!([self.module, self.function, self.shape(), self.variant()]);
        format!(
            "{}-{}",
            self.function.replace(|c: char| !c.is_alphanumeric(), "_"),
            &digest::short(identity.to_string())[..10]
        )
    }

    fn dtypes(&self) -> impl Iterator<Item = Dtype> + Clone {
        self.arguments
            .values()
            .filter_map(|given| if let Given::Pointer { dtype, .. } = given { Some(*dtype) } else { None })
    }

    /// Its positive integers that are no constants.
    pub fn shape(&self) -> Shape {
        let size = |(name, given): (&String, &Given)| match given {
            Given::Scalar(Value::Int(size @ 1..)) => Some((own_name(name), *size)),
            _ => None,
        };
        let elements = self
            .tensors
            .iter()
            .map(|tensor| tensor.shape.iter().fold(1u64, |count, size| count.saturating_mul(*size)));
        let total = elements.fold(0, u64::saturating_add).clamp(1, i64::MAX as u64);
        self.arguments.iter().filter_map(size).chain([(ELEMENTS.to_owned(), total as i64)]).collect()
    }

    /// All else that the binary depends on.
    pub fn variant(&self) -> Config {
        let constant = |(name, given): (&String, &Given)| match given {
            Given::Constant(value) => Some((name.clone(), value.clone())),
            Given::Python(text) => Some((name.clone(), text.as_str().into())),
            _ => None,
        };
        let mut variant: Config = self.arguments.iter().filter_map(constant).collect();
        if self.dtypes().any(|dtype| Some(dtype) != self.dtypes().next()) {
            let names: Vec<&str> = self.dtypes().map(Dtype::python_name).collect();
            variant.insert("dtypes".to_owned(), names.join("/").as_str().into());
        }
        variant
    }

    pub(super) fn argument(&self, parameter: &str) -> Option<Argument> {
        match self.arguments.get(parameter)? {
            Given::Pointer { tensor, offset, dtype } => {
                let (allocation, name) =
                    (self.tensors.get(*tensor)?, own_name(&self.tensors.get(*tensor)?.name));
                let is_whole = *offset == 0 && *dtype == allocation.dtype;
                Some(if is_whole {
                    Argument::Tensor(name)
                } else {
                    Argument::View { tensor: name, offset: *offset, dtype: *dtype }
                })
            }
            Given::Python(_) => Some(Argument::Global(format!("given_{parameter}"))),
            _ => None,
        }
    }

    /// Among `tensors`, of the one that the manifest calls `name`.
    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.tensors.iter().position(|tensor| own_name(&tensor.name) == name)
    }

    pub(super) fn data_of(&self, name: &str) -> Option<PathBuf> {
        let digest = self.tensors[self.place_of(name)?].data.as_ref()?;
        digest.bytes().all(|byte| byte.is_ascii_hexdigit()).then(|| self.data_folder.join(digest))
    }

    /// Whether the library itself might run `config`, apart from compile options.
    pub fn lists(&self, config: &Config) -> bool {
        let is_kept = |(name, value): (&String, &Value)| {
            self.arguments.get(name).is_none_or(|given| *given == Given::Constant(value.clone()))
        };
        let agrees = |listed: &Config| {
            listed.iter().all(|(name, value)| !self.is_parameter(name) || config.get(name) == Some(value))
        };
        config.iter().all(is_kept) && (self.listed.is_empty() || self.listed.iter().any(agrees))
    }

    /// And not a compile option.
    pub fn is_parameter(&self, name: &str) -> bool {
        let parameters = super::signature::parameters(&self.source, &self.function).unwrap_or_default();
        parameters.iter().any(|parameter| parameter.name == name)
    }

    /// What to vary so that it fits: the library's own parameters, else the constants that look like tile sizes.
    pub fn tile_constants(&self) -> Vec<String> {
        let is_tuned = self.listed.iter().flatten().any(|(name, _)| self.is_parameter(name));
        let large = self
            .arguments
            .iter()
            .filter(|(_, given)| !is_tuned && matches!(given, Given::Constant(Value::Int(2..))));
        let names: Vec<String> = large.map(|(name, _)| name.clone()).collect();
        let is_tile = |name: &&String| {
            let name = name.to_uppercase();
            ["BLOCK", "TILE", "CHUNK"].iter().any(|word| name.contains(word))
                || (name.starts_with('B') && (2..=3).contains(&name.len()))
        };
        Some(names.iter().filter(is_tile).cloned().collect::<Vec<_>>())
            .filter(|tiles| !tiles.is_empty())
            .unwrap_or(names)
    }

    /// Each tunable name's values, the default first.
    fn domains(&self) -> IndexMap<String, IndexSet<Value>> {
        let mut domains = IndexMap::<String, IndexSet<Value>>::new();
        let given = self.listed.iter().flatten().chain(&self.options);
        given.for_each(|(name, value)| _ = domains.entry(name.clone()).or_default().insert(value.clone()));
        for (_, values) in domains
            .iter_mut()
            .filter(|(name, values)| values.len() > 1 && !self.is_closed && self.is_parameter(name))
        {
            let sizes: Vec<i64> = values
                .iter()
                .filter_map(|value| if let Value::Int(size @ 2..) = value { Some(*size) } else { None })
                .collect();
            values.extend(sizes.iter().flat_map(|size| [size.saturating_mul(2), size / 2]).map(Value::Int));
        }
        for (name, values) in &self.varied {
            let own = match self.arguments.get(name) {
                Some(Given::Constant(own)) => Some(own.clone()),
                _ if domains.contains_key(name) => None,
                _ => continue,
            };
            let size = own.as_ref().and_then(Value::as_int).filter(|_| values.is_empty()).unwrap_or(0);
            let near = (0..4)
                .flat_map(|power| [size >> power, size.saturating_mul(1 << power)])
                .filter(|size| *size > 0);
            domains
                .entry(name.clone())
                .or_default()
                .extend(own.into_iter().chain(values.iter().cloned()).chain(near.map(Value::Int)));
        }
        let (counts, switch) = (
            |counts: &[i64]| counts.iter().copied().map(Value::Int).collect(),
            |on: bool| vec![on.into(), (!on).into()],
        );
        let mut usual: Vec<(&str, Vec<Value>)> = vec![
            ("num_warps", counts(&[4, 1, 2, 8, 16])),
            ("num_stages", counts(&[3, 1, 2, 4, 5])),
            ("multibuffer", switch(true)),
        ];
        if self.source.contains(".dot(") {
            usual.extend([("unit_flag", switch(false)), ("enable_auto_bind_sub_block", switch(true))]);
        }
        for (name, values) in usual.into_iter().filter(|(name, _)| !self.is_parameter(name)) {
            domains.entry(name.to_owned()).or_default().extend(values);
        }
        domains
    }

    /// The manifest and the template.
    pub(super) fn files(&self) -> Result<BTreeMap<String, String>, String> {
        if self.version != VERSION {
            return Err(format!(
                "it has version {}, and this ascend-tune reads {VERSION}; capture again, or upgrade",
                self.version
            ));
        }
        self.obstacle.clone().map_or(Ok(()), Err)?;
        let (mut params, mut derived, mut scalars, mut bind) =
            (Map::new(), Map::new(), Map::new(), Map::new());
        let (mut ascend_options, mut cuda_options, mut source) =
            (Map::new(), Map::new(), self.source.clone());
        let (domains, shape) = (self.domains(), self.shape());
        for (name, values) in &domains {
            let (is_option, is_cuda) = (!self.is_parameter(name), CUDA_OPTIONS.contains(&name.as_str()));
            let Some(default) = values.first() else { continue };
            if is_option && values.len() == 1 {
                (if is_cuda { &mut cuda_options } else { &mut ascend_options })
                    .insert(name.clone(), quoted(default));
                continue;
            }
            let mut param = json!({"values": values.iter().collect::<Vec<_>>(), "default": quoted(default), "option": is_option});
            if is_option {
                param["when"] = json!(if is_cuda {
                    "cuda"
                } else if name == "multibuffer" {
                    "ascend"
                } else {
                    "ascend and not ascend950"
                });
            }
            params.insert(name.clone(), param);
        }
        // From Triton-Ascend 3.2.2, one stage means no multi-buffering.
        ascend_options
            .extend(self.options.get("num_stages").map(|stages| ("num_stages".to_owned(), json!(stages))));
        for (parameter, given) in self.arguments.iter().filter(|(name, _)| !domains.contains_key(*name)) {
            let name = own_name(parameter);
            bind.extend((name != *parameter).then(|| (parameter.clone(), json!(name))));
            match given {
                Given::Scalar(Value::Float(number)) => _ = scalars.insert(name, json!({"sample": number})),
                Given::Scalar(value) | Given::Constant(value) if !shape.contains_key(&name) => {
                    _ = derived.insert(name, quoted(value))
                }
                Given::Expression(text) => _ = derived.insert(name, json!(text)),
                Given::Python(text) => source += &format!("\ngiven_{parameter} = {text}\n"),
                _ => {}
            }
        }
        let tensor = |tensor: &Allocation| {
            let role = if tensor.is_blank { "out" } else { "inout" };
            (
                own_name(&tensor.name),
                json!({"role": role, "dtype": tensor.dtype, "shape": tensor.shape, "strides": tensor.strides}),
            )
        };
        let bytes = |tensor: &Allocation| {
            tensor.shape.iter().map(|size| *size as f64).product::<f64>() * tensor.dtype.size() as f64
        };
        let rule = |(name, size): (&String, &i64)| json!({"require": format!("{name} == {size}"), "why": "a captured launch is known only at its own sizes, so capture one at these"});
        let manifest = json!({
            "version": 1,
            "name": self.function,
            "summary": format!("a launch of {}.{}", self.module, self.function),
            "dtypes": [self.dtypes().next().unwrap_or(Dtype::Fp32)],
            "dims": shape.keys().collect::<Vec<_>>(),
            "shapes": [crate::space::describe(&shape)],
            "flops": 0,
            "bytes": self.tensors.iter().map(bytes).sum::<f64>(),
            "params": params,
            "derived": derived,
            "rules": shape.iter().map(rule).collect::<Vec<_>>(),
            "tensors": self.tensors.iter().map(tensor).collect::<Map<_, _>>(),
            "scalars": scalars,
            "stages": [{"function": self.function, "grid": self.grid, "bind": bind, "ascend_options": ascend_options, "cuda_options": cuda_options}],
            "check": {"against": "default", "tolerance": tolerance_for(self.dtypes().map(Dtype::python_name)), "at": {}},
        });
        let manifest = toml::to_string(&manifest).map_err(|error| error.to_string())?;
        // Jinja gives the source back as it is.
        let template = source.replace('{', "{{ '{' }}");
        Ok(BTreeMap::from([(MANIFEST.to_owned(), manifest), (TEMPLATE.to_owned(), template)]))
    }
}
