//! A potential in whole quanta of energy. Sums are then exact, so the running energy never drifts, and the
//! order in which a device adds cannot change a decision.

use super::Potential;
use super::random::LOG_SCALE;

/// FP32 holds whole numbers up to 2^24; a tenth is kept back for the rounding of the coefficients.
const MAX_SUM: f64 = 0.9 * (1 << 24) as f64;

/// A term may be rounded by this share of itself, or by so many eV, which is kT at about 1 K.
const MAX_ROUNDING: f64 = 0.01;
const NEGLIGIBLE_ENERGY: f64 = 1e-4;
/// A quadratic term is held in far coarser steps, and mostly counts for a small part of itself.
const NEGLIGIBLE_QUADRATIC: f64 = 2e-3;

#[derive(Clone, Debug)]
pub(super) struct Coupling {
    /// In the potential's unit of energy.
    pub quantum: f64,
    pub species: usize,
    /// For each shell, what a site gains from one neighbour: half of their bond.
    pub pair: Vec<Vec<i32>>,
    /// For the nearest shells, the factor of the square of a count of neighbours.
    pub quadratic: Vec<Vec<i32>>,
}

impl Coupling {
    pub fn new(potential: &Potential) -> Self {
        let largest = |table: &[f64]| table.iter().fold(0.0, |most: f64, term| most.max(term.abs()));
        let coordination = |m: usize| potential.lattice().shell(m).len() as f64;
        let shells = || potential.shells.iter().enumerate();
        // No partial sum in a kernel exceeds the sum of the sizes of all the terms of a trial.
        let bound: f64 = shells()
            .map(|(m, shell)| (coordination(m), largest(&shell.pair), largest(&shell.quadratic)))
            .map(|(z, pair, quadratic)| 4.0 * z * pair + (8.0 + 12.0 / z) * quadratic)
            .sum();
        // A round quantum keeps bonds of a few decimal places exactly.
        let quantum = next_round(bound / MAX_SUM);
        let in_quanta = |table: &[f64], divisor: f64| -> Vec<i32> {
            table.iter().map(|term| (term / divisor / quantum).round() as i32).collect()
        };
        let quadratic = shells().take(potential.quadratic_shells());
        Self {
            quantum,
            species: potential.species().len(),
            pair: shells().map(|(_, shell)| in_quanta(&shell.pair, 2.0)).collect(),
            quadratic: quadratic
                .map(|(m, shell)| in_quanta(&shell.quadratic, coordination(m).powi(2)))
                .collect(),
        }
    }

    /// A term of `potential` that whole quanta cannot hold: its shell, its place in the table, and what it becomes.
    pub fn lost_term(&self, potential: &Potential) -> Option<(usize, usize, f64, f64)> {
        let unit = match potential.energy_unit() {
            "eV" => 1.0,
            "meV" => 1e3,
            // In reduced units a bond is about 1, where in a metal it is about 0.1 eV.
            _ => 10.0,
        };
        let is_lost = |given: f64, held: f64, negligible: f64| {
            (given - held).abs() > (unit * negligible).max(MAX_ROUNDING * given.abs())
        };
        potential.shells.iter().enumerate().find_map(|(m, shell)| {
            let squared = (potential.lattice().shell(m).len() as f64).powi(2);
            let pairs = shell
                .pair
                .iter()
                .zip(&self.pair[m])
                .map(|(given, quanta)| (*given, 2.0 * f64::from(*quanta), NEGLIGIBLE_ENERGY))
                .enumerate();
            let squares = shell.quadratic.iter().zip(self.quadratic.get(m).into_iter().flatten());
            let terms = pairs.chain(
                squares
                    .map(|(given, quanta)| (*given, squared * f64::from(*quanta), NEGLIGIBLE_QUADRATIC))
                    .enumerate(),
            );
            let mut lost = terms.filter(|(_, (given, quanta, negligible))| {
                is_lost(*given, quanta * self.quantum, *negligible)
            });
            lost.next().map(|(place, (given, quanta, _))| (m, place, given, quanta * self.quantum))
        })
    }

    /// The kernels' `coupling`.
    pub fn table(&self) -> Vec<f32> {
        self.pair.iter().chain(&self.quadratic).flatten().map(|&quanta| quanta as f32).collect()
    }

    /// [`super::moves::Step::beta`] at `kt`, in the potential's unit of energy.
    pub fn beta(&self, kt: f64) -> f32 {
        // Far colder than this, one quantum is already never accepted; an infinity would make 0 * beta a NaN.
        (f64::from(LOG_SCALE) * self.quantum / (kt * std::f64::consts::LN_2)).min(1e20) as f32
    }
}

/// The first of ... 0.5, 1, 2, 5, 10, 20 ... that is at least `least`.
pub(super) fn next_round(least: f64) -> f64 {
    let decimal = |digit: u8, exponent: i32| format!("{digit}e{exponent}").parse::<f64>().ok();
    let ladder = (-40..40).flat_map(|exponent| [1, 2, 5].map(|digit| decimal(digit, exponent)));
    ladder.flatten().find(|&round| round >= least).unwrap_or(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_examples_bonds_are_kept_exactly() {
        let potential = Potential::example();
        let coupling = Coupling::new(&potential);
        assert!(coupling.quantum <= 1e-6);
        for (quanta, shell) in coupling.pair.iter().zip(&potential.shells) {
            let error = |(&half, bond): (&i32, &f64)| (2.0 * f64::from(half) * coupling.quantum - bond).abs();
            assert!(quanta.iter().zip(&shell.pair).all(|term| error(term) < 1e-15));
        }
    }
}
