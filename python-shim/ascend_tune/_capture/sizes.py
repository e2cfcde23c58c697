"""Which of the captured sizes are dimensions, and how the others follow from them."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence

from .observation import Form, Row

# A tensor's axis is seldom the product of more arguments.
MAX_FACTORS = 3
# A grid's fixed size past this may be a count of rows, of which a check needs only so many.
CHECKED_PROGRAMS = 8


class Sizes:
    """Each relation holds in every captured call. For any other shape it is a guess."""

    def __init__(self, form: Form, rows: Sequence[Row], arguments: Sequence[str]) -> None:
        self.columns = {name: [row["sizes"][name] for row in rows] for name in rows[0]["sizes"]}
        self.dims = form["key"] or list(self.columns)[:1]
        self.dims = list(self.dims)
        #: Arguments that are no dimensions, as expressions.
        self.derived: dict[str, str] = {}
        self.known = {name: name for name in self.dims}
        #: Relations that held in every call and may have done so by chance. A shape that breaks one is
        #: refused.
        self.assumed: dict[str, None] = {}
        #: Sizes of the grid that are also the tensors' first axis, with their values.
        self.optional: dict[str, int] = {}
        firsts = [self.columns[f"{tensor}_size0"] for tensor in form["tensors"]]
        for name in re.findall(r"@(\w+)@", form["grid"]):
            column, is_whole_axis = self.columns[name], f"[@{name}@]" in form["grid"]
            is_free = len(set(column)) == 1 and all(column != self.columns[dim] for dim in self.dims)
            if (
                is_whole_axis
                and is_free
                and column[0] >= CHECKED_PROGRAMS
                and all(first == column for first in firsts)
            ):
                self.optional[name], self.known[name] = column[0], name
        for name in arguments:
            if name in self.columns and name not in self.dims:
                if (text := self.of(name)) != name:
                    self.derived[name] = text
                self.known[name] = name
                if name in form["constexprs"] and text.isdigit():
                    self.assumed.update(
                        dict.fromkeys(f"{name} == next_pow2({dim})" for dim in self.padded_to(name))
                    )

    def padded_to(self, name: str) -> list[str]:
        """The dimensions of which a size was always the next power of two."""
        return [
            dim
            for dim in self.dims
            if self.columns[name] == [1 << (n - 1).bit_length() for n in self.columns[dim]]
        ]

    def of(self, name: str) -> str:
        """An expression for a size, which becomes a dimension if there is none."""
        if name not in self.known:
            self.known[name] = self.explain(self.columns[name]) or name
            self.dims += [name] if self.known[name] == name else []
        return self.known[name]

    def explain(self, column: list[int]) -> str | None:
        if set(column) == {1}:
            return "1"
        named = [
            name for name in [*self.dims, *self.optional, *self.derived] if set(self.columns[name]) != {1}
        ]
        for count in range(1, MAX_FACTORS + 1):
            for factors in itertools.combinations(named, count):
                rows = zip(column, *(self.columns[name] for name in factors))
                if all(size == math.prod(parts) for size, *parts in rows):
                    for one, twin in itertools.product(factors, self.dims):
                        if (
                            one in self.dims
                            and twin not in factors
                            and self.columns[twin] == self.columns[one]
                        ):
                            self.assumed[" == ".join(sorted([one, twin]))] = None
                    return " * ".join(factors)
        if len(set(column)) == 1:
            return str(column[0])
        for name in self.dims:
            ratio = column[0] // self.columns[name][0]
            if column == [ratio * size for size in self.columns[name]]:
                return f"{ratio} * {name}"
            if column == [1 << (size - 1).bit_length() for size in self.columns[name]]:
                return f"next_pow2({name})"
        return None

    def fill(self, template: str) -> str:
        def operand(found: re.Match[str]) -> str:
            text = self.of(found[1])
            return f"({text})" if " " in text else text

        return re.sub(r"@(\w+)@", operand, template)

    def layout(self, tensor: str, rank: int) -> tuple[list[str], list[str] | None]:
        """The shape, and the strides unless they are row-major in every call."""
        axes = [self.columns[f"{tensor}_size{axis}"] for axis in range(rank)]
        is_row_major = all(
            size == 1 or stride == math.prod(later[row] for later in axes[axis + 1 :])
            for axis in range(rank)
            for row, (size, stride) in enumerate(zip(axes[axis], self.columns[f"{tensor}_stride{axis}"]))
        )
        shape = [self.of(f"{tensor}_size{axis}") for axis in range(rank)]
        return shape, None if is_row_major else [self.of(f"{tensor}_stride{axis}") for axis in range(rank)]

    def reads(self, text: str) -> set[str]:
        """The dimensions that an expression depends on."""
        words = re.findall(r"\w+", text)
        inner = (self.reads(self.derived[word]) for word in words if word in self.derived)
        return {word for word in words if word in self.dims}.union(*inner)
