//! Memory shared with the worker, for what goes to and from the device. A socket would take it in small parts,
//! waking each process in turn, and then through several more copies.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rustix::fs::{MemfdFlags, memfd_create};
use serde_json::Value;

use super::Session;
use crate::runtime::RuntimeError;

pub(super) struct SharedMemory {
    file: File,
    /// As another process can open it.
    path: PathBuf,
}

impl SharedMemory {
    pub fn new() -> Result<Self, RuntimeError> {
        let open = || -> io::Result<Self> {
            let file = File::from(memfd_create("ascend-tune", MemfdFlags::CLOEXEC)?);
            let path = std::fs::canonicalize("/proc/self/fd")?.join(file.as_raw_fd().to_string());
            Ok(Self { file, path })
        };
        open().map_err(unshared)
    }
}

impl Session {
    /// The worker finds `sent` at the start of the shared memory, and leaves `received` there.
    pub(super) fn post(
        &mut self,
        mut request: Value,
        sent: &[u8],
        received: &mut [u8],
    ) -> Result<(), RuntimeError> {
        let (SharedMemory { file, path }, needed) =
            (&self.shared_memory, sent.len().max(received.len()).max(1) as u64);
        // It only grows, so the worker seldom has to map it again.
        if file.metadata().map_err(unshared)?.len() < needed {
            file.set_len(needed).map_err(unshared)?;
        }
        file.write_all_at(sent, 0).map_err(unshared)?;
        request["mailbox"] = serde_json::json!({"path": path, "bytes": needed});
        self.ask::<()>(request)?;
        self.shared_memory.file.read_exact_at(received, 0).map_err(unshared)
    }
}

fn unshared(source: io::Error) -> RuntimeError {
    RuntimeError::io("share memory with a worker")(source)
}
