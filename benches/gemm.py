"""Tuned `gemm` and `sgemm_cube` beside cuBLAS, on this machine's NVIDIA GPU, in one run.

    python benches/gemm.py square                 FP16 at 8192^3, sustained
    python benches/gemm.py shapes --file F.csv    FP16 on 20 seeded rows of batch,m,n,k,trans_a,trans_b
    python benches/gemm.py split                  sgemm_cube: speed and error from 1024^3 to 16384^3
    python benches/gemm.py double                 dgemm_cube: speed and error at 8192^3 and 16384^3
    python benches/gemm.py int8                   INT8 at 8192^3, beside torch._int_mm

Each tunes with the command line, then times the file that `render` prints. Matrices are row-major.
`--form ascend` runs the code that an NPU gets, in place of the GPU's own.

Targets, as speed over the peer's: square 1.0; shapes 1.0, and 0.85 for each; split 4.0 at 8192^3 with a
smaller error; double 1.0 at 8192^3 and 1.2 at 16384^3 with at most twice the error; int8 1.3.
"""

from __future__ import annotations

import argparse
import csv
import functools
import json
import math
import random
import runpy
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

Call = Callable[[], Any]
SEED = 0
SHAPES_DRAWN = 20


class Product(NamedTuple):
    m: int
    n: int
    k: int
    batch: int = 1
    trans_a: int = 0
    trans_b: int = 0

    def shape(self) -> str:
        return f"{self.m}x{self.n}x{self.k},batch={self.batch}".removesuffix(",batch=1")

    def variant(self) -> str:
        return f"trans_a={self.trans_a},trans_b={self.trans_b}"

    def compare(self, ours_us: float, peer_us: float) -> str:
        ours, peer = (2e-6 * self.batch * self.m * self.n * self.k / us for us in (ours_us, peer_us))
        return f"{ours:.1f} TFLOP/s, cuBLAS {peer:.1f}: {ours / peer:.3f}x"


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.flush = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")

    def command(self, verb: str, kernel: str, *extra: str) -> Any:
        words = [self.options.binary, verb, kernel, "--device", "cuda", "--set", f"form={self.options.form}"]
        return json.loads(subprocess.check_output([*words, "--json", *extra]))

    def tune(
        self, kernel: str, products: Sequence[Product], trials: int | None = None, extra: Sequence[str] = ()
    ) -> None:
        trials = self.options.budget if trials is None else trials
        if trials == 0:
            return
        columns = Product._fields if kernel == "gemm" else ("m", "n", "k")
        rows = [columns, *(product[: len(columns)] for product in products)]
        workload = self.folder / "shapes.csv"
        workload.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        budget = ["--budget", str(trials)] if trials else []
        sweeps = self.command("sweep", kernel, "--shapes", str(workload), *budget, *extra)["sweeps"]
        tried, seconds = (sum(sweep[total] for sweep in sweeps) for total in ("trials", "seconds"))
        print(f"tuned with {tried} trials in {seconds:.0f} s")

    def load(self, kernel: str, product: Product, *extra: str) -> tuple[Any, str]:
        rendered = self.command(
            "render", kernel, "--shape", product.shape(), "--set", product.variant(), *extra
        )
        path = self.folder / f"{kernel}_{abs(hash((product, extra)))}.py"
        path.write_text(rendered["source"])
        return runpy.run_path(str(path))["run"], ",".join(f"{k}={v}" for k, v in rendered["config"].items())

    def cold_us(self, calls: Sequence[Call], rounds: int) -> list[float]:
        """Medians of single launches from a cold L2, in turns, with the host kept ahead of the device."""
        spans: list[list[tuple[Any, Any]]] = [[] for _ in calls]
        for turn in range(rounds * len(calls)):
            entrant = (turn + turn // len(calls)) % len(calls)
            for _ in range(3):
                self.flush.zero_()
            spans[entrant].append(timed(calls[entrant], 1))
        torch.cuda.synchronize()
        return [1e3 * statistics.median(start.elapsed_time(end) for start, end in own) for own in spans]


def timed(call: Call, repeats: int) -> tuple[Any, Any]:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    return start, end


def sustained_us(calls: Sequence[Call], seconds: float) -> list[float]:
    """Back to back at the power limit: each for `seconds`, twice, in mirrored order."""
    times: list[list[float]] = [[] for _ in calls]
    for entrant in [*range(len(calls)), *reversed(range(len(calls)))]:
        began, batches = time.perf_counter(), []
        while time.perf_counter() - began < seconds:
            start, end = timed(calls[entrant], 10)
            end.synchronize()
            batches.append(1e2 * start.elapsed_time(end))
        times[entrant] += batches[len(batches) // 3 :]
    return [statistics.fmean(own) for own in times]


class Operands:
    def __init__(self, product: Product, dtype: Any, low: float = -1.0) -> None:
        def uniform(rows: int, columns: int, flipped: int) -> tuple[Any, Any]:
            sizes = (columns, rows) if flipped else (rows, columns)
            stored = torch.empty(product.batch, *sizes, device="cuda").uniform_(low, 1).to(dtype).squeeze(0)
            return stored, stored.mT if flipped else stored

        self.a, self.left = uniform(product.m, product.k, product.trans_a)
        self.b, self.right = uniform(product.k, product.n, product.trans_b)
        self.c = torch.matmul(self.left, self.right)

    def calls(self, run: Any) -> list[Call]:
        return [lambda: run(self.a, self.b, self.c), lambda: torch.matmul(self.left, self.right, out=self.c)]

    def errors(self, run: Any) -> list[float]:
        """Ours and cuBLAS's, in the Frobenius norm, against FP64."""
        exact, errors = self.left.double() @ self.right.double(), []
        for call in self.calls(run):
            self.c.fill_(float("nan"))
            call()
            errors.append(float((self.c.double() - exact).norm() / exact.norm()))
        return errors


def square(bench: Bench) -> None:
    product = Product(8192, 8192, 8192)
    bench.tune("gemm", [product])
    run, config = bench.load("gemm", product)
    operands = Operands(product, torch.float16)
    print(f"FP16 8192^3, {config}: errors {operands.errors(run)}")
    ours, peer = sustained_us(operands.calls(run), bench.options.seconds)
    print("  sustained", product.compare(ours, peer))


def shapes(bench: Bench) -> None:
    with open(bench.options.file, newline="") as file:
        listed = [Product(*(int(row[name]) for name in Product._fields)) for row in csv.DictReader(file)]
    products = random.Random(SEED).sample(listed, SHAPES_DRAWN)
    bench.tune("gemm", products)
    ratios = []
    for product in products:
        run, config = bench.load("gemm", product)
        operands = Operands(product, torch.float16)
        error, _ = operands.errors(run)
        ours, peer = bench.cold_us(operands.calls(run), 40)
        ratios.append(peer / ours)
        name = f"{product.shape()} {'NT'[product.trans_a]}{'NT'[product.trans_b]}"
        print(f"{name:26} {ours:8.1f} us, cuBLAS {peer:8.1f}: {peer / ours:.2f}x, error {error:.1e},", config)
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}x, least {min(ratios):.2f}x")


def split(bench: Bench) -> None:
    products = [Product(size, size, size) for size in bench.options.sizes]
    blocks = ["--set", f"sum_block={bench.options.sum_block}"]
    bench.tune("sgemm_cube", products, extra=blocks)
    for product in products:
        run, config = bench.load("sgemm_cube", product, *blocks)
        print(f"{product.m}^3, {config}")
        for low in (0.0, -1.0):
            operands = Operands(product, torch.float32, low)
            print("  error on U[{}, 1]: {:.2e}, cuBLAS {:.2e}".format(low, *operands.errors(run)))
        times = {"cold L2": bench.cold_us(operands.calls(run), 5 if product.m > 8192 else 15)}
        if product.m == 8192:
            times["sustained"] = sustained_us(operands.calls(run), bench.options.seconds)
        for method, (ours, peer) in times.items():
            print(f"  {method}", product.compare(ours, peer))


def sampled_error(a: Any, b: Any, c: Any) -> float:
    """Over 64 by 64 entries, against NumPy's sums with 64-bit significands."""
    rows, columns = (slice(None, None, size // 64) for size in c.shape)
    left, right = (x.cpu().numpy().astype(np.longdouble) for x in (a[rows], b[:, columns].T))
    exact = np.array([(line * right).sum(1) for line in left])
    return math.sqrt(((c[rows, columns].cpu().numpy() - exact) ** 2).sum() / (exact**2).sum())


def double(bench: Bench) -> None:
    products = [Product(size, size, size) for size in bench.options.sizes if size >= 8192]
    bench.tune("dgemm_cube", products[:1])
    for product in products:
        run, config = bench.load("dgemm_cube", product)
        print(f"FP64 {product.m}^3, {config}")
        for low in (0.0, -1.0):
            a, b, c = (
                torch.empty(product.m, product.m, dtype=torch.float64, device="cuda").uniform_(low, 1)
                for _ in "abc"
            )
            calls: list[Call] = [
                functools.partial(run, a, b, c),
                functools.partial(torch.matmul, a, b, out=c),
            ]
            errors = []
            for call in calls:
                c.fill_(math.nan)
                call()
                errors.append(sampled_error(a, b, c))
            print("  error on U[{}, 1]: {:.2e}, cuBLAS {:.2e}".format(low, *errors))
        print("  cold L2", product.compare(*bench.cold_us(calls, 5)))
        print("  sustained", product.compare(*sustained_us(calls, bench.options.seconds)))


def int8(bench: Bench) -> None:
    """Both sides get B transposed, as weights are stored, which is also the peer's faster layout."""
    product, dtype = Product(8192, 8192, 8192, trans_b=1), ["--dtype", "int8"]
    bench.tune("gemm", [product], extra=dtype)
    run, config = bench.load("gemm", product, *dtype)
    a, b = (torch.randint(-128, 128, (8192, 8192), dtype=torch.int8, device="cuda") for _ in "ab")
    ours, peers = (torch.zeros(8192, 8192, dtype=torch.int32, device="cuda") for _ in "ab")
    calls: list[Call] = [lambda: run(a, b, ours), lambda: torch._int_mm(a, b.T, out=peers)]
    times = {"cold L2": bench.cold_us(calls, 15), "sustained": sustained_us(calls, bench.options.seconds)}
    print(f"INT8 8192^3, {config}: the results are {'equal' if torch.equal(ours, peers) else 'DIFFERENT'}")
    for method, (ours_us, peer_us) in times.items():
        print(f"  {method}", product.compare(ours_us, peer_us))


def run_parts(bench: type[Bench], parts: dict[str, Any], options: argparse.Namespace) -> None:
    torch.manual_seed(SEED)
    torch.backends.cuda.matmul.allow_tf32 = False
    print(f"measured on {torch.cuda.get_device_name()}, torch {torch.__version__}, {options.form} form")
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            parts[part](bench(options, Path(folder)))


def main() -> None:
    parts = {part.__name__: part for part in (square, shapes, split, double, int8)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", choices=parts, nargs="+")
    parser.add_argument("--file", help="the shapes, for `shapes`")
    parser.add_argument("--binary", default="target/release/ascend-tune")
    parser.add_argument("--form", choices=["native", "ascend"], default="native")
    parser.add_argument("--budget", type=int, help="trials for each shape; with 0, what `best` gives")
    parser.add_argument("--seconds", type=float, default=1.5, help="of each sustained run")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 2048, 4096, 8192, 16384])
    parser.add_argument("--sum-block", type=int, default=0, help="the variant of sgemm_cube, for `split`")
    options = parser.parse_args()
    if "shapes" in options.parts and not options.file:
        parser.error("`shapes` needs --file")
    run_parts(Bench, parts, options)


if __name__ == "__main__":
    main()
