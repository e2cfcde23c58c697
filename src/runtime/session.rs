//! Buffers and launches for programs that compute. The data stays in the worker; these are handles.

mod queue;
mod shared_memory;
mod simulated;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub(crate) use queue::Queue;
use shared_memory::SharedMemory;
use simulated::Simulated;

use super::worker::Worker;
use super::{Fault, RuntimeError, SIMULATOR, Target};
use crate::device::Dtype;
use crate::kernel::{Instance, Tensor};
use crate::space::{Config, Value};

/// Transfers go in pieces of this many bytes, so that neither process holds a second copy of a large buffer.
const PIECE_BYTES: usize = 8 << 20;

/// A run of elements in a device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Buffer {
    id: u64,
    offset: u64,
    len: u64,
    dtype: Dtype,
}

impl Buffer {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// Bytes from the start of its allocation, which is aligned.
    pub(crate) fn byte_offset(&self) -> u64 {
        self.offset * self.dtype.size()
    }

    /// A view of `len` elements from `offset` on.
    pub fn slice(&self, offset: u64, len: u64) -> Result<Self, RuntimeError> {
        if offset.checked_add(len).is_none_or(|end| end > self.len) {
            return Err(RuntimeError::Misuse(format!(
                "{len} elements from {offset} on are past a buffer of {}",
                self.len
            )));
        }
        Ok(Self { offset: self.offset + offset, len, ..*self })
    }

    /// The same bytes as elements of `dtype`.
    pub(crate) fn viewed_as(&self, dtype: Dtype) -> Result<Self, RuntimeError> {
        let [offset, len] = [self.offset, self.len].map(|count| count * self.dtype.size());
        if offset % dtype.size() != 0 || len % dtype.size() != 0 {
            return Err(RuntimeError::Misuse(format!("{len} bytes from {offset} on are not whole {dtype}s")));
        }
        Ok(Self { id: self.id, offset: offset / dtype.size(), len: len / dtype.size(), dtype })
    }
}

/// A program in the worker, with its workspaces.
#[derive(Clone, Debug)]
pub struct Loaded {
    id: u64,
    tensors: Arc<[Tensor]>,
    scalars: Arc<[String]>,
    workspaces: BTreeMap<String, Buffer>,
}

/// One run of a program, all its stages. Every tensor but the workspaces, and every scalar, must be given.
#[derive(Clone, Debug)]
pub struct Launch {
    program: u64,
    tensors: BTreeMap<String, Buffer>,
    scalars: Config,
    needs: (Arc<[Tensor]>, Arc<[String]>),
}

impl Launch {
    pub(crate) fn of(loaded: &Loaded) -> Self {
        let needs = (Arc::clone(&loaded.tensors), Arc::clone(&loaded.scalars));
        Self { program: loaded.id, tensors: loaded.workspaces.clone(), scalars: Config::new(), needs }
    }

    /// Gives the tensor of this name in the kernel's manifest.
    pub fn tensor(mut self, name: &str, buffer: Buffer) -> Self {
        self.tensors.insert(name.to_owned(), buffer);
        self
    }

    /// Gives the scalar of this name in the kernel's manifest.
    pub fn scalar(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.scalars.insert(name.to_owned(), value.into());
        self
    }

    /// Kernels check no bounds, so a short buffer would overwrite its neighbours.
    fn validate(&self) -> Result<(), RuntimeError> {
        for tensor in self.needs.0.iter() {
            let given = self.tensors.get(&tensor.name);
            if given.is_none_or(|buffer| buffer.dtype != tensor.dtype || buffer.len < tensor.span()) {
                let given =
                    given.map_or("none".to_owned(), |buffer| format!("{} of {}", buffer.len, buffer.dtype));
                let (name, span, dtype) = (&tensor.name, tensor.span(), tensor.dtype);
                return Err(RuntimeError::Misuse(format!(
                    "`{name}` needs {span} elements of {dtype}, and was given {given}"
                )));
            }
        }
        match self
            .needs
            .1
            .iter()
            .find(|name| !self.scalars.get(*name).and_then(Value::as_f64).is_some_and(f64::is_finite))
        {
            Some(name) => Err(RuntimeError::Misuse(format!("the scalar `{name}` needs a finite value"))),
            None => Ok(()),
        }
    }
}

/// A moment in the device's queue.
#[derive(Clone, Copy, Debug)]
pub struct Event(u64);

/// One device, or the simulator or the interpreter standing in for it. Work runs in the order that it is asked for.
pub struct Session {
    worker: Worker,
    target: Target,
    next_id: u64,
    shared_memory: SharedMemory,
    pub(super) simulated: Option<Simulated>,
    pub(super) metering: super::ranks::Metering,
}

impl Session {
    pub(crate) fn open(target: &Target) -> Result<Self, RuntimeError> {
        let mut worker = Worker::for_running(target);
        worker.start()?;
        Ok(Self {
            worker,
            target: target.clone(),
            next_id: 0,
            shared_memory: SharedMemory::new()?,
            simulated: (target.runs_on() == SIMULATOR).then(|| Simulated::new(target)),
            metering: Default::default(),
        })
    }

    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    /// A buffer of zeros.
    pub fn alloc(&mut self, dtype: Dtype, len: u64) -> Result<Buffer, RuntimeError> {
        let id = self.new_id();
        self.ask::<()>(json!({"op": "alloc", "id": id, "bytes": len.saturating_mul(dtype.size())}))?;
        let buffer = Buffer { id, offset: 0, len, dtype };
        self.simulated.iter_mut().for_each(|simulated| simulated.alloc(buffer));
        Ok(buffer)
    }

    /// Frees the whole allocation that `buffer` is a view of.
    pub fn free(&mut self, buffer: Buffer) -> Result<(), RuntimeError> {
        self.release(buffer.id)
    }

    fn release(&mut self, id: u64) -> Result<(), RuntimeError> {
        self.simulated.iter_mut().for_each(|simulated| simulated.free(id));
        self.ask(json!({"op": "free", "id": id}))
    }

    /// Whether the simulator has left a kernel to the interpreter.
    pub(crate) fn has_fallen_back(&self) -> bool {
        self.simulated.as_ref().is_some_and(|simulated| !simulated.interpreted.is_empty())
    }

    /// `data` must have exactly the buffer's bytes, in elements of any type.
    pub fn upload<T: Pod>(&mut self, to: Buffer, data: &[T]) -> Result<(), RuntimeError> {
        let bytes: &[u8] = bytemuck::cast_slice(data);
        same_size(to, bytes.len() as u64)?;
        match &mut self.simulated {
            Some(simulated) => simulated.bytes(to).map(|held| held.copy_from_slice(bytes)),
            None => self.upload_to_worker(to, bytes),
        }
    }

    fn upload_to_worker(&mut self, to: Buffer, bytes: &[u8]) -> Result<(), RuntimeError> {
        for (piece, bytes) in pieces(to).zip(bytes.chunks(PIECE_BYTES)) {
            self.post(json!({"op": "upload", "to": piece}), bytes, &mut [])?;
        }
        Ok(())
    }

    /// The buffer's bytes as elements of `T`.
    pub fn download<T: Pod>(&mut self, source: Buffer) -> Result<Vec<T>, RuntimeError> {
        let mut data = vec![T::zeroed(); (source.len * source.dtype.size()) as usize / size_of::<T>().max(1)];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut data);
        same_size(source, bytes.len() as u64)?;
        match &mut self.simulated {
            Some(simulated) => bytes.copy_from_slice(simulated.bytes(source)?),
            None => self.download_from_worker(source, bytes)?,
        }
        Ok(data)
    }

    fn download_from_worker(&mut self, source: Buffer, bytes: &mut [u8]) -> Result<(), RuntimeError> {
        for (piece, bytes) in pieces(source).zip(bytes.chunks_mut(PIECE_BYTES)) {
            self.post(json!({"op": "download", "source": piece}), &[], bytes)?;
        }
        Ok(())
    }

    pub fn copy(&mut self, to: Buffer, source: Buffer) -> Result<(), RuntimeError> {
        same_size(to, source.len * source.dtype.size())?;
        if self.simulated.is_some() {
            return self.download::<u8>(source).and_then(|bytes| self.upload(to, &bytes));
        }
        self.ask(json!({"op": "copy", "to": to, "source": source}))
    }

    /// Renders `instance` and allocates its workspaces. It is compiled at its first launch.
    pub(crate) fn load(&mut self, instance: &Instance) -> Result<Loaded, RuntimeError> {
        let (id, program) = (self.new_id(), instance.program()?);
        self.ask::<()>(json!({"op": "load", "id": id, "program": program}))?;
        self.simulated.iter_mut().for_each(|simulated| simulated.load(id, instance, program.clone()));
        let internal = program.tensors.iter().filter(|tensor| tensor.role.is_internal());
        let workspaces =
            internal.map(|tensor| Ok((tensor.name.clone(), self.alloc(tensor.dtype, tensor.span())?)));
        let workspaces = workspaces.collect::<Result<_, RuntimeError>>()?;
        Ok(Loaded {
            id,
            workspaces,
            tensors: program.tensors.into(),
            scalars: program.scalars.into_keys().collect(),
        })
    }

    /// Frees a program and its workspaces.
    pub(crate) fn unload(&mut self, loaded: Loaded) -> Result<(), RuntimeError> {
        loaded.workspaces.values().try_for_each(|workspace| self.free(*workspace))?;
        self.release(loaded.id)
    }

    /// Queues the launches in one request, and returns before a chip has finished them.
    pub fn launch(&mut self, launches: &[Launch]) -> Result<(), RuntimeError> {
        match self.simulated {
            Some(_) => launches.iter().try_for_each(|launch| self.launch_simulated(launch)),
            None => self.launch_in_worker(launches),
        }
    }

    fn launch_in_worker(&mut self, launches: &[Launch]) -> Result<(), RuntimeError> {
        self.ask(json!({"op": "launch", "batch": batch(launches)?}))
    }

    pub fn synchronize(&mut self) -> Result<(), RuntimeError> {
        self.ask(json!({"op": "synchronize"}))
    }

    pub(crate) fn event(&mut self) -> Result<Event, RuntimeError> {
        let id = self.new_id();
        self.ask(json!({"op": "event", "id": id})).map(|()| Event(id))
    }

    /// Waits for the device. With no chip this is the host's time, which says nothing of a chip's.
    pub(crate) fn elapsed_us(&mut self, start: Event, end: Event) -> Result<f64, RuntimeError> {
        self.ask(json!({"op": "elapsed_us", "start": start.0, "end": end.0}))
    }

    /// Bytes that can still be allocated: the host's, with no chip.
    pub fn free_memory(&mut self) -> Result<u64, RuntimeError> {
        self.ask(json!({"op": "free_bytes"}))
    }

    pub(super) fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }

    pub(super) fn ask<T: DeserializeOwned>(&mut self, request: serde_json::Value) -> Result<T, RuntimeError> {
        Ok(self.exchange(request, &[])?.0)
    }

    pub(super) fn exchange<T: DeserializeOwned>(
        &mut self,
        request: serde_json::Value,
        payload: &[u8],
    ) -> Result<(T, Vec<u8>), RuntimeError> {
        self.worker.call(&request, payload, Duration::MAX).map_err(Fault::into_error)
    }
}

/// Launches that differ only in their scalars are sent, and bound, once.
fn batch(launches: &[Launch]) -> Result<Vec<serde_json::Value>, RuntimeError> {
    launches.iter().try_for_each(Launch::validate)?;
    let alike = launches.chunk_by(|a, b| a.program == b.program && a.tensors == b.tensors);
    let series = alike.map(|alike| {
        let scalars: Vec<&Config> = alike.iter().map(|launch| &launch.scalars).collect();
        json!({"program": alike[0].program, "tensors": alike[0].tensors, "scalars": scalars})
    });
    Ok(series.collect())
}

fn same_size(buffer: Buffer, bytes: u64) -> Result<(), RuntimeError> {
    match buffer.len * buffer.dtype.size() {
        held if held == bytes => Ok(()),
        held => Err(RuntimeError::Misuse(format!("{bytes} bytes do not match a buffer of {held}"))),
    }
}

fn pieces(buffer: Buffer) -> impl Iterator<Item = Buffer> {
    let step = PIECE_BYTES as u64 / buffer.dtype.size();
    let starts = (0..buffer.len).step_by(step as usize);
    starts.map(move |start| Buffer {
        offset: buffer.offset + start,
        len: step.min(buffer.len - start),
        ..buffer
    })
}
