//! `msopmodeling`'s errors beside ours, on the same products.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::Fitted;
use crate::table::{Outcome, Problem, Row};

/// The peer follows every tile in Python, which takes up to a minute for a product of so many multiplications.
const MAX_VOLUME: f64 = 2e10;
/// Of those within that limit, about so many are taken, evenly spread.
const SAMPLE: usize = 40;
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/msopmodeling_peer.py");

/// `problems` are those by shape.
pub fn compare(python: &str, problems: &[&Problem], fitted: &Fitted) -> Outcome<()> {
    let sizes = |problem: &Problem| crate::table::sizes(problem.name.rsplit('-').next().unwrap_or_default());
    let affordable = problems.iter().filter(|problem| sizes(problem).iter().product::<f64>() <= MAX_VOLUME);
    let all: Vec<(Vec<f64>, &Row)> = affordable.map(|problem| (sizes(problem), &problem.rows[0])).collect();
    let sample: Vec<_> = all.iter().step_by(all.len().div_ceil(SAMPLE).max(1)).collect();

    let mut peer = Command::new(python).arg(SCRIPT).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut requests = peer.stdin.take().ok_or("the peer has no input")?;
    for (sizes, row) in &sample {
        let (cores, dtype) = (row.device.cube_cores, row.label.split(' ').next().unwrap_or_default());
        writeln!(requests, "matmul {cores} {dtype} {} {} {}", sizes[0], sizes[1], sizes[2])?;
    }
    drop(requests);
    let answers = String::from_utf8(peer.wait_with_output()?.stdout)?;
    let times = answers.lines().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let timed: Vec<_> =
        sample.iter().map(|(_, row)| *row).zip(times).filter(|(_, us)| us.is_finite()).collect();

    println!("held out, {} of a sample of {} that msopmodeling can time", timed.len(), sample.len());
    let error = |row: &Row, us: f64| (us / row.us - 1.0).abs();
    crate::report_errors("ours", timed.iter().map(|(row, _)| error(row, row.modelled(fitted))).collect());
    // It is given the same time for a launch, and for the way in which the row was timed.
    crate::report_errors(
        "msopmodeling",
        timed.iter().map(|(row, us)| error(row, us + row.overhead_us(fitted))).collect(),
    );
    Ok(())
}
