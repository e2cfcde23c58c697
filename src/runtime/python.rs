//! Finding Pythons, and asking them what they have.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{RuntimeError, cache};

/// Set by the wheel, whose command line need not be started from an activated environment.
pub static HOST_PYTHON: OnceLock<PathBuf> = OnceLock::new();

/// A Python that runs, and where it has the modules that matter here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Python {
    pub executable: PathBuf,
    pub version: [u32; 3],
    /// None for a Python that cannot be embedded.
    pub libpython: Option<PathBuf>,
    pub modules: BTreeMap<String, PathBuf>,
}

impl Python {
    pub fn at(path: &Path) -> Result<Self, RuntimeError> {
        let bad = |problem: String| RuntimeError::BadPython { python: path.display().to_string(), problem };
        let path = if path.is_dir() { path.join("bin/python") } else { path.to_owned() };
        let (python, _): (Self, _) = probe(Command::new(path), &[]).map_err(bad)?;
        if python.version < [3, 9, 0] {
            Err(bad(format!("it is {}", python.version_text())))
        } else {
            Ok(python)
        }
    }

    /// The Python that has loaded the wheel, else the one that the user's shell would run.
    pub fn users_own() -> Option<Self> {
        let active = std::env::var_os("VIRTUAL_ENV").map(|root| Path::new(&root).join("bin/python"));
        (HOST_PYTHON.get().cloned().into_iter())
            .chain(active)
            .chain(["python3", "python"].map(PathBuf::from))
            .find_map(|path| Self::at(&path).ok())
    }

    pub fn version_text(&self) -> String {
        self.version.map(|part| part.to_string()).join(".")
    }

    pub fn has(&self, module: &str) -> bool {
        self.modules.contains_key(module)
    }

    /// The worker binary and the library that it embeds, or which of them is missing.
    pub fn embedding(&self) -> Result<(PathBuf, &Path), &'static str> {
        let binary = std::env::current_exe().map(|program| program.with_file_name("ascend-tune-worker"));
        let binary = binary
            .ok()
            .filter(|binary| binary.is_file())
            .ok_or("ascend-tune-worker is not beside this program")?;
        let lacking = "this Python has no shared library (Debian packages it as libpython3.X)";
        Ok((binary, self.libpython.as_deref().ok_or(lacking)?))
    }

    pub(super) fn has_triton_backend(&self, name: &str) -> bool {
        self.modules.get("triton").is_some_and(|triton| triton.join("backends").join(name).is_dir())
    }

    /// `PATH` for this Python's workers. A chip needs CANN's own compiler, so the user's entries come first there.
    pub(super) fn search_path(&self) -> OsString {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let mut folders: Vec<PathBuf> = std::env::split_paths(&inherited).collect();
        if let Some(package) = self.modules.get("ascendnpuir") {
            folders.insert(if self.has("torch_npu") { folders.len() } else { 0 }, package.join("bin"));
        }
        std::env::join_paths(folders).unwrap_or(inherited)
    }

    /// The one inside Triton-Ascend's wheel, else the first on `PATH`.
    pub(super) fn ascend_compiler(&self) -> Option<PathBuf> {
        let bundled = self.modules.get("triton").map(|triton| triton.join("backends/ascend/bishengir/bin"));
        (bundled.into_iter().chain(std::env::split_paths(&self.search_path())))
            .map(|folder| folder.join("bishengir-compile"))
            .find(|p| p.is_file())
    }
}

/// Runs the probe script and gives its answer, parsed and as text.
pub(super) fn probe<T: DeserializeOwned>(
    mut python: Command,
    arguments: &[&str],
) -> Result<(T, String), String> {
    let output = python.args(["-c", cache::probe_script()]).args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| error.to_string())?;
    let last_line =
        |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().lines().last().unwrap_or_default().to_owned();
    // Importing torch_npu and Triton prints notices, so the answer is the line that looks like one.
    let stdout = String::from_utf8_lossy(&output.stdout);
    let answer =
        stdout.lines().rev().find_map(|line| Some((serde_json::from_str(line).ok()?, line.to_owned())));
    answer.ok_or_else(|| {
        Some(last_line(&output.stderr)).filter(|line| !line.is_empty()).unwrap_or("it gave no answer".into())
    })
}
