//! The final: a few configurations timed in turns until the evidence tells them apart, or cannot.
//!
//! Entrants are compared only within a round, and each round's order is followed by its mirror image, so
//! a clock that warms up or a chip that heats costs everyone the same.

use super::summary::{Summary, summarise, trimmed_mean};

/// A gap this small is a tie however sure it is: it would not survive the next run.
const MIN_GAP: f64 = 0.01;
/// Slower by this factor in both rounds of a mirrored pair needs no statistics.
const HOPELESS: f64 = 1.25;
const MIN_ROUNDS: usize = 4;
const MAX_ROUNDS: usize = 12;

#[derive(Clone, Debug)]
pub struct Standing {
    pub entrant: usize,
    pub summary: Summary,
    pub samples_us: Vec<f64>,
    /// It shares first place: the evidence cannot tell it from the winner, or the winner from another.
    pub tie: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    #[default]
    Running,
    Beaten,
    Withdrawn,
}

#[derive(Clone, Default)]
struct Competitor {
    samples_us: Vec<f64>,
    /// The logarithm of each round's time.
    rounds: Vec<f64>,
    status: Status,
}

pub struct Race {
    entrants: Vec<Competitor>,
    rounds: usize,
    is_settled: bool,
}

impl Race {
    pub fn new(entrants: usize) -> Self {
        Self { entrants: vec![Competitor::default(); entrants], rounds: 0, is_settled: false }
    }

    /// Who is timed next, in order, or None when the race is over. Each is then given to [`Self::record`].
    pub fn next_round(&self) -> Option<Vec<usize>> {
        let mut order: Vec<usize> = self.running().collect();
        if self.is_settled || order.is_empty() {
            return None;
        }
        let shift = self.rounds / 2 % order.len();
        order.rotate_left(shift);
        if self.rounds % 2 == 1 {
            order.reverse();
        }
        order.retain(|&entrant| self.entrants[entrant].rounds.len() == self.rounds);
        Some(order)
    }

    /// One entrant's timings of this round. None at all withdraws it, as after a crash.
    pub fn record(&mut self, entrant: usize, samples_us: &[f64]) {
        let Some(runner) = self.entrants.get_mut(entrant) else { return };
        let time = trimmed_mean(samples_us).0;
        if time.is_finite() {
            runner.samples_us.extend(samples_us);
            runner.rounds.push(time.max(f64::MIN_POSITIVE).ln());
        } else {
            runner.status = Status::Withdrawn;
        }
        if self.running().all(|other| self.entrants[other].rounds.len() > self.rounds) {
            self.rounds += 1;
            if self.rounds.is_multiple_of(2) {
                self.judge();
            }
        }
    }

    /// Everyone who was timed and not withdrawn, the winner first.
    pub fn standings(&self) -> Vec<Standing> {
        let is_shared = self.running().count() > 1;
        let mut standings: Vec<Standing> = (self.entrants.iter().enumerate())
            .filter(|(_, runner)| runner.status != Status::Withdrawn && !runner.samples_us.is_empty())
            .map(|(entrant, runner)| Standing {
                entrant,
                summary: summarise(&runner.samples_us),
                samples_us: runner.samples_us.clone(),
                tie: is_shared && runner.status == Status::Running,
            })
            .collect();
        let status = |standing: &Standing| self.entrants[standing.entrant].status;
        standings.sort_by(|a, b| {
            status(a).cmp(&status(b)).then(a.summary.centre_us.total_cmp(&b.summary.centre_us))
        });
        standings
    }

    fn running(&self) -> impl Iterator<Item = usize> {
        (0..self.entrants.len()).filter(|&entrant| self.entrants[entrant].status == Status::Running)
    }

    fn judge(&mut self) {
        let pace = |entrant: &usize| trimmed_mean(&self.entrants[*entrant].rounds).0;
        let Some(leader) = self.running().min_by(|a, b| pace(a).total_cmp(&pace(b))) else { return };
        let lead = self.entrants[leader].rounds.clone();
        let mut is_open = self.rounds < MIN_ROUNDS;
        for runner in self.entrants.iter_mut().filter(|runner| runner.status == Status::Running) {
            let gaps: Vec<f64> = runner.rounds.iter().zip(&lead).map(|(own, lead)| own - lead).collect();
            let (gap, uncertainty) = trimmed_mean(&gaps);
            let is_hopeless = gaps.iter().all(|gap| *gap > HOPELESS.ln());
            if is_hopeless || (self.rounds >= MIN_ROUNDS && gap - uncertainty > MIN_GAP) {
                runner.status = Status::Beaten;
            } else {
                is_open |= gap + uncertainty > 2.0 * MIN_GAP;
            }
        }
        self.is_settled = !is_open || self.rounds >= MAX_ROUNDS;
    }
}
