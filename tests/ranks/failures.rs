use std::process::{Child, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::common::{Sandbox, stderr};
use crate::smc::ising;

const GHZ: &str = "run pqsim -d 910b --circuit ghz --qubits 3";

fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(180), "{what} never came");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Two ranks in the middle of a run that would take hours. In the interpreter their workers do the work, as on a chip.
struct LongRun {
    sandbox: Sandbox,
    launcher: Option<Child>,
}

impl LongRun {
    fn start(timeout: &str) -> Self {
        let sandbox = ising();
        let line = "run smc -d interpreter --potential ising.toml --size 8x2x2 -T 6 --steps 100000 --checkpoint saved";
        let mut command = sandbox.ranks(2, &format!("{line} --checkpoint-every 0s"));
        command.env("ASCEND_TUNE_RANK_TIMEOUT", timeout).env("TMPDIR", sandbox.path(""));
        let launcher = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let run = Self { sandbox, launcher: Some(launcher) };
        until("the first checkpoint", || run.sandbox.path("saved").exists());
        run
    }

    /// Rank 1's process, then its worker's, from among the launcher's descendants.
    fn second_rank(&self) -> [Pid; 2] {
        let read = |pid: i32, file: &str| {
            String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default())
                .into_owned()
        };
        let pids = std::fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let statuses: Vec<(i32, String)> = pids.map(|pid| (pid, read(pid, "status"))).collect();
        let (mut family, mut next) = (vec![self.launcher.as_ref().unwrap().id() as i32], 0);
        while let Some(parent) = family.get(next).map(|pid| format!("PPid:\t{pid}\n")) {
            family.extend(statuses.iter().filter(|(_, status)| status.contains(&parent)).map(|(pid, _)| pid));
            next += 1;
        }
        let is_second = |entry: &str| ["OMPI_COMM_WORLD_RANK=1", "PMI_RANK=1"].contains(&entry);
        family.retain(|&pid| read(pid, "environ").split('\0').any(is_second));
        [0, 1].map(|at| Pid::from_raw(family[at]).unwrap())
    }

    fn end(&mut self) -> Output {
        until("the job's end", || self.launcher.as_mut().unwrap().try_wait().unwrap().is_some());
        self.launcher.take().unwrap().wait_with_output().unwrap()
    }
}

impl Drop for LongRun {
    fn drop(&mut self) {
        if let Some(mut launcher) = self.launcher.take() {
            let _ = kill_process(Pid::from_child(&launcher), Signal::TERM);
            drop(launcher.wait());
        }
    }
}

#[test]
fn a_rank_whose_worker_dies_ends_the_job_and_says_so() {
    let mut run = LongRun::start("1h");
    kill_process(run.second_rank()[1], Signal::KILL).unwrap();
    let output = run.end();
    let said = stderr(&output);
    assert!(!output.status.success() && said.contains("rank 1 of 2") && said.contains("SIGKILL"), "{said}");
}

#[test]
fn a_rank_that_falls_silent_is_given_up() {
    let mut run = LongRun::start("15s");
    let [_, worker] = run.second_rank();
    kill_process(worker, Signal::STOP).unwrap();
    let output = run.end();
    // A stopped worker cannot see that its rank has gone.
    let _ = kill_process(worker, Signal::CONT);
    assert!(!output.status.success() && stderr(&output).contains("has not answered in 15 s"), "{output:?}");
}

#[test]
fn a_warning_to_one_rank_stops_them_all_at_a_checkpoint() {
    let mut run = LongRun::start("1h");
    // As Slurm does, to the worker too.
    run.second_rank().into_iter().for_each(|pid| kill_process(pid, Signal::TERM).unwrap());
    let said = stderr(&run.end());
    let steps = run.sandbox.json("run smc -d cpu --resume saved --stop-after 0")["steps_done"].clone();
    assert!(said.contains(&format!("stopped after step {steps} of 100000")), "{said}");
}

#[test]
fn what_cannot_be_split_is_refused_by_rank_0() {
    let sandbox = Sandbox::new();
    for (ranks, line, cause) in [
        (2, "run sgemm -d 910b", "sgemm runs as one process, and 2 ranks"),
        (2, "run smc -d cpu", "--device cpu runs as one process"),
        (2, "run smc -d 910b --size 6", "make its first edge 8"),
        (2, "run pqsim -d 910b --qasm -", "give --qasm a file"),
        (2, "run pqsim -d 910b --circuit ghz --qubits 40", "on each of 2 ranks"),
        (3, GHZ, "not 3; start 2"),
    ] {
        let output = sandbox.ranks(ranks, line).output().unwrap();
        let said = stderr(&output);
        assert!(!output.status.success() && said.contains(cause), "{line}: {said}");
        // MPICH lets the other ranks have their say too.
        assert!(
            said.lines()
                .find(|line| line.starts_with("error"))
                .is_some_and(|line| !line.starts_with("error: rank")),
            "{said}"
        );
    }
}

#[test]
fn a_launcher_without_its_mpi_is_told_the_way_out() {
    let sandbox = Sandbox::new();
    let under_srun = |variables: &[(&str, &str)]| {
        let mut command = sandbox.command(GHZ);
        command.envs([("SLURM_STEP_NUM_TASKS", "2"), ("SLURM_PROCID", "0")]).envs(variables.iter().copied());
        command.env("OMPI_MCA_ess_singleton_isolated", "1").output().unwrap()
    };
    assert!(stderr(&under_srun(&[])).contains("the launcher started 2 ranks, but mpi4py's MPI"));
    std::fs::write(sandbox.path("mpi4py.py"), "raise ImportError('No module named mpi4py')").unwrap();
    let hidden = ("PYTHONPATH", ".");
    assert!(stderr(&under_srun(&[hidden])).contains("-m pip install mpi4py"));
    assert!(under_srun(&[hidden, ("ASCEND_TUNE_ALONE", "1")]).status.success());
}
