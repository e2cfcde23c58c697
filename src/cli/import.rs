//! `import`: exports into the database, all or nothing.

use std::path::PathBuf;

use super::{Context, Failure};
use crate::db::{Database, read_file};
use crate::kernel::Kernel;

#[derive(clap::Args)]
pub struct Args {
    /// What `export` or `sweep --json` wrote
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder of a kernel of your own, to check its records against before they are stored. May be repeated
    #[arg(long, value_name = "DIR")]
    folder: Vec<String>,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let mut records = Vec::new();
    for file in &args.files {
        records.extend(read_file(file)?);
    }
    let kernels = args.folder.iter().map(|folder| Kernel::open(folder)).collect::<Result<Vec<_>, _>>()?;
    let merged = Database::at(context.db.as_deref()).merge(&records, &kernels)?;
    context.emit(&merged, || {
        format!(
            "{} added, {} replaced on better evidence, {} already known as well or better",
            merged.added, merged.replaced, merged.kept
        )
    })
}
