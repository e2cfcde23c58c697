"""HPL-MxP beside `cusolverDnDHgesv` on the same systems, on an NVIDIA GPU with 70 GB or more.

    python benches/hpl.py --binary target/release/ascend-tune [--n 16384 32768] [--runs 3] [-- --block 512]

The peer also factors in FP16 and refines in FP64. It exchanges rows, which the benchmark does not need, and
it refines further than the benchmark's test asks. Each time is the median of its runs, and neither includes
compiling, allocating or generating the matrix. Exits 1 when a target is missed or a solution is wrong.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

# By N: our speed over the peer's, and our TFLOP/s.
TARGET_RATIOS = {16384: 1.0, 32768: 1.5}
TARGET_TFLOPS = {65536: 250.0}
# The peer's interface has 32-bit sizes, so it is not given a matrix of more than 2^31 entries.
MAX_PEER_N = 46340
# The benchmark's test of the scaled residual.
THRESHOLD = 16.0
MULTIPLIER = 6364136223846793005


def ours(options: argparse.Namespace, n: int, solution: Path) -> float:
    command = [options.binary, "run", "hpl-mxp", f"--n={n}", "--device=cuda", f"--output={solution}"]
    run = json.loads(subprocess.check_output([*command, "--json", *options.rest]))
    phases = ", ".join(f"{name[:-3]} {us / 1e6:.3f} s" for name, us in run["phases"].items())
    print(
        f"hpl-mxp on the {run['device']} ({run['evidence']}): {run['time_us'] / 1e6:.4f} s "
        f"in blocks of {run['block']}, {run['iterations']} iterations; {phases}",
        flush=True,
    )
    return float(run["time_us"]) / 1e6


def states(count: int, state: int, multiplier: int = MULTIPLIER, increment: int = 1) -> Any:
    """The next states of a linear congruential generator, as signed words."""
    found = [state := (multiplier * state + increment) % 2**64 for _ in range(count)]
    return np.array(found, np.uint64).view(np.int64)


def system(n: int) -> tuple[Any, Any]:
    """The reference implementation's, with the matrix stored by columns as cuSOLVER wants it."""

    def uniform(words: Any) -> Any:
        return (words ^ -(2**63)).double() * 2.0**-64

    multipliers, increments = states(n, 1, increment=0), states(n, 0)
    starts = np.append(1, states(n - 1, 1, int(multipliers[-1]), int(increments[-1])))
    a, c, s, b = (torch.from_numpy(words).cuda() for words in (multipliers, increments, starts, states(n, 2)))
    columns = torch.empty(n, n, dtype=torch.float64, device="cuda")
    sums = torch.zeros(n, dtype=torch.float64, device="cuda")
    for some, first in zip(columns.split(1024), s.split(1024)):
        some.copy_(uniform(first[:, None] * a + c))
        sums += some.abs().sum(0)
    columns.diagonal().copy_(sums - columns.diagonal().abs())
    torch.cuda.empty_cache()
    return columns.T, uniform(b)


def scaled_residual(a: Any, b: Any, x: Any) -> float:
    norm = 2 * a.diagonal().max()
    return float((a @ x - b).abs().max() / (2.0**-53 * len(b) * (norm * x.abs().max() + b.abs().max())))


def peer(a: Any, b: Any, runs: int) -> tuple[float, Any]:
    """Its time and its solution. The first call is a warm-up."""
    # The cuSOLVER that torch loads for this is the one to call.
    torch.linalg.cholesky(torch.eye(2, device="cuda"))
    mapped = (line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    library = ctypes.CDLL(next(path for path in mapped if "/libcusolver.so" in path))

    def call(name: str, *arguments: Any) -> None:
        passed = (ctypes.c_void_p(it.data_ptr()) if torch.is_tensor(it) else it for it in arguments)
        if status := getattr(library, name)(*passed):
            raise RuntimeError(f"{name} gave status {status}")

    n, x = len(b), torch.empty_like(b)
    pivots, info = (torch.zeros(size, dtype=torch.int32, device="cuda") for size in (n, 1))
    handle, size, iterations = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_int()
    call("cusolverDnCreate", ctypes.byref(handle))
    problem = (handle, n, 1, a, n, pivots, b, n, x, n)
    call("cusolverDnDHgesv_bufferSize", *problem, None, ctypes.byref(size))
    workspace = torch.empty(size.value, dtype=torch.uint8, device="cuda")
    times = []
    for _ in range(1 + runs):
        torch.cuda.synchronize()
        began = time.perf_counter()
        call("cusolverDnDHgesv", *problem, workspace, size, ctypes.byref(iterations), info)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
        if info.item() or iterations.value < 0:
            raise RuntimeError(f"the peer left FP16: info {info.item()}, iterations {iterations.value}")
        print(f"cusolverDnDHgesv: {times[-1]:.4f} s, {iterations.value} iterations", flush=True)
    call("cusolverDnDestroy", handle)
    return statistics.median(times[1:]), x


def compare(options: argparse.Namespace, n: int) -> bool:
    """Whether the solution is right and its targets are met."""
    torch.cuda.empty_cache()
    with tempfile.TemporaryDirectory() as scratch:
        solution = Path(scratch, "x.npy")
        seconds = statistics.median(ours(options, n, solution) for _ in range(options.runs))
        x = torch.from_numpy(np.load(solution)).cuda()
    a, b = system(n)
    tflops, residual = (2 / 3 * n + 3 / 2) * n**2 / seconds / 1e12, scaled_residual(a, b, x)
    line = f"N = {n}: {seconds:.4f} s, {tflops:.0f} TFLOP/s, scaled residual {residual:.2g}"
    is_met = residual < THRESHOLD and tflops >= TARGET_TFLOPS.get(n, 0.0)
    if n <= MAX_PEER_N:
        theirs, other = peer(a, b, options.runs)
        line += f"; the peer {theirs:.4f} s and {scaled_residual(a, b, other):.2g}: {theirs / seconds:.2f}x"
        is_met &= theirs / seconds >= TARGET_RATIOS.get(n, 0.0)
    print(line + ("" if is_met else "; MISSED"), flush=True)
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", default="ascend-tune")
    parser.add_argument("--n", type=int, nargs="+", default=[*TARGET_RATIOS, *TARGET_TFLOPS])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("rest", nargs="*", help="more options for `run hpl-mxp`")
    options = parser.parse_args()
    met = [compare(options, n) for n in options.n]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
