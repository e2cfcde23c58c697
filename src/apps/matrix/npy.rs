//! NumPy's `.npy` format.

use std::io::{self, Read, Write};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::Element;
use super::error::ParseError;
use super::file::Source;

use crate::file::NPY as MAGIC;
/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
const ENTRIES_AT_ONCE: usize = 8192;
const CUT_SHORT: &str = "the file is cut short; copy or save it again";

/// Widens little-endian elements.
type Decoder = fn(&[u8], &mut Vec<f64>);

pub(super) struct Npy {
    source: Source,
    decode: Decoder,
    item_bytes: usize,
    is_big_endian: bool,
    order: Order,
}

impl Npy {
    /// The reader and the shape. `length` is the file's, where known.
    pub fn open(mut source: Source, length: Option<u64>) -> Result<(Self, [u64; 2]), ParseError> {
        let raw = raw_header(&mut source)?;
        let header = NpyHeader::from_reader(&raw[..]).map_err(|_| "the .npy header is damaged")?;
        let shape = match *header.shape() {
            [rows] => [rows, 1],
            [rows, columns] => [rows, columns],
            ref other => {
                return Err(format!("the array has {} dimensions, and a matrix has 2", other.len()).into());
            }
        };
        let unread = || format!("its type is {}; save it with .astype(float)", header.dtype().descr());
        let DType::Plain(kind) = header.dtype() else { return Err(unread().into()) };
        if kind.type_char() == TypeChar::Complex {
            return Err("the matrix is complex, and only real ones are read".into());
        }
        let decode = decoder(kind.type_char(), kind.size_field()).ok_or_else(unread)?;
        if length.is_some_and(|length| length < raw.len() as u64 + header.len() * kind.size_field()) {
            return Err(CUT_SHORT.into());
        }
        let (item_bytes, is_big_endian) = (kind.size_field() as usize, kind.endianness() == Endianness::Big);
        Ok((Self { source, decode, item_bytes, is_big_endian, order: header.order() }, shape))
    }

    pub fn entries(
        &mut self,
        rows: usize,
        columns: usize,
        mut visit: impl FnMut(usize, usize, f64) -> Result<(), ParseError>,
    ) -> Result<(), ParseError> {
        let by_rows = self.order == Order::C;
        let (lines, length) = if by_rows { (rows, columns) } else { (columns, rows) };
        let (mut raw, mut values) = (Vec::new(), Vec::new());
        for line in 0..lines {
            for start in (0..length).step_by(ENTRIES_AT_ONCE) {
                raw.resize(ENTRIES_AT_ONCE.min(length - start) * self.item_bytes, 0);
                fill(&mut self.source, &mut raw)?;
                if self.is_big_endian {
                    raw.chunks_exact_mut(self.item_bytes).for_each(<[u8]>::reverse);
                }
                values.clear();
                (self.decode)(&raw, &mut values);
                for (along, &value) in (start..).zip(&values) {
                    let (row, column) = if by_rows { (line, along) } else { (along, line) };
                    visit(row, column, value)?;
                }
            }
        }
        Ok(())
    }
}

fn fill(source: &mut Source, bytes: &mut [u8]) -> Result<(), ParseError> {
    source.read_exact(bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => CUT_SHORT.into(),
        _ => error.into(),
    })
}

/// All that comes before the elements, within what the parser can take: it trusts lengths, nesting and sizes.
fn raw_header(source: &mut Source) -> Result<Vec<u8>, ParseError> {
    let mut raw = vec![0; MAGIC.len() + 2];
    fill(source, &mut raw)?;
    let mut length = [0; 4];
    let length_bytes = match raw[MAGIC.len()] {
        1 => 2,
        2 | 3 => 4,
        version => {
            return Err(format!("it is version {version} of .npy, and versions 1 to 3 are read").into());
        }
    };
    fill(source, &mut length[..length_bytes])?;
    let mut fields = vec![0; (u32::from_le_bytes(length) as usize).min(MAX_HEADER_BYTES)];
    fill(source, &mut fields)?;
    if fields.iter().filter(|byte| b"([{".contains(byte)).count() > 3 {
        return Err("the array has named fields; save a plain array of numbers".into());
    }
    let text = String::from_utf8_lossy(&fields);
    let numbers =
        text.split(|one: char| !one.is_ascii_digit()).filter_map(|digits| digits.parse::<f64>().ok());
    if numbers.map(|number| number.max(1.0)).product::<f64>() > i64::MAX as f64 {
        return Err("its shape is larger than any file".into());
    }
    Ok([&raw, &length[..length_bytes], &fields].concat())
}

fn decoder(kind: TypeChar, bytes: u64) -> Option<Decoder> {
    macro_rules! of {
        ($type:ty, $widen:expr) => {
            |raw, values| {
                values.extend(raw.as_chunks().0.iter().map(|one| $widen(<$type>::from_le_bytes(*one))))
            }
        };
    }
    Some(match (kind, bytes) {
        (TypeChar::Float, 2) => of!(half::f16, f64::from),
        (TypeChar::Float, 4) => of!(f32, f64::from),
        (TypeChar::Float, 8) => of!(f64, f64::from),
        (TypeChar::Int, 1) => of!(i8, f64::from),
        (TypeChar::Int, 2) => of!(i16, f64::from),
        (TypeChar::Int, 4) => of!(i32, f64::from),
        (TypeChar::Int, 8) => of!(i64, |value| value as f64),
        (TypeChar::Uint | TypeChar::Bool, 1) => of!(u8, f64::from),
        (TypeChar::Uint, 2) => of!(u16, f64::from),
        (TypeChar::Uint, 4) => of!(u32, f64::from),
        (TypeChar::Uint, 8) => of!(u64, |value| value as f64),
        _ => return None,
    })
}

pub(super) fn write<T: Element>(values: &[T], shape: &[u64], out: &mut impl Write) -> io::Result<()> {
    out.write_all(&crate::apps::npy::header::<T>(shape)?)?;
    out.write_all(bytemuck::cast_slice(values))
}
