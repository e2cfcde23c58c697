use num_complex::Complex32;
use serde_json::json;

use crate::common::{self, Sandbox, repository};
use crate::npy;

#[test]
fn the_example_adder_adds() {
    let sandbox = Sandbox::new();
    std::fs::copy(repository("examples/pqsim/adder.qasm"), sandbox.path("adder.qasm")).unwrap();
    let run = sandbox.json("run pqsim -d 910c --qasm adder.qasm --shots 500 --expect Z0 --state-out s.npy");
    assert_eq!(run["counts"].as_object().unwrap().keys().collect::<Vec<_>>(), ["01010", "10010"]);
    assert_eq!(
        [&run["ranks"], &run["runs_on"], &run["evidence"]],
        [&json!(1), &json!("simulator"), &json!("modelled")]
    );
    assert!(run["time_us"].as_f64().unwrap() > 0.0 && run["kernels"][0]["config"]["WIDTH"].is_i64());
    assert!((run["expectations"][0]["value"].as_f64().unwrap() + 1.0).abs() < 1e-6);
    // The registers from the last: top, spare, b, a.
    let state: Vec<Complex32> = npy(&sandbox.path("s.npy"));
    let held: Vec<usize> = (0..1024).filter(|&index| state[index].norm() > 0.7).collect();
    assert_eq!((held, state.len()), (vec![0b00_1010_0011, 0b10_0010_1011], 1024));
    let mut numpy = sandbox.program(common::python());
    numpy.args([
        "-c",
        "import numpy; a = numpy.load('s.npy'); assert (a.shape, a.dtype) == ((1024,), 'complex64')",
    ]);
    assert!(numpy.status().unwrap().success());
}

#[test]
fn fusion_saves_most_of_the_benchmarks_passes() {
    let sandbox = Sandbox::new();
    let passes = |flag: &str| {
        let line = format!("run pqsim -d 910b --circuit random --qubits 30 --dry-run{flag}");
        sandbox.json(&line)["passes"].as_u64().unwrap()
    };
    assert_eq!(passes(" --no-fusion"), 1335);
    assert!(passes("") <= 60, "{}", passes(""));
}

#[test]
fn bad_input_is_refused_before_python_is_looked_for() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("bad.qasm"), "OPENQASM 2.0;\nqreg q[2];\nh q[0];\nreset q[2];\n").unwrap();
    sandbox.write("reuse.qasm", "qreg q[1]; h q; reset q;");
    for (flags, words) in [
        ("--qasm bad.qasm", "bad.qasm, line 4: `q[2]` is out of range"),
        ("--qasm reuse.qasm --amplitude 0", "each shot ends in its own state"),
        ("--qasm absent.qasm", "cannot read absent.qasm"),
        (
            "--circuit ghz --qubits 40",
            "needs 8 TiB, and cannot fit in the 64 GiB of memory on the Ascend910B3; at most 32",
        ),
        ("--circuit ghz --qubits 4000", "cannot fit"),
        ("--circuit ghz --qubits 0", "at least one qubit"),
        ("--circuit random --qubits 9 --layers 999999999999", "limit"),
        ("--circuit ghz --qubits 3 --expect Z3", "names qubit 3"),
        ("--circuit ghz --qubits 3 --amplitude 8", "last basis state, 7"),
        ("--circuit ghz --qubits 3 --state-out absent/s.npy", "no folder absent"),
    ] {
        let message = sandbox.fails(&format!("run pqsim -d 910B3 --python /absent {flags}"), 2);
        assert!(message.contains(words), "{flags}: {message}");
    }
}

#[test]
fn on_a_chip_each_pass_is_measured() {
    let run =
        Sandbox::with_npu("").json("run pqsim -d 910b --circuit ghz --qubits 14 --profile --amplitude 16383");
    assert_eq!([&run["runs_on"], &run["evidence"]], [&json!("Ascend910B4"), &json!("measured")]);
    assert!((run["amplitudes"][0]["re"].as_f64().unwrap() - 0.5f64.sqrt()).abs() < 1e-6);
    let passes: f64 =
        run["profile"].as_array().unwrap().iter().map(|pass| pass["time_us"].as_f64().unwrap()).sum();
    assert!(0.0 < passes && passes < run["time_us"].as_f64().unwrap());
}
