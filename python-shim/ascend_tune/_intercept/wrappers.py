"""The autotuners and heuristics around a jitted function, worked through without running any of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .memory import is_tensor
from .source import is_jitted


def is_autotuner(wrapper: Any) -> bool:
    return hasattr(wrapper, "configs") and hasattr(wrapper, "keys")


def settings_of(config: Any) -> dict[str, Any]:
    return dict(config.all_kwargs()) if config is not None else {}


class Wrapped:
    """One call of a kernel, from outside all its decorators."""

    def __init__(self, outermost: Any, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.layers, self.jitted = [], outermost
        while not is_jitted(self.jitted):
            self.layers.append(self.jitted)
            self.jitted = self.jitted.fn
        self.grid, self.args, self.kwargs = grid, args, kwargs
        self.tuner = next(filter(is_autotuner, self.layers), None)

    def keywords(self, tuned: Mapping[str, Any], until: Any = None) -> dict[str, Any]:
        """What reaches the jitted function, or the layer `until`, if the autotuner picks `tuned`."""
        keywords = dict(self.kwargs)
        for layer in self.layers:
            if layer is until:
                break
            if is_autotuner(layer):
                chosen = tuned if layer is self.tuner else settings_of(next(iter(layer.configs), None))
                keywords = {**chosen, **keywords}
            elif isinstance(getattr(layer, "values", None), dict):
                for name, heuristic in layer.values.items():
                    keywords[name] = heuristic(self.named(keywords))
        return keywords

    def named(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        return {**dict(zip(self.jitted.arg_names, self.args)), **keywords}

    def configs(self) -> list[Any]:
        """Those that the library's own pruning leaves for this call."""
        if self.tuner is None:
            return []
        if len(self.tuner.configs) < 2 or not hasattr(self.tuner, "prune_configs"):
            return list(self.tuner.configs)
        self.tuner.nargs = self.named({})
        try:
            return list(
                self.tuner.prune_configs(
                    {**self.keywords({}, self.tuner), "grid": self.grid, "warmup": False}
                )
            )
        finally:
            self.tuner.nargs = None

    def key(self) -> list[Any] | None:
        """As Triton's autotuner makes it."""
        if self.tuner is None:
            return None
        named = self.named(self.keywords({}, self.tuner))
        given = {name: value for name, value in named.items() if name in self.jitted.arg_names}
        names = self.tuner.keys.values() if isinstance(self.tuner.keys, Mapping) else self.tuner.keys
        key = [given[name] for name in names if name in given]
        key = [value if type(value) in (bool, int, float, str, type(None)) else str(value) for value in key]
        return key + [str(value.dtype) for value in given.values() if is_tensor(value)]
