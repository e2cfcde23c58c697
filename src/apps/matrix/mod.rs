//! Dense matrices on the host, and their files: NumPy's `.npy` and Matrix Market.

mod archive;
mod error;
mod file;
mod lines;
mod market;
mod npy;
pub(crate) mod resident;
#[cfg(test)]
mod tests;

use std::io::{self, BufWriter};
use std::path::Path;

pub use error::MatrixError;
pub(crate) use file::{MatrixFile, check_host_memory};

use super::OutputFile;

/// What a [`Matrix`] holds: `f32` or `f64`.
pub trait Element: sealed::Real {}

impl Element for f32 {}
impl Element for f64 {}

mod sealed {
    pub trait Real:
        bytemuck::Pod + npyz::AutoSerialize + Into<f64> + std::fmt::LowerExp + Send + Sync
    {
        const NAME: &str;
        const SMALLEST: f64;
        fn nearest(value: f64) -> Self;
    }

    impl Real for f32 {
        const NAME: &str = "FP32";
        const SMALLEST: f64 = f32::MIN_POSITIVE as f64;
        fn nearest(value: f64) -> Self {
            value as f32
        }
    }

    impl Real for f64 {
        const NAME: &str = "FP64";
        const SMALLEST: f64 = 0.0;
        fn nearest(value: f64) -> Self {
            value
        }
    }
}

/// A dense matrix, stored row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<T = f32> {
    rows: usize,
    columns: usize,
    values: Vec<T>,
}

impl<T: Element> Matrix<T> {
    /// `values` go row by row.
    pub fn new(rows: usize, columns: usize, values: Vec<T>) -> Result<Self, MatrixError> {
        if rows.checked_mul(columns) != Some(values.len()) {
            return Err(MatrixError::Shape { rows, columns, values: values.len() });
        }
        Ok(Self { rows, columns, values })
    }

    /// The matrix of `entry(row, column)`.
    pub fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> T) -> Self {
        let places = (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)));
        Self { rows, columns, values: places.map(|(row, column)| entry(row, column)).collect() }
    }

    /// Reads `.npy` or Matrix Market, whichever the file holds. A vector becomes one column.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, MatrixError> {
        MatrixFile::open(path.as_ref())?.read()
    }

    /// Writes Matrix Market if the name ends in `.mtx` or `.mm`, else `.npy`. The file appears whole or not at all.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), MatrixError> {
        self.write_shaped(path.as_ref(), &[self.rows as u64, self.columns as u64])
    }

    /// Writes `values` with one dimension in `.npy`, and as one column in Matrix Market.
    pub(crate) fn write_vector(values: &[T], path: &Path) -> Result<(), MatrixError> {
        Self::new(values.len(), 1, values.to_vec())?.write_shaped(path, &[values.len() as u64])
    }

    fn write_shaped(&self, path: &Path, shape: &[u64]) -> Result<(), MatrixError> {
        let is_market = path
            .extension()
            .is_some_and(|ending| ["mtx", "mm"].iter().any(|one| ending.eq_ignore_ascii_case(one)));
        let write = || -> io::Result<()> {
            let mut out = BufWriter::new(OutputFile::create(path)?);
            if is_market {
                market::write(self, &mut out)?
            } else {
                npy::write(&self.values, shape, &mut out)?
            }
            out.into_inner().map_err(io::IntoInnerError::into_error)?.finish()
        };
        write().map_err(|source| MatrixError::Write { path: path.to_owned(), source })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Row by row.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Row by row.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    pub(crate) fn view(&self) -> faer::MatRef<'_, T> {
        faer::MatRef::from_row_major_slice(&self.values, self.rows, self.columns)
    }
}
