from typing import Any


def inputs(xp: Any, listed: bool, batch: int, stride_a: int, stride_x: int, stride_y: int) -> dict[str, Any]:
    if not listed:
        return {}
    items = xp.arange(batch)
    slots = {"a": xp.roll(items, 1) * stride_a, "x": items // 2 * stride_x, "y": items[::-1] * stride_y}
    return {f"{name}_offsets": offsets.copy() for name, offsets in slots.items()}


def reference(
    xp: Any,
    a: Any,
    x: Any,
    reals: int,
    trans: bool,
    conj: bool,
    reverse_x: bool,
    reverse_y: bool,
    stride_a: int,
    stride_x: int,
    stride_y: int,
    y: Any = None,
    alpha: float = 1.0,
    alpha_im: float = 0.0,
    beta: float = 0.0,
    beta_im: float = 0.0,
    a_offsets: Any = None,
    x_offsets: Any = None,
    y_offsets: Any = None,
) -> dict[str, Any]:
    def number(parts: Any) -> Any:
        return parts[..., 0] + 1j * parts[..., 1] if reals == 2 else parts

    a, x = number(a), number(x)
    if a_offsets is not None:
        a, x = a[a_offsets // stride_a], x[x_offsets // stride_x]
    a = a.swapaxes(-1, -2) if trans else a
    result = ((a.conj() if conj else a) @ (xp.flip(x, (-1,)) if reverse_x else x)[..., None])[..., 0]
    result = (complex(alpha, alpha_im) if reals == 2 else alpha) * result
    result = xp.flip(result, (-1,)) if reverse_y else result
    result = result if y_offsets is None else result[(y_offsets // stride_y).argsort()]
    result = result if y is None else result + (complex(beta, beta_im) if reals == 2 else beta) * number(y)
    return {"y": xp.stack([result.real, result.imag], -1) if reals == 2 else result}
