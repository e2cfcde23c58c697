"""One launch as the plain data of src/kernel/recorded.rs."""

from __future__ import annotations

import functools
import hashlib
import inspect
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .memory import Allocation, allocations, is_tensor, type_name
from .source import Source, is_jitted, literal, located, short_path
from .symbolic import Symbol, Uncapturable, plain, trace
from .wrappers import Wrapped, settings_of

VERSION = 1
TYPES = ("float16", "bfloat16", "float32", "float64", "bool")
TYPES += tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))  # type: ignore[assignment]
# What Triton's JIT takes beside the kernel's arguments and the compiler's options.
LAUNCH_KEYWORDS = ("debug", "stream", "device_type", "device")
LARGEST_FP32 = 3.4028234663852886e38


def unwrapped(value: Any) -> Any:
    value = value.value if type(value).__name__ == "constexpr" else value
    return value.item() if type(value).__module__ == "numpy" else value


def is_plain(value: Any) -> bool:
    is_number = type(value) in (int, float) and abs(value) < 2**63
    return is_number or type(value) in (bool, str)


def constant_names(jitted: Any) -> list[str]:
    parameters = inspect.signature(jitted.fn).parameters.values()
    return [parameter.name for parameter in parameters if "constexpr" in str(parameter.annotation)]


def about_function(jitted: Any, helpers: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """`helpers` are jitted functions that are passed to it."""
    source = Source(jitted, marks_lines=True)
    for helper in (helpers or {}).values():
        source.add(helper.fn.__name__, helper)
    lost = ", ".join(source.lost)
    return {
        "version": VERSION,
        "function": jitted.fn.__name__,
        "module": jitted.fn.__module__,
        "file": short_path(jitted.fn),
        "line": located(jitted.fn)[1],
        "source": source.text,
        "files": {file: hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in source.files},
        "obstacle": f"it uses {lost}, which is no constant or jitted function" if lost else None,
        "python": sys.executable,
        "search_path": [entry for entry in sys.path if not Path(entry, "ascend_tune_embedded").is_dir()],
    }


about_plain_function = functools.lru_cache(maxsize=None)(about_function)


class Description:
    """`keywords` are those that reach the jitted function under the first of `configs`."""

    def __init__(self, call: Wrapped, configs: list[Any], keywords: dict[str, Any]) -> None:
        self.call, jitted = call, call.jitted
        parameters = inspect.signature(jitted.fn).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self.values = {name: unwrapped(value) for name, value in {**defaults, **call.named(keywords)}.items()}
        self.memory: list[Allocation] = []
        helpers = {name: value for name, value in self.values.items() if is_jitted(value)}
        self.document = dict(about_function(jitted, helpers) if helpers else about_plain_function(jitted))
        try:
            self.add_configs(configs, keywords)
            self.add_arguments()
        except Uncapturable as error:
            self.document["obstacle"] = str(error)

    def add_configs(self, configs: list[Any], keywords: dict[str, Any]) -> None:
        import triton

        names, blank = self.call.jitted.arg_names, triton.Config({}).all_kwargs()
        rows = [{name: unwrapped(value) for name, value in settings_of(c).items()} for c in configs]
        # What the caller passes stands, and what no configuration changes is Triton's own default.
        given = self.call.keywords({}, self.call.tuner)
        kept = {
            name
            for row in rows
            for name, value in row.items()
            if name not in given and (name, value) not in blank.items()
        }
        kept = {name for name in kept if all(is_plain(row.get(name, 0)) for row in rows)}
        self.listed = [{name: row[name] for name in row if name in kept} for row in rows]
        self.first = rows[0] if rows else {}
        options = {name: unwrapped(value) for name, value in keywords.items() if name not in names}
        options = {
            name: value
            for name, value in options.items()
            if is_plain(value)
            and name not in (*LAUNCH_KEYWORDS, *kept)
            and (name in given or name not in blank)
        }
        self.document.update(
            listed=self.listed,
            options=options,
            autotune_key=self.call.key(),
            list_name=getattr(self.call.tuner, "config_op_name", None),
        )

    def evaluate(self, tuned: Mapping[str, Any]) -> dict[str, Any]:
        """All the arguments, and under `None` the grid, if the parameters and constants in `tuned` change."""
        changed = {name: value for name, value in tuned.items() if name not in self.first}
        meta = {**self.values, **self.call.named(self.call.keywords({**self.first, **tuned})), **changed}
        grid = self.call.grid(meta) if callable(self.call.grid) else self.call.grid
        sizes = [size if isinstance(size, Symbol) else int(size) for size in grid]
        return {**meta, "": sizes}

    def dependents(self, tuned: list[str]) -> dict[str, str]:
        """The grid, under no name, and each argument that follows from `tuned`, as expressions."""
        derived = [name for layer in self.call.layers for name in getattr(layer, "values", None) or ()]
        found = {name: trace(lambda at, name=name: self.evaluate(at)[name], tuned) for name in ["", *derived]}  # type: ignore[misc]
        varying = {name: value for name, value in found.items() if not name or isinstance(value, Symbol)}
        return {name: plain(value) for name, value in varying.items() if name not in tuned}

    def tabulated(self, tuned: list[str]) -> dict[str, str]:
        """The same from a run for each listed configuration, for callbacks that do more than arithmetic."""
        rows = {
            plain([row.get(name, 0) for name in tuned]): self.evaluate(row) for row in self.listed or [{}]
        }
        first, expressions = next(iter(rows.values())), {}
        for name in ["", *self.call.jitted.arg_names]:
            others = {
                at: row[name]
                for at, row in rows.items()
                if row[name] is not first[name] and row[name] != first[name]
            }
            if name not in tuned and (others or not name):
                tests = (
                    f"{plain(value)} if [{', '.join(tuned)}] == {at} else " for at, value in others.items()
                )
                expressions[name] = "".join(tests) + plain(first[name])
        return expressions

    def add_arguments(self) -> None:
        names, constants = self.call.jitted.arg_names, constant_names(self.call.jitted)
        tuned = [name for name in names if any(name in row for row in self.listed)]
        derived = {name for layer in self.call.layers for name in getattr(layer, "values", None) or ()}
        sizes = [
            name
            for name in constants
            if type(self.values.get(name)) is int and name not in (*tuned, *derived)
        ]
        expressions = None
        for free in (tuned + sizes, tuned):
            try:
                expressions = expressions or self.dependents(free)
            except Uncapturable:
                continue
        self.document.update(is_closed=expressions is None)
        expressions = expressions or self.tabulated(tuned)
        self.document["grid"] = expressions.pop("")

        self.memory = allocations(
            {name: self.values[name] for name in names if is_tensor(self.values.get(name))}
        )
        arguments: dict[str, Any] = {name: {"expression": text} for name, text in expressions.items()}
        for place, allocation in enumerate(self.memory):
            for name, tensor in allocation.members.items():
                if type_name(tensor) not in TYPES:
                    raise Uncapturable(f"`{name}` holds {type_name(tensor)}, which a capture cannot")
                pointer = {
                    "tensor": place,
                    "offset": tensor.data_ptr() - allocation.start,
                    "dtype": type_name(tensor),
                }
                arguments[name] = {"pointer": pointer}
        for name in (name for name in names if name not in (*tuned, *arguments)):
            arguments[name] = self.argument(name, name in constants)
        ordered = {name: arguments[name] for name in names if name in arguments}
        self.document.update(arguments=ordered, tensors=[allocation.describe() for allocation in self.memory])

    def argument(self, name: str, is_constant: bool) -> dict[str, Any]:
        if name not in self.values:
            raise Uncapturable(f"the launch gives `{name}` no value")
        value = self.values[name]
        if type(value) is float and not is_constant:
            # JSON has no infinity, and the largest number does as well.
            return {"scalar": 0.0 if math.isnan(value) else max(-LARGEST_FP32, min(LARGEST_FP32, value))}
        if is_plain(value) and type(value) is not str:
            return {"constant" if is_constant else "scalar": value}
        spelt = value.fn.__name__ if is_jitted(value) else literal(value)
        if spelt is None:
            raise Uncapturable(f"`{name}` is a {type(value).__name__}, which a capture cannot hold")
        return {"python": spelt}
