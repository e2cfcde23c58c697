//! What changed between two sets of records.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::db::{Key, Record};
use crate::space::{Config, Value};
use crate::text;

#[derive(Debug, Default, Serialize)]
pub struct Diff<'a> {
    pub added: Vec<&'a Record>,
    pub removed: Vec<&'a Record>,
    pub changed: Vec<Change<'a>>,
    pub unchanged: usize,
}

#[derive(Debug, Serialize)]
pub struct Change<'a> {
    pub old: &'a Record,
    pub new: &'a Record,
    /// In words, one for each thing that differs.
    pub differences: Vec<String>,
}

impl<'a> Diff<'a> {
    /// Records pair up by key, and failing that, by all of it but the compiler and the template.
    pub fn between(old: &'a [Record], new: &'a [Record]) -> Self {
        let mut problems = BTreeMap::<Key, [Vec<&Record>; 2]>::new();
        for (side, records) in [old, new].into_iter().enumerate() {
            records.iter().for_each(|record| {
                problems.entry(record.key.without_versions()).or_default()[side].push(record)
            });
        }
        let mut diff = Self::default();
        for [mut old, mut new] in problems.into_values() {
            old.retain(|before| {
                let twin = new.iter().position(|after| after.key == before.key);
                twin.map(|place| diff.compare(before, new.remove(place))).is_none()
            });
            let paired = old.len().min(new.len());
            old.drain(..paired)
                .zip(new.drain(..paired))
                .for_each(|(before, after)| diff.compare(before, after));
            diff.removed.extend(old);
            diff.added.extend(new);
        }
        diff
    }

    fn compare(&mut self, old: &'a Record, new: &'a Record) {
        if old == new {
            self.unchanged += 1;
            return;
        }
        let mut differences = config_changes(&old.config, &new.config);
        differences.extend(time_change(old, new));
        let texts = [
            ("grid", format!("{:?}", old.grid), format!("{:?}", new.grid)),
            ("compiler", old.key.compiler.clone(), new.key.compiler.clone()),
            ("template", old.key.source_hash.clone(), new.key.source_hash.clone()),
        ];
        let texts = texts.into_iter().filter(|(_, before, after)| before != after);
        differences.extend(texts.map(|(what, before, after)| format!("{what}: {before} -> {after}")));
        if differences.is_empty() {
            differences.push("only in its checks, buffers, timing or runners-up".to_owned());
        }
        self.changed.push(Change { old, new, differences });
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }
}

fn config_changes(old: &Config, new: &Config) -> Vec<String> {
    let shown = |value: Option<&Value>| value.map_or("(none)".to_owned(), Value::to_string);
    let names = old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)));
    let changed = names.filter(|name| old.get(*name) != new.get(*name));
    changed.map(|name| format!("{name}: {} -> {}", shown(old.get(name)), shown(new.get(name)))).collect()
}

fn time_change(old: &Record, new: &Record) -> Option<String> {
    let (before, after) = (text::time(old.time_us), text::time(new.time_us));
    if old.evidence != new.evidence {
        // A ratio of a measured time to a modelled one would say nothing of the kernel.
        return Some(format!("time: {before} {} -> {after} {}", old.evidence, new.evidence));
    }
    let overlap = old
        .timing
        .iter()
        .zip(&new.timing)
        .any(|(a, b)| a.interval_us[0] <= b.interval_us[1] && b.interval_us[0] <= a.interval_us[1]);
    let (percent, caveat) =
        (100.0 * (new.time_us / old.time_us - 1.0), if overlap { ", within the noise" } else { "" });
    (old.time_us != new.time_us)
        .then(|| format!("time: {before} -> {after} {} ({percent:+.1}%{caveat})", new.evidence))
}
