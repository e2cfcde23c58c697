//! Where each rank's time went, what it sent, and the memory and energy that it took.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Job;
use crate::runtime::energy::{Counters, Energy, Meter};
use crate::runtime::{RuntimeError, Session, Target};

/// The three times add up to the rank's wall clock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RankAccount {
    pub rank: usize,
    /// Giving the device work, and waiting for it.
    pub compute_us: f64,
    /// Sending and waiting for other ranks, while the device had nothing to do.
    pub communication_us: f64,
    /// The driver's own work, during which queued kernels may run.
    pub host_us: f64,
    /// From device buffers. A broadcast counts at its root, once for each receiver.
    pub bytes_sent: u64,
    /// In collectives on the host's data, counted in the same way.
    pub host_bytes_sent: u64,
    /// The most that its buffers took at once, since the worker started.
    pub peak_device_bytes: u64,
    pub hostname: String,
    /// Where the device has counters, and the run was long enough for them.
    pub energy: Option<Energy>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Accounts {
    /// What carried device buffers: `mpi`, `hccl` or `nccl`. One rank has none.
    pub transport: Option<String>,
    /// Energy to solution, measured: that of all the devices, or none.
    pub energy_j: Option<f64>,
    pub per_rank: Vec<RankAccount>,
}

/// The part of the books that the worker does not keep.
#[derive(Default)]
pub(in crate::runtime) struct Metering {
    counters: Option<Counters>,
    meter: Option<Meter>,
    stopped: Option<RankAccount>,
}

impl Metering {
    /// Only drivers on the command line report energy, and reading an NPU's keeps a thread busy.
    pub(super) fn start(target: &Target) -> Self {
        let device = Job::current().local_rank % target.toolchain.units.len().max(1);
        let counters = Job::is_entered().then(|| Counters::open(target, &[device]).ok()).flatten();
        Self { meter: counters.as_ref().map(Counters::start), counters, stopped: None }
    }
}

impl Session {
    /// Starts the books afresh on every rank, so that they leave out setting up and compiling.
    pub(crate) fn open_account(&mut self) -> Result<(), RuntimeError> {
        self.synchronize()?;
        self.barrier(&self.world())?;
        self.metering.stopped = None;
        self.simulated.iter_mut().for_each(|simulated| simulated.busy = Default::default());
        self.metering.meter = self.metering.counters.as_ref().map(Counters::start);
        self.ask(json!({"op": "open_account"}))
    }

    /// Leaves out what follows, such as checking and writing the results.
    pub(crate) fn stop_account(&mut self) -> Result<(), RuntimeError> {
        self.metering.stopped = Some(self.own_account()?);
        Ok(())
    }

    /// Every rank's account. This ends the job's communication.
    pub(crate) fn close_account(&mut self) -> Result<Accounts, RuntimeError> {
        let (world, own) = (self.world(), self.own_account()?);
        let gathered = self.all_gather(&world, json!(own).to_string().as_bytes())?;
        let per_rank =
            gathered.iter().map(|text| serde_json::from_slice(text)).collect::<Result<Vec<_>, _>>();
        let per_rank = per_rank.map_err(|_| RuntimeError::Ranks("they run different versions".to_owned()))?;
        let transport = if world.size > 1 { self.ask_ranks(json!({"op": "leave"}), &[])?.0 } else { None };
        Ok(Accounts { transport, energy_j: joules(&per_rank), per_rank })
    }

    fn own_account(&mut self) -> Result<RankAccount, RuntimeError> {
        self.synchronize()?;
        if let Some(stopped) = self.metering.stopped.take() {
            return Ok(stopped);
        }
        let energy = self.metering.meter.take().and_then(|meter| meter.read());
        let booked: RankAccount = self.ask(json!({"op": "account", "rank": self.world().rank}))?;
        // To the worker, the simulator's work looks like the driver's.
        let busy_us = self
            .simulated
            .as_ref()
            .map_or(0.0, |simulated| 1e6 * simulated.busy.as_secs_f64())
            .min(booked.host_us);
        Ok(RankAccount {
            energy,
            compute_us: booked.compute_us + busy_us,
            host_us: booked.host_us - busy_us,
            ..booked
        })
    }
}

/// Ranks that share a device, or a card, read the same counter.
fn joules(ranks: &[RankAccount]) -> Option<f64> {
    let mut counters = BTreeMap::new();
    for RankAccount { hostname, energy, .. } in ranks {
        let energy = energy.as_ref()?;
        counters.entry((hostname, &energy.source)).or_insert(energy.joules);
    }
    Some(counters.values().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_counter_is_added_once_and_a_partial_sum_is_none() {
        let rank = |hostname: &str, card: Option<&str>| {
            let energy =
                card.map(|card| json!({"joules": 10, "within_joules": 1, "seconds": 1, "source": card}));
            let account = json!({
                "rank": 0, "compute_us": 0, "communication_us": 0, "host_us": 0, "bytes_sent": 0,
                "host_bytes_sent": 0, "peak_device_bytes": 0, "hostname": hostname, "energy": energy
            });
            serde_json::from_value(account).unwrap()
        };
        let ranks =
            [("a", "0"), ("a", "0"), ("a", "1"), ("b", "0")].map(|(host, card)| rank(host, Some(card)));
        assert_eq!(joules(&ranks), Some(30.0));
        assert_eq!(joules(&[rank("a", Some("0")), rank("a", None)]), None);
    }
}
