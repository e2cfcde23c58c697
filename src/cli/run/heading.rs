//! What every driver reports, whatever it computes: where it ran, each rank's account, and a projection.

use serde::Serialize;

use crate::apps::Workbench;
use crate::apps::projection::{Projection, Row};
use crate::cli::context::table;
use crate::cli::{Context, Failure};
use crate::runtime::energy;
use crate::runtime::ranks::{Accounts, RankAccount};
use crate::text;

/// The keys that every driver's JSON begins with. Flatten it into the document.
#[derive(Serialize)]
pub struct Heading {
    pub driver: &'static str,
    pub device: String,
    /// The chip's name, `simulator` or `interpreter`.
    pub runs_on: String,
    pub ranks: usize,
    #[serde(flatten)]
    accounts: Accounts,
}

impl Heading {
    /// With no accounts: for after a failure, when the other ranks cannot be asked for theirs.
    pub fn new(driver: &'static str, bench: &Workbench) -> Self {
        let (runs_on, ranks) = (bench.runs_on().to_owned(), bench.world().size());
        Self { runs_on, ranks, ..Self::without_worker(driver, &bench.device().name) }
    }

    pub fn without_worker(driver: &'static str, device: &str) -> Self {
        Self {
            driver,
            device: device.into(),
            runs_on: device.into(),
            ranks: 1,
            accounts: Accounts::default(),
        }
    }

    /// Every rank calls this once its work is done. They cannot communicate afterwards.
    pub fn close(driver: &'static str, bench: &mut Workbench) -> Result<Self, Failure> {
        Ok(Self { accounts: bench.close_account()?, ..Self::new(driver, bench) })
    }

    /// A table of the ranks, after an empty line; nothing if no kernel ran.
    pub fn accounts(&self) -> String {
        let Accounts { transport, energy_j, per_rank } = &self.accounts;
        if per_rank.is_empty() {
            return String::new();
        }
        let header = ["rank", "compute", "communication", "host", "sent", "peak memory"].map(String::from);
        let row = |account: &RankAccount| {
            let times = [account.compute_us, account.communication_us, account.host_us].map(text::time);
            let sizes = [account.bytes_sent, account.peak_device_bytes].map(text::bytes);
            [&[account.rank.to_string()][..], &times, &sizes].concat()
        };
        let rows: Vec<_> = [header.to_vec()].into_iter().chain(per_rank.iter().map(row)).collect();
        let through =
            transport.as_ref().map_or(String::new(), |name| format!(", through {}", name.to_uppercase()));
        let energy = match (&per_rank[..], energy_j) {
            ([RankAccount { energy: Some(energy), .. }], _) => format!("energy to solution: {energy}\n"),
            (_, Some(joules)) => {
                format!("energy to solution: {} (measured)\n", energy::describe(1e6 * joules))
            }
            _ => String::new(),
        };
        format!("\nby the wall clock, measured on the {}{through}:\n{}{energy}", self.runs_on, table(&rows))
    }
}

/// Prints a projection, which is all that `--project` does.
pub fn emit_projection(heading: &Heading, projection: &Projection, context: &Context) -> Result<(), Failure> {
    #[derive(Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        heading: &'a Heading,
        projection: &'a Projection,
    }
    context.emit(&Document { heading, projection }, || projected(projection).trim_start().to_owned())
}

/// A table of the projection, after an empty line.
pub fn projected(projection: &Projection) -> String {
    let Projection { evidence, links, rate_unit, rows, paper } = projection;
    let header =
        ["dies", "problem", "time", "in communication", "sent by a die", rate_unit].map(String::from);
    let row = |Row { projected, time_us, rate }: &Row| {
        vec![
            projected.dies.to_string(),
            projected.problem.clone(),
            text::time(*time_us),
            format!("{:.1}%", 100.0 * projected.communication_us / time_us),
            text::bytes(projected.bytes_sent as u64),
            if *rate < 1e6 { format!("{rate:.1}") } else { format!("{rate:.2e}") },
        ]
    };
    let rows: Vec<_> = [header.to_vec()].into_iter().chain(rows.iter().map(row)).collect();
    format!(
        "\nprojection ({evidence}), with the links of {}:\n{}the paper: {paper}\n",
        links.source,
        table(&rows)
    )
}
