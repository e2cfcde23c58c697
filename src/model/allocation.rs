//! The buffers of a kernel that overflows, from the report that `--enable-memory-display` writes.

use serde::{Deserialize, Serialize};

use super::diagnostic::Place;
use crate::device::Memory;
use crate::plan::memory_named;

/// One buffer, where the compiler tried to put it. Buffers with the same offset share their memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Allocation {
    pub memory: Memory,
    /// Of one copy.
    pub bytes: u64,
    /// One for each copy: two where the buffer is multi-buffered.
    pub offsets: Vec<u64>,
    /// The first and the last operation that need it, as the compiler numbers them.
    pub live: [i64; 2],
    /// Scratch space of one operation.
    pub is_temporary: bool,
    /// Shape and type, as in `128x64xf32`.
    pub kind: String,
    pub place: Option<Place>,
}

#[derive(Deserialize)]
struct Report {
    #[serde(rename = "Record")]
    scopes: Vec<Scope>,
}

#[derive(Deserialize)]
struct Scope {
    scope: String,
    status: String,
    memory_info_array: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    buffer: String,
    /// In bits.
    extent: u64,
    is_tmpbuf: bool,
    life_time_in_ir: [i64; 2],
    offset: Vec<u64>,
    source_location: String,
}

/// The buffers of each memory that overflowed. None for a report of another form.
pub fn read_allocations(report: &str) -> Vec<Allocation> {
    let scopes = serde_json::from_str(report).map_or(Vec::new(), |report: Report| report.scopes);
    let failed = scopes.into_iter().filter(|scope| scope.status == "fail");
    let named = failed.filter_map(|scope| Some((memory_named(&scope.scope)?, scope.memory_info_array)));
    named
        .flat_map(|(memory, entries)| entries.into_iter().map(move |entry| entry.in_memory(memory)))
        .collect()
}

impl Entry {
    fn in_memory(self, memory: Memory) -> Allocation {
        let kind = self.buffer.rsplit_once("memref<").and_then(|(_, rest)| rest.split([',', '>']).next());
        Allocation {
            memory,
            bytes: self.extent.div_ceil(8),
            offsets: self.offset,
            live: self.life_time_in_ir,
            is_temporary: self.is_tmpbuf,
            kind: kind.unwrap_or_default().to_owned(),
            place: Place::in_text(&self.source_location),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overflow_lists_its_buffers_in_bytes_with_their_lines() {
        let buffers = read_allocations(include_str!("samples/overflow-memory.json"));
        let rows: Vec<_> =
            buffers.iter().map(|b| (b.bytes, b.offsets[0], b.place.as_ref().unwrap().line)).collect();
        assert_eq!(rows[..3], [(131_072, 0, 6), (131_072, 131_072, 8), (131_072, 131_072, 7)]);
        assert_eq!((buffers[0].memory, buffers[0].kind.as_str()), (Memory::Ub, "32768xf32"));
    }
}
