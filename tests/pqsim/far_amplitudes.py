"""Runs the rendered kernels on a state of 34 qubits, of which only a few pages are ever touched.

The state is a sparse file. A small state's high qubits are moved up, so the references give the answers.
Arguments: the templates' folder, a folder with the three rendered kernels, and statevector's values as JSON.
"""

import importlib.util
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from triton.runtime.interpreter import interpreter_builder
from worker.host import Host
from worker.interpreter import mend_interpreter

QUBITS = 34
templates, rendered, values = Path(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3])
mend_interpreter()
machine, rng = Host(), np.random.default_rng(0)
state = np.memmap(rendered / "state", np.float32, "w+", shape=(2**QUBITS, 2))


def module(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def launch(name: str, programs: int, *arguments: Any) -> None:
    def passed(argument: Any) -> Any:
        return (
            machine.pointer(argument, argument.dtype.name.replace("float", "fp"))
            if np.ndim(argument)
            else argument
        )

    getattr(module(rendered / f"{name}.py"), name)[(programs,)](*map(passed, (state, *arguments)))


def gates_reach_the_highest_qubits() -> None:
    reference, small = module(templates / "statevector/reference.py"), values["TILE"] + 3
    run = values["RUN"]

    def moved(index: Any) -> Any:
        return index % 2**run + (index >> run << run + QUBITS - small)

    made = reference.inputs(rng, small, **values)
    before = rng.uniform(-1, 1, (2**small, 2))
    state[moved(np.arange(2**small))] = before
    layout = moved(made["layout"])
    layout[3, 1:] = made["layout"][3, 1:]
    launch("statevector", 3, made["gates"].astype(np.float32), layout, made["routes"].astype(np.int32))
    sizes = {name: values[name] for name in ("WIDTH", "TILE", "leading")}
    wanted = reference.reference(np, before, **made, **sizes)["state"]
    np.testing.assert_allclose(state[moved(np.arange(2**small))], wanted, atol=1e-5)


def the_last_chunk_is_sampled_and_summed() -> None:
    chunks = state.reshape(-1, 4096)
    last = len(chunks) - 1
    chunks[0], chunks[last] = 2, 0
    chunks[last, 777] = 3
    picks = np.zeros(1, np.float32)
    launch("statevector_sample", 1, np.array([last], np.int32), np.ones(1, np.float32), picks, 1)
    assert picks[0] == 777

    # One program, told that there are many, takes the first chunk and the last.
    interpreter_builder.set_grid_dim = lambda *_: setattr(interpreter_builder, "grid_dim", (last, 1, 1))
    sums, partners = np.zeros(len(chunks), np.float32), np.append(np.arange(4096), last).astype(np.int32)
    launch("statevector_pauli", 1, np.ones(4096, np.float32), partners, sums, len(chunks))
    assert (sums[0], sums[last]) == (6, 6)


gates_reach_the_highest_qubits()
the_last_chunk_is_sampled_and_summed()
