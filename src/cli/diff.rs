//! `diff`: what changed between two exports.

use std::path::PathBuf;

use super::{Context, Failure};
use crate::db::{Record, read_file};
use crate::exchange::Diff;
use crate::space::describe;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The earlier export
    old: PathBuf,
    /// The later export
    new: PathBuf,
    /// Exit with status 1 if the two exports differ
    #[arg(long)]
    exit_code: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let (old, new) = (read_file(&args.old)?, read_file(&args.new)?);
    let diff = Diff::between(&old, &new);
    context.emit(&diff, || {
        let whole = |sign: char, record: &Record| {
            let (config, time) = (describe(&record.config), text::time(record.time_us));
            format!("{sign} {}\n    {config}: {time} {}", record.key, record.evidence)
        };
        let mut lines: Vec<String> = diff.removed.iter().map(|record| whole('-', record)).collect();
        lines.extend(diff.added.iter().map(|record| whole('+', record)));
        lines.extend(
            diff.changed
                .iter()
                .map(|change| format!("~ {}\n    {}", change.new.key, change.differences.join("\n    "))),
        );
        let (added, removed, changed) = (diff.added.len(), diff.removed.len(), diff.changed.len());
        lines.push(format!(
            "{added} added, {removed} removed, {changed} changed, {} unchanged",
            diff.unchanged
        ));
        lines.join("\n")
    })?;
    if args.exit_code && !diff.is_empty() { Err(Failure::failed("the exports differ")) } else { Ok(()) }
}
