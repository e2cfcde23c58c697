use std::collections::BTreeMap;
use std::f64::consts::TAU;

use ascend_tune::pqsim::{Circuit, Options, Pauli, Plan, PqsimError, State};
use ascend_tune::{Evidence, Value, Workbench};
use num_complex::Complex64;

use crate::common::{self, repository};
use crate::{distance, npy, script};

fn bench() -> Workbench {
    Workbench::open("910b", Some(&common::python()), Some(&repository("no such database"))).unwrap()
}

fn pinned(values: [i64; 4]) -> Options {
    let mut options = Options::default();
    options.pins = ["WIDTH", "TILE", "RUN", "BLOCKS"]
        .map(String::from)
        .into_iter()
        .zip(values.map(Value::Int))
        .collect();
    options
}

fn simulate<'a>(bench: &'a mut Workbench, circuit: &Circuit, options: &Options) -> State<'a> {
    Plan::new(bench, circuit, options).unwrap().run(bench, |_| ()).unwrap()
}

#[test]
fn states_and_expectations_are_qiskits() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    for file in ["tests/pqsim/cirq.qasm", "examples/pqsim/adder.qasm"].map(repository) {
        std::fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
    }
    for (name, circuit) in [("ours_random", Circuit::random(15, 8, 1)), ("ours_qft", Circuit::qft(14, 5555))]
    {
        std::fs::write(folder.join(format!("{name}.qasm")), circuit.unwrap().to_qasm()).unwrap();
    }
    script("qiskit_peer.py", &[folder.as_os_str()]);

    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension().unwrap() == "qasm");
    files.sort();
    assert_eq!(files.len(), 12);
    let geometries = [Options::default(), pinned([4, 11, 4, 5]), pinned([6, 12, 6, 2])];
    let mut bench = bench();
    for (file, options) in files.iter().zip(geometries.iter().cycle()) {
        let circuit = Circuit::read_qasm(file).unwrap();
        let mut state = simulate(&mut bench, &circuit, options);
        let mut wanted: Vec<Complex64> = npy(&file.with_extension("npy"));
        let got = state.amplitudes(0..1 << circuit.qubits()).unwrap();
        // OpenQASM 2 has no global phase, so Qiskit loses its circuits' when it writes them.
        if file.file_name().unwrap().to_string_lossy().starts_with("qiskit") {
            let overlap: Complex64 = got
                .iter()
                .zip(&wanted)
                .map(|(z, w)| Complex64::new(z.re.into(), z.im.into()) * w.conj())
                .sum();
            wanted.iter_mut().for_each(|amplitude| *amplitude *= Complex64::cis(overlap.arg()));
        }
        assert!(distance(&got, &wanted) < 1e-5, "{file:?}: {}", distance(&got, &wanted));
        let values: BTreeMap<String, f64> =
            serde_json::from_slice(&std::fs::read(file.with_extension("json")).unwrap()).unwrap();
        for (label, wanted) in values {
            let got = state.expectation(&Pauli::parse(&label, circuit.qubits()).unwrap()).unwrap();
            assert!((got - wanted).abs() < 1e-6, "{file:?} {label}: {got}, not {wanted}");
        }
    }
}

#[test]
fn the_fourier_transform_of_a_basis_state_is_a_plane_wave_fused_or_not() {
    let (circuit, mut bench) = (Circuit::qft(7, 45).unwrap(), bench());
    let wave: Vec<_> =
        (0..128).map(|k| Complex64::cis(TAU * f64::from(45 * k) / 128.0) / 128f64.sqrt()).collect();
    let passes = [false, true].map(|no_fusion| {
        let mut options = Options::default();
        (options.no_fusion, options.no_skip) = (no_fusion, no_fusion);
        let mut state = simulate(&mut bench, &circuit, &options);
        assert!(distance(&state.amplitudes(0..128).unwrap(), &wave) < 1e-6);
        assert_eq!(state.report().evidence, Evidence::Modelled);
        state.report().passes
    });
    assert!(passes[1] == circuit.gate_count() && passes[0] * 5 < passes[1], "{passes:?}");
}

#[test]
fn a_deep_circuit_keeps_its_norm_and_can_be_undone() {
    let mut circuit = Circuit::new(7).unwrap();
    let (forth, back) = ((0..1500).map(|step| (step, 1.0)), (0..1500).rev().map(|step| (step, -1.0)));
    for (step, sign) in forth.chain(back) {
        let angle = sign * 3.0 * (step as f64).sin();
        circuit.push(["rxx", "cry", "rzx"][step % 3], &[angle], &[step % 7, (step + 3) % 7]).unwrap();
    }
    let mut bench = bench();
    let mut state = simulate(&mut bench, &circuit, &pinned([5, 11, 4, 8]));
    assert!(state.report().fused_gates > 300 && (state.report().norm.unwrap() - 1.0).abs() < 1e-5);
    let mut ground = vec![Complex64::ZERO; 128];
    ground[0] = Complex64::ONE;
    assert!(distance(&state.amplitudes(0..128).unwrap(), &ground) < 1e-5);
}

/// The same gates on any five qubits, given in ascending order.
fn tilted(qubits: usize, on: [usize; 5]) -> Circuit {
    let mut circuit = Circuit::new(qubits).unwrap();
    for (at, qubit) in on.into_iter().enumerate() {
        circuit.push("u3", &[0.9 + 0.3 * at as f64, 1.0, 2.0], &[qubit]).unwrap();
    }
    circuit.push("cx", &[], &[on[4], on[0]]).unwrap();
    circuit
}

#[test]
fn samples_follow_the_probabilities_and_the_seed() {
    const SHOTS: usize = 200_000;
    let mut bench = bench();
    let mut state = simulate(&mut bench, &tilted(5, [0, 1, 2, 3, 4]), &Options::default());
    let samples = state.sample(SHOTS, 1).unwrap();
    let chi_squared: f64 = (state.amplitudes(0..32).unwrap().iter().zip(0..))
        .map(|(amplitude, index)| {
            let expected = f64::from(amplitude.norm_sqr()) * SHOTS as f64;
            (samples.iter().filter(|&&sample| sample == index).count() as f64 - expected).powi(2) / expected
        })
        .sum();
    // The 0.1% and 99.9% points, at 31 degrees of freedom.
    assert!((12.2..61.1).contains(&chi_squared), "{chi_squared}");
    assert_eq!(state.sample(100, 1).unwrap(), samples[..100]);
    assert_ne!(state.sample(100, 2).unwrap(), samples[..100]);
    drop(state);

    // A state this large is sampled by a kernel, which must draw what the host did.
    let spread = [0, 4, 10, 11, 22];
    let mut large = simulate(&mut bench, &tilted(23, spread), &Options::default());
    let widened =
        |sample: &u64| spread.iter().enumerate().map(|(bit, qubit)| (sample >> bit & 1) << qubit).sum();
    assert_eq!(large.sample(100, 1).unwrap(), samples[..100].iter().map(widened).collect::<Vec<u64>>());
    assert_eq!(large.report().kernels.len(), 3);
}

#[test]
fn a_state_too_large_for_the_chip_is_refused_by_the_plan() {
    let bench = bench();
    let plan = |qubits| {
        Plan::new(&bench, &Circuit::ghz(qubits).unwrap(), &Options::default())
            .map(|plan| plan.report().passes)
    };
    assert!(plan(32).unwrap() > 0);
    assert!(matches!(plan(33), Err(PqsimError::TooLarge { qubits: 33, .. })));
}

#[test]
fn counts_of_circuits_that_measure_as_they_go_are_aers() {
    const SHOTS: usize = 40_000;
    let (folder, mut bench) = (tempfile::tempdir().unwrap(), bench());
    script("aer_peer.py", &[folder.path().as_os_str(), SHOTS.to_string().as_ref()]);
    for file in ["teleport.qasm", "reuse.qasm"].map(|name| folder.path().join(name)) {
        let circuit = Circuit::read_qasm(&file).unwrap();
        let (ours, _) = circuit.counts(&mut bench, &Options::default(), SHOTS, 1, |_| ()).unwrap();
        let theirs: BTreeMap<String, usize> =
            serde_json::from_slice(&std::fs::read(file.with_extension("json")).unwrap()).unwrap();
        assert!(ours.keys().eq(theirs.keys()), "{ours:?} {theirs:?}");
        let chi_squared: f64 = ours
            .values()
            .zip(theirs.values())
            .map(|(a, b)| a.abs_diff(*b).pow(2) as f64 / (a + b) as f64)
            .sum();
        // With 7 degrees of freedom, chance gives more once in 10,000 times.
        assert!(chi_squared < 30.0, "{ours:?} {theirs:?}");
        assert!(Plan::new(&bench, &circuit, &Options::default()).unwrap().run(&mut bench, |_| ()).is_err());
    }
}
