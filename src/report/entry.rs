//! One sweep, with what its kernel and its chip add to its record.

use std::collections::BTreeMap;

use crate::db::{Evidence, Key, Objective, Record};
use crate::device::Device;
use crate::kernel::{Case, Kernel};
use crate::runtime::energy;
use crate::space::describe;
use crate::text;

/// The variant under which a BLAS kernel reads its output as well as writing it.
const READS_OUTPUT: &str = "use_beta";

pub struct Entry<'a> {
    pub key: &'a Key,
    /// None for a sweep that found nothing, or was cut short.
    pub record: Option<&'a Record>,
    pub chip: Option<Device>,
    /// None without the kernel's folder.
    pub case: Option<Case>,
    pub rates: Option<Rates>,
    /// Its kernel was edited since.
    pub is_stale: bool,
    /// Where its charts are on the page, if it has any.
    pub anchor: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Rates {
    /// FLOPs for each byte, as in Table 4 of "Ascend to Science": a BLAS output is read and written whatever beta is.
    pub intensity: f64,
    pub tflops: f64,
    /// Of the bytes that this variant does move.
    pub gb_per_s: f64,
}

impl<'a> Entry<'a> {
    pub fn new(key: &'a Key, record: Option<&'a Record>, kernels: &BTreeMap<String, Kernel>) -> Self {
        let kernel = kernels.get(&key.kernel).filter(|_| key.has_folder());
        let chip = key.chip(record.and_then(|record| record.gpu.as_ref()));
        let case =
            kernel.zip(chip.as_ref()).and_then(|(kernel, chip)| kernel.try_on(chip, key.problem.clone()));
        let rates = case.as_ref().zip(record).and_then(|(case, record)| Rates::of(case, record.time_us));
        let is_stale = kernel.is_some_and(|kernel| {
            record.map_or(kernel.source_hash() != key.source_hash, |record| record.is_stale(kernel))
        });
        Self { key, record, chip, case, rates, is_stale, anchor: None }
    }

    pub fn is(&self, evidence: Evidence) -> bool {
        self.record.is_some_and(|record| record.evidence == evidence)
    }

    /// `gemm fp16 m=64,n=32,k=16`, with its pins and its objective.
    pub fn title(&self) -> String {
        let (key, problem) = (self.key, &self.key.problem);
        let shape = self
            .case
            .as_ref()
            .map_or(describe(&problem.shape), |case| case.kernel().describe_shape(&problem.shape));
        let mut words =
            vec![key.kernel.clone(), problem.dtype.to_string(), shape, describe(&problem.variant)];
        words.extend((!key.pinned.is_empty()).then(|| format!("pinned {}", describe(&key.pinned))));
        words.extend((key.objective != Objective::Time).then(|| format!("for {}", key.objective)));
        words.retain(|word| !word.is_empty());
        words.join(" ")
    }

    /// The winner's time, and its energy where it has one.
    pub fn result(&self) -> Option<String> {
        let record = self.record?;
        let energy = record.energy.as_ref().map(|drawn| format!(", {}", energy::describe(drawn.energy_uj)));
        Some(text::time(record.time_us) + &energy.unwrap_or_default())
    }
}

impl Rates {
    fn of(case: &Case, time_us: f64) -> Option<Self> {
        let mut problem = case.problem().clone();
        let reading = case.kernel().variants().any(|name| name == READS_OUTPUT).then(|| {
            problem.variant.insert(READS_OUTPUT.to_owned(), true.into());
            case.kernel().try_on(case.device(), problem)
        });
        let (flops, bytes) = (case.flops().ok()?, case.bytes().ok()?);
        let intensity = flops / reading.flatten().as_ref().unwrap_or(case).bytes().ok()?;
        let rates = Self { intensity, tflops: flops / time_us / 1e6, gb_per_s: bytes / time_us / 1e3 };
        (bytes > 0.0 && flops >= 0.0).then_some(rates)
    }

    /// Of the FP16 peak or of the memory's bandwidth, whichever it comes nearer.
    pub fn share_of_roof(&self, chip: &Device) -> f64 {
        (self.tflops / chip.fp16_tflops()).max(self.gb_per_s / f64::from(chip.memory_gb_per_s))
    }
}
