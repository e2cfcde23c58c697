"""Tuned configurations, exported by ascend-tune. This file needs nothing but Python.

config = lookup("my_kernel", device="Ascend910B3", dtype=x.dtype, n=n)
"""

from __future__ import annotations

import math
from typing import Any

TABLE: dict[str, list[dict[str, Any]]] = {}


def lookup(
    kernel: str, /, device: str | None = None, dtype: object = None, **arguments: Any
) -> dict[str, Any] | None:
    """The configuration of the row whose sizes are nearest, or None if no row suits the launch.

    `arguments` are the launch's sizes and constants, by name. A row suits if it agrees with every constant
    that is given. A row marked `exact` replaces a constant of the caller's, so its sizes must agree too.
    """

    def distance(row: dict[str, Any]) -> float:
        sizes = ((size, arguments[name]) for name, size in row["sizes"].items() if name in arguments)
        return sum(math.log2(max(size, 1) / max(asked, 1)) ** 2 for size, asked in sizes)

    def suits(row: dict[str, Any]) -> bool:
        return (
            device in (None, row["device"])
            and (dtype is None or str(dtype).rpartition(".")[2] == row["dtype"])
            and all(arguments.get(name, value) == value for name, value in row["fixed"].items())
            and (
                not row["exact"]
                or all(arguments.get(name, size) == size for name, size in row["sizes"].items())
            )
        )

    def rank(row: dict[str, Any]) -> tuple[int, int, float]:
        return -len(row["fixed"].keys() & arguments), len(row["fixed"].keys() - arguments), distance(row)

    rows = list(filter(suits, TABLE.get(kernel, [])))
    if len({row["device"] for row in rows}) > 1:
        raise ValueError(f"{kernel} was tuned for several chips: pass device=, such as {rows[0]['device']!r}")
    return dict(min(rows, key=rank)["config"]) if rows else None
