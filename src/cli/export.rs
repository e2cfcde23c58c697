//! `export`: the database as text.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::context::{print, write_file};
use super::filter::FilterArgs;
use super::{Context, Failure};
use crate::db::Database;
use crate::exchange::{File, Format};

#[derive(clap::Args)]
pub struct Args {
    /// The format to write
    #[arg(long, short, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// The file to write, or a folder when the format needs several [default: standard output]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// For vllm, the dimension that is the batch size [default: m, or the only one]
    #[arg(long, value_name = "DIM")]
    by: Option<String>,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let db = Database::at(context.db.as_deref());
    let mut records = db.records_after_repair()?;
    let filter = args.filter.read(&records)?;
    records.retain(|record| filter.admits(record));
    let mut left_out = BTreeMap::<&str, usize>::new();
    records.retain(|record| {
        args.format.refusal(record).inspect(|why| *left_out.entry(why).or_default() += 1).is_none()
    });
    for (why, count) in left_out {
        context.note(format!(
            "note: {count} record(s) are left out, since {why}; `--format table` and `exec` serve them"
        ));
    }
    let files = args.format.write(&records, &db, args.by.as_deref())?;
    let written = match (files.as_slice(), args.output.as_deref().filter(|path| *path != Path::new("-"))) {
        ([], _) => {
            let folder = db.folder().display();
            return Err(Failure::failed(format!(
                "{folder} has no such records; `ascend-tune records list` shows it"
            )));
        }
        (_, None) if args.format == Format::Snapshot => {
            return Err(Failure::bad_input("a snapshot is not text; name a file with -o"));
        }
        ([file], None) => return print(&String::from_utf8_lossy(&file.bytes)),
        // FLA finds a kernel's file by its name, in a folder.
        ([file], Some(path))
            if !is_folder(path) && (args.format != Format::Fla || path.extension().is_some()) =>
        {
            vec![save(path, file)?]
        }
        (_, Some(folder)) if is_folder(folder) || (!folder.exists() && folder.extension().is_none()) => {
            files.iter().map(|file| save(&folder.join(&file.name), file)).collect::<Result<_, _>>()?
        }
        ([first, ..], _) => {
            return Err(Failure::bad_input(format!(
                "in this format the records make {} files, such as {}; give -o a folder, or choose among them \
                 with --kernel, --device, --dtype and --shape",
                files.len(),
                first.name
            )));
        }
    };
    context.emit(&json!({ "exported": records.len(), "files": written }), || {
        format!("records exported: {}\n{}", records.len(), written.join("\n"))
    })
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn save(path: &Path, file: &File) -> Result<String, Failure> {
    write_file(path, &file.bytes).map(|()| path.display().to_string())
}
