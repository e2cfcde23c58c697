//! A record is data, wherever it came from: it is checked against its kernel before it is stored or served.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{DbError, Record};
use crate::kernel::{Case, Domains, Kernel, KernelError};
use crate::model::{CostModel, Fit};
use crate::space::{Config, Value, describe};
use crate::text;

/// Each built-in kernel's name and source hash in earlier releases, one a line.
const RELEASED: &str = include_str!("released_kernels.txt");
/// The compiler has the last word on what fits, and may split a tile between two vector cores. It cannot do more.
const MAX_OVERFLOW: u64 = 2;
/// Where no model says what fits, a number may be this many times the largest that a sweep tries.
const MAX_TIMES_LARGEST: i64 = 8;

/// What a kernel at hand is to a record of its name.
#[derive(Clone, Copy, PartialEq)]
enum KernelVersion {
    Same,
    /// A built-in kernel as it was released. Parameters may have gone since, and the others have kept their types.
    Released,
    /// Edited since, or another kernel. A lookup drops the values that this one does not take.
    Other,
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c == '_' || c.is_alphanumeric())
}

impl Record {
    fn configs(&self) -> impl Iterator<Item = &Config> {
        let shared = self.shared.iter().flat_map(|shared| shared.among.iter().chain([&shared.own_config]));
        [&self.config].into_iter().chain(self.runners_up.iter().map(|other| &other.config)).chain(shared)
    }

    /// All that can be checked with no kernel at hand.
    pub(super) fn check_alone(&self) -> Result<(), String> {
        self.validate()?;
        match self.configs().chain([&self.key.pinned]).flat_map(Config::keys).find(|name| !is_word(name)) {
            Some(name) => {
                Err(format!("{name:?} is no parameter's name, which has only letters, digits and `_`"))
            }
            None => Ok(()),
        }
    }

    /// Call this before serving a record. It refuses one that no sweep of `kernel` can have made. A Python
    /// function has no manifest, so with `None` the caller must compare the values with its own space.
    pub(crate) fn check(&self, kernel: Option<(&Kernel, &CostModel)>) -> Result<(), DbError> {
        self.check_alone()
            .and_then(|()| {
                kernel.map_or(Ok(()), |(kernel, model)| self.check_values(kernel, model, self.configs()))
            })
            .map_err(|problem| self.unusable(problem))
    }

    pub(super) fn unusable(&self, problem: String) -> DbError {
        DbError::Unusable { record: self.key.to_string(), problem }
    }

    fn edition(&self, kernel: &Kernel) -> KernelVersion {
        let own = (self.key.kernel.as_str(), self.key.source_hash.as_str());
        if kernel.source_hash() == self.key.source_hash {
            KernelVersion::Same
        } else if RELEASED.lines().any(|line| line.split_once(' ') == Some(own)) {
            KernelVersion::Released
        } else {
            KernelVersion::Other
        }
    }

    fn check_values<'a>(
        &self,
        kernel: &Kernel,
        model: &CostModel,
        configs: impl IntoIterator<Item = &'a Config>,
    ) -> Result<(), String> {
        let (edition, problem) = (self.edition(kernel), &self.key.problem);
        if edition == KernelVersion::Other {
            return Ok(());
        }
        match kernel.problem(Some(problem.dtype), &problem.shape, &problem.variant) {
            Err(error) if edition == KernelVersion::Same => return Err(error.to_string()),
            _ => {}
        }
        // With no case of its own, a lookup takes only what the kernel and the model accept of it.
        let chip = self.key.chip(self.gpu.as_ref());
        let Some(case) = chip.and_then(|chip| kernel.try_on(&chip, problem.clone())) else { return Ok(()) };
        let domains = case.domains();
        configs.into_iter().try_for_each(|config| {
            self.check_types(&domains, config, edition)?;
            self.check_size(&case, &domains, config, model)
        })
    }

    fn check_types(&self, domains: &Domains, config: &Config, edition: KernelVersion) -> Result<(), String> {
        for (name, value) in config {
            match domains.check(name, value) {
                // A user may pin any option that their own compiler has.
                Err(KernelError::Unknown { .. })
                    if edition != KernelVersion::Same || self.key.pinned.contains_key(name) => {}
                other => other.map_err(|error| error.to_string())?,
            }
            if let (Value::Int(given @ ..=0), Some((least, _))) = (value, domains.range(name))
                && *given < least
                && edition == KernelVersion::Same
            {
                return Err(format!("{name} is {given}, and a sweep tries at least {least}"));
            }
        }
        Ok(())
    }

    fn check_size(
        &self,
        case: &Case,
        domains: &Domains,
        config: &Config,
        model: &CostModel,
    ) -> Result<(), String> {
        let occupancy = case.instance(config).ok().and_then(|instance| model.occupancy(&instance));
        let (times_largest, overflow) = match occupancy.map(|occupancy| occupancy.fit) {
            Some(Fit::Overflow { memory, needed, available }) => {
                let (wanted, held) = (text::bytes(needed), text::bytes(available));
                let overflow = format!("it needs {wanted} of {memory} (modelled), and the chip has {held}");
                // The estimates of a user's kernel, and those of a GPU's shared memory, may be far too high.
                let is_certain = case.device().is_ascend() && is_built_in(case.kernel());
                if is_certain && needed > MAX_OVERFLOW * available {
                    return Err(format!("{} cannot fit: {overflow}", describe(config)));
                }
                (1, format!(": {overflow}"))
            }
            Some(_) => return Ok(()),
            None => (MAX_TIMES_LARGEST, String::new()),
        };
        // A workload's shared configurations come from the spaces of other shapes.
        let was_swept = |name: &str| !self.key.pinned.contains_key(name) && self.shared.is_none();
        for (name, value) in config.iter().filter(|(name, _)| was_swept(name)) {
            if let Some((given, (_, largest))) = value.as_int().zip(domains.range(name))
                && given > largest.max(1).saturating_mul(times_largest)
            {
                return Err(format!("{name} is {given}, and a sweep tries at most {largest}{overflow}"));
            }
        }
        Ok(())
    }

    /// The record of a user's copy of a built-in kernel may hold words that only the copy knows, and never code.
    fn check_words(&self, built_in: &Kernel) -> Result<(), String> {
        let is_code =
            |value: &Value| value.as_str().is_some_and(|text| !is_word(&text.replace(['-', '.'], "")));
        let is_its_own = |name: &str| built_in.params().chain(built_in.variants()).any(|own| own == name);
        let mut settings = self.configs().chain([&self.key.problem.variant]).flatten();
        match settings.find(|(name, value)| is_code(value) && is_its_own(name)) {
            Some((name, value)) => Err(format!(
                "{name} is {}, which is no value of the built-in {}; for a kernel of your own, import it with --folder",
                value.to_python(),
                self.key.kernel
            )),
            None => Ok(()),
        }
    }
}

fn built_in(name: &str) -> Option<Kernel> {
    Kernel::builtin_names().contains(&name).then(|| Kernel::open(name).ok()).flatten()
}

fn is_built_in(kernel: &Kernel) -> bool {
    built_in(kernel.name()).is_some_and(|own| own.source_hash() == kernel.source_hash())
}

/// Checks records, each against the one of `given` that has its name, else against the built-in kernel.
/// Those of other kernels are checked when they are served.
pub fn check_all<'a>(records: &'a [Record], given: &[Kernel]) -> Result<(), (&'a Record, String)> {
    let with_model = |kernel: Kernel| (CostModel::new(&kernel).unwrap_or_default(), kernel);
    let mut kernels: BTreeMap<&str, _> =
        given.iter().map(|kernel| (kernel.name(), Some(with_model(kernel.clone())))).collect();
    // Many shapes share a few configurations, so each is checked here at the first of them.
    let mut seen = FxHashSet::default();
    let mut check = |record: &'a Record| {
        record.check_alone()?;
        let key = &record.key;
        let found = kernels.entry(&key.kernel).or_insert_with(|| built_in(&key.kernel).map(with_model));
        let Some((model, kernel)) = found.as_ref().filter(|_| key.has_folder()) else { return Ok(()) };
        let group = (&key.source_hash, &key.device, key.problem.dtype, &key.problem.variant, &key.pinned);
        let mut unseen = record.configs().filter(|config| seen.insert((group, *config))).peekable();
        if unseen.peek().is_some() {
            record.check_values(kernel, model, unseen)?;
        }
        if given.iter().any(|kernel| kernel.name() == key.kernel) {
            Ok(())
        } else {
            record.check_words(kernel)
        }
    };
    records.iter().try_for_each(|record| check(record).map_err(|problem| (record, problem)))
}
