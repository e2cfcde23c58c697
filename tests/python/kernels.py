"""Kernels as users write them, and a clock that the tests control."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import triton
import triton.language as tl

import ascend_tune
from tensors import random, tensor

PACKAGE = Path(ascend_tune.__file__).parents[1]
HALF = tl.constexpr(0.5)


@triton.jit
def halved(value):
    return value * HALF


@triton.jit
def halve(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, halved(tl.load(x + at, at < n)), at < n)


@triton.jit
def accumulate(x, total, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + at, at < n, 0.0), 0))


@triton.jit
def row_sums(x, out, columns, BLOCK: tl.constexpr):
    """Right only where one block spans the row."""
    at = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * columns + at, at < columns, 0.0)
    tl.store(out + tl.program_id(0), tl.sum(row, 0))


@triton.jit
def two_level(x, out, n, XBLOCK: tl.constexpr, XBLOCK_SUB: tl.constexpr):
    for start in range(0, XBLOCK, XBLOCK_SUB):
        at = tl.program_id(0) * XBLOCK + start + tl.arange(0, XBLOCK_SUB)
        tl.store(out + at, tl.load(x + at, at < n) + 1, at < n)


@triton.jit
def shifted(x, out, n, shift=0.0, BLOCK: tl.constexpr = 64):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + shift, at < n)


def blocks(*sizes):
    return [triton.Config({"BLOCK": size}) for size in sizes]


def grid(n, name="BLOCK"):
    return lambda meta: (triton.cdiv(n, meta[name]),)


@triton.jit
def halve_in_a_loop(x, out, n, BLOCK: tl.constexpr):
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at, at < n) * 0.5, at < n)


def run_halve(kernel, n=100, dtype=np.float32):
    x, out = random(n, dtype=dtype), tensor(np.zeros(n), dtype)
    kernel[grid(n)](x, out, n)
    np.testing.assert_array_equal(out, x * dtype(0.5))
    return kernel.best_config.kwargs


class Clock:
    """Gives each configuration the time that `cost` says, through the decorator's own hooks."""

    def __init__(self, cost):
        self.cost, self.timed, self.latest = cost, [], None
        self.hooks = {"do_bench": self.do_bench, "post_hook": self.post_hook}

    def post_hook(self, arguments, exception):
        self.latest = arguments

    def do_bench(self, call, quantiles):
        call()
        self.timed.append(self.latest)
        return [self.cost(self.latest)] * len(quantiles)


def prefers(size):
    return Clock(lambda arguments: 1 + abs(arguments["BLOCK"] - size))


def command(*words, status=0, cwd=None):
    start = (
        f"import sys; sys.path[0] = {str(PACKAGE)!r}; from ascend_tune.__main__ import main; sys.exit(main())"
    )
    done = subprocess.run(
        [sys.executable, "-c", start, *map(str, words)], capture_output=True, text=True, cwd=cwd
    )
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout) if "--json" in words or words == ("export",) else done.stdout + done.stderr
