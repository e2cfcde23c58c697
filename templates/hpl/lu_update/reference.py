from typing import Any


def reference(
    a: Any,
    b: Any,
    alpha: float,
    step: str,
    nb: int,
    rows: int,
    columns: int,
    depth: int,
    c: Any = None,
    out: Any = None,
    kept: Any = None,
) -> dict[str, Any]:
    """For the sample scalars, with which every panel is summed over and the blocks are packed."""
    count = rows * columns * nb
    lower = a[: depth * rows * nb].reshape(depth, rows * nb, nb).swapaxes(0, 1)
    upper = b[: depth * columns * nb].reshape(depth, columns, nb, nb).swapaxes(1, 2)
    product = alpha * lower.reshape(rows * nb, -1) @ upper.reshape(-1, columns * nb)
    blocks = product.reshape(rows, nb, columns, nb).swapaxes(1, 2).reshape(count, nb)
    if step == "trailing":
        c[:count] += blocks
        return {"c": c}
    if step == "panel":
        out[:count] = c[:count] + blocks
        return {"out": out}
    out[:count] = blocks
    kept.reshape(-1, 2, nb, nb)[: rows * columns, 0] = blocks.reshape(-1, nb, nb)
    return {"out": out, "kept": kept}
