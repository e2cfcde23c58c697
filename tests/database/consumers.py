"""Reads an export as its consumer does, and prints what it found: consumers.py FORMAT FILE."""

import csv
import importlib
import importlib.util
import json
import os
import runpy
import subprocess
import sys
import types
from pathlib import Path
from typing import Any
from unittest import mock
from xml.etree import ElementTree


def flat(config: Any) -> dict[str, Any]:
    return {**config.kwargs, "num_warps": config.num_warps}


def triton(path: Path) -> Any:
    return {
        name: [flat(c) for c in configs] for name, configs in runpy.run_path(str(path))["CONFIGS"].items()
    }


def flaggems(path: Path) -> Any:
    """Through FlagGems' own loader. Its packages' initialisers need torch and a device, and are not run."""
    spec = importlib.util.find_spec("flag_gems")
    if spec is None or spec.origin is None:
        return None
    root = Path(spec.origin).parent
    for name in [
        "flag_gems",
        "flag_gems.runtime",
        "flag_gems.runtime.backend",
        "flag_gems.runtime.backend.device",
    ]:
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(root.joinpath(*name.split(".")[1:]))]
    utils = importlib.import_module("flag_gems.runtime.backend.backend_utils")
    vars(sys.modules["flag_gems.runtime.backend.device"]).update(
        DeviceDetector=lambda: types.SimpleNamespace(vendor_name="ascend")
    )
    vars(sys.modules["flag_gems.runtime.backend"]).update(
        get_tune_config=lambda vendor: utils.get_tune_config(file_path=str(path.parent)),
        get_heuristic_config=lambda vendor: {},
        BackendArchEvent=lambda: types.SimpleNamespace(has_arch=False),
    )
    loader = importlib.import_module("flag_gems.runtime.configloader").ConfigLoader()
    return {name: [flat(c) for c in configs] for name, configs in loader.loaded_triton_config.items()}


def fla(folder: Path) -> Any:
    """Through FLA's own loader, which imports torch only to name a GPU."""
    spec = importlib.util.find_spec("fla")
    assert spec is not None and spec.submodule_search_locations, "scripts/environment installs fla-core"
    os.environ.update(FLA_CONFIG_DIR=str(folder), FLA_CACHE_MODE="strict")
    with mock.patch.dict(sys.modules, torch=types.ModuleType("torch")):
        cache = runpy.run_path(f"{next(iter(spec.submodule_search_locations))}/ops/utils/cache.py")

    def served(key: list[Any]) -> Any:
        tuner = types.SimpleNamespace(kernel_name="chunk_fwd", early_config_prune=None, cache={})
        hashable = cache["AutotuneKey"](tuple(tuple(part) if type(part) is list else part for part in key))
        cache["CachedAutotuner"].maybe_load_cached_config(tuner, hashable, {}, {})
        return [flat(config) for config in tuner.cache.values()]

    return [served(key) for key in json.loads((folder.parent / "keys.json").read_text())]


def table(path: Path) -> Any:
    """In a Python that sees no installed package."""
    code = path.read_text() + f"import json; print(json.dumps({(path.parent / 'calls.txt').read_text()}))"
    return json.loads(subprocess.check_output([sys.executable, "-I", "-S", "-c", code]))


def vllm(path: Path) -> Any:
    """vLLM needs torch and gigabytes, so this follows its rule: every key but one is a batch size."""
    entries = json.loads(path.read_text())
    return [entries.pop("triton_version"), sorted((int(size), config) for size, config in entries.items())]


def kernel_tuner(path: Path) -> Any:
    """Kernel Tuner replays the cache, and must find the same winner."""
    from kernel_tuner import tune_kernel

    cache = json.loads(path.read_text())
    name, size, params = cache["kernel_name"], cache["problem_size"], cache["tune_params"]
    source = f"__global__ void {name}() {{}}"
    results, _ = tune_kernel(
        name, source, size, [], params, cache=str(path), simulation_mode=True, quiet=True
    )
    timed = sorted((r for r in results if isinstance(r.get("time"), float)), key=lambda r: r["time"])
    return {"tried": len(results), "timed": [[r["BLOCK"], r["time"], r["evidence"]] for r in timed]}


def spreadsheet(path: Path) -> Any:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def junit(path: Path) -> Any:
    cases = ElementTree.parse(path).iter("testcase")
    return [[case.get("classname"), *(child.get("type", child.tag) for child in case)] for case in cases]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]))))
