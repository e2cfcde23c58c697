//! The records that may serve a call of a decorated Python function, which has no manifest.

use super::Staleness;
use super::pool::{Pool, Query};
use crate::db::{DbError, Key, Partition, Record, Snapshot};
use crate::device::Family;

/// Records that are looked at for one call.
const NEAREST: usize = 6;

pub struct FunctionQuery<'a> {
    pub key: &'a Key,
    /// How the names of the folders that capture mode writes for such calls begin.
    pub captured_as: &'a str,
    /// None for the interpreter and for parts that are not in the table.
    pub family: Option<Family>,
}

impl FunctionQuery<'_> {
    /// Either the decorator's own records of this function, or those of sweeps of its captured folders.
    fn admits(&self, partition: &Partition) -> bool {
        let (key, theirs) = (self.key, &partition.key);
        let is_own = theirs.kernel == key.kernel
            && !theirs.has_folder()
            && (theirs.problem.dtype, &theirs.problem.variant) == (key.problem.dtype, &key.problem.variant);
        let is_sibling =
            || theirs.chip(partition.gpu.as_ref()).is_some_and(|chip| Some(chip.family) == self.family);
        (is_own || theirs.kernel.starts_with(self.captured_as))
            && theirs.pinned.is_empty()
            && theirs.objective == key.objective
            && key.problem.shape.keys().all(|dim| theirs.problem.shape.contains_key(dim))
            && (theirs.device == key.device || is_sibling())
    }

    /// A captured folder's name holds the digest of the source, so only the decorator's own records can be edited.
    pub fn staleness(&self, theirs: &Key) -> Staleness {
        Staleness {
            template: theirs.kernel == self.key.kernel && theirs.source_hash != self.key.source_hash,
            compiler: theirs.compiler != self.key.compiler && !self.key.compiler.is_empty(),
        }
    }

    /// In the order that `best` would take them: the record of this very call, then the nearest.
    pub fn records<'s>(&self, snapshot: &'s Snapshot) -> Result<Vec<&'s Record>, DbError> {
        let Key { device, source_hash, pinned, problem, .. } = self.key;
        let (dims, sizes): (Vec<String>, Vec<i64>) = problem.shape.clone().into_iter().unzip();
        let query = Query {
            device,
            source_hash,
            variant: None,
            pins: pinned,
            dims: &dims,
            required_dims: dims.len(),
        };
        let partitions = snapshot.partitions().iter().filter(|partition| self.admits(partition));
        let pool = Pool::of(
            partitions.map(|partition| (false, partition, self.staleness(&partition.key))).collect(),
            &query,
        );
        let nearest = pool.nearest(&sizes, NEAREST).into_iter().map(|(entry, _)| entry);
        let entries: indexmap::IndexSet<usize> = pool.exact(&sizes).into_iter().chain(nearest).collect();
        let checked = |entry| {
            pool.record(snapshot, entry).and_then(|record| record.check(None).map(|()| record.as_ref()))
        };
        entries.into_iter().map(checked).collect()
    }
}
