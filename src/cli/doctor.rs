//! `doctor`: what was found, what is missing and how to get it.

use serde::Serialize;
use serde_json::json;

use super::context::table;
use super::{Context, Failure};
use crate::db::Database;
use crate::runtime::{Absence, Backend, Managed, Python, Setup, Source, Toolchain};

#[derive(clap::Args)]
pub struct Args {
    /// Install Triton-Ascend and its compiler in the cache folder now, unless your Python has them
    #[arg(long)]
    install: bool,
    /// Install the toolchain with this package index too, such as Huawei's for Triton-Ascend 3.2.1 and later
    #[arg(long, value_name = "URL", requires = "install")]
    index_url: Option<String>,
    /// Install the toolchain from this folder of wheels, with no network unless --index-url is given
    #[arg(long, value_name = "DIR", requires = "install")]
    wheels: Option<std::path::PathBuf>,
    /// Install this version of a toolchain package, as in triton-ascend==3.2.2. May be repeated
    #[arg(long = "package", value_name = "REQUIREMENT", requires = "install")]
    packages: Vec<String>,
}

#[derive(Serialize)]
struct Finding {
    name: &'static str,
    found: bool,
    detail: String,
}

fn finding(name: &'static str, result: Result<String, String>) -> Finding {
    Finding { name, found: result.is_ok(), detail: result.unwrap_or_else(|missing| missing) }
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    if args.index_url.is_some() || args.wheels.is_some() || !args.packages.is_empty() {
        let (index_url, wheels) = (args.index_url.clone(), args.wheels.clone());
        let source = Source { index_url, wheels, packages: args.packages.clone() };
        Managed::locate().install(&source, context.consent().unwrap_or(&|_| false))?;
    } else if args.install {
        Toolchain::find(
            Backend::Npu,
            Setup { python: context.python.as_deref(), consent: context.consent() },
        )?;
    }
    let own = context
        .python
        .as_deref()
        .map_or_else(|| Ok(Python::users_own()), |path| Python::at(path).map(Some))?;
    let setup = Setup { python: context.python.as_deref(), consent: None };
    let [ascend, cuda] = [Backend::Npu, Backend::Cuda]
        .map(|backend| Toolchain::find(backend, setup).map_err(|e| e.to_string()));
    let managed = Managed::locate();
    let installable = || match Managed::base_python() {
        Ok(base) => {
            format!("not installed yet; the first sweep installs it, with Python {}", base.version_text())
        }
        Err(error) => error.to_string(),
    };
    let ascend = ascend.map_err(|error| if context.python.is_some() { error } else { installable() });
    let serving = ascend.as_ref().or(cuda.as_ref()).map(|toolchain| &toolchain.python).ok().or(own.as_ref());
    let database = Database::at(context.db.as_deref());
    let records = database
        .records()
        .map(|records| format!("{} record(s) in {}", records.len(), database.folder().display()));

    let compiler = |toolchain: &Toolchain| {
        format!("{}, in {}", toolchain.compiler, toolchain.python.executable.display())
    };
    let chip = |toolchain: &Result<Toolchain, String>, help: &str| match toolchain.as_ref().map(|t| &t.chip) {
        Ok(Ok(chip)) => Ok(chip.name.clone()),
        Ok(Err(why @ Absence::Unusable(_))) => Err(format!("it cannot be used: {why}")),
        Ok(Err(why)) => Err(format!("{why}. {help}")),
        Err(_) => Err(help.to_owned()),
    };
    let python =
        own.as_ref().map(|python| format!("{} at {}", python.version_text(), python.executable.display()));
    let mpi4py = serving.and_then(|python| Some(python.modules.get("mpi4py")?.display().to_string()));
    let findings = [
        finding(
            "Python",
            python.ok_or("no Python 3.9 or later is on PATH; lookups work without one".to_owned()),
        ),
        finding(
            "managed environment",
            managed.python().map(|_| managed.folder.display().to_string()).ok_or_else(installable),
        ),
        finding("Ascend compiler", ascend.as_ref().map(compiler).map_err(String::clone)),
        finding(
            "NPU",
            chip(
                &ascend,
                "Timing needs CANN's set_env.sh sourced and a Python with torch_npu; until then times are modelled",
            ),
        ),
        finding("upstream Triton", cuda.as_ref().map(compiler).map_err(String::clone)),
        finding("GPU", chip(&cuda, "Only `--device cuda` needs one, with torch and Triton")),
        finding("embedded Python", serving.map_or(Err("there is no Python to embed".to_owned()), embedding)),
        finding("mpi4py", mpi4py.ok_or("Only mpirun and srun need it: `pip install mpi4py`".to_owned())),
        finding("database", records.map_err(|error| error.to_string())),
    ];
    let ascend_python = ascend.as_ref().ok().map(|toolchain| &toolchain.python.executable);
    context.emit(
        &json!({"version": env!("CARGO_PKG_VERSION"), "ascend_python": ascend_python, "findings": findings}),
        || {
            let row = |f: &Finding| {
                vec![
                    if f.found { "found" } else { "missing" }.to_owned(),
                    f.name.to_owned(),
                    f.detail.clone(),
                ]
            };
            table(&findings.iter().map(row).collect::<Vec<_>>())
        },
    )
}

fn embedding(python: &Python) -> Result<String, String> {
    let embedding = python.embedding().map(|(_, library)| library.display().to_string());
    embedding.map_err(|lack| format!("{lack}; workers run as plain Python processes, which works as well"))
}
