use ascend_tune::{Config, Device, Kernel};
use serde_json::json;

use crate::common::{Sandbox, repository};
use crate::script;

const KERNELS: [&str; 3] = ["statevector", "statevector_pauli", "statevector_sample"];

#[test]
fn every_kernel_indexes_past_two_to_the_31_on_both_targets() {
    for (device, leading) in [("910b", 5), ("h100", 2)] {
        // No part holds the test's 34 qubits, and the source does not depend on their number.
        let (device, folder) = (Device::named(device).unwrap(), tempfile::tempdir().unwrap());
        let settings = [json!({"WIDTH": 5, "TILE": 12, "RUN": 4, "BLOCKS": 3}), json!({}), json!({})];
        let problems = [("32", json!({})), ("32", json!({"diagonal": false})), ("32x1", json!({}))];
        let config = |value: &serde_json::Value| serde_json::from_value::<Config>(value.clone()).unwrap();
        for ((name, (shape, variant)), pins) in KERNELS.iter().zip(&problems).zip(&settings) {
            let kernel = Kernel::open(name).unwrap();
            let problem =
                kernel.problem(None, &kernel.parse_shape(shape).unwrap(), &config(variant)).unwrap();
            let case = kernel.on(&device, &problem).unwrap();
            let instance = case.instance(&case.with_defaults(&config(pins)).unwrap()).unwrap();
            std::fs::write(folder.path().join(format!("{name}.py")), instance.render().unwrap()).unwrap();
        }
        let mut values = settings[0].clone();
        values["leading"] = leading.into();
        script(
            "far_amplitudes.py",
            &[
                repository("templates/pqsim").as_os_str(),
                folder.path().as_os_str(),
                values.to_string().as_ref(),
            ],
        );
    }
}

#[test]
fn every_kernel_lowers_for_the_910b_and_910c_with_no_scalar_loop() {
    let sandbox = Sandbox::new();
    for (device, kernel, unit) in [
        ("910b", "statevector --shape 32", "mix"),
        ("910c", "statevector --set WIDTH=6,RUN=4,BLOCKS=2", "mix"),
        ("910b", "statevector_pauli --set diagonal=false", "vector"),
        ("910c", "statevector_pauli", "vector"),
        ("910b", "statevector_sample", "vector"),
    ] {
        let found = sandbox.json(&format!("explain {kernel} -d {device}"));
        let facts = [&found["verdict"], &found["scalar_loops"], &found["stages"][0]["unit"]];
        assert_eq!(facts, [&json!("fits"), &json!(0), &json!(unit)], "{kernel} on {device}");
    }
    let too_large = sandbox.json("explain statevector -d 910b --set TILE=13");
    assert!(too_large["verdict"] == "overflow" && too_large["reason"].as_str().unwrap().contains("UB"));
}

#[test]
fn the_driver_uses_the_width_and_tile_that_a_sweep_stored() {
    let sandbox = Sandbox::new();
    let swept = sandbox.json("sweep statevector -d 910b --shape 24 --budget 2");
    let record = &swept["results"][0];
    assert!(record["buffers"]["ub"].as_u64().unwrap() <= 192 << 10);
    let run = sandbox.json("run pqsim -d 910b --circuit ghz --qubits 24 --dry-run");
    let used = &run["kernels"][0];
    assert_eq!(
        [&used["config"], &used["match"], &used["shipped"]],
        [&record["config"], &json!("exact"), &json!(false)]
    );
}
