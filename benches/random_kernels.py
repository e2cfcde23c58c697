"""Seeded random Triton kernels: what the simulator makes of each plan, against Triton's interpreter.

    python benches/random_kernels.py [--binary target/release/ascend-tune] [--seeds 0:100] [--keep DIR]

Each kernel is a folder with no reference, so `explain --run` compares the two. A disagreement counts as
explained when a finding names its cause in the plan. Exits 1 if one is not explained.
"""

from __future__ import annotations

import argparse
import collections
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

MANIFEST = """version = 1
name = "random_{seed}"
summary = "a random kernel"
dtypes = ["{dtype}"]
dims = ["m", "n"]
shapes = ["{m}x{n}"]
flops = 0
bytes = "3 * m * n * itemsize"
params.multibuffer = {{ values = [{multibuffer}], option = true }}
tensors.x = {{ role = "in", shape = ["m", "n"] }}
tensors.y = {{ role = "in", shape = ["m", "n"] }}
tensors.out = {{ role = "out", dtype = "fp32", shape = ["m", "n"] }}
stages = [{{ function = "kernel", grid = ["cdiv(m, {rows})"] }}]
check = {{ against = "default", tolerance = 2e-3, at = {{}} }}
"""

HEAD = """import triton
import triton.language as tl


@triton.jit
def kernel(x, y, out, m, n):
    row = tl.program_id(0) * {rows} + tl.arange(0, {rows})[:, None]
    column = tl.arange(0, {columns})[None, :]
    at, inside = row * n + column, (row < m) & (column < n)
    v0 = tl.load(x + at, inside, 0.0).to(tl.float32)
    v1 = tl.load(y + at, inside, 0.0).to(tl.float32)
"""

# A step makes the tile {new} from earlier ones. Only loaded values and indices are compared or rounded to
# integers, since the last bit of a computed one may differ.
STEPS = [
    "{new} = {a} + {b}",
    "{new} = {a} * {b} - {c}",
    "{new} = {a} / (tl.abs({b}) + 1)",
    "{new} = tl.maximum({a}, {b} * {c})",
    "{new} = tl.minimum({a}, {c})",
    "{new} = tl.exp(-tl.abs({a}))",
    "{new} = tl.log(tl.abs({a}) + 1)",
    "{new} = tl.sqrt({a} * {a} + 1)",
    "{new} = tl.sigmoid({a})",
    "{new} = {a}.to(tl.float16).to(tl.float32)",
    "{new} = tl.where(v0 < v1, {a}, {b})",
    "{new} = tl.where((v0 > 0) & (v1 <= 0.5), {a}, {c})",
    "{new} = tl.where(row >= column, {a}, {b})",
    "{new} = {a} + tl.floor(v0 * 4)",
    "{new} = {a} + ((v1 * 64).to(tl.int32) & 7).to(tl.float32)",
    "{new} = {a} + ((v0 * 64).to(tl.int32) >> 2).to(tl.float32) / 16",
    "{new} = {a} * (at % 5).to(tl.float32)",
    "{new} = {a} - tl.max({b}, 1)[:, None]",
    "{new} = {a} + tl.min({b}, 0)[None, :]",
    "{new} = {a} + tl.sum({b}, 1)[:, None] / {columns}",
    "{new} = {a} + tl.sum({b}, 0)[None, :] / {rows}",
    "{new} = {a} + tl.argmax(v0 + column * 1e-5, 1)[:, None].to(tl.float32) / {columns}",
    "{new} = tl.cumsum({a}, 1) / 8",
    "{new} = {a} + tl.load(y + row * n, row < m, 1.0).to(tl.float32)",
    "{new} = {a} * tl.load(x + 3).to(tl.float32)",
    "{new} = {a} + tl.load(x + at * 3 % n).to(tl.float32)",
    "{new} = tl.dot(tl.dot({a}, tl.trans({b})) / {columns}, v0)",
    "{new} = {a} + tl.dot(tl.dot(v0.to(tl.float16), tl.trans(v1.to(tl.float16))), {b}) / {columns}",
    "{new} = {a}\n    for i in range(m % 3 + 1):\n        {new} = {new} * {c} + {b}",
    "{new} = {a}\n    for i in range(3):\n        {new} += tl.load(y + i * n + column, column < n, 0.0)",
    "{new} = {a}\n    if tl.program_id(0) % 2 == 0:\n        {new} = {b} * {c}",
]


def write_kernel(folder: Path, seed: int) -> None:
    rng = random.Random(seed)
    tile = {"rows": rng.choice([16, 32]), "columns": rng.choice([16, 32, 64])}
    source, last = HEAD.format(**tile), rng.randint(3, 7)
    for new in range(2, last + 1):
        names = {"new": f"v{new}", "a": f"v{new - 1}", "b": f"v{rng.randrange(new)}"}
        source += "    " + rng.choice(STEPS).format(c=rng.choice([-0.5, 0.25, 1.5]), **names, **tile) + "\n"
    sizes = {"m": rng.randint(tile["rows"] + 1, 3 * tile["rows"]), "n": tile["columns"] - rng.randrange(8)}
    choices = {"dtype": rng.choice(["fp32", "fp16", "bf16"]), "multibuffer": rng.choice(["true", "false"])}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.py.j2").write_text(source + f"    tl.store(out + at, v{last}, inside)\n")
    (folder / "kernel.toml").write_text(MANIFEST.format(seed=seed, **sizes, **choices, **tile))


def outcome(found: dict) -> tuple[str, str]:
    """Its kind, and what was said of it."""
    if found["verdict"] != "fits":
        return "refused by the compiler", found["reason"]
    if found["failure"]:
        causes = [f for f in found["findings"] if f["severity"] == "error" and f["line"]]
        explained = [f"line {f['line']}: {f['message']}" for f in causes if f["kind"] != "miscompile"]
        return ("explained", explained[0]) if explained else ("NOT EXPLAINED", found["failure"])
    if {check["on"] for check in found["checks"]} == {"simulator"}:
        return "agree", ""
    return "not compared", "; ".join(f["message"] for f in found["findings"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/ascend-tune")
    parser.add_argument("--seeds", default="0:100", help="the first, and one past the last")
    parser.add_argument("--keep", type=Path, help="a folder for the kernels")
    options = parser.parse_args()
    tally: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(*map(int, options.seeds.split(":"))):
            folder = (options.keep or Path(scratch)) / f"random_{seed}"
            write_kernel(folder, seed)
            line = ["explain", str(folder), "--device", "910b", "--run", "--json", "--db", f"{scratch}/db"]
            done = subprocess.run([options.binary, *line], capture_output=True, check=True)
            kind, detail = outcome(json.loads(done.stdout))
            tally[kind] += 1
            if detail:
                print(f"seed {seed}, {kind}: {detail}", file=sys.stderr)
    print(json.dumps(tally))
    sys.exit(1 if tally["NOT EXPLAINED"] else 0)


if __name__ == "__main__":
    main()
