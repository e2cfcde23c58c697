//! A GPU's running total of energy, which Volta and later have.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use nvml_wrapper::Nvml;

use crate::runtime::toolchain::Unit;

/// The total moves every 20 to 100 ms, by model.
pub const UPDATE: Duration = Duration::from_millis(100);
pub const SHORTEST_LOAD: Duration = Duration::from_millis(600);
/// How closely the moment of an update is known.
const POLL: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub struct Gpu {
    nvml: Arc<Nvml>,
    /// NVML numbers GPUs in another order than CUDA does, and ignores `CUDA_VISIBLE_DEVICES`.
    pub uuid: String,
}

impl Gpu {
    pub fn open(units: &[Unit], devices: &[usize]) -> Result<Vec<Self>, String> {
        let nvml = Arc::new(Nvml::init().map_err(|error| format!("NVML does not load: {error}"))?);
        let open = |index: &usize| {
            let uuid = units.get(*index).and_then(|unit| unit.uuid.clone());
            let uuid = uuid.ok_or_else(|| format!("the driver does not identify GPU {index}"))?;
            match nvml.device_by_uuid(uuid.as_str()).and_then(|device| device.total_energy_consumption()) {
                Ok(_) => Ok(Self { nvml: Arc::clone(&nvml), uuid }),
                Err(error) => Err(format!("NVML has no energy counter for GPU {index}: {error}")),
            }
        };
        devices.iter().map(open).collect()
    }

    pub fn joules(&self) -> Option<f64> {
        let device = self.nvml.device_by_uuid(self.uuid.as_str()).ok()?;
        Some(device.total_energy_consumption().ok()? as f64 / 1e3)
    }

    /// From one update to another, since the total is stale in between. `settled` is asked when the load ends.
    pub fn watts_under<T>(
        &self,
        load: impl FnOnce() -> T,
        settled: impl Fn() -> Instant,
    ) -> (T, Option<f64>) {
        let (stop, stopped) = channel::<()>();
        let watch = move || {
            let mut readings = Vec::new();
            while stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                readings.extend(self.joules().map(|joules| (Instant::now(), joules)));
            }
            readings
        };
        std::thread::scope(|scope| {
            let (watcher, result, since) = (scope.spawn(watch), load(), settled());
            drop(stop);
            (result, watcher.join().ok().and_then(|readings| watts_between_updates(&readings, since)))
        })
    }
}

fn watts_between_updates(readings: &[(Instant, f64)], since: Instant) -> Option<f64> {
    let updates = readings.windows(2).filter(|pair| pair[0].1 != pair[1].1 && pair[0].0 >= since);
    let mut updates = updates.map(|pair| pair[1]);
    let (first, last) = (updates.next()?, updates.next_back()?);
    Some((last.1 - first.1) / (last.0 - first.0).as_secs_f64()).filter(|watts| *watts > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn power_is_taken_between_updates_after_the_load_has_settled() {
        let began = Instant::now();
        let at = |ms: u64| began + Duration::from_millis(ms);
        // 100 W until 130 ms, then 500 W, in a total that moves at 30 ms and every 100 ms after.
        let total = |ms: u64| [0.0, 10.0, 20.0, 70.0, 120.0, 170.0, 220.0][(ms as usize + 70) / 100];
        let readings: Vec<_> = (0..600).map(|ms| (at(ms), total(ms))).collect();
        assert!((watts_between_updates(&readings, at(180)).unwrap() - 500.0).abs() < 1e-6);
        assert_eq!(watts_between_updates(&readings, at(480)), None);
    }
}
