"""The simulator's times for the steps of a sparse attention kernel, beside those that its authors measured on
a 910B3.

    python benches/sparse_attention.py STEPS --python target/library-env/bin/python [--peer PYTHON]

STEPS is the folder `extracted_stages` of github.com/Youngscc/AscendNPU-IR at commit 64106aff. Each file there
has its measured time in its name. The last three pass two options that no release of Triton-Ascend has, which
are left out. `--peer` names a Python with `msopmodeling`, which is then given the same compiler's IR.

Targets: a median error of 10%, and every pair of steps whose measured times differ by a tenth in the right
order. No constant is fitted to these steps. Exits 1 when a target is missed.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import re
import shlex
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
UNKNOWN_OPTIONS = r"(disable_auto_cv_workspace_manage|enable_code_motion)=True,"
CORES, TOKENS_ON_A_CORE = 20, 103


def dumping_compiler(binary: str, folder: Path) -> Path:
    """Makes `folder` stand in for the compiler's package. Gives the file to which it writes the peer's IR."""
    python = json.loads(subprocess.check_output([binary, "doctor", "--install", "--json"]))["ascend_python"]
    where = "import ascendnpuir; print(ascendnpuir.__path__[0])"
    real = Path(subprocess.check_output([python, "-c", where], text=True).strip(), "bin/bishengir-compile")
    script, dump = folder / "ascendnpuir/bin" / real.name, folder / "dump.mlir"
    script.parent.mkdir(parents=True)
    (folder / "ascendnpuir/__init__.py").touch()
    compiler, flag = shlex.quote(str(real)), "--mlir-print-ir-after=hivm-graph-sync-solver"
    script.write_text(
        f'#!/bin/sh\n[ -f "$1" ] || exec {compiler} "$@"\n'
        f'exec {compiler} "$@" {flag} 2>{shlex.quote(str(dump))}\n'
    )
    script.chmod(0o700)
    return dump


def peer_us(python: str, dump: Path) -> float:
    functions = [part for part in re.split(r"(?=// -----// IR Dump)", dump.read_text()) if "_mix_ai" in part]
    functions.sort(key=lambda function: "_mix_aiv" in function)
    # The peer does not compute a loop's bounds from the arguments.
    bounds = r"(scf.for %\w+ = )%\d+ to %\d+", rf"\g<1>0 to {TOKENS_ON_A_CORE}"
    dump.write_text("".join(re.sub(*bounds, function, count=1) for function in functions))
    peer = [python, str(Path(__file__).with_name("msopmodeling_peer.py"))]
    return float(subprocess.check_output(peer, input=f"hivm {CORES} {dump}\n", text=True))


def modelled_us(step: Path, options: argparse.Namespace) -> dict[str, float]:
    """By each model. There are none if the step does not compile."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, binary = Path(scratch), options.binary
        source = folder / step.name
        source.write_text(re.sub(UNKNOWN_OPTIONS, "", step.read_text()))
        capture = [binary, "capture", "-d", "910B3", "-o", scratch, "--max-simulated", "0", "--"]
        subprocess.run([*capture, options.python, "-c", CALLER, source], check=True, capture_output=True)
        (launch,) = folder.glob("*/launch.json")
        dump = dumping_compiler(binary, folder)
        explain = [binary, "explain", launch.parent, "-d", "910B3", "--json"]
        environment = {**os.environ, "PYTHONPATH": scratch, "TRITON_ALWAYS_COMPILE": "1"}
        found = json.loads(subprocess.run(explain, check=False, capture_output=True, env=environment).stdout)
        if found["time_us"] is None:
            print(f"{step.name[:2]}: {found['reason'] or found['time_unknown']}")
            return {}
        peers = {"msopmodeling": peer_us(options.peer, dump)} if options.peer else {}
        return {"ours": found["time_us"], **peers}


def meets_targets(model: str, pairs: list[tuple[int, float]]) -> bool:
    errors = [abs(modelled / measured - 1) for measured, modelled in pairs]
    apart = [(fast, slow) for fast, slow in itertools.permutations(pairs, 2) if slow[0] >= 1.1 * fast[0]]
    median, ordered = statistics.median(errors), sum(fast[1] < slow[1] for fast, slow in apart)
    print(f"{model}: median error {median:.1%}, largest {max(errors):.1%}", end="; ")
    print(f"{ordered} of {len(apart)} pairs in order")
    return median <= 0.1 and ordered == len(apart)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", type=Path)
    parser.add_argument("--python", required=True, help="with torch and einops")
    parser.add_argument("--peer", help="a Python with msopmodeling")
    parser.add_argument("--binary", default="target/release/ascend-tune")
    options = parser.parse_args()
    pairs: dict[str, list[tuple[int, float]]] = {}
    for step in sorted(options.steps.glob("s?_*.py")):
        measured = int(re.findall(r"_(\d+)us", step.name)[0])
        for model, us in modelled_us(step, options).items():
            print(f"{step.name[:2]}: measured {measured} us, modelled {us:.0f} us ({model})", flush=True)
            pairs.setdefault(model, []).append((measured, us))
    met = {model: meets_targets(model, own) for model, own in pairs.items()}
    sys.exit(not met["ours"])


if __name__ == "__main__":
    main()
