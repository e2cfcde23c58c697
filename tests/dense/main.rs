//! Matrix files, `lrsvd` and `sgemm` in the simulator, against NumPy, SciPy and LAPACK.

#[path = "../common/mod.rs"]
mod common;

mod dgemm;
mod files;
mod kernels;
mod lrsvd;
mod sgemm;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ascend_tune::Workbench;
use ascend_tune::matrix::{Element, Matrix};
use faer::Mat;

use common::{Sandbox, repository};

/// A file that `peer.py` wrote.
fn sample(name: &str) -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    let write = || {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dense");
        peer(&["write".as_ref(), &folder]);
        folder
    };
    FOLDER.get_or_init(write).join(name)
}

fn peer(arguments: &[&Path]) {
    let sandbox = Sandbox::new();
    let output = sandbox
        .program(common::python())
        .arg(repository("tests/dense/peer.py"))
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", common::stderr(&output));
}

fn bench(device: &str) -> Workbench {
    Workbench::open(device, Some(&common::python()), Some(&repository("no such database"))).unwrap()
}

fn exact<T: Element + Into<f64>>(matrix: &Matrix<T>) -> Mat<f64> {
    Mat::from_fn(matrix.rows(), matrix.columns(), |row, column| {
        matrix.values()[row * matrix.columns() + column].into()
    })
}

fn read(path: impl AsRef<Path>) -> Mat<f64> {
    exact(&Matrix::<f64>::read(path).unwrap())
}
