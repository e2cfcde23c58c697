//! A stored line: a record or its removal, marked with the write that made it.
//!
//! Both copies hold the same lines. Since each says how new it is, any that survive damage can be put in order.

use serde::{Deserialize, Serialize};

use super::{Evidence, Key, Record, line};
use crate::device::Gpu;

const REMOVAL: &str = r#"{"removed":true,"#;

/// What the index needs of a line.
#[derive(Deserialize)]
pub struct Entry {
    /// Zero in version 1.
    #[serde(default)]
    pub generation: u64,
    #[serde(flatten)]
    pub key: Key,
    /// None for a removal.
    pub evidence: Option<Evidence>,
    pub gpu: Option<Gpu>,
}

impl Entry {
    pub fn of(record: &Record) -> Self {
        let (key, gpu) = (record.key.clone(), record.gpu.clone());
        Self { generation: 0, key, evidence: Some(record.evidence), gpu }
    }
}

pub fn of_record(record: &Record, generation: u64) -> Vec<u8> {
    line::of_json(&format!(r#"{{"generation":{generation},{}"#, &line::json(record)[1..]))
}

pub fn of_removal(key: &Key, generation: u64) -> Vec<u8> {
    line::of_json(&format!(r#"{REMOVAL}"generation":{generation},{}"#, &line::json(key)[1..]))
}

pub fn is_removal(line: &[u8]) -> bool {
    line::body(line).starts_with(REMOVAL.as_bytes())
}

/// Sums over a set of records. A write updates them without reading the others, and they show whether a copy is whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub records: u64,
    pub bytes: u64,
    checksums: u64,
}

impl Tally {
    pub fn add(&mut self, line: &[u8]) {
        self.change(line, u64::wrapping_add);
    }

    pub fn subtract(&mut self, line: &[u8]) {
        self.change(line, u64::wrapping_sub);
    }

    fn change(&mut self, line: &[u8], by: fn(u64, u64) -> u64) {
        if !is_removal(line) {
            self.records = by(self.records, 1);
            self.bytes = by(self.bytes, line.len() as u64);
            self.checksums = by(self.checksums, line::checksum(line).unwrap_or(0).into());
        }
    }
}
