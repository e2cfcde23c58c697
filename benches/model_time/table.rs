//! Measurements, grouped by problem.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;

use ascend_tune::Device;
use ascend_tune::model_internals::{LAUNCH_US, Work, time};

use crate::Fitted;

pub type Outcome<T> = Result<T, Box<dyn Error>>;

/// One line of a CSV file.
pub struct Line(HashMap<String, String>);

impl Line {
    pub fn text(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    pub fn number(&self, column: &str) -> Outcome<f64> {
        self.text(column).parse().map_err(|_| format!("the column `{column}` needs a number").into())
    }

    /// The value of `key` in a column of `key=value` words.
    pub fn setting(&self, column: &str, key: &str) -> Option<&str> {
        self.text(column).split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn itemsize(&self) -> f64 {
        if self.text("dtype") == "fp32" { 4.0 } else { 2.0 }
    }
}

/// The sizes in `64x32`.
pub fn sizes(text: &str) -> Vec<f64> {
    text.split('x').filter_map(|size| size.parse().ok()).collect()
}

pub fn read(path: &Path) -> Outcome<Vec<Line>> {
    let mut reader = csv::Reader::from_path(path).map_err(|error| format!("{}: {error}", path.display()))?;
    reader.deserialize().map(|line| Ok(Line(line?))).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    Device,

    EventLoop,
    GraphReplay,
    /// Has a floor of 145 us, so its rows are ranked but not fitted to.
    HostClock,
}

pub struct Row {
    pub label: String,
    pub us: f64,
    pub device: Device,
    pub timing: Timing,
    /// Whether its time says anything about this chip's, beyond its rank among the problem's rows.
    pub is_absolute: bool,
    /// The ways in which it may have run, each a list of launches. The fastest is taken.
    pub ways: Vec<Vec<Work>>,
}

impl Row {
    pub fn modelled(&self, fitted: &Fitted) -> f64 {
        let constants = &fitted.constants;
        // The vendor's passes before and after the product are part of one kernel.
        let running = |work| time(work, &self.device, constants).time_us - LAUNCH_US;
        let fastest = self.ways.iter().map(|way| way.iter().map(running).sum()).fold(f64::INFINITY, f64::min);
        fastest + self.overhead_us(fitted)
    }

    /// What the measured time holds beside the kernel's work.
    pub fn overhead_us(&self, fitted: &Fitted) -> f64 {
        let gap = match self.timing {
            Timing::EventLoop => fitted.event_loop_us,
            Timing::GraphReplay => fitted.graph_replay_us,
            Timing::Device | Timing::HostClock => 0.0,
        };
        LAUNCH_US + gap
    }
}

pub struct Problem {
    pub name: String,
    /// Problems with one key fall on one side of the split.
    pub key: String,
    pub rows: Vec<Row>,
}

impl Problem {
    pub fn is_held_out(&self) -> bool {
        crc32fast::hash(self.key.as_bytes()).count_ones() % 2 == 1
    }
}

pub fn add(problems: &mut Vec<Problem>, name: String, key: String, row: Row) {
    match problems.iter_mut().find(|problem| problem.name == name) {
        Some(problem) => problem.rows.push(row),
        None => problems.push(Problem { name, key, rows: vec![row] }),
    }
}
