//! A sweep's winner, with its key and its evidence.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Consumption, Objective};
use crate::device::{Device, Gpu, Memory, known_devices};
use crate::kernel::{Case, Instance, Kernel, Problem};
use crate::space::{Config, Value, describe};

/// What a sweep was asked. A result answers only for the same key.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Key {
    pub kernel: String,
    /// The exact part or GPU.
    pub device: String,
    #[serde(flatten)]
    pub problem: Problem,
    /// Parameters that the sweep was not free to choose.
    pub pinned: Config,
    pub objective: Objective,
    pub source_hash: String,
    /// Such as `triton-ascend 3.2.0, bishengir 1.2.0`.
    pub compiler: String,
}

impl Key {
    pub(crate) fn new(case: &Case, pinned: &Config, compiler: &str) -> Self {
        Self {
            kernel: case.kernel().name().to_owned(),
            device: case.device().name.clone(),
            problem: case.problem().clone(),
            pinned: pinned.clone(),
            objective: Objective::Time,
            source_hash: case.kernel().source_hash().to_owned(),
            compiler: compiler.to_owned(),
        }
    }

    /// False for the Python decorator's records. Their kernel is a function, whatever folder has its name.
    pub(crate) fn has_folder(&self) -> bool {
        !self.source_hash.starts_with("jit-")
    }

    /// What stays the same when the template is edited or the compiler upgraded.
    pub(crate) fn without_versions(&self) -> Self {
        let source_hash = if self.has_folder() { String::new() } else { "jit-".to_owned() };
        Self { source_hash, compiler: String::new(), ..self.clone() }
    }

    /// The numbers in the compiler's name, so that 3.10 sorts after 3.9.
    pub(crate) fn compiler_version(&self) -> Vec<u64> {
        self.compiler.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
    }

    /// A name for the key that is safe in a path.
    pub(crate) fn digest(&self) -> String {
        format!("{:x}", Sha256::digest(super::line::json(self)))[..32].to_owned()
    }

    /// The chip, from the table of parts or from the facts that a GPU's record carries.
    pub(crate) fn chip(&self, gpu: Option<&Gpu>) -> Option<Device> {
        let listed = || known_devices().iter().find(|device| device.name == self.device).cloned();
        gpu.map(|gpu| Device::from_gpu(&self.device, gpu)).or_else(listed)
    }
}

/// `gemm fp16 k=64,m=64,n=64 on Ascend910B3`, with any variant and pins, and an objective other than time.
impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.kernel, self.problem.dtype, describe(&self.problem.shape))?;
        if !self.problem.variant.is_empty() {
            write!(f, " {}", describe(&self.problem.variant))?;
        }
        if !self.pinned.is_empty() {
            write!(f, " pinned {}", describe(&self.pinned))?;
        }
        if self.objective != Objective::Time {
            write!(f, " for {}", self.objective)?;
        }
        write!(f, " on {}", self.device)
    }
}

/// Where a time comes from. Measured outranks modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Modelled,
    Measured,
}

impl std::fmt::Display for Evidence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Modelled => "modelled",
            Self::Measured => "measured",
        })
    }
}

/// How a measured time was taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timing {
    /// The 95% confidence interval.
    pub interval_us: [f64; 2],
    pub samples: u32,
    pub method: String,
}

/// One passed comparison of results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checked {
    /// `simulator`, `interpreter`, or the device's name.
    pub on: String,
    pub shape: crate::kernel::Shape,
    pub relative_error: f64,
    /// What the results were compared with, where that was not the FP64 reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
    /// How far the simulator also followed the addresses at the tuned shape, such as `all 64 programs`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub addresses: Option<String>,
}

impl Checked {
    pub(crate) fn new(on: impl Into<String>, shape: crate::kernel::Shape, relative_error: f64) -> Self {
        Self { on: on.into(), shape, relative_error, against: None, addresses: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunnerUp {
    pub config: Config,
    pub time_us: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub energy_uj: Option<f64>,
    /// The evidence cannot tell it from the winner.
    pub tie: bool,
}

impl RunnerUp {
    /// As [`Record::cost`].
    pub(crate) fn cost(&self) -> f64 {
        self.energy_uj.unwrap_or(self.time_us)
    }
}

/// Marks a record whose configuration is one of the few that serve a whole workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shared {
    /// The few. Lookups near this record choose among them.
    pub among: Vec<Config>,
    /// This problem's own winner, which a sweep of it alone brings back.
    pub own_config: Config,
    pub own_time_us: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_energy_uj: Option<f64>,
}

/// The best configuration known for a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    #[serde(flatten)]
    pub key: Key,
    pub config: Config,
    pub grid: Vec<u64>,
    pub time_us: f64,
    pub evidence: Evidence,
    /// None for a modelled time.
    pub timing: Option<Timing>,
    /// Where the objective is energy, and nowhere else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub energy: Option<Consumption>,
    /// How far the real compiler went: `plan` (to its memory plan) or `binary`.
    pub compiled: String,
    /// Bytes of each on-chip memory in the fullest stage.
    pub buffers: BTreeMap<Memory, u64>,
    pub checks: Vec<Checked>,
    /// The shortlist, best first, on the same evidence. A sweep on the chip starts from it.
    pub runners_up: Vec<RunnerUp>,
    /// Configurations that reached the compiler.
    pub trials: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<Shared>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu: Option<Gpu>,
    /// What its checks could not cover, and findings that do not make it wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Why its time cannot be modelled. `time_us` is then only a lower bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_unknown: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<super::Origin>,
    /// A digest of the winner's rendered code, arguments and options. Records of version 1 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) program: Option<String>,
    /// For the Python decorator. Records of version 1 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) conditions: Option<Conditions>,
    /// Measured microseconds by configuration, spelt as for `--set`. Lookups learn the model's error from them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) trial_times: BTreeMap<String, f64>,
}

/// Digests of what a decorated function was tuned under.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    pub space: String,
    /// None if checks were turned off.
    pub check: Option<String>,
    pub timer: String,
}

impl Record {
    /// A modelled record with no evidence yet.
    pub(crate) fn bare(key: Key, config: Config, time_us: f64) -> Self {
        Self {
            key,
            config,
            grid: Vec::new(),
            time_us,
            evidence: Evidence::Modelled,
            timing: None,
            energy: None,
            compiled: String::new(),
            buffers: BTreeMap::new(),
            checks: Vec::new(),
            runners_up: Vec::new(),
            trials: 0,
            shared: None,
            gpu: None,
            warnings: Vec::new(),
            time_unknown: None,
            origin: None,
            program: None,
            conditions: None,
            trial_times: BTreeMap::new(),
        }
    }

    /// The measured times that travel with the record, each with its configuration on the record's own problem.
    pub(crate) fn measurements(&self, kernel: &Kernel) -> Vec<(Instance, f64)> {
        let case = self.key.chip(self.gpu.as_ref()).and_then(|chip| kernel.on(&chip, &self.key.problem).ok());
        let Some(case) = case.filter(|_| self.evidence == Evidence::Measured) else { return Vec::new() };
        let setting =
            |text: &str| text.split_once('=').map(|(name, value)| (name.to_owned(), Value::parse(value)));
        let trials =
            self.trial_times.iter().map(|(text, us)| (text.split(',').filter_map(setting).collect(), *us));
        let others = self.runners_up.iter().map(|other| (other.config.clone(), other.time_us));
        let times: BTreeMap<Config, f64> =
            trials.chain(others).chain([(self.config.clone(), self.time_us)]).collect();
        times.into_iter().filter_map(|(config, us)| Some((case.instance(&config).ok()?, us))).collect()
    }

    /// Whether an edit of `kernel` has changed the program that won. With no digest to tell, any edit counts.
    pub(crate) fn is_stale(&self, kernel: &Kernel) -> bool {
        let renders_the_same = |digest: &String| {
            let case = kernel.try_on(&self.key.chip(self.gpu.as_ref())?, self.key.problem.clone())?;
            Some(case.instance(&self.config).ok()?.program().ok()?.digest() == *digest)
        };
        self.key.source_hash != kernel.source_hash()
            && self.program.as_ref().and_then(renders_the_same) != Some(true)
    }

    /// As its library knows it. The decorator's capture mode adds twelve hexadecimal digits to a folder's name.
    pub(crate) fn function_name(&self) -> &str {
        let is_digest = |end: &str| end.len() == 12 && end.bytes().all(|byte| byte.is_ascii_hexdigit());
        self.key
            .kernel
            .rsplit_once('_')
            .filter(|(_, end)| is_digest(end))
            .map_or(&self.key.kernel, |(name, _)| name)
    }

    /// Whether it replaces a value that the kernel's caller passes. It was checked for its own shape alone.
    pub(crate) fn overrides_caller(&self) -> bool {
        self.origin.is_some() && self.config.keys().any(|name| self.key.problem.variant.contains_key(name))
    }

    /// What its sweep minimised, in microseconds or microjoules.
    pub(crate) fn cost(&self) -> f64 {
        self.energy.as_ref().map_or(self.time_us, |energy| energy.energy_uj)
    }

    /// Measured outranks modelled; on the same evidence, the lower cost wins.
    pub(crate) fn outranks(&self, other: &Self) -> bool {
        self.evidence.cmp(&other.evidence).then(other.cost().total_cmp(&self.cost())).is_gt()
    }

    /// Refuses what no sweep could have found, and what JSON could not give back.
    pub(super) fn validate(&self) -> Result<(), String> {
        let intervals = self.timing.iter().flat_map(|timing| timing.interval_us);
        let drawn =
            self.energy.iter().flat_map(|energy| [energy.watts].into_iter().chain(energy.interval_uj));
        let others_uj = self.runners_up.iter().filter_map(|other| other.energy_uj);
        let own_uj = self.shared.iter().filter_map(|shared| shared.own_energy_uj);
        let mut energies = others_uj.chain(own_uj).chain(self.energy.iter().map(|energy| energy.energy_uj));
        let is_for_energy = self.key.objective == Objective::Energy;
        let mut figures = intervals.chain(drawn).chain(self.checks.iter().map(|check| check.relative_error));
        let others = self.runners_up.iter().map(|other| other.time_us);
        let mut times = others
            .chain(self.shared.iter().map(|shared| shared.own_time_us))
            .chain([self.time_us])
            .chain(self.trial_times.values().copied());
        let configs = [&self.config, &self.key.pinned, &self.key.problem.variant].into_iter();
        let mut values = configs.chain(self.runners_up.iter().map(|other| &other.config)).flatten();
        if self.key.kernel.is_empty() || self.key.device.is_empty() {
            Err("its kernel and its device need names".to_owned())
        } else if self.key.has_folder()
            && self.key.kernel.contains(|c: char| c != '_' && !c.is_ascii_alphanumeric())
        {
            Err(format!("{:?} is no kernel's name, which has only letters, digits and `_`", self.key.kernel))
        } else if let Some(time) = times.find(|time| !(time.is_finite() && *time > 0.0)) {
            Err(format!("time_us is {time}, and a time above zero is needed"))
        } else if is_for_energy != self.energy.is_some()
            || (is_for_energy && self.evidence != Evidence::Measured)
        {
            Err("a measured `energy` goes with the objective `energy`, and with no other".to_owned())
        } else if let Some(energy) = energies.find(|energy| !(energy.is_finite() && *energy > 0.0)) {
            Err(format!("energy_uj is {energy}, and an energy above zero is needed"))
        } else if let Some(figure) = figures.find(|figure| !figure.is_finite()) {
            Err(format!("its evidence holds {figure}, where a number is needed"))
        } else if let Some((name, size)) = self.key.problem.shape.iter().find(|(_, size)| **size < 0) {
            Err(format!("{name} is {size}, and a size cannot be negative"))
        } else if let Some((name, _)) = values.find(|(_, value)| !is_storable(value, MAX_LIST_DEPTH)) {
            Err(format!("{name} must hold finite numbers, in lists at most {MAX_LIST_DEPTH} deep"))
        } else {
            Ok(())
        }
    }
}

/// Those of `records` for which a newer compiler has a record of the same source, on evidence as good.
pub fn superseded<'a>(records: &[&'a Record]) -> Vec<&'a Record> {
    let mut rivals = BTreeMap::<_, Vec<&Record>>::new();
    for record in records {
        rivals.entry((record.key.without_versions(), &record.key.source_hash)).or_default().push(record);
    }
    let replaces = |new: &Record, old: &Record| {
        new.evidence >= old.evidence && new.key.compiler_version() > old.key.compiler_version()
    };
    let losers = rivals
        .values()
        .flat_map(|all| all.iter().filter(move |old| all.iter().any(|new| replaces(new, old))));
    losers.copied().collect()
}

const MAX_LIST_DEPTH: usize = 8;

fn is_storable(value: &Value, depth: usize) -> bool {
    match value {
        Value::Float(x) => x.is_finite(),
        Value::List(items) => depth > 0 && items.iter().all(|item| is_storable(item, depth - 1)),
        _ => true,
    }
}
