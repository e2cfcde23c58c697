//! What `lint` found, for CI systems, and the baseline of faults that a project has accepted for now.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::junit::{self, TestCase};
use crate::capture::Linted;
use crate::simulator::{Finding, FindingKind, Severity};
use crate::space::describe;
use crate::text;

const BASELINE_VERSION: u32 = 1;
const MAX_BASELINE_BYTES: u64 = 16 << 20;

/// It names no line and no size, so that it outlives edits and new shapes.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Known {
    module: String,
    kernel: String,
    device: String,
    kind: String,
}

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    known: BTreeSet<Known>,
}

fn known(launch: &Linted, finding: &Finding) -> Known {
    let Linted { module, kernel, device, .. } = launch.clone();
    Known { module, kernel, device, kind: finding.kind.to_string() }
}

impl Baseline {
    pub fn of(launches: &[Linted]) -> Self {
        let errors = launches
            .iter()
            .flat_map(|launch| launch.findings.iter().filter(|f| f.is_error()).map(|f| known(launch, f)));
        Self { version: BASELINE_VERSION, known: errors.collect() }
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        let unread = |why: String| {
            format!("the baseline {} cannot be read: {why}; --write-baseline makes one", path.display())
        };
        let text = text::read(path, MAX_BASELINE_BYTES).map_err(|error| unread(error.to_string()))?;
        match serde_json::from_str::<Self>(&text).map_err(|error| unread(error.to_string()))? {
            baseline if baseline.version == BASELINE_VERSION => Ok(baseline),
            newer => Err(unread(format!(
                "it has version {}, and this ascend-tune reads {BASELINE_VERSION}",
                newer.version
            ))),
        }
    }

    /// Turns the errors that it knows into warnings.
    pub fn excuse(&self, launches: &mut [Linted]) {
        for launch in launches {
            for place in 0..launch.findings.len() {
                if launch.findings[place].is_error()
                    && self.known.contains(&known(launch, &launch.findings[place]))
                {
                    launch.findings[place].severity = Severity::Warning;
                    launch.findings[place].message += " (in the baseline)";
                }
            }
        }
    }
}

pub fn junit(launches: &[Linted]) -> String {
    let case = |launch: &Linted| TestCase {
        class: launch.module.clone(),
        name: format!("{} {} on {}", launch.launch, describe(&launch.shape), launch.device),
        failures: launch
            .findings
            .iter()
            .filter(|f| f.is_error())
            .map(|f| (f.kind.to_string(), f.to_string()))
            .collect(),
        skipped: launch
            .findings
            .iter()
            .find(|f| f.kind == FindingKind::Unchecked && launch.verdict == "unchecked")
            .map(Finding::to_string),
    };
    junit::write("ascend-tune lint", &launches.iter().map(case).collect::<Vec<_>>())
}

/// SARIF 2.1.0, which code hosts show beside the lines.
pub fn sarif(launches: &[Linted]) -> Value {
    let (mut rules, mut results) = (BTreeSet::new(), Vec::new());
    for (launch, finding) in
        launches.iter().flat_map(|launch| launch.findings.iter().map(move |finding| (launch, finding)))
    {
        let escaped = |byte: u8| {
            if byte.is_ascii_alphanumeric() || b"/._-~".contains(&byte) {
                char::from(byte).to_string()
            } else {
                format!("%{byte:02X}")
            }
        };
        let path: String = finding.file.as_deref().unwrap_or(&launch.file).bytes().map(escaped).collect();
        let uri = if path.starts_with('/') { format!("file://{path}") } else { path };
        let result = json!({
            "ruleId": finding.kind,
            "level": finding.severity,
            "message": {"text": format!("{} on {}: {}", launch.kernel, launch.device, finding.message)},
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line.unwrap_or(launch.line)}}}],
        });
        rules.insert(finding.kind.to_string());
        results.extend((!results.contains(&result)).then_some(result));
    }
    let rules: Vec<Value> = rules.into_iter().map(|id| json!({"id": id})).collect();
    let driver = json!({"name": "ascend-tune", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]})
}
