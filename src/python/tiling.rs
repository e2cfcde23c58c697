//! Candidate tilings for a kernel whose author listed none, as Triton-Ascend's hints ask.

use pyo3::prelude::*;
use serde::Deserialize;

use super::call::Chip;
use super::{from_json, to_json};
use crate::space::{Config, Value};

/// A smaller copy leaves the memory pipe idle.
const MIN_TILE_BYTES: u64 = 512;
/// An input and an output of this size, with a few temporaries, fit UB twice over.
const DEFAULT_TILE_BYTES: u64 = 8192;
/// Programs for each core, where a block is cut to share the axis evenly.
const WAVES: [u64; 3] = [1, 2, 4];
/// Past this many, further axes keep their usual sizes.
const MAX_TILINGS: usize = 4096;

/// The parameters that cut one dimension.
#[derive(Deserialize)]
struct Axis {
    size: u64,
    /// The length of a `tl.arange`, so a power of two.
    tile: Option<String>,
    /// What one program covers, in a loop over tiles.
    block: Option<String>,
    /// The kernel never steps along the axis, so the tile must span it.
    whole: bool,
}

impl Axis {
    fn span(&self) -> u64 {
        self.size.clamp(1, 1 << 40).next_power_of_two()
    }

    /// Rising.
    fn tiles(&self) -> Vec<u64> {
        match (&self.tile, self.whole) {
            (None, _) => vec![1],
            (Some(_), true) => vec![self.span()],
            (Some(_), false) => (0..=self.span().ilog2()).map(|power| 1 << power).collect(),
        }
    }

    /// Multiples of `tile`. The first is a power of two, so that defaults take few values over all sizes.
    fn blocks(&self, tile: u64, cores: u64) -> Vec<u64> {
        let share = |programs: u64| self.size.clamp(1, self.span()).div_ceil(programs).next_multiple_of(tile);
        let usual = share(cores).next_power_of_two();
        let mut blocks = vec![usual];
        if self.block.is_some() {
            let others = WAVES.iter().map(|waves| share(waves * cores)).chain([tile, self.span()]);
            blocks.extend(others.filter(|block| *block != usual).collect::<std::collections::BTreeSet<_>>());
        }
        blocks
    }
}

/// Tile sizes for each axis that together are worth trying, the safest first.
fn tile_shapes(axes: &[Axis], itemsize: u64, memory_bytes: u64) -> Vec<Vec<u64>> {
    let bytes = |shape: &[u64]| shape.iter().fold(itemsize, |bytes, size| bytes.saturating_mul(*size));
    let mut shapes = vec![Vec::new()];
    for axis in axes {
        let longer = |shape: &Vec<u64>| {
            let tiles = axis.tiles().into_iter().map(|tile| [shape.as_slice(), &[tile]].concat());
            // The least is always kept: if it overflows, the compiler says by how much.
            let fits = |(place, shape): &(usize, Vec<u64>)| *place == 0 || 2 * bytes(shape) <= memory_bytes;
            tiles.enumerate().filter(fits).map(|(_, shape)| shape).collect::<Vec<_>>()
        };
        shapes = shapes.iter().flat_map(longer).collect();
    }
    let least = shapes.iter().map(|shape| bytes(shape)).max().unwrap_or(0).min(MIN_TILE_BYTES);
    shapes.retain(|shape| bytes(shape) >= least);
    // Among equal sizes the last axis, which is usually the contiguous one, is longest.
    shapes.sort_by_key(|shape| bytes(shape).max(1).ilog2().abs_diff(DEFAULT_TILE_BYTES.ilog2()));
    shapes
}

/// Configurations for `axes`, as JSON, the default first.
#[pyfunction]
pub fn tilings(axes: &str, itemsize: u64, chip: &Chip) -> PyResult<String> {
    let (axes, mut all): (Vec<Axis>, Vec<Config>) = (from_json(axes)?, Vec::new());
    for shape in tile_shapes(&axes, itemsize, chip.tile_memory_bytes()) {
        let mut configs = vec![Config::new()];
        for (axis, tile) in axes.iter().zip(shape) {
            let mut blocks = axis.blocks(tile, chip.vector_cores());
            blocks.truncate(if all.len() + configs.len() < MAX_TILINGS { usize::MAX } else { 1 });
            let with = |config: &Config, block: u64| {
                let named = [(&axis.tile, tile), (&axis.block, block)].into_iter();
                let sizes = named.filter_map(|(name, size)| Some((name.clone()?, Value::Int(size as i64))));
                config.clone().into_iter().chain(sizes).collect::<Config>()
            };
            configs =
                configs.iter().flat_map(|config| blocks.iter().map(|block| with(config, *block))).collect();
        }
        all.extend(configs);
    }
    to_json(&all)
}
