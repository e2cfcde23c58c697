//! `new`: a kernel's folder that sweeps as it is.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::{Context, Failure};
use crate::kernel::Kernel;

const FILES: [(&str, &str); 3] = [
    ("kernel.toml", include_str!("scaffold/kernel.toml")),
    ("kernel.py.j2", include_str!("scaffold/kernel.py.j2")),
    ("reference.py", include_str!("scaffold/reference.py")),
];
const PLACEHOLDER: &str = "KERNEL_NAME";
/// Triton-Ascend cuts a function's name at 49 characters, and this leaves room for `_kernel`.
const MAX_NAME_LENGTH: usize = 42;

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make. Its last part names the kernel
    name: PathBuf,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let (folder, name) = (&args.name, kernel_name(args)?);
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Failure::bad_input(format!("{} exists already; choose another name", folder.display())));
    }
    let write = |(file, text): &(&str, &str)| fs::write(folder.join(file), text.replace(PLACEHOLDER, &name));
    fs::create_dir_all(folder)
        .and_then(|()| FILES.iter().try_for_each(write))
        .map_err(|error| Failure::failed(format!("cannot write {}: {error}", folder.display())))?;
    let path = folder.display().to_string();
    context.emit(&json!({"kernel": name, "folder": path, "files": FILES.map(|file| file.0)}), || {
        format!(
            "{path} holds a kernel for out = x * y + x. Put yours in kernel.py.j2, describe it in kernel.toml \
             and give its result in reference.py. It sweeps as it is:\n\n    ascend-tune sweep {} --device 910b",
            shell_word(&path)
        )
    })
}

fn kernel_name(args: &Args) -> Result<String, Failure> {
    let typed = args.name.file_name().unwrap_or_default().to_string_lossy();
    let name = typed.replace(['-', ' '], "_");
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_identifier || name.len() > MAX_NAME_LENGTH {
        return Err(Failure::bad_input(format!(
            "`{typed}` cannot name a kernel: use up to {MAX_NAME_LENGTH} letters, digits and `_`, starting with a letter"
        )));
    }
    if Kernel::builtin_names().contains(&name.as_str()) {
        return Err(Failure::bad_input(format!(
            "`{name}` is a built-in kernel, whose records would pass for yours; try `my_{name}`"
        )));
    }
    Ok(name)
}

fn shell_word(path: &str) -> String {
    let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    if is_plain { path.to_owned() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}
