//! `capture` and `exec`: an unedited program, with its launches recorded or served.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use serde_json::json;

use super::context::table;
use super::{Context, Failure};
use crate::capture::{self, Account, Limits, Mode, Server};
use crate::db::Database;
use crate::runtime::{Target, interrupt};

#[derive(clap::Args)]
pub struct CaptureArgs {
    /// The chip. If it is not in this machine, the program is shown a pretend one [default: this machine's]
    #[arg(long, short)]
    device: Option<String>,
    /// The folder that the launches are written to. Launches that are there already are kept
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    limits: LimitArgs,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct LimitArgs {
    /// Keep at most this many MiB of each launch's tensors, integers first. A capture holds your data
    #[arg(long, value_name = "MIB", default_value_t = Limits::default().max_data >> 20)]
    max_data: u64,
    /// With no chip, skip launches whose tensors take more MiB than this; smaller ones run in the simulator
    #[arg(long, value_name = "MIB", default_value_t = Limits::default().max_simulated >> 20)]
    max_simulated: u64,
}

#[derive(clap::Args)]
pub struct ExecArgs {
    /// The chip. If it is not in this machine, the program is shown a pretend one [default: this machine's]
    #[arg(long, short, env = "ASCEND_TUNE_DEVICE")]
    device: Option<String>,
    /// Never tune: a launch with no record of its own gets a neighbour's, or runs as its library has it
    #[arg(long, env = "ASCEND_TUNE_FROZEN", value_parser = clap::builder::FalseyValueParser::new())]
    frozen: bool,
    /// Compile the launches of this capture before the program starts, so that its first request compiles nothing
    #[arg(long, value_name = "DIR")]
    ahead: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArgs,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl LimitArgs {
    fn limits(&self) -> Limits {
        let [max_data, max_simulated] =
            [self.max_data, self.max_simulated].map(|mib| mib.saturating_mul(1 << 20));
        Limits { max_data, max_simulated }
    }
}

/// Runs `words` to its end, and says what the pretend NPU left out. With `keeps_output`, our standard output
/// stays ours, and the program's goes to standard error.
fn supervise(
    server: Server,
    words: &[OsString],
    keeps_output: bool,
) -> Result<(ExitStatus, Account), Failure> {
    let mut command = Command::new(&words[0]);
    server.intercept(command.args(&words[1..]))?;
    if keeps_output {
        command.stdout(std::io::stderr());
    }
    // Ctrl-C reaches the program too, and what it launched until then is kept.
    interrupt::catch();
    let status = command
        .status()
        .map_err(|error| Failure::bad_input(format!("cannot run {}: {error}", words[0].display())))?;
    let account = server.finish()?;
    let skipped: u64 = account.skipped.values().sum();
    if skipped > 0 {
        say!(
            "note: {skipped} launch(es) of {} kernel(s) were skipped, so their results are missing; --max-simulated sets the limit",
            account.skipped.len()
        );
    }
    account.unsimulated.iter().for_each(|(kernel, why)| say!("note: {kernel} was skipped: {why}"));
    for (place, cause) in &account.reads_of_skipped {
        say!(
            "warning: {place} read a result of {cause}, which was skipped; the program may have taken another path than on a chip"
        );
    }
    account.errors.first().map_or(Ok((status, account.clone())), |error| Err(Failure::failed(error)))
}

/// Records into `folder`. A program that fails is a failure, and what it launched until then is kept.
pub fn record(
    target: &Target,
    folder: &Path,
    limits: &LimitArgs,
    words: &[OsString],
    keeps_output: bool,
) -> Result<(ExitStatus, Account), Failure> {
    if !target.is_present() && !target.device().is_ascend() {
        return Err(Failure::bad_input(
            "only an Ascend chip can be pretended; capture on the GPU itself, or with --device 910b",
        ));
    }
    supervise(
        Server::start(target, Mode::Capture { folder: folder.to_owned() }, limits.limits())?,
        words,
        keeps_output,
    )
}

pub fn require_success(status: ExitStatus, account: &Account) -> Result<(), Failure> {
    match (status.success(), account.launches.len()) {
        (true, 0) => Err(Failure::failed(
            "the program launched no @triton.jit kernel. A Python started with -I, -E or -S cannot be seen",
        )),
        (true, _) => Ok(()),
        (false, count) => Err(Failure::failed(format!(
            "the program ended with {status}, after {count} distinct launch(es)"
        ))),
    }
}

pub fn run_capture(args: &CaptureArgs, context: &Context) -> Result<(), Failure> {
    let target = capture::target_for(args.device.as_deref(), |name| context.target(name))?;
    let (status, account) = record(&target, &args.output, &args.limits, &args.command, context.json)?;
    let row = |(folder, launch): (&String, &crate::kernel::Recorded)| json!({"kernel": launch.function, "module": launch.module, "folder": args.output.join(folder), "calls": launch.calls, "obstacle": launch.obstacle});
    let mut document = json!(account);
    document["launches"] = account.launches.iter().map(row).collect();
    context.emit(&document, || {
        let mut kernels = BTreeMap::<_, [u64; 2]>::new();
        for launch in account.launches.values() {
            let [distinct, calls] =
                kernels.entry((&launch.module, &launch.function, &launch.obstacle)).or_default();
            (*distinct, *calls) = (*distinct + 1, *calls + launch.calls);
        }
        let rows = kernels.iter().map(|((module, kernel, obstacle), [distinct, calls])| {
            let obstacle =
                obstacle.as_ref().map(|why| format!("cannot be checked: {why}")).unwrap_or_default();
            vec![
                kernel.to_string(),
                module.to_string(),
                format!("{distinct} distinct of {calls} launch(es)"),
                obstacle,
            ]
        });
        format!(
            "{}{} kernel(s) are in {}",
            table(&rows.collect::<Vec<_>>()),
            kernels.len(),
            args.output.display()
        )
    })?;
    require_success(status, &account)
}

pub fn run_exec(args: &ExecArgs, context: &Context) -> Result<(), Failure> {
    let target = capture::target_for(args.device.as_deref(), |name| context.target(name))?;
    let mode = Mode::Serve { database: Database::at(context.db.as_deref()), frozen: args.frozen };
    let server = Server::start(&target, mode, args.limits.limits())?;
    if let Some(capture) = &args.ahead {
        server
            .compile_ahead(capture)?
            .iter()
            .for_each(|failure| say!("warning: not compiled ahead: {failure}"));
    }
    let (status, _) = supervise(server, &args.command, false)?;
    match status.code().or(status.signal().map(|signal| 128 + signal)) {
        Some(0) => Ok(()),
        code => {
            Err(Failure::with_status(format!("the program ended with {status}"), code.unwrap_or(1) as u8))
        }
    }
}
