from typing import Any


def inputs(rng: Any, m: int, n: int) -> dict[str, Any]:
    sizes = {"multipliers": m, "increments": m, "states": n}
    return {name: rng.integers(-(2**63), 2**63, size) for name, size in sizes.items()}


def reference(multipliers: Any, increments: Any, states: Any, x: Any) -> dict[str, Any]:
    return {"y": 2.0**-64 * (multipliers[:, None] * states + increments[:, None]) @ x}
