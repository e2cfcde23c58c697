//! `kernel.toml` as it is written. The types are generic over their expressions: text here, parsed in [`super::spec`].

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::device::Dtype;
use crate::space::Value;

pub const VERSION: i64 = 1;

/// An expression in a string, a literal, or an array of either.
pub type Written = Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(rename = "version")]
    _version: i64,
    pub name: String,
    /// The folder has resolved it. It is here to be suggested for a slip.
    #[serde(rename = "extends")]
    _extends: Option<String>,
    #[serde(default)]
    pub summary: String,
    pub dtypes: Vec<Dtype>,
    pub dims: Vec<String>,
    pub shapes: Vec<String>,
    pub flops: Written,
    pub bytes: Written,
    pub work: Option<Written>,
    #[serde(default)]
    pub optional_dims: IndexMap<String, Written>,
    #[serde(default)]
    pub variants: IndexMap<String, Choice>,
    #[serde(default)]
    pub params: IndexMap<String, Choice>,
    #[serde(default)]
    pub derived: IndexMap<String, Written>,
    #[serde(default)]
    pub rules: Vec<Rule>,
    pub tensors: IndexMap<String, Tensor<Written>>,
    #[serde(default)]
    pub descriptors: IndexMap<String, Descriptor<Written>>,
    #[serde(default)]
    pub scalars: IndexMap<String, Scalar<Written>>,
    pub stages: Vec<Stage<Written>>,
    pub check: Check,
}

/// A variant or a parameter.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub values: Written,
    pub default: Option<Written>,
    pub when: Option<Written>,
    #[serde(default)]
    pub option: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub require: Option<String>,
    pub prefer: Option<String>,
    pub why: Option<String>,
}

/// What a kernel does with a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    In,
    Out,
    Inout,
    Workspace,
    /// A workspace that starts as zeros, and that every run leaves so.
    Counters,
}

impl Role {
    /// Whether the runtime provides it, not the caller.
    pub fn is_internal(self) -> bool {
        matches!(self, Self::Workspace | Self::Counters)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tensor<E> {
    pub role: E,
    pub shape: E,
    pub strides: Option<E>,
    pub dtype: Option<E>,
    /// The type that the kernel's pointer has, where the chip lacks the tensor's own.
    pub passed_as: Option<Dtype>,
    pub when: Option<E>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptor<E> {
    pub tensor: String,
    pub block: E,
    pub when: Option<E>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scalar<E> {
    pub sample: E,
    pub when: Option<E>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stage<E> {
    pub function: String,
    pub grid: E,
    pub when: Option<E>,
    /// A helper takes none of the configuration's compile options, and its grid is not the record's.
    #[serde(default)]
    pub helper: bool,
    #[serde(default = "IndexMap::new")]
    pub bind: IndexMap<String, String>,
    #[serde(default = "IndexMap::new")]
    pub ascend_options: IndexMap<String, E>,
    #[serde(default = "IndexMap::new")]
    pub cuda_options: IndexMap<String, E>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub tolerance: Written,
    pub at: IndexMap<String, Written>,
    #[serde(default)]
    pub portable: bool,
    #[serde(default)]
    pub against: Against,
}

/// What a configuration's results are compared with.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Against {
    #[default]
    Reference,
    /// The default configuration, for a kernel that has no `reference.py`.
    Default,
}

impl Manifest {
    /// `extended` is `text` over the manifest that it extends, if it extends one.
    pub fn parse(text: &str, extended: Option<&toml::Table>) -> Result<Self, String> {
        // The version is read first, since a newer manifest may hold anything.
        let table: toml::Table = toml::from_str(text).map_err(|error| error.to_string())?;
        match table.get("version").and_then(toml::Value::as_integer) {
            Some(VERSION) => extended
                .map_or_else(|| toml::from_str(text), |extended| extended.clone().try_into())
                .map_err(|error| with_suggestion(&error)),
            Some(newer) if newer > VERSION => Err(format!(
                "version {newer} is newer than this ascend-tune reads ({VERSION}); upgrade ascend-tune"
            )),
            _ => Err(format!("the manifest must begin with `version = {VERSION}`")),
        }
    }
}

/// serde quotes the unknown key first, then the valid ones.
fn with_suggestion(error: &toml::de::Error) -> String {
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    let unknown = quoted.next().filter(|_| error.message().starts_with("unknown field"));
    match unknown.and_then(|key| crate::suggest::nearest(key, quoted)) {
        Some(key) => format!("{error}did you mean `{key}`?"),
        None => error.to_string(),
    }
}
