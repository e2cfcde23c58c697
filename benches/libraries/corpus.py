"""Captures, lints and sweeps fla-core and liger-kernel, unedited, on their Ascend back ends, with no NPU.

    python benches/libraries/corpus.py --python target/library-env/bin/python [--binary ...] [NAME ...]

`--python` has torch and both libraries; `scripts/test` makes one. Targets: every launch has a verdict for the
910B and the 950; 90% of the kernels that fit the 910B get a checked winner; `lint` takes 180 s for 40 kernels
on two cores, and 10 s when nothing has changed. Delete `compiles` in the cache folder first, for the time of
a first run.
"""

from __future__ import annotations

import argparse
import collections
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any


def timed(*command: str) -> Any:
    began = time.perf_counter()
    output = subprocess.run(
        command, check=False, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ).stdout
    print(f"{command[1]}: {time.perf_counter() - began:.1f} s (measured)", flush=True)
    return json.loads(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=["fla", "liger"])
    parser.add_argument("--python", required=True)
    parser.add_argument("--binary", default="target/release/ascend-tune")
    parser.add_argument("--budget", default="3", help="trials for each launch")
    options = parser.parse_args()
    program = [options.python, str(Path(__file__).with_name("operators.py")), *options.names]
    with tempfile.TemporaryDirectory() as scratch:
        folder, tune = f"{scratch}/launches", options.binary
        timed(tune, "capture", "--json", "-d", "910b", "-o", folder, "--", *program)
        for device in ("950", "910b", "910b"):
            launches = timed(tune, "lint", folder, "--json", "-d", device)["launches"]
            verdicts = dict(collections.Counter(launch["verdict"] for launch in launches))
            kernels, checked = (
                {launch["kernel"] for launch in launches},
                sum(bool(launch["checks"]) for launch in launches),
            )
            print(f"  {device}: {len(kernels)} kernels, launches {verdicts}, {checked} checked")
        fitting = {launch["kernel"] for launch in launches if launch["verdict"] in ("fits", "fallback")}
        swept = timed(
            tune, "sweep", folder, "--json", "-d", "910b", "--db", f"{scratch}/db", "--budget", options.budget
        )
        won = {
            record["kernel"]
            for record in swept["results"]
            if any(check["on"] == "simulator" for check in record["checks"])
        }
        print(
            f"  {len(won & fitting)} of the {len(fitting)} kernels "
            "that fit have a winner that the simulator checked"
        )
        for untuned in swept["untuned"]:
            print(f"  {untuned['kernel']}: {untuned['reason'][:200]}")


if __name__ == "__main__":
    main()
