//! Other tools' formats, read back by those tools.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// Text that would be code, a formula or structure if it were not kept as text.
const AWKWARD: &str = "=1+1\",'\n- on: [#\u{85}\u{2028}]";

fn two_kernels() -> Scratch {
    let config = json!({"MODE": AWKWARD, "no": "off", "EPS": 1e-7, "WHOLE": 2.0, "num_warps": 8});
    let odd = record(1, 1, 256, json!({"kernel": AWKWARD, "source_hash": "jit-0", "config": config}));
    Scratch::holding(&[numbered(1), numbered(2), record(3, 4096, 512, measured(5.0)), odd])
}

fn their_configs() -> Value {
    json!({
        "scale": [{"BLOCK": 1024, "multibuffer": true, "num_warps": 4}, {"BLOCK": 512, "multibuffer": true, "num_warps": 4}],
        AWKWARD: [{"MODE": AWKWARD, "no": "off", "EPS": 1e-7, "WHOLE": 2.0, "num_warps": 8}],
    })
}

fn assert_says_the_evidence(scratch: &Scratch, file: &str) {
    let text = fs::read_to_string(scratch.path(file)).unwrap();
    assert!(
        text.contains("# measured 5.00 us: scale fp32 columns=4096,rows=3")
            && text.contains("# modelled 123 us")
    );
}

#[test]
fn triton_builds_the_same_configs() {
    let scratch = two_kernels();
    scratch.run("export --format triton -o configs.py").ok();
    assert_eq!(scratch.consume("triton", "configs.py"), their_configs());
    assert_says_the_evidence(&scratch, "configs.py");
}

#[test]
fn flaggems_loads_the_same_configs() {
    let scratch = two_kernels();
    scratch.run("export --format flaggems -o tune_configs.yaml").ok();
    assert_says_the_evidence(&scratch, "tune_configs.yaml");
    match scratch.consume("flaggems", "tune_configs.yaml") {
        Value::Null => eprintln!("not read back: `pip install --no-deps flag_gems==5.0.2` gets its loader"),
        loaded => assert_eq!(loaded, their_configs()),
    }
}

#[test]
fn vllm_finds_a_bare_configuration_under_each_batch_size() {
    let scratch = two_kernels();
    scratch.run("export --format vllm --kernel scale --by rows -o layer.json").ok();
    let config = |block| json!({"BLOCK": block, "multibuffer": true});
    let entries = json!([[1, config(1024)], [2, config(1024)], [3, config(512)]]);
    assert_eq!(
        scratch.consume("vllm", "layer.json"),
        json!([format!("{COMPILER}; measured: 3; modelled: 1, 2"), entries])
    );
}

#[test]
fn kernel_tuner_replays_the_cache_to_the_same_ranking() {
    let scratch = Scratch::new();
    scratch.run("export --db V1 --format kernel-tuner --device 910b -o cache.json").ok();
    let expected = json!({"tried": 3, "timed": [[8192, 0.025, "modelled"], [4096, 0.0265, "modelled"]]});
    assert_eq!(scratch.consume("kernel_tuner", "cache.json"), expected);
}

#[test]
fn a_spreadsheet_gets_no_formula() {
    let scratch = two_kernels();
    scratch.run("export --format csv -o records.csv").ok();
    let rows = scratch.consume("spreadsheet", "records.csv");
    assert_eq!(rows[0]["kernel"], format!("'{AWKWARD}"));
    let last = ["config", "time_us", "evidence"].map(|column| rows[3][column].clone());
    assert_eq!(last, ["BLOCK=512,multibuffer=true", "5", "measured"]);
}

/// The record of a captured launch of `chunk_fwd`.
fn launch(rows: i64, config: Value, origin: Value) -> Value {
    let changes = json!({
        "kernel": "chunk_fwd", "source_hash": "jit-0", "variant": {"BT": 64}, "config": config, "origin": origin,
        "time_us": rows as f64,
    });
    record(rows, 8, 256, changes)
}

#[test]
fn fla_finds_each_winner_by_tritons_key() {
    let keys = [json!([64, true, null, 1e-5, 2.5e16, "é", [1, 2], "torch.float16"]), json!([32]), json!([7])];
    let tuned = |key: &Value| json!({"module": "ops", "autotune_key": key});
    let scratch = Scratch::holding(&[
        launch(1, json!({"BK": 16}), tuned(&keys[0])),
        launch(2, json!({"BK": 32, "multibuffer": false, "num_warps": 8}), tuned(&keys[0])),
        launch(3, json!({"BK": 64}), tuned(&keys[1])),
        launch(4, json!({"BK": 64, "BT": 128}), tuned(&keys[2])),
    ]);
    fs::write(scratch.path("keys.json"), json!(keys).to_string()).unwrap();
    let ran = scratch.run("export --format fla -o configs").ok();
    assert!(ran.stderr.contains("1 record(s) are left out, since they replace a value"), "{}", ran.stderr);
    let served =
        json!([[{"BK": 32, "multibuffer": false, "num_warps": 8}], [{"BK": 64, "num_warps": 4}], []]);
    assert_eq!(scratch.consume("fla", "configs"), served);
}

#[test]
fn flaggems_gets_a_captured_kernel_under_the_name_that_it_asks_for() {
    let listed = json!({"module": "ops", "autotune_key": [], "list_name": "chunk"});
    let scratch = Scratch::holding(&[
        launch(1, json!({"BK": 16}), listed),
        launch(2, json!({}), json!({"module": "ops"})),
    ]);
    scratch.run("export --format flaggems -o tune_configs.yaml").ok();
    assert_eq!(
        scratch.consume("flaggems", "tune_configs.yaml"),
        json!({"chunk": [{"BK": 16, "num_warps": 4}]})
    );
}

#[test]
fn the_python_table_serves_the_nearest_row_that_suits() {
    let origin = || json!({"module": "ops"});
    let scratch = Scratch::holding(&[
        launch(4, json!({"BK": 16, "MODE": AWKWARD}), origin()),
        launch(64, json!({"BK": 32}), origin()),
        launch(1024, json!({"BT": 128}), origin()),
    ]);
    scratch.run("export --format table -o tuned.py").ok();
    let calls =
        ["rows=8, dtype='torch.float32'", "rows=1000", "rows=1024, columns=8", "BT=32", "device='other'"];
    let calls = calls.map(|arguments| format!("lookup('chunk_fwd', {arguments})")).join(", ");
    fs::write(scratch.path("calls.txt"), format!("[{calls}]")).unwrap();
    let served = json!([{"BK": 16, "MODE": AWKWARD}, {"BK": 32}, {"BT": 128}, null, null]);
    assert_eq!(scratch.consume("table", "tuned.py"), served);
}
