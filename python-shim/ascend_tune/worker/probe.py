"""Describes a Python to ascend-tune as JSON. Run as a script, under whatever Python the user has."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import sys
import sysconfig
from importlib.util import find_spec
from typing import Any


def libpython() -> str | None:
    """Looks for the file itself: conda reports a static build, yet ships the shared library."""
    var = sysconfig.get_config_var
    names = [var("INSTSONAME") or "", f"libpython{var('LDVERSION')}.so.1.0"]
    libdir = var("LIBDIR") or ""
    folders = [os.path.join(sys.base_prefix, "lib"), libdir, os.path.join(libdir, var("MULTIARCH") or "")]
    paths = (os.path.join(folder, name) for folder in folders for name in names if ".so" in name)
    return next((path for path in paths if os.path.isfile(path)), None)


def installed() -> dict[str, Any]:
    """What can be told without importing anything heavy."""
    modules = {}
    for name in ("numpy", "triton", "torch", "torch_npu", "ascendnpuir", "mpi4py"):
        spec = find_spec(name)
        if spec is not None and spec.origin:
            modules[name] = os.path.dirname(spec.origin)
    return {
        "executable": sys.executable,
        "version": list(sys.version_info[:3]),
        "libpython": libpython(),
        "modules": modules,
    }


def distribution() -> tuple[str, str]:
    """The package with Triton's Ascend back end. `triton.__version__` does not tell releases apart."""
    from importlib import metadata

    import triton

    for name in ("triton-ascend", "flagtree"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            return name, metadata.version(name)
    return "triton", triton.__version__


def ascend_compiler() -> dict[str, Any]:
    """Asks Triton-Ascend which compiler it runs: from 3.2.1 that is one inside its own wheel."""
    import re
    import subprocess

    from triton.backends.ascend import utils

    found = utils._get_npucompiler_path()
    path, environment = found if isinstance(found, tuple) else (found, None)

    def ask(program: str, question: str) -> str:
        return subprocess.check_output([program, question], text=True, env=environment)

    def described(program: str) -> dict[str, list[str]]:
        text = ask(program, "--help")
        return {
            "flags": re.findall(r"^ +(--[\w-]+)", text, re.MULTILINE),
            "targets": re.findall(r"^ +=(Ascend\S+)", text, re.MULTILINE),
        }

    version = [word for word in ask(path, "--version").split() if word[0].isdigit()][:1]
    for_950 = described(f"{path}-a5") if os.path.isfile(f"{path}-a5") else None
    return {"bishengir": "".join(version), "main": described(path), "for_950": for_950}


def compiler(backend: str) -> dict[str, Any]:
    import dataclasses

    import triton

    if backend == "cuda":
        from triton.backends.nvidia.compiler import CUDAOptions as Options

        facts: dict[str, Any] = {"compiler": f"triton {triton.__version__}", "unbounded_grid": False}
    else:
        from triton.backends.ascend import utils
        from triton.backends.ascend.compiler import NPUOptions as Options

        (package, version), bishengir = distribution(), ascend_compiler()
        facts = {
            "compiler": f"{package} {version}, bishengir {bishengir['bishengir']}",
            "ascend": {"package": package, "version": version, "triton": triton.__version__, **bishengir},
            "unbounded_grid": bool(getattr(utils, "_is_auto_map_parallel_blocks_enabled", bool)()),
        }
    facts["options"] = [field.name for field in dataclasses.fields(Options)]
    facts.get("ascend", {})["options"] = facts["options"]
    return facts


def call(function: str, *arguments: Any) -> None:
    """Asks CUDA's driver directly, since importing torch takes seconds."""
    status = getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments)
    if status != 0:
        raise RuntimeError(f"{function} failed with CUDA error {status}")


def gpu(index: int = 0) -> dict[str, Any]:
    def attribute(number: int) -> int:
        value = ctypes.c_int()
        call("cuDeviceGetAttribute", ctypes.byref(value), number, index)
        return value.value

    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    call("cuInit", 0)
    call("cuDeviceGetName", name, len(name), index)
    call("cuDeviceTotalMem_v2", ctypes.byref(memory), index)
    # The numbers are those of CUdevice_attribute in cuda.h.
    facts = {
        "capability": 10 * attribute(75) + attribute(76),
        "multiprocessors": attribute(16),
        "clock_mhz": attribute(13) // 1000,
        "shared_bytes": attribute(97),
        "l2_bytes": attribute(38),
        "memory_bytes": memory.value,
        "memory_gb_per_s": 2 * attribute(36) * attribute(37) // 8 // 1_000_000,
    }
    return {"name": name.value.decode(), "gpu": facts}


def gpus() -> dict[str, Any]:
    import uuid

    def unit(index: int) -> dict[str, Any]:
        name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
        try:
            call("cuDeviceGetName", name, len(name), index)
            # A MIG slice gives its own, under which NVML finds no counter: the GPU's counts other tenants.
            call("cuDeviceGetUuid_v2", identity, index)
        except (AttributeError, RuntimeError):
            return {"name": name.value.decode()}
        return {"name": name.value.decode(), "uuid": f"GPU-{uuid.UUID(bytes=identity.raw)}"}

    chip, count = gpu(), ctypes.c_int()
    call("cuDeviceGetCount", ctypes.byref(count))
    return {"chip": chip, "units": [unit(index) for index in range(count.value)]}


def npus() -> dict[str, Any]:
    import torch
    import torch_npu  # noqa: F401
    from triton.runtime import driver

    if not torch.npu.is_available():
        return {"no_device": "torch_npu sees no device"}
    count = torch.npu.device_count()
    # A host's NPUs are all of one part, so any that answers will do.
    for index in range(count):
        try:
            torch.npu.set_device(index)
            break
        except RuntimeError:
            if index == count - 1:
                raise
    utils = driver.active.utils
    chip = {
        "name": utils.get_arch(),
        "cube_cores": utils.get_device_properties(index)["num_aicore"],
        "memory_bytes": torch.npu.mem_get_info()[1],
    }
    return {"chip": chip, "units": [{"name": chip["name"]}] * count}


def cause(error: Exception) -> str:
    """Triton-Ascend builds a C++ module when its driver starts. If that fails, g++ gives the cause."""
    output = getattr(error, "stderr", None) or ""
    lines = f"{error}\n{os.fsdecode(output)}".strip().splitlines() or [""]
    telling = next((line for line in lines if "error:" in line), lines[0])
    return f"{type(error).__name__}: {telling.strip()}"


def compiler_and_chip(backend: str, wants_chip: bool) -> dict[str, Any]:
    found = compiler(backend)
    if wants_chip:
        try:
            found.update(gpus() if backend == "cuda" else npus())
        except Exception as error:
            found["no_chip"] = cause(error)
    return found


if __name__ == "__main__":
    # `-c` puts the working folder first, where a user's `triton.py` or `json.py` would be picked up.
    sys.path[:] = [path for path in sys.path if path]
    answer = compiler_and_chip(sys.argv[1], "chip" in sys.argv) if sys.argv[1:] else installed()
    print("\n" + json.dumps(answer))
