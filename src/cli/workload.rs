//! The arguments of `sweep` that make its shapes a workload, and what is said of one.

use std::path::PathBuf;

use super::Failure;
use super::context::table;
use super::problem::{ProblemArgs, Request};
use crate::exchange::read_shapes;
use crate::kernel::Kernel;
use crate::runtime::energy;
use crate::space::describe;
use crate::sweep::{Portfolio, Shard};
use crate::text;

#[derive(clap::Args)]
pub struct WorkloadArgs {
    /// Tune the shapes in a CSV, JSON or YAML file, or in an msprof op_summary or kernel_details CSV
    #[arg(long, value_name = "FILE")]
    shapes: Option<PathBuf>,
    /// Serve all the shapes with at most this many configurations, chosen for the least total time or energy
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_configs: Option<u32>,
    /// Sweep only this part of the shapes, as one job of an array; `import` merges the jobs' exports
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Leave shapes that have a record as they are, such as those imported from shards
    #[arg(long, conflicts_with = "fresh")]
    pub skip_tuned: bool,
}

impl WorkloadArgs {
    pub fn is_given(&self) -> bool {
        self.shapes.is_some() || self.max_configs.is_some() || self.shard.is_some()
    }

    /// The request with the file's problems after those of `--shape`, and how often each runs.
    pub fn read(&self, args: &ProblemArgs) -> Result<(Request, Vec<f64>), Failure> {
        if self.shard.is_some() && self.max_configs.is_some() {
            return Err(Failure::bad_input(
                "--max-configs chooses for all the shapes, and a shard has only some. Sweep the shards without it, \
                 import their exports, then run the sweep once with --max-configs and --skip-tuned",
            ));
        }
        let mut request = args.read()?;
        let mut weighted = indexmap::IndexMap::new();
        if self.shapes.is_none() || !args.shape.is_empty() {
            request.problems.drain(..).for_each(|problem| *weighted.entry(problem).or_insert(0.0) += 1.0);
        }
        if let Some(path) = &self.shapes {
            let shapes = read_shapes(path, &request.kernel, request.dtype, &request.variant)?;
            say!("{}: {} distinct shape(s)", path.display(), shapes.problems.len());
            shapes.notes.iter().for_each(|note| say!("  {note}"));
            shapes
                .problems
                .into_iter()
                .for_each(|(problem, weight)| *weighted.entry(problem).or_insert(0.0) += weight);
        }
        request.problems = weighted.keys().cloned().collect();
        Ok((request, weighted.into_values().collect()))
    }
}

pub fn describe_portfolio(kernel: &Kernel, portfolio: &Portfolio) -> String {
    let (cost, show, totals): (_, fn(f64) -> String, _) =
        match portfolio.energy_uj.zip(portfolio.own_energy_uj) {
            Some(totals) => ("energy", energy::describe, totals),
            None => ("time", text::time, (portfolio.time_us, portfolio.own_time_us)),
        };
    let mut rows = vec![["problem", "config", cost, "own winner"].map(String::from).to_vec()];
    for record in &portfolio.records {
        let number = portfolio.configs.iter().position(|config| *config == record.config).unwrap_or(0) + 1;
        let own = record
            .shared
            .as_ref()
            .map_or(record.cost(), |shared| shared.own_energy_uj.unwrap_or(shared.own_time_us));
        let problem = kernel.describe(&record.key.problem);
        rows.push(vec![problem, number.to_string(), show(record.cost()), show(own)]);
    }
    let configs = portfolio
        .configs
        .iter()
        .zip(1..)
        .map(|(config, number)| format!("  {number}  {}\n", describe(config)));
    format!(
        "{} configuration(s) serve the workload, and `best` now answers with them:\n{}\n{}\n\
         In all {} ({}), {:.3} times that of each shape's own winner; no shape is over {:.2} times.\n",
        portfolio.configs.len(),
        configs.collect::<String>(),
        table(&rows),
        show(totals.0),
        portfolio.records.first().map_or(String::new(), |record| record.evidence.to_string()),
        totals.0 / totals.1,
        portfolio.worst_slowdown,
    )
}
