//! Arguments and printing. Each command is a file with an `Args` and a `run`.

mod context;
mod failure;
mod help;
mod problem;

mod devices;

mod best;
mod check;
mod diff;
mod export;
mod filter;
mod import;
mod records;
mod report;

mod kernels;
mod new;

mod capture;
mod lint;

mod doctor;
mod explain;
mod render;
mod sweep;
mod validate;

mod replay;
mod workload;

mod run;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use crate::bounded::Allocator;
use context::Context;
use failure::Failure;

/// Generates and autotunes Triton kernels for Ascend NPUs.
#[derive(Parser)]
#[command(name = "ascend-tune", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    /// Run any Python program, and record its Triton launches
    Capture(capture::CaptureArgs),
    /// Check that every recorded launch fits each chip and is right, for CI
    Lint(lint::Args),
    /// Run any Python program with the stored winners
    Exec(capture::ExecArgs),

    /// Tune a kernel, or a whole capture, for a chip and store the winners
    Sweep(sweep::Args),
    /// Compile one configuration, and show what fills its buffers and takes its time
    Explain(explain::Args),
    /// Print a kernel as a standalone Python file
    Render(render::Args),
    /// Compare a real chip's results and times with the simulator's and the cost model's
    Validate(validate::Args),
    /// Say what is installed, what is missing and how to get it
    Doctor(doctor::Args),

    /// Give the configuration to use, for any shape
    Best(best::Args),
    /// List, remove, prune or repair the stored records
    Records(records::Args),
    /// Write the records as JSON, or for another tool
    Export(export::Args),
    /// Merge exports into the database
    Import(import::Args),
    /// Check that an export's records still hold, for CI
    Check(check::Args),
    /// Compare two exports
    Diff(diff::Args),
    /// Write an HTML page of rooflines and sweeps
    Report(report::Args),

    /// List the built-in kernels, or describe one
    Kernels(kernels::Args),
    /// Start a kernel of your own: a folder that sweeps as it is
    New(new::Args),

    /// Run the search on a recorded space
    Replay(replay::Args),

    /// List the chips
    Devices(devices::Args),

    /// Run a scientific driver
    Run(run::Args),

    /// Print a script that makes a shell complete these commands and flags
    Completions(help::CompletionsArgs),
}

fn command() -> clap::Command {
    help::with_examples(Cli::command(), "")
}

/// Runs a command line and gives its exit status: 0 done, 1 failed, 2 bad usage or input.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let parsed =
        command().try_get_matches_from(arguments).and_then(|matches| Cli::from_arg_matches(&matches));
    let Cli { command, context } = match parsed {
        Ok(cli) => cli,
        Err(usage) => {
            // With the stream closed there is nobody to tell.
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let outcome = match command {
        Command::Capture(args) => capture::run_capture(&args, &context),
        Command::Lint(args) => lint::run(&args, &context),
        Command::Exec(args) => capture::run_exec(&args, &context),

        Command::Sweep(args) => sweep::run(&args, &context),
        Command::Explain(args) => explain::run(&args, &context),
        Command::Render(args) => render::run(&args, &context),
        Command::Validate(args) => validate::run(&args, &context),
        Command::Doctor(args) => doctor::run(&args, &context),

        Command::Best(args) => best::run(&args, &context),
        Command::Records(args) => records::run(&args, &context),
        Command::Export(args) => export::run(&args, &context),
        Command::Import(args) => import::run(&args, &context),
        Command::Check(args) => check::run(&args, &context),
        Command::Diff(args) => diff::run(&args, &context),
        Command::Report(args) => report::run(&args, &context),

        Command::Kernels(args) => kernels::run(&args, &context),
        Command::New(args) => new::run(&args, &context),

        Command::Replay(args) => replay::run(&args, &context),

        Command::Devices(args) => devices::run(&args, &context),

        Command::Run(args) => run::run(&args, &context),

        Command::Completions(args) => help::completions(&args, self::command(), &context),
    };
    outcome.inspect_err(|failure| context.event(failure)).map_or_else(Failure::report, |()| 0)
}
