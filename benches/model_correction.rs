//! How much the model gains from a user's measurements, on configurations and shapes that it has not seen.
//!
//! `cargo bench --bench model_correction -- DATABASE [--rows]`, where DATABASE holds measured sweeps of a few
//! shapes, best made with `--strategy random`.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::time::Instant;

use ascend_tune::model_internals::{Agreement, Correction, CostModel, measured_trials};
use ascend_tune::{Database, Instance, Kernel};

/// One problem's measured configurations, in the order that they were tried.
type Sweep = Vec<(Instance, f64)>;

/// A sweep shorter than this has too little to hold out.
const MIN_TRIALS: usize = 16;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some(folder) = arguments.iter().find(|argument| !argument.starts_with("--")) else {
        eprintln!(
            "skipped: give a database of measured sweeps, as `cargo bench --bench model_correction -- DIR`"
        );
        return Ok(());
    };
    let database = Database::at(Some(Path::new(folder)));
    let mut groups: BTreeMap<(String, String), Vec<Sweep>> = BTreeMap::new();
    for record in database.records()? {
        let sweep = measured_trials(&Kernel::open(&record.key.kernel)?, &record, &database)?;
        if sweep.len() >= MIN_TRIALS {
            groups.entry((record.key.kernel, record.key.device)).or_default().push(sweep);
        }
    }
    for ((kernel, device), sweeps) in groups {
        let described = CostModel::new(&Kernel::open(&kernel)?)?;
        let trials: Vec<usize> = sweeps.iter().map(Vec::len).collect();
        println!(
            "{kernel} on {device}: {} shapes with {trials:?} measured trials; means over the shapes",
            sweeps.len()
        );
        if arguments.iter().any(|argument| argument == "--rows") {
            for (instance, us) in sweeps.iter().flatten() {
                let config: Vec<_> =
                    instance.config().iter().map(|(name, value)| format!("{name}={value}")).collect();
                let problem = instance.case().kernel().describe(instance.case().problem());
                println!(
                    "{problem} {}: {us:.1} us; {}",
                    config.join(","),
                    described.estimate(instance).unwrap_or_default()
                );
            }
        }
        compare("a plain roofline", &CostModel::default(), &sweeps);
        compare("cost.toml", &described, &sweeps);
    }
    Ok(())
}

/// Every row is judged on the second half of each sweep, which no fit for that shape has seen.
fn compare(name: &str, model: &CostModel, sweeps: &[Sweep]) {
    println!("  from {name}");
    let others = |held: usize| -> Sweep {
        sweeps
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != held)
            .flat_map(|(_, sweep)| sweep.clone())
            .collect()
    };
    let half = |held: usize| sweeps[held][..sweeps[held].len() / 2].to_vec();
    let lessons: [(&str, &dyn Fn(usize) -> Sweep); 4] = [
        ("uncorrected", &|_| Vec::new()),
        ("after half of this shape", &half),
        ("after the other shapes", &others),
        ("after both", &|held| [half(held), others(held)].concat()),
    ];
    for (lesson, training) in lessons {
        let began = Instant::now();
        let judge = |held: usize| {
            let correction = Correction::fit(model, &training(held));
            let time = |(instance, us): &(Instance, f64)| Some((correction.estimate(model, instance)?, *us));
            Agreement::of(&sweeps[held][sweeps[held].len() / 2..].iter().filter_map(time).collect::<Vec<_>>())
        };
        let all: Vec<Agreement> = (0..sweeps.len()).filter_map(judge).collect();
        let mean = |of: fn(&Agreement) -> f64| all.iter().map(of).sum::<f64>() / all.len() as f64;
        let mean = Agreement {
            median_error: mean(|one| one.median_error),
            rank_correlation: mean(|one| one.rank_correlation),
            first_choice: mean(|one| one.first_choice),
        };
        println!("    {lesson:26}{mean} ({:.0?} a shape)", began.elapsed() / sweeps.len() as u32);
    }
}
