//! Recorded search spaces: CSV, Kernel Tuner's cache, and the T4 results format.

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::Value as Json;

use super::input::{self, InputError};
use super::sheet::{Row, Sheet, left_out_note, number, number_with, plain_name};
use crate::search::Recording;
use crate::space::{Config, Value};

const MAX_BYTES: u64 = 1 << 30;
const TIME_NAMES: [&str; 7] = ["time", "runtime", "duration", "latency", "elapsed", "median", "mean"];
const TIME_UNITS: [&str; 6] = ["", "ms", "us", "µs", "ns", "s"];
const OUTCOME_NAMES: [&str; 7] = ["status", "error", "valid", "correct", "fail", "result", "timestamp"];
/// Older Kernel Tuner caches record a failure as a time of 1e20.
const FAILURE_TIME: f64 = 1e19;

type Entry = (Config, Option<f64>);

/// `time_column` names a CSV's column of times, where its heading does not make that plain.
/// The notes say what was left out, a sentence each.
pub fn read_recording(
    path: &Path,
    time_column: Option<&str>,
) -> Result<(Recording, Vec<String>), InputError> {
    let mut notes = Vec::new();
    input::read(path, MAX_BYTES, |text| parse(text, time_column, &mut notes))
        .map(|recording| (recording, notes))
}

fn parse(text: &str, time_column: Option<&str>, notes: &mut Vec<String>) -> Result<Recording, String> {
    let entries = if input::is_json(text) { from_json(text)? } else { from_csv(text, time_column, notes)? };
    let repeats = entries.len() - entries.iter().map(|(config, _)| config).collect::<FxHashSet<_>>().len();
    notes.extend(
        (repeats > 0)
            .then(|| format!("{repeats} row(s) repeat a configuration, and each configuration counts once")),
    );
    let (configs, times): (Vec<Config>, Vec<Option<f64>>) = entries.into_iter().unzip();
    Recording::new(&configs, &times)
        .ok_or_else(|| "no configuration in it has a time, so there is no optimum to find".to_owned())
}

fn usable(time: f64) -> Option<f64> {
    (time > 0.0 && time < FAILURE_TIME).then_some(time)
}

fn from_csv(text: &str, time_column: Option<&str>, notes: &mut Vec<String>) -> Result<Vec<Entry>, String> {
    let usual = TIME_NAMES.iter().flat_map(|name| TIME_UNITS.iter().map(move |unit| format!("{name}{unit}")));
    let names: Vec<String> = time_column.map_or_else(|| usual.collect(), |name| vec![plain_name(name)]);
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let is_heading =
        |row: &[String]| row.len() > 1 && row.iter().any(|cell| names.contains(&&*plain_name(cell)));
    let found = Sheet::find(text, is_heading).and_then(|sheet| Some((sheet.column(&names)?, sheet)));
    let (time, mut sheet) = found.ok_or_else(|| {
        let wanted = time_column.unwrap_or("time_ms");
        format!("no heading has a column for each parameter and one called `{wanted}`; --time-column names another")
    })?;
    sheet.require_even()?;
    let is_unit = |cell: &str| !cell.is_empty() && TIME_UNITS[1..].contains(&&*plain_name(cell));
    sheet.rows.retain(|row| !is_unit(row.cell(time)));
    let params = parameter_columns(&sheet, time);
    let others = (0..sheet.heading.len()).filter(|column| *column != time && !params.contains(column));
    let name = |column: usize| {
        Some(sheet.heading[column].clone())
            .filter(|name| !name.is_empty())
            .unwrap_or(format!("column {}", column + 1))
    };
    notes.extend(
        sheet
            .notes
            .iter()
            .cloned()
            .chain(left_out_note(others.map(name), "measurements or labels, not parameters")),
    );
    // A spreadsheet that writes decimal commas puts semicolons between its cells.
    let has_commas = sheet.delimiter != b',' && sheet.rows.iter().any(|row| row.cell(time).contains(','));
    let decimal_mark = sheet.decimal_mark(time).or(if has_commas {
        (sheet.delimiter == b';').then_some(',')
    } else {
        Some('.')
    });
    let entry = |row: &Row| {
        if let Some(column) = params.iter().find(|column| **column >= row.cells.len()) {
            return Err(format!("line {} has no value for {}", row.line, sheet.heading[*column]));
        }
        // Words, such as the reason for a failure, stand for no time; figures must be one.
        let cell = row.cell(time);
        let read = number_with(cell, decimal_mark)
            .map_err(|problem| format!("line {}: the time {problem}", row.line))?;
        if read.is_none() && cell.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(format!("line {}: the time `{cell}` is not a plain number", row.line));
        }
        let value = |column: &usize| (sheet.heading[*column].clone(), parameter_value(row.cell(*column)));
        Ok((params.iter().map(value).collect(), read.and_then(usable)))
    };
    sheet.rows.iter().map(entry).collect()
}

fn parameter_value(cell: &str) -> Value {
    match Value::parse(cell) {
        Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => Value::Int(number as i64),
        value => value,
    }
}

/// Row numbers and further measurements would tell the search what it has not yet tried. So a column of outcomes,
/// or one whose cells nearly all differ, is a parameter only if the rows cannot be told apart without it. The same
/// holds for those after the time, if the parameters stand before it.
fn parameter_columns(sheet: &Sheet, time: usize) -> Vec<usize> {
    let distinct = |columns: &[usize]| {
        let cells = |row| columns.iter().map(|column| Row::cell(row, *column)).collect::<Vec<_>>();
        sheet.rows.iter().map(cells).collect::<FxHashSet<_>>().len()
    };
    let mut columns: Vec<usize> = (0..sheet.heading.len()).filter(|column| *column != time).collect();
    let mut doubtful: Vec<(usize, usize)> =
        columns.iter().map(|&column| (distinct(&[column]), column)).collect();
    let is_varied = |values: usize| 2 * values > sheet.rows.len();
    let steady = |end: usize| {
        doubtful
            .iter()
            .filter(|(values, column)| *column < end && !is_varied(*values))
            .map(|(_, column)| *column)
            .collect::<Vec<_>>()
    };
    let stand_before =
        10 * distinct(&steady(time)) >= 9 * distinct(&steady(usize::MAX)) && !steady(time).is_empty();
    let is_outcome =
        |column: usize| OUTCOME_NAMES.iter().any(|name| plain_name(&sheet.heading[column]).contains(name));
    doubtful.retain(|&(values, column)| {
        (column > time && stand_before) || is_varied(values) || is_outcome(column)
    });
    doubtful.sort_unstable();
    let rows = distinct(&columns);
    for (_, column) in doubtful.into_iter().rev() {
        let others: Vec<usize> = columns.iter().copied().filter(|other| *other != column).collect();
        if !others.is_empty() && distinct(&others) == rows {
            columns = others;
        }
    }
    columns
}

#[derive(Deserialize)]
#[serde(expecting = "a Kernel Tuner cache or T4 results")]
struct Document {
    #[serde(default)]
    tune_params_keys: Vec<String>,
    cache: Option<BTreeMap<String, serde_json::Map<String, Json>>>,
    results: Option<Vec<T4Result>>,
}

#[derive(Deserialize)]
struct T4Result {
    configuration: Config,
    invalidity: Option<String>,
    #[serde(default)]
    measurements: Vec<T4Measurement>,
}

#[derive(Deserialize)]
struct T4Measurement {
    name: String,
    value: Json,
}

fn from_json(text: &str) -> Result<Vec<Entry>, String> {
    // Kernel Tuner closes its cache only when a run ends.
    let closed = |error| match text.trim_end().strip_suffix(',') {
        Some(open) => serde_json::from_str(&format!("{open}}}}}")).map_err(|_| error),
        None => Err(error),
    };
    let document: Document = serde_json::from_str(text).or_else(closed).map_err(|error| error.to_string())?;
    match (document.cache, document.results) {
        (Some(cache), _) if !document.tune_params_keys.is_empty() => {
            cache.iter().map(|(key, entry)| cached(key, entry, &document.tune_params_keys)).collect()
        }
        (_, Some(results)) => Ok(results.into_iter().filter_map(T4Result::entry).collect()),
        _ => {
            Err("it is neither a Kernel Tuner cache (`tune_params_keys`, `cache`) nor T4 `results`"
                .to_owned())
        }
    }
}

fn cached(key: &str, entry: &serde_json::Map<String, Json>, params: &[String]) -> Result<Entry, String> {
    let value = |name: &String| {
        let value = entry.get(name).and_then(|value| Value::deserialize(value).ok());
        Ok((name.clone(), value.ok_or_else(|| format!("the entry `{key}` has no value for {name}"))?))
    };
    let config = params.iter().map(value).collect::<Result<_, String>>()?;
    Ok((config, entry.get("time").and_then(json_time)))
}

fn json_time(value: &Json) -> Option<f64> {
    value.as_f64().or_else(|| number(value.as_str()?)).and_then(usable)
}

impl T4Result {
    /// None where it broke a constraint, and so is no part of the space.
    fn entry(self) -> Option<Entry> {
        let time = self.measurements.iter().find(|measured| measured.name == "time");
        match self.invalidity.as_deref() {
            Some("constraints") => None,
            None | Some("correct") => {
                Some((self.configuration, time.and_then(|time| json_time(&time.value))))
            }
            Some(_) => Some((self.configuration, None)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, time_column: Option<&str>) -> Result<Recording, String> {
        super::parse(text, time_column, &mut Vec::new())
    }

    #[test]
    fn the_time_may_stand_anywhere_and_columns_that_are_left_out_are_named() {
        // `z` follows from the others in these rows, and is a parameter all the same.
        let rows = (0..16).map(|n| format!("{},{},{},{},{}\n", 1 + n, n % 4, n / 4, n % 2, 100 + n));
        let (text, mut notes) = (format!("time,x,y,z,joules\n{}", rows.collect::<String>()), Vec::new());
        assert_eq!(super::parse(&text, None, &mut notes).unwrap().parameters(), ["x", "y", "z"]);
        assert!(notes[0].ends_with("not parameters: joules"), "{notes:?}");
        assert_eq!(parse("x,time\n1,\"1,200\"\n2,900\n", None).unwrap().optimum(), 900.0);
        crate::mutation::survives_text(&text, |text| parse(text, None).is_ok());
    }

    #[test]
    fn the_three_formats_give_the_same_space() {
        let csv = ",x,y,time_ms,status\n0,1,a,2.5,ok\n1,2,a,,failed\n2,1,b,1.5,ok\n";
        let european = "x;y;Time (ms)\n;;[ms]\n1;a;2,5\n2;a;error\n1;b;1,5\n";
        let unclosed_cache = r#"{"tune_params_keys": ["x", "y"], "cache": {
            "1,a": {"x": 1, "y": "a", "time": 2.5, "times": [2.5]},
            "2,a": {"x": 2, "y": "a", "time": "RuntimeFailedConfig"}, "1,b": {"x": 1, "y": "b", "time": 1.5},"#;
        let t4 = r#"{"results": [
            {"configuration": {"x": 1, "y": "a"}, "measurements": [{"name": "time", "value": 2.5}]},
            {"configuration": {"x": 2, "y": "a"}, "invalidity": "correctness",
             "measurements": [{"name": "time", "value": 0.1}]},
            {"configuration": {"x": 2, "y": "b"}, "invalidity": "constraints"},
            {"configuration": {"x": 1, "y": "b"}, "measurements": [{"name": "time", "value": 1.5}]}]}"#;
        for text in [csv, european, unclosed_cache, t4] {
            let recording = parse(text, None).unwrap();
            assert_eq!((recording.configurations(), recording.failures(), recording.optimum()), (3, 1, 1.5));
            assert_eq!(recording.parameters(), ["x", "y"], "{text}");
        }
    }

    #[test]
    fn a_file_that_cannot_be_replayed_says_why() {
        let problem = |text| parse(text, None).err().unwrap();
        assert!(problem("x,cost\n1,2\n").contains("--time-column"));
        assert!(problem("x,time\n1,\n2,\n").contains("no optimum"));
        assert!(problem("x,time\n1,2\n2,3 ms\n").contains("line 3"));
        assert!(problem("x,time\n1,2,5\n").contains("line 2 has 3 cells"));
        assert_eq!(parse("x,cost\n1,2\n", Some("Cost")).unwrap().optimum(), 2.0);
    }
}
