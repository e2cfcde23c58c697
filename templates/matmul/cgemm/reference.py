from typing import Any


def inputs(xp: Any, listed: bool, batch: int, stride_a: int, stride_b: int, stride_c: int) -> dict[str, Any]:
    if not listed:
        return {}
    item = xp.arange(batch)
    return {
        "a_offsets": item // 2 * stride_a,
        "b_offsets": item[::-1] * stride_b,
        "c_offsets": xp.roll(item, 1) * stride_c,
    }


def reference(
    xp: Any,
    a: Any,
    b: Any,
    trans_a: bool,
    trans_b: bool,
    conj_a: bool,
    conj_b: bool,
    stride_a: int,
    stride_b: int,
    stride_c: int,
    c: Any = None,
    alpha: float = 1.0,
    alpha_im: float = 0.0,
    beta: float = 0.0,
    beta_im: float = 0.0,
    a_offsets: Any = None,
    b_offsets: Any = None,
    c_offsets: Any = None,
) -> dict[str, Any]:
    def op(pairs: Any, trans: bool = False, conj: bool = False) -> Any:
        matrix = pairs[..., 0] + (-1j if conj else 1j) * pairs[..., 1]
        return matrix.swapaxes(-1, -2) if trans else matrix

    if a_offsets is not None:
        a, b = a[a_offsets // stride_a], b[b_offsets // stride_b]
    result = complex(alpha, alpha_im) * (op(a, trans_a, conj_a) @ op(b, trans_b, conj_b))
    result = result if c_offsets is None else result[(c_offsets // stride_c).argsort()]
    result = result if c is None else result + complex(beta, beta_im) * op(c)
    return {"c": xp.stack([result.real, result.imag], -1)}
