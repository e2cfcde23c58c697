//! vLLM's tuned configurations: one file for each layer and chip, keyed by batch size.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde_json::json;

use super::{File, FormatError};
use crate::db::{Evidence, Key, Objective, Record};
use crate::space::describe;

pub fn write(records: &[&Record], by: Option<&str>) -> Result<Vec<File>, FormatError> {
    let mut layers = BTreeMap::<Key, BTreeMap<i64, &Record>>::new();
    for &record in records {
        let mut layer = record.key.without_versions();
        let shape = &mut layer.problem.shape;
        let wanted = by.unwrap_or("m");
        let only = shape.keys().next().filter(|_| by.is_none() && shape.len() == 1);
        let batch = shape.keys().find(|dim| dim.eq_ignore_ascii_case(wanted)).or(only).cloned();
        let Some(size) = batch.and_then(|dim| shape.remove(&dim)) else {
            let dims = shape.keys().cloned().collect::<Vec<_>>().join(", ");
            return Err(FormatError::NoBatchDimension {
                record: record.key.to_string(),
                wanted: wanted.to_owned(),
                dims,
            });
        };
        layers.entry(layer).or_default().insert(size, record);
    }
    Ok(layers.iter().map(|(layer, batches)| File::new(&stem(layer), "json", document(batches))).collect())
}

/// vLLM keeps the rest of the key in the file's name.
fn stem(layer: &Key) -> String {
    let dims = layer.problem.shape.iter().map(|(dim, size)| format!("{}={size}", dim.to_uppercase()));
    let rest = [
        describe(&layer.problem.variant),
        describe(&layer.pinned),
        if layer.objective == Objective::Time {
            String::new()
        } else {
            format!("objective={}", layer.objective)
        },
        format!("device_name={}", layer.device),
        format!("dtype={}", layer.problem.dtype.python_name()),
    ];
    let parts = std::iter::once(layer.kernel.clone()).chain(dims).chain(rest);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(",")
}

/// vLLM passes every entry to the kernel and takes every key for a number but `triton_version`, which it drops.
/// So that is the one place for the evidence.
fn document(batches: &BTreeMap<i64, &Record>) -> String {
    let compilers: BTreeSet<&str> = batches.values().map(|record| record.key.compiler.as_str()).collect();
    let mut notes: Vec<String> = compilers.into_iter().map(str::to_owned).collect();
    for evidence in [Evidence::Measured, Evidence::Modelled] {
        let sizes = batches.iter().filter(|(_, record)| record.evidence == evidence);
        let sizes: Vec<String> = sizes.map(|(size, _)| size.to_string()).collect();
        notes.extend((!sizes.is_empty()).then(|| format!("{evidence}: {}", sizes.join(", "))));
    }
    let mut entries = IndexMap::from([("triton_version".to_owned(), json!(notes.join("; ")))]);
    entries.extend(batches.iter().map(|(size, record)| (size.to_string(), json!(record.config))));
    serde_json::to_string_pretty(&entries).expect("its keys are text") + "\n"
}
