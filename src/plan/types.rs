//! Element types and buffer types, as MLIR and the routines' names spell them.

use half::{bf16, f16};

use crate::device::Memory;

/// MLIR's integers have no sign; a routine's name says when it takes them as unsigned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Elem {
    /// Packed eight to a byte, lowest first.
    Bit,
    #[default]
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Elem {
    pub(super) fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "i1" | "bool" => Self::Bit,
            "i8" | "int8" | "f8E4M3FN" | "f8E5M2" => Self::I8,
            "i16" | "int16" => Self::I16,
            "i32" | "int32" => Self::I32,
            "i64" | "int64" | "index" => Self::I64,
            "ui8" | "uint8" => Self::U8,
            "ui16" | "uint16" => Self::U16,
            "ui32" | "uint32" => Self::U32,
            "ui64" | "uint64" => Self::U64,
            "f16" | "half" => Self::F16,
            "bf16" | "bfloat16" => Self::Bf16,
            "f32" | "float" => Self::F32,
            "f64" => Self::F64,
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bit => 1,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::F64 => 64,
        }
    }

    /// A bit takes a byte once it is unpacked.
    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Bit | Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The low bits of `value`, extended by their sign. Scalars of every type are held so.
    pub fn wrap(self, value: i64) -> i64 {
        let spare = 64 - self.bits();
        value << spare >> spare
    }

    /// The low bits of `value`, extended by zeros.
    pub fn unsigned(self, value: i64) -> u64 {
        let spare = 64 - self.bits();
        (value as u64) << spare >> spare
    }

    /// The bits of the nearest value of this floating-point type.
    pub fn float_bits(self, value: f64) -> i64 {
        self.wrap(match self {
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits() as i64,
        })
    }

    pub fn float(self, bits: i64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::Bf16 => bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits as u64),
        }
    }
}

/// `memref<4x?xf16, strided<[64, 1]>, #hivm.address_space<ub>>`. None stands for `?`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BufferType {
    pub sizes: Vec<Option<i64>>,
    pub elem: Elem,
    pub strides: Option<Vec<Option<i64>>>,
    /// None for global memory, and for a buffer that was given no memory.
    pub memory: Option<Memory>,
}

impl BufferType {
    /// The last such type in `text`.
    pub(super) fn last_in(text: &str) -> Option<Self> {
        let (_, body) = text.rsplit_once("memref<")?;
        let mut words: Vec<&str> = body.split([',', '>']).next()?.split('x').collect();
        // `index` ends in the separator.
        let elem = if words.pop_if(|word| word.is_empty()).is_some() {
            words.pop().map(|_| Elem::I64)
        } else {
            words.pop().and_then(Elem::parse)
        };
        let numbers = |list: &str| list.split(", ").map(|word| word.parse().ok()).collect();
        let after = |sign: &str, end: char| body.split_once(sign)?.1.split(end).next();
        Some(Self {
            sizes: words.iter().map(|word| word.parse().ok()).collect(),
            elem: elem?,
            strides: after("strided<[", ']').filter(|list| !list.is_empty()).map(numbers),
            memory: after("address_space<", '>').and_then(memory_named),
        })
    }

    /// From its first element to its last. None where a size is known only at run time.
    pub fn bytes(&self) -> Option<u64> {
        let count = self.sizes.iter().try_fold(1i64, |count, size| count.checked_mul((*size)?))?;
        let span = match &self.strides {
            Some(strides) if count > 0 => (self.sizes.iter().zip(strides))
                .try_fold(1i64, |span, (size, stride)| {
                    span.checked_add(((*size)? - 1).checked_mul((*stride)?)?)
                })?,
            _ => count,
        };
        Some(u64::try_from(span).ok()?.checked_mul(self.elem.bits().into())?.div_ceil(8))
    }

    /// Such as `64x128xf32`.
    pub fn describe(&self) -> String {
        let sizes = self.sizes.iter().map(|size| size.map_or("?x".to_owned(), |size| format!("{size}x")));
        sizes.chain([format!("{:?}", self.elem).to_lowercase()]).collect()
    }
}

/// The compiler's name of an on-chip memory.
pub fn memory_named(name: &str) -> Option<Memory> {
    Some(match name {
        "ub" => Memory::Ub,
        "cbuf" => Memory::L1,
        "ca" => Memory::L0a,
        "cb" => Memory::L0b,
        "cc" => Memory::L0c,
        _ => return None,
    })
}
