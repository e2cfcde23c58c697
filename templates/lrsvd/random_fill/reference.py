from typing import Any

import numpy as np


def mix(x: Any) -> Any:
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
    return x ^ x >> 16


def reference(blocks: int, seed: int) -> dict[str, Any]:
    keys = mix(mix(np.arange(4096, dtype=np.uint32)) + np.uint32(seed % 2**32))
    words = mix(keys + np.arange(blocks, dtype=np.uint32)[:, None] * np.uint32(0x61C88647))
    return {"numbers": (words.view(np.int32) >> 8 | 1) / 2.0**23}
