//! The public names of release 0.1.0: this file must go on compiling.

#![allow(unused_imports, clippy::unneeded_struct_pattern)]

use ascend_tune::blas::{
    Blas as _, Complex32 as _, MatVec as _, Product as _, RankUpdate as _, Scalar as _, Side as _,
    Strided as _, SymmetricMatVec as _, SymmetricProduct as _, Triangle as _, TriangularMatVec as _,
};
use ascend_tune::hpl::{
    HplError as _, Options as _, Phases as _, Report as _, Solution as _, Stage as _, System as _, solve as _,
};
use ascend_tune::lrsvd::{
    Keep as _, LrsvdError as _, Options as _, PhaseTime as _, Report as _, Status as _, Svd as _,
    decompose as _,
};
use ascend_tune::matrix::{Element as _, Matrix as _, MatrixError as _};
use ascend_tune::pqsim::{
    Circuit as _, Options as _, PassTime as _, Pauli as _, Plan as _, PqsimError as _, Report as _,
    State as _,
};
use ascend_tune::sgemm::{
    Comparison as _, Entries as _, Method as _, Options as _, SgemmError as _, Trial as _, compare as _,
    multiply as _,
};
use ascend_tune::smc::{
    Checkpoint as _, Lattice as _, Observables as _, Potential as _, Schedule as _, Setup as _,
    Simulation as _, SmcError as _, Speed as _,
};
use ascend_tune::{
    Buffer as _, Case as _, Checked as _, Choice as _, Config as _, Consumption as _, Database as _,
    DbError as _, Device as _, DeviceError as _, Dtype as _, Evidence as _, Family as _, Instance as _,
    Kernel as _, KernelError as _, Key as _, Match as _, Memory as _, Objective as _, Problem as _,
    Record as _, RunnerUp as _, RuntimeError as _, SelectError as _, Selector as _, Session as _, Shape as _,
    Shared as _, Staleness as _, Table as _, Timing as _, Value as _, Workbench as _, WorkbenchError as _,
};

const _: fn() = || {
    use ascend_tune::*;
    let _ = |it: &blas::Strided| {
        let blas::Strided { count: _, strides: _, .. } = it;
    };
    let _ = |it: &blas::MatVec<f32>| {
        let blas::MatVec {
            m: _,
            n: _,
            trans: _,
            conj: _,
            alpha: _,
            beta: _,
            lda: _,
            incx: _,
            incy: _,
            tuned_for: _,
            ..
        } = it;
    };
    let _ = blas::MatVec::<f32>::new;
    let _ = |it: &blas::Product<f32>| {
        let blas::Product {
            m: _,
            n: _,
            k: _,
            trans_a: _,
            trans_b: _,
            conj_a: _,
            conj_b: _,
            alpha: _,
            beta: _,
            lda: _,
            ldb: _,
            ldc: _,
            tuned_for: _,
            ..
        } = it;
    };
    let _ = blas::Product::<f32>::new;
    let _ = |it: &blas::RankUpdate| {
        let blas::RankUpdate {
            triangle: _,
            n: _,
            k: _,
            trans: _,
            alpha: _,
            beta: _,
            lda: _,
            ldb: _,
            ldc: _,
            tuned_for: _,
            ..
        } = it;
    };
    let _ = blas::RankUpdate::new;
    let _ = |it: &blas::Side| match it {
        blas::Side::Left { .. } | blas::Side::Right { .. } => (),
    };
    let _ = |it: &blas::SymmetricMatVec| {
        let blas::SymmetricMatVec {
            triangle: _,
            n: _,
            alpha: _,
            beta: _,
            lda: _,
            incx: _,
            incy: _,
            tuned_for: _,
            ..
        } = it;
    };
    let _ = blas::SymmetricMatVec::new;
    let _ = |it: &blas::SymmetricProduct| {
        let blas::SymmetricProduct {
            side: _,
            triangle: _,
            m: _,
            n: _,
            alpha: _,
            beta: _,
            lda: _,
            ldb: _,
            ldc: _,
            tuned_for: _,
            ..
        } = it;
    };
    let _ = blas::SymmetricProduct::new;
    let _ = |it: &blas::Triangle| match it {
        blas::Triangle::Lower { .. } | blas::Triangle::Upper { .. } => (),
    };
    let _ = |it: &blas::TriangularMatVec| {
        let blas::TriangularMatVec {
            triangle: _,
            n: _,
            trans: _,
            conj: _,
            unit: _,
            lda: _,
            incx: _,
            tuned_for: _,
            ..
        } = it;
    };
    let _ = blas::TriangularMatVec::new;
    let _ = blas::Blas::<Workbench>::hgemv;
    let _ = blas::Blas::<Workbench>::hgemv_batched;
    let _ = blas::Blas::<Workbench>::hgemv_strided_batched;
    let _ = blas::Blas::<Workbench>::sgemv;
    let _ = blas::Blas::<Workbench>::sgemv_batched;
    let _ = blas::Blas::<Workbench>::sgemv_strided_batched;
    let _ = blas::Blas::<Workbench>::cgemv;
    let _ = blas::Blas::<Workbench>::cgemv_batched;
    let _ = blas::Blas::<Workbench>::cgemv_strided_batched;
    let _ = blas::Blas::<Workbench>::gemm;
    let _ = blas::Blas::<Workbench>::sgemm_cube;
    let _ = blas::Blas::<Workbench>::hgemm;
    let _ = blas::Blas::<Workbench>::hgemm_batched;
    let _ = blas::Blas::<Workbench>::hgemm_strided_batched;
    let _ = blas::Blas::<Workbench>::sgemm;
    let _ = blas::Blas::<Workbench>::sgemm_batched;
    let _ = blas::Blas::<Workbench>::sgemm_strided_batched;
    let _ = blas::Blas::<Workbench>::cgemm;
    let _ = blas::Blas::<Workbench>::cgemm_batched;
    let _ = blas::Blas::<Workbench>::cgemm_strided_batched;
    let _ = blas::Blas::<Workbench>::ssymm;
    let _ = blas::Blas::<Workbench>::ssyrk;
    let _ = blas::Blas::<Workbench>::ssyr2k;
    let _ = blas::Blas::<Workbench>::ssymv;
    let _ = blas::Blas::<Workbench>::strmv;
    let _ = blas::Blas::<Workbench>::ctrmv;
    let _ = blas::Blas::<Workbench>::new;
    let _ = blas::Blas::<Workbench>::workbench;
    let _ = blas::Blas::<Workbench>::session;
    let _ = blas::Blas::<Workbench>::choices;
    let _ = blas::Blas::<Workbench>::modelled_us;
    let _ = blas::Blas::<Workbench>::axpy;
    let _ = |it: &Device| {
        let Device {
            name: _,
            family: _,
            cube_cores: _,
            vector_cores: _,
            clock_mhz: _,
            l2_bytes: _,
            memory_bytes: _,
            memory_gb_per_s: _,
            ..
        } = it;
    };
    let _ = Device::named;
    let _ = Device::is_ascend;
    let _ = Device::capacity;
    let _ = Device::max_programs;
    let _ = Device::fp16_tflops;
    let _ = |it: &DeviceError| {
        matches!(
            it,
            DeviceError::Unknown { .. }
                | DeviceError::NoCompilerTarget { .. }
                | DeviceError::WhichGpu { .. }
                | DeviceError::UnknownDtype { .. }
        )
    };
    let _ = |it: &Dtype| {
        matches!(
            it,
            Dtype::Fp16 { .. }
                | Dtype::Bf16 { .. }
                | Dtype::Fp32 { .. }
                | Dtype::Fp64 { .. }
                | Dtype::Int8 { .. }
                | Dtype::Uint8 { .. }
                | Dtype::Int16 { .. }
                | Dtype::Int32 { .. }
                | Dtype::Int64 { .. }
        )
    };
    let _ = Dtype::name;
    let _ = Dtype::size;
    let _ = |it: &Family| {
        matches!(
            it,
            Family::Ascend910A { .. }
                | Family::Ascend910B { .. }
                | Family::Ascend910C { .. }
                | Family::Ascend950 { .. }
                | Family::Cuda { .. }
        )
    };
    let _ = |it: &Memory| {
        matches!(
            it,
            Memory::Ub { .. }
                | Memory::L1 { .. }
                | Memory::L0a { .. }
                | Memory::L0b { .. }
                | Memory::L0c { .. }
                | Memory::Shared { .. }
        )
    };
    let _ = Case::kernel;
    let _ = Case::device;
    let _ = Case::problem;
    let _ = Case::flops;
    let _ = Case::bytes;
    let _ = Case::instance;
    let _ = Case::pins;
    let _ = Case::with_defaults;
    let _ = Case::space;
    let _ = Instance::case;
    let _ = Instance::config;
    let _ = Instance::grid;
    let _ = Instance::render;
    let _ = Kernel::on;
    let _ = Kernel::dims;
    let _ = Kernel::optional_dims;
    let _ = Kernel::variants;
    let _ = Kernel::params;
    let _ = Kernel::usual_shapes;
    let _ = Kernel::parse_shape;
    let _ = Kernel::problem;
    let _ = Kernel::describe_shape;
    let _ = Kernel::describe;
    let _ = Kernel::open;
    let _ = Kernel::builtin_names;
    let _ = Kernel::name;
    let _ = Kernel::summary;
    let _ = Kernel::source_hash;
    let _ = Kernel::dtypes;
    let _ = |it: &KernelError| {
        matches!(
            it,
            KernelError::UnknownKernel { .. }
                | KernelError::Broken { .. }
                | KernelError::Unknown { .. }
                | KernelError::BadValue { .. }
                | KernelError::BadShape { .. }
                | KernelError::Illegal { .. }
                | KernelError::Device { .. }
        )
    };
    let _ = |it: &Problem| {
        let Problem { dtype: _, shape: _, variant: _, .. } = it;
    };
    let _ = |it: &Value| {
        matches!(
            it,
            Value::Bool { .. }
                | Value::Int { .. }
                | Value::Float { .. }
                | Value::Text { .. }
                | Value::List { .. }
        )
    };
    let _ = Value::as_int;
    let _ = Value::as_f64;
    let _ = Value::as_str;
    let _ = Value::is_true;
    let _ = |it: &Checked| {
        let Checked { on: _, shape: _, relative_error: _, .. } = it;
    };
    let _ = |it: &Consumption| {
        let Consumption { energy_uj: _, interval_uj: _, watts: _, samples: _, method: _, .. } = it;
    };
    let _ = Database::at;
    let _ = Database::folder;
    let _ = Database::records;
    let _ = Database::record;
    let _ = Database::store;
    let _ = |it: &DbError| {
        matches!(
            it,
            DbError::Read { .. }
                | DbError::Write { .. }
                | DbError::Damaged { .. }
                | DbError::Newer { .. }
                | DbError::NotAFolder { .. }
                | DbError::BadExport { .. }
                | DbError::BadRecord { .. }
        )
    };
    let _ = |it: &Evidence| match it {
        Evidence::Modelled { .. } | Evidence::Measured { .. } => (),
    };
    let _ = |it: &Key| {
        let Key {
            kernel: _,
            device: _,
            problem: _,
            pinned: _,
            objective: _,
            source_hash: _,
            compiler: _,
            ..
        } = it;
    };
    let _ = |it: &Objective| matches!(it, Objective::Time { .. } | Objective::Energy { .. });
    let _ = |it: &Record| {
        let Record {
            key: _,
            config: _,
            grid: _,
            time_us: _,
            evidence: _,
            timing: _,
            energy: _,
            compiled: _,
            buffers: _,
            checks: _,
            runners_up: _,
            trials: _,
            shared: _,
            gpu: _,
            ..
        } = it;
    };
    let _ = |it: &RunnerUp| {
        let RunnerUp { config: _, time_us: _, energy_uj: _, tie: _, .. } = it;
    };
    let _ = |it: &Shared| {
        let Shared { among: _, own_config: _, own_time_us: _, own_energy_uj: _, .. } = it;
    };
    let _ = |it: &Timing| {
        let Timing { interval_us: _, samples: _, method: _, .. } = it;
    };
    let _ = |it: &Choice| {
        let Choice {
            config: _,
            grid: _,
            matched: _,
            time_us: _,
            evidence: _,
            record: _,
            shipped: _,
            stale: _,
            verified: _,
            ..
        } = it;
    };
    let _ = Choice::kernel;
    let _ = Choice::how;
    let _ = Choice::warnings;
    let _ = |it: &Match| matches!(it, Match::Exact { .. } | Match::Nearest { .. } | Match::Model { .. });
    let _ = |it: &SelectError| {
        matches!(
            it,
            SelectError::Database { .. }
                | SelectError::Kernel { .. }
                | SelectError::Model { .. }
                | SelectError::NothingFits { .. }
                | SelectError::NoEnergyRecord { .. }
        )
    };
    let _ = Selector::open;
    let _ = Selector::for_compiler;
    let _ = Selector::for_objective;
    let _ = Selector::recorded_only;
    let _ = Selector::best;
    let _ = Selector::table;
    let _ = Selector::gpus;
    let _ = |it: &Staleness| {
        let Staleness { template: _, compiler: _, .. } = it;
    };
    let _ = Staleness::any;
    let _ = Table::best;
    let _ = Table::nearest;
    let _ = Buffer::len;
    let _ = Buffer::is_empty;
    let _ = Buffer::dtype;
    let _ = Buffer::slice;
    let _ = |it: &RuntimeError| {
        matches!(
            it,
            RuntimeError::BadPython { .. }
                | RuntimeError::Missing { .. }
                | RuntimeError::Setup { .. }
                | RuntimeError::Io { .. }
                | RuntimeError::Start { .. }
                | RuntimeError::Device { .. }
                | RuntimeError::Ranks { .. }
                | RuntimeError::Misuse { .. }
                | RuntimeError::Interrupted { .. }
                | RuntimeError::UnknownDevice { .. }
                | RuntimeError::Kernel { .. }
        )
    };
    let _ = Session::alloc;
    let _ = Session::free;
    let _ = Session::copy;
    let _ = Session::synchronize;
    let _ = Session::free_memory;
    let _ = Workbench::open;
    let _ = Workbench::device;
    let _ = Workbench::is_present;
    let _ = |it: &WorkbenchError| {
        matches!(
            it,
            WorkbenchError::Kernel { .. } | WorkbenchError::Select { .. } | WorkbenchError::Runtime { .. }
        )
    };
    let _ = |it: &hpl::HplError| {
        matches!(
            it,
            hpl::HplError::Input { .. }
                | hpl::HplError::TooLarge { .. }
                | hpl::HplError::Singular { .. }
                | hpl::HplError::ZeroPivot { .. }
                | hpl::HplError::Overflow { .. }
                | hpl::HplError::NotConverged { .. }
                | hpl::HplError::Matrix { .. }
                | hpl::HplError::Workbench { .. }
        )
    };
    let _ = |it: &hpl::Options| {
        let hpl::Options { block: _, fuse: _, grid: _, pins: _, .. } = it;
    };
    let _ = |it: &hpl::Phases| {
        let hpl::Phases {
            setup_us: _,
            load_us: _,
            factor_us: _,
            diagonal_us: _,
            refine_us: _,
            substitute_us: _,
            ..
        } = it;
    };
    let _ = |it: &hpl::Report| {
        let hpl::Report {
            n: _,
            block: _,
            fused: _,
            grid: _,
            device_bytes: _,
            time_us: _,
            gflops: _,
            evidence: _,
            scaled_residual: _,
            passed: _,
            iterations: _,
            residuals: _,
            residuals_on: _,
            phases: _,
            kernels: _,
            ..
        } = it;
    };
    let _ = |it: &hpl::Solution| {
        let hpl::Solution { x: _, report: _, .. } = it;
    };
    let _ = |it: &hpl::Stage| {
        matches!(
            it,
            hpl::Stage::Compiling { .. }
                | hpl::Stage::Loading { .. }
                | hpl::Stage::Factoring { .. }
                | hpl::Stage::Refining { .. }
        )
    };
    let _ = hpl::System::benchmark;
    let _ = hpl::System::new;
    let _ = hpl::System::read;
    let _ = hpl::System::n;
    let _ = |it: &lrsvd::LrsvdError| {
        matches!(
            it,
            lrsvd::LrsvdError::Request { .. }
                | lrsvd::LrsvdError::NotLowRank { .. }
                | lrsvd::LrsvdError::Breakdown { .. }
                | lrsvd::LrsvdError::Matrix { .. }
                | lrsvd::LrsvdError::Workbench { .. }
        )
    };
    let _ = |it: &lrsvd::Keep| matches!(it, lrsvd::Keep::Rank { .. } | lrsvd::Keep::Above { .. });
    let _ = |it: &lrsvd::Options| {
        let lrsvd::Options {
            oversample: _,
            iterations: _,
            accuracy: _,
            n_loop: _,
            seed: _,
            values_only: _,
            repeat: _,
            ..
        } = it;
    };
    let _ = |it: &lrsvd::Svd| {
        let lrsvd::Svd { singular_values: _, u: _, v: _, report: _, .. } = it;
    };
    let _ = |it: &lrsvd::Report| {
        let lrsvd::Report {
            subspace: _,
            iterations: _,
            most_projections: _,
            converged: _,
            estimated_error: _,
            explained: _,
            time_us: _,
            evidence: _,
            phases: _,
            runs_us: _,
            preparation_us: _,
            transfer_us: _,
            kernels: _,
            ..
        } = it;
    };
    let _ = |it: &lrsvd::PhaseTime| {
        let lrsvd::PhaseTime { name: _, time_us: _, evidence: _, .. } = it;
    };
    let _ = |it: &lrsvd::Status| {
        let lrsvd::Status { subspace: _, fraction: _, .. } = it;
    };
    let _ = |it: &matrix::MatrixError| {
        matches!(
            it,
            matrix::MatrixError::Read { .. }
                | matrix::MatrixError::Content { .. }
                | matrix::MatrixError::TooLarge { .. }
                | matrix::MatrixError::NoRoom { .. }
                | matrix::MatrixError::Shape { .. }
                | matrix::MatrixError::Write { .. }
        )
    };
    let _ = matrix::Matrix::<f32>::new;
    let _ = matrix::Matrix::<f32>::rows;
    let _ = matrix::Matrix::<f32>::columns;
    let _ = matrix::Matrix::<f32>::values;
    let _ = matrix::Matrix::<f32>::into_values;
    let _ = pqsim::Circuit::new;
    let _ = pqsim::Circuit::push;
    let _ = pqsim::Circuit::qubits;
    let _ = pqsim::Circuit::gate_count;
    let _ = pqsim::Circuit::to_qasm;
    let _ = pqsim::Circuit::outcome;
    let _ = pqsim::Circuit::random;
    let _ = pqsim::Circuit::ghz;
    let _ = pqsim::Circuit::qft;
    let _ = pqsim::Circuit::from_qasm;
    let _ = |it: &pqsim::PqsimError| {
        matches!(
            it,
            pqsim::PqsimError::Qasm { .. }
                | pqsim::PqsimError::Read { .. }
                | pqsim::PqsimError::Circuit { .. }
                | pqsim::PqsimError::TooLarge { .. }
                | pqsim::PqsimError::Write { .. }
                | pqsim::PqsimError::Norm { .. }
                | pqsim::PqsimError::Workbench { .. }
        )
    };
    let _ = pqsim::Pauli::parse;
    let _ = |it: &pqsim::Options| {
        let pqsim::Options { no_fusion: _, no_skip: _, profile: _, pins: _, .. } = it;
    };
    let _ = |it: &pqsim::PassTime| {
        let pqsim::PassTime { tile_qubits: _, fused_gates: _, bytes_moved: _, time_us: _, .. } = it;
    };
    let _ = pqsim::Plan::new;
    let _ = pqsim::Plan::report;
    let _ = |it: &pqsim::Report| {
        let pqsim::Report {
            qubits: _,
            gates: _,
            fused_gates: _,
            passes: _,
            exchanges: _,
            bytes_moved: _,
            time_us: _,
            evidence: _,
            planning_us: _,
            norm: _,
            kernels: _,
            profile: _,
            ..
        } = it;
    };
    let _ = pqsim::State::sample;
    let _ = pqsim::State::report;
    let _ = pqsim::State::amplitudes;
    let _ = pqsim::State::expectation;
    let _ = |it: &sgemm::Comparison| {
        let sgemm::Comparison { entries: _, seed: _, trials: _, .. } = it;
    };
    let _ = sgemm::Comparison::to_csv;
    let _ = sgemm::Comparison::to_svg;
    let _ =
        |it: &sgemm::Entries| matches!(it, sgemm::Entries::Signed { .. } | sgemm::Entries::Positive { .. });
    let _ = |it: &sgemm::Options| {
        let sgemm::Options { method: _, trans_a: _, trans_b: _, .. } = it;
    };
    let _ = |it: &sgemm::Method| {
        matches!(it, sgemm::Method::Fp16 { .. } | sgemm::Method::Fp32 { .. } | sgemm::Method::Split { .. })
    };
    let _ = |it: &sgemm::Trial| {
        let sgemm::Trial {
            method: _,
            m: _,
            n: _,
            k: _,
            error: _,
            checked_entries: _,
            time_us: _,
            tflops: _,
            evidence: _,
            kernel: _,
            ..
        } = it;
    };
    let _ = |it: &sgemm::SgemmError| {
        matches!(
            it,
            sgemm::SgemmError::Request { .. }
                | sgemm::SgemmError::Matrix { .. }
                | sgemm::SgemmError::Workbench { .. }
        )
    };
    let _ = smc::Checkpoint::setup;
    let _ = smc::Checkpoint::with_schedule;
    let _ = smc::Checkpoint::save;
    let _ = smc::Checkpoint::load;
    let _ = |it: &smc::SmcError| {
        matches!(
            it,
            smc::SmcError::Potential { .. }
                | smc::SmcError::Composition { .. }
                | smc::SmcError::Size { .. }
                | smc::SmcError::Schedule { .. }
                | smc::SmcError::Checkpoint { .. }
                | smc::SmcError::Read { .. }
                | smc::SmcError::Write { .. }
                | smc::SmcError::Drift { .. }
                | smc::SmcError::Kernel { .. }
                | smc::SmcError::Runtime { .. }
                | smc::SmcError::Workbench { .. }
        )
    };
    let _ = |it: &smc::Lattice| {
        matches!(it, smc::Lattice::Sc { .. } | smc::Lattice::Bcc { .. } | smc::Lattice::Fcc { .. })
    };
    let _ = smc::Lattice::name;
    let _ = |it: &smc::Observables| {
        let smc::Observables {
            temperature: _,
            energy: _,
            energy_error: _,
            heat_capacity: _,
            heat_capacity_error: _,
            acceptance: _,
            warren_cowley: _,
            ..
        } = it;
    };
    let _ = smc::Potential::example;
    let _ = smc::Potential::read;
    let _ = smc::Potential::parse;
    let _ = smc::Potential::lattice;
    let _ = smc::Potential::species;
    let _ = smc::Potential::energy_unit;
    let _ = smc::Potential::temperature_unit;
    let _ = smc::Schedule::new;
    let _ = smc::Schedule::parse_temperatures;
    let _ = smc::Schedule::total_steps;
    let _ = smc::Setup::new;
    let _ = smc::Setup::quick_size;
    let _ = smc::Setup::potential;
    let _ = smc::Setup::schedule;
    let _ = smc::Setup::seed;
    let _ = smc::Setup::size;
    let _ = smc::Setup::link_cell;
    let _ = smc::Setup::quickest_size;
    let _ = smc::Setup::atoms;
    let _ = smc::Setup::counts;
    let _ = smc::Setup::quantum;
    let _ = smc::Simulation::run;
    let _ = smc::Simulation::advance;
    let _ = smc::Simulation::setup;
    let _ = smc::Simulation::steps_done;
    let _ = smc::Simulation::temperature;
    let _ = smc::Simulation::energy;
    let _ = smc::Simulation::results;
    let _ = smc::Simulation::speed;
    let _ = smc::Simulation::kernels;
    let _ = smc::Simulation::atoms;
    let _ = smc::Simulation::checkpoint;
    let _ = smc::Simulation::save;
    let _ = smc::Simulation::write_csv;
    let _ = smc::Simulation::write_plot;
    let _ = smc::Simulation::write_xyz;
    let _ = |it: &smc::Speed| {
        let smc::Speed { time_us: _, atom_steps_per_s: _, evidence: _, .. } = it;
    };
};
