//! A state on its device, and what can be read from it.

use std::ops::Range;
use std::path::Path;

use num_complex::Complex32;

use super::error::PqsimError;
use super::pauli::{CHUNK_NUMBERS, CHUNK_QUBITS, Pauli};
use super::plan::Report;
use super::split::Split;
use super::tuning::pauli_kernel;
use crate::apps::{OutputFile, Workbench, npy};
use crate::device::Dtype;
use crate::runtime::ranks::{Group, Reduce};
use crate::runtime::{Buffer, Launch, Loaded};
use crate::workbench::Configured;

/// Amplitudes go to a file in pieces of 64 MiB.
const PIECE: u64 = 1 << 23;
/// Tensor cores truncate, which shrinks the norm by about 1e-7 a fused gate. Ten times that is a fault.
const DRIFT_PER_GATE: f64 = 2e-6;

/// A circuit's final state, normalised. It stays in the device's memory until this is dropped.
pub struct State<'a> {
    pub(super) bench: &'a mut Workbench,
    pub(super) report: Report,
    pub(super) world: Group,
    pub(super) split: Split,
    /// This rank's share.
    pub(super) amplitudes: Buffer,
    /// Where other ranks' parcels arrive.
    pub(super) landings: Vec<Buffer>,
    /// Each chunk's sum of squares.
    pub(super) weights: Vec<f32>,
    /// The `statevector_pauli` kernel's signs, partners and sums.
    pauli_tables: [Buffer; 3],
    /// That kernel as loaded so far, for strings with an X or a Y, and for those without.
    pauli_programs: [Option<Loaded>; 2],
    buffers: Vec<Buffer>,
    programs: Vec<Loaded>,
}

impl<'a> State<'a> {
    /// |0…0⟩.
    pub(super) fn ground(bench: &'a mut Workbench, split: Split, report: Report) -> Result<Self, PqsimError> {
        let amplitudes = bench.session()?.alloc(Dtype::Fp32, 2 << split.local)?;
        let mut state = Self {
            world: bench.world(),
            bench,
            report,
            split,
            amplitudes,
            landings: Vec::new(),
            weights: Vec::new(),
            pauli_tables: [amplitudes; 3],
            pauli_programs: [None, None],
            buffers: vec![amplitudes],
            programs: Vec::new(),
        };
        state.pauli_tables = [
            state.scratch(Dtype::Fp32, CHUNK_NUMBERS as u64)?,
            state.scratch(Dtype::Int32, CHUNK_NUMBERS as u64 + 1)?,
            state.scratch(Dtype::Fp32, 1 << (split.local - CHUNK_QUBITS))?,
        ];
        if split.global > 0 {
            let mut landing = || state.scratch(Dtype::Fp32, 2 * split.parcel());
            state.landings = vec![landing()?, landing()?];
        }
        if state.world.is_root() {
            state.bench.session()?.upload(amplitudes.slice(0, 1)?, &[1f32])?;
        }
        Ok(state)
    }

    /// A buffer that is freed with the state.
    pub(super) fn scratch(&mut self, dtype: Dtype, length: u64) -> Result<Buffer, PqsimError> {
        let buffer = self.bench.session()?.alloc(dtype, length)?;
        self.buffers.push(buffer);
        Ok(buffer)
    }

    /// Loads a kernel for as long as the state lives, and notes its configuration.
    pub(super) fn load(&mut self, kernel: &Configured) -> Result<Loaded, PqsimError> {
        let used = (kernel.choice.kernel().name(), &kernel.choice.config);
        if !self.report.kernels.iter().any(|noted| (noted.kernel().name(), &noted.config) == used) {
            self.report.kernels.push(kernel.choice.clone());
        }
        let program = self.bench.session()?.load(&kernel.instance)?;
        self.programs.push(program.clone());
        Ok(program)
    }

    /// Uploads a string's tables, and gives the launch that sums it.
    fn pauli_launch(&mut self, pauli: &Pauli, stored_flips: u64) -> Result<Launch, PqsimError> {
        let slot = usize::from(pauli.is_diagonal());
        let program = match self.pauli_programs[slot].clone() {
            Some(program) => program,
            None => self.load(&pauli_kernel(self.bench, self.split.local, pauli.is_diagonal())?)?,
        };
        let [signs, partners, sums] = self.pauli_tables;
        let session = self.bench.session()?;
        session.upload(signs, &pauli.signs_within_chunk())?;
        session.upload(partners, &pauli.partners(stored_flips))?;
        let launch = Launch::of(self.pauli_programs[slot].insert(program)).tensor("state", self.amplitudes);
        Ok(launch.tensor("signs", signs).tensor("partners", partners).tensor("sums", sums))
    }

    pub(super) fn norm_launch(&mut self) -> Result<Launch, PqsimError> {
        self.pauli_launch(&Pauli::default(), 0)
    }

    /// After [`Self::norm_launch`] has been launched.
    pub(super) fn read_norm(&mut self) -> Result<(), PqsimError> {
        self.weights = self.bench.session()?.download(self.pauli_tables[2])?;
        let norm = self.over_all_ranks(Pauli::default().total(0, &self.weights))?.sqrt();
        self.report.norm = Some(norm);
        let plausible = norm.ln().abs() <= DRIFT_PER_GATE * (self.report.fused_gates + 1) as f64;
        if plausible { Ok(()) } else { Err(PqsimError::Norm(norm)) }
    }

    fn over_all_ranks(&mut self, own: f64) -> Result<f64, PqsimError> {
        let mut sum = [own];
        self.bench.session()?.all_reduce(&self.world, Reduce::Sum, &mut sum)?;
        Ok(sum[0])
    }

    fn norm(&self) -> f64 {
        self.report.norm.unwrap_or(1.0)
    }

    /// What was run, with which configurations, and how long it took.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The amplitudes of a range of basis states. Qubit 0 is the lowest bit of a basis state, as in Qiskit.
    pub fn amplitudes(&mut self, range: Range<u64>) -> Result<Vec<Complex32>, PqsimError> {
        let qubits = self.report.qubits;
        if range.start > range.end || range.end > 1 << qubits {
            return Err(PqsimError::Circuit(format!("{range:?} is not among the 2^{qubits} basis states")));
        }
        let first = (self.world.rank() as u64) << self.split.local;
        let [start, end] =
            [range.start, range.end].map(|at| at.saturating_sub(first).min(1 << self.split.local));
        let session = self.bench.session()?;
        let mut amplitudes: Vec<Complex32> =
            session.download(self.amplitudes.slice(2 * start, 2 * (end - start))?)?;
        if self.split.global > 0 {
            // Only rank 0 is given any.
            amplitudes = session.gather(&self.world, 0, &amplitudes)?.concat();
        }
        let scale = self.norm().recip() as f32;
        amplitudes.iter_mut().for_each(|amplitude| *amplitude *= scale);
        Ok(amplitudes)
    }

    /// Writes every amplitude as a NumPy array of `complex64`, never holding more than 64 MiB of them.
    pub fn write_npy(&mut self, path: impl AsRef<Path>) -> Result<(), PqsimError> {
        let (path, count) = (path.as_ref(), 1u64 << self.report.qubits);
        let failed = |source| PqsimError::Write { path: path.to_owned(), source };
        let mut pieces = (0..count).step_by(PIECE as usize).map(|start| start..count.min(start + PIECE));
        if !self.world.is_root() {
            return pieces.try_for_each(|piece| self.amplitudes(piece).map(drop));
        }
        let mut file = OutputFile::create(path).map_err(failed)?;
        npy::header::<Complex32>(&[count]).and_then(|header| file.write_all(&header)).map_err(failed)?;
        for piece in pieces {
            file.write_all(bytemuck::cast_slice(&self.amplitudes(piece)?)).map_err(failed)?;
        }
        file.finish().map_err(failed)
    }

    /// ⟨ψ|P|ψ⟩, summed on the device.
    pub fn expectation(&mut self, pauli: &Pauli) -> Result<f64, PqsimError> {
        if pauli.span() > self.report.qubits {
            let (last, qubits) = (pauli.span() - 1, self.report.qubits);
            return Err(PqsimError::Circuit(format!(
                "the Pauli string names qubit {last}, but there are {qubits}"
            )));
        }
        // Each half of this rank's share, by its number among the halves of the whole state.
        let (rank, half_qubits) = (self.world.rank() as u64, self.split.local - 1);
        let mut halves = [2 * rank, 2 * rank + 1];
        let (mut stored_flips, mut lent) = (pauli.flips(), Vec::new());
        let half_flips = pauli.flips() >> half_qubits;
        if half_flips > 1 {
            // The partners are on another rank. Each of the two keeps one half, and borrows that half's partner.
            let partner = rank ^ half_flips >> 1;
            let kept = if rank < partner { 0 } else { 1 ^ half_flips & 1 };
            halves[1 - kept as usize] = halves[kept as usize] ^ half_flips;
            stored_flips = stored_flips & ((1 << half_qubits) - 1) | 1 << half_qubits;
            lent.push((partner as usize, self.piece(1 - kept, 1)?));
        }
        self.trade(&lent)?;
        let launch = self.pauli_launch(pauli, stored_flips)?;
        self.bench.session()?.launch(&[launch])?;
        self.trade(&lent)?;
        let sums: Vec<f32> = self.bench.session()?.download(self.pauli_tables[2])?;
        let totals = sums.chunks(sums.len() / 2).zip(halves);
        let own = totals.map(|(sums, half)| pauli.total(half * sums.len() as u64, sums)).sum();
        Ok(self.over_all_ranks(own)? / self.norm().powi(2))
    }
}

impl Drop for State<'_> {
    fn drop(&mut self) {
        // A worker that cannot free has died, and its memory has gone with it.
        if let Ok(session) = self.bench.session() {
            let _ = self.buffers.drain(..).try_for_each(|buffer| session.free(buffer));
            let _ = self.programs.drain(..).try_for_each(|program| session.unload(program));
        }
    }
}
