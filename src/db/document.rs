//! The JSON export: sorted, byte-stable, and laid out so that a changed configuration is one changed line.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{DbError, Record, line};
use crate::device::Device;
use crate::text;

const VERSION: u64 = 1;
/// Some 300,000 records. Nesting stops at serde_json's 128 levels.
const MAX_EXPORT_BYTES: u64 = 512 << 20;

#[derive(Deserialize)]
#[serde(expecting = "an export: an object with `version` and `records`")]
struct Document {
    version: Option<u64>,
    /// What `sweep --json` prints can be imported too.
    #[serde(alias = "results")]
    records: Vec<Record>,
}

/// `records` must be in the order of their keys.
pub fn write_export(records: &[Record]) -> String {
    let mut text = format!("{{\n  \"version\": {VERSION},\n  \"records\": [");
    for (number, record) in records.iter().enumerate() {
        text.push_str(if number == 0 { "\n    {" } else { ",\n    {" });
        let json = line::json(record);
        let fields: IndexMap<&str, &RawValue> = serde_json::from_str(&json).expect("a record is an object");
        for (place, (name, value)) in fields.into_iter().enumerate() {
            let comma = if place == 0 { "" } else { "," };
            write!(text, "{comma}\n      \"{name}\": {}", lay_out(value.get()))
                .expect("memory takes any write");
        }
        text.push_str("\n    }");
    }
    text + if records.is_empty() { "]\n}\n" } else { "\n  ]\n}\n" }
}

/// A list of objects gets a line for each; anything else stays on one.
fn lay_out(json: &str) -> String {
    match json.starts_with("[{").then(|| serde_json::from_str::<Vec<&RawValue>>(json).ok()).flatten() {
        Some(items) => {
            let items: Vec<String> =
                items.iter().map(|item| format!("        {}", spaced(item.get()))).collect();
            format!("[\n{}\n      ]", items.join(",\n"))
        }
        None => spaced(json),
    }
}

/// Compact JSON with a space after each comma and colon.
fn spaced(json: &str) -> String {
    let (mut text, mut quoted, mut escaped) = (String::with_capacity(json.len() * 5 / 4), false, false);
    for c in json.chars() {
        text.push(c);
        match c {
            '"' if !escaped => quoted = !quoted,
            ',' | ':' if !quoted => text.push(' '),
            _ => {}
        }
        escaped = c == '\\' && !escaped;
    }
    text
}

/// The records of an export, in the order of their keys. Of two with one key, the better evidence stays.
pub fn read_export(path: &Path) -> Result<Vec<Record>, DbError> {
    let text = text::read(path, MAX_EXPORT_BYTES)
        .map_err(|error| DbError::BadExport { path: path.to_owned(), problem: error.to_string() })?;
    parse_export(path, &text)
}

pub fn parse_export(path: &Path, text: &str) -> Result<Vec<Record>, DbError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let bad = |problem: String| DbError::BadExport { path: path.to_owned(), problem };
    let document = match serde_json::from_str::<Document>(text) {
        Ok(document) => document,
        Err(error) => {
            // A newer version's records need not parse, and that is the cause to name.
            let version = serde_json::from_str::<Versioned>(text).map_or(VERSION, |found| found.version);
            DbError::refuse_newer(path, version, VERSION)?;
            return Err(bad(format!("{error}. The JSON that `ascend-tune export` writes is needed")));
        }
    };
    DbError::refuse_newer(path, document.version.unwrap_or(VERSION), VERSION)?;
    let mut parts = BTreeMap::new();
    let mut records = document.records;
    for (number, record) in records.iter_mut().enumerate() {
        let checked = record.check_alone().and_then(|()| name_the_part(record, &mut parts));
        checked.map_err(|why| bad(format!("record {} ({}): {why}", number + 1, record.key)))?;
    }
    keep_best(&mut records);
    Ok(records)
}

/// Sorts by key. Of two with one key, the better evidence stays.
pub fn keep_best(records: &mut Vec<Record>) {
    records.sort_by(|a, b| a.key.cmp(&b.key).then_with(|| b.outranks(a).cmp(&a.outranks(b))));
    records.dedup_by(|later, earlier| later.key == earlier.key);
}

/// Gives a part that was spelled by hand its own name, without which no lookup would find the record.
/// A chip that the table lacks must come with its facts, unless the record is the decorator's.
fn name_the_part(
    record: &mut Record,
    parts: &mut BTreeMap<String, Result<Device, String>>,
) -> Result<(), String> {
    let has_folder = record.key.has_folder();
    let spelled = &mut record.key.device;
    match parts
        .entry(spelled.clone())
        .or_insert_with(|| Device::named(spelled).map_err(|error| error.to_string()))
    {
        _ if record.gpu.is_some() || !has_folder => Ok(()),
        Ok(part) => {
            spelled.clone_from(&part.name);
            Ok(())
        }
        Err(unknown) => Err(unknown.clone()),
    }
}
