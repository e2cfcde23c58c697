//! One self-contained HTML page about some records and their trials.
//!
//! Each part gives plain values, and `page.html` escapes them. Only charts go in as markup.

mod chip;
mod dropped;
mod entry;
mod roofline;
mod sweep;
mod timeline;
mod trials;

use std::collections::BTreeMap;

use minijinja::{Environment, UndefinedBehavior, Value, context};

use crate::chart::{Chart, Dash, Marker};
use crate::db::{Database, DbError, Evidence, Key, Record};
use crate::error_class::ErrorClass;
use crate::kernel::Kernel;
use dropped::Tally;
use entry::Entry;

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error(transparent)]
    Database(#[from] DbError),
    #[error("the page cannot be made: {0}")]
    Page(#[from] minijinja::Error),
}

impl ErrorClass for ReportError {
    fn is_bad_input(&self) -> bool {
        matches!(self, Self::Database(error) if error.is_bad_input())
    }
}

/// What a page is about.
pub struct Report<'a> {
    /// Where the records come from, in words.
    pub source: &'a str,
    /// True when they are the shipped ones, for want of any of the user's.
    pub is_shipped: bool,
    pub records: &'a [Record],
    /// Sweeps that have trials and no winner.
    pub unfinished: &'a [Key],
    /// Where the trials are. An export has none.
    pub database: Option<&'a Database>,
    /// The folders at hand, which count each problem's FLOPs and bytes.
    pub kernels: &'a BTreeMap<String, Kernel>,
    /// Charts take some 40 kB a sweep.
    pub most_sweeps: usize,
}

impl Report<'_> {
    pub fn page(&self) -> Result<String, ReportError> {
        let unfinished = self.unfinished.iter().map(|key| Entry::new(key, None, self.kernels));
        let recorded = self.records.iter().map(|record| Entry::new(&record.key, Some(record), self.kernels));
        let mut entries: Vec<Entry> = recorded.chain(unfinished).collect();
        entries.sort_by_cached_key(|entry| {
            !self.database.is_some_and(|database| database.has_trials(entry.key))
        });
        choose_charted(&mut entries, self.most_sweeps);

        let (mut tally, mut sweeps) = (Tally::default(), Vec::new());
        for entry in &entries {
            let trials =
                self.database.map(|database| database.trials(entry.key)).transpose()?.unwrap_or_default();
            tally.add(&entry.key.to_string(), &trials);
            sweeps.extend(entry.anchor.map(|_| sweep::describe_sweep(entry, &trials)));
        }
        let mut chips = BTreeMap::<&str, Vec<&Entry>>::new();
        for entry in entries.iter().filter(|entry| entry.record.is_some()) {
            chips.entry(&entry.key.device).or_default().push(entry);
        }
        chips.values_mut().for_each(|entries| entries.sort_by_key(|entry| entry.key));
        let count = |evidence| self.records.iter().filter(|record| record.evidence == evidence).count();
        let page = context! {
            version => env!("CARGO_PKG_VERSION"),
            style => Value::from_safe_string(include_str!("page.css").to_owned()),
            source => self.source,
            is_shipped => self.is_shipped,
            measured => count(Evidence::Measured),
            modelled => count(Evidence::Modelled),
            chips => chips.values().map(|entries| chip::describe_chip(entries)).collect::<Value>(),
            uncharted => entries.len() - sweeps.len(),
            sweeps => sweeps,
            trials => tally.trials,
            dropped => tally.rows(),
        };
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        Ok(environment.render_named_str("page.html", include_str!("page.html"), page)?)
    }
}

/// Takes each kernel's sweeps on each chip in turn, so that a large workload does not crowd out the rest.
fn choose_charted(entries: &mut [Entry], most: usize) {
    let mut taken = BTreeMap::new();
    let turn = |(place, entry): (usize, &Entry)| {
        let group =
            (entry.key.kernel.clone(), entry.key.device.clone(), entry.key.objective, entry.record.is_some());
        (*taken.entry(group).and_modify(|count| *count += 1).or_insert(0), place)
    };
    let mut turns: Vec<(usize, usize)> = entries.iter().enumerate().map(turn).collect();
    turns.sort_unstable();
    turns.into_iter().take(most).for_each(|(_, place)| entries[place].anchor = Some(place));
}

/// Evidence shows in the shape of every point and line, and is named in every legend.
fn style(evidence: Evidence) -> (Marker, Dash) {
    match evidence {
        Evidence::Measured => (Marker::Disc, Dash::Solid),
        Evidence::Modelled => (Marker::Diamond, Dash::Dashed),
    }
}

fn markup(chart: &Chart) -> Value {
    Value::from_safe_string(chart.svg())
}

/// To three digits.
fn figure(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        0.001..1e7 => format!("{value:.*}", (2.0 - value.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.2e}"),
    }
}
