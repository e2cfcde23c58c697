//! What tuning needs of whatever compiles, checks and times.

use std::ops::RangeInclusive;

use super::{Readings, Threshold};
use crate::db::{DbError, Outcome, Record, Trial};
use crate::space::Config;

/// Where an evaluator's times come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// There is no device, so trials earn modelled times.
    Model,
    /// The host's clock around an interpreter: too rough for a second sample, or for a race.
    #[cfg_attr(not(feature = "extension"), allow(dead_code, reason = "only the decorator has one"))]
    WallClock,
    Device,
}

/// Each finalist's new readings, or why it is dropped.
pub type Round = Vec<Result<Readings, Outcome>>;

/// A configuration that fails is a [`Trial`] with its reason. An error ends the tuning.
pub trait Evaluator {
    type Error: From<DbError>;

    fn timer(&self) -> Timer;

    /// How many trials should be under way at once: at least, and at most.
    fn capacity(&self) -> RangeInclusive<usize>;

    /// Starts a trial.
    fn submit(&mut self, config: Config) -> Result<(), Self::Error>;

    /// Waits for at least one trial to end, if any is under way. A measured one is sampled by `threshold`.
    fn receive(&mut self, threshold: &Threshold) -> Result<Vec<Trial>, Self::Error>;

    /// Gives up the trials under way, but for those that are nearly done.
    fn abandon(&mut self) -> Result<Vec<Trial>, Self::Error>;

    /// Called before the first round, and again if a race is void.
    fn begin_race(&mut self, _finalists: &[&Config]) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Takes `samples` of each, in this order. None if the device was replaced, which voids the race.
    fn round(&mut self, finalists: &[&Config], samples: usize) -> Result<Option<Round>, Self::Error>;

    /// Holds a trial to all that a winner must pass. It gains checks, or an outcome that drops it.
    fn check(&mut self, trial: &mut Trial) -> Result<(), Self::Error>;

    /// Adds to the winner's record what only the evaluator knows: its grid, its program and the methods.
    fn annotate(&self, trial: &Trial, record: &mut Record) -> Result<(), Self::Error>;

    /// How much one run gets done, where that depends on the configuration.
    fn work(&self, _config: &Config) -> f64 {
        1.0
    }

    /// The time by the model as it is now, where that knows better than the trial.
    fn modelled_us(&self, _trial: &Trial) -> Option<f64> {
        None
    }
}
