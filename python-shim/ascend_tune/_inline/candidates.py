"""From the decorator's arguments to the space of one call."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .. import _native
from .host import Host
from .kernel import Call, Kernel, digest, storable
from .space import MAX_LIST_LENGTH, Listed, Ranges, Space, Where, make_config
from .tiling import Tiling


def values_of(name: str, values: Any) -> list[Any]:
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    listed = list(itertools.islice(values, MAX_LIST_LENGTH + 1)) if is_many else [values]
    if not 0 < len(listed) <= MAX_LIST_LENGTH:
        raise _native.InputError(f"{name} needs between 1 and {MAX_LIST_LENGTH} values")
    return listed


class Candidates:
    def __init__(
        self,
        kernel: Kernel,
        configs: Any,
        tiling: Tiling,
        pruners: Mapping[str, Any],
        default: Mapping[str, Any],
        where: Where | None,
    ) -> None:
        self.kernel, self.tiling, self.pruners, self.default, self.where = (
            kernel,
            tiling,
            pruners,
            default,
            where,
        )
        is_ranges = isinstance(configs, Mapping)
        ranges = {**(configs if is_ranges else {}), **tiling.ranges}
        self.ranges = {name: values_of(name, values) for name, values in ranges.items()}
        tiling.ranges = self.ranges
        self.configs: list[Any] = [] if is_ranges else list(configs or ())
        if not all(hasattr(config, "all_kwargs") for config in self.configs):
            raise _native.InputError(
                "configs is a list of triton.Config, or a dict from names to their values"
            )
        tuned = [*self.ranges, *{name: None for config in self.configs for name in config.all_kwargs()}]
        for name in (name for name in default if name not in tuned):
            raise _native.InputError(f"default has no `{name}`: {_native.hint(name, tuned)}")
        rows = [config.all_kwargs() for config in self.configs]
        stored = [
            {name: storable(value) for name, value in row.items()} for row in [*rows, self.ranges, default]
        ]
        self.digest = digest(stored, tiling.is_asked, tiling.hinted)
        self.is_single = not (self.ranges or tiling.is_asked or len(self.configs) > 1)
        self.is_pruned = any(pruners.get(name) for name in ("early_config_prune", "perf_model"))
        self.fixed: dict[Host, Space] = {}

    def of(self, call: Call) -> Space:
        if call.host in self.fixed:
            return self.fixed[call.host]
        space = self.build(call)
        if next(space.defaults(), None) is None:
            raise _native.InputError(f"`where` and pruning leave no configuration of {self.kernel.name}")
        if not (self.is_pruned or self.tiling.is_asked):
            self.fixed[call.host] = space
        return space

    def build(self, call: Call, *, is_portable: bool = False) -> Space:
        """Unless `is_portable`, ranges of the other kind of chip's options stay at their first values."""
        host, parameters = call.host, self.kernel.names
        foreign = host.foreign_options.difference(parameters)
        known = [*parameters, *sorted(host.options | foreign)]
        for name in [*self.ranges, *(name for config in self.configs for name in config.kwargs)]:
            # A heuristic may be all that reads it, but Triton would still refuse the keyword.
            if name not in known:
                hint = _native.hint(name, known)
                raise _native.InputError(
                    f"`{name}` is no parameter of {self.kernel.name} and no option: {hint}"
                )
        ranges = {name: values for name, values in self.ranges.items() if is_portable or name not in foreign}
        bases = [*(self.tiling.configs(call) if self.tiling.is_asked else ()), *self.configs]
        if not bases:
            product = Ranges(ranges, self.default, self.restated)
            return Listed(self.prune(product.listed(), call)) if self.is_pruned else product
        product = Ranges(ranges, self.default, None)
        configs = (
            [make_config(product.values(at), base) for base in bases for at in product.defaults()]
            if ranges
            else bases
        )
        configs = [config for config in configs if self.where is None or self.restated(config.all_kwargs())]
        configs = self.prune(configs, call) if self.is_pruned else configs
        return Listed(
            sorted(configs, key=lambda config: not self.default.items() <= config.all_kwargs().items())
        )

    def restated(self, values: Mapping[str, Any]) -> Any:
        """`where`, which sees the options that were left out too."""
        firsts = {name: domain[0] for name, domain in self.ranges.items()}
        return self.where is None or self.where({**firsts, **values})

    def prune(self, configs: Sequence[Any], call: Call) -> list[Any]:
        """With the arguments that Triton gives to the same callbacks."""
        positional = dict(zip(self.kernel.names, call.args))
        keywords = {**call.kwargs, "grid": call.grid, "warmup": False}
        kept = list(configs)
        if early := self.pruners.get("early_config_prune"):
            kept = list(early(kept, positional, **keywords) or ())
        if model := self.pruners.get("perf_model"):
            top_k = self.pruners.get("top_k", 1.0)
            count = max(1, int(len(kept) * top_k if isinstance(top_k, float) and top_k <= 1 else top_k))
            if len(kept) > count:
                kept = sorted(kept, key=lambda c: model(**positional, **keywords, **call.keywords(c)))[:count]
        return kept
