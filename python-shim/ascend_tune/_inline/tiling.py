"""Triton-Ascend's `hints`: which parameters cut which axes, for a kernel that lists no configurations."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from typing import Any, TypedDict

from .. import _native
from .kernel import Call, Kernel, is_size
from .space import make_config

# Triton-Ascend names the entries of a list `key` so, in order.
AXIS_NAMES = ("x", "y", "z", "w", "v", "t")
SWITCHES = ("enable_ascend_autotune", "auto_gen_config")
ROLES = {"split_params": "block", "tiling_params": "tile"}
# The source shows which axis is contiguous and which is reduced.
ADVICE = (
    *("low_dims", "low_dim_axes", "reduction_axes", "persistent_reduction", "dual_reduction"),
    *("kernel_type", "vv_parser_v2_mode", "tunable_parameter"),
)


class Axis(TypedDict):
    name: str
    size: int
    tile: str | None
    block: str | None
    whole: bool


class Tiling:
    def __init__(self, kernel: Kernel, axis_names: Collection[str], hints: Mapping[str, Any]) -> None:
        self.kernel = kernel
        self.is_asked = any(hints.get(name) for name in (*SWITCHES, *ROLES))
        known = (*SWITCHES, *ROLES, *ADVICE, "axes")
        #: Any other hint gives values to try for a parameter or a compile option.
        self.ranges = {name: values for name, values in hints.items() if name not in known}
        for name, values in self.ranges.items():
            if not isinstance(values, (list, tuple, range)) or not values:
                raise _native.InputError(f"there is no hint `{name}`: {_native.hint(name, list(known))}")
        axes = hints.get("axes") if isinstance(hints.get("axes"), Mapping) else None
        named = axes.items() if axes else zip(axis_names, kernel.key)
        arguments = {axis.removeprefix("r"): name for axis, name in named}
        #: The argument that holds the size of each hinted parameter's axis.
        self.hinted: dict[str, str] = {}
        for role in ROLES:
            for axis, parameter in (hints.get(role) or {}).items():
                if axis.removeprefix("r") not in arguments:
                    hint = _native.hint(axis, list(arguments))
                    raise _native.InputError(f"{role} names the axis `{axis}`, which key does not: {hint}")
                self.hinted[kernel.parameters(role, [parameter])[0]] = arguments[axis.removeprefix("r")]

    def axes(self, call: Call) -> list[Axis]:
        kernel, flow = self.kernel, self.kernel.flow
        given = {
            *call.named,
            *kernel.heuristics,
            *self.ranges,
            *(kernel.defaults.keys() - self.hinted.keys()),
        }
        free = [name for name in kernel.names if name not in given]
        if lost := [name for name in free if name not in {*flow.tiles, *flow.steps, *self.hinted}]:
            raise _native.InputError(
                f"{kernel.name} does not use {', '.join(lost)} as a tile size, so pass it"
            )
        axes = [self.axis(call, name) for name in free if name in flow.tiles]
        for block in (name for name in free if name not in flow.tiles):
            alone = self.axis(call, block)
            open_axes = [axis for axis in axes if axis["tile"] and not axis["block"]]
            looped = [axis for axis in open_axes if flow.loops_over(block, axis["tile"] or "")]
            alike = [axis for axis in open_axes if axis["name"] == alone["name"]]
            if inner := (alike if block in self.hinted else looped):
                inner[0]["block"] = block
            else:
                axes.append(alone)
        return axes

    def axis(self, call: Call, parameter: str) -> Axis:
        flow = self.kernel.flow
        bounds = sorted(flow.bounds(parameter), key=lambda name: name not in call.sizes)
        guesses = [self.hinted.get(parameter, ""), *bounds, *sorted(call.sizes, key=lambda n: -call.sizes[n])]
        name = next((name for name in guesses if is_size(call.named.get(name))), "")
        is_tile = parameter in flow.tiles
        return Axis(
            name=name,
            size=call.named.get(name, 1),
            tile=parameter if is_tile else None,
            block=None if is_tile else parameter,
            whole=is_tile and parameter not in flow.steps,
        )

    def configs(self, call: Call) -> list[Any]:
        itemsize = max((tensor.element_size() for tensor in call.tensors.values()), default=4)
        axes = self.axes(call)
        tilings = json.loads(_native.tilings(json.dumps(axes), itemsize, call.host.chip)) if axes else [{}]
        return [make_config(tiling) for tiling in tilings]
