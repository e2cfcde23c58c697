from typing import Any


def inputs(rng: Any, heads: int, n: int, d: int) -> dict[str, Any]:
    # Scores that differ by several units, so that the running maximum does rise from block to block.
    return {name: 2 * rng.standard_normal((heads, n, d)) for name in ("q", "k")}


def reference(q: Any, k: Any, v: Any, d: int, xp: Any) -> dict[str, Any]:
    scores = q @ xp.swapaxes(k, 1, 2) / d**0.5
    weights = xp.exp(scores - xp.amax(scores, 2)[..., None])
    return {"out": weights @ v / weights.sum(2)[..., None]}
