//! A Python module of `triton.Config` lists, for `@triton.autotune(configs=CONFIGS[kernel])`.

use super::Winners;
use super::table::dictionary;
use crate::space::{Config, Value};

/// What `triton.Config` takes by keyword. Triton-Ascend's compile options travel with the kernel's constants.
const KEYWORDS: [&str; 4] = ["num_warps", "num_stages", "num_ctas", "maxnreg"];

pub fn write(winners: &Winners) -> String {
    let mut lines = vec![
        "\"\"\"Each kernel's tuned configurations, exported by ascend-tune.\"\"\"\n".to_owned(),
        "import triton\n".to_owned(),
        "CONFIGS = {".to_owned(),
    ];
    for (kernel, configs) in winners {
        lines.push(format!("    {}: [", Value::from(*kernel).to_python()));
        for (config, notes) in configs {
            lines.extend(notes.iter().map(|note| format!("        # {note}")));
            lines.push(format!("        {},", constructor(config)));
        }
        lines.push("    ],".to_owned());
    }
    lines.join("\n") + "\n}\n"
}

fn constructor(config: &Config) -> String {
    let (keywords, constants): (Vec<_>, Vec<_>) =
        config.iter().partition(|(name, _)| KEYWORDS.contains(&name.as_str()));
    let keywords: Vec<String> =
        keywords.iter().map(|(name, value)| format!(", {name}={}", value.to_python())).collect();
    format!("triton.Config({}{})", dictionary(constants), keywords.concat())
}
