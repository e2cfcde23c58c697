//! Other releases than the managed ones, a model that is wrong about them, and chips that cannot be used.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use crate::common::{Sandbox, python, repository, stderr};
use crate::modelled::small_axpy;

/// `release` has a compiler of its own, whose last stage leaves a file named `bundled-ran`.
fn under(release: &str, sandbox: Sandbox) -> Sandbox {
    let find = ["-c", "import ascendnpuir; print(ascendnpuir.__path__[0], end='')"];
    let package = String::from_utf8(Command::new(python()).args(find).output().unwrap().stdout).unwrap();
    let (mark, last_stage) = (sandbox.path("bundled-ran"), repository("tests/stand_in/bin/hivmc"));
    let script = format!("#!/bin/sh\ntouch {}\nexec {} \"$@\"\n", mark.display(), last_stage.display());
    sandbox.write("bundled/hivmc", &script);
    std::fs::set_permissions(sandbox.path("bundled/hivmc"), PermissionsExt::from_mode(0o755)).unwrap();
    for name in ["bishengir-compile", "bishengir-compile-a5"] {
        symlink(format!("{package}/bin/{name}"), sandbox.path("bundled").join(name)).unwrap();
    }
    let (bundled, cache) = (sandbox.path("bundled"), sandbox.path("cache"));
    (sandbox.with("PYTHONPATH", repository("tests/stand_in/newer").display()))
        .with("STAND_IN_RELEASE", release)
        .with("STAND_IN_BUNDLED", bundled.display())
        .with("ASCEND_TUNE_CACHE", cache.display())
}

#[test]
fn a_wheel_with_its_own_compiler_gets_its_own_last_stage() {
    let sandbox = under("triton-ascend==3.2.1", Sandbox::with_npu(""));
    small_axpy(&sandbox, "[2048]", &[]);
    let found = sandbox.json("explain ./small --device 910b --shape 20000");
    assert_eq!(found["compiler"], "triton-ascend 3.2.1, bishengir 1.2.0");
    assert!(found["verdict"] == "fits" && sandbox.path("bundled-ran").exists());
}

#[test]
fn newer_releases_and_flagtree_compile_with_no_cann() {
    for (release, device) in
        [("triton-ascend==3.2.2", "910b"), ("triton-ascend==3.6.0", "950"), ("flagtree==0.5.0", "910c")]
    {
        let found = under(release, Sandbox::new()).json(&format!("explain axpy --device {device}"));
        assert_eq!(found["verdict"], "fits", "{release}: {}", found["reason"]);
        assert!(found["compiler"].as_str().unwrap().starts_with(&release.replace("==", " ")));
    }
}

#[test]
fn a_grid_past_the_old_limit_is_legal_under_the_flags_of_3_2_2() {
    let sandbox = Sandbox::new();
    small_axpy(&sandbox, "[64]", &[("grid = [\"", "grid = [\"100000 + 0 * ")]);
    let verdict = |flags| sandbox.json(&format!("explain ./small --device 910b {flags}"))["verdict"].clone();
    assert_eq!((verdict(""), verdict("--flags-of 3.2.2")), (json!("illegal"), json!("fits")));
}

#[test]
fn a_chip_that_cannot_be_used_is_an_error_with_its_cause() {
    let sandbox = Sandbox::with_npu("cann9:on");
    let said = sandbox.fails("sweep axpy --device 910b", 1);
    assert!(said.contains("RT_LIMIT_TYPE") && said.contains("3.2.2 for CANN 9.1"), "{said}");
    let modelled = sandbox.json("sweep axpy --device 910b --no-chip --budget 1");
    assert_eq!(modelled["results"][0]["evidence"], "modelled");
}

/// A kernel that takes sixteen times the memory that its `cost.toml` says, if it keeps that.
fn underestimated(sandbox: &Sandbox) {
    let blocks: Vec<i32> = (1..=64).map(|count| 512 * count).collect();
    small_axpy(sandbox, &format!("{blocks:?}"), &[]);
    let template = std::fs::read_to_string(sandbox.path("small/kernel.py.j2")).unwrap();
    sandbox.write(
        "small/kernel.py.j2",
        &template.replace("BLOCK", "(16 * BLOCK)").replace("(16 * BLOCK):", "BLOCK:"),
    );
}

#[test]
fn the_search_learns_from_overflows_where_the_model_is_wrong() {
    let sandbox = Sandbox::new();
    underestimated(&sandbox);
    let swept = sandbox.json("sweep ./small --device 910b");
    assert!(swept["results"][0]["config"]["BLOCK"].as_i64().unwrap() <= 1536);
    assert!(swept["sweeps"][0]["trials"].as_i64().unwrap() <= 16, "{}", swept["sweeps"][0]);
}

#[test]
fn a_guess_is_warned_of_and_a_refused_one_gives_way_to_the_next() {
    let sandbox = Sandbox::new();
    underestimated(&sandbox);
    let guess = sandbox.json("best ./small --device 910b");
    assert!(guess["verified"] == false && guess["warnings"].to_string().contains("unverified"));
    let verified = sandbox.json("best ./small --device 910b --verify");
    assert!(verified["verified"] == true && verified["config"]["BLOCK"].as_i64().unwrap() <= 1536);
    assert!(verified["warnings"][0].as_str().unwrap().contains("bytes of UB"), "{verified}");
}

#[test]
fn a_record_does_not_verify_a_shape_whose_tiles_are_larger() {
    let sandbox = Sandbox::new();
    sandbox.copy_kernel("examples/softmax", "softmax", &[]);
    sandbox.json("sweep ./softmax --device 910b --shape 64x256 --budget 1");
    let verified =
        |shape| sandbox.json(&format!("best ./softmax --device 910b --shape {shape}"))["verified"].clone();
    assert_eq!((verified("64x256"), verified("64x8192")), (json!(true), json!(false)));
}

#[test]
fn a_compile_error_gives_the_diagnostic_and_the_templates_line() {
    let sandbox = Sandbox::new();
    small_axpy(&sandbox, "[1024]", &[("< n", "- n")]);
    let output = sandbox.run("explain ./small --device 910b");
    let said = String::from_utf8_lossy(&output.stdout).into_owned() + &stderr(&output);
    assert!(said.contains("boolean") && said.contains("kernel.py.j2:"), "{said}");
}
