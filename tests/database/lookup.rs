//! `best` and the lookup API: which record answers, and what it may not pass for.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ascend_tune::{Config, Device, Dtype, Kernel, Match, Selector};
use serde_json::json;

use crate::support::*;

#[test]
fn a_lookup_changes_no_file_and_waits_for_no_writer() {
    let scratch = Scratch::holding(&[record(64, 4096, 2048, json!({}))]);
    let (before, lock) = (contents(&scratch.path("")), File::open(scratch.path("db/lock")).unwrap());
    lock.lock().unwrap();
    fs::set_permissions(scratch.path("db"), Permissions::from_mode(0o555)).unwrap();
    let best = scratch.best("-d 910b -s 64x4096");
    scratch.best("-d 910b -s 64x4096 --db not-there");
    fs::set_permissions(scratch.path("db"), Permissions::from_mode(0o755)).unwrap();
    assert_eq!(
        (&best["match"], &best["config"]["BLOCK"], &best["time_us"]),
        (&json!("exact"), &json!(2048), &json!(123.456))
    );
    assert_eq!(contents(&scratch.path("")), before);
    assert!(!scratch.path("not-there").exists());
}

#[test]
fn a_single_exported_file_serves_as_the_folder_does() {
    let scratch = Scratch::holding(&[record(64, 4096, 2048, json!({}))]);
    scratch.run("export -o a.json").ok();
    scratch.run("export -o a.snapshot --format snapshot").ok();
    for file in ["a.json", "a.snapshot"] {
        assert_eq!(
            scratch.best(&format!("-d 910b -s 64x4096 --db {file}")),
            scratch.best("-d 910b -s 64x4096")
        );
    }
    scratch.run("best SCALE -d 910b --db typo.json").fails(2, "typo.json");
    scratch.run("import a.json --db a.json").fails(2, "give --db a folder");
}

#[test]
fn a_record_serves_its_siblings_and_never_another_family() {
    let scratch = Scratch::holding(&[record(64, 4096, 256, measured(1.0))]);
    let sibling = scratch.best("-d 910B4 -s 64x4096");
    assert_eq!((&sibling["match"], &sibling["device"]), (&json!("nearest"), &json!("Ascend910B4")));
    for device in ["950", "910c", "h100"] {
        let best = scratch.best(&format!("-d {device} -s 64x4096"));
        assert_eq!(
            (&best["match"], &best["verified"], &best["from"]),
            (&json!("model"), &json!(false), &json!(null))
        );
    }
}

#[test]
fn a_neighbours_time_and_grid_never_pass_for_this_shapes() {
    let best = Scratch::holding(&[record(64, 4096, 2048, measured(1.0))])
        .best("-d 910b -s 640x5000 --recorded-only");
    assert_eq!(
        (&best["match"], &best["evidence"], &best["grid"]),
        (&json!("nearest"), &json!("modelled"), &json!([640, 3]))
    );
    // 25.6 MB cannot cross a 910B's L2 in under 4 us.
    assert!(best["time_us"].as_f64().unwrap() > 4.0 && best["timing"].is_null());
    assert!(best["how"].as_str().unwrap().contains("rows=64,columns=4096"));
}

#[test]
fn a_shape_past_all_that_were_tuned_still_fits_the_grid_limit_and_ub() {
    let runner_up = json!({"runners_up": [{"config": {"BLOCK": 512, "multibuffer": true}, "time_us": 200.0, "tie": false}]});
    let scratch = Scratch::holding(&[record(8, 1024, 256, runner_up)]);
    let best = scratch.best("-d 910b -s 384x50001 --recorded-only");
    assert_eq!(
        (&best["match"], &best["grid"]),
        (&json!("nearest"), &json!([384, 98])),
        "256 makes 75,264 programs"
    );
    let best = scratch.best("-d 910b -s 4096x100000");
    assert_eq!(best["match"], "model");
    assert!(
        4096 * best["grid"][1].as_u64().unwrap() <= 65_535
            && 4 * best["config"]["BLOCK"].as_u64().unwrap() <= 192 << 10
    );
    scratch.run("best SCALE -d 910b -s 65535x65536").fails(2, "no configuration");
}

#[test]
fn the_model_chooses_among_neighbours_not_their_distance_alone() {
    let scratch = Scratch::holding(&[record(40, 256, 256, json!({})), record(40, 1 << 22, 8192, json!({}))]);
    assert_eq!(scratch.best("-d 910b -s 40x16384 --recorded-only")["config"]["BLOCK"], 8192);
}

#[test]
fn a_recorded_configuration_that_is_far_too_slow_is_improved_and_flagged_unverified() {
    let scratch = Scratch::holding(&[record(40, 256, 256, measured(1.0))]);
    let (recorded, improved) =
        (scratch.best("-d 910b -s 40x262144 --recorded-only"), scratch.best("-d 910b -s 40x262144"));
    assert_eq!((&recorded["match"], &recorded["verified"]), (&json!("nearest"), &json!(true)));
    assert_eq!((&improved["match"], &improved["verified"]), (&json!("model"), &json!(false)));
    assert_eq!(improved["from"], recorded["from"]);
    assert!(improved["time_us"].as_f64().unwrap() < recorded["time_us"].as_f64().unwrap() / 2.0);
    assert_eq!(scratch.best("-d 910b -s 80x256")["match"], "nearest");
}

#[test]
fn a_pinned_winner_does_not_pass_for_the_free_one() {
    let pins = json!({"pinned": {"multibuffer": false}, "config": {"BLOCK": 256, "multibuffer": false}});
    let scratch = Scratch::holding(&[record(64, 4096, 256, pins)]);
    assert_eq!(scratch.best("-d 910b -s 64x4096")["match"], "model");
    scratch.import(&[record(64, 4096, 2048, json!({}))]).ok();
    assert_eq!(scratch.best("-d 910b -s 64x4096")["config"]["BLOCK"], 2048);
    let pinned = scratch.best("-d 910b -s 64x4096 --set multibuffer=false");
    assert_eq!((&pinned["match"], &pinned["config"]["BLOCK"]), (&json!("exact"), &json!(256)));
    assert_eq!(scratch.best("-d 910b -s 64x4096 --set BLOCK=512")["config"]["BLOCK"], 512);
}

#[test]
fn another_compiler_or_an_edited_template_marks_the_record_stale() {
    let scratch = Scratch::holding(&[record(64, 4096, 2048, json!({"compiler": "3.9"}))]);
    assert_eq!(scratch.best("-d 910b -s 64x4096 --compiler 3.9")["stale"], false);
    let upgraded = scratch.best("-d 910b -s 64x4096 --compiler 3.10");
    assert_eq!((&upgraded["stale"], &upgraded["verified"]), (&json!(true), &json!(false)));
    scratch.import(&[record(64, 4096, 512, json!({"compiler": "3.10"}))]).ok();
    assert_eq!(scratch.best("-d 910b -s 64x4096")["config"]["BLOCK"], 512, "the newest, when none is named");
    assert_eq!(scratch.best("-d 910b -s 64x4096 --compiler 3.9")["config"]["BLOCK"], 2048);

    copy_folder(Path::new(SCALE), &scratch.path("edited"));
    let manifest = fs::read_to_string(scratch.path("edited/kernel.toml")).unwrap();
    fs::write(
        scratch.path("edited/kernel.toml"),
        manifest.replace("[params]", "[params]\nNEW = { values = [7] }"),
    )
    .unwrap();
    assert!(scratch.run("best ./edited -d 910b -s 64x4096").ok().stdout.contains("template was edited"));
    let edited = scratch.run("best ./edited -d 910b -s 64x4096 --json").json();
    assert_eq!(edited["config"], json!({"BLOCK": 512, "NEW": 7, "multibuffer": true}));
}

#[test]
fn shipped_records_are_the_last_resort() {
    let best = |scratch: &Scratch, device| scratch.run(&format!("best axpy -d {device} --json")).ok().json();
    let mut shipped = best(&Scratch::new(), "910c");
    assert_eq!(
        (&shipped["shipped"], &shipped["match"], &shipped["evidence"]),
        (&json!(true), &json!("exact"), &json!("modelled"))
    );
    assert_eq!(best(&Scratch::new(), "950")["shipped"], false);
    shipped["config"]["BLOCK"] = json!(512);
    assert_eq!(best(&Scratch::holding(&[shipped]), "910c")["config"]["BLOCK"], 512);
}

#[test]
fn a_gpu_is_known_from_its_records_with_no_python() {
    let gpu = json!({"capability": 89, "multiprocessors": 58, "clock_mhz": 2040, "shared_bytes": 101_376,
                     "l2_bytes": 48 << 20, "memory_bytes": 24u64 << 30, "memory_gb_per_s": 300});
    let on_l4 = json!({"device": "NVIDIA L4", "gpu": gpu, "config": {"BLOCK": 512, "num_warps": 8}});
    let best = Scratch::holding(&[record(64, 4096, 512, on_l4)]).best("-d cuda -s 64x4096");
    assert_eq!((&best["match"], &best["device"]), (&json!("exact"), &json!("NVIDIA L4")));
}

#[test]
fn the_library_gives_one_answer_by_problem_and_by_sizes() {
    let scratch = Scratch::holding(&[record(64, 4096, 2048, json!({}))]);
    let (kernel, device) = (Kernel::open(SCALE).unwrap(), Device::named("910B3").unwrap());
    let selector = Selector::open(Some(&scratch.path("db"))).unwrap();
    // A selector keeps the records of the moment that it was opened.
    scratch.run("records remove --all").ok();
    let table = selector.table(&kernel, &device, Dtype::Fp32, &Config::new()).unwrap();
    for (sizes, matched) in [([64, 4096], Match::Exact), ([4096, 64], Match::Nearest)] {
        let shape = kernel.parse_shape(&format!("{}x{}", sizes[0], sizes[1])).unwrap();
        let by_problem =
            selector.best(&kernel, &device, &kernel.problem(None, &shape, &Config::new()).unwrap()).unwrap();
        assert_eq!((by_problem.matched, json!(*by_problem)), (matched, json!(*table.best(&sizes).unwrap())));
    }
    for sizes in [&[64][..], &[64, 0], &[-1, 4096], &[1, 2, 3], &[64, 4096, 0], &[i64::MAX, i64::MAX]] {
        assert!(table.best(sizes).is_err(), "{sizes:?}");
    }
}

#[test]
fn the_trials_that_records_carry_correct_the_model_for_a_new_shape() {
    let hash = Kernel::open("axpy").unwrap().source_hash().to_owned();
    // On this chip, unlike in the model, time grows with the block.
    let served = |has_trials: bool| {
        let of_size = |n: i64| {
            let mut record = record(1, 1, 1, measured(n as f64 / 1e4));
            let time = |count: i64| {
                (
                    format!("BLOCK={},GRID=cores,multibuffer=true", 512 * count),
                    json!((n * count) as f64 / 1e4),
                )
            };
            let times: serde_json::Map<_, _> = (1..=24).filter(|_| has_trials).map(time).collect();
            let own = json!({
                "kernel": "axpy", "source_hash": hash, "shape": {"n": n}, "grid": [40], "trial_times": times,
                "config": {"BLOCK": 512, "GRID": "cores", "multibuffer": true},
            });
            record.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
            record
        };
        let scratch = Scratch::holding(&[1 << 20, 1 << 22, 1 << 26].map(of_size));
        scratch.run("best axpy -d 910B3 -s 33554432 --json").ok().json()["config"]["BLOCK"].as_i64().unwrap()
    };
    assert!(served(false) > 512);
    assert_eq!(served(true), 512);
}
