//! The report, read back by an HTML parser.

#[path = "../common/mod.rs"]
mod common;

use common::{Sandbox, document, python, repository};
use serde_json::{Value, json};

const COLUMNS: [&str; 4] = ["evidence", "FLOP/byte", "TFLOP/s", "GB/s"];

struct Page(Value);

impl Page {
    /// Every page must stand alone, run nothing, and link only to places that it has.
    fn of(sandbox: &Sandbox, options: &str) -> Self {
        sandbox.json(&format!("report -o page.html {options}"));
        let mut reader = sandbox.program(python());
        let page = Self(document(
            &reader.arg(repository("tests/report/read_page.py")).arg("page.html").output().unwrap(),
        ));
        assert!(["script", "img", "link", "iframe"].iter().all(|tag| page.0["tags"][tag].is_null()));
        assert!(
            page.all("attributes").all(|name| name != "src" && !name.as_str().unwrap().starts_with("on"))
        );
        let places: Vec<String> = page.all("ids").map(|id| format!("#{}", id.as_str().unwrap())).collect();
        assert!(page.all("links").all(|link| places.iter().any(|place| link == place)));
        page
    }

    fn all(&self, what: &str) -> impl Iterator<Item = &Value> {
        self.0[what].as_array().unwrap().iter()
    }

    fn of_chart(&self, what: &str, chart: &str) -> Vec<&Value> {
        self.all(what).filter(|item| item["chart"].as_str().unwrap().starts_with(chart)).collect()
    }

    fn says(&self, words: &str) -> bool {
        self.0["text"].as_str().unwrap().contains(words)
    }

    /// The `COLUMNS` of a record's row.
    fn row(&self, title: &str) -> Vec<&str> {
        let row = self.all("rows").find(|row| row[0].as_str().unwrap().starts_with(title)).expect(title);
        (2..2 + COLUMNS.len()).map(|column| row[column].as_str().unwrap()).collect()
    }
}

fn record(kernel: &str, dtype: &str, shape: Value, time_us: f64, evidence: &str) -> Value {
    json!({
        "kernel": kernel, "device": "Ascend910B3", "dtype": dtype, "shape": shape, "pinned": {}, "objective": "time",
        "source_hash": "0", "compiler": "any", "config": {"BLOCK": 512}, "grid": [1], "time_us": time_us,
        "evidence": evidence, "timing": null, "compiled": "plan", "buffers": {"ub": 49_152}, "checks": [],
        "runners_up": [], "trials": 1,
    })
}

fn export(sandbox: &Sandbox, name: &str, records: impl IntoIterator<Item = Value>) {
    let records: Vec<Value> = records.into_iter().collect();
    std::fs::write(sandbox.path(name), json!({"version": 1, "records": records}).to_string()).unwrap();
}

fn cube(side: u32) -> Value {
    json!({"m": side, "n": side, "k": side})
}

#[test]
fn the_roofline_has_the_papers_intensities_and_keeps_evidence_apart() {
    let sandbox = Sandbox::new();
    // The first is at the chip's FP16 peak, 294.9 TFLOP/s.
    let products = [
        record("gemm", "fp16", cube(4096), 466.03, "measured"),
        record("sgemm_cube", "fp32", cube(2048), 400.0, "modelled"),
    ];
    export(&sandbox, "a.json", products);
    export(&sandbox, "b.json", [record("axpy", "fp32", json!({"n": 1_000_000}), 15.0, "measured")]);
    let page = Page::of(&sandbox, "a.json b.json");
    // Table 4: MNK / (MK + KN + 2MN) for hgemm, and half that for sgemm.
    assert_eq!(page.row("gemm fp16 m=4096"), ["measured", "1024", "295", "216"]);
    assert_eq!(page.row("sgemm_cube fp32 m=2048"), ["modelled", "256", "42.9", "126"]);
    assert_eq!(page.row("axpy fp32 n=1000000"), ["measured", "0.167", "0.133", "800"]);
    assert!(page.says("9.22 in FP32 vectors") && page.says("48 KiB of 192 KiB"));

    let points = page.of_chart("points", "Roofline of the Ascend910B3");
    assert_eq!(points.len(), 3);
    for point in page.all("points") {
        let evidence = if point["shape"] == "circle" { ", measured" } else { ", modelled" };
        assert!(point["tip"].as_str().unwrap().ends_with(evidence), "{point}");
    }
    let roof = &page.of_chart("lines", "Roofline")[0]["corners"];
    assert_eq!((&points[0]["at"][1], &roof[1][1]), (&roof[2][1], &roof[2][1]));
    assert!(page.says("sgemm_cube, modelled") && page.says("gemm, measured"));
}

#[test]
fn a_sweep_shows_its_convergence_and_what_it_dropped() {
    let sandbox = Sandbox::with_npu("BLOCK=2048:wrong");
    let domain = ("\"multiples(512, 32768) if ascend else powers(256, 16384)\"", "[512, 1536, 2048, 4096]");
    sandbox.copy_kernel(
        "templates/axpy",
        "small",
        &[domain, ("[\"cores\", \"tiles\"]", "[\"cores\"]"), ("[true, false]", "[true]")],
    );
    sandbox.json("sweep ./small --device 910b --shape 3000 --strategy exhaustive --jobs 1");
    sandbox.fails("sweep ./small --device 910b --shape 3000 --set BLOCK=65536", 1);
    let page = Page::of(&sandbox, "--folder small");

    let tips: Vec<_> =
        page.of_chart("points", "Convergence").iter().map(|point| point["tip"].as_str().unwrap()).collect();
    let expected = [(512, 6), (4096, 7), (1536, 4)];
    assert_eq!(
        tips,
        expected
            .map(|(block, us)| format!("BLOCK={block},GRID=cores,multibuffer=true\n{us}.00 us, measured"))
    );
    let (best, winner) =
        (&page.of_chart("lines", "Convergence")[0]["corners"], page.of_chart("points", "Convergence")[2]);
    assert_eq!((&best[2], &best[3][1]), (&winner["at"], &winner["at"][1]));
    for chart in ["Time against tile size", "Time against buffer use"] {
        let across: Vec<f64> =
            page.of_chart("points", chart).iter().map(|point| point["at"][0].as_f64().unwrap()).collect();
        assert!(across[0] < across[2] && across[2] < across[1], "{chart}: {across:?}");
    }
    assert!(
        page.says("wrong1 (25.0%)") && page.says("overflow of UB1 (100.0%)") && page.says("no winner"),
        "{}",
        page.0["text"]
    );
    assert!(!page.says("stale") && Page::of(&sandbox, "").says("stale"));
}

#[test]
fn users_words_stay_words() {
    let (sandbox, odd) = (Sandbox::new(), "</title></svg><img src=x onerror='y'>\"&amp;{{7*7}}");
    let mut own = record("axpy", "fp32", json!({"n": 4096}), 3.0, "measured");
    (own["compiler"], own["pinned"], own["config"]) = (json!(odd), json!({}), json!({"BLOCK": 8, "b": odd}));
    own["checks"] = json!([{"on": odd, "shape": {}, "relative_error": 0.0}]);
    let (mut gpu, mut function) = (own.clone(), own.clone());
    gpu["device"] = json!(odd);
    gpu["gpu"] = json!({"capability": 90, "multiprocessors": 0, "clock_mhz": 0, "shared_bytes": 0, "l2_bytes": 0,
                        "memory_bytes": 1 << 30, "memory_gb_per_s": 0});
    (function["kernel"], function["source_hash"], function["device"]) =
        (json!(odd), json!("jit-0"), json!("interpreter"));
    (own["config"], gpu["config"]) = (json!({"BLOCK": 8}), json!({"BLOCK": 8}));
    export(&sandbox, "<b>.json", [own, gpu, function]);
    let page = Page::of(&sandbox, "<b>.json");
    assert!(
        page.says(&format!("Compiler{odd}"))
            && page.says(&format!("Roofline of the {odd}"))
            && page.says("<b>.json")
    );
    assert!(page.all("points").any(|point| point["tip"].as_str().unwrap().contains(odd)));
    assert!(!page.says("NaN") && !page.says("inf%"));
}

#[test]
fn an_empty_database_shows_the_shipped_records_and_a_large_one_all_of_its_own() {
    let sandbox = Sandbox::new();
    let page = Page::of(&sandbox, "");
    assert!(
        page.says("no records yet") && !page.of_chart("points", "Roofline of the Ascend910B3").is_empty()
    );
    assert!(!sandbox.path("db").exists());

    let products = (1..=3000).map(|side| record("gemm", "fp16", cube(side), f64::from(side), "modelled"));
    export(&sandbox, "large.json", products.chain([record("sgemm_cube", "fp32", cube(64), 9.0, "measured")]));
    let page = Page::of(&sandbox, "--db large.json --max-sweeps 5");
    assert_eq!(
        (page.of_chart("points", "Roofline").len(), page.of_chart("points", "Time against tile").len()),
        (3001, 5)
    );
    assert_eq!(page.of_chart("points", "Roofline of the Ascend910B3, 1 of 2").len(), 1);
    assert!(page.says("2996 more sweeps") && page.says("sgemm_cube fp32 m=64,n=64,k=64 on Ascend910B3"));
    assert!(sandbox.path("page.html").metadata().unwrap().len() < 3 << 20);
    assert_eq!(Page::of(&sandbox, "large.json --evidence measured").of_chart("points", "Roofline").len(), 1);
}

#[test]
fn slips_are_named_and_overwrite_nothing() {
    let sandbox = Sandbox::new();
    export(&sandbox, "a.json", [record("gemm", "fp16", cube(64), 3.0, "measured")]);
    assert!(sandbox.fails("report a.json -o ./a.json", 2).contains("overwrite"));
    assert!(sandbox.fails("report a.json -o .", 2).contains("folder"));
    assert!(sandbox.fails("report absent.json", 2).contains("absent.json"));
    assert!(sandbox.fails("report a.json --kernel gem", 2).contains("gemm"));
    assert!(sandbox.fails("report a.json --device 950", 1).contains("no such records"));
    assert!(!sandbox.path("ascend-tune-report.html").exists());
}
