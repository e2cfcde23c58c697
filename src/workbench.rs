//! What a driver works with: a chip, the database's configurations for it, and a session on it.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use crate::db::{Database, Record};
use crate::device::Device;
use crate::error_class::ErrorClass;
use crate::kernel::{Case, Instance, Kernel, KernelError, Problem};
use crate::model::{CostModel, Fit};
use crate::runtime::ranks::{Accounts, Group, Job};
use crate::runtime::{Compiled, Compiler, Launch, RuntimeError, Session, Setup, Target};
use crate::select::{Choice, Match, Refusal, SelectError, Selector};
use crate::space::Config;
use crate::sweep::{Options, Sweep, SweepError};
use crate::tune::Progress;

/// Choices that are put to the compiler for one problem, before a driver gives up.
const MAX_REFUSALS: usize = 12;

/// Why a driver could not get its kernels, or run them.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorkbenchError {
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Select(#[from] SelectError),
    #[error(transparent)]
    Runtime(#[from] RuntimeError),
    #[error("the compiler refused {count} configuration(s) of {problem}; the first because {reason}")]
    Refused { problem: String, count: usize, reason: String },
}

impl ErrorClass for WorkbenchError {
    fn is_bad_input(&self) -> bool {
        match self {
            Self::Kernel(error) => error.is_bad_input(),
            Self::Select(error) => error.is_bad_input(),
            Self::Runtime(error) => error.is_bad_input(),
            Self::Refused { .. } => false,
        }
    }
}

/// A chip for the drivers to run on, or the simulator in its place. One serves any number of runs.
pub struct Workbench {
    target: Target,
    database: Database,
    selector: Selector,
    session: Option<Session>,
    /// None where nothing will be compiled, so that the compiler need not be asked.
    compiler: Option<Mutex<Compiler>>,
}

/// A kernel ready to load, and where its configuration came from.
#[derive(Clone, Debug)]
pub(crate) struct Configured {
    pub instance: Instance,
    pub choice: Arc<Choice>,
}

impl Workbench {
    /// `device` is spelt as after `--device`. With `None`, the Python and the database are those that the
    /// command line would use. Nothing is installed: `ascend-tune doctor` says what is missing.
    pub fn open(
        device: &str,
        python: Option<&Path>,
        database: Option<&Path>,
    ) -> Result<Self, WorkbenchError> {
        let named = std::env::var_os("ASCEND_TUNE_PYTHON").filter(|path| !path.is_empty());
        let python = python.or(named.as_deref().map(Path::new));
        Self::of(Target::find(device, Setup { python, consent: None })?, database)
    }

    pub(crate) fn of(target: Target, database: Option<&Path>) -> Result<Self, WorkbenchError> {
        let selector = Selector::open(database)?.for_compiler(&target.toolchain.compiler);
        let compiler = target
            .compiles()
            .then(|| Mutex::new(Compiler::with_limits(&target, Some(1), Compiler::DEFAULT_LIMIT)));
        Ok(Self { target, database: Database::at(database), selector, session: None, compiler })
    }

    /// For projections, which launch nothing.
    pub(crate) fn skip_compiler(&mut self) {
        self.compiler = None;
    }

    pub fn device(&self) -> &Device {
        self.target.device()
    }

    /// Whether the chip is in this machine. If not, kernels run in the simulator or the interpreter, and times are modelled.
    pub fn is_present(&self) -> bool {
        self.target.is_present()
    }

    /// The chip's name, `simulator` or `interpreter`; or both of those, where each has run some kernels.
    pub(crate) fn runs_on(&self) -> &str {
        match self.session.as_ref().is_some_and(Session::has_fallen_back) {
            true => "simulator and interpreter",
            false => self.target.runs_on(),
        }
    }

    /// The database's configuration for a problem, among those with the values in `pins`, as the user typed them.
    /// A choice that the compiler has not seen is put to it first, and one that it refuses gives way to the next.
    pub(crate) fn configure(
        &self,
        kernel: &Kernel,
        problem: &Problem,
        pins: &Config,
    ) -> Result<Configured, WorkbenchError> {
        let case = kernel.on(self.device(), problem)?;
        let pins = case.pins(pins, Some(&self.target.toolchain.options))?;
        let choice = self.selector.best_pinned(kernel, self.device(), problem, &pins)?;
        let choice = match &self.compiler {
            Some(compiler) => {
                let mut compiler = compiler.lock().unwrap_or_else(PoisonError::into_inner);
                first_accepted(&self.selector, &mut compiler, &case, &pins, choice)?
            }
            None => choice,
        };
        for refusal in choice.refusals().filter(|_| Job::current().rank == 0) {
            say!("warning: {}: {refusal}; the next choice is used", kernel.describe(problem));
        }
        Ok(Configured { instance: case.instance(&choice.config)?, choice })
    }

    /// Tunes a problem as `ascend-tune sweep` does, and stores the winner, which later launches use.
    pub fn sweep(
        &mut self,
        kernel: &Kernel,
        problem: &Problem,
        options: Options,
        mut progress: impl FnMut(Progress),
    ) -> Result<Record, SweepError> {
        let (case, pins) = (kernel.on(self.device(), problem)?, Config::new());
        if options.devices.is_empty() {
            return Err(SweepError::BadDevices("at least one is needed".to_owned()));
        }
        let record =
            Sweep::new(&self.target, &self.database, options).run(&case, &pins, &mut progress)?.record;
        self.selector =
            Selector::open(Some(self.database.folder()))?.for_compiler(&self.target.toolchain.compiler);
        Ok(record)
    }

    /// Loads any kernel with the database's configuration for a problem. Give the launch its tensors and scalars,
    /// and then to [`Session::launch`], as often as needed.
    pub fn load(&mut self, kernel: &Kernel, problem: &Problem) -> Result<Launch, WorkbenchError> {
        let configured = self.configure(kernel, problem, &Config::new())?;
        Ok(Launch::of(&self.session()?.load(&configured.instance)?))
    }

    /// The device's buffers and launches. The worker starts at the first call, so that bad input is refused without it.
    pub fn session(&mut self) -> Result<&mut Session, RuntimeError> {
        let joined = || {
            let mut session = Session::open(&self.target)?;
            session.join().map(|()| session)
        };
        let session = self.session.take().map_or_else(joined, Ok)?;
        Ok(self.session.insert(session))
    }

    /// Every rank of the job.
    pub(crate) fn world(&self) -> Group {
        Job::current().world()
    }

    /// Every rank's account, or none if no worker was needed. This ends the job's communication.
    pub(crate) fn close_account(&mut self) -> Result<Accounts, RuntimeError> {
        self.session.as_mut().map_or_else(|| Ok(Accounts::default()), Session::close_account)
    }
}

/// `choice` if the compiler takes it, else the first of the next choices that it takes.
pub(crate) fn first_accepted(
    selector: &Selector,
    compiler: &mut Compiler,
    case: &Case,
    pins: &Config,
    mut choice: Arc<Choice>,
) -> Result<Arc<Choice>, WorkbenchError> {
    let mut refused = Vec::new();
    while refused.len() < MAX_REFUSALS {
        if choice.verified && choice.matched == Match::Exact {
            return Ok(choice);
        }
        let instance = case.instance(&choice.config)?;
        refused.push(match compiler.compile_one(&instance) {
            Ok(Compiled { fit: fit @ Fit::Overflow { .. }, buffers, .. }) => {
                Refusal { instance, verdict: Some((fit, buffers)), reason: fit.to_string() }
            }
            // One that loses its multi-buffering is slower, and still right.
            Ok(_) => return Ok(Arc::new(choice.accepted(&refused))),
            Err(fault) => Refusal { instance, verdict: None, reason: fault.reason()? },
        });
        match selector.best_except(case, pins, &refused) {
            Err(SelectError::NothingFits { .. }) => break,
            next => choice = next?,
        }
    }
    let (problem, count) = (case.kernel().describe(case.problem()), refused.len());
    Err(WorkbenchError::Refused { problem, count, reason: refused.swap_remove(0).reason })
}

impl Configured {
    /// The cost model's time for one launch, if the kernel has estimates.
    pub fn modelled_us(&self) -> Option<f64> {
        Some(CostModel::new(self.instance.case().kernel()).ok()?.estimate(&self.instance)?.time_us)
    }
}
