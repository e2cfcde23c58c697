//! What the real compiler makes of the built-in kernels.

use serde_json::{Value, json};

use crate::common::Sandbox;

fn explain(line: &str) -> Value {
    Sandbox::new().json(&format!("explain {line}"))
}

fn units(explanation: &Value) -> Vec<&str> {
    explanation["stages"].as_array().unwrap().iter().map(|stage| stage["unit"].as_str().unwrap()).collect()
}

#[test]
fn an_overflow_names_the_buffer_and_both_sizes() {
    let found = explain("axpy --device 910b --set BLOCK=32768");
    assert_eq!(found["verdict"], "overflow");
    assert_eq!(
        found["overflow"],
        json!({"buffer": "ub", "bytes_needed": 262_144, "bytes_available": 196_608})
    );
    assert_eq!(explain("axpy --device 910b --set BLOCK=4096")["verdict"], "fits");

    let found = explain("gemm --device 910b --set BLOCK_M=256,BLOCK_N=256,BLOCK_K=64");
    assert_eq!(
        found["overflow"],
        json!({"buffer": "l0c", "bytes_needed": 262_144, "bytes_available": 131_072})
    );
}

#[test]
fn losing_multi_buffering_is_a_verdict_of_its_own() {
    let tile = "gemm --device 910B3 --set BLOCK_M=128,BLOCK_N=256,BLOCK_K=512";
    assert_eq!(explain(&format!("{tile},multibuffer=true"))["verdict"], "fallback");
    assert_eq!(explain(&format!("{tile},multibuffer=false"))["verdict"], "fits");
}

#[test]
fn a_broken_rule_is_a_verdict_and_no_failure() {
    let found = explain("gemm --device 910b --shape 64x64x64 --set SPLIT_K=8");
    assert_eq!(found["verdict"], "illegal");
    assert!(found["reason"].as_str().unwrap().contains("a K step for every part"));
}

#[test]
fn an_option_reaches_the_compiler() {
    let l0c = |limit: &str| {
        let line = format!("gemm --device 910b --set limit_auto_multi_buffer_of_local_buffer={limit}");
        explain(&line)["buffers"]["l0c"].as_u64().unwrap()
    };
    assert_eq!([l0c("no-l0c"), l0c("no-limit")], [65_536, 131_072]);
}

#[test]
fn every_form_of_gemm_is_right_and_has_no_scalar_loop() {
    for (form, expected) in [
        ("--shape 1000x1001x1003 --set BLOCK_M=48,BLOCK_N=80,BLOCK_K=112", &["cube"][..]),
        ("--shape 16x1536x3072,batch=4 --dtype bf16", &["cube"]),
        ("--shape 999x555x777 --set trans_a=true,trans_b=true,ORDER=diagonal,GROUP=2", &["cube"]),
        ("--shape 100000x999x30000 --dtype fp32 --set precision=hf32,dynamic=true", &["cube"]),
        ("--shape 999x555x777 --set use_alpha=true,use_beta=true,out=fp32", &["mix"]),
        ("--shape 16x999x8192,batch=2 --set SPLIT_K=4,use_alpha=true,use_beta=true", &["cube", "vector"]),
    ] {
        let found = explain(&format!("gemm --device 910b --run {form}"));
        assert_eq!((&found["verdict"], &found["failure"]), (&json!("fits"), &Value::Null), "{form}");
        assert_eq!(units(&found), expected, "{form}");
        assert_eq!(found["scalar_loops"], 0, "{form}");
        assert_eq!(found["checks"][0]["on"], "simulator", "{form}");
    }
}

#[test]
fn sgemm_cube_lowers_on_every_family() {
    for device in ["910b", "910c", "950"] {
        let found = explain(&format!("sgemm_cube --device {device} --shape 999x555x777"));
        assert_eq!((&found["verdict"], &found["scalar_loops"]), (&json!("fits"), &json!(0)), "{device}");
        assert_eq!(units(&found), ["vector", "vector", "mix"], "{device}");
    }
}

#[test]
fn more_tiles_than_the_grid_limit_are_all_computed() {
    let sandbox = Sandbox::new();
    // The check then has more tiles than programs, as these shapes do.
    let few_programs = [("vector_cores = ", "max_programs = 4\nvector_cores = ")];
    sandbox.copy_kernel("templates/matmul/gemm", "wide", &few_programs);
    sandbox.copy_kernel("templates/axpy", "long", &[("vector_cores = 2", "max_programs = 4")]);
    for line in [
        "./wide --shape 1048576x1024x64 --set GRID=tiles",
        "./long --shape 19200384 --set GRID=tiles,BLOCK=256",
    ] {
        let found = sandbox.json(&format!("explain {line} --device 910b --run"));
        assert_eq!((&found["grid"], &found["failure"]), (&json!([65_535]), &Value::Null), "{line}");
        assert_eq!(found["checks"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_grid_past_the_limit_is_illegal() {
    let sandbox = Sandbox::new();
    sandbox.copy_kernel(
        "templates/axpy",
        "rows",
        &[("grid = [\"programs\"]", "grid = [384, \"cdiv(50001, BLOCK)\"]")],
    );
    let found = sandbox.json("explain ./rows --device 910b --set BLOCK=256");
    assert_eq!(found["verdict"], "illegal");
    assert!(found["reason"].as_str().unwrap().contains("65535"));
}
