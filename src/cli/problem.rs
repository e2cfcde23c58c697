//! The arguments that name a kernel, a device and a problem.

use super::Failure;
use crate::device::{DeviceRequest, Dtype, known_devices};
use crate::kernel::{Kernel, Problem};
use crate::space::{Config, Value};

#[derive(clap::Args)]
pub struct ProblemArgs {
    /// A built-in kernel, a kernel's folder or a captured launch's; for `sweep` a whole capture, for `explain` FILE.py:NAME
    pub kernel: String,
    /// The chip: 910b, 910c, 950, a part such as 910B4, or cuda for an NVIDIA GPU
    #[arg(long, short, value_name = "DEVICE")]
    pub device: String,
    /// The sizes, as in m=4096,n=4096,k=4096 or 4096x4096x4096 [default: those in the kernel's manifest]
    #[arg(long, short, allow_hyphen_values = true)]
    pub shape: Vec<String>,
    /// The data type, such as fp16, bf16, fp32 or int8 [default: the first that the kernel lists]
    #[arg(long, value_name = "TYPE")]
    pub dtype: Option<String>,
    /// Pin parameters or compile options, or choose variants
    #[arg(long, visible_alias = "variant", value_name = "K=V,...", value_delimiter = ',')]
    pub set: Vec<String>,
}

/// [`ProblemArgs`], read against the kernel's manifest.
pub struct Request {
    pub kernel: Kernel,
    pub dtype: Option<Dtype>,
    pub variant: Config,
    /// Never empty.
    pub problems: Vec<Problem>,
    /// As typed: `Case::pins` checks them.
    pub pins: Config,
}

impl ProblemArgs {
    pub fn read(&self) -> Result<Request, Failure> {
        let kernel = Kernel::open(&self.kernel)?;
        let dtype = self.dtype.as_deref().map(str::parse::<Dtype>).transpose()?;
        let (variant, pins) =
            settings(&self.set)?.into_iter().partition(|(name, _)| kernel.variants().any(|v| v == name));
        let shapes = match self.shape.as_slice() {
            [] => kernel.usual_shapes()?,
            typed => typed.iter().map(|shape| kernel.parse_shape(shape)).collect::<Result<_, _>>()?,
        };
        let problems =
            shapes.iter().map(|shape| kernel.problem(dtype, shape, &variant)).collect::<Result<_, _>>()?;
        Ok(Request { kernel, dtype, variant, problems, pins })
    }

    /// For commands that answer for one shape: `problems[0]` is the one.
    pub fn read_one(&self) -> Result<Request, Failure> {
        if self.shape.len() > 1 {
            return Err(Failure::bad_input("this command takes one --shape"));
        }
        self.read()
    }
}

impl Request {
    /// Refuses what can be refused without a toolchain, before a gigabyte is installed for a slip of the hand.
    pub fn refuse_early(&self, device: &str) -> Result<(), Failure> {
        // A family's other parts may have more memory than its usual one, but none has more than its largest.
        let Some(usual) = DeviceRequest::parse(device)?.absent_part() else { return Ok(()) };
        let roomiest =
            known_devices().iter().filter(|d| d.family == usual.family).max_by_key(|d| d.memory_bytes);
        let mut pins = self.pins.clone();
        // Only the installed compiler knows its options.
        pins.retain(|name, _| self.kernel.params().any(|param| param == name));
        for problem in &self.problems {
            let on_roomiest =
                |error| roomiest.and_then(|device| self.kernel.on(device, problem).ok()).ok_or(error);
            self.kernel.on(&usual, problem).or_else(on_roomiest)?.pins(&pins, None)?;
        }
        Ok(())
    }
}

/// Reads `K=V` words.
pub fn settings(words: &[String]) -> Result<Config, Failure> {
    let mut config = Config::new();
    for word in words.iter().filter(|word| !word.trim().is_empty()) {
        let Some((name, value)) = word.split_once('=') else {
            return Err(Failure::bad_input(format!(
                "`{word}` has no value: write NAME=VALUE, as in BLOCK_M=128"
            )));
        };
        let (name, value) = (name.trim(), Value::parse(value));
        if config.insert(name.to_owned(), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(Failure::bad_input(format!("{name} is set to two values; keep one")));
        }
    }
    Ok(config)
}
