//! Refinement in FP64 by flexible GMRES, which allows for a preconditioner that rounds.

use faer::{Col, ColRef};

use super::HplError;

/// The benchmark's test: the scaled residual must end below this, within this many iterations.
pub(crate) const THRESHOLD: f64 = 16.0;
const MAX_ITERATIONS: usize = 50;

/// A system and an approximate inverse of its matrix.
pub(super) trait Preconditioned {
    fn rhs(&self) -> ColRef<'_, f64>;
    fn multiply(&mut self, x: ColRef<f64>) -> Result<Col<f64>, HplError>;
    fn precondition(&mut self, r: ColRef<f64>) -> Result<Col<f64>, HplError>;
    fn scaled_residual(&self, x: ColRef<f64>, r: ColRef<f64>) -> f64;
}

pub(super) struct Refined {
    pub x: Col<f64>,
    /// The scaled residual from the factors alone, then after each iteration. Only the first and the last of each
    /// cycle are computed afresh; those between are GMRES's estimates.
    pub residuals: Vec<f64>,
}

/// Iterates until the scaled residual should be down to `aim`, and starts again if it then fails the test.
pub(super) fn refine(
    system: &mut impl Preconditioned,
    aim: f64,
    mut progress: impl FnMut(&[f64]),
) -> Result<Refined, HplError> {
    let b = system.rhs().to_owned();
    let (mut x, mut residuals) = (system.precondition(b.as_ref())?, Vec::new());
    loop {
        let r = &b - system.multiply(x.as_ref())?;
        let (scaled, enough) = (
            system.scaled_residual(x.as_ref(), r.as_ref()),
            if residuals.is_empty() { aim } else { THRESHOLD },
        );
        residuals.pop();
        residuals.push(scaled);
        progress(&residuals);
        if scaled < enough || !scaled.is_finite() || residuals.len() > MAX_ITERATIONS {
            return Ok(Refined { x, residuals });
        }
        let mut cycle = Cycle::new(r);
        loop {
            let estimate = scaled * cycle.step(system)?;
            residuals.push(estimate);
            if estimate < aim || !estimate.is_finite() || residuals.len() > MAX_ITERATIONS {
                break;
            }
            progress(&residuals);
        }
        x += cycle.correction();
    }
}

/// Arnoldi's process on one residual, with the Hessenberg matrix rotated to a triangle as it grows.
struct Cycle {
    length: f64,
    basis: Vec<Col<f64>>,
    /// The preconditioned basis.
    directions: Vec<Col<f64>>,
    columns: Vec<Vec<f64>>,
    /// Cosine and sine.
    rotations: Vec<(f64, f64)>,
    /// The unit residual, rotated alike.
    rotated: Vec<f64>,
}

impl Cycle {
    fn new(r: Col<f64>) -> Self {
        let length = r.norm_l2();
        Self {
            length,
            basis: vec![r / length],
            directions: Vec::new(),
            columns: Vec::new(),
            rotations: Vec::new(),
            rotated: vec![1.0],
        }
    }

    /// Gives the share of the residual that is left.
    fn step(&mut self, system: &mut impl Preconditioned) -> Result<f64, HplError> {
        let j = self.columns.len();
        let direction = system.precondition(self.basis[j].as_ref())?;
        let mut w = system.multiply(direction.as_ref())?;
        let mut column = Vec::new();
        for v in &self.basis {
            let along: f64 = v.iter().zip(w.iter()).map(|(v, w)| v * w).sum();
            w.iter_mut().zip(v.iter()).for_each(|(w, v)| *w -= along * v);
            column.push(along);
        }
        for (i, (cos, sin)) in self.rotations.iter().enumerate() {
            (column[i], column[i + 1]) =
                (cos * column[i] + sin * column[i + 1], cos * column[i + 1] - sin * column[i]);
        }
        let rest = w.norm_l2();
        let length = column[j].hypot(rest);
        let (cos, sin) = (column[j] / length, rest / length);
        column[j] = length;
        self.rotated.push(-sin * self.rotated[j]);
        self.rotated[j] *= cos;
        self.rotations.push((cos, sin));
        self.columns.push(column);
        self.directions.push(direction);
        self.basis.push(w / rest);
        Ok(self.rotated[j + 1].abs())
    }

    fn correction(mut self) -> Col<f64> {
        let mut correction = Col::zeros(self.basis[0].nrows());
        for (j, column) in self.columns.iter().enumerate().rev() {
            let weight = self.rotated[j] / column[j];
            self.rotated.iter_mut().zip(column).for_each(|(left, entry)| *left -= weight * entry);
            correction += &self.directions[j] * (self.length * weight);
        }
        correction
    }
}
