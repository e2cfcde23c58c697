//! One sweep's section: its winner, its charts, its buffers and what it dropped.

use minijinja::{Value, context};

use super::dropped::Tally;
use super::entry::Entry;
use super::markup;
use super::timeline::describe_timeline;
use super::trials::Field;
use crate::db::{Record, Trial};
use crate::space::describe;
use crate::text;

pub fn describe_sweep(entry: &Entry, trials: &[Trial]) -> Value {
    let (field, mut tally) = (Field::of(entry, trials), Tally::default());
    tally.add("", trials);
    let charts = [field.convergence(), field.by_tile(), field.by_buffer()];
    let winning = entry.record.and_then(|record| trials.iter().find(|trial| trial.config == record.config));
    context! {
        anchor => entry.anchor,
        title => entry.title(),
        device => entry.key.device.as_str(),
        compiler => entry.key.compiler.as_str(),
        is_stale => entry.is_stale,
        result => entry.result(),
        winner => entry.record.map(|record| winner(entry, record)),
        trials => trials.len(),
        charts => charts.iter().flatten().map(markup).collect::<Value>(),
        timeline => winning.and_then(|trial| describe_timeline(&trial.timeline)),
        dropped => tally.rows(),
    }
}

fn winner(entry: &Entry, record: &Record) -> Value {
    let buffers = record.buffers.iter().filter(|(_, bytes)| **bytes > 0).map(|(memory, bytes)| {
        let capacity =
            entry.chip.as_ref().map(|chip| chip.capacity(*memory)).filter(|capacity| *capacity > 0);
        context! {
            name => memory.to_string(),
            used => text::bytes(*bytes),
            capacity => capacity.map(text::bytes),
            percent => capacity.map(|capacity| format!("{:.0}", 100.0 * *bytes as f64 / capacity as f64)),
        }
    });
    let interval = record.timing.as_ref().map(|timing| {
        let [low, high] = timing.interval_us.map(text::time);
        format!("95% interval {low} to {high}, {} samples", timing.samples)
    });
    let checks =
        record.checks.iter().map(|check| format!("{:.1e} on the {}", check.relative_error, check.on));
    context! {
        config => describe(&record.config),
        evidence => record.evidence.to_string(),
        interval => interval,
        is_shared => record.shared.is_some(),
        ties => record.runners_up.iter().filter(|other| other.tie).count(),
        trials => record.trials,
        checks => checks.collect::<Value>(),
        buffers => buffers.collect::<Value>(),
    }
}
