//! Unedited programs on the pretend NPU: captured, linted, swept and served.

#[path = "../common/mod.rs"]
mod common;

use std::process::Output;

use common::{Sandbox, document, repository, stderr};
use serde_json::{Value, json};

fn library_python() -> String {
    std::env::var("LIBRARY_PYTHON").expect("`source scripts/environment` installs a Python with torch")
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::copy(repository("tests/capture/program.py"), sandbox.path("program.py")).unwrap();
    sandbox
}

/// `line`, and then the program with `parts`.
fn around(sandbox: &Sandbox, line: &str, parts: &str) -> Output {
    sandbox.run(&format!("{line} -- {} program.py {parts}", library_python()))
}

#[track_caller]
fn stdout(output: &Output) -> String {
    assert!(output.status.success(), "{}", stderr(output));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn of_kernel<'a>(list: &'a Value, kernel: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["kernel"] == kernel)
        .unwrap_or_else(|| panic!("no {kernel} in {list}"))
}

#[test]
fn a_program_gets_right_results_and_its_launches_are_checked_tuned_served_and_exported() {
    let (sandbox, right) = (project(), "add True\nrows True\nragged [200.0, 7.0, 0.0]\n");
    assert!(stdout(&around(&sandbox, "capture -d 910b -o launches", "add rows ragged")).starts_with(right));

    let linted = sandbox.json("lint launches -d 910b,950")["launches"].clone();
    assert_eq!(linted.as_array().unwrap().len(), 6);
    for launch in linted.as_array().unwrap() {
        let is_checked = !launch["checks"].as_array().unwrap().is_empty();
        assert!(launch["verdict"] == "fits" && launch["headroom"]["ub"].as_i64().unwrap() > 0, "{launch}");
        assert_eq!(is_checked, launch["device"] == "Ascend910B3", "{launch}");
    }

    let swept = sandbox.json("sweep launches -d 910b --vary BLOCK")["results"].clone();
    let block = |kernel| of_kernel(&swept, kernel)["config"]["BLOCK"].as_i64().unwrap();
    assert!(block("scaled_sum") > 128, "the grid follows it, so a larger block may win");
    assert!(block("ragged_sum") >= 256, "a smaller block would miss some of the recorded lengths");
    assert!(of_kernel(&swept, "softmax")["config"]["ROWS"].as_i64().unwrap() < 64);

    let served = around(&sandbox, "exec -d 910b --frozen --ahead launches", "add rows ragged");
    assert!(stdout(&served) == right && !stderr(&served).contains("untuned"), "{}", stderr(&served));
    let table = stdout(&sandbox.run("export --format table"));
    assert!(
        table.contains(&format!("\"BLOCK\": {}", block("scaled_sum"))) && table.contains("\"scaled_sum\""),
        "{table}"
    );
    sandbox.json("sweep launches -d 910b --db listed");
    sandbox.json("export --format fla -o fla --kernel softmax --db listed");
    assert!(sandbox.path("fla/softmax.json").exists());
}

#[test]
fn exec_tunes_on_a_miss_unless_it_is_frozen() {
    let sandbox = project();
    let records = || sandbox.json("records list")["records"].as_array().unwrap().len();
    assert!(stderr(&around(&sandbox, "exec -d 910b --frozen", "rows")).contains("softmax has no record"));
    assert_eq!(records(), 0);
    assert_eq!((stdout(&around(&sandbox, "exec -d 910b", "rows")).as_str(), records()), ("rows True\n", 1));
}

#[test]
fn a_child_that_dies_is_recorded_and_a_read_of_skipped_work_is_reported() {
    let captured = document(&around(&project(), "capture -d 910b -o launches --json", "child large"));
    assert_eq!(
        (captured["launches"].as_array().unwrap().len(), &captured["skipped"]),
        (2, &json!({"scaled_sum": 1}))
    );
    let (place, cause) = captured["reads_of_skipped"].as_object().unwrap().iter().next().unwrap();
    assert!(place.contains("program.py:") && cause == "scaled_sum", "{place}");
}

#[test]
fn lint_fails_on_an_overflow_with_values_that_fit_and_a_baseline_excuses_only_that() {
    let sandbox = project().with("ADD_BLOCK", 65536);
    stdout(&around(&sandbox, "capture -d 910b -o launches", "add ragged"));
    let failed = sandbox.run("lint launches -d 910b --sarif found.sarif --junit found.xml");
    let said = String::from_utf8_lossy(&failed.stdout);
    assert!(
        failed.status.code() == Some(1)
            && said.contains("program.py:18: it needs")
            && said.contains("it fits with BLOCK="),
        "{said}"
    );
    let sarif: Value = serde_json::from_slice(&std::fs::read(sandbox.path("found.sarif")).unwrap()).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        (&result["ruleId"], &result["locations"][0]["physicalLocation"]["region"]["startLine"]),
        (&json!("overflow"), &json!(18))
    );
    assert_eq!(std::fs::read_to_string(sandbox.path("found.xml")).unwrap().matches("<failure").count(), 1);

    sandbox.json("lint launches -d 910b --write-baseline known.json");
    let fixture = repository("tests/capture/fixtures/v1/baseline.json");
    assert_eq!(std::fs::read(sandbox.path("known.json")).unwrap(), std::fs::read(&fixture).unwrap());
    let with_baseline = format!("lint launches -d 910b --baseline {}", fixture.display());
    sandbox.json(&with_baseline);

    // An edit is seen with no new capture.
    let source = std::fs::read_to_string(sandbox.path("program.py")).unwrap();
    sandbox.write("program.py", &source.replace("tl.store(out + row,", "tl.store(out + row + 1,"));
    let failed = sandbox.run(&with_baseline);
    assert!(
        !failed.status.success()
            && String::from_utf8_lossy(&failed.stdout).contains("error[out_of_bounds_write]: program.py:37")
    );
    let swept = sandbox.run("sweep launches -d 910b");
    assert_eq!(String::from_utf8_lossy(&swept.stdout).matches("is untuned").count(), 2);
}

#[test]
fn one_function_is_explained_and_its_largest_block_found() {
    let (sandbox, line) =
        (project(), "explain program.py:scaled_sum -d 910b --signature *fp32,*fp32,*fp32,i32");
    let largest = sandbox.json(&format!("{line} --largest BLOCK"))["largest"]["BLOCK"].as_i64().unwrap();
    let verdict = |block: i64| {
        let output = sandbox.run(&format!("{line} --set BLOCK={block} --json"));
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["verdict"].clone()
    };
    assert!(verdict(largest) == "fits" && verdict(2 * largest) == "overflow", "{largest}");
    let absent = sandbox.fails(&line.replace("scaled_sum", "absent"), 2);
    assert!(absent.contains("scaled_sum, softmax, ragged_sum"), "{absent}");
}

#[test]
fn a_capture_of_version_1_is_still_read() {
    let linted =
        Sandbox::new().json(&format!("lint {} -d 910b", repository("tests/capture/fixtures/v1").display()));
    assert_eq!([&linted["launches"][0]["kernel"], &linted["launches"][0]["verdict"]], ["softmax", "fits"]);
}

#[test]
fn fla_and_liger_take_their_ascend_paths_and_get_checked_winners() {
    let (sandbox, operators) = (Sandbox::new(), repository("benches/libraries/operators.py"));
    let names = "liger.rms_norm liger.geglu fla.swiglu fla.recurrent_simple_gla";
    stdout(&sandbox.run(&format!(
        "capture -d 910b -o launches -- {} {} --tokens 40 {names}",
        library_python(),
        operators.display()
    )));
    let linted = sandbox.json("lint launches -d 910b")["launches"].as_array().unwrap().clone();
    assert!(
        linted.len() >= 8
            && linted.iter().all(|launch| launch["module"].as_str().unwrap().contains("ascend")),
        "{linted:?}"
    );
    let swept = sandbox.json("sweep launches -d 910b --budget 2")["results"].as_array().unwrap().clone();
    assert!(
        swept.len() == linted.len() && swept.iter().all(|record| record["checks"][0]["on"] == "simulator"),
        "{swept:?}"
    );
}
