//! `validate`: proves ascend-tune on a real chip, in one file.

use std::path::PathBuf;

use super::context::{table, write_file};
use super::{Context, Failure};
use crate::db::Database;
use crate::kernel::Kernel;
use crate::space::describe;
use crate::sweep::{Comparison, Options, Sweep, Validation};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// Built-in kernels or folders [default: all that are built in]
    kernels: Vec<String>,
    /// The chip in this machine: 910b, 910c, 950 or cuda
    #[arg(long, short)]
    device: String,
    /// The file that the JSON report is written to
    #[arg(long, short, default_value = "ascend-tune-validation.json", value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let named: Vec<&str> = args.kernels.iter().map(String::as_str).collect();
    let names = if named.is_empty() { Kernel::builtin_names() } else { named };
    let mut kernels = names.into_iter().map(Kernel::open).collect::<Result<Vec<_>, _>>()?;
    let target = context.target(&args.device)?;
    if args.kernels.is_empty() {
        kernels.retain(|kernel| kernel.suits(&target.device));
    }
    let mut sweep = Sweep::new(&target, &Database::at(context.db.as_deref()), Options::default());
    let validation = sweep.validate(&kernels, &mut |step| {
        say!("{} {}: {}", if step.passed { "ok    " } else { "FAILED" }, step.name, step.detail);
    })?;
    context.emit(&validation, || comparison(&validation))?;
    let report = serde_json::to_string_pretty(&validation).map_err(Failure::failed)?;
    write_file(&args.output, report + "\n")?;
    say!("The report is in {}.", args.output.display());
    if validation.passed { Ok(()) } else { Err(Failure::failed("a step failed; please send us the report")) }
}

fn comparison(validation: &Validation) -> String {
    let section = |comparison: &Comparison| {
        let heading =
            ["  modelled", "corrected", "simulated", "measured", "configuration"].map(String::from).to_vec();
        let rows = validation.predictions.iter().filter(|p| p.problem == comparison.problem).map(|p| {
            let modelled = format!("  {}", text::time(p.modelled_us));
            let simulated = p.simulated_us.map_or("-".to_owned(), text::time);
            vec![
                modelled,
                text::time(p.corrected_us),
                simulated,
                text::time(p.measured_us),
                describe(&p.config),
            ]
        });
        let rows = table(&std::iter::once(heading).chain(rows).collect::<Vec<_>>());
        let Comparison { problem, modelled, corrected, simulated } = comparison;
        let simulated =
            simulated.as_ref().map(|agreement| format!("  simulated: {agreement}\n")).unwrap_or_default();
        format!(
            "{problem}\n{}\n  modelled:  {modelled}\n  corrected: {corrected}\n{simulated}\n",
            rows.trim_end()
        )
    };
    let sections: String = validation.comparisons.iter().map(section).collect();
    sections
        + "Each corrected time is learned from the other rows and from your stored sweeps, never from its own."
}
