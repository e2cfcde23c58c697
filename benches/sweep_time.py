"""Wall time of the default sweep with no NPU, from an empty database and compile cache and then repeated,
once set up.

python benches/sweep_time.py [--binary target/release/ascend-tune] [KERNEL...]
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

RUNS = 3
TARGETS_SECONDS = (5, 1)


def seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=["sgemm_cube", "gemm", "axpy"])
    parser.add_argument("--binary", default="target/release/ascend-tune")
    options = parser.parse_args()
    seconds([options.binary, "doctor", "--install"])
    cache = os.environ.get("ASCEND_TUNE_CACHE") or Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ascend-tune"
    )
    compiles = Path(cache, "compiles")
    print(f"measured on {len(os.sched_getaffinity(0))} cores, medians of {RUNS}; targets {TARGETS_SECONDS} s")
    for kernel in options.kernels:
        pairs = []
        for _ in range(RUNS):
            with tempfile.TemporaryDirectory() as database:
                shutil.rmtree(compiles, ignore_errors=True)
                sweep = [options.binary, "sweep", kernel, "--device", "910b", "--db", database]
                pairs.append((seconds(sweep), seconds(sweep)))
        first, repeated = map(statistics.median, zip(*pairs))
        print(f"{kernel:12} {first:5.1f} s, repeated {repeated:.2f} s")


if __name__ == "__main__":
    main()
