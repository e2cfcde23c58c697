//! The modelled time of a solve: the cost model's for each product of the schedule, overlapped as the driver
//! overlaps them with the host and the broadcasts.

use super::inverter::{self, Place};
use super::kernels::resized;
use super::layout::Layout;
use super::report::flops;
use super::schedule::Product;
use super::{HplError, Options, Plan, Report};
use crate::apps::projection::{Links, Projected, Projection};
use crate::db::Evidence;
use crate::device::Device;
use crate::model::CostModel;
use crate::workbench::Configured;

/// The host, assumed: its rate on a diagonal block and on the transfers of one, a request to the worker, a
/// launch, and the entries that one rank's cores generate and multiply (24 cores, as in the paper's System A).
const HOST_FLOPS_PER_US: f64 = 20e3;
const HOST_BYTES_PER_US: f64 = 1e3;
const REQUEST_US: f64 = 100.0;
const LAUNCH_US: f64 = 20.0;
const HOST_ENTRIES_PER_US: f64 = 24e3;
/// A step's six products and two copies, and the requests that send the queue, start a broadcast and wait for it.
const OTHER_LAUNCHES: f64 = 8.0;
const REQUESTS_PER_BROADCAST: usize = 3;
/// GMRES's iterations on a benchmark that fills a device, where no run has counted them.
const EXPECTED_ITERATIONS: usize = 1;
/// Groups of panels that are modelled. Each stands for those around it.
const SAMPLED_GROUPS: usize = 16;
const PAPER: &str = "approximately linear strong scaling on the 910A, 910B and 910C, up to 128 dies, where HCCL is over \
     90% of the exposed communication on the 910A (its Figure 7; the text gives no rates)";

/// How the problem changes with the number of dies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scaling {
    /// Each die keeps as large a share.
    Weak,
    /// N stays.
    Strong,
}

impl Layout {
    /// By all ranks together, from device to device: each panel of L to the rest of the grid's rows and each of U
    /// to the rest of its columns, each inverse that a device made down its column, then in each of `solves` two
    /// vectors down the columns.
    fn bytes_sent(&self, solves: usize, inverts_on: Place) -> f64 {
        let [p, q, blocks, nb] =
            [self.rows.ranks, self.columns.ranks, self.blocks, self.nb].map(|x| x as f64);
        let inverse = if inverts_on == Place::Device { 2.0 * nb * nb } else { 0.0 };
        let down_a_column = inverse + solves as f64 * 8.0 * nb;
        nb * nb * blocks * (blocks - 1.0) * (p + q - 2.0) + down_a_column * blocks * (p - 1.0)
    }
}

impl Plan {
    fn device(&self) -> &Device {
        self.kernels.substitute.instance.case().device()
    }

    /// What a run would report, as far as the model can tell.
    pub(crate) fn dry_run(&self) -> Result<Report, HplError> {
        Ok(self.report(self.modelled_us(EXPECTED_ITERATIONS)?, Evidence::Modelled))
    }

    pub(super) fn modelled_us(&self, iterations: usize) -> Result<f64, HplError> {
        self.time_us(self.layout, iterations, Some(Links::of(self.device())))
    }

    /// With this plan's blocks and kernels, on the squarest grids that the problem fits.
    pub(crate) fn project(&self, scaling: Scaling) -> Projection {
        let (links, Layout { n, nb, fused, .. }) = (Links::of(self.device()), self.layout);
        let options = Options { block: Some(nb), fuse: Some(fused), ..Options::default() };
        Projection::new(links, "TFLOP/s", PAPER, |dies| {
            let growth =
                if scaling == Scaling::Weak { dies as f64 / self.layout.ranks() as f64 } else { 1.0 };
            let n = (n as f64 * growth.sqrt()) as usize;
            let layout = options.layout(self.device(), n, self.is_benchmark, dies).ok()?;
            let compute_us = self.time_us(layout, EXPECTED_ITERATIONS, None).ok()?;
            Some(Projected {
                dies,
                problem: format!("N = {} on {}x{}", layout.n, layout.rows.ranks, layout.columns.ranks),
                compute_us,
                communication_us: self.time_us(layout, EXPECTED_ITERATIONS, Some(links)).ok()? - compute_us,
                bytes_sent: layout.bytes_sent(1 + EXPECTED_ITERATIONS, self.kernels.inverts_on())
                    / dies as f64,
                work: flops(layout.n) / 1e12,
            })
        })
    }

    fn inversion(&self, layout: &Layout, links: Option<Links>) -> Inversion {
        let ([p, q], area) = (layout.grid(), (layout.nb * layout.nb) as f64);
        let sending_us =
            |members| links.map_or(0.0, |links| links.broadcast_us(2.0 * area, members, layout.ranks()));
        let Some(kernel) = &self.kernels.invert else {
            let inverting_us = 4.0 / 3.0 * area * layout.nb as f64 / HOST_FLOPS_PER_US;
            let moving_us = 8.0 * area / HOST_BYTES_PER_US + REQUEST_US + sending_us(q) + sending_us(p);
            return Inversion { on_device_us: 0.0, hidden_us: inverting_us + moving_us, queueing_us: 0.0 };
        };
        let steps = inverter::steps(kernel) as f64;
        let broadcasts = links.map_or(0, |_| 2 * usize::from(p > 1) + usize::from(q > 1));
        Inversion {
            on_device_us: steps * kernel.modelled_us().unwrap_or(f64::NAN),
            hidden_us: sending_us(p),
            queueing_us: (2.0 * steps + OTHER_LAUNCHES) * LAUNCH_US
                + (1 + REQUESTS_PER_BROADCAST * broadcasts) as f64 * REQUEST_US,
        }
    }

    /// With no `links`, communication takes no time.
    fn time_us(&self, layout: Layout, iterations: usize, links: Option<Links>) -> Result<f64, HplError> {
        let model = |kernel: &Configured| CostModel::new(kernel.instance.case().kernel());
        let models =
            model(&self.kernels.updates[0]).and_then(|update| Ok([update, model(&self.kernels.substitute)?]));
        let [update, substitute] =
            models.map_err(|error| HplError::Workbench(crate::SelectError::from(error).into()))?;
        let inversion = self.inversion(&layout, links);
        let timer = Timer { plan: self, layout, links, update, substitute, inversion };

        let group_us = |group: usize| -> Result<f64, HplError> {
            (group * layout.fused..layout.blocks).take(layout.fused).map(|k| timer.step_us(k)).sum()
        };
        // The first is unlike the rest: it has no earlier group's update to make.
        let (mut factoring, rest) = (group_us(0)?, layout.blocks.div_ceil(layout.fused) - 1);
        let samples = rest.min(SAMPLED_GROUPS);
        for sample in 0..samples {
            factoring +=
                group_us(1 + (2 * sample + 1) * rest / (2 * samples))? * rest as f64 / samples as f64;
        }
        Ok(factoring
            + (1 + iterations) as f64 * timer.substitution_us()?
            + (2 + iterations) as f64 * timer.residual_us())
    }
}

/// What a diagonal block adds to its step.
#[derive(Clone, Copy)]
struct Inversion {
    on_device_us: f64,
    /// On the host and the links, while the device updates the panels.
    hidden_us: f64,
    /// A host that never waits for the device still has to queue the step.
    queueing_us: f64,
}

struct Timer<'a> {
    plan: &'a Plan,
    layout: Layout,
    links: Option<Links>,
    update: CostModel,
    substitute: CostModel,
    inversion: Inversion,
}

impl Timer<'_> {
    fn broadcast_us(&self, bytes: usize, members: usize) -> f64 {
        self.links.map_or(0.0, |links| links.broadcast_us(bytes as f64, members, self.layout.ranks()))
    }

    fn products_us(&self, products: impl IntoIterator<Item = Option<Product>>) -> Result<f64, HplError> {
        let one = |Product { kind, rows, columns, panels, .. }: Product| {
            let sizes = [("m", rows), ("n", columns), ("k", panels)];
            let sizes = sizes.map(|(name, blocks)| (name, blocks.len().max(1) * self.layout.nb));
            let instance = resized(&self.plan.kernels.updates[kind as usize], &sizes)?;
            Ok(self.update.estimate(&instance).map_or(f64::NAN, |estimate| estimate.time_us))
        };
        products.into_iter().flatten().map(one).sum()
    }

    /// Step `k` on the owner of its diagonal block, for which every other rank waits.
    fn step_us(&self, k: usize) -> Result<f64, HplError> {
        let layout = self.layout.seen_from(self.layout.rows.owner(k), self.layout.columns.owner(k));
        let ([p, q], area) = (layout.grid(), layout.nb * layout.nb);
        let [behind_host, behind_broadcasts] = layout.trailing_updates(k, self.plan.kernels.inverts_on());
        let Inversion { on_device_us, hidden_us, queueing_us } = self.inversion;
        let [lower, upper] = layout.broadcasts(k).map(|blocks| 2 * area * blocks.len());
        let broadcasts = self.broadcast_us(lower, q) + self.broadcast_us(upper, p);
        let running = self.products_us([layout.diagonal_update(k)])?
            + on_device_us
            + self.products_us(layout.panel_updates(k).into_iter().chain([behind_host]))?.max(hidden_us)
            + self.products_us(layout.panel_solves(k))?
            + self.products_us([behind_broadcasts])?.max(broadcasts);
        Ok(running.max(queueing_us))
    }

    /// Both triangles, each step taken at the mean height of a column.
    fn substitution_us(&self) -> Result<f64, HplError> {
        let (layout, [p, q]) = (&self.layout, self.layout.grid());
        let column =
            resized(&self.plan.kernels.substitute, &[("m", layout.rows.held.div_ceil(2) * layout.nb)])?;
        let column = self.substitute.estimate(&column).map_or(f64::NAN, |estimate| estimate.time_us);
        let requests = 2 * usize::from(q > 1) + 2 * usize::from(p > 1);
        let talking = self.links.map_or(0.0, |_| requests as f64 * REQUEST_US)
            + 2.0 * self.broadcast_us(8 * layout.nb, q)
            + self.broadcast_us(4 * layout.nb, p);
        Ok(2.0 * layout.blocks as f64 * (LAUNCH_US + column.max(LAUNCH_US) + talking))
    }

    /// One FP64 product. A device that takes it is assumed to need as long as reading the matrix would.
    fn residual_us(&self) -> f64 {
        let entries = (self.layout.matrix_blocks() * self.layout.nb * self.layout.nb) as f64;
        let per_us = match self.plan.kernels.product {
            Some(_) => f64::from(self.plan.device().memory_gb_per_s) * 1e3 / 8.0,
            None => HOST_ENTRIES_PER_US,
        };
        entries / per_us + 2.0 * self.broadcast_us(8 * self.layout.n, self.layout.ranks())
    }
}
