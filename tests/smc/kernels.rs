//! The kernels, in the real Ascend compiler and in the simulator.

use serde_json::Value;

use crate::alloy::Alloy;
use crate::common::Sandbox;

/// Runs `line` twice, and gives the second document once both runs have saved the very same state.
fn same_run(sandbox: &Sandbox, first: &str, second: &str) -> Value {
    let [(expected, _), (found, document)] = [first, second].map(|line| {
        let document = sandbox.json(&format!("run smc {line} --checkpoint state"));
        let state = std::fs::read(sandbox.path("state")).unwrap();
        std::fs::remove_file(sandbox.path("state")).unwrap();
        (state, document)
    });
    assert!(found == expected, "`{second}` ends elsewhere than `{first}`");
    assert!(document["results"][0]["acceptance"].as_f64().unwrap() > 0.1);
    document
}

#[test]
fn with_only_a_device_the_example_runs_in_the_simulator_as_it_does_on_the_host() {
    let host = "--device cpu --size 4 --temperatures 1000 --equilibrate 0 --steps 2";
    let document = same_run(&Sandbox::new(), host, "--device 910b");
    assert_eq!((&document["runs_on"], &document["evidence"]), (&"simulator".into(), &"modelled".into()));
    assert!(document["ranks"] == 1 && document["time_us"].as_f64().unwrap() > 0.0);
    let kernels =
        document["kernels"].as_array().unwrap().iter().map(|choice| choice["kernel"].as_str().unwrap());
    assert!(kernels.eq(["swap_step", "local_energy", "pair_census"]));
}

#[test]
fn the_kernels_make_the_hosts_swaps_however_they_are_tiled() {
    let sandbox = Sandbox::new();
    for (alloy, size, tiles) in [
        (Alloy::random("bcc", 2, 1, 0), "2x6x36", "BLOCK=64,BLOCK_Y=2,BLOCK_Z=16"),
        (Alloy::random("sc", 3, 2, 0), "3x6x8", "BLOCK=256"),
    ] {
        std::fs::write(sandbox.path("alloy.toml"), alloy.toml).unwrap();
        let run =
            format!("--potential alloy.toml --size {size} -T 3 --steps 1 --equilibrate 0 --seed 9876543210");
        let (host, chip) =
            (format!("{run} -d cpu --xyz host.xyz"), format!("{run} -d 910c --xyz chip.xyz --set {tiles}"));
        let document = same_run(&sandbox, &host, &chip);
        assert!(tiles.starts_with(&format!("BLOCK={}", document["kernels"][0]["config"]["BLOCK"])));
        let [host, chip] = ["host.xyz", "chip.xyz"].map(|name| std::fs::read(sandbox.path(name)).unwrap());
        assert!(host == chip, "the sites' energies differ");
    }
}

#[track_caller]
fn is_vector_code(line: &str) -> Value {
    let found = Sandbox::new().json(&format!("explain {line}"));
    assert!(found["verdict"] == "fits" && found["scalar_loops"] == 0, "{line}: {found}");
    assert!(
        found["stages"].as_array().unwrap().iter().all(|stage| stage["unit"] == "vector"),
        "{line}: {found}"
    );
    found
}

#[test]
fn every_kernel_lowers_to_vector_code_for_the_910b_and_the_910c() {
    for device in ["910b", "910c"] {
        is_vector_code(&format!("local_energy -d {device}"));
        is_vector_code(&format!("swap_step -d {device} -s 210x210x210 --set species=3,shells=1,quadratic=1"));
        is_vector_code(&format!("pair_census -d {device} -s 210x210x210,link_z=2 --set species=3,shells=1"));
    }
}

#[test]
fn counts_that_span_two_words_lower_and_match_the_reference() {
    let line = "local_energy -d 910b -s 9x9x40,link_z=2 --set species=8,shells=1,quadratic=1,BLOCK_Y=2 --run";
    assert!(is_vector_code(line)["checks"][0]["relative_error"].as_f64().unwrap() < 1e-6);
}

#[test]
fn the_driver_takes_a_swept_configuration_which_fits_ub() {
    let sandbox = Sandbox::new();
    let problem = "-s 1x2x20,link_x=2,link_y=2,link_z=2 --set lattice=bcc,species=2,shells=1";
    let record = &sandbox.json(&format!("sweep local_energy -d 910b {problem} --budget 2"))["results"][0];
    assert!((1..=196_608).contains(&record["buffers"]["ub"].as_u64().unwrap()), "{record}");

    std::fs::write(sandbox.path("alloy.toml"), Alloy::random("bcc", 2, 1, 0).toml).unwrap();
    let run = sandbox
        .json("run smc -d 910b --potential alloy.toml --size 2x4x40 -T 3 --checkpoint none --stop-after 0");
    assert_eq!(
        (&run["kernels"][1]["match"], &run["kernels"][1]["config"]),
        (&"exact".into(), &record["config"])
    );
}
