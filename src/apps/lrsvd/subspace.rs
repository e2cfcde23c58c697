//! The steps of a decomposition in a subspace of one width. Every basis is stored as rows.

use super::kernels::{Basis, Lanczos, Padded, Random};
use super::profile::{Phase, Profile};
use super::request::Request;
use super::{LrsvdError, shifted_qr};
use crate::apps::Workbench;
use crate::apps::matrix::Matrix;
use crate::apps::matrix::resident::Resident;
use crate::blas::Product;
use crate::runtime::{RuntimeError, Session};

/// The matrix on the device, scaled by a power of two to a Frobenius norm near 1.
#[derive(Clone, Copy)]
pub(super) struct Scaled {
    pub rows: Padded,
    pub is_zero: bool,
    /// No more than its largest singular value, unless it is zero.
    pub least_norm: f64,
}

/// The right operand of a product.
#[derive(Clone, Copy)]
enum By {
    Plain(Padded),
    Transposed(Padded),
}

pub(super) struct Subspace<'a> {
    device: Resident<'a>,
    pub width: usize,
    matrix: Padded,
    n_loop: usize,
    seed: u64,
    random: Random,
    /// Q, and P, which spans the rows of B.
    left: Basis,
    right: Basis,
    /// B = Q A, until V takes its place.
    projected: Padded,
    /// The residuals, and at the end U.
    images: Padded,
    /// Holds the core, C = B Pᵀ.
    lanczos: Lanczos,
    /// The bidiagonal matrix's right singular vectors; then the core's, and their images under it.
    rotation: Padded,
    core_right: Padded,
    core_left: Basis,
}

impl<'a> Subspace<'a> {
    pub fn new(
        bench: &'a mut Workbench,
        profile: &mut Profile,
        request: &Request,
        matrix: Scaled,
        width: usize,
    ) -> Result<Self, LrsvdError> {
        let Request { rows, columns, options, .. } = *request;
        let mut device = Resident::new(bench);
        let random = Random::new(&mut device, profile, Padded::elements(width, rows.max(columns)))?;
        Ok(Self {
            left: Basis::new(&mut device, profile, [width, rows], &random)?,
            right: Basis::new(&mut device, profile, [width, columns], &random)?,
            projected: Padded::zeros(&mut device, width, columns)?,
            images: Padded::zeros(&mut device, width, rows)?,
            lanczos: Lanczos::new(&mut device, profile, width, &random, options.n_loop, matrix.least_norm)?,
            rotation: Padded::zeros(&mut device, width, width)?,
            core_right: Padded::zeros(&mut device, width, width)?,
            core_left: Basis::new(&mut device, profile, [width, width], &random)?,
            matrix: matrix.rows,
            n_loop: options.n_loop,
            seed: options.seed,
            device,
            width,
            random,
        })
    }

    /// Launches every kernel as the real run will, so that none is compiled on its clock.
    pub fn warm_up(&mut self, profile: &mut Profile, with_residuals: bool) -> Result<(), LrsvdError> {
        self.sketch(profile)?;
        self.ritz(profile, 1)?;
        if with_residuals {
            self.residuals(profile)?;
        }
        self.finish(profile)
    }

    /// The first QB decomposition, from random vectors.
    pub fn sketch(&mut self, profile: &mut Profile) -> Result<(), LrsvdError> {
        self.random.fill(&mut self.device, profile, self.seed)?;
        self.decompose_from(profile, Padded { buffer: self.random.numbers, ..self.right.vectors })
    }

    /// A power iteration.
    pub fn iterate(&mut self, profile: &mut Profile) -> Result<(), LrsvdError> {
        self.decompose_from(profile, self.right.vectors)
    }

    fn decompose_from(&mut self, profile: &mut Profile, start: Padded) -> Result<(), LrsvdError> {
        self.multiply(profile, start, By::Transposed(self.matrix), self.left.vectors)?;
        profile.end_phase(&mut self.device, Phase::Products)?;
        self.left.orthonormalise(&mut self.device, profile, self.n_loop)?;
        profile.end_phase(&mut self.device, Phase::Orthogonalisation)?;

        self.multiply(profile, self.left.vectors, By::Plain(self.matrix), self.projected)?;
        self.device.session()?.copy(self.right.vectors.buffer, self.projected.buffer)?;
        profile.end_phase(&mut self.device, Phase::Products)?;
        self.right.orthonormalise(&mut self.device, profile, self.n_loop)?;
        Ok(profile.end_phase(&mut self.device, Phase::Orthogonalisation)?)
    }

    /// The singular values of B. Leaves its right vectors in place of it.
    pub fn singular_values(&mut self, profile: &mut Profile) -> Result<Vec<f64>, LrsvdError> {
        self.ritz(profile, self.width)
    }

    fn ritz(&mut self, profile: &mut Profile, steps: usize) -> Result<Vec<f64>, LrsvdError> {
        let core = self.lanczos.matrix;
        self.multiply(profile, self.projected, By::Transposed(self.right.vectors), core)?;
        profile.end_phase(&mut self.device, Phase::Products)?;
        let bidiagonal = self.lanczos.run(&mut self.device, profile, steps)?;
        profile.end_phase(&mut self.device, Phase::Lanczos)?;

        let (values, vectors) = shifted_qr::right_singular(&bidiagonal, self.rotation.ld);
        self.device.session()?.upload(self.rotation.buffer.slice(0, vectors.len() as u64)?, &vectors)?;
        profile.end_phase(&mut self.device, Phase::ShiftedQr)?;

        self.multiply(profile, self.rotation, By::Plain(self.lanczos.basis), self.core_right)?;
        self.multiply(profile, self.core_right, By::Transposed(core), self.core_left.vectors)?;
        self.multiply(profile, self.core_right, By::Plain(self.right.vectors), self.projected)?;
        profile.end_phase(&mut self.device, Phase::Products)?;
        Ok(values)
    }

    /// `|A v - σ u|` for each singular value. The other residual, `|Aᵀ u - σ v|`, is zero by construction.
    pub fn residuals(&mut self, profile: &mut Profile) -> Result<Vec<f64>, LrsvdError> {
        let gram = self.rotation;
        self.multiply(profile, self.projected, By::Transposed(self.matrix), self.images)?;
        self.multiply_add(profile, self.core_left.vectors, By::Plain(self.left.vectors), -1.0, self.images)?;
        self.multiply(profile, self.images, By::Transposed(self.images), gram)?;
        let squares = self.device.session()?.download::<f32>(gram.buffer)?;
        profile.end_phase(&mut self.device, Phase::Residuals)?;
        Ok(squares
            .iter()
            .step_by(gram.ld + 1)
            .take(self.width)
            .map(|square| f64::from(*square).sqrt())
            .collect())
    }

    /// Makes U. Orthonormalising the images, largest first, holds even where a value is only rounding.
    pub fn finish(&mut self, profile: &mut Profile) -> Result<(), LrsvdError> {
        self.core_left.orthonormalise(&mut self.device, profile, self.n_loop)?;
        profile.end_phase(&mut self.device, Phase::Orthogonalisation)?;
        self.multiply(profile, self.core_left.vectors, By::Plain(self.left.vectors), self.images)?;
        self.device.blas.choices().iter().for_each(|choice| profile.used(choice));
        Ok(profile.end_phase(&mut self.device, Phase::Products)?)
    }

    /// The first `rank` columns of U and of V.
    pub fn factors(&mut self, rank: usize) -> Result<[Matrix; 2], RuntimeError> {
        let mut fetch = |from: Padded| {
            let rows =
                self.device.session()?.download::<f32>(from.buffer.slice(0, (rank * from.ld) as u64)?)?;
            Ok::<_, RuntimeError>(Matrix::from_fn(from.length, rank, |row, column| {
                rows[column * from.ld + row]
            }))
        };
        Ok([fetch(self.images)?, fetch(self.projected)?])
    }

    pub fn session(&mut self) -> Result<&mut Session, RuntimeError> {
        self.device.session()
    }

    fn multiply(&mut self, profile: &mut Profile, a: Padded, b: By, c: Padded) -> Result<(), LrsvdError> {
        self.multiply_add(profile, a, b, 0.0, c)
    }

    fn multiply_add(
        &mut self,
        profile: &mut Profile,
        a: Padded,
        by: By,
        beta: f32,
        c: Padded,
    ) -> Result<(), LrsvdError> {
        let (By::Plain(b) | By::Transposed(b)) = by;
        let trans_b = matches!(by, By::Transposed(_));
        let [lda, ldb, ldc] = [a, b, c].map(|operand| Some(operand.ld as u64));
        // The products with A take nearly all the time, and the small ones share their compiled kernels.
        let (rows, columns) = (self.matrix.count, self.matrix.length);
        let largest = if trans_b { [self.width, rows, columns] } else { [self.width, columns, rows] };
        let tuned_for = Some(largest.map(|size| size as u64));
        let plain = Product::new(c.count as u64, c.length as u64, a.length as u64);
        let blas = &mut self.device.blas;
        let before_us = blas.modelled_us();
        blas.sgemm_cube(
            &Product { trans_b, beta, lda, ldb, ldc, tuned_for, ..plain },
            a.buffer,
            b.buffer,
            c.buffer,
        )?;
        profile.add_modelled(blas.modelled_us() - before_us);
        Ok(())
    }
}
