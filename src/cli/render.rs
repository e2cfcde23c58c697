//! `render`: a configuration as a standalone Python file.

use serde_json::json;

use super::problem::ProblemArgs;
use super::{Context, Failure};
use crate::db::Objective;
use crate::select::Selector;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    problem: ProblemArgs,
    /// Use the configuration that was tuned for the least time, or for the least energy
    #[arg(long, value_enum, default_value_t)]
    objective: Objective,
}

/// With no parameter set, the configuration is that of `best`. Otherwise the rest take their defaults, as in `explain`.
pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let request = args.problem.read_one()?;
    let (kernel, problem) = (&request.kernel, &request.problems[0]);
    let device = context.device(&args.problem.device)?;
    let case = kernel.on(&device, problem)?;
    let config = if request.pins.is_empty() {
        let choice = Selector::open(context.db.as_deref())?
            .for_objective(args.objective)
            .best(kernel, &device, problem)?;
        say!("{}: {}", device.name, choice.how());
        choice.warnings().iter().for_each(|warning| say!("warning: {warning}"));
        choice.config.as_ref().clone()
    } else {
        case.with_defaults(&case.pins(&request.pins, None)?)?
    };
    let instance = case.instance(&config)?;
    let source = instance.render()?;
    let document = json!({
        "kernel": kernel.name(),
        "device": device.name,
        "dtype": problem.dtype,
        "shape": problem.shape,
        "variant": problem.variant,
        "config": config,
        "grid": instance.grid(),
        "source": source,
    });
    context.emit(&document, || source.clone())
}
