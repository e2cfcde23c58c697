from typing import Any


def reference(a: Any, b: Any, trans_a: bool, trans_b: bool) -> dict[str, Any]:
    return {"c": (a.T if trans_a else a) @ (b.T if trans_b else b)}
