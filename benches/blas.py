"""The BLAS family beside cuBLAS, on this machine's NVIDIA GPU, in one run.

    python benches/blas.py gemv        hgemv, sgemv and cgemv, both transposes
    python benches/blas.py batched     their batched and strided-batched forms
    python benches/blas.py cgemm       speed and error
    python benches/blas.py triangles   ssymv, strmv and ctrmv
    python benches/blas.py symmetric   ssymm, ssyrk and ssyr2k

Each tunes with the command line, then times the file that `render` prints, from a cold L2. With `--budget 0`
there is no sweep, and it takes what `best` gives. Errors are relative, in the Frobenius norm, against FP64.

Targets, as speed over cuBLAS's: 0.95 for the gemv family, ssyrk and ssyr2k; 2.0 for cgemm, with no larger
error.
"""

from __future__ import annotations

import argparse
import ctypes
import runpy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from gemm import Bench, Call, run_parts

TYPES = {"h": torch.float16, "s": torch.float32, "c": torch.complex64}
ONE, ZERO = (ctypes.c_float * 2)(1, 0), (ctypes.c_float * 2)(0, 0)
# cuBLAS is column-major, so it sees the transpose of each matrix here: a lower triangle is its upper one.
PLAIN, TRANSPOSED, UPPER, RIGHT, NON_UNIT = 0, 1, 1, 1, 0


def cublas(name: str, *arguments: Any) -> Call:
    """A call of the library that torch has loaded, on torch's stream."""
    routine = getattr(ctypes.CDLL(f"libcublas.so.{str(torch.version.cuda).split('.')[0]}"), f"cublas{name}")
    passed = [ctypes.c_void_p(x.data_ptr()) if torch.is_tensor(x) else x for x in arguments]

    def call() -> Any:
        if status := routine(ctypes.c_void_p(torch.cuda.current_blas_handle()), *passed):
            raise RuntimeError(f"cublas{name} gave status {status}")
        return arguments

    return call


def uniform(routine: str, *sizes: int, low: float = -1.0) -> Any:
    tensor = torch.empty(sizes, dtype=TYPES[routine[0]], device="cuda")
    reals(tensor).uniform_(low, 1)
    return tensor


def reals(tensor: Any) -> Any:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def wide(tensor: Any) -> Any:
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


class Race(Bench):
    def ours(self, routine: str, shape: str, variant: str, *tensors: Any) -> Call:
        problem = ["--shape", shape, "--set", variant]
        if self.options.budget:
            self.command("sweep", routine, *problem, "--budget", str(self.options.budget))
        rendered = self.command("render", routine, *problem)
        path = self.folder / f"{routine}_{abs(hash(rendered['source']))}.py"
        path.write_text(rendered["source"])
        run, arguments = runpy.run_path(str(path))["run"], [reals(tensor) for tensor in tensors]
        self.title = f"{routine} {shape} {variant}"
        self.config = ",".join(f"{name}={value}" for name, value in rendered["config"].items())
        return lambda: run(*arguments)

    def report(
        self, calls: Sequence[Call], result: Any, exact: Any, rate: Callable[[float], str], start: Any = 0.0
    ) -> None:
        """Ours comes first; the fastest other is the peer. `result` holds `start` before each."""
        errors = []
        for call in calls:
            result[...] = start
            call()
            errors.append(float((wide(result) - exact).norm() / exact.norm()))
        ours, *peers = self.cold_us(calls, self.options.rounds)
        peer, peer_error = min(zip(peers, errors[1:]))
        speeds = f"{rate(ours)}, cuBLAS {rate(peer)}: {peer / ours:.3f}x"
        print(
            f"{self.title:52} {speeds}, error {errors[0]:.1e}, cuBLAS {peer_error:.1e}, {self.config}",
            flush=True,
        )


def bandwidth(size: float) -> Callable[[float], str]:
    return lambda us: f"{1e-3 * size / us:.0f} GB/s"


def throughput(flops: float) -> Callable[[float], str]:
    return lambda us: f"{1e-6 * flops / us:.1f} TFLOP/s"


def matvec(race: Race, routine: str, m: int, n: int, batch: int, trans: bool) -> None:
    a, x = uniform(routine, batch, m, n), uniform(routine, batch, m if trans else n, 1)
    y, matrix = uniform(routine, batch, n if trans else m, 1), a.mT if trans else a
    kind, head = routine[0].upper().replace("H", "HSH"), (PLAIN if trans else TRANSPOSED, n, m, ONE)
    sa, sx, sy = (ctypes.c_longlong(tensor[0].numel()) for tensor in (a, x, y))
    peers = [cublas(f"{kind}gemvStridedBatched", *head, a, n, sa, x, 1, sx, ZERO, y, 1, sy, batch)]
    tables = []
    if routine.endswith("strided_batched"):
        peers.append(lambda: torch.bmm(matrix, x, out=y))
    elif routine.endswith("batched"):
        tables = [torch.arange(batch, device="cuda") * tensor[0].numel() for tensor in (a, x, y)]
        pa, px, py = (t.data_ptr() + table * t.element_size() for t, table in zip((a, x, y), tables))
        peers = [cublas(f"{kind}gemvBatched", *head, pa, n, px, 1, ZERO, py, 1, batch)]
    else:
        views = matrix[0], x[0, :, 0], y[0, :, 0]
        peers.append(lambda: torch.mv(views[0], views[1], out=views[2]))
    shape = f"{m}x{n}x{batch}" if "batched" in routine else f"{m}x{n}"
    ours = race.ours(routine, shape, f"trans={trans:d}", a, x, y, *tables)
    race.report([ours, *peers], y, wide(matrix) @ wide(x), bandwidth(a.nbytes))


def gemv(race: Race) -> None:
    for m, n in race.options.matrices:
        for routine in ("hgemv", "sgemv", "cgemv"):
            for trans in (False, True):
                matvec(race, routine, m, n, 1, trans)


def batched(race: Race) -> None:
    for routine in (f"{kind}gemv_{form}" for kind in "hsc" for form in ("strided_batched", "batched")):
        for trans in (False, True):
            matvec(race, routine, 1024, 1024, 256, trans)


def cgemm(race: Race) -> None:
    def compare(size: int, low: float) -> None:
        a, b, c = (uniform("c", size, size, low=low) for _ in range(3))
        calls = [
            race.ours("cgemm", f"{size}x{size}x{size}", "trans_a=0", a, b, c),
            lambda: torch.mm(a, b, out=c),
        ]
        race.title += f" U[{low:.0f}, 1]"
        race.report(calls, c, wide(a) @ wide(b), throughput(8 * size**3))

    for size in race.options.sizes:
        for low in (-1.0, 0.0):
            compare(size, low)


def triangles(race: Race) -> None:
    n = 16384
    for routine in ("strmv", "ctrmv"):
        a, x = uniform(routine, n, n), uniform(routine, n)
        for trans in (False, True):
            op, y = PLAIN if trans else TRANSPOSED, x.clone()
            peer = cublas(f"{routine.capitalize()}_v2", UPPER, op, NON_UNIT, n, a, n, y, 1)
            exact = wide(a.tril().T if trans else a.tril()) @ wide(x)
            race.report(
                [race.ours(routine, str(n), f"trans={trans:d}", a, y), peer],
                y,
                exact,
                bandwidth(a.nbytes / 2),
                x,
            )
    a, x, y = uniform("s", n, n), uniform("s", n), uniform("s", n)
    calls = [
        race.ours("ssymv", str(n), "upper=0", a, x, y),
        cublas("Ssymv_v2", UPPER, n, ONE, a, n, x, 1, ZERO, y, 1),
    ]
    race.report(calls, y, wide(a.tril() + a.tril(-1).T) @ wide(x), bandwidth(a.nbytes / 2))


def symmetric(race: Race) -> None:
    n = 4096
    a, b, c = (uniform("s", n, n) for _ in range(3))
    left, right, result = wide(a), wide(b), (ZERO, c, n)
    whole, half = left.tril() + left.tril(-1).T, left @ right.T
    for routine, tensors, arguments, exact, flops in [
        ("ssymm", (a, b, c), (RIGHT, UPPER, n, n, ONE, a, n, b, n), whole @ right, 2 * n**3),
        ("ssyrk", (a, c), (UPPER, TRANSPOSED, n, n, ONE, a, n), (left @ left.T).tril(), n**3),
        ("ssyr2k", (a, b, c), (UPPER, TRANSPOSED, n, n, ONE, a, n, b, n), (half + half.T).tril(), 2 * n**3),
    ]:
        peer = cublas(f"{routine.capitalize()}_v2", *arguments, *result)
        race.report([race.ours(routine, f"{n}x{n}", "upper=0", *tensors), peer], c, exact, throughput(flops))


def main() -> None:
    def matrix(text: str) -> list[int]:
        return [int(size) for size in text.split("x")]

    parts = {part.__name__: part for part in (gemv, batched, cgemm, triangles, symmetric)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", choices=parts, nargs="+")
    parser.add_argument("--binary", default="target/release/ascend-tune")
    parser.add_argument("--form", choices=["native", "ascend"], default="native")
    parser.add_argument("--budget", type=int, default=24, help="trials for each problem")
    parser.add_argument("--rounds", type=int, default=15, help="of timing")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 2048, 4096, 8192], help="for cgemm")
    large = [[16384, 16384], [8192, 8192], [131072, 1024], [1024, 131072], [10000, 10000]]
    parser.add_argument("--matrices", type=matrix, nargs="+", default=large, metavar="MxN", help="for gemv")
    options = parser.parse_args()
    run_parts(Race, parts, options)


if __name__ == "__main__":
    main()
