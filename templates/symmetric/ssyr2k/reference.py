from typing import Any


def reference(
    xp: Any,
    a: Any,
    trans: bool,
    upper: bool,
    b: Any = None,
    c: Any = None,
    alpha: float = 1.0,
    beta: float = 0.0,
) -> dict[str, Any]:
    other = a if b is None else b
    half = a.T @ other if trans else a @ other.T
    result = alpha * (half if b is None else half + half.T)
    stored = (xp.triu if upper else xp.tril)(xp.ones_like(result)) > 0
    # An output starts as NaN, and its other triangle must stay so.
    return {"c": xp.where(stored, result, xp.nan) if c is None else xp.where(stored, result + beta * c, c)}
