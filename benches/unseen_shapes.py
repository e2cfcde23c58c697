"""How well `best` serves shapes that were never tuned, on this machine's NVIDIA GPU.

    python benches/unseen_shapes.py SHAPES.csv [--draws 3 4] [--folder DIR]

Tunes FP16 `gemm` on the 20 seeded rows that benches/gemm.py takes, and asks `best` about draws of 20 others.
Those are then tuned too, in a copy of the database, and each one's kernels are timed in turns from a cold L2.
No two draws share a row. The lookup's constants were chosen on draws 1 and 2. The target is 0.95 on each
draw.
"""

from __future__ import annotations

import argparse
import csv
import os
import random
import runpy
import shutil
import statistics
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from gemm import SEED, SHAPES_DRAWN, Bench, Operands, Product

ROUNDS = 30
LOOKUPS = ("best", "best --recorded-only")


def draw(file: str, last: int) -> list[list[Product]]:
    """Draw 0, which is the tuned one, and those after it up to `last`."""
    with open(file, newline="") as opened:
        left = [Product(*(int(row[name]) for name in Product._fields)) for row in csv.DictReader(opened)]
    draws = []
    for number in range(last + 1):
        draws.append(random.Random(SEED + number).sample(left, SHAPES_DRAWN))
        left = [product for product in left if product not in draws[-1]]
    return draws


def served(bench: Bench, product: Product, *flags: str) -> str:
    choice = bench.command("best", "gemm", "--shape", product.shape(), "--set", product.variant(), *flags)
    return ",".join(f"{name}={value}" for name, value in choice["config"].items())


def build(bench: Bench, product: Product, config: str) -> str:
    """Compiles it into Triton's cache, and gives its file."""
    problem = ("gemm", "--shape", product.shape(), "--set", f"{product.variant()},{config}")
    bench.command("explain", *problem)
    path = bench.folder / f"gemm_{abs(hash((product, config)))}.py"
    path.write_text(bench.command("render", *problem)["source"])
    return str(path)


def compare(bench: Bench, product: Product, configs: Sequence[str], files: Sequence[str]) -> list[float]:
    """Each one's speed as a share of the last one's."""
    operands = Operands(product, torch.float16)
    runs = [runpy.run_path(file)["run"] for file in files]
    errors = [operands.errors(run)[0] for run in runs]
    times = bench.cold_us([operands.calls(run)[0] for run in runs], ROUNDS)
    print(product.shape(), product.variant())
    for name, us, error, config in zip([*LOOKUPS, "tuned"], times, errors, configs):
        print(f"  {name:20} {us:7.1f} us, {times[-1] / us:.3f}, error {error:.1e}, {config}")
    return [times[-1] / us for us in times[:-1]]


def judge(bench: Bench, folder: Path, number: int, others: Sequence[Product]) -> None:
    os.environ["ASCEND_TUNE_DB"] = str(folder / "tuned")
    configs = {
        product: [served(bench, product, *lookup.split()[1:]) for lookup in LOOKUPS] for product in others
    }
    os.environ["ASCEND_TUNE_DB"] = str(copy := folder / f"draw-{number}")
    if not copy.exists():
        shutil.copytree(folder / "tuned", copy)
        bench.tune("gemm", others)
    for product in others:
        configs[product].append(served(bench, product))
    wanted = list({(product, config) for product in others for config in configs[product]})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        files = dict(zip(wanted, pool.map(lambda pair: build(bench, *pair), wanted)))
    shares = [
        compare(bench, product, own, [files[product, config] for config in own])
        for product, own in configs.items()
    ]
    for lookup, own in zip(LOOKUPS, zip(*shares)):
        mean = statistics.geometric_mean(own)
        print(
            f"draw {number}, {lookup}: a geometric mean of {mean:.3f} "
            f"of their own tuned speed, least {min(own):.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", help="rows of batch,m,n,k,trans_a,trans_b")
    parser.add_argument("--binary", default="target/release/ascend-tune")
    parser.add_argument("--budget", type=int, default=24, help="trials for each shape")
    parser.add_argument("--draws", type=int, nargs="+", default=[3, 4])
    parser.add_argument("--folder", help="keeps the databases; one that is there is not tuned again")
    parser.set_defaults(form="native")
    options = parser.parse_args()
    draws = draw(options.file, max(options.draws))
    print(f"measured on {torch.cuda.get_device_name()}")
    with tempfile.TemporaryDirectory() as scratch:
        bench, folder = Bench(options, Path(scratch)), Path(options.folder or scratch)
        os.environ["ASCEND_TUNE_DB"] = str(folder / "tuned")
        if not (folder / "tuned").exists():
            bench.tune("gemm", draws[0])
        for number in options.draws:
            judge(bench, folder, number, draws[number])


if __name__ == "__main__":
    main()
