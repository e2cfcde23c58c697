from typing import Any


def reference(
    xp: Any, a: Any, x: Any, reals: int, upper: bool, unit: bool, trans: bool, conj: bool, reverse_x: bool
) -> dict[str, Any]:
    if reals == 2:
        a, x = (parts[..., 0] + 1j * parts[..., 1] for parts in (a, x))
    a = xp.triu(a, int(unit)) if upper else xp.tril(a, -int(unit))
    a = a.T if trans else a
    x = xp.flip(x, (0,)) if reverse_x else x
    result = (a.conj() if conj else a) @ x + (x if unit else 0)
    result = xp.flip(result, (0,)) if reverse_x else result
    return {"x": xp.stack([result.real, result.imag], -1) if reals == 2 else result}
