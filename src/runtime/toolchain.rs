//! A Python with a Triton: how it is found, what it has, and the chip that it can drive.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::releases::{self, AscendTools, CompileRules};
use super::{Consent, Managed, Python, Release, RuntimeError, Source, cache, python};
use crate::device::{Device, DeviceRequest, Family, Gpu};

/// Variables that change which chip or compiler a Python sees.
const TELLING_VARIABLES: [&str; 9] = [
    "CUDA_DEVICE_ORDER",
    "CUDA_VISIBLE_DEVICES",
    "ASCEND_RT_VISIBLE_DEVICES",
    "ASCEND_HOME_PATH",
    "LD_LIBRARY_PATH",
    "NPU_DEVICE_LIMIT",
    "TRITON_ALL_BLOCKS_PARALLEL",
    "TRITON_NPU_COMPILER_PATH",
    "PYTHONPATH",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Npu,
    Cuda,
}

/// How a Python may be found.
#[derive(Clone, Copy, Default)]
pub struct Setup<'a> {
    /// Use this one and no other.
    pub python: Option<&'a Path>,
    /// Asked before the managed environment is installed. With none, it is not.
    pub consent: Option<Consent<'a>>,
}

/// A Python with a Triton for one back end, and the chip that it can drive, if any.
#[derive(Clone, Debug, Serialize)]
pub struct Toolchain {
    pub python: Python,
    pub backend: Backend,
    /// Names and versions, as records carry them.
    pub compiler: String,
    /// The compile options that this Triton has.
    pub options: Vec<String>,
    /// The chip, or why there is none.
    pub chip: Result<Device, Absence>,
    /// Every device that this Python sees, by its number. Empty where there is no chip.
    pub units: Vec<Unit>,
    #[serde(skip)]
    ascend: Option<Arc<AscendTools>>,
    /// The newer release whose flags the compiler is given.
    #[serde(skip)]
    flags_of: Option<Release>,
    unbounded_grid: bool,
}

/// Why a toolchain has no chip.
#[derive(Clone, Debug, Serialize, thiserror::Error)]
pub enum Absence {
    /// Nothing shows that this machine has one.
    #[error("{0}")]
    NotThere(String),
    #[error("{0}")]
    Unusable(String),
    /// The chip answers, and the Python lacks what launches on it.
    #[error("{1}")]
    NoTorch(Box<Device>, String),
}

impl Absence {
    /// Whether the chip that was asked for may be in this machine after all.
    pub(super) fn hides(&self, request: &DeviceRequest) -> bool {
        match self {
            Self::NotThere(_) => false,
            Self::Unusable(_) => true,
            Self::NoTorch(chip, _) => request.accepts(chip),
        }
    }
}

/// One of a host's devices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    /// As the driver spells it. A host may have GPUs of several models.
    pub name: String,
    /// A GPU's, as NVML spells it.
    pub uuid: Option<String>,
}

#[derive(Deserialize)]
struct Probed {
    compiler: String,
    options: Vec<String>,
    ascend: Option<AscendTools>,
    unbounded_grid: bool,
    chip: Option<ProbedChip>,
    /// Asking for the chip raised this.
    no_chip: Option<String>,
    /// The driver works, and has no device.
    no_device: Option<String>,
    #[serde(default)]
    units: Vec<Unit>,
}

#[derive(Deserialize)]
struct ProbedChip {
    name: String,
    gpu: Option<Gpu>,
    cube_cores: Option<u32>,
    memory_bytes: Option<u64>,
}

impl Backend {
    /// What `python` lacks to compile for this back end.
    pub fn lacking(self, python: &Python) -> Option<&'static str> {
        match self {
            Self::Npu if !python.has_triton_backend("ascend") => Some(releases::HOW_TO_GET_TRITON_ASCEND),
            Self::Npu if python.ascend_compiler().is_none() => Some(releases::HOW_TO_GET_COMPILER),
            Self::Cuda if !python.has_triton_backend("nvidia") => {
                Some("upstream Triton (`pip install torch triton`)")
            }
            _ if !python.has("numpy") => Some("NumPy (`pip install numpy`)"),
            _ => None,
        }
    }

    /// Whether the kernel's driver shows a device that this process may open.
    fn has_driver(self) -> bool {
        match self {
            Self::Npu => has_npu_driver(),
            Self::Cuda => {
                let is_hidden =
                    std::env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|list| matches!(&*list, "" | "-1"));
                !is_hidden && usable_device_nodes().contains("/dev/nvidia")
            }
        }
    }

    fn last_used(self) -> &'static str {
        if self == Self::Npu { "last-npu" } else { "last-cuda" }
    }

    fn torch_module(self) -> &'static str {
        if self == Self::Npu { "torch_npu" } else { "torch" }
    }
}

impl Toolchain {
    /// Takes the named Python, else the user's own if it will do, else the managed one.
    pub fn find(backend: Backend, setup: Setup) -> Result<Self, RuntimeError> {
        let own = match setup.python {
            Some(path) => Some(Python::at(path)?),
            None => Python::users_own(),
        };
        let is_for_a_chip = own.as_ref().is_some_and(|python| python.has("torch_npu"));
        let lack = match own.map(|python| (backend.lacking(&python), python)) {
            Some((None, python)) => return Self::of(python, backend),
            Some((Some(lacking), python)) => format!("{} lacks {lacking}", python.executable.display()),
            None => "no Python 3.9 or later is on PATH".to_owned(),
        };
        if backend == Backend::Cuda || setup.python.is_some() {
            return Err(RuntimeError::Missing(format!(
                "{lack}; install it, or name another Python with --python"
            )));
        }
        let managed = Managed::locate();
        let install = || managed.install(&Source::default(), setup.consent.unwrap_or(&|_| false));
        let mut toolchain = Self::of(managed.python().map_or_else(install, Ok)?, backend)?;
        if toolchain.chip.is_err() && (is_for_a_chip || has_npu_driver()) {
            // It is the user's own Python that must be mended, not the managed one.
            toolchain.chip = Err(Absence::Unusable(lack));
        }
        Ok(toolchain)
    }

    /// Importing Triton and torch takes seconds, so the answer is kept until they, the machine or its settings change.
    pub fn of(python: Python, backend: Backend) -> Result<Self, RuntimeError> {
        let mut arguments = vec![if backend == Backend::Npu { "npu" } else { "cuda" }];
        let has_torch = python.has(backend.torch_module());
        // CUDA's driver answers without torch.
        arguments.extend((has_torch || (backend == Backend::Cuda && backend.has_driver())).then_some("chip"));
        let key = probe_key(&python, &arguments);
        let probed = match cache::recall(&key).and_then(|text| serde_json::from_str(&text).ok()) {
            Some(probed) => probed,
            None => {
                let mut command = Command::new(&python.executable);
                command.env("PATH", python.search_path());
                let (probed, text): (Probed, _) = python::probe(command, &arguments).map_err(|problem| {
                    RuntimeError::Missing(format!(
                        "the Triton of {} does not load: {problem}",
                        python.executable.display()
                    ))
                })?;
                // A chip that failed to answer may do so next time.
                if probed.no_chip.is_none() && probed.no_device.is_none() {
                    cache::remember(&key, &text);
                }
                probed
            }
        };
        let no_torch = format!("{} has no {}", python.executable.display(), backend.torch_module());
        // Where torch_npu is installed somebody meant to use an NPU. torch says nothing of the kind.
        let is_expected = backend.has_driver() || (backend == Backend::Npu && probed.no_chip.is_some());
        let chip = match probed.chip.map(ProbedChip::device) {
            Some(Ok(chip)) if has_torch => Ok(chip),
            Some(Ok(chip)) => Err(Absence::NoTorch(Box::new(chip), no_torch)),
            Some(Err(unknown)) => Err(Absence::Unusable(unknown)),
            None => {
                let cause = probed.no_chip.or(probed.no_device).unwrap_or(no_torch);
                Err(if is_expected {
                    Absence::Unusable(releases::with_advice(cause))
                } else {
                    Absence::NotThere(cause)
                })
            }
        };
        let last = json!([python, install_stamp(&python), probed.compiler]).to_string();
        if cache::recall(backend.last_used()).as_ref() != Some(&last) {
            cache::remember(backend.last_used(), &last);
        }
        Ok(Self {
            python,
            backend,
            compiler: probed.compiler,
            options: probed.options,
            chip,
            units: probed.units,
            ascend: probed.ascend.map(Arc::new),
            flags_of: None,
            unbounded_grid: probed.unbounded_grid,
        })
    }

    /// From now on the compiler is given the flags that `release` would give it.
    pub(super) fn take_flags_of(&mut self, release: Release) -> Result<(), RuntimeError> {
        match self.ascend.as_ref().map(|tools| tools.release()) {
            Some(installed) if installed > release => Err(RuntimeError::Misuse(format!(
                "--flags-of {release} is older than the installed {}; name another Python with --python",
                self.compiler
            ))),
            Some(installed) if installed < release => {
                self.flags_of = Some(release);
                self.compiler = format!("{}, flags of {release}", self.compiler);
                self.unbounded_grid |= release.loops_over_blocks();
                let lacking: Vec<_> =
                    releases::flag_options().filter(|name| !self.options.contains(name)).collect();
                self.options.extend(lacking);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Leaves out the options that its compiler lacks for `device`, and gives `device` its limits.
    pub(super) fn settle_on(&mut self, device: Device, has_chip: bool) -> Device {
        let lacking = self.rules(&device, has_chip).lacking;
        self.options.retain(|option| !lacking.contains_key(option.as_str()));
        if self.unbounded_grid { device.without_grid_limit() } else { device }
    }

    /// Why this toolchain's verdicts may not be those of the machines that have `device`.
    pub fn caveat(&self, device: &Device) -> Option<String> {
        self.ascend.as_ref()?.caveat(device, self.flags_of)
    }

    /// It changes when the packages are installed again.
    pub(crate) fn stamp(&self) -> String {
        install_stamp(&self.python)
    }

    /// Refuses a part that the compiler does not know.
    pub(super) fn require_target(&self, device: &Device) -> Result<(), RuntimeError> {
        if self.ascend.as_ref().is_none_or(|tools| tools.has_target(device)) {
            return Ok(());
        }
        Err(RuntimeError::Missing(format!(
            "{} has no target for the {}; use a newer compiler, or name another part of its family",
            self.compiler, device.name
        )))
    }

    /// How workers put a launch's options to this toolchain.
    pub(super) fn rules(&self, device: &Device, has_chip: bool) -> CompileRules {
        let plain = CompileRules { compiler: self.compiler.clone(), has_chip, ..CompileRules::default() };
        match &self.ascend {
            Some(tools) => tools.rules(device, self.flags_of, plain),
            None => plain,
        }
    }

    /// The compiler for `device` in the named Python, else in the one used last, for lookups. That one is
    /// started only if its packages have changed since.
    pub(crate) fn compiler_only(device: &Device, python: Option<&Path>) -> Option<String> {
        let backend = if device.is_ascend() { Backend::Npu } else { Backend::Cuda };
        let ask = |python: &Path| Self::find(backend, Setup { python: Some(python), consent: None });
        if let Some(python) = python {
            return ask(python).ok().map(|toolchain| toolchain.compiler);
        }
        let (python, stamp, compiler): (Python, String, String) =
            serde_json::from_str(&cache::recall(backend.last_used())?).ok()?;
        if install_stamp(&python) == stamp {
            Some(compiler)
        } else {
            Some(ask(&python.executable).ok()?.compiler)
        }
    }
}

/// How to ask for the chip whose driver this machine has.
pub fn local_device() -> Option<&'static str> {
    let npu = || {
        let chip =
            Toolchain::find(Backend::Npu, Setup::default()).ok().and_then(|toolchain| toolchain.chip.ok());
        match chip.map(|chip| chip.family) {
            Some(Family::Ascend950) => "950",
            Some(Family::Ascend910C) => "910c",
            _ => "910b",
        }
    };
    has_npu_driver().then(npu).or_else(|| Backend::Cuda.has_driver().then_some("cuda"))
}

pub(super) fn has_npu_driver() -> bool {
    Path::new("/dev/davinci_manager").exists()
}

fn install_stamp(python: &Python) -> String {
    let files = python.modules.values().cloned().chain(python.ascend_compiler());
    crate::digest::of_parts(
        files.map(|path| format!("{path:?}{:?}", path.metadata().and_then(|meta| meta.modified()).ok())),
    )
}

fn probe_key(python: &Python, arguments: &[&str]) -> String {
    let variables = TELLING_VARIABLES.iter().map(|name| format!("{:?}", std::env::var_os(name)));
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    crate::digest::of_parts(variables.chain([
        install_stamp(python),
        boot,
        usable_device_nodes(),
        arguments.concat(),
        cache::probe_script().to_owned(),
    ]))
}

/// Slurm and containers give each job its own devices under the same numbers, so no variable shows the change.
fn usable_device_nodes() -> String {
    let nodes = std::fs::read_dir("/dev").into_iter().flatten().flatten().map(|entry| entry.path());
    let usable = nodes.filter(|node| {
        let name = node.to_string_lossy();
        (name.starts_with("/dev/nvidia") || name.starts_with("/dev/davinci"))
            && name.ends_with(|c: char| c.is_ascii_digit())
            && rustix::fs::access(node, rustix::fs::Access::READ_OK).is_ok()
    });
    format!("{:?}", usable.collect::<std::collections::BTreeSet<_>>())
}

impl ProbedChip {
    fn device(self) -> Result<Device, String> {
        if let Some(gpu) = &self.gpu {
            return Ok(Device::from_gpu(&self.name, gpu));
        }
        let mut device = Device::named(&self.name)
            .map_err(|_| format!("the {} is not in the table of parts", self.name))?;
        // A virtual NPU has only some of its part's cores.
        if let Some(cores) = self.cube_cores.filter(|cores| *cores > 0) {
            device.vector_cores = device.vector_cores * cores / device.cube_cores;
            device.cube_cores = cores;
        }
        device.memory_bytes = self.memory_bytes.filter(|bytes| *bytes > 0).unwrap_or(device.memory_bytes);
        Ok(device)
    }
}
