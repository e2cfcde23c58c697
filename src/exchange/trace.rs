//! A simulated timeline in Chrome's trace format, which Perfetto opens.

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::simulator::Activity;

/// Each core is a process, and each of its pipes a thread.
pub fn chrome_trace(timeline: &[Activity]) -> Value {
    let (mut cores, mut pipes, mut events) = (IndexSet::new(), IndexSet::new(), Vec::new());
    for activity in timeline {
        let (core, is_new_core) = cores.insert_full(&activity.core);
        let (pipe, is_new_pipe) = pipes.insert_full((core, &activity.pipe));
        let label = |what: &str, name: &str| json!({"ph": "M", "name": what, "pid": core + 1, "tid": pipe + 1, "args": {"name": name}});
        events.extend(is_new_core.then(|| label("process_name", &format!("{} (modelled)", activity.core))));
        events.extend(is_new_pipe.then(|| label("thread_name", &activity.pipe)));
        let name =
            activity.line.map_or(activity.name.clone(), |line| format!("{}, line {line}", activity.name));
        events.push(json!({
            "ph": "X", "name": name, "cat": activity.stage, "pid": core + 1, "tid": pipe + 1,
            "ts": activity.start_us, "dur": activity.duration_us,
            "args": {"file": activity.file, "line": activity.line},
        }));
    }
    json!({"traceEvents": events, "displayTimeUnit": "ns", "otherData": {"version": 1, "evidence": "modelled"}})
}
