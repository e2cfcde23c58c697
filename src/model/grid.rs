//! From the cycles of the busiest core to the time of a launch on an Ascend chip, which L2, HBM and the dispatcher
//! may bound instead.

use super::ascend::{CALIBRATED, Constants, LAUNCH_US};
use super::estimate::{Estimate, Pipe, overlapped};
use super::reuse::{self, Traffic};
use super::work::{Action, Extent, Op, Per, Sharing, Transfer, Unit, Work};
use crate::device::Device;

pub struct GridLoad<'a> {
    pub device: &'a Device,
    pub programs: f64,
    pub has_dots: bool,
}

impl GridLoad<'_> {
    /// Programs that run at once.
    pub(super) fn together(&self) -> f64 {
        self.programs
            .min(if self.has_dots { self.device.cube_cores } else { self.device.vector_cores }.into())
    }

    /// Programs that the busiest core takes.
    pub fn waves(&self) -> f64 {
        (self.programs / self.together()).ceil()
    }

    /// Of the stage at this place, from each tensor's bytes read, bytes written and size. All but one pass over a
    /// tensor is left to L2.
    pub fn traffic(&self, stage: usize, tensors: &[[f64; 3]]) -> Traffic {
        let mut work = Work::new(self.programs, self.programs, 1.0);
        for &[read, written, size] in tensors {
            let copy = |bytes: f64| Transfer {
                sharing: Sharing::Times((bytes / size).max(1.0)),
                ..Transfer::plain(Extent::whole(1.0), Extent::whole(bytes / self.programs), 1.0, Unit::Vector)
            };
            let actions = [Action::Load(copy(read)), Action::Store(copy(written))];
            work.ops.extend(actions.map(|action| Op { action, per: Per::Program, count: 1.0 }));
        }
        work.follow(stage);
        reuse::traffic(&work, self.together(), self.device.l2_bytes as f64)
    }

    /// The share of loads that wait for HBM.
    pub fn waiting(&self, traffic: &Traffic) -> f64 {
        self.waiting_with(traffic, &CALIBRATED)
    }

    pub(super) fn waiting_with(&self, traffic: &Traffic, constants: &Constants) -> f64 {
        (traffic.fetched * traffic.sharers.min(constants.waiting_cores) / traffic.loaded).min(1.0)
    }

    /// `busy` holds the cycles of each pipe of that core.
    pub fn time(&self, cycles: f64, busy: Estimate, traffic: &Traffic) -> Estimate {
        self.time_with(cycles, busy, traffic, &CALIBRATED)
    }

    pub(super) fn time_with(
        &self,
        cycles: f64,
        mut estimate: Estimate,
        traffic: &Traffic,
        constants: &Constants,
    ) -> Estimate {
        let (device, mhz) = (self.device, f64::from(self.device.clock_mhz));
        Pipe::ALL.into_iter().for_each(|pipe| estimate[pipe] /= mhz);
        let hbm_rate = f64::from(device.memory_gb_per_s) * 1e3 * constants.hbm_efficiency;
        let l2_rate = f64::from(device.cube_cores) * mhz * constants.stream_bytes_per_cycle;
        estimate[Pipe::Hbm] = (traffic.fetched + traffic.written_back) / hbm_rate;
        let streaming = if self.has_dots { traffic.distinct / l2_rate } else { 0.0 };
        estimate[Pipe::CopyIn] = estimate[Pipe::CopyIn].max(streaming);
        estimate[Pipe::Launch] = LAUNCH_US + self.programs * constants.dispatch_us;
        let running = overlapped(cycles / mhz, estimate[Pipe::Hbm].max(streaming));
        // Later programs are dispatched while earlier ones run.
        let later = (self.programs - self.together()) * constants.dispatch_us;
        estimate.time_us = estimate[Pipe::Launch] - later + overlapped(running, later);
        estimate
    }
}
