//! Checks the model's verdicts on what fits against the real compiler's, over every built-in kernel and variant.
//!
//! `cargo bench --bench model_fit -- [--count 500] [--seed 1] [--kernel NAME] [--device PART] [--rows]`

mod sample;

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use ascend_tune::model_internals::{Compiler, CostModel, Fit, Setup, Target};
use ascend_tune::{Instance, Kernel};
use clap::Parser;
use sample::verdict;

/// The share of the configurations that each part gets. The 950 takes ten times as long to compile. A GPU needs a
/// Python with upstream Triton, and so a run of its own: `--device h100 --python PATH`.
const DEVICES: [(&str, f64); 3] = [("910B3", 0.48), ("910_9382", 0.44), ("950PR_9589", 0.08)];
/// These have the most variants, and get this many times the configurations of the others.
const WEIGHTS: [(&str, f64); 3] = [("gemm", 8.0), ("sgemm_cube", 4.0), ("lu_update", 2.0)];

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 500)]
    count: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long)]
    kernel: Vec<String>,
    #[arg(long)]
    device: Option<String>,
    /// Read the kernels from this folder, so that a `cost.toml` can be tried without a build.
    #[arg(long)]
    templates: Option<String>,
    /// Print every configuration, not only those that the model gets wrong.
    #[arg(long)]
    rows: bool,
    #[arg(long, env = "ASCEND_TUNE_PYTHON")]
    python: Option<std::path::PathBuf>,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Default)]
struct Tally {
    judged: u32,
    near: u32,
    agreed: u32,
    fitting: u32,
    pruned: u32,
    /// Expected to fit, and refused.
    missed: u32,
    refused: u32,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (options, mut tally) = (Options::parse(), Tally::default());
    let weight =
        |name: &str| WEIGHTS.iter().find(|(known, _)| *known == name).map_or(1.0, |(_, weight)| *weight);
    let mut kernels = Kernel::builtin_names();
    kernels.retain(|name| options.kernel.is_empty() || options.kernel.iter().any(|wanted| wanted == name));
    let all_weights: f64 = kernels.iter().map(|name| weight(name)).sum();
    let devices = options.device.as_deref().map_or(DEVICES.to_vec(), |name| vec![(name, 1.0)]);
    for (index, (name, share)) in devices.into_iter().enumerate() {
        let target = Target::find(name, Setup { python: options.python.as_deref(), consent: None })?;
        let (device, mut compiler) = (target.device(), Compiler::new(&target));
        for kernel_name in &kernels {
            let count = (options.count as f64 * share * weight(kernel_name) / all_weights).ceil() as usize;
            let folders =
                options.templates.iter().flat_map(|root| std::fs::read_dir(root).into_iter().flatten());
            let folder =
                folders.flatten().map(|family| family.path().join(kernel_name)).find(|path| path.is_dir());
            let kernel =
                Kernel::open(folder.as_deref().and_then(|path| path.to_str()).unwrap_or(kernel_name))?;
            if device.is_ascend() && kernel.name() == "hpl_product" {
                continue;
            }
            let drawn = sample::draw(&kernel, device, count, 8 * options.seed + index as u64)?;
            let (instances, fits): (Vec<_>, Vec<_>) = drawn.into_iter().unzip();
            let (before, assessing) =
                ((tally.agreed, tally.judged), time_assessing(&CostModel::new(&kernel)?, &instances));
            for ((instance, fit), outcome) in instances.iter().zip(fits).zip(compiler.compile(&instances)?) {
                let (case, model) = (instance.case(), CostModel::new(instance.case().kernel())?);
                let config: Vec<_> =
                    instance.config().iter().map(|(name, value)| format!("{name}={value}")).collect();
                let label = format!("{name} {} {}", case.kernel().describe(case.problem()), config.join(","));
                let compiled = match outcome {
                    Ok(compiled) => compiled,
                    Err(fault) => {
                        tally.refused += 1;
                        println!("no verdict: {label}: {fault:?}");
                        continue;
                    }
                };
                let agrees = verdict(fit) == verdict(compiled.fit);
                let mut sizes = compiled.buffers.iter();
                tally.judged += 1;
                tally.agreed += u32::from(agrees);
                tally.near +=
                    u32::from(sizes.any(|(memory, bytes)| sample::is_near(*bytes, device.capacity(*memory))));
                tally.fitting += u32::from(compiled.fit == Fit::Fits);
                tally.missed += u32::from(fit == Fit::Fits && !agrees);
                tally.pruned += u32::from(compiled.fit == Fit::Fits && !agrees);
                if options.rows || !agrees {
                    let expected = model.occupancy(instance).unwrap_or_default().buffers;
                    let (mark, found) = (if agrees { "right" } else { "WRONG" }, verdict(compiled.fit));
                    println!(
                        "{mark}: {label}: model {} {expected:?}, compiler {found} {:?}",
                        verdict(fit),
                        compiled.buffers
                    );
                }
            }
            let (agreed, judged) = (tally.agreed - before.0, tally.judged - before.1);
            println!(
                "{name} {kernel_name}: {agreed} of {judged} agree; {assessing:.1?} for a verdict and a time"
            );
        }
    }
    Ok(if tally.report() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The model's own time for one configuration: the mean over `instances`, in the best of many rounds.
fn time_assessing(model: &CostModel, instances: &[Instance]) -> Duration {
    let round = |_| {
        let began = Instant::now();
        instances.iter().for_each(|instance| drop(std::hint::black_box(model.assess(instance))));
        began.elapsed() / instances.len().max(1) as u32
    };
    (0..50).map(round).min().unwrap_or_default()
}

impl Tally {
    fn report(self) -> bool {
        let percent = |part: u32, whole: u32| 100.0 * f64::from(part) / f64::from(whole.max(1));
        let (agreed, pruned) = (percent(self.agreed, self.judged), percent(self.pruned, self.fitting));
        println!(
            "{} verdicts, {} within a quarter of a capacity; {} more did not compile",
            self.judged, self.near, self.refused
        );
        println!("agreement: {} ({agreed:.1}%; target 98%)", self.agreed);
        println!(
            "pruned though they fit: {} of {} ({pruned:.1}%; target under 1%)",
            self.pruned, self.fitting
        );
        println!("expected to fit, and refused: {}", self.missed);
        agreed >= 98.0 && pruned < 1.0
    }
}
