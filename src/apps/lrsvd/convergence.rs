//! How far a subspace's singular values are from the matrix's, and how long it would take to close that.

use super::request::RESOLUTION;

#[derive(Clone, Copy, Debug)]
pub(super) struct Convergence {
    /// The largest, over the largest singular value.
    pub error: f64,
    /// Power iterations that are expected to bring every value within the accuracy. May be infinite.
    pub iterations: f64,
}

impl Convergence {
    /// Of the values that have a residual. `beyond` stands for the largest that the subspace leaves out.
    pub fn of(values: &[f64], residuals: &[f64], beyond: f64, accuracy: f64) -> Self {
        let mut convergence = Self { error: 0.0, iterations: 0.0 };
        for (&value, &residual) in values.iter().zip(residuals).filter(|_| values[0] > 0.0) {
            let ratio = if value > beyond { beyond / value } else { 1.0 };
            // Twice the gap theorem's bound, since `beyond` is itself too low until the subspace has settled.
            let error = (residual * residual / (value * (1.0 - ratio * ratio))).min(residual);
            let allowed = accuracy * value + RESOLUTION * values[0];
            convergence.error = convergence.error.max(error / values[0]);
            if error > allowed {
                // An iteration multiplies a value's error by the ratio's fourth power.
                let needed = (error / allowed).ln() / (4.0 * ratio.recip().ln());
                convergence.iterations = convergence.iterations.max(needed.ceil().max(1.0));
            }
        }
        convergence
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrower_gap_needs_more_iterations_and_none_is_never_closed() {
        let needed = |beyond| Convergence::of(&[2.0, 1.0], &[1e-4, 1e-1], beyond, 1e-5).iterations;
        assert_eq!([0.0, 0.5, 0.9, 1.0].map(needed), [1.0, 3.0, 20.0, f64::INFINITY]);
    }

    #[test]
    fn rounding_is_no_error_even_with_no_gap() {
        assert_eq!(Convergence::of(&[1.0, 1.0, 0.0], &[1e-6, 0.0, 3e-7], 1.0, 1e-5).iterations, 0.0);
        assert_eq!(Convergence::of(&[0.0], &[0.0], 0.0, 1e-5).error, 0.0);
    }
}
