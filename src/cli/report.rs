//! `report`: one HTML page about the database, or about exports.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::context::print;
use super::context::write_file;
use super::filter::FilterArgs;
use super::{Context, Failure};
use crate::db::{Database, keep_best, read_file};
use crate::report::Report;
use crate::select::shipped_records;

#[derive(clap::Args)]
pub struct Args {
    /// Exports to report on [default: the database, which has the trials too]
    #[arg(value_name = "EXPORT")]
    exports: Vec<PathBuf>,
    /// The page to write, or - for standard output
    #[arg(long, short, default_value = "ascend-tune-report.html", value_name = "FILE.html")]
    output: PathBuf,
    /// Draw the charts of at most this many sweeps; rooflines and tables have every record
    #[arg(long, default_value_t = 60, value_name = "N")]
    max_sweeps: usize,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let database = args.exports.is_empty().then(|| Database::at(context.db.as_deref()));
    let sources: Vec<&Path> =
        database.iter().map(Database::folder).chain(args.exports.iter().map(PathBuf::as_path)).collect();
    refuse_output(&args.output, &sources)?;
    let (mut records, mut unfinished) = match &database {
        Some(database) => (database.records_after_repair()?, database.unfinished()?),
        None => (
            args.exports.iter().map(|path| read_file(path)).collect::<Result<Vec<_>, _>>()?.concat(),
            Vec::new(),
        ),
    };
    let is_shipped = records.is_empty() && unfinished.is_empty();
    if is_shipped {
        records = shipped_records();
    }
    keep_best(&mut records);
    unfinished.sort();
    let filter = args.filter.read(&records)?;
    records.retain(|record| filter.admits(record));
    unfinished.retain(|key| filter.admits_unfinished(key));
    let source = sources.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    if records.is_empty() && unfinished.is_empty() && !args.filter.takes_all() {
        return Err(Failure::failed(format!(
            "{source} has no such records; `ascend-tune records list` shows it"
        )));
    }
    let report = Report {
        source: &source,
        is_shipped,
        records: &records,
        unfinished: &unfinished,
        database: database.as_ref(),
        kernels: &filter.kernels,
        most_sweeps: args.max_sweeps,
    };
    let page = report.page()?;
    if args.output == Path::new("-") {
        return print(&page);
    }
    write_file(&args.output, &page)?;
    let file = args.output.display().to_string();
    context.emit(&json!({"file": file, "records": records.len(), "shipped": is_shipped}), || {
        let whose = if is_shipped {
            format!(" that ship with ascend-tune, since {source} has none")
        } else {
            String::new()
        };
        format!("{file}: {} record(s){whose}", records.len())
    })
}

fn refuse_output(output: &Path, sources: &[&Path]) -> Result<(), Failure> {
    let is_output = |source: &&Path| {
        source.canonicalize().is_ok_and(|source| output.canonicalize().is_ok_and(|own| own == source))
    };
    let problem = match output {
        _ if output.is_dir() => "is a folder",
        _ if sources.iter().any(is_output) => "holds the records, which the page would overwrite",
        _ => return Ok(()),
    };
    Err(Failure::bad_input(format!("{} {problem}; give -o a name such as report.html", output.display())))
}
