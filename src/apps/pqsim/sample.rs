//! Seeded samples, by inverting the cumulative distribution: among ranks, among chunks, then within one.

use num_complex::Complex32;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::error::PqsimError;
use super::pauli::CHUNK_QUBITS;
use super::state::State;
use super::tuning::sample_kernel;
use crate::device::Dtype;
use crate::runtime::Launch;
use crate::runtime::ranks::Reduce;

/// Counting more takes gigabytes.
pub(crate) const MAX_SHOTS: usize = 20_000_000;
/// Up to this, fetching the state is quicker than compiling a kernel: 32 MiB.
const MAX_QUBITS_ON_HOST: usize = 22;
const SHOTS_IN_A_LAUNCH: usize = 1 << 20;

/// Running sums of weights.
struct Cumulative(Vec<f64>);

impl Cumulative {
    fn of<T: Into<f64>>(weights: impl Iterator<Item = T>) -> Self {
        let add = |sum: &mut f64, weight: T| {
            *sum += weight.into();
            Some(*sum)
        };
        Self(weights.scan(0.0, add).collect())
    }

    fn total(&self) -> f64 {
        self.0.last().copied().unwrap_or(0.0)
    }

    /// The entry that lies `fraction` of the way through, below 1, and how far into it that is. It has weight.
    fn find(&self, fraction: f64) -> (usize, f64) {
        self.at_depth(fraction * self.total())
    }

    fn at_depth(&self, depth: f64) -> (usize, f64) {
        let depth = depth.min(self.total().next_down());
        let at = self.0.partition_point(|&sum| sum <= depth);
        (at, depth - at.checked_sub(1).map_or(0.0, |before| self.0[before]))
    }
}

/// The basis state at each of `fractions` of the way through a state's weight.
pub(super) fn draw<I: Iterator<Item = f64>>(
    amplitudes: &[Complex32],
    fractions: I,
) -> impl Iterator<Item = u64> + use<I> {
    let cumulative = Cumulative::of(amplitudes.iter().map(Complex32::norm_sqr));
    fractions.map(move |fraction| cumulative.find(fraction).0 as u64)
}

impl State<'_> {
    /// Draws basis states with their probabilities. [`Circuit::outcome`](super::Circuit::outcome) gives what a
    /// circuit's measurements read from one. The same seed gives the same samples.
    pub fn sample(&mut self, shots: usize, seed: u64) -> Result<Vec<u64>, PqsimError> {
        if shots > MAX_SHOTS {
            return Err(PqsimError::Circuit(format!("{shots} shots are past the limit of {MAX_SHOTS}")));
        }
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        // Not the numbers that `Circuit::random` draws from the same seed.
        rng.set_stream(1);
        let fractions: Vec<f64> = (0..shots).map(|_| rng.random()).collect();
        if self.report.qubits > MAX_QUBITS_ON_HOST || self.split.global > 0 {
            let parts = fractions.chunks(SHOTS_IN_A_LAUNCH).map(|part| self.sample_on_device(part));
            return Ok(parts.collect::<Result<Vec<_>, _>>()?.concat());
        }
        Ok(draw(&self.amplitudes(0..1 << self.report.qubits)?, fractions.into_iter()).collect())
    }

    fn sample_on_device(&mut self, fractions: &[f64]) -> Result<Vec<u64>, PqsimError> {
        let chunks = Cumulative::of(self.weights.iter().copied());
        let totals = self.bench.session()?.all_gather(&self.world, &[chunks.total()])?;
        let (ranks, rank) = (Cumulative::of(totals.into_iter().flatten()), self.world.rank());
        let found = fractions.iter().map(|&fraction| ranks.find(fraction)).enumerate();
        let (shots, places): (Vec<usize>, Vec<_>) = found
            .filter(|(_, (at, _))| *at == rank)
            .map(|(shot, (_, depth))| (shot, chunks.at_depth(depth)))
            .unzip();
        let mut samples = vec![0u64; fractions.len()];
        for (shot, pick) in shots.into_iter().zip(self.pick(&places)?) {
            samples[shot] = (rank as u64) << self.split.local | pick;
        }
        let summed: &mut [i64] = bytemuck::cast_slice_mut(&mut samples);
        self.bench.session()?.all_reduce(&self.world, Reduce::Sum, summed)?;
        Ok(samples)
    }

    /// The amplitude of this rank's share at each chunk and depth.
    fn pick(&mut self, places: &[(usize, f64)]) -> Result<Vec<u64>, PqsimError> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let configured = sample_kernel(self.bench, self.split.local, places.len())?;
        let launch = Launch::of(&self.load(&configured)?).tensor("state", self.amplitudes);
        let (in_chunks, at_depths): (Vec<i32>, Vec<f32>) =
            places.iter().map(|&(at, depth)| (at as i32, depth as f32)).unzip();
        let (session, shots) = (self.bench.session()?, places.len() as u64);
        let (chunks, floats) = (session.alloc(Dtype::Int32, shots)?, session.alloc(Dtype::Fp32, 2 * shots)?);
        let (depths, picks) = (floats.slice(0, shots)?, floats.slice(shots, shots)?);
        session.upload(chunks, &in_chunks)?;
        session.upload(depths, &at_depths)?;
        session.launch(&[launch.tensor("chunks", chunks).tensor("depths", depths).tensor("picks", picks)])?;
        let picked: Vec<f32> = session.download(picks)?;
        [chunks, floats].into_iter().try_for_each(|buffer| session.free(buffer))?;
        Ok(in_chunks
            .iter()
            .zip(picked)
            .map(|(&chunk, pick)| (chunk as u64) << CHUNK_QUBITS | (pick as u64 / 2))
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_with_no_weight_is_never_drawn() {
        let cumulative = Cumulative::of([0.0, 1.0, 0.0, 3.0, 0.0].into_iter());
        let found = [0.0, 0.2, 0.25, 1.0f64.next_down()].map(|fraction| cumulative.find(fraction).0);
        assert_eq!(found, [1, 1, 3, 3]);
        assert_eq!(cumulative.find(0.75), (3, 2.0));
    }
}
