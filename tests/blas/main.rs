//! The BLAS family: against SciPy, through the real compiler, and as folders that extend others.

mod calls;
#[path = "../common/mod.rs"]
mod common;
mod extension;
mod lowering;
mod scipy;

use ascend_tune::Workbench;

/// The routines of the paper's Table 6.
fn routines() -> Vec<String> {
    let families = ["hgemm", "sgemm", "cgemm", "hgemv", "sgemv", "cgemv"].into_iter();
    let forms =
        families.flat_map(|name| ["", "_batched", "_strided_batched"].map(|form| format!("{name}{form}")));
    forms.chain(["ssymm", "ssyrk", "ssyr2k", "ssymv", "strmv", "ctrmv"].map(String::from)).collect()
}

/// `usual`, or the device in `BLAS_TEST_DEVICE` with the Python in `BLAS_TEST_PYTHON`.
fn workbench(usual: &str) -> Workbench {
    let device = std::env::var("BLAS_TEST_DEVICE").unwrap_or_else(|_| usual.to_owned());
    let python = std::env::var_os("BLAS_TEST_PYTHON").map_or_else(common::python, Into::into);
    Workbench::open(&device, Some(&python), Some(&common::Sandbox::new().path("none"))).unwrap()
}
