from typing import Any


def reference(
    a: Any, b: Any, trans_a: bool, trans_b: bool, c: Any = None, alpha: float = 1.0, beta: float = 0.0
) -> dict[str, Any]:
    product = alpha * ((a.T if trans_a else a) @ (b.T if trans_b else b))
    return {"c": product if c is None else product + beta * c}
