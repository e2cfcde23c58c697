//! PQSim in the simulator, against Qiskit and against states known in closed form.

#[path = "../common/mod.rs"]
mod common;

mod command_line;
mod kernels;
mod library;

use std::ffi::OsStr;
use std::path::Path;

use num_complex::{Complex32, Complex64};

use common::{Sandbox, repository};

/// Runs one of the scripts beside this file, with the worker's package on Python's path.
fn script(name: &str, arguments: &[&OsStr]) {
    let mut command = Sandbox::new().program(common::python());
    command.current_dir(repository("tests/pqsim")).arg(name).args(arguments);
    let modules = repository("python-shim/ascend_tune");
    let output = command.env("PYTHONPATH", modules).env("TRITON_INTERPRET", "1").output().unwrap();
    assert!(
        output.status.success(),
        "{name} (scripts/test installs what it imports): {}",
        common::stderr(&output)
    );
}

/// The elements of a version 1 `.npy` file.
fn npy<T: bytemuck::Pod>(path: &Path) -> Vec<T> {
    let bytes = std::fs::read(path).unwrap();
    let data = &bytes[10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]))..];
    data.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

/// Between unit vectors, a distance of d leaves a fidelity of at least 1 - d², and it sees the global phase too.
fn distance(got: &[Complex32], wanted: &[Complex64]) -> f64 {
    assert_eq!(got.len(), wanted.len());
    let squares = got
        .iter()
        .zip(wanted)
        .map(|(z, wanted)| (Complex64::new(z.re.into(), z.im.into()) - wanted).norm_sqr());
    squares.sum::<f64>().sqrt()
}
