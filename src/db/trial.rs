//! What became of one configuration. Trials are kept apart from winners, for resuming and for the model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Checked, Load, Objective};
use crate::device::Memory;
use crate::search::summarise;
use crate::simulator::Activity;
use crate::space::Config;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub config: Config,
    pub outcome: Outcome,
    /// Bytes of each on-chip memory in the fullest stage, where the compiler got that far.
    pub buffers: BTreeMap<Memory, u64>,
    /// Numerical checks that it passed.
    pub checks: Vec<Checked>,
    /// Loops that the compiler could not vectorise.
    #[serde(default)]
    pub scalar_loops: usize,
    /// In a sweep for energy, of a configuration that was quick enough to be metered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub loads: Vec<Load>,
    /// As in a record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_unknown: Option<String>,
    /// The digest of the program that was compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// A modelled time that the simulator gave, and not a `cost.toml`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_simulated: bool,
    /// Of a winner: the start of its simulated timeline.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Activity>,
}

impl Trial {
    pub fn new(config: Config, outcome: Outcome) -> Self {
        Self {
            config,
            outcome,
            buffers: BTreeMap::new(),
            checks: Vec::new(),
            scalar_loops: 0,
            loads: Vec::new(),
            warnings: Vec::new(),
            time_unknown: None,
            program: None,
            is_simulated: false,
            timeline: Vec::new(),
        }
    }

    /// None for a configuration that was dropped.
    pub fn time_us(&self) -> Option<f64> {
        match &self.outcome {
            Outcome::Measured { samples_us } => Some(summarise(samples_us).centre_us),
            Outcome::Modelled { time_us } => Some(*time_us),
            _ => None,
        }
    }

    pub fn samples_uj(&self) -> Vec<f64> {
        self.loads.iter().map(Load::energy_uj).collect()
    }

    /// None too for one that was not metered.
    pub fn energy_uj(&self) -> Option<f64> {
        let is_metered = !self.loads.is_empty() && matches!(self.outcome, Outcome::Measured { .. });
        is_metered.then(|| summarise(&self.samples_uj()).centre_us)
    }

    pub fn cost(&self, objective: Objective) -> Option<f64> {
        match objective {
            Objective::Time => self.time_us(),
            Objective::Energy => self.energy_uj(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Outcome {
    /// Compiled as asked, and timed on the device.
    Measured {
        samples_us: Vec<f64>,
    },
    /// Compiled as asked, with no device to time it on.
    Modelled {
        time_us: f64,
    },
    /// Fits only because the compiler turned multi-buffering off.
    Fallback,
    Overflow {
        memory: Memory,
        needed: u64,
        available: u64,
    },
    Illegal {
        reason: String,
    },
    /// The compiler refused it, or its launch raised an error.
    Error {
        reason: String,
    },
    /// It disagreed with the reference, or wrote outside its outputs.
    Wrong {
        reason: String,
    },
    Hung {
        seconds: u64,
    },
    Crashed {
        reason: String,
    },
}
