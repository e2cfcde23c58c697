//! All that is settled before the device is touched: blocks, grid, memory and kernels.

use super::kernels::Kernels;
use super::layout::Layout;
use super::{HplError, System};
use crate::apps::Workbench;
use crate::device::Device;
use crate::space::Config;

const BLOCK_SIDES: [usize; 7] = [32, 64, 128, 256, 512, 1024, 2048];
/// The host's time for all the diagonal blocks grows as the square of this, and the requests to the device fall as it.
const DEFAULT_BLOCK: usize = 256;
/// The device inverts the benchmark's blocks, so they grow with N, up to this side. That saves steps, each of which
/// has a fixed cost in launches and broadcasts.
const MAX_DEFAULT_BLOCK: usize = 1024;
/// The panels' triangular solves add 3 / B to the arithmetic of B blocks to a side, so larger blocks keep this many.
const MIN_LARGE_BLOCKS: usize = 32;
/// The depth of a fused update. Deeper ones hide the traffic of the FP32 matrix, and leave more to the thin panels.
const DEFAULT_DEPTH: usize = 2048;
/// Kernels index a side with 32 bits.
const MAX_N: usize = 1 << 30;

/// How to solve. What is `None` is chosen from the size and the number of ranks.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The side of a block: a power of two from 32 to 2048.
    pub block: Option<usize>,
    /// How many panels update the trailing matrix in one product.
    pub fuse: Option<usize>,
    /// The rows and columns of the grid of ranks.
    pub grid: Option<[usize; 2]>,
    /// Values for parameters of the `lu_update` kernel.
    pub pins: Config,
}

impl Options {
    /// As the first of `ranks` ranks sees it. Blocks grow past the default only while the system still fits.
    pub(super) fn layout(
        &self,
        device: &Device,
        n: usize,
        is_benchmark: bool,
        ranks: usize,
    ) -> Result<Layout, HplError> {
        let fits =
            |layout: &Layout| layout.check_memory(device.memory_bytes, &format!("the {}", device.name));
        let plain = self.plain_layout(n, is_benchmark, ranks)?;
        fits(&plain)?;
        if !is_benchmark || self.block.is_some() {
            return Ok(plain);
        }
        let largest =
            MAX_DEFAULT_BLOCK.min(n / MIN_LARGE_BLOCKS.max(4 * plain.rows.ranks.max(plain.columns.ranks)));
        let sides = BLOCK_SIDES.into_iter().rev().filter(|nb| (DEFAULT_BLOCK + 1..=largest).contains(nb));
        let with_side = |nb| Self { block: Some(nb), ..self.clone() }.plain_layout(n, true, ranks).ok();
        Ok(sides.filter_map(with_side).find(|layout| fits(layout).is_ok()).unwrap_or(plain))
    }

    fn plain_layout(&self, n: usize, is_benchmark: bool, ranks: usize) -> Result<Layout, HplError> {
        let refuse = |cause: String| Err(HplError::Input(cause));
        // The benchmark's smaller matrices are singular.
        let least = if is_benchmark { 4 } else { 1 };
        if !(least..=MAX_N).contains(&n) {
            return refuse(format!("N is {n}, and must be from {least} to {MAX_N}"));
        }
        let [p, q] = self.grid.unwrap_or_else(|| squarest(ranks));
        if p.checked_mul(q) != Some(ranks) || ranks == 0 {
            return refuse(format!(
                "a {p}x{q} grid does not match the number of ranks, {ranks}; start P times Q of them with mpirun or srun"
            ));
        }
        // A user's matrix gains from pivoting in large blocks. A small benchmark is run to see the pipeline work.
        let blocks = if is_benchmark { 4 * p.max(q) } else { p.max(q) };
        let nb =
            self.block.unwrap_or(n.div_ceil(blocks).next_power_of_two().clamp(BLOCK_SIDES[0], DEFAULT_BLOCK));
        if !BLOCK_SIDES.contains(&nb) {
            return refuse(format!("a block's side is {nb}, and must be one of {BLOCK_SIDES:?}"));
        }
        match self.fuse.unwrap_or((DEFAULT_DEPTH / nb).min(n / nb / 4).max(1)) {
            0 => refuse("the number of fused panels must be 1 or more".to_owned()),
            fused => Ok(Layout::new(n, nb, fused, [p, q])),
        }
    }
}

fn squarest(ranks: usize) -> [usize; 2] {
    let p = (1..=ranks.isqrt()).rfind(|p| ranks.is_multiple_of(*p)).unwrap_or(1);
    [p, ranks / p]
}

/// Refuses options that make no sense, and a system that `ranks` of `device` cannot hold. It needs no toolchain.
pub(crate) fn check_fit(
    device: &Device,
    system: &System,
    options: &Options,
    ranks: usize,
) -> Result<(), HplError> {
    options.layout(device, system.n, system.given.is_none(), ranks).map(drop)
}

impl Layout {
    pub(super) fn check_memory(&self, bytes: u64, memory: &str) -> Result<(), HplError> {
        let needs = |n: usize| Self::new(n, self.nb, self.fused, self.grid()).device_bytes();
        if needs(self.n) <= bytes {
            return Ok(());
        }
        let bits = (0..=self.blocks.ilog2()).rev();
        let largest =
            bits.fold(0, |n, bit| n + (self.nb << bit) * usize::from(needs(n + (self.nb << bit)) <= bytes));
        Err(HplError::TooLarge {
            n: self.n,
            needed: needs(self.n),
            bytes,
            memory: memory.to_owned(),
            largest,
        })
    }
}

pub(crate) struct Plan {
    /// As the first rank sees it, so that all ranks plan alike.
    pub(super) layout: Layout,
    pub(super) kernels: Kernels,
    pub(super) is_benchmark: bool,
}

impl Plan {
    pub fn new(
        bench: &Workbench,
        system: &System,
        options: &Options,
        ranks: usize,
    ) -> Result<Self, HplError> {
        let is_benchmark = system.given.is_none();
        let layout = options.layout(bench.device(), system.n, is_benchmark, ranks)?;
        let kernels = Kernels::choose(bench, &layout, is_benchmark, &options.pins)?;
        Ok(Self { layout, kernels, is_benchmark })
    }
}
