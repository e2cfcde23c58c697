//! The cost model against the real compiler, and as a user meets it.

mod common;
#[path = "../benches/model_fit/sample.rs"]
mod sample;

use std::fs;

use ascend_tune::Kernel;
use ascend_tune::model_internals::{Compiler, Setup, Target};
use common::{Sandbox, python, repository};

/// A copy of `axpy` in the sandbox, named `mine`, with this `cost.toml` or none.
fn own_kernel(sandbox: &Sandbox, cost: Option<&[u8]>) {
    fs::create_dir_all(sandbox.path("mine")).unwrap();
    for file in ["kernel.toml", "kernel.py.j2", "reference.py"] {
        let text = fs::read_to_string(repository("templates/axpy").join(file)).unwrap();
        fs::write(sandbox.path("mine").join(file), text.replace("name = \"axpy\"", "name = \"mine\""))
            .unwrap();
    }
    if let Some(cost) = cost {
        fs::write(sandbox.path("mine/cost.toml"), cost).unwrap();
    }
}

#[test]
fn a_seeded_sample_gets_the_compilers_verdicts() {
    let target = Target::find("910B3", Setup { python: Some(&python()), consent: None }).unwrap();
    let (mut compiler, mut wrong) = (Compiler::new(&target), Vec::new());
    for (name, count) in
        [("axpy", 4), ("gemm", 8), ("sgemm_cube", 4), ("statevector", 2), ("local_energy", 2)]
    {
        let drawn = sample::draw(&Kernel::open(name).unwrap(), target.device(), count, 7).unwrap();
        let (instances, fits): (Vec<_>, Vec<_>) = drawn.into_iter().unzip();
        for ((instance, fit), found) in instances.iter().zip(fits).zip(compiler.compile(&instances).unwrap())
        {
            if sample::verdict(fit) != sample::verdict(found.unwrap().fit) {
                wrong.push(format!("{name} {:?}", instance.config()));
            }
        }
    }
    // Half of the twenty are drawn near a buffer's capacity, where a few bytes decide.
    assert!(wrong.len() <= 1, "{wrong:#?}");
}

#[test]
fn a_kernel_with_no_cost_file_is_timed_from_its_plan_as_one_with() {
    let sandbox = Sandbox::new();
    own_kernel(&sandbox, None);
    for device in ["910b", "950"] {
        let time = |kernel: &str, block: u32| {
            let line =
                format!("explain {kernel} --device {device} --shape 4194304 --set BLOCK={block},GRID=tiles");
            sandbox.json(&line)["time_us"].as_f64().unwrap()
        };
        let (small, large) = (time("./mine", 512), time("./mine", 8192));
        assert!(small > 3.0 * large, "{device}: {small} against {large}");
        assert!((large / time("axpy", 8192) - 1.0).abs() < 0.1, "{device}");
    }
}

#[test]
fn a_cost_file_is_read_as_windows_saves_it() {
    let sandbox = Sandbox::new();
    let cost = fs::read_to_string(repository("templates/axpy/cost.toml")).unwrap();
    own_kernel(&sandbox, Some(format!("\u{feff}{}", cost.replace('\n', "\r\n")).as_bytes()));
    let time = |kernel: &str| {
        sandbox.json(&format!("best {kernel} --device 910B1 --shape 999999"))["time_us"].as_f64()
    };
    assert!(time("./mine").is_some_and(|us| us > 0.0));
}

#[test]
fn a_broken_cost_file_stops_a_sweep_and_says_where() {
    let sandbox = Sandbox::new();
    for (cost, told) in [
        ("version = 1\n[[stages]]\nfunction = 'axpy'\ntiles = 'tilse'", "did you mean `tiles`"),
        ("version = 1\n[[stages]]\nfunction = 'other'", "no entry of `stages` describes `axpy`"),
        ("version = 1\n[[stages]]\nfunction = 'axpy'\nsteps = 'n - n'", "at least 1"),
        ("", "version"),
    ] {
        own_kernel(&sandbox, Some(cost.as_bytes()));
        let message = sandbox.fails("sweep ./mine --device 910b", 2);
        assert!(message.contains("mine/cost.toml") && message.contains(told), "{message}");
    }
}

#[test]
fn validate_compares_even_a_kernel_with_no_cost_file() {
    let sandbox = Sandbox::with_npu("");
    own_kernel(&sandbox, None);
    let manifest = fs::read_to_string(sandbox.path("mine/kernel.toml")).unwrap();
    let manifest = manifest.replace("16777216", "20000").replace("multiples(512, 32768)", "[2048, 4096]");
    fs::write(sandbox.path("mine/kernel.toml"), manifest).unwrap();
    let report = sandbox.json("validate ./mine --device 910b");
    assert!(report["predictions"].as_array().unwrap().len() >= 4);
    let error = |which: &str| report["comparisons"][0][which]["median_error"].as_f64().unwrap();
    assert!(error("corrected") < error("modelled"), "{}", report["comparisons"]);
}
