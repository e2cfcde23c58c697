//! A record is data, by every route.

use ascend_tune::{Config, Database, Device, Kernel, Problem, Record, Selector};
use serde_json::{Value, json};

use crate::support::*;

const CODE: &str = "(print('RAN') or 16)";
const CODE_AS_NAME: &str = "z=0)\nprint('RAN')\ndict(z";
/// The source hash of `axpy` in the first release.
const RELEASED_AXPY: &str = "034fd21b46dd79bf";

fn axpy(source_hash: &str, changes: Value) -> Value {
    let mut config = json!({"BLOCK": 4096, "GRID": "cores", "multibuffer": true});
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let own =
        json!({"kernel": "axpy", "shape": {"n": 16_777_216}, "source_hash": source_hash, "config": config});
    record(1, 1, 1, own)
}

#[test]
fn a_value_that_its_kernel_does_not_take_is_refused_by_every_route() {
    let now = Kernel::open("axpy").unwrap().source_hash().to_owned();
    for source_hash in [now.as_str(), RELEASED_AXPY] {
        Scratch::holding(&[axpy(source_hash, json!({}))]).run("render axpy -d 910b").ok();
        for (changes, cause) in [
            (json!({CODE_AS_NAME: 1}), "is no parameter's name"),
            (json!({"BLOCK": CODE}), "a whole number is needed"),
            (json!({"BLOCK": 0.5}), "a whole number is needed"),
            (json!({"GRID": "banana"}), "GRID=\"banana\" is not valid"),
            (json!({"multibuffer": "maybe"}), "multibuffer=\"maybe\" is not valid"),
            (json!({"BLOCK": 1 << 20}), "it needs"),
        ] {
            let (scratch, bad) = (Scratch::new(), axpy(source_hash, changes));
            scratch.import(std::slice::from_ref(&bad)).fails(2, cause);
            for command in
                ["render axpy -d 910b", "best gemm -d 910b", "export --format triton", "records list"]
            {
                scratch.run(&format!("{command} --db import.json")).fails(2, cause);
            }
            let bad: Record = serde_json::from_value(bad).unwrap();
            let refusal = Database::at(Some(&scratch.path("db"))).store(&[bad]).unwrap_err();
            assert!(refusal.to_string().contains(cause), "{refusal}");
            assert!(Selector::open(Some(&scratch.path("import.json"))).is_err());
            assert_eq!(scratch.records().len(), 0);
        }
    }
}

#[test]
fn a_runner_up_is_checked_as_a_winner_is() {
    let mut bad = axpy(Kernel::open("axpy").unwrap().source_hash(), json!({}));
    bad["runners_up"] = json!([{"config": {"BLOCK": CODE}, "time_us": 200.0, "tie": false}]);
    Scratch::new().import(&[bad]).fails(2, "a whole number is needed");
}

#[test]
fn a_record_of_a_users_kernel_is_checked_once_its_folder_is_at_hand() {
    for (config, cause) in [
        (json!({"BLOCK": CODE}), "a whole number is needed"),
        (json!({"BLOCK": -4}), "a sweep tries at least 256"),
        (json!({"BLOCK": 1 << 24}), "a sweep tries at most 65536"),
        (json!({"BLOCK": 256, "BLOK": 1}), "no parameter `BLOK`"),
    ] {
        let scratch = Scratch::holding(&[record(64, 4096, 1, json!({"config": config}))]);
        scratch.run("import import.json --folder SCALE --db other").fails(2, cause);
        scratch.run("export --format snapshot -o all.snapshot").ok();
        for db in ["db", "import.json", "all.snapshot"] {
            scratch.run(&format!("render SCALE -d 910b --db {db}")).fails(2, cause);
            scratch.run(&format!("best SCALE -d 910b -s 60x4000 --db {db}")).fails(2, cause);
        }
        scratch.run("records remove --kernel scale").ok();
        scratch.run("render SCALE -d 910b").ok();
    }
}

#[test]
fn a_record_of_an_edited_kernel_gives_only_values_that_the_kernel_takes() {
    let changes = json!({"source_hash": "0123", "config": {"BLOCK": CODE, "multibuffer": false}});
    let rendered = Scratch::holding(&[record(64, 4096, 1, changes)]).run("render SCALE -d 910b").ok().stdout;
    assert!(!rendered.contains("RAN") && rendered.contains("multibuffer=False"), "{rendered}");
    Scratch::new().import(&[axpy("0123", json!({"BLOCK": CODE}))]).fails(2, "import it with --folder");
}

#[test]
fn only_typed_values_reach_a_template() {
    let (kernel, chip) = (Kernel::open("axpy").unwrap(), Device::named("910B3").unwrap());
    let problem: Problem = kernel.problem(None, &kernel.usual_shapes().unwrap()[0], &Config::new()).unwrap();
    let case = kernel.on(&chip, &problem).unwrap();
    let render = |config: Value| case.instance(&serde_json::from_value(config).unwrap())?.render();
    assert!(render(json!({"BLOCK": 100, "GRID": "tiles", "a_newer_option": "a'b"})).is_ok());
    for config in [json!({"GRID": CODE}), json!({"multibuffer": CODE}), json!({CODE_AS_NAME: 1})] {
        assert!(render(config.clone()).is_err(), "{config}");
    }
}
