//! `run`: the drivers, and what their commands share.

mod heading;
mod hpl;
mod lrsvd;
mod pqsim;
mod sgemm;
mod smc;

use std::io::IsTerminal;
use std::path::Path;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use self::heading::{Heading, emit_projection, projected};
use super::context::is_speaker;
use super::{Context, Failure};
use crate::apps::{OutputFile, Workbench};
use crate::runtime::ranks::Job;
use crate::select::Choice;
use crate::space::describe;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    driver: Driver,
}

#[derive(clap::Subcommand)]
enum Driver {
    /// Multiply FP32 matrices by split mantissas, or compare that with FP16 and FP32
    Sgemm(Box<sgemm::Args>),
    /// Solve a dense system by a low-precision LU and FP64 refinement
    HplMxp(Box<hpl::Args>),
    /// Find a matrix's leading singular values and vectors
    Lrsvd(Box<lrsvd::Args>),
    /// Simulate a quantum circuit's state vector
    Pqsim(Box<pqsim::Args>),
    /// Anneal an alloy by swap Monte Carlo
    Smc(Box<smc::Args>),
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    Job::enter()?;
    match &args.driver {
        Driver::Sgemm(args) => refuse_ranks("sgemm").and_then(|()| sgemm::run(args, context)),
        Driver::HplMxp(args) => hpl::run(args, context),
        Driver::Lrsvd(args) => refuse_ranks("lrsvd").and_then(|()| lrsvd::run(args, context)),
        Driver::Pqsim(args) => pqsim::run(args, context),
        Driver::Smc(args) => smc::run(args, context),
    }
}

/// Finds the chip, saying whether it is here, and opens the database.
fn workbench(device: &str, context: &Context) -> Result<Workbench, Failure> {
    Ok(Workbench::of(context.target(device)?, context.db.as_deref())?)
}

/// For work that only one rank can do.
fn refuse_ranks(what: &str) -> Result<(), Failure> {
    match Job::current().size {
        1 => Ok(()),
        size => Err(Failure::bad_input(format!(
            "{what} runs as one process, and {size} ranks were started; start one, or set ASCEND_TUNE_ALONE=1 \
             for independent runs"
        ))),
    }
}

/// A kernel's configuration and where it came from, as one line.
fn configuration(choice: &Choice) -> String {
    let kernel = choice.kernel().name();
    let stale = if choice.stale.any() { " (stale: sweep it again)" } else { "" };
    format!("{kernel} {}: {}{stale}", describe(&*choice.config), choice.how())
}

/// Refuses, before a long run, a result file that could not be written after it. Rank 0 writes them all.
fn check_output(path: &Path) -> Result<(), Failure> {
    if !is_speaker() {
        return Ok(());
    }
    OutputFile::check(path)
        .map_err(|error| Failure::bad_input(format!("cannot write {}: {error}", path.display())))
}

/// A bar on a terminal. In a log, a line now and then.
struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    const STEPS: u64 = 10_000;
    const BETWEEN_LINES: Duration = Duration::from_secs(5);

    fn new(what: &'static str) -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent}%, {eta} left {msg}");
        let bar = if is_speaker() { ProgressBar::new(Self::STEPS) } else { ProgressBar::hidden() };
        let bar = bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { bar: bar.with_prefix(what), last_line: Instant::now() }
    }

    fn show(&mut self, fraction: f64, note: &str) {
        self.bar.set_message(note.to_owned());
        self.bar.set_position((fraction * Self::STEPS as f64) as u64);
        if is_speaker() && !std::io::stderr().is_terminal() && self.last_line.elapsed() >= Self::BETWEEN_LINES
        {
            let (what, elapsed) = (self.bar.prefix(), HumanDuration(self.bar.elapsed()));
            say!("{}", format!("{what}: {:.0}% after {elapsed} {note}", 100.0 * fraction).trim_end());
            self.last_line = Instant::now();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
