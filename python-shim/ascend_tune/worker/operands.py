"""A program's tensors for checking and timing: seeded, between guard bands, and kept for the next program."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import GpuArrays, HostArrays, is_float
from .machine import Machine, launcher
from .program import Program, Tensor, itemsize, load_module, wanted

GUARD_BYTES = 16384
# All ones is NaN in every floating-point type, so a read of it shows in the result.
POISON = 0xFF


def inputs_function(program: Program) -> Callable[..., Any]:
    return getattr(load_module(program["reference"]), "inputs", lambda: {})


def make_inputs(program: Program) -> dict[str, Any]:
    """The inputs that the kernel's `reference.py` makes itself."""
    inputs = inputs_function(program)
    return dict(inputs(**wanted(inputs, {**program["values"], "rng": np.random.default_rng(0), "xp": np})))


class Operand:
    def __init__(self, machine: Machine, tensor: Tensor, key: str) -> None:
        self.machine, self.tensor, self.key = machine, tensor, key
        span = 1 + sum((size - 1) * stride for size, stride in zip(tensor["shape"], tensor["strides"]))
        size = 0 if 0 in tensor["shape"] else span * itemsize(tensor["dtype"])
        self.inside = slice(GUARD_BYTES, GUARD_BYTES + size)
        self.memory = machine.allocate(size + 2 * GUARD_BYTES)
        self.pointer = machine.pointer(self.memory[self.inside], tensor["dtype"])
        self.initial: Any = None
        self.reset()

    def set_input(self, arrays: HostArrays, values: Any) -> None:
        raw = arrays.snapshot(self.memory)
        arrays.write(raw[self.inside], self.tensor, values)
        self.initial = self.machine.allocate(len(raw))
        self.machine.copy(self.initial, raw)
        self.reset()

    def set_recorded(self, file: str) -> None:
        self.machine.copy(self.memory[self.inside], np.fromfile(file, np.uint8))
        self.initial = self.machine.allocate(len(self.memory))
        self.machine.copy(self.initial, self.memory)

    def reset(self) -> None:
        if self.initial is not None:
            self.machine.copy(self.memory, self.initial)
            return
        self.machine.fill(self.memory, POISON)
        if self.tensor["role"] == "counters":
            self.machine.fill(self.memory[self.inside], 0)


class Operands:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.arrays = GpuArrays(machine) if machine.kind == "cuda" else HostArrays(machine)
        # The rest of the memory is left to the reference, which takes FP64 copies.
        self.budget_bytes = machine.free_bytes() // 8
        self.kept: dict[str, Operand] = {}
        self.made_by: dict[str, set[str]] = {}

    def of(self, program: Program) -> dict[str, Operand]:
        recipe = repr((hash(program["reference"]), wanted(inputs_function(program), program["values"])))
        made: dict[str, Any] = {}

        def make() -> dict[str, Any]:
            if not made:
                made.update(make_inputs(program))
            return made

        if recipe not in self.made_by:
            self.made_by[recipe] = set(make())
        custom = self.made_by[recipe]
        keys = [repr(tensor) + (recipe if tensor["name"] in custom else "") for tensor in program["tensors"]]
        self.evict(keep=keys)
        for key, tensor in zip(keys, program["tensors"]):
            operand = self.kept.pop(key, None)
            if operand is None:
                operand = Operand(self.machine, tensor, key)
                if tensor["data"]:
                    operand.set_recorded(tensor["data"])
                elif tensor["role"] in ("in", "inout"):
                    values = make()[tensor["name"]] if tensor["name"] in custom else self.random(tensor)
                    operand.set_input(self.arrays, values)
            self.kept[key] = operand
        return {tensor["name"]: self.kept[key] for key, tensor in zip(keys, program["tensors"])}

    def random(self, tensor: Tensor) -> Any:
        values = self.arrays.uniform(tensor["shape"], zlib.crc32(tensor["name"].encode()))
        return values if is_float(tensor["dtype"]) else values > 0

    def evict(self, keep: list[str]) -> None:
        """Drops the longest unused until the others are within the budget."""
        spare = [key for key in self.kept if key not in keep]
        while sum(len(self.kept[key].memory) for key in spare) > self.budget_bytes:
            del self.kept[spare.pop(0)]

    def launcher(self, program: Program, operands: dict[str, Operand]) -> Callable[[], None]:
        pointers = {name: operand.pointer for name, operand in operands.items()}
        return launcher(self.machine, program, pointers, program["scalars"])
