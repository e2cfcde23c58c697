//! Records as other tools read them. Every format says which entries were measured and which modelled.

mod fla;
mod flaggems;
mod kernel_tuner;
mod spreadsheet;
mod table;
mod triton;
mod vllm;

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::db::{Database, DbError, Record, Snapshot, write_export};
use crate::error_class::ErrorClass;
use crate::space::Config;
use crate::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Our own, for review, `import`, `check` and lookups
    #[default]
    Json,
    /// Our own, indexed: opens at once however large
    Snapshot,
    /// Python lists of `triton.Config`
    #[value(alias = "triton-config", alias = "python")]
    Triton,
    /// FlagGems' tune_configs.yaml
    #[value(alias = "flag-gems", alias = "yaml")]
    Flaggems,
    /// vLLM's JSON, keyed by batch size
    Vllm,
    /// Kernel Tuner's cache
    #[value(alias = "kernel_tuner")]
    KernelTuner,
    /// One row a record
    Csv,
    /// flash-linear-attention's FLA_CONFIG_DIR: a JSON file for each kernel
    Fla,
    /// A Python table with a lookup by size, which needs nothing installed
    Table,
}

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("{record} has no dimension `{wanted}` to key by; give --by one of: {dims}")]
    NoBatchDimension { record: String, wanted: String, dims: String },
    #[error("this format serves one chip, and the records are for {0} and {1}; choose with --device")]
    SeveralChips(String, String),
    #[error(transparent)]
    Database(#[from] DbError),
}

impl ErrorClass for FormatError {
    fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Database(error) if !error.is_bad_input())
    }
}

pub struct File {
    /// For when there are several. Holds no separator, whatever the records hold.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl File {
    fn new(stem: &str, extension: &str, contents: impl Into<Vec<u8>>) -> Self {
        const MAX_STEM_LENGTH: usize = 200;
        let safe = |c: char| if c.is_ascii_alphanumeric() || "=,-".contains(c) { c } else { '_' };
        let stem: String = stem.chars().map(safe).take(MAX_STEM_LENGTH).collect();
        Self { name: format!("{stem}.{extension}"), bytes: contents.into() }
    }
}

impl Format {
    /// Why the tool that reads this format could not use `record`, if it could not.
    pub fn refusal(self, record: &Record) -> Option<&'static str> {
        let origin = record.origin.as_ref().filter(|_| matches!(self, Self::Fla | Self::Flaggems))?;
        if origin.autotune_key.is_none() {
            Some("their kernels have no autotuner to load them")
        } else {
            record.overrides_caller().then_some("they replace a value that the caller passes")
        }
    }

    /// One file for each part of `records` that the format can hold. `by` names vLLM's batch dimension.
    pub fn write(
        self,
        records: &[Record],
        db: &Database,
        by: Option<&str>,
    ) -> Result<Vec<File>, FormatError> {
        let mut files = match self {
            Self::Json => vec![File::new("records", "json", write_export(records))],
            Self::Snapshot => vec![File::new("records", "snapshot", Snapshot::encode(records))],
            Self::Csv => vec![File::new("records", "csv", spreadsheet::write(records))],
            Self::Triton => by_family(records, "configs", "py", Record::function_name, triton::write),
            Self::Flaggems => by_family(records, "tune_configs", "yaml", flaggems::name, flaggems::write),
            Self::Fla => fla::write(&current(records))?,
            Self::Table => vec![table::write(&current(records))],
            Self::Vllm => vllm::write(&current(records), by)?,
            Self::KernelTuner => {
                let file = |record: &&Record| Ok(kernel_tuner::write(record, &db.trials(&record.key)?));
                current(records).iter().map(file).collect::<Result<_, FormatError>>()?
            }
        };
        let mut taken = BTreeMap::<String, usize>::new();
        for file in &mut files {
            let count = taken.entry(file.name.to_lowercase()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                file.name = file.name.replace('.', &format!("-{count}."));
            }
        }
        Ok(files)
    }
}

/// Other tools know nothing of compilers and templates, so of records that differ only in those, one stands.
fn current(records: &[Record]) -> Vec<&Record> {
    let mut best = BTreeMap::new();
    for record in records {
        let held: &mut &Record = best.entry(record.key.without_versions()).or_insert(record);
        if (record.evidence, record.key.compiler_version()) > (held.evidence, held.key.compiler_version()) {
            *held = record;
        }
    }
    best.into_values().collect()
}

/// Each kernel's distinct winners, with a line on each record that one of them won.
type Winners<'a> = BTreeMap<&'a str, IndexMap<&'a Config, Vec<String>>>;

/// A list of configurations serves one chip family.
fn by_family(
    records: &[Record],
    stem: &str,
    extension: &str,
    name: fn(&Record) -> &str,
    write: fn(&Winners) -> String,
) -> Vec<File> {
    let mut families = BTreeMap::<String, Winners>::new();
    for record in current(records) {
        let key = &record.key;
        let family = key.chip(record.gpu.as_ref()).map_or(key.device.clone(), |chip| chip.family.to_string());
        let note = format!("{} {}: {key}", record.evidence, text::time(record.time_us));
        // It goes into a comment, which a line end of any kind would close.
        let note = note.replace(|c: char| c != ' ' && !c.is_ascii_graphic(), "?");
        let winners = families.entry(family).or_default().entry(name(record)).or_default();
        winners.entry(&record.config).or_default().push(note);
    }
    let file = |(family, winners)| File::new(&format!("{stem}_{family}"), extension, write(&winners));
    families.into_iter().map(file).collect()
}
