//! What one write costs in a small database and in a large one, and what listing one record costs.
//!
//! `cargo bench --bench store [RECORDS]`. Target: a write at 100,000 records takes at most twice its time at 100.
//! The two databases take turns, so that both see the same disk. The mean includes the writes that fold the log
//! into the index.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use ascend_tune::{Database, Record};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const SMALL: usize = 100;
/// Enough for the large database to fold its log once.
const WRITES: usize = 800;
const TARGET_RATIO: f64 = 2.0;

/// A shipped record of `gemm`, with its runners-up, for another size.
fn records(numbers: impl Iterator<Item = usize>) -> Outcome<Vec<Record>> {
    let shipped = Database::at(Some(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tuning-db/records.json")));
    let sample =
        shipped.records()?.into_iter().find(|record| record.key.kernel == "gemm").ok_or("no gemm")?;
    let numbered = |number: usize| {
        let mut record = sample.clone();
        record.key.problem.shape.insert("m".to_owned(), 4096 + number as i64);
        record
    };
    Ok(numbers.map(numbered).collect())
}

fn milliseconds(work: impl FnOnce() -> Outcome) -> Outcome<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64() * 1e3)
}

fn list_one(db: &Database) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ascend-tune"));
    let output =
        command.args(["records", "list", "--shape", "m=4100", "--json", "--db"]).arg(db.folder()).output()?;
    let listed: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    assert_eq!(listed["records"].as_array().map(Vec::len), Some(1), "{listed}");
    Ok(())
}

fn main() -> Outcome {
    let large = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(100_000);
    let folder = tempfile::tempdir()?;
    let mut databases = Vec::new();
    for count in [SMALL, large] {
        let db = Database::at(Some(&folder.path().join(count.to_string())));
        db.store(&records(0..count)?)?;
        databases.push((count, db, Vec::new()));
    }
    // The small one replaces its records, so that it stays small. The large one gains new ones.
    for (write, added) in records(large..large + WRITES)?.into_iter().enumerate() {
        let mut replacement = added.clone();
        replacement.key.problem.shape.insert("m".to_owned(), 4096 + (write % SMALL) as i64);
        replacement.time_us += write as f64 + 1.0;
        for ((_, db, times), record) in databases.iter_mut().zip([replacement, added]) {
            times.push(milliseconds(|| Ok(db.store(&[record])?))?);
        }
    }
    println!("measured, in ms   median write   mean write   slowest write   list one   read all");
    let mut figures = Vec::new();
    for (count, db, times) in &mut databases {
        times.sort_by(f64::total_cmp);
        let (median, mean) = (times[WRITES / 2], times.iter().sum::<f64>() / WRITES as f64);
        let (one, all) = (milliseconds(|| list_one(db))?, milliseconds(|| Ok(db.records().map(drop)?))?);
        println!(
            "{count:7} records {median:14.1} {mean:12.1} {:15.1} {one:10.1} {all:10.1}",
            times[WRITES - 1]
        );
        figures.push([median, mean]);
    }
    let [median, mean] = [0, 1].map(|column| figures[1][column] / figures[0][column]);
    let verdict = if median.max(mean) <= TARGET_RATIO { "met" } else { "MISSED" };
    println!("large over small: median {median:.2}, mean {mean:.2}; target {TARGET_RATIO}: {verdict}");
    Ok(())
}
