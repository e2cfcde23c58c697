//! Tunes a kernel folder, and then launches it with its winner: `cargo run --example tune -- 910b`.

use ascend_tune::{Config, Dtype, Kernel, Progress, SweepOptions, Workbench};

const ROWS: usize = 64;
const COLUMNS: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut bench =
        Workbench::open(&std::env::args().nth(1).unwrap_or_else(|| "910b".to_owned()), None, None)?;
    let kernel = Kernel::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/softmax"))?;
    let problem = kernel.problem(
        Some(Dtype::Fp32),
        &kernel.parse_shape(&format!("{ROWS}x{COLUMNS}"))?,
        &Config::new(),
    )?;

    let mut options = SweepOptions::default();
    options.budget = Some(4);
    let record = bench.sweep(&kernel, &problem, options, |progress| {
        if let Progress::Trying { done, most, .. } = progress {
            println!("{done} of {most} trials");
        }
    })?;
    println!("{:?} takes {:.1} us ({})", record.config, record.time_us, record.evidence);

    let (launch, count) = (bench.load(&kernel, &problem)?, (ROWS * COLUMNS) as u64);
    let session = bench.session()?;
    let (x, y) = (session.alloc(Dtype::Fp32, count)?, session.alloc(Dtype::Fp32, count)?);
    session.upload(x, &(0..count).map(|at| (at as f32).sin()).collect::<Vec<_>>())?;
    session.launch(&[launch.tensor("x", x).tensor("out", y)])?;
    let sum: f32 = session.download::<f32>(y)?[..COLUMNS].iter().sum();
    println!("the first row sums to {sum:.4}");
    if (sum - 1.0).abs() < 1e-4 { Ok(()) } else { Err("a row of a softmax sums to 1".into()) }
}
