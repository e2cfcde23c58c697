//! A matrix's file whose shape is known and whose entries are still to be read.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::error::ParseError;
use super::lines::Lines;
use super::market::Market;
use super::npy::Npy;
use super::{Element, Matrix, MatrixError, archive};
use crate::{file, text};

/// Kernels index a side with 32 bits.
const MAX_SIDE: u64 = i32::MAX as u64;
const BUFFER_BYTES: usize = 1 << 20;

pub(super) type Source = Box<dyn BufRead + Send>;

enum Format {
    Npy(Npy),
    Market(Market),
}

/// Opening reads only the header, so what cannot fit is refused before its entries are read.
pub(crate) struct MatrixFile {
    path: PathBuf,
    format: Format,
    rows: usize,
    columns: usize,
    only_finite: bool,
}

impl MatrixFile {
    pub fn open(path: &Path) -> Result<Self, MatrixError> {
        let failed = |error: ParseError| error.at(path.to_owned(), None);
        let opened = file::open(path).map_err(ParseError::from).and_then(archive::unpack).map_err(failed)?;
        let (length, is_npy) = (opened.length, opened.start.starts_with(file::NPY));
        let (format, [rows, columns]) = if is_npy {
            let source = Box::new(BufReader::with_capacity(BUFFER_BYTES, opened.source));
            Npy::open(source, length).map(|(npy, shape)| (Format::Npy(npy), shape)).map_err(failed)?
        } else {
            let mut lines =
                Lines::new(Box::new(BufReader::with_capacity(BUFFER_BYTES, text::decoder(opened.source))));
            let header =
                Market::header(&mut lines).map_err(|error| error.at(path.to_owned(), lines.number()))?;
            header.require_room(length).map_err(failed)?;
            (Format::Market(Market::new(lines, header)), header.shape)
        };
        if rows.min(columns) == 0 {
            return Err(failed(format!("the matrix is empty: {rows} x {columns}").into()));
        }
        if rows.max(columns) > MAX_SIDE {
            return Err(failed(format!("{rows} x {columns} is past the limit of {MAX_SIDE} a side").into()));
        }
        Ok(Self {
            path: path.to_owned(),
            format,
            rows: rows as usize,
            columns: columns as usize,
            only_finite: false,
        })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Makes reading fail at a NaN or an infinity.
    pub fn only_finite(self) -> Self {
        Self { only_finite: true, ..self }
    }

    /// Calls `add(row, column, value)` for each entry, in the file's order and in constant memory.
    ///
    /// Add it to a matrix of zeros: a sparse file leaves entries out, and may give one in several parts.
    pub fn for_each(self, mut add: impl FnMut(usize, usize, f64)) -> Result<(), MatrixError> {
        self.try_for_each(|row, column, value| {
            add(row, column, value);
            Ok(())
        })
    }

    pub fn read<T: Element>(self) -> Result<Matrix<T>, MatrixError> {
        let (path, rows, columns) = (self.path.clone(), self.rows, self.columns);
        check_host_memory(rows, columns, size_of::<T>())?;
        let mut values = vec![T::zeroed(); rows * columns];
        let mut largest = 0.0f64;
        self.try_for_each(|row, column, value| {
            let slot = &mut values[row * columns + column];
            let held: f64 = (*slot).into();
            let sum = if held == 0.0 { value } else { held + value };
            *slot = T::nearest(sum);
            if sum.abs() > largest {
                largest = sum.abs();
            }
            if (*slot).into().is_infinite() && value.is_finite() && held.is_finite() {
                return Err(format!("is {sum:e}, too large for {}; scale the matrix down", T::NAME));
            }
            Ok(())
        })?;
        if largest > 0.0 && largest < T::SMALLEST {
            let cause = format!("its largest entry, {largest:e}, is too small for {}; scale it up", T::NAME);
            return Err(ParseError::from(cause).at(path, None));
        }
        Ok(Matrix { rows, columns, values })
    }

    /// An error from `visit` says what is wrong with the entry: "is ...".
    fn try_for_each(
        mut self,
        mut visit: impl FnMut(usize, usize, f64) -> Result<(), String>,
    ) -> Result<(), MatrixError> {
        let only_finite = self.only_finite;
        let checked = |row: usize, column: usize, value: f64| {
            let outcome = if only_finite && !value.is_finite() {
                Err(format!("is {value}, and every entry must be finite"))
            } else {
                visit(row, column, value)
            };
            outcome.map_err(|cause| {
                ParseError::from(format!(
                    "the entry in row {}, column {} (counted from 1) {cause}",
                    row + 1,
                    column + 1
                ))
            })
        };
        match &mut self.format {
            Format::Npy(npy) => {
                npy.entries(self.rows, self.columns, checked).map_err(|error| error.at(self.path, None))
            }
            Format::Market(market) => {
                market.entries(checked).map_err(|error| error.at(self.path, market.line()))
            }
        }
    }
}

/// Refuses a matrix that would exhaust the host's memory, at `entry_bytes` for each entry.
pub(crate) fn check_host_memory(rows: usize, columns: usize, entry_bytes: usize) -> Result<(), MatrixError> {
    let needed = (rows as u64).saturating_mul(columns as u64).saturating_mul(entry_bytes as u64);
    let number = |path: &str, after: &str| {
        std::fs::read_to_string(path)
            .ok()?
            .split_once(after)?
            .1
            .split_whitespace()
            .next()?
            .parse::<u64>()
            .ok()
    };
    let limits = [
        number("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10),
        number("/sys/fs/cgroup/memory.max", ""),
        // `ulimit -v`, less what is mapped already.
        rustix::process::getrlimit(rustix::process::Resource::As)
            .current
            .map(|limit| limit.saturating_sub(number("/proc/self/status", "VmSize:").unwrap_or(0) << 10)),
    ];
    let free = limits.into_iter().flatten().min().unwrap_or(isize::MAX as u64);
    if needed > free { Err(MatrixError::TooLarge { rows, columns, needed, free }) } else { Ok(()) }
}
