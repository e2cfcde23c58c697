//! A driver's time on up to 128 dies, from the cost model and its algorithm's traffic. Nothing here is measured.

use std::convert::Infallible;

use serde::Serialize;

use crate::db::Evidence;
use crate::device::{Device, Family};

/// The paper's largest runs.
const MAX_DIES: usize = 128;
/// Assumed: starting a transfer through `torch.distributed`, and its first byte's journey.
const LATENCY_US: f64 = 20.0;

/// What joins a cluster's dies. Speeds are the peaks of one die to one other, in one direction.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Links {
    /// Dies that the faster fabric joins.
    pub domain: usize,
    pub within_gb_per_s: f64,
    pub between_gb_per_s: f64,
    pub latency_us: f64,
    pub source: &'static str,
}

impl Links {
    /// `docs/ranks.md` has the sources at length.
    pub fn of(device: &Device) -> Self {
        let (domain, within_gb_per_s, between_gb_per_s, source) = match device.family {
            Family::Ascend910A => (8, 31.5, 12.5, "the paper's System A: PCIe 4.0 x16, 100 Gb RoCE"),
            Family::Ascend910B => (8, 28.0, 25.0, "an Atlas A2 server: one of seven HCCS links, 200 Gb RoCE"),
            Family::Ascend910C | Family::Ascend950 => {
                (768, 196.0, 25.0, "CloudMatrix384: half a 910C's 392 GB/s of UB and 400 Gb of RoCE")
            }
            Family::Cuda(_) => (8, 450.0, 50.0, "a DGX H200: NVLink 4, 400 Gb InfiniBand"),
        };
        Self { domain, within_gb_per_s, between_gb_per_s, latency_us: LATENCY_US, source }
    }

    /// For one die to send `bytes`, over the slowest link in a job of `dies`.
    pub fn send_us(&self, bytes: f64, dies: usize) -> f64 {
        let gb_per_s = if dies <= self.domain { self.within_gb_per_s } else { self.between_gb_per_s };
        if dies > 1 { self.latency_us + bytes / gb_per_s / 1e3 } else { 0.0 }
    }

    /// Down a pipelined tree of `members`.
    pub fn broadcast_us(&self, bytes: f64, members: usize, dies: usize) -> f64 {
        match members.next_power_of_two().ilog2() {
            0 => 0.0,
            depth => self.send_us(bytes, dies) + f64::from(depth - 1) * self.latency_us,
        }
    }
}

/// A driver on some number of dies.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Projected {
    pub dies: usize,
    pub problem: String,
    pub compute_us: f64,
    /// The part that computing does not hide.
    pub communication_us: f64,
    /// By one die.
    pub bytes_sent: f64,
    /// What the rate counts, for the whole job.
    #[serde(skip)]
    pub work: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Row {
    #[serde(flatten)]
    pub projected: Projected,
    pub time_us: f64,
    pub rate: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Projection {
    pub evidence: Evidence,
    pub links: Links,
    pub rate_unit: &'static str,
    pub rows: Vec<Row>,
    /// What the paper measured.
    pub paper: &'static str,
}

impl Projection {
    /// Asks `project` about 1, 2, 4 and so on to 128 dies.
    pub fn new(
        links: Links,
        rate_unit: &'static str,
        paper: &'static str,
        mut project: impl FnMut(usize) -> Option<Projected>,
    ) -> Self {
        let Ok(projection) =
            Self::try_new(links, rate_unit, paper, |dies| Ok::<_, Infallible>(project(dies)));
        projection
    }

    pub fn try_new<E>(
        links: Links,
        rate_unit: &'static str,
        paper: &'static str,
        mut project: impl FnMut(usize) -> Result<Option<Projected>, E>,
    ) -> Result<Self, E> {
        let mut rows = Vec::new();
        for power in 0..=MAX_DIES.ilog2() {
            rows.extend(project(1 << power)?.map(|projected| {
                let time_us = projected.compute_us + projected.communication_us;
                Row { time_us, rate: 1e6 * projected.work / time_us, projected }
            }));
        }
        Ok(Self { evidence: Evidence::Modelled, links, rate_unit, rows, paper })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_leaves_its_node_takes_the_slower_link() {
        let links = Links::of(&Device::named("h200").unwrap());
        assert_eq!([1, 8, 16].map(|dies| links.send_us(450e6, dies)), [0.0, 1020.0, 9020.0]);
        assert_eq!([1, 2, 8].map(|members| links.broadcast_us(450e6, members, 8)), [0.0, 1020.0, 1060.0]);
    }
}
