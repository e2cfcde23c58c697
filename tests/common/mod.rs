//! What the test programs share: the binary, a scratch database, and a Python with the real Ascend compiler.
#![allow(dead_code, reason = "each test program uses its own part of this")]

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_ascend-tune");

/// Lets Open MPI 4 or 5 run as root, with more ranks than cores, through shared memory alone. Other MPIs do anyway.
const OPEN_MPI: [(&str, &str); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
];

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The Python that the command line takes for Ascend: `ASCEND_TUNE_PYTHON`, else the managed one, which this installs.
pub fn python() -> PathBuf {
    static PYTHON: OnceLock<PathBuf> = OnceLock::new();
    let find = || {
        let setup = Command::new(BINARY).args(["doctor", "--install", "--json"]).output().unwrap();
        let found = document(&setup)["ascend_python"].as_str().map(PathBuf::from);
        found.unwrap_or_else(|| panic!("no Python has Triton-Ascend: {}", stderr(&setup)))
    };
    PYTHON.get_or_init(find).clone()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// The JSON of a command that must have succeeded.
#[track_caller]
pub fn document(output: &Output) -> Value {
    assert!(output.status.success(), "{}: {}", output.status, stderr(output));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// A working folder with a database of its own.
pub struct Sandbox {
    folder: TempDir,
    variables: Vec<(&'static str, String)>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    /// A machine with a 910B4, played by `tests/stand_in`. `faults` is as its `torch_npu` describes.
    pub fn with_npu(faults: &str) -> Self {
        let mut sandbox = Self::new();
        let (stand_in, path) = (repository("tests/stand_in"), std::env::var("PATH").unwrap());
        sandbox.variables = vec![
            ("PYTHONPATH", stand_in.display().to_string()),
            ("PATH", format!("{}:{path}", stand_in.join("bin").display())),
            ("TRITON_CACHE_DIR", sandbox.path("triton").display().to_string()),
            ("STAND_IN_FAULTS", faults.to_owned()),
        ];
        sandbox
    }

    /// Sets a variable for every command, in front of any list that it already holds.
    pub fn with(mut self, name: &'static str, value: impl std::fmt::Display) -> Self {
        let earlier = self.variables.iter().rfind(|(known, _)| *known == name && name.ends_with("PATH"));
        let rest = earlier.map(|(_, list)| format!(":{list}")).unwrap_or_default();
        self.variables.push((name, format!("{value}{rest}")));
        self
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Any program, in this sandbox's folder and environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).envs(self.variables.clone()).env("PYTHONDONTWRITEBYTECODE", "1");
        command.env("ASCEND_TUNE_DB", self.path("db")).env("ASCEND_TUNE_PYTHON", python());
        command
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        document(&self.run(&format!("{line} --json")))
    }

    /// `line` on `count` ranks of this machine, which need not have as many cores. One rank has no launcher.
    pub fn ranks(&self, count: usize, line: &str) -> Command {
        if count == 1 {
            return self.command(line);
        }
        let mut command = self.program("mpirun");
        command.envs(OPEN_MPI).args(["-n", &count.to_string(), BINARY]).args(line.split_whitespace());
        command.stdin(Stdio::null());
        command
    }

    #[track_caller]
    pub fn json_on(&self, count: usize, line: &str) -> Value {
        let output = self.ranks(count, &format!("{line} --json")).output();
        document(&output.expect("mpirun is on PATH after `source scripts/environment`"))
    }

    /// The message of a command that must end with `status`.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32) -> String {
        let output = self.run(line);
        assert_eq!(output.status.code(), Some(status), "{line}: {}", stderr(&output));
        stderr(&output)
    }

    /// Copies a kernel's folder from the repository to `name`, replacing the first of each `(old, new)` in its files.
    pub fn copy_kernel(&self, from: &str, name: &str, edits: &[(&str, &str)]) {
        std::fs::create_dir_all(self.path(name)).unwrap();
        let mut unused: Vec<_> = edits.to_vec();
        for file in
            repository(from).read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|p| p.is_file())
        {
            let mut text = std::fs::read_to_string(&file).unwrap();
            unused.retain(|(old, _)| !text.contains(old));
            edits.iter().for_each(|(old, new)| text = text.replacen(old, new, 1));
            std::fs::write(self.path(name).join(file.file_name().unwrap()), text).unwrap();
        }
        assert!(unused.is_empty(), "{from} has none of {unused:?}");
    }
}
