"""Fills a folder with circuits that measure as they go, as Qiskit writes them, and with Aer's counts of
each."""

import json
import sys
from pathlib import Path

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm2, qasm3
from qiskit_aer import AerSimulator


def teleport() -> QuantumCircuit:
    qubits, read, result = (
        QuantumRegister(3, "q"),
        ClassicalRegister(2, "read"),
        ClassicalRegister(1, "result"),
    )
    circuit = QuantumCircuit(qubits, read, result)
    circuit.ry(1.1, 0)
    circuit.h(1)
    circuit.cx(1, 2)
    circuit.cx(0, 1)
    circuit.h(0)
    circuit.measure([0, 1], read)
    with circuit.if_test((read[1], 1)):
        circuit.x(2)
    with circuit.if_test((read[0], 0)) as otherwise:
        circuit.ry(0.4, 2)
    with otherwise:
        circuit.z(2)
        circuit.h(2)
    circuit.measure(2, result)
    return circuit


def reuse() -> QuantumCircuit:
    bits = ClassicalRegister(3, "c")
    circuit = QuantumCircuit(QuantumRegister(2, "q"), bits)
    for bit in range(3):
        circuit.ry(0.9 + 0.4 * bit, 0)
        circuit.cry(1.3, 0, 1)
        circuit.cx(1, 0)
        circuit.measure(0, bit)
        circuit.reset(bit % 2)
        with circuit.if_test((bits, 1)):
            circuit.h(1)
    return circuit


folder = Path(sys.argv[1])
for name, circuit, dumps in (("teleport", teleport(), qasm3.dumps), ("reuse", reuse(), qasm2.dumps)):
    (folder / f"{name}.qasm").write_text(dumps(circuit))
    counts = AerSimulator(seed_simulator=1).run(circuit, shots=int(sys.argv[2])).result().get_counts()
    (folder / f"{name}.json").write_text(json.dumps(counts))
