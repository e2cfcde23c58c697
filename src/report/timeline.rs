//! The start of a winner's simulated timeline: a row for each pipe, and a bar for each operation.

use std::collections::BTreeMap;

use minijinja::{Value, context};

use crate::simulator::Activity;
use crate::text;

/// None for a trial that has no timeline. Places and widths are in percent.
pub fn describe_timeline(timeline: &[Activity]) -> Option<Value> {
    let end_us = timeline.iter().map(|activity| activity.start_us + activity.duration_us).reduce(f64::max)?;
    let mut rows = BTreeMap::<String, Vec<Value>>::new();
    for Activity { core, pipe, name, line, start_us, duration_us, .. } in timeline {
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        rows.entry(format!("{core}: {pipe}")).or_default().push(context! {
            left => format!("{:.2}", 100.0 * start_us / end_us),
            width => format!("{:.2}", 100.0 * duration_us / end_us),
            tip => format!("{name}{line}: {}", text::time(*duration_us)),
        });
    }
    let rows = rows.into_iter().map(|(name, bars)| context! { name => name, bars => Value::from_iter(bars) });
    Some(context! { length => text::time(end_us), rows => rows.collect::<Value>() })
}
