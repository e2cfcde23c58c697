//! Lookup times beside their peers, in one run: `cargo bench --bench lookup [-- RECORDS]`.
//!
//! The records are synthetic, with the size of real ones. Each figure is the best of several batches' means.

use std::collections::{BTreeSet, HashMap};
use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use ascend_tune::{Config, Database, Device, Kernel, Match, Problem, Record, Selector, Table};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const BATCHES: usize = 40;
const BATCH: usize = 50;

struct Subject {
    kernel: Kernel,
    device: Device,
    /// Sizes are drawn log-uniformly between these powers of two.
    powers: [f64; 2],
    configs: Vec<Value>,
}

impl Subject {
    fn gemm() -> Outcome<Self> {
        let tiles = [
            [128, 256, 256],
            [256, 128, 256],
            [128, 128, 256],
            [64, 256, 256],
            [64, 64, 512],
            [128, 64, 256],
            [32, 128, 256],
            [96, 192, 256],
        ];
        let config = |[m, n, k]: [i64; 3]| {
            json!({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k, "SPLIT_K": 1, "ORDER": "grouped", "GROUP": 8, "GRID": "cores",
                   "multibuffer": true, "unit_flag": false, "limit_auto_multi_buffer_of_local_buffer": "no-l0c"})
        };
        Ok(Self {
            kernel: Kernel::open("gemm")?,
            device: Device::named("910b")?,
            powers: [6.0, 14.0],
            configs: tiles.map(config).into(),
        })
    }

    fn axpy() -> Outcome<Self> {
        let configs =
            (1..=8).map(|step| json!({"BLOCK": 1024 * step, "GRID": "cores", "multibuffer": true})).collect();
        Ok(Self {
            kernel: Kernel::open("axpy")?,
            device: Device::named("910b")?,
            powers: [14.0, 30.0],
            configs,
        })
    }

    fn distinct_shapes(&self, count: usize) -> Vec<Vec<i64>> {
        let (mut rng, mut seen) = (ChaCha8Rng::seed_from_u64(1), BTreeSet::new());
        let draw = || {
            self.kernel
                .dims()
                .map(|_| rng.random_range(self.powers[0]..self.powers[1]).exp2() as i64 / 16 * 16)
                .collect()
        };
        std::iter::repeat_with(draw)
            .filter(|sizes: &Vec<i64>| seen.insert(sizes.clone()))
            .take(count)
            .collect()
    }

    fn problem(&self, sizes: &[i64]) -> Problem {
        let shape = self.kernel.dims().map(str::to_owned).zip(sizes.iter().copied()).collect();
        Problem { dtype: self.kernel.dtypes()[0], shape, variant: Config::new() }
    }

    fn record(&self, number: usize, sizes: &[i64]) -> Outcome<Record> {
        let (problem, config) =
            (self.problem(sizes), |place: usize| &self.configs[(number + place) % self.configs.len()]);
        let runners_up: Vec<Value> = (1..5)
            .map(|place| json!({"config": config(place), "time_us": 100 + place, "tie": false}))
            .collect();
        Ok(serde_json::from_value(json!({
            "kernel": self.kernel.name(), "device": self.device.name, "dtype": problem.dtype, "shape": problem.shape,
            "pinned": {}, "objective": "time", "source_hash": self.kernel.source_hash(), "compiler": "synthetic",
            "config": config(0), "grid": [20], "time_us": 100, "evidence": "modelled", "compiled": "plan",
            "buffers": {"l1": 393_216, "l0c": 131_072}, "runners_up": runners_up, "trials": 12,
            "checks": [{"on": "interpreter", "shape": problem.shape, "relative_error": 2e-4}],
        }))?)
    }

    fn open(&self, db: &Path) -> Outcome<(Selector, Table)> {
        let selector = Selector::open(Some(db))?;
        let table = selector.table(&self.kernel, &self.device, self.kernel.dtypes()[0], &Config::new())?;
        Ok((selector, table))
    }
}

/// Nanoseconds a call, in the quickest of the batches.
fn time<'a, T: 'a, R>(batches: impl Iterator<Item = &'a [T]>, mut call: impl FnMut(&T) -> R) -> f64 {
    let mean = |batch: &[T]| {
        let start = Instant::now();
        batch.iter().for_each(|item| drop(black_box(call(black_box(item)))));
        start.elapsed().as_nanos() as f64 / batch.len() as f64
    };
    batches.map(mean).fold(f64::MAX, f64::min)
}

fn again<T, R>(items: &[T], call: impl FnMut(&T) -> R) -> f64 {
    time(std::iter::repeat_n(items, BATCHES), call)
}

fn report(what: &str, ns: f64, target_ns: Option<f64>) {
    let shown = |ns: f64| match ns {
        ..1e3 => format!("{ns:.0} ns"),
        ..1e6 => format!("{:.1} us", ns / 1e3),
        _ => format!("{:.1} ms", ns / 1e6),
    };
    let verdict = target_ns
        .map(|most| format!("target {}: {}", shown(most), if ns <= most { "met" } else { "MISSED" }));
    println!("  {what:62} {:>10}  {}", shown(ns), verdict.unwrap_or_default());
}

fn bench(subject: &Subject, count: usize) -> Outcome {
    println!("{}, {count} records", subject.kernel.name());
    let shapes = subject.distinct_shapes(count + 2 * BATCHES * BATCH);
    let (known, new) = shapes.split_at(count);
    let new: Vec<&[Vec<i64>]> = new.chunks(BATCHES * BATCH).collect();
    let records = known
        .iter()
        .enumerate()
        .map(|(number, sizes)| subject.record(number, sizes))
        .collect::<Outcome<Vec<_>>>()?;
    let folder = tempfile::tempdir()?;
    let db = Database::at(Some(folder.path()));
    db.store(&records)?;

    let open = |sizes: &Vec<i64>| subject.open(folder.path()).unwrap().1.best(sizes).unwrap().matched;
    report("open, and look up a known shape", again(&known[..1], open), Some(100e6));
    report("open, and look up a new shape", again(&new[0][..1], open), Some(100e6));
    let json = serde_json::to_string(&records)?;
    let parse = |text: &String| serde_json::from_str::<Vec<Record>>(text).unwrap().len();
    report("  peer: parse the same records as JSON", time([&[json][..]].into_iter(), parse), None);

    let (selector, table) = subject.open(folder.path())?;
    let exact = |sizes: &Vec<i64>| assert_eq!(table.best(sizes).unwrap().matched, Match::Exact);
    report("known shape, the first time", time(known.chunks(BATCH), exact), None);
    let served = &known[..count.min(1000)];
    report(&format!("known shape, {} in turn", served.len()), again(served, exact), Some(200.0));
    if count > served.len() {
        report("known shape, all in turn", again(known, exact), Some(200.0));
    }
    let problems: Vec<Problem> = served.iter().map(|sizes| subject.problem(sizes)).collect();
    let by_problem = |problem: &Problem| selector.best(&subject.kernel, &subject.device, problem).unwrap();
    report("known shape, through Selector::best", again(&problems, by_problem), Some(200.0));
    let map: HashMap<&[i64], &Record> = known.iter().map(Vec::as_slice).zip(&records).collect();
    report(
        "  peer: std HashMap, which checks nothing",
        again(served, |sizes| map[sizes.as_slice()].time_us),
        None,
    );

    let best = |sizes: &Vec<i64>| table.best(sizes).unwrap();
    report(
        "new shape, ranked and improved by the model",
        time(new[0].chunks(BATCH).take(8), best),
        Some(5e3),
    );
    report("the same shapes again", again(&new[0][..8 * BATCH], best), Some(200.0));
    let recorded = selector.recorded_only().table(
        &subject.kernel,
        &subject.device,
        subject.kernel.dtypes()[0],
        &Config::new(),
    )?;
    let ranked = |sizes: &Vec<i64>| assert_eq!(recorded.best(sizes).unwrap().matched, Match::Nearest);
    report("new shape, ranked (Selector::recorded_only)", time(new[0].chunks(BATCH), ranked), Some(5e3));
    let unranked = |sizes: &Vec<i64>| table.nearest(sizes).unwrap();
    report("new shape, unranked (Table::nearest)", time(new[1].chunks(BATCH), unranked), Some(5e3));
    report("  once its neighbours have been read", time(new[1].chunks(BATCH), unranked), Some(5e3));
    let scan = |sizes: &Vec<i64>| {
        let distance = |other: &Vec<i64>| other.iter().zip(sizes).map(|(a, b)| a.abs_diff(*b)).sum::<u64>();
        known.iter().map(distance).min()
    };
    report(
        "  peer: scan for the nearest shape, checking nothing",
        time(new[0].chunks(BATCH).take(2), scan),
        None,
    );
    Ok(())
}

fn main() -> Outcome {
    let most = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(100_000);
    for subject in [Subject::gemm()?, Subject::axpy()?] {
        bench(&subject, 20)?;
        bench(&subject, most)?;
    }
    Ok(())
}
