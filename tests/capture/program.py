"""A program that knows nothing of ascend-tune. Its arguments name the parts to run."""

import multiprocessing
import os
import sys

import torch
import torch_npu  # noqa: F401
import triton
import triton.language as tl

ADD_BLOCK = int(os.environ.get("ADD_BLOCK", "128"))


@triton.jit
def scaled_sum(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + 2 * tl.load(y + at, at < n), at < n)


@triton.autotune([triton.Config({"ROWS": rows}) for rows in (1, 4, 64)], key=["n"])
@triton.heuristics({"BLOCK": lambda arguments: triton.next_power_of_2(arguments["n"])})
@triton.jit
def softmax(x, y, m, n, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, BLOCK)[None, :]
    inside = (row < m) & (column < n)
    values = tl.load(x + row * n + column, inside, other=-float("inf"))
    powers = tl.exp(values - tl.max(values, 1)[:, None])
    tl.store(y + row * n + column, powers / tl.sum(powers, 1)[:, None], inside)


@triton.jit
def ragged_sum(x, lengths, out, stride, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = tl.program_id(0)
    tl.store(out + row, tl.sum(tl.load(x + row * stride + at, at < tl.load(lengths + row), other=0.0)))


def add(n=100_000):
    x, y = torch.randn(n).npu(), torch.randn(n).npu()
    out = torch.empty_like(x)
    scaled_sum[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, y, out, n, BLOCK=ADD_BLOCK)
    print("add", torch.equal(out, x + 2 * y))


def rows():
    x = torch.randn(100, 1000).npu()
    y = torch.empty_like(x)
    softmax[lambda meta: (triton.cdiv(100, meta["ROWS"]),)](x, y, 100, 1000)
    print("rows", torch.allclose(y.cpu().double(), x.cpu().double().softmax(1), rtol=1e-5, atol=0))


def ragged():
    # A view with gaps, and lengths that decide what is read.
    x, out = torch.ones(3, 512).npu()[:, :256], torch.empty(3, device="npu")
    ragged_sum[(3,)](x, torch.tensor([200, 7, 0], dtype=torch.int32, device="npu"), out, 512, BLOCK=256)
    print("ragged", out.tolist())


def large():
    x = torch.empty(1 << 25, device="npu")
    out = torch.empty_like(x)
    scaled_sum[(len(x) // 4096,)](x.zero_(), x, out, len(x), BLOCK=4096)
    print("large", out[0].item())


def killed():
    add(777)
    os._exit(3)


def child():
    process = multiprocessing.get_context("spawn").Process(target=killed)
    process.start()
    process.join()


if __name__ == "__main__":
    for part in sys.argv[1:]:
        globals()[part]()
