//! From a call to a launch: its configuration, its program in the worker, and its workspaces.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::call::{Call, size};
use crate::device::Dtype;
use crate::kernel::{Argument, Instance, Kernel, Problem, Role, Tensor};
use crate::model::CostModel;
use crate::runtime::{Buffer, Launch, Loaded, RuntimeError, Session};
use crate::select::{Choice, SelectError};
use crate::space::Config;
use crate::workbench::{Workbench, WorkbenchError};

/// A caller may bring new sizes for ever. Past this many programs, some 20 MB in the worker, all are unloaded.
const MAX_PROGRAMS: usize = 1024;

/// A kernel's name and a problem of it.
type Subject = (String, Problem);
/// With the sizes that it is tuned for, and the operands that start out of line.
type Use = (Subject, Option<Vec<u64>>, Vec<&'static str>);

struct Ready {
    loaded: Loaded,
    workspaces: Vec<Tensor>,
    modelled_us: f64,
}

#[derive(Default)]
pub struct Launcher {
    kernels: HashMap<String, (Kernel, CostModel)>,
    programs: HashMap<Use, Ready>,
    /// What has served each typical problem's series, the typical one's own configuration first.
    series: HashMap<Subject, Vec<Arc<Choice>>>,
    workspaces: Workspaces,
    pub choices: Vec<Arc<Choice>>,
    pub modelled_us: f64,
}

impl Launcher {
    pub fn launch(&mut self, bench: &mut Workbench, call: &Call) -> Result<(), WorkbenchError> {
        let (kernel, model) = self.open(&call.kernel)?;
        let problem = kernel.problem(Some(call.dtype), &call.shape, &call.variant)?;
        let key = ((call.kernel.clone(), problem.clone()), call.tuned_for.clone(), call.out_of_line());
        if !self.programs.contains_key(&key) {
            let (instance, choice) = self.configure(bench, &kernel, &problem, call)?;
            let ready = self.load(bench.session()?, instance, &model, call)?;
            self.programs.insert(key.clone(), ready);
            let is_same =
                |used: &Arc<Choice>| used.kernel().name() == call.kernel && used.config == choice.config;
            if !self.choices.iter().any(is_same) {
                self.choices.push(choice);
            }
        }
        let (session, ready) = (bench.session()?, &self.programs[&key]);
        let mut launch = Launch::of(&ready.loaded);
        for tensor in &ready.workspaces {
            launch = launch.tensor(
                &tensor.name,
                self.workspaces.lend(session, &tensor.name, tensor.dtype, tensor.span())?,
            );
        }
        for (name, offsets) in &call.offsets {
            let name = format!("{name}_offsets");
            let table = self.workspaces.lend(session, &name, Dtype::Int64, offsets.len() as u64)?;
            session.upload(table, offsets)?;
            launch = launch.tensor(&name, table);
        }
        launch = call.tensors.iter().fold(launch, |launch, (name, buffer)| launch.tensor(name, *buffer));
        launch = call.scalars.iter().fold(launch, |launch, (name, x)| launch.scalar(name, f64::from(*x)));
        session.launch(&[launch])?;
        self.modelled_us += ready.modelled_us;
        Ok(())
    }

    /// Frees all that it holds in the worker.
    pub fn release(&mut self, bench: &mut Workbench) -> Result<(), RuntimeError> {
        self.programs.drain().try_for_each(|(_, ready)| bench.session()?.unload(ready.loaded))?;
        self.workspaces.0.drain().try_for_each(|(_, buffer)| bench.session()?.free(buffer))
    }

    fn open(&mut self, name: &str) -> Result<(Kernel, CostModel), WorkbenchError> {
        Ok(match self.kernels.entry(name.to_owned()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let kernel = Kernel::open(name)?;
                let model = CostModel::new(&kernel).map_err(SelectError::from)?;
                place.insert((kernel, model)).clone()
            }
        })
    }

    fn configure(
        &mut self,
        bench: &Workbench,
        kernel: &Kernel,
        problem: &Problem,
        call: &Call,
    ) -> Result<(Instance, Arc<Choice>), WorkbenchError> {
        let pinned =
            |problem, pins| bench.configure(kernel, problem, &pins).map(|own| (own.instance, own.choice));
        let own = || match pinned(problem, Config::new())? {
            found if can_reach(&found.0, call) => Ok(found),
            _ => pinned(problem, Config::from([("LOADS".to_owned(), "pointers".into())])),
        };
        let Some(sizes) = &call.tuned_for else { return own() };
        let case = kernel.on(bench.device(), problem)?;
        let mut typical = problem.clone();
        typical.shape.retain(|name, _| kernel.dims().any(|dim| dim == name));
        typical
            .shape
            .extend(kernel.dims().zip(sizes).map(|(dim, count)| (dim.to_owned(), size(*count).max(1))));
        let served = match self.series.entry((call.kernel.clone(), typical.clone())) {
            Entry::Occupied(served) => served.into_mut(),
            Entry::Vacant(place) => place.insert(vec![pinned(&typical, Config::new())?.1]),
        };
        // A configuration can be illegal for a member of its series: TMA on rows that are out of line, say.
        let legal = |choice: &Arc<Choice>| Some((case.instance(&choice.config).ok()?, Arc::clone(choice)));
        match served.iter().filter_map(legal).find(|(instance, _)| can_reach(instance, call)) {
            Some(found) => Ok(found),
            None => own().inspect(|(_, choice)| served.push(Arc::clone(choice))),
        }
    }

    fn load(
        &mut self,
        session: &mut Session,
        instance: Instance,
        model: &CostModel,
        call: &Call,
    ) -> Result<Ready, RuntimeError> {
        if self.programs.len() >= MAX_PROGRAMS {
            self.programs.drain().try_for_each(|(_, ready)| session.unload(ready.loaded))?;
        }
        let mut workspaces = instance.tensors()?;
        workspaces.retain(|tensor| tensor.role == Role::Workspace);
        let modelled_us = model.estimate(&instance).map_or(0.0, |estimate| estimate.time_us);
        let scattered = call.offsets.iter().map(|(name, _)| name.to_string()).collect();
        Ok(Ready { loaded: session.load(&instance.lent(scattered))?, workspaces, modelled_us })
    }
}

/// Whether no operand that starts out of line goes through a TMA descriptor.
fn can_reach(instance: &Instance, call: &Call) -> bool {
    let out_of_line = call.out_of_line();
    let is_barred = |argument: &Argument| matches!(argument, Argument::Descriptor { tensor, .. } if out_of_line.contains(&tensor.as_str()));
    out_of_line.is_empty()
        || !instance.program().is_ok_and(|program| {
            program.stages.iter().flat_map(|stage| stage.arguments.values()).any(is_barred)
        })
}

/// By name and type. Launches run in order, so all of them can share these.
#[derive(Default)]
struct Workspaces(HashMap<(String, Dtype), Buffer>);

impl Workspaces {
    fn lend(
        &mut self,
        session: &mut Session,
        name: &str,
        dtype: Dtype,
        len: u64,
    ) -> Result<Buffer, RuntimeError> {
        let key = (name.to_owned(), dtype);
        if let Some(buffer) = self.0.get(&key).filter(|buffer| buffer.len() >= len) {
            return buffer.slice(0, len);
        }
        self.0.remove(&key).map(|short| session.free(short)).transpose()?;
        let buffer = session.alloc(dtype, len)?;
        self.0.insert(key, buffer);
        Ok(buffer)
    }
}
