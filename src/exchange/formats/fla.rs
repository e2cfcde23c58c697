//! flash-linear-attention's cache of configurations: a file `KERNEL.json` for each kernel, in `FLA_CONFIG_DIR`.

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use serde_json::{Map, Value as Json, json};

use super::{File, FormatError};
use crate::db::Record;

/// What `triton.Config` takes by keyword, with Triton's defaults. FLA's loader needs each of them.
const KEYWORDS: [(&str, Option<i64>); 4] =
    [("num_warps", Some(4)), ("num_stages", Some(3)), ("num_ctas", Some(1)), ("maxnreg", None)];

pub fn write(records: &[&Record]) -> Result<Vec<File>, FormatError> {
    if let Some(other) = records.iter().find(|record| record.key.device != records[0].key.device) {
        return Err(FormatError::SeveralChips(records[0].key.device.clone(), other.key.device.clone()));
    }
    let mut kernels = BTreeMap::<&str, Vec<&Record>>::new();
    for record in records {
        kernels.entry(record.function_name()).or_default().push(record);
    }
    Ok(kernels.into_iter().map(|(kernel, records)| File::new(kernel, "json", document(records))).collect())
}

fn document(mut records: Vec<&Record>) -> String {
    // Launches of several sizes may share one of Triton's keys. The longest matters most, so it comes last and stands.
    records.sort_by(|a, b| a.evidence.cmp(&b.evidence).then(a.time_us.total_cmp(&b.time_us)));
    let entry = |record: &&Record| {
        let key = Json::from(record.origin.as_ref()?.autotune_key.clone()?);
        let hash = Md5::digest(python_json(&key)).iter().map(|byte| format!("{byte:02x}")).collect();
        let (evidence, time_us) = (record.evidence, record.time_us);
        Some((
            hash,
            json!({"autotune_key": key, "config": config(record), "evidence": evidence, "time_us": time_us}),
        ))
    };
    let entries: Map<String, Json> = records.iter().filter_map(entry).collect();
    let longest = records[records.len() - 1];
    let document = json!({
        "kernel_name": longest.function_name(),
        "triton_version": longest.key.compiler,
        "device": longest.key.device,
        "autotune_entries": entries,
        "default_config": config(longest),
        "evidence": longest.evidence,
    });
    format!("{document:#}\n")
}

fn config(record: &Record) -> Json {
    let mut constants = record.config.clone();
    let mut config = json!({});
    for (name, default) in KEYWORDS {
        config[name] = constants.remove(name).map_or(json!(default), |value| json!(value));
    }
    config["kwargs"] = json!(constants);
    config
}

/// As Python's `json.dumps` writes it with no spaces, since FLA finds an entry by the hash of that text.
fn python_json(value: &Json) -> String {
    match value {
        Json::Array(items) => format!("[{}]", items.iter().map(python_json).collect::<Vec<_>>().join(",")),
        Json::Number(number) if number.is_f64() => {
            let text = format!("{:?}", number.as_f64().unwrap_or_default());
            match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
            {
                Some((digits, power)) => format!("{digits}e{power:+03}"),
                None => text,
            }
        }
        other => {
            let escape = |unit| {
                char::from_u32(u32::from(unit))
                    .filter(char::is_ascii)
                    .map_or(format!("\\u{unit:04x}"), String::from)
            };
            other.to_string().encode_utf16().map(escape).collect()
        }
    }
}
