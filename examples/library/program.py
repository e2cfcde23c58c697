"""An ordinary Triton program for Ascend. It knows nothing of ascend-tune.

Usage: python program.py [BLOCK]
"""

import sys

import torch
import torch_npu  # noqa: F401
import triton
import triton.language as tl


@triton.jit
def scaled_sum(x, y, out, n, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + 2 * tl.load(y + at, at < n), at < n)


@triton.jit
def row_sums(x, out, columns, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    row, at = tl.program_id(0), tl.arange(0, BLOCK)
    tl.store(out + row, tl.sum(tl.load(x + row * columns + at, at < columns, 0.0)))


block = int(sys.argv[1]) if len(sys.argv) > 1 else 128
x, y = torch.randn(100, 1000).npu(), torch.randn(100, 1000).npu()
z, sums = torch.empty_like(x), torch.empty(100, device="npu")
scaled_sum[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, y, z, x.numel(), BLOCK=block)
row_sums[(100,)](z, sums, 1000, BLOCK=1024)
print("right:", torch.allclose(sums.cpu(), (x + 2 * y).sum(1).cpu(), atol=1e-3))
