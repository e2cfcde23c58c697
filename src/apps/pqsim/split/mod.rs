//! A state split over ranks on its highest qubits, and a circuit cut into stages that need no others' amplitudes.
//! Knows no device.

mod stages;
#[cfg(test)]
mod tests;

use super::error::PqsimError;
use crate::apps::projection::Links;

pub(super) use stages::Stage;

pub(super) const AMPLITUDE_BYTES: u64 = 8;
/// A smaller state is padded to the largest tile, so that every configuration serves it.
const MIN_LOCAL_QUBITS: usize = 13;
/// Amplitudes travel in parcels of an eighth of a rank's share, up to 128 MiB.
const MAX_PARCEL_QUBITS: usize = 24;
/// More than a batch of tables takes.
const TABLE_BYTES: u64 = 32 << 20;

/// An amplitude's index is its rank, then its place there. Qubits beyond the circuit's stay 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    pub local: usize,
    pub global: usize,
}

impl Split {
    pub fn new(qubits: usize, ranks: usize) -> Result<Self, PqsimError> {
        let global = ranks.ilog2().min(MIN_LOCAL_QUBITS as u32) as usize;
        if ranks != 1 << global {
            return Err(PqsimError::Circuit(format!(
                "a state is split over 1, 2, 4 and so on to 8192 ranks, not {ranks}; start {}",
                1 << global
            )));
        }
        Ok(Self { local: qubits.saturating_sub(global).max(MIN_LOCAL_QUBITS), global })
    }

    pub fn ranks(&self) -> usize {
        1 << self.global
    }

    /// In amplitudes. A rank has room for two.
    pub fn parcel(&self) -> u64 {
        1 << (self.local - 3).min(MAX_PARCEL_QUBITS)
    }

    /// On each rank: its share, a sum for each chunk of that, the tables and the parcels.
    pub fn bytes_needed(&self) -> u64 {
        let (share, parcels) = (AMPLITUDE_BYTES << self.local, if self.global > 0 { 2 } else { 0 });
        share + share / 4096 + TABLE_BYTES + parcels * AMPLITUDE_BYTES * self.parcel()
    }

    /// To exchange so many qubits, a rank cuts its share in 2^`qubits` and sends all but one piece.
    pub fn exchange_bytes(&self, qubits: usize) -> f64 {
        ((AMPLITUDE_BYTES << self.local) - (AMPLITUDE_BYTES << (self.local - qubits))) as f64
    }

    pub fn exchange_us(&self, qubits: usize, links: &Links) -> f64 {
        let parcel = (AMPLITUDE_BYTES * self.parcel().min(1 << (self.local - qubits))) as f64;
        self.exchange_bytes(qubits) / parcel * links.send_us(parcel, self.ranks())
    }

    /// In an exchange of these bits of a rank's number, the ranks that `rank` trades with, each with the piece of
    /// its share that they trade. Every rank's nth partner has it as its own nth.
    pub fn partners(&self, bits: &[u8], rank: usize) -> impl Iterator<Item = (usize, u64)> {
        let own: u64 = bits.iter().zip(0..).map(|(bit, at)| (rank as u64 >> bit & 1) << at).sum();
        (1..1u64 << bits.len()).map(move |difference| {
            let flipped: u64 = bits.iter().zip(0..).map(|(bit, at)| (difference >> at & 1) << bit).sum();
            (rank ^ flipped as usize, own ^ difference)
        })
    }
}
