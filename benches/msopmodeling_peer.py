"""Huawei's performance model `msopmodeling` 1.0.9, as the peer of `model_time` and `sparse_attention.py`.

Run it with a Python that has that package. Each line of the input is one request, and each line of the output
is its time in microseconds, or `nan` if the model fails on it:

    hivm CORES FILE             the full path of the compiler's IR after `hivm-graph-sync-solver`
    matmul CORES DTYPE M N K    a product, with the tiling that the package itself predicts

The package has no description of a 910B2 or a 910B3. Its 910B1 stands in, whose clock is 3% faster.
"""

from __future__ import annotations

import importlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import tilesim

ROOT = Path(next(iter(tilesim.__path__)))
CHIP = str(ROOT / "core/config/arc_config/910B1/910B1.yaml")
DTYPES = {"fp16": "FLOAT16", "bf16": "BF16", "fp32": "FLOAT"}


def hivm(file: str) -> dict[str, Any]:
    return {"op_name": "HIVM", "input_dict": {}, "extra_param": {"hivm_path": file}}


def matmul(dtype: str, *sizes: str) -> dict[str, Any]:
    m, n, k = map(int, sizes)
    tilings = importlib.import_module("ops.engineering_model.cube_op.tiling_strategy.matmul_tiling")
    element = importlib.import_module("core.common.entity").DType.from_str(DTYPES[dtype])
    _, tiling = tilings.MatMulTilingPredictor(chip=CHIP).predict_tiling(m, n, k, element, False, False)
    return {
        "op_name": "MatMul",
        "input_shapes": [[m, k], [k, n]],
        "output_shapes": [[m, n]],
        "input_precision": [DTYPES[dtype]] * 2,
        "output_precision": [DTYPES[dtype]],
        "extra_param": {"tuning_candidates": [tiling]},
    }


def main() -> None:
    # Its modules import each other from the package's own folder, and some print.
    sys.path.insert(0, str(ROOT))
    answers, sys.stdout = sys.stdout, sys.stderr
    predict = importlib.import_module("api.operator_api.op_latency_predict").op_latency_predict
    for line in sys.stdin:
        kind, cores, *details = line.split()
        request = hivm(*details) if kind == "hivm" else matmul(*details)
        result, _ = predict({**request, "backend_type": "eng", "core_num": int(cores), "accelerator": CHIP})
        print(result.get("latency", "nan"), file=answers, flush=True)


if __name__ == "__main__":
    # It leaves a trace in the working folder.
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
