//! The simulator as a session's device. The buffers are in this process. The worker keeps a twin of each, which is
//! filled only for a transfer between ranks, or for a kernel that the interpreter must run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Buffer, Launch, Session};
use crate::kernel::{Instance, Kernel, Program};
use crate::model::Fit;
use crate::runtime::{Compiled, Compiler, RuntimeError, Target, own_allocations};
use crate::simulator::{self, Halt};
use crate::space::{Config, Value};

pub(in crate::runtime) struct Simulated {
    buffers: FxHashMap<u64, Vec<u8>>,
    programs: FxHashMap<u64, Loaded>,
    compiler: Compiler,
    /// Since the account was opened.
    pub busy: Duration,
    /// Each kernel that went to the interpreter, and why.
    pub interpreted: BTreeMap<String, String>,
}

struct Loaded {
    kernel: Kernel,
    program: Program,
    /// The scalars whose values decide what is compiled.
    specialised: Vec<String>,
    /// By the scalars that stand for a launch's.
    compiled: FxHashMap<Config, Compiled>,
}

/// A value for which Triton makes the same binary.
fn alike(value: &Value, is_specialised: bool) -> Value {
    match *value {
        Value::Float(_) => Value::Float(0.5),
        Value::Int(1) if is_specialised => Value::Int(1),
        Value::Int(number) => Value::Int(
            if i32::try_from(number).is_ok() { 16 } else { 1 << 40 }
                + i64::from(number % 16 != 0 || !is_specialised),
        ),
        ref other => other.clone(),
    }
}

fn range(buffer: Buffer) -> Range<usize> {
    buffer.byte_offset() as usize..((buffer.offset + buffer.len) * buffer.dtype.size()) as usize
}

fn freed() -> RuntimeError {
    RuntimeError::Misuse("a buffer or a program was used after it was freed".to_owned())
}

impl Simulated {
    pub fn new(target: &Target) -> Self {
        let compiler = Compiler::with_limits(target, Some(1), Compiler::DEFAULT_LIMIT);
        let (buffers, programs, interpreted) = Default::default();
        Self { buffers, programs, compiler, busy: Duration::ZERO, interpreted }
    }

    /// The worker has its twin by now, so the host can spare as much.
    pub fn alloc(&mut self, buffer: Buffer) {
        self.buffers.insert(buffer.id, vec![0; range(buffer).end]);
    }

    pub fn free(&mut self, id: u64) {
        self.buffers.remove(&id);
        self.programs.remove(&id);
    }

    pub fn bytes(&mut self, buffer: Buffer) -> Result<&mut [u8], RuntimeError> {
        self.buffers.get_mut(&buffer.id).and_then(|bytes| bytes.get_mut(range(buffer))).ok_or_else(freed)
    }

    pub fn load(&mut self, id: u64, instance: &Instance, program: Program) {
        let specialised =
            program.scalars.keys().filter(|name| program.specialises_on(name)).cloned().collect();
        self.programs.insert(
            id,
            Loaded {
                kernel: instance.case().kernel().clone(),
                program,
                specialised,
                compiled: FxHashMap::default(),
            },
        );
    }

    /// False if the interpreter must run it.
    fn launch(&mut self, launch: &Launch) -> Result<bool, RuntimeError> {
        let Loaded { kernel, program, specialised, compiled } =
            self.programs.get_mut(&launch.program).ok_or_else(freed)?;
        let scalars: Config = launch
            .scalars
            .iter()
            .map(|(name, value)| (name.clone(), alike(value, specialised.contains(name))))
            .collect();
        if !compiled.contains_key(&scalars) {
            self.compiler.submit_program(
                0,
                Program { scalars: scalars.clone(), ..program.clone() },
                Some(kernel.clone()),
            );
            let verdict = self.compiler.receive_all()?.remove(0).map_err(|fault| fault.into_error())?;
            if let Fit::Overflow { .. } = verdict.fit {
                return Err(RuntimeError::Device(format!("{} does not fit: {}", kernel.name(), verdict.fit)));
            }
            compiled.insert(scalars.clone(), verdict);
        }
        let (began, mut ids, mut tensors) = (Instant::now(), Vec::new(), own_allocations(program));
        for tensor in &mut tensors {
            let buffer = *launch
                .tensors
                .get(&tensor.name)
                .filter(|buffer| self.buffers.contains_key(&buffer.id))
                .ok_or_else(freed)?;
            ids.extend((!ids.contains(&buffer.id)).then_some(buffer.id));
            tensor.allocation = ids.iter().position(|id| *id == buffer.id).unwrap_or_default();
            (tensor.start, tensor.bounds) =
                (range(buffer).start as i64, range(buffer).start as i64..range(buffer).end as i64);
        }
        let mut held: Vec<Vec<u8>> = ids.iter().filter_map(|id| self.buffers.remove(id)).collect();
        let mut allocations: Vec<&mut [u8]> = held.iter_mut().map(Vec::as_mut_slice).collect();
        let ran = compiled[&scalars].simulate(tensors, &launch.scalars, Duration::MAX, |launch| {
            simulator::execute(launch, &mut allocations)
        });
        self.buffers.extend(ids.into_iter().zip(held));
        self.busy += began.elapsed();
        match ran.map(|findings| findings.into_iter().find(|finding| finding.is_error())) {
            Ok(None) => Ok(true),
            Ok(Some(finding)) => Err(RuntimeError::Device(format!("in the simulator, {finding}"))),
            Err(Halt::Stopped) => Err(RuntimeError::Interrupted),
            Err(halt) => {
                if self.interpreted.insert(kernel.name().to_owned(), halt.to_string()).is_none() {
                    say!("note: {} runs in the interpreter, since {halt}", kernel.name());
                }
                Ok(false)
            }
        }
    }
}

impl Session {
    pub(super) fn launch_simulated(&mut self, launch: &Launch) -> Result<(), RuntimeError> {
        launch.validate()?;
        if self.simulated.as_mut().map_or(Ok(true), |simulated| simulated.launch(launch))? {
            return Ok(());
        }
        launch.tensors.values().try_for_each(|buffer| self.fill_twin(*buffer))?;
        self.launch_in_worker(std::slice::from_ref(launch))?;
        launch.tensors.values().try_for_each(|buffer| self.take_twin(*buffer))
    }

    /// Gives the worker what the simulator holds. On any other device there is nothing to do.
    pub(in crate::runtime) fn fill_twin(&mut self, buffer: Buffer) -> Result<(), RuntimeError> {
        let bytes =
            self.simulated.as_mut().map(|simulated| simulated.bytes(buffer).map(|bytes| bytes.to_vec()));
        bytes.map_or(Ok(()), |bytes| self.upload_to_worker(buffer, &bytes?))
    }

    pub(in crate::runtime) fn take_twin(&mut self, buffer: Buffer) -> Result<(), RuntimeError> {
        let Some(mut simulated) = self.simulated.take() else { return Ok(()) };
        let taken = simulated.bytes(buffer).and_then(|bytes| self.download_from_worker(buffer, bytes));
        self.simulated = Some(simulated);
        taken
    }
}
