"""The simulator's speed over Triton's interpreter, on the same checks and driver runs, once compiled.

    python benches/simulator_speed.py [--binary target/release/ascend-tune]

A check's time is that of `explain --run` less that of `explain`, so it includes starting a worker and the
FP64 reference, and for the simulator also the search for races and the addresses at the tuned shape. A
driver's time is that which it reports for computing. The target is a geometric mean of 10.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import time

KERNELS = (
    "axpy gemm sgemm_cube cgemm gemv ssymv ssyrk statevector "
    "local_energy swap_step gram_schmidt lanczos lu_update"
)
DRIVERS = [
    "smc --size 4 --steps 2",
    "pqsim --circuit random --qubits 16 --layers 10",
    "hpl-mxp --n 512",
    "lrsvd --generate 150x100 --rank 6",
    "sgemm --sizes 512",
]


def seconds(binary: str, line: str) -> tuple[float, str]:
    began = time.perf_counter()
    output = subprocess.run(
        [binary, *line.split(), "--json"], check=True, capture_output=True, text=True
    ).stdout
    return time.perf_counter() - began, output


def check_seconds(binary: str, line: str) -> float:
    seconds(binary, f"{line} --run")
    return seconds(binary, f"{line} --run")[0] - seconds(binary, line)[0]


def driver_seconds(binary: str, line: str) -> float:
    return float(json.loads(seconds(binary, line)[1])["per_rank"][0]["compute_us"]) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--binary", default="target/release/ascend-tune")
    binary, ratios = parser.parse_args().binary, []
    runs = [(f"run {line}", driver_seconds) for line in DRIVERS]
    for line, measure in runs + [(f"explain {kernel}", check_seconds) for kernel in KERNELS.split()]:
        ours, interpreter = (measure(binary, f"{line} -d {device}") for device in ("910b", "interpreter"))
        ratios.append(interpreter / ours)
        print(f"{line:52} {ours:6.2f} s, the interpreter {interpreter:6.2f} s: {ratios[-1]:.1f}x", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}x (measured on this host)")


if __name__ == "__main__":
    main()
