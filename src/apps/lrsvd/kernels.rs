//! The driver's own kernels, and the checks that tell when one must be run again.

use super::LrsvdError;
use super::profile::Profile;
use crate::apps::matrix::resident::{Resident, configure};
use crate::device::Dtype;
use crate::runtime::{Buffer, Launch, RuntimeError};
use crate::space::Config;

pub(super) const MAX_LANCZOS_LOOPS: usize = 4;
/// The most that the `lanczos` kernel has.
const LANCZOS_PROGRAMS: usize = 32;
/// A pass gains two digits of a panel's conditioning or more, and FP32 has seven.
const MAX_PASSES: usize = 8;
/// A panel this near to orthonormal before its last pass is orthonormal to rounding after it.
const MAX_DEFECT: f32 = 0.25;
/// A vector that keeps this much of its length in a projection is orthogonal to rounding after it.
const MIN_KEPT: f32 = 0.9;
/// `random_fill` makes this many numbers at a time.
const RANDOM_BLOCK: usize = 4096;

/// Row vectors on the device, padded with zeros as the kernels need.
#[derive(Clone, Copy)]
pub(super) struct Padded {
    pub buffer: Buffer,
    pub count: usize,
    pub length: usize,
    pub ld: usize,
}

impl Padded {
    pub fn zeros(device: &mut Resident, count: usize, length: usize) -> Result<Self, RuntimeError> {
        let buffer = device.zeros(Dtype::Fp32, Self::elements(count, length))?;
        Ok(Self { buffer, count, length, ld: Self::ld(length) })
    }

    pub fn elements(count: usize, length: usize) -> usize {
        Self::height(count) * Self::ld(length)
    }

    pub fn height(count: usize) -> usize {
        count.next_multiple_of(Self::panel(count))
    }

    pub fn ld(length: usize) -> usize {
        length.next_multiple_of(64)
    }

    fn panel(count: usize) -> usize {
        count.next_power_of_two().clamp(16, 64)
    }
}

/// A loaded kernel, with the tensors that never change.
struct Bound {
    launch: Launch,
    modelled_us: f64,
}

impl Bound {
    fn new(
        device: &mut Resident,
        profile: &mut Profile,
        (name, sizes, variant): (&str, &[usize], Config),
        tensors: &[(&str, Buffer)],
    ) -> Result<Self, LrsvdError> {
        let configured = configure(device.blas.workbench(), name, Dtype::Fp32, sizes, &variant)?;
        profile.used(&configured.choice);
        let launch = device.load(&configured)?;
        let launch = tensors.iter().fold(launch, |launch, (name, buffer)| launch.tensor(name, *buffer));
        Ok(Self { launch, modelled_us: configured.modelled_us().unwrap_or(0.0) })
    }

    /// One request for a launch with each of `values` as the scalar `name`.
    fn series(
        &self,
        device: &mut Resident,
        profile: &mut Profile,
        name: &str,
        values: impl Iterator<Item = usize>,
    ) -> Result<(), RuntimeError> {
        let launches: Vec<_> = values.map(|value| self.launch.clone().scalar(name, value as i64)).collect();
        profile.add_modelled(self.modelled_us * launches.len() as f64);
        device.session()?.launch(&launches)
    }
}

/// Numbers uniform on (-1, 1): the sketch, and the noise that carries both other kernels past dependent vectors.
pub(super) struct Random {
    kernel: Bound,
    pub numbers: Buffer,
}

impl Random {
    pub fn new(device: &mut Resident, profile: &mut Profile, count: usize) -> Result<Self, LrsvdError> {
        let blocks = count.div_ceil(RANDOM_BLOCK);
        let numbers = device.zeros(Dtype::Fp32, blocks * RANDOM_BLOCK)?;
        let kernel =
            Bound::new(device, profile, ("random_fill", &[blocks], Config::new()), &[("numbers", numbers)])?;
        Ok(Self { kernel, numbers })
    }

    pub fn fill(&self, device: &mut Resident, profile: &mut Profile, seed: u64) -> Result<(), RuntimeError> {
        // The kernel's seed is a signed word.
        let folded = (seed ^ seed >> 31 ^ seed >> 62) & i32::MAX as u64;
        self.kernel.series(device, profile, "seed", std::iter::once(folded as usize))
    }
}

/// Vectors that can be made orthonormal in place, in their order.
pub(super) struct Basis {
    kernel: Bound,
    pub vectors: Padded,
    defects: Buffer,
}

impl Basis {
    pub fn new(
        device: &mut Resident,
        profile: &mut Profile,
        [count, length]: [usize; 2],
        random: &Random,
    ) -> Result<Self, LrsvdError> {
        let vectors = Padded::zeros(device, count, length)?;
        let defects = device.zeros(Dtype::Fp32, count.div_ceil(Padded::panel(count)))?;
        let tensors = [("basis", vectors.buffer), ("noise", random.numbers), ("defects", defects)];
        let kernel =
            Bound::new(device, profile, ("gram_schmidt", &[count, length], Config::new()), &tensors)?;
        Ok(Self { kernel, vectors, defects })
    }

    /// Gives each panel `n_loop` passes, and more from the first panel on for which those were too few.
    pub fn orthonormalise(
        &self,
        device: &mut Resident,
        profile: &mut Profile,
        n_loop: usize,
    ) -> Result<(), LrsvdError> {
        let (mut first, mut taken) = (0, 0);
        for passes in n_loop..=MAX_PASSES {
            let panels =
                (first..self.defects.len() as usize).flat_map(|panel| std::iter::repeat_n(panel, passes));
            self.kernel.series(device, profile, "panel", panels)?;
            taken += passes;
            let defects = device.session()?.download::<f32>(self.defects)?;
            first = defects.iter().take_while(|defect| **defect <= MAX_DEFECT).count();
            if first == defects.len() {
                profile.projected(taken);
                return Ok(());
            }
        }
        Err(LrsvdError::Breakdown { kernel: "gram_schmidt" })
    }
}

/// An upper bidiagonal matrix.
pub(super) struct Bidiagonal {
    pub diagonal: Vec<f64>,
    pub above: Vec<f64>,
}

/// Golub-Kahan-Lanczos on a square matrix. Only the right vectors are kept, and they alone are re-orthogonalised:
/// that is enough for the bidiagonal matrix to be backward stable (Barlow, 2013).
pub(super) struct Lanczos {
    /// For each number of projections, from the least.
    kernels: Vec<(usize, Bound)>,
    /// Whether one launch takes every step.
    is_resident: bool,
    pub matrix: Padded,
    pub basis: Padded,
    /// The alphas, betas and lengths, a padded row each.
    figures: Padded,
}

impl Lanczos {
    /// `least_norm` is a lower bound on the matrix's 2-norm, and above zero.
    pub fn new(
        device: &mut Resident,
        profile: &mut Profile,
        size: usize,
        random: &Random,
        n_loop: usize,
        least_norm: f64,
    ) -> Result<Self, LrsvdError> {
        let (matrix, basis) = (Padded::zeros(device, size, size)?, Padded::zeros(device, size, size)?);
        let figures = Padded::zeros(device, 4, size)?;
        let row = |index: usize| figures.buffer.slice((index * figures.ld) as u64, figures.ld as u64);
        let tensors = [
            ("matrix", matrix.buffer),
            ("noise", random.numbers),
            ("basis", basis.buffer),
            ("alphas", row(0)?),
            ("betas", row(1)?),
            ("lengths", row(2)?),
            ("left", row(3)?),
            ("pending", device.zeros(Dtype::Fp32, LANCZOS_PROGRAMS * matrix.ld.next_power_of_two())?),
        ];
        // A row of noise times this is as long as the matrix's rounding.
        let nudge = f64::from(f32::EPSILON) / 2.0 * least_norm * (3.0 / size as f64).sqrt();
        let bench = device.blas.workbench();
        let is_resident = bench.is_present()
            && !bench.device().is_ascend()
            && bench.device().vector_cores as usize >= LANCZOS_PROGRAMS;
        let mut kernels = Vec::new();
        for loops in n_loop.max(2)..=MAX_LANCZOS_LOOPS {
            let variant = Config::from([
                ("n_loop".to_owned(), (loops as i64).into()),
                ("resident".to_owned(), is_resident.into()),
            ]);
            let Bound { launch, modelled_us } =
                Bound::new(device, profile, ("lanczos", &[size], variant), &tensors)?;
            kernels.push((
                loops,
                Bound { launch: launch.scalar("nudge", nudge).scalar("step", 0), modelled_us },
            ));
        }
        Ok(Self { kernels, is_resident, matrix, basis, figures })
    }

    /// Takes the first `steps` steps, and all again with one more projection if a vector was not left orthogonal.
    pub fn run(
        &self,
        device: &mut Resident,
        profile: &mut Profile,
        steps: usize,
    ) -> Result<Bidiagonal, LrsvdError> {
        // Two are too few for a matrix that is singular to rounding, and the bases will have shown that.
        let least = profile.most_projections.min(3);
        for (loops, kernel) in self.kernels.iter().filter(|(loops, _)| *loops >= least) {
            let (scalar, values) =
                if self.is_resident { ("steps", steps..steps + 1) } else { ("step", 0..steps) };
            kernel.series(device, profile, scalar, values)?;
            let figures = device
                .session()?
                .download::<f32>(self.figures.buffer.slice(0, 3 * self.figures.ld as u64)?)?;
            let [alphas, betas, lengths] = [0, 1, 2].map(|row| &figures[row * self.figures.ld..][..steps]);
            let is_orthogonal =
                betas[1..].iter().zip(lengths).all(|(after, before)| after / before >= MIN_KEPT);
            if is_orthogonal && figures.iter().all(|figure| figure.is_finite()) {
                profile.projected(*loops);
                let widen = |values: &[f32]| values.iter().copied().map(f64::from).collect();
                return Ok(Bidiagonal { diagonal: widen(alphas), above: widen(&betas[1..]) });
            }
        }
        Err(LrsvdError::Breakdown { kernel: "lanczos" })
    }
}
