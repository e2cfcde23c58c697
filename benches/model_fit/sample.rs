//! Random configurations of the built-in kernels, half of them near a buffer's capacity.

use std::error::Error;

use ascend_tune::model_internals::{CostModel, Fit, variant_domains};
use ascend_tune::{Case, Config, Device, Instance, Kernel, Value};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Further shapes than the usual ones, for the kernels that are used at many.
const PRODUCTS: &[&str] = &["1000x3000x2000", "48x4096x8192", "8192x512x512"];
const SHAPES: [(&str, &[&str]); 5] = [
    ("axpy", &["1000003", "200000"]),
    ("gemm", PRODUCTS),
    ("sgemm_cube", PRODUCTS),
    ("statevector", &["qubits=20"]),
    ("local_energy", &["100x60x200"]),
];
/// How often a variant is drawn, and not left at its default.
const VARIED: f64 = 0.5;

/// Whether `bytes` are within a quarter of `capacity`.
pub fn is_near(bytes: u64, capacity: u64) -> bool {
    4 * bytes.abs_diff(capacity) <= capacity
}

/// Any shape, data type and variants. None where the kernel's rules forbid them.
fn draw_case(kernel: &Kernel, device: &Device, rng: &mut ChaCha8Rng) -> Option<Case> {
    let further = SHAPES.iter().filter(|(name, _)| *name == kernel.name()).flat_map(|(_, shapes)| *shapes);
    let mut shapes = kernel.usual_shapes().ok()?;
    shapes.extend(further.filter_map(|shape| kernel.parse_shape(shape).ok()));
    let (shape, dtype) = (shapes.choose(rng)?, kernel.dtypes().choose(rng).copied());
    let usual = kernel.on(device, &kernel.problem(dtype, shape, &Config::new()).ok()?).ok()?;
    let domains = variant_domains(&usual).into_iter();
    let draw = |(name, values): (String, Vec<Value>)| {
        rng.random_bool(VARIED).then(|| Some((name, values.choose(rng)?.clone())))?
    };
    kernel.on(device, &kernel.problem(dtype, shape, &domains.filter_map(draw).collect()).ok()?).ok()
}

/// `count` different configurations, each with the model's verdict.
pub fn draw(
    kernel: &Kernel,
    device: &Device,
    count: usize,
    seed: u64,
) -> Result<Vec<(Instance, Fit)>, Box<dyn Error>> {
    let (model, mut rng) = (CostModel::new(kernel)?, ChaCha8Rng::seed_from_u64(seed));
    let mut drawn: Vec<(Instance, Fit)> = Vec::new();
    let mut attempts = 0;
    while drawn.len() < count {
        let Some(case) = draw_case(kernel, device, &mut rng) else { continue };
        let space = case.space(&Config::new(), None)?;
        for _ in 0..2000 {
            attempts += 1;
            let point: Vec<u32> =
                space.params().iter().map(|p| rng.random_range(0..p.values.len() as u32)).collect();
            if !space.allows(&point) {
                continue;
            }
            let instance = case.instance(&space.config(&point))?;
            model.check(&instance)?;
            let occupancy = model.occupancy(&instance).ok_or("the kernel has no cost.toml")?;
            let sizes = || occupancy.buffers.iter().map(|(memory, bytes)| (*bytes, device.capacity(*memory)));
            // A tile that overflows one buffer several times over says nothing about the one that it nearly fills.
            let is_close = sizes().any(|(bytes, capacity)| is_near(bytes, capacity))
                && sizes().all(|(bytes, capacity)| 4 * bytes <= 5 * capacity);
            let is_new = drawn.iter().all(|(known, _)| {
                known.config() != instance.config() || known.case().problem() != instance.case().problem()
            });
            // A small space may run out of the kind that is wanted.
            if (is_new && (is_close || drawn.len() % 2 == 1 || attempts > 4_000)) || attempts > 8_000 {
                drawn.push((instance, occupancy.fit));
                attempts = 0;
                break;
            }
        }
    }
    Ok(drawn)
}

/// The verdict alone, without its sizes.
pub fn verdict(fit: Fit) -> &'static str {
    match fit {
        Fit::Fits => "fits",
        Fit::Fallback => "fallback",
        Fit::Overflow { .. } => "overflow",
    }
}
