from typing import Any

import numpy as np


def inputs(rng: Any, rows: int) -> dict[str, Any]:
    """Shifts that are large enough for a random tile to need no pivoting."""
    return {"shifts": rng.uniform(12, 16, rows)}


def reference(
    blocks: Any, shifts: Any, diagonal: Any, scale: float, step: int, first_row: int, nb: int, tile: int
) -> dict[str, Any]:
    source, own = blocks[step % 2], slice(step * tile, (step + 1) * tile)
    pivot = np.linalg.inv(source[own, own] + np.diag(shifts[first_row:][own]))
    result = source - source[:, own] @ pivot @ source[own]
    result[own], result[:, own] = pivot @ source[own], -source[:, own] @ pivot
    result[own, own] = pivot
    blocks[1 - step % 2], source[own, own] = result, np.eye(tile)
    diagonal[first_row:][:nb] = scale * result.diagonal()
    return {"blocks": blocks, "inverse": scale * result, "diagonal": diagonal}
