//! The two ways to invert a diagonal block. Every step of the factorisation waits for one.

mod device;
mod host;
mod pivoted;

use std::time::Duration;

use half::f16;

use super::HplError;
use super::kernels::Kernels;
use super::local::LocalSystem;
use super::rank::Rank;
use crate::runtime::Buffer;
pub(super) use device::steps;

/// Where the diagonal blocks are inverted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    /// In FP64 with row exchanges, which a user's matrix may need.
    Host,
    /// In FP32 with none, as the benchmark allows.
    Device,
}

/// Every rank makes these calls for every block. Work that it queues between `start` and `finish` hides the wait.
pub(super) trait Inverter {
    fn place(&self) -> Place;

    /// `own` is diagonal block `k`, on the rank that holds it.
    fn start(&mut self, rank: &mut Rank, k: usize, own: Option<Buffer>) -> Result<(), HplError>;

    /// Leaves L's inverse and U's on the devices that need them, and gives the factors that scale them back.
    fn finish(&mut self, rank: &mut Rank, k: usize) -> Result<[f64; 2], HplError>;

    /// Sends what is left in the queue, and gives [`super::factor::Factors::roundings`].
    fn roundings(&mut self, rank: &mut Rank) -> Result<Vec<f64>, HplError>;

    fn host_time(&self) -> Duration {
        Duration::ZERO
    }
}

/// Allocates and compiles, so call it before the clock starts.
pub(super) fn open(
    rank: &mut Rank,
    system: &LocalSystem,
    kernels: &Kernels,
) -> Result<Box<dyn Inverter>, HplError> {
    let shifts = rank.layout.indices(rank.layout.rows).map(|row| system.shift(row)).collect();
    Ok(match &kernels.invert {
        Some(kernel) => Box::new(device::OnDevice::open(rank, kernel, shifts)?),
        None => Box::new(host::OnHost::new(rank.layout.nb, shifts)),
    })
}

/// The factor that takes `rounded` back to `exact`, or one where it underflowed.
fn rounding(exact: f64, rounded: f16) -> f64 {
    if rounded.is_normal() { exact / rounded.to_f64() } else { 1.0 }
}
