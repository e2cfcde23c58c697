//! The element types that devices hold.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::DeviceError;
use crate::suggest;

/// A tensor's element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "&'static str", try_from = "String")]
#[non_exhaustive]
pub enum Dtype {
    Fp16,
    Bf16,
    Fp32,
    Fp64,
    Int8,
    Uint8,
    Int16,
    Int32,
    Int64,
    Uint16,
    Uint32,
    Uint64,
    Bool,
}

/// Our name, the name in NumPy, torch and Triton, and bytes; in the order of the enum.
const TYPES: [(Dtype, &str, &str, u64); 13] = [
    (Dtype::Fp16, "fp16", "float16", 2),
    (Dtype::Bf16, "bf16", "bfloat16", 2),
    (Dtype::Fp32, "fp32", "float32", 4),
    (Dtype::Fp64, "fp64", "float64", 8),
    (Dtype::Int8, "int8", "int8", 1),
    (Dtype::Uint8, "uint8", "uint8", 1),
    (Dtype::Int16, "int16", "int16", 2),
    (Dtype::Int32, "int32", "int32", 4),
    (Dtype::Int64, "int64", "int64", 8),
    (Dtype::Uint16, "uint16", "uint16", 2),
    (Dtype::Uint32, "uint32", "uint32", 4),
    (Dtype::Uint64, "uint64", "uint64", 8),
    (Dtype::Bool, "bool", "bool", 1),
];

impl Dtype {
    pub fn name(self) -> &'static str {
        TYPES[self as usize].1
    }

    /// The name after `torch.` or `tl.`.
    pub(crate) fn python_name(self) -> &'static str {
        TYPES[self as usize].2
    }

    pub(crate) fn is_float(self) -> bool {
        self <= Self::Fp64
    }

    /// Bytes in one element.
    pub fn size(self) -> u64 {
        TYPES[self as usize].3
    }
}

impl FromStr for Dtype {
    type Err = DeviceError;

    fn from_str(typed: &str) -> Result<Self, DeviceError> {
        let find = |name: &str| TYPES.iter().find(|row| row.1 == name || row.2 == name).map(|row| row.0);
        let loosely = || match typed.trim().to_lowercase().trim_start_matches("torch.") {
            "half" | "f16" => Some(Self::Fp16),
            "float" | "f32" => Some(Self::Fp32),
            "double" | "f64" => Some(Self::Fp64),
            name => find(name),
        };
        find(typed).or_else(loosely).ok_or_else(|| DeviceError::UnknownDtype {
            name: typed.to_owned(),
            hint: suggest::hint(typed, TYPES.iter().map(|row| row.1)),
        })
    }
}

impl TryFrom<String> for Dtype {
    type Error = DeviceError;

    fn try_from(name: String) -> Result<Self, DeviceError> {
        name.parse()
    }
}

impl From<Dtype> for &'static str {
    fn from(dtype: Dtype) -> Self {
        dtype.name()
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
