from typing import Any

import numpy as np


def inputs(rng: Any, m: int, n: int) -> dict[str, Any]:
    sizes = {"multipliers": m, "increments": m, "states": n}
    return {name: rng.integers(-(2**31), 2**31, (2, size)) for name, size in sizes.items()}


def reference(multipliers: Any, increments: Any, states: Any, scale: float, nb: int) -> dict[str, Any]:
    a, c, s = (
        (high.astype(np.int64) << 32) | low.astype(np.uint32)
        for low, high in (multipliers, increments, states)
    )
    matrix = scale * ((a[:, None] * s + c[:, None]) >> 32)
    return {"matrix": matrix.reshape(-1, nb, len(s) // nb, nb).swapaxes(1, 2)}
