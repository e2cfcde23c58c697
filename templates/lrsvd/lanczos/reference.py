from typing import Any

import numpy as np


def inputs(rng: Any, size: int, height: int, ld: int, programs: int, WIDTH: int) -> dict[str, Any]:
    """A basis that is only roughly orthonormal, so that every projection changes the result."""

    def padded(shape: tuple[int, ...], *filled: int) -> Any:
        values = np.zeros(shape)
        values[tuple(map(slice, filled))] = rng.standard_normal(filled) / np.sqrt(2 * size)
        return values

    return {
        "matrix": padded((height, ld), size, size),
        "basis": padded((height, ld), size, size),
        "left": padded((height,), size),
        "pending": padded((programs, WIDTH), programs, size),
        "alphas": rng.uniform(1, 2, size),
    }


def reference(
    matrix: Any,
    noise: Any,
    basis: Any,
    left: Any,
    alphas: Any,
    betas: Any,
    lengths: Any,
    pending: Any,
    size: int,
    step: int,
    nudge: float,
    n_loop: int,
    ROWS: int,
) -> dict[str, Any]:
    vector = pending.sum(axis=0)[:size] if step else noise[size - 1, :size]
    betas[step] = np.linalg.norm(vector)
    basis[step, :size] = vector / betas[step]
    left = matrix @ basis[step] - (betas[step] / alphas[step - 1] * left if step else 0)
    alphas[step] = np.linalg.norm(left)
    vector = (matrix.T @ left / alphas[step] - alphas[step] * basis[step] + nudge * noise[step])[:size]

    known = basis[: step + 1, :size]
    for _ in range(n_loop - 1):
        vector = vector - known @ vector @ known
    lengths[step] = np.linalg.norm(vector)
    shares = np.zeros_like(pending)
    shares[0, :size] = vector
    owners = np.arange(step + 1) // ROWS % len(shares)
    np.subtract.at(shares[:, :size], owners, (known @ vector)[:, None] * known)
    state = {"basis": basis, "left": left, "alphas": alphas, "betas": betas, "lengths": lengths}
    return {**state, "pending": shares}
