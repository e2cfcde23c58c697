//! A modelled winner leaves a compile option at its default unless the compiler's plan shows a gain.
//!
//! A formula may credit an option that does nothing for this kernel, and an option off its default takes a less
//! travelled path through the compiler. With no chip to try it on, that risk needs a reason.

use super::finals::{Finalist, with_ties};
use super::{Evaluator, Tuner};
use crate::db::Trial;

/// The share of the plan's time that an option must save.
const MIN_GAIN: f64 = 0.02;

impl<E: Evaluator> Tuner<'_, E> {
    /// The contenders, led by the best whose options are at their defaults or are shown to pay.
    pub(super) fn without_unproven_options(&mut self) -> Result<Vec<Finalist>, E::Error> {
        let Some(first) = self.contenders().into_iter().next() else { return Ok(Vec::new()) };
        let proven = self.with_proven_options(first.trial)?.config;
        let is_plain = |trial: &Trial| {
            let defaults = &self.plan.option_defaults;
            defaults.iter().all(|(name, default)| trial.config.get(name).is_none_or(|value| value == default))
        };
        let field = self.contenders().into_iter();
        Ok(with_ties(field.skip_while(|one| one.trial.config != proven && !is_plain(&one.trial)).collect()))
    }

    /// Puts back one option after another. One that the kernel does not compile or fit without has shown its use.
    fn with_proven_options(&mut self, mut trial: Trial) -> Result<Trial, E::Error> {
        for (name, default) in self.plan.option_defaults.clone() {
            let mut config = trial.config.clone();
            let is_changed = config.insert(name, default.clone()).is_some_and(|value| value != default);
            if !is_changed || !self.plan.space.allows(&self.plan.point(&config)) {
                continue;
            }
            if self.log.get(&config).is_none() {
                self.evaluate(&config)?;
            }
            let Some(plain) = self.log.get(&config).filter(|plain| plain.time_us().is_some()) else {
                continue;
            };
            let plan_us = |trial: &Trial| {
                trial.time_us().filter(|_| trial.is_simulated && trial.time_unknown.is_none())
            };
            let pays = plan_us(&trial)
                .zip(plan_us(plain))
                .is_some_and(|(with, without)| with < without * (1.0 - MIN_GAIN));
            if !pays {
                trial = plain.clone();
            }
        }
        Ok(trial)
    }
}
