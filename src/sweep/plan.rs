//! What a sweep asks of the tuner: the space, the model's advice and the limits.

use std::collections::BTreeSet;

use super::ranking::Ranking;
use super::{Sweep, SweepError};
use crate::kernel::Case;
use crate::search::Strategy;
use crate::space::Config;
use crate::tune::Plan;

/// The most trials with no budget given: on a chip, and where each only earns a modelled time.
const DEFAULT_TRIALS_ON_CHIP: usize = 120;
const DEFAULT_TRIALS_MODELLED: usize = 32;
/// With no budget given, a search goes on this long while nothing has worked.
const DEFAULT_FAILED_TRIALS: usize = 120;
/// A capture has many kernels, so each gets only so many trials beyond its library's list: with no chip, and on one.
const EXTRA_TRIALS: [usize; 2] = [3, 6];

impl Sweep {
    pub(super) fn plan(&self, case: &Case, pins: &Config, ranking: &Ranking) -> Result<Plan, SweepError> {
        let options = &self.options;
        let space = case.space(pins, Some(&self.bench.target.toolchain.options))?;
        // A recorded launch's own configurations, as far as they differ on this chip, and the values that the user asks for.
        let listed = case.kernel().recorded().map(|launch| {
            launch
                .listed
                .iter()
                .map(|config| space.nearest_point(config))
                .chain([space.default_point()])
                .collect::<BTreeSet<_>>()
                .len()
                + space
                    .params()
                    .iter()
                    .filter(|param| launch.varied.contains_key(&param.name))
                    .map(|param| param.values.len())
                    .sum::<usize>()
        });
        let max_trials = options.budget.unwrap_or(match options.strategy {
            Strategy::Exhaustive => usize::MAX,
            _ if listed.is_some() => listed.unwrap_or(0) + EXTRA_TRIALS[usize::from(self.measures())],
            _ if self.measures() => DEFAULT_TRIALS_ON_CHIP,
            _ => DEFAULT_TRIALS_MODELLED,
        });
        // A GPU's compiler leaves no plan, and its options are ordinary parameters.
        let mut option_defaults = space.config(&space.default_point());
        option_defaults.retain(|name, _| case.device().is_ascend() && case.is_compile_option(name));
        Ok(Plan {
            fitting: ranking.fitting(&space),
            hints: ranking.hints(&space),
            footprint: Some(ranking.footprint(&space)),
            follows_prior: !self.measures() && ranking.has_formula() && options.strategy == Strategy::Guided,
            option_defaults,
            strategy: options.strategy,
            seed: options.seed,
            max_failed_trials: options.budget.unwrap_or(max_trials.max(if listed.is_some() {
                DEFAULT_TRIALS_MODELLED
            } else {
                DEFAULT_FAILED_TRIALS
            })),
            stops_when_converged: options.budget.is_none(),
            time: options.time,
            ..Plan::new(space, max_trials)
        })
    }
}
