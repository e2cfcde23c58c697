"""Fills a folder with circuits as Qiskit writes them, and adds Qiskit's state to every circuit there.

Each NAME.qasm gets NAME.npy (complex128) and NAME.json (some Pauli strings' expectation values).
"""

import json
import sys
from pathlib import Path

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm2, qasm3
from qiskit.circuit import library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Pauli, Statevector, random_unitary

rng = np.random.default_rng(7)


def scrambled(qubits: int) -> QuantumCircuit:
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits):
        circuit.u(*rng.uniform(0, 3, 3), qubit)
    return circuit


def every_builtin_gate() -> str:
    """With no definitions, so that our own matrices are what is compared."""
    lines = [qasm2.dumps(scrambled(6))]
    for gate in BUILTIN:
        angles = ",".join(str(rng.integers(1, 6)) for _ in range(gate.num_params))
        qubits = ",".join(f"q[{qubit}]" for qubit in rng.permutation(6)[: gate.num_qubits])
        lines.append(f"{gate.name}({angles}) {qubits};")
    return "\n".join(lines)


def several_registers() -> QuantumCircuit:
    data, work = QuantumRegister(9, "data"), QuantumRegister(5, "work")
    bits = ClassicalRegister(5, "bits")
    circuit = QuantumCircuit(data, work, bits).compose(scrambled(14))
    circuit.mcx(data[:5], work[4])
    circuit.barrier()
    circuit.unitary(random_unitary(8, seed=1), [data[8], work[0], data[1]])
    circuit.append(library.QFTGate(5), work)
    circuit.delay(160, data[0])
    circuit.measure(work, bits)
    return circuit


standard = library.get_standard_gate_name_mapping()
ADDED = [standard[name] for name in ("r", "cs", "csdg", "iswap", "ryy", "rzx", "ecr", "ccz")]
BUILTIN = [
    *(gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name != "delay"),
    *(
        qasm2.CustomInstruction(g.name, len(g.params), g.num_qubits, g.base_class, builtin=True)
        for g in ADDED
    ),
]


def main(folder: Path) -> None:
    (folder / "every_gate.qasm").write_text(every_builtin_gate())
    ansatz = library.efficient_su2(14, reps=2, entanglement="circular")
    made = {
        "qiskit_random": random_circuit(14, 10, max_operands=4, seed=3),
        "qiskit_one_qubit": random_circuit(1, 8, seed=4),
        "qiskit_volume": library.quantum_volume(15, 4, seed=5),
        "qiskit_ansatz": ansatz.assign_parameters(rng.uniform(-3, 3, ansatz.num_parameters)),
        "qiskit_registers": several_registers(),
    }
    for name, circuit in made.items():
        qasm2.dump(circuit, folder / f"{name}.qasm")
    for name in ("qiskit_random", "qiskit_registers"):
        made[f"{name}_3"] = made[name]
        (folder / f"{name}_3.qasm").write_text(qasm3.dumps(made[name]))
    for path in sorted(folder.glob("*.qasm")):
        circuit = made[path.stem] if path.stem in made else qasm2.load(path, custom_instructions=BUILTIN)
        state = Statevector(circuit.remove_final_measurements(inplace=False))
        np.save(path.with_suffix(".npy"), state.data)
        labels = ["".join(rng.choice(list(letters), circuit.num_qubits)) for letters in ["IZ", *["IXYZ"] * 7]]
        values = {label: state.expectation_value(Pauli(label)).real for label in labels}
        path.with_suffix(".json").write_text(json.dumps(values))


main(Path(sys.argv[1]))
