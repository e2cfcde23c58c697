//! `export`, `import`, `diff` and `records`.

use std::fs::{self, File};
use std::path::Path;

use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_export_is_the_same_bytes_whatever_the_order_and_after_a_round_trip() {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(3);
    let mut records: Vec<Value> = (1..60)
        .map(|rows| {
            record(
                rows,
                rng.random_range(1..9999),
                256,
                measured(rng.random::<f64>() * 10f64.powi(rng.random_range(-9..18))),
            )
        })
        .collect();
    let odd = json!({"text": "x, y: \\\"[{z}]\n\u{2028}", "whole": 2.0, "list": [[1, true], []]});
    records.push(record(
        1,
        1,
        256,
        json!({"kernel": "pkg.mod:fn", "source_hash": "jit-0", "config": odd, "grid": []}),
    ));
    let first = Scratch::holding(&records).run("export").ok().stdout;
    records.reverse();
    assert_eq!(Scratch::holding(&records).run("export").stdout, first);
    let empty = Scratch::new();
    fs::write(empty.path("first.json"), &first).unwrap();
    empty.run("import first.json").ok();
    assert_eq!(empty.run("export").stdout, first);
    assert_eq!(empty.records()[0], records[0]);
}

#[test]
fn import_keeps_the_better_evidence_in_either_order() {
    let modelled = record(1, 1, 256, json!({"time_us": 1.0}));
    let (slow, fast) = (record(1, 1, 512, measured(9.0)), record(1, 1, 1024, measured(8.0)));
    for (worse, better) in [(&modelled, &slow), (&slow, &fast)] {
        let scratch = Scratch::holding(std::slice::from_ref(worse));
        assert_eq!(
            scratch.import(std::slice::from_ref(better)).json(),
            json!({"added": 0, "replaced": 1, "kept": 0})
        );
        assert_eq!(
            scratch.import(std::slice::from_ref(worse)).json(),
            json!({"added": 0, "replaced": 0, "kept": 1})
        );
        assert_eq!(scratch.records(), std::slice::from_ref(better));
    }
    assert_eq!(Scratch::holding(&[slow, fast.clone(), modelled]).records(), [fast]);
}

#[test]
fn one_bad_record_stops_the_whole_import_and_is_named() {
    let scratch = Scratch::holding(&[numbered(1)]);
    for (change, cause) in [
        (json!({"time_us": -1.0}), "record 2 (scale fp32 columns=8,rows=3 on Ascend910B3): time_us is -1"),
        (json!({"kernel": "scale "}), "is no kernel's name"),
        (json!({"dtype": "fp61"}), "did you mean `fp16`"),
        (json!({"evidence": "guessed"}), "`modelled` or `measured`"),
        (json!({"shape": {"rows": -3}}), "negative"),
        (json!({"device": "Ascend910B7"}), "unknown device"),
        (json!({"config": {"BLOCK": null}}), "a boolean, number, string or list"),
    ] {
        scratch.import(&[numbered(2), record(3, 8, 256, change)]).fails(2, cause);
    }
    assert_eq!(scratch.numbers(), [1]);
}

#[test]
fn files_past_the_limits_of_size_and_nesting_are_refused() {
    let scratch = Scratch::new();
    File::create(scratch.path("huge.json")).unwrap().set_len(1 << 40).unwrap();
    let deep = json!({"records": [record(1, 1, 256, json!({"config": {"BLOCK": "DEEP"}}))]}).to_string();
    fs::write(scratch.path("deep.json"), deep.replace("\"DEEP\"", &"[".repeat(1_000_000))).unwrap();
    for line in ["import FILE", "check FILE", "diff FILE FILE", "best SCALE -d 910b --db FILE"] {
        scratch.run(&line.replace("FILE", "huge.json")).fails(2, "larger than the limit of 512 MiB");
        scratch.run(&line.replace("FILE", "deep.json")).fails(2, "recursion limit");
    }
}

#[test]
fn an_export_saved_on_windows_reads_the_same() {
    let export = Scratch::holding(&[numbered(1)]).run("export").stdout;
    let marked = format!("\u{feff}{}", export.replace('\n', "\r\n"));
    for bytes in [marked.clone().into_bytes(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let scratch = Scratch::new();
        fs::write(scratch.path("saved.json"), bytes).unwrap();
        assert_eq!(scratch.run("export --db saved.json").ok().stdout, export);
    }
}

#[test]
fn diff_pairs_records_across_a_compiler_upgrade() {
    let scratch = Scratch::new();
    scratch.write("old.json", &[numbered(1), numbered(2), numbered(3), numbered(5)]);
    let upgraded =
        record(3, 4096, 1024, json!({"compiler": "next", "time_us": 246.912, "config": {"BLOCK": 512}}));
    scratch.write("new.json", &[numbered(1), upgraded, numbered(4), record(5, 4096, 1024, measured(50.0))]);
    let diff = scratch.run("diff old.json new.json --json").ok().json();
    assert_eq!(
        (&diff["removed"], &diff["added"], &diff["unchanged"]),
        (&json!([numbered(2)]), &json!([numbered(4)]), &json!(1))
    );
    let compiler = format!("compiler: {COMPILER} -> next");
    let expected = [
        "BLOCK: 1024 -> 512",
        "multibuffer: true -> (none)",
        "time: 123 us -> 247 us modelled (+100.0%)",
        &compiler,
    ];
    assert_eq!(diff["changed"][0]["differences"], json!(expected));
    assert_eq!(diff["changed"][1]["differences"], json!(["time: 123 us modelled -> 50.0 us measured"]));
    scratch.run("diff old.json new.json --exit-code").fails(1, "differ");
    scratch.run("diff old.json old.json --exit-code").ok();
}

#[test]
fn remove_takes_only_the_records_named() {
    let scratch = Scratch::holding(&[
        numbered(1),
        numbered(2),
        record(3, 4096, 256, json!({"device": "Ascend910_9382"})),
    ]);
    scratch.run("records remove").fails(2, "--all");
    scratch.run("records remove --kernel scael").fails(2, "did you mean `scale`");
    scratch.run("records remove --all --dry-run").ok();
    assert_eq!(
        scratch.run("records list --device 910b --json").json()["records"],
        json!([numbered(1), numbered(2)])
    );
    scratch.run("records remove --kernel SCALE --shape 2x4096").ok();
    scratch.run("records remove --device 910c").ok();
    assert_eq!(scratch.numbers(), [1]);
}

#[test]
fn trials_that_never_made_a_record_are_removed_too() {
    let scratch = Scratch::new();
    copy_folder(&Path::new(FIXTURES).join("v1/trials"), &scratch.path("db/trials"));
    scratch.run("records remove --device 910c").ok();
    assert_eq!(contents(&scratch.path("db/trials")).len(), 1);
    scratch.run("records prune --folder SCALE").ok();
    assert_eq!(contents(&scratch.path("db/trials")).len(), 0);
}

#[test]
fn prune_takes_what_is_outdated_and_never_a_measurement_for_a_guess() {
    let newer = || json!({"compiler": "triton-ascend 3.10.0, bishengir 1.2.0"});
    let kept =
        [record(1, 4096, 256, newer()), record(2, 4096, 256, measured(1.0)), record(2, 4096, 256, newer())];
    let scratch = Scratch::holding(&kept);
    let before = scratch.records();
    scratch.import(&[numbered(1), record(3, 4096, 256, json!({"source_hash": "0123"}))]).ok();
    scratch.run("records prune --kernel SCALE").ok();
    assert_eq!(scratch.records(), before);
}

#[test]
fn a_format_that_needs_several_files_asks_for_a_folder() {
    let scratch = Scratch::holding(&[
        numbered(1),
        record(1, 64, 256, json!({"kernel": "../up", "source_hash": "jit-0"})),
    ]);
    scratch.run("export --format vllm").fails(2, "--by one of: columns, rows");
    scratch.run("export --format vllm --by rows").fails(2, "give -o a folder");
    scratch.run("export --format vllm --by rows -o out").ok();
    let names: Vec<_> =
        contents(&scratch.path("out")).into_keys().map(|path| path.file_name().unwrap().to_owned()).collect();
    assert_eq!(names[0], "___up,COLUMNS=64,device_name=Ascend910B3,dtype=float32.json");
    assert_eq!(names.len(), 2);
}
