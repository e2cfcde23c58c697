from typing import Any

import numpy as np


def inputs(rng: Any, chunks: int) -> dict[str, Any]:
    partners = np.append(np.arange(4096) ^ rng.integers(4096), rng.integers(chunks))
    return {"signs": rng.choice([-1.0, 1.0], 4096), "partners": partners}


def reference(state: Any, signs: Any, partners: Any, chunks: int, diagonal: bool) -> dict[str, Any]:
    other = state if diagonal else state[np.arange(chunks) ^ partners[-1]][:, partners[:-1]]
    return {"sums": (state * other) @ signs}
