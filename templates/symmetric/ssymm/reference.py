from typing import Any


def reference(
    xp: Any, a: Any, b: Any, upper: bool, right: bool, c: Any = None, alpha: float = 1.0, beta: float = 0.0
) -> dict[str, Any]:
    lower = a.T if upper else a
    whole = xp.tril(lower) + xp.tril(lower, -1).T
    product = alpha * (b @ whole if right else whole @ b)
    return {"c": product if c is None else product + beta * c}
