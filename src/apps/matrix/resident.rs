//! Matrices and programs that a driver keeps on the device, freed however it ends.

use bytemuck::Pod;
use rayon::prelude::*;

use super::MatrixError;
use crate::blas::Blas;
use crate::device::{Device, Dtype};
use crate::kernel::{Kernel, Shape};
use crate::runtime::{Buffer, Launch, Loaded, RuntimeError, Session};
use crate::space::Config;
use crate::workbench::{Configured, Workbench, WorkbenchError};

/// Elements that are converted and sent at once, so that the host holds no second copy of a matrix. Much larger
/// pieces would each be given fresh pages, in both processes.
const PIECE: usize = 1 << 19;

pub(crate) struct Resident<'a> {
    pub blas: Blas<&'a mut Workbench>,
    buffers: Vec<Buffer>,
    programs: Vec<Loaded>,
}

impl<'a> Resident<'a> {
    pub fn new(bench: &'a mut Workbench) -> Self {
        Self { blas: Blas::new(bench), buffers: Vec::new(), programs: Vec::new() }
    }

    pub fn session(&mut self) -> Result<&mut Session, RuntimeError> {
        self.blas.session()
    }

    pub fn zeros(&mut self, dtype: Dtype, len: usize) -> Result<Buffer, RuntimeError> {
        let buffer = self.session()?.alloc(dtype, len as u64)?;
        self.buffers.push(buffer);
        Ok(buffer)
    }

    pub fn upload<S: Copy + Sync, T: Pod + Send>(
        &mut self,
        dtype: Dtype,
        values: &[S],
        convert: impl Fn(S) -> T + Sync,
    ) -> Result<Buffer, RuntimeError> {
        let (buffer, mut piece) = (self.zeros(dtype, values.len())?, Vec::new());
        for (start, values) in (0..).step_by(PIECE).zip(values.chunks(PIECE)) {
            values.par_iter().map(|value| convert(*value)).collect_into_vec(&mut piece);
            self.session()?.upload(buffer.slice(start, values.len() as u64)?, &piece)?;
        }
        Ok(buffer)
    }

    pub fn load(&mut self, configured: &Configured) -> Result<Launch, RuntimeError> {
        let loaded = self.session()?.load(&configured.instance)?;
        let launch = Launch::of(&loaded);
        self.programs.push(loaded);
        Ok(launch)
    }
}

impl Drop for Resident<'_> {
    fn drop(&mut self) {
        // A worker that fails here has nothing left to free.
        let _ = self.programs.drain(..).try_for_each(|loaded| self.blas.session()?.unload(loaded));
        let _ = self.buffers.drain(..).try_for_each(|buffer| self.blas.session()?.free(buffer));
    }
}

/// The database's configuration of a built-in kernel. `sizes` are in the order of its dimensions.
pub(crate) fn configure(
    bench: &Workbench,
    name: &str,
    dtype: Dtype,
    sizes: &[usize],
    variant: &Config,
) -> Result<Configured, WorkbenchError> {
    let kernel = Kernel::open(name)?;
    let shape: Shape = kernel.dims().zip(sizes).map(|(dim, size)| (dim.to_owned(), *size as i64)).collect();
    bench.configure(&kernel, &kernel.problem(Some(dtype), &shape, variant)?, &Config::new())
}

/// Memory that a driver's work must fit.
#[derive(Clone)]
pub(crate) struct MemoryLimit {
    bytes: u64,
    memory: String,
}

impl MemoryLimit {
    /// All of the chip's, which takes no worker to know.
    pub fn of(device: &Device) -> Self {
        Self { bytes: device.memory_bytes, memory: format!("memory on the {}", device.name) }
    }

    /// What is free now. A run with no chip has the host's memory, but never more than the chip would.
    pub fn free(bench: &mut Workbench) -> Result<Self, RuntimeError> {
        let (whole, bytes) = (Self::of(bench.device()), bench.session()?.free_memory()?);
        let owner =
            if bench.is_present() { &bench.device().name } else { "host, which stands in for the chip" };
        Ok(if bytes < whole.bytes {
            Self { bytes, memory: format!("free memory on the {owner}") }
        } else {
            whole
        })
    }

    pub fn check(&self, needed: f64) -> Result<(), MatrixError> {
        if needed <= self.bytes as f64 {
            return Ok(());
        }
        Err(MatrixError::NoRoom { needed: needed as u64, bytes: self.bytes, memory: self.memory.clone() })
    }
}

/// The most that `sgemm_cube`'s two parts of a stored operand take.
pub(crate) fn split_bytes(rows: usize, columns: usize) -> f64 {
    4.0 * rows as f64 * (columns as f64 / 256.0).ceil() * 256.0
}
