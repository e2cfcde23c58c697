from typing import Any

import numpy as np


def inputs(rng: Any, qubits: int, shots: int) -> dict[str, Any]:
    """Small whole numbers, zeros among them, so that FP32 sums are exact and no shot is on an edge."""
    state = rng.integers(-2, 3, (2**qubits // 2048, 4096), np.int8).astype(np.float32)
    return {
        "state": state,
        "chunks": rng.integers(len(state), size=shots),
        "depths": rng.integers(7000, size=shots) + 0.5,
    }


def reference(state: Any, chunks: Any, depths: Any) -> dict[str, Any]:
    return {"picks": (np.cumsum(state[chunks] ** 2, axis=1) <= depths[:, None]).sum(axis=1).astype(float)}
