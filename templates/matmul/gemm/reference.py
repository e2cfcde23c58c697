from typing import Any


def inputs(xp: Any, listed: bool, batch: int, stride_a: int, stride_b: int, stride_c: int) -> dict[str, Any]:
    if not listed:
        return {}
    item = xp.arange(batch)
    return {
        "a_offsets": xp.roll(item, 1) * stride_a,
        "b_offsets": item // 2 * stride_b,
        "c_offsets": item[::-1] * stride_c,
    }


def reference(
    a: Any,
    b: Any,
    a_flipped: bool,
    b_flipped: bool,
    stride_a: int,
    stride_b: int,
    stride_c: int,
    c: Any = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    a_offsets: Any = None,
    b_offsets: Any = None,
    c_offsets: Any = None,
) -> dict[str, Any]:
    if a_offsets is not None:
        a, b = a[a_offsets // stride_a], b[b_offsets // stride_b]
    product = alpha * ((a.swapaxes(-1, -2) if a_flipped else a) @ (b.swapaxes(-1, -2) if b_flipped else b))
    product = product if c_offsets is None else product[(c_offsets // stride_c).argsort()]
    return {"c": product if c is None else product + beta * c}
