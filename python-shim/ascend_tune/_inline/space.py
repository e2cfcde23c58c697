"""The configurations that a call may take, as a list or as ranges. Rust sees them as points."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import _native
from .kernel import digest, storable

Point = tuple[int, ...]
Where = Callable[[dict[str, Any]], Any]

# The value of an option that some configurations of a list leave unset.
UNSET = ""
# Pruning needs a list, and a longer one takes seconds to make.
MAX_LIST_LENGTH = 100_000
# Ranges are told apart by what `where` says of so many points.
SAMPLED_POINTS = 2048


def make_config(values: Mapping[str, Any], base: Any = None) -> Any:
    import triton

    config = copy.copy(base) if base else triton.Config({})
    config.kwargs = dict(config.kwargs)
    for name, value in values.items():
        if name in vars(config) and name not in (*config.kwargs, "kwargs", "pre_hook"):
            setattr(config, name, value)
        else:
            config.kwargs[name] = value
    return config


def in_order(values: Iterable[Any]) -> list[Any]:
    distinct = list({repr(storable(value)): value for value in values}.values())
    is_numeric = all(isinstance(storable(value), (int, float)) for value in distinct)
    return sorted(distinct, key=storable) if is_numeric else distinct


class Space:
    domains: dict[str, list[Any]]
    members: dict[Point, Any] | None = None

    def __init__(self, domains: Mapping[str, Iterable[Any]]) -> None:
        self.domains = {name: in_order(values) for name, values in domains.items()}
        self.stored = {name: [storable(value) for value in values] for name, values in self.domains.items()}
        self.places = {
            name: {repr(v): at for at, v in enumerate(values)} for name, values in self.stored.items()
        }

    @functools.cached_property
    def digest(self) -> str:
        """Of its configurations, as far as `where` and pruning leave them."""
        if self.members is not None:
            return digest(self.stored, sorted(self.members))
        sizes, draw = [len(values) for values in self.domains.values()], random.Random(0).random
        if math.prod(sizes) <= SAMPLED_POINTS:
            return digest(self.stored, list(map(self.allows, itertools.product(*map(range, sizes)))))
        sample = ([int(draw() * size) for size in sizes] for _ in range(SAMPLED_POINTS))
        return digest(self.stored, list(map(self.allows, sample)))

    def place(self, name: str, value: Any) -> int | None:
        return self.places[name].get(repr(storable(value)))

    def values(self, point: Sequence[int]) -> dict[str, Any]:
        return {name: values[at] for (name, values), at in zip(self.domains.items(), point)}

    def config(self, point: Sequence[int]) -> Any:
        raise NotImplementedError

    def defaults(self) -> Iterator[Point]:
        """The default first, then what may stand in for it."""
        raise NotImplementedError

    def find(self, stored: Mapping[str, Any]) -> Point | None:
        """The point that agrees with a record wherever both have a value."""
        raise NotImplementedError

    def allows(self, point: Sequence[int]) -> bool:
        return True

    def agreement(self, stored: Mapping[str, Any]) -> dict[int, int | None]:
        return {
            axis: self.place(name, stored[name]) for axis, name in enumerate(self.domains) if name in stored
        }

    def adopt(self, stored: Mapping[str, Any], options: frozenset[str]) -> Any:
        """A record's configuration, with any options that a sweep added; None outside this space."""
        point = self.find(stored)
        more = {name: value for name, value in stored.items() if name in options and name not in self.domains}
        if point is None:
            return None
        return make_config(more, self.config(point)) if more else self.config(point)


class Listed(Space):
    members: dict[Point, Any]

    def __init__(self, configs: Sequence[Any]) -> None:
        blank = make_config({}).all_kwargs()
        rows = [config.all_kwargs() for config in configs]
        names = {
            name: None for row in rows for name, value in row.items() if (name, value) not in blank.items()
        }
        super().__init__({name: [row.get(name, UNSET) for row in rows] for name in names})
        self.members = {}
        for config, row in zip(configs, rows):
            self.members.setdefault(
                tuple(self.place(name, row.get(name, UNSET)) or 0 for name in names), config
            )

    def config(self, point: Sequence[int]) -> Any:
        return self.members[tuple(point)]

    def defaults(self) -> Iterator[Point]:
        return iter(self.members)

    def find(self, stored: Mapping[str, Any]) -> Point | None:
        exact: Any = tuple(self.place(name, stored.get(name, UNSET)) for name in self.domains)
        agreed = self.agreement(stored).items()
        alike = (point for point in self.members if all(point[axis] == at for axis, at in agreed))
        return exact if exact in self.members else next(alike, None)


class Ranges(Space):
    def __init__(
        self, ranges: Mapping[str, Sequence[Any]], default: Mapping[str, Any], where: Where | None
    ) -> None:
        firsts = {name: default.get(name, values[0]) for name, values in ranges.items()}
        super().__init__({name: [firsts[name], *values] for name, values in ranges.items()})
        self.default = tuple(self.place(name, value) or 0 for name, value in firsts.items())
        self.where = where

    def config(self, point: Sequence[int]) -> Any:
        return make_config(self.values(point))

    def allows(self, point: Sequence[int]) -> bool:
        return self.where is None or bool(self.where(self.values(point)))

    def defaults(self) -> Iterator[Point]:
        sizes, default = [len(values) for values in self.domains.values()], self.default
        axes = [range(size) for size in sizes]
        moves = ((*default[:i], at, *default[i + 1 :]) for i, axis in enumerate(axes) for at in axis)
        diagonal = (tuple(min(step, size - 1) for size in sizes) for step in range(max(sizes, default=0)))
        rest = itertools.islice(itertools.product(*axes), MAX_LIST_LENGTH)
        seen = set()
        for point in itertools.chain([default], moves, diagonal, rest):
            if point not in seen and self.allows(point):
                seen.add(point)
                yield point

    def find(self, stored: Mapping[str, Any]) -> Point | None:
        agreed = self.agreement(stored)
        point: Any = tuple(agreed.get(axis, at) for axis, at in enumerate(self.default))
        return point if None not in point and self.allows(point) else None

    def listed(self) -> list[Any]:
        if (size := math.prod(map(len, self.domains.values()))) > MAX_LIST_LENGTH:
            raise _native.InputError(
                f"prune_configs_by needs a list, and these ranges make {size} configurations, past the "
                f"limit of {MAX_LIST_LENGTH}; use `where` instead"
            )
        return [self.config(point) for point in self.defaults()]
