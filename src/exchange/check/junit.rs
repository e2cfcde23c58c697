//! Reports as tests.

use super::Report;
use crate::exchange::junit::{TestCase, write};

pub fn junit(reports: &[Report]) -> String {
    let case = |report: &Report| TestCase {
        class: report.kernel.clone(),
        name: report.name.clone(),
        failures: report
            .findings
            .iter()
            .map(|finding| (finding.kind.to_string(), finding.message.clone()))
            .collect(),
        skipped: report.skipped.clone(),
    };
    write("ascend-tune check", &reports.iter().map(case).collect::<Vec<_>>())
}
