"""The user's kernel, and one call of it."""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from .. import _native
from .._intercept.source import Source, is_jitted, literal
from .._spelling import dtype_name
from .flow import Flow
from .host import Host
from .settings import warn


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def storable(value: Any) -> Any:
    """`value` as a record holds it, the same in every process."""
    value = value.value if type(value).__name__ == "constexpr" else value
    value = value.item() if type(value).__module__ == "numpy" and hasattr(value, "item") else value
    if type(value) in (bool, str) or (type(value) in (int, float) and abs(value) < 2**63):
        return value
    if isinstance(value, (tuple, list)):
        return [storable(item) for item in value]
    return literal(value) or getattr(value, "__name__", None) or str(value)


def code_of(function: Any) -> Any:
    """What tells a callback from another, the same in every process."""
    if isinstance(function, functools.partial):
        plain = [
            *map(literal, function.args),
            *(f"{name}={literal(v)}" for name, v in function.keywords.items()),
        ]
        return [code_of(function.func), *plain]
    try:
        return inspect.getsource(function).strip()
    except (OSError, TypeError):
        return getattr(function, "__qualname__", type(function).__qualname__)


def tensor_of(value: Any) -> Any:
    """The tensor behind an argument, or None."""
    if type(value).__name__ in ("TensorWrapper", "TensorDescriptor"):
        return value.base
    return value if hasattr(value, "data_ptr") else None


def is_size(value: object) -> bool:
    return type(value) is int and 1 <= value < 2**63


class Kernel:
    def __init__(self, fn: Any, key: Sequence[str]) -> None:
        self.fn = self.jitted = fn
        #: Those of each `@triton.heuristics` between the decorator and `@triton.jit`.
        self.heuristics: dict[str, Any] = {}
        self.has_only_heuristics = True
        while not is_jitted(self.jitted):
            if not hasattr(self.jitted, "fn"):
                raise _native.InputError("@autotune goes above @triton.jit, and this function is not jitted")
            self.heuristics.update(getattr(self.jitted, "values", {}))
            self.has_only_heuristics &= type(self.jitted).__name__ == "Heuristics"
            self.jitted = self.jitted.fn
        self.name: str = self.jitted.fn.__name__
        self.is_interpreted = type(self.jitted).__name__ == "InterpretedFunction"
        parameters = inspect.signature(self.jitted.fn).parameters
        self.names = list(parameters)
        self.defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
        self.constexprs = {name for name, p in parameters.items() if "constexpr" in str(p.annotation)}
        self.key = [key] if isinstance(key, str) else list(key or ())
        for name in (name for name in self.key if name not in self.names):
            warn(
                f"key names `{name}`, which {self.name} does not take: {_native.hint(str(name), self.names)}"
            )
        self.key = [name for name in self.key if name in self.names]

    @functools.cached_property
    def fingerprint(self) -> Callable[..., Hashable]:
        """Launches with one fingerprint take one configuration, so it holds the sizes that a tile must
        span."""
        by_value = {*self.key, *self.constexprs, *self.spanning_tiles.values()}
        return _native.Fingerprint([name in by_value for name in self.names], set(self.names) - by_value).of

    def parameters(self, what: str, names: Sequence[str] | None) -> list[str]:
        names = [names] if isinstance(names, str) else list(names or ())
        for name in names:
            if name not in self.names:
                hint = _native.hint(str(name), self.names)
                raise _native.InputError(f"{what} names `{name}`, which {self.name} does not take: {hint}")
        return names

    # These wait for the first call, by when the helpers below the kernel are defined.
    @functools.cached_property
    def source(self) -> Source:
        return Source(self.jitted)

    @functools.cached_property
    def flow(self) -> Flow:
        return Flow(self.jitted.fn)

    @functools.cached_property
    def spanning_tiles(self) -> dict[str, str]:
        """Tiles that the kernel never steps by, each with the size that it must therefore span."""
        tiles = self.flow.tiles - self.flow.steps
        return {tile: bounds[0] for tile in tiles if len(set(bounds := self.flow.bounds(tile))) == 1}


class Call:
    def __init__(
        self, kernel: Kernel, host: Host, grid: Any, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        self.kernel, self.host, self.grid, self.args, self.kwargs = kernel, host, grid, args, kwargs
        self.named = {**dict(zip(kernel.names, args)), **kwargs}
        found = ((name, tensor_of(self.named.get(name))) for name in kernel.names)
        self.tensors = {name: tensor for name, tensor in found if tensor is not None}
        # A reinterpreted tensor has a type of its own.
        self.dtypes = [
            dtype_name(getattr(self.named[name], "dtype", t.dtype)) for name, t in self.tensors.items()
        ]
        given = {**kernel.defaults, **self.named}
        values = {
            name: storable(given[name]) for name in kernel.key if name in given and name not in self.tensors
        }
        self.sizes = {name: value for name, value in values.items() if is_size(value)}
        self.variant = {name: value for name, value in values.items() if name not in self.sizes}
        # As Triton's autotuner spells it.
        types = (str(getattr(self.named[name], "dtype", t.dtype)) for name, t in self.tensors.items())
        self.key = (*(repr(v) if isinstance(v, list) else v for v in values.values()), *types)

    def replacing(self, values: Mapping[str, Any]) -> Call:
        args = [values.get(name, value) for name, value in zip(self.kernel.names, self.args)]
        kwargs = {name: values.get(name, value) for name, value in self.kwargs.items()}
        return Call(self.kernel, self.host, self.grid, args, kwargs)

    @property
    def captured_as(self) -> str:
        """Calls that differ only in the sizes of their key share it."""
        signature = digest(self.kernel.source.text, self.dtypes, self.variant)
        return f"{self.kernel.name}_{signature[:8]}"

    def keywords(self, config: Any) -> dict[str, Any]:
        """What `config` adds to the launch. An option that the caller passes overrides its default."""
        if conflicts := sorted(self.named.keys() & config.kwargs.keys()):
            raise _native.InputError(f"{', '.join(conflicts)} is tuned, so the call must not pass it too")
        return {name: value for name, value in config.all_kwargs().items() if name not in self.named}

    def launch(self, config: Any, *, warmup: bool = False) -> Any:
        keywords = {**self.kwargs, **self.keywords(config)}
        if self.kernel.is_interpreted:
            keywords = {name: value for name, value in keywords.items() if name in self.kernel.names}
        return self.kernel.fn.run(*self.args, grid=self.grid, warmup=warmup, **keywords)

    def arguments(self, config: Any) -> dict[str, Any]:
        """By name, as hooks get them."""
        return {**self.named, **self.keywords(config)}

    def meta(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """As the grid gets them."""
        meta = {**self.kernel.defaults, **self.named, **values}
        for name, heuristic in self.kernel.heuristics.items():
            meta[name] = heuristic(meta)
        return meta

    def count_programs(self, config: Any) -> int | None:
        """None where the grid needs what a decorator below ours has yet to choose."""
        try:
            grid = self.grid(self.meta(self.keywords(config))) if callable(self.grid) else self.grid
        except KeyError:
            if self.kernel.has_only_heuristics:
                raise
            return None
        return math.prod(map(int, grid))

    def spans(self, config: Any) -> bool:
        tiles = ((tile, self.named.get(size)) for tile, size in self.kernel.spanning_tiles.items())
        return all(config.kwargs.get(tile, size) >= size for tile, size in tiles if is_size(size))

    def suits(self, config: Any) -> bool:
        """As far as can be seen without running it."""
        return self.spans(config) and (self.count_programs(config) or 0) <= self.host.chip.max_programs
