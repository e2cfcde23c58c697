//! What a chip would get wrong is found with no chip, by running the compiler's plan.

use serde_json::Value;

use crate::common::{BINARY, Sandbox, python, repository, stderr};

/// The line of a kernel's first statement after `at`.
const FIRST_LINE: u64 = 7;

/// A kernel from `x` to `y`, of `n` elements. `edits` change its manifest.
fn kernel(body: &str, reference: &str, edits: &[(&str, &str)]) -> Sandbox {
    let manifest = "version = 1\nname = 'k'\nsummary = 'a test'\ndtypes = ['fp32']\ndims = ['n']\nshapes = ['1048576']\n\
        flops = 'n'\nbytes = '8 * n'\nparams.B = { values = [1024] }\ntensors.x = { role = 'in', shape = ['n'] }\n\
        tensors.y = { role = 'out', shape = ['n'] }\nstages = [{ function = 'k', grid = ['cdiv(n, B)'] }]\n\
        check = { tolerance = 1e-4, at = { n = 200 } }\n";
    let edited = |text: String, (old, new): &(&str, &str)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    };
    let sandbox = Sandbox::new();
    sandbox.write("k/kernel.toml", &edits.iter().fold(manifest.to_owned(), edited));
    sandbox.write(
        "k/reference.py",
        &format!("import numpy as np\ndef reference(x): return {{'y': {reference}}}\n"),
    );
    let head = "import triton\nimport triton.language as tl\nfrom triton.language.extra.ascend import libdevice\n@triton.jit\n\
        def k(x, y, n, B: tl.constexpr):\n    at = tl.program_id(0) * B + tl.arange(0, B)\n";
    sandbox.write(
        "k/kernel.py.j2",
        &body.lines().fold(head.to_owned(), |text, line| format!("{text}    {line}\n")),
    );
    sandbox
}

fn explained(sandbox: &Sandbox, flags: &str) -> Value {
    let output = sandbox.run(&format!("explain ./k -d 910b --json {flags}"));
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", stderr(&output)))
}

/// The finding of this kind, which must be on the body's line `line`, from 0.
#[track_caller]
fn finding(sandbox: &Sandbox, kind: &str, line: u64) -> Value {
    let findings = explained(sandbox, "--run")["findings"].clone();
    let is_it = |finding: &&Value| finding["kind"] == kind && finding["line"] == FIRST_LINE + line;
    let found = findings
        .as_array()
        .unwrap()
        .iter()
        .find(is_it)
        .unwrap_or_else(|| panic!("no {kind} in {findings:#}"));
    assert!(found["file"].as_str().unwrap().ends_with("k/kernel.py.j2"));
    found.clone()
}

const COPY: &str = "tl.store(y + at, tl.load(x + at, at < n), at < n)";

#[test]
fn faults_that_show_only_at_the_tuned_shape_leave_no_winner() {
    let capped = kernel(COPY, "x", &[("'cdiv(n, B)'", "'min(cdiv(n, B), 40)'")]);
    let wide = kernel(
        COPY,
        "x",
        &[("1048576", "3221225472"), ("[1024]", "[16384]"), ("'cdiv(n, B)'", "'cdiv(n, B * 4)'")],
    );
    let source = std::fs::read_to_string(wide.path("k/kernel.py.j2")).unwrap();
    wide.write("k/kernel.py.j2", &source.replace("tl.program_id(0)", "tl.program_id(0) * 4"));
    for (sandbox, kind) in [(capped, "unwritten_output"), (wide, "offset_overflow")] {
        assert_eq!(finding(&sandbox, kind, 0)["severity"], "error");
        assert!(sandbox.fails("sweep ./k -d 910b", 1).contains("kernel.py.j2:7"));
    }
}

#[test]
fn accesses_outside_a_tensor_and_races_are_found_with_their_lines() {
    let overread = kernel("v = tl.load(x + at)\ntl.store(y + at, v, at < n)", "x", &[]);
    assert_eq!(finding(&overread, "out_of_bounds_read", 0)["severity"], "warning");
    let overwrite = kernel("v = tl.load(x + at, at < n)\ntl.store(y + at, v)", "x", &[]);
    assert_eq!(finding(&overwrite, "out_of_bounds_write", 1)["severity"], "error");
    // One program after another gives the right sum, as in the interpreter.
    let body = "part = tl.sum(tl.load(x + at, at < n, other=0.0))\nbefore = tl.load(y)\ntl.store(y, tl.where(tl.program_id(0) == 0, 0.0, before) + part)";
    let race = kernel(
        body,
        "x.sum(keepdims=True)",
        &[("'out', shape = ['n']", "'inout', shape = [1]"), ("n = 200", "n = 5000")],
    );
    assert_eq!(finding(&race, "program_race", 1)["severity"], "error");
}

#[test]
fn right_source_with_a_wrong_plan_is_laid_to_the_compiler() {
    // The compiler makes -1 of a scalar `True`, and compares it with lanes of 0 and 1.
    let with = |test: &str| {
        kernel(
            &format!("v = tl.load(x + at, at < n)\ntl.store(y + at, tl.where({test}, v, 0), at < n)"),
            "np.maximum(x, 0)",
            &[],
        )
    };
    let miscompiled = with("(v < 0) != (tl.load(x) < 2)");
    assert!(finding(&miscompiled, "miscompile", 1)["message"].as_str().unwrap().contains("plan is at fault"));
    assert_eq!(
        with("(v < 0).to(tl.int32) != (tl.load(x) < 2).to(tl.int32)").json("sweep ./k -d 910b")["results"][0]
            ["checks"][0]["on"],
        "simulator"
    );
}

#[test]
fn operations_of_the_ascend_dialect_are_checked_on_both_chips() {
    let body = "v = tl.sort(libdevice.tanh(tl.load(x + at)))\nhalf = tl.extract_slice(v, [0], [32], [1])\n\
        tl.store(y + at, tl.insert_slice(v, -half, [32], [32], [1]))";
    let reference = "(np.sort(np.tanh(x).reshape(-1, 64))[:, None, :32] * [[1], [-1]]).ravel()";
    let sandbox = kernel(body, reference, &[("[1024]", "[64]"), ("n = 200", "n = 256")]);
    for (chip, place) in [("910b", "simulator"), ("950", "interpreter")] {
        assert_eq!(sandbox.json(&format!("sweep ./k -d {chip}"))["results"][0]["checks"][0]["on"], place);
    }
}

#[test]
fn a_loop_that_depends_on_missing_data_has_no_time_and_a_scalar_loop_is_named() {
    let counted = kernel(&format!("for _ in range(tl.load(x).to(tl.int32)):\n    {COPY}"), "x", &[]);
    let explanation = explained(&counted, "");
    assert!(
        explanation["time_us"].is_null() && explanation["time_unknown"].as_str().unwrap().contains("line 7"),
        "{explanation}"
    );
    let gathered = kernel(
        "v = tl.load(x + at * 7 % n, at < n)\ntl.store(y + at, v, at < n)",
        "x[np.arange(len(x)) * 7 % len(x)]",
        &[],
    );
    assert!(
        finding(&gathered, "scalar_loop", 0)["message"].as_str().unwrap().contains("of the modelled time")
    );
}

#[test]
fn the_attention_example_is_checked_and_its_timeline_shows_both_kinds_of_core() {
    let (sandbox, example) = (Sandbox::new(), repository("examples/attention"));
    let explanation =
        sandbox.json(&format!("explain {} -d 910b --run --trace trace.json", example.display()));
    assert_eq!(explanation["checks"][0]["on"], "simulator");
    assert!(
        explanation["analysis"]["handovers"][0]["line"].is_u64()
            && explanation["analysis"]["peaks"][0]["headroom"].is_i64()
    );
    let trace = std::fs::read_to_string(sandbox.path("trace.json")).unwrap();
    let events = serde_json::from_str::<Value>(&trace).unwrap()["traceEvents"].as_array().unwrap().clone();
    assert!(
        events.iter().filter(|event| event["ph"] == "X" && event["dur"].as_f64() > Some(0.0)).count() > 20
    );
    assert!(trace.contains("cube core") && trace.contains("vector core 0"));
}

#[test]
fn random_kernels_agree_with_the_interpreter() {
    let mut command = Sandbox::new().program(python());
    command.current_dir(repository("benches")).args([
        "random_kernels.py",
        "--binary",
        BINARY,
        "--seeds",
        "0:10",
    ]);
    let output = command.output().unwrap();
    let tally: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", stderr(&output)));
    assert!(output.status.success() && tally["agree"].as_u64() >= Some(8), "{tally}: {}", stderr(&output));
}
