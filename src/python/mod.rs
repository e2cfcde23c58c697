//! `ascend_tune._native`: the command line, lookup, and every decision of the decorator.
//!
//! Anything with structure crosses as JSON, except on the path that each launch takes.

mod call;
mod evaluator;
mod fingerprint;
mod lookup;
mod serving;
mod tiling;
mod tuning;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::capture::{self, CaptureError, Limits, Mode, Server};
use crate::db::{Database, DbError};
use crate::device::Device;
use crate::error_class::ErrorClass;
use crate::runtime::{HOST_PYTHON, Setup, Target};

// A program that depends on this crate chooses its own allocator, so only the wheel's module does.
#[global_allocator]
static ALLOCATOR: crate::bounded::Allocator = crate::bounded::Allocator;

create_exception!(ascend_tune, InputError, PyValueError, "An argument or a file needs mending.");
create_exception!(ascend_tune, TuneError, PyRuntimeError, "The work failed.");
create_exception!(ascend_tune, NoWinnerError, TuneError, "No configuration works.");
create_exception!(ascend_tune, Dropped, PyException, "One configuration failed, and tuning goes on.");

fn raise(error: impl ErrorClass) -> PyErr {
    let message = error.to_string();
    if error.is_bad_input() { InputError::new_err(message) } else { TuneError::new_err(message) }
}

impl From<DbError> for PyErr {
    fn from(error: DbError) -> Self {
        raise(error)
    }
}

fn from_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(|error| InputError::new_err(error.to_string()))
}

fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| TuneError::new_err(error.to_string()))
}

/// Runs a command line and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| crate::cli::main(arguments))
}

/// Starts serving launches for the rest of the process, and gives the interceptor's settings as JSON.
#[pyfunction]
fn serve(
    py: Python<'_>,
    frozen: bool,
    db: Option<PathBuf>,
    device: Option<String>,
    ahead: Option<PathBuf>,
) -> PyResult<String> {
    let start = || {
        let target = capture::target_for(device.as_deref(), |name| Target::find(name, Setup::default()))?;
        let server = Server::start(
            &target,
            Mode::Serve { database: Database::at(db.as_deref()), frozen },
            Limits::default(),
        )?;
        ahead.iter().try_for_each(|folder| server.compile_ahead(folder).map(drop))?;
        Ok::<_, CaptureError>(Box::leak(Box::new(server)).settings().to_string())
    };
    py.detach(start).map_err(raise)
}

/// The end of a message about a name that is none of `choices`.
#[pyfunction]
fn hint(typed: &str, choices: Vec<String>) -> String {
    crate::suggest::hint(typed, choices.iter().map(String::as_str))
}

#[pyfunction]
fn compile_options(device: &str) -> PyResult<Vec<&'static str>> {
    Ok(Device::named(device).map_err(raise)?.compile_options().iter().map(|option| option.0).collect())
}

#[pyfunction]
fn tolerance(dtypes: Vec<String>) -> f64 {
    crate::kernel::recorded::tolerance_for(dtypes.iter().map(String::as_str))
}

/// For each pointer that a compiled kernel takes, whether it may read and write through it. None if its IR does not tell.
#[pyfunction]
fn accesses(triton_ir: &str) -> Option<Vec<[bool; 2]>> {
    crate::triton_ir::accesses(triton_ir)
}

/// A manifest that is given as JSON with no nulls, as TOML.
#[pyfunction]
fn manifest_text(manifest: &str) -> PyResult<String> {
    toml::to_string(&from_json::<toml::Table>(manifest)?)
        .map_err(|error| InputError::new_err(error.to_string()))
}

/// The names that every manifest has already.
#[pyfunction]
fn reserved_names() -> Vec<&'static str> {
    crate::kernel::FACTS.iter().map(|fact| fact.0).chain(["dtype", "itemsize"]).collect()
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    if let Ok(executable) = py.import("sys")?.getattr("executable")?.extract::<PathBuf>() {
        HOST_PYTHON.get_or_init(|| executable);
    }
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("InputError", py.get_type::<InputError>())?;
    module.add("TuneError", py.get_type::<TuneError>())?;
    module.add("NoWinnerError", py.get_type::<NoWinnerError>())?;
    module.add("Dropped", py.get_type::<Dropped>())?;
    module.add_class::<fingerprint::Fingerprint>()?;
    module.add_class::<lookup::Lookup>()?;
    module.add_class::<call::Chip>()?;
    module.add_class::<serving::Winners>()?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(serve, module)?)?;
    module.add_function(wrap_pyfunction!(hint, module)?)?;
    module.add_function(wrap_pyfunction!(manifest_text, module)?)?;
    module.add_function(wrap_pyfunction!(reserved_names, module)?)?;
    module.add_function(wrap_pyfunction!(compile_options, module)?)?;
    module.add_function(wrap_pyfunction!(tiling::tilings, module)?)?;
    module.add_function(wrap_pyfunction!(accesses, module)?)?;
    module.add_function(wrap_pyfunction!(tolerance, module)?)
}
