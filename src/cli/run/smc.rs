//! `run smc`: an alloy's energy, heat capacity and short-range order over a schedule of temperatures.

mod document;
mod outputs;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::{Heading, Progress, emit_projection, refuse_ranks, workbench};
use crate::apps::smc::{Checkpoint, Potential, Schedule, Setup, Simulation, project};
use crate::cli::context::is_speaker;
use crate::cli::problem::settings;
use crate::cli::{Context, Failure};
use crate::runtime::ranks::Job;
use crate::space::Config;
use document::{Document, Outcome, edges};

/// What `--device` calls the engine that needs no chip and no Python.
const HOST: &str = "cpu";
/// A checkpoint has its own alloy, size and seed.
const FROM_A_FILE: [&str; 2] = ["resume", "start_from"];

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("saved").multiple(true))]
pub struct Args {
    /// The chip: 910b, 910c, 950, a part such as 910B4, cuda, or cpu for the same run on one host core
    #[arg(long, short, value_name = "DEVICE")]
    device: String,
    /// The lattice, species and interactions, as TOML [default: an illustrative Fe29Co29Ni28Al7Ti7]
    #[arg(long, value_name = "FILE", conflicts_with_all = FROM_A_FILE)]
    potential: Option<PathBuf>,
    /// The share of each species, as in Cu3Zn or Cu=0.75,Zn=0.25 [default: the potential's]
    #[arg(long, value_name = "FORMULA", conflicts_with_all = FROM_A_FILE)]
    composition: Option<String>,
    /// Unit cells: 64 or 64x32x32 [default: about 32 for each rank; less on the CPU and in the simulator]
    #[arg(long, value_name = "CELLS", value_parser = size, conflicts_with_all = FROM_A_FILE)]
    size: Option<[u32; 3]>,
    /// The random seed of the starting alloy and of every trial [default: 0]
    #[arg(long, conflicts_with_all = FROM_A_FILE)]
    seed: Option<u64>,
    /// The temperatures, in kelvin or the potential's unit: 1200, 1500,1000,600 or FROM:TO:STEP [default: 2000:400:200]
    #[arg(long, short = 'T', visible_alias = "temperature", value_name = "LIST")]
    #[arg(allow_hyphen_values = true, conflicts_with = "resume")]
    temperatures: Option<String>,
    /// Steps that are averaged at each temperature. A step is one trial for each atom [default: 100]
    #[arg(long, value_name = "STEPS", conflicts_with = "resume")]
    steps: Option<u32>,
    /// Steps at each temperature before averaging starts [default: as many as --steps; none in the simulator]
    #[arg(long, value_name = "STEPS", conflicts_with = "resume")]
    equilibrate: Option<u32>,
    /// Steps between measurements of short-range order
    #[arg(long, value_name = "STEPS", default_value_t = 10, conflicts_with = "resume")]
    measure_every: u32,
    /// Write energy, heat capacity and order as CSV, with a row for each temperature
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Plot energy, heat capacity and order against temperature, as SVG
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Write the last configuration as extended XYZ
    #[arg(long, value_name = "FILE")]
    xyz: Option<PathBuf>,
    /// Save the run now and then, at its end, and on Ctrl-C or SIGTERM [default: the file resumed]
    #[arg(long, value_name = "FILE", group = "saved")]
    checkpoint: Option<PathBuf>,
    /// The time between checkpoints
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    #[arg(requires = "saved")]
    checkpoint_every: Duration,
    /// Save and stop after this many more steps
    #[arg(long, value_name = "STEPS", requires = "saved")]
    stop_after: Option<u32>,
    /// Continue the run that this checkpoint saved
    #[arg(long, value_name = "FILE", group = "saved", conflicts_with = "start_from")]
    resume: Option<PathBuf>,
    /// Start a new run from the atoms in this checkpoint
    #[arg(long, value_name = "FILE")]
    start_from: Option<PathBuf>,
    /// Pin the swap_step kernel's parameters, such as BLOCK=256
    #[arg(long, value_name = "K=V,...", value_delimiter = ',')]
    set: Vec<String>,
    /// Run nothing, and model a billion atoms on each of up to 128 dies
    #[arg(long, conflicts_with_all = ["size", "csv", "plot", "xyz", "saved", "start_from"])]
    project: bool,
}

/// What a run is given when it is not told, so that it ends within a minute.
struct Defaults {
    /// In unit cells.
    edge: u32,
    kelvins: &'static str,
    steps: u32,
    equilibrates: bool,
}

const ON_A_CHIP: Defaults = Defaults { edge: 32, kelvins: "2000:400:200", steps: 100, equilibrates: true };
const ON_THE_HOST: Defaults = Defaults { edge: 8, ..ON_A_CHIP };
const SIMULATED: Defaults = Defaults { edge: 4, kelvins: "1000", steps: 2, equilibrates: false };

#[derive(Clone)]
enum Source {
    Random(Potential),
    Saved(Box<Checkpoint>),
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let (on_host, pins) = (args.device.eq_ignore_ascii_case(HOST), settings(&args.set)?);
    if on_host && !pins.is_empty() {
        return Err(Failure::bad_input("--set pins a kernel's parameters, and --device cpu runs no kernel"));
    }
    if on_host {
        refuse_ranks("--device cpu")?;
    }
    if args.project {
        return args.print_projection(&pins, context);
    }
    // Bad input is refused before a toolchain is looked for, which may mean installing one.
    args.check_outputs()?;
    let source = args.source()?;
    let mut start = args.start(source.clone(), if on_host { &ON_THE_HOST } else { &ON_A_CHIP })?;
    let mut bench = if on_host { None } else { Some(workbench(&args.device, context)?) };
    if bench.as_ref().is_some_and(|bench| !bench.is_present()) {
        start = args.start(source, &SIMULATED)?;
        context.note("note: the chip is simulated; --device cpu gives the same results sooner");
    }
    advise_on_size(start.setup(), context);
    let mut simulation = match &mut bench {
        Some(bench) => Simulation::on_device(bench, start, &pins)?,
        None => Simulation::on_host(start)?,
    };

    let interrupted = args.simulate(&mut simulation)?;
    // The results are printed even if a file cannot be written.
    let written = args.write_files(&mut simulation, interrupted);
    let (outcome, setup) = (Outcome::of(&simulation), simulation.setup());
    let (done, total) = (simulation.steps_done(), setup.schedule().total_steps());
    drop(simulation);
    let heading = match &mut bench {
        Some(bench) if written.is_ok() => Heading::close("smc", bench)?,
        Some(bench) => Heading::new("smc", bench),
        None => Heading::without_worker("smc", HOST),
    };
    let document = Document { heading, outcome };
    context.emit(&document, || document.text())?;
    written?;
    if let Some(path) = args.saved_to().filter(|_| done < total) {
        context.note(format!("stopped after step {done} of {total}; go on with --resume {}", path.display()));
    }
    if interrupted { Err(Failure::failed("interrupted")) } else { Ok(()) }
}

impl Args {
    fn print_projection(&self, pins: &Config, context: &Context) -> Result<(), Failure> {
        if self.device.eq_ignore_ascii_case(HOST) {
            return Err(Failure::bad_input("--project models a chip; name one, as in --device 910c"));
        }
        let potential =
            self.potential.as_deref().map_or_else(|| Ok(Potential::example()), Potential::read)?;
        let mut bench = workbench(&self.device, context)?;
        bench.skip_compiler();
        let projection = project(&bench, &potential, pins)?;
        emit_projection(&Heading::close("smc", &mut bench)?, &projection, context)
    }

    fn source(&self) -> Result<Source, Failure> {
        Ok(match (self.resume.as_ref().or(self.start_from.as_ref()), &self.potential) {
            (Some(path), _) => Source::Saved(Box::new(Checkpoint::load(path)?)),
            (None, Some(path)) => Source::Random(Potential::read(path)?),
            (None, None) => Source::Random(Potential::example()),
        })
    }

    fn start(&self, source: Source, defaults: &Defaults) -> Result<Checkpoint, Failure> {
        Ok(match source {
            Source::Saved(saved) if self.resume.is_some() => *saved,
            Source::Saved(saved) => {
                let schedule = self.schedule(saved.setup().potential(), defaults)?;
                saved.with_schedule(schedule)
            }
            Source::Random(potential) => {
                let [x, y, z] = Setup::quick_size(&potential, defaults.edge);
                // Each rank has as much as one would have alone, and the two link cells that it needs.
                let ranks = Job::current().size as u32;
                let x = if ranks > 1 { ranks * x.max(2 * Setup::quick_size(&potential, 1)[0]) } else { x };
                let size = self.size.unwrap_or([x, y, z]);
                let schedule = self.schedule(&potential, defaults)?;
                Setup::new(potential, self.composition.as_deref(), size, schedule, self.seed.unwrap_or(0))?
                    .into()
            }
        })
    }

    fn schedule(&self, potential: &Potential, defaults: &Defaults) -> Result<Schedule, Failure> {
        let in_kelvins = (potential.temperature_unit() == "K").then_some(defaults.kelvins);
        let temperatures = self.temperatures.as_deref().or(in_kelvins).ok_or_else(|| {
            Failure::bad_input("the potential is in reduced units, so give kT, as in --temperatures 8:5:0.25")
        })?;
        let steps = self.steps.unwrap_or(defaults.steps);
        let equilibrate = self.equilibrate.unwrap_or(if defaults.equilibrates { steps } else { 0 });
        Ok(Schedule::new(
            Schedule::parse_temperatures(temperatures)?,
            equilibrate,
            steps,
            self.measure_every,
        )?)
    }

    /// Runs to the end, to `--stop-after` or to Ctrl-C, and says whether it was Ctrl-C.
    fn simulate(&self, simulation: &mut Simulation) -> Result<bool, Failure> {
        let interrupted = catch_interrupts();
        let save = |simulation: &mut Simulation| {
            self.saved_to().into_iter().try_for_each(|path| simulation.save(path))
        };
        let (first, total) = (simulation.steps_done(), simulation.setup().schedule().total_steps());
        let last = total.min(first.saturating_add(self.stop_after.unwrap_or(u32::MAX)));
        let (mut progress, mut saved_at) = (Progress::new("simulating"), Instant::now());
        while simulation.steps_done() < last {
            let is_due = saved_at.elapsed() >= self.checkpoint_every;
            let [stop, is_due] = simulation.on_any_rank([interrupted.load(Ordering::Relaxed), is_due])?;
            if stop {
                break;
            }
            if is_due {
                save(simulation)?;
                saved_at = Instant::now();
            }
            simulation.advance(last - simulation.steps_done())?;
            let (done, temperature) = (simulation.steps_done(), simulation.temperature());
            let note = format!("(step {done} of {total}, T = {temperature})");
            progress.show(f64::from(done - first) / f64::from(last - first), &note);
        }
        save(simulation)?;
        Ok(simulation.steps_done() < last)
    }
}

/// The runtime's own flag would also cut off the worker, which still has the atoms to hand over.
fn catch_interrupts() -> &'static AtomicBool {
    static RAISED: AtomicBool = AtomicBool::new(false);
    // An error means that the host program has a handler of its own.
    let _ = ctrlc::set_handler(|| {
        if RAISED.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
        if is_speaker() {
            say!("stopping after this step; interrupt again to stop at once");
        }
    });
    &RAISED
}

fn advise_on_size(setup: &Setup, context: &Context) {
    let (quickest, fewer) = setup.quickest_size();
    if fewer >= 4.0 {
        let (link, quickest) = (edges(setup.link_cell()), edges(quickest));
        context.note(format!(
            "note: this size needs link cells of {link}; --size {quickest} takes {fewer:.0} times fewer launches"
        ));
    }
}

fn size(typed: &str) -> Result<[u32; 3], String> {
    let edges: Result<Vec<u32>, _> =
        typed.split(['x', 'X', '×', '*', ',']).map(|edge| edge.trim().parse()).collect();
    match edges.as_deref() {
        Ok(&[edge]) => Ok([edge; 3]),
        Ok(&[x, y, z]) => Ok([x, y, z]),
        _ => Err("give the unit cells along an edge, such as 64, or along each, such as 64x32x32".to_owned()),
    }
}
