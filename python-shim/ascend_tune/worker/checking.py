"""Runs a program once and measures how far it is from its reference. Rust decides what passes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import HostArrays
from .operands import POISON, Operand, Operands, make_inputs
from .program import Program, itemsize, load_module, wanted

# The reference's result for the latest inputs, which every configuration of a sweep shares.
_expected: dict[str, dict[str, Any]] = {}


def operations(store: Operands) -> dict[str, Callable[..., Any]]:
    on_store: list[Callable[..., Any]] = [check, expect, initial_memory, set_baseline]
    bound = {operation.__name__: functools.partial(operation, store) for operation in on_store}
    return {**bound, "given_inputs": given_inputs}


def initial_memory(store: Operands, program: Program) -> bytes:
    """Every tensor as a launch finds it, end to end, for the simulator."""
    operands = store.of(program).values()
    for operand in operands:
        operand.reset()
    return b"".join(store.machine.to_host(operand.memory[operand.inside]) for operand in operands)


def expect(store: Operands, program: Program) -> None:
    """Runs the reference by itself, so that its errors are not laid to the kernel."""
    reference_result(store, program, store.of(program))


def given_inputs(program: Program, names: list[str]) -> dict[str, list[int]]:
    """Those of the integer tensors `names` that the reference's `inputs` makes, in row-major order."""
    made = make_inputs(program)
    return {name: np.asarray(made[name], np.int64).ravel().tolist() for name in names if name in made}


def run(store: Operands, program: Program, memory: bytes | None) -> dict[str, Operand]:
    """Launches `program`, or takes the `memory` that the simulator left in its place."""
    operands = store.of(program)
    for operand in operands.values():
        operand.reset()
    if memory is None:
        store.launcher(program, operands)()
        store.machine.synchronize()
        return operands
    left = np.frombuffer(memory, np.uint8)
    for operand in operands.values():
        inside = operand.memory[operand.inside]
        store.machine.copy(inside, left[: len(inside)])
        left = left[len(inside) :]
    return operands


def check(
    store: Operands, program: Program, baseline: Program | None, payload: bytes | None = None
) -> dict[str, Any]:
    arrays = store.arrays
    if baseline:
        expected = baseline_result(store, baseline)
    else:
        expected = reference_result(store, program, store.of(program))
    operands = run(store, program, payload)
    errors = {}
    for name, operand in operands.items():
        if operand.tensor["role"] in ("out", "inout"):
            if name not in expected:
                raise KeyError(f"reference() gives no value for the output {name}")
            found = arrays.read(arrays.snapshot(operand.memory)[operand.inside], operand.tensor)
            errors[name] = distance(arrays.exact(found), expected[name].reshape(found.shape))
    damaged = [name for name, operand in operands.items() if is_damaged(arrays, operand)]
    for operand in operands.values():
        operand.reset()
    return {"errors": errors, "damaged": damaged}


def reference_result(store: Operands, program: Program, operands: dict[str, Operand]) -> dict[str, Any]:
    reference = load_module(program["reference"]).reference
    plain = {**program["values"], **program["scalars"]}
    used = wanted(reference, {**plain, **{name: operand.key for name, operand in operands.items()}})
    key = repr((program["reference"], used))
    if key not in _expected:
        _expected.clear()
        arrays = store.arrays if program["portable_reference"] else HostArrays(store.machine)
        inputs = {
            name: arrays.read(arrays.snapshot(operand.initial)[operand.inside], operand.tensor)
            for name, operand in operands.items()
            if operand.initial is not None and name in used
        }
        results = reference(**wanted(reference, {**plain, **inputs, "xp": arrays.xp}))
        _expected[key] = {name: store.arrays.exact(values) for name, values in results.items()}
    return _expected[key]


def set_baseline(store: Operands, baseline: Program, payload: bytes | None = None) -> None:
    """Runs the baseline of the next checks, or takes the simulator's result for it."""
    _expected.clear()
    baseline_result(store, baseline, payload)


def baseline_result(store: Operands, baseline: Program, memory: bytes | None = None) -> dict[str, Any]:
    key, arrays = repr(baseline), store.arrays
    if key not in _expected:
        _expected.clear()
        try:
            operands = run(store, baseline, memory)
        except Exception as error:
            raise RuntimeError(f"the default configuration, which checks need, fails: {error}") from None
        _expected[key] = {
            name: arrays.exact(arrays.read(arrays.snapshot(operand.memory)[operand.inside], operand.tensor))
            for name, operand in operands.items()
            if operand.tensor["role"] in ("out", "inout")
        }
    return _expected[key]


def where(kept: Any, values: Any) -> Any:
    """Zero elsewhere. Assigning through a mask is slow on an NPU."""
    return values.masked_fill(~kept, 0) if hasattr(values, "masked_fill") else np.where(kept, values, 0)


def distance(found: Any, expected: Any, noise: float = 0.0) -> dict[str, float] | None:
    """Relative errors in the Frobenius and the maximum norm. None where NaN or infinity is out of place."""
    agreed = (found == expected) | ((found != found) & (expected != expected))
    difference = where(~agreed, abs(found - expected))
    if noise:
        difference = where(~(difference <= noise), difference)
    size = where(abs(expected) < math.inf, abs(expected))
    if not math.prod(size.shape):
        return {"relative": 0.0, "worst": 0.0}
    largest = float(size.max()) or 1.0
    difference /= largest
    size /= largest
    norm = math.sqrt(float((size * size).sum())) or 1.0
    errors = {
        "relative": math.sqrt(float((difference * difference).sum())) / norm,
        "worst": float(difference.max()),
    }
    return errors if all(map(math.isfinite, errors.values())) else None


def is_damaged(arrays: HostArrays, operand: Operand) -> bool:
    """Whether a byte changed that the tensor's role does not let a kernel change."""
    raw, role = arrays.snapshot(operand.memory), operand.tensor["role"]
    if role == "in":
        return bool((raw != arrays.snapshot(operand.initial)).any())
    if role == "counters" and bool(raw[operand.inside].any()):
        return True
    if operand.tensor["data"]:
        # The gaps of a recorded tensor hold its neighbours' data.
        raw[operand.inside] = POISON
    as_bits = operand.tensor.copy()
    as_bits["dtype"] = f"int{8 * itemsize(operand.tensor['dtype'])}"
    arrays.elements(raw[operand.inside], as_bits)[...] = -1
    return bool((raw != POISON).any())
