//! The whole loop over an evaluator that answers from numbers.

use std::ops::RangeInclusive;

use serde_json::json;

use super::*;
use crate::db::{DbError, Key, Record};
use crate::space::Param;

const UB_BYTES: u64 = 196_608;

/// Gives each configuration the outcome that `answer` says. Its samples are read off in a cycle.
struct Numbers {
    answer: fn(&Config) -> Trial,
    timer: Timer,
    is_wrong: fn(&Config) -> bool,
    submitted: Vec<Config>,
    received: usize,
}

struct Samples(Vec<f64>);

impl Probe for Samples {
    type Error = DbError;

    fn time(&mut self, samples: usize) -> Result<Vec<f64>, DbError> {
        Ok(self.0.iter().copied().cycle().take(samples).collect())
    }
}

impl Evaluator for Numbers {
    type Error = DbError;

    fn timer(&self) -> Timer {
        self.timer
    }

    fn capacity(&self) -> RangeInclusive<usize> {
        4..=4
    }

    fn submit(&mut self, config: Config) -> Result<(), DbError> {
        self.submitted.push(config);
        Ok(())
    }

    fn receive(&mut self, threshold: &Threshold) -> Result<Vec<Trial>, DbError> {
        let mut trial = (self.answer)(&self.submitted[self.received]);
        self.received += 1;
        if let Outcome::Measured { samples_us } = &mut trial.outcome {
            *samples_us = threshold.sample(&mut Samples(samples_us.clone()), 1.0)?.samples_us;
        }
        Ok(vec![trial])
    }

    fn abandon(&mut self) -> Result<Vec<Trial>, DbError> {
        self.received = self.submitted.len();
        Ok(Vec::new())
    }

    fn round(&mut self, finalists: &[&Config], samples: usize) -> Result<Option<Round>, DbError> {
        let time = |config: &&Config| (self.answer)(config).time_us().unwrap();
        Ok(Some(finalists.iter().map(|config| Ok(Readings::timed(vec![time(config); samples]))).collect()))
    }

    fn check(&mut self, trial: &mut Trial) -> Result<(), DbError> {
        if (self.is_wrong)(&trial.config) {
            trial.outcome = Outcome::Wrong { reason: "it is".to_owned() };
        }
        Ok(())
    }

    fn annotate(&self, _: &Trial, _: &mut Record) -> Result<(), DbError> {
        Ok(())
    }
}

fn numbers(timer: Timer, answer: fn(&Config) -> Trial) -> Numbers {
    Numbers { answer, timer, is_wrong: |_| false, submitted: Vec::new(), received: 0 }
}

fn size(config: &Config, name: &str) -> u64 {
    config[name].as_int().unwrap() as u64
}

/// Tiles of 16 to 512 a side, the largest by default, and a parameter that changes little.
fn tiles() -> Space {
    let sides: Vec<Value> = (1..=32).map(|step| Value::Int(16 * step)).collect();
    let side = |name| Param::new(name, sides.clone(), &Value::Int(512));
    Space::new(vec![
        side("M"),
        side("N"),
        Param::new("GROUP", (1..=8).map(Value::Int).collect(), &Value::Int(1)),
    ])
}

fn tile_us(config: &Config) -> f64 {
    1e3 / size(config, "M") as f64 + 1.1e3 / size(config, "N") as f64 + 0.01 * size(config, "GROUP") as f64
}

fn measured(config: &Config) -> Trial {
    Trial::new(config.clone(), Outcome::Measured { samples_us: vec![tile_us(config)] })
}

/// A compiler that needs 40 bytes for each element of a tile.
fn greedy(config: &Config, otherwise: Outcome) -> Trial {
    let needed = 40 * size(config, "M") * size(config, "N");
    let overflow = Outcome::Overflow { memory: Memory::Ub, needed, available: UB_BYTES };
    Trial::new(config.clone(), if needed > UB_BYTES { overflow } else { otherwise })
}

/// Follows a model that expects 4 bytes for each element.
fn ranked_plan() -> Plan {
    let bytes = |config: &Config| (4 * size(config, "M") * size(config, "N")) as f64;
    let (space, same) = (tiles(), tiles());
    let prior = move |point: &[u32]| {
        Some(space.config(point))
            .filter(|config| bytes(config) <= UB_BYTES as f64)
            .map(|config| tile_us(&config))
    };
    Plan {
        hints: Hints { starts: Vec::new(), prior: Some(Arc::new(prior)) },
        footprint: Some(Arc::new(move |point, _| Some(bytes(&same.config(point))))),
        follows_prior: true,
        stops_when_converged: true,
        ..Plan::new(tiles(), 32)
    }
}

/// The record, every trial, and how many of them were new.
fn tune(evaluator: Numbers, plan: Plan, earlier: Vec<Trial>) -> (Option<Record>, Vec<Trial>, usize) {
    let key = json!({"kernel": "k", "device": "d", "dtype": "fp16", "shape": {}, "pinned": {},
                     "objective": "time", "source_hash": "", "compiler": ""});
    let (key, mut report): (Key, _) = (serde_json::from_value(key).unwrap(), |_| {});
    let mut tuner = Tuner::new(evaluator, TrialLog::in_memory(key, earlier), plan, &mut report);
    tuner.explore().unwrap();
    (tuner.winner().unwrap(), tuner.log.trials().cloned().collect(), tuner.evaluator.submitted.len())
}

fn squares(sides: &[i64]) -> Plan {
    let square = |side: &i64| {
        Config::from([("M", *side), ("N", *side), ("GROUP", 1)].map(|(n, v)| (n.into(), v.into())))
    };
    Plan::new(Space::of_configs(&sides.iter().map(square).collect::<Vec<_>>()), 64)
}

#[test]
fn the_fastest_that_passes_its_check_wins_and_a_clear_loser_gets_few_samples() {
    let evaluator =
        Numbers { is_wrong: |config| size(config, "M") == 256, ..numbers(Timer::Device, measured) };
    let plan = Plan { strategy: Strategy::Exhaustive, ..squares(&[256, 128, 16]) };
    let (record, trials, _) = tune(evaluator, plan, Vec::new());
    let record = record.unwrap();
    assert_eq!((size(&record.config, "M"), record.runners_up.len()), (128, 1));
    assert!(record.timing.unwrap().samples > 8 && matches!(trials[0].outcome, Outcome::Wrong { .. }));
    assert!(matches!(&trials[2].outcome, Outcome::Measured { samples_us } if samples_us.len() == 2));
}

#[test]
fn only_what_has_no_earlier_trial_is_tried() {
    let (_, earlier, _) = tune(numbers(Timer::Device, measured), squares(&[32, 64]), Vec::new());
    let (record, trials, new) = tune(numbers(Timer::Device, measured), squares(&[32, 64, 128]), earlier);
    assert_eq!((size(&record.unwrap().config, "M"), trials.len(), new), (128, 3, 1));
}

#[test]
fn a_ranking_that_is_wrong_about_the_compiler_moves_to_the_best_that_fits_and_repeats_itself() {
    let answer = |config: &Config| greedy(config, Outcome::Modelled { time_us: tile_us(config) });
    let (record, trials, new) = tune(numbers(Timer::Model, answer), ranked_plan(), Vec::new());
    let space = tiles();
    let at = |place| {
        let mut point = space.default_point();
        space.place(place, &mut point);
        answer(&space.config(&point)).time_us()
    };
    let optimum = (0..space.places()).filter_map(at).reduce(f64::min);
    assert_eq!((record.as_ref().map(|record| record.time_us), new), (optimum, 12));
    let (again, _, new) = tune(numbers(Timer::Model, answer), ranked_plan(), trials);
    assert_eq!((again, new), (record, 0));
}

#[test]
fn a_search_with_no_model_shrinks_its_tiles_by_what_the_overflows_ask() {
    let answer = |config: &Config| greedy(config, measured(config).outcome);
    for seed in 0..5 {
        let (record, ..) =
            tune(numbers(Timer::Device, answer), Plan { seed, ..Plan::new(tiles(), 8) }, Vec::new());
        assert!(record.is_some(), "{seed}");
    }
}

#[test]
fn a_ranking_whose_favourites_all_crash_the_compiler_gives_way_to_a_search() {
    let answer = |config: &Config| match size(config, "M").min(size(config, "N")) {
        ..128 => Trial::new(config.clone(), Outcome::Modelled { time_us: tile_us(config) }),
        _ => Trial::new(config.clone(), Outcome::Crashed { reason: String::new() }),
    };
    assert!(tune(numbers(Timer::Model, answer), ranked_plan(), Vec::new()).0.is_some());
}

#[test]
fn a_modelled_winner_keeps_only_the_options_that_its_plan_shows_to_pay_or_that_it_needs() {
    // One gains too little to count, one gains much, and one is needed to fit.
    fn answer(config: &Config) -> Trial {
        let is_on = |name: &str| config[name] == true.into();
        let time_us = if is_on("pays") { 8.0 } else { 10.0 } - if is_on("idle") { 0.01 } else { 0.0 };
        let outcome = if is_on("needed") { Outcome::Modelled { time_us } } else { Outcome::Fallback };
        Trial { is_simulated: true, ..Trial::new(config.clone(), outcome) }
    }
    let switch = |name| Param::new(name, vec![false.into(), true.into()], &false.into());
    let space = Space::new(["idle", "needed", "pays"].map(switch).into());
    let plan = Plan { option_defaults: space.config(&space.default_point()), ..Plan::new(space, 8) };
    let record = tune(numbers(Timer::Model, answer), plan, Vec::new()).0.unwrap();
    assert_eq!(crate::space::describe(&record.config), "idle=false,needed=true,pays=true");
    assert!(record.runners_up.iter().all(|other| other.time_us >= record.time_us));
}

#[test]
fn an_unknown_time_ranks_behind_known_ones_and_among_its_like_the_default_wins() {
    fn bounded(config: &Config) -> Trial {
        let trial = Trial::new(config.clone(), Outcome::Modelled { time_us: size(config, "M") as f64 });
        Trial { time_unknown: Some("a loop depends on data".to_owned()), ..trial }
    }
    let plan = Plan { stops_when_converged: true, ..Plan::new(tiles(), 32) };
    let plan = Plan { hints: Hints { starts: vec![tiles().default_point()], prior: None }, ..plan };
    let (record, trials, _) = tune(numbers(Timer::Model, bounded), plan, Vec::new());
    let record = record.unwrap();
    assert_eq!((size(&record.config, "M"), trials.len(), record.runners_up.len()), (512, 4, 0));
    assert!(record.time_unknown.is_some());

    let mixed = |config: &Config| match size(config, "M") {
        256 => Trial { time_unknown: None, ..bounded(config) },
        _ => bounded(config),
    };
    let record = tune(numbers(Timer::Model, mixed), squares(&[16, 256]), Vec::new()).0.unwrap();
    assert_eq!((size(&record.config, "M"), record.time_unknown), (256, None));
}
