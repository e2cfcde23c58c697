//! From a device's name to the chip and the toolchain that will serve it.

use std::path::Path;

use super::toolchain::{Absence, has_npu_driver};
use super::{Backend, Release, RuntimeError, Setup, Toolchain};
use crate::device::{Device, DeviceRequest, Family};

// Where kernels run with no chip, as records and reports name it.
pub const SIMULATOR: &str = "simulator";
pub const INTERPRETER: &str = "interpreter";

/// What the user has asked of a target, beside its name.
#[derive(Clone, Copy, Debug, Default)]
pub struct Preferences {
    /// Model the chip even if it is in this machine.
    pub no_chip: bool,
    /// With no chip, compile with the flags of this release of Triton-Ascend.
    pub flags_of: Option<Release>,
}

impl Preferences {
    /// For the library, which has no command line.
    fn from_environment() -> Result<Self, RuntimeError> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let is_true =
            |value: String| !["0", "false", "no", "off", "n", "f"].contains(&&*value.to_lowercase());
        let flags_of = variable("ASCEND_TUNE_FLAGS_OF").map(|name| name.parse()).transpose();
        Ok(Self {
            no_chip: variable("ASCEND_TUNE_NO_CHIP").is_some_and(is_true),
            flags_of: flags_of
                .map_err(|error| RuntimeError::Misuse(format!("ASCEND_TUNE_FLAGS_OF: {error}")))?,
        })
    }
}

/// A chip to tune for or run on, with the means to compile for it.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) device: Device,
    /// False when kernels run in the simulator or the interpreter, and times are modelled.
    pub(crate) present: bool,
    /// The user asked for the interpreter by name.
    is_interpreter: bool,
    pub(crate) toolchain: Toolchain,
}

impl Target {
    /// `device` is spelt as after `--device`.
    pub fn find(device: &str, setup: Setup) -> Result<Self, RuntimeError> {
        Self::find_with(device, setup, Preferences::from_environment()?)
    }

    pub(crate) fn find_with(device: &str, setup: Setup, wanted: Preferences) -> Result<Self, RuntimeError> {
        let request = DeviceRequest::parse(device)?;
        let absent = request.absent_part();
        absent.iter().try_for_each(Device::require_compiler)?;
        let backend =
            if absent.as_ref().is_some_and(Device::is_ascend) { Backend::Npu } else { Backend::Cuda };
        let is_interpreter = matches!(request, DeviceRequest::Interpreter(_));
        let may_use_chip = !wanted.no_chip && !is_interpreter;
        let mut toolchain = Toolchain::find(backend, setup)?;
        let (device, present) = match (toolchain.chip.clone(), absent) {
            (Ok(chip), _) if request.accepts(&chip) => (chip, may_use_chip),
            (Err(absence), Some(part)) if may_use_chip && absence.hides(&request) => {
                return Err(RuntimeError::Missing(format!(
                    "this machine's {} cannot be used: {absence}\n\
                     `ascend-tune doctor` shows what was found. --no-chip goes on without it, with modelled times",
                    if part.is_ascend() { "NPU" } else { "GPU" }
                )));
            }
            (_, Some(part)) => (part, false),
            (chip, None) => {
                return Err(RuntimeError::Missing(format!(
                    "no NVIDIA GPU can be used ({}). `--device h100` or `--device 910b` ranks by the model instead",
                    chip.err().as_ref().map(Absence::to_string).unwrap_or_default()
                )));
            }
        };
        if let Some(release) = wanted.flags_of.filter(|_| device.is_ascend()) {
            if present {
                return Err(RuntimeError::Misuse(format!(
                    "--flags-of is for modelled runs, and the {} runs what {} makes; add --no-chip",
                    device.name, toolchain.compiler
                )));
            }
            toolchain.take_flags_of(release)?;
        }
        let device = toolchain.settle_on(device, present);
        Ok(Self { device, present, is_interpreter, toolchain })
    }

    /// The chip that `device` means on this machine, for lookups: nothing is installed, and Python is
    /// started only where a driver shows that there may be a chip to ask about.
    pub(crate) fn device_only(device: &str, python: Option<&Path>) -> Result<Device, RuntimeError> {
        let find = || Self::find(device, Setup { python, consent: None }).map(|target| target.device);
        match DeviceRequest::parse(device)? {
            DeviceRequest::Cuda => find(),
            DeviceRequest::Family(usual) if python.is_some() || has_npu_driver() => {
                Ok(find().unwrap_or(usual))
            }
            DeviceRequest::Family(part) | DeviceRequest::Part(part) | DeviceRequest::Interpreter(part) => {
                Ok(part)
            }
        }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether the chip is in this machine. If not, kernels run in the simulator or the interpreter, and times are modelled.
    pub fn is_present(&self) -> bool {
        self.present
    }

    /// Whether kernels run as source in Triton's interpreter: there is no chip, and no plan that can be run.
    pub(crate) fn interprets(&self) -> bool {
        let has_plans = matches!(self.device.family, Family::Ascend910B | Family::Ascend910C);
        !self.present && (self.is_interpreter || !has_plans)
    }

    /// False where the user asked for the interpreter by name.
    pub(crate) fn compiles(&self) -> bool {
        !self.is_interpreter
    }

    /// The same chip, modelled. Its plans keep the kernel's lines.
    pub(crate) fn without_chip(&self) -> Self {
        Self { present: false, ..self.clone() }
    }

    /// Where kernels run: the chip's name, `simulator` or `interpreter`.
    pub(crate) fn runs_on(&self) -> &str {
        match self.present {
            true => &self.device.name,
            false if self.interprets() => INTERPRETER,
            false => SIMULATOR,
        }
    }
}
