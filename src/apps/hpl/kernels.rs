//! The driver's kernels with their configurations. Each is chosen once, for a typical step, and serves every step.

use std::sync::Arc;

use super::HplError;
use super::inverter::Place;
use super::layout::Layout;
use super::schedule::Kind;
use crate::apps::Workbench;
use crate::kernel::{Instance, Kernel, Shape};
use crate::select::Choice;
use crate::space::{Config, Value};
use crate::workbench::Configured;

pub(super) struct Kernels {
    /// In the order of [`Kind::ALL`].
    pub updates: [Configured; 3],
    pub substitute: Configured,
    /// For the benchmark's matrix.
    pub generate: Option<Configured>,
    /// For the benchmark's matrix, on a device that has FP64.
    pub product: Option<Configured>,
    /// For the benchmark's matrix, which needs no row exchanges.
    pub invert: Option<Configured>,
}

impl Kernels {
    pub fn choose(
        bench: &Workbench,
        layout: &Layout,
        is_benchmark: bool,
        pins: &Config,
    ) -> Result<Self, HplError> {
        let choose = |name: &str, sizes: &[(&str, usize)], variant: &[(&str, Value)], pins: &Config| {
            let variant = variant.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
            let kernel = Kernel::open(name)?;
            Ok::<_, HplError>(bench.configure(
                &kernel,
                &kernel.problem(None, &shape(sizes), &variant)?,
                pins,
            )?)
        };
        let (nb, free) = (layout.nb, &Config::new());
        let side = || ("nb", Value::Int(nb as i64));
        // Halfway through, in powers of two, so that one sweep answers for many sizes.
        let [m, n] = [layout.rows, layout.columns].map(|axis| nb << axis.held.div_ceil(2).ilog2());
        let update = |kind: Kind, n: usize, k: usize| {
            choose(
                "lu_update",
                &[("m", m), ("n", n), ("k", k)],
                &[side(), ("step", kind.name().into())],
                pins,
            )
        };
        let (depth, whole) = (layout.fused * nb, [("m", m), ("n", n)]);
        let has_fp64 = !bench.device().is_ascend();
        Ok(Self {
            updates: [
                update(Kind::Trailing, n, depth)?,
                update(Kind::Panel, nb, depth)?,
                update(Kind::Solve, nb, nb)?,
            ],
            substitute: choose("lu_substitute", &[("m", m)], &[side()], free)?,
            generate: is_benchmark.then(|| choose("hpl_generate", &whole, &[side()], free)).transpose()?,
            product: (is_benchmark && has_fp64)
                .then(|| choose("hpl_product", &whole, &[], free))
                .transpose()?,
            invert: is_benchmark.then(|| choose("lu_invert", &[("nb", nb)], &[], free)).transpose()?,
        })
    }

    pub fn inverts_on(&self) -> Place {
        if self.invert.is_some() { Place::Device } else { Place::Host }
    }

    pub fn choices(&self) -> Vec<Arc<Choice>> {
        let all = self.updates.iter().chain([&self.substitute]);
        let all = all.chain(&self.generate).chain(&self.product).chain(&self.invert);
        all.map(|kernel| Arc::clone(&kernel.choice)).collect()
    }
}

fn shape(sizes: &[(&str, usize)]) -> Shape {
    sizes.iter().map(|&(name, size)| (name.to_owned(), size as i64)).collect()
}

/// The same configuration with other sizes.
pub(super) fn resized(kernel: &Configured, sizes: &[(&str, usize)]) -> Result<Instance, HplError> {
    let case = kernel.instance.case();
    let problem = case.kernel().problem(None, &shape(sizes), &case.problem().variant)?;
    Ok(case.kernel().on(case.device(), &problem)?.instance(kernel.instance.config())?)
}
