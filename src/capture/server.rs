//! Answers the processes of a program about their launches. `_intercept/launches.py` is the other end.

use std::collections::BTreeMap;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::serving::Serving;
use super::{CaptureError, case_of, listed_configs, live, store};
use crate::db::Database;
use crate::device::{Family, Memory};
use crate::kernel::Recorded;
use crate::model::Fit;
use crate::runtime::{Compiler, Setup, Target, cache, frame, own_allocations};
use crate::simulator;
use crate::space::Config;

/// A launch that the simulator has not finished by then is skipped.
const SIMULATION_LIMIT: Duration = Duration::from_secs(60);
/// How long the last messages of a program's processes are waited for. One that lives on is left.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub enum Mode {
    Capture { folder: PathBuf },
    Serve { database: Database, frozen: bool },
}

/// Bytes of one launch's tensors.
#[derive(Clone, Copy)]
pub struct Limits {
    pub max_data: u64,
    pub max_simulated: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_data: 32 << 20, max_simulated: 16 << 20 }
    }
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Request {
    /// `can_wait` is false while the program records a graph.
    Launch {
        launch: Recorded,
        can_wait: bool,
    },
    Record {
        launch: Recorded,
    },
    Count {
        name: String,
    },
    Run {
        launch: Recorded,
        config: Config,
    },
    Skipped {
        kernel: String,
    },
    Read {
        place: String,
        cause: String,
    },
}

/// What a program did.
#[derive(Clone, Default, Serialize)]
pub struct Account {
    #[serde(skip)]
    pub launches: BTreeMap<String, Recorded>,
    /// Launches that the pretend NPU left out, by kernel.
    pub skipped: BTreeMap<String, u64>,
    /// Why the simulator could not run a kernel that was small enough.
    pub unsimulated: BTreeMap<String, String>,
    /// Where the host read the result of skipped work, and which.
    pub reads_of_skipped: BTreeMap<String, String>,
    pub errors: Vec<String>,
}

struct State {
    target: Target,
    folder: PathBuf,
    serving: Option<Mutex<Serving>>,
    account: Mutex<Account>,
    /// For a chip whose plans the simulator can run.
    compiler: Mutex<Option<(Target, Compiler)>>,
    connections: Mutex<Vec<JoinHandle<()>>>,
}

pub struct Server {
    state: Arc<State>,
    scratch: TempDir,
    limits: Limits,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What makes a Python show a pretend NPU, where `target` is an Ascend chip that is not there.
pub(super) fn pretence(target: &Target) -> Value {
    let (device, python) = (target.device(), &target.toolchain.python);
    if target.present || !target.compiles() || !device.is_ascend() {
        return json!({"socket": "", "chip": null, "lender": null});
    }
    let memories = [
        ("ub", Memory::Ub),
        ("l1", Memory::L1),
        ("l0a", Memory::L0a),
        ("l0b", Memory::L0b),
        ("l0c", Memory::L0c),
    ];
    let buffers: BTreeMap<_, _> =
        memories.into_iter().map(|(name, memory)| (name, device.capacity(memory))).collect();
    let chip = json!({
        "name": device.name, "cube_cores": device.cube_cores, "vector_cores": device.vector_cores,
        "memory_bytes": device.memory_bytes, "l2_bytes": device.l2_bytes, "buffers": buffers,
    });
    let lender = python
        .modules
        .get("triton")
        .and_then(|triton| triton.parent())
        .map(|packages| json!([packages, python.version]));
    json!({"socket": "", "chip": chip, "lender": lender})
}

/// Makes every Python that `command` starts take these settings.
pub(super) fn intercept(command: &mut Command, settings: &Value) -> Result<(), CaptureError> {
    let users = std::env::var_os("PYTHONPATH").unwrap_or_default();
    let folders = [cache::worker_package()?]
        .into_iter()
        .chain(std::env::split_paths(&users).filter(|_| !users.is_empty()));
    let path = std::env::join_paths(folders).map_err(|error| CaptureError::BadInput(error.to_string()))?;
    command.env("PYTHONPATH", path).env("ASCEND_TUNE_INTERCEPT", settings.to_string());
    Ok(())
}

impl Server {
    pub fn start(target: &Target, mode: Mode, limits: Limits) -> Result<Self, CaptureError> {
        let scratch = tempfile::Builder::new()
            .prefix("ascend-tune-")
            .tempdir()
            .map_err(CaptureError::io(std::env::temp_dir()))?;
        let socket = scratch.path().join("socket");
        let listener = UnixListener::bind(&socket).map_err(CaptureError::io(socket))?;
        let (folder, serving) = match mode {
            Mode::Capture { folder } => (folder, None),
            Mode::Serve { database, frozen } => {
                (scratch.path().to_owned(), Some(Mutex::new(Serving::new(target, database, frozen)?)))
            }
        };
        std::fs::create_dir_all(&folder).map_err(CaptureError::io(&folder))?;
        let (account, compiler, connections) = Default::default();
        let state =
            Arc::new(State { target: target.clone(), folder, serving, account, compiler, connections });
        let shared = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for (stream, state) in
                listener.incoming().flatten().map_while(|stream| Some((stream, shared.upgrade()?)))
            {
                let own = Arc::clone(&state);
                lock(&state.connections).push(std::thread::spawn(move || own.converse(stream)));
            }
        });
        Ok(Self { state, scratch, limits })
    }

    pub fn settings(&self) -> Value {
        let mut settings = pretence(&self.state.target);
        settings["socket"] = json!(self.scratch.path().join("socket"));
        settings["max_data"] = json!(self.limits.max_data);
        settings["max_simulated"] = json!(self.limits.max_simulated);
        settings["serves"] = json!(self.state.serving.is_some());
        settings
    }

    pub fn intercept(&self, command: &mut Command) -> Result<(), CaptureError> {
        intercept(command, &self.settings())
    }

    /// Compiles each launch of a capture as it will be served. Gives what could not be compiled.
    pub fn compile_ahead(&self, capture: &Path) -> Result<Vec<String>, CaptureError> {
        let Some(serving) = &self.state.serving else { return Ok(Vec::new()) };
        let served =
            store::read(capture)?.into_iter().filter_map(|launch| lock(serving).keywords(launch).ok());
        let served: Vec<_> = served.collect();
        if self.state.target.present { live::compile_ahead(&served) } else { Ok(Vec::new()) }
    }

    /// Once the program has ended.
    pub fn finish(self) -> Result<Account, CaptureError> {
        let began = Instant::now();
        while began.elapsed() < LAST_WORDS
            && !lock(&self.state.connections).iter().all(JoinHandle::is_finished)
        {
            std::thread::sleep(Duration::from_millis(5));
        }
        let account = std::mem::take(&mut *lock(&self.state.account));
        let kept = account.launches.values().filter(|_| self.state.serving.is_none());
        kept.into_iter().try_for_each(|launch| store::write(&self.state.folder, launch))?;
        // Its workers end with it.
        *lock(&self.state.compiler) = None;
        Ok(account)
    }
}

impl State {
    fn converse(&self, mut stream: UnixStream) {
        while let Ok((request, mut payload)) = frame::read(&mut stream) {
            let answer = match serde_json::from_slice(&request) {
                Ok(request) => self.answer(request, &mut payload),
                Err(error) => {
                    return lock(&self.account).errors.push(format!("a launch cannot be read: {error}"));
                }
            };
            if let Some(answer) = answer {
                let results = if answer == true { &payload[..] } else { &[] };
                // A process that is gone needs no answer.
                drop(frame::write(&mut stream, answer.to_string().as_bytes(), results));
            }
        }
    }

    fn answer(&self, request: Request, payload: &mut [u8]) -> Option<Value> {
        match request {
            Request::Launch { launch, can_wait } => return Some(self.meet(launch, can_wait, None)),
            Request::Record { launch } => return Some(self.meet(launch, true, Some(payload))),
            Request::Run { launch, config } => {
                let kernel = launch.function.clone();
                let failure = self.simulate(launch, &config, payload).err();
                lock(&self.account).unsimulated.extend(failure.clone().map(|why| (kernel, why)));
                return Some(json!(failure.is_none()));
            }
            Request::Count { name } => lock(&self.account).launches.get_mut(&name)?.calls += 1,
            Request::Skipped { kernel } => *lock(&self.account).skipped.entry(kernel).or_default() += 1,
            Request::Read { place, cause } => _ = lock(&self.account).reads_of_skipped.insert(place, cause),
        }
        None
    }

    /// A launch that its process has not made before. It comes again with its `data` if those are asked for.
    fn meet(&self, mut launch: Recorded, can_wait: bool, data: Option<&[u8]>) -> Value {
        let name = launch.folder_name();
        let answer = |wants_data: bool, (config, warnings): (Config, Vec<String>)| json!({"name": name, "wants_data": wants_data, "config": config, "warnings": warnings});
        let is_new = !lock(&self.account).launches.contains_key(&name);
        let needs_data = self.serving.as_ref().map_or(is_new, |serving| lock(serving).would_tune(&launch));
        if needs_data && can_wait && data.is_none() {
            return answer(true, Default::default());
        }
        let mut stored = data.map_or(Ok(()), |data| store::write_data(&self.folder, &mut launch, data));
        if self.serving.is_none() && is_new {
            stored =
                stored.and_then(|()| store::write(&self.folder, &Recorded { calls: 1, ..launch.clone() }));
        }
        let served = self.serving.as_ref().map(|serving| lock(serving).serve(launch.clone(), data.is_some()));
        let mut account = lock(&self.account);
        account.errors.extend(stored.err().map(|error| error.to_string()));
        account.launches.entry(name.clone()).or_insert(launch).calls += 1;
        answer(false, served.unwrap_or_default())
    }

    /// Runs a launch on `memory`, its tensors end to end, under `config` or else the first that fits.
    fn simulate(&self, mut launch: Recorded, config: &Config, mut memory: &mut [u8]) -> Result<(), String> {
        let mut guard = lock(&self.compiler);
        if guard.is_none() {
            // The 950's results are taken from a 910B's plan.
            let setup = Setup { python: Some(&self.target.toolchain.python.executable), consent: None };
            let target = match self.target.device.family {
                Family::Ascend950 => {
                    Target::find("910B3", setup).map_err(|error| error.to_string())?.without_chip()
                }
                _ => self.target.clone(),
            };
            *guard = Some((target.clone(), Compiler::with_limits(&target, Some(1), Compiler::DEFAULT_LIMIT)));
        }
        let Some((target, compiler)) = guard.as_mut() else { return Ok(()) };
        launch.varied = config.iter().map(|(name, value)| (name.clone(), vec![value.clone()])).collect();
        let case = case_of(launch, target).map_err(|error| error.to_string())?;
        let Some(sent) = case.kernel().recorded() else { return Ok(()) };
        let mut configs = listed_configs(&case).map_err(|error| error.to_string())?;
        configs[0].iter_mut().for_each(|(name, value)| *value = config.get(name).unwrap_or(value).clone());
        let mut refusal = None;
        for config in configs {
            let compiled = case
                .instance(&config)
                .map_err(Into::into)
                .and_then(|instance| compiler.compile_one(&instance));
            let compiled = match compiled {
                Ok(compiled) if !matches!(compiled.fit, Fit::Overflow { .. }) => compiled,
                other => {
                    refusal.get_or_insert(other.map_or_else(
                        |fault| fault.into_error().to_string(),
                        |compiled| compiled.fit.to_string(),
                    ));
                    continue;
                }
            };
            // They were sent in the launch's order, which is not the program's.
            let mut tensors = own_allocations(&compiled.program);
            tensors
                .iter_mut()
                .for_each(|tensor| tensor.allocation = sent.place_of(&tensor.name).unwrap_or_default());
            let split = sent.tensors.iter().map(|tensor| memory.split_off_mut(..tensor.bytes() as usize));
            let mut allocations = split.collect::<Option<Vec<_>>>().ok_or("its tensors were not all sent")?;
            let execute = |launch: &simulator::Launch| simulator::execute(launch, &mut allocations);
            return compiled
                .simulate(tensors, &compiled.program.scalars, SIMULATION_LIMIT, execute)
                .map(drop)
                .map_err(|halt| halt.to_string());
        }
        Err(refusal.unwrap_or_default())
    }
}
