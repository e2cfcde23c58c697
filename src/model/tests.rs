//! The model as a whole, on the built-in kernels.

use super::*;
use crate::device::{Device, Memory};
use crate::kernel::Case;
use crate::search::shortlist;
use crate::space::{Config, Value};

fn case(kernel: &str, device: &str, shape: &str) -> Case {
    let kernel = Kernel::open(kernel).unwrap();
    let problem = kernel.problem(None, &kernel.parse_shape(shape).unwrap(), &Config::new()).unwrap();
    kernel.on(&Device::named(device).unwrap(), &problem).unwrap()
}

fn instance(case: &Case, settings: &str) -> Instance {
    let settings = settings.split(',').filter_map(|setting| setting.split_once('='));
    let config = settings.map(|(name, value)| (name.to_owned(), Value::parse(value))).collect();
    case.instance(&case.with_defaults(&config).unwrap()).unwrap()
}

fn model(case: &Case) -> CostModel {
    CostModel::new(case.kernel()).unwrap()
}

fn first_choice(case: &Case) -> Config {
    let (space, model) = (case.space(&Config::new(), None).unwrap(), model(case));
    let cost = |point: &[u32]| {
        let (occupancy, time_us) = model.assess(&case.instance(&space.config(point)).ok()?)?;
        (occupancy.fit == Fit::Fits).then_some(time_us)
    };
    space.config(&shortlist(&space, &cost, 1, 0)[0].0)
}

#[test]
fn verdicts_are_those_that_the_compiler_gave() {
    let overflow = |memory, needed, available| Fit::Overflow { memory, needed, available };
    for (kernel, device, settings, fit) in [
        ("gemm", "910b", "BLOCK_N=256,BLOCK_K=256", Fit::Fits),
        ("gemm", "910b", "BLOCK_N=256,BLOCK_K=512", Fit::Fallback),
        ("gemm", "910c", "BLOCK_N=256,BLOCK_K=512,multibuffer=false", Fit::Fits),
        ("gemm", "910b", "BLOCK_M=256,BLOCK_N=256", overflow(Memory::L0c, 262_144, 131_072)),
        ("gemm", "950", "BLOCK_N=256,BLOCK_K=512", overflow(Memory::L1, 786_432, 524_288)),
        ("axpy", "910b", "BLOCK=12288", Fit::Fits),
        ("axpy", "910b", "BLOCK=16384", Fit::Fallback),
        ("axpy", "910b", "BLOCK=32768", overflow(Memory::Ub, 262_144, 196_608)),
        ("gemm", "h100", "BLOCK_M=64,BLOCK_K=256,num_stages=4", overflow(Memory::Shared, 393_280, 232_448)),
        (
            "gemm",
            "h100",
            "BLOCK_M=16,BLOCK_N=256,BLOCK_K=128,num_stages=6",
            overflow(Memory::Shared, 348_256, 232_448),
        ),
    ] {
        let case = case(kernel, device, if kernel == "gemm" { "4096x4096x4096" } else { "16777216" });
        assert_eq!(
            model(&case).occupancy(&instance(&case, settings)).unwrap().fit,
            fit,
            "{device} {settings}"
        );
    }
}

#[test]
fn each_effect_slows_a_kernel_the_way_that_it_should() {
    for (effect, device, shape, faster, slower) in [
        ("no overlap", "910b", "4096x4096x4096", "BLOCK_N=256", "BLOCK_N=256,multibuffer=false"),
        ("misaligned rows", "910b", "16x4096x16384", "BLOCK_N=256", "BLOCK_N=208"),
        ("a last partial wave", "910b", "2688x256x8192", "BLOCK_M=144", "BLOCK_M=128"),
        ("idle cores", "910b", "128x128x65536", "SPLIT_K=20", "SPLIT_K=1"),
        ("many programs", "910b", "65536x1024x64", "GRID=cores", "GRID=tiles"),
        ("no reuse in L2", "910b", "16384x16384x16384", "BLOCK_N=256,GROUP=8", "BLOCK_N=256,GROUP=1"),
        ("a short pipeline", "h100", "1024x1024x8192", "num_stages=4", "num_stages=2"),
        ("spills", "h100", "4096x4096x4096", "BLOCK_N=256,num_warps=8", "BLOCK_N=256,num_warps=4"),
    ] {
        let case = case("gemm", device, shape);
        let [fast, slow] =
            [faster, slower].map(|set| model(&case).estimate(&instance(&case, set)).unwrap().time_us);
        assert!(1.1 * fast < slow, "{effect}: {fast} against {slow}");
    }
}

#[test]
fn a_large_product_gets_the_tile_that_the_vendors_use() {
    for (device, tile) in [("910b", [128, 256, 256]), ("h100", [128, 256, 64])] {
        let config = first_choice(&case("gemm", device, "8192x8192x8192"));
        assert_eq!(
            ["BLOCK_M", "BLOCK_N", "BLOCK_K"].map(|name| config[name].as_int().unwrap()),
            tile,
            "{device}"
        );
    }
}

#[test]
fn no_built_in_kernel_is_modelled_faster_than_its_memory_allows() {
    for name in Kernel::builtin_names() {
        let kernel = Kernel::open(name).unwrap();
        let shape = kernel.describe_shape(&kernel.usual_shapes().unwrap()[0]);
        let devices = ["910b", "910c", "950", "h100"].into_iter();
        for case in devices
            .filter(|device| kernel.suits(&Device::named(device).unwrap()))
            .map(|device| case(name, device, &shape))
        {
            let (model, usual) = (model(&case), instance(&case, ""));
            model.check(&usual).unwrap();
            if let Some(estimate) = model.estimate(&usual) {
                let least_us = roofline(&usual).unwrap()[Pipe::Hbm];
                assert!(estimate.time_us >= least_us, "{name} on {}: {estimate}", case.device().name);
                assert!(estimate[estimate.bound()] <= estimate.time_us, "{name}: {estimate}");
            }
        }
    }
}

#[test]
fn a_roofline_learns_to_rank_configurations_that_it_has_not_seen() {
    let case = case("axpy", "910b", "16777216");
    let on_a_chip =
        |block: u32| (instance(&case, &format!("BLOCK={}", 512 * block)), 200.0 + 900.0 / f64::from(block));
    let (plain, seen) = (CostModel::default(), [1, 2, 4, 8, 16, 24].map(on_a_chip));
    let correction = Correction::fit(&plain, &seen);
    let unseen = [3, 6, 12, 20]
        .map(on_a_chip)
        .map(|(instance, us)| (correction.estimate(&plain, &instance).unwrap(), us));
    let agreement = Agreement::of(&unseen).unwrap();
    assert!(agreement.median_error < 0.05 && agreement.rank_correlation > 0.99, "{agreement}");
}

#[test]
fn impossible_measurements_are_left_out_of_a_correction() {
    let case = case("axpy", "910b", "16777216");
    let (model, usual) = (model(&case), instance(&case, ""));
    let correction =
        Correction::fit(&model, &[0.0, -1.0, f64::NAN, f64::INFINITY].map(|us| (usual.clone(), us)));
    assert_eq!(correction.estimate(&model, &usual), model.estimate(&usual).map(|estimate| estimate.time_us));
}
