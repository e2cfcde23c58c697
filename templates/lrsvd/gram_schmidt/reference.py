from typing import Any

import numpy as np


def inputs(rng: Any, vectors: int, length: int, panels: int, WIDTH: int, ld: int) -> dict[str, Any]:
    """Rows that are orthonormal above the sampled panel, and from it on nearly so, as in a second pass."""
    basis = np.zeros((panels * WIDTH, ld))
    basis[:vectors, :length] = np.linalg.qr(rng.standard_normal((length, vectors)))[0].T
    rest = basis[panels // 2 * WIDTH : vectors, :length]
    rest += 0.1 * rng.standard_normal(rest.shape) / np.sqrt(length)
    return {"basis": basis}


def reference(basis: Any, defects: Any, vectors: int, WIDTH: int, panel: int) -> dict[str, Any]:
    start, end = panel * WIDTH, min(panel * WIDTH + WIDTH, vectors)
    projected = basis[start:end] - basis[start:end] @ basis[:start].T @ basis[:start]
    defects[panel] = np.linalg.norm(projected @ projected.T - np.eye(end - start))
    q, r = np.linalg.qr(projected.T)
    basis[start:end] = (q * np.sign(np.diag(r))).T
    return {"basis": basis, "defects": defects}
