//! Sweeps with no chip.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::common::{Sandbox, stderr};

const DOMAIN: &str = "\"multiples(512, 32768) if ascend else powers(256, 16384)\"";

/// axpy with these blocks alone, each in one form, and with `edits`.
pub fn small_axpy(sandbox: &Sandbox, blocks: &str, edits: &[(&str, &str)]) {
    let narrowed = [(DOMAIN, blocks), ("[\"cores\", \"tiles\"]", "[\"cores\"]"), ("[true, false]", "[true]")];
    sandbox.copy_kernel("templates/axpy", "small", &[&narrowed, edits].concat());
}

pub fn dropped(swept: &Value) -> Vec<(&str, u64)> {
    let kinds = swept["sweeps"][0]["dropped"].as_object().unwrap();
    kinds.iter().map(|(kind, entry)| (kind.as_str(), entry["count"].as_u64().unwrap())).collect()
}

#[test]
fn the_main_job_stores_a_compiled_checked_and_modelled_winner() {
    let sandbox = Sandbox::new();
    let swept = sandbox.json("sweep sgemm_cube --device 910b");
    let record = &swept["results"][0];
    assert_eq!((&record["device"], &record["evidence"]), (&json!("Ascend910B3"), &json!("modelled")));
    assert_eq!((&record["compiled"], &record["timing"]), (&json!("plan"), &Value::Null));
    let check = &record["checks"][0];
    assert!(check["relative_error"].as_f64().unwrap() < 4e-7);
    for (dim, block) in [("m", "BLOCK_M"), ("n", "BLOCK_N"), ("k", "BLOCK_K")] {
        let (size, block) =
            (check["shape"][dim].as_u64().unwrap(), record["config"][block].as_u64().unwrap());
        assert!(size > 2 * block && size % block != 0, "{dim} is not ragged");
    }
    // Three FP16 products cannot beat the chip's FP16 peak.
    assert!(record["time_us"].as_f64().unwrap() > 3.0 * 2.0 * 4096f64.powi(3) / 294.9e6);

    let best = sandbox.json("best sgemm_cube --device 910b --shape 4096x4096x4096");
    assert_eq!((&best["match"], &best["config"]), (&json!("exact"), &record["config"]));
    assert_eq!(sandbox.json("render sgemm_cube --device 910b")["config"], record["config"]);

    let again = sandbox.json("sweep sgemm_cube --device 910b");
    assert_eq!(again["results"], swept["results"]);
    assert_eq!(again["sweeps"][0]["resumed"], again["sweeps"][0]["trials"]);
}

#[test]
fn a_tile_that_falls_back_is_never_stored_as_multi_buffered() {
    let (sandbox, sweep) =
        (Sandbox::new(), "sweep gemm --device 910B3 --budget 2 --set BLOCK_M=128,BLOCK_N=256,BLOCK_K=512");
    assert_eq!(sandbox.json(sweep)["results"][0]["config"]["multibuffer"], false);
    assert!(sandbox.fails(&format!("{sweep},multibuffer=true"), 1).contains("turned multi-buffering off"));
}

#[test]
fn when_nothing_fits_the_limit_and_the_closest_miss_are_named() {
    let message = Sandbox::new().fails("sweep gemm --device 910b --set BLOCK_M=256,BLOCK_N=256", 1);
    assert!(
        message.contains("closest miss") && message.contains("262144 bytes of L0C, and there are 131072"),
        "{message}"
    );
}

#[test]
fn a_configuration_that_crashes_hangs_or_fails_costs_one_trial() {
    let sandbox = Sandbox::new();
    let trouble = "import os, time\n{{ {512: 'os.abort()', 1024: 'time.sleep(3600)', 2048: '1 / 0'}[BLOCK] if BLOCK < 4096 else '' }}\nimport triton\n";
    small_axpy(&sandbox, "[512, 1024, 2048, 4096]", &[("import triton\n", trouble)]);
    let swept = sandbox.json("sweep ./small --device 910b --strategy exhaustive --trial-time 10s");
    assert_eq!(swept["results"][0]["config"]["BLOCK"], 4096);
    assert_eq!(dropped(&swept), [("crashed", 1), ("error", 1), ("hung", 1)]);
}

#[test]
fn a_wrong_kernel_never_wins() {
    let unmasked = "{{ 'at < n' if BLOCK == 512 else 'at < n + 1' if BLOCK == 2048 else 'at < n - 1' }}";
    let sandbox = Sandbox::new();
    small_axpy(
        &sandbox,
        "[512, 2048, 4096]",
        &[
            ("at < n", unmasked),
            (
                "+ tl.load(y + at, inside).to(tl.float32)",
                "+ tl.load(y + at, inside).to(tl.float32)\n        total = tl.where(at < n, total, 1.0)",
            ),
        ],
    );
    let swept = sandbox.json("sweep ./small --device 910b");
    assert_eq!(swept["results"][0]["config"]["BLOCK"], 512);
    assert_eq!(dropped(&swept), [("wrong", 2)]);
    let failure = |block: u32| {
        sandbox.json(&format!("explain ./small --device 910b --set BLOCK={block}"))["failure"].to_string()
    };
    assert!(failure(2048).contains("past the end of `y`"), "{}", failure(2048));
    assert!(failure(4096).contains("relative error"), "{}", failure(4096));
}

#[test]
fn ctrl_c_keeps_the_trials_and_the_next_run_goes_on() {
    let sandbox = Sandbox::new();
    let wait_once = "import os, time\n{% if BLOCK == 8192 %}\nif not os.path.exists('waiting'):\n    open('waiting', 'w'); time.sleep(3600)\n{% endif %}\nimport triton\n";
    small_axpy(&sandbox, "[512, 1024, 2048, 4096, 8192]", &[("import triton\n", wait_once)]);
    let sweep = "sweep ./small --device 910b --strategy exhaustive";
    let mut child = sandbox.command(sweep).stderr(std::process::Stdio::piped()).spawn().unwrap();
    while !sandbox.path("waiting").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the sweep ended by itself");
        std::thread::sleep(Duration::from_millis(50));
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr(&output).contains("goes on"));

    let summary = &sandbox.json(sweep)["sweeps"][0];
    assert_eq!((&summary["resumed"], &summary["trials"]), (&json!(4), &json!(5)));
}

#[test]
fn budgets_end_a_sweep_with_a_winner() {
    let sandbox = Sandbox::new();
    let summary = &sandbox.json("sweep axpy --device 910c --budget 3")["sweeps"][0];
    assert_eq!((&summary["trials"], &summary["ending"]), (&json!(3), &json!("budget_spent")));
    let swept = sandbox.json("sweep axpy --device 910b --strategy exhaustive --time 1ms");
    assert_eq!(swept["sweeps"][0]["ending"], "out_of_time");
    assert_eq!(swept["results"][0]["checks"][0]["on"], "simulator");
}
