//! One worker process: started, asked with a time limit, and killed with all that it started.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;

use super::ranks::Job;
use super::{Fault, RuntimeError, Target, cache, diagnosis, frame, interrupt};
use crate::device::Family;
use crate::model::Place;

/// Importing torch from a cold network file system can take minutes.
const START_LIMIT: Duration = Duration::from_secs(300);
/// For a worker that is asked to exit, before it is killed.
const EXIT_LIMIT: Duration = Duration::from_secs(30);
/// How soon Ctrl-C is noticed.
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Compiler,
    Device,
    Interpreter,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply<T> {
    Done(T),
    Failed { reason: String, place: Option<Place>, poisoned: bool },
}

/// A place for a worker. One that crashes, hangs or poisons its device is replaced at the next call.
pub struct Worker {
    target: Target,
    role: Role,
    /// The device's number in its host.
    index: usize,
    process: Option<Process>,
    /// Raised by an owner who no longer wants the answer.
    pub abandoned: Arc<AtomicBool>,
}

struct Process {
    child: Child,
    channel: UnixStream,
    is_ready: bool,
    /// It has left its job's MPI, of which MPICH tells the launcher only as the process exits.
    must_exit: bool,
    /// Its log and temporary files.
    _scratch: TempDir,
    /// Open for reading, at the start of what the request under way has written.
    log: File,
}

impl Worker {
    pub fn new(target: &Target, role: Role) -> Self {
        let index = Job::current().local_rank;
        Self { target: target.clone(), role, index, process: None, abandoned: Arc::default() }
    }

    /// On another of the host's devices than this rank's own.
    pub fn on_device(self, index: usize) -> Self {
        Self { index, ..self }
    }

    /// One that runs kernels: on the chip if it is there, else in the interpreter.
    pub fn for_running(target: &Target) -> Self {
        Self::new(target, if target.present { Role::Device } else { Role::Interpreter })
    }

    /// Starts the process without waiting for it, so that its imports overlap other work.
    pub fn start(&mut self) -> Result<(), RuntimeError> {
        if self.process.is_none() {
            self.process = Some(self.spawn()?);
        }
        Ok(())
    }

    pub fn wait_until_ready(&mut self) -> Result<(), RuntimeError> {
        self.process = Some(self.take_ready()?);
        Ok(())
    }

    fn spawn(&self) -> Result<Process, RuntimeError> {
        Process::spawn(&self.target, self.role, self.index)
    }

    fn take_ready(&mut self) -> Result<Process, RuntimeError> {
        let mut process = self.process.take().map_or_else(|| self.spawn(), Ok)?;
        if !process.is_ready {
            match process.receive::<()>(START_LIMIT, &self.abandoned) {
                Ok((Reply::Done(()), _)) => process.is_ready = true,
                Ok((Reply::Failed { reason, .. }, _)) | Err(Fault::Crashed(reason)) => {
                    Err(RuntimeError::Start(super::releases::with_advice(reason)))?
                }
                Err(fault) => Err(fault.into_error())?,
            }
        }
        Ok(process)
    }

    /// `limit` runs from when the worker is ready.
    pub fn call<T: DeserializeOwned>(
        &mut self,
        request: &serde_json::Value,
        payload: &[u8],
        limit: Duration,
    ) -> Result<(T, Vec<u8>), Fault> {
        let mut process = self.take_ready()?;
        process.send(request, payload);
        match process.receive(limit, &self.abandoned)? {
            (Reply::Done(answer), payload) => {
                process.must_exit |= request["op"] == "leave";
                self.process = Some(process);
                Ok((answer, payload))
            }
            (Reply::Failed { reason, place, poisoned }, _) => {
                let reason = diagnosis::of_exception(reason, place, &process.unread_log());
                self.process = (!poisoned).then_some(process);
                Err(Fault::Raised(reason))
            }
        }
    }
}

impl Process {
    fn spawn(target: &Target, role: Role, index: usize) -> Result<Self, RuntimeError> {
        let package = cache::worker_package()?;
        if role != Role::Interpreter {
            target.toolchain.require_target(&target.device)?;
        }
        let spawn = || {
            let scratch = tempfile::Builder::new().prefix("ascend-tune-").tempdir()?;
            let log = File::create(scratch.path().join("log"))?;
            let (channel, theirs) = UnixStream::pair()?;
            channel.set_read_timeout(Some(POLL))?;
            let (mut command, _preloaded) = python_command(target)?;
            command
                .arg(&package)
                .env("PATH", target.toolchain.python.search_path())
                .env("TMPDIR", scratch.path());
            command.env("TRITON_INTERPRET", if role == Role::Interpreter { "1" } else { "0" });
            if role == Role::Compiler && target.device.is_ascend() {
                // A cached kernel would hide what the compiler said of it.
                command.env("TRITON_ALWAYS_COMPILE", "1");
                command.envs((!target.present).then(|| ("TRITON_CACHE_DIR", scratch.path().join("triton"))));
            }
            if role == Role::Device {
                // Behind torch_npu's queue, an event that looks pending may not have reached the device at all.
                command.env("TASK_QUEUE_ENABLE", "0");
            } else if !target.present {
                // These workers run side by side, one to a core.
                command.env("OPENBLAS_NUM_THREADS", "1");
            }
            // Its own process group keeps Ctrl-C from it, and lets it be killed with its compilers.
            command.stdin(OwnedFd::from(theirs)).stdout(log.try_clone()?).stderr(log).process_group(0);
            let log = File::open(scratch.path().join("log"))?;
            Ok(Self {
                child: command.spawn()?,
                channel,
                is_ready: false,
                must_exit: false,
                _scratch: scratch,
                log,
            })
        };
        let mut process = spawn().map_err(RuntimeError::io("start a worker"))?;
        let (device, backend) = (&target.device, target.toolchain.backend);
        let arch =
            if let Family::Cuda(capability) = device.family { json!(capability) } else { json!(device.name) };
        let start = json!({
            "op": "start", "role": role, "backend": backend, "arch": arch, "l2_bytes": device.l2_bytes, "index": index,
            "rules": target.toolchain.rules(device, target.present),
        });
        process.send(&start, &[]);
        // What it has said so far may be why it dies.
        drop(process.log.rewind());
        Ok(process)
    }

    /// A worker that cannot be written to has died, which `receive` then reports with its last words.
    fn send(&mut self, request: &serde_json::Value, payload: &[u8]) {
        drop(self.log.seek(SeekFrom::End(0)));
        drop(frame::write(&mut self.channel, request.to_string().as_bytes(), payload));
    }

    fn receive<T: DeserializeOwned>(
        &mut self,
        limit: Duration,
        abandoned: &AtomicBool,
    ) -> Result<(Reply<T>, Vec<u8>), Fault> {
        let began = Instant::now();
        let is_unwanted = || interrupt::is_raised() || abandoned.load(Ordering::Relaxed);
        let give_up = || is_unwanted() || began.elapsed() > limit;
        match frame::read(&mut InterruptibleReader { channel: &self.channel, give_up: &give_up }) {
            Ok((reply, payload)) => match serde_json::from_slice(&reply) {
                Ok(reply) => Ok((reply, payload)),
                Err(error) => Err(Fault::Crashed(format!("its answer cannot be read: {error}"))),
            },
            Err(_) if is_unwanted() => Err(RuntimeError::Interrupted.into()),
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(Fault::Hung(limit)),
            Err(_) => Err(Fault::Crashed(self.last_words())),
        }
    }

    fn status_within(&mut self, limit: Duration) -> Option<ExitStatus> {
        (0..limit.as_millis() / POLL.as_millis()).find_map(|_| {
            self.child.try_wait().ok()?.or_else(|| {
                std::thread::sleep(POLL);
                None
            })
        })
    }

    fn unread_log(&mut self) -> String {
        let mut bytes = Vec::new();
        // A log that cannot be read only leaves a reason shorter.
        drop(self.log.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn last_words(&mut self) -> String {
        // The socket closes a moment before the status can be had, and a kill now would replace it.
        let ended = self.status_within(Duration::from_secs(1));
        let last = diagnosis::of_crash(&self.unread_log());
        let status = ended.map_or("it closed its connection".to_owned(), |status| status.to_string());
        if last.is_empty() { status } else { format!("{status}, after `{last}`") }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.must_exit && self.channel.shutdown(Shutdown::Both).is_ok() {
            self.status_within(EXIT_LIMIT);
        }
        // Either fails only if the process is gone already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        drop(self.child.wait());
    }
}

/// The worker binary with the user's libpython where both exist, else that Python itself.
/// The file, if any, must stay open until the command has started.
fn python_command(target: &Target) -> io::Result<(Command, Option<File>)> {
    let python = &target.toolchain.python;
    let import =
        format!("import sys; sys.path[0] = sys.argv[1]; from {}.worker import service", cache::PACKAGE);
    let Ok((binary, libpython)) = python.embedding() else {
        let mut command = Command::new(&python.executable);
        command.arg("-c").arg(format!("{import}; service.serve()"));
        return Ok((command, None));
    };
    // LD_PRELOAD splits at spaces and colons, so the library is named by an inherited descriptor.
    let library = File::open(libpython)?;
    rustix::io::fcntl_setfd(&library, rustix::io::FdFlags::empty())?;
    let mut preload = format!("/proc/self/fd/{}", library.as_raw_fd());
    // conda's Python loads its own, newer C++ library, and its packages expect that one.
    let cxx = libpython.with_file_name("libstdc++.so.6");
    let is_conda = libpython.with_file_name("../conda-meta").is_dir();
    if let Some(cxx) = cxx.to_str().filter(|path| is_conda && cxx.is_file() && !path.contains([' ', ':'])) {
        preload = format!("{preload}:{cxx}");
    }
    let users = std::env::var("LD_PRELOAD").unwrap_or_default();
    let mut command = Command::new(binary);
    command
        .arg0(&python.executable)
        .env("LD_PRELOAD", format!("{users}:{preload}"))
        .env(frame::USER_PRELOAD, users);
    command
        .arg("-c")
        .arg(format!("{import}; import ascend_tune_host as host; host.serve(service.Service().handle)"));
    Ok((command, Some(library)))
}

/// Reads from a socket with a short timeout until `give_up` says to stop.
struct InterruptibleReader<'a> {
    channel: &'a UnixStream,
    give_up: &'a dyn Fn() -> bool,
}

impl Read for InterruptibleReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !(self.give_up)() {
            match self.channel.read(buffer) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                result => return result,
            }
        }
        Err(ErrorKind::TimedOut.into())
    }
}
