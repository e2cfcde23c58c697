//! FlagGems' `tune_configs.yaml`: for each operator, a list of `META` tables.

use super::Winners;
use crate::db::Record;
use crate::space::Value;

/// What FlagGems' loader reads beside `META`.
const BESIDE_META: [&str; 3] = ["num_warps", "num_stages", "num_ctas"];
/// Words that YAML 1.1 does not read as text.
const RESERVED: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// FlagGems asks for a list by a name of its own: `addmm` for `addmm_kernel`.
pub fn name(record: &Record) -> &str {
    record.origin.as_ref().and_then(|origin| origin.list_name.as_deref()).unwrap_or(record.function_name())
}

pub fn write(winners: &Winners) -> String {
    let mut lines = vec!["# Tuned configurations, exported by ascend-tune.".to_owned()];
    for (kernel, configs) in winners {
        lines.push(format!("\n{}:", word(kernel)));
        for (config, notes) in configs {
            let (beside, meta): (Vec<_>, Vec<_>) =
                config.iter().partition(|(name, _)| BESIDE_META.contains(&name.as_str()));
            lines.extend(notes.iter().map(|note| format!("# {note}")));
            lines.push(if meta.is_empty() { "- META: {}" } else { "- META:" }.to_owned());
            lines.extend(meta.iter().map(|(name, value)| format!("    {}: {}", word(name), scalar(value))));
            lines.extend(beside.iter().map(|(name, value)| format!("  {name}: {}", scalar(value))));
        }
    }
    lines.join("\n") + "\n"
}

/// Bare where that is safe, else quoted with all but printable ASCII escaped.
fn word(text: &str) -> String {
    let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c == '_' || c.is_ascii_alphanumeric());
    if is_name && !RESERVED.contains(&text.to_lowercase().as_str()) {
        return text.to_owned();
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn scalar(value: &Value) -> String {
    match value {
        Value::Text(text) => word(text),
        // YAML 1.1 reads an exponent without a point and a sign as text, and Rust's plain form has none.
        Value::Float(x) if x.fract() == 0.0 => format!("{x:.1}"),
        Value::Float(x) => x.to_string(),
        Value::List(items) => format!("[{}]", items.iter().map(scalar).collect::<Vec<_>>().join(", ")),
        Value::Bool(_) | Value::Int(_) => value.to_string(),
    }
}
