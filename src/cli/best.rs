//! `best`: the configuration to use, for any shape.

use std::collections::BTreeSet;
use std::process::Command;

use super::context::table;
use super::problem::ProblemArgs;
use super::{Context, Failure};
use crate::db::Objective;
use crate::device::{Device, DeviceRequest};
use crate::runtime::{Compiler, Toolchain, device_under};
use crate::select::{Match, Selector};
use crate::space::describe;
use crate::text;
use crate::workbench::first_accepted;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    problem: ProblemArgs,
    /// The compiler that will build it, as records name it; others' records are marked stale
    /// [default: that of --python, else the one used last]
    #[arg(long, value_name = "NAME")]
    compiler: Option<String>,
    /// Give only a configuration that a sweep has stored, even if the cost model expects another to be much faster
    #[arg(long)]
    recorded_only: bool,
    /// Compile the configuration first, and take the next best if the compiler refuses it. This needs Python
    #[arg(long, conflicts_with = "compiler")]
    verify: bool,
    /// Give the configuration that was tuned for the least time, or for the least energy
    #[arg(long, value_enum, default_value_t)]
    objective: Objective,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let request = args.problem.read_one()?;
    let mut selector = Selector::open(context.db.as_deref())?.for_objective(args.objective);
    let target = args.verify.then(|| context.target(&args.problem.device)).transpose()?;
    let (device, compiler) = match &target {
        Some(target) => (target.device.clone(), Some(target.toolchain.compiler.clone())),
        None => {
            let device = device(&args.problem.device, &selector, context)?;
            let installed = || Toolchain::compiler_only(&device, context.python.as_deref());
            let compiler = args.compiler.clone().or_else(installed);
            (device_under(device, compiler.as_deref().unwrap_or_default()), compiler)
        }
    };
    if let Some(compiler) = compiler {
        selector = selector.for_compiler(&compiler);
    }
    if args.recorded_only {
        selector = selector.recorded_only();
    }
    let (kernel, problem) = (&request.kernel, &request.problems[0]);
    let case = kernel.on(&device, problem)?;
    let pins = case.pins(&request.pins, None)?;
    let mut choice = selector.best_pinned(kernel, &device, problem, &pins)?;
    if let Some(target) = &target {
        choice = first_accepted(&selector, &mut Compiler::new(target), &case, &pins, choice)?;
    }
    context.emit(&*choice, || {
        let matched = match choice.matched {
            Match::Exact => "exact",
            Match::Nearest => "nearest",
            Match::Model => "model",
        };
        let time = choice.time_us.map(|us| format!("{}, {}", text::time(us), choice.evidence));
        let why_unknown = choice.record.as_ref().and_then(|record| record.time_unknown.as_ref());
        let why_unknown = why_unknown.map(|why| format!("unknown: {why}"));
        let mut rows = vec![
            ("problem", format!("{} on {}", kernel.describe(problem), device.name)),
            ("config", describe(&*choice.config)),
            ("grid", format!("{:?}", choice.grid)),
            ("time", time.or(why_unknown).unwrap_or("unknown for this shape".to_owned())),
            ("match", format!("{matched}: {}", choice.how())),
        ];
        let own = choice.record.iter().filter(|_| choice.matched == Match::Exact);
        rows.extend(
            own.filter_map(|record| Some(("energy", super::sweep::consumption(record.energy.as_ref()?)))),
        );
        rows.extend(choice.record.iter().map(|record| ("compiler", record.key.compiler.clone())));
        rows.extend(choice.warnings().into_iter().map(|warning| ("warning", warning)));
        table(&rows.into_iter().map(|(label, text)| vec![label.to_owned(), text]).collect::<Vec<_>>())
    })
}

/// A GPU is known by what its records say of it, so that a lookup needs neither the GPU nor Python.
fn device(name: &str, selector: &Selector, context: &Context) -> Result<Device, Failure> {
    let gpus = selector.gpus();
    if let Some(gpu) = gpus.iter().find(|gpu| gpu.name.eq_ignore_ascii_case(name)) {
        return Ok(gpu.clone());
    }
    if DeviceRequest::parse(name)? != DeviceRequest::Cuda || gpus.is_empty() {
        return context.device(name);
    }
    let listing = Command::new("nvidia-smi").args(["--query-gpu=name", "--format=csv,noheader"]).output();
    let listing =
        listing.ok().filter(|output| output.status.success()).map(|output| output.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let local: BTreeSet<&str> = listing.lines().map(str::trim).collect();
    let candidates: Vec<&Device> =
        gpus.iter().filter(|gpu| local.is_empty() || local.contains(gpu.name.as_str())).collect();
    match candidates.as_slice() {
        [only] if local.len() <= 1 => Ok((*only).clone()),
        _ if local.is_empty() => context.device(name).map_err(|_| {
            let names: Vec<&str> = gpus.iter().map(|gpu| gpu.name.as_str()).collect();
            Failure::bad_input(format!(
                "several GPUs have records; give --device one of: {}",
                names.join(", ")
            ))
        }),
        _ => context.device(name),
    }
}
