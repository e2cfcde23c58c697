from typing import Any


def reference(
    xp: Any,
    a: Any,
    x: Any,
    upper: bool,
    reverse_x: bool,
    reverse_y: bool,
    y: Any = None,
    alpha: float = 1.0,
    beta: float = 0.0,
) -> dict[str, Any]:
    lower = a.T if upper else a
    result = alpha * ((xp.tril(lower) + xp.tril(lower, -1).T) @ (xp.flip(x, (0,)) if reverse_x else x))
    result = xp.flip(result, (0,)) if reverse_y else result
    return {"y": result if y is None else result + beta * y}
