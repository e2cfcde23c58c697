//! The configuration for any shape, from records and the model.

mod choice;
#[cfg(feature = "extension")]
mod function;
mod modelled;
mod nearest;
mod pool;
mod rank;
mod table;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

pub use choice::{Choice, Match, Staleness};
#[cfg(feature = "extension")]
pub use function::FunctionQuery;
pub use table::Table;

use crate::db::{Database, DbError, Objective, Record, Snapshot, parse_export};
use crate::device::{Device, Dtype, Memory};
use crate::error_class::ErrorClass;
use crate::kernel::{Case, Instance, Kernel, KernelError, Problem};
use crate::model::{Fit, ModelError};
use crate::space::Config;
use pool::{Pool, Subject};

/// Why no configuration could be given.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SelectError {
    #[error(transparent)]
    Database(#[from] DbError),
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("no configuration of {problem} is legal and fits the {device}; `ascend-tune explain` says why")]
    NothingFits { problem: String, device: String },
    #[error(
        "no record that was tuned for energy serves {problem} on the {device}, and energy is never modelled; \
         run `ascend-tune sweep --objective energy` on the chip"
    )]
    NoEnergyRecord { problem: String, device: String },
}

impl ErrorClass for SelectError {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Database(error) => error.is_bad_input(),
            Self::Kernel(_) | Self::Model(_) | Self::NothingFits { .. } | Self::NoEnergyRecord { .. } => true,
        }
    }
}

/// A configuration that the compiler did not take as asked.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub instance: Instance,
    /// With its buffers. None where the compiler failed.
    pub verdict: Option<(Fit, BTreeMap<Memory, u64>)>,
    pub reason: String,
}

/// The records in `tuning-db/`, unless `ASCEND_TUNE_NO_SHIPPED` is set.
fn shipped() -> &'static Snapshot {
    static SHIPPED: LazyLock<Snapshot> = LazyLock::new(|| {
        if std::env::var_os("ASCEND_TUNE_NO_SHIPPED").is_some() {
            return Snapshot::of(Vec::new());
        }
        let records = parse_export(Path::new("tuning-db"), include_str!("../../tuning-db/records.json"));
        Snapshot::of(records.expect("a test reads the shipped records"))
    });
    &SHIPPED
}

/// The records built into ascend-tune.
pub fn shipped_records() -> Vec<Record> {
    let numbers =
        shipped().partitions().iter().flat_map(|partition| partition.rows().map(|(number, _)| number));
    numbers.filter_map(|number| shipped().record(number).ok().map(|record| Record::clone(record))).collect()
}

/// Picks configurations from the records that a database held when it was opened.
///
/// It needs no Python, takes no lock on the database and never writes. Threads can share one.
///
/// ```
/// use ascend_tune::{Config, Device, Dtype, Kernel, Selector};
///
/// let selector = Selector::open(Some("my-database".as_ref()))?;
/// let gemm = selector.table(&Kernel::open("gemm")?, &Device::named("910B3")?, Dtype::Fp16, &Config::new())?;
///
/// let choice = gemm.best(&[48, 5120, 13824])?;
/// assert!(choice.config.contains_key("BLOCK_M") && choice.grid[0] <= 65_535);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Selector {
    own: Arc<Snapshot>,
    compiler: Option<Arc<str>>,
    improves: bool,
    objective: Objective,
    /// A program uses few, so a scan beats a hash.
    tables: RwLock<Vec<Table>>,
}

impl Selector {
    /// Opens a database folder or an exported file; with `None`, the one that the command line uses.
    /// A folder that does not exist yet is an empty database. The shipped records are the last resort.
    pub fn open(path: Option<&Path>) -> Result<Self, SelectError> {
        Ok(Self::of(Database::at(path).snapshot()?))
    }

    pub(crate) fn of(own: Snapshot) -> Self {
        Self {
            own: Arc::new(own),
            compiler: None,
            improves: true,
            objective: Objective::Time,
            tables: RwLock::default(),
        }
    }

    /// Names the compiler in use, as records do. Its records are preferred, and others are marked stale.
    pub fn for_compiler(self, compiler: &str) -> Self {
        Self { compiler: Some(compiler.into()), tables: RwLock::default(), ..self }
    }

    /// Answers from the sweeps that minimised `objective`, and from no others. The cost model knows only time,
    /// so for energy the answer is the nearest winner that is legal, or an error.
    pub fn for_objective(self, objective: Objective) -> Self {
        Self { objective, tables: RwLock::default(), ..self }
    }

    /// Keeps to configurations that records hold, wherever one is legal and fits, even if the cost model finds
    /// another much faster. A server then compiles only what the compiler has accepted before.
    pub fn recorded_only(self) -> Self {
        Self { improves: false, tables: RwLock::default(), ..self }
    }

    /// The configuration for a problem from [`Kernel::problem`].
    pub fn best(
        &self,
        kernel: &Kernel,
        device: &Device,
        problem: &Problem,
    ) -> Result<Arc<Choice>, SelectError> {
        self.best_pinned(kernel, device, problem, &Config::new())
    }

    /// The same among configurations that have the values in `pins`, which [`Case::pins`] has checked.
    pub(crate) fn best_pinned(
        &self,
        kernel: &Kernel,
        device: &Device,
        problem: &Problem,
        pins: &Config,
    ) -> Result<Arc<Choice>, SelectError> {
        let tables = self.tables.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(table) = tables.iter().find(|table| table.subject().is(kernel, device, problem, pins)) {
            return table.best_for(&problem.shape);
        }
        drop(tables);
        let table =
            Table::new(&self.own, self.subject(kernel, device, problem.dtype, &problem.variant, pins))?;
        self.tables.write().unwrap_or_else(PoisonError::into_inner).push(table.clone());
        table.best_for(&problem.shape)
    }

    /// The next choice for `case`, now that the compiler has refused some.
    pub(crate) fn best_except(
        &self,
        case: &Case,
        pins: &Config,
        refused: &[Refusal],
    ) -> Result<Arc<Choice>, SelectError> {
        let Problem { dtype, variant, shape } = case.problem();
        let subject = self.subject(case.kernel(), case.device(), *dtype, variant, pins);
        Table::new(&self.own, Subject { refused: refused.to_vec(), ..subject })?.best_for(shape)
    }

    /// Binds all but the shape, for a serving loop that has only sizes at hand.
    pub fn table(
        &self,
        kernel: &Kernel,
        device: &Device,
        dtype: Dtype,
        variant: &Config,
    ) -> Result<Table, SelectError> {
        // Any shape will do to check the variant and to drop its defaults.
        let sample = kernel.problem(Some(dtype), &kernel.usual_shapes()?[0], variant)?;
        Table::new(&self.own, self.subject(kernel, device, dtype, &sample.variant, &Config::new()))
    }

    fn subject(
        &self,
        kernel: &Kernel,
        device: &Device,
        dtype: Dtype,
        variant: &Config,
        pins: &Config,
    ) -> Subject {
        Subject {
            kernel: kernel.clone(),
            device: device.clone(),
            dtype,
            variant: variant.clone(),
            pins: pins.clone(),
            objective: self.objective,
            compiler: self.compiler.clone(),
            improves: self.improves,
            refused: Vec::new(),
            dims: kernel.dims().chain(kernel.optional_dims()).map(str::to_owned).collect(),
        }
    }

    /// Records of this and nearby shapes, on this chip and its siblings, nearest first, to start a search.
    pub(crate) fn neighbours(&self, case: &Case, objective: Objective, count: usize) -> Vec<&Record> {
        let problem = case.problem();
        let subject =
            self.subject(case.kernel(), case.device(), problem.dtype, &problem.variant, &Config::new());
        let subject = Subject { objective, ..subject };
        let pool = Pool::gather(&self.own, &subject);
        let sizes: Vec<i64> =
            subject.dims.iter().map(|dim| problem.shape.get(dim).copied().unwrap_or(0)).collect();
        // These are only hints; the write that ends the sweep reports and mends a damaged record.
        let record = |(entry, _)| pool.record(&self.own, entry).ok().map(Arc::as_ref);
        pool.nearest(&sizes, count).into_iter().filter_map(record).collect()
    }

    /// The GPUs that have records, as they described themselves.
    pub fn gpus(&self) -> Vec<Device> {
        let partitions = self.own.partitions().iter();
        let mut gpus: Vec<Device> =
            partitions.filter_map(|partition| partition.key.chip(Some(partition.gpu.as_ref()?))).collect();
        gpus.sort_by(|a, b| a.name.cmp(&b.name));
        gpus.dedup_by(|a, b| a.name == b.name);
        gpus
    }
}
