use serde_json::json;

use crate::common::Sandbox;

#[test]
fn the_configurations_of_a_full_size_run_lower_with_no_scalar_loop() {
    let sandbox = Sandbox::new();
    let plan = sandbox.json("run hpl-mxp -d 910c --n 100000 --dry-run");
    let kernels = plan["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), 6);
    for kernel in kernels {
        let settings =
            ["config", "variant"].iter().flat_map(|key| kernel[key].as_object().into_iter().flatten());
        let settings: Vec<String> =
            settings.map(|(name, value)| format!("{name}={value}").replace('"', "")).collect();
        let line =
            format!("explain {} -d 910c --set {}", kernel["kernel"].as_str().unwrap(), settings.join(","));
        let found = sandbox.json(&line);
        assert_eq!([&found["verdict"], &found["scalar_loops"]], [&json!("fits"), &json!(0)], "{line}");
    }
    assert!(sandbox.fails("explain hpl_product -d 910c", 2).contains("no FP64"));
}

#[test]
fn the_driver_uses_what_a_sweep_checked_and_stored() {
    let sandbox = Sandbox::new();
    let swept = sandbox.json("sweep lu_update -d 910b --shape 256x256x256 --set nb=64 --budget 1");
    let used = &sandbox.json("run hpl-mxp -d 910b --n 512 --block 64 --fuse 4 --dry-run")["kernels"][0];
    assert_eq!([&used["config"], &used["match"]], [&swept["results"][0]["config"], &json!("exact")]);
}

#[test]
fn a_present_chip_is_launched_on_and_its_time_is_measured() {
    let run = Sandbox::with_npu("").json("run hpl-mxp -d 910b --n 64");
    assert_eq!([&run["runs_on"], &run["evidence"]], ["Ascend910B4", "measured"]);
    assert!(run["passed"] == true && run["iterations"].as_u64().unwrap() <= 4);
}
