//! Any program that launches Triton kernels, unedited: its launches are recorded, checked, tuned and served.

mod function;
mod lint;
mod live;
mod server;
mod serving;
mod store;
mod tune;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use function::{FunctionRequest, largest};
pub use lint::{Linted, lint, nearest_fits};
pub use server::{Account, Limits, Mode, Server};
pub use store::{is_capture, read};
pub use tune::{Untuned, tune};

use crate::error_class::ErrorClass;
use crate::kernel::{Case, Kernel, KernelError, Recorded};
use crate::runtime::{RuntimeError, Target};
use crate::select::SelectError;
use crate::space::Config;
use crate::sweep::SweepError;

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error("{0}")]
    BadInput(String),
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: std::io::Error },
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Select(#[from] SelectError),
    #[error(transparent)]
    Sweep(#[from] SweepError),
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
}

impl ErrorClass for CaptureError {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::BadInput(_) | Self::Kernel(_) => true,
            Self::Io { .. } => false,
            Self::Select(error) => error.is_bad_input(),
            Self::Sweep(error) => error.is_bad_input(),
            Self::Runtime(error) => error.is_bad_input(),
        }
    }
}

impl CaptureError {
    fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |source| Self::Io { path: path.into(), source }
    }
}

/// The named device, else the chip that this machine has.
pub fn target_for<E: From<RuntimeError>>(
    device: Option<&str>,
    find: impl Fn(&str) -> Result<Target, E>,
) -> Result<Target, E> {
    let Some(device) = device.or(crate::runtime::local_device()) else {
        let advice = "this machine has no NPU or GPU, so name the chip to pretend to be, as in --device 910b";
        return Err(RuntimeError::Misuse(advice.to_owned()).into());
    };
    find(device)
}

/// A launch on a chip, at its own sizes.
pub fn case_of(launch: Recorded, target: &Target) -> Result<Case, KernelError> {
    let shape = launch.shape();
    let kernel = Kernel::of_launch(launch)?;
    kernel.on(target.device(), &kernel.problem(None, &shape, &Config::new())?)
}

/// The library's configurations that differ on this chip, each with every parameter, the default first.
fn listed_configs(case: &Case) -> Result<Vec<Config>, KernelError> {
    let default = case.with_defaults(&Config::new())?;
    let listed = case.kernel().recorded().into_iter().flat_map(|launch| &launch.listed);
    let completed = |listed: &Config| {
        default
            .iter()
            .map(|(name, value)| (name.clone(), listed.get(name).unwrap_or(value).clone()))
            .collect()
    };
    let distinct: indexmap::IndexSet<Config> =
        [default.clone()].into_iter().chain(listed.map(completed)).collect();
    Ok(distinct.into_iter().collect())
}

/// `work` on each of `items`, in `width` threads that each keep a state. Results are in order.
fn in_parallel<T: Sync, S, R: Send>(
    items: &[T],
    width: usize,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &T) -> R + Sync,
) -> Vec<R> {
    let (next, (done, results)) = (AtomicUsize::new(0), std::sync::mpsc::channel());
    std::thread::scope(|scope| {
        for done in std::iter::repeat_n(done, width.clamp(1, items.len().max(1))) {
            let (next, state, work) = (&next, &state, &work);
            scope.spawn(move || {
                let mut state = state();
                let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|place| *place < items.len());
                std::iter::from_fn(take)
                    .for_each(|place| drop(done.send((place, work(&mut state, &items[place])))));
            });
        }
    });
    results.into_iter().collect::<std::collections::BTreeMap<_, _>>().into_values().collect()
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
