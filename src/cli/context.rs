//! The flags that every command takes, and printing.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Failure;
use crate::apps::OutputFile;
use crate::device::Device;
use crate::runtime::ranks::Job;
use crate::runtime::{Consent, Preferences, Release, Setup, Target};

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Context {
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// The database's folder [default: in your data folder]
    #[arg(long, global = true, env = "ASCEND_TUNE_DB", value_name = "DIR")]
    pub db: Option<PathBuf>,
    /// The Python that has Triton [default: your own if it can drive the device, else a managed one]
    #[arg(long, global = true, env = "ASCEND_TUNE_PYTHON", value_name = "PATH")]
    pub python: Option<PathBuf>,
    /// Never install the managed Triton-Ascend environment
    #[arg(long, global = true, env = "ASCEND_TUNE_NO_SETUP", value_parser = clap::builder::FalseyValueParser::new())]
    pub no_setup: bool,
    /// Leave this machine's NPU or GPU alone, and model its times
    #[arg(long, global = true, env = "ASCEND_TUNE_NO_CHIP", value_parser = clap::builder::FalseyValueParser::new())]
    pub no_chip: bool,
    /// With no chip, compile with the flags of a newer Triton-Ascend: 3.2.1, 3.2.2 or 3.6
    #[arg(long, global = true, env = "ASCEND_TUNE_FLAGS_OF", value_name = "RELEASE")]
    pub flags_of: Option<Release>,
    /// Append progress and any failure to this file, as lines of JSON. Python's `sweep()` reads them
    #[arg(long, global = true, hide = true, value_name = "FILE")]
    events: Option<PathBuf>,
}

impl Context {
    /// The chip and its toolchain. This may install the managed environment, and says which part it chose.
    pub fn target(&self, device: &str) -> Result<Target, Failure> {
        let consent = self.consent();
        let preferences = Preferences { no_chip: self.no_chip, flags_of: self.flags_of };
        let target =
            Target::find_with(device, Setup { python: self.python.as_deref(), consent }, preferences)?;
        let absent =
            format!("not in this machine: kernels run in the {}, and times are modelled", target.runs_on());
        let place = if target.present { "in this machine" } else { &absent };
        self.note(format!("{} ({}), {place}", target.device.name, target.toolchain.compiler));
        if let Some(caveat) = target.toolchain.caveat(&target.device).filter(|_| !target.present) {
            self.note(format!("note: {caveat}"));
        }
        Ok(target)
    }

    /// Asked before the managed environment is installed.
    pub fn consent(&self) -> Option<Consent<'static>> {
        if self.no_setup { None } else { Some(&ask_to_install) }
    }

    /// The chip alone, for lookups.
    pub fn device(&self, device: &str) -> Result<Device, Failure> {
        Ok(Target::device_only(device, self.python.as_deref())?)
    }

    /// A line on standard error, once for all the ranks.
    pub fn note(&self, text: impl std::fmt::Display) {
        if is_speaker() {
            say!("{text}");
        }
    }

    pub fn event(&self, event: &impl Serialize) {
        let file =
            self.events.as_ref().and_then(|path| std::fs::File::options().append(true).open(path).ok());
        // A listener that has gone stops no work.
        file.into_iter().for_each(|mut file| _ = writeln!(file, "{}", serde_json::json!(event)));
    }

    /// Prints a result: `document` with `--json`, else the text.
    pub fn emit(&self, document: &impl Serialize, text: impl FnOnce() -> String) -> Result<(), Failure> {
        if !is_speaker() {
            return Ok(());
        }
        let output =
            if self.json { serde_json::to_string_pretty(document).map_err(Failure::failed)? } else { text() };
        print(&format!("{}\n", output.trim_end()))
    }
}

/// Of a job's ranks, only the first prints and writes files.
pub fn is_speaker() -> bool {
    Job::current().rank == 0
}

/// Asks where somebody can answer. Elsewhere it says what it does, and how to refuse.
fn ask_to_install(plan: &str) -> bool {
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        say!("{plan}. --no-setup refuses this.");
        return true;
    }
    let _ = write!(std::io::stderr(), "{plan}. Go on? [Y/n] ");
    let mut answer = String::new();
    let was_answered = std::io::stdin().read_line(&mut answer).is_ok_and(|length| length > 0);
    was_answered && matches!(answer.trim().to_lowercase().as_str(), "" | "y" | "yes")
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut output = std::io::stdout().lock();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Makes its folder if need be. A failure leaves the old file as it was.
pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Failure> {
    let write = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut file = OutputFile::create(path)?;
        file.write_all(contents.as_ref())?;
        file.finish()
    };
    write().map_err(|error| Failure::failed(format!("cannot write {}: {error}", path.display())))
}

/// Lines of left-aligned columns.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>()
    };
    rows.iter().map(|row| line(row).trim_end().to_owned() + "\n").collect()
}
