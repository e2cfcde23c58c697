//! Runs a plan's passes on one device, or on each rank's.

use num_complex::Complex32;

use super::error::PqsimError;
use super::plan::{Plan, check_room};
use super::schedule::Pass;
use super::state::State;
use super::tables::LAYOUT_LENGTH;
use crate::apps::Workbench;
use crate::db::Evidence;
use crate::device::Dtype;
use crate::runtime::Launch;
use crate::runtime::ranks::Reduce;

/// Numbers in a batch's gate matrices, at most: 16 MiB.
const BATCH_NUMBERS: usize = 4 << 20;
/// Amplitudes that a batch moves, on a chip and with none: some tenths of a second between reports of progress.
const BATCH_AMPLITUDES: [u64; 2] = [1 << 36, 1 << 17];
/// The manifest sizes the tables for the largest configuration, so the last pass needs this much after its own.
const SLACK: u64 = 8 * 128 * 128;

impl Plan<'_> {
    /// Runs the circuit from |0…0⟩, telling `progress` what fraction is done. Refuses, before allocating
    /// anything, a state that the memory now free cannot hold.
    pub fn run<'b>(
        &self,
        bench: &'b mut Workbench,
        progress: impl FnMut(f64),
    ) -> Result<State<'b>, PqsimError> {
        if self.is_dynamic {
            let why = "a circuit with mid-circuit measurements has no single final state; sample it with `Circuit::counts`";
            return Err(PqsimError::Circuit(why.to_owned()));
        }
        self.run_from(None, bench, progress)
    }

    /// With `start`, the plan must be for one rank, and must not skip zeros.
    pub(super) fn run_from<'b>(
        &self,
        start: Option<&[Complex32]>,
        bench: &'b mut Workbench,
        mut progress: impl FnMut(f64),
    ) -> Result<State<'b>, PqsimError> {
        let (format, present) = (&self.tuned.format, bench.is_present());
        let place =
            if present { format!("on the {}", bench.device().name) } else { "on this machine".to_owned() };
        check_room(self.report.qubits, self.split, bench.session()?.free_memory()?, || {
            format!("memory that is free {place}")
        })?;
        let mut state = State::ground(bench, self.split, self.report.clone())?;
        if let Some(start) = start {
            let numbers: &[f32] = bytemuck::cast_slice(start);
            state.bench.session()?.upload(state.amplitudes.slice(0, numbers.len() as u64)?, numbers)?;
        }

        let room = (BATCH_NUMBERS / format.gates_length()).min(self.report.passes).max(1);
        let lengths =
            [format.gates_length(), LAYOUT_LENGTH, format.routes_length()].map(|length| length as u64);
        let gates = state.scratch(Dtype::Fp32, room as u64 * lengths[0] + SLACK)?;
        let layouts = state.scratch(Dtype::Int64, room as u64 * lengths[1])?;
        let routes = state.scratch(Dtype::Int32, room as u64 * lengths[2] + SLACK)?;
        let program = Launch::of(&state.load(&self.tuned.kernel)?).tensor("state", state.amplitudes);
        let launch = |slot: u64| -> Result<Launch, PqsimError> {
            let mut tables =
                ["gates", "layout", "routes"].into_iter().zip([gates, layouts, routes]).zip(lengths);
            tables.try_fold(program.clone(), |launch, ((name, table), length)| {
                Ok(launch.tensor(name, table.slice(slot * length, table.len() - slot * length)?))
            })
        };
        let launches = (0..room as u64).map(launch).collect::<Result<Vec<_>, _>>()?;
        let norm = state.norm_launch()?;
        let session = state.bench.session()?;
        if present {
            // These compile the kernels before the clock starts. A layout of zeros has no tiles.
            session.launch(&[launches[0].clone(), norm.clone()])?;
        }
        session.open_account()?;

        let passes = self.stages.iter().flat_map(|(_, schedule)| &schedule.passes);
        let total: f64 = passes.map(|pass| pass.amplitudes() as f64).sum();
        let (mut done, mut start, mut spans) = (0.0, None, Vec::new());
        for (exchange, schedule) in &self.stages {
            if !exchange.is_empty() {
                start = Some(start.map_or_else(|| state.bench.session()?.event(), Ok)?);
                state.exchange(exchange)?;
            }
            let session = state.bench.session()?;
            for batch in batches(&schedule.passes, room, BATCH_AMPLITUDES[usize::from(!present)]) {
                // The device is at work on the last batch meanwhile.
                let tables = format.tables(schedule, batch);
                session.upload(gates.slice(0, tables.gates.len() as u64)?, &tables.gates)?;
                session.upload(layouts.slice(0, tables.layouts.len() as u64)?, &tables.layouts)?;
                session.upload(routes.slice(0, tables.routes.len() as u64)?, &tables.routes)?;
                progress(done / total);
                start = Some(start.map_or_else(|| session.event(), Ok)?);
                if present && !self.report.profile.is_empty() {
                    let mut before = session.event()?;
                    for one in launches[..batch.len()].chunks(1) {
                        session.launch(one)?;
                        let after = session.event()?;
                        spans.push((std::mem::replace(&mut before, after), after));
                    }
                } else {
                    session.launch(&launches[..batch.len()])?;
                }
                done += batch.iter().map(|pass| pass.amplitudes() as f64).sum::<f64>();
            }
        }
        let session = state.bench.session()?;
        let start = start.map_or_else(|| session.event(), Ok)?;
        session.launch(&[norm])?;
        if present {
            let end = session.event()?;
            let mut slowest = [session.elapsed_us(start, end)?];
            session.all_reduce(&state.world, Reduce::Max, &mut slowest)?;
            state.report.time_us = Some(slowest[0]);
            state.report.evidence = Evidence::Measured;
            for (pass, (before, after)) in state.report.profile.iter_mut().zip(spans) {
                pass.time_us = Some(session.elapsed_us(before, after)?);
            }
        }
        state.read_norm()?;
        progress(1.0);
        Ok(state)
    }
}

/// Runs of at most `room` passes, each ending once it has moved `amplitudes`.
fn batches(mut passes: &[Pass], room: usize, amplitudes: u64) -> impl Iterator<Item = &[Pass]> {
    std::iter::from_fn(move || {
        let mut moved = 0;
        let wanted = |pass: &&Pass| {
            moved += pass.amplitudes();
            moved - pass.amplitudes() < amplitudes
        };
        let batch;
        (batch, passes) = passes.split_at(passes.iter().take(room).take_while(wanted).count());
        Some(batch).filter(|batch| !batch.is_empty())
    })
}
