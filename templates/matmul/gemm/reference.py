from typing import Any


def inputs(
    xp: Any,
    rng: Any,
    dtype: str,
    out: str,
    listed: bool,
    batch: int,
    stride_a: int,
    stride_b: int,
    stride_c: int,
    m: int,
    n: int,
    k: int,
    a_flipped: bool,
    b_flipped: bool,
) -> dict[str, Any]:
    made = {}
    if dtype == "int8":
        # The whole range, unless FP16 could not hold the sums.
        limit, items = 4 if out == "fp16" else 128, (batch,) if listed or batch > 1 else ()
        made["a"] = rng.integers(-limit, limit, items + ((k, m) if a_flipped else (m, k)), "int8")
        made["b"] = rng.integers(-limit, limit, items + ((n, k) if b_flipped else (k, n)), "int8")
    if listed:
        item = xp.arange(batch)
        made["a_offsets"] = xp.roll(item, 1) * stride_a
        made["b_offsets"] = item // 2 * stride_b
        made["c_offsets"] = item[::-1] * stride_c
    return made


def reference(
    xp: Any,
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
    row_scales: Any = None,
    column_scales: Any = None,
) -> dict[str, Any]:
    a, b = xp.asarray(a, dtype=xp.float64), xp.asarray(b, dtype=xp.float64)
    if a_offsets is not None:
        a, b = a[a_offsets // stride_a], b[b_offsets // stride_b]
    product = alpha * ((a.swapaxes(-1, -2) if a_flipped else a) @ (b.swapaxes(-1, -2) if b_flipped else b))
    product = product if row_scales is None else product * row_scales[..., :, None]
    product = product if column_scales is None else product * column_scales[..., None, :]
    product = product if c_offsets is None else product[(c_offsets // stride_c).argsort()]
    return {"c": product if c is None else product + beta * c}
