//! Where a decomposition's time goes, and what it used.

use std::sync::Arc;
use std::time::Instant;

use super::PhaseTime;
use crate::apps::matrix::resident::Resident;
use crate::db::Evidence;
use crate::runtime::RuntimeError;
use crate::select::Choice;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Products,
    Orthogonalisation,
    Lanczos,
    ShiftedQr,
    Residuals,
}

const PHASES: [(Phase, &str); 5] = [
    (Phase::Products, "products"),
    (Phase::Orthogonalisation, "orthogonalisation"),
    (Phase::Lanczos, "lanczos"),
    (Phase::ShiftedQr, "shifted_qr"),
    (Phase::Residuals, "residuals"),
];

pub(super) struct Profile {
    is_present: bool,
    /// When the running phase began, and the model's time for its launches so far.
    since: Instant,
    modelled_us: f64,
    phases_us: [f64; PHASES.len()],
    pub preparation_us: f64,
    pub most_projections: usize,
    pub kernels: Vec<Arc<Choice>>,
}

impl Profile {
    pub fn new(is_present: bool) -> Self {
        Self {
            is_present,
            since: Instant::now(),
            modelled_us: 0.0,
            phases_us: Default::default(),
            preparation_us: 0.0,
            most_projections: 0,
            kernels: Vec::new(),
        }
    }

    pub fn add_modelled(&mut self, time_us: f64) {
        self.modelled_us += time_us;
    }

    pub fn projected(&mut self, times: usize) {
        self.most_projections = self.most_projections.max(times);
    }

    pub fn used(&mut self, choice: &Arc<Choice>) {
        let is_same =
            |one: &Arc<Choice>| one.kernel().name() == choice.kernel().name() && one.config == choice.config;
        if !self.kernels.iter().any(is_same) {
            self.kernels.push(Arc::clone(choice));
        }
    }

    /// Waits for the device, and adds the time since the previous phase to `phase`.
    pub fn end_phase(&mut self, device: &mut Resident, phase: Phase) -> Result<(), RuntimeError> {
        device.session()?.synchronize()?;
        let (measured_us, modelled_us) = self.restart();
        self.phases_us[phase as usize] += match self.evidence(phase) {
            Evidence::Measured => measured_us,
            Evidence::Modelled => modelled_us,
        };
        Ok(())
    }

    /// Counts the time since the previous phase as preparation, and keeps the kernels that `warm_up` used.
    pub fn end_preparation(&mut self, warm_up: &Self) {
        self.preparation_us += self.restart().0;
        warm_up.kernels.iter().for_each(|choice| self.used(choice));
    }

    pub fn time_us(&self) -> f64 {
        self.phases_us.iter().sum()
    }

    pub fn phases(&self) -> Vec<PhaseTime> {
        let timed = |(phase, name): (Phase, &'static str)| PhaseTime {
            name,
            time_us: self.phases_us[phase as usize],
            evidence: self.evidence(phase),
        };
        PHASES.into_iter().map(timed).filter(|phase| phase.time_us > 0.0).collect()
    }

    fn evidence(&self, phase: Phase) -> Evidence {
        if self.is_present || phase == Phase::ShiftedQr { Evidence::Measured } else { Evidence::Modelled }
    }

    fn restart(&mut self) -> (f64, f64) {
        let since = std::mem::replace(&mut self.since, Instant::now());
        ((self.since - since).as_secs_f64() * 1e6, std::mem::take(&mut self.modelled_us))
    }
}
