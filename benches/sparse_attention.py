"""The simulator's times for the steps of a sparse attention kernel, beside those that its authors measured on
a 910B3.

    python benches/sparse_attention.py STEPS --python target/library-env/bin/python [--binary ...]

STEPS is the folder `extracted_stages` of github.com/Youngscc/AscendNPU-IR at commit 64106aff. Each file there
has its measured time in its name, and is captured unedited. Targets: a median error of 10%, and every pair of
steps whose measured times differ by a tenth in the right order. Exits 1 when one is missed.
"""

from __future__ import annotations

import argparse
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# The step's own test, without its reference, which takes minutes on a CPU.
CALLER = """
import importlib.util, sys, torch, torch_npu
spec = importlib.util.spec_from_file_location("step", sys.argv[1])
step = sys.modules["step"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(step)
step.pytorch_dsa_prefill = lambda *_: sys.exit()
step.test_dsa_prefill(1, 2048, 1024, 16, 512, 64, torch.bfloat16)
"""


def modelled_us(step: Path, options: argparse.Namespace) -> float | None:
    """Of all the step's kernels. None if one does not compile."""
    with tempfile.TemporaryDirectory() as folder:
        program = [options.python, "-c", CALLER, str(step)]
        capture = [
            options.binary,
            "capture",
            "-d",
            "910B3",
            "-o",
            folder,
            "--max-simulated",
            "0",
            "--",
            *program,
        ]
        subprocess.run(capture, check=True, capture_output=True)
        times = []
        for launch in sorted(Path(folder).glob("*/launch.json")):
            explain = [options.binary, "explain", str(launch.parent), "-d", "910B3", "--json"]
            found = json.loads(subprocess.run(explain, check=False, capture_output=True).stdout)
            if found["time_us"] is None:
                print(f"{step.name[:2]}: {found['kernel']}: {found['reason'] or found['time_unknown']}")
                return None
            times.append(found["time_us"])
    return float(sum(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", type=Path)
    parser.add_argument("--python", required=True, help="with torch and einops")
    parser.add_argument("--binary", default="target/release/ascend-tune")
    options = parser.parse_args()
    pairs = []
    for step in sorted(options.steps.glob("s?_*.py")):
        measured, modelled = int(re.findall(r"_(\d+)us", step.name)[0]), modelled_us(step, options)
        if modelled:
            print(f"{step.name[:2]}: measured {measured} us, modelled {modelled:.0f} us", flush=True)
            pairs.append((measured, modelled))
    error = statistics.median(abs(modelled / measured - 1) for measured, modelled in pairs)
    apart = [(fast, slow) for fast, slow in itertools.permutations(pairs, 2) if slow[0] >= 1.1 * fast[0]]
    ordered = sum(fast[1] < slow[1] for fast, slow in apart)
    print(f"median error {error:.1%}; {ordered} of {len(apart)} pairs in order")
    sys.exit(error > 0.1 or ordered < len(apart))


if __name__ == "__main__":
    main()
