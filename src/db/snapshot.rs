//! The file that readers open: a header, an index of shapes, one line a record, then a log of later writes.
//!
//! Opening reads the index and the log, which is short. A record is read and checked when it is first asked for,
//! through the open file. Later writes add to that file or replace it, and never change a line of it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::entry::{Entry, Tally};
use super::header::Header;
use super::index::{Index, Partition, Span};
use super::{DbError, Key, Record, line};
use crate::kernel::Shape;

/// The records of one moment.
#[derive(Debug)]
pub struct Snapshot {
    pub(super) header: Header,
    pub(super) index: Index,
    records: Vec<OnceLock<Arc<Record>>>,
    /// None when every record is in memory.
    file: Option<(PathBuf, File)>,
}

/// Gives `write` a whole snapshot with an empty log, piece by piece. `line` fetches what the index points to.
pub fn write<E>(
    mut header: Header,
    index: &Index,
    line: impl Fn(Span) -> Result<Vec<u8>, E>,
    mut write: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let (bytes, partitions_bytes) = index.encode();
    (header.partitions_bytes, header.index_bytes) = (partitions_bytes, bytes.len());
    header.index_checksum = crc32fast::hash(&bytes);
    header.records_bytes = index.spans().map(|span| span.length).sum();
    write(&header.encode())?;
    write(&bytes)?;
    index.spans().try_for_each(|span| write(&line(span)?))
}

fn read_log(log: &[u8], mut start: u64) -> Option<Vec<(Entry, Span)>> {
    let entry = |bytes: &[u8]| {
        let span = Span { start, length: bytes.len() as u64 };
        start += span.length;
        Some((line::decode(bytes)?, span))
    };
    line::split(log).map(entry).collect()
}

impl Snapshot {
    pub fn of(records: Vec<Record>) -> Self {
        let entry = |(record, start)| (Entry::of(record), Span { start, length: 0 });
        let index = Index::default().with(records.iter().zip(0..).map(entry));
        let given: Vec<Arc<Record>> = records.into_iter().map(Arc::new).collect();
        let records = index.spans().map(|span| Arc::clone(&given[span.start as usize]).into()).collect();
        Self { header: Header::default(), index, records, file: None }
    }

    /// Whether a file is a snapshot, and not a JSON export.
    pub(super) fn is_at(path: &Path) -> Result<bool, DbError> {
        // A pipe can be read only once, and only from its start.
        let file = path.is_file().then(|| File::open(path).ok()).flatten();
        file.map_or(Ok(false), |file| Header::starts(path, &file))
    }

    pub(super) fn open(path: &Path) -> Result<Self, DbError> {
        let file = File::open(path).map_err(DbError::reading(path))?;
        let header = Header::read(path, &file)?;
        header.require_whole(path, &file)?;
        let read = |start: u64, end: u64| {
            let mut bytes = vec![0; (end - start) as usize];
            file.read_exact_at(&mut bytes, start).map(|()| bytes).map_err(DbError::reading(path))
        };
        let (records_start, log_start) = (header.records_start(), header.log_start());
        let bytes = read(header.index_start, records_start)?;
        let index = (crc32fast::hash(&bytes) == header.index_checksum)
            .then(|| Index::decode(&bytes, header.partitions_bytes, records_start, log_start))
            .flatten()
            .ok_or_else(|| DbError::damaged(path, "its index fails its checksum"))?;
        let log = read_log(&read(log_start, header.end())?, log_start)
            .ok_or_else(|| DbError::damaged(path, "a line of its log fails its checksum"))?;
        let index = if log.is_empty() { index } else { index.with(log) };
        let records = (0..index.count()).map(|_| OnceLock::new()).collect();
        Ok(Self { header, index, records, file: Some((path.to_owned(), file)) })
    }

    pub fn partitions(&self) -> &[Partition] {
        &self.index.partitions
    }

    pub fn count(&self) -> usize {
        self.records.len()
    }

    /// The record with a number from [`Partition::rows`].
    pub fn record(&self, number: usize) -> Result<&Arc<Record>, DbError> {
        match self.records[number].get() {
            Some(record) => Ok(record),
            None => self.read(number).map(|record| self.records[number].get_or_init(|| Arc::new(record))),
        }
    }

    fn file(&self) -> &(PathBuf, File) {
        self.file.as_ref().expect("without a file, every record is in memory")
    }

    /// A line of the file, checked but not parsed.
    pub(super) fn line(&self, span: Span) -> Result<Vec<u8>, DbError> {
        let ((path, file), mut bytes) = (self.file(), vec![0; span.length as usize]);
        file.read_exact_at(&mut bytes, span.start).map_err(DbError::reading(path))?;
        match line::verify(&bytes) {
            Some(_) => Ok(bytes),
            None => {
                Err(DbError::damaged(path, format!("the record at byte {} fails its checksum", span.start)))
            }
        }
    }

    fn read(&self, number: usize) -> Result<Record, DbError> {
        serde_json::from_slice(line::body(&self.line(self.index.span(number))?))
            .map_err(|error| DbError::damaged(&self.file().0, format!("record {}: {error}", number + 1)))
    }

    pub fn find(&self, key: &Key) -> Result<Option<&Record>, DbError> {
        self.index.find(key).map(|number| self.record(number).map(Arc::as_ref)).transpose()
    }

    /// In the order of their keys.
    pub fn into_records(self) -> Result<Vec<Record>, DbError> {
        self.into_matching(|_| Some(Shape::new()))
    }

    /// The records that have the sizes that `wanted` gives for their partition, in the order of their keys.
    /// No others are read.
    pub fn into_matching(
        mut self,
        wanted: impl Fn(&Partition) -> Option<Shape>,
    ) -> Result<Vec<Record>, DbError> {
        let mut numbers = Vec::new();
        for partition in self.partitions() {
            let column =
                |(dim, size)| Some((partition.key.problem.shape.keys().position(|own| *own == dim)?, size));
            let columns =
                wanted(partition).and_then(|shape| shape.into_iter().map(column).collect::<Option<Vec<_>>>());
            let Some(columns) = columns else { continue };
            let rows =
                partition.rows().filter(|(_, sizes)| columns.iter().all(|&(at, size)| sizes[at] == size));
            numbers.extend(rows.map(|(number, _)| number));
        }
        let take = |number: usize| match self.records[number].take() {
            Some(record) => Ok(Arc::unwrap_or_clone(record)),
            None => self.read(number),
        };
        let mut records = numbers.into_iter().map(take).collect::<Result<Vec<_>, _>>()?;
        records.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(records)
    }

    /// Reads and checks every line.
    pub(super) fn tally(&self) -> Result<Tally, DbError> {
        let mut tally = Tally::default();
        self.index.spans().try_for_each(|span| self.line(span).map(|line| tally.add(&line)))?;
        Ok(tally)
    }

    /// Records as a snapshot file, which opens at once however many they are.
    pub fn encode(records: &[Record]) -> Vec<u8> {
        let lines: Vec<Vec<u8>> = records.iter().map(line::encode).collect();
        let spans = lines.iter().zip(0..).map(|(line, start)| Span { start, length: line.len() as u64 });
        let index = Index::default().with(records.iter().map(Entry::of).zip(spans));
        let mut bytes = Vec::new();
        let line = |span: Span| Ok::<_, std::convert::Infallible>(lines[span.start as usize].clone());
        let Ok(()) = write(Header::new(0, None), &index, line, |piece| {
            bytes.extend_from_slice(piece);
            Ok(())
        });
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_mutation_of_a_snapshot_or_an_export_causes_a_panic() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            crate::db::read_file(file.path()).is_ok()
        };
        // With right checksums, the damage gets past them.
        let signed = |piece: &[u8]| match (line::checksum(piece), std::str::from_utf8(line::body(piece))) {
            (Some(_), Ok(json)) => line::of_json(json.trim_end_matches('\n')),
            _ => piece.to_vec(),
        };
        let snapshots: [&[u8]; 2] = [
            include_bytes!("../../tests/database/fixtures/v1/records.snapshot"),
            include_bytes!("../../tests/database/fixtures/v2-folder/records.snapshot"),
        ];
        for valid in snapshots {
            crate::mutation::survives(valid, |bytes| {
                read(&line::split(bytes).flat_map(signed).collect::<Vec<_>>())
            });
        }
        crate::mutation::survives(include_bytes!("../../tests/database/fixtures/v1/export.json"), read);
    }
}
