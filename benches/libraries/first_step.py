"""An FLA operator's first step on an NVIDIA GPU, from cold caches: `triton.autotune` beside capture, sweep
and exec.

    python benches/libraries/first_step.py [--binary target/release/ascend-tune] [--operator
    fla.gated_delta_rule]

This Python needs torch, Triton and fla-core. Each side has its own Triton cache. The target is a fifth of the
peer's time, with a later step no slower.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(command: list[str], cache: Path) -> tuple[float, str]:
    """Seconds, and the last line printed."""
    began = time.perf_counter()
    environment = {**os.environ, "TRITON_CACHE_DIR": str(cache), "ASCEND_TUNE_DB": str(cache / "db")}
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment)
    return time.perf_counter() - began, done.stdout.strip().rpartition("\n")[2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/ascend-tune")
    parser.add_argument("--operator", default="fla.gated_delta_rule")
    parser.add_argument("--tokens", default="8192")
    options = parser.parse_args()
    script = str(Path(__file__).with_name("operators.py"))
    step = [sys.executable, script, "--device", "cuda", "--tokens", options.tokens, options.operator]
    with tempfile.TemporaryDirectory() as scratch:
        ours, peer, launches = (Path(scratch, name) for name in ("ours", "peer", "launches"))
        serve = [options.binary, "exec", "--frozen", "--"]
        commands = {
            "capture": [options.binary, "capture", "-o", str(launches), "--", *step],
            "sweep": [options.binary, "sweep", str(launches), "-d", "cuda"],
            "first step": [*serve, *step],
        }
        total = 0.0
        for name, command in commands.items():
            seconds, _ = timed(command, ours)
            total += seconds
            print(f"{name}: {seconds:.1f} s", flush=True)
        print("served:", timed([*serve, *step, "--time"], ours)[1], flush=True)
        seconds, _ = timed(step, peer)
        print(
            f"triton.autotune: {seconds:.1f} s; ours is {total / seconds:.2f} of that (measured)", flush=True
        )
        print("triton.autotune:", timed([*step, "--time"], peer)[1])


if __name__ == "__main__":
    main()
