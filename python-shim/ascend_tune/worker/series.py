"""Many launches of one program on the same tensors, where binding would take longer than the kernel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .machine import Machine
from .program import Program, Stage, bind, function

INT32 = range(-(2**31), 2**31)


class Repeated:
    """One stage, bound once. On a GPU, a launch that needs no new binary goes round Triton's JIT."""

    def __init__(self, machine: Machine, program: Program, stage: Stage, tensors: Mapping[str, Any]) -> None:
        machine.prepare_triton()
        self.kernel, self.grid = function(program, stage), (*stage["grid"], 1, 1)[:3]
        self.arguments = bind(program, stage, tensors, program["scalars"])
        self.options = machine.accepted(stage["options"])
        self.scalars = {name: kind["scalar"] for name, kind in stage["arguments"].items() if "scalar" in kind}
        self.binaries: dict[tuple[Any, ...], Any] | None = None
        if machine.kind == "cuda" and all(map(self.can_be_passed, self.kernel.params)):
            self.binaries = {}
            self.varying = [
                (p.name, p.do_not_specialize) for p in self.kernel.params if p.name in self.scalars
            ]

    def can_be_passed(self, parameter: Any) -> bool:
        import triton

        # Before 3.3, a compiled kernel is not passed its constants.
        takes_constants = tuple(map(int, triton.__version__.split(".")[:2])) >= (3, 3)
        is_fixed_constant = takes_constants and parameter.name not in self.scalars
        return parameter.name in self.arguments and (is_fixed_constant or not parameter.is_constexpr)

    def launch(self, scalars: Mapping[str, Any]) -> None:
        arguments = self.arguments
        for parameter, name in self.scalars.items():
            arguments[parameter] = scalars[name]
        if self.binaries is None:
            self.kernel[self.grid](**arguments, **self.options)
            return
        key = tuple([specialisation(arguments[name], is_spared) for name, is_spared in self.varying])
        if key in self.binaries:
            self.binaries[key](*map(arguments.__getitem__, self.kernel.arg_names))
        else:
            self.binaries[key] = self.kernel[self.grid](**arguments, **self.options)[self.grid]


def specialisation(value: Any, is_spared: bool) -> Any:
    """Equal for two scalars only if Triton gives them one binary."""
    if type(value) is float:
        return float
    if type(value) is not int:
        return repr(value)
    return value in INT32 if is_spared else (value in INT32, value == 1, value % 16 == 0)
