//! The flags that pick records, for the commands that work on many.

use std::collections::BTreeMap;

use super::Failure;
use super::problem::settings;
use crate::db::{Database, Evidence, Key, Objective, Record};
use crate::device::{DeviceRequest, Dtype, Gpu};
use crate::kernel::{Kernel, KernelError, Shape};
use crate::suggest;

#[derive(clap::Args)]
#[command(next_help_heading = "Which records")]
pub struct FilterArgs {
    /// Only the records of this kernel: a name, or the path of its folder. May be repeated
    #[arg(long, short)]
    kernel: Vec<String>,
    /// The folder of a kernel of your own, to compare its records with. May be repeated
    #[arg(long, value_name = "DIR")]
    folder: Vec<String>,
    /// Only the records for this chip, such as 910B3, or this family, such as 910b
    #[arg(long, short)]
    device: Option<String>,
    /// Only the records of this data type
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,
    /// Only the records with these sizes: all of them, as in 4096x4096x4096, or some, as in n=4096,k=4096
    #[arg(long, short)]
    shape: Option<String>,
    /// Only the records whose times were measured, or only those whose times were modelled
    #[arg(long, value_parser = ["measured", "modelled"])]
    evidence: Option<String>,
    /// Only the records that were tuned for time, or only those tuned for energy
    #[arg(long, value_enum)]
    objective: Option<Objective>,
}

pub struct Filter {
    /// The built-in kernels, and those whose folders were named.
    pub kernels: BTreeMap<String, Kernel>,
    pub names: Vec<String>,
    pub device: Option<DeviceRequest>,
    /// A GPU or a part that the table lacks, as a record spells it.
    unlisted_device: Option<String>,
    pub dtype: Option<Dtype>,
    /// The sizes as each kernel reads them; under None, as named.
    shapes: Option<BTreeMap<Option<String>, Shape>>,
    evidence: Option<Evidence>,
    objective: Option<Objective>,
}

impl FilterArgs {
    pub fn takes_all(&self) -> bool {
        let others = [&self.device, &self.dtype, &self.shape, &self.evidence];
        self.kernel.is_empty() && self.objective.is_none() && others.iter().all(|flag| flag.is_none())
    }

    /// The stored records that the flags pick. No others are read.
    pub fn select(&self, db: &Database) -> Result<(Filter, Vec<Record>), Failure> {
        let (filter, records) = db.after_repair(|| {
            let snapshot = db.snapshot()?;
            let filter =
                self.among(&snapshot.partitions().iter().map(|partition| &partition.key).collect::<Vec<_>>());
            let records = snapshot.into_matching(|partition| {
                let filter = filter.as_ref().ok()?;
                let has_evidence = filter.evidence.is_none_or(|evidence| evidence == partition.evidence);
                filter.sizes_wanted(&partition.key, partition.gpu.as_ref()).filter(|_| has_evidence)
            })?;
            Ok((filter, records))
        })?;
        Ok((filter?, db.checked_if_foreign(records)?))
    }

    pub fn read(&self, records: &[Record]) -> Result<Filter, Failure> {
        self.among(&records.iter().map(|record| &record.key).collect::<Vec<_>>())
    }

    /// A name that is neither known nor in `keys` is a slip, not an empty choice.
    fn among(&self, keys: &[&Key]) -> Result<Filter, Failure> {
        let builtin =
            Kernel::builtin_names().into_iter().map(|name| Ok((name.to_owned(), Kernel::open(name)?)));
        let mut kernels: BTreeMap<String, Kernel> = builtin.collect::<Result<_, KernelError>>()?;
        for folder in &self.folder {
            let kernel = Kernel::open(folder)?;
            kernels.insert(kernel.name().to_owned(), kernel);
        }
        let mut names = Vec::new();
        for typed in &self.kernel {
            let is_recorded = keys.iter().any(|key| key.kernel == *typed);
            match Kernel::open(typed) {
                Ok(kernel) => {
                    names.push(kernel.name().to_owned());
                    kernels.insert(kernel.name().to_owned(), kernel);
                }
                Err(KernelError::UnknownKernel { .. }) if is_recorded => names.push(typed.clone()),
                Err(KernelError::UnknownKernel { name, .. }) => {
                    let recorded = keys.iter().map(|key| key.kernel.as_str());
                    let known: std::collections::BTreeSet<&str> =
                        recorded.chain(Kernel::builtin_names()).collect();
                    return Err(KernelError::UnknownKernel { hint: suggest::hint(&name, known), name }.into());
                }
                Err(broken) => return Err(broken.into()),
            }
        }
        let is_recorded = |name: &str| keys.iter().any(|key| key.device == name);
        let (device, unlisted_device) =
            match self.device.as_deref().map(|name| (name, DeviceRequest::parse(name))) {
                Some((name, Err(_))) if is_recorded(name) => (None, Some(name.to_owned())),
                other => (other.map(|(_, request)| request).transpose()?, None),
            };
        Ok(Filter {
            shapes: self.shape.as_deref().map(|typed| shapes(typed, &kernels)).transpose()?,
            dtype: self.dtype.as_deref().map(str::parse).transpose()?,
            evidence: self
                .evidence
                .as_ref()
                .map(|word| if word == "measured" { Evidence::Measured } else { Evidence::Modelled }),
            objective: self.objective,
            kernels,
            names,
            device,
            unlisted_device,
        })
    }
}

fn shapes(
    typed: &str,
    kernels: &BTreeMap<String, Kernel>,
) -> Result<BTreeMap<Option<String>, Shape>, Failure> {
    let words: Vec<String> = typed.split(',').map(str::to_owned).collect();
    let named = settings(&words)
        .ok()
        .and_then(|sizes| sizes.into_iter().map(|(dim, size)| Some((dim, size.as_int()?))).collect());
    let read = |kernel: &Kernel| {
        let shape = kernel.parse_shape(typed).ok()?;
        // `4096` is a vector's whole shape, not a part of a matrix's.
        let is_whole = kernel.dims().all(|dim| shape.contains_key(dim));
        (is_whole || typed.contains('=')).then(|| (Some(kernel.name().to_owned()), shape))
    };
    let shapes: BTreeMap<_, Shape> =
        kernels.values().filter_map(read).chain(named.map(|shape| (None, shape))).collect();
    if shapes.values().all(Shape::is_empty) {
        return Err(Failure::bad_input(format!(
            "bad shape `{typed}`: write sizes as in 4096x4096x4096 or n=4096"
        )));
    }
    Ok(shapes)
}

impl Filter {
    pub fn admits(&self, record: &Record) -> bool {
        self.admits_key(&record.key, record.gpu.as_ref())
            && self.evidence.is_none_or(|evidence| evidence == record.evidence)
    }

    /// Trials with no record have no evidence to choose by.
    pub fn admits_unfinished(&self, key: &Key) -> bool {
        self.evidence.is_none() && self.admits_key(key, None)
    }

    fn admits_key(&self, key: &Key, gpu: Option<&Gpu>) -> bool {
        let has_all =
            |wanted: Shape| wanted.iter().all(|(dim, size)| key.problem.shape.get(dim) == Some(size));
        self.sizes_wanted(key, gpu).is_some_and(has_all)
    }

    /// The sizes that a record with this key must have, or None if no sizes would make it one of those picked.
    fn sizes_wanted(&self, key: &Key, gpu: Option<&Gpu>) -> Option<Shape> {
        let is_on = |request: &DeviceRequest| key.chip(gpu).is_some_and(|chip| request.accepts(&chip));
        let is_picked = (self.names.is_empty() || self.names.contains(&key.kernel))
            && self.device.as_ref().is_none_or(is_on)
            && self.unlisted_device.as_ref().is_none_or(|name| *name == key.device)
            && self.dtype.is_none_or(|dtype| dtype == key.problem.dtype)
            && self.objective.is_none_or(|objective| objective == key.objective);
        match &self.shapes {
            _ if !is_picked => None,
            Some(shapes) => shapes.get(&Some(key.kernel.clone())).or(shapes.get(&None)).cloned(),
            None => Some(Shape::new()),
        }
    }

    /// Whether the kernel's folder is at hand and was edited after `key` was made.
    pub fn is_edited(&self, key: &Key) -> bool {
        self.kernel_of(key).is_some_and(|kernel| kernel.source_hash() != key.source_hash)
    }

    /// Whether that edit also changed the record's program.
    pub fn is_stale(&self, record: &Record) -> bool {
        self.kernel_of(&record.key).is_some_and(|kernel| record.is_stale(kernel))
    }

    pub fn kernel_of(&self, key: &Key) -> Option<&Kernel> {
        self.kernels.get(&key.kernel).filter(|_| key.has_folder())
    }
}
