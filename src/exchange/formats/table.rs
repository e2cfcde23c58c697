//! A Python module that holds the winners and a lookup, and imports nothing but `math`.

use std::collections::BTreeMap;

use super::File;
use crate::db::Record;
use crate::space::{Config, Value};

const MODULE: &str = include_str!("table.py");
const EMPTY_TABLE: &str = "= {}\n";

pub fn write(records: &[&Record]) -> File {
    let mut kernels = BTreeMap::<&str, Vec<String>>::new();
    for record in records {
        kernels.entry(record.function_name()).or_default().push(row(record));
    }
    let lists: Vec<String> = kernels
        .iter()
        .map(|(kernel, rows)| format!("    {}: [\n{}    ],\n", text(kernel), rows.concat()))
        .collect();
    File::new("tuned", "py", MODULE.replacen(EMPTY_TABLE, &format!("= {{\n{}}}\n", lists.concat()), 1))
}

fn row(record: &Record) -> String {
    let (key, problem) = (&record.key, &record.key.problem);
    let sizes: Config = problem.shape.iter().map(|(name, size)| (name.clone(), Value::Int(*size))).collect();
    let fields = [
        ("device", text(&key.device)),
        ("dtype", text(problem.dtype.python_name())),
        ("sizes", dictionary(&sizes)),
        ("fixed", dictionary(problem.variant.iter().chain(&key.pinned))),
        ("config", dictionary(&record.config)),
        ("exact", Value::from(record.overrides_caller()).to_python()),
        ("time_us", Value::from(record.time_us).to_python()),
        ("evidence", text(&record.evidence.to_string())),
        ("checked", Value::from(!record.checks.is_empty()).to_python()),
    ];
    let lines = fields.map(|(name, value)| format!("            \"{name}\": {value},\n"));
    format!("        {{\n{}        }},\n", lines.concat())
}

fn text(text: &str) -> String {
    Value::from(text).to_python()
}

pub fn dictionary<'a>(entries: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    let entries = entries.into_iter().map(|(name, value)| format!("{}: {}", text(name), value.to_python()));
    format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
}
