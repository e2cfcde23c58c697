//! The records that may serve one kernel, chip, data type and variant.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::nearest::Tree;
use super::{Refusal, Staleness, shipped};
use crate::db::{DbError, Evidence, Key, Objective, Partition, Record, Snapshot};
use crate::device::{Device, Dtype};
use crate::kernel::{Case, Kernel, KernelError, Problem, Shape};
use crate::space::Config;

/// How much farther a record counts for each of these, in doublings of one dimension.
const SIBLING_CHIP: f32 = 0.5;
const STALE: f32 = 0.25;
const SHIPPED: f32 = 0.25;
const MODELLED_BESIDE_MEASURED: f32 = 2.0;
const OTHER_VARIANT: f32 = 4.0;
/// Optional dimensions, such as strides, say less about the best configuration than the others.
const OPTIONAL_DIM_WEIGHT: f32 = 0.5;

/// All that a lookup is asked but the shape.
#[derive(Debug)]
pub struct Subject {
    pub kernel: Kernel,
    pub device: Device,
    pub dtype: Dtype,
    pub variant: Config,
    pub pins: Config,
    pub objective: Objective,
    pub compiler: Option<Arc<str>>,
    /// Whether the model may change a recorded configuration that it finds clearly wrong for a shape.
    pub improves: bool,
    /// The order of sizes: the manifest's dimensions, then its optional ones, whose default is written 0.
    pub dims: Vec<String>,
    pub refused: Vec<Refusal>,
}

impl Subject {
    pub fn is(&self, kernel: &Kernel, device: &Device, problem: &Problem, pins: &Config) -> bool {
        self.dtype == problem.dtype
            && self.kernel.source_hash() == kernel.source_hash()
            && self.variant == problem.variant
            && self.device == *device
            && self.pins == *pins
    }

    pub fn shape(&self, sizes: &[i64]) -> Shape {
        let required = self.kernel.dims().count();
        let given = self
            .dims
            .iter()
            .zip(sizes)
            .enumerate()
            .filter(|(place, (_, size))| *place < required || **size != 0);
        given.map(|(_, (dim, size))| (dim.clone(), *size)).collect()
    }

    pub fn case(&self, sizes: &[i64]) -> Result<Case, KernelError> {
        let is_plain =
            trimmed(sizes).len() == self.kernel.dims().count() && trimmed(sizes).iter().all(|&size| size > 0);
        let plain = || Problem { dtype: self.dtype, shape: self.shape(sizes), variant: self.variant.clone() };
        match is_plain.then(|| self.kernel.try_on(&self.device, plain())).flatten() {
            Some(case) => Ok(case),
            None => self
                .kernel
                .on(&self.device, &self.kernel.problem(Some(self.dtype), &self.shape(sizes), &self.variant)?),
        }
    }

    pub fn is_refused(&self, config: &Config) -> bool {
        self.refused.iter().any(|refusal| refusal.instance.config() == config)
    }

    pub fn staleness(&self, record: &Record) -> Staleness {
        Staleness { template: record.is_stale(&self.kernel), compiler: self.is_other_compiler(&record.key) }
    }

    fn is_other_compiler(&self, key: &Key) -> bool {
        self.compiler.as_deref().is_some_and(|compiler| compiler != key.compiler)
    }

    /// For the order of the pool, a partition's first record speaks for all: rendering each would take too long.
    fn partition_staleness(&self, snapshot: &Snapshot, partition: &Partition) -> Staleness {
        let first = || snapshot.record(partition.rows().next()?.0).ok();
        let template = partition.key.source_hash != self.kernel.source_hash()
            && first().is_none_or(|record| record.is_stale(&self.kernel));
        Staleness { template, compiler: self.is_other_compiler(&partition.key) }
    }

    /// A pinned winner never passes for a free one. A free winner may well have the values that are pinned.
    fn admits(&self, partition: &Partition) -> bool {
        let key = &partition.key;
        key.kernel == self.kernel.name()
            && key.has_folder()
            && self.kernel.recorded().is_none_or(|_| key.problem.variant == self.variant)
            && key.problem.dtype == self.dtype
            && key.objective == self.objective
            && (key.pinned.is_empty() || key.pinned == self.pins)
            && (key.problem.variant == self.variant || partition.evidence == Evidence::Measured)
            && key.problem.shape.keys().all(|dim| self.dims.contains(dim))
            && self.kernel.dims().all(|dim| key.problem.shape.contains_key(dim))
            && key.chip(partition.gpu.as_ref()).is_some_and(|chip| chip.family == self.device.family)
    }
}

/// What distances are measured from.
pub struct Query<'a> {
    pub device: &'a str,
    pub source_hash: &'a str,
    /// None where only the right variant is admitted.
    pub variant: Option<&'a Config>,
    pub pins: &'a Config,
    /// A record's other dimensions do not count.
    pub dims: &'a [String],
    pub required_dims: usize,
}

struct Entry {
    is_shipped: bool,
    number: u32,
    handicap: f32,
}

pub struct Pool {
    /// Those that should answer first come first.
    entries: Vec<Entry>,
    /// `width` sizes for each entry.
    sizes: Vec<i64>,
    width: usize,
    required_dims: usize,
    any_measured: bool,
    /// The entry that answers for a shape, by the hash of its sizes.
    exact: FxHashMap<u64, u32>,
    tree: OnceLock<Tree>,
}

/// Without the optional dimensions at its end that have their defaults.
pub fn trimmed(sizes: &[i64]) -> &[i64] {
    &sizes[..sizes.iter().rposition(|&size| size != 0).map_or(0, |last| last + 1)]
}

impl Pool {
    pub fn gather(own: &Snapshot, subject: &Subject) -> Self {
        let partitions = own.partitions().iter().map(|partition| (false, partition));
        let partitions = partitions.chain(shipped().partitions().iter().map(|partition| (true, partition)));
        let judged = |(is_shipped, partition)| {
            (
                is_shipped,
                partition,
                subject.partition_staleness(if is_shipped { shipped() } else { own }, partition),
            )
        };
        let Subject { kernel, device, variant, pins, dims, .. } = subject;
        let (source_hash, required_dims) = (kernel.source_hash(), kernel.dims().count());
        let query =
            Query { device: &device.name, source_hash, variant: Some(variant), pins, dims, required_dims };
        Self::of(partitions.filter(|(_, partition)| subject.admits(partition)).map(judged).collect(), &query)
    }

    /// Each of `partitions` comes with whether it is shipped, and how it is stale.
    pub fn of(mut partitions: Vec<(bool, &Partition, Staleness)>, query: &Query) -> Self {
        partitions.sort_by_cached_key(|(is_shipped, partition, stale)| {
            let newest = Reverse(partition.key.compiler_version());
            let is_edited = partition.key.source_hash != query.source_hash;
            (*is_shipped, stale.template, Reverse(partition.evidence), stale.compiler, newest, is_edited)
        });
        let any_measured =
            partitions.iter().any(|(_, partition, _)| partition.evidence == Evidence::Measured);

        let required_dims = query.required_dims;
        let place = |dim: &String| query.dims.iter().position(|known| known == dim);
        let used = partitions
            .iter()
            .flat_map(|(_, partition, _)| partition.key.problem.shape.keys().filter_map(place));
        let width = used.map(|place| place + 1).max().unwrap_or(required_dims);
        let (mut entries, mut sizes, mut exact) = (Vec::new(), Vec::new(), FxHashMap::default());
        for (is_shipped, partition, stale) in partitions {
            let key = &partition.key;
            let is_sibling = key.device != query.device;
            let is_other_variant = query.variant.is_some_and(|variant| key.problem.variant != *variant);
            let handicaps = [
                (is_sibling, SIBLING_CHIP),
                (stale.any(), STALE),
                (is_shipped, SHIPPED),
                (any_measured && partition.evidence == Evidence::Modelled, MODELLED_BESIDE_MEASURED),
                (is_other_variant, OTHER_VARIANT),
            ];
            let handicap = handicaps.iter().filter(|(applies, _)| *applies).map(|(_, amount)| amount).sum();
            // A shipped guess must compete with what the user has measured nearby.
            let is_this_problem = !is_sibling && !is_other_variant && key.pinned == *query.pins;
            let answers = is_this_problem && !(is_shipped && any_measured);
            let places: Vec<Option<usize>> = key.problem.shape.keys().map(place).collect();
            for (number, stored) in partition.rows() {
                let start = sizes.len();
                sizes.resize(start + width, 0);
                let asked = places.iter().zip(stored).filter_map(|(place, size)| place.zip(Some(size)));
                asked.for_each(|(place, size)| sizes[start + place] = *size);
                if answers {
                    exact
                        .entry(FxBuildHasher.hash_one(trimmed(&sizes[start..])))
                        .or_insert(entries.len() as u32);
                }
                entries.push(Entry { is_shipped, number: number as u32, handicap });
            }
        }
        Self { entries, sizes, width, required_dims, any_measured, exact, tree: OnceLock::new() }
    }

    fn sizes(&self, entry: usize) -> &[i64] {
        &self.sizes[entry * self.width..][..self.width]
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn has_measured(&self) -> bool {
        self.any_measured
    }

    pub fn exact(&self, sizes: &[i64]) -> Option<usize> {
        let entry = *self.exact.get(&FxBuildHasher.hash_one(trimmed(sizes)))? as usize;
        (trimmed(self.sizes(entry)) == trimmed(sizes)).then_some(entry)
    }

    /// Entries and their distances, in doublings of one dimension, nearest first.
    pub fn nearest(&self, sizes: &[i64], count: usize) -> Vec<(usize, f32)> {
        let tree = self.tree.get_or_init(|| {
            let entries = self.entries.iter().enumerate();
            let points = entries.flat_map(|(place, entry)| self.point(self.sizes(place), entry.handicap));
            Tree::new(points.collect(), self.width + 1)
        });
        tree.nearest(&self.point(sizes, 0.0).collect::<Vec<_>>(), count)
    }

    fn point(&self, sizes: &[i64], handicap: f32) -> impl Iterator<Item = f32> {
        let axis = move |place: usize| {
            let weight = if place < self.required_dims { 1.0 } else { OPTIONAL_DIM_WEIGHT };
            weight * (sizes.get(place).map_or(1, |size| *size.max(&1)) as f32).log2()
        };
        (0..self.width).map(axis).chain([handicap])
    }

    pub fn is_shipped(&self, entry: usize) -> bool {
        self.entries[entry].is_shipped
    }

    pub fn record<'a>(&self, own: &'a Snapshot, entry: usize) -> Result<&'a Arc<Record>, DbError> {
        let snapshot = if self.is_shipped(entry) { shipped() } else { own };
        snapshot.record(self.entries[entry].number as usize)
    }
}
