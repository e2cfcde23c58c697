"""One call as plain data: its form, which a folder fixes, and its sizes, which make a row of shapes."""

from __future__ import annotations

import ast
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, TypedDict

from .. import _native
from .._inline.candidates import Candidates
from .._inline.host import ASCEND_OPTIONS, CUDA_OPTIONS
from .._inline.kernel import Call, is_size, storable
from .._inline.space import UNSET, Listed
from .._inline.tensors import without_repeats
from .._intercept.source import literal
from .._intercept.symbolic import Symbol, Uncapturable, expression, plain, trace

DTYPES = {"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64", "bool": "int8"}
DTYPES.update({name: name for name in ("int8", "uint8", "int16", "int32", "int64")})
# Integer tensors hold lengths and indices, without which a check shows little. Larger ones are taken for
# data.
MAX_INTEGERS = 1 << 16
RESERVED = frozenset(_native.reserved_names())


class Tensor(TypedDict):
    role: str
    dtype: str
    rank: int


class Parameter(TypedDict):
    #: A list, or an expression.
    values: Any
    default: Any
    #: For a compile option, the kind of chip that has it.
    only_on: str | None


class Form(TypedDict):
    """In expressions, `@name@` stands for a size."""

    function: str
    source: str
    key: list[str]
    constexprs: list[str]
    #: Other names for the arguments whose own a manifest reserves.
    bind: dict[str, str]
    tensors: dict[str, Tensor]
    floats: list[str]
    absent: list[str]
    #: Arguments that are the same in every call, or that heuristics compute from parameters.
    derived: dict[str, str]
    params: dict[str, Parameter]
    rules: list[str]
    #: Tiles that the kernel never steps by, each with the size that it must span.
    spans: dict[str, str]
    grid: str
    tolerance: float


class Row(TypedDict):
    #: Integer arguments by their names, the axes and strides of tensors, and the numbers in callbacks.
    sizes: dict[str, int]
    floats: dict[str, float]
    #: The contents of integer tensors, as nested lists.
    integers: dict[str, Any]
    #: The values of the parameters in each configuration, where these are a list.
    listed: list[list[Any]] | None
    count: int


class Observation:
    def __init__(self, call: Call, candidates: Candidates, tolerance: float | None) -> None:
        self.call, kernel = call, call.kernel
        if kernel.source.lost:
            raise Uncapturable(
                f"it uses {', '.join(kernel.source.lost)}, which is no constant or jitted function"
            )
        self.row = Row(sizes={}, floats={}, integers={}, listed=None, count=0)
        self.form = Form(
            function=kernel.name,
            source=kernel.source.text,
            key=list(call.sizes),
            constexprs=sorted(kernel.constexprs),
            bind={},
            tensors={},
            floats=[],
            absent=[],
            derived={},
            params={},
            rules=[],
            spans={},
            grid="",
            tolerance=_native.tolerance(call.dtypes) if tolerance is None else tolerance,
        )
        self.numbers = itertools.count()
        self.add_space(candidates)
        if taken := RESERVED.intersection([*call.sizes, *self.form["params"], *call.tensors]):
            raise Uncapturable(f"a manifest reserves the name {', '.join(sorted(taken))}")
        given = {**kernel.defaults, **call.named}
        for name in kernel.names:
            if name in kernel.heuristics:
                self.add_argument(name, self.traced(operator.itemgetter(name)))
            elif name in given and name not in self.form["params"] and name not in call.tensors:
                self.add_argument(name, given[name])
        for name, dtype in zip(call.tensors, call.dtypes):
            self.add_tensor(name, dtype)
        known = {*self.form["params"], *self.row["sizes"]}
        self.form["spans"] = {
            tile: size for tile, size in kernel.spanning_tiles.items() if {tile, size} <= known
        }
        grid = self.traced(lambda meta: list(call.grid(meta) if callable(call.grid) else call.grid))
        self.form["grid"] = expression(grid, self.number)

    def traced(self, callback: Callable[[dict[str, Any]], Any]) -> Any:
        return trace(lambda symbols: callback(self.call.meta(symbols)), list(self.form["params"]))

    def number(self, size: int) -> str:
        name = f"number{next(self.numbers)}"
        self.row["sizes"][name] = size
        return f"@{name}@"

    def add_argument(self, parameter: str, value: Any) -> None:
        form, value = self.form, unwrapped(value)
        is_scalar = type(value) is float and parameter not in self.call.kernel.constexprs
        name = parameter
        if parameter in RESERVED:
            name = form["bind"][parameter] = f"given_{parameter}"
        if is_size(value):
            self.row["sizes"][name] = value
        elif value is None:
            form["absent"].append(name)
        elif is_scalar:
            form["floats"].append(name)
            self.row["floats"][name] = value
        elif type(value).__name__ == "dtype" or (type(value) is float and not math.isfinite(value)):
            form["source"] = with_default(form["source"], form["function"], parameter, value)
        else:
            form["derived"][name] = expression(value, self.number if isinstance(value, Symbol) else str)

    def add_tensor(self, name: str, dtype: str) -> None:
        tensor, flow = self.call.named[name], self.call.kernel.flow
        if dtype not in DTYPES or tensor is not self.call.tensors[name]:
            raise Uncapturable(f"`{name}` is no plain tensor of {', '.join(DTYPES)}")
        role = "in" if name not in flow.written else "inout" if name in flow.read else "out"
        role = role if flow.is_complete else "inout"
        if (
            dtype in ("int16", "int32", "int64")
            and role != "out"
            and 0 < math.prod(tensor.shape) <= MAX_INTEGERS
        ):
            self.row["integers"][name] = without_repeats(tensor).tolist()
        axes = list(zip(tensor.shape, tensor.stride())) or [(1, 1)]
        self.form["tensors"][name] = Tensor(role=role, dtype=DTYPES[dtype], rank=len(axes))
        for axis, (size, stride) in enumerate(axes):
            # A broadcast axis holds one element, and an empty tensor is given one.
            self.row["sizes"][f"{name}_size{axis}"] = max(1, int(size)) if stride else 1
            self.row["sizes"][f"{name}_stride{axis}"] = max(1, int(stride))

    def add_space(self, candidates: Candidates) -> None:
        if candidates.tiling.is_asked:
            self.add_tilings(candidates)
        if candidates.tiling.is_asked or not (candidates.configs or candidates.is_pruned):
            for name, values in candidates.ranges.items():
                self.add_parameter(name, values, candidates.default.get(name, values[0]))
            if candidates.where is not None:
                self.form["rules"].append(plain(trace(candidates.restated, list(self.form["params"]))))
        else:
            self.add_list(candidates)
        # A kernel that fits only single-buffered is refused unless the sweep may ask for that.
        if "multibuffer" not in {*self.form["params"], *self.call.named, *self.call.kernel.names}:
            self.add_parameter("multibuffer", [True, False], True)
        for name in sorted(self.call.kwargs.keys() - {*self.call.kernel.names}):
            self.add_parameter(name, [self.call.kwargs[name]], self.call.kwargs[name])

    def add_parameter(self, name: str, values: Any, default: Any) -> None:
        only_on = "ascend" if name in ASCEND_OPTIONS else "cuda" if name in CUDA_OPTIONS else None
        if name in self.call.kernel.names:
            only_on = None
        elif only_on is None:
            return
        if not isinstance(values, str):
            plain(list(values))
            values = [storable(value) for value in values]
        self.form["params"][name] = Parameter(values=values, default=default, only_on=only_on)

    def add_list(self, candidates: Candidates) -> None:
        space = candidates.build(self.call, is_portable=True)
        whole = [config.all_kwargs() for config in candidates.configs]
        points = list(space.defaults())
        first = space.config(points[0]).all_kwargs()
        # From the list before pruning, so that calls of all sizes share a form.
        for name in {**Listed(candidates.configs).domains, **candidates.ranges, **space.domains}:
            values = (
                candidates.ranges.get(name) or [row.get(name, UNSET) for row in whole] or space.domains[name]
            )
            if UNSET not in values:
                self.add_parameter(name, list(dict.fromkeys(values)), None)
        rows = [space.config(point) for point in points]
        suited = [config for config in rows if self.call.spans(config)] or rows
        names = list(self.form["params"])
        self.row["listed"] = [[storable({**first, **c.all_kwargs()}[name]) for name in names] for c in suited]

    def add_tilings(self, candidates: Candidates) -> None:
        """As expressions, since the sizes and the chip may both be others."""
        axes = candidates.tiling.axes(self.call)
        free = [axis["tile"] for axis in axes if axis["tile"] and not axis["whole"]]
        # Together, the default tiles hold about 2048 elements.
        usual = 2 ** (11 // max(1, len(free)))
        for axis in axes:
            tile, block, size = axis["tile"], axis["block"], f"@{axis['name']}@" if axis["name"] else "1"
            span = f"next_pow2({size})"
            if tile and axis["whole"]:
                self.add_parameter(tile, f"[{span}]", span)
            elif tile:
                self.add_parameter(tile, f"powers(1, {span})", f"min({usual}, {span})")
            if block:
                share = f"max({tile or 1}, next_pow2(cdiv({size}, vector_cores)))"
                self.add_parameter(block, f"powers(1, {span})", share)
                self.form["rules"] += [f"{tile} <= {block}"] if tile else []
        if tiles := [axis["tile"] for axis in axes if axis["tile"]]:
            spans = [f"next_pow2(@{axis['name']}@)" for axis in axes if axis["tile"] and axis["name"]]
            self.form["rules"].append(f"{' * '.join(tiles)} >= min(128, {' * '.join(spans) or 1})")
            self.form["rules"] += [f"{' * '.join(free)} * itemsize <= 65536"] if free else []


def unwrapped(value: Any) -> Any:
    value = value.value if type(value).__name__ == "constexpr" else value
    return value.item() if type(value).__module__ == "numpy" else value


def with_default(source: str, function: str, name: str, value: Any) -> str:
    """A value that no manifest can hold becomes the parameter's default, and those after it get one too."""
    module = ast.parse(source)
    definition = next(
        node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == function
    )
    arguments = definition.args
    from_end = len(arguments.args) - [argument.arg for argument in arguments.args].index(name)
    arguments.defaults[:0] = [ast.Constant(None)] * (from_end - len(arguments.defaults))
    arguments.defaults[-from_end] = ast.parse(literal(value) or "None", mode="eval").body
    return ast.unparse(module) + "\n"
