//! A snapshot's index: the key of every record, and where its line is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::{Evidence, Key, line};
use crate::device::Gpu;

/// Where a line is: in a file, its bytes; among lines in memory, its number and its length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub start: u64,
    pub length: u64,
}

/// Records that differ only in the sizes of their dimensions.
#[derive(Debug, Serialize, Deserialize)]
pub struct Partition {
    /// With every size zero.
    pub key: Key,
    pub evidence: Evidence,
    pub gpu: Option<Gpu>,
    count: usize,
    /// The number of its first record in the snapshot.
    #[serde(skip)]
    first: usize,
    /// Row by row, in rising order.
    #[serde(skip)]
    sizes: Vec<i64>,
    #[serde(skip)]
    spans: Vec<Span>,
}

/// The latest entries for one partition's key, by their sizes.
type Changes = BTreeMap<Vec<i64>, (Option<Evidence>, Span)>;

impl Partition {
    /// Each record's number, and its sizes in the order of the dimensions' names.
    pub fn rows(&self) -> impl Iterator<Item = (usize, &[i64])> {
        let width = self.key.problem.shape.len();
        (0..self.count).map(move |row| (self.first + row, &self.sizes[row * width..][..width]))
    }

    /// Drops the rows that `changes` names, and takes in those of them that have its evidence.
    fn merge(&mut self, changes: &Changes) {
        let (mut sizes, mut spans) = (Vec::with_capacity(self.sizes.len()), Vec::with_capacity(self.count));
        let mut keep = |row: &[i64], (evidence, span): (Option<Evidence>, Span)| {
            if evidence == Some(self.evidence) {
                sizes.extend_from_slice(row);
                spans.push(span);
            }
        };
        let mut changes = changes.iter().peekable();
        for ((_, row), span) in self.rows().zip(&self.spans) {
            while let Some((earlier, change)) = changes.next_if(|(changed, _)| changed[..] < *row) {
                keep(earlier, *change);
            }
            let change = changes.next_if(|(changed, _)| changed[..] == *row);
            keep(row, change.map_or((Some(self.evidence), *span), |(_, change)| *change));
        }
        changes.for_each(|(later, change)| keep(later, *change));
        (self.count, self.sizes, self.spans) = (spans.len(), sizes, spans);
    }
}

/// The key of a record's partition, and its sizes.
pub fn split_key(mut key: Key) -> (Key, Vec<i64>) {
    let sizes = key.problem.shape.values_mut().map(std::mem::take).collect();
    (key, sizes)
}

/// Partitions in the order of their keys. Records are numbered through them.
#[derive(Debug, Default)]
pub struct Index {
    pub partitions: Vec<Partition>,
}

impl Index {
    /// With `entries` applied in turn.
    pub fn with(self, entries: impl IntoIterator<Item = (Entry, Span)>) -> Self {
        let (mut changes, mut gpus) = (BTreeMap::<Key, Changes>::new(), BTreeMap::new());
        for (entry, span) in entries {
            let (key, sizes) = split_key(entry.key);
            if let Some(evidence) = entry.evidence {
                gpus.insert((key.clone(), evidence), entry.gpu);
            }
            changes.entry(key).or_default().insert(sizes, (entry.evidence, span));
        }
        let mut partitions = self.partitions;
        for partition in partitions.iter_mut().filter(|partition| changes.contains_key(&partition.key)) {
            if let Some(gpu) = gpus.remove(&(partition.key.clone(), partition.evidence)) {
                partition.gpu = gpu;
            }
        }
        partitions.extend(gpus.into_iter().map(|((key, evidence), gpu)| Partition {
            key,
            evidence,
            gpu,
            count: 0,
            first: 0,
            sizes: Vec::new(),
            spans: Vec::new(),
        }));
        partitions.sort_by(|a, b| (&a.key, a.evidence).cmp(&(&b.key, b.evidence)));
        let mut first = 0;
        partitions.retain_mut(|partition| {
            changes.get(&partition.key).into_iter().for_each(|changes| partition.merge(changes));
            (partition.first, first) = (first, first + partition.count);
            partition.count > 0
        });
        Self { partitions }
    }

    /// Reads what [`Self::encode`] wrote, for lines that run from `start` to `end`.
    pub fn decode(bytes: &[u8], partitions_bytes: usize, mut start: u64, end: u64) -> Option<Self> {
        let (partitions, words) = bytes.split_at_checked(partitions_bytes)?;
        let mut partitions: Vec<Partition> = serde_json::from_slice(partitions).ok()?;
        let mut words = words.as_chunks().0.iter().map(|word| i64::from_le_bytes(*word));
        let mut first = 0;
        for partition in &mut partitions {
            for _ in 0..partition.count {
                partition.sizes.extend(words.by_ref().take(partition.key.problem.shape.len()));
                let length = words.next()?.try_into().ok()?;
                partition.spans.push(Span { start, length });
                start = start.checked_add(length)?;
            }
            (partition.first, first) = (first, first + partition.count);
        }
        (start == end).then_some(Self { partitions })
    }

    /// The bytes, and how many of them are the partitions' JSON.
    pub fn encode(&self) -> (Vec<u8>, usize) {
        let mut bytes = line::json(&self.partitions).into_bytes();
        let partitions_bytes = bytes.len();
        for ((_, sizes), span) in
            self.partitions.iter().flat_map(|partition| partition.rows().zip(&partition.spans))
        {
            bytes.extend(sizes.iter().flat_map(|size| size.to_le_bytes()));
            bytes.extend(span.length.to_le_bytes());
        }
        bytes.push(b'\n');
        (bytes, partitions_bytes)
    }

    pub fn count(&self) -> usize {
        self.partitions.last().map_or(0, |last| last.first + last.count)
    }

    pub fn span(&self, number: usize) -> Span {
        let partition =
            &self.partitions[self.partitions.partition_point(|partition| partition.first <= number) - 1];
        partition.spans[number - partition.first]
    }

    /// In the order of the records' numbers.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.partitions.iter().flat_map(|partition| partition.spans.iter().copied())
    }

    /// In the order of the records' numbers.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.partitions.iter().flat_map(|partition| {
            partition.rows().map(|(_, sizes)| {
                let mut key = partition.key.clone();
                key.problem.shape.values_mut().zip(sizes).for_each(|(slot, size)| *slot = *size);
                key
            })
        })
    }

    /// The number of the record with this key.
    pub fn find(&self, key: &Key) -> Option<usize> {
        let (key, wanted) = split_key(key.clone());
        let mut rows =
            self.partitions.iter().filter(|partition| partition.key == key).flat_map(Partition::rows);
        rows.find(|(_, sizes)| **sizes == wanted).map(|(number, _)| number)
    }
}
